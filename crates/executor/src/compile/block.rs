//! Lays out a block's code: its segments, and the ways from each to the next.

use std::cell::RefCell;

use super::emit::{self, Waves, control};
use super::live::Future;
use super::segment::Segment;
use super::step::Step;
use crate::ir::graph::Graph;
use crate::op::profile::Seen;
use crate::op::{Handler, Kind, Op};
use crate::x86::assembler::{Assembler, Section};

pub(super) struct Block<'a> {
    ops: &'a [Op],
    handlers: &'a [Handler],
    steps: Vec<Step<'a>>,
    futures: Vec<Future>,
    halves: usize,
    /// Whether there is code for waves that have not been seen yet, too.
    is_complete: bool,
}

impl<'a> Block<'a> {
    /// `handlers` are the interpreter's. If it `is_last`, the block will not be compiled again.
    pub(super) fn new(
        ops: &'a [Op],
        handlers: &'a [Handler],
        futures: Vec<Future>,
        halves: usize,
        is_last: bool,
    ) -> Self {
        let is_complete = is_last || ops.iter().all(|op| op.profile.bits() == 0);
        Self {
            ops,
            handlers,
            steps: Step::all(ops, halves, !is_complete),
            futures,
            halves,
            is_complete,
        }
    }

    /// The code, and where each operation enters it. A segment has at most `length` operations.
    pub(super) fn compile(
        &self,
        avx512: bool,
        length: usize,
    ) -> Option<(Vec<u8>, Vec<Option<usize>>)> {
        let (mut asm, graph) = (Assembler::new(avx512), RefCell::new(Graph::new(avx512)));
        let labels: Vec<_> = self.ops.iter().map(|_| asm.label()).collect();
        let (mut entries, mut index, mut is_running) = (vec![None; self.ops.len()], 0, false);
        while let Some(op) = self.ops.get(index) {
            let (handler, step) = (self.handlers[index], &self.steps[index]);
            let was_running = std::mem::replace(&mut is_running, true) || step.is_join;
            entries[index] = Some(asm.offset());
            asm.bind(labels[index]);
            match op.kind {
                _ if step.op.is_some() => {
                    (index, is_running) = self.segment(&mut asm, &graph, index, index + length)?;
                    continue;
                }
                Kind::Branch(taken) => {
                    control::branch(&mut asm, (self.ops, &labels), (op, handler), taken)
                }
                Kind::Poll => control::poll(&mut asm),
                Kind::Fence => control::fence(&mut asm),
                _ => {
                    if was_running {
                        control::interpret(&mut asm, op, handler);
                    }
                    (entries[index], is_running) = (None, false);
                }
            }
            index += step.count;
        }
        Some((asm.finish(), entries))
    }

    /// The steps from `first` on that a segment might have.
    fn run_of_steps(&self, first: usize, limit: usize) -> impl Iterator<Item = (usize, &Step<'a>)> {
        let next = |&index: &usize| {
            Some(index + self.steps[index].count).filter(|&it| it < self.steps.len())
        };
        let steps =
            std::iter::successors(Some(first), next).map(|index| (index, &self.steps[index]));
        steps.take_while(move |(index, step)| {
            *index < limit && step.op.is_some() && (*index == first || !step.is_join)
        })
    }

    /// Emits the segment that begins at `first`. Returns where it ends, and whether control goes on there.
    fn segment(
        &self,
        asm: &mut Assembler,
        graph: &RefCell<Graph>,
        first: usize,
        limit: usize,
    ) -> Option<(usize, bool)> {
        let (op, handler, halves) = (&self.ops[first], self.handlers[first], self.halves);
        let [some, none, missed, done] = [(); 4].map(|()| asm.label());
        let found =
            self.run_of_steps(first, limit).find(|(_, it)| it.has_lanes() || it.writes_exec());
        let lanes =
            found.filter(|(_, it)| it.has_lanes()).map(|(index, _)| &self.ops[index].profile);
        let is_seen = |seen| lanes.is_some_and(|it| self.is_complete || it.has(seen));
        let (mut end, [whole, part]) = (limit, [Seen::Whole, Seen::Part].map(is_seen));
        let version = |asm: &mut Assembler, are_whole, limit| {
            let waves = Waves { halves, are_whole };
            let segment = Segment::new(graph, &self.steps, &self.futures, waves);
            let (end, schedule) = segment.trace(first, limit, whole && !part);
            emit::emit(asm, &graph.borrow(), &schedule, waves, missed).then_some(end)
        };
        if whole {
            control::require_whole(asm, halves, some);
            end = version(asm, true, limit)?;
            asm.section = Section::Warm;
        } else if part {
            control::refuse_whole(asm, halves, missed);
        }
        asm.bind(some);
        if lanes.is_some() {
            control::require_any(asm, halves, none);
        }
        if part || lanes.is_none() {
            end = version(asm, false, end).filter(|&it| !whole || it == end)?;
        } else {
            asm.jump(missed);
        }
        if whole {
            asm.jump(done);
            asm.section = Section::Hot;
        }
        asm.bind(done);
        asm.aside(none, |asm| control::interpret(asm, op, handler));
        asm.aside(missed, |asm| control::miss(asm, self.ops, op, handler));
        if lanes.is_some() && !whole && !part {
            let last =
                self.run_of_steps(first, limit).take_while(|(_, it)| !it.writes_exec()).last();
            return Some((last.map_or(first + 1, |(index, step)| index + step.count), false));
        }
        // A barrier that the segment has put off is at its end.
        let barrier = (first..end).find(|&index| matches!(self.ops[index].kind, Kind::Barrier));
        if let Some(barrier) = barrier {
            control::interpret(asm, &self.ops[end - 1], self.handlers[barrier]);
        }
        Some((end, barrier.is_none()))
    }
}
