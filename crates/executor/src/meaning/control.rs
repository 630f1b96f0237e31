//! Branches, calls, barriers, messages and clocks.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::fence;
use std::sync::{LazyLock, PoisonError};
use std::time::Instant;

use crate::FaultKind;
use crate::op::context::{Context, SplitBarrier, Stop};
use crate::op::profile::Seen;
use crate::op::{Flow, Handler, Handlers, Kind, NEXT, Op, Payload, Taken, step};
use crate::state::wave::{Reg, Wave};
use crate::value::mode::Mode;

fn next_mode(op: &Op) -> Mode {
    op.next_mode().expect("an operation that leaves its block")
}

#[inline(never)]
pub(super) fn enter(op: &Op, context: &mut Context, target: u64, mode: Mode) -> Flow {
    match context.image.enter(target, mode, &mut context.memory) {
        Some(block) => Flow::Break(block.as_ptr()),
        None => context.fault(op, None, FaultKind::BadJump { target }),
    }
}

/// Goes to the address in `src[3]`, which is looked up the first time only.
#[inline(always)]
fn branch(op: &Op, context: &mut Context) -> Flow {
    #[cold]
    #[inline(never)]
    fn link(op: &Op, context: &mut Context) -> Flow {
        let flow = enter(op, context, op.target().unwrap_or(0), next_mode(op));
        if let (Payload::Target { block: target, .. }, Flow::Break(first)) = (&op.payload, flow) {
            target.store(first.cast_mut(), Release);
        }
        flow
    }
    match &op.payload {
        Payload::Target { block: target, .. } if !target.load(Acquire).is_null() => {
            Flow::Break(target.load(Acquire))
        }
        _ => link(op, context),
    }
}

/// How many of a block's last runs before it is compiled add to its profiles.
const SAMPLES: u32 = 16;
/// How many operations do so from there on, or after a check has failed.
const SAMPLED_OPERATIONS: u32 = 512;

/// Begins a block, and has it compiled once it has been entered often enough.
pub(crate) const COUNT: Handlers = step!(|op, _, context| {
    let Payload::Count { ref entries, limit, mode } = op.payload else { return NEXT };
    if entries.load(Relaxed) >= limit {
        return NEXT;
    }
    let count = entries.fetch_add(1, Relaxed) + 1;
    context.samples = if count + SAMPLES >= limit { SAMPLED_OPERATIONS } else { context.samples };
    if count != limit {
        return NEXT;
    }
    std::hint::cold_path();
    context.image.compile(op.pc, mode, &mut context.memory);
    Flow::Break(op)
})
.of(Kind::Idle);

/// Where compiled code goes when a check fails. It runs `op` by its own `handler`, and now and then
/// has the block, which begins with `count`, compiled again.
///
/// # Safety
///
/// That of a [`Handler`].
pub(crate) unsafe extern "sysv64-unwind" fn missed(
    op: *const Op,
    wave: &mut Wave,
    context: &mut Context,
    count: &Op,
    handler: Handler,
) -> *const Op {
    if let Payload::Count { ref entries, limit, mode } = count.payload {
        let misses = entries.load(Relaxed).saturating_sub(limit) + 1;
        let is_due = misses > limit / 8;
        entries.store(if is_due { limit } else { limit + misses }, Relaxed);
        if is_due {
            context.image.compile(count.pc, mode, &mut context.memory);
        }
    }
    context.samples = SAMPLED_OPERATIONS;
    // SAFETY: the caller's promise.
    unsafe { handler(op, wave, context) }
}

pub(crate) const BRANCH: Handlers =
    step!(|op, _, context| branch(op, context)).of(Kind::Branch(Taken::Always));

#[inline(always)]
fn branch_if(is_zero: bool, op: &Op, wave: &Wave, context: &mut Context) -> Flow {
    if (wave.sgpr(op.src[0].reg, 0) | wave.sgpr(op.src[1].reg, 0) == 0) != is_zero {
        op.profile.note(Seen::Passed);
        return NEXT;
    }
    op.profile.note(Seen::Taken);
    branch(op, context)
}

/// These test `src[0] | src[1]`.
pub(crate) const BRANCH_IF_ZERO: Handlers =
    step!(|op, wave, context| branch_if(true, op, wave, context)).of(Kind::Branch(Taken::IfZero));
pub(crate) const BRANCH_UNLESS_ZERO: Handlers =
    step!(|op, wave, context| branch_if(false, op, wave, context))
        .of(Kind::Branch(Taken::UnlessZero));

/// Goes to `src[0]`, and leaves `src[1]` in `dst`.
pub(crate) const JUMP: Handlers = step!(|op, wave, context| {
    let target = wave.scalar64(&op.src[0]);
    wave.set64(op.dst, wave.scalar64(&op.src[1]));
    enter(op, context, target, next_mode(op))
});

/// Goes to `src[3]`, with the bits `src[1]` of the MODE register set from `src[0] << src[2]`.
pub(crate) const SET_MODE: Handlers = step!(|op, wave, context| {
    let value = wave.scalar32(&op.src[0]) << wave.scalar32(&op.src[2]);
    let mode = next_mode(op).with_register(wave.scalar32(&op.src[1]), value);
    enter(op, context, wave.scalar64(&op.src[3]), mode)
});

