//! Addresses and storage that the program maps onto each other itself.

use std::os::fd::{BorrowedFd, IntoRawFd};
use std::sync::Arc;

use super::code::Code;
use super::entry::{Call, Failure, Outcome, ensure};
use super::location::{AccessDescription, Location, flags_of};
use super::thread::current_device;
use crate::argument::{In, Out};
use crate::handles::Handles;
use crate::shared::CONTEXT;
use hipstate_core::agent::Place;
use hipstate_core::runtime::{Allocation, Device};
use hipstate_core::sync::Lock;

pub(super) const PINNED: u32 = 1;
const UNCACHED: u32 = 0x4000_0000;
pub(super) const FILE_DESCRIPTOR: u32 = 1;

static ALLOCATIONS: Handles<Arc<Allocation>> = Handles::new();

/// `hipMemAllocationProp`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Properties {
    kind: u32,
    handle_types: u32,
    location: Location,
    rest: [u64; 2],
}

/// The same before 6.0.
#[repr(C)]
struct OldProperties {
    compression: u8,
    location: Location,
    handle_types: u32,
    kind: u32,
    rest: [u32; 3],
}

/// What an allocation is labelled with. It has a handle while the program holds references to it.
struct Label {
    properties: Properties,
    handle_and_references: Lock<(u64, usize)>,
}

impl Properties {
    fn read(call: Call, given: In<Self>) -> Outcome<Self> {
        if !call.is_before_6() {
            return Ok(*given.get()?);
        }
        let &OldProperties { location, handle_types, kind, .. } = given.cast().get()?;
        Ok(Self { kind, handle_types, location, rest: [0; 2] })
    }

    /// Whose memory it is to be. `unknown` is for a number that is no device's.
    fn place(&self, unknown: Code) -> Outcome<(&'static Device, Place)> {
        ensure(matches!(self.kind, PINNED | UNCACHED), Code::InvalidValue)?;
        Ok(match self.location.find(unknown)? {
            Some(device) => (device, Place::Device),
            None => (current_device()?, Place::Host),
        })
    }
}

fn label(allocation: &Allocation) -> &Label {
    allocation.label.get().and_then(|it| it.downcast_ref()).expect("each is labelled when made")
}

fn add(allocation: Allocation, properties: Properties) -> u64 {
    let label = Label { properties, handle_and_references: Lock::default() };
    allocation.label.get_or_init(|| Box::new(label));
    retain(allocation.into())
}

fn retain(allocation: Arc<Allocation>) -> u64 {
    let (handle, references) = &mut *label(&allocation).handle_and_references.lock();
    if *references == 0 {
        *handle = ALLOCATIONS.insert(allocation.clone());
    }
    *references += 1;
    *handle
}

fn find(handle: u64) -> Outcome<Arc<Allocation>> {
    ALLOCATIONS.get(handle).ok_or_else(|| Failure::stale("allocation", handle, Code::InvalidValue))
}

pub(super) fn granularity(
    call: Call,
    size: Out<usize>,
    given: In<Properties>,
    which: u32,
) -> Outcome {
    let (device, _) = Properties::read(call, given)?.place(Code::InvalidValue)?;
    ensure(which <= 1, Code::InvalidValue)?;
    Ok(size.set(device.agent.backend().virtual_memory()?.granularity())?)
}

pub(super) fn reserve(
    _: Call,
    address: Out<u64>,
    size: usize,
    alignment: usize,
    hint: u64,
    flags: u64,
) -> Outcome {
    ensure(!address.is_null() && flags == 0, Code::InvalidValue)?;
    Ok(address.set(CONTEXT.reserve(&current_device()?.agent, size, alignment, hint)?)?)
}

pub(super) fn unreserve(_: Call, address: u64, size: usize) -> Outcome {
    Ok(CONTEXT.unreserve(address, size)?)
}

pub(super) fn create(
    call: Call,
    handle: Out<u64>,
    size: usize,
    given: In<Properties>,
    flags: u64,
) -> Outcome {
    ensure(!handle.is_null() && flags == 0, Code::InvalidValue)?;
    let properties = Properties::read(call, given)?;
    let (device, place) = properties.place(Code::InvalidDevice)?;
    ensure(properties.handle_types <= FILE_DESCRIPTOR, Code::NotSupported)?;
    let allocation = Allocation::create(&device.agent, size, place, properties.handle_types != 0)?;
    Ok(handle.set(add(allocation, properties))?)
}

