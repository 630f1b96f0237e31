//! Makes the nodes of scalars, and leaves out what is known or needless.

use super::graph::{Class, Graph, Id, Test, Work};
use crate::value::alu::Alu;
use crate::x86::opcodes::*;

/// How many vector instructions deep one lane's value is worked out apart.
const DEPTH: usize = 4;

/// The scalar computation that does what a vector instruction does in each lane.
fn counterpart(opcode: Opcode) -> Option<Alu> {
    Some(match opcode {
        ADD => Alu::Add,
        SUB => Alu::Sub,
        MUL => Alu::Multiply,
        AND => Alu::And,
        OR => Alu::Or,
        XOR => Alu::Xor,
        SHL_BY => Alu::ShiftLeft,
        SHR_BY => Alu::ShiftRight,
        SAR_BY => Alu::ShiftRightSigned,
        _ => return None,
    })
}

fn class(wide: bool) -> Class {
    if wide { Class::Pair } else { Class::Word }
}

fn ones(wide: bool) -> u64 {
    if wide { !0 } else { u32::MAX.into() }
}

impl Test {
    pub(crate) fn new(alu: Alu, wide: bool) -> Self {
        Self { alu, wide, inverted: false }
    }

    pub(crate) fn not(self) -> Self {
        Self { inverted: !self.inverted, ..self }
    }
}

impl Graph {
    pub(crate) fn number(&mut self, value: u64) -> Id {
        self.value(Work::Number(value), &[], Class::Pair)
    }

    pub(crate) fn constant(&self, id: Id, wide: bool) -> Option<u64> {
        if let Work::Number(value) = self[id].work { Some(value & ones(wide)) } else { None }
    }

    /// One of the computations that take two values and no SCC.
    pub(crate) fn alu(&mut self, alu: Alu, wide: bool, a: Id, b: Id) -> Id {
        use Alu::*;
        let commutes = matches!(alu, Add | Multiply | And | Or | Xor);
        match (alu, self.constant(a, wide), self.constant(b, wide)) {
            (_, Some(a), Some(b)) => self.number(alu.apply(wide, a, b, false).0),
            (_, Some(_), _) if commutes => self.alu(alu, wide, b, a),
            (Multiply | And, _, Some(0)) => b,
            (_, _, Some(0)) | (Multiply, _, Some(1)) => a,
            (And, _, Some(bits)) if bits == ones(wide) => a,
            (Or, _, Some(bits)) if bits == ones(wide) => b,
            (Sub, _, Some(value)) if wide => self.with(Add, wide, a, value.wrapping_neg()),
            (Add, _, Some(value))
                if wide
                    && let (base, offset) = self.displaced(a)
                    && offset != 0 =>
            {
                self.with(Add, wide, base, value.wrapping_add(offset as u64))
            }
            (Add, _, None)
                if wide
                    && let (base, offset) = self.displaced(a)
                    && offset != 0 =>
            {
                let sum = self.alu(Add, wide, base, b);
                self.with(Add, wide, sum, offset as u64)
            }
            (AndNot, _, Some(bits)) => self.with(And, wide, a, !bits),
            (Multiply, _, Some(factor)) if factor.is_power_of_two() => {
                self.with(ShiftLeft, wide, a, factor.ilog2().into())
            }
            _ => self.value(Work::Alu(alu), &[a, b], class(wide)),
        }
    }

    /// The same with a constant.
    pub(crate) fn with(&mut self, alu: Alu, wide: bool, a: Id, b: u64) -> Id {
        let b = self.number(b);
        self.alu(alu, wide, a, b)
    }

    /// A pair as another and a small constant, which may be zero.
    pub(crate) fn displaced(&self, pair: Id) -> (Id, i32) {
        match (self[pair].work, self[pair].class, &self[pair].inputs[..]) {
            (Work::Alu(Alu::Add), Class::Pair, &[base, offset])
                if let Some(offset @ -0xff_ffff..0xff_ffff) =
                    self.constant(offset, true).map(u64::cast_signed) =>
            {
                (base, offset as i32)
            }
            _ => (pair, 0),
        }
    }

    /// A vector instruction on scalars alone, which is quicker done before they fill a vector.
    pub(crate) fn on_scalars(
        &mut self,
        opcode: Opcode,
        amount: Option<u8>,
        inputs: &[Id],
    ) -> Option<Id> {
        let is_scalar = |&id: &Id| matches!(self[id].work, Work::Uniform | Work::Splat(_));
        inputs.iter().all(is_scalar).then_some(())?;
        let (alu, lane) = (counterpart(opcode)?, self.number(0));
        let a = self.lane_value(inputs[0], lane);
        let b = match amount {
            Some(amount) => self.number(amount.into()),
            None => self.lane_value(inputs[1], lane),
        };
        let word = self.alu(alu, false, a, b);
        Some(self.uniform(word))
    }

    pub(crate) fn count_ones(&mut self, wide: bool, a: Id) -> Id {
        let a = if wide { a } else { self.extend(a, false) };
        self.value(Work::Alu(Alu::CountOnes), &[a], Class::Pair)
    }

    pub(crate) fn extend(&mut self, word: Id, signed: bool) -> Id {
        match self.constant(word, false) {
            Some(value) => self.number(if signed { value as i32 as u64 } else { value }),
            None => self.value(Work::Extend { signed }, &[word], Class::Pair),
        }
    }

