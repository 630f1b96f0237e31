//! Stream-ordered allocation.

use std::os::fd::IntoRawFd;
use std::sync::Arc;

use super::code::Code;
use super::entry::{Abi, Call, Failure, Outcome, ensure};
use super::location::{AccessDescription, Location, flags_of};
use super::stream;
use super::thread::{current_device, device};
use super::virtual_memory::{FILE_DESCRIPTOR, PINNED, descriptor};
use crate::argument::{In, Out};
use crate::handles::Handles;
use crate::shared::CONTEXT;
use hipstate_core::agent::{Agent, IpcHandle};
use hipstate_core::process::Access;
use hipstate_core::runtime::{Device, Pool, Stream};

static POOLS: Handles<Arc<Pool>> = Handles::new();

/// `hipMemPoolProps`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Properties {
    allocation_type: u32,
    handle_types: u32,
    location: Location,
    security: usize,
    /// Reserved, and so 0, before 6.0.
    max_size: u64,
    rest: [u64; 7],
}

impl Properties {
    pub(super) fn of(agent: &Agent) -> Self {
        let location = Location::of(agent);
        Self {
            allocation_type: PINNED,
            handle_types: 0,
            location,
            security: 0,
            max_size: 0,
            rest: [0; 7],
        }
    }

    pub(super) fn device(&self) -> Outcome<&'static Device> {
        ensure(self.allocation_type == PINNED, Code::InvalidValue)?;
        self.location.device(Code::InvalidValue)
    }
}

fn pool(handle: u64) -> Outcome<Arc<Pool>> {
    POOLS.get(handle).ok_or_else(|| Failure::stale("pool", handle, Code::InvalidValue))
}

pub(super) fn handle_of(pool: &Arc<Pool>) -> u64 {
    *pool.handle.get_or_init(|| POOLS.insert(pool.clone()))
}

pub(super) fn default(call: Call, handle: Out<u64>, number: i32) -> Outcome {
    let device = device(number).map_err(|_| call.code(Code::InvalidValue, Code::InvalidDevice))?;
    Ok(handle.set(handle_of(&device.default_pool))?)
}

pub(super) fn current(_: Call, handle: Out<u64>, number: i32) -> Outcome {
    Ok(handle.set(handle_of(&device(number)?.current_pool.lock()))?)
}

pub(super) fn select(_: Call, number: i32, handle: u64) -> Outcome {
    let (pool, device) = (pool(handle)?, device(number)?);
    ensure(pool.agent == device.agent, Code::InvalidDevice)?;
    *device.current_pool.lock() = pool;
    Ok(())
}

/// The calls that name a location and a kind of pool, of which there is one.
fn number_at(location: In<Location>, kind: u32) -> Outcome<i32> {
    ensure(kind == PINNED, Code::InvalidValue)?;
    Ok(location.get()?.device(Code::InvalidValue)?.agent.index() as i32)
}

pub(super) fn current_at(
    call: Call,
    handle: Out<u64>,
    location: In<Location>,
    kind: u32,
) -> Outcome {
    current(call, handle, number_at(location, kind)?)
}

pub(super) fn select_at(call: Call, location: In<Location>, kind: u32, handle: u64) -> Outcome {
    select(call, number_at(location, kind)?, handle).map_err(|it| it.with_code(Code::InvalidValue))
}

pub(super) fn create(call: Call, handle: Out<u64>, properties: In<Properties>) -> Outcome {
    let (properties, ()) = (properties.get()?, handle.require()?);
    let pool = Pool::new(&properties.device()?.agent);
    ensure(properties.handle_types <= FILE_DESCRIPTOR, Code::NotSupported)?;
    let mut attributes = pool.attributes.lock();
    attributes.is_shareable = properties.handle_types != 0;
    attributes.max_size = if call.is_before_6() { 0 } else { properties.max_size };
    Ok(handle.set(handle_of(&pool))?)
}

pub(super) fn destroy(_: Call, handle: u64) -> Outcome {
    let pool = pool(handle)?;
    ensure(CONTEXT.device_of(&pool.agent).retire_pool(&pool), Code::InvalidValue)?;
    POOLS.remove(handle);
    Ok(())
}

pub(super) fn trim(_: Call, handle: u64, kept: usize) -> Outcome {
    pool(handle).map(|pool| pool.trim(kept as u64))
}

pub(super) fn attribute(_: Call, handle: u64, which: u32, value: Out<u64>) -> Outcome {
    get(&*pool(handle)?, which, value)
}

pub(super) fn set_attribute(_: Call, handle: u64, which: u32, value: In<u64>) -> Outcome {
    set(&*pool(handle)?, which, value)
}

