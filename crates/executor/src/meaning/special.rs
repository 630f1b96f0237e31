//! Division's helpers, transcendental functions, 8-bit floats, and rounding other than to nearest.
//!
//! Where the hardware approximates, these are accurate to half a unit in the last place, or nearly.

use std::f64::consts::{LN_2, SQRT_2, TAU};

use super::Meaning;
use super::float::{frexp, outside};
use super::step::{each, lanes, mapped};
use crate::value::float::{
    BF16, F16, F32, F64, Format, Rounding, biased_exponent, flush, power_of_two,
};
use crate::value::lanes::{Lanes, Wide};
use crate::value::mode::{Mode, Precision};
use crate::value::nan::FirstNan;
use crate::value::tiny::{E4M3, E5M2, Tiny};
use crate::value::types::{Type, Usually};

/// The first 1201 bits of 2/π.
const TWO_OVER_PI: [u64; 19] = [
    0xa2f9_836e_4e44_1529,
    0xfc27_57d1_f534_ddc0,
    0xdb62_9599_3c43_9041,
    0xfe51_63ab_debb_c561,
    0xb724_6e3a_424d_d2e0,
    0x0649_2eea_09d1_921c,
    0xfe1d_eb1c_b129_a73e,
    0xe882_35f5_2ebb_4484,
    0xe99c_7026_b45f_7e41,
    0x3991_d639_8353_39f4,
    0x9c84_5f8b_bdf9_283b,
    0x1ff8_97ff_de05_980f,
    0xef2f_118b_5a0a_6d1f,
    0x6d36_7ecf_27cb_09b7,
    0x4f46_3f66_9e5f_ea2d,
    0x7527_bac7_ebe5_f17b,
    0x3d07_39f7_8a52_92ea,
    0x6bfb_5fb1_1f8d_5d08,
    0x5603_3046_fc7b_0000,
];

fn trig_preop(value: f64, segment: u32) -> f64 {
    let exponent = biased_exponent(value);
    let shift = (segment & 31) as i32 * 53 + (exponent - 1077).max(0);
    let word = |index: i32| u128::from(*TWO_OVER_PI.get(index as usize).unwrap_or(&0));
    let bits = (word(shift / 64) << 64 | word(shift / 64 + 1)) << (shift % 64) >> 75;
    let scale = -53 - shift + if exponent >= 1968 { 128 } else { 0 };
    f64::from_bits(F64.multiply(bits as f64, 1.0, scale, Rounding::Zero))
}

#[inline(always)]
fn polynomial<const N: usize>(x: f64, coefficients: [f64; N]) -> f64 {
    let mut sum = coefficients[N - 1];
    for index in 1..N {
        sum = sum * x + coefficients[N - 1 - index];
    }
    sum
}

/// `1 / (first + step × i)!` for each `i`.
const fn inverse_factorials<const N: usize>(first: usize, step: usize) -> [f64; N] {
    let (mut terms, mut factorial, mut n, mut i) = ([0.0; N], 1.0, 0, 0);
    while i < N {
        if n == first + step * i {
            terms[i] = 1.0 / factorial;
            i += 1;
        }
        n += 1;
        factorial *= n as f64;
    }
    terms
}

/// Adding it leaves a number's nearest integer in the low bits.
const ROUNDER: f64 = (3u64 << 51) as f64;

#[inline(always)]
fn exp2(value: f32) -> f32 {
    let value = f64::from(value.clamp(-200.0, 200.0));
    let whole = value + ROUNDER;
    let series =
        polynomial((value - (whole - ROUNDER)) * LN_2, const { inverse_factorials::<10>(0, 1) });
    flush((series * power_of_two(whole.to_bits() as i32)) as f32)
}

#[inline(always)]
fn log2(value: f32) -> f32 {
    let value = flush(value);
    let (mantissa, exponent) = frexp(value.into());
    let low = mantissa < SQRT_2 / 2.0;
    let mantissa = if low { mantissa * 2.0 } else { mantissa };
    let s = (mantissa - 1.0) / (mantissa + 1.0);
    let series = s * polynomial(s * s, [1.0, 1.0 / 3.0, 0.2, 1.0 / 7.0, 1.0 / 9.0, 1.0 / 11.0]);
    match () {
        _ if value == 0.0 => f32::NEG_INFINITY,
        _ if value < 0.0 => -f32::NAN,
        _ if !value.is_finite() => value + value,
        _ => (series * (2.0 / LN_2) + f64::from(exponent - i32::from(low))) as f32,
    }
}

