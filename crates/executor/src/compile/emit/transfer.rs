//! Moves between memory and lanes, at places that have been checked.
//!
//! Lanes that do not lie together move one by one. That is no slower than the host's gathers, and a
//! lane's four words take no longer than one.

use super::each::{LANE, ROWS, repeat};
use super::registers::SPARE;
use super::{Emitter, WAVE};
use crate::Space;
use crate::ir::graph::{Id, Layout, Transfer, Work};
use crate::state::wave::Wave;
use crate::value::alu::Alu;
use crate::x86::assembler::{Assembler, Binary, Condition, Place, R8, R10, RAX, RCX, RDI, Shift};
use crate::x86::opcodes::*;

/// What a register points to during a loop, for the accesses that differ only in their offsets.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Cursor {
    pointer: Id,
    index: Id,
    layout: Layout,
}

impl Cursor {
    fn new(transfer: Transfer, inputs: &[Id]) -> Self {
        Self { pointer: inputs[0], index: inputs[1], layout: transfer.layout }
    }
}

/// The parts of `size` bytes that one instruction moves, as their offsets and sizes.
fn parts(size: u8) -> impl Iterator<Item = (u8, u8)> {
    let first = if size == 12 { 8 } else { size };
    [(0, first), (first, size - first)].into_iter().filter(|part| part.1 != 0)
}

/// How many lanes 128 bits of a value hold.
fn per_quarter(size: u8) -> usize {
    16 / usize::from(size.next_power_of_two().max(4))
}

