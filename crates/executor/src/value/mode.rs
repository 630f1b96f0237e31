//! The state that changes what instructions mean. Code is lowered anew for each value of it, so no
//! handler has to test it.

use amdgcn::Family;
use amdgcn::decode::Generation;

use super::allocation::Allocation;
use super::float::Rounding;

/// The low 24 bits of the MODE register, the operands under VGPR indexing, whether M0 may limit
/// LDS, whether SRAM ECC is on, whether 8-bit floats are OCP's, whether the wave is stepped, and its
/// size. Then the wave's registers.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
// So that an operation that holds one still fits two cache lines.
#[repr(C, packed(2))]
pub(crate) struct Mode(pub(crate) u32, Allocation);

/// MODE has one set of fields for f32, and one for f64 and f16.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Precision {
    Single = 0,
    Other = 2,
}

impl Mode {
    /// The bits of MODE that gfx12 lacks. It behaves as if only the first were set.
    pub(crate) const DX10_CLAMP: u32 = 1 << 8;
    pub(crate) const DX10_CLAMP_AND_IEEE: u32 = 3 << 8;
    /// No processor has this bit in MODE.
    const OCP: u32 = 1 << 22;
    const REGISTER: u32 = 0x00ff_ffff & !Self::OCP;
    const INDEXED_SHIFT: u32 = 24;
    const LDS_LIMIT: u32 = 1 << 28;
    const SRAMECC: u32 = 1 << 29;
    const STEPPING: u32 = 1 << 30;
    const WAVE64: u32 = 1 << 31;

    /// What a kernel starts with, given its `COMPUTE_PGM_RSRC1`.
    pub(crate) fn initial(rsrc1: u32, wave64: bool, allocation: Allocation) -> Self {
        let (dx10_clamp, ieee, fp16_overflow) = (rsrc1 >> 21 & 1, rsrc1 >> 23 & 1, rsrc1 >> 26 & 1);
        let register = rsrc1 >> 12 & 0xff | dx10_clamp << 8 | ieee << 9 | fp16_overflow << 23;
        Self(register | if wave64 { Self::WAVE64 } else { 0 }, allocation)
    }

    /// With what a family has no choice about.
    pub(crate) fn of_family(self, family: Family) -> Self {
        let fixed =
            if family.generation() == Generation::Gfx12 { Self::DX10_CLAMP_AND_IEEE } else { 0 };
        self.with_register(fixed, Self::DX10_CLAMP).with_flag(Self::OCP, family.has_ocp_floats())
    }

    pub(crate) fn has_ocp_floats(self) -> bool {
        self.0 & Self::OCP != 0
    }

    /// For meanings, which are given the bits alone.
    pub(crate) fn of_bits(bits: u32) -> Self {
        Self(bits, Allocation::ALL)
    }

    pub(crate) fn allocation(self) -> Allocation {
        self.1
    }

    pub(crate) fn register(self) -> u32 {
        self.0 & Self::REGISTER
    }

    pub(crate) fn with_register(self, mask: u32, value: u32) -> Self {
        let mask = mask & Self::REGISTER;
        Self(self.0 & !mask | value & mask, self.1)
    }

    /// A bit for each of three sources and the destination.
    pub(crate) fn indexed(self) -> u32 {
        self.0 >> Self::INDEXED_SHIFT & 15
    }

    pub(crate) fn with_indexed(self, operands: u32) -> Self {
        Self(self.0 & !(15 << Self::INDEXED_SHIFT) | (operands & 15) << Self::INDEXED_SHIFT, self.1)
    }

    fn with_flag(self, flag: u32, set: bool) -> Self {
        Self(if set { self.0 | flag } else { self.0 & !flag }, self.1)
    }

    pub(crate) fn is_stepping(self) -> bool {
        self.0 & Self::STEPPING != 0
    }

    pub(crate) fn with_stepping(self, is_on: bool) -> Self {
        self.with_flag(Self::STEPPING, is_on)
    }

    pub(crate) fn limits_lds(self) -> bool {
        self.0 & Self::LDS_LIMIT != 0
    }

    pub(crate) fn with_lds_limit(self, limits: bool) -> Self {
        self.with_flag(Self::LDS_LIMIT, limits)
    }

    pub(crate) fn sramecc(self) -> bool {
        self.0 & Self::SRAMECC != 0
    }

    pub(crate) fn with_sramecc(self, on: bool) -> Self {
        self.with_flag(Self::SRAMECC, on)
    }

    pub(crate) fn wave64(self) -> bool {
        self.0 & Self::WAVE64 != 0
    }

    pub(crate) fn rounding(self, precision: Precision) -> Rounding {
        let all = [Rounding::Nearest, Rounding::Up, Rounding::Down, Rounding::Zero];
        all[(self.0 >> precision as u32 & 3) as usize]
    }

    pub(crate) fn flushes_inputs(self, precision: Precision) -> bool {
        self.0 >> precision as u32 & 0x10 == 0
    }

    pub(crate) fn flushes_outputs(self, precision: Precision) -> bool {
        self.0 >> precision as u32 & 0x20 == 0
    }

    /// For instructions that overrule the mode on whether to flush their inputs and their outputs.
    pub(crate) fn flushing(self, precision: Precision, inputs: bool, outputs: bool) -> Self {
        let shift = precision as u32;
        self.with_flag(0x10 << shift, !inputs).with_flag(0x20 << shift, !outputs)
    }

    /// Whether clamping turns a NaN into zero.
    pub(crate) fn ieee(self) -> bool {
        self.0 & 1 << 9 != 0
    }

    /// Whether f16 and 8-bit results that overflow stay finite.
    pub(crate) fn saturates_f16(self) -> bool {
        self.0 & 1 << 23 != 0
    }
}