/// The sine of an angle given in turns, `ahead` of them later.
#[inline(always)]
fn sine(turns: f32, ahead: f64) -> f32 {
    let part = f64::from(turns - turns.round_ties_even());
    let part = if ahead == 0.0 { part } else { ahead - part.abs() };
    let angle = TAU * if part.abs() > 0.25 { 0.5f64.copysign(part) - part } else { part };
    let value = angle * polynomial(-angle * angle, const { inverse_factorials::<8>(1, 2) });
    let value = if turns.is_infinite() { -f32::NAN } else { value as f32 };
    if (turns == 0.0) & (ahead == 0.0) { turns } else { value.or_first_nan([turns]) }
}

/// The helpers of division for one type. Operands whose Newton iteration would leave the normal
/// range are scaled by `2^$scale`, and the flag tells `v_div_fmas` to scale the quotient back.
macro_rules! division {
    ($stem:expr, $t:ident, $format:ident, $scale:literal, $far:literal) => {{
        const DIGITS: i32 = $t::MANTISSA_DIGITS as i32;
        const UP: $t = f64::from_bits((1023 + $scale) << 52) as $t;
        #[inline(always)]
        fn exponent(value: $t) -> i32 {
            (value.abs().to_bits() >> (DIGITS - 1)) as i32
        }
        match $stem {
            "div_scale" => mapped!(|a: $t, denominator: $t, numerator: $t| -> ($t, bool) {
                let huge_denominator = denominator.abs() > 1.0 / $t::MIN_POSITIVE;
                let tiny_quotient = numerator.abs() * (0.5 / $t::MIN_POSITIVE) < denominator.abs();
                let only =
                    |operand: $t, factor: $t| (if a == operand { factor } else { 1.0 }, true);
                let (factor, flag) = match () {
                    _ if (numerator == 0.0) | (denominator == 0.0) => ($t::NAN, true),
                    _ if exponent(numerator) - exponent(denominator) >= $far => {
                        only(denominator, UP)
                    }
                    _ if exponent(denominator) == 0 => (UP, false),
                    _ if huge_denominator & tiny_quotient => only(denominator, 1.0 / UP),
                    _ if huge_denominator => (1.0 / UP, false),
                    _ if tiny_quotient => only(numerator, UP),
                    _ if exponent(numerator) <= DIGITS => (UP, false),
                    _ => (1.0, false),
                };
                ((a * factor).or_first_nan([a]), flag)
            }),
            "div_fmas" => each!(|a: $t, b: $t, c: $t, scaled: bool| -> $t {
                let scale = if c.abs() >= 2.0 { $scale } else { -$scale };
                let exact =
                    || $format.fma([a.into(), b.into(), c.into()], scale, Rounding::Nearest);
                if scaled { $t::from_bits(exact() as _) } else { a.mul_add(b, c) }
                    .or_first_nan([a, b, c])
            }),
            "div_fixup" => mapped!(|a: $t, denominator: $t, numerator: $t| -> $t {
                let quiet = |nan: $t| $t::from_bits(nan.to_bits() | 1 << (DIGITS - 2));
                let signed = |value: $t| {
                    let signs = $t::from_bits(numerator.to_bits() ^ denominator.to_bits());
                    value.copysign(signs)
                };
                let infinite = (denominator == 0.0) | numerator.is_infinite();
                let zero = denominator.is_infinite() | (numerator == 0.0);
                match () {
                    _ if numerator.is_nan() => quiet(numerator),
                    _ if denominator.is_nan() => quiet(denominator),
                    _ if infinite & zero => -$t::NAN,
                    _ if infinite => signed($t::INFINITY),
                    _ if zero
                        | (exponent(numerator) - exponent(denominator)
                            < $t::MIN_EXP - DIGITS - 1) =>
                    {
                        signed(0.0)
                    }
                    _ if a.is_nan() => signed($t::INFINITY),
                    _ => signed(a),
                }
            }),
            _ => return None,
        }
    }};
}

