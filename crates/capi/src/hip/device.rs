//! Devices: how many, which one, their names and limits, and waiting for one.

use std::ffi::c_char;
use std::sync::atomic::Ordering;

use super::code::Code;
use super::entry::{Abi, Call, Outcome, ensure};
use super::event::EVENTS;
use super::thread::{self, current_device, device};
use crate::argument::{In, Out};
use crate::shared::{CONTEXT, STREAMS, devices};
use hipstate_core::error::Rule;
use hipstate_core::runtime::Device;

const LIMIT_STACK_SIZE: u32 = 0;
const LIMIT_PRINTF_FIFO_SIZE: u32 = 1;
const LIMIT_MALLOC_HEAP_SIZE: u32 = 2;
/// A wave's scratch is at most 8,191 KiB.
const MAX_STACK_SIZE: usize = 128 * 1024 - 16;
const SCHEDULE_MASK: u32 = 7;
const KNOWN_FLAGS: u32 = 0x1f;
const BANK_SIZE_FOUR_BYTES: u32 = 1;

pub(super) fn initialize(call: Call, flags: u32) -> Outcome {
    devices()?;
    ensure(flags == 0 || call.abi() == Abi::V5, Code::InvalidValue)
}

pub(super) fn version(call: Call, version: Out<i32>) -> Outcome {
    Ok(version.set(match call.abi() {
        Abi::Hcc => 4,
        Abi::V5 => 50_221_153,
        Abi::V6 => 60_342_134,
        Abi::V7 => 70_000_000,
    })?)
}

pub(super) fn count(_: Call, count: Out<i32>) -> Outcome {
    count.set(0)?;
    Ok(count.set(devices()?.len() as i32)?)
}

pub(super) fn current(_: Call, number: Out<i32>) -> Outcome {
    Ok(number.set(current_device()?.agent.index() as i32)?)
}

pub(super) fn select(_: Call, number: i32) -> Outcome {
    device(number).map(thread::select)
}

pub(super) fn select_first(call: Call, numbers: In<i32>, count: i32) -> Outcome {
    let count = usize::try_from(count).ok().filter(|&it| it <= devices().map_or(0, <[_]>::len));
    let numbers = numbers.slice(count.ok_or(Code::InvalidValue)?)?;
    numbers.iter().try_for_each(|&number| device(number).map(drop))?;
    numbers.first().map_or(Ok(()), |&first| select(call, first))
}

/// A `hipDevice_t` is the device's number.
pub(super) fn get(call: Call, handle: Out<i32>, number: i32) -> Outcome {
    ensure(!handle.is_null(), call.code(Code::InvalidDevice, Code::InvalidValue))?;
    device(number)?;
    Ok(handle.set(number)?)
}

pub(super) fn name(_: Call, name: Out<u8>, capacity: i32, number: i32) -> Outcome {
    let text = device(number)?.agent.name();
    name.set_text(text, capacity.max(0) as usize)?;
    Ok(())
}

pub(super) fn uuid(_: Call, uuid: Out<[u8; 16]>, number: i32) -> Outcome {
    Ok(uuid.set(device(number)?.agent.properties().card.uuid)?)
}

pub(super) fn capability(_: Call, major: Out<u32>, minor: Out<u32>, number: i32) -> Outcome {
    let version = device(number)?.agent.target().version().unwrap_or_default();
    minor.require()?;
    major.set(version.0)?;
    Ok(minor.set(version.1)?)
}

pub(super) fn total_memory(_: Call, bytes: Out<usize>, number: i32) -> Outcome {
    Ok(bytes.set(device(number)?.agent.memory_size())?)
}

pub(super) fn memory_info(call: Call, free: Out<usize>, total: Out<usize>) -> Outcome {
    ensure(!(call.is_before_6() && free.is_null() && total.is_null()), Code::InvalidValue)?;
    let agent = &current_device()?.agent;
    free.offer(agent.backend().free_memory());
    total.offer(agent.memory_size());
    Ok(())
}

/// Domain, bus, device and function.
pub(super) fn pci_address(device: &Device) -> [u32; 4] {
    let card = &device.agent.properties().card;
    [
        card.pci_domain,
        card.pci_location >> 8 & 0xff,
        card.pci_location >> 3 & 0x1f,
        card.pci_location & 7,
    ]
}

pub(super) fn pci_bus_id(call: Call, text: Out<u8>, capacity: i32, number: i32) -> Outcome {
    let [domain, bus, slot, function] = pci_address(device(number)?);
    let id = format!("{domain:04x}:{bus:02x}:{slot:02x}.{function:x}");
    ensure(text.set_text(&id, capacity.max(0) as usize)? || call.is_before_6(), Code::InvalidValue)
}

