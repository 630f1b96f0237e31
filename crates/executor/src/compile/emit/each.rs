//! A stage's loop over the wave's lanes, a host vector at a time.

use std::array::from_fn;

use super::registers::{LATER, SPARE, VECTORS};
use super::transfer::Cursor;
use super::{Emitter, WAVE, sgpr};
use crate::ir::graph::{Class, Id, Work};
use crate::ir::interleave::pressure;
use crate::state::wave::{Reg, Wave};
use crate::x86::assembler::{
    Assembler, Binary, Condition, Label, Place, R8, R9, R10, R11, RAX, RCX, RDI, Shift,
};
use crate::x86::opcodes::*;

/// The number of the vector's first lane.
pub(super) const LANE: u8 = R9;
/// What takes the place of the wave's address, so that a row's second half follows its first.
pub(super) const ROWS: u8 = R8;

/// A loop is written out for each vector if that takes at most so many instructions.
const UNROLLED: usize = 64;

#[derive(Default)]
pub(super) struct Loop {
    /// The vector's first lane, if the loop is unrolled.
    pub(super) lane: Option<usize>,
    /// How many lanes further on the current step's vector lies.
    pub(super) ahead: usize,
    /// Where each lane mask is gathered.
    totals: Vec<(Id, Place)>,
    /// The register that gathers what must be zero.
    violations: Option<u8>,
    /// Limits, and the registers that gather the greatest values that they must hold for.
    maxima: Vec<(Id, u8)>,
    /// The registers of accesses, and whether each is set for this vector.
    pub(super) cursors: Vec<(Cursor, u8, bool)>,
    /// That in `rax`, which serves the other accesses.
    pub(super) cursor: Option<Cursor>,
    /// Whether an instruction may read memory in place of the load before it.
    pub(super) folds_loads: bool,
}

/// Ends a loop that began at `top`, in which a register counts the lanes by `step`.
pub(super) fn repeat(asm: &mut Assembler, lane: u8, step: usize, halves: usize, top: Label) {
    asm.immediate(false, Binary::Add, lane, step as i32);
    if halves == 2 {
        if step < 32 {
            asm.test_bits(lane, 31);
            asm.jump_if(Condition::EQUAL.not(), top);
        }
        asm.immediate(true, Binary::Add, ROWS, Wave::HALF_BYTES as i32 - 128);
    }
    asm.immediate(false, Binary::Compare, lane, 32 * halves as i32);
    asm.jump_if(Condition::BELOW, top);
}

