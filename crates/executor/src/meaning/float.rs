//! Floating-point arithmetic and conversions.

use super::step::{each, general, lanes, mapped};
use super::{Meaning, division, special};
use crate::value::float::{Rounding, flush};
use crate::value::lanes::{Lanes, Wide};
use crate::value::mode::Mode;
use crate::value::nan::FirstNan;
use crate::value::real::{Real, double, outside, single, splat_f64};
use crate::value::types::{Type, Usually};

const SIGN: u32 = 1 << 31;
const TWO_TO_31: u32 = (127 + 31) << 23;
const QUIET: u32 = 1 << 22;

/// The greater or the lesser of two numbers, with -0 below 0.
#[inline(always)]
fn extreme<L: Lanes>(a: L, b: L, greater: bool) -> L {
    let (high, low) = (a.max_signed(b), a.min_signed(b));
    // As integers, two negative floats are in reverse order.
    let reversed = L::splat(0).gt_signed(high);
    if greater { reversed.select(low, high) } else { reversed.select(high, low) }
}

/// `a - bias`, through the float whose last place is a unit.
#[inline(always)]
fn unsigned_to_f64<L: Lanes>(a: L, bias: u32) -> Wide<L> {
    L::dadd([a, L::splat(0x4330_0000)], splat_f64(-((1u64 << 52 | u64::from(bias)) as f64)))
}

/// The low word of the whole part of a number below 2^51.
#[inline(always)]
fn f64_to_word<L: Lanes>(a: Wide<L>) -> L {
    L::dadd(L::dround(a, Rounding::Zero), splat_f64((3u64 << 51) as f64))[0]
}

#[inline(always)]
fn extreme_f32(a: f32, b: f32, greater: bool, ieee: bool) -> f32 {
    let (x, y) = (a.to_bits(), b.to_bits());
    let (ahead, tie) = if greater { (a > b, x & y) } else { (a < b, x | y) };
    f32::from_bits(match () {
        _ if ieee & a.is_nan() & (x & QUIET == 0) => x | QUIET,
        _ if ieee & b.is_nan() & (y & QUIET == 0) => y | QUIET,
        _ if a == b => tie,
        _ if ahead | b.is_nan() => x,
        _ => y,
    })
}

/// A NaN loses, unless it signals in IEEE mode.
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

/// IEEE 754-2019's minima and maxima. In `_num` any NaN loses, and in the others it wins.
macro_rules! extreme_2019 {
    ($name:ident, $t:ident) => {
        fn $name(a: $t, b: $t, greater: bool, nan_wins: bool) -> $t {
            let quiet = 1 << ($t::MANTISSA_DIGITS - 2);
            let signals = |it: $t| it.is_nan() && it.to_bits() & quiet == 0;
            let nan = match (a.is_nan(), b.is_nan()) {
                (false, false) => return if a.total_cmp(&b).is_gt() == greater { a } else { b },
                (true, false) if !nan_wins => return b,
                (false, true) if !nan_wins => return a,
                (true, _) if !(nan_wins && signals(b) && !signals(a)) => a,
                _ => b,
            };
            $t::from_bits(nan.to_bits() | quiet)
        }
    };
}

extreme_2019!(extreme_2019_f32, f32);
extreme_2019!(extreme_2019_f64, f64);

