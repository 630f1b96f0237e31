//! Execution contexts, which CUDA calls green: some of a device's compute units, and the streams that
//! use only those. Resources count compute units, of which a bit of a mask may stand for two.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::code::Code;
use super::entry::{Call, Failure, Outcome, ensure};
use super::thread::device;
use super::{event, stream};
use crate::argument::{In, Out};
use crate::handles::Handles;
use crate::shared::STREAMS;
use hipstate_core::agent::{Agent, Priority};
use hipstate_core::runtime::{Device, Stream};
use hipstate_core::sync::Lock;
use rustc_hash::{FxBuildHasher, FxHashMap};

const COMPUTE_UNITS: u32 = 1;
const IGNORE_COSCHEDULING: u32 = 1;
const BACKFILL: u32 = 1;

static DESCRIPTIONS: Handles<Arc<[Resource]>> = Handles::new();
static CONTEXTS: Handles<Arc<ExecutionContext>> = Handles::new();
/// The handle of each device's own, which has all of it.
static PRIMARY: Lock<FxHashMap<i32, u64>> = Lock::new(FxHashMap::with_hasher(FxBuildHasher));

/// `hipDevResource`. The device and the first compute unit lie in what is private to the runtime.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Resource {
    kind: u32,
    device: i32,
    first: u32,
    private: [u32; 21],
    count: u32,
    least: u32,
    alignment: u32,
    flags: u32,
    rest: [u64; 4],
}

/// `hipDevSmResourceGroupParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Group {
    count: u32,
    alignment: u32,
    preferred_alignment: u32,
    flags: u32,
    rest: [u32; 12],
}

struct ExecutionContext {
    id: u64,
    device: &'static Device,
    mask: Vec<u32>,
    is_primary: bool,
    streams: Lock<Vec<Weak<Stream>>>,
    /// Its events are recorded here, behind waits for its streams, so that none is held back.
    joined: Stream,
}

/// Since gfx10, a device counts pairs of compute units.
fn units_to_a_bit(agent: &Agent) -> u32 {
    if agent.target().version().is_some_and(|(major, ..)| major >= 10) { 2 } else { 1 }
}

impl Resource {
    fn of(agent: &Agent, mask: &[u32], kind: u32) -> Outcome<Self> {
        ensure(kind == COMPUTE_UNITS, Code::InvalidResourceType)?;
        let (device, alignment) = (agent.index() as i32, units_to_a_bit(agent));
        let count = mask.iter().map(|word| word.count_ones()).sum::<u32>() * alignment;
        let first = (0..32 * mask.len()).find(|bit| mask[bit / 32] >> (bit % 32) & 1 != 0);
        let first = first.unwrap_or(0) as u32 * alignment;
        Ok(Self { kind, device, first, count, least: alignment, alignment, ..Self::default() })
    }

    fn read(given: &In<Self>) -> Outcome<Self> {
        let resource = *given.get()?;
        ensure(resource.kind == COMPUTE_UNITS, Code::InvalidResourceType)?;
        ensure(resource.alignment > 0, Code::InvalidValue).map(|()| resource)
    }

    /// Takes `count` from its start.
    fn split_off(&mut self, count: u32) -> Outcome<Self> {
        let rest = self.count.checked_sub(count).ok_or(Code::InvalidResourceConfiguration)?;
        let part = Self { count, ..*self };
        (self.first, self.count) = (self.first.saturating_add(count), rest);
        Ok(part)
    }

    fn unless_empty(self) -> Self {
        if self.count == 0 { Self::default() } else { self }
    }
}

pub(super) fn of_device(_: Call, number: i32, resource: Out<Resource>, kind: u32) -> Outcome {
    let Device { agent, null, .. } = device(number)?;
    Ok(resource.set(Resource::of(agent, &stream::mask_of(null), kind)?)?)
}

pub(super) fn of_stream(call: Call, handle: u64, resource: Out<Resource>, kind: u32) -> Outcome {
    let stream = stream::find(call, handle).map_err(|it| it.with_code(Code::InvalidHandle))?;
    Ok(resource.set(Resource::of(stream.agent(), &stream::mask_of(&stream), kind)?)?)
}

pub(super) fn split_evenly(
    _: Call,
    parts: Out<Resource>,
    count: Out<u32>,
    whole: In<Resource>,
    remainder: Out<Resource>,
    flags: u32,
    least: u32,
) -> Outcome {
    let (mut whole, wanted) = (Resource::read(&whole)?, *In::from(&count).get()?);
    ensure(flags & IGNORE_COSCHEDULING == 0, Code::NotSupported)?;
    let size = least.max(1).checked_next_multiple_of(whole.alignment).ok_or(Code::InvalidValue)?;
    if parts.is_null() {
        return Ok(count.set(whole.count / size)?);
    }
    let made = wanted.min(whole.count / size);
    for index in 0..made as usize {
        parts.at(index).set(whole.split_off(size)?)?;
    }
    remainder.offer(whole.unless_empty());
    Ok(count.set(made)?)
}

/// What a group leaves at 0 is filled in. A count of 0 asks for all that is left.
pub(super) fn split(
    _: Call,
    parts: Out<Resource>,
    count: u32,
    whole: In<Resource>,
    remainder: Out<Resource>,
    flags: u32,
    groups: Out<Group>,
) -> Outcome {
    let mut whole = Resource::read(&whole)?;
    ensure(flags == 0 && !groups.is_null(), Code::InvalidValue)?;
    for index in 0..count as usize {
        let mut group = *In::from(&groups.at(index)).get()?;
        let or = |given, default| if given == 0 { default } else { given };
        group.alignment = or(group.alignment, whole.alignment);
        group.preferred_alignment = or(group.preferred_alignment, group.alignment);
        let step = if group.flags & BACKFILL != 0 { whole.alignment } else { group.alignment };
        group.count = or(group.count, whole.count / step * step);
        let is_valid = group.count >= group.alignment && group.count.is_multiple_of(step);
        ensure(is_valid || parts.is_null(), Code::InvalidResourceConfiguration)?;
        parts.at(index).offer(Resource { flags: group.flags, ..whole.split_off(group.count)? });
        groups.at(index).set(group)?;
    }
    remainder.offer(whole.unless_empty());
    Ok(())
}