/// Whether a quotient's operands are far enough from one, by their highest words, to need any care.
#[inline(always)]
fn extreme_operands<L: Lanes>(a: L, b: L, wide: bool) -> L {
    let (mantissa, bounds) =
        if wide { (20, [1023 - 380, 1023 + 380]) } else { (23, [127 - 47, 127 + 47]) };
    outside(a, mantissa, bounds) | outside(b, mantissa, bounds)
}

/// `a` with the sign of the quotient.
#[inline(always)]
fn signed_as<L: Lanes>(a: L, denominator: L, numerator: L) -> L {
    a ^ (a ^ denominator ^ numerator).masked(1 << 31)
}

/// What the helpers of division come to for operands of moderate size.
fn plain_division(name: &str) -> Option<Meaning> {
    Some(match name {
        "div_scale_f32" => lanes!(|a: f32, b: f32, c: f32| -> Usually<(f32, bool)> {
            ((a, L::splat(0)), extreme_operands(b, c, false))
        }),
        "div_scale_f64" => lanes!(|a: f64, b: f64, c: f64| -> Usually<(f64, bool)> {
            ((a, L::splat(0)), extreme_operands(b[1], c[1], true))
        }),
        "div_fmas_f32" => {
            lanes!(|a: f32, b: f32, c: f32, scaled: bool| -> Usually<f32> { (a.fma(b, c), scaled) })
        }
        "div_fmas_f64" => lanes!(|a: f64, b: f64, c: f64, scaled: bool| -> Usually<f64> {
            (L::dfma(a, b, c), scaled)
        }),
        "div_fixup_f32" => lanes!(|a: f32, b: f32, c: f32| -> Usually<f32> {
            (signed_as(a, b, c), extreme_operands(b, c, false) | a.funordered(a))
        }),
        "div_fixup_f64" => lanes!(|a: f64, b: f64, c: f64| -> Usually<f64> {
            let unusual = extreme_operands(b[1], c[1], true) | outside(a[1], 20, [0, 2046]);
            ([a[0], signed_as(a[1], b[1], c[1])], unusual)
        }),
        _ => return None,
    })
}

#[inline(always)]
fn reciprocal<L: Lanes>(a: Wide<L>) -> Wide<L> {
    L::ddiv([L::splat(0), L::splat(0x3ff0_0000)], a)
}

fn widen_pair(format: Tiny, bits: u32) -> u64 {
    u64::from(format.widen(bits).to_bits()) | u64::from(format.widen(bits >> 8).to_bits()) << 32
}

fn narrow_pair(format: Tiny, a: f32, b: f32, mode: Mode) -> u32 {
    let (format, saturates) = (format.in_mode(mode), mode.saturates_f16());
    let narrow = |value: f32| format.narrow(value.into(), f64::round_ties_even, saturates);
    narrow(a) | narrow(b) << 8
}

/// Adds random bits below the last place that is kept, and cuts the rest off.
fn narrow_at_random(format: Tiny, value: f32, random: u32, mode: Mode) -> u32 {
    let random = random >> (9 + format.mantissa());
    let sum = f32::from_bits(value.to_bits().wrapping_add(random));
    let value = if sum.is_finite() && value.is_finite() { sum } else { value };
    format.in_mode(mode).narrow(value.into(), f64::trunc, mode.saturates_f16())
}

/// A value that stays finite as an f16, if the mode asks for that.
fn limited_to_f16(value: f32, mode: Mode) -> f32 {
    if mode.saturates_f16() && value.is_finite() { value.clamp(-65504.0, 65504.0) } else { value }
}

fn dot4(a: u32, b: u32, c: f32, [left, right]: [Tiny; 2]) -> f32 {
    let product = |shift: u32| f64::from(left.widen(a >> shift) * right.widen(b >> shift));
    (product(0) + product(8) + product(16) + product(24) + f64::from(c)) as f32
}