pub(crate) const END: Handlers = step!(|_, _, context| context.halt(Stop::End)).of(Kind::End);
pub(crate) const BARRIER: Handlers =
    step!(|op, _, context| context.halt(Stop::Barrier(op.after(1)))).of(Kind::Barrier);

/// Arrives at a split barrier, and goes on.
pub(crate) const SIGNAL: Handlers = step!(|_, wave, context| {
    context.barrier.signals += 1;
    wave.set32(Reg::SIGNALLED, 1);
    NEXT
})
.of(Kind::SplitBarrier);

/// Stops at a split barrier, unless that has opened since the wave arrived.
pub(crate) const WAIT: Handlers = step!(|op, wave, context| {
    if wave.sgpr(Reg::OPENED, 0) != 0 {
        wave.set32(Reg::OPENED, 0);
        return NEXT;
    } else if wave.sgpr(Reg::SIGNALLED, 0) == 0 && context.barrier.members > 1 {
        return context.fault(op, None, FaultKind::UnsignalledBarrier);
    }
    wave.set32(Reg::SIGNALLED, 0);
    context.halt(Stop::Barrier(op.after(1)))
})
.of(Kind::SplitBarrier);

/// What `s_get_barrier_state` gives. A barrier that all have signalled has begun to count anew.
pub(crate) const BARRIER_STATE: Handlers = step!(|op, wave, context| {
    let SplitBarrier { members, signals } = context.barrier;
    wave.set32(op.dst, if signals < members { signals << 16 } else { 0 } | members << 4 | 1);
    NEXT
});

/// `s_subvector_loop_begin`, or with `src[0]` set `_end`: they run a loop's body for each half of a
/// wave in turn, and keep the other's EXEC in `dst`. `mask` gets whether to branch.
pub(crate) const SUBVECTOR_LOOP: Handlers = step!(|op, wave| {
    let (low, high, held) = (wave.exec_of(0), wave.exec_of(1), wave.sgpr(op.dst, 0));
    let (exec, held, branches) = match wave.scalar32(&op.src[0]) != 0 {
        false if low | high == 0 => ([0, 0], held, true),
        false if low == 0 => ([0, high], 0, false),
        false => ([low, 0], high, false),
        true if high != 0 => ([held, high], held, false),
        true if held == 0 => ([low, 0], 0, false),
        true => ([0, held], low, true),
    };
    *wave.sgprs_mut(Reg::EXEC) = exec;
    wave.set32(op.dst, held);
    wave.set32(op.mask, branches.into());
});

/// With its id in `src[0]`.
pub(crate) const TRAP: Handlers = step!(|op, wave, context| {
    context.fault(op, None, FaultKind::Trap { id: wave.scalar32(&op.src[0]) })
});
pub(crate) const UNKNOWN: Handlers =
    step!(|op, _, context| context.fault(op, None, FaultKind::UnknownInstruction));

pub(crate) const SLEEP: Handlers = step!(|op, _, context| {
    context.poll();
    context.halt(Stop::Yield(op.after(1)))
});

/// Where an interleaved wave may give way. It may be in a wait, and not have come to its poll yet.
pub(crate) const SWITCH: Handlers = step!(|op, _, context| {
    context.switch_points += 1;
    if context.switch_points < context.quantum {
        return NEXT;
    }
    (context.switch_points, context.polled) = (0, true);
    context.halt(Stop::Yield(op.after(1)))
});

pub(crate) const POLL: Handlers = step!(|_, _, context| {
    context.poll();
    NEXT
})
.of(Kind::Poll);

/// The host keeps every order but that of a store before a load.
pub(crate) const FENCE: Handlers = step!(|_, _| fence(SeqCst)).of(Kind::Fence);

pub(crate) const INTERRUPT: Handlers = step!(|_, wave, context| {
    context.memory.machine.interrupt(wave.sgpr(Reg::M0, 0));
    NEXT
});

/// A clock that ticks every `src[0]` nanoseconds.
pub(crate) const CLOCK: Handlers =
    step!(|op, wave| wave.set64(op.dst, nanoseconds() / wave.scalar64(&op.src[0])));

#[inline(never)]
fn nanoseconds() -> u64 {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    START.elapsed().as_nanos() as u64
}

/// Arrives at the grid's barrier, where `src[0]` others are expected, and notes its generation.
pub(crate) const ARRIVE: Handlers = step!(|op, wave, context| {
    let mut barrier = context.grid_barrier.lock().unwrap_or_else(PoisonError::into_inner);
    let others = wave.scalar32(&op.src[0]);
    wave.set32(op.dst, barrier.generation);
    barrier.arrived += 1;
    if barrier.arrived > others {
        (barrier.arrived, barrier.generation) = (0, barrier.generation.wrapping_add(1));
    }
    NEXT
});

/// Gives way until the generation in `src[0]` is over.
pub(crate) const AWAIT: Handlers = step!(|op, wave, context| {
    let generation = context.grid_barrier.lock().unwrap_or_else(PoisonError::into_inner).generation;
    if generation != wave.scalar32(&op.src[0]) {
        return NEXT;
    }
    context.poll();
    context.halt(Stop::Yield(op))
});
