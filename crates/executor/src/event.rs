//! What the waves of observed code tell [`Machine::observe`](crate::Machine::observe).

use std::fmt;
use std::ops::Range;

use crate::Space;

/// Something that the running wave is about to do. Places count bytes from the image's start.
#[derive(Debug)]
#[non_exhaustive]
pub enum Event<'a> {
    /// It starts or goes on. The events that follow are its own.
    Resume {
        /// Its workgroup's place in the grid.
        workgroup: [u32; 3],
        /// Its index in the workgroup.
        wave: u32,
        /// Where it goes on.
        pc: u32,
        /// What it goes on with.
        state: &'a dyn WaveState,
    },
    /// It comes to an instruction that is [probed](crate::Code::probed).
    Probe {
        /// The instruction's place.
        pc: u32,
        /// What the instruction will find.
        state: &'a dyn WaveState,
    },
    /// It comes to an instruction while it is [stepped](WaveState::set_stepping). This precedes that
    /// instruction's other events.
    Step {
        /// The instruction's place.
        pc: u32,
        /// What the instruction will find.
        state: &'a dyn WaveState,
    },
    /// It runs these instructions one after another. Told only if instructions are counted.
    Run {
        /// Where they lie.
        code: Range<u32>,
        /// How many lanes are active for all of them.
        lanes: u32,
    },
    /// It touches memory.
    Access(Access<'a>),
    /// See [`amdgcn::Order::Release`].
    Release,
    /// See [`amdgcn::Order::Acquire`].
    Acquire {
        /// The instruction's place.
        pc: u32,
        /// The active lanes.
        lanes: u64,
    },
    /// It arrives at the workgroup's barrier, and resumes once that has opened.
    Barrier {
        /// The instruction's place.
        pc: u32,
        /// The active lanes.
        lanes: u64,
    },
    /// It arrives at the grid's barrier, for its whole workgroup.
    GridBarrier,
    /// It calls a function.
    Call {
        /// The instruction's place. The function returns to four bytes further on.
        pc: u32,
    },
    /// It jumps to an address in registers, as a return does.
    Jump {
        /// Where it goes.
        target: u32,
    },
    /// It ends.
    End,
}

/// What an observer wants to be told of one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Interest {
    /// Not even its access or its release.
    Nothing,
    /// The events that it has by its nature.
    Events,
    /// Those, and an [`Event::Probe`] at each arrival.
    Arrivals,
}

/// The registers and local memory of the wave that an event is about.
pub trait WaveState {
    /// The active lanes.
    fn exec(&self) -> u64;

    /// A scalar register, numbered as in [`amdgcn::decode::Operand`].
    fn sgpr(&self, number: u8) -> u32;

    /// One lane of a vector register, numbered likewise.
    fn vgpr(&self, number: u16, lane: u32) -> u32;

    /// For an access, a word of what a lane stores, or of an atomic's operands.
    fn data(&self, word: u32, lane: u32) -> u32;

    /// Its workgroup's LDS.
    fn lds(&self) -> &[u8];

    /// A hash of its registers and its scratch.
    fn fingerprint(&self) -> u64;

    /// Asks for an [`Event::Step`] at each instruction, or for no more. That is heeded for a probe, a
    /// step and a load. If it changes anything, the wave begins its instruction again.
    fn set_stepping(&self, is_on: bool);
}

impl fmt::Debug for dyn WaveState + '_ {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("WaveState").field("exec", &self.exec()).finish_non_exhaustive()
    }
}

/// One instruction's access. If its lanes go far apart, there is one for each part of them.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Access<'a> {
    /// The instruction's place.
    pub pc: u32,
    /// The memory that its addresses count in.
    pub space: Space,
    /// Whether it reads memory.
    pub reads: bool,
    /// Whether it writes memory. An atomic does both.
    pub writes: bool,
    /// See [`amdgcn::Order::SyncRead`].
    pub is_sync_read: bool,
    /// Whether the scalar unit makes it once for all lanes, in whole words.
    pub scalar: bool,
    /// Whether it stores, at a single address, the value that is there already.
    pub rewrites: bool,
    /// Bytes for each lane.
    pub size: u32,
    /// From one lane's address to the next in a run: at most `size`.
    pub step: u32,
    /// How many of the instruction's results come before this access's: some make two accesses.
    pub first_word: u32,
    /// Where it goes, in the order of the lanes.
    pub runs: &'a [Run],
    /// What the instruction will find.
    pub state: &'a dyn WaveState,
}

impl Access<'_> {
    /// Each lane by itself.
    #[inline]
    pub fn each_lane(&self) -> impl Iterator<Item = Run> {
        self.runs.iter().flat_map(|run| run.each_lane(self.size, self.step))
    }
}

/// Lanes whose bytes follow or overlap one another. Any that are left over repeat the last one's address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Run {
    /// The first lane's first byte.
    pub address: u64,
    /// From there to the end of the last lane's.
    pub bytes: u32,
    /// A bit for each lane.
    pub lanes: u64,
}

impl Run {
    /// Each lane by itself, given the size and the step of its access.
    #[inline]
    pub fn each_lane(self, size: u32, step: u32) -> impl Iterator<Item = Self> {
        lanes_of(self.lanes).zip(0..).map(move |(lane, index)| Self {
            address: self.address.wrapping_add((index * step).min(self.bytes - size).into()),
            bytes: size,
            lanes: 1 << lane,
        })
    }
}

/// The numbers of the set bits, in rising order.
#[inline(always)]
pub(crate) fn lanes_of(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}
