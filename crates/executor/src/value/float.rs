//! Floating-point arithmetic that the host's instructions do not offer: narrow formats, directed
//! rounding, and scaling before the one rounding.

/// A rounding direction, numbered as in the MODE register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Rounding {
    Nearest,
    Up,
    Down,
    Zero,
}

/// A binary format, by the widths of its fields.
#[derive(Clone, Copy)]
pub(crate) struct Format {
    exponent: u32,
    mantissa: u32,
}

pub(crate) const BF16: Format = Format { exponent: 8, mantissa: 7 };
pub(crate) const F16: Format = Format { exponent: 5, mantissa: 10 };
pub(crate) const F32: Format = Format { exponent: 8, mantissa: 23 };
pub(crate) const F64: Format = Format { exponent: 11, mantissa: 52 };

/// `±significand × 2^exponent`.
#[derive(Clone, Copy)]
struct Exact {
    negative: bool,
    significand: u128,
    exponent: i32,
}

impl Exact {
    fn new(value: f64) -> Self {
        let (biased, fraction) = (biased_exponent(value), value.to_bits() & ((1 << 52) - 1));
        Self {
            negative: value.is_sign_negative(),
            significand: (fraction | u64::from(biased != 0) << 52).into(),
            exponent: biased.max(1) - 1075,
        }
    }

    /// With the leading one at bit 125, which leaves room for a sum.
    fn normalised(self) -> Self {
        let shift = self.significand.leading_zeros() as i32 - 2;
        let exponent = if self.significand == 0 { -10_000 } else { self.exponent - shift };
        Self { significand: self.significand << shift, exponent, ..self }
    }
}

/// Shifts right, and sets the lowest bit if anything was lost.
fn shift_sticky(value: u128, amount: u32) -> u128 {
    let amount = amount.min(127);
    value >> amount | u128::from(value & ((1 << amount) - 1) != 0)
}

impl Format {
    fn sign(self) -> u64 {
        1 << (self.exponent + self.mantissa)
    }

    fn infinity(self) -> u64 {
        ((1 << self.exponent) - 1) << self.mantissa
    }

    /// The bits of `(a × b + c) × 2^scale`, rounded once.
    pub(crate) fn fma(self, [a, b, c]: [f64; 3], scale: i32, rounding: Rounding) -> u64 {
        if !(a.is_finite() && b.is_finite()) {
            return self.narrow(a * b + c, rounding);
        } else if !c.is_finite() {
            return self.narrow(c, rounding);
        }
        let [a, b, c] = [a, b, c].map(Exact::new);
        let product = Exact {
            negative: a.negative != b.negative,
            significand: a.significand * b.significand,
            exponent: a.exponent + b.exponent,
        };
        let (mut small, mut sum) = (product.normalised(), c.normalised());
        if (small.exponent, small.significand) > (sum.exponent, sum.significand) {
            (small, sum) = (sum, small);
        }
        let aligned = shift_sticky(small.significand, sum.exponent.abs_diff(small.exponent));
        if small.negative == sum.negative {
            sum.significand += aligned;
        } else {
            sum.significand -= aligned;
            if sum.significand == 0 {
                sum.negative = rounding == Rounding::Down;
            }
        }
        self.round(Exact { exponent: sum.exponent + scale, ..sum }, rounding)
    }

    /// The bits of `a × b × 2^scale`, rounded once.
    pub(crate) fn multiply(self, a: f64, b: f64, scale: i32, rounding: Rounding) -> u64 {
        self.fma([a, b, 0f64.copysign(a) * 1f64.copysign(b)], scale, rounding)
    }

    /// The bits of `value` in this format. A NaN keeps its leading payload and becomes quiet.
    pub(crate) fn narrow(self, value: f64, rounding: Rounding) -> u64 {
        if value.is_finite() {
            return self.round(Exact::new(value), rounding);
        }
        let payload = (value.to_bits() & ((1 << 52) - 1)) >> (52 - self.mantissa);
        let quiet = u64::from(value.is_nan()) << (self.mantissa - 1);
        let sign = if value.is_sign_negative() { self.sign() } else { 0 };
        sign | self.infinity() | payload | quiet
    }

    /// The bits of `value` cut off after `random / 2^32` of the last place has been added to it.
    pub(crate) fn narrow_at_random(self, value: f32, random: u32) -> u64 {
        let (value, most) = (f64::from(value), (1 << (self.exponent - 1)) - 1);
        let place = (biased_exponent(value) - 1023).clamp(1 - most, most) - self.mantissa as i32;
        let sum = value + (f64::from(random) * power_of_two(place - 32)).copysign(value);
        let overflows = sum.abs() >= power_of_two(most + 1);
        self.narrow(sum, if overflows { Rounding::Nearest } else { Rounding::Zero })
    }

