//! What a memory access is: where each lane goes, how much it moves, and what becomes of the bytes.
//! The interpreter, the compiler and the observer all read it from here.
//!
//! A lane's address is the sum of three terms: its own in `src[0]`, a scalar one in `src[1]`, and a
//! constant offset. The data is `src[2]`, and a buffer's index is `src[3]`.

use amdgcn::decode::Generation;

use super::{Op, Payload};
use crate::state::resource::{Offsets, Resource};
use crate::state::wave::{Reg, Wave};
use crate::value::alu::Alu;
use crate::value::lanes::{Lanes, Row};
use crate::value::mode::Mode;
use crate::{PRIVATE_APERTURE, SHARED_APERTURE, Space};

#[derive(Clone, Copy, Default)]
pub(crate) struct Access {
    pub(crate) addressing: Addressing,
    pub(crate) direction: Direction,
    pub(crate) offset: i32,
    /// Bytes for each lane.
    pub(crate) size: u8,
    /// The bytes between the two elements of a paired load from LDS.
    pub(crate) gap: u32,
    /// Whether a byte or a short is sign-extended.
    pub(crate) signed: bool,
    /// Which window it uses. Neighbours have different ones.
    pub(crate) site: u8,
    /// Whether a load from LDS gives all zeros if any part of it is out of range.
    pub(crate) all_or_nothing: bool,
    pub(crate) flush: Flush,
    /// What an atomic does to a word, if that is a plain computation.
    pub(crate) alu: Option<Alu>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Addressing {
    /// 64 bits in each lane.
    #[default]
    Global,
    /// The same, but the apertures lead to LDS and scratch.
    Flat,
    /// A scalar base, and 32 bits in each lane. The scalar unit's plain accesses have one lane.
    Based,
    Lds,
    Scratch,
    /// Through the descriptor in these registers, which each generation reads in its own way.
    Buffer(Reg, Generation),
    ScalarBuffer(Reg),
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Direction {
    #[default]
    Load,
    Store,
    Atomic,
}

/// What `src[1]` adds to an address.
#[derive(Clone, Copy)]
pub(crate) enum ScalarTerm {
    /// It is zero.
    None,
    /// All its 64 bits.
    Base,
    /// Its 32 bits, shifted right. The sum wraps around at 4 GiB.
    Offset { shift: u32 },
}

/// Where a lane's access begins.
#[derive(Clone, Copy)]
pub(crate) struct Location {
    pub(crate) space: Space,
    pub(crate) address: u64,
    /// How many bytes from there a buffer's range check lets through.
    pub(crate) room: u64,
}

/// What the observer knows of an access besides its operands.
pub(crate) struct Notes {
    pub(crate) is_sync_read: bool,
    /// How many of the following operations perform it: one or two.
    pub(crate) operations: u8,
    pub(crate) first_word: u8,
    pub(crate) update: Option<Update>,
    pub(crate) mode: Mode,
}

/// Applies an operation at `host` plus the offset of each of these lanes, which are some of one half
/// of the wave. The places must be writable and aligned. The flag says whether other threads see them.
pub(crate) type Update = unsafe fn(&Op, &mut Wave, *mut u8, &Row, u64, bool);

/// Which denormals an update of floats takes for zero.
#[derive(Clone, Copy, Default)]
pub(crate) struct Flush {
    pub(crate) inputs: bool,
    pub(crate) outputs: bool,
}

/// Where a flat address with this high word leads.
#[inline(always)]
pub(crate) fn flat_space(high: u32) -> Space {
    match u64::from(high) << 32 {
        SHARED_APERTURE => Space::Lds,
        PRIVATE_APERTURE => Space::Private,
        _ => Space::Global,
    }
}

impl Addressing {
    /// Whether a lane's own term has 64 bits, or 32.
    #[inline(always)]
    pub(crate) fn is_wide(self) -> bool {
        matches!(self, Self::Global | Self::Flat)
    }

    /// The scalar term in a wave of so many halves. That of a buffer holds if it leads to scratch.
    #[inline(always)]
    pub(crate) fn scalar_term(self, halves: usize) -> ScalarTerm {
        match self {
            Self::Global | Self::Flat | Self::Lds => ScalarTerm::None,
            Self::Based => ScalarTerm::Base,
            Self::Scratch | Self::ScalarBuffer(_) => ScalarTerm::Offset { shift: 0 },
            // It counts the bytes of all lanes.
            Self::Buffer(..) => ScalarTerm::Offset { shift: 4 + halves as u32 },
        }
    }

    /// The first of the four registers that hold a buffer's descriptor.
    #[inline(always)]
    pub(crate) fn resource(self) -> Option<Reg> {
        match self {
            Self::Buffer(resource, _) | Self::ScalarBuffer(resource) => Some(resource),
            _ => None,
        }
    }
}

impl Access {
    /// How many registers a lane's bytes take.
    #[inline(always)]
    pub(crate) fn words(&self) -> usize {
        usize::from(self.size).div_ceil(4)
    }

    /// The bits of an address that count in the scalar unit.
    #[inline(always)]
    pub(crate) fn scalar_mask(&self) -> u64 {
        u64::from(self.size.min(4)).wrapping_neg()
    }

    /// From a lane's first byte to the end of its last.
    #[inline(always)]
    pub(crate) fn extent(&self) -> u32 {
        u32::from(self.size) + self.gap
    }

    /// How many bytes lie together.
    #[inline(always)]
    pub(crate) fn element_size(&self) -> u32 {
        u32::from(self.size) >> u32::from(self.gap != 0)
    }

    /// Where the second element lies if the first is at `address`, for a load with a gap.
    #[inline(always)]
    pub(crate) fn second_element(&self, address: u64) -> u64 {
        (address as u32).wrapping_add(self.element_size() + self.gap).into()
    }

    /// How much further on than otherwise the gap puts one of a lane's `words`.
    #[inline(always)]
    pub(crate) fn gap_before(&self, word: usize, words: usize) -> usize {
        if word >= words / 2 { self.gap as usize } else { 0 }
    }

    /// What a register gets of the byte or short at the bottom of each lane.
    #[inline(always)]
    pub(crate) fn extend<L: Lanes>(&self, value: L) -> L {
        let spare = L::splat(32 - 8 * u32::from(self.size));
        if self.signed { value.shl(spare).sar(spare) } else { value.shl(spare).shr(spare) }
    }
}

impl Location {
    #[inline(always)]
    fn unchecked(space: Space, address: u64) -> Self {
        Self { space, address, room: u64::MAX }
    }

    #[inline(always)]
    pub(crate) fn in_buffer((address, room): (u64, u64)) -> Self {
        Self { space: Space::Global, address, room }
    }

    /// How many of `size` bytes the range check lets through. It takes each word by itself.
    #[inline(always)]
    pub(crate) fn in_range(&self, size: u32) -> u32 {
        if self.room >= size.into() { size } else { self.room as u32 & !3 }
    }
}

impl Op {
    /// Whether two accesses name the same registers for their addresses, in the same way.
    pub(crate) fn has_address_of(&self, other: &Self) -> bool {
        let parts = |op: &Self| {
            (op.has_lanes(), op.access.size != 0, op.access.addressing, op.src[0], op.src[1])
        };
        parts(self) == parts(other)
    }

    /// What every lane adds to its own term in global memory, unless a descriptor leads there.
    #[inline(always)]
    pub(crate) fn global_base(&self, wave: &Wave) -> u64 {
        wave.scalar64(&self.src[1]).wrapping_add_signed(self.access.offset.into())
    }

    /// The same in LDS and scratch.
    #[inline(always)]
    pub(crate) fn local_base(&self, wave: &Wave) -> u32 {
        let scalar = match self.access.addressing.scalar_term(wave.halves) {
            ScalarTerm::Offset { shift } => wave.scalar32(&self.src[1]) >> shift,
            _ => 0,
        };
        scalar.wrapping_add_signed(self.access.offset)
    }

    /// Where a plain access of the scalar unit begins.
    #[inline(always)]
    pub(crate) fn scalar_address(&self, wave: &Wave) -> u64 {
        self.global_base(wave).wrapping_add(wave.scalar32(&self.src[0]).into())
            & self.access.scalar_mask()
    }

    /// The space that a lane's address lies in.
    #[inline(always)]
    pub(crate) fn space(&self, wave: &Wave, lane: usize) -> Space {
        match self.access.addressing {
            Addressing::Flat => flat_space(wave.lane_word(&self.src[0], 1, lane)),
            Addressing::Lds => Space::Lds,
            Addressing::Scratch => Space::Private,
            Addressing::Buffer(first, _) if Resource::at(wave, first).is_private() => {
                Space::Private
            }
            _ => Space::Global,
        }
    }

    /// Where a lane's access begins.
    #[inline]
    pub(crate) fn locate(&self, wave: &Wave, lane: usize) -> Location {
        let ([own, scalar, _, index], offset) = (&self.src, self.access.offset);
        let (space, low) = (self.space(wave, lane), wave.lane32(own, lane));
        match self.access.addressing {
            _ if space != Space::Global => {
                Location::unchecked(space, low.wrapping_add(self.local_base(wave)).into())
            }
            Addressing::ScalarBuffer(first) => {
                let offset = u64::from(wave.scalar32(scalar)).wrapping_add_signed(offset.into());
                Location::in_buffer(Resource::at(wave, first).locate_scalar(offset))
            }
            Addressing::Buffer(first, generation) => {
                let index = index.reg.is_vector().then(|| wave.lane32(index, lane));
                let (vector, scalar) = (low.wrapping_add_signed(offset), wave.scalar32(scalar));
                let offsets = Offsets { lane, index, vector, scalar };
                Location::in_buffer(Resource::at(wave, first).locate(generation, offsets))
            }
            addressing => {
                let own = if addressing.is_wide() { wave.lane64(own, lane) } else { low.into() };
                Location::unchecked(space, self.global_base(wave).wrapping_add(own))
            }
        }
    }

    /// What an atomic does to each lane's bytes.
    #[inline(always)]
    pub(crate) fn update(&self) -> Option<Update> {
        match self.payload {
            Payload::Update(update) => Some(update),
            Payload::Observed(ref notes) => notes.update,
            _ => None,
        }
    }
}
