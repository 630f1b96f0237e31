//! Lays a code object out in host memory and relocates it, as ROCr's loader does on a GPU.

use std::ops::Range;
use std::sync::Arc;
use std::{ptr, slice};

use amdgcn::Isa;
use bytes::Bytes;
use executor::{Code, Fault, FaultKind, Space};
use rustc_hash::FxHashMap;

use super::memory::{self, DeviceMemory, Listing, PAGE};
use super::observer::CodeObserver;
use super::{Pages, Platform};
use crate::agent::usage::Charge;
use crate::agent::{Bindings, DeviceAddress, Image};
use crate::error::{Error, ErrorKind, Result, error};
use hipstate_format::{CodeObject, Relocation, Segment, SymbolKind, source_line};

const STACK_ADVICE: &str = "that is past the end of the work-item's stack: if recursion or alloca \
    needs more, raise the limit with hipDeviceSetLimit(hipLimitStackSize, bytes)";

pub(super) struct SoftImage {
    file: Bytes,
    mapping: Arc<Pages>,
    size: usize,
    code: Arc<Code>,
    /// The same with observers in it, if an observer wants that.
    pub observed: Option<(Arc<Code>, Box<dyn CodeObserver>)>,
    /// The offsets of descriptors and variables.
    symbols: FxHashMap<Box<str>, u64>,
    _listings: Vec<Listing>,
    _bindings: Bindings,
    _charge: Charge,
}

impl SoftImage {
    pub(super) fn load(
        platform @ Platform { space, simd, .. }: &Platform,
        device: &Arc<DeviceMemory>,
        isa: Isa,
        sramecc: Option<bool>,
        file: Bytes,
        bindings: Bindings,
    ) -> Result<Self> {
        let object = CodeObject::parse(&file)?;
        let segments = object.segments()?;
        let size = segments.last().map_or(0, |last| last.address + last.memory_size) as usize;
        // A card takes small code from a block that it has, so a first launch looks like no leak.
        let counted = if size < memory::HUGE_PAGE { 0 } else { size };
        let (_charge, mapping) = (device.usage.charge(counted)?, memory::map(size)?);
        let base = mapping.as_ptr() as u64;
        // SAFETY: the mapping is new, at least this long, and no kernel can reach it yet.
        let memory = unsafe { slice::from_raw_parts_mut(mapping.as_mut_ptr(), size) };
        for segment in &segments {
            memory[segment.address as usize..][..segment.data.len()].copy_from_slice(segment.data);
        }
        let globals = bindings.globals.iter().map(|it| (it.name.as_str(), it.address)).collect();
        for relocation in object.relocations()? {
            relocate(memory, base, &relocation, &globals)?;
        }

        let exported = object.symbols()?.into_iter().filter(|symbol| {
            matches!(symbol.kind, SymbolKind::Variable | SymbolKind::KernelDescriptor)
                && symbol.address.saturating_add(symbol.size) <= size as u64
        });
        let symbols = exported.map(|symbol| (symbol.name.into(), symbol.address)).collect();
        let list = |(part, writable)| space.list(&mapping, part, writable, Some(device));
        let _listings = valid_parts(&segments).map(list).collect();
        // An agent that leaves the mode open has the one that the code asks for.
        let sramecc = sramecc.or(object.target().sramecc()).unwrap_or(true);
        let new_code = || {
            let code = Code::with_simd(isa, base..base + size as u64, *simd);
            code.expect("one that the CPU has").with_sramecc(sramecc)
        };
        let code = Arc::new(new_code());
        let writable = segments.iter().filter(|it| it.writable);
        let writable: Vec<_> =
            writable.map(|it| base + it.address..base + it.address + it.memory_size).collect();
        let observer = platform.observer().and_then(|it| it.loaded(&file, isa, base, &writable));
        let observed = observer.map(|it| {
            (Arc::new(new_code().observed(it.counts_instructions()).probed(it.probes())), it)
        });
        Ok(Self {
            file,
            mapping,
            size,
            code,
            observed,
            symbols,
            _listings,
            _bindings: bindings,
            _charge,
        })
    }

    pub(super) fn code(&self) -> Arc<Code> {
        self.code.clone()
    }

