//! Vector instructions on integers and bits.

use super::Meaning;
use super::step::{each, general, lanes, mapped};
use crate::value::conversion::next_random;
use crate::value::lanes::{Lanes, Wide, carrying_add, wide_add};
use crate::value::types::Type;

#[inline(always)]
pub(super) fn trailing_zeros(value: u64) -> u32 {
    if value == 0 { !0 } else { value.trailing_zeros() }
}

#[inline(always)]
pub(super) fn leading_zeros(value: u64, bits: u32) -> u32 {
    if value == 0 { !0 } else { value.leading_zeros() - (64 - bits) }
}

#[inline(always)]
pub(super) fn leading_signs(value: i64, bits: u32) -> u32 {
    leading_zeros((value ^ value >> 63) as u64, bits)
}

#[inline(always)]
fn signs<L: Lanes>(a: L) -> L {
    a.sar(L::splat(31))
}

#[inline(always)]
fn u24<L: Lanes>(a: L) -> L {
    a.masked(0xff_ffff)
}

#[inline(always)]
fn i24<L: Lanes>(a: L) -> L {
    a.shl(L::splat(8)).sar(L::splat(8))
}

#[inline(always)]
fn mul_signed<L: Lanes>(a: L, b: L) -> Wide<L> {
    let [low, high] = a.mul_wide(b);
    [low, high - (signs(a) & b) - (signs(b) & a)]
}

/// `amount` is below 64. A negative amount is a large one, which shifts everything out.
#[inline(always)]
fn shift_left<L: Lanes>([low, high]: Wide<L>, amount: L) -> Wide<L> {
    let word = L::splat(32);
    [low.shl(amount), high.shl(amount) | low.shr(word - amount) | low.shl(amount - word)]
}

#[inline(always)]
fn shift_right<L: Lanes>([low, high]: Wide<L>, amount: L) -> Wide<L> {
    let word = L::splat(32);
    [low.shr(amount) | high.shl(word - amount) | high.shr(amount - word), high.shr(amount)]
}

#[inline(always)]
fn low_bits<L: Lanes>(count: L) -> L {
    L::splat(!0).shl(count.masked(31)).not()
}

#[inline(always)]
fn count_ones<L: Lanes>(a: L) -> L {
    let pairs = a - a.shr(L::splat(1)).masked(0x5555_5555);
    let nibbles = pairs.masked(0x3333_3333) + pairs.shr(L::splat(2)).masked(0x3333_3333);
    let bytes = (nibbles + nibbles.shr(L::splat(4))).masked(0x0f0f_0f0f);
    bytes.mul(L::splat(0x0101_0101)).shr(L::splat(24))
}

/// The exponent of `a` as a float, which is negative for zero.
#[inline(always)]
fn top_bit<L: Lanes>(a: L) -> L {
    a.signed_to_f32().shr(L::splat(23)).masked(0xff) - L::splat(127)
}

/// The number of leading zeros, or all ones if there is nothing else.
#[inline(always)]
fn first_from_top<L: Lanes>(a: L) -> L {
    // With the bit below the leading one clear, rounding cannot reach the next power of two.
    let count = L::splat(31) - top_bit(a & a.shr(L::splat(1)).not());
    count & signs(a).not() | a.eq(L::splat(0))
}

/// Swaps the bits of `mask` with those `distance` above them.
#[inline(always)]
fn exchange<L: Lanes>(a: L, distance: u32, mask: u32) -> L {
    a.masked(mask).shl(L::splat(distance)) | a.shr(L::splat(distance)).masked(mask)
}

/// The sum of the products of the fields of `a` and `b`, and `c`.
#[inline(always)]
fn dot(a: u32, b: u32, c: i64, width: u32, signed: [bool; 2]) -> i64 {
    let field = |word: u32, index: u32, signed: bool| {
        let top = word << (32 - width * (index + 1));
        if signed { i64::from(top as i32 >> (32 - width)) } else { (top >> (32 - width)).into() }
    };
    (0..32 / width).fold(c, |sum, i| sum + field(a, i, signed[0]) * field(b, i, signed[1]))
}

