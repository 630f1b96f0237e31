//! Gives values the host's registers, in one pass over some steps.
//!
//! When registers run out, the value that is needed furthest ahead goes to memory.

use std::mem::offset_of;

use smallvec::SmallVec;

use super::{Emitter, in_context};
use crate::ir::graph::{Class, Id, Work};
use crate::op::context::Context;
use crate::x86::assembler::{Place, R8, R9, R10, R11, RCX, RDI};
use crate::x86::opcodes::*;

/// A vector register and a mask register that hold nothing from one step to the next, as `rax` does.
pub(super) const SPARE: u8 = 0;
pub(super) const SPARE_MASK: u8 = 7;

/// A use that comes after all of these steps.
pub(super) const LATER: usize = usize::MAX - 2;

#[derive(Clone, Default)]
pub(super) struct Value {
    pub(super) register: Option<u8>,
    /// Where it lies, and the instruction that loads it if it is no scalar.
    pub(super) memory: Option<(Opcode, Place)>,
    /// Whether that is a slot which is free again after its last use.
    pub(super) is_spilt: bool,
    /// The steps that have yet to read it, the last first.
    pub(super) uses: SmallVec<[usize; 4]>,
}

/// The general registers, the vector registers or the mask registers.
#[derive(Clone, Copy, Default)]
pub(super) struct File {
    pub(super) holders: [Option<Id>; 32],
    /// A bit for each that may be given out, and for each that the current step needs.
    pub(super) usable: u32,
    pub(super) pinned: u32,
}

pub(super) const VECTORS: usize = 1;

