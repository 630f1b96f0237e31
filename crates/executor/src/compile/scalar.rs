//! The scalar unit's operations as nodes.

use super::segment::{Segment, combined};
use crate::Space;
use crate::ir::graph::{Class, Graph, Id, Test, Work};
use crate::ir::trace::Traced;
use crate::op::{Kind, Op, Taken};
use crate::state::wave::Reg;
use crate::value::alu::Alu;
use crate::value::lanes::Lanes;
use crate::value::types::{Shape, Type};

/// A computation's value, if it has one. `scc` is the third source.
fn value(graph: &mut Graph, alu: Alu, wide: bool, [a, b, scc]: [Id; 3]) -> Id {
    let plain = |graph: &mut Graph, alu, a, b| graph.alu(alu, wide, a, b);
    match alu {
        Alu::Move | Alu::Equal | Alu::Less | Alu::LessSigned => a,
        Alu::Select => {
            let test = graph.truth(scc);
            graph.select(test, wide, [a, b])
        }
        Alu::Min | Alu::MinSigned | Alu::Max | Alu::MaxSigned => {
            graph.select(comparison(alu, wide, [a, b]), wide, [a, b])
        }
        Alu::AddSigned => plain(graph, Alu::Add, a, b),
        Alu::SubSigned => plain(graph, Alu::Sub, a, b),
        Alu::AddCarry | Alu::SubBorrow => exact(graph, alu, [a, b, scc]),
        Alu::OrNot | Alu::XorNot => {
            let inverse = graph.with(Alu::Xor, wide, b, !0);
            plain(graph, if alu == Alu::OrNot { Alu::Or } else { Alu::Xor }, a, inverse)
        }
        Alu::MultiplyHigh | Alu::MultiplyHighSigned => {
            let [a, b] = [a, b].map(|it| graph.extend(it, alu == Alu::MultiplyHighSigned));
            let product = graph.alu(Alu::Multiply, true, a, b);
            graph.split(product)[1]
        }
        Alu::Not => graph.with(Alu::Xor, wide, a, !0),
        Alu::CountOnes => graph.count_ones(wide, a),
        _ => plain(graph, alu, a, b),
    }
}

/// The sum or the difference of three words, as a pair.
fn exact(graph: &mut Graph, alu: Alu, words: [Id; 3]) -> Id {
    let [a, b, c] = words.map(|word| graph.extend(word, false));
    let alu = if alu == Alu::AddCarry { Alu::Add } else { Alu::Sub };
    let partial = graph.alu(alu, true, a, b);
    graph.alu(alu, true, partial, c)
}

/// The test behind the flag of a comparison, a minimum or a maximum.
fn comparison(alu: Alu, wide: bool, [a, b]: [Id; 2]) -> (Test, [Id; 2]) {
    let (alu, operands) = match alu {
        Alu::Min | Alu::Sub => (Alu::Less, [a, b]),
        Alu::Max => (Alu::Less, [b, a]),
        Alu::MinSigned => (Alu::LessSigned, [a, b]),
        Alu::MaxSigned => (Alu::LessSigned, [b, a]),
        _ => (alu, [a, b]),
    };
    (Test::new(alu, wide), operands)
}

/// The test behind a computation's flag.
fn flag(graph: &mut Graph, alu: Alu, wide: bool, [a, b, result]: [Id; 3]) -> (Test, [Id; 2]) {
    let zero = graph.number(0);
    match alu {
        Alu::Add => (Test::new(Alu::Less, wide), [result, a]),
        Alu::AddSigned | Alu::SubSigned => {
            let other = if alu == Alu::AddSigned { result } else { a };
            let signs = [(a, result), (b, other)].map(|(a, b)| graph.alu(Alu::Xor, wide, a, b));
            let overflow = graph.alu(Alu::And, wide, signs[0], signs[1]);
            (Test::new(Alu::LessSigned, wide), [overflow, zero])
        }
        Alu::AddCarry | Alu::SubBorrow => {
            (Test::new(Alu::Equal, false).not(), [graph.split(result)[1], zero])
        }
        Alu::Equal | Alu::Less | Alu::LessSigned | Alu::Sub => comparison(alu, wide, [a, b]),
        Alu::Min | Alu::MinSigned | Alu::Max | Alu::MaxSigned => comparison(alu, wide, [a, b]),
        _ => (Test::new(Alu::Equal, wide).not(), [result, zero]),
    }
}

