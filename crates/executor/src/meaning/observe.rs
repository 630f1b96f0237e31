//! The operations that tell the machine what a wave does. Only observed code has them.
//!
//! One that stands before an access has that access's operands.

use std::mem::MaybeUninit;

use super::memory::{lane_by_lane, word_by_word};
use super::view::View;
use crate::op::access::{Addressing, Direction, Location, Notes};
use crate::op::context::Context;
use crate::op::{Flow, Handlers, NEXT, Op, Payload, Step, step};
use crate::state::wave::{Reg, Wave, lanes_of};
use crate::value::lanes::{Host, Row};
use crate::{Access, Event, Run, Space};

#[inline(always)]
fn notes(op: &Op) -> &Notes {
    let Payload::Observed(notes) = &op.payload else { unreachable!("an observer has notes") };
    notes
}

#[inline(never)]
fn tell(context: &mut Context, event: impl FnOnce() -> Event<'static>) -> Flow {
    context.memory.machine.observe(&event());
    NEXT
}

/// For the instructions from `pc` up to the offset `src[0]`.
pub(crate) const RUN: Handlers = step!(|op, wave, context| {
    tell(context, || Event::Run {
        code: op.pc..op.src[0].constant_word(0),
        lanes: wave.exec().count_ones(),
    })
});
pub(crate) const RELEASE: Handlers = step!(|_, _, context| tell(context, || Event::Release));
pub(crate) const ACQUIRE: Handlers =
    step!(|op, wave, context| tell(context, || Event::Acquire { pc: op.pc, lanes: wave.exec() }));
pub(crate) const BARRIER: Handlers = step!(|op, wave, context| match wave.sgpr(Reg::OPENED, 0) {
    0 => tell(context, || Event::Barrier { pc: op.pc, lanes: wave.exec() }),
    _ => NEXT,
});
pub(crate) const GRID_BARRIER: Handlers =
    step!(|_, _, context| tell(context, || Event::GridBarrier));
pub(crate) const CALL: Handlers =
    step!(|op, _, context| tell(context, || Event::Call { pc: op.pc }));
pub(crate) const JUMP: Handlers = step!(|op, wave, context| {
    let target = wave.scalar64(&op.src[0]).wrapping_sub(context.image.address(0)) as u32;
    tell(context, move || Event::Jump { target })
});
pub(crate) const END: Handlers = step!(|_, _, context| tell(context, || Event::End));

pub(crate) const PROBE: Handlers = step!(|op, wave, context| probe(op, wave, context, false));
pub(crate) const STEP: Handlers = step!(|op, wave, context| probe(op, wave, context, true));

#[inline(never)]
fn probe(op: &Op, wave: &Wave, context: &mut Context, is_step: bool) -> Flow {
    let (pc, state) = (op.pc, &View::new(op, wave, context));
    let event = if is_step { Event::Step { pc, state } } else { Event::Probe { pc, state } };
    context.memory.machine.observe(&event);
    op.next_mode().and_then(|mode| state.restart(op, context, mode)).unwrap_or(NEXT)
}

pub(crate) const SCALAR_ACCESS: Handlers = step!(|op, wave, context| scalar(op, wave, context));
pub(crate) const VECTOR_ACCESS: Handlers = Handlers::tuned::<Vector>();

fn describe<'a>(op: &Op, state: &'a View, space: Space, runs: &'a [Run]) -> Access<'a> {
    let notes = notes(op);
    Access {
        pc: op.pc,
        space,
        reads: op.access.direction != Direction::Store,
        writes: op.access.direction != Direction::Load,
        is_sync_read: notes.is_sync_read,
        scalar: false,
        rewrites: false,
        size: op.access.size.into(),
        step: op.access.size.into(),
        first_word: notes.first_word.into(),
        runs,
        state,
    }
}

#[inline(never)]
fn scalar(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
    let address = op.scalar_address(wave);
    let (bytes, lanes) = (op.access.size.into(), wave.exec().max(1));
    let runs = [Run { address, bytes, lanes }];
    let view = View::new(op, wave, context);
    let access = Access { scalar: true, ..describe(op, &view, Space::Global, &runs) };
    let may_fault = context.memory.machine.observe(&Event::Access(access));
    if let Some(flow) = view.restart(op, context, notes(op).mode).or(may_fault.then_some(NEXT)) {
        return flow;
    }
    if word_by_word(op, wave, context).is_break() && op.access.direction != Direction::Store {
        wave.sgprs_mut::<16>(op.dst)[..op.access.words()].fill(0);
    }
    Flow::Break(op.after(2))
}

