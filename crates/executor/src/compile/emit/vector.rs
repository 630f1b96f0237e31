//! Vector instructions, inside a loop or outside.

use super::Emitter;
use super::registers::{SPARE, SPARE_MASK};
use crate::ir::graph::Id;
use crate::x86::assembler::{Condition, Place};
use crate::x86::opcodes::*;

impl Emitter<'_> {
    fn vector_operand(&mut self, id: Id, opcode: Opcode) -> Place {
        if opcode.length == Length::Full { self.operand(id) } else { self.register(id).into() }
    }

    pub(super) fn compute(&mut self, id: Id, opcode: Opcode, immediate: Option<u8>, inputs: &[Id]) {
        let (mut first, mut mask, mut immediate) = (0, 0, immediate);
        let last = match (opcode.form, inputs) {
            (Form::Reversed | Form::Shift(_), &[a]) => self.register(a).into(),
            (Form::Accumulate, &[a, b, sum]) => return self.accumulate(id, opcode, [a, b, sum]),
            (Form::Blend, &[lanes, no, yes]) => {
                (mask, first) = (self.register(lanes), self.register(no));
                if !self.asm.avx512 {
                    immediate = Some(mask << 4);
                }
                self.operand(yes)
            }
            (form, &[a, b]) => {
                let swaps = form == Form::Commutative && self.folds(a) && !self.folds(b);
                let (a, b) = if swaps { (b, a) } else { (a, b) };
                first = self.register(a);
                self.vector_operand(b, opcode)
            }
            _ => self.vector_operand(inputs[0], opcode),
        };
        self.release(inputs);
        let (register, first, last) = match (opcode.form, last, self.take(id)) {
            (Form::Reversed, Place::Register(source), result) => (source, 0, result.into()),
            (Form::Shift(kind), _, result) => (kind, result, last),
            (_, _, result) => (result, first, last),
        };
        self.asm.masked(opcode, [register, first, mask], last, immediate.as_slice());
    }

    /// `a × b + sum`, in the register of whichever is needed no more. `a` stays the first factor.
    fn accumulate(&mut self, id: Id, opcode: Opcode, inputs @ [a, b, sum]: [Id; 3]) {
        let (opcode, [replaced, first, last]) = if !self.dies(sum) && self.dies(a) {
            (opcode.replacing_first_factor(), [a, sum, b])
        } else if !self.dies(sum) && self.dies(b) {
            (opcode.replacing_second_factor(), [b, a, sum])
        } else {
            (opcode, [sum, a, b])
        };
        if self.values[replaced].register.is_some() {
            self.register(replaced);
        }
        let (first, last) = (self.register(first), self.operand(last));
        let result = self.overwritable(id, replaced);
        self.asm.vector(opcode, result, first, last);
        self.release(&inputs);
    }

    /// Something that is zero where a check of vectors holds.
    pub(super) fn violations(&mut self, inputs: &[Id]) -> Place {
        let &[value, limit] = inputs else { return self.operand(inputs[0]) };
        let (limit, value) = (self.register(limit), self.operand(value));
        self.asm.vector(MAX_UNSIGNED, SPARE, limit, value);
        self.asm.vector(XOR, SPARE, SPARE, limit);
        SPARE.into()
    }

    pub(super) fn miss_if_any(&mut self, vector: Place) {
        let register = if let Place::Register(register) = vector { register } else { SPARE };
        if vector != register.into() {
            self.asm.vector(LOAD, register, 0, vector);
        }
        if self.asm.avx512 {
            self.asm.vector(TEST_LANES, SPARE_MASK, register, register);
            self.asm.vector(MASK_TEST, SPARE_MASK, 0, SPARE_MASK);
        } else {
            self.asm.vector(TEST_BITS, register, 0, register);
        }
        self.asm.jump_if(Condition::EQUAL.not(), self.missed);
    }
}
