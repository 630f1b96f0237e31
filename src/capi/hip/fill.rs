//! Fills.

use super::code::Code;
use super::copy::{When, now_and_later};
use super::entry::{Call, Outcome, ensure};
use super::memory::Pitched;
use crate::capi::process::ALLOCATIONS;
use crate::runtime::{Extent, Span, Transfer};

fn fill(call: Call, to: Span, pattern: [u8; 4], extent: Extent, when: When) -> Outcome {
    when.transfer(call, extent, || Ok(Transfer::fill(&ALLOCATIONS, to, pattern, extent)?))
}

fn repeat(call: Call, to: u64, element: &[u8], count: usize, when: When) -> Outcome {
    let size = count.checked_mul(element.len()).ok_or(Code::InvalidValue)?;
    let pattern = [0, 1, 2, 3].map(|at| element[at % element.len()]);
    fill(call, Span::linear(to), pattern, Extent::linear(size), when)
}

fn fill_rows(call: Call, to: Pitched, value: u8, extent: Extent, when: When) -> Outcome {
    let Pitched { address, pitch, height, .. } = to;
    let fits = extent.width <= pitch && (extent.depth <= 1 || extent.height <= height);
    ensure(fits || extent.bytes() == 0, Code::InvalidValue)?;
    let span = Span { address, pitch, slice_pitch: pitch.saturating_mul(height) };
    fill(call, span, [value; 4], extent, when)
}

// Narrow values are taken as the registers that they come in.
now_and_later! {
    bytes, bytes_async: |call, when, to: u64, value: u32, count: usize|
        repeat(call, to, &[value as u8], count, when);
    shorts, shorts_async: |call, when, to: u64, value: u32, count: usize|
        repeat(call, to, &(value as u16).to_le_bytes(), count, when);
    words, words_async: |call, when, to: u64, value: u32, count: usize|
        repeat(call, to, &value.to_le_bytes(), count, when);
    rows, rows_async: |call, when, address: u64, pitch: usize, value: u32, width: usize, height: usize| {
        let extent = Extent { width, height, depth: 1 };
        fill_rows(call, Pitched { address, pitch, width, height }, value as u8, extent, when)
    };
    volume, volume_async: |call, when, to: Pitched, value: u32, extent: Extent|
        fill_rows(call, to, value as u8, extent, when);
}

pub(super) fn write_word(call: Call, stream: u64, to: u64, value: u32) -> Outcome {
    repeat(call, to, &value.to_le_bytes(), 1, When::Later(stream))
}

pub(super) fn write_long(call: Call, stream: u64, to: u64, value: u64) -> Outcome {
    ensure(ALLOCATIONS.find(to).is_some(), Code::InvalidValue)?;
    let from = &raw const value as u64;
    super::copy::bytes(
        call,
        to,
        from,
        size_of_val(&value),
        super::copy::TO_DEVICE,
        When::Later(stream),
    )
}
