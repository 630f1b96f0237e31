//! Checks the addresses of a wave's access, and turns them into the host's.
//!
//! Where the lanes go up evenly, one comparison of vectors shows that, and the first lane and the last
//! stand for all. Otherwise the greatest index is held against a limit. Accesses that differ only in
//! their constant offsets share their checks.

use std::mem::offset_of;
use std::ops::Range;

use super::address::{self, Indexed};
use super::segment::Segment;
use crate::Space;
use crate::ir::graph::{Class, Id, Layout, Test, Work};
use crate::ir::trace::Traced;
use crate::op::Op;
use crate::op::access::Direction;
use crate::op::context::Context;
use crate::state::memory::{Memory, Window};
use crate::value::alu::Alu;
use crate::value::lanes::{Lanes, Wide, wide_add};
use crate::x86::opcodes::BROADCAST;

/// What is taken for granted of how the lanes lie.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Plan {
    /// So many bytes apart throughout the wave.
    Linear(i32),
    /// Likewise within each host vector.
    Strided(i32),
    Scattered,
}

/// An address that has been checked, with the bytes around it.
#[derive(Clone)]
pub(super) struct Located<'a> {
    /// The nodes of the address, and for what it was checked.
    pub(super) key: ([Id; 3], Space, Direction, Option<Plan>),
    /// The constant offsets that may be added. `pointer` is for the first.
    pub(super) bytes: Range<i32>,
    pub(super) places: Places<'a>,
}

#[derive(Clone, Copy)]
pub(super) struct Places<'a> {
    pub(super) pointer: Id,
    pub(super) index: Option<Traced<'a>>,
    pub(super) layout: Layout,
    /// From which stage they can be relied on.
    pub(super) stage: usize,
}

/// A window as scalars, and how many of its bytes each lane needs.
#[derive(Clone, Copy)]
pub(super) struct Bounds {
    pub(super) start: Id,
    pub(super) host: Id,
    pub(super) room: Id,
    pub(super) extent: u64,
}

impl<'a> Segment<'a> {
    pub(super) fn bounds(&self, op: &Op, space: Space, extent: usize) -> Bounds {
        let window = offset_of!(Context, memory) + Memory::window_offset(space, op.access.site);
        let room =
            offset_of!(Window, room) + 8 * usize::from(op.access.direction != Direction::Load);
        let [start, host, room] = [offset_of!(Window, start), offset_of!(Window, host), room]
            .map(|field| self.graph().value(Work::Field(window + field), &[], Class::Pair));
        let start = if space == Space::Global { start } else { self.graph().number(0) };
        Bounds { start, host, room, extent: extent as u64 }
    }

    /// The constant offsets of the bytes that this access reaches, and those after it from the same
    /// address. They follow with no branch between, so no check is stricter than it need be.
    pub(super) fn neighbourhood(&self, op: &Op, space: Space) -> Range<i32> {
        let bytes = |op: &Op| op.access.offset..op.access.offset + op.access.extent() as i32;
        let (mut all, mut position) = (bytes(op), self.position);
        while let Some(step) = self.steps.get(position).filter(|_| position < self.position + 64)
            && let Some(other) = step.op
        {
            if (step.space, other.access.direction) == (space, op.access.direction)
                && other.has_address_of(op)
                && (other.access.offset - op.access.offset) % 4 == 0
            {
                all = all.start.min(bytes(other).start)..all.end.max(bytes(other).end);
            }
            if step.moves_address(op) || step.writes_exec() {
                break;
            }
            position += step.count;
        }
        all
    }

