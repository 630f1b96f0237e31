//! Where a buffer's descriptor leads an access, and how much of it the range check lets through.
//!
//! See "Buffer Addressing", "Range Checking" and "Buffer Resource" in the manuals.

use amdgcn::decode::Generation::{self, Gfx8, Gfx9, Gfx10, Gfx12};

use super::wave::{Reg, Wave, join};

/// The bit of a descriptor's last word that adds the lane's number to the index.
const ADD_TID: u32 = 1 << 23;

/// The descriptor through which buffer instructions reach scratch: one with no base.
pub(crate) const PRIVATE_RESOURCE: [u32; 4] = [0, 1 << 31, !0, ADD_TID];

/// The four words of a descriptor.
#[derive(Clone, Copy)]
pub(crate) struct Resource([u32; 4]);

/// That some bits of one of a descriptor's words are these, or else are not.
pub(crate) struct Condition {
    pub(crate) word: usize,
    pub(crate) mask: u32,
    pub(crate) bits: u32,
    pub(crate) is_equal: bool,
}

const fn equal(word: usize, mask: u32, bits: u32) -> Condition {
    Condition { word, mask, bits, is_equal: true }
}

/// The bits of the last word that give the format.
#[inline(always)]
fn format_bits(generation: Generation) -> u32 {
    match generation {
        Gfx8 | Gfx9 => 15 << 15,
        Gfx10 => 127 << 12,
        _ => 63 << 12,
    }
}

/// What an instruction adds to the base, for one lane.
pub(crate) struct Offsets {
    pub(crate) lane: usize,
    pub(crate) index: Option<u32>,
    /// The vector offset plus the instruction's, which wrap around together.
    pub(crate) vector: u32,
    pub(crate) scalar: u32,
}

impl Resource {
    /// What makes a descriptor that of scratch.
    pub(crate) const PRIVATE: [Condition; 3] =
        [equal(3, ADD_TID, ADD_TID), equal(0, !0, 0), equal(1, 0xffff, 0)];

    /// What makes a buffer a plain range of bytes.
    #[inline(always)]
    pub(crate) fn raw(generation: Generation) -> [Condition; 3] {
        let by_bytes = if generation < Gfx10 { 0 } else { 3 << 28 };
        let has_format = Condition { is_equal: false, ..equal(3, format_bits(generation), 0) };
        [equal(1, 3 << 30, 0), equal(3, ADD_TID | by_bytes, by_bytes), has_format]
    }

    #[inline(always)]
    fn meets(self, conditions: [Condition; 3]) -> bool {
        conditions.iter().all(|it| (self.0[it.word] & it.mask == it.bits) == it.is_equal)
    }

    #[inline(always)]
    pub(crate) fn at(wave: &Wave, first: Reg) -> Self {
        Self([0, 1, 2, 3].map(|word| wave.sgpr(first, word)))
    }

    #[inline(always)]
    fn base(self) -> u64 {
        join([self.0[0], self.0[1] & 0xffff])
    }

    #[inline(always)]
    fn adds_lane(self) -> bool {
        self.0[3] & ADD_TID != 0
    }

    #[inline(always)]
    pub(crate) fn is_private(self) -> bool {
        self.meets(Self::PRIVATE)
    }

    #[inline(always)]
    fn stride(self) -> u64 {
        u64::from(self.0[1] >> 16 & 0x3fff)
    }

    /// Like [`Self::locate`] for the scalar unit, which knows only the base and the size.
    #[inline]
    pub(crate) fn locate_scalar(self, offset: u64) -> (u64, u64) {
        let size = self.stride().max(1) * u64::from(self.0[2]);
        (self.base().wrapping_add(offset), size.saturating_sub(offset))
    }

    /// What [`Self::locate`] gives at no offset, if the buffer is a plain range of bytes.
    #[inline(always)]
    pub(crate) fn as_raw(self, generation: Generation) -> Option<(u64, u64)> {
        self.meets(Self::raw(generation)).then(|| (self.base(), self.0[2].into()))
    }

    #[inline(always)]
    fn format(self, generation: Generation) -> u64 {
        let bits = format_bits(generation);
        ((self.0[3] & bits) >> bits.trailing_zeros()).into()
    }

    /// The address, and how many bytes from there are in range.
    #[inline(never)]
    pub(crate) fn locate(self, generation: Generation, offsets: Offsets) -> (u64, u64) {
        let ([_, high, records, flags], format) = (self.0.map(u64::from), self.format(generation));
        // Zero unless the buffer is swizzled.
        let element_size = match generation {
            Gfx8 => (high >> 31) * (2 << (flags >> 19 & 3)),
            Gfx9 | Gfx10 => (high >> 31) * 4,
            _ => [0, 4, 8, 16][high as usize >> 30],
        };
        let (mut stride, mut index) = (self.stride(), u64::from(offsets.index.unwrap_or(0)));
        if generation == Gfx12 {
            stride *= [1, 4, 8, 32][flags as usize >> 18 & 3];
        }
        if self.adds_lane() {
            index += offsets.lane as u64;
            stride |= if generation < Gfx10 { format << 14 } else { 0 };
        }
        let (offset, scalar) = (u64::from(offsets.vector), u64::from(offsets.scalar));
        let within = if element_size == 0 {
            index * stride + offset
        } else {
            let (group, byte) = (8 << (flags >> 21 & 3), offset % element_size);
            (index / group * stride + offset - byte) * group + index % group * element_size + byte
        };

        let all_if = |holds: bool| if holds { u64::MAX } else { 0 };
        let by_index = all_if(index < records);
        let by_record = by_index.min(stride.saturating_sub(offset));
        let by_bytes = |offset: u64| records.saturating_sub(offset + scalar);
        let swizzles_records = element_size != 0 && stride != 0;
        let room = match (generation, flags >> 28 & 3) {
            // With no format, the descriptor is bound to nothing.
            _ if format == 0 && !self.adds_lane() => 0,
            (Gfx8 | Gfx9, _) if self.adds_lane() && offsets.index.is_none() => u64::MAX,
            (Gfx8, _) if swizzles_records => by_record,
            (Gfx8, _) => by_bytes(within),
            (Gfx9, _) if stride != 0 && offsets.index.is_some() => by_index,
            (Gfx9, _) => by_bytes(offset),
            // RDNA's descriptors choose their check, by OOB_SELECT.
            (_, 0) => by_record,
            (_, 1) => by_index,
            (_, 2) => all_if(records != 0),
            _ if swizzles_records => by_record,
            _ => by_bytes(offset),
        };
        (self.base() + scalar + within, room)
    }
}