impl Emitter<'_> {
    /// Whether a cursor is its pointer for every vector.
    fn is_fixed(&self, cursor: Cursor) -> bool {
        match cursor.layout {
            Layout::Linear(0 | 1 | 2 | 4 | 8) | Layout::Scattered { .. } => true,
            Layout::Linear(_) => self.current.lane.is_some(),
            _ => false,
        }
    }

    /// Gives these registers to the cursors that are used most.
    pub(super) fn give_cursors(&mut self, steps: &[Id], registers: Vec<u8>) {
        let (mut counts, mut stores) = (Vec::<(Cursor, usize)>::new(), false);
        for node in steps.iter().map(|&id| &self.graph[id]) {
            let (Work::Load(it, _) | Work::Store(it)) = node.work else { continue };
            stores |= matches!(node.work, Work::Store(_));
            let cursor = Cursor::new(it, &node.inputs);
            match counts.iter_mut().find(|it| it.0 == cursor) {
                Some((_, count)) => *count += 1,
                None => counts.push((cursor, 1)),
            }
        }
        counts.sort_by_cached_key(|it| std::cmp::Reverse(it.1));
        for ((cursor, _), register) in counts.into_iter().zip(registers) {
            if self.is_fixed(cursor) {
                self.copy(register, cursor.pointer);
            }
            self.current.cursors.push((cursor, register, true));
        }
        self.current.folds_loads = !stores;
    }

    /// Forgets the cursors that move from vector to vector.
    pub(super) fn begin_cursors(&mut self) {
        self.current.cursor = None;
        for index in 0..self.current.cursors.len() {
            self.current.cursors[index].2 = self.is_fixed(self.current.cursors[index].0);
        }
    }

    /// The register that holds a cursor.
    fn cursor(&mut self, cursor: Cursor) -> u8 {
        let (register, is_set) = match self.current.cursors.iter_mut().find(|it| it.0 == cursor) {
            Some((_, register, is_set)) => (*register, std::mem::replace(is_set, true)),
            None => (RAX, self.current.cursor.replace(cursor) == Some(cursor)),
        };
        let pointer = self.memory(cursor.pointer);
        match (cursor.layout, self.current.lane) {
            _ if is_set => return register,
            (Layout::Strided { scale, .. }, _) => {
                self.asm.load(false, register, self.row(cursor.index));
                self.asm.shift(false, Shift::Left, register, scale);
            }
            (Layout::Linear(stride), None) if !self.is_fixed(cursor) => {
                self.asm.multiply_by(register, LANE, stride)
            }
            (Layout::Rows, Some(32..) | None) => {
                match self.current.lane {
                    Some(_) => self.asm.set(register, 32),
                    None => {
                        self.asm.load(false, register, LANE);
                        self.asm.immediate(false, Binary::And, register, 32);
                    }
                }
                let pitch = self.memory(cursor.index);
                self.asm.multiply(true, register, pitch);
            }
            _ => {
                self.asm.load(true, register, pointer);
                return register;
            }
        }
        self.asm.binary(true, Binary::Add, register, pointer);
        register
    }

    /// Where one of the vector's lanes has its bytes. It may use `rcx`.
    fn lane_place(&mut self, transfer: Transfer, inputs: &[Id], lane: usize) -> Place {
        let cursor = Cursor::new(transfer, inputs);
        let start = Place::At(self.cursor(cursor), transfer.offset);
        let start = start.plus(transfer.layout.stride().unwrap_or(0) * lane as i32);
        match (transfer.layout, self.current.lane) {
            (Layout::Scattered { scale }, _) => {
                self.asm.load(false, RCX, self.row(cursor.index).plus(4 * lane as i32));
                start.indexed(RCX, scale)
            }
            (Layout::Rows, _) => self.at_lane(start, 2),
            (Layout::Linear(stride), Some(first)) => start.plus(stride * first as i32),
            (Layout::Linear(stride @ 1..), None) if self.is_fixed(cursor) => {
                self.at_lane(start, stride.ilog2() as u8)
            }
            (Layout::Linear(stride), None) => start.plus(stride * self.current.ahead as i32),
            _ => start,
        }
    }

    /// The register of the lanes that take part, unless all do.
    fn participants(&mut self, inputs: &[Id]) -> Option<u8> {
        (inputs[2] != inputs[0]).then(|| self.register(inputs[2]))
    }

    pub(super) fn load(&mut self, id: Id, position: usize, transfer: Transfer, piece: u8) {
        let (inputs, size) = (&self.graph[id].inputs[..], transfer.size);
        let opcode = match (transfer.layout.stride(), size) {
            (Some(0), 1) => BROADCAST_BYTE,
            (Some(0), 2) => BROADCAST_SHORT,
            (Some(0), 4) => BROADCAST,
            (Some(1), 1) => WIDEN_BYTES,
            (Some(2), 2) => WIDEN_SHORTS,
            (Some(4), 4) => LOAD,
            _ => return self.load_apart(id, transfer, piece.into()),
        };
        let (from, lanes) = (self.lane_place(transfer, inputs, 0), self.participants(inputs));
        // The next step reads it before `rax` can change, and other cursors last.
        let is_soon = matches!(self.values[id].uses[..], [step] if from.base() != RAX || step == position + 1);
        if opcode == LOAD
            && lanes.is_none()
            && is_soon
            && self.current.folds_loads
            && !self.schedule.is_saved[id]
        {
            self.values[id].memory = Some((opcode, from));
            return;
        }
        let result = self.take(id);
        match lanes {
            Some(lanes) if self.asm.avx512 => self.asm.masked(LOAD, [result, 0, lanes], from, &[]),
            Some(lanes) => self.asm.vector(LOAD_SOME, result, lanes, from),
            None => self.asm.vector(opcode, result, 0, from),
        }
    }

    fn load_apart(&mut self, id: Id, transfer: Transfer, piece: usize) {
        let (inputs, result) = (&self.graph[id].inputs[..], self.take(id));
        let (size, count) = Self::runs(transfer);
        for quarter in 0..self.asm.lanes() / 4 {
            let mut whole = Place::from(if quarter == 0 { result } else { SPARE });
            for slot in 0..count {
                let lane = 4 * quarter + piece * per_quarter(transfer.size) + slot;
                let from = self.lane_place(transfer, inputs, lane);
                match whole {
                    Place::Register(to) if size < 16 || quarter == 0 => {
                        for (offset, size) in parts(size) {
                            let byte = (16 / count * slot) as u8 + offset;
                            self.asm.insert(to, byte, size, from.plus(offset.into()));
                        }
                    }
                    _ => whole = from,
                }
            }
            if quarter != 0 {
                self.asm.masked(INSERT_QUARTER, [result, result, 0], whole, &[quarter as u8]);
            }
        }
    }

    /// How many bytes lie together in each 128 bits, and how many such runs there are.
    fn runs(transfer: Transfer) -> (u8, usize) {
        match (transfer.layout.stride(), transfer.size) {
            (Some(8), 8) => (16, 1),
            (_, size) => (size, per_quarter(size)),
        }
    }

    pub(super) fn store(&mut self, transfer: Transfer, inputs: &[Id]) {
        let data: Vec<_> = inputs[3..].iter().map(|&id| self.register(id)).collect();
        if transfer.size > 4 || transfer.layout.stride() != Some(transfer.size.into()) {
            return self.store_apart(transfer, inputs, &data);
        }
        let (to, lanes) = (self.lane_place(transfer, inputs, 0), self.participants(inputs));
        match (usize::from(transfer.size) * self.asm.lanes(), lanes) {
            (_, Some(lanes)) if transfer.space == Space::Global && !self.asm.avx512 => {
                // This one is slow, so a vector whose lanes are all active goes round it.
                let (some, done) = (self.asm.label(), self.asm.label());
                self.asm.vector(GET_SIGNS, RCX, 0, lanes);
                self.asm.immediate(false, Binary::Compare, RCX, 255);
                self.asm.jump_if(Condition::EQUAL.not(), some);
                self.asm.vector(STORE, data[0], 0, to);
                self.asm.jump(done);
                self.asm.bind(some);
                self.asm.vector(STORE_SOME, data[0], lanes, to);
                self.asm.bind(done);
            }
            _ if transfer.size == 4 => self.store_lanes(to, data[0], lanes),
            // Bytes and shorts have been packed at the bottom.
            (32, _) => self.asm.vector(STORE_HALF, data[0], 0, to),
            (size, _) => self.asm.extract(to, data[0], 0, size as u8),
        }
    }

    /// The highest lane goes last.
    fn store_apart(&mut self, transfer: Transfer, inputs: &[Id], data: &[u8]) {
        let (size, count) = Self::runs(transfer);
        for quarter in 0..self.asm.lanes() / 4 {
            for (piece, &whole) in data.iter().enumerate() {
                let from = if quarter == 0 { whole } else { SPARE };
                for slot in 0..count {
                    let lane = 4 * quarter + piece * per_quarter(transfer.size) + slot;
                    let to = self.lane_place(transfer, inputs, lane);
                    if quarter != 0 && slot == 0 {
                        let to = if size == 16 { to } else { SPARE.into() };
                        self.asm.masked(EXTRACT_QUARTER, [whole, 0, 0], to, &[quarter as u8]);
                    }
                    for (offset, size) in parts(size).filter(|_| size < 16 || quarter == 0) {
                        let byte = (16 / count * slot) as u8 + offset;
                        self.asm.extract(to.plus(offset.into()), from, byte, size);
                    }
                }
            }
        }
    }

    /// Asks for each cache line that begins among this vector's lanes.
    pub(super) fn prefetch(&mut self, transfer: Transfer, inputs: &[Id]) {
        let stride = transfer.layout.stride().unwrap_or(0).unsigned_abs() as usize;
        let (first, bytes) =
            (self.current.lane.unwrap_or(0) + self.current.ahead, stride * self.asm.lanes());
        for offset in (0..bytes).step_by(64).filter(|_| first * stride % 64 < bytes) {
            let place = self.lane_place(transfer, inputs, 0);
            self.asm.prefetch(place.plus(offset as i32));
        }
    }

    /// Goes through the lanes of a mask, which has all or none if it is a constant. Their operands lie in
    /// rows unless they are scalars.
    pub(super) fn scatter(&mut self, transfer: Transfer, alu: Alu, inputs: &[Id]) {
        let Layout::Scattered { scale } = transfer.layout else { unreachable!("it has an index") };
        let mut place = |id: Id| match (self.file(id), self.graph[id].work, self.rows[id]) {
            (0, ..) => self.memory(id),
            (_, Work::Home(reg), None) => {
                Place::At(ROWS, Wave::row_offset(reg) as i32).indexed(RCX, 2)
            }
            _ => self.saved(id).indexed(RCX, 2),
        };
        let places: Vec<_> = inputs.iter().map(|&id| place(id)).collect();
        let &[pointer, index, mask, ref data @ ..] = &places[..] else {
            unreachable!("see `Transfer`")
        };
        self.evict_all();
        let (wide, asm) = (self.waves.halves == 2, &mut *self.asm);
        let to = Place::At(R10, transfer.offset).indexed(RAX, scale);
        let one_lane = |asm: &mut Assembler, ahead: i32| {
            let of_lane = |it: Place| if let Place::Indexed(..) = it { it.plus(ahead) } else { it };
            asm.load(false, RAX, of_lane(index));
            if let &[word] = data {
                asm.load(false, RDI, of_lane(word));
            }
            match (alu, data) {
                (Alu::Move, [_]) => asm.store_part(transfer.size, to, RDI),
                (Alu::Move, _) => {
                    (0..)
                        .zip(data)
                        .for_each(|(n, &word)| asm.insert(SPARE, 4 * n, 4, of_lane(word)));
                    for (offset, size) in parts(transfer.size) {
                        asm.extract(to.plus(offset.into()), SPARE, offset, size);
                    }
                }
                _ => asm.update(false, Binary::of(alu).expect("it combines"), to, RDI),
            }
        };
        asm.load(true, R10, pointer);
        if self.graph.constant(inputs[2], false) == Some(u32::MAX.into()) {
            asm.load(true, ROWS, WAVE);
            asm.binary(false, Binary::Xor, RCX, RCX);
            let top = asm.here();
            (0..8).for_each(|lane| one_lane(asm, 4 * lane));
            return repeat(asm, RCX, 8, self.waves.halves, top);
        }
        let done = asm.label();
        asm.load(wide, R8, mask);
        asm.test(true, R8);
        asm.jump_if(Condition::EQUAL, done);
        let top = asm.here();
        asm.lowest_bit(true, RCX, R8.into());
        one_lane(asm, 0);
        asm.clear_lowest_bit(R8);
        asm.jump_if(Condition::EQUAL.not(), top);
        asm.bind(done);
    }
}
