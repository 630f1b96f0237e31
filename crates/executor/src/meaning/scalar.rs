//! The scalar unit's integer instructions. A `bool` is SCC.

use super::integer::{leading_signs, leading_zeros, trailing_zeros};
use super::step::{alu, scalar};
use super::{Meaning, compare};

/// A result, and whether it is not zero.
#[inline(always)]
fn tested<T: Default + PartialEq + Copy>(value: T) -> (T, bool) {
    (value, value != T::default())
}

/// The field that `control` describes, moved to the top, and how far to shift it back.
#[inline(always)]
fn field(value: u64, control: u32, bits: u32) -> (u64, u32) {
    let spare = 64 - (control >> 16 & 0x7f).min(bits);
    (value.unbounded_shl(spare), spare)
}

/// A bit in each group of four that has any.
fn quads(value: u64) -> u64 {
    (value | value >> 1 | value >> 2 | value >> 3) & 0x1111_1111_1111_1111
}

fn quad_mask(value: u64) -> u64 {
    (0..16).map(|quad| (quads(value) >> (4 * quad) & 1) << quad).sum()
}

#[inline(always)]
fn shifted_sum(a: u32, b: u32, shift: u32) -> (u32, bool) {
    let sum = (u64::from(a) << shift) + u64::from(b);
    (sum as u32, sum >> 32 != 0)
}

/// Instructions that have a 32-bit and a 64-bit form.
macro_rules! sized {
    ($name:expr, $t:ident) => {
        match $name {
            "mov" => alu!(Move($t) -> $t),
            "cselect" => alu!(Select($t, $t, bool) -> $t),
            "not" => alu!(Not($t) -> ($t, bool)),
            "and" => alu!(And($t, $t) -> ($t, bool)),
            "or" => alu!(Or($t, $t) -> ($t, bool)),
            "xor" => alu!(Xor($t, $t) -> ($t, bool)),
            "andn2" => alu!(AndNot($t, $t) -> ($t, bool)),
            "orn2" => alu!(OrNot($t, $t) -> ($t, bool)),
            "nand" => scalar!(|a: $t, b: $t| -> ($t, bool) { tested(!(a & b)) }),
            "nor" => scalar!(|a: $t, b: $t| -> ($t, bool) { tested(!(a | b)) }),
            "xnor" => alu!(XorNot($t, $t) -> ($t, bool)),
            "lshl" => alu!(ShiftLeft($t, u32) -> ($t, bool)),
            "lshr" => alu!(ShiftRight($t, u32) -> ($t, bool)),
            "bfm" => scalar!(|a: u32, b: u32| -> $t { (!$t::MAX.wrapping_shl(a)).wrapping_shl(b) }),
            "brev" => scalar!(|a: $t| -> $t { a.reverse_bits() }),
            "bcnt0_i32" => scalar!(|a: $t| -> (u32, bool) { tested(a.count_zeros()) }),
            "bcnt1_i32" => alu!(CountOnes($t) -> (u32, bool)),
            "ff0_i32" => scalar!(|a: $t| -> u32 { trailing_zeros((!a).into()) }),
            "ff1_i32" => scalar!(|a: $t| -> u32 { trailing_zeros(a.into()) }),
            "flbit_i32" => scalar!(|a: $t| -> u32 { leading_zeros(a.into(), $t::BITS) }),
            "bitset0" => scalar!(|a: u32, old: $t| -> $t { old & !$t::wrapping_shl(1, a) }),
            "bitset1" => scalar!(|a: u32, old: $t| -> $t { old | $t::wrapping_shl(1, a) }),
            "bitcmp0" => scalar!(|a: $t, b: u32| -> bool { a.wrapping_shr(b) & 1 == 0 }),
            "bitcmp1" => scalar!(|a: $t, b: u32| -> bool { a.wrapping_shr(b) & 1 != 0 }),
            "wqm" => scalar!(|a: $t| -> ($t, bool) { tested((quads(a.into()) * 15) as $t) }),
            "quadmask" => scalar!(|a: $t| -> ($t, bool) { tested(quad_mask(a.into()) as $t) }),
            // A step of `s_getreg_b32`: the bits SCC, EXECZ and VCCZ.
            "status" => scalar!(|scc: u32, exec: $t, vcc: $t| -> u32 {
                scc | u32::from(exec == 0) << 9 | u32::from(vcc == 0) << 10
            }),
            // Steps of `vccz` and `execz` as sources, and of block accesses.
            "is_zero" => scalar!(|a: $t| -> u64 { (a == 0).into() }),
            "if_bit" => scalar!(|a: $t, bits: u32, bit: u32| -> $t { a * (bits >> bit & 1) as $t }),
            "andn1" => sized::<$t>("andn2")?.swapped(),
            "orn1" => sized::<$t>("orn2")?.swapped(),
            _ => return None,
        }
    };
}

fn sized<T>(name: &str) -> Option<Meaning> {
    Some(if size_of::<T>() == 4 { sized!(name, u32) } else { sized!(name, u64) })
}