/// The even bytes and the odd, as shorts.
#[inline(always)]
fn bytes<L: Lanes>(a: L) -> [L; 2] {
    [a.masked(0x00ff_00ff), a.shr(L::splat(8)).masked(0x00ff_00ff)]
}

#[inline(always)]
fn signed_bytes<L: Lanes>(a: L) -> [L; 2] {
    [a.shl(L::splat(8)).odd_bytes(), a.odd_bytes()]
}

/// They have signs unless `signed` is zero.
#[inline(always)]
fn either_bytes<L: Lanes>(a: L, signed: L) -> [L; 2] {
    let (kept, [even, odd]) =
        (signed.eq(L::splat(0)).select(L::splat(0x00ff_00ff), L::splat(!0)), signed_bytes(a));
    [even & kept, odd & kept]
}

#[inline(always)]
fn dot_bytes<L: Lanes>(a: [L; 2], b: [L; 2]) -> L {
    a[0].dot_shorts(b[0]) + a[1].dot_shorts(b[1])
}

#[inline(always)]
fn clamp_signed(value: i64) -> i32 {
    value.clamp(i32::MIN.into(), i32::MAX.into()) as i32
}

#[inline(always)]
fn clamp_unsigned(value: i64) -> u32 {
    value.clamp(0, u32::MAX.into()) as u32
}

/// The sum of absolute differences of bytes. Masking skips those whose reference is zero.
#[inline(always)]
fn sad(a: u32, b: u32, masked: bool) -> u32 {
    let pairs = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
    pairs.map(|(a, b)| if masked && b == 0 { 0 } else { a.abs_diff(b).into() }).sum()
}

fn sad_halves(a: u32, b: u32) -> u32 {
    (a & 0xffff).abs_diff(b & 0xffff) + (a >> 16).abs_diff(b >> 16)
}

fn quad_sad(a: u64, b: u32, c: u64, masked: bool, add: fn(u16, u16) -> u16) -> u64 {
    let sum = |i: u32| add(sad((a >> (8 * i)) as u32, b, masked) as u16, (c >> (16 * i)) as u16);
    (0..4).map(|i| u64::from(sum(i)) << (16 * i)).sum()
}

/// Two numbers, shifted right and clamped to the bytes that begin at `least`.
fn shifted_pair(a: i32, b: i32, shift: u32, least: i32) -> i32 {
    let byte = |value: i32| value.wrapping_shr(shift).clamp(least, least + 255) & 0xff;
    byte(a) | byte(b) << 8
}

/// The byte of `v_perm_b32` whose selector lies at `shift`.
#[inline(always)]
fn permuted_byte<L: Lanes>(high: L, low: L, selectors: L, shift: u32) -> L {
    let selector = selectors.shr(L::splat(shift)).masked(0xff);
    let byte = shift_right([low, high], selector.shl(L::splat(3)))[0];
    let word = selector.gt_signed(L::splat(9)).select(high, low);
    let sign = signs(word.shl(selector.not().masked(1).shl(L::splat(4))));
    let fill = selector.gt_signed(L::splat(11)).select(selector.gt_signed(L::splat(12)), sign);
    selector.gt_signed(L::splat(7)).select(fill, byte).masked(0xff).shl(L::splat(shift))
}

