//! The helpers of division. Operands whose Newton iteration would leave the normal range are scaled,
//! and a flag tells `v_div_fmas` to scale the quotient back.

use super::Meaning;
use super::step::{each, general, lanes};
use crate::value::float::{F32, F64, Rounding};
use crate::value::lanes::Lanes;
use crate::value::nan::FirstNan;
use crate::value::real::{Real, double, single};
use crate::value::types::Usually;

/// The power of two by which they are scaled.
const fn scale(wide: bool) -> i32 {
    if wide { 128 } else { 64 }
}

#[inline(always)]
fn signed<L: Lanes>(value: i32) -> L {
    L::splat(value as u32)
}

/// Whether a quotient's operands are far enough from one to need any care.
#[inline(always)]
fn are_extreme<L: Lanes, const WIDE: bool>(a: Real<L, WIDE>, b: Real<L, WIDE>) -> L {
    let bounds = if WIDE { [1023 - 380, 1023 + 380] } else { [127 - 47, 127 + 47] };
    a.has_exponent_outside(bounds) | b.has_exponent_outside(bounds)
}

#[inline(always)]
fn scaled<L: Lanes, const WIDE: bool>(
    [a, denominator, numerator]: [Real<L, WIDE>; 3],
) -> (Real<L, WIDE>, L) {
    let (bias, up) = (Real::<L, WIDE>::BIAS, signed::<L>(scale(WIDE)));
    let gap = numerator.exponent() - denominator.exponent();
    let huge_quotient = gap.gt_signed(signed(if WIDE { 767 } else { 95 }));
    let tiny_quotient = numerator.abs().mul(Real::power(signed(bias - 2))).lt(denominator.abs());
    let huge_denominator = Real::power(signed(bias - 1)).lt(denominator.abs());
    let tiny_denominator = denominator.exponent().eq(L::splat(0));
    let tiny_numerator = signed::<L>(Real::<L, WIDE>::DIGITS + 1).gt_signed(numerator.exponent());
    let has_zero = numerator.eq(Real::zero()) | denominator.eq(Real::zero());

    // Each rule overrides those before it.
    let is_denominator = a.eq(denominator);
    let mut power = tiny_quotient.select(a.eq(numerator), tiny_numerator) & up;
    let down = (is_denominator | tiny_quotient.not()) & signed(-scale(WIDE));
    power = huge_denominator.select(down, power);
    power = tiny_denominator.select(up, power);
    power = huge_quotient.select(is_denominator & up, power);
    let factor = Real::power(power).unless(has_zero, Real::nan(false));
    // What is not scaled keeps its bits, even those of a signalling NaN.
    let value = a.unless(has_zero | power.eq(L::splat(0)).not(), a.mul(factor));
    (value, has_zero | huge_quotient | tiny_quotient & tiny_denominator.not())
}

#[inline(always)]
fn fixed_up<L: Lanes, const WIDE: bool>(
    [a, denominator, numerator]: [Real<L, WIDE>; 3],
) -> Real<L, WIDE> {
    let least = 1 - Real::<L, WIDE>::BIAS - Real::<L, WIDE>::DIGITS;
    let underflows = signed::<L>(least).gt_signed(numerator.exponent() - denominator.exponent());
    let is_infinite = denominator.eq(Real::zero()) | numerator.abs().eq(Real::infinity());
    let is_zero = numerator.eq(Real::zero()) | denominator.abs().eq(Real::infinity());
    a.unless(a.is_nan(), Real::infinity())
        .unless(is_zero | underflows, Real::zero())
        .unless(is_infinite, Real::infinity())
        .with_sign_of(denominator.top() ^ numerator.top())
        .unless(is_infinite & is_zero, Real::nan(true))
        .unless(denominator.is_nan(), denominator.quiet())
        .unless(numerator.is_nan(), numerator.quiet())
}

/// `v_div_fmas`, which scales before it rounds.
macro_rules! scaled_fma {
    ($t:ident, $format:ident, $wide:literal) => {
        each!(|a: $t, b: $t, c: $t, scaled: bool| -> $t {
            let scale = if c.abs() >= 2.0 { scale($wide) } else { -scale($wide) };
            let exact = || $format.fma([a.into(), b.into(), c.into()], scale, Rounding::Nearest);
            if scaled { $t::from_bits(exact() as _) } else { a.mul_add(b, c) }
                .or_first_nan([a, b, c])
        })
    };
}

pub(super) fn meaning(name: &str) -> Option<Meaning> {
    Some(match name {
        "div_scale_f32" => lanes!(|a: f32, b: f32, c: f32| -> Usually<(f32, bool)> {
            ((a, L::splat(0)), are_extreme(single(b), single(c)))
        })
        .otherwise(general!(|a: f32, b: f32, c: f32| -> (f32, bool) {
            let (value, flag) = scaled([single(a), single(b), single(c)]);
            (value.top(), flag)
        })),
        "div_scale_f64" => lanes!(|a: f64, b: f64, c: f64| -> Usually<(f64, bool)> {
            ((a, L::splat(0)), are_extreme(double(b), double(c)))
        })
        .otherwise(general!(|a: f64, b: f64, c: f64| -> (f64, bool) {
            let (value, flag) = scaled([double(a), double(b), double(c)]);
            (value.0, flag)
        })),
        // A zero operand sets the flag, but has made the iteration's values NaNs.
        "div_fmas_f32" => lanes!(|a: f32, b: f32, c: f32, scaled: bool| -> Usually<f32> {
            (a.fma(b, c), scaled & c.feq(c))
        })
        .otherwise(scaled_fma!(f32, F32, false)),
        "div_fmas_f64" => lanes!(|a: f64, b: f64, c: f64, scaled: bool| -> Usually<f64> {
            (L::dfma(a, b, c), scaled & L::deq(c, c))
        })
        .otherwise(scaled_fma!(f64, F64, true)),
        "div_fixup_f32" => lanes!(|a: f32, b: f32, c: f32| -> Usually<f32> {
            let unusual = are_extreme(single(b), single(c)) | single(a).is_nan();
            (single(a).with_sign_of(b ^ c).top(), unusual)
        })
        .otherwise(general!(|a: f32, b: f32, c: f32| -> f32 {
            fixed_up([single(a), single(b), single(c)]).top()
        })),
        "div_fixup_f64" => lanes!(|a: f64, b: f64, c: f64| -> Usually<f64> {
            let unusual =
                are_extreme(double(b), double(c)) | double(a).has_exponent_outside([0, 2046]);
            (double(a).with_sign_of(b[1] ^ c[1]).0, unusual)
        })
        .otherwise(general!(|a: f64, b: f64, c: f64| -> f64 {
            fixed_up([double(a), double(b), double(c)]).0
        })),
        _ => return None,
    })
}
