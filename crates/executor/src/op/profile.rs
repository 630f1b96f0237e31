//! What the interpreter has seen an operation do, which compiled code then takes for granted.
//!
//! A profile only ever allows more. So compiling again after a surprise comes to an end.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use crate::Space;
use crate::state::wave::Wave;

/// What has been seen of the waves that ran an operation, and of how the lanes of an access lay.
#[derive(Clone, Copy)]
pub(crate) enum Seen {
    /// Not by one stride throughout a wave whose lanes were all active.
    Uneven = 1 << 3,
    /// Not even within each host vector.
    Scattered = 1 << 4,
    /// Not by that stride, in a wave with inactive lanes.
    UnevenInPart = 1 << 5,
    /// Some of them out of a buffer's range.
    Clipped = 1 << 6,
    /// A wave whose lanes were all active.
    Whole = 1 << 11,
    /// One with some that were and some that were not.
    Part = 1 << 12,
    /// One with none.
    Empty = 1 << 13,
    /// A conditional branch that was taken, and one that was not. No branch has a space.
    Taken = 1,
    Passed = 2,
}

const HAS_STRIDE: u32 = 1 << 7;
/// Three bits count the times that no shortcut served.
const UNUSUAL: u32 = 1 << 8;
const STRIDE_SHIFT: u32 = 14;

/// The lowest bits are one for each space.
#[derive(Default)]
pub(crate) struct Profile(AtomicU32);

impl Profile {
    #[inline(always)]
    pub(crate) fn bits(&self) -> u32 {
        self.0.load(Relaxed)
    }

    #[inline(always)]
    fn add(&self, bits: u32) {
        if self.bits() & bits != bits {
            self.0.fetch_or(bits, Relaxed);
        }
    }

    #[inline(always)]
    pub(crate) fn note(&self, seen: Seen) {
        self.add(seen as u32);
    }

    #[inline(always)]
    pub(crate) fn note_lanes(&self, wave: &Wave) {
        self.note(match wave.exec().count_ones() as usize {
            0 => Seen::Empty,
            count if count == wave.size() => Seen::Whole,
            _ => Seen::Part,
        })
    }

    pub(crate) fn has(&self, seen: Seen) -> bool {
        self.bits() & seen as u32 != 0
    }

    #[inline(always)]
    pub(crate) fn note_space(&self, space: Space) {
        self.add(1 << space as u32);
    }

    pub(crate) fn spaces(&self) -> impl Iterator<Item = Space> {
        let bits = self.bits();
        [Space::Global, Space::Lds, Space::Private]
            .into_iter()
            .filter(move |&it| bits >> it as u32 & 1 != 0)
    }

    /// The bytes from one lane to the next, as they were first seen.
    pub(crate) fn stride(&self) -> Option<i32> {
        (self.bits() & HAS_STRIDE != 0).then(|| self.bits() as i32 >> STRIDE_SHIFT)
    }

    /// Notes a stride unless there is one. Of a long one it keeps too little to hold for any wave.
    pub(crate) fn note_stride(&self, stride: u32) {
        let add =
            |bits| (bits & HAS_STRIDE == 0).then_some(bits | HAS_STRIDE | stride << STRIDE_SHIFT);
        _ = self.0.try_update(Relaxed, Relaxed, add);
    }

    /// Notes that it took the meaning's own loop, or went lane by lane.
    #[cold]
    pub(crate) fn note_unusual(&self) {
        let add = |bits| ((bits / UNUSUAL) & 7 != 7).then(|| bits + UNUSUAL);
        _ = self.0.try_update(Relaxed, Relaxed, add);
    }

    /// Whether it has done so too often to be worth compiling.
    pub(crate) fn is_unusual(&self) -> bool {
        (self.bits() / UNUSUAL) & 7 == 7
    }
}