    /// What was found for this key before, if it covers these bytes.
    pub(super) fn recall(
        &self,
        key: ([Id; 3], Space, Direction, Option<Plan>),
        bytes: Range<i32>,
    ) -> Option<Located<'a>> {
        let covers = |it: &Range<i32>| {
            it.start <= bytes.start && bytes.end <= it.end && (bytes.start - it.start) % 4 == 0
        };
        self.located.iter().find(|it| it.key == key && covers(&it.bytes)).cloned()
    }

    /// For a scalar load: the pointer, the offset that it is for, and from which stage it holds.
    pub(super) fn locate_scalar(
        &mut self,
        op: &Op,
        address: Id,
        offset: i32,
        bytes: Range<i32>,
    ) -> (Id, i32, usize) {
        let key = ([address; 3], Space::Global, Direction::Load, None);
        let found =
            self.recall(key, offset..offset + i32::from(op.access.size)).unwrap_or_else(|| {
                let bounds = self.bounds(op, Space::Global, bytes.len());
                let first = self.graph().with(Alu::Add, true, address, bytes.start as u64);
                let zero = self.graph().number(0);
                let (pointer, stage) = self.span(bounds, first, zero);
                let places = Places { pointer, index: None, layout: Layout::Linear(0), stage };
                self.located.push_mut(Located { key, bytes, places }).clone()
            });
        (found.places.pointer, found.bytes.start, found.places.stage)
    }

    /// Checks the bytes of lanes from the address `lowest` to `distance` above it, which is far less
    /// than 4 GiB. Returns where the first lie on the host, and from which stage.
    pub(super) fn span(&mut self, bounds: Bounds, lowest: Id, distance: Id) -> (Id, usize) {
        let mut graph = self.graph();
        let offset = graph.alu(Alu::Sub, true, lowest, bounds.start);
        let size = graph.with(Alu::Add, true, distance, bounds.extent);
        // An offset from before the window wraps around to beyond it.
        let end = graph.value(Work::Within, &[offset, size, bounds.room], Class::Pair);
        let after = graph.alu(Alu::Add, true, end, bounds.host);
        (graph.alu(Alu::Sub, true, after, size), graph.ready(end))
    }

    /// The lowest active lane, and how far above it the highest is.
    fn active_lanes(&mut self) -> (Id, Id) {
        let (first, mut graph) = (self.first_lane(self.exec_bits), self.graph());
        let last = match self.waves.are_whole {
            true => graph.number(32 * self.waves.halves as u64 - 1),
            false => graph.value(Work::HighestBit, &[self.exec_bits], Class::Word),
        };
        let count = graph.alu(Alu::Sub, false, last, first);
        (first, graph.extend(count, false))
    }

    /// Checks that a vector goes up by `stride` from lane to lane, and returns its first active word.
    pub(super) fn first_of_ramp(&mut self, vector: Traced<'a>, stride: i32) -> Id {
        let (vector, (first, _)) = (self.tracer.vector(vector), self.active_lanes());
        let mut graph = self.graph();
        let value = graph.lane_value(vector, first);
        let (root, stride) = address::root(&graph, vector, stride);
        let (word, before) =
            (graph.lane_value(root, first), graph.with(Alu::Multiply, false, first, stride as u64));
        let start = graph.alu(Alu::Sub, false, word, before);
        let is_plain = match graph[root].work {
            Work::Ramp(step) => step == stride as u32,
            _ => !graph[root].varies && stride == 0,
        };
        drop(graph);
        if !is_plain {
            let ramp = if stride == 0 {
                Traced::splat(0)
            } else {
                self.tracer.leaf(Work::Ramp(stride as u32))
            };
            self.expect(self.tracer.value(root) ^ (self.tracer.uniform(start) + ramp));
        }
        value
    }

    /// An address of 64 bits in each lane.
    pub(super) fn locate_wide(
        &mut self,
        bounds: Bounds,
        address: Wide<Traced<'a>>,
        offset: i32,
        plan: Plan,
    ) -> Places<'a> {
        let found = address::indexed(self.tracer, address).or_else(|| {
            let Plan::Linear(_) = plan else { return None };
            let (high, zero) = (self.first_of_ramp(address[1], 0), self.graph().number(0));
            let base = self.graph().join([zero, high]);
            Some(Indexed { base, index: address[0], signed: false, shift: 0 })
        });
        if let Some(found) = found {
            let base = self.graph().with(Alu::Add, true, found.base, offset as u64);
            return self.locate(bounds, Indexed { base, ..found }, plan, self.exec);
        }
        let mut graph = self.graph();
        let (offset, zero) = (graph.number(offset as u64), graph.number(0));
        let addend = graph.alu(Alu::Sub, true, offset, bounds.start);
        let words = graph.split(addend);
        drop(graph);
        let [index, beyond] = wide_add(address, words.map(|word| self.tracer.uniform(word)));
        self.expect(beyond);
        let within = Indexed { base: zero, index, signed: false, shift: 0 };
        self.locate(Bounds { start: zero, ..bounds }, within, plan, self.exec)
    }

    /// Only the `active` lanes are checked. If they are not those of EXEC, the plan must be to scatter.
    pub(super) fn locate(
        &mut self,
        bounds: Bounds,
        address: Indexed<'a>,
        plan: Plan,
        active: Traced<'a>,
    ) -> Places<'a> {
        let is_whole = |stride: i32| stride >> address.shift << address.shift == stride;
        match plan {
            Plan::Linear(stride) if is_whole(stride) => self.locate_linear(bounds, address, stride),
            Plan::Strided(stride) if is_whole(stride) => {
                let index = self.tracer.vector(address.index);
                let (root, step) = address::root(&self.graph(), index, stride >> address.shift);
                let root = self.tracer.value(root);
                let first = self.tracer.with(BROADCAST, None, [root]);
                let steps = self.tracer.row(|lane| lane.wrapping_mul(step as u32));
                let stage =
                    self.expect((root - first) ^ if step == 0 { Traced::splat(0) } else { steps });
                let (places, scale) = self.locate_each(bounds, address, active);
                Places {
                    layout: Layout::Strided { stride, scale },
                    stage: stage.max(places.stage),
                    ..places
                }
            }
            _ => self.locate_each(bounds, address, active).0,
        }
    }

    fn locate_linear(&mut self, bounds: Bounds, address: Indexed<'a>, stride: i32) -> Places<'a> {
        let step = stride >> address.shift;
        let (word, (lane, count)) = (self.first_of_ramp(address.index, step), self.active_lanes());
        let mut graph = self.graph();
        let index = graph.extend(word, address.signed);
        // Below 4 GiB, an index that wraps around leaves the window anyway.
        if step != 0 && graph.constant(bounds.start, true) != Some(0) {
            let [least, most] = address.limits();
            let distance = graph.with(Alu::Multiply, true, count, step as u64);
            let limit = graph.number(if step > 0 { most } else { least });
            let limit = graph.alu(Alu::Sub, true, limit, distance);
            let operands = if step > 0 { [limit, index] } else { [index, limit] };
            graph.require(Test::new(Alu::LessSigned, true).not(), operands);
        }
        let scaled = graph.with(Alu::ShiftLeft, true, index, address.shift.into());
        let first = graph.alu(Alu::Add, true, scaled, address.base);
        let distance = graph.with(Alu::Multiply, true, count, stride.unsigned_abs().into());
        let below = if stride < 0 { distance } else { graph.number(0) };
        let lowest = graph.alu(Alu::Sub, true, first, below);
        let lane = graph.extend(lane, false);
        let before = graph.with(Alu::Multiply, true, lane, stride as u64);
        drop(graph);
        let (pointer, stage) = self.span(bounds, lowest, distance);
        let pointer = self.graph().alu(Alu::Add, true, pointer, below);
        let pointer = self.graph().alu(Alu::Sub, true, pointer, before);
        Places { pointer, index: None, layout: Layout::Linear(stride), stage }
    }

    /// It also returns how far the index must be shifted. Other lanes than the active get a safe one.
    fn locate_each(
        &mut self,
        bounds: Bounds,
        address: Indexed<'a>,
        active: Traced<'a>,
    ) -> (Places<'a>, u8) {
        let (mut graph, shift) = (self.graph(), u64::from(address.shift));
        // The lowest index that leads into the window, and how many more do. A word must hold them all.
        let (origin, zero) =
            (graph.alu(Alu::Sub, true, address.base, bounds.start), graph.number(0));
        let below = graph.with(Alu::ShiftRightSigned, true, origin, shift);
        let lowest = graph.alu(Alu::Sub, true, zero, below);
        let (lowest, offset) = if address.signed {
            (lowest, graph.with(Alu::And, true, origin, (1 << shift) - 1))
        } else {
            let lowest = graph.extreme(false, lowest, zero);
            let skipped = graph.with(Alu::ShiftLeft, true, lowest, shift);
            (lowest, graph.alu(Alu::Add, true, skipped, origin))
        };
        let last = graph.with(Alu::Sub, true, bounds.room, bounds.extent);
        let bytes = graph.alu(Alu::Sub, true, last, offset);
        let limit = graph.with(Alu::ShiftRightSigned, true, bytes, shift);
        let stage = if graph.constant(lowest, true) == Some(0) {
            graph.require(Test::new(Alu::LessSigned, true).not(), [limit, zero])
        } else {
            let above_least = graph.with(Alu::Sub, true, lowest, address.limits()[0]);
            let words = graph.number(u32::MAX.into());
            let check = graph.value(Work::Within, &[above_least, limit, words], Class::Pair);
            graph.ready(check)
        };
        let pointer = graph.alu(Alu::Add, true, offset, bounds.host);
        drop(graph);
        let index = (address.index - self.tracer.uniform(lowest)) & active;
        let inputs = [index, self.tracer.uniform(limit)].map(|it| self.tracer.vector(it));
        let check = self.graph().value(Work::Bound, &inputs, Class::Effect);
        let (stage, scale) = (stage.max(self.graph().ready(check)), address.shift.min(3));
        let index = Some(index.shl(Traced::splat(address.shift - scale)));
        (
            Places { pointer, index, layout: Layout::Scattered { scale: scale as u8 }, stage },
            scale as u8,
        )
    }
}
