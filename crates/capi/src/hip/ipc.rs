//! Memory and events that other processes open.

use super::code::Code;
use super::entry::{Call, Outcome, ensure};
use super::event::{self, EVENTS};
use super::thread::current_device;
use crate::argument::Out;
use crate::shared::CONTEXT;
use hipstate_core::agent::IpcHandle;

const LAZY_PEER_ACCESS: u32 = 1;

/// `hipIpcMemHandle_t` and `hipIpcEventHandle_t`, which come by value.
#[repr(C)]
pub(super) struct Handle(IpcHandle);

pub(super) fn export_memory(_: Call, handle: Out<IpcHandle>, address: u64) -> Outcome {
    current_device()?;
    ensure(!handle.is_null() && address != 0, Code::InvalidValue)?;
    Ok(handle.set(CONTEXT.export(address)?)?)
}

/// The flag was 0 before 5.3.
pub(super) fn open_memory(call: Call, address: Out<u64>, handle: Handle, flags: u32) -> Outcome {
    let is_known = flags == LAZY_PEER_ACCESS || flags == 0 && call.is_before_6();
    ensure(!address.is_null() && is_known, Code::InvalidValue)?;
    Ok(address.set(CONTEXT.import(current_device()?, &handle.0)?)?)
}

pub(super) fn close_memory(_: Call, address: u64) -> Outcome {
    ensure(CONTEXT.close_import(address)?, Code::InvalidValue)
}

pub(super) fn export_event(_: Call, handle: Out<IpcHandle>, event: u64) -> Outcome {
    ensure(!handle.is_null() && event != 0, Code::InvalidValue)?;
    let exported = event::find(event)?.export()?;
    Ok(handle.set(exported.ok_or(Code::InvalidConfiguration)?)?)
}

pub(super) fn open_event(_: Call, event: Out<u64>, handle: Handle) -> Outcome {
    event.require()?;
    let opened = current_device()?.event(false).opened(&handle.0)?;
    Ok(event.set(EVENTS.insert(opened.into()))?)
}
