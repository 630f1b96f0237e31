//! A code object's metadata notes: what each kernel takes and what it uses.

mod msgpack;
mod yaml;

use std::borrow::Cow;
use std::sync::Arc;

pub(super) use msgpack::{read as read_msgpack, target as msgpack_target};
pub(super) use yaml::read as read_yaml;

use super::error::{ErrorKind, FormatError};
use super::layout::Layout;

/// When a kernel runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum KernelKind {
    /// Once, after the code object is loaded.
    Init,
    /// Once, before it is unloaded.
    Fini,
    /// When launched.
    #[default]
    Normal,
}

/// One kernel's metadata. A count that the note omits is zero.
#[derive(Clone, Debug)]
pub struct KernelMetadata<'data> {
    pub name: Cow<'data, str>,
    /// Its descriptor's ELF symbol, by which the HSA loader knows it.
    pub symbol: Cow<'data, str>,
    pub kind: KernelKind,
    pub layout: Layout,
    pub group_segment_size: u32,
    pub private_segment_size: u32,
    pub uses_dynamic_stack: bool,
    pub max_flat_workgroup_size: u32,
    /// Whether it was compiled to assume that its last workgroup is a whole one.
    pub has_uniform_workgroups: bool,
    pub wavefront_size: u32,
    pub sgpr_count: u32,
    /// From gfx90a on, this includes the AGPRs.
    pub vgpr_count: u32,
    pub agpr_count: u32,
    pub sgpr_spill_count: u32,
    pub vgpr_spill_count: u32,
    /// Those of its code object, if that buffers its `printf`.
    pub printf_formats: Option<PrintfFormats>,
}

impl KernelMetadata<'_> {
    pub fn into_owned(self) -> KernelMetadata<'static> {
        let (name, symbol) = (self.name.into_owned().into(), self.symbol.into_owned().into());
        KernelMetadata {
            name,
            symbol,
            kind: self.kind,
            layout: self.layout,
            group_segment_size: self.group_segment_size,
            private_segment_size: self.private_segment_size,
            uses_dynamic_stack: self.uses_dynamic_stack,
            max_flat_workgroup_size: self.max_flat_workgroup_size,
            has_uniform_workgroups: self.has_uniform_workgroups,
            wavefront_size: self.wavefront_size,
            sgpr_count: self.sgpr_count,
            vgpr_count: self.vgpr_count,
            agpr_count: self.agpr_count,
            sgpr_spill_count: self.sgpr_spill_count,
            vgpr_spill_count: self.vgpr_spill_count,
            printf_formats: self.printf_formats,
        }
    }
}

type PrintfFormats = Arc<[Box<[u8]>]>;

fn printf_formats(entries: &[impl AsRef<[u8]>]) -> Option<PrintfFormats> {
    (!entries.is_empty()).then(|| entries.iter().map(|entry| entry.as_ref().into()).collect())
}

/// What holds where a note is silent, or says zero.
const MAX_FLAT_WORKGROUP_SIZE: u32 = 1024;
const WAVEFRONT_SIZE: u32 = 64;

fn stated_or(value: u32, default: u32) -> u32 {
    if value == 0 { default } else { value }
}

pub(super) fn in_kernel(name: &str, cause: ErrorKind) -> FormatError {
    ErrorKind::Kernel { kernel: name.into(), cause: Box::new(cause) }.at(0)
}
