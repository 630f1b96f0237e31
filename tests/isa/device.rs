//! The least that it takes to run machine code: memory, a loader and a dispatch.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::sync::Arc;

use amdgcn::Isa;
use executor::{Code, Dispatch, Fault, Job, Machine, Region, Simd, Workspace};
use object::{Object, ObjectSection, ObjectSegment, ObjectSymbol};
use test_support::run;

/// Each buffer starts at a multiple of this, less two pages, so that large ones cross 4 GiB lines.
const SPACING: u64 = 1 << 33;

/// One way to run code.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Engine {
    simd: Simd,
    /// After how many entries a block is compiled. From the second on, the compiler knows where flat
    /// accesses go.
    compiled_after: u32,
    observed: bool,
}

impl Engine {
    /// The same, with the operations that the checks add.
    pub(crate) fn observed(self) -> Self {
        Self { observed: true, ..self }
    }
}

/// All that this CPU has, the plainest first.
pub(crate) fn engines() -> impl Iterator<Item = Engine> {
    let each =
        |simd| [0, 1, 2].map(|compiled_after| Engine { simd, compiled_after, observed: false });
    let all = Simd::available().flat_map(each);
    all.filter(|engine| engine.compiled_after == 0 || engine.simd != Simd::Baseline)
}

#[derive(Default)]
pub(crate) struct Device {
    buffers: Vec<Vec<u32>>,
}

// SAFETY: the buffers are neither moved nor freed while the device is borrowed.
unsafe impl Machine for Device {
    fn region(&mut self, address: u64) -> Option<Region> {
        let index = (address / SPACING).checked_sub(1)?;
        let words = self.buffers.get_mut(index as usize)?;
        let (len, host) = (4 * words.len() as u64, words.as_mut_ptr().cast());
        Some(Region { start: Self::address(index), len, host, writable: true })
    }
}

impl Device {
    pub(crate) fn address(index: u64) -> u64 {
        (index + 1) * SPACING + (1 << 32) - 8192
    }

    pub(crate) fn allocate(&mut self, words: Vec<u32>) -> u64 {
        self.buffers.push(words);
        Self::address(self.buffers.len() as u64 - 1)
    }

    pub(crate) fn words(&self, address: u64) -> &[u32] {
        &self.buffers[(address / SPACING - 1) as usize]
    }

    /// Runs a dispatch on the calling thread. Its kernel lies in the first buffer.
    pub(crate) fn run(
        &mut self,
        isa: Isa,
        engine: Engine,
        dispatch: &Dispatch,
    ) -> Result<(), Fault> {
        let image = Self::address(0)..Self::address(0) + 4 * self.buffers[0].len() as u64;
        let code = Code::with_simd(isa, image, engine.simd).unwrap();
        let code = if engine.observed { code.observed(true) } else { code };
        let code = Arc::new(code.compiled_after(engine.compiled_after));
        let job = Job::new(code, dispatch, self)?;
        job.run(&mut Workspace::default(), self);
        job.fault().map_or(Ok(()), Err)
    }
}

/// Runs `code` as one wave with the compiler's usual mode, 1 KiB of LDS and 64 bytes of scratch.
/// Indexing reaches 16 or 32 vector registers.
/// `s[0:1]` points to `memory`, which is returned.
pub(crate) fn launch_one_wave<'a>(
    device: &'a mut Device,
    isa: Isa,
    wave64: bool,
    engine: Engine,
    code: &[u32],
    memory: Vec<u32>,
) -> Result<&'a [u32], Fault> {
    let (denormals, clamp_and_ieee, kernarg_pointer) = (15 << 16, 5 << 21, 1 << 3);
    let mut descriptor = [0; 16];
    descriptor[..5].copy_from_slice(&[1024, 64, 0, 0, 64]);
    // 128 registers. Where there is one file, the last sixteen are the accumulation registers.
    let block = if !wave64 || isa.family().has_unified_registers() { 8 } else { 4 };
    descriptor[11] = 112 / 4 - 1;
    descriptor[12] = denormals | clamp_and_ieee | (128 / block - 1);
    descriptor[14] = kernarg_pointer | u32::from(!wave64) << 10;
    let size = if wave64 { 64 } else { 32 };
    let dispatch = Dispatch {
        kernel_object: device.allocate([&descriptor, code].concat()),
        grid: [size.into(), 1, 1],
        workgroup: [size, 1, 1],
        kernarg_address: device.allocate(memory),
        ..Dispatch::default()
    };
    device.run(isa, engine, &dispatch)?;
    Ok(device.words(dispatch.kernarg_address))
}

