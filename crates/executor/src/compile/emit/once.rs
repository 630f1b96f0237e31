//! What a stage does once for the wave.

use super::registers::LATER;
use super::{Emitter, WAVE, in_context, sgpr};
use crate::ir::graph::{Class, Id, Test, Work};
use crate::state::wave::{Reg, Wave};
use crate::value::alu::Alu;
use crate::x86::assembler::{Binary, Condition, Place, RAX, Shift};
use crate::x86::opcodes::*;

impl Emitter<'_> {
    pub(super) fn once(&mut self, stage: usize, steps: &[Id]) {
        let graph = self.graph;
        for &id in steps.iter().flat_map(|id| graph[*id].inputs.iter().chain([id])) {
            self.values[id].uses.clear();
            self.values[id].uses.extend((self.schedule.last_use[id] > 2 * stage).then_some(LATER));
        }
        self.note_uses(steps);
        for &id in steps {
            self.files.iter_mut().for_each(|file| file.pinned = 0);
            self.scalar_step(id);
        }
        self.evict_all();
    }

    pub(super) fn evict_all(&mut self) {
        for id in self.files.map(|file| file.holders).into_iter().flatten().flatten() {
            self.evict(id);
        }
    }

    fn scalar_step(&mut self, id: Id) {
        let (graph, wide) = (self.graph, self.is_wide(id));
        let inputs = &graph[id].inputs[..];
        match graph[id].work {
            Work::Number(_) => {}
            Work::Sgpr(reg) => self.lies_at(id, LOAD, sgpr(reg)),
            Work::Field(offset) => self.lies_at(id, LOAD, in_context(offset)),
            Work::Splat(word) => {
                let place = self.asm.constant(&[word; 16][..self.asm.lanes()]);
                self.lies_at(id, LOAD, place)
            }
            Work::Pattern(index) => {
                let place = self.asm.constant(&graph.patterns[index][..self.asm.lanes()]);
                self.lies_at(id, LOAD, place)
            }
            Work::Uniform => {
                let place = self.memory(inputs[0]);
                self.lies_at(id, BROADCAST, place)
            }
            Work::Compute(opcode, immediate) => return self.compute(id, opcode, immediate, inputs),
            Work::Expect | Work::Bound => {
                let wrong = self.violations(inputs);
                self.miss_if_any(wrong)
            }
            Work::Require(test) => {
                let holds = self.test(test, inputs);
                self.asm.jump_if(holds.not(), self.missed)
            }
            Work::Within => {
                let (room, constant) = (self.operand(inputs[2]), self.immediate(inputs[1], true));
                let size = constant.is_none().then(|| self.operand(inputs[1]));
                let end = self.overwritable(id, inputs[0]);
                match size {
                    Some(size) => self.asm.binary(true, Binary::Add, end, size),
                    None => self.asm.immediate(true, Binary::Add, end, constant.unwrap_or(0)),
                }
                self.asm.jump_if(Condition::BELOW, self.missed);
                self.asm.binary(true, Binary::Compare, end, room);
                self.asm.jump_if(Condition::ABOVE, self.missed)
            }
            Work::Compare(test) => {
                let (result, holds) = (self.take(id), self.test(test, inputs));
                self.asm.set_if(holds, result)
            }
            Work::Select(test) => {
                let yes = self.register(inputs[2]);
                let holds = self.test(test, inputs);
                let result = self.overwritable(id, inputs[3]);
                self.asm.move_if(wide, holds, result, yes)
            }
            Work::Alu(Alu::CountOnes) | Work::LowestBit | Work::HighestBit => {
                let from = self.operand(inputs[0]);
                self.release(inputs);
                let (result, wide) = (self.take(id), self.is_wide(inputs[0]));
                return match graph[id].work {
                    Work::LowestBit => self.asm.lowest_bit(wide, result, from),
                    Work::HighestBit => self.asm.highest_bit(wide, result, from),
                    _ => self.asm.count_ones(result, from),
                };
            }
            Work::Alu(alu) => self.arithmetic(id, alu, wide, [inputs[0], inputs[1]]),
            Work::Extend { signed } => {
                let from = self.operand(inputs[0]);
                self.release(inputs);
                let result = self.take(id);
                return self.asm.extend(4, signed, result, from);
            }
            Work::Fetch { offset, size, signed } => {
                let from = Place::At(self.register(inputs[0]), offset);
                self.release(inputs);
                let result = self.take(id);
                return self.asm.extend(size, signed, result, from);
            }
            Work::First => {
                let (vector, result) = (self.register(inputs[0]), self.take(id));
                self.asm.vector(GET_FIRST, vector, 0, result)
            }
            Work::ReadLane => {
                let from = match (graph[inputs[0]].work, graph.constant(inputs[1], false)) {
                    (Work::Home(reg), _) => self.lane_of(reg, inputs[1]),
                    (_, Some(lane)) => self.saved(inputs[0]).plus(4 * lane as i32),
                    _ => {
                        self.narrow_copy(inputs[1]);
                        self.saved(inputs[0]).indexed(RAX, 2)
                    }
                };
                let result = self.take(id);
                self.asm.load(false, result, from)
            }
            Work::WriteLane(reg) => {
                let (value, to) = (self.register(inputs[0]), self.lane_of(reg, inputs[1]));
                self.asm.store(false, to, value)
            }
            Work::Commit(reg, wide) => self.commit(reg, wide, inputs[0]),
            Work::Scatter(transfer, alu) => self.scatter(transfer, alu, inputs),
            _ => unreachable!("it varies"),
        }
        self.release(inputs);
    }

    fn lies_at(&mut self, id: Id, load: Opcode, place: Place) {
        self.values[id].memory = Some((load, place));
        self.in_sgprs.extend(matches!(place, Place::At(WAVE, _)).then_some(id));
    }

    /// Puts a word in `rax`.
    fn narrow_copy(&mut self, id: Id) {
        let from = self.operand(id);
        self.asm.load(false, RAX, from);
    }

    fn lane_of(&mut self, reg: Reg, lane: Id) -> Place {
        let row = Place::At(WAVE, Wave::row_offset(reg) as i32);
        let gap = Wave::HALF_BYTES as i32 / 4 - 32;
        if let Some(lane) = self.graph.constant(lane, false) {
            return row.plus(4 * (lane as i32 + lane as i32 / 32 * gap));
        }
        self.narrow_copy(lane);
        if self.waves.halves == 2 {
            let lane = self.register(lane);
            self.asm.shift(false, Shift::Right, RAX, 5);
            self.asm.multiply_by(RAX, RAX, gap);
            self.asm.binary(false, Binary::Add, RAX, lane);
        }
        row.indexed(RAX, 2)
    }

    /// A constant that an instruction of this width can hold.
    fn immediate(&self, id: Id, wide: bool) -> Option<i32> {
        let value = self.graph.constant(id, wide)?;
        if wide { i32::try_from(value as i64).ok() } else { Some(value as i32) }
    }

    /// Sets the host's flags, and returns what they are if the test holds.
    fn test(&mut self, test: Test, inputs: &[Id]) -> Condition {
        let swaps = self.immediate(inputs[0], test.wide).is_some();
        let inputs = if swaps { [inputs[1], inputs[0]] } else { [inputs[0], inputs[1]] };
        if let Some(value) = self.immediate(inputs[1], test.wide) {
            let first = self.operand(inputs[0]);
            self.asm.immediate(test.wide, Binary::Compare, first, value);
        } else {
            let (first, second) = (self.register(inputs[0]), self.operand(inputs[1]));
            self.asm.binary(test.wide, Binary::Compare, first, second);
        }
        let holds = match (test.alu, swaps) {
            (Alu::Equal, _) => Condition::EQUAL,
            (Alu::Less, false) => Condition::BELOW,
            (Alu::Less, true) => Condition::ABOVE,
            (_, false) => Condition::LESS,
            (_, true) => Condition::GREATER,
        };
        if test.inverted { holds.not() } else { holds }
    }

    fn arithmetic(&mut self, id: Id, alu: Alu, wide: bool, [a, b]: [Id; 2]) {
        let shift = match alu {
            Alu::ShiftLeft => Some((Shift::Left, SHIFT_LEFT)),
            Alu::ShiftRight => Some((Shift::Right, SHIFT_RIGHT)),
            Alu::ShiftRightSigned => Some((Shift::RightSigned, SHIFT_RIGHT_SIGNED)),
            _ => None,
        };
        if let (Some((shift, _)), Some(amount)) = (shift, self.graph.constant(b, false)) {
            let result = self.overwritable(id, a);
            return self.asm.shift(wide, shift, result, amount as u8 & 63);
        } else if let Some(opcode) =
            shift.map(|it| it.1).or((alu == Alu::AndNot).then_some(AND_NOT))
        {
            let (a, b, result) = (self.operand(a), self.register(b), self.take(id));
            return self.asm.vector(Opcode { wide, ..opcode }, result, b, a);
        }
        let kind = Binary::of(alu);
        if let Some(value) = self.immediate(b, wide) {
            let result = self.overwritable(id, a);
            return match kind {
                Some(kind) => self.asm.immediate(wide, kind, result, value),
                None => self.asm.multiply_by(result, result, value),
            };
        }
        let (a, b) = if alu != Alu::Sub && self.dies(b) { (b, a) } else { (a, b) };
        let (other, result) = (self.operand(b), self.overwritable(id, a));
        match kind {
            Some(kind) => self.asm.binary(wide, kind, result, other),
            None => self.asm.multiply(wide, result, other),
        }
    }

    fn commit(&mut self, reg: Reg, wide: bool, value: Id) {
        let (to, graph) = (sgpr(reg), self.graph);
        let constant = self.immediate(value, wide);
        let register = constant.is_none().then(|| self.register(value));
        let changes = |id: Id, place: Place| {
            let size = if graph[id].class == Class::Pair { 8 } else { 4 };
            place.overlaps(size, to, if wide { 8 } else { 4 })
        };
        self.rescue(&self.in_sgprs.clone(), changes);
        match (register, constant) {
            (Some(register), _) => self.asm.store(wide, to, register),
            (_, constant) => self.asm.store_immediate(wide, to, constant.unwrap_or(0)),
        }
        if register.is_some() && self.values[value].memory.is_none() && wide == self.is_wide(value)
        {
            self.values[value].memory = Some((LOAD, to));
        }
    }
}
