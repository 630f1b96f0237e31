//! The ways into a graph's code, and out of it.

use std::mem::offset_of;
use std::sync::atomic::Ordering::Acquire;

use super::{in_context, sgpr};
use crate::meaning::control::missed;
use crate::op::context::Context;
use crate::op::{Handler, Op, Payload, Taken};
use crate::state::wave::Reg;
use crate::x86::assembler::{Assembler, Binary, Condition, Label, Place, R8, RAX, RCX, RDI};

const FUEL: Place = in_context(offset_of!(Context, fuel));

/// Goes on if all lanes are active, and else to `some`.
pub(in crate::compile) fn require_whole(asm: &mut Assembler, halves: usize, some: Label) {
    asm.immediate(halves == 2, Binary::Compare, sgpr(Reg::EXEC), -1);
    asm.jump_if(Condition::EQUAL.not(), some);
}

/// The other way round.
pub(in crate::compile) fn refuse_whole(asm: &mut Assembler, halves: usize, all: Label) {
    asm.immediate(halves == 2, Binary::Compare, sgpr(Reg::EXEC), -1);
    asm.jump_if(Condition::EQUAL, all);
}

/// Goes on if any lane is active, and else to `none`.
pub(in crate::compile) fn require_any(asm: &mut Assembler, halves: usize, none: Label) {
    asm.immediate(halves == 2, Binary::Compare, sgpr(Reg::EXEC), 0);
    asm.jump_if(Condition::EQUAL, none);
}

fn address(op: &Op) -> u64 {
    op.after(0).addr() as u64
}

/// Goes on with an operation's own handler.
pub(in crate::compile) fn interpret(asm: &mut Assembler, op: &Op, handler: Handler) {
    asm.end_vectors();
    asm.set(RDI, address(op));
    asm.set(RAX, handler as usize as u64);
    asm.jump_to(RAX);
}

/// The same, by way of [`missed`].
pub(in crate::compile) fn miss(asm: &mut Assembler, block: &[Op], op: &Op, handler: Handler) {
    asm.end_vectors();
    asm.set(RDI, address(op));
    asm.set(RCX, address(&block[0]));
    asm.set(R8, handler as usize as u64);
    asm.set(RAX, missed as *const () as u64);
    asm.jump_to(RAX);
}

pub(in crate::compile) fn poll(asm: &mut Assembler) {
    asm.set(RAX, 1);
    asm.store_part(1, in_context(offset_of!(Context, polled)), RAX);
    asm.immediate(false, Binary::Sub, FUEL, Context::POLL_COST);
}

pub(in crate::compile) fn fence(asm: &mut Assembler) {
    asm.lock();
    asm.immediate(false, Binary::Or, FUEL, 0);
}

/// `src[0]` and `src[1]` are one register or a pair. The block has a label for each operation.
pub(in crate::compile) fn branch(
    asm: &mut Assembler,
    (block, labels): (&[Op], &[Label]),
    (op, handler): (&Op, Handler),
    taken: Taken,
) {
    let Payload::Target { block: target, .. } = &op.payload else {
        unreachable!("a branch has a target")
    };
    let (passed, unlinked, linked) = (asm.label(), asm.label(), target.load(Acquire));
    let inner = op.target_in(block);
    if taken != Taken::Always {
        asm.immediate(op.src[0] != op.src[1], Binary::Compare, sgpr(op.src[0].reg), 0);
    }
    let holds = if taken == Taken::IfZero { Condition::EQUAL } else { Condition::EQUAL.not() };
    match (inner, taken) {
        (Some(index @ 1..), Taken::Always) => return asm.jump(labels[index]),
        (Some(index @ 1..), _) => return asm.jump_if(holds, labels[index]),
        (_, Taken::Always) => {}
        _ => asm.jump_if(holds.not(), passed),
    }
    // The handler links the branch, and returns to the scheduler when the fuel is spent.
    asm.immediate(false, Binary::Compare, FUEL, 1);
    asm.jump_if(Condition::GREATER.not(), unlinked);
    if linked.is_null() {
        asm.set(RCX, target.as_ptr().addr() as u64);
        asm.load(true, RDI, Place::At(RCX, 0));
        asm.test(true, RDI);
        asm.jump_if(Condition::EQUAL, unlinked);
    }
    asm.immediate(false, Binary::Sub, FUEL, 1);
    if inner.is_some() && !linked.is_null() {
        asm.jump(labels[0]);
    } else {
        if !linked.is_null() {
            asm.set(RDI, linked.addr() as u64);
        }
        asm.end_vectors();
        asm.jump_to(Place::At(RDI, Op::HANDLER_OFFSET as i32));
    }
    asm.aside(unlinked, |asm| interpret(asm, op, handler));
    asm.bind(passed);
}