pub(super) fn meaning(name: &str) -> Option<Meaning> {
    Some(match name {
        // In f32 these neither take nor give denormals, whatever the mode.
        "rcp_f32" => {
            lanes!(|a: f32| -> f32 { L::splat(1f32.to_bits()).fdiv(a.flushed()).flushed() })
        }
        // Integer division starts here. Clang 22's sequence for 24 bits corrects only a quotient that
        // is too small, so this one rounds towards zero.
        "rcp_iflag_f32" => lanes!(|a: f32| -> f32 {
            let (a, one) = (a.flushed(), L::splat(1f32.to_bits()));
            let nearest = one.fdiv(a);
            let too_large = L::splat(0).flt(nearest.fma(a, one ^ L::splat(1 << 31)));
            (nearest + too_large).flushed()
        }),
        "sqrt_f32" => lanes!(|a: f32| -> f32 { a.flushed().fsqrt() }),
        "rsq_f32" => {
            lanes!(|a: f32| -> f32 { L::narrow_f64(reciprocal(L::dsqrt(a.flushed().widen_f32()))) })
        }
        "exp_f32" | "exp_legacy_f32" => mapped!(|a: f32| -> f32 { exp2(a) }),
        "log_f32" | "log_legacy_f32" => mapped!(|a: f32| -> f32 { log2(a) }),
        "sin_f32" => mapped!(|a: f32| -> f32 { sine(a, 0.0) }),
        "cos_f32" => mapped!(|a: f32| -> f32 { sine(a, 0.25) }),
        "rcp_f64" => lanes!(|a: f64| -> f64 { reciprocal(a) }),
        "sqrt_f64" => lanes!(|a: f64| -> f64 { L::dsqrt(a) }),
        "rsq_f64" => lanes!(|a: f64| -> f64 { reciprocal(L::dsqrt(a)) }),
        "trig_preop_f64" => each!(|a: f64, b: u32| -> f64 { trig_preop(a, b) }),

        "cvt_f32_fp8" => each!(|a: u32, mode: Mode| -> f32 { E4M3.in_mode(mode).widen(a) }),
        "cvt_f32_bf8" => each!(|a: u32, mode: Mode| -> f32 { E5M2.in_mode(mode).widen(a) }),
        "cvt_pk_f32_fp8" => {
            each!(|a: u32, mode: Mode| -> u64 { widen_pair(E4M3.in_mode(mode), a) })
                .typed(&[Type::Low16, Type::Mode], Type::U64)
        }
        "cvt_pk_f32_bf8" => {
            each!(|a: u32, mode: Mode| -> u64 { widen_pair(E5M2.in_mode(mode), a) })
                .typed(&[Type::Low16, Type::Mode], Type::U64)
        }
        "dot4_f32_fp8_fp8" => {
            each!(|a: u32, b: u32, c: f32| -> f32 { dot4(a, b, c, [E4M3, E4M3]) })
        }
        "dot4_f32_fp8_bf8" => {
            each!(|a: u32, b: u32, c: f32| -> f32 { dot4(a, b, c, [E4M3, E5M2]) })
        }
        "dot4_f32_bf8_fp8" => meaning("dot4_f32_fp8_bf8")?.swapped(),
        "dot4_f32_bf8_bf8" => {
            each!(|a: u32, b: u32, c: f32| -> f32 { dot4(a, b, c, [E5M2, E5M2]) })
        }
        "cvt_sr_f16_f32" => each!(|a: f32, b: u32, mode: Mode| -> u32 {
            F16.narrow_at_random(limited_to_f16(a, mode), b) as u32
        })
        .typed(&[Type::F32, Type::B32, Type::Mode], Type::Low16),
        "cvt_sr_bf16_f32" => each!(|a: f32, b: u32| -> u32 { BF16.narrow_at_random(a, b) as u32 })
            .typed(&[Type::F32, Type::B32], Type::Low16),
        "cvt_pk_fp8_f32" => {
            each!(|a: f32, b: f32, mode: Mode| -> u32 { narrow_pair(E4M3, a, b, mode) })
                .typed(&[Type::F32, Type::F32, Type::Mode], Type::Low16)
        }
        "cvt_pk_bf8_f32" => {
            each!(|a: f32, b: f32, mode: Mode| -> u32 { narrow_pair(E5M2, a, b, mode) })
                .typed(&[Type::F32, Type::F32, Type::Mode], Type::Low16)
        }
        "cvt_sr_fp8_f32" => {
            each!(|a: f32, b: u32, mode: Mode| -> u32 { narrow_at_random(E4M3, a, b, mode) })
        }
        "cvt_sr_bf8_f32" => {
            each!(|a: f32, b: u32, mode: Mode| -> u32 { narrow_at_random(E5M2, a, b, mode) })
        }
        _ => match name.rsplit_once('_')? {
            (stem, "f32") => plain_division(name)?.otherwise(division!(stem, f32, F32, 64, 96)),
            (stem, "f64") => plain_division(name)?.otherwise(division!(stem, f64, F64, 128, 768)),
            _ => return None,
        },
    })
}