/// The meaning of a scalar instruction, by its canonical name.
pub(crate) fn scalar(name: &str) -> Option<Meaning> {
    Some(match name {
        "add_u32" => alu!(Add(u32, u32) -> (u32, bool)),
        "sub_u32" => alu!(Sub(u32, u32) -> (u32, bool)),
        "add_i32" => alu!(AddSigned(i32, i32) -> (i32, bool)),
        "sub_i32" => alu!(SubSigned(i32, i32) -> (i32, bool)),
        "addc_u32" => alu!(AddCarry(u32, u32, bool) -> (u32, bool)),
        "subb_u32" => alu!(SubBorrow(u32, u32, bool) -> (u32, bool)),
        "min_i32" => alu!(MinSigned(i32, i32) -> (i32, bool)),
        "min_u32" => alu!(Min(u32, u32) -> (u32, bool)),
        "max_i32" => alu!(MaxSigned(i32, i32) -> (i32, bool)),
        "max_u32" => alu!(Max(u32, u32) -> (u32, bool)),
        "max_i32_or_equal" => scalar("max_i32")?.swapped().inverted(),
        "max_u32_or_equal" => scalar("max_u32")?.swapped().inverted(),
        "mul_i32" => alu!(Multiply(u32, u32) -> u32),
        "add_u64" => alu!(Add(u64, u64) -> u64),
        "sub_u64" => alu!(Sub(u64, u64) -> u64),
        "mul_u64" => alu!(Multiply(u64, u64) -> u64),
        "mul_hi_u32" => alu!(MultiplyHigh(u32, u32) -> u32),
        "mul_hi_i32" => alu!(MultiplyHighSigned(i32, i32) -> i32),
        "abs_i32" => scalar!(|a: i32| -> (i32, bool) { tested(a.wrapping_abs()) }),
        "absdiff_i32" => {
            scalar!(|a: i32, b: i32| -> (i32, bool) { tested(a.wrapping_sub(b).wrapping_abs()) })
        }
        "ashr_i32" => alu!(ShiftRightSigned(i32, u32) -> (i32, bool)),
        "ashr_i64" => alu!(ShiftRightSigned(i64, u32) -> (i64, bool)),
        "lshl1_add_u32" => scalar!(|a: u32, b: u32| -> (u32, bool) { shifted_sum(a, b, 1) }),
        "lshl2_add_u32" => scalar!(|a: u32, b: u32| -> (u32, bool) { shifted_sum(a, b, 2) }),
        "lshl3_add_u32" => scalar!(|a: u32, b: u32| -> (u32, bool) { shifted_sum(a, b, 3) }),
        "lshl4_add_u32" => scalar!(|a: u32, b: u32| -> (u32, bool) { shifted_sum(a, b, 4) }),
        "bfe_u32" => scalar!(|a: u32, b: u32| -> (u32, bool) {
            let (top, spare) = field(a.wrapping_shr(b).into(), b, 32);
            tested(top.unbounded_shr(spare) as u32)
        }),
        "bfe_i32" => scalar!(|a: i32, b: u32| -> (i32, bool) {
            let (top, spare) = field(a.wrapping_shr(b) as u64, b, 32);
            tested(top.cast_signed().unbounded_shr(spare) as i32)
        }),
        "bfe_u64" => scalar!(|a: u64, b: u32| -> (u64, bool) {
            let (top, spare) = field(a.wrapping_shr(b), b, 64);
            tested(top.unbounded_shr(spare))
        }),
        "bfe_i64" => scalar!(|a: i64, b: u32| -> (i64, bool) {
            let (top, spare) = field(a.wrapping_shr(b) as u64, b, 64);
            tested(top.cast_signed().unbounded_shr(spare))
        }),
        "sext_i32_i8" => scalar!(|a: i32| -> i32 { (a as i8).into() }),
        "sext_i32_i16" => scalar!(|a: i32| -> i32 { (a as i16).into() }),
        "flbit_i32" => scalar!(|a: i32| -> u32 { leading_signs(a.into(), 32) }),
        "flbit_i32_i64" => scalar!(|a: i64| -> u32 { leading_signs(a, 64) }),
        "pack_ll_b32_b16" => scalar!(|a: u32, b: u32| -> u32 { a & 0xffff | b << 16 }),
        "pack_lh_b32_b16" => scalar!(|a: u32, b: u32| -> u32 { a & 0xffff | b & !0xffff }),
        "pack_hl_b32_b16" => scalar!(|a: u32, b: u32| -> u32 { a >> 16 | b << 16 }),
        "pack_hh_b32_b16" => scalar!(|a: u32, b: u32| -> u32 { a >> 16 | b & !0xffff }),
        "bitreplicate_b64_b32" => scalar!(|a: u32| -> u64 {
            (0..32).map(|bit| (u64::from(a >> bit & 1) * 3) << (2 * bit)).sum()
        }),
        // The steps of other instructions: they leave SCC alone.
        "mask" => alu!(And(u32, u32) -> u32),
        "extract" => {
            scalar!(|a: u32, mask: u32, shift: u32| -> u32 { (a & mask).wrapping_shr(shift) })
        }
        "insert" => scalar!(|a: u32, old: u32, mask: u32| -> u32 { a & mask | old & !mask }),
        _ => match (name.strip_prefix("cmp_"), name.rsplit_once('_')?) {
            (Some(comparison), _) => compare::scalar(comparison)?,
            (_, (stem, "b32")) => sized::<u32>(stem)?,
            (_, (stem, "b64")) => sized::<u64>(stem)?,
            _ => return None,
        },
    })
}
