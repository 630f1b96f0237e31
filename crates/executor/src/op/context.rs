//! What a running wave sees besides its registers, and why it stops.

use std::mem::MaybeUninit;
use std::sync::Mutex;

use super::{Flow, Op, STOP};
use crate::FaultKind;
use crate::state::memory::Memory;
use crate::value::lanes::Row;
use crate::value::mode::Mode;

/// How many blocks may run before other waves get a turn.
pub(crate) const FUEL: i32 = 1 << 14;

const SPARE_ROWS: usize = 192;

/// The blocks of a loaded image, as operations reach them.
///
/// # Safety
///
/// What `enter` gives must be a whole block: its last operation never continues, and its handlers
/// are for a `Simd` that the CPU has.
pub(crate) unsafe trait Image {
    /// The device address of an offset in the image.
    fn address(&self, offset: u32) -> u64;

    /// The operations of the block at `address`, if an instruction can lie there.
    fn enter(&self, address: u64, mode: Mode, memory: &mut Memory) -> Option<&[Op]>;

    /// How many lanes one of the host's vectors holds in compiled code.
    fn host_lanes(&self) -> usize;

    /// Compiles the block at an offset in the image, if the system allows and anything new is known.
    fn compile(&self, offset: u32, mode: Mode, memory: &mut Memory);

    /// The instruction at `address`, for a message: its mnemonic, or else its first word.
    fn describe(&self, address: u64, memory: &mut Memory) -> String;
}

pub(crate) struct Context<'a> {
    pub(crate) memory: Memory<'a>,
    pub(crate) image: &'a dyn Image,
    /// Whether the machine is told what waves do.
    pub(crate) is_observed: bool,
    /// How many more operations add to their profiles.
    pub(crate) samples: u32,
    pub(crate) grid_barrier: &'a Mutex<GridBarrier>,
    /// That of the running wave's workgroup.
    pub(crate) barrier: SplitBarrier,
    pub(crate) fuel: i32,
    /// Whether a wave did something that a wait for another workgroup would do.
    pub(crate) polled: bool,
    /// At how many switch points a wave gives way, and how many the running one has come to.
    pub(crate) quantum: u32,
    pub(crate) switch_points: u32,
    pub(crate) stop: Stop,
    /// Room for handlers, which keep nothing on the stack so that they can end in a jump.
    pub(crate) operands: [[Row; 2]; 4],
    pub(crate) results: [Row; 3],
    pub(crate) spare: MaybeUninit<[Row; SPARE_ROWS]>,
}

#[derive(Clone, Copy)]
pub(crate) enum Stop {
    End,
    /// With the operation to go on from.
    Barrier(*const Op),
    Yield(*const Op),
    Fault {
        kind: FaultKind,
        pc: u32,
        lane: Option<usize>,
    },
}

/// What gfx12's instructions can learn of a workgroup's barrier.
#[derive(Clone, Copy, Default)]
pub(crate) struct SplitBarrier {
    /// The waves that have not ended.
    pub(crate) members: u32,
    /// How many have signalled since it last opened.
    pub(crate) signals: u32,
}

/// The barrier of the global wave sync unit, which `grid.sync()` uses.
#[derive(Default)]
pub(crate) struct GridBarrier {
    pub(crate) arrived: u32,
    pub(crate) generation: u32,
}

impl Context<'_> {
    pub(crate) const SPARE_BYTES: usize = SPARE_ROWS * size_of::<Row>();
    pub(crate) const POLL_COST: i32 = FUEL / 64;

    #[inline(always)]
    pub(crate) fn halt(&mut self, stop: Stop) -> Flow {
        self.stop = stop;
        STOP
    }

    /// Notes an access that may be part of a wait, and brings the end of the wave's turn nearer.
    #[inline(always)]
    pub(crate) fn poll(&mut self) {
        self.polled = true;
        self.fuel -= Self::POLL_COST;
    }

    #[cold]
    #[inline(never)]
    pub(crate) fn fault(&mut self, op: &Op, lane: Option<usize>, kind: FaultKind) -> Flow {
        self.halt(Stop::Fault { kind, pc: op.pc, lane })
    }
}
