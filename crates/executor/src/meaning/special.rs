//! Reciprocals, roots, transcendental functions, 8-bit floats, and rounding other than to nearest.
//!
//! Where the hardware approximates, these are accurate to half a unit in the last place, or nearly.

use std::f64::consts::{LN_2, TAU};

use super::Meaning;
use super::step::{each, general, lanes};
use crate::value::float::{BF16, F16, F32, F64, Format, Rounding, biased_exponent};
use crate::value::lanes::{Lanes, Wide};
use crate::value::mode::{Mode, Precision};
use crate::value::real::{Real, single, splat_f64};
use crate::value::tiny::{E4M3, E5M2, Tiny};
use crate::value::types::Type;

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

/// The even terms and the odd are summed apart, so that fewer steps wait for one another.
#[inline(always)]
fn polynomial<L: Lanes, const N: usize>(x: Wide<L>, coefficients: &[[f64; 2]; N]) -> Wide<L> {
    let square = L::dmul(x, x);
    let (mut even, mut odd) =
        (splat_f64(coefficients[N - 1][0]), splat_f64(coefficients[N - 1][1]));
    for pair in coefficients[..N - 1].iter().rev() {
        even = L::dfma(even, square, splat_f64(pair[0]));
        odd = L::dfma(odd, square, splat_f64(pair[1]));
    }
    L::dfma(odd, x, even)
}

/// `rate^n / n!` for every `step`th `n` from `first` on. Each term's sign is the last one's times `sign`.
const fn taylor<const N: usize>(rate: f64, first: usize, step: usize, sign: f64) -> [[f64; 2]; N] {
    let (mut terms, mut term, mut n, mut i) = ([[0.0; 2]; N], 1.0, 0, 0);
    while i < 2 * N {
        if n == first + step * i {
            (terms[i / 2][i % 2], term) = (term, term * sign);
            i += 1;
        }
        n += 1;
        term *= rate / n as f64;
    }
    terms
}

#[inline(always)]
fn splat_f32<L: Lanes>(value: f32) -> L {
    L::splat(value.to_bits())
}

#[inline(always)]
fn exp2<L: Lanes>(a: L) -> L {
    let whole = a.fround(Rounding::Nearest);
    let series = polynomial(a.fsub(whole).widen_f32(), const { &taylor::<5>(LN_2, 0, 1, 1.0) });
    let value = L::narrow_f64(series) + whole.f32_to_signed().shl(L::splat(23));
    let value = a.flt(splat_f32(128.0)).select(value, a.fadd(splat_f32(f32::INFINITY)));
    value & a.flt(splat_f32(-126.0)).not()
}

#[inline(always)]
fn log2<L: Lanes>(a: L) -> L {
    /// Of `atanh`, with the factor that gives the logarithm.
    const TERMS: [[f64; 2]; 3] = {
        let factor = 2.0 / LN_2;
        [[factor, factor / 3.0], [factor / 5.0, factor / 7.0], [factor / 9.0, factor / 11.0]]
    };
    // This leaves a mantissa between the roots of a half and of two.
    let exponent = (a - splat_f32(std::f32::consts::FRAC_1_SQRT_2)).sar(L::splat(23));
    let mantissa = (a - exponent.shl(L::splat(23))).widen_f32();
    let s = L::ddiv(L::dadd(mantissa, splat_f64(-1.0)), L::dadd(mantissa, splat_f64(1.0)));
    let value = L::dfma(s, polynomial(L::dmul(s, s), &TERMS), exponent.signed_to_f32().widen_f32());
    single(L::narrow_f64(value))
        .unless(a.flt(splat_f32(f32::INFINITY)).not(), single(a.fadd(a)))
        .unless(a.flt(L::splat(0)), Real::nan(true))
        .unless(single(a).exponent().eq(L::splat(0)), single(splat_f32(f32::NEG_INFINITY)))
        .top()
}

/// The sine of at most a quarter of a turn, or `part` if that is a NaN.
#[inline(always)]
fn sine_of<L: Lanes>(turns: Wide<L>, part: L) -> L {
    let series = polynomial(L::dmul(turns, turns), const { &taylor::<4>(TAU, 1, 2, -1.0) });
    single(part).is_nan().select(part, L::narrow_f64(L::dmul(turns, series)))
}

#[inline(always)]
fn sine<L: Lanes>(turns: L) -> L {
    let part = turns.fsub(turns.fround(Rounding::Nearest));
    let mirrored = single(splat_f32(0.5)).with_sign_of(part).top().fsub(part);
    let near = splat_f32::<L>(0.25).flt(single(part).abs().top()).select(mirrored, part);
    turns.feq(L::splat(0)).select(turns, sine_of(near.widen_f32(), part))
}

#[inline(always)]
fn cosine<L: Lanes>(turns: L) -> L {
    let part = turns.fsub(turns.fround(Rounding::Nearest));
    sine_of(L::dadd((part | L::splat(1 << 31)).widen_f32(), splat_f64(0.25)), part)
}

#[inline(always)]
fn reciprocal<L: Lanes>(a: Wide<L>) -> Wide<L> {
    L::ddiv(splat_f64(1.0), a)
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
            lanes!(|a: f32| -> f32 { splat_f32::<L>(1.0).fdiv(a.flushed()).flushed() })
        }
        // Integer division starts here. Clang 22's sequence for 24 bits corrects only a quotient that
        // is too small, so this one rounds towards zero.
        "rcp_iflag_f32" => lanes!(|a: f32| -> f32 {
            let (a, one) = (a.flushed(), splat_f32::<L>(1.0));
            let nearest = one.fdiv(a);
            let too_large = L::splat(0).flt(nearest.fma(a, one ^ L::splat(1 << 31)));
            (nearest + too_large).flushed()
        }),
        "sqrt_f32" => lanes!(|a: f32| -> f32 { a.flushed().fsqrt() }),
        "rsq_f32" => {
            general!(|a: f32| -> f32 {
                L::narrow_f64(reciprocal(L::dsqrt(a.flushed().widen_f32())))
            })
        }
        "exp_f32" | "exp_legacy_f32" => lanes!(|a: f32| -> f32 { exp2(a) }),
        "log_f32" | "log_legacy_f32" => general!(|a: f32| -> f32 { log2(a) }),
        "sin_f32" => general!(|a: f32| -> f32 { sine(a) }),
        "cos_f32" => general!(|a: f32| -> f32 { cosine(a) }),
        "rcp_f64" => general!(|a: f64| -> f64 { reciprocal(a) }),
        "sqrt_f64" => general!(|a: f64| -> f64 { L::dsqrt(a) }),
        "rsq_f64" => general!(|a: f64| -> f64 { reciprocal(L::dsqrt(a)) }),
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
        _ => return None,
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

fn of_bits(bits: u64) -> f32 {
    f32::from_bits(bits as u32)
}

fn to_single(value: f64, mode: Mode) -> f32 {
    of_bits(F32.narrow(value, mode.rounding(Precision::Single)))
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
        (stem, "f32") if directed(Precision::Single) => rounded!(stem, f32, F32, Single, of_bits),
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
            rounded!(stem, f32, F32, Other, of_bits).typed(sources, Half)
        }
        _ => return None,
    })
}