    fn round(self, value: Exact, rounding: Rounding) -> u64 {
        let sign = if value.negative { self.sign() } else { 0 };
        if value.significand == 0 {
            return sign;
        }
        let top = value.significand.ilog2() as i32;
        let bias = (1 << (self.exponent - 1)) - 1;
        let biased = (value.exponent + top + bias).max(1);
        // Keep two bits below the last place: one for the half, one for everything else.
        let excess = biased - bias - self.mantissa as i32 - 2 - value.exponent;
        let kept = match excess {
            0.. => shift_sticky(value.significand, excess as u32),
            _ => value.significand << -excess,
        } as u64;
        let away = rounding == if value.negative { Rounding::Down } else { Rounding::Up };
        let increment = match rounding {
            Rounding::Nearest => kept & 3 == 3 || kept & 7 == 6,
            _ => away && kept & 3 != 0,
        };
        // The leading one adds to the exponent field, as does a carry out of the mantissa.
        let exponent = (biased as u64 - 1).min(1 << self.exponent) << self.mantissa;
        let largest = self.infinity() - u64::from(!away && rounding != Rounding::Nearest);
        sign | (exponent + (kept >> 2) + u64::from(increment)).min(largest)
    }
}

#[inline(always)]
pub(crate) fn biased_exponent(value: f64) -> i32 {
    (value.to_bits() >> 52) as i32 & 0x7ff
}

/// `2^exponent`, for exponents of normal numbers.
#[inline(always)]
pub(crate) fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits((exponent.wrapping_add(1023) as u64) << 52)
}

/// The value of the f16 in the low half of `bits`. A NaN becomes quiet.
#[inline(always)]
pub(crate) fn widen_f16(bits: u32) -> f32 {
    let (sign, magnitude) = ((bits & 0x8000) << 16, bits & 0x7fff);
    let widened = match magnitude {
        0..0x400 => (magnitude as f32 / (1 << 24) as f32).to_bits(),
        0x400..0x7c00 => (magnitude << 13) + (112 << 23),
        0x7c00 => 0x7f80_0000,
        _ => magnitude << 13 | 0x7fc0_0000,
    };
    f32::from_bits(sign | widened)
}

/// The value of the bf16 in the low half of `bits`.
#[inline(always)]
pub(crate) fn widen_bf16(bits: u32) -> f32 {
    f32::from_bits(bits << 16)
}

/// Zero of the same sign in place of a denormal.
#[inline(always)]
pub(crate) fn flush(value: f32) -> f32 {
    if value.abs() < f32::MIN_POSITIVE { 0f32.copysign(value) } else { value }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Values of every class, with mantissas that make ties and cancellation likely.
    fn samples() -> impl Iterator<Item = f64> {
        let mut state = 1u64;
        std::iter::repeat_with(move || {
            state = state.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
            let exponents = [0, 1, 500, 880, 897, 970, 1022, 1023, 1024, 1076, 1150, 2046, 2047];
            let exponent = exponents[(state >> 33) as usize % exponents.len()];
            let mantissa = (state.rotate_left(20) << ((state >> 58) as u32)) & ((1 << 52) - 1);
            f64::from_bits(state >> 32 << 63 | exponent << 52 | mantissa)
        })
    }

    #[test]
    fn rounds_to_nearest_as_the_host_does() {
        let values: Vec<_> = samples().take(300_000).collect();
        for &[a, b, c] in values.array_windows() {
            let (got, want) = (F64.fma([a, b, c], 0, Rounding::Nearest), a.mul_add(b, c));
            assert!(got == want.to_bits() || want.is_nan(), "{a:e} {b:e} {c:e}");
            assert_eq!(F32.narrow(a, Rounding::Nearest), u64::from((a as f32).to_bits()), "{a:e}");
        }
    }

    #[test]
    fn directed_roundings_enclose_the_value() {
        for value in samples().take(100_000).filter(|value| !value.is_nan()) {
            let [up, down, zero] = [Rounding::Up, Rounding::Down, Rounding::Zero]
                .map(|rounding| f32::from_bits(F32.narrow(value, rounding) as u32));
            assert!(f64::from(down) <= value && value <= f64::from(up), "{value:e}");
            assert!(up == down || up == down.next_up(), "{value:e}");
            assert_eq!(zero, if value < 0.0 { up } else { down });
        }
    }
}
