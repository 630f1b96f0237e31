//! The copies that name an array among their arguments. Places and widths count bytes.

use super::array;
use super::code::Code;
use super::copy::{self, DEFAULT, ON_DEVICE, Ordering, TO_DEVICE, TO_HOST, now_and_later};
use super::entry::{Call, Outcome, ensure};
use crate::argument::Address;
use hipstate_core::agent::{Extent, Span};
use hipstate_core::runtime::When;

const NOW: Ordering = (0, When::Now);

#[derive(Clone, Copy)]
enum Direction {
    ToArray,
    FromArray,
}
use Direction::{FromArray, ToArray};

/// `memory` was made of an address that HIP's caller gave.
fn between(
    call: Call,
    (direction, array, memory): (Direction, Span, Span),
    extent: Extent,
    kind: u32,
    when: Ordering,
) -> Outcome {
    let spans = match direction {
        ToArray => [array, memory],
        FromArray => [memory, array],
    };
    // SAFETY: the one span lies in an array, and HIP's caller vouches for the other.
    unsafe { copy::copy(call, spans, extent, kind, when) }
}

fn rows(
    call: Call,
    direction: Direction,
    (handle, x, y): (u64, usize, usize),
    (memory, pitch): (Address, usize),
    [width, height]: [usize; 2],
    (kind, when): (u32, Ordering),
) -> Outcome {
    ensure(copy::is_kind(kind) || call.is_before_6(), Code::InvalidMemcpyDirection)?;
    ensure(pitch != 0, Code::InvalidPitchValue)?;
    let extent = Extent { width, height, depth: 1 };
    let memory = Span::pitched(memory.get(), pitch, height, extent);
    let memory = memory.ok_or(call.code(Code::InvalidValue, Code::InvalidPitchValue))?;
    let array = array::find(handle, Code::InvalidHandle)?.array.span([x, y, 0], extent)?;
    between(call, (direction, array, memory), extent, kind, when)
}

/// Within the first row.
fn row(
    call: Call,
    direction: Direction,
    (handle, x): (u64, usize),
    memory: Address,
    size: usize,
    (kind, when): (u32, Ordering),
) -> Outcome {
    ensure(memory.get() != 0, Code::InvalidValue)?;
    let extent = Extent::linear(size);
    let array = array::find(handle, Code::InvalidValue)?.array.span([x, 0, 0], extent)?;
    between(call, (direction, array, Span::linear(memory.get())), extent, kind, when)
}

/// From row to row.
fn run(
    call: Call,
    direction: Direction,
    (handle, x, y): (u64, usize, usize),
    memory: Address,
    size: usize,
    kind: u32,
) -> Outcome {
    let mut address = memory.get();
    for (array, extent) in array::find(handle, Code::InvalidValue)?.array.run([x, y], size)? {
        let memory = Span::strided(address, extent.width, extent.bytes());
        between(call, (direction, array, memory), extent, kind, NOW)?;
        address += extent.bytes() as u64;
    }
    Ok(())
}

now_and_later! {
    rows_to, rows_to_async: |call, when, to: u64, x: usize, y: usize, from: Address, pitch: usize, width: usize, height: usize, kind: u32|
        rows(call, ToArray, (to, x, y), (from, pitch), [width, height], (kind, when));
    rows_from, rows_from_async: |call, when, to: Address, pitch: usize, from: u64, x: usize, y: usize, width: usize, height: usize, kind: u32|
        rows(call, FromArray, (from, x, y), (to, pitch), [width, height], (kind, when));
    from_host, from_host_async: |call, when, to: u64, x: usize, from: Address, size: usize|
        row(call, ToArray, (to, x), from, size, (TO_DEVICE, when));
    to_host, to_host_async: |call, when, to: Address, from: u64, x: usize, size: usize|
        row(call, FromArray, (from, x), to, size, (TO_HOST, when));
}

pub(super) fn from_device(call: Call, to: u64, x: usize, from: Address, size: usize) -> Outcome {
    row(call, ToArray, (to, x), from, size, (ON_DEVICE, NOW))
}

pub(super) fn to_device(call: Call, to: Address, from: u64, x: usize, size: usize) -> Outcome {
    row(call, FromArray, (from, x), to, size, (ON_DEVICE, NOW))
}

pub(super) fn run_to(
    call: Call,
    to: u64,
    x: usize,
    y: usize,
    from: Address,
    size: usize,
    kind: u32,
) -> Outcome {
    run(call, ToArray, (to, x, y), from, size, kind)
}

pub(super) fn run_from(
    call: Call,
    to: Address,
    from: u64,
    x: usize,
    y: usize,
    size: usize,
    kind: u32,
) -> Outcome {
    run(call, FromArray, (from, x, y), to, size, kind)
}

/// `sides` are the destination and the source, and `code` is for a bad handle.
fn among(call: Call, sides: [(u64, [usize; 3]); 2], extent: Extent, code: Code) -> Outcome {
    let [to, from] =
        sides.map(|(handle, at)| Outcome::Ok(array::find(handle, code)?.array.span(at, extent)?));
    between(call, (ToArray, to?, from?), extent, DEFAULT, NOW)
}

pub(super) fn row_among(
    call: Call,
    to: u64,
    to_x: usize,
    from: u64,
    from_x: usize,
    size: usize,
) -> Outcome {
    let sides = [(to, [to_x, 0, 0]), (from, [from_x, 0, 0])];
    among(call, sides, Extent::linear(size), Code::InvalidValue)
}

#[allow(clippy::too_many_arguments)]
pub(super) fn rows_among(
    call: Call,
    to: u64,
    to_x: usize,
    to_y: usize,
    from: u64,
    from_x: usize,
    from_y: usize,
    width: usize,
    height: usize,
    kind: u32,
) -> Outcome {
    ensure(copy::is_kind(kind), Code::InvalidMemcpyDirection)?;
    let sides = [(to, [to_x, to_y, 0]), (from, [from_x, from_y, 0])];
    among(call, sides, Extent { width, height, depth: 1 }, Code::InvalidHandle)
}
