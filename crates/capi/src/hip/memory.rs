//! Allocating, pinning and freeing.

use super::capture::check_unsafe;
use super::code::Code;
use super::entry::{Abi, Call, Outcome, ensure};
use super::thread::current_device;
use crate::argument::{Address, Out};
use crate::shared::CONTEXT;
use hipstate_core::agent::{Coherence, Extent, MemoryOptions};
use hipstate_core::runtime::{Kind, Registration};

const PITCH_ALIGNMENT: usize = 256;
const HOST_MAPPED: u32 = 2;
const HOST_UNCACHED: u32 = 0x1000_0000;
const HOST_NUMA_USER: u32 = 0x2000_0000;
const HOST_COHERENT: u32 = 0x4000_0000;
const HOST_NON_COHERENT: u32 = 0x8000_0000;
const HOST_FLAGS: u32 = 0xf000_0007;
const REGISTER_IO: u32 = 4;
const REGISTER_COARSE_GRAINED: u32 = 8;
const REGISTER_UNCACHED: u32 = 0x8000_0000;
const REGISTER_FLAGS: u32 = REGISTER_UNCACHED | 0xf;
const DEVICE_FINE_GRAINED: u32 = 1;
const SIGNAL_MEMORY: u32 = 2;
const DEVICE_UNCACHED: u32 = 3;
const DEVICE_CONTIGUOUS: u32 = 4;
pub(super) const ATTACH_GLOBAL: u32 = 1;
pub(super) const ATTACH_HOST: u32 = 2;

/// `hipPitchedPtr`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Pitched {
    pub address: u64,
    pub pitch: usize,
    pub width: usize,
    pub height: usize,
}

fn allocate(call: Call, address: Out<u64>, kind: Kind, size: usize, flags: u32) -> Outcome {
    allocate_as(call, address, kind, size, MemoryOptions::default(), flags)
}

fn allocate_as(
    call: Call,
    address: Out<u64>,
    kind: Kind,
    size: usize,
    options: MemoryOptions,
    flags: u32,
) -> Outcome {
    let device = current_device()?;
    address.set(0)?;
    if kind != Kind::Managed {
        check_unsafe(call)?;
    }
    if size > 0 {
        address.set(CONTEXT.allocate_as(device, kind, size, options, flags)?)?;
    }
    Ok(())
}

pub(super) fn on_device(call: Call, address: Out<u64>, size: usize) -> Outcome {
    allocate(call, address, Kind::Device, size, 0)
}

pub(super) fn with_flags(call: Call, address: Out<u64>, size: usize, flags: u32) -> Outcome {
    let (kind, coherence) = match flags {
        0 => (Kind::Device, Coherence::Coarse),
        DEVICE_FINE_GRAINED => (Kind::Device, Coherence::Fine),
        SIGNAL_MEMORY if size == size_of::<u64>() => (Kind::Host, Coherence::Fine),
        DEVICE_UNCACHED | DEVICE_CONTIGUOUS => (Kind::Device, Coherence::Uncached),
        _ => return Err(Code::InvalidValue.into()),
    };
    let options = MemoryOptions { is_contiguous: flags == DEVICE_CONTIGUOUS, ..coherence.into() };
    allocate_as(call, address, kind, size, options, flags)
}

pub(super) fn on_host(call: Call, address: Out<u64>, size: usize, flags: u32) -> Outcome {
    address.set(0)?;
    ensure(flags & !HOST_FLAGS == 0, Code::InvalidValue)?;
    let coherence = match flags & (HOST_UNCACHED | HOST_COHERENT | HOST_NON_COHERENT) {
        HOST_UNCACHED => Coherence::Uncached,
        HOST_COHERENT => Coherence::Fine,
        0 if flags == 0 || flags & (HOST_MAPPED | HOST_NUMA_USER) != 0 => Coherence::Fine,
        0 | HOST_NON_COHERENT => Coherence::Coarse,
        _ => return Err(Code::InvalidValue.into()),
    };
    let follows_numa_policy = flags & HOST_NUMA_USER != 0;
    let options = MemoryOptions { follows_numa_policy, ..coherence.into() };
    allocate_as(call, address, Kind::Host, size, options, flags)
}