    fn base(&self) -> u64 {
        self.mapping.as_ptr() as u64
    }

    /// Places a fault by its offset in the code object, as a disassembly does, and by its source.
    pub(super) fn explain(&self, mut fault: Fault) -> Error {
        let kind = match fault.kind {
            FaultKind::BadAddress { .. } | FaultKind::Misaligned { .. } => ErrorKind::BadAddress,
            FaultKind::BadDispatch(_) => ErrorKind::InvalidLaunch,
            FaultKind::OutOfMemory => ErrorKind::OutOfMemory,
            _ => ErrorKind::KernelFailed,
        };
        fault.pc = fault.pc.wrapping_sub(self.base());
        let advice = match fault.kind {
            FaultKind::BadAddress { space: Space::Private, address, .. } if address < 1 << 31 => {
                format!("; {STACK_ADVICE}")
            }
            _ => String::new(),
        };
        match source_line(&self.file, fault.pc) {
            Some(line) => Error::new(kind, format_args!("{fault}, {line}{advice}")),
            None => Error::new(kind, format_args!("{fault}{advice}")),
        }
    }

    fn symbol(&self, name: &str) -> Result<DeviceAddress> {
        let offset = self.symbols.get(name);
        let offset = offset.ok_or_else(|| error!(NotFound, "the code object lacks {name}"))?;
        Ok(DeviceAddress::new(self.base() + offset))
    }
}

/// Each segment, up to the next one or else the end of its page, since compilers widen loads.
fn valid_parts(segments: &[Segment<'_>]) -> impl Iterator<Item = (Range<usize>, bool)> {
    let limits = segments.iter().skip(1).map(|next| next.address as usize).chain([usize::MAX]);
    let part = |(segment, limit): (&Segment<'_>, usize)| {
        let end = (segment.address + segment.memory_size) as usize;
        (segment.address as usize..end.next_multiple_of(PAGE).min(limit), segment.writable)
    };
    segments.iter().zip(limits).map(part).filter(|(part, _)| !part.is_empty())
}

/// The kinds are those of `AMDGPUUsage`, "Relocation Records", that a linker leaves to the loader.
fn relocate(
    memory: &mut [u8],
    base: u64,
    relocation: &Relocation<'_>,
    globals: &FxHashMap<&str, DeviceAddress>,
) -> Result<()> {
    let Relocation { offset, kind, addend, symbol } = *relocation;
    let symbol = match symbol {
        None => 0,
        Some(it) if matches!(it.kind, SymbolKind::Undefined { .. }) => {
            let bound = globals.get(it.name);
            bound.ok_or_else(|| error!(InvalidCode, "nothing defines {}", it.name))?.get()
        }
        Some(it) if it.absolute => it.address,
        Some(it) => base.wrapping_add(it.address),
    };
    let value = symbol.wrapping_add_signed(addend);
    let (value, size) = match kind {
        0 => return Ok(()),
        1 | 6 => (value, 4),
        2 => (value >> 32, 4),
        3 => (value, 8),
        13 => (base.wrapping_add_signed(addend), 8),
        _ => return Err(error!(InvalidCode, "the relocation at {offset:#x} has type {kind}")),
    };
    let place = memory.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..size));
    place
        .ok_or_else(|| error!(InvalidCode, "the relocation at {offset:#x} is outside the code"))?
        .copy_from_slice(&value.to_le_bytes()[..size]);
    Ok(())
}

impl Image for SoftImage {
    fn kernel(&self, symbol: &str) -> Result<DeviceAddress> {
        self.symbol(symbol)
    }

    fn variable(&self, symbol: &str) -> Result<DeviceAddress> {
        self.symbol(symbol)
    }

    fn read(&self, address: DeviceAddress, size: usize) -> Result<Vec<u8>> {
        let offset = address.get().wrapping_sub(self.base()) as usize;
        if offset.saturating_add(size) > self.size {
            return Err(error!(InvalidCode, "{address:?} is too near the end of the loaded code"));
        }
        let mut bytes = vec![0; size];
        // SAFETY: the range lies in the mapping.
        unsafe { ptr::copy(self.mapping.as_ptr().add(offset), bytes.as_mut_ptr(), size) };
        Ok(bytes)
    }
}
