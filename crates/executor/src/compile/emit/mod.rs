//! A graph as x86-64.
//!
//! The code is entered as a handler, and keeps the wave and the context where they arrive. It has no
//! stack frame, calls nothing, and uses no register that a callee must preserve.

pub(super) mod control;
mod each;
mod once;
mod registers;
mod transfer;
mod vector;

use self::each::Loop;
use self::registers::{File, Value};
use crate::ir::graph::{Graph, Id};
use crate::ir::stages::Schedule;
use crate::op::context::Context;
use crate::state::wave::{Reg, Wave};
use crate::x86::assembler::{Assembler, Label, Place, RDX, RSI};

const WAVE: u8 = RSI;
const CONTEXT: u8 = RDX;

const fn in_context(offset: usize) -> Place {
    Place::At(CONTEXT, offset as i32)
}

fn sgpr(reg: Reg) -> Place {
    Place::At(WAVE, Wave::sgpr_offset(reg) as i32)
}

/// The waves that some code is for.
#[derive(Clone, Copy)]
pub(super) struct Waves {
    pub(super) halves: usize,
    /// Whether all their lanes are active.
    pub(super) are_whole: bool,
}

struct Emitter<'a> {
    asm: &'a mut Assembler,
    graph: &'a Graph,
    schedule: &'a Schedule,
    waves: Waves,
    /// Where a check that fails leads.
    missed: Label,
    values: Vec<Value>,
    /// Where the lanes of the saved values lie.
    rows: Vec<Option<Place>>,
    files: [File; 3],
    /// The values that may lie in the wave's scalar registers.
    in_sgprs: Vec<Id>,
    /// How many bytes of the context's spare room are taken.
    taken: usize,
    free_slots: Vec<Place>,
    /// Those that the current step may still read.
    freed_slots: Vec<Place>,
    /// The loop that is being emitted.
    current: Loop,
}

/// Returns whether the context has the room that the code needs.
pub(super) fn emit(
    asm: &mut Assembler,
    graph: &Graph,
    schedule: &Schedule,
    waves: Waves,
    missed: Label,
) -> bool {
    let (files, in_sgprs, taken, free_slots, freed_slots, current) = Default::default();
    let (values, rows) = (vec![Value::default(); graph.nodes.len()], vec![None; graph.nodes.len()]);
    let mut emitter = Emitter {
        asm,
        graph,
        schedule,
        waves,
        missed,
        values,
        rows,
        files,
        in_sgprs,
        taken,
        free_slots,
        freed_slots,
        current,
    };
    emitter.reset_registers();
    for (number, stage) in schedule.stages.iter().enumerate() {
        emitter.once(number, &stage.once);
        if !stage.each.is_empty() {
            emitter.each(&stage.each);
        }
    }
    emitter.taken <= Context::SPARE_BYTES
}