pub(super) fn on_host_coarse(call: Call, address: Out<u64>, size: usize) -> Outcome {
    allocate_as(call, address, Kind::Host, size, Coherence::Coarse.into(), 0)
}

pub(super) fn on_host_plain(call: Call, address: Out<u64>, size: usize) -> Outcome {
    allocate(call, address, Kind::Host, size, 0)
}

/// It stays in host memory, which kernels reach over the bus.
pub(super) fn managed(call: Call, address: Out<u64>, size: usize, flags: u32) -> Outcome {
    ensure(size > 0 && matches!(flags, ATTACH_GLOBAL | ATTACH_HOST), Code::InvalidValue)?;
    allocate(call, address, Kind::Managed, size, 0)
}

fn allocate_rows(call: Call, address: Out<u64>, extent: Extent) -> Outcome<usize> {
    let pitch = extent.width.checked_next_multiple_of(PITCH_ALIGNMENT);
    let size = pitch.and_then(|it| it.checked_mul(extent.height)?.checked_mul(extent.depth));
    let (pitch, size) = pitch.zip(size).ok_or(Code::OutOfMemory)?;
    allocate(call, address, Kind::Device, size, 0).map(|()| pitch)
}

pub(super) fn pitched(
    call: Call,
    address: Out<u64>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
) -> Outcome {
    pitch.require()?;
    Ok(pitch.set(allocate_rows(call, address, Extent { width, height, depth: 1 })?)?)
}

pub(super) fn pitched_elements(
    call: Call,
    address: Out<u64>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
    element_size: u32,
) -> Outcome {
    ensure(width > 0 && height > 0 && matches!(element_size, 4 | 8 | 16), Code::InvalidValue)?;
    pitched(call, address, pitch, width, height)
}

pub(super) fn volume(call: Call, volume: Out<Pitched>, extent: Extent) -> Outcome {
    let pitch = allocate_rows(call, volume.cast(), extent)?;
    // The address is the first word.
    Ok(volume.cast::<usize>().at(1).cast().set([pitch, extent.width, extent.height])?)
}

pub(super) fn free(call: Call, address: u64) -> Outcome {
    current_device().and(check_unsafe(call))?;
    ensure(address == 0 || CONTEXT.free(address)?, Code::InvalidValue)
}

pub(super) fn register(call: Call, address: Address, size: usize, flags: u32) -> Outcome {
    let (device, address) = (current_device()?, address.get() as usize);
    check_unsafe(call)?;
    ensure(address != 0 && flags & !REGISTER_FLAGS == 0, Code::InvalidValue)?;
    ensure(size != 0, call.code(Code::OutOfMemory, Code::InvalidValue))?;
    let coherence = match flags {
        _ if flags & REGISTER_COARSE_GRAINED != 0 => Coherence::Coarse,
        _ if flags & (REGISTER_UNCACHED | REGISTER_IO) != 0 => Coherence::Uncached,
        _ => Coherence::Fine,
    };
    let is_io = flags & (REGISTER_COARSE_GRAINED | REGISTER_UNCACHED | REGISTER_IO) == REGISTER_IO;
    let options = MemoryOptions { is_io, ..coherence.into() };
    // SAFETY: HIP's caller hands the memory to its kernels, and keeps it mapped.
    match unsafe { CONTEXT.register(device, address, size, options, flags) }? {
        Registration::New => Ok(()),
        Registration::Repeated if matches!(call.abi(), Abi::V5 | Abi::V6) => Ok(()),
        Registration::NotMapped => Err(Code::InvalidValue.into()),
        _ => Err(Code::HostMemoryAlreadyRegistered.into()),
    }
}

pub(super) fn unregister(call: Call, address: u64) -> Outcome {
    check_unsafe(call)?;
    ensure(address != 0 || call.is_before_6(), Code::InvalidValue)?;
    ensure(CONTEXT.unregister(address)?, Code::HostMemoryNotRegistered)
}