impl<'a> Segment<'a> {
    pub(super) fn arithmetic(&mut self, op: &Op, shape: &Shape, alu: Alu, is_scc_live: bool) {
        let (wide, mut sources) = (shape.sources[0].is_wide(), [self.exec_bits; 3]);
        for ((id, source), kind) in sources.iter_mut().zip(&op.src).zip(shape.sources) {
            *id = self.scalar(source, kind.is_wide());
        }
        let [a, b, _] = sources;
        let result = match alu {
            Alu::AddCarry if !is_scc_live => self.high_sum(op, sources),
            Alu::And | Alu::AndNot | Alu::Or | Alu::Xor => self.combined_flags(alu, wide, [a, b]),
            _ => None,
        };
        let result = result.unwrap_or_else(|| value(&mut self.graph(), alu, wide, sources));
        if shape.result != Type::Nothing {
            self.set_scalar(op.dst, result, shape.result.is_wide());
        }
        if shape.flag && is_scc_live {
            let mut graph = self.graph();
            let (test, operands) = flag(&mut graph, alu, wide, [a, b, result]);
            let test = if op.inversion == 0 { test } else { test.not() };
            self.scalars.insert(Reg::SCC, graph.compare(test, operands));
        }
    }

    /// If the carry is that of the register below, makes one sum of the two additions.
    fn high_sum(&mut self, op: &Op, [a, b, carry]: [Id; 3]) -> Option<Id> {
        let below = Reg::sgpr(op.dst.number() & !1);
        let (low, mut graph) = (*self.scalars.get(&below)?, self.graph());
        let (Work::Alu(Alu::Add), &[x, y]) = (graph[low].work, &graph[low].inputs[..]) else {
            return None;
        };
        let (test, [sum, addend]) = graph.truth(carry);
        (test == Test::new(Alu::Less, false) && sum == low && [x, y].contains(&addend))
            .then_some(())?;
        drop(graph);
        let [first, second] = [[x, a], [y, b]].map(|words| self.joined(words));
        let sum = self.graph().alu(Alu::Add, true, first, second);
        let words = self.graph().split(sum);
        self.scalars.insert(below, words[0]);
        Some(words[1])
    }

    /// Two comparisons' results are best combined before they leave the loop.
    fn combined_flags(&mut self, alu: Alu, wide: bool, operands: [Id; 2]) -> Option<Id> {
        let are_flags = operands.iter().all(|&it| self.graph()[it].work == Work::Flags);
        (are_flags && wide == (self.waves.halves == 2)).then_some(())?;
        let [a, b] = operands.map(|it| self.masks[&it]);
        Some(self.flags(combined(alu, a, b)))
    }

    /// Checks that a branch is not taken. `src[0]` and `src[1]` are one register or a pair.
    pub(super) fn pass(&mut self, op: &Op, taken: Taken) {
        let wide = op.src[0] != op.src[1];
        let value = self.scalar(&op.src[0], wide);
        if taken == Taken::UnlessZero {
            return self.require_bits(value, wide, 0);
        }
        let mut graph = self.graph();
        let (test, operands) = if wide {
            (Test::new(Alu::Equal, true).not(), [value, graph.number(0)])
        } else {
            graph.truth(value)
        };
        graph.require(test, operands);
    }

