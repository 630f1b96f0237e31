//! A wave's registers, and the operands through which operations reach them.

use std::mem::offset_of;
use std::ops::Range;

pub(crate) use crate::event::lanes_of;
use crate::value::allocation::Allocation;
use crate::value::lanes::{Host, Row, Wide};

/// A scalar or vector register, architectural or the executor's own.
///
/// Accessors mask the number, so that no value of it reaches outside the wave.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) struct Reg(u16);

impl Reg {
    pub(crate) const VCC: Self = Self(106);
    pub(crate) const M0: Self = Self(124);
    pub(crate) const EXEC: Self = Self(126);
    /// Takes writes that nobody reads, up to the sixteen words of a scalar load.
    pub(crate) const SINK: Self = Self(144);
    pub(crate) const SCC: Self = Self(160);
    /// Holds zero, as do the three after it.
    pub(crate) const ZERO: Self = Self(164);
    /// Pairs for the steps of one instruction.
    pub(crate) const SAVED_EXEC: Self = Self(168);
    pub(crate) const SCALAR_TEMPORARY: Self = Self(170);
    /// Whether the wave has signalled a split barrier that has not opened, and does not wait yet.
    pub(crate) const SIGNALLED: Self = Self(172);
    /// Whether that barrier has opened since.
    pub(crate) const OPENED: Self = Self(173);
    /// Holds the wave's number in its workgroup.
    pub(crate) const WAVE: Self = Self(174);
    /// Pairs that say whether VCC and EXEC are zero, for an instruction that asks.
    pub(crate) const VCCZ: Self = Self(176);
    pub(crate) const EXECZ: Self = Self(178);
    /// Holds each lane's number.
    pub(crate) const LANE: Self = Self(256);
    const V0: u16 = 384;

    pub(crate) const fn sgpr(index: u8) -> Self {
        Self(index as u16)
    }

    /// Accumulation registers follow from 256.
    pub(crate) const fn vgpr(index: u16) -> Self {
        Self(Self::V0 + index)
    }

    /// What [`Reg::vgpr`] was given, if that made it.
    pub(crate) fn vgpr_number(self) -> Option<u16> {
        self.0.checked_sub(Self::V0)
    }

    /// The `count` registers that follow `taken` others, for the steps of one instruction.
    pub(crate) fn temporary(taken: u16, count: u16) -> Self {
        Self(Self::V0 - taken - count)
    }

    pub(crate) fn is_temporary(self) -> bool {
        (Self::LANE.0 + 1..Self::V0).contains(&self.0)
    }

    /// A number below 1024 that no other register has.
    pub(crate) fn index(self) -> usize {
        usize::from(self.0 & 1023)
    }

    /// The number of a scalar register.
    pub(crate) fn number(self) -> u8 {
        self.0 as u8
    }

    #[inline(always)]
    pub(crate) fn is_vector(self) -> bool {
        self.0 >= 256
    }

    #[inline(always)]
    pub(crate) const fn plus(self, count: usize) -> Self {
        Self(self.0.wrapping_add(count as u16))
    }

    /// Whether `count` registers from here and `other_count` from `other` have one in common.
    pub(crate) fn overlaps(self, count: u16, other: Self, other_count: u16) -> bool {
        self.0 < other.0 + other_count && other.0 < self.0 + count
    }
}

/// An operand: a register xor a constant, so that reading a scalar one takes no branch. With a
/// vector register the constant is zero, except that operations on floats take a sign there.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Source {
    pub(crate) reg: Reg,
    constant: [u32; 2],
}

impl Source {
    pub(crate) const ZERO: Self = Self::constant(0);

    pub(crate) const fn constant(value: u64) -> Self {
        Self { reg: Reg::ZERO, constant: [value as u32, (value >> 32) as u32] }
    }

    #[inline(always)]
    pub(crate) fn as_constant(self) -> Option<u64> {
        (self.reg == Reg::ZERO).then(|| join(self.constant))
    }

