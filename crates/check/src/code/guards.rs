//! Finds the tests that decide which lanes come to a barrier.

use amdgcn::decode::Form;
use amdgcn::{Control, Instruction};

use super::Analysis;
use crate::program::Program;

/// How many instructions may lie between a comparison, the saving of `exec`, and the branch.
const REACH: usize = 4;

/// An instruction that turns lanes off until after some barriers.
pub(crate) struct Guard {
    pub barriers: Vec<u32>,
    /// Whether it tests a comparison that the source makes just there. Compilers make other guards
    /// themselves, to lead lanes that have returned past the rest of the code.
    pub is_written: bool,
}

pub(super) fn guards(
    analysis: &Analysis,
    program: &Program,
    code: &[Option<Instruction>],
) -> Vec<(usize, Guard)> {
    let name = |index: usize| code[index].as_ref().map_or("", Instruction::mnemonic);
    let barriers = Vec::from_iter(
        (0..code.len()).filter(|&it| matches!(name(it), "s_barrier" | "s_barrier_wait")),
    );
    let (function, _) = analysis.flow();
    let guard = |index: usize| {
        let tested = match &code[index].as_ref()?.form {
            Form::Scalar(save) => Some(save.src[0]),
            _ => None,
        };
        let control = |at: usize| function.steps()[at].control;
        let branch = (index..code.len()).take(REACH).find(|&at| control(at) != Control::Next)?;
        let Control::Branch(target) = control(branch) else { return None };
        let skip = match name(branch) {
            "s_cbranch_execz" => function.step_at(target)?,
            "s_cbranch_execnz" => match function.steps().get(branch + 1)?.control {
                Control::Jump(target) => function.step_at(target)?,
                _ => branch + 1,
            },
            _ => return None,
        };
        let inside = analysis.reached(branch, Some(skip));
        let barriers = barriers.iter().filter(|it| inside.contains(it));
        let barriers = Vec::from_iter(barriers.map(|&it| analysis.pc(it)));
        let is_its_comparison = |at: usize| {
            matches!(&code[at], Some(Instruction { form: Form::Vector(it), .. })
                if it.name.starts_with("v_cmp_") && Some(it.scalar_dst) == tested)
        };
        let mut before =
            (0..index).rev().take(REACH).take_while(|&at| control(at) == Control::Next);
        let comparison =
            if tested.is_some() { before.find(|&at| is_its_comparison(at)) } else { Some(index) };
        let is_written = comparison.is_some_and(|at| program.has_own_line(analysis.pc(at)));
        (!barriers.is_empty()).then_some((index, Guard { barriers, is_written }))
    };
    let saves = (0..code.len()).filter(|&it| {
        !barriers.is_empty()
            && ["s_and_saveexec", "v_cmpx"].iter().any(|stem| name(it).starts_with(stem))
    });
    saves.filter_map(guard).collect()
}
