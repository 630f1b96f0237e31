//! What the code around an access to global memory, and its line table, say of it.

use amdgcn::{Control, File, Order};
use executor::Access;
use rustc_hash::FxHashSet;

use crate::program::Program;
use hipstate_format::Frame;

/// HIP's functions that have no plain store, by their file and a part of their name.
const STORELESS: [(&str, &str); 4] = [
    ("/amd_hip_atomic.h", "atomic"),
    ("/amd_device_functions.h", "__threadfence"),
    ("/__clang_hip_math.h", "min"),
    ("/__clang_hip_math.h", "max"),
];

/// How the mnemonics start that touch global memory, or let other waves go on to do so.
const ACCESSES: [&str; 8] = [
    "global_load",
    "global_store",
    "global_atomic",
    "flat_",
    "buffer_load",
    "buffer_store",
    "buffer_atomic",
    "s_barrier",
];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    PlainStore,
    /// A store of line 0: an exchange that starts a block, or plain stores that were merged.
    UnplacedStore,
    /// Its result is used before any access beyond a fence, so the wave waits for it anyway.
    Awaited,
    /// Only a fence waits for it: an atomic without a result, or a load whose result is used later.
    Unawaited,
}

impl Role {
    pub(super) fn of(access: &Access<'_>, program: &Program, wave_size: u32) -> Self {
        match access.reads {
            false => Self::of_store(program.frames(access.pc).first()),
            true if is_awaited(program, access.pc, wave_size) => Self::Awaited,
            true => Self::Unawaited,
        }
    }

    /// clang 15 turns an `atomicExch` whose result is unused into a store with no place of its own,
    /// which the line table counts to whatever precedes it.
    fn of_store(innermost: Option<&Frame>) -> Self {
        let Some(Frame { file, line, function, .. }) = innermost else { return Self::PlainStore };
        match STORELESS.iter().any(|it| file.ends_with(it.0) && function.contains(it.1)) {
            _ if *line == 0 => Self::UnplacedStore,
            true => Self::Unawaited,
            false => Self::PlainStore,
        }
    }
}

/// Whether every path from the instruction reads its result before an access beyond a fence.
fn is_awaited(program: &Program, pc: u32, wave_size: u32) -> bool {
    let Some((start, flow)) = program.flow(pc, wave_size) else { return false };
    let (function, liveness) = &*flow;
    let Some(load) = function.step_at((pc - start).into()) else { return false };
    let mut files = [File::Vector, File::Accumulator].into_iter();
    let result = files.find_map(|file| Some((file, liveness[load].writes.numbers(file).next()?)));
    let Some((file, number)) = result else { return false };

    let mut seen = FxHashSet::default();
    let mut pending = Vec::from_iter(function.successors(load).map(|index| (index, false)));
    while let Some(state @ (index, is_fenced)) = pending.pop() {
        if !seen.insert(state) || liveness[index].reads.numbers(file).any(|it| it == number) {
            continue;
        }
        let step = &function.steps()[index];
        let Some(instruction) = program.instruction(start + step.offset as u32) else {
            return false;
        };
        let is_access = ACCESSES.iter().any(|it| instruction.mnemonic().starts_with(it));
        if is_fenced && is_access || matches!(step.control, Control::Call(_) | Control::Return) {
            return false;
        }
        let is_fenced = is_fenced || instruction.order() == Some(Order::Acquire);
        pending.extend(function.successors(index).map(|index| (index, is_fenced)));
    }
    // Unoptimised code calls `atomicAdd`, which waits for a result that optimised code would drop.
    !program.frames(pc).last().is_some_and(|it| !it.is_users() && it.function.contains("atomic"))
}