    pub(crate) fn xor(self, bits: u64) -> Self {
        Self { reg: self.reg, ..Self::constant(join(self.constant) ^ bits) }
    }

    #[inline(always)]
    pub(crate) fn constant_word(&self, index: usize) -> u32 {
        self.constant[index]
    }

    #[inline(always)]
    pub(crate) fn is_plain_vector(&self) -> bool {
        self.reg.is_vector() && self.constant == [0; 2]
    }

    /// The low or high word of a 64-bit operand.
    pub(crate) fn word(self, index: usize) -> Self {
        self.as_constant().map_or(self.reg.plus(index).into(), |_| self.constant[index].into())
    }
}

impl From<Reg> for Source {
    fn from(reg: Reg) -> Self {
        Self { reg, constant: [0; 2] }
    }
}

impl From<u32> for Source {
    fn from(value: u32) -> Self {
        Self::constant(value.into())
    }
}

#[inline(always)]
pub(crate) fn join([low, high]: [u32; 2]) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// The padding keeps a register's two halves out of the same cache set.
const ROWS: usize = 1024 + 16;

/// The registers of one wave. All zeros is a valid value, and only those in use are ever touched.
#[repr(C, align(64))]
pub(crate) struct Wave {
    pub(crate) sgprs: [u32; 256 + 16],
    /// 1 for wave32, 2 for wave64.
    pub(crate) halves: usize,
    pub(crate) allocation: Allocation,
    vgprs: Vgprs,
}

#[repr(C, align(64))]
struct Vgprs([[Row; ROWS]; 2]);

impl Wave {
    /// From a register's first 32 lanes to its last.
    pub(crate) const HALF_BYTES: usize = size_of::<[Row; ROWS]>();

    pub(crate) fn sgpr_offset(reg: Reg) -> usize {
        offset_of!(Self, sgprs) + 4 * usize::from(reg.number())
    }

    pub(crate) fn row_offset(reg: Reg) -> usize {
        offset_of!(Self, vgprs) + size_of::<Row>() * reg.index()
    }

    /// Fills the registers that hold constants.
    pub(crate) fn initialise(&mut self) {
        (0..64).for_each(|lane| self.set_lane(Reg::LANE, lane, lane as u32));
    }

    /// The first of `count` registers `offset` after `reg`, if the wave has them in the same file.
    pub(crate) fn indexed(&self, reg: Reg, offset: u32, count: u32) -> Option<Reg> {
        let (end, offset) = match reg.vgpr_number() {
            // Pairs of scalar registers stay aligned.
            None if !reg.is_vector() => (Reg::VCC.plus(2), offset & !(count - 1)),
            number => (Reg::vgpr(self.allocation.end(number.unwrap_or(0))), offset),
        };
        let fits = offset.saturating_add(u32::from(reg.0) + count) <= end.0.into();
        fits.then(|| reg.plus(offset as usize))
    }

    #[inline(always)]
    pub(crate) fn sgpr(&self, reg: Reg, word: usize) -> u32 {
        // SAFETY: it is a reference. Two reads merged into one would stall on two earlier writes.
        unsafe { std::ptr::read_volatile(&self.sgprs[usize::from(reg.0 as u8) + (word & 15)]) }
    }

    #[inline(always)]
    pub(crate) fn sgprs_mut<const N: usize>(&mut self, reg: Reg) -> &mut [u32; N] {
        self.sgprs[usize::from(reg.0 as u8)..].first_chunk_mut().expect("sixteen words of padding")
    }

    #[inline(always)]
    pub(crate) fn set32(&mut self, reg: Reg, value: u32) {
        *self.sgprs_mut(reg) = [value];
    }

    #[inline(always)]
    pub(crate) fn set64(&mut self, reg: Reg, value: u64) {
        // SAFETY: it has eight bytes. Compiled code that reads them as one would stall on two stores.
        unsafe { self.sgprs_mut::<2>(reg).as_mut_ptr().cast::<u64>().write_unaligned(value) }
    }

