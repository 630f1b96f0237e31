//! What a processor's SIMDs hold, by the figures that LLVM's AMDGPU backend uses.

use super::metadata::KernelMetadata;
use super::target::Target;

pub(crate) struct Resources {
    pub(crate) max_waves: u32,
    /// A SIMD's vector registers, and the step in which a wave gets them, in waves of 64.
    vgprs: u32,
    vgpr_step: u32,
    /// The most scalar registers that allow `max_waves`, one wave fewer, and so on.
    sgpr_steps: &'static [u32],
    pub(crate) lds_kib: u32,
}

impl Target {
    pub(crate) fn resources(&self) -> Option<Resources> {
        let processor = match self.processor() {
            // Generic code is compiled for the family's least member.
            "gfx11-generic" => "gfx1102",
            name => self.members().next().unwrap_or(name),
        };
        const GFX6: &[u32] = &[48, 56, 64, 72, 80];
        const GFX8: &[u32] = &[80, 88, 100];
        let (max_waves, vgprs, vgpr_step, sgpr_steps, lds_kib) =
            match Target::lenient(processor).version().filter(|_| self.is_known())? {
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
}

impl Resources {
    /// The waves of `kernel` that one SIMD's vector registers allow, and its scalar registers.
    pub(crate) fn waves(&self, kernel: &KernelMetadata<'_>) -> [u32; 2] {
        let Self { max_waves, vgprs, vgpr_step, sgpr_steps, .. } = *self;
        let halves = if kernel.wavefront_size == 32 { 2 } else { 1 };
        let by_vgprs = vgprs / vgpr_step / kernel.vgpr_count.div_ceil(vgpr_step * halves).max(1);
        [by_vgprs, max_waves - sgpr_steps.partition_point(|&most| most < kernel.sgpr_count) as u32]
    }
}