pub(super) fn meaning(name: &str) -> Option<Meaning> {
    use Type::{B32, Bit, I16, Low16, Raw16, Raw32, U16};
    Some(match name {
        "mov_b32" => lanes!(|a: u32| -> u32 { a }),
        "mov_b64" => lanes!(|a: u64| -> u64 { a }),
        "cndmask_b32" => lanes!(|a: f32, b: f32, c: bool| -> u32 { c.select(b, a) })
            .typed(&[Raw32, Raw32, Bit], B32),
        "cndmask_b16" => meaning("cndmask_b32")?.typed(&[Raw16, Raw16, Bit], Low16),

        "not_b32" => lanes!(|a: u32| -> u32 { a.not() }),
        "and_b32" => lanes!(|a: u32, b: u32| -> u32 { a & b }),
        "or_b32" => lanes!(|a: u32, b: u32| -> u32 { a | b }),
        "xor_b32" => lanes!(|a: u32, b: u32| -> u32 { a ^ b }),
        "xnor_b32" => general!(|a: u32, b: u32| -> u32 { (a ^ b).not() }),
        "or3_b32" => lanes!(|a: u32, b: u32, c: u32| -> u32 { a | b | c }),
        "xor3_b32" => general!(|a: u32, b: u32, c: u32| -> u32 { a ^ b ^ c }),
        "and_or_b32" => lanes!(|a: u32, b: u32, c: u32| -> u32 { a & b | c }),
        "bfi_b32" => lanes!(|a: u32, b: u32, c: u32| -> u32 { a & b | a.not() & c }),
        "bfm_b32" => general!(|a: u32, b: u32| -> u32 { low_bits(a).shl(b.masked(31)) }),
        "bfe_u32" => lanes!(|a: u32, b: u32, c: u32| -> u32 { a.shr(b.masked(31)) & low_bits(c) }),
        "bfe_i32" => lanes!(|a: i32, b: u32, c: u32| -> i32 {
            let spare = L::splat(32) - c.masked(31);
            a.sar(b.masked(31)).shl(spare).sar(spare)
        }),
        "perm_b32" => lanes!(|a: u32, b: u32, c: u32| -> u32 {
            permuted_byte(a, b, c, 0)
                | permuted_byte(a, b, c, 8)
                | permuted_byte(a, b, c, 16)
                | permuted_byte(a, b, c, 24)
        }),
        "bfrev_b32" => general!(|a: u32| -> u32 {
            let a = exchange(exchange(exchange(a, 1, 0x5555_5555), 2, 0x3333_3333), 4, 0x0f0f_0f0f);
            exchange(exchange(a, 8, 0x00ff_00ff), 16, 0xffff)
        }),
        "ffbh_u32" => general!(|a: u32| -> u32 { first_from_top(a) }),
        "ffbl_b32" => {
            general!(|a: u32| -> u32 { top_bit(a & (L::splat(0) - a)).max_signed(L::splat(!0)) })
        }
        "ffbh_i32" => general!(|a: i32| -> u32 { first_from_top(a ^ signs(a)) }),
        "bcnt_u32_b32" => general!(|a: u32, b: u32| -> u32 { count_ones(a) + b }),
        // The third source is the lane's number.
        "mbcnt_lo_u32_b32" => lanes!(|a: u32, b: u32, lane: u32| -> u32 {
            count_ones(a & L::splat(!0).shl(lane).not()) + b
        }),
        "mbcnt_hi_u32_b32" => lanes!(|a: u32, b: u32, lane: u32| -> u32 {
            count_ones(a & L::splat(!0).shr(L::splat(64) - lane)) + b
        }),

        "lshlrev_b32" => lanes!(|a: u32, b: u32| -> u32 { b.shl(a.masked(31)) }),
        "lshrrev_b32" => lanes!(|a: u32, b: u32| -> u32 { b.shr(a.masked(31)) }),
        "ashrrev_i32" => lanes!(|a: u32, b: i32| -> i32 { b.sar(a.masked(31)) }),
        "lshlrev_b64" => lanes!(|a: u32, b: u64| -> u64 { shift_left(b, a.masked(63)) }),
        "lshrrev_b64" => lanes!(|a: u32, b: u64| -> u64 { shift_right(b, a.masked(63)) }),
        "ashrrev_i64" => lanes!(|a: u32, b: i64| -> i64 {
            let sign = signs(b[1]);
            let [low, high] = shift_right([b[0] ^ sign, b[1] ^ sign], a.masked(63));
            [low ^ sign, high ^ sign]
        }),
        "alignbit_b32" => lanes!(|a: u32, b: u32, c: u32| -> u32 {
            b.shr(c.masked(31)) | a.shl(L::splat(32) - c.masked(31))
        })
        .typed(&[B32, B32, Low16], B32),
        "alignbyte_b32" => general!(|a: u32, b: u32, c: u32| -> u32 {
            shift_right([b, a], c.masked(3).shl(L::splat(3)))[0]
        })
        .typed(&[B32, B32, Low16], B32),
        "lshl_or_b32" => lanes!(|a: u32, b: u32, c: u32| -> u32 { a.shl(b.masked(31)) | c }),
        "lshl_add_u32" => lanes!(|a: u32, b: u32, c: u32| -> u32 { a.shl(b.masked(31)) + c }),
        "add_lshl_u32" => lanes!(|a: u32, b: u32, c: u32| -> u32 { (a + b).shl(c.masked(31)) }),
        "lshl_add_u64" => {
            lanes!(|a: u64, b: u32, c: u64| -> u64 { wide_add(shift_left(a, b.masked(7)), c) })
        }

        "add_u32" | "add_i32" => lanes!(|a: u32, b: u32| -> u32 { a + b }),
        "sub_u32" | "sub_i32" => lanes!(|a: u32, b: u32| -> u32 { a - b }),
        "add_u64" => lanes!(|a: u64, b: u64| -> u64 { wide_add(a, b) }),
        "add3_u32" => lanes!(|a: u32, b: u32, c: u32| -> u32 { a + b + c }),
        "xad_u32" => general!(|a: u32, b: u32, c: u32| -> u32 { (a ^ b) + c }),
        "add_co_u32" => lanes!(|a: u32, b: u32| -> (u32, bool) { carrying_add(a, b) }),
        "sub_co_u32" => lanes!(|a: u32, b: u32| -> (u32, bool) { (a - b, a.lt_unsigned(b)) }),
        "addc_co_u32" => lanes!(|a: u32, b: u32, c: bool| -> (u32, bool) {
            let sum = a + b - c;
            (sum, sum.lt_unsigned(a) | c & sum.eq(a))
        }),
        "subb_co_u32" => lanes!(|a: u32, b: u32, c: bool| -> (u32, bool) {
            (a - b + c, a.lt_unsigned(b) | c & a.eq(b))
        }),
        "subrev_u32" => meaning("sub_u32")?.swapped(),
        "subrev_co_u32" => meaning("sub_co_u32")?.swapped(),
        "subbrev_co_u32" => meaning("subb_co_u32")?.swapped(),

        "mul_lo_u32" => lanes!(|a: u32, b: u32| -> u32 { a.mul(b) }),
        "mul_hi_u32" => lanes!(|a: u32, b: u32| -> u32 { a.mul_wide(b)[1] }),
        "mul_hi_i32" => general!(|a: i32, b: i32| -> i32 { mul_signed(a, b)[1] }),
        "mul_u32_u24" => lanes!(|a: u32, b: u32| -> u32 { u24(a).mul(u24(b)) }),
        "mul_i32_i24" => general!(|a: i32, b: i32| -> i32 { i24(a).mul(i24(b)) }),
        "mul_hi_u32_u24" => general!(|a: u32, b: u32| -> u32 { u24(a).mul_wide(u24(b))[1] }),
        "mul_hi_i32_i24" => general!(|a: i32, b: i32| -> i32 { mul_signed(i24(a), i24(b))[1] }),
        "mad_u32_u24" => lanes!(|a: u32, b: u32, c: u32| -> u32 { u24(a).mul(u24(b)) + c }),
        "mad_i32_i24" => lanes!(|a: i32, b: i32, c: i32| -> i32 { i24(a).mul(i24(b)) + c }),
        "mad_u32_u16" => meaning("mad_u32_u24")?.typed(&[U16, U16, B32], B32),
        "mad_i32_i16" => meaning("mad_i32_i24")?.typed(&[I16, I16, B32], B32),
        "mad_u64_u32" => lanes!(|a: u32, b: u32, c: u64| -> (u64, bool) {
            let sum = wide_add(a.mul_wide(b), c);
            (sum, sum[1].lt_unsigned(c[1]) | sum[1].eq(c[1]) & sum[0].lt_unsigned(c[0]))
        }),
        // The flag is bit 64 of the exact sum.
        "mad_i64_i32" => lanes!(|a: i32, b: i32, c: i64| -> (i64, bool) {
            let product = mul_signed(a, b);
            let sum = wide_add(product, c);
            (sum, signs(product[1] & c[1] | (product[1] | c[1]) & sum[1]))
        }),

        "min_i32" => lanes!(|a: i32, b: i32| -> i32 { a.min_signed(b) }),
        "max_i32" => lanes!(|a: i32, b: i32| -> i32 { a.max_signed(b) }),
        "min_u32" => lanes!(|a: u32, b: u32| -> u32 { a.min_unsigned(b) }),
        "max_u32" => lanes!(|a: u32, b: u32| -> u32 { a.max_unsigned(b) }),
        "min3_i32" => general!(|a: i32, b: i32, c: i32| -> i32 { a.min_signed(b).min_signed(c) }),
        "max3_i32" => general!(|a: i32, b: i32, c: i32| -> i32 { a.max_signed(b).max_signed(c) }),
        "min3_u32" => {
            general!(|a: u32, b: u32, c: u32| -> u32 { a.min_unsigned(b).min_unsigned(c) })
        }
        "max3_u32" => {
            general!(|a: u32, b: u32, c: u32| -> u32 { a.max_unsigned(b).max_unsigned(c) })
        }
        "med3_i32" => general!(|a: i32, b: i32, c: i32| -> i32 {
            a.min_signed(b).max_signed(a.max_signed(b).min_signed(c))
        }),
        "med3_u32" => general!(|a: u32, b: u32, c: u32| -> u32 {
            a.min_unsigned(b).max_unsigned(a.max_unsigned(b).min_unsigned(c))
        }),
        "minmax_i32" => general!(|a: i32, b: i32, c: i32| -> i32 { a.min_signed(b).max_signed(c) }),
        "maxmin_i32" => general!(|a: i32, b: i32, c: i32| -> i32 { a.max_signed(b).min_signed(c) }),
        "minmax_u32" => {
            general!(|a: u32, b: u32, c: u32| -> u32 { a.min_unsigned(b).max_unsigned(c) })
        }
        "maxmin_u32" => {
            general!(|a: u32, b: u32, c: u32| -> u32 { a.max_unsigned(b).min_unsigned(c) })
        }

        "dot2_i32_i16" => general!(|a: u32, b: u32, c: i32| -> i32 { a.dot_shorts(b) + c }),
        "dot2_u32_u16" => {
            mapped!(|a: u32, b: u32, c: u32| -> u32 { dot(a, b, c.into(), 16, [false; 2]) as u32 })
        }
        "dot4_i32_i8" => {
            lanes!(|a: u32, b: u32, c: i32| -> i32 {
                dot_bytes(signed_bytes(a), signed_bytes(b)) + c
            })
        }
        "dot4_u32_u8" => {
            lanes!(|a: u32, b: u32, c: u32| -> u32 { dot_bytes(bytes(a), bytes(b)) + c })
        }
        "dot8_i32_i4" => {
            each!(|a: u32, b: u32, c: i32| -> i32 { dot(a, b, c.into(), 4, [true; 2]) as i32 })
        }
        "dot8_u32_u4" => {
            each!(|a: u32, b: u32, c: u32| -> u32 { dot(a, b, c.into(), 4, [false; 2]) as u32 })
        }
        // The fourth source has a bit for each signed operand.
        "dot4_i32_iu8" => general!(|a: u32, b: u32, c: i32, d: u32| -> i32 {
            dot_bytes(either_bytes(a, d.masked(1)), either_bytes(b, d.masked(2))) + c
        }),
        "dot8_i32_iu4" => each!(|a: u32, b: u32, c: i32, d: u32| -> i32 {
            dot(a, b, c.into(), 4, [d & 1 != 0, d & 2 != 0]) as i32
        }),

        "sad_u8" => each!(|a: u32, b: u32, c: u32| -> u32 { sad(a, b, false).wrapping_add(c) }),
        "msad_u8" => each!(|a: u32, b: u32, c: u32| -> u32 { sad(a, b, true).wrapping_add(c) }),
        "sad_hi_u8" => {
            each!(|a: u32, b: u32, c: u32| -> u32 { (sad(a, b, false) << 16).wrapping_add(c) })
        }
        "sad_u16" => each!(|a: u32, b: u32, c: u32| -> u32 { sad_halves(a, b).wrapping_add(c) }),
        "sad_u32" => mapped!(|a: u32, b: u32, c: u32| -> u32 { a.abs_diff(b).wrapping_add(c) }),
        "qsad_pk_u16_u8" => {
            each!(|a: u64, b: u32, c: u64| -> u64 { quad_sad(a, b, c, false, u16::wrapping_add) })
        }
        "mqsad_pk_u16_u8" => {
            each!(|a: u64, b: u32, c: u64| -> u64 { quad_sad(a, b, c, true, u16::wrapping_add) })
        }
        "lerp_u8" => each!(|a: u32, b: u32, c: u32| -> u32 {
            let mean = |at: u32| ((a >> at & 0xff) + (b >> at & 0xff) + (c >> at & 1)) >> 1 << at;
            mean(0) | mean(8) | mean(16) | mean(24)
        }),

        "cvt_u32_u16" => meaning("mov_b32")?.typed(&[U16], B32),
        "cvt_i32_i16" => meaning("mov_b32")?.typed(&[I16], B32),
        "cvt_pk_u16_u32" => each!(|a: u32, b: u32| -> u32 { a.min(0xffff) | b.min(0xffff) << 16 }),
        "cvt_pk_i16_i32" => each!(|a: i32, b: i32| -> i32 {
            a.clamp(-0x8000, 0x7fff) & 0xffff | b.clamp(-0x8000, 0x7fff) << 16
        }),
        "sat_pk_u8_i16" => {
            each!(|a: i32| -> i32 { (a << 16 >> 16).clamp(0, 255) | (a >> 16).clamp(0, 255) << 8 })
                .typed(&[B32], Low16)
        }
        "ashr_pk_i8_i32" => each!(|a: i32, b: i32, c: u32| -> i32 { shifted_pair(a, b, c, -128) })
            .typed(&[B32; 3], Low16),
        "ashr_pk_u8_i32" => each!(|a: i32, b: i32, c: u32| -> i32 { shifted_pair(a, b, c, 0) })
            .typed(&[B32; 3], Low16),
        "prng_b32" => each!(|a: u32| -> u32 { next_random(a) }),
        "pack_b32_f16" => {
            lanes!(|a: u32, b: u32| -> u32 { a.masked(0xffff) | b.shl(L::splat(16)) })
                .typed(&[Raw16, Raw16], B32)
        }

        // The steps of other instructions.
        "align_down" => lanes!(|a: u32, offset: u32, alignment: u32| -> u32 {
            (a + offset) & (L::splat(0) - alignment)
        }),
        // From the limit on, an address that lies past any LDS.
        "limit_address" => lanes!(|a: u32, offset: u32, limit: u32| -> u32 {
            (a + offset).lt_unsigned(limit).select(a + offset, L::splat(1 << 16))
        }),
        // The top bit of a `src2` instruction's offset says that the address holds the distance.
        "src2_destination" => {
            each!(|a: u32, offset: u32| -> u32 { if offset >> 15 == 0 { a } else { a & 0x1_ffff } })
        }
        "src2_source" => each!(|a: i32, offset: i32| -> i32 {
            let (base, words) =
                if offset >> 15 == 0 { (a, offset << 17) } else { (a & 0x1_ffff, a) };
            base.wrapping_add(words >> 17 << 2)
        }),
        // Replaces the bits `mask` of `old`.
        "insert_b32" => lanes!(|a: u32, old: u32, shift: u32, mask: u32| -> u32 {
            old ^ (old ^ a.shl(shift)) & mask
        }),
        _ => return None,
    })
}

