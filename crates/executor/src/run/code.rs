//! The lowered blocks of one image, made when control first reaches them.

use std::collections::BTreeMap;
use std::num::NonZero;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::{Arc, Mutex, PoisonError};

use amdgcn::{Instruction, Isa};

use crate::compile::Compiled;
use crate::lower::{Lowering, Observed, Probes};
use crate::op::Op;
use crate::op::context::Image;
use crate::state::memory::Memory;
use crate::value::mode::Mode;
use crate::value::simd::Simd;

/// The lazily decoded instructions of one loaded image, shared by threads and dispatches.
///
/// Code is read once, so an image that is replaced needs a new `Code`.
pub struct Code {
    pub(crate) isa: Isa,
    pub(crate) simd: Simd,
    pub(crate) sramecc: bool,
    compile_after: Option<NonZero<u32>>,
    pub(crate) observed: Observed,
    probes: Option<Probes>,
    range: Range<u64>,
    /// Blocks are never removed, so pointers into them last as long as `self`.
    blocks: Mutex<BTreeMap<(u32, Mode), Arc<Block>>>,
    /// Spares calls and returns the lock.
    recent: [AtomicPtr<Block>; RECENT],
}

const RECENT: usize = 251;

/// Compiling a block costs about as much as interpreting it this often.
const COMPILE_AFTER: u32 = 300;

/// Operations with one entry. Branches leave from anywhere, and the last operation always does.
struct Block {
    key: (u32, Mode),
    ops: Box<[Op]>,
    compiled: Mutex<Compiled>,
}

impl Code {
    /// Describes an image at these device addresses. Nothing is read until it runs.
    pub fn new(isa: Isa, range: Range<u64>) -> Self {
        let simd = Simd::available().last().unwrap_or(Simd::Baseline);
        Self::with_simd(isa, range, simd).expect("an available instruction set")
    }

    /// Like [`Code::new`], but uses `simd` and not the fastest. `None` if the CPU lacks it.
    pub fn with_simd(isa: Isa, range: Range<u64>, simd: Simd) -> Option<Self> {
        let recent = [const { AtomicPtr::new(ptr::null_mut()) }; RECENT];
        let (observed, probes, blocks) = Default::default();
        let sramecc = isa.processor().has_sramecc();
        let code = Self {
            isa,
            simd,
            sramecc,
            compile_after: None,
            observed,
            probes,
            range,
            blocks,
            recent,
        };
        Simd::available().any(|it| it == simd).then(|| code.compiled_after(COMPILE_AFTER))
    }

    /// Compiles each block to the host's instructions once it has been entered this often. Zero
    /// means never, as does [`Simd::Baseline`].
    pub fn compiled_after(self, entries: u32) -> Self {
        Self {
            compile_after: NonZero::new(entries).filter(|_| self.simd != Simd::Baseline),
            ..self
        }
    }

    /// Turns SRAM ECC on or off. With it, a load into half a register zeroes the other half. It
    /// starts on, and processors that lack it ignore this.
    pub fn with_sramecc(self, on: bool) -> Self {
        Self { sramecc: on && self.isa.processor().has_sramecc(), ..self }
    }

    /// Has waves tell [`Machine::observe`](crate::Machine::observe) what they do, which other code
    /// spends no time on. With `instructions` they also tell which ones they run.
    pub fn observed(self, instructions: bool) -> Self {
        let observed =
            if instructions { Observed::EventsAndInstructions } else { Observed::Events };
        Self { observed, ..self }
    }

    /// Has observed code tell more of some instructions, and less of others. `probes` is given a place and the
    /// size of a wave, and is asked before the instruction first runs.
    pub fn probed(
        self,
        probes: impl Fn(u32, u32) -> crate::Interest + Send + Sync + 'static,
    ) -> Self {
        Self { probes: Some(Arc::new(probes)), ..self }
    }

