//! Floats of eight bits and fewer.

use super::float::{biased_exponent, power_of_two};
use super::mode::Mode;

/// A format, by the widths of its fields.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Tiny {
    exponent: u8,
    mantissa: u8,
    specials: Specials,
}

/// Which bits are not a number.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Specials {
    /// Those of negative zero are the only NaN, and the bias is one more than usual.
    Fnuz,
    /// The largest magnitude is a NaN.
    Nan,
    /// The largest exponent is for infinities and NaNs.
    Ieee,
    None,
}

pub(crate) const E4M3: Tiny = Tiny { exponent: 4, mantissa: 3, specials: Specials::Nan };
pub(crate) const E5M2: Tiny = Tiny { exponent: 5, mantissa: 2, specials: Specials::Ieee };
pub(crate) const E2M3: Tiny = Tiny { exponent: 2, mantissa: 3, specials: Specials::None };
pub(crate) const E3M2: Tiny = Tiny { exponent: 3, mantissa: 2, specials: Specials::None };
pub(crate) const E2M1: Tiny = Tiny { exponent: 2, mantissa: 1, specials: Specials::None };

impl Tiny {
    /// This 8-bit format of OCP's, or its FNUZ twin where the processor has that.
    pub(crate) fn in_mode(self, mode: Mode) -> Self {
        if mode.has_ocp_floats() { self } else { Self { specials: Specials::Fnuz, ..self } }
    }

    pub(crate) fn bits(self) -> usize {
        usize::from(1 + self.exponent + self.mantissa)
    }

    pub(crate) fn mantissa(self) -> u32 {
        self.mantissa.into()
    }

    fn sign(self) -> u32 {
        1 << (self.exponent + self.mantissa)
    }

    fn bias(self) -> i32 {
        (1 << (self.exponent - 1)) - i32::from(self.specials != Specials::Fnuz)
    }

    /// The bits of the largest number.
    fn largest(self) -> u32 {
        match self.specials {
            Specials::Fnuz | Specials::None => self.sign() - 1,
            Specials::Nan => self.sign() - 2,
            Specials::Ieee => self.sign() - 1 - (1 << self.mantissa),
        }
    }

    /// The value of the low bits of `bits`.
    pub(crate) fn widen(self, bits: u32) -> f32 {
        let (negative, rest) = (bits & self.sign() != 0, bits & (self.sign() - 1));
        let exponent = (rest >> self.mantissa) as i32;
        let significand = rest & !(!0 << self.mantissa) | u32::from(exponent != 0) << self.mantissa;
        let scale = power_of_two(exponent.max(1) - self.bias() - i32::from(self.mantissa));
        let magnitude = match self.specials {
            Specials::Fnuz if negative && rest == 0 => return f32::NAN,
            Specials::Ieee if rest == self.largest() + 1 => f32::INFINITY,
            _ if rest > self.largest() => f32::NAN,
            _ => (f64::from(significand) * scale) as f32,
        };
        if negative { -magnitude } else { magnitude }
    }

    /// The bits of `value`, with `round` making a whole number of its significand. A format with no
    /// NaN always saturates.
    pub(crate) fn narrow(self, value: f64, round: impl Fn(f64) -> f64, saturate: bool) -> u32 {
        let (magnitude, places) = (value.abs(), self.bias() + i32::from(self.mantissa));
        let exponent = (biased_exponent(magnitude) - 1023 + self.bias()).clamp(1, 64);
        let significand = round(magnitude * power_of_two(places - exponent)) as u32;
        let bits = significand.saturating_add((exponent as u32 - 1) << self.mantissa);
        let overflows = bits > self.largest() && !saturate;
        let bits = match self.specials {
            Specials::Fnuz if overflows || !value.is_finite() => return self.sign(),
            Specials::Fnuz if bits == 0 => return 0,
            Specials::Ieee if value.is_nan() => self.sign() - 2,
            Specials::Nan if value.is_nan() => self.sign() - 1,
            Specials::Nan | Specials::Ieee if overflows => self.largest() + 1,
            _ => bits.min(self.largest()),
        };
        if value.is_sign_negative() { self.sign() | bits } else { bits }
    }
}

/// The factor that an 8-bit exponent stands for.
pub(crate) fn scale(bits: u32) -> f64 {
    if bits & 0xff == 0xff { f64::NAN } else { power_of_two((bits & 0xff) as i32 - 127) }
}
