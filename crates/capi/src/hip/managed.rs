//! Advice about managed memory, and prefetching it. It stays in host memory, which kernels reach over
//! the bus, so these are checked and can be read back, and change nothing else.

use std::ops::Range;
use std::sync::Arc;

use super::code::Code;
use super::entry::{Call, Outcome, ensure};
use super::location::Location;
use super::memory::{ATTACH_GLOBAL, ATTACH_HOST};
use super::stream;
use super::thread::device;
use crate::argument::{In, Out};
use crate::shared::CONTEXT;
use hipstate_core::agent::Coherence;
use hipstate_core::runtime::{Advice, Backing, Kind, Processor};

const ATTACH_SINGLE: u32 = 4;
const HOST: Processor = -1;
const NOWHERE: Processor = -2;

fn find_range(address: u64, size: usize) -> Outcome<(Arc<Backing>, Range<usize>)> {
    let location = CONTEXT.locate(address).filter(|it| size > 0 && size <= it.rest());
    let location = location.ok_or(Code::InvalidValue)?;
    Ok((location.backing, location.offset..location.offset + size))
}

fn change(address: u64, size: usize, change: impl Fn(&mut Advice)) -> Outcome {
    find_range(address, size).map(|(backing, range)| backing.advice.lock().change(range, change))
}

fn check_processor(number: Processor) -> Outcome {
    if number == HOST { Ok(()) } else { device(number).map(drop) }
}

fn processor_at(location: Location) -> Outcome<Processor> {
    Ok(location.find(Code::InvalidDevice)?.map_or(HOST, |it| it.agent.index() as Processor))
}

pub(super) fn advise(_: Call, address: u64, size: usize, advice: u32, number: i32) -> Outcome {
    find_range(address, size)?;
    match advice {
        1 | 2 => {}
        100 => CONTEXT.note_coherence(address, Some(Coherence::Coarse)),
        101 => CONTEXT.note_coherence(address, Some(Coherence::Fine)),
        3..=6 => check_processor(number)?,
        _ => return Err(Code::InvalidValue.into()),
    }
    change(address, size, |it| match advice {
        1 | 2 => it.is_read_mostly = advice == 1,
        3 | 4 => it.preferred = (advice == 3).then_some(number),
        5 => _ = it.accessed_by.insert(number),
        6 => _ = it.accessed_by.remove(&number),
        _ => it.is_coarse_grained = advice == 100,
    })
}

pub(super) fn advise_at(
    call: Call,
    address: u64,
    size: usize,
    advice: u32,
    location: Location,
) -> Outcome {
    let number = if matches!(advice, 3..=6) { processor_at(location)? } else { HOST };
    advise(call, address, size, advice, number)
}

pub(super) fn prefetch(call: Call, address: u64, size: usize, number: i32, stream: u64) -> Outcome {
    stream::find(call, stream)?;
    find_range(address, size).and(check_processor(number))?;
    change(address, size, |it| it.prefetched = Some(number))
}

pub(super) fn prefetch_to(
    call: Call,
    address: u64,
    size: usize,
    location: Location,
    flags: u32,
    stream: u64,
) -> Outcome {
    ensure(flags == 0, Code::InvalidValue)?;
    prefetch(call, address, size, processor_at(location)?, stream)
}

/// Each location is for the ranges from its index up to the next one's.
#[allow(clippy::too_many_arguments, reason = "the signature is HIP's")]
pub(super) fn prefetch_batch(
    call: Call,
    addresses: In<u64>,
    sizes: In<usize>,
    count: usize,
    locations: In<Location>,
    indices: In<usize>,
    location_count: usize,
    flags: u64,
    stream: u64,
) -> Outcome {
    discard_batch(call, addresses.cast(), sizes.cast(), count, flags, stream)?;
    let (locations, indices) = (locations.slice(location_count)?, indices.slice(location_count)?);
    ensure(super::batch::are_starts(indices, count), Code::InvalidValue)?;
    for (index, (&address, &size)) in
        addresses.slice(count)?.iter().zip(sizes.slice(count)?).enumerate()
    {
        let location = locations[indices.partition_point(|&start| start <= index) - 1];
        prefetch_to(call, address, size, location, 0, stream)?;
    }
    Ok(())
}

/// What is discarded may hold anything afterwards, and so may keep what it held.
pub(super) fn discard_batch(
    call: Call,
    addresses: In<u64>,
    sizes: In<usize>,
    count: usize,
    flags: u64,
    stream: u64,
) -> Outcome {
    stream::find(call, stream)?;
    ensure(count > 0 && flags == 0, Code::InvalidValue)?;
    let mut ranges = addresses.slice(count)?.iter().zip(sizes.slice(count)?);
    ranges.try_for_each(|(&address, &size)| find_range(address, size).map(drop))
}

pub(super) fn attach(call: Call, stream: u64, address: u64, size: usize, flags: u32) -> Outcome {
    stream::find(call, stream)?;
    let is_valid =
        matches!((flags, stream), (ATTACH_GLOBAL | ATTACH_HOST, _) | (ATTACH_SINGLE, 1..));
    ensure(is_valid || call.is_before_6(), Code::InvalidValue)?;
    find_range(address, size.max(1)).map(drop)
}

/// `which` is a `hipMemRangeAttribute`. It has a value only if all of the range agrees.
pub(super) fn attribute(
    _: Call,
    value: Out<i32>,
    room: usize,
    which: u32,
    address: u64,
    size: usize,
) -> Outcome {
    const ACCESSED_BY: u32 = 3;
    const MIXED_COHERENCE: i32 = 2;
    let fits = room == 4 || which == ACCESSED_BY && room > 0 && room.is_multiple_of(4);
    ensure(!value.is_null() && fits, Code::InvalidValue)?;
    let (backing, range) = find_range(address, size)?;
    ensure(backing.kind == Kind::Managed || which == 100, Code::InvalidValue)?;
    let all = backing.advice.lock().of(range);
    let agreed = |read: &dyn Fn(&Advice) -> Option<i32>| {
        read(&all[0]).filter(|&first| all.iter().all(|it| read(it) == Some(first)))
    };
    Ok(value.set(match which {
        1 => all.iter().all(|it| it.is_read_mostly).into(),
        2 => agreed(&|it| it.preferred).unwrap_or(NOWHERE),
        4 => agreed(&|it| it.prefetched).unwrap_or(NOWHERE),
        100 => agreed(&|it| Some((it.is_coarse_grained || backing.host.is_none()).into()))
            .unwrap_or(MIXED_COHERENCE),
        ACCESSED_BY => {
            let is_everywhere = |user: &&i32| all.iter().all(|it| it.accessed_by.contains(user));
            // The host comes after the devices.
            let (devices, host) = (all[0].accessed_by.range(0..), all[0].accessed_by.range(..0));
            let mut users = devices.chain(host).filter(is_everywhere);
            (0..room / 4)
                .for_each(|at| value.at(at).offer(users.next().copied().unwrap_or(NOWHERE)));
            return Ok(());
        }
        _ => return Err(Code::InvalidValue.into()),
    })?)
}

pub(super) fn attributes(
    call: Call,
    values: In<Out<i32>>,
    rooms: In<usize>,
    which: In<u32>,
    count: usize,
    address: u64,
    size: usize,
) -> Outcome {
    ensure(count > 0 && find_range(address, size)?.0.kind == Kind::Managed, Code::InvalidValue)?;
    let mut each = values.slice(count)?.iter().zip(rooms.slice(count)?).zip(which.slice(count)?);
    each.try_for_each(|((value, &room), &which)| {
        attribute(call, value.at(0), room, which, address, size)
    })
}