    /// The pair of two words, if that takes no further work.
    pub(crate) fn known_pair(&mut self, words: [Id; 2]) -> Option<Id> {
        match words.map(|word| self.constant(word, false)) {
            [Some(low), Some(high)] => Some(self.number(high << 32 | low)),
            _ => self.pairs.get(&words).copied(),
        }
    }

    pub(crate) fn join(&mut self, words @ [low, high]: [Id; 2]) -> Id {
        self.known_pair(words).unwrap_or_else(|| {
            let pair = if high == self.with(Alu::ShiftRightSigned, false, low, 31) {
                self.extend(low, true)
            } else {
                let (low, high) = (self.extend(low, false), self.extend(high, false));
                let high = self.with(Alu::ShiftLeft, true, high, 32);
                self.alu(Alu::Or, true, low, high)
            };
            self.note_pair(words, pair)
        })
    }

    pub(crate) fn split(&mut self, pair: Id) -> [Id; 2] {
        self.words.get(&pair).copied().unwrap_or_else(|| {
            let words = [pair, self.with(Alu::ShiftRight, true, pair, 32)];
            self.note_pair(words, pair);
            words
        })
    }

    /// Notes that `pair` is made of these words, and returns it.
    pub(crate) fn note_pair(&mut self, words: [Id; 2], pair: Id) -> Id {
        self.pairs.insert(words, pair);
        self.words.entry(pair).or_insert(words);
        pair
    }

    fn outcome(&self, test: Test, [a, b]: [Id; 2]) -> Option<bool> {
        let (a, b) = (self.constant(a, test.wide)?, self.constant(b, test.wide)?);
        Some(test.alu.apply(test.wide, a, b, false).1 != test.inverted)
    }

    pub(crate) fn compare(&mut self, test: Test, operands: [Id; 2]) -> Id {
        match self.outcome(test, operands) {
            Some(holds) => self.number(holds.into()),
            None => self.value(Work::Compare(test), &operands, Class::Word),
        }
    }

    /// The test that says whether a word is not zero.
    pub(crate) fn truth(&mut self, flag: Id) -> (Test, [Id; 2]) {
        match (self[flag].work, &self[flag].inputs[..]) {
            (Work::Compare(test), &[a, b]) => (test, [a, b]),
            _ => (Test::new(Alu::Equal, false).not(), [flag, self.number(0)]),
        }
    }

    pub(crate) fn select(&mut self, test: (Test, [Id; 2]), wide: bool, [yes, no]: [Id; 2]) -> Id {
        match (self.outcome(test.0, test.1), test.1) {
            (Some(true), _) => yes,
            (Some(false), _) => no,
            (None, [a, b]) => self.value(Work::Select(test.0), &[a, b, yes, no], class(wide)),
        }
    }

    /// The lesser of two pairs with signs, or else the greater.
    pub(crate) fn extreme(&mut self, lesser: bool, a: Id, b: Id) -> Id {
        let test = (Test::new(Alu::LessSigned, true), [a, b]);
        self.select(test, true, if lesser { [a, b] } else { [b, a] })
    }

    /// Adds a check, and returns the stage from which it can be relied on.
    pub(crate) fn require(&mut self, test: Test, operands: [Id; 2]) -> usize {
        if self.outcome(test, operands) == Some(true) {
            return 0;
        }
        let check = self.value(Work::Require(test), &operands, Class::Effect);
        self.ready(check)
    }

    /// A scalar in every lane.
    pub(crate) fn uniform(&mut self, word: Id) -> Id {
        match self.constant(word, false) {
            Some(value) => self.value(Work::Splat(value as u32), &[], Class::Vector),
            None => self.value(Work::Uniform, &[word], Class::Vector),
        }
    }

    /// A vector's word in one lane.
    pub(crate) fn lane_value(&mut self, vector: Id, lane: Id) -> Id {
        self.scalarised(vector, lane, DEPTH)
            .unwrap_or_else(|| self.value(Work::ReadLane, &[vector, lane], Class::Word))
    }

    /// The same with no loop, if a few scalar instructions give it.
    fn scalarised(&mut self, vector: Id, lane: Id, depth: usize) -> Option<Id> {
        let inputs = self[vector].inputs.clone();
        let found = match self[vector].work {
            Work::Splat(word) => Some(self.number(word.into())),
            Work::Uniform => Some(inputs[0]),
            Work::Ramp(step) => Some(self.with(Alu::Multiply, false, lane, step.into())),
            Work::Home(_) => Some(self.value(Work::ReadLane, &[vector, lane], Class::Word)),
            Work::Compute(opcode, amount) if depth > 0 => counterpart(opcode).and_then(|alu| {
                let a = self.scalarised(inputs[0], lane, depth - 1)?;
                let b = match amount {
                    Some(amount) => self.number(amount.into()),
                    None => self.scalarised(inputs[1], lane, depth - 1)?,
                };
                Some(self.alu(alu, false, a, b))
            }),
            _ => None,
        };
        let is_uniform = !self[vector].varies;
        found.or_else(|| is_uniform.then(|| self.value(Work::First, &[vector], Class::Word)))
    }
}