impl Emitter<'_> {
    /// Forgets what registers hold.
    pub(super) fn reset_registers(&mut self) {
        for id in self.files.iter().flat_map(|file| file.holders).flatten() {
            self.values[id].register = None;
        }
        let general = [RCX, RDI, R8, R9, R10, R11].map(|it| 1 << it).iter().sum();
        let vectors = u32::MAX >> (32 - 2 * self.asm.lanes()) & !(1 << SPARE);
        let usable = [general, vectors, (1 << SPARE_MASK) - 2];
        self.files = usable.map(|usable| File { usable, ..File::default() });
    }

    pub(super) fn note_uses(&mut self, steps: &[Id]) {
        for (step, &id) in steps.iter().enumerate().rev() {
            self.graph[id].inputs.iter().for_each(|&input| self.values[input].uses.push(step));
        }
    }

    pub(super) fn file(&self, id: Id) -> usize {
        match self.graph[id].class {
            Class::Vector => VECTORS,
            Class::Mask => 2,
            _ => 0,
        }
    }

    pub(super) fn is_wide(&self, id: Id) -> bool {
        self.graph[id].class == Class::Pair
    }

    /// Room in the context, which lasts as long as the graph runs.
    pub(super) fn reserve(&mut self, size: usize) -> Place {
        let offset = self.taken.next_multiple_of(size.min(64));
        self.taken = offset + size;
        in_context(offset_of!(Context, spare) + offset)
    }

    /// Where a value lies in memory, after it has been put there if need be.
    pub(super) fn memory(&mut self, id: Id) -> Place {
        if self.values[id].memory.is_none() {
            let (register, file) = (self.register(id), self.file(id));
            let is_brief = self.graph[id].varies && !self.graph[id].gathers();
            let size = if file == 0 { 8 } else { 4 * self.asm.lanes() };
            let free = is_brief.then(|| self.free_slots.pop()).flatten();
            let slot = free.unwrap_or_else(|| self.reserve(size));
            match file {
                0 => self.asm.store(true, slot, register),
                _ => self.asm.vector([STORE, MASK_STORE][file - 1], register, 0, slot),
            }
            let load = if file == 2 { MASK_LOAD } else { LOAD };
            (self.values[id].memory, self.values[id].is_spilt) = (Some((load, slot)), is_brief);
        }
        self.values[id].memory.expect("it was just put there").1
    }

    /// Takes a value out of its register, and keeps it if it is still needed.
    pub(super) fn evict(&mut self, id: Id) {
        if !self.values[id].uses.is_empty() && !matches!(self.graph[id].work, Work::Number(_)) {
            self.memory(id);
        }
        self.vacate(id);
    }

    fn vacate(&mut self, id: Id) {
        if let Some(register) = self.values[id].register.take() {
            let file = &mut self.files[self.file(id)];
            file.holders[usize::from(register)] = None;
            file.pinned &= !(1 << register);
        }
    }

    /// A register for a value, which is not loaded.
    pub(super) fn take(&mut self, id: Id) -> u8 {
        let file = &self.files[self.file(id)];
        let (mut candidates, mut best) = (file.usable & !file.pinned, None);
        while candidates != 0 {
            let register = candidates.trailing_zeros() as u8;
            candidates &= candidates - 1;
            let Some(holder) = file.holders[usize::from(register)] else {
                return self.assign(id, register);
            };
            let next = self.values[holder].uses.last().copied().unwrap_or(usize::MAX);
            best = best.max(Some((next, register, holder)));
        }
        let (_, register, holder) = best.expect("no step needs every register");
        self.evict(holder);
        self.assign(id, register)
    }

    pub(super) fn assign(&mut self, id: Id, register: u8) -> u8 {
        let file = &mut self.files[self.file(id)];
        file.holders[usize::from(register)] = Some(id);
        file.pinned |= 1 << register;
        self.values[id].register = Some(register);
        register
    }

    /// Copies a value into a register of its kind.
    pub(super) fn copy(&mut self, to: u8, id: Id) {
        let Value { register, memory, .. } = self.values[id];
        let whole = if self.file(id) == 2 { MASK_LOAD } else { LOAD };
        match (self.graph[id].work, register.map(|it| (whole, it.into())).or(memory)) {
            (Work::Number(value), _) => self.asm.set(to, value),
            (_, Some((_, from))) if self.file(id) == 0 => self.asm.load(self.is_wide(id), to, from),
            (_, Some((load, from))) => self.asm.vector(load, to, 0, from),
            (_, None) => unreachable!("a value lies somewhere"),
        }
    }

    pub(super) fn register(&mut self, id: Id) -> u8 {
        if let Some(register) = self.values[id].register {
            self.files[self.file(id)].pinned |= 1 << register;
            return register;
        }
        let register = self.take(id);
        self.values[id].register = None;
        self.copy(register, id);
        self.assign(id, register)
    }

    /// Whether a value is best read from memory by the instruction that needs it.
    pub(super) fn folds(&self, id: Id) -> bool {
        let Value { register: None, memory: Some((LOAD, place)), ref uses, .. } = self.values[id]
        else {
            return false;
        };
        uses.len() == 1 || !self.graph[id].varies && self.file(id) != 0 || place.is_constant()
    }

    /// A register or, for a value that is not worth keeping in one, its memory.
    pub(super) fn operand(&mut self, id: Id) -> Place {
        if self.folds(id) { self.memory(id) } else { self.register(id).into() }
    }

    /// Whether a step may overwrite a value's register, since it is the last to read it.
    pub(super) fn dies(&self, id: Id) -> bool {
        let is_usable = |register: u8| self.files[self.file(id)].usable >> register & 1 != 0;
        self.values[id].uses.len() == 1 && self.values[id].register.is_some_and(is_usable)
    }

    /// A register for a step's result that holds one of its inputs at first. The others must be at
    /// hand already.
    pub(super) fn overwritable(&mut self, id: Id, input: Id) -> u8 {
        if let Some(register) = self.values[input].register.filter(|_| self.dies(input)) {
            self.values[input].register = None;
            return self.assign(id, register);
        } else if self.values[input].register.is_some() || self.values[input].uses.len() > 2 {
            self.register(input);
        }
        let register = self.take(id);
        self.copy(register, input);
        register
    }

    /// Notes that a step has read its inputs, and frees those that no other will.
    pub(super) fn release(&mut self, inputs: &[Id]) {
        for &id in inputs {
            let (usable, value) = (self.files[self.file(id)].usable, &mut self.values[id]);
            value.uses.pop();
            if !value.uses.is_empty() {
                continue;
            } else if std::mem::take(&mut value.is_spilt) {
                self.freed_slots.extend(value.memory.take().map(|it| it.1));
            }
            if value.register.is_some_and(|register| usable >> register & 1 != 0) {
                self.vacate(id);
            }
        }
    }

    /// Takes into registers the values which lie in memory that is about to change.
    pub(super) fn rescue(&mut self, candidates: &[Id], changes: impl Fn(Id, Place) -> bool) {
        for &id in candidates {
            let value = &self.values[id];
            if !value.uses.is_empty() && value.memory.is_some_and(|it| changes(id, it.1)) {
                let pinned = self.files.map(|file| file.pinned);
                self.register(id);
                self.values[id].memory = None;
                (0..3).for_each(|file| self.files[file].pinned = pinned[file]);
            }
        }
    }
}