/// The storage goes once it is unmapped too.
pub(super) fn release(_: Call, handle: u64) -> Outcome {
    let allocation = find(handle)?;
    let (_, references) = &mut *label(&allocation).handle_and_references.lock();
    *references = references.saturating_sub(1);
    if *references == 0 {
        ALLOCATIONS.remove(handle);
    }
    Ok(())
}

pub(super) fn retain_at(_: Call, handle: Out<u64>, address: u64) -> Outcome {
    handle.require()?;
    Ok(handle.set(retain(CONTEXT.allocation_at(address)?))?)
}

pub(super) fn properties(call: Call, properties: Out<Properties>, handle: u64) -> Outcome {
    let own @ Properties { kind, handle_types, location, .. } = label(&*find(handle)?).properties;
    let old = OldProperties { compression: 0, location, handle_types, kind, rest: [0; 3] };
    Ok(if call.is_before_6() { properties.cast().set(old) } else { properties.set(own) }?)
}

pub(super) fn map(
    _: Call,
    address: u64,
    size: usize,
    offset: usize,
    handle: u64,
    flags: u64,
) -> Outcome {
    ensure(offset == 0 && flags == 0, Code::InvalidValue)?;
    Ok(CONTEXT.map_allocation(address, size, find(handle)?)?)
}

pub(super) fn unmap(_: Call, address: u64, size: usize) -> Outcome {
    Ok(CONTEXT.unmap_allocations(address, size)?)
}

pub(super) fn set_access(
    _: Call,
    address: u64,
    size: usize,
    list: In<AccessDescription>,
    count: usize,
) -> Outcome {
    ensure(count > 0, Code::InvalidValue)?;
    let convert =
        |it: &AccessDescription| Ok((it.location.find(Code::InvalidValue)?, it.access()?));
    for (user, access) in list.slice(count)?.iter().map(convert).collect::<Outcome<Vec<_>>>()? {
        CONTEXT.set_access(address, size, user, access)?;
    }
    Ok(())
}

pub(super) fn access(_: Call, flags: Out<u64>, location: In<Location>, address: u64) -> Outcome {
    let access = CONTEXT.access(address, location.get()?.device(Code::InvalidValue)?)?;
    Ok(flags.set(flags_of(access).into())?)
}

pub(super) fn export(_: Call, file: Out<i32>, handle: u64, kind: u32, flags: u64) -> Outcome {
    let allocation = find(handle)?;
    let is_as_asked = kind == FILE_DESCRIPTOR && label(&allocation).properties.handle_types == kind;
    ensure(!file.is_null() && flags == 0 && is_as_asked, Code::InvalidValue)?;
    Ok(file.set(allocation.export()?.into_raw_fd())?)
}

/// A descriptor comes in place of a pointer. Before 7.1 AMD's HIP took a pointer to one.
pub(super) fn descriptor(given: &In<i32>, kind: u32) -> Outcome<BorrowedFd<'_>> {
    ensure(kind == FILE_DESCRIPTOR && !given.is_null(), Code::InvalidValue)?;
    // No variable of a program lies as low as a descriptor's number.
    let number = if given.address() < 1 << 21 { given.address() as i32 } else { *given.get()? };
    // SAFETY: the call takes only numbers.
    ensure(unsafe { libc::fcntl(number, libc::F_GETFD) } != -1, Code::InvalidValue)?;
    // SAFETY: it is open, and HIP's caller keeps it so during the call.
    Ok(unsafe { BorrowedFd::borrow_raw(number) })
}

pub(super) fn import(_: Call, handle: Out<u64>, file: In<i32>, kind: u32) -> Outcome {
    handle.require()?;
    let agent = &current_device()?.agent;
    let allocation = Allocation::import(agent, descriptor(&file, kind)?)?;
    let location = Location::of(agent);
    let properties = Properties { kind: PINNED, handle_types: kind, location, rest: [0; 2] };
    Ok(handle.set(add(allocation, properties))?)
}