/// `which` is a `hipMemPoolAttr`.
pub(super) fn get(pool: &Pool, which: u32, value: Out<u64>) -> Outcome {
    let attributes = pool.attributes.lock();
    Ok(match which {
        1..=3 => value.cast().set(attributes.reuse[which as usize - 1]),
        4 => value.set(attributes.release_threshold),
        5 => value.set(attributes.reserved),
        6 => value.set(attributes.most_reserved),
        7 => value.set(attributes.used),
        8 => value.set(attributes.most_used),
        _ => return Err(Code::InvalidValue.into()),
    }?)
}

pub(super) fn set(pool: &Pool, which: u32, value: In<u64>) -> Outcome {
    let mut attributes = pool.attributes.lock();
    match which {
        1..=3 => attributes.reuse[which as usize - 1] = *value.cast().get()?,
        4 => attributes.release_threshold = *value.get()?,
        // A high-water mark can only be reset.
        6 if *value.get()? == 0 => attributes.most_reserved = 0,
        8 if *value.get()? == 0 => attributes.most_used = 0,
        _ => return Err(Code::InvalidValue.into()),
    }
    Ok(())
}

/// A pool's own device always has access, and access is never taken away.
pub(super) fn grant(pool: &Pool, list: &[AccessDescription]) -> Outcome {
    for description in list {
        let user = description.location.device(Code::InvalidDevice)?;
        if user.agent != pool.agent && description.access()?.is_some() {
            ensure(user.reaches(CONTEXT.device_of(&pool.agent)), Code::InvalidDevice)?;
            CONTEXT.set_pool_access(pool, user, description.flags)?;
        }
    }
    Ok(())
}

pub(super) fn set_access(
    _: Call,
    handle: u64,
    list: In<AccessDescription>,
    count: usize,
) -> Outcome {
    let pool = pool(handle)?;
    list.get()?;
    ensure(count <= CONTEXT.devices().len(), Code::InvalidDevice)?;
    let list = list.slice(count)?;
    list.iter().try_for_each(|it| ensure(it.access()?.is_some(), Code::InvalidDevice))?;
    grant(&pool, list)
}

pub(super) fn access(_: Call, flags: Out<u32>, handle: u64, location: In<Location>) -> Outcome {
    let (pool, user) = (pool(handle)?, &location.get()?.device(Code::InvalidValue)?.agent);
    let own = flags_of((*user == pool.agent).then_some(Access::Write));
    Ok(flags.set(pool.attributes.lock().access.get(&user.index()).copied().unwrap_or(own))?)
}

pub(super) fn export(_: Call, file: Out<i32>, handle: u64, kind: u32, flags: u32) -> Outcome {
    ensure(!file.is_null() && kind == FILE_DESCRIPTOR && flags == 0, Code::InvalidValue)?;
    Ok(file.set(pool(handle)?.export()?.into_raw_fd())?)
}

pub(super) fn import(_: Call, handle: Out<u64>, file: In<i32>, kind: u32, flags: u32) -> Outcome {
    ensure(!handle.is_null() && flags == 0, Code::InvalidValue)?;
    let pool = Pool::import(&current_device()?.agent, descriptor(&file, kind)?)?;
    Ok(handle.set(handle_of(&pool))?)
}

pub(super) fn import_pointer(
    _: Call,
    address: Out<u64>,
    handle: u64,
    data: In<IpcHandle>,
) -> Outcome {
    address.require()?;
    Ok(address.set(CONTEXT.import(CONTEXT.device_of(&pool(handle)?.agent), data.get()?)?)?)
}

pub(super) fn allocate(call: Call, address: Out<u64>, size: usize, stream: u64) -> Outcome {
    let stream = stream::find(call, stream)?;
    let pool = CONTEXT.device_of(stream.agent()).current_pool.lock().clone();
    take(address, size, &pool, &stream)
}

pub(super) fn allocate_from(
    call: Call,
    address: Out<u64>,
    size: usize,
    handle: u64,
    stream: u64,
) -> Outcome {
    let stream = stream::find(call, stream)?;
    take(address, size, &pool(handle)?, &stream)
}

fn take(address: Out<u64>, size: usize, pool: &Arc<Pool>, stream: &Stream) -> Outcome {
    address.set(0)?;
    if size > 0 {
        address.set(CONTEXT.allocate_in(stream, pool, size)?)?;
    }
    Ok(())
}

pub(super) fn free(call: Call, address: u64, stream: u64) -> Outcome {
    let stream = stream::find(call, stream)?;
    let is_nothing = address == 0 && call.abi() == Abi::V7;
    ensure(is_nothing || CONTEXT.free_in(&stream, address)?, Code::InvalidValue)
}
