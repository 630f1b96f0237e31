//! A run of operations as a graph. Registers are only names here: each stands for the node that was
//! last written to it, and those that are still wanted at the end go to the wave's.

use std::cell::{RefCell, RefMut};
use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

use super::emit::Waves;
use super::live::{Future, Registers};
use super::locate::Located;
use super::step::Step;
use crate::Space;
use crate::ir::graph::{Class, Graph, Id, Work};
use crate::ir::interleave::interleave;
use crate::ir::stages::{Schedule, schedule};
use crate::ir::trace::{Traced, Tracer};
use crate::op::access::Direction;
use crate::op::{Kind, Op, Trace};
use crate::state::wave::{Reg, Source};
use crate::value::alu::Alu;
use crate::value::lanes::{Lanes, Wide};
use crate::value::types::{Shape, Type};

/// Each needs rows of the context's room.
const STORES: usize = 18;

/// A segment ends once it has so many vector instructions, if they mostly wait for one another and
/// take so many cycles. The host looks too little ahead to overlap the turns of a longer loop.
const CHAIN: usize = 48;
const LATENCY: usize = 90;

pub(super) struct Segment<'a> {
    pub(super) tracer: Tracer<'a>,
    pub(super) steps: &'a [Step<'a>],
    /// Before each step, and after the last.
    futures: &'a [Future],
    pub(super) waves: Waves,
    /// Where the operation that is being added lies in the block.
    pub(super) position: usize,
    /// The registers that have been written, and those that were read before that.
    pub(super) scalars: BTreeMap<Reg, Id>,
    vectors: BTreeMap<Reg, Traced<'a>>,
    inputs: Registers,
    /// The operations of `v_writelane_b32`, each with its lane and its value.
    pub(super) lanes: Vec<(&'a Op, Id, Id)>,
    /// The comparisons' results that scalar lane masks stand for, in the active lanes.
    pub(super) masks: FxHashMap<Id, Traced<'a>>,
    /// EXEC as a scalar, and as a comparison's result.
    pub(super) exec_bits: Id,
    pub(super) exec: Traced<'a>,
    pub(super) located: Vec<Located<'a>>,
    /// The stores so far, and whether the registers of their addresses are as they were then.
    stores: Vec<(&'a Op, Space, bool)>,
}

impl<'a> Segment<'a> {
    pub(super) fn new(
        graph: &'a RefCell<Graph>,
        steps: &'a [Step<'a>],
        futures: &'a [Future],
        waves: Waves,
    ) -> Self {
        graph.borrow_mut().clear();
        let (scalars, vectors, inputs, lanes, masks, located, stores) = Default::default();
        let (tracer, exec) = (Tracer(graph), Traced::splat(!0));
        let mut segment = Self {
            futures,
            tracer,
            steps,
            waves,
            position: 0,
            scalars,
            vectors,
            inputs,
            lanes,
            masks,
            exec_bits: 0,
            exec,
            located,
            stores,
        };
        segment.exec_bits = segment.mask(&Reg::EXEC.into());
        if !waves.are_whole {
            segment.exec = segment.bits_of(segment.exec_bits);
            segment.masks.insert(segment.exec_bits, exec);
        }
        segment
    }

    pub(super) fn graph(&self) -> RefMut<'a, Graph> {
        self.tracer.0.borrow_mut()
    }

    /// Takes in the operations from `first` on, as far as it can before `limit`. Returns where it
    /// ended, and the order of the nodes. If it `is_only` for whole waves, with no graph for others
    /// that must end at the same place, it goes on while they stay whole.
    pub(super) fn trace(mut self, first: usize, limit: usize, is_only: bool) -> (usize, Schedule) {
        self.position = first;
        let (mut counted, mut instructions, mut latency) = (0, 0, 0);
        let (mut has_lanes, mut has_barrier) = (false, false);
        while let Some(step) = self.steps.get(self.position).filter(|_| self.position < limit) {
            // Arithmetic is the wave's own affair, so a barrier can wait until after it.
            let is_own = matches!(step.kind, Kind::Lanes(..) | Kind::Scalar(..));
            let is_chain = instructions > CHAIN && latency > LATENCY.max(instructions / 2);
            match (step.op, step.kind) {
                _ if step.is_join && self.position > first || has_barrier && !is_own => break,
                (_, Kind::Barrier) if has_lanes => has_barrier = true,
                (Some(op), _) if self.accepts(op, step) && !(is_chain && self.waves.are_whole) => {
                    self.add(op, step);
                    if is_only && step.leaves_whole && self.has_new_exec() {
                        self.keep_whole();
                    }
                }
                _ => break,
            }
            (self.position, has_lanes) =
                (self.position + step.count, has_lanes || step.has_lanes());
            let graph = self.graph();
            for node in graph.nodes[counted..].iter().filter(|node| node.varies) {
                (instructions, latency) = (instructions + 1, latency.max(node.latency));
            }
            counted = graph.nodes.len();
        }
        self.finish(first);
        let live = &self.futures[first].live;
        let is_input = |reg| live.contains(reg) || self.inputs.contains(reg);
        let mut schedule = schedule(&self.graph(), is_input);
        if self.waves.are_whole {
            interleave(&mut self.graph(), &mut schedule);
        }
        (self.position, schedule)
    }

    fn has_new_exec(&self) -> bool {
        self.scalars.range(Reg::EXEC..Reg::EXEC.plus(2)).next().is_some()
    }

    /// Whether an operation would see what it should as a part of this graph. The answer must be the
    /// same for all waves.
    fn accepts(&self, op: &Op, Step { space, read, written, .. }: &Step) -> bool {
        let has_lanes_written = |&(first, count): &(Reg, usize)| {
            self.lanes.iter().any(|lane| first.overlaps(count as u16, lane.0.dst, 1))
        };
        let has_new_exec = self.has_new_exec();
        let is_written = self.vectors.contains_key(&op.src[0].reg);
        let is_load = op.access.size != 0 && op.access.direction == Direction::Load;
        let stores = self.stores.iter().filter(|it| it.1 == *space);
        match op.kind {
            _ if is_load && !stores.into_iter().all(|store| is_apart(store, op)) => false,
            Kind::ReadLane if is_written => false,
            Kind::ReadLane => self.lane_as_written(op).is_some() || !has_lanes_written(&read[0]),
            Kind::ReadFirstLane if is_written && has_new_exec => false,
            _ if op.has_lanes() && (has_new_exec || self.stores.len() == STORES) => false,
            _ => !read.iter().chain(written).any(has_lanes_written),
        }
    }

    fn add(&mut self, op: &'a Op, step: &Step) {
        let live = &self.futures[self.position + step.count].live;
        match step.kind {
            Kind::Lanes(&(shape, trace)) => self.compute(op, shape, trace, live),
            Kind::Access | Kind::Private => self.access(op, step.space),
            Kind::Scalar(shape, Some(alu)) => {
                self.arithmetic(op, shape, alu, live.contains(Reg::SCC))
            }
            Kind::Shuffle => self.shuffle(op, live.any(op.mask, self.waves.halves)),
            Kind::Branch(taken) => self.pass(op, taken),
            Kind::ScalarLoad => self.scalar_load(op),
            Kind::ReadLane | Kind::ReadFirstLane | Kind::WriteLane => self.move_lane(op),
            _ => {}
        }
        if op.access.size != 0 && op.access.direction != Direction::Load {
            self.stores.push((op, step.space, true));
        }
        for (store, _, is_current) in self.stores.iter_mut().filter(|it| it.1 == Space::Private) {
            *is_current &= !step.moves_address(store);
        }
    }

    /// Checks that the new EXEC has all lanes, and so is the old.
    fn keep_whole(&mut self) {
        let (exec, halves) = (self.mask(&Reg::EXEC.into()), self.waves.halves);
        self.require_bits(exec, halves == 2, !0);
        (0..halves).for_each(|half| _ = self.scalars.remove(&Reg::EXEC.plus(half)));
    }

    /// Writes what is wanted after the segment.
    fn finish(&mut self, first: usize) {
        let live = &self.futures[self.position].live;
        // Lanes that the segment has made inactive may be wanted later.
        let later = &self.futures[self.position].inactive;
        let is_kept = |reg: Reg| live.contains(reg) || self.has_new_exec() && later.contains(reg);
        for (&reg, &value) in self.vectors.iter().filter(|it| is_kept(*it.0)) {
            let mut inputs = vec![self.tracer.vector(value)];
            if !self.waves.are_whole && self.futures[first].inactive.contains(reg) {
                inputs.push(self.tracer.mask(self.exec));
            }
            self.graph().push(Work::Keep(reg), &inputs, Class::Effect);
        }
        let mut graph = self.graph();
        while let Some((reg, value)) = self.scalars.pop_first() {
            let high = self.scalars.get(&reg.plus(1)).filter(|_| reg.number().is_multiple_of(2));
            let pair = high
                .filter(|_| live.contains(reg.plus(1)))
                .and_then(|&it| graph.known_pair([value, it]));
            if let Some(pair) = pair {
                self.scalars.pop_first();
                graph.push(Work::Commit(reg, true), &[pair], Class::Effect);
            } else if live.contains(reg) {
                graph.push(Work::Commit(reg, false), &[value], Class::Effect);
            }
        }
        for &(op, lane, value) in &self.lanes {
            graph.push(Work::WriteLane(op.dst), &[value, lane], Class::Effect);
        }
    }

    /// A scalar register.
    pub(super) fn sgpr(&mut self, reg: Reg) -> Id {
        let is_exec = reg.overlaps(1, Reg::EXEC, self.waves.halves as u16);
        match self.scalars.get(&reg) {
            Some(&value) => value,
            None if reg.overlaps(1, Reg::ZERO, 4) => self.graph().number(0),
            None if is_exec && self.waves.are_whole => self.graph().number(u32::MAX.into()),
            None => {
                self.inputs.set(reg, 1, true);
                self.graph().value(Work::Sgpr(reg), &[], Class::Word)
            }
        }
    }

    /// One word of a scalar source.
    pub(super) fn word(&mut self, source: &Source, word: usize) -> Id {
        let value = self.sgpr(source.reg.plus(word));
        let constant = if word < 2 { source.constant_word(word) } else { 0 };
        self.graph().with(Alu::Xor, false, value, constant.into())
    }

    pub(super) fn pair(&mut self, source: &Source) -> Id {
        let words = [0, 1].map(|word| self.word(source, word));
        self.joined(words)
    }

    pub(super) fn joined(&self, words: [Id; 2]) -> Id {
        let mut graph = self.graph();
        if let [Work::Sgpr(reg), Work::Sgpr(next)] = words.map(|word| graph[word].work)
            && next == reg.plus(1)
        {
            let pair = graph.value(Work::Sgpr(reg), &[], Class::Pair);
            return graph.note_pair(words, pair);
        }
        graph.join(words)
    }

    pub(super) fn scalar(&mut self, source: &Source, wide: bool) -> Id {
        if wide { self.pair(source) } else { self.word(source, 0) }
    }

    /// A scalar with a bit for each lane.
    pub(super) fn mask(&mut self, source: &Source) -> Id {
        self.scalar(source, self.waves.halves == 2)
    }

    pub(super) fn set_scalar(&mut self, reg: Reg, value: Id, wide: bool) {
        let words = if wide { self.graph().split(value) } else { [value; 2] };
        for (word, value) in words.into_iter().enumerate().take(1 + usize::from(wide)) {
            self.scalars.insert(reg.plus(word), value);
        }
    }

    /// One word of any source, in each lane.
    pub(super) fn vector(&mut self, source: &Source, word: usize) -> Traced<'a> {
        let reg = source.reg.plus(word);
        let value = match self.vectors.get(&reg) {
            Some(&value) => value,
            None if reg == Reg::LANE => self.tracer.leaf(Work::Ramp(1)),
            None if source.reg.is_vector() => {
                self.inputs.set(reg, 1, true);
                self.tracer.leaf(Work::Home(reg))
            }
            None => self.tracer.uniform(self.sgpr(reg)),
        };
        value ^ Traced::splat(if word < 2 { source.constant_word(word) } else { 0 })
    }

    pub(super) fn wide(&mut self, source: &Source) -> Wide<Traced<'a>> {
        [0, 1].map(|word| self.vector(source, word))
    }

    pub(super) fn set_vectors(&mut self, first: Reg, values: &[Traced<'a>]) {
        for (word, &value) in values.iter().enumerate().filter(|_| first.is_vector()) {
            self.vectors.insert(first.plus(word), value);
        }
    }

    /// A scalar lane mask as a comparison's result.
    fn bits_of(&mut self, mask: Id) -> Traced<'a> {
        let (wide, avx512) = (self.waves.halves == 2, self.tracer.avx512());
        let constant = self.graph().constant(mask, wide);
        let (work, stage, inputs) = {
            let node = &self.graph()[mask];
            (node.work, node.stage, node.inputs.clone())
        };
        let value = match (self.masks.get(&mask), constant, work) {
            (Some(&value), ..) => return value,
            (_, Some(0), _) => Traced::splat(0),
            (_, Some(bits), _) if bits.count_ones() as usize == 32 * self.waves.halves => {
                Traced::splat(!0)
            }
            // These would have to wait for a loop's end.
            (.., Work::Alu(alu @ (Alu::And | Alu::AndNot | Alu::Or | Alu::Xor))) if stage > 0 => {
                combined(alu, self.bits_of(inputs[0]), self.bits_of(inputs[1]))
            }
            _ => {
                let class = if avx512 { Class::Mask } else { Class::Vector };
                let bits =
                    Traced::Node(self.tracer, self.graph().value(Work::Bits, &[mask], class));
                let own = self.tracer.row(|lane| 1 << lane);
                if avx512 { bits } else { (bits & own).eq(own) }
            }
        };
        self.masks.insert(mask, value);
        value
    }

    /// A comparison's result as a scalar, with the bits of inactive lanes clear.
    pub(super) fn flags(&mut self, value: Traced<'a>) -> Id {
        let (wide, mask) = (self.waves.halves == 2, self.tracer.mask(value));
        let varies = self.graph()[mask].varies;
        let flags = if varies {
            self.graph().value(Work::Flags, &[mask], if wide { Class::Pair } else { Class::Word })
        } else {
            let (vector, mut graph) = (self.tracer.vector(value), self.graph());
            let word = graph.lane_value(vector, self.exec_bits);
            let bits = graph.extend(word, true);
            graph.alu(Alu::And, wide, bits, self.exec_bits)
        };
        self.masks.insert(flags, value);
        flags
    }

    /// Checks that a vector is zero in the active lanes. Returns from which stage that is known.
    pub(super) fn expect(&mut self, violations: Traced<'a>) -> usize {
        let violations = violations & self.exec;
        if let Traced::Constant(0) = violations {
            return 0;
        }
        let (violations, mut graph) = (self.tracer.vector(violations), self.graph());
        let check = graph.value(Work::Expect, &[violations], Class::Effect);
        graph.ready(check)
    }

    fn compute(&mut self, op: &Op, shape: &Shape, trace: Trace, live: &Registers) {
        let mut sources = [[Traced::splat(0); 2]; 4];
        for ((words, source), kind) in sources.iter_mut().zip(&op.src).zip(shape.sources) {
            *words = match kind {
                Type::Bit => {
                    let mask = self.mask(source);
                    [self.bits_of(mask); 2]
                }
                _ if kind.is_wide() => self.wide(source),
                _ => [self.vector(source, 0); 2],
            };
        }
        let values = self.tabulated(op, &sources).unwrap_or_else(|| trace(&sources));
        if shape.guarded {
            self.expect(values[3]);
        }
        self.set_vectors(op.dst, &values[..shape.result.words().into()]);
        if shape.flag && live.any(op.mask, self.waves.halves) {
            let flags = self.flags(values[2] ^ Traced::splat(op.inversion));
            self.set_scalar(op.mask, flags, self.waves.halves == 2);
        }
    }
}

pub(super) fn combined<'a>(alu: Alu, a: Traced<'a>, b: Traced<'a>) -> Traced<'a> {
    match alu {
        Alu::And => a & b,
        Alu::Or => a | b,
        Alu::Xor => a ^ b,
        _ => a & b.not(),
    }
}

/// Whether a load surely reads nothing that a store before it wrote.
fn is_apart(&(store, space, is_current): &(&Op, Space, bool), load: &Op) -> bool {
    let bytes = |op: &Op| (op.access.offset, op.access.offset + i32::from(op.access.size));
    let ((start, end), (other_start, other_end)) = (bytes(store), bytes(load));
    (space, is_current) == (Space::Private, true)
        && store.has_address_of(load)
        && (end <= other_start || other_end <= start)
}