pub(super) fn describe(_: Call, handle: Out<u64>, resources: In<Resource>, count: u32) -> Outcome {
    ensure(!handle.is_null() && count > 0, Code::InvalidValue)?;
    let resources = resources.slice(count as usize)?;
    for resource in resources {
        let Resource { device, count, .. } = Resource::read(&In::of(resource))?;
        ensure(count > 0 && device == resources[0].device, Code::InvalidResourceConfiguration)?;
    }
    Ok(handle.set(DESCRIPTIONS.insert(resources.into()))?)
}

fn add(device: &'static Device, mask: Vec<u32>, is_primary: bool) -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    let (id, streams) = (NEXT.fetch_add(1, Ordering::Relaxed), Lock::default());
    let joined = device.stream(false, Priority::Normal);
    CONTEXTS.insert(Arc::new(ExecutionContext { id, device, mask, is_primary, streams, joined }))
}

/// It uses the description up, as in AMD's HIP.
pub(super) fn create(
    _: Call,
    handle: Out<u64>,
    description: u64,
    number: i32,
    flags: u32,
) -> Outcome {
    ensure(!handle.is_null() && flags == 0, Code::InvalidValue)?;
    let (resources, device) =
        (DESCRIPTIONS.get(description).ok_or(Code::InvalidValue)?, device(number)?);
    ensure(resources[0].device == number, Code::InvalidDevice)?;
    let (mut mask, units) = (stream::mask_of(&device.null), units_to_a_bit(&device.agent));
    for bit in 0..32 * mask.len() as u32 {
        if !resources.iter().any(|it| (bit * units).wrapping_sub(it.first) < it.count) {
            mask[bit as usize / 32] &= !(1 << (bit % 32));
        }
    }
    ensure(mask.iter().any(|&word| word != 0), Code::InvalidResourceConfiguration)?;
    DESCRIPTIONS.remove(description);
    Ok(handle.set(add(device, mask, false))?)
}

pub(super) fn primary(_: Call, handle: Out<u64>, number: i32) -> Outcome {
    let device = device(number)?;
    let create = || add(device, stream::mask_of(&device.null), true);
    Ok(handle.set(*PRIMARY.lock().entry(number).or_insert_with(create))?)
}

fn find(handle: u64) -> Outcome<Arc<ExecutionContext>> {
    CONTEXTS
        .get(handle)
        .ok_or_else(|| Failure::stale("execution context", handle, Code::InvalidValue))
}

impl ExecutionContext {
    fn streams(&self) -> Vec<Arc<Stream>> {
        self.streams.lock().iter().filter_map(Weak::upgrade).collect()
    }
}

/// Its streams go on working until they are destroyed.
pub(super) fn destroy(_: Call, handle: u64) -> Outcome {
    ensure(!find(handle)?.is_primary, Code::InvalidValue).map(|()| drop(CONTEXTS.remove(handle)))
}

pub(super) fn id(_: Call, handle: u64, id: Out<u64>) -> Outcome {
    Ok(id.set(find(handle)?.id)?)
}

pub(super) fn device_number(_: Call, number: Out<i32>, handle: u64) -> Outcome {
    Ok(number.set(find(handle)?.device.agent.index() as i32)?)
}

pub(super) fn resource(_: Call, handle: u64, resource: Out<Resource>, kind: u32) -> Outcome {
    let context = find(handle)?;
    Ok(resource.set(Resource::of(&context.device.agent, &context.mask, kind)?)?)
}

pub(super) fn create_stream(
    call: Call,
    stream: Out<u64>,
    handle: u64,
    flags: u32,
    rank: i32,
) -> Outcome {
    ensure(!stream.is_null() && flags <= 1, Code::InvalidValue)?;
    let context = find(handle)?;
    let new = context.device.stream(flags == 0, stream::priority_of(call, rank));
    let new = Arc::new(if context.is_primary { new } else { new.with_mask(&context.mask)? });
    let mut streams = context.streams.lock();
    streams.retain(|it| it.strong_count() > 0);
    streams.push(Arc::downgrade(&new));
    Ok(stream.set(STREAMS.insert(new))?)
}

pub(super) fn synchronize(_: Call, handle: u64) -> Outcome {
    let context = find(handle)?;
    if context.is_primary {
        context.device.synchronize()?;
    }
    Ok(context.streams().iter().try_for_each(|stream| stream.synchronize())?)
}

pub(super) fn record(_: Call, handle: u64, event: u64) -> Outcome {
    let (context, event) = (find(handle)?, event::find(event)?);
    let streams = context.streams();
    streams.iter().try_for_each(|it| {
        it.refuse_in_capture("a context's work cannot be recorded in a capture")
    })?;
    streams.iter().try_for_each(|stream| context.joined.follow(stream))?;
    Ok(context.joined.record(&event)?)
}

pub(super) fn wait(_: Call, handle: u64, event: u64) -> Outcome {
    let (context, event) = (find(handle)?, event::find(event)?);
    Ok(context.streams().iter().try_for_each(|stream| stream.wait(&event))?)
}