/// The memory after one wave has run. Panics unless all engines leave the same, or all fault alike.
pub(crate) fn on_every_engine(
    isa: Isa,
    wave64: bool,
    code: &[u32],
    memory: &[u32],
    name: &str,
) -> Result<Vec<u32>, String> {
    let mut outcomes = engines().map(|engine| {
        let mut device = Device::default();
        let words = launch_one_wave(&mut device, isa, wave64, engine, code, memory.into());
        (engine, words.map(Vec::from).map_err(|fault| fault.to_string()))
    });
    let (_, want) = outcomes.next().unwrap();
    if let Some((engine, got)) = outcomes.find(|(_, got)| *got != want) {
        assert_eq!(got.as_ref().err(), want.as_ref().err(), "{name} on {isa} with {engine:?}");
        let pairs = got.iter().flatten().zip(want.iter().flatten());
        let wrong = pairs.enumerate().find(|(_, (got, want))| got != want);
        panic!("{name} on {isa} with {engine:?}: {wrong:x?}");
    }
    want
}

pub(crate) fn words(bytes: &[u8]) -> Vec<u32> {
    bytes.as_chunks().0.iter().map(|word| u32::from_le_bytes(*word)).collect()
}

pub(crate) fn pointers(addresses: &[u64]) -> Vec<u32> {
    let words = addresses.iter().flat_map(|&address| [address as u32, (address >> 32) as u32]);
    words.chain([0; 128]).collect()
}

/// A linked code object that needs no relocation, as it lies in memory, and a symbol's offset.
pub(crate) fn load(path: &Path, symbol: &str) -> (Vec<u32>, u64) {
    let bytes = fs::read(path).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let mut image = Vec::new();
    for segment in file.segments() {
        image.resize(segment.address() as usize, 0);
        image.extend(segment.data().unwrap());
    }
    image.extend([0; 64]);
    (words(&image), file.symbol_by_name(symbol).unwrap().address())
}

/// The words that `llvm-mc` makes of each of `sources`.
pub(crate) fn assemble(isa: Isa, wave64: bool, sources: &[String]) -> Vec<Vec<u32>> {
    let folder = tempfile::tempdir().unwrap();
    let sections =
        sources.iter().enumerate().map(|(n, text)| format!(".section .text.{n}\n{text}\n"));
    fs::write(folder.path().join("in.s"), sections.collect::<String>()).unwrap();
    let size = if wave64 { "-mattr=+wavefrontsize64" } else { "-mattr=+wavefrontsize32" };
    let arguments =
        ["-triple=amdgcn", "-mcpu", isa.name(), size, "-filetype=obj", "in.s", "-o", "out.o"];
    run(Command::new("llvm-mc-22").args(arguments).current_dir(&folder)).succeeded();
    let bytes = fs::read(folder.path().join("out.o")).unwrap();
    let file = object::File::parse(&*bytes).unwrap();
    let sections = file.sections().filter(|section| section.name().unwrap().starts_with(".text."));
    sections.map(|section| words(section.data().unwrap())).collect()
}

/// A reproducible stream of numbers: SplitMix64.
pub(crate) struct Random(pub(crate) u64);

impl Random {
    pub(crate) fn bits(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ self.0 >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    pub(crate) fn below(&mut self, end: usize) -> usize {
        (self.bits() % end as u64) as usize
    }

    pub(crate) fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }
}