/// Tells of one texel for each of some lanes, and returns whether they may fault.
pub(super) fn texels(
    op: &Op,
    wave: &Wave,
    context: &mut Context,
    runs: &[Run],
    writes: bool,
) -> bool {
    let (size, state) = (runs[0].bytes, &View::new(op, wave, context));
    context.memory.machine.observe(&Event::Access(Access {
        pc: op.pc,
        space: Space::Global,
        reads: !writes,
        writes,
        is_sync_read: false,
        scalar: false,
        rewrites: false,
        size,
        step: size,
        // A texel's words are no results by themselves, so they come after all that there can be.
        first_word: 16,
        runs,
        state,
    }))
}

/// How the lanes' addresses relate.
struct Pattern {
    size: u32,
    step: u32,
    /// Lanes whose low word is a step after that of the lane before, and those where it is the same.
    follows: u64,
    repeats: u64,
    low: [Row; 2],
}

struct Vector;

impl Step for Vector {
    #[inline(always)]
    fn run<L: Host>(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
        let exec = wave.exec();
        if exec == 0 {
            return unwound(op, context);
        }
        let (first, word) =
            (exec.trailing_zeros() as usize, |word, lane| wave.lane_word(&op.src[0], word, lane));
        let size = op.access.element_size();
        let step = word(0, (first + 1) % 64).wrapping_sub(word(0, first));
        let step = if (1..size).contains(&step) { step } else { size };
        let mut pattern = Pattern { size, step, follows: 0, repeats: 0, low: Default::default() };
        let is_wide = op.access.addressing.is_wide();
        let mut together = 0;
        for half in wave.each_half() {
            let before = (L::load(&const { Row::ramp(1, 32) }) - L::splat(1)).masked(31);
            let [low, high] = wave.read_wide::<L>(&op.src[0], half);
            let distance = low - L::from_bits(1).select(L::splat(word(0, 31)), low.permute(before));
            // A narrow address wraps around to zero.
            let wraps =
                (low + L::splat(op.access.offset as u32)).le_unsigned(L::splat(step - 1)).bits();
            let bits = |value: u32| u64::from(value) << (32 * half);
            pattern.follows |= bits(distance.eq(L::splat(step)).bits() & !wraps);
            pattern.repeats |= bits(distance.eq(L::splat(0)).bits());
            if is_wide {
                together |= bits(high.eq(L::splat(word(1, first))).bits());
            }
            pattern.low[half] = low.row();
        }
        let is_whole = match op.access.addressing {
            _ if is_wide => exec & !together == 0,
            Addressing::Buffer(..) => op.space(wave, first) == Space::Private,
            _ => true,
        };
        let view = View::new(op, wave, context);
        let may_fault = if is_whole {
            vector(op, wave, &view, context, &pattern, exec)
        } else {
            in_parts(op, wave, &view, context, &pattern)
        };
        if let Some(flow) = view.restart(op, context, notes(op).mode) {
            return flow;
        }
        if may_fault { unwound(op, context) } else { without_faults(op, wave, context) }
    }
}

/// Goes on by way of the scheduler, at no cost in fuel. A handler that lends out its stack cannot end
/// in a jump, and a compiled loop would pile up its frames.
#[inline(always)]
fn unwound(op: &Op, context: &mut Context) -> Flow {
    context.fuel += 1;
    Flow::Break(op.after(1))
}

/// By the high word of their address or, through a buffer's descriptor, mostly lane by lane.
#[inline(never)]
fn in_parts(op: &Op, wave: &Wave, view: &View, context: &mut Context, pattern: &Pattern) -> bool {
    let (mut left, mut may_fault) = (wave.exec(), true);
    if matches!(op.access.addressing, Addressing::Buffer(..))
        && op.access.direction == Direction::Load
    {
        (left, may_fault) = buffer_load(op, wave, view, context);
    }
    while left != 0 {
        let (first, high) =
            (left.trailing_zeros() as usize, |lane| wave.lane_word(&op.src[0], 1, lane));
        let part = match op.access.addressing {
            Addressing::Buffer(..) => 1 << first,
            _ => lanes_of(left)
                .filter(|&lane| high(lane) == high(first))
                .fold(0, |all, lane| all | 1 << lane),
        };
        may_fault &= vector(op, wave, view, context, pattern, part);
        left &= !part;
    }
    may_fault
}

