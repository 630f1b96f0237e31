//! Floating-point arithmetic and conversions.

use super::step::{each, lanes, mapped};
use super::{Meaning, Type, special};
use crate::exec::float::{BF16, F16, Rounding, flush, power_of_two, widen_bf16, widen_f16};
use crate::exec::lanes::Lanes;
use crate::exec::mode::Mode;

const SIGN: u32 = 1 << 31;
const INFINITY: u32 = 0x7f80_0000;
const QUIET: u32 = 1 << 22;

#[inline(always)]
fn flushed<L: Lanes>(a: L) -> L {
    a.masked(INFINITY).eq(L::splat(0)).select(a.masked(SIGN), a)
}

#[inline(always)]
fn signalling<L: Lanes>(a: L) -> L {
    a.funordered(a) & a.masked(QUIET).eq(L::splat(0))
}

/// The greater or the lesser, with -0 below 0. A NaN loses, unless it signals and `IEEE` holds.
#[inline(always)]
fn extreme<L: Lanes, const IEEE: bool>(a: L, b: L, greater: bool) -> L {
    let (ahead, tie) = if greater { (b.flt(a), a & b) } else { (a.flt(b), a | b) };
    let value = a.feq(b).select(tie, (ahead | b.funordered(b)).select(a, b));
    if IEEE && a.funordered(b).bits() != 0 {
        let quiet = L::splat(QUIET);
        return signalling(a).select(a | quiet, signalling(b).select(b | quiet, value));
    }
    value
}

#[inline(always)]
fn extreme_f64(a: f64, b: f64, greater: bool, mode: Mode) -> f64 {
    let (x, y, quiet) = (a.to_bits(), b.to_bits(), 1 << 51);
    let (ahead, tie) = if greater { (a > b, x & y) } else { (a < b, x | y) };
    f64::from_bits(match () {
        _ if mode.ieee() & a.is_nan() & (x & quiet == 0) => x | quiet,
        _ if mode.ieee() & b.is_nan() & (y & quiet == 0) => y | quiet,
        _ if a == b => tie,
        _ if ahead | b.is_nan() => x,
        _ => y,
    })
}

/// `a × b + c` for f16 values, rounded to odd, so that narrowing it to f16 is the only rounding.
#[inline(always)]
fn fma_to_odd<L: Lanes>(a: L, b: L, c: L) -> L {
    let product = a.fmul(b);
    let sum = product.fadd(c);
    let part = sum.fsub(product);
    let error = product.fsub(sum.fsub(part)).fadd(c.fsub(part));
    let inexact = L::splat(0).flt(error.masked(!SIGN));
    inexact.select((sum + (error ^ sum).sar(L::splat(31))) | L::splat(1), sum)
}

/// Like `as`, which the compiler does not vectorise.
macro_rules! truncate {
    ($value:expr, $float:ty => $integer:ty) => {{
        let (value, end): ($float, $float) = ($value, (<$integer>::MAX as f64 + 1.0) as $float);
        let inside = (value > <$integer>::MIN as $float) & (value < end);
        // SAFETY: the value is in range.
        let whole = unsafe { if inside { value } else { 0.0 }.to_int_unchecked::<$integer>() };
        let outside = if value < 0.0 { <$integer>::MIN } else { 0 };
        if inside {
            whole
        } else if value >= end {
            <$integer>::MAX
        } else {
            outside
        }
    }};
}

#[inline(always)]
fn ldexp(value: f64, exponent: i32) -> f64 {
    // Only the last product can round: going down, the earlier ones stay clear of the denormals.
    let step = |exponent: i32| {
        if exponent > 1023 {
            1023
        } else if exponent < -1022 {
            -969
        } else {
            0
        }
    };
    let first = step(exponent);
    let second = step(exponent - first);
    let last = (exponent - first - second).clamp(-1022, 1023);
    value * power_of_two(first) * power_of_two(second) * power_of_two(last)
}