/// The nearest bf16, in the high half.
#[inline(always)]
fn narrow_bf16<L: Lanes>(a: L) -> L {
    let rounded = a + L::splat(0x7fff) + a.shr(L::splat(16)).masked(1);
    a.funordered(a).select(a | L::splat(QUIET), rounded).masked(0xffff << 16)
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

/// Two 16-bit floats, given their exponent field, with only the sign left of a denormal.
#[inline(always)]
fn flush_pair<L: Lanes>(a: L, exponent: u32) -> L {
    let low = a.masked(exponent).eq(L::splat(0)).masked(0x7fff);
    let high = a.masked(exponent << 16).eq(L::splat(0)).masked(0x7fff << 16);
    a & (low | high).not()
}

/// Like `as i32`.
#[inline(always)]
fn saturated<L: Lanes>(a: L) -> L {
    (a.f32_to_signed() ^ L::splat(TWO_TO_31).fle(a)) & a.feq(a)
}

/// A number that lies between two bounds, all with signs.
#[inline(always)]
fn limited<L: Lanes>(a: L, least: i32, most: i32) -> L {
    a.max_signed(L::splat(least as u32)).min_signed(L::splat(most as u32))
}

/// The part of an exponent that is taken first, if it is too large for one product.
#[inline(always)]
fn excess<L: Lanes>(exponent: L) -> L {
    exponent.gt_signed(L::splat(1023)).masked(1023)
        | L::splat(-1022i32 as u32).gt_signed(exponent).masked(-969i32 as u32)
}

#[inline(always)]
fn ldexp<L: Lanes>(a: Wide<L>, exponent: L) -> Wide<L> {
    // Only the last product can round: going down, the earlier ones stay clear of the denormals.
    let first = excess(exponent);
    let second = excess(exponent - first);
    let last = limited(exponent - first - second, -1022, 1023);
    double(a).mul(Real::power(first)).mul(Real::power(second)).mul(Real::power(last)).0
}

/// The fraction, kept at or below the `largest` that a format has.
#[inline(always)]
fn fraction<L: Lanes>(a: L, largest: f32) -> L {
    let (fraction, largest) = (a.fsub(a.fround(Rounding::Down)), L::splat(largest.to_bits()));
    largest.flt(fraction).select(largest, fraction)
}

/// A number between zero and one. The mode says whether a NaN stays.
#[inline(always)]
fn clamped<L: Lanes, const WIDE: bool>(a: Real<L, WIDE>, mode: L) -> Real<L, WIDE> {
    let (one, keeps_nan) =
        (Real::power(L::splat(0)), mode.masked(Mode::DX10_CLAMP).eq(L::splat(0)));
    Real::zero().unless(Real::zero().lt(a) | a.is_nan() & keeps_nan, a).unless(one.lt(a), one)
}

/// The f16 next to a number on the side of zero.
#[inline(always)]
fn truncated_f16<L: Lanes>(a: L) -> L {
    let nearest = a.narrow_f16();
    nearest + a.masked(!SIGN).flt(nearest.widen_f16().masked(!SIGN))
}

fn snorm(value: f32) -> u32 {
    (value.clamp(-1.0, 1.0) * 32767.0).round_ties_even() as i32 as u32 & 0xffff
}

fn unorm(value: f32) -> u32 {
    (value.clamp(0.0, 1.0) * 65535.0).round_ties_even() as u32
}

/// The sum of two products and an f32.
#[inline(always)]
fn dot2<L: Lanes>(low: Wide<L>, high: Wide<L>, c: L) -> Wide<L> {
    L::dadd(L::dadd(low, high), c.widen_f32())
}

#[inline(always)]
fn dot2_bf16<L: Lanes>(a: L, b: L, c: L) -> Wide<L> {
    let low = L::dmul(a.shl(L::splat(16)).widen_f32(), b.shl(L::splat(16)).widen_f32());
    dot2(low, L::dmul(a.masked(!0xffff).widen_f32(), b.masked(!0xffff).widen_f32()), c)
}

/// An f32 that is rounded to odd, so that narrowing it further is the only rounding.
#[inline(always)]
fn narrow_to_odd<L: Lanes>(a: Wide<L>) -> L {
    let nearest = L::narrow_f64(a);
    let (exact, rounded) = (double(a).abs(), double(nearest.widen_f32()).abs());
    (nearest + exact.lt(rounded)) | exact.eq(rounded).not().masked(1)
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

/// The greater or the lesser of two sources, and perhaps then of that and a third.
macro_rules! extremes {
    ($greater:literal) => {
        lanes!(|a: f32, b: f32, _mode: Mode| -> Usually<f32> {
            (extreme(a, b, $greater), a.funordered(b))
        })
        .otherwise(mapped!(|a: f32, b: f32, mode: Mode| -> f32 {
            extreme_f32(a, b, $greater, mode.ieee())
        }))
    };
    ($first:literal, $second:literal) => {
        lanes!(|a: f32, b: f32, c: f32, _mode: Mode| -> Usually<f32> {
            (extreme(extreme(a, b, $first), c, $second), a.funordered(b) | c.funordered(c))
        })
        .otherwise(mapped!(|a: f32, b: f32, c: f32, mode: Mode| -> f32 {
            extreme_f32(extreme_f32(a, b, $first, mode.ieee()), c, $second, mode.ieee())
        }))
    };
}

/// Likewise in f64, where equal operands are usual only if their bits are.
macro_rules! wide_extremes {
    ($greater:literal) => {
        lanes!(|a: f64, b: f64, _mode: Mode| -> Usually<f64> {
            let (less, more) = (L::dlt(a, b), L::dlt(b, a));
            let first = if $greater { more } else { less };
            let value = [first.select(a[0], b[0]), first.select(a[1], b[1])];
            (value, (less | more | L::deq(a, b) & a[1].eq(b[1])).not())
        })
        .otherwise(mapped!(|a: f64, b: f64, mode: Mode| -> f64 {
            extreme_f64(a, b, $greater, mode)
        }))
    };
}

/// An older instruction serves for numbers, and these say what becomes of NaNs.
macro_rules! with_nans {
    ($older:literal, $t:ident, $extreme:ident, $wins:literal, $greater:literal) => {
        meaning($older)?.otherwise(each!(|a: $t, b: $t| -> $t { $extreme(a, b, $greater, $wins) }))
    };
    ($older:literal, $wins:literal, $first:literal, $second:literal) => {
        meaning($older)?.otherwise(each!(|a: f32, b: f32, c: f32| -> f32 {
            extreme_2019_f32(extreme_2019_f32(a, b, $first, $wins), c, $second, $wins)
        }))
    };
}

pub(super) fn meaning(name: &str) -> Option<Meaning> {
    use Type::{B32, F32, I16, Low16, Pair16, U16};
    const HALF: Type = Type::F16;
    Some(match name {
        "add_f32" => lanes!(|a: f32, b: f32| -> f32 { a.fadd(b) }),
        "sub_f32" => lanes!(|a: f32, b: f32| -> f32 { a.fsub(b) }),
        "subrev_f32" => meaning("sub_f32")?.swapped(),
        "mul_f32" => lanes!(|a: f32, b: f32| -> f32 { a.fmul(b) }),
        "fma_f32" => lanes!(|a: f32, b: f32, c: f32| -> f32 { a.fma(b, c) }),
        "mad_f32" => lanes!(|a: f32, b: f32, c: f32| -> f32 {
            a.flushed().fmul(b.flushed()).flushed().fadd(c.flushed()).flushed()
        })
        .typed(&[Type::Raw32; 3], F32),
        "mul_legacy_f32" => {
            each!(|a: f32, b: f32| -> f32 { if a == 0.0 || b == 0.0 { 0.0 } else { a * b } })
        }
        "mullit_f32" => each!(|a: f32, b: f32, c: f32| -> f32 {
            match b > f32::MIN && c > 0.0 {
                true if a == 0.0 || b == 0.0 => 0.0,
                true => a * b,
                false => f32::MIN,
            }
        }),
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
        "min_f64" => wide_extremes!(false),
        "max_f64" => wide_extremes!(true),
        "min_f32" => extremes!(false),
        "max_f32" => extremes!(true),
        "min3_f32" => extremes!(false, false),
        "max3_f32" => extremes!(true, true),
        "minmax_f32" => extremes!(false, true),
        "maxmin_f32" => extremes!(true, false),
        "med3_f32" => lanes!(|a: f32, b: f32, c: f32, _mode: Mode| -> Usually<f32> {
            let median =
                extreme(extreme(a, b, false), extreme(extreme(a, b, true), c, false), true);
            (median, a.funordered(b) | c.funordered(c))
        })
        .otherwise(mapped!(|a: f32, b: f32, c: f32, mode: Mode| -> f32 {
            let lesser = |a, b| extreme_f32(a, b, false, mode.ieee());
            match a.is_nan() | b.is_nan() | c.is_nan() {
                true => lesser(lesser(a, b), c),
                false => extreme_f32(
                    lesser(a, b),
                    lesser(extreme_f32(a, b, true, false), c),
                    true,
                    false,
                ),
            }
        })),
        "min_num_f32" => with_nans!("min_f32", f32, extreme_2019_f32, false, false),
        "max_num_f32" => with_nans!("max_f32", f32, extreme_2019_f32, false, true),
        "minimum_f32" => with_nans!("min_f32", f32, extreme_2019_f32, true, false),
        "maximum_f32" => with_nans!("max_f32", f32, extreme_2019_f32, true, true),
        "min_num_f64" => with_nans!("min_f64", f64, extreme_2019_f64, false, false),
        "max_num_f64" => with_nans!("max_f64", f64, extreme_2019_f64, false, true),
        "minimum_f64" => with_nans!("min_f64", f64, extreme_2019_f64, true, false),
        "maximum_f64" => with_nans!("max_f64", f64, extreme_2019_f64, true, true),
        "min3_num_f32" => with_nans!("min3_f32", false, false, false),
        "max3_num_f32" => with_nans!("max3_f32", false, true, true),
        "minmax_num_f32" => with_nans!("minmax_f32", false, false, true),
        "maxmin_num_f32" => with_nans!("maxmin_f32", false, true, false),
        "minimum3_f32" => with_nans!("min3_f32", true, false, false),
        "maximum3_f32" => with_nans!("max3_f32", true, true, true),
        "minimummaximum_f32" => with_nans!("minmax_f32", true, false, true),
        "maximumminimum_f32" => with_nans!("maxmin_f32", true, true, false),
        "med3_num_f32" => meaning("med3_f32")?.otherwise(each!(|a: f32, b: f32, c: f32| -> f32 {
            let [lesser, greater] =
                [false, true].map(|greater| move |a, b| extreme_2019_f32(a, b, greater, false));
            match a.is_nan() | b.is_nan() | c.is_nan() {
                true => lesser(lesser(a, b), c),
                false => greater(lesser(a, b), lesser(greater(a, b), c)),
            }
        })),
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
            tiny(if product.is_nan() { product } else { rounded } + tiny(c)).or_first_nan([a, b, c])
        })
        .narrowed(&[HALF; 3]),

        "floor_f32" => lanes!(|a: f32| -> f32 { a.fround(Rounding::Down) }),
        "ceil_f32" => general!(|a: f32| -> f32 { a.fround(Rounding::Up) }),
        "trunc_f32" => lanes!(|a: f32| -> f32 { a.fround(Rounding::Zero) }),
        "rndne_f32" => lanes!(|a: f32| -> f32 { a.fround(Rounding::Nearest) }),
        "floor_f64" => general!(|a: f64| -> f64 { L::dround(a, Rounding::Down) }),
        "ceil_f64" => general!(|a: f64| -> f64 { L::dround(a, Rounding::Up) }),
        "trunc_f64" => general!(|a: f64| -> f64 { L::dround(a, Rounding::Zero) }),
        "rndne_f64" => general!(|a: f64| -> f64 { L::dround(a, Rounding::Nearest) }),
        "fract_f16" => {
            general!(|a: f32| -> f32 { fraction(a, 2047.0 / 2048.0) }).narrowed(&[HALF; 3])
        }
        "fract_f32" => general!(|a: f32| -> f32 { fraction(a, 1f32.next_down()) }),
        "fract_f64" => mapped!(|a: f64| -> f64 {
            let (fraction, largest) = (a - a.floor(), 1f64.next_down());
            if fraction > largest { largest } else { fraction }
        }),
        "ldexp_f32" => lanes!(|a: f32, b: i32| -> Usually<f32> {
            let unusual = L::splat(253).lt_unsigned(b + L::splat(126));
            (single(a).mul(Real::power(b)).top(), unusual)
        })
        .otherwise(general!(|a: f32, b: i32| -> f32 {
            L::narrow_f64(double(a.widen_f32()).mul(Real::power(limited(b, -400, 400))).0)
        })),
        "ldexp_f64" => lanes!(|a: f64, b: i32| -> Usually<f64> {
            (double(a).mul(Real::power(b)).0, L::splat(2045).lt_unsigned(b + L::splat(1022)))
        })
        .otherwise(general!(|a: f64, b: i32| -> f64 { ldexp(a, b) })),
        "ldexp_f16" => meaning("ldexp_f32")?.typed(&[HALF, I16], HALF),
        "frexp_mant_f32" => lanes!(|a: f32| -> Usually<f32> {
            let (mantissa, _, unusual) = single(a).frexp_of_normal();
            (mantissa.top(), unusual)
        })
        .otherwise(general!(|a: f32| -> f32 { single(a).frexp().0.top() })),
        "frexp_mant_f64" => lanes!(|a: f64| -> Usually<f64> {
            let (mantissa, _, unusual) = double(a).frexp_of_normal();
            (mantissa.0, unusual)
        })
        .otherwise(general!(|a: f64| -> f64 { double(a).frexp().0.0 })),
        "frexp_exp_i32_f32" => lanes!(|a: f32| -> Usually<i32> {
            let (_, exponent, unusual) = single(a).frexp_of_normal();
            (exponent, unusual)
        })
        .otherwise(general!(|a: f32| -> i32 { single(a).frexp().1 })),
        "frexp_exp_i32_f64" => lanes!(|a: f64| -> Usually<i32> {
            let (_, exponent, unusual) = double(a).frexp_of_normal();
            (exponent, unusual)
        })
        .otherwise(general!(|a: f64| -> i32 { double(a).frexp().1 })),
        "frexp_exp_i16_f16" => meaning("frexp_exp_i32_f32")?.typed(&[HALF], I16),

        "cvt_f32_i32" => lanes!(|a: i32| -> f32 { a.signed_to_f32() }),
        "cvt_f32_u32" => lanes!(|a: u32| -> f32 {
            let (high, low) =
                (a.shr(L::splat(16)).signed_to_f32(), a.masked(0xffff).signed_to_f32());
            high.fmul(L::splat(65536f32.to_bits())).fadd(low)
        }),
        "cvt_f64_i32" => general!(|a: i32| -> f64 { unsigned_to_f64(a ^ L::splat(SIGN), SIGN) }),
        "cvt_f64_u32" => general!(|a: u32| -> f64 { unsigned_to_f64(a, 0) }),
        "cvt_f64_f32" => lanes!(|a: f32| -> f64 { a.widen_f32() }),
        "cvt_f32_f64" => lanes!(|a: f64| -> f32 { L::narrow_f64(a) }),
        "cvt_i32_f32" => lanes!(|a: f32| -> i32 { saturated(a) }),
        "cvt_u32_f32" => lanes!(|a: f32| -> u32 {
            let half = L::splat(TWO_TO_31);
            let whole = half
                .fle(a)
                .select(a.fsub(half).f32_to_signed() ^ L::splat(SIGN), a.f32_to_signed());
            (whole | L::splat(TWO_TO_31 + (1 << 23)).fle(a)) & L::splat(0).flt(a)
        }),
        "cvt_i32_f64" => {
            lanes!(|a: f64| -> Usually<i32> { (f64_to_word(a), outside(a[1], 20, [0, 1023 + 30])) })
                .otherwise(each!(|a: f64| -> i32 { a as i32 }))
        }
        "cvt_u32_f64" => lanes!(|a: f64| -> Usually<u32> {
            (f64_to_word(a), L::splat((1023 + 32) << 20).le_unsigned(a[1]))
        })
        .otherwise(each!(|a: f64| -> u32 { a as u32 })),
        "cvt_flr_i32_f32" => general!(|a: f32| -> i32 { saturated(a.fround(Rounding::Down)) }),
        "cvt_rpi_i32_f32" => each!(|a: f32| -> i32 { (f64::from(a) + 0.5).floor() as i32 }),
        "cvt_f32_ubyte0" => {
            lanes!(|a: u32| -> f32 { a.shr(L::splat(0)).masked(0xff).signed_to_f32() })
        }
        "cvt_f32_ubyte1" => {
            general!(|a: u32| -> f32 { a.shr(L::splat(8)).masked(0xff).signed_to_f32() })
        }
        "cvt_f32_ubyte2" => {
            general!(|a: u32| -> f32 { a.shr(L::splat(16)).masked(0xff).signed_to_f32() })
        }
        "cvt_f32_ubyte3" => {
            general!(|a: u32| -> f32 { a.shr(L::splat(24)).masked(0xff).signed_to_f32() })
        }
        "cvt_off_f32_i4" => each!(|a: i32| -> f32 { (a << 28 >> 28) as f32 / 16.0 }),
        "cvt_f32_f16" => meaning("copy_f32")?.typed(&[HALF], F32),
        "cvt_f16_f32" => meaning("copy_f32")?.typed(&[F32], HALF),
        "cvt_f16_u16" => meaning("cvt_f32_i32")?.typed(&[U16], HALF),
        "cvt_f16_i16" => meaning("cvt_f32_i32")?.typed(&[I16], HALF),
        "cvt_u16_f16" => mapped!(|a: f32| -> u32 { (a as u16).into() }).typed(&[HALF], U16),
        "cvt_i16_f16" => mapped!(|a: f32| -> i32 { (a as i16).into() }).typed(&[HALF], I16),
        "cvt_norm_i16_f16" => each!(|a: f32| -> u32 { snorm(a) }).typed(&[HALF], Low16),
        "cvt_norm_u16_f16" => each!(|a: f32| -> u32 { unorm(a) }).typed(&[HALF], Low16),
        "cvt_pknorm_i16_f32" => each!(|a: f32, b: f32| -> u32 { snorm(a) | snorm(b) << 16 }),
        "cvt_pknorm_u16_f32" => each!(|a: f32, b: f32| -> u32 { unorm(a) | unorm(b) << 16 }),
        "cvt_pknorm_i16_f16" => meaning("cvt_pknorm_i16_f32")?.typed(&[HALF; 2], B32),
        "cvt_pknorm_u16_f16" => meaning("cvt_pknorm_u16_f32")?.typed(&[HALF; 2], B32),
        "cvt_pk_i16_f32" => each!(|a: f32, b: f32| -> i32 {
            i32::from(a as i16) & 0xffff | i32::from(b as i16) << 16
        }),
        "cvt_pk_u16_f32" => {
            each!(|a: f32, b: f32| -> u32 { u32::from(a as u16) | u32::from(b as u16) << 16 })
        }
        "cvt_pkrtz_f16_f32" => general!(|a: f32, b: f32| -> u32 {
            truncated_f16(a) | truncated_f16(b).shl(L::splat(16))
        }),
        "cvt_pk_f16_f32" => {
            lanes!(|a: f32, b: f32| -> u32 { a.narrow_f16() | b.narrow_f16().shl(L::splat(16)) })
        }
        "cvt_pk_bf16_f32" => {
            lanes!(|a: f32, b: f32| -> u32 { narrow_bf16(a).shr(L::splat(16)) | narrow_bf16(b) })
        }
        "cvt_f32_bf16" => {
            lanes!(|a: u32| -> f32 { a.shl(L::splat(16)) }).typed(&[Type::Raw16], F32)
        }
        "cvt_pk_u8_f32" | "cvt_pkaccum_u8_f32" => each!(|a: f32, b: u32, c: u32| -> u32 {
            let shift = b % 4 * 8;
            c & !(0xff << shift) | u32::from(a.round_ties_even() as u8) << shift
        }),

        "cubeid_f32" => each!(|x: f32, y: f32, z: f32| -> f32 { cube_face(x, y, z)[0] }),
        "cubesc_f32" => each!(|x: f32, y: f32, z: f32| -> f32 { cube_face(x, y, z)[1] }),
        "cubetc_f32" => each!(|x: f32, y: f32, z: f32| -> f32 { cube_face(x, y, z)[2] }),
        "cubema_f32" => each!(|x: f32, y: f32, z: f32| -> f32 { cube_face(x, y, z)[3] }),

        // An f32 holds the product of two f16 exactly.
        "dot2_f32_f16" => lanes!(|a: u32, b: u32, c: f32| -> f32 {
            let low = a.widen_f16().fmul(b.widen_f16());
            let high = a.shr(L::splat(16)).widen_f16().fmul(b.shr(L::splat(16)).widen_f16());
            L::narrow_f64(dot2(low.widen_f32(), high.widen_f32(), c))
        })
        .typed(&[Pair16, Pair16, F32], F32),
        "dot2_f32_bf16" => {
            general!(|a: u32, b: u32, c: f32| -> f32 { L::narrow_f64(dot2_bf16(a, b, c)) })
        }
        "dot2_f16_f16" => meaning("dot2_f32_f16")?.typed(&[Pair16, Pair16, HALF], HALF),
        "dot2_bf16_bf16" => general!(|a: u32, b: u32, c: u32| -> u32 {
            narrow_bf16(narrow_to_odd(dot2_bf16(a, b, c.shl(L::splat(16))))).shr(L::splat(16))
        })
        .typed(&[B32, B32, Type::Raw16], Low16),

        // The steps of other instructions.
        "copy_f32" => lanes!(|a: f32| -> f32 { a }),
        "flush_f32" => lanes!(|a: f32| -> f32 { a.flushed() }),
        "flush_f64" => {
            each!(|a: f64| -> f64 { if a.is_subnormal() { 0f64.copysign(a) } else { a } })
        }
        "flush_f16" => general!(|a: u32| -> u32 { flush_pair(a, 0x7c00) }),
        "flush_bf16" => general!(|a: u32| -> u32 { flush_pair(a, 0x7f80) }),
        "positive_zero" => general!(|a: u32, sign: u32| -> u32 { a & a.eq(sign).not() }),
        "positive_zero_f64" => each!(|a: f64| -> f64 { if a == 0.0 { 0.0 } else { a } }),
        // gfx8's sine and cosine take a finite angle of over 256 turns for zero.
        "limit_turns" => {
            mapped!(|a: f32| -> f32 { if (a.abs() > 256.0) & a.is_finite() { 0.0 } else { a } })
        }
        "abs_f64" => general!(|a: u64| -> u64 { [a[0], a[1].masked(!SIGN)] }),
        "widen_f16" => lanes!(|a: u32, shift: u32| -> f32 { a.shr(shift).widen_f16() }),
        "narrow_f16" => lanes!(|a: f32| -> u32 { a.narrow_f16() }),
        "clamp_f32" => lanes!(|a: f32, mode: Mode| -> f32 { clamped(single(a), mode).top() }),
        "clamp_f64" => general!(|a: f64, mode: Mode| -> f64 { clamped(double(a), mode).0 }),
        _ => return None,
    })
}

/// Instructions on f16 that are those on f32. f32 has enough bits that rounding twice does no harm.
pub(super) fn half(name: &str) -> Option<Meaning> {
    let name = format!("{}_f32", name.strip_suffix("_f16")?);
    let meaning = [meaning, special::meaning, division::meaning].iter().find_map(|it| it(&name))?;
    Some(match meaning.sources {
        [_, _, Type::Mode] => meaning.typed(&[Type::F16, Type::F16, Type::Mode], Type::F16),
        [.., Type::Mode] => {
            meaning.typed(&[Type::F16, Type::F16, Type::F16, Type::Mode], Type::F16)
        }
        [_, _, _, _] => return None,
        _ => meaning.narrowed(&[Type::F16; 3]),
    })
}