/// 16-bit instructions, in terms of the 32-bit ones.
pub(super) fn narrow(name: &str) -> Option<Meaning> {
    use Type::{I16, Low16, Shift16, U16};
    let (stem, kind) = name.rsplit_once('_')?;
    let wide = |suffix| meaning(&format!("{stem}_{suffix}"));
    Some(match (stem, kind) {
        ("lshlrev", "b16") => wide("b32")?.typed(&[Shift16, Low16], Low16),
        ("lshrrev", "b16") => wide("b32")?.typed(&[Shift16, U16], U16),
        ("ashrrev", "i16") => wide("i32")?.typed(&[Shift16, I16], I16),
        ("mad", "u16" | "i16") => meaning("mad_u32_u24")?.narrowed(&[Low16; 3]),
        ("add" | "sub" | "subrev" | "mul_lo", "u16" | "i16") => wide("u32")?.narrowed(&[Low16; 3]),
        (_, "b16") => wide("b32")?.narrowed(&[Low16; 3]),
        (_, "u16") => wide("u32")?.narrowed(&[U16; 3]),
        (_, "i16") => wide("i32")?.narrowed(&[I16; 3]),
        _ => return None,
    })
}

/// 16-bit results are exact here, and the lowering clamps them.
pub(crate) fn saturating(name: &str) -> Option<Meaning> {
    use Type::{B32, I16, U16};
    Some(match name {
        "add_u32" => lanes!(|a: u32, b: u32| -> u32 { a.min_unsigned(b.not()) + b }),
        "sub_u32" => lanes!(|a: u32, b: u32| -> u32 { a.max_unsigned(b) - b }),
        "add_i32" => mapped!(|a: i32, b: i32| -> i32 { a.saturating_add(b) }),
        "sub_i32" => mapped!(|a: i32, b: i32| -> i32 { a.saturating_sub(b) }),
        "add_co_u32" => mapped!(|a: u32, b: u32| -> (u32, bool) { (a.saturating_add(b), a > !b) }),
        "sub_co_u32" => mapped!(|a: u32, b: u32| -> (u32, bool) { (a.saturating_sub(b), a < b) }),
        "addc_co_u32" => mapped!(|a: u32, b: u32, c: bool| -> (u32, bool) {
            let (sum, carry) = a.carrying_add(b, c);
            (if carry { !0 } else { sum }, carry)
        }),
        "subb_co_u32" => mapped!(|a: u32, b: u32, c: bool| -> (u32, bool) {
            let (difference, borrow) = a.borrowing_sub(b, c);
            (if borrow { 0 } else { difference }, borrow)
        }),
        "subrev_u32" | "subrev_co_u32" | "subbrev_co_u32" | "subrev_u16" => {
            saturating(&name.replace("rev", ""))?.swapped()
        }
        "mad_u32_u24" => each!(|a: u32, b: u32, c: u32| -> u32 {
            (a & 0xff_ffff).saturating_mul(b & 0xff_ffff).saturating_add(c)
        }),
        "mad_i32_i24" => each!(|a: i32, b: i32, c: i32| -> i32 {
            clamp_signed(i64::from(a << 8 >> 8) * i64::from(b << 8 >> 8) + i64::from(c))
        }),
        "mad_u64_u32" => each!(|a: u32, b: u32, c: u64| -> (u64, bool) {
            let product = u64::from(a) * u64::from(b);
            (product.saturating_add(c), product > !c)
        }),
        "mad_i64_i32" => each!(|a: i32, b: i32, c: i64| -> (i64, bool) {
            let sum = (i64::from(a) * i64::from(b)).saturating_add(c);
            (sum, sum < 0)
        }),
        "sad_u8" => each!(|a: u32, b: u32, c: u32| -> u32 { sad(a, b, false).saturating_add(c) }),
        "msad_u8" => each!(|a: u32, b: u32, c: u32| -> u32 { sad(a, b, true).saturating_add(c) }),
        "sad_hi_u8" => {
            each!(|a: u32, b: u32, c: u32| -> u32 { (sad(a, b, false) << 16).saturating_add(c) })
        }
        "sad_u16" => each!(|a: u32, b: u32, c: u32| -> u32 { sad_halves(a, b).saturating_add(c) }),
        "sad_u32" => each!(|a: u32, b: u32, c: u32| -> u32 { a.abs_diff(b).saturating_add(c) }),
        "qsad_pk_u16_u8" => {
            each!(|a: u64, b: u32, c: u64| -> u64 { quad_sad(a, b, c, false, u16::saturating_add) })
        }
        "mqsad_pk_u16_u8" => {
            each!(|a: u64, b: u32, c: u64| -> u64 { quad_sad(a, b, c, true, u16::saturating_add) })
        }
        "mul_u32_u24" => {
            each!(|a: u32, b: u32| -> u32 { (a & 0xff_ffff).saturating_mul(b & 0xff_ffff) })
        }
        "mul_i32_i24" => {
            each!(|a: i32, b: i32| -> i32 { (a << 8 >> 8).saturating_mul(b << 8 >> 8) })
        }
        "mad_u32_u16" => saturating("mad_u32_u24")?.typed(&[U16, U16, B32], B32),
        "mad_i32_i16" => saturating("mad_i32_i24")?.typed(&[I16, I16, B32], B32),
        "add_u16" => meaning("add_u32")?.narrowed(&[U16; 3]),
        "sub_u16" => saturating("sub_u32")?.narrowed(&[U16; 3]),
        "mul_lo_u16" => meaning("mul_lo_u32")?.narrowed(&[U16; 3]),
        "mad_u16" => meaning("mad_u32_u24")?.narrowed(&[U16; 3]),
        "add_i16" => meaning("add_i32")?.narrowed(&[I16; 3]),
        "sub_i16" => meaning("sub_i32")?.narrowed(&[I16; 3]),
        "mad_i16" => meaning("mad_i32_i24")?.narrowed(&[I16; 3]),
        "dot2_i32_i16" => each!(|a: u32, b: u32, c: i32| -> i32 {
            clamp_signed(dot(a, b, c.into(), 16, [true; 2]))
        }),
        "dot2_u32_u16" => each!(|a: u32, b: u32, c: u32| -> u32 {
            clamp_unsigned(dot(a, b, c.into(), 16, [false; 2]))
        }),
        "dot4_i32_i8" => each!(|a: u32, b: u32, c: i32| -> i32 {
            clamp_signed(dot(a, b, c.into(), 8, [true; 2]))
        }),
        "dot4_u32_u8" => each!(|a: u32, b: u32, c: u32| -> u32 {
            clamp_unsigned(dot(a, b, c.into(), 8, [false; 2]))
        }),
        "dot8_i32_i4" => each!(|a: u32, b: u32, c: i32| -> i32 {
            clamp_signed(dot(a, b, c.into(), 4, [true; 2]))
        }),
        "dot8_u32_u4" => each!(|a: u32, b: u32, c: u32| -> u32 {
            clamp_unsigned(dot(a, b, c.into(), 4, [false; 2]))
        }),
        "dot4_i32_iu8" => each!(|a: u32, b: u32, c: i32, d: u32| -> i32 {
            clamp_signed(dot(a, b, c.into(), 8, [d & 1 != 0, d & 2 != 0]))
        }),
        "dot8_i32_iu4" => each!(|a: u32, b: u32, c: i32, d: u32| -> i32 {
            clamp_signed(dot(a, b, c.into(), 4, [d & 1 != 0, d & 2 != 0]))
        }),
        _ => return None,
    })
}