    /// Checks that a scalar's bits are all clear or all set. From there on it is that constant.
    pub(super) fn require_bits(&mut self, value: Id, wide: bool, bits: u64) {
        let is_flags = self.graph()[value].work == Work::Flags;
        let wanted = self.graph().number(bits);
        if is_flags && wide == (self.waves.halves == 2) {
            self.expect(self.masks[&value] ^ Traced::splat(bits as u32));
        } else if !wide && bits == 0 {
            let (test, operands) = self.graph().truth(value);
            self.graph().require(test.not(), operands);
        } else {
            self.graph().require(Test::new(Alu::Equal, wide), [value, wanted]);
        }
        // The word of a pair that has been checked as a word says nothing of the pair.
        if wide == (self.graph()[value].class == Class::Pair) {
            let words = if wide { self.graph().split(value) } else { [value; 2] };
            self.scalars.values_mut().filter(|it| words.contains(it)).for_each(|it| *it = wanted);
        }
    }

    pub(super) fn scalar_load(&mut self, op: &Op) {
        let (own, base) = (self.word(&op.src[0], 0), self.pair(&op.src[1]));
        let (size, mask, mut graph) = (op.access.size, op.access.scalar_mask(), self.graph());
        let own = graph.extend(own, false);
        let mut address = graph.alu(Alu::Add, true, base, own);
        let (mut offset, mut bytes) = (op.access.offset, self.neighbourhood(op, Space::Global));
        if size < 4 || offset % 4 != 0 {
            address = graph.with(Alu::Add, true, address, offset as u64);
            (offset, bytes) = (0, 0..size.into());
        }
        let address = graph.with(Alu::And, true, address, mask);
        drop(graph);
        let (pointer, start, stage) = self.locate_scalar(op, address, offset, bytes);
        let (pointer, displacement) = self.graph().displaced(pointer);
        for done in (0..size).step_by(8) {
            let (offset, size) =
                (displacement + offset - start + i32::from(done), (size - done).min(8));
            let (work, wide) = (Work::Fetch { offset, size, signed: op.access.signed }, size == 8);
            let class = if wide { Class::Pair } else { Class::Word };
            let value = self.graph().checked(work, &[pointer], class, stage);
            self.set_scalar(op.dst.plus(usize::from(done / 4)), value, wide);
        }
    }

    /// The lane of `v_readlane_b32` or `v_writelane_b32`, if the instruction names it.
    fn named_lane(&self, op: &Op) -> Option<u64> {
        Some(op.src[1].as_constant()? % (32 * self.waves.halves as u64))
    }

    /// What `v_readlane_b32` gets if it comes after writes to its register, where that is known:
    /// the last value for its lane, or `None` if none was for that.
    pub(super) fn lane_as_written(&self, op: &Op) -> Option<Option<Id>> {
        let wanted = self.named_lane(op)?;
        for &(write, _, value) in self.lanes.iter().rev().filter(|it| it.0.dst == op.src[0].reg) {
            if self.named_lane(write)? == wanted {
                return Some(Some(value));
            }
        }
        Some(None)
    }

    /// The lowest active lane, or the first if none is.
    pub(super) fn first_lane(&mut self, exec: Id) -> Id {
        let (mut graph, size) = (self.graph(), 32 * self.waves.halves as u64);
        let lane = match graph.constant(exec, size == 64) {
            Some(bits) => graph.number(bits.trailing_zeros().into()),
            None => {
                let exec = if size == 64 { exec } else { graph.extend(exec, false) };
                graph.value(Work::LowestBit, &[exec], Class::Word)
            }
        };
        graph.with(Alu::And, false, lane, size - 1)
    }

    pub(super) fn move_lane(&mut self, op: &'a Op) {
        let lane = if let Kind::ReadFirstLane = op.kind {
            let exec = self.mask(&Reg::EXEC.into());
            self.first_lane(exec)
        } else {
            let lane = self.word(&op.src[1], 0);
            self.graph().with(Alu::And, false, lane, 32 * self.waves.halves as u64 - 1)
        };
        let value = match (op.kind, self.lane_as_written(op)) {
            (Kind::WriteLane, _) => {
                let value = self.word(&op.src[0], 0);
                return self.lanes.push((op, lane, value));
            }
            (Kind::ReadLane, Some(Some(value))) => value,
            _ => {
                let vector = self.tracer.vector(self.vector(&op.src[0], 0));
                self.graph().lane_value(vector, lane)
            }
        };
        self.set_scalar(op.dst, value, false);
    }
}
