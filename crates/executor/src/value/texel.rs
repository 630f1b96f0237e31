//! A texel's bytes to the four words that a kernel gets, and back.

use processors::image::{Format, Number};

use super::float::{F16, Rounding, widen_f16};

/// Each an integer or a float, as the format has it.
pub(crate) type Channels = [u32; 4];

/// What stands for 1 in a format's channels.
#[inline(always)]
pub(crate) fn one(format: Format) -> u32 {
    if format.is_integer() { 1 } else { 1f32.to_bits() }
}

/// The floats of 10 and 11 bits are halves with no sign and a shorter fraction.
fn half_shift(width: u32) -> u32 {
    15u32.saturating_sub(width)
}

#[inline(always)]
pub(crate) fn unpack(format: Format, bits: u128) -> Channels {
    let bits = if format.widths[0] == 32 { bits } else { widen_all(format, bits as u64) };
    [bits as u32, (bits >> 32) as u32, (bits >> 64) as u32, (bits >> 96) as u32]
}

/// Gives each narrower channel a word. A number comes back in registers, where an array would not.
fn widen_all(format: Format, mut bits: u64) -> u128 {
    let mut words = 0;
    for (index, width) in format.widths.map(u32::from).into_iter().enumerate() {
        if width == 0 {
            break;
        }
        let most = (1 << width) - 1;
        let (unsigned, signed) =
            (bits as u32 & most, (bits as i32) << (32 - width) >> (32 - width));
        bits >>= width;
        let word = match format.number {
            Number::Uint => unsigned,
            Number::Sint => signed as u32,
            Number::Uscaled => (unsigned as f32).to_bits(),
            Number::Sscaled => (signed as f32).to_bits(),
            Number::Snorm => (signed as f32 / (most / 2) as f32).max(-1.0).to_bits(),
            Number::Srgb if index < 3 => linear_of_srgb(unsigned as u8).to_bits(),
            Number::Unorm | Number::Srgb => (unsigned as f32 / most as f32).to_bits(),
            Number::Float => widen_f16(unsigned << half_shift(width)).to_bits(),
        };
        words |= u128::from(word) << (32 * index);
    }
    words
}

/// A value that does not fit becomes the nearest that does.
pub(crate) fn pack(format: Format, channels: Channels) -> u128 {
    let (mut bits, mut shift) = (0, 0);
    for (index, width) in format.widths.map(u32::from).into_iter().enumerate() {
        if width == 0 {
            break;
        }
        let (word, most) = (channels[index], u32::MAX >> (32 - width));
        let (value, top) = (f64::from(f32::from_bits(word)), f64::from(most));
        let half = f64::from(most / 2);
        let whole = |value: f64, low, high| value.clamp(low, high).round_ties_even() as i64 as u32;
        let channel = match format.number {
            _ if width == 32 => word,
            Number::Uint => word.min(most),
            Number::Sint => whole((word as i32).into(), -half - 1.0, half),
            Number::Uscaled => whole(value, 0.0, top),
            Number::Sscaled => whole(value, -half - 1.0, half),
            Number::Snorm => whole(value * half, -half, half),
            Number::Srgb if index < 3 => whole(srgb_of_linear(value) * top, 0.0, top),
            Number::Unorm | Number::Srgb => whole(value * top, 0.0, top),
            Number::Float if width < 16 && value < 0.0 => 0,
            Number::Float => F16.narrow(value, Rounding::Zero) as u32 >> half_shift(width),
        };
        bits |= u128::from(channel & most) << shift;
        shift += width;
    }
    bits
}

fn linear_of_srgb(byte: u8) -> f32 {
    static TABLE: std::sync::LazyLock<[f32; 256]> = std::sync::LazyLock::new(|| {
        std::array::from_fn(|byte| match byte as f64 / 255.0 {
            value @ ..=0.04045 => (value / 12.92) as f32,
            value => ((value + 0.055) / 1.055).powf(2.4) as f32,
        })
    });
    TABLE[usize::from(byte)]
}

fn srgb_of_linear(value: f64) -> f64 {
    if value <= 0.0031308 { 12.92 * value } else { 1.055 * value.powf(1.0 / 2.4) - 0.055 }
}

/// A channel in 16 bits, for the `d16` forms.
pub(crate) fn narrow(format: Format, word: u32) -> u32 {
    match format.is_integer() {
        true => word & 0xffff,
        false => F16.narrow(f32::from_bits(word).into(), Rounding::Nearest) as u32,
    }
}

/// The reverse, from the low half of `word`.
pub(crate) fn widen(format: Format, word: u32) -> u32 {
    match format.number {
        Number::Uint => word & 0xffff,
        Number::Sint => word as i16 as u32,
        _ => widen_f16(word & 0xffff).to_bits(),
    }
}
