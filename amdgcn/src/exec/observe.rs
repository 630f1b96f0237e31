//! The operations that tell the machine what a wave does. Only observed code has them.
//!
//! One that stands before an access has that access's operands, and [`Notes`] as its site.

use std::mem::MaybeUninit;

use super::context::Context;
use super::lanes::{Host, Row};
use super::memory::{Addressing, Direction, lane_by_lane, place, word_by_word};
use super::op::{Flow, Handlers, NEXT, Op, Step, step};
use super::wave::{Wave, lanes_of};
use crate::{Access, Event, Run, Space};

/// What is known of an access besides its operands.
#[derive(Clone, Copy)]
pub(crate) struct Notes {
    pub(crate) listens: bool,
    /// How many of the following operations perform it: one or two.
    pub(crate) operations: u8,
    pub(crate) first_word: u8,
}

impl Notes {
    pub(crate) fn pack(self) -> u8 {
        u8::from(self.listens) | self.operations << 1 | self.first_word << 3
    }

    fn of(op: &Op) -> Self {
        let bits = op.access.site;
        Self { listens: bits & 1 != 0, operations: bits >> 1 & 3, first_word: bits >> 3 }
    }
}

#[inline(never)]
fn tell(context: &mut Context, event: impl FnOnce() -> Event<'static>) -> Flow {
    context.memory.machine.observe(&event());
    NEXT
}

/// For the instructions from `pc` up to `imm`.
pub(crate) const RUN: Handlers = step!(|op, wave, context| {
    tell(context, || Event::Run { code: op.pc..op.imm, lanes: wave.exec().count_ones() })
});
pub(crate) const RELEASE: Handlers = step!(|_, _, context| tell(context, || Event::Release));
pub(crate) const ACQUIRE: Handlers =
    step!(|op, wave, context| tell(context, || Event::Acquire { pc: op.pc, lanes: wave.exec() }));
pub(crate) const BARRIER: Handlers = step!(|_, _, context| tell(context, || Event::Barrier));
pub(crate) const GRID_BARRIER: Handlers =
    step!(|_, _, context| tell(context, || Event::GridBarrier));
pub(crate) const CALL: Handlers =
    step!(|op, _, context| tell(context, || Event::Call { pc: op.pc }));
pub(crate) const JUMP: Handlers = step!(|op, wave, context| {
    let target = wave.scalar64(&op.src[0]).wrapping_sub(context.code.address(0)) as u32;
    tell(context, || Event::Jump { target })
});
pub(crate) const END: Handlers = step!(|_, _, context| tell(context, || Event::End));

pub(crate) const SCALAR_ACCESS: Handlers = step!(|op, wave, context| scalar(op, wave, context));
pub(crate) const VECTOR_ACCESS: Handlers = Handlers::tuned::<Vector>();

fn describe<'a>(op: &Op, runs: &'a [Run]) -> Access<'a> {
    let notes = Notes::of(op);
    Access {
        pc: op.pc,
        reads: op.access.direction != Direction::Store,
        writes: op.access.direction != Direction::Load,
        listens: notes.listens,
        scalar: false,
        rewrites: false,
        size: op.access.size.into(),
        first_word: notes.first_word.into(),
        runs,
    }
}

#[inline(never)]
fn scalar(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
    let offset = u64::from(wave.scalar32(&op.src[1])).wrapping_add(op.imm as i32 as u64);
    let address = wave.scalar64(&op.src[0]).wrapping_add(offset) & !3;
    let (bytes, lanes) = (op.access.size.into(), wave.exec().max(1));
    let runs = [Run { space: Space::Global, address, bytes, lanes }];
    let access = Access { scalar: true, ..describe(op, &runs) };
    if context.memory.machine.observe(&Event::Access(access)) {
        return NEXT;
    }
    if word_by_word(op, wave, context).is_break() && access.reads {
        wave.sgprs_mut::<16>(op.dst)[..bytes as usize / 4].fill(0);
    }
    Flow::Break(op.after(2))
}

struct Vector;