/// Arithmetic in one format, on values that are exact as `$t`.
macro_rules! rounded {
    ($stem:expr, $t:ident, $format:expr, $precision:ident, $result:expr) => {{
        fn fma(a: $t, b: $t, c: $t, mode: Mode) -> $t {
            $result(Format::fma(
                $format,
                [a.into(), b.into(), c.into()],
                0,
                mode.rounding(Precision::$precision),
            ))
        }
        fn multiply(a: $t, b: $t, scale: i32, mode: Mode) -> $t {
            $result($format.multiply(
                a.into(),
                b.into(),
                scale,
                mode.rounding(Precision::$precision),
            ))
        }
        match $stem {
            "add" => each!(|a: $t, b: $t, mode: Mode| -> $t { fma(a, 1.0, b, mode) }),
            "sub" => each!(|a: $t, b: $t, mode: Mode| -> $t { fma(b, -1.0, a, mode) }),
            "subrev" => each!(|a: $t, b: $t, mode: Mode| -> $t { fma(a, -1.0, b, mode) }),
            "mul" => each!(|a: $t, b: $t, mode: Mode| -> $t { multiply(a, b, 0, mode) }),
            "fma" => each!(|a: $t, b: $t, c: $t, mode: Mode| -> $t { fma(a, b, c, mode) }),
            "mad" => each!(|a: $t, b: $t, c: $t, mode: Mode| -> $t {
                fma(multiply(a, b, 0, mode), 1.0, c, mode)
            }),
            "ldexp" => each!(|a: $t, b: i32, mode: Mode| -> $t {
                multiply(a, 1.0, b.clamp(-4000, 4000), mode)
            }),
            _ => return None,
        }
    }};
}

fn single(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn to_single(value: f64, mode: Mode) -> f32 {
    single(F32.narrow(value, mode.rounding(Precision::Single)))
}

/// The meaning of an instruction whose result `mode` does not round in the default way.
pub(crate) fn directed(name: &str, mode: Mode) -> Option<Meaning> {
    use Type::{F16 as Half, I16};
    let directed = |precision| mode.rounding(precision) != Rounding::Nearest;
    Some(match name.rsplit_once('_')? {
        ("narrow", "f16") if directed(Precision::Other) || mode.saturates_f16() => {
            each!(|a: f32, mode: Mode| -> u32 {
                F16.narrow(limited_to_f16(a, mode).into(), mode.rounding(Precision::Other)) as u32
            })
        }
        ("cvt_pk_f16", "f32") if mode.saturates_f16() => {
            each!(|a: f32, b: f32, mode: Mode| -> u32 {
                let half =
                    |it| F16.narrow(limited_to_f16(it, mode).into(), Rounding::Nearest) as u32;
                half(a) | half(b) << 16
            })
        }
        ("cvt_f32", from) if directed(Precision::Single) => match from {
            "i32" => each!(|a: i32, mode: Mode| -> f32 { to_single(a.into(), mode) }),
            "u32" => each!(|a: u32, mode: Mode| -> f32 { to_single(a.into(), mode) }),
            "f64" => each!(|a: f64, mode: Mode| -> f32 { to_single(a, mode) }),
            _ => return None,
        },
        (stem, "f32") if directed(Precision::Single) => rounded!(stem, f32, F32, Single, single),
        (stem, "f64") if directed(Precision::Other) => {
            rounded!(stem, f64, F64, Other, f64::from_bits)
        }
        // Rounding twice in one direction is rounding once.
        (stem, "f16") if directed(Precision::Other) => {
            let sources: &[Type] = match stem {
                "fma" | "mad" => &[Half, Half, Half, Type::Mode],
                "ldexp" => &[Half, I16, Type::Mode],
                _ => &[Half, Half, Type::Mode],
            };
            rounded!(stem, f32, F32, Other, single).typed(sources, Half)
        }
        _ => return None,
    })
}
