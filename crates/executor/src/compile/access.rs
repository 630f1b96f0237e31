//! Accesses to global memory, LDS and scratch as nodes.

use super::address::Indexed;
use super::locate::{Bounds, Located, Places, Plan};
use super::segment::Segment;
use crate::ir::graph::{Class, Id, Layout, Test, Transfer, Work};
use crate::ir::trace::Traced;
use crate::op::Op;
use crate::op::access::{Addressing, Direction, ScalarTerm};
use crate::op::profile::Seen;
use crate::state::memory::PADDING;
use crate::state::resource::{Condition, Resource};
use crate::state::wave::Reg;
use crate::value::alu::Alu;
use crate::value::lanes::{Lanes, Row};
use crate::x86::opcodes::*;
use crate::{PRIVATE_APERTURE, SHARED_APERTURE, Space};

/// How many lanes ahead a stream of accesses is prefetched.
const AHEAD: i32 = 256;

impl<'a> Segment<'a> {
    pub(super) fn access(&mut self, op: &Op, space: Space) {
        let (access, mut active) = (op.access, self.exec);
        // Another thread may add to the profile meanwhile, so each part is read once.
        let is_clipped = op.profile.has(Seen::Clipped);
        let plan = if is_clipped { Plan::Scattered } else { self.plan(op, space) };
        let (places, offset) = match access.addressing {
            Addressing::Buffer(first, generation) if space == Space::Global => {
                self.require_descriptor(first, &Resource::raw(generation));
                (self.locate_in_buffer(op, first, plan, is_clipped.then_some(&mut active)), 0)
            }
            _ => {
                let found = self.locate_shared(op, space, plan);
                (found.places, access.offset - found.bytes.start)
            }
        };
        let (pointer, displacement) = self.graph().displaced(places.pointer);
        let places = Places { pointer, ..places };
        // In scratch a lane's next word is in the next row.
        let pitch = if space == Space::Private { size_of::<Row>() as i32 } else { 4 };
        let transfer = Transfer {
            space,
            layout: places.layout,
            offset: displacement + offset / 4 * pitch,
            size: access.size,
        };
        if access.direction != Direction::Load {
            let data: Vec<_> =
                (0..access.words()).map(|word| self.vector(&op.src[2], word)).collect();
            let together = if space == Space::Private { 1 } else { data.len() };
            for (index, data) in (0..).zip(data.chunks(together)) {
                let size = access.size.min(4 * together as u8);
                let transfer =
                    Transfer { offset: transfer.offset + index * pitch, size, ..transfer };
                self.store(transfer, places, active, data, access.alu.unwrap_or(Alu::Move));
            }
            return;
        }
        let is_each_apart =
            space == Space::Private || matches!(places.layout.stride(), Some(0 | 4));
        let size = if is_each_apart { access.size.min(4) } else { access.element_size() as u8 };
        let (first, mut words) = (self.graph().nodes.len(), Vec::new());
        while words.len() < access.words() {
            let gap = access.gap_before(words.len(), access.words()) as i32;
            let offset = transfer.offset + pitch * words.len() as i32 + gap;
            words.extend(self.load(Transfer { offset, size, ..transfer }, places));
        }
        if size < 4 && (access.signed || places.layout.stride() == Some(0)) {
            words[0] = access.extend(words[0]);
        }
        self.graph().nodes[first..].iter_mut().for_each(|node| node.is_lazy = true);
        if is_clipped {
            words.iter_mut().for_each(|word| *word = *word & active);
        }
        self.set_vectors(op.dst, &words);
    }