impl Step for Vector {
    #[inline(always)]
    fn run<L: Host>(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
        let is_wide = matches!(op.access.addressing, Addressing::Global | Addressing::Flat);
        let size = u32::from(op.access.size) >> u32::from(op.aux != 0);
        // Lanes whose address follows that of the lane before, and those whose address is the same.
        let (mut follows, mut repeats) = (0, 0);
        for half in wave.each_half() {
            let before = (L::load(&const { Row::ramp(1, 32) }) - L::splat(1)).masked(31);
            let [low, high] = wave.read_wide::<L>(&op.src[0], half);
            let is_first = L::from_bits(1);
            let last_before = |word| L::splat(wave.lane_word(&op.src[0], word, 31));
            let step = low - is_first.select(last_before(0), low.permute(before));
            let joins = match is_wide {
                true => high.eq(is_first.select(last_before(1), high.permute(before))).bits(),
                false => !0,
            };
            // A narrow address wraps around to zero.
            let wraps = (low + L::splat(op.imm)).eq(L::splat(0)).bits();
            follows |= u64::from(step.eq(L::splat(size)).bits() & joins & !wraps) << (32 * half);
            repeats |= u64::from(step.eq(L::splat(0)).bits() & joins) << (32 * half);
        }
        vector(op, wave, context, follows, repeats)
    }
}

#[inline(never)]
fn vector(op: &Op, wave: &mut Wave, context: &mut Context, follows: u64, repeats: u64) -> Flow {
    let exec = wave.exec();
    if exec == 0 {
        return NEXT;
    }
    let size = u32::from(op.access.size) >> u32::from(op.aux != 0);
    // A buffer's descriptor checks each lane's range, and lanes may differ in their index.
    let is_buffer = matches!(op.access.addressing, Addressing::Buffer | Addressing::RdnaBuffer)
        && place(op, wave, 0).0 == Space::Global;
    let paired = if is_buffer { 0 } else { exec & exec << 1 };
    let repeats = repeats & paired;
    let follows = follows & paired & !(repeats << 1);

    let (mut room, mut count) = ([const { MaybeUninit::uninit() }; 64], 0);
    for lane in lanes_of(exec & !follows & !repeats) {
        let (space, address, in_range) = place(op, wave, lane);
        let length = |mask: u64| 1 + (mask >> lane >> 1).trailing_ones();
        let lanes = !0 >> (64 - length(follows | repeats)) << lane;
        room[count].write(Run { space, address, bytes: size * length(follows), lanes });
        count += usize::from(in_range >= size.into());
    }
    // SAFETY: those were written.
    let runs = unsafe { room[..count].assume_init_mut() };

    let rewrites = op.access.direction == Direction::Store
        && matches!(runs, [run] if run.bytes == size && rewrites(op, wave, context, run));
    let access = Access { size, rewrites, ..describe(op, runs) };
    let mut may_fault = context.memory.machine.observe(&Event::Access(access));
    if op.aux != 0 {
        for run in &mut *runs {
            run.address = (run.address as u32).wrapping_add(op.aux + size).into();
        }
        let access = Access { size, first_word: size / 4, ..describe(op, runs) };
        may_fault &= context.memory.machine.observe(&Event::Access(access));
    }
    if may_fault { NEXT } else { without_faults(op, wave, context) }
}

fn rewrites(op: &Op, wave: &Wave, context: &mut Context, run: &Run) -> bool {
    let (mut old, size) = ([0; 16], run.bytes as usize);
    let read = run.space != Space::Private
        && context.memory.transfer(run.space, run.address, 0, &mut old[..size], false).is_ok();
    let last = run.lanes.ilog2() as usize;
    let new = [0, 1, 2, 3].map(|word| wave.lane_word(&op.src[2], word, last).to_le_bytes());
    read && old[..size] == new.as_flattened()[..size]
}

/// Performs the access here. A lane that would fault reads zeros, and writes nothing.
#[cold]
fn without_faults(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
    for lane in lanes_of(wave.exec()) {
        if lane_by_lane(op, wave, context, 1 << lane).is_break() && op.dst.is_vector() {
            let is_load = op.access.direction != Direction::Store;
            let words = if is_load { usize::from(op.access.size).div_ceil(4) } else { 0 };
            (0..words).for_each(|word| wave.set_lane(op.dst.plus(word), lane, 0));
        }
    }
    Flow::Break(op.after(1 + usize::from(Notes::of(op).operations)))
}
