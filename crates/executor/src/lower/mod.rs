//! Instructions to operations.
//!
//! Whatever is known before a wave runs is settled here: the wave's size and mode, modifiers,
//! constants and names. An observer adds its own operations here too, and so costs nothing when
//! absent.

mod allocation;
mod denormals;
mod lds;
mod matrix;
mod memory;
mod names;
mod observe;
mod operand;
mod packed;
mod scalar;
mod texel;
mod vector;

use std::num::NonZero;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::Relaxed;

use amdgcn::Family;
use amdgcn::decode::{Form, Generation};
use amdgcn::{Instruction, Isa};

pub(crate) use self::observe::{Observed, Probes};
use crate::meaning;
use crate::meaning::{Meaning, control};
use crate::op::{Handlers, Op, Payload};
use crate::state::wave::{Reg, Source};
use crate::value::allocation::Allocation;
use crate::value::mode::Mode;
use crate::value::simd::Simd;
use crate::value::types::Type;

/// How many operations a block grows to. Code after a branch is lowered before it is known to run.
const BLOCK_LENGTH: usize = 256;
/// It goes on to where a branch leads if that is so few bytes ahead, but never to twice that length.
const NEAR: u64 = 256;

/// Methods that return `None` have met something that cannot be executed.
pub(crate) struct Lowering {
    family: Family,
    simd: Simd,
    mode: Mode,
    image: u64,
    /// The addresses of this instruction and the next.
    pc: u64,
    next: u64,
    ops: Vec<Op>,
    /// How many temporary registers this instruction has taken.
    taken: u16,
    /// Whether it writes a register that the wave does not have.
    is_dropped: bool,
    /// Whether control never reaches the next instruction.
    ended: bool,
    observed: Observed,
    probes: Option<Probes>,
    /// The operation that counts this instruction along with those before it.
    counter: Option<usize>,
}

/// Has each branch that leads further on in its block stay there, which spares a copy of the rest.
/// Each instruction has its address, the mode before it and its first operation.
fn link_forwards(ops: &[Op], instructions: &[(u64, Mode, usize)]) {
    for (index, op) in ops.iter().enumerate() {
        if let (Some(target), Payload::Target { block, mode }) = (op.target(), &op.payload)
            && let Ok(found) = instructions.binary_search_by_key(&target, |it| it.0)
            && let (_, there, first) = instructions[found]
            && there == *mode
            && first > index
        {
            block.store(ops[first].after(0).cast_mut(), Relaxed);
        }
    }
}

/// Whether the executor can run `instruction`.
pub fn is_executable(instruction: &Instruction) -> bool {
    let mode = Mode::initial(0xf0 << 12, instruction.isa.wave_size() == 64, Allocation::ALL);
    Lowering::new(instruction.isa, Simd::Baseline, mode, 0).instruction(instruction).is_some()
}

impl Lowering {
    pub(crate) fn new(isa: Isa, simd: Simd, mode: Mode, image: u64) -> Self {
        Self {
            family: isa.family(),
            simd,
            mode,
            image,
            pc: image,
            next: image,
            ops: Vec::new(),
            taken: 0,
            is_dropped: false,
            ended: false,
            observed: Observed::Nothing,
            probes: None,
            counter: None,
        }
    }

    pub(crate) fn block(
        mut self,
        address: u64,
        compile_after: Option<NonZero<u32>>,
        mut fetch: impl FnMut(u64) -> Option<Instruction>,
    ) -> Box<[Op]> {
        (self.pc, self.next) = (address, address);
        if let Some(entries) = compile_after {
            let mode = self.mode;
            let op = self.emit(control::COUNT, Reg::SINK, &[]);
            op.payload = Payload::Count { entries: 0.into(), limit: entries.get(), mode };
        }
        let (mut instructions, mut joins) = (Vec::new(), address);
        while !self.ended && self.ops.len() < BLOCK_LENGTH << usize::from(self.next < joins) {
            self.pc = self.next;
            let length = self.ops.len();
            instructions.push((self.pc, self.mode, length));
            if fetch(self.pc).and_then(|it| self.observed_instruction(&it)).is_none() {
                self.ops.truncate(length);
                self.leave(control::UNKNOWN, &[]);
            }
            let target = self.ops[length..].last().and_then(Op::target);
            joins = joins.max(target.filter(|it| it.wrapping_sub(self.pc) <= NEAR).unwrap_or(0));
        }
        if !self.ended {
            self.branch(control::BRANCH, &[], self.next);
        }
        let ops = self.ops.into_boxed_slice();
        // An observer counts instructions from a block's start.
        if self.observed == Observed::Nothing {
            link_forwards(&ops, &instructions);
        }
        ops
    }