    fn plan(&self, op: &Op, space: Space) -> Plan {
        let (profile, size) = (&op.profile, op.access.element_size() as i32);
        let is_load = op.access.direction == Direction::Load;
        let stride = profile.stride().unwrap_or(if space == Space::Private { 0 } else { size });
        let is_even =
            !profile.has(if self.waves.are_whole { Seen::Uneven } else { Seen::UnevenInPart });
        // Whole vectors move, so inactive lanes must be left out or else fall into the padding.
        let is_harmless = self.waves.are_whole
            || stride == 4 && (size == 4 || is_load && size > 4)
            || is_load
                && (stride == 0
                    || space == Space::Lds && 16 * stride.unsigned_abs() as usize <= PADDING);
        match space {
            _ if op.access.direction == Direction::Atomic => Plan::Scattered,
            Space::Private if is_even && stride == 0 && size >= 4 => Plan::Linear(0),
            Space::Private => Plan::Scattered,
            _ if is_even && is_harmless => Plan::Linear(stride),
            _ if self.waves.are_whole && !profile.has(Seen::Scattered) => Plan::Strided(stride),
            _ => Plan::Scattered,
        }
    }

    /// Checks an address, unless that was done for an earlier access.
    fn locate_shared(&mut self, op: &Op, space: Space, plan: Plan) -> Located<'a> {
        let (access, [own, scalar, ..]) = (op.access, &op.src);
        let low = self.vector(own, 0);
        let high = if access.addressing.is_wide() { self.vector(own, 1) } else { Traced::splat(0) };
        let term = match access.addressing.scalar_term(self.waves.halves) {
            ScalarTerm::None => self.graph().number(0),
            ScalarTerm::Base => self.pair(scalar),
            ScalarTerm::Offset { shift } => {
                let word = self.word(scalar, 0);
                self.graph().with(Alu::ShiftRight, false, word, shift.into())
            }
        };
        if let Some(first) = access.addressing.resource() {
            self.require_descriptor(first, &Resource::PRIVATE);
        } else if access.addressing == Addressing::Flat && space != Space::Global {
            let aperture = if space == Space::Lds { SHARED_APERTURE } else { PRIVATE_APERTURE };
            self.expect(high ^ Traced::splat((aperture >> 32) as u32));
        }
        let nodes = [self.tracer.vector(low), self.tracer.vector(high), term];
        let key = (nodes, space, access.direction, Some(plan));
        let local = |this: &mut Self, offset: i32| {
            low + this.tracer.uniform(term) + Traced::splat(offset as u32)
        };
        // What is read or changed in one piece must lie in one word.
        let alignment = match (access.direction, plan) {
            (Direction::Atomic, _) => 4,
            (_, Plan::Scattered) if space == Space::Private => access.size.min(4),
            _ => 1,
        };
        let address = local(self, access.offset);
        self.expect(address.masked(u32::from(alignment) - 1));
        if let Some(found) = self.recall(key, access.offset..access.offset + access.extent() as i32)
        {
            return found;
        }
        let bytes = self.neighbourhood(op, space);
        let bounds = self.bounds(op, space, bytes.len());
        let places = match (space, access.addressing) {
            (Space::Global, Addressing::Based) => {
                let base = self.graph().with(Alu::Add, true, term, bytes.start as u64);
                self.locate(bounds, unsigned(base, low), plan, self.exec)
            }
            (Space::Global, _) => self.locate_wide(bounds, [low, high], bytes.start, plan),
            (Space::Lds, _) => {
                let address = unsigned(bounds.start, local(self, bytes.start));
                self.locate(bounds, address, plan, self.exec)
            }
            (Space::Private, _) => {
                let address = local(self, bytes.start);
                self.locate_private(bounds, address, plan)
            }
        };
        if self.located.iter().all(|it| it.key.0 != nodes) {
            self.prefetch(space, places, bytes.len());
        }
        self.located.push_mut(Located { key, bytes, places }).clone()
    }

    fn require_descriptor(&mut self, first: Reg, conditions: &[Condition]) {
        for &Condition { word, mask, bits, is_equal } in conditions {
            let (word, mut graph) = (self.sgpr(first.plus(word)), self.graph());
            let operands =
                [graph.with(Alu::And, false, word, mask.into()), graph.number(bits.into())];
            let test = Test::new(Alu::Equal, false);
            graph.require(if is_equal { test } else { test.not() }, operands);
        }
    }

    /// In a plain range of bytes. It takes the lanes that are out of range from `clipped`, if there is
    /// that, and else checks that none is.
    fn locate_in_buffer(
        &mut self,
        op: &Op,
        first: Reg,
        plan: Plan,
        clipped: Option<&mut Traced<'a>>,
    ) -> Places<'a> {
        let [low, high, records] = [0, 1, 2].map(|word| self.sgpr(first.plus(word)));
        let index = self.vector(&op.src[0], 0) + Traced::splat(op.access.offset as u32);
        let (scalar, size) = (self.word(&op.src[1], 0), op.access.size);
        let mut bounds = self.bounds(op, Space::Global, size.into());
        let mut graph = self.graph();
        let high = graph.with(Alu::And, false, high, 0xffff);
        let (base, zero) = (graph.join([low, high]), graph.number(0));
        let [scalar, records] = [scalar, records].map(|word| graph.extend(word, false));
        let (base, left) =
            (graph.alu(Alu::Add, true, base, scalar), graph.alu(Alu::Sub, true, records, scalar));
        let mut active = self.exec;
        if let Some(clipped) = clipped {
            let left = graph.extreme(false, left, zero);
            drop(graph);
            let left = self.tracer.uniform(left);
            let begins = index.lt_unsigned(left);
            self.expect(begins & (left - index).lt_unsigned(Traced::splat(size.into())));
            active = active & begins;
            *clipped = active;
        } else {
            let origin = graph.alu(Alu::Sub, true, base, bounds.start);
            let end = graph.alu(Alu::Add, true, origin, left);
            let room = graph.extreme(true, bounds.room, end);
            bounds.room = graph.extreme(false, room, zero);
            drop(graph);
        }
        let places = self.locate(bounds, unsigned(base, index), plan, active);
        self.prefetch(Space::Global, places, size.into());
        places
    }

    /// Scratch has a row of 32 lanes for each word, and then the same for the second half.
    fn locate_private(&mut self, bounds: Bounds, address: Traced<'a>, plan: Plan) -> Places<'a> {
        let pitch = self.graph().with(Alu::Sub, true, bounds.room, 4);
        if plan == Plan::Scattered {
            let places = self.locate(bounds, unsigned(bounds.start, address), plan, self.exec);
            let (address, lane) =
                (places.index.unwrap_or(address), self.tracer.leaf(Work::Ramp(1)));
            let half =
                lane.masked(32 * (self.waves.halves as u32 - 1)).mul(self.tracer.uniform(pitch));
            let row = address.masked(!3).shl(Traced::splat(5)) + half;
            let index = row + address.masked(3) + self.tracer.leaf(Work::Ramp(4));
            return Places { index: Some(index), ..places };
        }
        let (word, mut graph) = (self.first_of_ramp(address, 0), self.graph());
        let (address, zero) = (graph.extend(word, false), graph.number(0));
        let rest = graph.with(Alu::And, false, address, 3);
        let stage = graph.require(Test::new(Alu::Equal, false), [rest, zero]);
        let row = graph.with(Alu::ShiftLeft, true, address, 5);
        let pointer = graph.alu(Alu::Add, true, row, bounds.host);
        drop(graph);
        let stage = stage.max(self.span(bounds, address, zero).1);
        match self.waves.halves {
            1 => Places { pointer, index: None, layout: Layout::Linear(4), stage },
            _ => Places {
                pointer,
                index: Some(Traced::Node(self.tracer, pitch)),
                layout: Layout::Rows,
                stage,
            },
        }
    }

    /// Asks for what a later wave will want, if this one's lanes lie together.
    fn prefetch(&mut self, space: Space, places: Places<'a>, extent: usize) {
        let stride = places.layout.stride().filter(|it| (1..=extent.min(64) as i32).contains(it));
        if let Some(stride) = stride.filter(|_| space == Space::Global && self.waves.are_whole) {
            let (pointer, offset) = self.graph().displaced(places.pointer);
            let offset = offset + stride.max(4) * AHEAD;
            let transfer = Transfer { space, layout: places.layout, offset, size: 1 };
            let inputs = self.operands(Places { pointer, ..places }, None);
            self.graph().checked(Work::Prefetch(transfer), &inputs, Class::Effect, places.stage);
        }
    }

    /// The first inputs of a [`Transfer`].
    fn operands(&mut self, places: Places<'a>, lanes: Option<Traced<'a>>) -> Vec<Id> {
        let index = places.index.map_or(places.pointer, |index| match places.layout {
            Layout::Rows => self.tracer.vector(index),
            _ => self.in_row(index),
        });
        vec![places.pointer, index, lanes.map_or(places.pointer, |it| self.tracer.mask(it))]
    }

    /// A node that varies, so that it can be saved in a row.
    pub(super) fn in_row(&mut self, value: Traced<'a>) -> Id {
        let id = self.tracer.vector(value);
        let varies = self.graph()[id].varies;
        if varies { id } else { self.tracer.vector(value + self.tracer.leaf(Work::Ramp(0))) }
    }

    /// The words that each lane gets.
    fn load(&mut self, transfer: Transfer, places: Places<'a>) -> Vec<Traced<'a>> {
        let is_masked = !self.waves.are_whole
            && transfer.space == Space::Global
            && transfer.layout == Layout::Linear(4);
        let (inputs, tracer) = (self.operands(places, is_masked.then_some(self.exec)), self.tracer);
        let piece = |number| {
            let work = Work::Load(transfer, number);
            Traced::Node(tracer, self.graph().checked(work, &inputs, Class::Vector, places.stage))
        };
        match transfer.size {
            ..=4 => vec![piece(0)],
            8 => tracer.split([0, 1].map(piece)).into(),
            size => tracer.transposed([0, 1, 2, 3].map(piece))[..usize::from(size / 4)].into(),
        }
    }

    fn store(
        &mut self,
        transfer: Transfer,
        places: Places<'a>,
        active: Traced<'a>,
        data: &[Traced<'a>],
        alu: Alu,
    ) {
        let (tracer, is_whole) = (self.tracer, matches!(active, Traced::Constant(u32::MAX)));
        let is_scattered = matches!(transfer.layout, Layout::Scattered { .. });
        if is_scattered && (!is_whole || data.len() == 1) {
            let is_exec = tracer.vector(active) == tracer.vector(self.exec);
            let mut inputs = self.operands(places, None);
            inputs[2] = if is_exec { self.exec_bits } else { self.flags(active) };
            for &word in data {
                let (id, mut graph) = (tracer.vector(word), self.graph());
                inputs.push(if graph[id].varies {
                    id
                } else {
                    graph.lane_value(id, self.exec_bits)
                });
            }
            self.graph().checked(
                Work::Scatter(transfer, alu),
                &inputs,
                Class::Effect,
                places.stage,
            );
            return;
        }
        let pieces = match *data {
            [word]
                if transfer.size < 4 && transfer.layout.stride() == Some(transfer.size.into()) =>
            {
                vec![self.packed(word, transfer.size.into())]
            }
            [word] => vec![word],
            [low, high] => tracer.join([low, high]).into(),
            _ => tracer.transposed([data[0], data[1], data[2], data[data.len() - 1]]).into(),
        };
        let mut inputs = self.operands(places, (!is_whole).then_some(active));
        inputs.extend(pieces.into_iter().map(|piece| tracer.vector(piece)));
        self.graph().checked(Work::Store(transfer), &inputs, Class::Effect, places.stage);
    }

    /// The low bytes of all lanes, together at the bottom of a vector.
    fn packed(&self, words: Traced<'a>, size: u32) -> Traced<'a> {
        let bytes =
            |n: u32| if size == 1 { 0x0c08_0400 } else { 0x0504_0100 + n % 2 * 0x0808_0808 };
        let quarters = self.tracer.with(SHUFFLE_BYTES, None, [words, self.tracer.row(bytes)]);
        self.tracer.with(PERMUTE, None, [self.tracer.row(|n| n / size * 4 + n % size), quarters])
    }
}

fn unsigned(base: Id, index: Traced<'_>) -> Indexed<'_> {
    Indexed { base, index, signed: false, shift: 0 }
}
