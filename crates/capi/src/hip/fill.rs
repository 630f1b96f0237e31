//! Fills.

use super::code::Code;
use super::copy::{Ordering, find_stream, now_and_later};
use super::entry::{Call, Outcome};
use super::memory::Pitched;
use crate::shared::CONTEXT;
use hipstate_core::agent::{Extent, Span};

fn fill(call: Call, to: Span, pattern: [u8; 4], extent: Extent, when: Ordering) -> Outcome {
    Ok(CONTEXT.fill(&*find_stream(call, when)?, to, pattern, extent, when.1)?)
}

fn repeat(call: Call, to: u64, element: &[u8], count: usize, when: Ordering) -> Outcome {
    repeat_rows(call, to, usize::MAX, element, [count, 1], when)
}

/// `width` counts elements.
pub(super) fn repeat_rows(
    call: Call,
    to: u64,
    pitch: usize,
    element: &[u8],
    [width, height]: [usize; 2],
    when: Ordering,
) -> Outcome {
    let width = width.checked_mul(element.len()).ok_or(Code::InvalidValue)?;
    let extent = Extent { width, height, depth: 1 };
    let pitch = if height == 1 { pitch.min(width) } else { pitch };
    let to = Span::pitched(to, pitch, height, extent).ok_or(Code::InvalidValue)?;
    fill(call, to, [0, 1, 2, 3].map(|at| element[at % element.len()]), extent, when)
}

/// HIP's manual counts the width in elements, and AMD's code in bytes. So where that many elements
/// would not fit in the pitch, bytes are meant.
fn repeat_driver_rows(
    call: Call,
    to: u64,
    pitch: usize,
    element: &[u8],
    [width, height]: [usize; 2],
    when: Ordering,
) -> Outcome {
    let is_in_bytes = width > pitch / element.len() && width.is_multiple_of(element.len());
    let width = if is_in_bytes { width / element.len() } else { width };
    repeat_rows(call, to, pitch, element, [width, height], when)
}

fn fill_rows(call: Call, to: Pitched, value: u8, extent: Extent, when: Ordering) -> Outcome {
    let span = Span::pitched(to.address, to.pitch, to.height, extent).ok_or(Code::InvalidValue)?;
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
    byte_rows, byte_rows_async: |call, when, to: u64, pitch: usize, value: u32, width: usize, height: usize|
        repeat_driver_rows(call, to, pitch, &[value as u8], [width, height], when);
    short_rows, short_rows_async: |call, when, to: u64, pitch: usize, value: u32, width: usize, height: usize|
        repeat_driver_rows(call, to, pitch, &(value as u16).to_le_bytes(), [width, height], when);
    word_rows, word_rows_async: |call, when, to: u64, pitch: usize, value: u32, width: usize, height: usize|
        repeat_driver_rows(call, to, pitch, &value.to_le_bytes(), [width, height], when);
}
