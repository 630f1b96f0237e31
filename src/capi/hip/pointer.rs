//! What is known about an address.

use std::sync::Arc;

use super::code::Code;
use super::context::Context;
use super::entry::{Abi, Call, Outcome, ensure};
use crate::capi::argument::{In, Out};
use crate::capi::process::{ALLOCATIONS, devices};
use crate::runtime::{Allocation, Kind};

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

fn find(address: u64) -> Outcome<(Arc<Allocation>, u64)> {
    let (allocation, offset) = ALLOCATIONS.find(address).ok_or(Code::InvalidValue)?;
    Ok((allocation, offset as u64))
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

fn describe(abi: Abi, allocation: &Allocation, offset: u64) -> Attributes {
    Attributes {
        memory_type: memory_type(abi, allocation.kind),
        device: allocation.agent.index() as i32,
        device_address: allocation.device + offset,
        host_address: allocation.host.map_or(0, |host| host + offset),
        is_managed: (allocation.kind == Kind::Managed).into(),
        flags: allocation.flags,
    }
}

pub(super) fn attributes(call: Call, attributes: Out<Attributes>, address: u64) -> Outcome {
    devices()?;
    ensure(address != 0 || call.abi() == Abi::V7, Code::InvalidValue)?;
    match find(address) {
        Ok((allocation, offset)) => attributes.set(describe(call.abi(), &allocation, offset))?,
        Err(unknown) if call.abi() <= Abi::V5 => {
            attributes.set(Attributes::default())?;
            return Err(unknown);
        }
        Err(_) => attributes.set(Attributes { device: NO_DEVICE, ..Attributes::default() })?,
    }
    Ok(())
}

pub(super) fn attribute(call: Call, value: Out<u64>, which: u32, address: u64) -> Outcome {
    value.require()?;
    let (allocation, offset) = find(address)?;
    let (all, int) = (describe(call.abi(), &allocation, offset), value.cast::<u32>());
    Ok(match which {
        1 => value.cast::<Context>().set(&devices()?[allocation.agent.index()]),
        2 => int.set(all.memory_type),
        3 => value.set(all.device_address),
        4 if allocation.host.is_some() => value.set(all.host_address),
        6 | 13 => int.set(1), // Copies are synchronous, and it is mapped.
        7 => int.set(allocation.serial),
        8 => int.set(all.is_managed),
        9 => int.set(all.device as u32),
        11 => value.set(address - offset),
        12 => int.set(u32::try_from(allocation.size).unwrap_or(u32::MAX)),
        16 => int.set(all.flags),
        5 | 10 | 14 | 15 | 17 => return Err(Code::NotSupported.into()),
        _ => return Err(Code::InvalidValue.into()),
    }?)
}

pub(super) fn several(
    call: Call,
    count: u32,
    which: In<u32>,
    values: In<Out<u64>>,
    address: u64,
) -> Outcome {
    ensure(count > 0, Code::InvalidValue)?;
    let mut pairs = which.slice(count as usize)?.iter().zip(values.slice(count as usize)?);
    pairs.try_for_each(|(&which, value)| attribute(call, value.at(0), which, address))
}

pub(super) fn range(call: Call, base: Out<u64>, size: Out<usize>, address: u64) -> Outcome {
    let (allocation, offset) =
        find(address).map_err(|_| call.code(Code::InvalidDevicePointer, Code::NotFound))?;
    base.offer(address - offset);
    size.offer(allocation.size);
    Ok(())
}

pub(super) fn size(_: Call, address: u64, size: Out<usize>) -> Outcome {
    Ok(size.set(if address == 0 { 0 } else { find(address)?.0.size })?)
}

pub(super) fn on_device(_: Call, device_address: Out<u64>, address: u64) -> Outcome {
    device_address.require()?;
    let (allocation, offset) = find(address)?;
    Ok(device_address.set(allocation.device + offset)?)
}

pub(super) fn host_flags(_: Call, flags: Out<u32>, address: u64) -> Outcome {
    Ok(flags.set(find(address)?.0.flags)?)
}
