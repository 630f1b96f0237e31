//! Copies. As in AMD's HIP, the addresses decide the direction, and the stated one is only checked.

use super::code::Code;
use super::entry::{Call, Outcome, ensure};
use super::thread::device;
use super::{capture, stream, symbol};
use crate::argument::Address;
use crate::shared::CONTEXT;
use hipstate_core::agent::{Extent, Refusal, Span};
use hipstate_core::error::error;
use hipstate_core::runtime::When;

pub(super) const TO_DEVICE: u32 = 1;
pub(super) const TO_HOST: u32 = 2;
pub(super) const ON_DEVICE: u32 = 3;
pub(super) const DEFAULT: u32 = 4;
const ON_DEVICE_WITHOUT_KERNEL: u32 = 1024;

/// The handle of the stream that a transfer is ordered in, and whether the caller waits for it.
pub(super) type Ordering = (u64, When);

pub(super) fn is_kind(kind: u32) -> bool {
    kind <= DEFAULT || kind == ON_DEVICE_WITHOUT_KERNEL
}

/// One that waits in the null stream is not allowed during any capture.
pub(super) fn find_stream(call: Call, (stream, when): Ordering) -> Outcome<stream::Found> {
    if (stream, when) == (0, When::Now) {
        capture::check_implicit(call)?;
    }
    stream::find(call, stream)
}

/// `spans` are the destination and the source.
///
/// # Safety
///
/// As for `Context::copy`.
pub(super) unsafe fn copy(
    call: Call,
    spans: [Span; 2],
    extent: Extent,
    kind: u32,
    (stream, when): Ordering,
) -> Outcome {
    let stream = find_stream(call, (stream, when))?;
    let is_empty = extent.bytes() == 0;
    ensure(is_empty || spans.iter().all(|span| span.address != 0), Code::InvalidValue)?;
    let on_device = match kind {
        0 | DEFAULT => [false, false],
        TO_DEVICE => [true, false],
        TO_HOST => [false, true],
        ON_DEVICE | ON_DEVICE_WITHOUT_KERNEL => [true, true],
        _ if call.is_before_6() || is_empty => [false, false],
        _ => return Err(Code::InvalidMemcpyDirection.into()),
    };
    // SAFETY: the same promise.
    Ok(unsafe { CONTEXT.copy(&stream, spans, extent, on_device, when) }?)
}

/// # Safety
///
/// As for `Context::copy`.
pub(super) unsafe fn bytes(
    call: Call,
    to: u64,
    from: u64,
    size: usize,
    kind: u32,
    when: Ordering,
) -> Outcome {
    // SAFETY: the same promise.
    unsafe { copy(call, [to, from].map(Span::linear), Extent::linear(size), kind, when) }
}

fn between(
    call: Call,
    to: Address,
    from: Address,
    size: usize,
    kind: u32,
    when: Ordering,
) -> Outcome {
    // SAFETY: HIP's caller vouches for the addresses that it gave.
    unsafe { bytes(call, to.get(), from.get(), size, kind, when) }
}

/// Defines a call that waits on the null stream, and its twin that takes a stream and does not.
macro_rules! now_and_later {
    ($($now:ident, $later:ident: |$call:ident, $when:ident $(, $name:ident: $type:ty)*| $body:expr;)+) => {$(
        #[allow(clippy::too_many_arguments)]
        pub(super) fn $now($call: Call $(, $name: $type)*) -> Outcome {
            let $when = (0, hipstate_core::runtime::When::Now);
            $body
        }

        #[allow(clippy::too_many_arguments)]
        pub(super) fn $later($call: Call $(, $name: $type)*, stream: u64) -> Outcome {
            let $when = (stream, hipstate_core::runtime::When::Later);
            $body
        }
    )+};
}
pub(super) use now_and_later;

now_and_later! {
    linear, linear_async: |call, when, to: Address, from: Address, size: usize, kind: u32|
        between(call, to, from, size, kind, when);
    to_device, to_device_async: |call, when, to: Address, from: Address, size: usize|
        between(call, to, from, size, TO_DEVICE, when);
    to_host, to_host_async: |call, when, to: Address, from: Address, size: usize|
        between(call, to, from, size, TO_HOST, when);
    on_device, on_device_async: |call, when, to: Address, from: Address, size: usize|
        between(call, to, from, size, ON_DEVICE, when);
    peer, peer_async: |call, when, to: Address, writer: i32, from: Address, reader: i32, size: usize|
        device(writer).and(device(reader)).and_then(|_| between(call, to, from, size, ON_DEVICE, when));
    to_symbol, to_symbol_async: |call, when, key: usize, from: Address, size: usize, offset: usize, kind: u32| {
        let to = in_symbol(call, key, offset, size, kind, TO_DEVICE, when)?;
        // SAFETY: the one end lies in a variable, and HIP's caller vouches for the other.
        unsafe { bytes(call, to, from.get(), size, kind, when) }
    };
    from_symbol, from_symbol_async: |call, when, to: Address, key: usize, size: usize, offset: usize, kind: u32| {
        let from = in_symbol(call, key, offset, size, kind, TO_HOST, when)?;
        // SAFETY: likewise.
        unsafe { bytes(call, to.get(), from, size, kind, when) }
    };
    rows, rows_async: |call, when, to: Address, to_pitch: usize, from: Address, from_pitch: usize, width: usize, height: usize, kind: u32| {
        let extent = Extent { width, height, depth: 1 };
        let span = |at: Address, pitch| Span::pitched(at.get(), pitch, height, extent).ok_or(Code::InvalidPitchValue);
        // SAFETY: HIP's caller vouches for the addresses that it gave.
        unsafe { copy(call, [span(to, to_pitch)?, span(from, from_pitch)?], extent, kind, when) }
    };
}

/// The HCC era's `hipMemcpyPeer`, which names the devices by their contexts.
pub(super) fn between_contexts(
    call: Call,
    to: Address,
    _: usize,
    from: Address,
    _: usize,
    size: usize,
) -> Outcome {
    on_device(call, to, from, size)
}

pub(super) fn between_contexts_async(
    call: Call,
    to: Address,
    _: usize,
    from: Address,
    _: usize,
    size: usize,
    stream: u64,
) -> Outcome {
    on_device_async(call, to, from, size, stream)
}

pub(super) fn in_stream(
    call: Call,
    to: Address,
    from: Address,
    size: usize,
    kind: u32,
    stream: u64,
) -> Outcome {
    between(call, to, from, size, kind, (stream, When::Now))
}

/// The address of a part of a variable on the stream's device. `kind` must suit `direction`.
fn in_symbol(
    call: Call,
    key: usize,
    offset: usize,
    size: usize,
    kind: u32,
    direction: u32,
    (stream, _): Ordering,
) -> Outcome<u64> {
    let suits = kind == direction || matches!(kind, ON_DEVICE | DEFAULT | ON_DEVICE_WITHOUT_KERNEL);
    ensure(suits || call.is_before_6(), Code::InvalidMemcpyDirection)?;
    let global = symbol::find(key, stream::find(call, stream)?.agent())?;
    ensure(suits, Code::InvalidMemcpyDirection)?;
    if offset.checked_add(size).is_none_or(|end| end > global.size) {
        let (address, writes) = (global.address.byte_add(offset).get(), direction == TO_DEVICE);
        CONTEXT
            .observer()
            .inspect(|it| it.refused(Refusal::Range { address, bytes: size, writes }));
        let whole = global.size;
        let cause =
            error!(InvalidArgument, "{size} bytes at {offset} overrun a variable of {whole}");
        return Err(cause.into());
    }
    Ok(global.address.byte_add(offset).get())
}
