//! NVIDIA's formats: fat binaries, the cubins and PTX inside them, and which GPU runs which.
//!
//! NVIDIA documents only PTX. `docs/nvidia.md` records what was observed of the rest.

mod arch;
mod attributes;
mod cubin;
pub mod fatbin;
mod names;
mod ptx;

use std::borrow::Cow;

pub(crate) use arch::{Arch, Mismatch};
pub use cubin::Cubin;
pub use names::{portable_name, source_name, without_static_prefix};
pub use ptx::Ptx;

use super::error::Result;
use super::layout::Layout;
use super::metadata::{KernelKind, KernelMetadata};

const WARP_SIZE: u32 = 32;
const MAX_BLOCK_SIZE: u32 = 1024;

/// What a cubin or a PTX text defines and needs.
#[derive(Clone, Debug, Default)]
pub struct Contents<'data> {
    pub kernels: Vec<Kernel<'data>>,
    pub variables: Vec<Variable<'data>>,
}

/// A kernel. PTX has no resources until it is compiled, so there they are zero or `None`.
#[derive(Clone, Debug)]
pub struct Kernel<'data> {
    /// Registers are `vgpr_count`, and the stack is `private_segment_size`.
    pub metadata: KernelMetadata<'data>,
    /// Whether it has internal linkage, which its name does not show.
    pub(crate) is_static: bool,
    /// The part of `group_segment_size` that belongs to the driver and counts against no limit.
    pub(crate) reserved_shared_bytes: u32,
    /// The size of constant bank 0, which holds the arguments.
    pub constant_bytes: Option<u64>,
    pub code_bytes: Option<u64>,
}

/// A `__device__` or `__constant__` variable.
#[derive(Clone, Copy, Debug)]
pub struct Variable<'data> {
    pub name: &'data str,
    /// `None` if the device link must supply it.
    pub size: Option<u64>,
}

impl<'data> Contents<'data> {
    /// Whether `code` begins as a cubin or as PTX.
    pub(crate) fn starts(code: &[u8]) -> bool {
        Cubin::starts(code) || Ptx::starts(code)
    }

    /// Reads a cubin or PTX.
    pub fn of(code: &'data [u8]) -> Result<Self> {
        if Ptx::starts(code) {
            Ptx::parse(code)?.contents()
        } else {
            Cubin::parse(code)?.contents()
        }
    }
}

impl<'data> Kernel<'data> {
    /// `bounds` are those of `__launch_bounds__`, along each axis.
    fn new(name: &'data str, layout: Layout, bounds: Option<[u32; 3]>) -> Self {
        let threads = bounds.map(|bounds| bounds.into_iter().fold(1, u32::saturating_mul));
        let metadata = KernelMetadata {
            name: Cow::Borrowed(name),
            symbol: Cow::Borrowed(name),
            kind: KernelKind::Normal,
            layout,
            group_segment_size: 0,
            private_segment_size: 0,
            uses_dynamic_stack: false,
            has_uniform_workgroups: false,
            max_flat_workgroup_size: threads.unwrap_or(MAX_BLOCK_SIZE).clamp(1, MAX_BLOCK_SIZE),
            wavefront_size: WARP_SIZE,
            sgpr_count: 0,
            vgpr_count: 0,
            agpr_count: 0,
            sgpr_spill_count: 0,
            vgpr_spill_count: 0,
            printf_formats: None,
        };
        Self {
            metadata,
            is_static: false,
            reserved_shared_bytes: 0,
            constant_bytes: None,
            code_bytes: None,
        }
    }
}
