//! Streams, and the host's callbacks on them.

use std::ops::Deref;
use std::sync::Arc;

use super::code::Code;
use super::entry::{Abi, Call, Failure, Outcome, Plain, ensure};
use super::node_parameters::{Host, Parameters};
use super::thread::{current_device, with_owned};
use super::{capture, status};
use crate::argument::{In, Out};
use crate::handles::Loan;
use crate::shared::{CONTEXT, STREAMS};
use hipstate_core::agent::{Agent, Priority};
use hipstate_core::error::Error;
use hipstate_core::runtime::Stream;

const LEGACY: u64 = 1;
const PER_THREAD: u64 = 2;
const NON_BLOCKING: u32 = 1;

/// The null stream is borrowed, so that using it counts no references.
pub(super) enum Found {
    Null(&'static Stream),
    Created(Loan<'static, Arc<Stream>>),
    Own(Arc<Stream>),
}

impl Deref for Found {
    type Target = Stream;

    #[inline]
    fn deref(&self) -> &Stream {
        match self {
            Self::Null(stream) => stream,
            Self::Created(stream) => stream,
            Self::Own(stream) => stream,
        }
    }
}

#[inline(always)]
pub(super) fn find(call: Call, handle: u64) -> Outcome<Found> {
    match handle {
        0 if call.is_per_thread() => of_this_thread(),
        0 | LEGACY => Ok(Found::Null(&current_device()?.null)),
        PER_THREAD => of_this_thread(),
        _ => Ok(Found::Created(STREAMS.lend(handle).ok_or_else(|| unknown(call, handle))?)),
    }
}

#[cold]
fn unknown(call: Call, handle: u64) -> Failure {
    let code = if call.abi() == Abi::Hcc { Code::InvalidHandle } else { Code::ContextIsDestroyed };
    Failure::stale("stream", handle, code)
}

fn of_this_thread() -> Outcome<Found> {
    let device = current_device()?;
    let index = device.agent.index();
    Ok(Found::Own(with_owned(|owned| {
        owned.streams.resize(owned.streams.len().max(index + 1), None);
        let create = || Arc::new(device.stream(true, Priority::Normal));
        owned.streams[index].get_or_insert_with(create).clone()
    })))
}

/// The number of the highest priority. Each lower one is 1 more.
fn highest(call: Call) -> i32 {
    if call.abi() == Abi::Hcc { 0 } else { -1 }
}

fn add(handle: Out<u64>, flags: u32, priority: Priority) -> Outcome {
    handle.require()?;
    ensure(flags <= NON_BLOCKING, Code::InvalidValue)?;
    let stream = current_device()?.stream(flags != NON_BLOCKING, priority);
    Ok(handle.set(STREAMS.insert(stream.into()))?)
}

pub(super) fn create(_: Call, handle: Out<u64>) -> Outcome {
    add(handle, 0, Priority::Normal)
}

pub(super) fn create_with_flags(_: Call, handle: Out<u64>, flags: u32) -> Outcome {
    add(handle, flags, Priority::Normal)
}

pub(super) fn create_with_priority(call: Call, handle: Out<u64>, flags: u32, rank: i32) -> Outcome {
    add(handle, flags, priority_of(call, rank))
}

pub(super) fn priority_of(call: Call, rank: i32) -> Priority {
    match rank.saturating_sub(highest(call)) {
        ..=0 => Priority::High,
        1 => Priority::Normal,
        2.. => Priority::Low,
    }
}

/// Waits for its work.
pub(super) fn destroy(call: Call, handle: u64) -> Outcome {
    ensure(handle > PER_THREAD, Code::InvalidHandle)?;
    Ok(STREAMS.remove(handle).ok_or_else(|| unknown(call, handle))?.close()?)
}

pub(super) fn priority_range(call: Call, least: Out<i32>, greatest: Out<i32>) -> Outcome {
    least.offer(highest(call) + 2);
    greatest.offer(highest(call));
    Ok(())
}

pub(super) fn priority(call: Call, handle: u64, rank: Out<i32>) -> Outcome {
    let below = match find(call, handle)?.priority() {
        Priority::High => 0,
        Priority::Normal => 1,
        Priority::Low => 2,
    };
    Ok(rank.set(highest(call) + below)?)
}

pub(super) fn flags(call: Call, handle: u64, flags: Out<u32>) -> Outcome {
    ensure(
        handle != 0 || call.is_per_thread() || matches!(call.abi(), Abi::Hcc | Abi::V7),
        Code::InvalidValue,
    )?;
    Ok(flags.set(find(call, handle)?.is_non_blocking().into())?)
}

pub(super) fn device(call: Call, handle: u64, number: Out<i32>) -> Outcome {
    Ok(number.set(find(call, handle)?.agent().index() as i32)?)
}

pub(super) fn device_number(call: Call, handle: u64) -> Plain<i32> {
    let stream = (!hipstate_core::process::is_forked()).then(|| find(call, handle).ok()).flatten();
    Plain(stream.map_or(-1, |stream| stream.agent().index() as i32))
}

/// In 5.2, this and `query` of a blocking stream cover the null stream's work too.
pub(super) fn synchronize(call: Call, handle: u64) -> Outcome {
    let stream = find_to_await(call, handle)?;
    let waited = if call.abi() == Abi::V5 { stream.await_turn() } else { stream.synchronize() };
    CONTEXT.release_reserves();
    Ok(waited?)
}

/// Since 6.0, asking about one stream is unsafe during the capture of another.
fn find_to_await(call: Call, handle: u64) -> Outcome<Found> {
    let stream = find(call, handle)?;
    if !call.is_before_6() && !stream.is_null() && !stream.is_capturing() {
        capture::check_unsafe(call)?;
    }
    Ok(stream)
}

pub(super) fn query(call: Call, handle: u64) -> Outcome {
    let stream = find_to_await(call, handle)?;
    ensure(
        if call.abi() == Abi::V5 { stream.has_turn() } else { stream.is_idle() }?,
        Code::NotReady,
    )
}

pub(super) type Callback = unsafe extern "C" fn(stream: u64, status: i32, data: usize);
pub(super) type HostFunction = unsafe extern "C" fn(data: usize);

pub(super) fn add_callback(
    call: Call,
    handle: u64,
    callback: Option<Callback>,
    data: usize,
    flags: u32,
) -> Outcome {
    let callback = callback.filter(|_| flags == 0).ok_or(Code::InvalidValue)?;
    let tell = move |error: Option<Error>| {
        let code = error.map_or(Code::Success, |error| Failure::from(error).code);
        // SAFETY: HIP's caller gave a function that takes this data.
        unsafe { callback(handle, status::number(call.abi(), code), data) }
    };
    Ok(find(call, handle)?.call_back(tell)?)
}

pub(super) fn add_host_function(
    call: Call,
    handle: u64,
    function: Option<HostFunction>,
    data: usize,
) -> Outcome {
    let (function, stream) = (function.ok_or(Code::InvalidValue)?, find(call, handle)?);
    if stream.is_capturing() {
        let operation = Host { function: Some(function), data }.operation(call, None)?;
        return Ok(stream.capture_operation(operation)?);
    }
    // SAFETY: HIP's caller gave a function that takes this data.
    Ok(stream.call_back(move |_| unsafe { function(data) })?)
}

pub(super) fn id(call: Call, handle: u64, id: Out<u64>) -> Outcome {
    id.require()?;
    Ok(id.set(find(call, handle).map_err(|it| it.with_code(Code::InvalidHandle))?.id())?)
}

/// One bit for each of an agent's compute units.
fn whole_mask(agent: &Agent) -> Vec<u32> {
    let count = agent.properties().compute_units;
    (0..count.div_ceil(32))
        .map(|word| u32::MAX >> (32 * (word + 1)).saturating_sub(count))
        .collect()
}

/// Bits past the last compute unit are left out. As in AMD's HIP, a mask with no other means them all.
pub(super) fn create_with_mask(_: Call, handle: Out<u64>, words: u32, mask: In<u32>) -> Outcome {
    ensure(!handle.is_null(), Code::InvalidHandle)?;
    ensure(words > 0, Code::InvalidValue)?;
    let (device, given) =
        (current_device()?, mask.slice(words as usize)?.iter().chain([&0; 1].into_iter().cycle()));
    let mask: Vec<_> =
        whole_mask(&device.agent).iter().zip(given).map(|(all, given)| all & given).collect();
    let stream = device.stream(true, Priority::Normal);
    let stream =
        if mask.iter().all(|&word| word == 0) { stream } else { stream.with_mask(&mask)? };
    Ok(handle.set(STREAMS.insert(stream.into()))?)
}

pub(super) fn mask_of(stream: &Stream) -> Vec<u32> {
    stream.mask().map_or_else(|| whole_mask(stream.agent()), Vec::from)
}

pub(super) fn mask(call: Call, handle: u64, words: u32, place: Out<u32>) -> Outcome {
    let mask = mask_of(&*find(call, handle)?);
    ensure(!place.is_null() && words as usize >= mask.len(), Code::InvalidValue)?;
    mask.iter().enumerate().for_each(|(index, &word)| place.at(index).offer(word));
    Ok(())
}