impl Emitter<'_> {
    pub(super) fn each(&mut self, steps: &[Id]) {
        let graph = self.graph;
        let mut inputs: Vec<_> = steps.iter().flat_map(|&id| graph[id].inputs.clone()).collect();
        inputs.sort_unstable();
        let has_twins = steps.iter().any(|&id| graph[id].twin_of.is_some());
        let is_unrolled = self.waves.are_whole
            && !has_twins
            && self.cost(steps) * (32 * self.waves.halves / self.asm.lanes()) <= UNROLLED;
        self.begin_loop(steps, &inputs, is_unrolled);
        inputs.dedup();
        let (lanes, size) = (self.asm.lanes(), 32 * self.waves.halves);
        if is_unrolled {
            for lane in (0..size).step_by(lanes) {
                self.current.lane = Some(lane);
                self.one_vector(steps, &inputs);
            }
        } else {
            if size == 64 {
                self.asm.load(true, ROWS, WAVE);
            }
            self.asm.binary(false, Binary::Xor, LANE, LANE);
            let (top, next) = (self.asm.here(), self.asm.label());
            if !self.waves.are_whole {
                let bits = self.part_of(sgpr(Reg::EXEC));
                self.asm.extend(lanes as u8 / 8, false, RAX, bits);
                self.asm.test(false, RAX);
                self.asm.jump_if(Condition::EQUAL, next);
            }
            self.one_vector(steps, &inputs);
            self.asm.bind(next);
            repeat(self.asm, LANE, lanes << usize::from(has_twins), self.waves.halves, top);
        }
        self.end_loop();
    }

    /// About how many instructions the steps take.
    fn cost(&self, steps: &[Id]) -> usize {
        let each = |&id: &Id| match self.graph[id].work {
            Work::Load(it, _) | Work::Store(it) if it.layout.stride() != Some(it.size.into()) => 8,
            Work::Table(_) | Work::Ramp(_) => 0,
            _ => 1 + usize::from(self.schedule.is_saved[id]),
        };
        steps.iter().map(each).sum()
    }

    /// Sets aside the registers that last for the whole loop. `inputs` has one for each use.
    fn begin_loop(&mut self, steps: &[Id], inputs: &[Id], is_unrolled: bool) {
        let graph = self.graph;
        self.current = Loop { lane: is_unrolled.then_some(0), ..Loop::default() };
        for &id in steps {
            match graph[id].work {
                Work::Bits | Work::Load(..) | Work::Store(_) | Work::Prefetch(_) => {
                    let scalars = graph[id].inputs.iter().filter(|&&it| self.file(it) == 0);
                    scalars.collect::<Vec<_>>().into_iter().for_each(|&it| _ = self.memory(it));
                }
                _ => {}
            }
            if self.schedule.is_saved[id] {
                let row =
                    graph[id].twin_of.is_none().then(|| self.reserve(128 * self.waves.halves));
                self.rows[id] = row;
            }
        }
        self.reset_registers();
        let mut general = vec![RDI, R10, R11];
        general.extend((is_unrolled || self.waves.halves == 1).then_some(ROWS));
        general.extend(is_unrolled.then_some(LANE));
        for &id in steps {
            match graph[id].work {
                Work::Flags if graph[id].twin_of.is_none() => {
                    let register = (general.len() > 1).then(|| general.pop()).flatten();
                    let total = register.map_or_else(|| self.reserve(8), Place::from);
                    self.asm.store_immediate(true, total, 0);
                    self.current.totals.push((id, total));
                }
                Work::Expect | Work::Bound if self.current.violations.is_none() => {
                    self.current.violations = Some(self.accumulator())
                }
                _ => {}
            }
            if let (Work::Bound, &[_, limit]) = (graph[id].work, &graph[id].inputs[..])
                && self.current.maxima.len() < 4
                && self.current.maxima.iter().all(|it| it.0 != limit)
            {
                let register = self.accumulator();
                self.current.maxima.push((limit, register));
            }
        }
        self.give_cursors(steps, general);

        // What does not vary stays in the registers that the loop can spare.
        let is_constant =
            |&run: &&[Id]| graph[run[0]].class == Class::Vector && !graph[run[0]].varies;
        let mut constants: Vec<_> = inputs.chunk_by(Id::eq).filter(is_constant).collect();
        let is_broadcast = |id: Id| usize::from(graph[id].work == Work::Uniform);
        constants.sort_by_cached_key(|uses| std::cmp::Reverse(uses.len() + is_broadcast(uses[0])));
        constants.retain(|uses| self.current.maxima.iter().all(|it| it.0 != uses[0]));
        let room = (self.files[VECTORS].usable.count_ones() as usize)
            .saturating_sub(pressure(graph, steps) + 2);
        for uses in constants.into_iter().take(room) {
            let register = self.register(uses[0]);
            self.files[VECTORS].usable &= !(1 << register);
        }
    }

    /// A vector register of zeros that no value gets.
    fn accumulator(&mut self) -> u8 {
        let register = self.files[VECTORS].usable.ilog2() as u8;
        self.files[VECTORS].usable &= !(1 << register);
        self.asm.vector(XOR, register, register, register);
        register
    }

    fn end_loop(&mut self) {
        let Loop { totals, violations, maxima, .. } = std::mem::take(&mut self.current);
        self.reset_registers();
        if let Some(violations) = violations {
            for (limit, greatest) in maxima {
                self.copy(SPARE, limit);
                self.asm.vector(MAX_UNSIGNED, greatest, greatest, SPARE);
                self.asm.vector(XOR, greatest, greatest, SPARE);
                self.asm.vector(OR, violations, violations, greatest);
            }
            self.miss_if_any(violations.into());
        }
        for (id, total) in totals {
            let wide = self.is_wide(id);
            if !self.waves.are_whole {
                self.asm.load(wide, RAX, sgpr(Reg::EXEC));
                self.asm.update(wide, Binary::And, total, RAX);
            }
            match total {
                Place::Register(register) => _ = self.assign(id, register),
                _ => self.values[id].memory = Some((LOAD, total)),
            }
            self.values[id].uses = smallvec::smallvec![LATER];
        }
    }

    /// Where this vector's part of an array lies, whose elements have `1 << scale` bytes.
    pub(super) fn at_lane(&self, start: Place, scale: u8) -> Place {
        match self.current.lane {
            Some(lane) => start.plus((lane << scale) as i32),
            None => start.plus((self.current.ahead << scale) as i32).indexed(LANE, scale),
        }
    }

    /// Likewise for a lane mask.
    fn part_of(&mut self, mask: Place) -> Place {
        let Some(lane) = self.current.lane else {
            self.asm.masked(ROTATE_RIGHT, [RCX, 0, 0], LANE.into(), &[3]);
            return mask.plus(self.current.ahead as i32 / 8).indexed(RCX, 0);
        };
        mask.plus(lane as i32 / 8)
    }

    fn home(&self, reg: Reg) -> Place {
        let offset = Wave::row_offset(reg);
        match self.current.lane {
            Some(lane) => {
                Place::At(WAVE, (offset + lane / 32 * Wave::HALF_BYTES + lane % 32 * 4) as i32)
            }
            None if self.waves.halves == 1 => self.at_lane(Place::At(WAVE, offset as i32), 2),
            None => self.at_lane(Place::At(ROWS, offset as i32), 2),
        }
    }

    fn original(&self, id: Id) -> Id {
        self.graph[id].twin_of.unwrap_or(id)
    }

    /// Has places be those of a node's own vector.
    fn turn_to(&mut self, id: Id) {
        self.current.ahead = self.graph[id].twin_of.map_or(0, |_| self.asm.lanes());
    }

    pub(super) fn saved(&self, id: Id) -> Place {
        self.rows[self.original(id)].expect("an earlier loop saved it")
    }

    /// Where this vector's lanes of a value lie in memory.
    pub(super) fn row(&self, id: Id) -> Place {
        match (self.rows[self.original(id)], self.graph[id].work) {
            (None, Work::Home(reg)) => self.home(reg),
            _ => self.at_lane(self.saved(id), 2),
        }
    }

    fn one_vector(&mut self, steps: &[Id], inputs: &[Id]) {
        let graph = self.graph;
        inputs.iter().chain(steps).for_each(|&id| self.values[id].uses.clear());
        self.note_uses(steps);
        self.begin_cursors();
        for &id in inputs.iter().filter(|&&id| graph[id].varies && !graph[id].gathers()) {
            self.turn_to(id);
            let is_there =
                self.rows[self.original(id)].is_some() || matches!(graph[id].work, Work::Home(_));
            self.values[id].memory = is_there.then(|| self.row_as_memory(id));
        }
        let homes: Vec<_> =
            inputs.iter().copied().filter(|&it| matches!(graph[it].work, Work::Home(_))).collect();
        for (position, &id) in steps.iter().enumerate() {
            self.files.iter_mut().for_each(|file| file.pinned = 0);
            self.free_slots.append(&mut self.freed_slots);
            self.values[id].memory = None;
            self.turn_to(id);
            self.vector_step(id, position, &homes);
            if self.schedule.is_saved[id] {
                let (register, memory) = (self.register(id), self.row_as_memory(id));
                let store = if graph[id].class == Class::Mask { MASK_STORE } else { STORE };
                self.asm.vector(store, register, 0, memory.1);
                self.values[id].memory = Some(memory);
                self.values[id].uses.push(0);
                self.release(&[id]);
            }
        }
    }

    fn row_as_memory(&self, id: Id) -> (Opcode, Place) {
        (if self.graph[id].class == Class::Mask { MASK_LOAD } else { LOAD }, self.row(id))
    }

    fn vector_step(&mut self, id: Id, position: usize, homes: &[Id]) {
        let graph = self.graph;
        let inputs = &graph[id].inputs[..];
        match graph[id].work {
            Work::Compute(opcode, immediate) => return self.compute(id, opcode, immediate, inputs),
            Work::Home(reg) => self.values[id].memory = Some((LOAD, self.home(reg))),
            Work::Ramp(step) => self.table(id, &from_fn(|lane| step.wrapping_mul(lane as u32))),
            Work::Table(index) => self.table(id, &graph.tables[index]),
            Work::Pick(lane) => self.pick(id, lane.into(), inputs),
            Work::Bits => {
                let mask = self.memory(inputs[0]);
                let (bits, result) = (self.part_of(mask), self.take(id));
                let load = if self.asm.avx512 { MASK_LOAD } else { BROADCAST_BYTE };
                self.asm.vector(load, result, 0, bits)
            }
            Work::Load(transfer, piece) => self.load(id, position, transfer, piece),
            Work::Store(transfer) => self.store(transfer, inputs),
            Work::Prefetch(transfer) => self.prefetch(transfer, inputs),
            Work::Expect | Work::Bound => {
                let limit = inputs.get(1);
                let greatest = self.current.maxima.iter().find(|it| Some(&it.0) == limit);
                let (opcode, total, value) = match greatest.copied() {
                    Some((_, greatest)) => (MAX_UNSIGNED, Some(greatest), self.operand(inputs[0])),
                    None => (OR, self.current.violations, self.violations(inputs)),
                };
                let total = total.expect("the loop has set it aside");
                self.asm.vector(opcode, total, total, value)
            }
            Work::Flags => self.flags(id, inputs[0]),
            Work::Keep(reg) => self.keep(reg, inputs, homes),
            _ => unreachable!("it does not vary"),
        }
        self.release(inputs);
    }

    /// Where this vector's part of a table lies. In a loop that takes `rcx`.
    fn in_table(&mut self, words: &[u32; 64]) -> Place {
        let mut place = self.asm.constant(&words[..32 * self.waves.halves]);
        if self.current.lane.is_none() {
            self.asm.address(RCX, place);
            place = Place::At(RCX, 0);
        }
        self.at_lane(place, 2)
    }

    fn table(&mut self, id: Id, words: &[u32; 64]) {
        let place = self.in_table(words);
        if self.current.lane.is_some() {
            self.values[id].memory = Some((LOAD, place));
        } else {
            let result = self.take(id);
            self.asm.vector(LOAD, result, 0, place);
        }
    }

    fn pick(&mut self, id: Id, lane: usize, inputs: &[Id]) {
        let (graph, vectors) = (self.graph, 32 * self.waves.halves - self.asm.lanes());
        let (index, result, row) = (self.register(inputs[1]), self.take(id), self.saved(inputs[0]));
        let indices = match (graph[inputs[1]].work, self.current.lane) {
            (Work::Table(table), Some(first)) => {
                let source = graph.tables[table][first + lane] as usize & vectors;
                return self.asm.vector(PERMUTE, result, index, row.plus(4 * source as i32));
            }
            (Work::Table(table), None) => self.in_table(&graph.tables[table]),
            _ => self.row(inputs[1]),
        };
        self.asm.load(false, RCX, indices.plus(4 * lane as i32));
        self.asm.immediate(false, Binary::And, RCX, vectors as i32);
        self.asm.vector(PERMUTE, result, index, row.indexed(RCX, 2))
    }

    fn flags(&mut self, id: Id, mask: Id) {
        let id = self.original(id);
        let total = self.current.totals.iter().find(|it| it.0 == id).expect("it has a total").1;
        let (mask, asm) = (self.register(mask), &mut *self.asm);
        asm.vector(if asm.avx512 { MASK_GET } else { GET_SIGNS }, RCX, 0, mask);
        match self.current.lane {
            Some(0) => {}
            Some(lane) => asm.shift(true, Shift::Left, RCX, lane as u8),
            None => asm.vector(Opcode { wide: true, ..SHIFT_LEFT }, RCX, LANE, RCX),
        }
        asm.shift(true, Shift::Left, RCX, self.current.ahead as u8);
        asm.update(true, Binary::Or, total, RCX);
    }

    fn keep(&mut self, reg: Reg, inputs: &[Id], homes: &[Id]) {
        let (value, home) = (self.register(inputs[0]), self.home(reg));
        let lanes = inputs.get(1).map(|&lanes| self.register(lanes));
        self.rescue(homes, |_, place| place == home);
        self.store_lanes(home, value, lanes);
    }

    /// Writes some lanes of a vector to memory that is this thread's alone.
    pub(super) fn store_lanes(&mut self, place: Place, value: u8, lanes: Option<u8>) {
        match lanes {
            None => self.asm.vector(STORE, value, 0, place),
            Some(lanes) if self.asm.avx512 => self.asm.masked(STORE, [value, 0, lanes], place, &[]),
            Some(lanes) => {
                self.asm.vector(LOAD, SPARE, 0, place);
                self.asm.masked(BLEND_BY_SIGN, [SPARE, SPARE, 0], value.into(), &[lanes << 4]);
                self.asm.vector(STORE, SPARE, 0, place);
            }
        }
    }
}
