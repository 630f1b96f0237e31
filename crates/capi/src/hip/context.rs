//! The driver-style context calls. As in AMD's HIP, a device has one context, which is itself.

use std::ptr;
use std::sync::atomic::Ordering;

use super::code::Code;
use super::entry::{Abi, Call, Outcome, ensure};
use super::peer;
use super::thread::{self, current_device, device, with_owned};
use crate::argument::Out;
use crate::shared::devices;
use hipstate_core::runtime::Device;

pub(super) type Context = *const Device;

fn device_of(context: Context) -> Outcome<&'static Device> {
    let found = devices()?.iter().find(|device| ptr::eq(*device, context));
    Ok(found.ok_or(Code::InvalidContext)?)
}

pub(super) fn create(call: Call, context: Out<Context>, _flags: u32, number: i32) -> Outcome {
    let device = device(number).map_err(|_| Code::InvalidValue)?;
    context.set(device)?;
    push(call, device)
}

pub(super) fn destroy(_: Call, context: Context) -> Outcome {
    let index = device_of(context).map_err(|_| Code::InvalidValue)?.agent.index();
    with_owned(|owned| owned.contexts.pop_if(|(_, pushed)| *pushed == index));
    Ok(())
}

pub(super) fn push(_: Call, context: Context) -> Outcome {
    let (before, device) = (current_device()?.agent.index(), device_of(context)?);
    with_owned(|owned| owned.contexts.push((before, device.agent.index())));
    thread::select(device);
    Ok(())
}

pub(super) fn pop(_: Call, context: Out<Context>) -> Outcome {
    let (before, pushed) = with_owned(|owned| owned.contexts.pop()).ok_or(Code::InvalidContext)?;
    context.offer(&devices()?[pushed]);
    thread::select(&devices()?[before]);
    Ok(())
}

pub(super) fn current(_: Call, context: Out<Context>) -> Outcome {
    Ok(context.set(current_device()?)?)
}

/// Replaces the top of the thread's stack, or with null only pops it.
pub(super) fn set_current(call: Call, context: Context) -> Outcome {
    let device = (!context.is_null()).then(|| device_of(context)).transpose()?;
    if let Some((before, _)) = with_owned(|owned| owned.contexts.pop()) {
        thread::select(&devices()?[before]);
    }
    device.map_or(Ok(()), |device| push(call, device))
}

pub(super) fn retain_primary(_: Call, context: Out<Context>, number: i32) -> Outcome {
    Ok(context.set(device(number)?)?)
}

/// The context lasts as long as the process.
pub(super) fn release_primary(_: Call, number: i32) -> Outcome {
    device(number).map(drop)
}

pub(super) fn primary_state(_: Call, number: i32, flags: Out<u32>, active: Out<i32>) -> Outcome {
    flags.offer(device(number)?.flags.load(Ordering::Relaxed));
    active.offer(1);
    Ok(())
}

pub(super) fn set_primary_flags(_: Call, number: i32) -> Outcome {
    device(number)?;
    Err(Code::ContextAlreadyInUse.into())
}

fn number_of(context: Context) -> Outcome<i32> {
    Ok(device_of(context)?.agent.index() as i32)
}

pub(super) fn api_version(call: Call, context: Context, version: Out<i32>) -> Outcome {
    (!context.is_null()).then(|| device_of(context)).transpose()?;
    super::device::version(call, version)
}

/// AMD's HIP lets these succeed however often they are called, and for a context's own device.
fn set_peer_access(call: Call, peer: Context, is_on: bool) -> Outcome {
    let number = number_of(peer)?;
    if number == current_device()?.agent.index() as i32 {
        return Ok(());
    }
    let has_changed = peer::set_access(number, is_on)?;
    let code = if is_on { Code::PeerAccessAlreadyEnabled } else { Code::PeerAccessNotEnabled };
    ensure(has_changed || call.abi() != Abi::Hcc, code)
}

pub(super) fn enable_peer(call: Call, peer: Context, flags: u32) -> Outcome {
    ensure(flags == 0, Code::InvalidValue)?;
    set_peer_access(call, peer, true)
}

pub(super) fn disable_peer(call: Call, peer: Context) -> Outcome {
    set_peer_access(call, peer, false)
}

pub(super) fn can_access(call: Call, can: Out<i32>, user: Context, owner: Context) -> Outcome {
    peer::can_access(call, can, number_of(user)?, number_of(owner)?)
}
