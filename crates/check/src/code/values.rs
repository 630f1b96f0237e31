//! Where a load's value goes, within its straight stretch of code.

use amdgcn::decode::{Form, Operand};
use amdgcn::{Control, Instruction, Registers};

use super::operands;
use crate::program::Program;

/// How many instructions a value is followed through.
const REACH: usize = 64;
/// How many lie between the load and the store of an update at most.
const UPDATE_REACH: usize = 16;

#[derive(Default)]
pub(super) struct Uses {
    /// The places of the stores that take the value, or what is computed from it.
    pub stores: Vec<u32>,
    /// That one of them which puts it back where it came from, as `+=` does.
    pub update: Option<u32>,
    /// Whether it is stored, never tested, and dead before any branch.
    pub is_data: bool,
    pub is_tested: bool,
}

impl Uses {
    pub(super) fn of(program: &Program, pc: u32) -> Self {
        let (mut uses, none) = (Self::default(), Registers::default());
        let Some((start, flow)) = program.flow(pc, program.isa.wave_size()) else { return uses };
        let (function, liveness) = &*flow;
        let Some(load) = function.step_at((pc - start).into()) else { return uses };
        let (mut holders, mut written) = (liveness[load].writes, liveness[load].writes);
        let own = program.instruction(pc).as_ref().and_then(address);
        for (step, live) in function.steps().iter().zip(liveness).skip(load + 1).take(REACH) {
            if holders & live.before == none {
                uses.is_data = !uses.stores.is_empty();
                break;
            } else if step.control != Control::Next {
                break;
            }
            let (pc, is_read) = (start + step.offset as u32, holders & live.reads != none);
            if let Some(instruction) = is_read.then(|| program.instruction(pc)).flatten() {
                let has =
                    |parts: &[&str]| parts.iter().any(|it| instruction.mnemonic().contains(it));
                if has(&["cmp", "lane"]) {
                    uses.is_tested = true;
                    break;
                } else if has(&["store", "ds_write", "atomic"]) {
                    uses.stores.push(pc);
                    let is_kept = |own: ([Operand; 2], i32)| {
                        !operands(&written).any(|it| own.0.contains(&it))
                    };
                    if !has(&["atomic"]) && address(&instruction) == own && own.is_some_and(is_kept)
                    {
                        uses.update.get_or_insert(pc);
                    }
                }
            }
            holders = if is_read { holders | live.writes } else { holders - live.writes };
            written = written | live.writes;
        }
        uses
    }
}

/// The place of the load whose value the store at `pc` updates.
pub(super) fn updated_load(program: &Program, pc: u32) -> Option<u32> {
    let own = address(&program.instruction(pc)?)?;
    let before = earlier(program, pc).take(UPDATE_REACH).filter(|it| address(&it.1) == Some(own));
    before.map(|it| it.0).find(|&it| Uses::of(program, it).update == Some(pc))
}

/// The instructions that lie before the one at `pc` in its function, the nearest first.
pub(super) fn earlier(program: &Program, pc: u32) -> impl Iterator<Item = (u32, Instruction)> {
    program.flow(pc, program.isa.wave_size()).into_iter().flat_map(move |(start, flow)| {
        (0..flow.0.step_at((pc - start).into()).unwrap_or(0)).rev().map_while(move |index| {
            let pc = start + flow.0.steps()[index].offset as u32;
            Some((pc, program.instruction(pc)?))
        })
    })
}

/// Its registers and its offset.
fn address(instruction: &Instruction) -> Option<([Operand; 2], i32)> {
    match &instruction.form {
        Form::Lds(it) => Some(([it.address, Operand::Null], it.offset.into())),
        Form::Flat(it) => Some(([it.address, it.base], it.offset)),
        _ => None,
    }
}