pub(super) fn by_pci_bus_id(_: Call, number: Out<i32>, id: In<c_char>) -> Outcome {
    let id = id.text()?.to_string_lossy();
    // The domain and the function may be left out.
    let length = if id.contains('.') { 4 } else { 3 };
    let parts = id.trim().split([':', '.']).map(|part| u32::from_str_radix(part, 16).ok());
    let parts = parts.collect::<Option<Vec<_>>>().filter(|parts| parts.len() >= length - 1);
    let parts = parts.ok_or(Code::InvalidValue)?;
    let found = devices()?.iter().position(|it| pci_address(it)[..length].ends_with(&parts));
    Ok(number.set(found.ok_or(Code::InvalidValue)? as i32)?)
}

pub(super) fn limit(call: Call, value: Out<usize>, limit: u32) -> Outcome {
    let Device { agent, heap_size, .. } = current_device()?;
    value.require()?;
    Ok(value.set(match limit {
        LIMIT_STACK_SIZE if call.abi() >= Abi::V6 => agent.stack_size() as usize,
        LIMIT_MALLOC_HEAP_SIZE if call.abi() >= Abi::V6 => heap_size.load(Ordering::Relaxed),
        LIMIT_MALLOC_HEAP_SIZE => agent.memory_size(),
        LIMIT_PRINTF_FIFO_SIZE => return Err(Code::UnsupportedLimit.into()),
        _ if call.abi() >= Abi::V6 => return Err(Code::InvalidValue.into()),
        _ => return Err(Code::UnsupportedLimit.into()),
    })?)
}

pub(super) fn set_limit(_: Call, limit: u32, value: usize) -> Outcome {
    let Device { agent, heap_size, .. } = current_device()?;
    match limit {
        LIMIT_STACK_SIZE if value <= MAX_STACK_SIZE => agent.set_stack_size(value as u32),
        // The heap grows past this as it is used, as AMD's does.
        LIMIT_MALLOC_HEAP_SIZE if value <= agent.memory_size() => {
            heap_size.store(value, Ordering::Relaxed)
        }
        LIMIT_PRINTF_FIFO_SIZE => return Err(Code::UnsupportedLimit.into()),
        _ => return Err(Code::InvalidValue.into()),
    }
    Ok(())
}

pub(super) fn flags(_: Call, flags: Out<u32>) -> Outcome {
    Ok(flags.set(current_device()?.flags.load(Ordering::Relaxed))?)
}

pub(super) fn set_flags(call: Call, flags: u32) -> Outcome {
    let schedule = flags & SCHEDULE_MASK;
    let is_contrary = schedule.count_ones() > 1 && !call.is_before_6();
    ensure(flags & !KNOWN_FLAGS == 0 && !is_contrary, Code::InvalidValue)?;
    current_device()?.flags.store(schedule, Ordering::Relaxed);
    Ok(())
}

/// The split between cache and shared memory is fixed, so there is no preference.
pub(super) fn cache_config(_: Call, config: Out<u32>) -> Outcome {
    Ok(config.set(0)?)
}

pub(super) fn set_cache_config(_: Call, config: u32) -> Outcome {
    ensure(config <= 3, Code::InvalidValue)
}

pub(super) fn bank_size(_: Call, config: Out<u32>) -> Outcome {
    Ok(config.set(BANK_SIZE_FOUR_BYTES)?)
}

pub(super) fn set_bank_size(_: Call, config: u32) -> Outcome {
    ensure(config <= 2, Code::InvalidValue)
}

pub(super) fn synchronize(call: Call) -> Outcome {
    if !call.is_before_6() {
        CONTEXT.check_waiting_call(Rule::CaptureUnsupported, false)?;
    }
    let waited = current_device()?.synchronize();
    CONTEXT.release_reserves();
    Ok(waited?)
}

/// Destroys the device's streams, events and allocations, and gets over a fault. Loaded code stays.
pub(super) fn reset(_: Call) -> Outcome {
    let device = current_device()?;
    let outcome = CONTEXT.reset(device);
    for stream in STREAMS.remove_all(|stream| *stream.agent() == device.agent) {
        // A failure has just been told.
        let _ = stream.close();
    }
    super::texture::forget(&device.agent);
    EVENTS.remove_all(|event| *event.agent() == device.agent);
    Ok(outcome?)
}
