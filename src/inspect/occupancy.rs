//! How many waves of a kernel fit on one SIMD, by the figures that LLVM's AMDGPU backend uses.

use serde::Serialize;

use crate::format::{KernelMetadata, Target};

/// The waves of one kernel that a SIMD can hold at once, at the kernel's largest workgroup size
/// and with no dynamic shared memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Occupancy {
    /// How many fit.
    pub waves: u32,
    /// How many the processor could hold.
    pub max_waves: u32,
    /// `vgprs`, `sgprs` or `lds`, if fewer fit than that.
    pub limited_by: Option<&'static str>,
}

/// The SIMDs that share one LDS: a compute unit's or, from gfx10 on, a workgroup processor's.
const SIMDS: u32 = 4;

struct Resources {
    max_waves: u32,
    /// A SIMD's vector registers, and the step in which a wave gets them, in waves of 64.
    vgprs: u32,
    vgpr_step: u32,
    /// The most scalar registers that allow `max_waves`, one wave fewer, and so on.
    sgpr_steps: &'static [u32],
    lds_kib: u32,
}

fn resources(target: &Target) -> Option<Resources> {
    let processor = match target.processor() {
        // Generic code is compiled for the family's least member.
        "gfx11-generic" => "gfx1102",
        name => target.members().next().unwrap_or(name),
    };
    const GFX6: &[u32] = &[48, 56, 64, 72, 80];
    const GFX8: &[u32] = &[80, 88, 100];
    let (max_waves, vgprs, vgpr_step, sgpr_steps, lds_kib) =
        match Target::lenient(processor).version().filter(|_| target.is_known())? {
            (6, ..) => (10, 256, 4, GFX6, 32),
            (7, ..) => (10, 256, 4, GFX6, 64),
            (9, 0, 10) | (9, 4, _) => (8, 512, 8, &[100][..], 64),
            (9, 5, _) => (8, 512, 8, &[100][..], 160),
            (8 | 9, ..) => (10, 256, 4, GFX8, 64),
            (10, 1, _) => (20, 512, 4, &[][..], 128),
            (11, 0, 0 | 1) | (11, 5, 1) | (12, 0, _) => (16, 768, 12, &[][..], 128),
            (12, 5, _) => (16, 512, 8, &[][..], 320),
            (10 | 11, ..) => (16, 512, 8, &[][..], 128),
            _ => return None,
        };
    Some(Resources { max_waves, vgprs, vgpr_step, sgpr_steps, lds_kib })
}

pub(super) fn of(target: &Target, kernel: &KernelMetadata<'_>) -> Option<Occupancy> {
    let Resources { max_waves, vgprs, vgpr_step, sgpr_steps, lds_kib } = resources(target)?;
    let halves = if kernel.wavefront_size == 32 { 2 } else { 1 };
    let by_vgprs = vgprs / vgpr_step / kernel.vgpr_count.div_ceil(vgpr_step * halves).max(1);
    let by_sgprs = max_waves - sgpr_steps.partition_point(|&most| most < kernel.sgpr_count) as u32;
    let by_lds =
        (lds_kib << 10).checked_div(kernel.group_segment_size).map_or(max_waves, |groups| {
            let waves_in_group = kernel.max_flat_workgroup_size.div_ceil(kernel.wavefront_size);
            groups.saturating_mul(waves_in_group).div_ceil(SIMDS)
        });
    let limits = [(by_vgprs, "vgprs"), (by_sgprs, "sgprs"), (by_lds, "lds")];
    let (waves, cause) = limits.into_iter().min_by_key(|&(waves, _)| waves)?;
    let limited_by = (waves < max_waves).then_some(cause);
    Some(Occupancy { waves: waves.min(max_waves), max_waves, limited_by })
}
