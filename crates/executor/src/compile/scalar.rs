//! The scalar unit's commonest operations. Its registers stay in memory.

use super::frame::{COPIES, Callback, Frame, Held, WAVE, sgpr, window_of};
use crate::Space;
use crate::meaning::memory;
use crate::op::context::Context;
use crate::op::{Flow, Kind, Op};
use crate::state::wave::{Reg, Source, Wave};
use crate::value::alu::Alu;
use crate::value::types::{Shape, Type};
use crate::x86::assembler::{Binary, Condition, Place, R9, RAX, RCX, RDI};

/// A pair that was just written word by word is read so, or else the load would stall.
pub(super) fn load(frame: &mut Frame, register: u8, source: Source, wide: bool) {
    let reg = source.reg;
    let copy = frame.copies.iter().find(|it| it.of == reg && it.wide >= wide);
    match (source.as_constant(), copy) {
        (Some(value), _) => frame.asm.set(register, if wide { value } else { value & 0xffff_ffff }),
        (_, Some(copy)) => frame.asm.load(wide, register, copy.register),
        _ if wide && !frame.pairs.contains(reg) => {
            load(frame, register, reg.plus(1).into(), false);
            frame.asm.shift_left(register, 32);
            load(frame, R9, source, false);
            frame.asm.binary(true, Binary::Or, register, R9);
        }
        _ => frame.asm.load(wide, register, sgpr(reg)),
    }
}

pub(super) fn store(frame: &mut Frame, reg: Reg, value: u8, wide: bool) {
    frame.asm.store(wide, sgpr(reg), value);
    frame.pairs.set(Reg::sgpr(reg.number() & !1), 1, wide);
    let (copies, words) = (&mut frame.copies, |wide| 1 + u16::from(wide));
    copies.retain(|it| !it.of.overlaps(words(it.wide), reg, words(wide)));
    let free = COPIES.into_iter().find(|&free| copies.iter().all(|it| it.register != free));
    let register = free.unwrap_or_else(|| copies.remove(0).register);
    copies.push(Held { register, of: reg, wide });
    frame.asm.load(wide, register, value);
}

/// The host's condition that is a computation's flag.
fn flag(alu: Alu) -> Condition {
    match alu {
        Alu::Add | Alu::AddCarry | Alu::Sub | Alu::SubBorrow | Alu::Min | Alu::Less => {
            Condition::Below
        }
        Alu::AddSigned | Alu::SubSigned => Condition::Overflow,
        Alu::MinSigned | Alu::LessSigned => Condition::Less,
        Alu::Max => Condition::Above,
        Alu::MaxSigned => Condition::Greater,
        Alu::Equal => Condition::Equal,
        _ => Condition::NotEqual,
    }
}

pub(super) fn arithmetic(frame: &mut Frame, op: &Op, shape: &Shape, alu: Alu, scc_live: bool) {
    let wide = shape.sources[0].is_wide();
    for ((&source, kind), register) in op.src.iter().zip(shape.sources).zip([RAX, RCX, RDI]) {
        load(frame, register, source, kind.is_wide());
    }
    let (asm, condition) = (&mut frame.asm, flag(alu));
    match alu {
        Alu::AddCarry | Alu::SubBorrow => asm.immediate(false, Binary::Add, RDI, -1),
        Alu::AndNot | Alu::OrNot | Alu::XorNot => asm.immediate(wide, Binary::Xor, RCX, -1),
        _ => {}
    }
    let mut binary = |kind| asm.binary(wide, kind, RAX, RCX);
    match alu {
        Alu::Move => {}
        Alu::Add | Alu::AddSigned => binary(Binary::Add),
        Alu::AddCarry => binary(Binary::AddCarry),
        Alu::Sub | Alu::SubSigned => binary(Binary::Sub),
        Alu::SubBorrow => binary(Binary::SubBorrow),
        Alu::And | Alu::AndNot => binary(Binary::And),
        Alu::Or | Alu::OrNot => binary(Binary::Or),
        Alu::Xor | Alu::XorNot => binary(Binary::Xor),
        Alu::Equal | Alu::Less | Alu::LessSigned => binary(Binary::Compare),
        Alu::Min | Alu::MinSigned | Alu::Max | Alu::MaxSigned => {
            binary(Binary::Compare);
            asm.move_if(wide, condition, RCX, RAX);
            asm.load(wide, RAX, RCX);
        }
        Alu::Select => {
            asm.test(false, RDI);
            asm.move_if(wide, Condition::Equal, RAX, RCX);
        }
        Alu::Multiply => asm.general(wide, &[0x0f, 0xaf], RAX, RCX.into()),
        Alu::ShiftLeft => asm.general(wide, &[0xd3], 4, RAX.into()),
        Alu::ShiftRight => asm.general(wide, &[0xd3], 5, RAX.into()),
        Alu::ShiftRightSigned => asm.general(wide, &[0xd3], 7, RAX.into()),
    }
    if shape.flag && scc_live {
        if matches!(alu, Alu::ShiftLeft | Alu::ShiftRight | Alu::ShiftRightSigned) {
            asm.test(wide, RAX);
        }
        asm.set(RCX, 0);
        asm.general(false, &[0x0f, 0x90 | condition as u8 ^ op.inversion as u8 & 1], 0, RCX.into());
        store(frame, Reg::SCC, RCX, false);
    }
    if shape.result != Type::Nothing {
        store(frame, op.dst, RAX, wide);
    }
}