/// A mantissa in [0.5, 1) and its exponent. Zeros, infinities and NaNs stay, with exponent 0.
#[inline(always)]
pub(super) fn frexp(value: f64) -> (f64, i32) {
    let tiny = value.abs() < f64::MIN_POSITIVE;
    let bits = (value * if tiny { power_of_two(64) } else { 1.0 }).to_bits();
    let exponent = ((bits >> 52) as i32 & 0x7ff) - if tiny { 1022 + 64 } else { 1022 };
    let mantissa = f64::from_bits(bits & !(0x7ff << 52) | 1022 << 52);
    if (value == 0.0) | !value.is_finite() { (value, 0) } else { (mantissa, exponent) }
}

/// The fraction, kept below one.
macro_rules! fraction {
    ($value:expr, $largest:expr) => {{
        let fraction = $value - $value.floor();
        if fraction > $largest { $largest } else { fraction }
    }};
}

fn snorm(value: f32) -> u32 {
    (value.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i32 as u32 & 0xffff
}

fn unorm(value: f32) -> u32 {
    (value.clamp(0.0, 1.0) * 65535.0).round_ties_even() as u32
}

#[inline(always)]
fn dot2(a: u32, b: u32, c: f32, widen: impl Fn(u32) -> f32) -> f64 {
    let product = |shift: u32| f64::from(widen(a >> shift)) * f64::from(widen(b >> shift));
    product(0) + product(16) + f64::from(c)
}

/// The face of a cube that a vector points at, two coordinates on it, and twice the major axis.
fn cube_face(x: f32, y: f32, z: f32) -> [f32; 4] {
    if z.abs() >= x.abs() && z.abs() >= y.abs() {
        if z < 0.0 { [5.0, -x, -y, 2.0 * z] } else { [4.0, x, -y, 2.0 * z] }
    } else if y.abs() >= x.abs() {
        if y < 0.0 { [3.0, x, -z, 2.0 * y] } else { [2.0, x, z, 2.0 * y] }
    } else if x < 0.0 {
        [1.0, z, -y, 2.0 * x]
    } else {
        [0.0, -z, -y, 2.0 * x]
    }
}

/// Instructions that depend on the IEEE bit.
macro_rules! extremes {
    ($name:expr, $ieee:literal) => {
        match $name {
            "min_f32" => lanes!(|a: f32, b: f32| -> f32 { extreme::<L, $ieee>(a, b, false) }),
            "max_f32" => lanes!(|a: f32, b: f32| -> f32 { extreme::<L, $ieee>(a, b, true) }),
            "min3_f32" => extremes!($ieee, false, false),
            "max3_f32" => extremes!($ieee, true, true),
            "minmax_f32" => extremes!($ieee, false, true),
            "maxmin_f32" => extremes!($ieee, true, false),
            "med3_f32" => lanes!(|a: f32, b: f32, c: f32| -> f32 {
                let (low, high) =
                    (extreme::<L, $ieee>(a, b, false), extreme::<L, false>(a, b, true));
                let median = extreme::<L, false>(low, extreme::<L, false>(high, c, false), true);
                (a.funordered(b) | c.funordered(c))
                    .select(extreme::<L, $ieee>(low, c, false), median)
            }),
            _ => return None,
        }
    };
    ($ieee:literal, $first:literal, $second:literal) => {
        lanes!(|a: f32, b: f32, c: f32| -> f32 {
            extreme::<L, $ieee>(extreme::<L, $ieee>(a, b, $first), c, $second)
        })
    };
}

pub(super) fn meaning(name: &str, mode: Mode) -> Option<Meaning> {
    use Type::{B32, F32, I16, Low16, Pair16, U16};
    const HALF: Type = Type::F16;
    let like = |name| meaning(name, mode);
    Some(match name {
        "add_f32" => lanes!(|a: f32, b: f32| -> f32 { a.fadd(b) }),
        "sub_f32" => lanes!(|a: f32, b: f32| -> f32 { a.fsub(b) }),
        "subrev_f32" => like("sub_f32")?.swapped(),
        "mul_f32" => lanes!(|a: f32, b: f32| -> f32 { a.fmul(b) }),
        "fma_f32" => lanes!(|a: f32, b: f32, c: f32| -> f32 { a.fma(b, c) }),
        "mad_f32" => lanes!(|a: f32, b: f32, c: f32| -> f32 {
            flushed(flushed(flushed(a).fmul(flushed(b))).fadd(flushed(c)))
        })
        .typed(&[Type::Raw32; 3], F32),
        "mul_legacy_f32" => {
            each!(|a: f32, b: f32| -> f32 { if a == 0.0 || b == 0.0 { 0.0 } else { a * b } })
        }
        "fma_legacy_f32" => each!(|a: f32, b: f32, c: f32| -> f32 {
            if a == 0.0 || b == 0.0 { c } else { a.mul_add(b, c) }
        }),
        "mad_legacy_f32" => each!(|a: f32, b: f32, c: f32| -> f32 {
            let (a, b) = (flush(a), flush(b));
            flush(if a == 0.0 || b == 0.0 { 0.0 } else { flush(a * b) } + flush(c))
        }),
        "add_f64" => lanes!(|a: f64, b: f64| -> f64 { L::dadd(a, b) }),
        "mul_f64" => lanes!(|a: f64, b: f64| -> f64 { L::dmul(a, b) }),
        "fma_f64" => lanes!(|a: f64, b: f64, c: f64| -> f64 { L::dfma(a, b, c) }),
        "min_f64" => {
            mapped!(|a: f64, b: f64, mode: Mode| -> f64 { extreme_f64(a, b, false, mode) })
        }
        "max_f64" => mapped!(|a: f64, b: f64, mode: Mode| -> f64 { extreme_f64(a, b, true, mode) }),
        "fma_f16" => {
            lanes!(|a: f32, b: f32, c: f32| -> f32 { fma_to_odd(a, b, c) }).narrowed(&[HALF; 3])
        }
        "mad_f16" => mapped!(|a: f32, b: f32, c: f32| -> f32 {
            // The product is rounded to f16, and denormals are flushed throughout.
            let tiny = |x: f32| if x.abs() < 6.1035156e-5 { 0f32.copysign(x) } else { x };
            let product = tiny(a) * tiny(b);
            let bits = product.to_bits();
            let rounded = f32::from_bits(bits.wrapping_add(0xfff + (bits >> 13 & 1)) & !0x1fff);
            let rounded =
                if rounded.abs() > 65504.0 { rounded * f32::INFINITY } else { tiny(rounded) };
            tiny(if product.is_nan() { product } else { rounded } + tiny(c))
        })
        .narrowed(&[HALF; 3]),

        "floor_f32" => mapped!(|a: f32| -> f32 { a.floor() }),
        "ceil_f32" => mapped!(|a: f32| -> f32 { a.ceil() }),
        "trunc_f32" => mapped!(|a: f32| -> f32 { a.trunc() }),
        "rndne_f32" => mapped!(|a: f32| -> f32 { a.round_ties_even() }),
        "floor_f64" => mapped!(|a: f64| -> f64 { a.floor() }),
        "ceil_f64" => mapped!(|a: f64| -> f64 { a.ceil() }),
        "trunc_f64" => mapped!(|a: f64| -> f64 { a.trunc() }),
        "rndne_f64" => mapped!(|a: f64| -> f64 { a.round_ties_even() }),
        "fract_f16" => {
            mapped!(|a: f32| -> f32 { fraction!(a, 2047.0 / 2048.0) }).narrowed(&[HALF; 3])
        }
        "fract_f32" => mapped!(|a: f32| -> f32 { fraction!(a, 1f32.next_down()) }),
        "fract_f64" => mapped!(|a: f64| -> f64 { fraction!(a, 1f64.next_down()) }),
        "ldexp_f32" => mapped!(|a: f32, b: i32| -> f32 {
            (f64::from(a) * power_of_two(b.clamp(-400, 400))) as f32
        }),
        "ldexp_f64" => mapped!(|a: f64, b: i32| -> f64 { ldexp(a, b) }),
        "ldexp_f16" => like("ldexp_f32")?.typed(&[HALF, I16], HALF),
        "frexp_mant_f32" => mapped!(|a: f32| -> f32 { frexp(a.into()).0 as f32 }),
        "frexp_mant_f64" => mapped!(|a: f64| -> f64 { frexp(a).0 }),
        "frexp_exp_i32_f32" => mapped!(|a: f32| -> i32 { frexp(a.into()).1 }),
        "frexp_exp_i32_f64" => mapped!(|a: f64| -> i32 { frexp(a).1 }),
        "frexp_exp_i16_f16" => like("frexp_exp_i32_f32")?.typed(&[HALF], I16),

        "cvt_f32_i32" => mapped!(|a: i32| -> f32 { a as f32 }),
        "cvt_f32_u32" => mapped!(|a: u32| -> f32 { a as f32 }),
        "cvt_f64_i32" => mapped!(|a: i32| -> f64 { a.into() }),
        "cvt_f64_u32" => mapped!(|a: u32| -> f64 { a.into() }),
        "cvt_f64_f32" => mapped!(|a: f32| -> f64 { a.into() }),
        "cvt_f32_f64" => mapped!(|a: f64| -> f32 { a as f32 }),
        "cvt_i32_f32" => mapped!(|a: f32| -> i32 { truncate!(a, f32 => i32) }),
        "cvt_u32_f32" => mapped!(|a: f32| -> u32 { truncate!(a, f32 => u32) }),
        "cvt_i32_f64" => mapped!(|a: f64| -> i32 { truncate!(a, f64 => i32) }),
        "cvt_u32_f64" => mapped!(|a: f64| -> u32 { truncate!(a, f64 => u32) }),
        "cvt_flr_i32_f32" => mapped!(|a: f32| -> i32 { truncate!(a.floor(), f32 => i32) }),
        "cvt_rpi_i32_f32" => each!(|a: f32| -> i32 { (f64::from(a) + 0.5).floor() as i32 }),
        "cvt_f32_ubyte0" => mapped!(|a: i32| -> f32 { (a & 0xff) as f32 }),
        "cvt_f32_ubyte1" => mapped!(|a: i32| -> f32 { (a >> 8 & 0xff) as f32 }),
        "cvt_f32_ubyte2" => mapped!(|a: i32| -> f32 { (a >> 16 & 0xff) as f32 }),
        "cvt_f32_ubyte3" => mapped!(|a: i32| -> f32 { (a >> 24 & 0xff) as f32 }),
        "cvt_off_f32_i4" => each!(|a: i32| -> f32 { (a << 28 >> 28) as f32 / 16.0 }),
        "cvt_f32_f16" => like("copy_f32")?.typed(&[HALF], F32),
        "cvt_f16_f32" => like("copy_f32")?.typed(&[F32], HALF),
        "cvt_f16_u16" => like("cvt_f32_i32")?.typed(&[U16], HALF),
        "cvt_f16_i16" => like("cvt_f32_i32")?.typed(&[I16], HALF),
        "cvt_u16_f16" => mapped!(|a: f32| -> u32 { (a as u16).into() }).typed(&[HALF], U16),
        "cvt_i16_f16" => mapped!(|a: f32| -> i32 { (a as i16).into() }).typed(&[HALF], I16),
        "cvt_norm_i16_f16" => each!(|a: f32| -> u32 { snorm(a) }).typed(&[HALF], Low16),
        "cvt_norm_u16_f16" => each!(|a: f32| -> u32 { unorm(a) }).typed(&[HALF], Low16),
        "cvt_pknorm_i16_f32" => each!(|a: f32, b: f32| -> u32 { snorm(a) | snorm(b) << 16 }),
        "cvt_pknorm_u16_f32" => each!(|a: f32, b: f32| -> u32 { unorm(a) | unorm(b) << 16 }),
        "cvt_pknorm_i16_f16" => like("cvt_pknorm_i16_f32")?.typed(&[HALF; 2], B32),
        "cvt_pknorm_u16_f16" => like("cvt_pknorm_u16_f32")?.typed(&[HALF; 2], B32),
        "cvt_pk_i16_f32" => each!(|a: f32, b: f32| -> i32 {
            i32::from(a as i16) & 0xffff | i32::from(b as i16) << 16
        }),
        "cvt_pk_u16_f32" => {
            each!(|a: f32, b: f32| -> u32 { u32::from(a as u16) | u32::from(b as u16) << 16 })
        }
        "cvt_pkrtz_f16_f32" => each!(|a: f32, b: f32| -> u32 {
            (F16.narrow(a.into(), Rounding::Zero) | F16.narrow(b.into(), Rounding::Zero) << 16)
                as u32
        }),
        "cvt_pk_u8_f32" | "cvt_pkaccum_u8_f32" => each!(|a: f32, b: u32, c: u32| -> u32 {
            let shift = b % 4 * 8;
            c & !(0xff << shift) | u32::from(a.round_ties_even() as u8) << shift
        }),

        "cubeid_f32" => each!(|x: f32, y: f32, z: f32| -> f32 { cube_face(x, y, z)[0] }),
        "cubesc_f32" => each!(|x: f32, y: f32, z: f32| -> f32 { cube_face(x, y, z)[1] }),
        "cubetc_f32" => each!(|x: f32, y: f32, z: f32| -> f32 { cube_face(x, y, z)[2] }),
        "cubema_f32" => each!(|x: f32, y: f32, z: f32| -> f32 { cube_face(x, y, z)[3] }),

        "dot2_f32_f16" => {
            mapped!(|a: u32, b: u32, c: f32| -> f32 { dot2(a, b, c, widen_f16) as f32 })
                .typed(&[Pair16, Pair16, F32], F32)
        }
        "dot2_f32_bf16" => {
            mapped!(|a: u32, b: u32, c: f32| -> f32 { dot2(a, b, c, widen_bf16) as f32 })
                .typed(&[B32, B32, F32], F32)
        }
        "dot2_f16_f16" => like("dot2_f32_f16")?.typed(&[Pair16, Pair16, HALF], HALF),
        "dot2_bf16_bf16" => each!(|a: u32, b: u32, c: u32| -> u32 {
            BF16.narrow(dot2(a, b, widen_bf16(c), widen_bf16), Rounding::Nearest) as u32
        })
        .typed(&[B32, B32, Type::Raw16], Low16),

        // The steps of other instructions.
        "copy_f32" => lanes!(|a: f32| -> f32 { a }),
        "flush_f32" => lanes!(|a: f32| -> f32 { flushed(a) }),
        "flush_f64" => {
            each!(|a: f64| -> f64 { if a.is_subnormal() { 0f64.copysign(a) } else { a } })
        }
        "flush_f16" => each!(|a: u32| -> u32 { if a & 0x7c00 == 0 { a & 0x8000 } else { a } }),
        "abs_f64" => lanes!(|a: u64| -> u64 { [a[0], a[1].masked(!SIGN)] }),
        "widen_f16" => lanes!(|a: u32, shift: u32| -> f32 { a.shr(shift).widen_f16() }),
        "narrow_f16" => lanes!(|a: f32| -> u32 { a.narrow_f16() }),
        "clamp_f32" => mapped!(|a: f32, mode: Mode| -> f32 {
            if a > 1.0 {
                1.0
            } else if (a > 0.0) | a.is_nan() & !mode.dx10_clamp() {
                a
            } else {
                0.0
            }
        }),
        "clamp_f64" => each!(|a: f64, mode: Mode| -> f64 {
            if a > 1.0 {
                1.0
            } else if a > 0.0 || a.is_nan() && !mode.dx10_clamp() {
                a
            } else {
                0.0
            }
        }),
        _ if mode.ieee() => extremes!(name, true),
        _ => extremes!(name, false),
    })
}

/// Instructions on f16 that are those on f32. f32 has enough bits that rounding twice does no harm.
pub(super) fn half(name: &str, mode: Mode) -> Option<Meaning> {
    let name = format!("{}_f32", name.strip_suffix("_f16")?);
    Some(meaning(&name, mode).or_else(|| special::meaning(&name))?.narrowed(&[Type::F16; 3]))
}
