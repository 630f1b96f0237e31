//! What the sanitizer works out from a function's code before it runs, and where it must then watch.

mod arguments;
mod guards;
mod marks;
mod polls;
mod text;
mod values;
mod waits;

use std::sync::Arc;

use amdgcn::decode::{Form, Operand};
use amdgcn::{File, Instruction, Liveness, Registers};
use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use self::arguments::argument_loads;
pub(crate) use self::guards::Guard;
pub(crate) use self::marks::{Marks, Spelling, place_in_clause};
pub(crate) use self::polls::polls;
pub(crate) use self::text::SourceTexts;
pub(crate) use self::waits::{Effect, Hazard, InFlight, VECTOR, Waits};
use crate::program::{Flow, Program};

/// One function. Its instructions are numbered as the steps of its flow.
pub(crate) struct Analysis {
    pub start: u32,
    flow: Arc<Flow>,
    /// Only if some path may lack a wait, which no compiler's code does, or it has loads to LDS.
    pub waits: Option<Waits>,
    /// By their places.
    pub probes: FxHashMap<u32, Probe>,
}

/// Why an instruction is watched.
#[derive(Default)]
pub(crate) struct Probe {
    pub index: usize,
    /// It begins a stretch in which the wait counters are followed at once.
    pub starts_stretch: bool,
    pub guard: Option<Guard>,
    pub shuffle: Option<Instruction>,
    /// It adds an index to a pointer, in a function whose variables are known.
    pub indexing: Option<Indexing>,
    /// It calls a function, which may be given pointers into this one's frame.
    pub lends_frame: bool,
    /// It is an acquire of a workgroup's scope at least, in a function that may take a lock.
    pub acquires: bool,
}

/// The words of a pointer, and the low word of what is added.
pub(crate) struct Indexing {
    pub pointer: [Operand; 2],
    pub offset: Operand,
    pub shift: Operand,
}

impl Analysis {
    pub(crate) fn new(program: &Program, start: u32, flow: Arc<Flow>) -> Self {
        let mut this = Self { start, flow, waits: None, probes: FxHashMap::default() };
        let code = Vec::from_iter((0..this.len()).map(|index| program.instruction(this.pc(index))));
        this.waits = Waits::needed(&this.flow, &code);
        for index in Vec::from_iter(this.waits.iter().flat_map(Waits::stretches)) {
            this.probe(index).starts_stretch = true;
        }
        for (index, guard) in guards::guards(&this, program, &code) {
            this.probe(index).guard = Some(guard);
        }
        let has_locals = !program.locals(start).is_empty();
        let has_swaps = code.iter().flatten().any(|it| is_compare_and_swap(it.mnemonic()));
        for (index, instruction) in code.iter().enumerate() {
            match instruction.as_ref().map_or("", Instruction::mnemonic) {
                "ds_bpermute_b32" => this.probe(index).shuffle = instruction.clone(),
                "buffer_gl0_inv" | "global_inv" if has_swaps => this.probe(index).acquires = true,
                "s_swappc_b64" if has_locals => this.probe(index).lends_frame = true,
                _ if has_locals => {
                    if let Some(indexing) = indexing(&code[index..]) {
                        this.probe(index).indexing = Some(indexing);
                    }
                }
                _ => {}
            }
        }
        this
    }

    fn probe(&mut self, index: usize) -> &mut Probe {
        self.probes.entry(self.pc(index)).or_insert_with(|| Probe { index, ..Probe::default() })
    }

    pub(crate) fn len(&self) -> usize {
        self.flow.0.steps().len()
    }

    pub(crate) fn pc(&self, index: usize) -> u32 {
        self.start + self.flow.0.steps()[index].offset as u32
    }

    pub(crate) fn index(&self, pc: u32) -> Option<usize> {
        self.flow.0.step_at(i64::from(pc) - i64::from(self.start))
    }

    pub(crate) fn flow(&self) -> &Flow {
        &self.flow
    }

    pub(crate) fn liveness(&self, index: usize) -> &Liveness {
        &self.flow.1[index]
    }

    /// The registers that an instruction writes, each with whether anything may read it.
    pub(crate) fn results(&self, index: usize) -> Vec<(Operand, bool)> {
        let later = self.flow.0.successors(index).map(|it| self.liveness(it).before);
        let live = Vec::from_iter(operands(&later.fold(Registers::default(), |all, it| all | it)));
        operands(&self.liveness(index).writes).map(|it| (it, live.contains(&it))).collect()
    }

    /// The instructions that can follow the one at `from`, on paths that do not pass `except`.
    pub(crate) fn reached(&self, from: usize, except: Option<usize>) -> FxHashSet<usize> {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![from]);
        while let Some(index) = pending.pop() {
            let next = self.flow.0.successors(index);
            pending.extend(next.filter(|&it| Some(it) != except && seen.insert(it)));
        }
        seen
    }
}

fn is_compare_and_swap(mnemonic: &str) -> bool {
    mnemonic.contains("cmpswap") || mnemonic.contains("cmpst")
}

/// The registers of a set, in the order of a load's words.
pub(crate) fn operands(set: &Registers) -> impl Iterator<Item = Operand> {
    let vectors =
        set.numbers(File::Vector).chain(set.numbers(File::Accumulator).map(|it| it + 256));
    let scalars = set.numbers(File::Scalar).map(|it| Operand::Sgpr(it as u8));
    vectors.map(|it| Operand::Vgpr(it as u16)).chain(scalars)
}

/// The register `count` after this one. Any other operand stays as it is.
pub(crate) fn after(operand: Operand, count: u32) -> Operand {
    match operand {
        Operand::Vgpr(number) => Operand::Vgpr(number + count as u16),
        Operand::Sgpr(number) => Operand::Sgpr(number.wrapping_add(count as u8)),
        other => other,
    }
}

/// Unoptimised code adds 64 bits at once, or in two halves with the pointer first.
fn indexing(code: &[Option<Instruction>]) -> Option<Indexing> {
    let mut vectors =
        code.iter().take(4).enumerate().filter_map(|(at, it)| match &it.as_ref()?.form {
            Form::Vector(vector) => Some((at, vector)),
            _ => None,
        });
    let (0, low) = vectors.next()? else { return None };
    let unshifted = Operand::Integer(0);
    match (low.name, low.src) {
        (
            "v_lshl_add_u64",
            [pointer, shift @ Operand::Integer(0), offset] | [offset, shift, pointer],
        ) => Some(Indexing { pointer: [pointer, after(pointer, 1)], offset, shift }),
        ("v_add_co_u32" | "v_add_u32", [pointer, offset, _]) => {
            let carries = |name| matches!(name, "v_addc_co_u32" | "v_add_co_ci_u32" | "v_addc_u32");
            let mut vectors = vectors.map(|it| it.1).peekable();
            // Before gfx10 the carry leaves no room for a scalar operand, which is moved first.
            let moved = vectors.next_if(|it| it.name == "v_mov_b32");
            let high = vectors.next().filter(|it| carries(it.name))?.src[0];
            let high = moved.filter(|it| it.dst == high).map_or(high, |it| it.src[0]);
            Some(Indexing { pointer: [pointer, high], offset, shift: unshifted })
        }
        _ => None,
    }
}