    /// Writes a bit for each lane, which takes one register or two.
    #[inline(always)]
    pub(crate) fn set_mask(&mut self, reg: Reg, mask: u64) {
        if self.halves == 1 { self.set32(reg, mask as u32) } else { self.set64(reg, mask) }
    }

    #[inline(always)]
    pub(crate) fn scalar_word(&self, source: &Source, word: usize) -> u32 {
        self.sgpr(source.reg, word) ^ source.constant[word & 1]
    }

    #[inline(always)]
    pub(crate) fn scalar32(&self, source: &Source) -> u32 {
        self.scalar_word(source, 0)
    }

    #[inline(always)]
    pub(crate) fn scalar64(&self, source: &Source) -> u64 {
        join([self.scalar_word(source, 0), self.scalar_word(source, 1)])
    }

    #[inline(always)]
    pub(crate) fn size(&self) -> usize {
        32 * self.halves
    }

    #[inline(always)]
    pub(crate) fn each_half(&self) -> Range<usize> {
        0..if self.halves == 1 { 1 } else { 2 }
    }

    #[inline(always)]
    pub(crate) fn exec_of(&self, half: usize) -> u32 {
        self.sgpr(Reg::EXEC, half & 1)
    }

    #[inline(always)]
    pub(crate) fn exec(&self) -> u64 {
        join([self.exec_of(0), if self.halves == 1 { 0 } else { self.exec_of(1) }])
    }

    /// The rows of a register and of at least sixteen after it.
    #[inline(always)]
    pub(crate) fn rows(&self, reg: Reg, half: usize) -> &[Row] {
        &self.vgprs.0[half & 1][usize::from(reg.0 & 1023)..][..17]
    }

    #[inline(always)]
    pub(crate) fn rows_mut(&mut self, reg: Reg, half: usize) -> &mut [Row] {
        &mut self.vgprs.0[half & 1][usize::from(reg.0 & 1023)..][..17]
    }

    #[inline(always)]
    pub(crate) fn read<L: Host>(&self, source: &Source, half: usize) -> L {
        match source.reg.is_vector() {
            true => L::load(&self.rows(source.reg, half)[0]),
            false => L::splat(self.scalar32(source)),
        }
    }

    #[inline(always)]
    pub(crate) fn read_wide<L: Host>(&self, source: &Source, half: usize) -> Wide<L> {
        if source.reg.is_vector() {
            let rows = self.rows(source.reg, half);
            [L::load(&rows[0]), L::load(&rows[1])]
        } else {
            [L::splat(self.scalar_word(source, 0)), L::splat(self.scalar_word(source, 1))]
        }
    }

    /// One word of an operand that may carry a sign.
    #[inline(always)]
    pub(crate) fn read_signed<L: Host>(&self, source: &Source, word: usize, half: usize) -> L {
        match source.reg.is_vector() {
            true => L::load(&self.rows(source.reg, half)[word]) ^ L::splat(source.constant[word]),
            false => L::splat(self.scalar_word(source, word)),
        }
    }

    /// One word of one lane. A scalar operand repeats its two words.
    #[inline(always)]
    pub(crate) fn lane_word(&self, source: &Source, word: usize, lane: usize) -> u32 {
        match source.reg.is_vector() {
            true => self.rows(source.reg.plus(word), lane / 32)[0].0[lane % 32],
            false => self.scalar_word(source, word & 1),
        }
    }

    #[inline(always)]
    pub(crate) fn lane32(&self, source: &Source, lane: usize) -> u32 {
        self.lane_word(source, 0, lane)
    }

    #[inline(always)]
    pub(crate) fn lane64(&self, source: &Source, lane: usize) -> u64 {
        join([self.lane_word(source, 0, lane), self.lane_word(source, 1, lane)])
    }

    #[inline(always)]
    pub(crate) fn set_lane(&mut self, reg: Reg, lane: usize, value: u32) {
        self.rows_mut(reg, lane / 32)[0].0[lane % 32] = value;
    }
}
