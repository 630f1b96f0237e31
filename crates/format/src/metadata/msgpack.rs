//! The MessagePack metadata of code object v3 and later (`AMDGPUUsage`, "Code Object V3 Metadata").

use std::borrow::Cow;
use std::fmt;

use serde::de::Visitor;
use serde::{Deserialize, Deserializer};

use super::{KernelKind, KernelMetadata, MAX_FLAT_WORKGROUP_SIZE, WAVEFRONT_SIZE};
use super::{in_kernel, printf_formats, stated_or};
use crate::error::Result;
use crate::layout::{Argument, ArgumentKind, Layout};
use crate::limits;
use crate::msgpack::{self, List};
use crate::target::Target;

#[derive(Deserialize)]
struct Note<'data> {
    #[serde(rename = "amdhsa.kernels", default, borrow)]
    kernels: List<Kernel<'data>, { limits::KERNELS }>,
    #[serde(rename = "amdhsa.target", default, borrow)]
    target: Cow<'data, str>,
    /// They need not be UTF-8.
    #[serde(rename = "amdhsa.printf", default, borrow)]
    printf: List<&'data [u8], { limits::KERNELS }>,
}

#[derive(Deserialize)]
struct Kernel<'data> {
    #[serde(rename = ".name", borrow)]
    name: Cow<'data, str>,
    #[serde(rename = ".symbol", borrow)]
    symbol: Cow<'data, str>,
    #[serde(rename = ".kind", default)]
    kind: KernelKind,
    #[serde(rename = ".args", default)]
    args: List<Arg, { limits::ARGUMENTS }>,
    #[serde(rename = ".kernarg_segment_size")]
    kernarg_size: Option<u32>,
    #[serde(rename = ".kernarg_segment_align")]
    kernarg_alignment: Option<u32>,
    #[serde(rename = ".group_segment_fixed_size", default)]
    group_segment_size: u32,
    #[serde(rename = ".private_segment_fixed_size", default)]
    private_segment_size: u32,
    #[serde(rename = ".uses_dynamic_stack", default)]
    uses_dynamic_stack: bool,
    #[serde(rename = ".max_flat_workgroup_size", default)]
    max_flat_workgroup_size: u32,
    #[serde(rename = ".uniform_work_group_size", default)]
    uniform_work_group_size: u32,
    #[serde(rename = ".wavefront_size", default)]
    wavefront_size: u32,
    #[serde(rename = ".sgpr_count", default)]
    sgpr_count: u32,
    #[serde(rename = ".vgpr_count", default)]
    vgpr_count: u32,
    #[serde(rename = ".agpr_count", default)]
    agpr_count: u32,
    #[serde(rename = ".sgpr_spill_count", default)]
    sgpr_spill_count: u32,
    #[serde(rename = ".vgpr_spill_count", default)]
    vgpr_spill_count: u32,
}

#[derive(Deserialize)]
struct Arg {
    #[serde(rename = ".offset")]
    offset: u32,
    #[serde(rename = ".size")]
    size: u32,
    #[serde(rename = ".value_kind")]
    kind: Kind,
}

/// Reads a kind without keeping its name.
struct Kind(ArgumentKind);

impl<'de> Deserialize<'de> for Kind {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_str(Self(ArgumentKind::Unknown))
    }
}

impl Visitor<'_> for Kind {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the name of a value kind")
    }

    fn visit_str<E>(self, name: &str) -> Result<Self, E> {
        Ok(Self(ArgumentKind::named(name)))
    }
}

/// Appends the kernels of one note.
pub(crate) fn read<'data>(
    note: &'data [u8],
    kernels: &mut Vec<KernelMetadata<'data>>,
) -> Result<()> {
    let note = parse(note)?;
    let formats = printf_formats(&note.printf.0);
    for kernel in note.kernels.0 {
        let argument = |arg: &Arg| Argument::at(arg.offset, arg.size, arg.kind.0);
        let arguments = kernel.args.0.iter().map(argument).collect();
        let layout = Layout::new(arguments, kernel.kernarg_size, kernel.kernarg_alignment)
            .map_err(|cause| in_kernel(&kernel.name, cause))?;
        kernels.push(KernelMetadata {
            name: kernel.name,
            symbol: kernel.symbol,
            kind: kernel.kind,
            layout,
            group_segment_size: kernel.group_segment_size,
            private_segment_size: kernel.private_segment_size,
            uses_dynamic_stack: kernel.uses_dynamic_stack,
            max_flat_workgroup_size: stated_or(
                kernel.max_flat_workgroup_size,
                MAX_FLAT_WORKGROUP_SIZE,
            ),
            has_uniform_workgroups: kernel.uniform_work_group_size == 1,
            wavefront_size: stated_or(kernel.wavefront_size, WAVEFRONT_SIZE),
            sgpr_count: kernel.sgpr_count,
            vgpr_count: kernel.vgpr_count,
            agpr_count: kernel.agpr_count,
            sgpr_spill_count: kernel.sgpr_spill_count,
            vgpr_spill_count: kernel.vgpr_spill_count,
            printf_formats: formats.clone(),
        });
    }
    Ok(())
}

/// The target that a note of v4 or later names.
pub(crate) fn target(note: &[u8]) -> Option<Target> {
    parse(note)
        .ok()
        .filter(|note| !note.target.is_empty())
        .map(|note| Target::lenient(&note.target))
}

fn parse(note: &[u8]) -> Result<Note<'_>> {
    msgpack::parse(note, "MessagePack metadata")
}