/// Tells at once of the lanes that are wholly in range. Returns the others, and whether those may fault.
fn buffer_load(op: &Op, wave: &Wave, view: &View, context: &mut Context) -> (u64, bool) {
    let (size, mut left) = (op.access.element_size(), 0);
    let (mut runs, mut count) = ([Run { address: 0, bytes: 0, lanes: 0 }; 64], 0);
    for lane in lanes_of(wave.exec()) {
        let (location, lanes) = (op.locate(wave, lane), 1 << lane);
        match runs[..count].last_mut() {
            _ if location.in_range(size) < size => left |= lanes,
            Some(last)
                if last.lanes << 1 & lanes != 0
                    && last.address.wrapping_add(last.bytes.into()) == location.address =>
            {
                (last.bytes, last.lanes) = (last.bytes + size, last.lanes | lanes);
            }
            _ => {
                runs[count] = Run { address: location.address, bytes: size, lanes };
                count += 1;
            }
        }
    }
    let access = describe(op, view, Space::Global, &runs[..count]);
    (left, count == 0 || context.memory.machine.observe(&Event::Access(access)))
}

/// The addresses of `lanes` differ only by their low words.
#[inline(always)]
fn vector(
    op: &Op,
    wave: &Wave,
    view: &View,
    context: &mut Context,
    pattern: &Pattern,
    lanes: u64,
) -> bool {
    let (&Pattern { size, step, .. }, first) = (pattern, lanes.trailing_zeros() as usize);
    let location @ Location { space, address, .. } = op.locate(wave, first);
    let size = match location.in_range(size) {
        0 => return true,
        part if part < size && op.access.direction == Direction::Atomic => return true,
        part => part,
    };
    let step = step.min(size);
    let low = |lane: usize| pattern.low[lane / 32 % 2].0[lane % 32];
    let base = address.wrapping_sub(low(first).into());
    let width = if space == Space::Global { !0 } else { u64::from(u32::MAX) };
    let repeats = pattern.repeats & lanes & lanes << 1;
    let follows = pattern.follows & lanes & lanes << 1 & !(repeats << 1);

    let (mut room, mut count) = ([const { MaybeUninit::uninit() }; 64], 0);
    let mut add = |lane, bytes, lanes| {
        room[count % 64].write(Run {
            address: base.wrapping_add(low(lane).into()) & width,
            bytes,
            lanes,
        });
        count += 1;
    };
    if follows | repeats == 0 {
        lanes_of(lanes).for_each(|lane| add(lane, size, 1 << lane));
    } else {
        for lane in lanes_of(lanes & !follows & !repeats) {
            let more = |mask: u64| (mask >> lane >> 1).trailing_ones();
            add(lane, size + step * more(follows), !0 >> (63 - more(follows | repeats)) << lane);
        }
    }
    // SAFETY: those were written.
    let runs = unsafe { room[..count].assume_init_mut() };

    let rewrites = op.access.direction == Direction::Store
        && size == op.access.size.into()
        && runs.iter().all(|run| (run.address, run.bytes) == (address, size))
        && rewrites(op, wave, context, space, address, lanes);
    let access = Access { size, step, rewrites, ..describe(op, view, space, runs) };
    let may_fault = context.memory.machine.observe(&Event::Access(access));
    if op.access.gap == 0 {
        return may_fault;
    }
    runs.iter_mut().for_each(|run| run.address = op.access.second_element(run.address));
    let access = Access { size, step, first_word: size / 4, ..describe(op, view, space, runs) };
    may_fault & context.memory.machine.observe(&Event::Access(access))
}

#[inline(never)]
fn rewrites(
    op: &Op,
    wave: &Wave,
    context: &mut Context,
    space: Space,
    address: u64,
    lanes: u64,
) -> bool {
    let (mut old, size) = ([0; 16], usize::from(op.access.size));
    let is_read = space != Space::Private
        && context.memory.transfer(space, address, 0, &mut old[..size], false).is_ok();
    let new = [0, 1, 2, 3]
        .map(|word| wave.lane_word(&op.src[2], word, lanes.ilog2() as usize).to_le_bytes());
    is_read && old[..size] == new.as_flattened()[..size]
}

/// Performs the access here. A lane that would fault reads zeros, and writes nothing.
#[cold]
fn without_faults(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
    for lane in lanes_of(wave.exec()) {
        if lane_by_lane(op, wave, context, 1 << lane).is_break() && op.dst.is_vector() {
            let is_load = op.access.direction != Direction::Store;
            let words = if is_load { op.access.words() } else { 0 };
            (0..words).for_each(|word| wave.set_lane(op.dst.plus(word), lane, 0));
        }
    }
    Flow::Break(op.after(1 + usize::from(notes(op).operations)))
}