pub(super) fn load_memory(frame: &mut Frame, op: &Op) {
    let (size, missed) = (usize::from(op.access.size), frame.asm.label());
    load(frame, RAX, op.src[1], true);
    if op.src[0] != Source::ZERO {
        load(frame, RCX, op.src[0], false);
        frame.asm.binary(true, Binary::Add, RAX, RCX);
    }
    let asm = &mut frame.asm;
    if op.access.offset != 0 {
        asm.immediate(true, Binary::Add, RAX, op.access.offset);
    }
    asm.immediate(true, Binary::And, RAX, op.access.scalar_mask() as i32);
    frame.find_in_window(window_of(Space::Global, op), false, size, missed);
    for offset in (0..size).step_by(8) {
        let (place, wide) = (Place::At(RAX, offset as i32), size - offset > 4);
        if size < 4 {
            // `movzx` or `movsx`.
            let opcode = 0xb5 + size as u8 + 8 * u8::from(op.access.signed);
            frame.asm.general(false, &[0x0f, opcode], RCX, place);
        } else {
            frame.asm.load(wide, RCX, place);
        }
        store(frame, op.dst.plus(offset / 4), RCX, wide);
    }
    frame.aside(missed, |frame, _| frame.call::<WordByWord>(op));
}

struct WordByWord;

impl Callback for WordByWord {
    fn run(op: &Op, wave: &mut Wave, context: &mut Context, _: usize) -> Flow {
        memory::word_by_word(op, wave, context)
    }
}

/// Moves between a scalar register and one lane.
pub(super) fn move_lane(frame: &mut Frame, op: &Op, halves: usize) {
    let writes = matches!(op.kind, Kind::WriteLane);
    let row = Place::At(WAVE, Wave::row_offset(if writes { op.dst } else { op.src[0].reg }) as i32);
    let place = match (op.kind, op.src[1].as_constant()) {
        (Kind::ReadLane | Kind::WriteLane, Some(lane)) => {
            row.plus(lane as usize / 32 % halves * Wave::HALF_BYTES + lane as usize % 32 * 4)
        }
        (kind, _) => {
            if let Kind::ReadFirstLane = kind {
                load(frame, RCX, Reg::EXEC.into(), halves == 2);
                frame.asm.lowest_bit(RCX, RCX);
            } else {
                load(frame, RCX, op.src[1], false);
            }
            frame.asm.immediate(false, Binary::And, RCX, 32 * halves as i32 - 1);
            frame.asm.address(R9, Place::At(RCX, Wave::HALF_BYTES as i32 / 4 - 32));
            frame.asm.immediate(false, Binary::Compare, RCX, 32);
            frame.asm.move_if(false, Condition::NotBelow, RCX, R9);
            row.indexed(RCX, 2)
        }
    };
    if writes {
        load(frame, RAX, op.src[0], false);
        frame.asm.store(false, place, RAX);
    } else {
        frame.asm.load(false, RAX, place);
        store(frame, op.dst, RAX, false);
    }
}
