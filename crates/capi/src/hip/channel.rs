//! The three ways in which HIP names the format of a texel.

use super::code::Code;
use super::entry::{Call, Outcome, Plain};
use hipstate_core::runtime::{Format, Number};

/// `hipChannelFormatDesc`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Channels {
    bits: [i32; 4],
    kind: i32,
}

/// A `hipArray_Format`, and the number of channels.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct DriverFormat {
    pub code: u32,
    pub channels: u32,
}

/// By `hipChannelFormatKind`.
const KINDS: [Number; 3] = [Number::Sint, Number::Uint, Number::Float];

/// Each `hipArray_Format`, in the order of `hipResourceViewFormat`.
const TYPES: [(u32, Number, u8); 8] = [
    (0x01, Number::Uint, 8),
    (0x08, Number::Sint, 8),
    (0x02, Number::Uint, 16),
    (0x09, Number::Sint, 16),
    (0x03, Number::Uint, 32),
    (0x0a, Number::Sint, 32),
    (0x10, Number::Float, 16),
    (0x20, Number::Float, 32),
];

const COUNTS: [u32; 3] = [1, 2, 4];

/// Every format, in that same order.
fn all() -> impl Iterator<Item = (DriverFormat, Format)> {
    TYPES.into_iter().flat_map(|(code, number, bits)| {
        COUNTS.map(|channels| {
            let widths = [0, 1, 2, 3].map(|index| if index < channels { bits } else { 0 });
            (DriverFormat { code, channels }, Format { widths, number })
        })
    })
}

impl Channels {
    pub(super) fn of(format: Format) -> Self {
        let kind = KINDS.iter().position(|&it| it == format.number).unwrap_or(0) as i32;
        Self { bits: format.widths.map(i32::from), kind }
    }

    pub(super) fn format(self) -> Outcome<Format> {
        let is_it =
            |it: &Format| (Self::of(*it).bits, Self::of(*it).kind) == (self.bits, self.kind);
        Ok(all().map(|it| it.1).find(is_it).ok_or(Code::InvalidValue)?)
    }
}

impl DriverFormat {
    pub(super) fn of(format: Format) -> Self {
        all().find(|it| it.1 == format).map_or(Self { code: 0, channels: 0 }, |it| it.0)
    }

    pub(super) fn format(self) -> Outcome<Format> {
        let found = all().find(|(it, _)| (it.code, it.channels) == (self.code, self.channels));
        Ok(found.ok_or(Code::InvalidValue)?.1)
    }
}

/// By `hipResourceViewFormat`, whose 0 leaves an array its own. AMD's HIP has no compressed ones.
pub(super) fn view_format(number: u32) -> Outcome<Option<Format>> {
    let Some(index) = number.checked_sub(1) else { return Ok(None) };
    Ok(Some(all().nth(index as usize).ok_or(Code::InvalidValue)?.1))
}

pub(super) fn view_number(format: Format) -> u32 {
    all().position(|it| it.1 == format).map_or(0, |index| index as u32 + 1)
}

pub(super) fn describe(_: Call, x: i32, y: i32, z: i32, w: i32, kind: i32) -> Plain<Channels> {
    Plain(Channels { bits: [x, y, z, w], kind })
}
