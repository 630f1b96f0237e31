//! Events: points in a stream to wait for, and to time.

use std::sync::Arc;

use super::code::Code;
use super::entry::{Call, Failure, Outcome, ensure};
use super::node_parameters::{event_operation, kept};
use super::stream;
use super::thread::current_device;
use crate::argument::Out;
use crate::handles::Handles;
use crate::shared::CONTEXT;
use hipstate_core::error::ErrorKind;
use hipstate_core::runtime::{Action, Event, Operation, Stream};

const DISABLE_TIMING: u32 = 2;
const INTERPROCESS: u32 = 4;
const EXTERNAL: u32 = 1;
/// No fence, one to the device, or one to the system. A fence here always reaches the system.
const RELEASE_FLAGS: u32 = 0xe000_0000;

pub(super) static EVENTS: Handles<Arc<Event>> = Handles::new();

pub(super) fn find(handle: u64) -> Outcome<Arc<Event>> {
    Ok(EVENTS.get(handle).ok_or(Code::InvalidHandle)?)
}

/// An event that may be left out, and that must be of the stream's device.
pub(super) fn for_stream(handle: u64, stream: &Stream) -> Outcome<Option<Arc<Event>>> {
    let event = (handle != 0).then(|| find(handle)).transpose()?;
    ensure(event.iter().all(|event| event.agent() == stream.agent()), Code::InvalidHandle)?;
    Ok(event)
}

pub(super) fn create(call: Call, handle: Out<u64>) -> Outcome {
    create_with_flags(call, handle, 0)
}

pub(super) fn create_with_flags(call: Call, handle: Out<u64>, flags: u32) -> Outcome {
    handle.require()?;
    let is_known = flags & !(RELEASE_FLAGS | 7) == 0 && (flags & RELEASE_FLAGS).count_ones() <= 1;
    let is_contrary =
        flags & (INTERPROCESS | DISABLE_TIMING) == INTERPROCESS && !call.is_before_6();
    ensure(is_known && !is_contrary, Code::InvalidValue)?;
    let event = current_device()?.event(flags & DISABLE_TIMING == 0);
    let event = if flags & INTERPROCESS != 0 { event.shareable() } else { event };
    Ok(handle.set(EVENTS.insert(event.into()))?)
}

pub(super) fn destroy(_: Call, handle: u64) -> Outcome {
    ensure(EVENTS.remove(handle).is_some(), Code::InvalidHandle)
}

pub(super) fn record(call: Call, handle: u64, stream: u64) -> Outcome {
    find(handle)?;
    let stream = stream::find(call, stream)?;
    Ok(stream.record(&*for_stream(handle, &stream)?.ok_or(Code::InvalidHandle)?)?)
}

/// In a capture, an external record is a node, which records the event at each launch.
pub(super) fn record_with_flags(call: Call, handle: u64, stream: u64, flags: u32) -> Outcome {
    ensure(flags <= EXTERNAL, Code::InvalidValue)?;
    find(handle)?;
    match stream::find(call, stream)? {
        found if flags == EXTERNAL && found.is_capturing() => {
            Ok(found.capture_operation(event_operation(handle, Action::Record)?)?)
        }
        _ => record(call, handle, stream),
    }
}

/// The handle of the event that a node records or waits for.
pub(super) fn handle_in(operation: &Operation) -> u64 {
    kept(operation).copied().unwrap_or_default()
}

pub(super) fn query(_: Call, handle: u64) -> Outcome {
    ensure(find(handle)?.is_reached()?, Code::NotReady)
}

pub(super) fn synchronize(_: Call, handle: u64) -> Outcome {
    let waited = find(handle)?.synchronize();
    CONTEXT.release_reserves();
    Ok(waited?)
}

pub(super) fn elapsed(_: Call, milliseconds: Out<f32>, start: u64, stop: u64) -> Outcome {
    milliseconds.require()?;
    let seconds = find(stop)?.seconds_since(&*find(start)?);
    let seconds =
        seconds.map_err(Failure::only_code(ErrorKind::InvalidArgument, Code::InvalidHandle));
    Ok(milliseconds.set((seconds?.ok_or(Code::NotReady)? * 1e3) as f32)?)
}

pub(super) fn hold_stream(call: Call, stream: u64, handle: u64, flags: u32) -> Outcome {
    let event = find(handle)?;
    ensure(flags == 0 || flags == EXTERNAL && !call.is_before_6(), Code::InvalidValue)?;
    let stream = stream::find(call, stream)?;
    if flags == EXTERNAL && stream.is_capturing() {
        return Ok(stream.capture_operation(event_operation(handle, Action::Wait)?)?);
    }
    Ok(stream.wait(&event)?)
}
