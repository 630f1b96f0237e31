//! AMD's GPU processors, as one table: what names each in a file, what it holds, which opcodes it
//! has, and whether the executor runs its code.

#![forbid(unsafe_code)]

mod family;
pub mod image;
mod table;

pub use family::{Family, Generation};
pub use table::PROCESSORS;

/// A processor such as `gfx90a`, or a generic target such as `gfx11-generic`.
#[derive(Debug)]
pub struct Processor {
    /// LLVM's name.
    pub name: &'static str,
    /// `EF_AMDGPU_MACH` in the ELF header's flags.
    pub mach: u8,
    features: u8,
    /// What its SIMDs hold.
    pub resources: Resources,
    /// Its opcodes, if they are known.
    pub family: Option<Family>,
    /// The generic target that covers it. Every member so far joined in version 1.
    pub generic: Option<&'static str>,
}

/// What limits the waves that run at once.
#[derive(Clone, Copy, Debug)]
pub struct Resources {
    /// The most waves on one SIMD.
    pub max_waves: u32,
    /// A SIMD's vector registers, in waves of 64.
    pub vgprs: u32,
    /// The step in which a wave gets them.
    pub vgpr_step: u32,
    /// The most scalar registers that allow `max_waves`, one wave fewer, and so on.
    pub sgpr_steps: &'static [u32],
    /// The LDS that workgroups share, in KiB.
    pub lds_kib: u32,
}

impl Processor {
    /// Looks one up by LLVM's name, or by an older one such as `fiji`.
    pub fn named(name: &str) -> Option<&'static Self> {
        let name = table::ALIASES.iter().find(|(alias, _)| *alias == name).map_or(name, |it| it.1);
        PROCESSORS.iter().find(|processor| processor.name == name)
    }

    /// Looks one up by [`mach`](Self::mach).
    pub fn numbered(mach: u8) -> Option<&'static Self> {
        PROCESSORS.iter().find(|processor| processor.mach == mach)
    }

    /// Whether it can replay an access after a page fault.
    pub fn has_xnack(&self) -> bool {
        self.features & table::XNACK != 0
    }

    /// Whether its registers can have error correction.
    pub fn has_sramecc(&self) -> bool {
        self.features & table::SRAMECC != 0
    }

    /// Whether it has the dot products among its family's opcodes.
    pub fn has_dot_products(&self) -> bool {
        self.features & table::NO_DOTS == 0
    }

    /// The most bytes of LDS that one workgroup can have. RDNA gives it half of what there is.
    pub fn workgroup_lds(&self) -> u32 {
        let is_rdna = self.family.is_some_and(|it| it.generation() >= Generation::Gfx10);
        self.resources.lds_kib << 10 >> u32::from(is_rdna)
    }

    /// Whether the executor runs its code. Such a processor has a [`family`](Self::family).
    pub fn is_executed(&self) -> bool {
        self.features & table::EXECUTED != 0
    }
}

impl Resources {
    /// The waves that one SIMD's vector registers allow, and its scalar registers, if each wave has
    /// so many lanes and takes so many of each.
    pub fn waves(&self, wave_size: u32, vgpr_count: u32, sgpr_count: u32) -> [u32; 2] {
        let Self { max_waves, vgprs, vgpr_step, sgpr_steps, .. } = *self;
        let halves = if wave_size == 32 { 2 } else { 1 };
        let by_vgprs = vgprs / vgpr_step / vgpr_count.div_ceil(vgpr_step * halves).max(1);
        [by_vgprs, max_waves - sgpr_steps.partition_point(|&most| most < sgpr_count) as u32]
    }
}