    fn instruction(&mut self, instruction: &Instruction) -> Option<()> {
        self.next = self.pc.wrapping_add(instruction.size() as u64);
        (self.taken, self.is_dropped) = (0, false);
        let (name, encoding) = (instruction.mnemonic(), instruction.encoding);
        let (first, mode) = (self.ops.len(), self.mode);
        match &instruction.form {
            Form::Scalar(scalar) => self.scalar(&names::scalar(name), scalar),
            Form::ScalarMemory(memory) => self.scalar_memory(name, memory),
            Form::Vector(vector) => self.vector(vector, encoding),
            Form::Dual(pair) => self.dual(pair),
            Form::Matrix(matrix) => self.matrix(matrix),
            Form::Lds(lds) => self.lds(name, lds),
            Form::Flat(flat) => self.flat(name, encoding, flat),
            Form::Image(image) => self.image(name, image),
            Form::Typed(buffer, format) => self.formatted(name, buffer, Some(*format)),
            Form::Buffer(buffer) if name.contains("format") => self.formatted(name, buffer, None),
            Form::Buffer(buffer) => self.buffer(name, buffer),
            Form::Graphics => None,
        }?;
        if self.is_dropped {
            self.ops.truncate(first);
        }
        if !matches!(instruction.form, Form::Scalar(_)) {
            // It may have overruled the mode for itself.
            self.mode = mode;
        }
        if self.generation() == Generation::Gfx8
            && let Some(write) = self.ops[first..].iter().rfind(|op| op.dst == Reg::M0)
        {
            // Compilers lift the limit with a constant, after which accesses need no check.
            let constant = write.src[0].as_constant().filter(|_| name == "s_mov_b32");
            self.mode = self.mode.with_lds_limit(constant.is_none_or(|it| (it as u32) < 1 << 16));
        }
        Some(())
    }

    fn generation(&self) -> Generation {
        self.family.generation()
    }

    /// The suffix of scalar instructions on lane masks.
    fn mask_type(&self) -> &'static str {
        if self.mode.wave64() { "b64" } else { "b32" }
    }

    fn emit(&mut self, handlers: Handlers, dst: Reg, sources: &[Source]) -> &mut Op {
        let pc = self.pc.wrapping_sub(self.image) as u32;
        self.writes(dst, 1);
        let mut op = Op::new(handlers, self.simd, pc, dst, sources);
        op.src = op.src.map(|source| self.allocated(source, 1));
        self.ops.push_mut(op)
    }

    /// Emits an operation after which the block ends.
    fn leave(&mut self, handlers: Handlers, sources: &[Source]) -> &mut Op {
        self.ended = true;
        let mode = self.mode;
        let op = self.emit(handlers, Reg::SINK, sources);
        op.payload = Payload::Leave(mode);
        op
    }

    fn branch(&mut self, handlers: Handlers, sources: &[Source], target: u64) {
        let mode = self.mode;
        let op = self.leave(handlers, sources);
        op.src[3] = Source::constant(target);
        op.payload = Payload::Target { block: AtomicPtr::default(), mode };
        self.ended = sources.is_empty();
    }

    /// Emits a meaning on sources that are ready for it.
    fn apply(&mut self, meaning: Meaning, dst: Reg, sources: &[Source]) -> &mut Op {
        let (simd, mode) = (self.simd, self.mode);
        self.writes(dst, meaning.result.words());
        let op = self.emit(meaning.handlers, dst, sources);
        if let Some(index) = meaning.sources.iter().position(|&kind| kind == Type::Mode) {
            op.src[index] = mode.0.into();
        }
        if meaning.swapped {
            op.src.swap(0, 1);
        }
        op.inversion = if meaning.inverted { !0 } else { 0 };
        if let Some(loops) = meaning.loops {
            op.payload = Payload::Loop(loops, simd);
        }
        op
    }

    fn vector_meaning(&self, name: &str) -> Option<Meaning> {
        meaning::directed(name, self.mode).or_else(|| meaning::vector(name))
    }

    fn temporary(&mut self, count: u16) -> Reg {
        self.taken += count;
        Reg::temporary(self.taken - count, count)
    }

    /// Emits a vector operation into a temporary register.
    fn compute(&mut self, name: &str, sources: &[Source]) -> Option<Source> {
        let meaning = self.vector_meaning(name)?;
        let dst = self.temporary(meaning.result.words());
        self.apply(meaning, dst, sources);
        Some(dst.into())
    }

    /// Puts a value in `dst`, by redirecting the last operation if that made it.
    fn assign(&mut self, dst: Reg, value: Source, words: u16) -> Option<()> {
        self.writes(dst, words);
        match self.ops.last_mut() {
            Some(last) if value == last.dst.into() && last.dst.is_temporary() => last.dst = dst,
            _ => {
                _ = self.apply(
                    self.vector_meaning(if words == 2 { "mov_b64" } else { "mov_b32" })?,
                    dst,
                    &[value],
                )
            }
        }
        Some(())
    }

    /// Emits a scalar operation.
    fn compute_scalar(&mut self, name: &str, dst: Reg, sources: &[Source]) -> Option<()> {
        self.apply(meaning::scalar(name)?, dst, sources);
        Some(())
    }

    fn move_mask(&mut self, dst: Reg, source: impl Into<Source>) -> Option<()> {
        self.compute_scalar(&format!("mov_{}", self.mask_type()), dst, &[source.into()])
    }
}