    fn block(&self, address: u64, mode: Mode, memory: &mut Memory) -> Option<&Block> {
        if !self.range.contains(&address) || !address.is_multiple_of(4) {
            return None;
        }
        let key = (u32::try_from(address - self.range.start).ok()?, mode);
        let recent = &self.recent[(key.0 ^ mode.0) as usize % RECENT];
        // SAFETY: it is null, or points to one of `self.blocks`.
        if let Some(block) = unsafe { recent.load(Acquire).as_ref() }
            && block.key == key
        {
            return Some(block);
        }
        let blocks = || self.blocks.lock().unwrap_or_else(PoisonError::into_inner);
        let known = blocks().get(&key).cloned();
        // Lowering calls the machine, so it holds no lock. Of two threads that race, the first wins.
        let block = known.unwrap_or_else(|| {
            let ops = self.lower(address, mode, memory);
            let block = Arc::new(Block { key, ops, compiled: Mutex::default() });
            // For `Op::after` and for compiled code, which reach operations by their addresses.
            block.ops.as_ptr().expose_provenance();
            blocks().entry(key).or_insert(block).clone()
        });
        recent.store(Arc::as_ptr(&block).cast_mut(), Release);
        // SAFETY: `self.blocks` holds it too.
        Some(unsafe { &*Arc::as_ptr(&block) })
    }

    fn lower(&self, address: u64, mode: Mode, memory: &mut Memory) -> Box<[Op]> {
        let lowering = Lowering::new(self.isa, self.simd, mode, self.range.start);
        lowering.observed(self.observed, self.probes.clone()).block(
            address,
            self.compile_after,
            |address| Instruction::decode(self.isa, &self.fetch(address, memory)),
        )
    }

    /// As many bytes of an instruction at `address` as the image has.
    fn fetch(&self, address: u64, memory: &mut Memory) -> Vec<u8> {
        let length = self.range.end.saturating_sub(address).min(Instruction::MAX_SIZE as u64);
        let mut bytes = vec![0; length as usize];
        let length = memory.read_prefix(address, &mut bytes);
        bytes.truncate(length);
        bytes
    }
}

// SAFETY: `Lowering::block` makes whole blocks, and `with_simd` has checked the CPU.
unsafe impl Image for Code {
    fn address(&self, offset: u32) -> u64 {
        self.range.start.wrapping_add(offset.into())
    }

    fn enter(&self, address: u64, mode: Mode, memory: &mut Memory) -> Option<&[Op]> {
        self.block(address, mode, memory).map(|block| &*block.ops)
    }

    fn host_lanes(&self) -> usize {
        if self.simd == Simd::Avx512 { 16 } else { 8 }
    }

    #[cold]
    #[inline(never)]
    fn compile(&self, offset: u32, mode: Mode, memory: &mut Memory) {
        let Some(block) = self.block(self.address(offset), mode, memory) else { return };
        if self.simd == Simd::Baseline {
            return;
        }
        let target = |op: &Op| self.enter(op.target()?, op.next_mode()?, memory);
        let (avx512, halves) = (self.simd == Simd::Avx512, 1 + usize::from(mode.wave64()));
        // If another thread is at it, this one goes on with the code that there is.
        let Ok(mut compiled) = block.compiled.try_lock() else { return };
        // SAFETY: the block was lowered for this mode and `Simd`, which is not the baseline. It
        // owns both its operations and their code.
        unsafe { compiled.update(&block.ops, avx512, halves, target) };
    }

    fn describe(&self, address: u64, memory: &mut Memory) -> String {
        let bytes = self.fetch(address, memory);
        match (Instruction::decode(self.isa, &bytes), bytes.first_chunk()) {
            (Some(instruction), _) => instruction.mnemonic().into(),
            (None, Some(&word)) => format!(".long {:#010x}", u32::from_le_bytes(word)),
            (None, None) => "unreadable code".into(),
        }
    }
}
