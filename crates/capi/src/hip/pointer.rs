//! What is known about an address.

use std::ptr::null;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::code::Code;
use super::context::Context;
use super::entry::{Abi, Call, Outcome, ensure};
use crate::argument::{In, Out};
use crate::shared::{CONTEXT, devices};
use hipstate_core::runtime::{Backing, Kind, Location};

/// `hipPointerAttribute_t`.
#[derive(Default)]
#[repr(C)]
pub(super) struct Attributes {
    memory_type: u32,
    device: i32,
    device_address: u64,
    host_address: u64,
    is_managed: u32,
    flags: u32,
}

const NO_DEVICE: i32 = -2;

fn find(address: u64) -> Outcome<(Arc<Backing>, u64)> {
    let Location { backing, offset, .. } = CONTEXT.locate(address).ok_or(Code::InvalidValue)?;
    Ok((backing, offset as u64))
}

/// `hipMemoryType`, which 6.0 renumbered.
fn memory_type(abi: Abi, kind: Kind) -> u32 {
    let on_device = matches!(kind, Kind::Device | Kind::Symbol);
    match kind {
        _ if abi <= Abi::V5 => on_device.into(),
        Kind::Managed => 3,
        _ => 1 + u32::from(on_device),
    }
}

fn describe(abi: Abi, backing: &Backing, offset: u64) -> Attributes {
    Attributes {
        memory_type: memory_type(abi, backing.kind),
        device: backing.agent.index() as i32,
        device_address: backing.device + offset,
        host_address: backing.host.map_or(0, |host| host + offset),
        is_managed: (backing.kind == Kind::Managed).into(),
        flags: backing.flags,
    }
}

pub(super) fn attributes(call: Call, attributes: Out<Attributes>, address: u64) -> Outcome {
    devices()?;
    ensure(address != 0 || call.abi() == Abi::V7, Code::InvalidValue)?;
    match find(address) {
        Ok((backing, offset)) => attributes.set(describe(call.abi(), &backing, offset))?,
        Err(unknown) if call.abi() <= Abi::V5 => {
            attributes.set(Attributes::default())?;
            return Err(unknown);
        }
        Err(_) => attributes.set(Attributes { device: NO_DEVICE, ..Attributes::default() })?,
    }
    Ok(())
}

/// Each attribute has a width of its own, and is written even for an address that is unknown.
pub(super) fn attribute(call: Call, value: Out<u64>, which: u32, address: u64) -> Outcome {
    value.require()?;
    ensure(address != 0, Code::InvalidValue)?;
    let (devices, found) = (devices()?, find(address).ok());
    let backing = found.as_ref().map(|(backing, _)| &**backing);
    let unknown = Attributes { device: NO_DEVICE, ..Attributes::default() };
    let all = found.as_ref().map_or(unknown, |(it, offset)| describe(call.abi(), it, *offset));
    let (int, flag) = (value.cast::<u32>(), value.cast::<bool>());
    match which {
        1 => value.cast::<Context>().set(backing.map_or(null(), |it| &devices[it.agent.index()])),
        // Here AMD's HIP calls managed memory the host's.
        2 if all.is_managed != 0 => int.set(memory_type(call.abi(), Kind::Host)),
        2 => int.set(all.memory_type),
        3 => value.set(all.device_address),
        4 => value.set(all.host_address),
        6 => flag
            .set(call.is_before_6() || backing.is_some_and(|it| it.is_synchronous.load(Relaxed))),
        7 => int.set(backing.map_or(0, |it| it.serial)),
        8 => flag.set(all.is_managed != 0),
        9 => int.set(all.device as u32),
        11 => value.set(backing.map_or(0, |it| it.host.unwrap_or(it.device))),
        12 => int.set(backing.map_or(0, |it| u32::try_from(it.size).unwrap_or(u32::MAX))),
        13 => flag.set(backing.is_some()), // MAPPED
        16 => int.set(all.flags),
        10 if call.abi() == Abi::V7 => {
            int.set(backing.is_some_and(Backing::can_be_exported).into())
        }
        17 if call.abi() == Abi::V7 => {
            value.set(backing.and_then(|it| it.pool.as_ref()).map_or(0, super::pool::handle_of))
        }
        5 | 10 | 14 | 15 | 17 => return Err(Code::NotSupported.into()),
        _ => return Err(Code::InvalidValue.into()),
    }?;
    let has_answer = match which {
        4 => all.host_address != 0,
        6 if call.is_before_6() => true,
        16 => true,
        _ => backing.is_some(),
    };
    ensure(has_answer, Code::InvalidValue)
}

/// The one that can be set makes copies and fills of the allocation wait.
pub(super) fn set_attribute(_: Call, value: In<u32>, which: u32, address: u64) -> Outcome {
    const SYNC_MEMOPS: u32 = 6;
    let value = *value.get()?;
    ensure(address != 0 && which == SYNC_MEMOPS && value <= 1, Code::InvalidValue)?;
    let (backing, _) = find(address).map_err(|it| it.with_code(Code::InvalidDevicePointer))?;
    backing.is_synchronous.store(value == 1, Relaxed);
    Ok(())
}

/// An address that is unknown gets each attribute's default, and is no error.
pub(super) fn several(
    call: Call,
    count: u32,
    which: In<u32>,
    values: In<Out<u64>>,
    address: u64,
) -> Outcome {
    ensure(count > 0 && address != 0, Code::InvalidValue)?;
    devices()?;
    for (&which, value) in which.slice(count as usize)?.iter().zip(values.slice(count as usize)?) {
        value.require()?;
        let _ = attribute(call, value.at(0), which, address);
    }
    Ok(())
}

pub(super) fn range(call: Call, base: Out<u64>, size: Out<usize>, address: u64) -> Outcome {
    let (backing, offset) =
        find(address).map_err(|_| call.code(Code::InvalidDevicePointer, Code::NotFound))?;
    base.offer(address - offset);
    size.offer(backing.size);
    Ok(())
}

pub(super) fn size(_: Call, address: u64, size: Out<usize>) -> Outcome {
    Ok(size.set(if address == 0 { 0 } else { find(address)?.0.size })?)
}

pub(super) fn on_device(call: Call, device_address: Out<u64>, address: u64, flags: u32) -> Outcome {
    device_address.require()?;
    ensure(flags == 0 || call.is_before_6(), Code::InvalidValue)?;
    let (backing, offset) = find(address)?;
    Ok(device_address.set(backing.device + offset)?)
}

pub(super) fn host_flags(call: Call, flags: Out<u32>, address: u64) -> Outcome {
    let (backing, _) = find(address)?;
    ensure(backing.host.is_some() || call.is_before_6(), Code::InvalidValue)?;
    Ok(flags.set(backing.flags)?)
}
