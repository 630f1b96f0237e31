//! Comparisons. Swapping the sources and inverting the result leave only a few to compute.

use super::Meaning;
use super::step::{alu, general, lanes};
use crate::value::lanes::Lanes;
use crate::value::types::Type;

/// Orders integers, given how to find the lesser and the equal.
fn ordered(condition: &str, less: Meaning, equal: Meaning) -> Option<Meaning> {
    Some(match condition {
        "lt" => less,
        "gt" => less.swapped(),
        "ge" => less.inverted(),
        "le" => less.swapped().inverted(),
        "eq" => equal,
        "ne" | "lg" => equal.inverted(),
        _ => return None,
    })
}

/// `name` is a condition and a type, such as `lt_u32`.
pub(super) fn scalar(name: &str) -> Option<Meaning> {
    let (condition, kind) = name.split_once('_')?;
    let less = match kind {
        "i32" => alu!(LessSigned(i32, i32) -> bool),
        "u32" | "u64" => alu!(Less(u32, u32) -> bool),
        _ => return None,
    };
    let equal = match kind {
        "u64" => alu!(Equal(u64, u64) -> bool),
        _ => alu!(Equal(u32, u32) -> bool),
    };
    ordered(condition, less, equal)
}

pub(super) fn vector(name: &str) -> Option<Meaning> {
    let (condition, kind) = name.split_once('_')?;
    let never = general!(|_a: u32| -> bool { L::splat(0) });
    let signed = lanes!(|a: i32, b: i32| -> bool { b.gt_signed(a) });
    let unsigned = lanes!(|a: u32, b: u32| -> bool { a.lt_unsigned(b) });
    let equal = lanes!(|a: u32, b: u32| -> bool { a.eq(b) });
    let equal_wide = lanes!(|a: u64, b: u64| -> bool { a[0].eq(b[0]) & a[1].eq(b[1]) });
    match (condition, kind) {
        ("f", _) => Some(never),
        ("t" | "tru", _) => Some(never.inverted()),
        ("class", _) => class(kind),
        (_, "i32") => ordered(condition, signed, equal),
        (_, "u32") => ordered(condition, unsigned, equal),
        (_, "i16") => Some(ordered(condition, signed, equal)?.narrowed(&[Type::I16; 3])),
        (_, "u16") => Some(ordered(condition, unsigned, equal)?.narrowed(&[Type::U16; 3])),
        (_, "i64") => {
            let less = lanes!(|a: i64, b: i64| -> bool {
                b[1].gt_signed(a[1]) | a[1].eq(b[1]) & a[0].lt_unsigned(b[0])
            });
            ordered(condition, less, equal_wide.typed(&[Type::I64; 2], Type::Nothing))
        }
        (_, "u64") => {
            let less = lanes!(|a: u64, b: u64| -> bool {
                a[1].lt_unsigned(b[1]) | a[1].eq(b[1]) & a[0].lt_unsigned(b[0])
            });
            ordered(condition, less, equal_wide)
        }
        (_, "f16") => Some(float(condition, false)?.narrowed(&[Type::F16; 3])),
        _ => float(condition, kind == "f64"),
    }
}

fn float(condition: &str, wide: bool) -> Option<Meaning> {
    Some(match (condition, wide) {
        ("lt", false) => lanes!(|a: f32, b: f32| -> bool { a.flt(b) }),
        ("le", false) => lanes!(|a: f32, b: f32| -> bool { a.fle(b) }),
        ("eq", false) => lanes!(|a: f32, b: f32| -> bool { a.feq(b) }),
        ("lg", false) => general!(|a: f32, b: f32| -> bool { a.flt(b) | b.flt(a) }),
        ("u", false) => general!(|a: f32, b: f32| -> bool { a.funordered(b) }),
        ("lt", true) => lanes!(|a: f64, b: f64| -> bool { L::dlt(a, b) }),
        ("le", true) => general!(|a: f64, b: f64| -> bool { L::dle(a, b) }),
        ("eq", true) => general!(|a: f64, b: f64| -> bool { L::deq(a, b) }),
        ("lg", true) => general!(|a: f64, b: f64| -> bool { L::dlt(a, b) | L::dlt(b, a) }),
        ("u", true) => general!(|a: f64, b: f64| -> bool { (L::deq(a, a) & L::deq(b, b)).not() }),
        ("gt", _) => float("lt", wide)?.swapped(),
        ("ge", _) => float("le", wide)?.swapped(),
        ("o", _) => float("u", wide)?.inverted(),
        _ => float(condition.strip_prefix('n')?, wide)?.inverted(),
    })
}

/// Whether `classes` has the bit for a float whose highest word is `top`. `rest` has any other bits.
#[inline(always)]
fn in_class<L: Lanes>(top: L, rest: L, classes: L, mantissa: u32) -> L {
    let magnitude = top.masked(!0 >> 1) | rest.min_unsigned(L::splat(1));
    let infinity = !0 >> 1 >> mantissa << mantissa;
    let reaches = |bound: u32| magnitude.gt_signed(L::splat(bound - 1));
    // From 0 for a zero down to -3 for an infinity.
    let rank = reaches(1) + reaches(1 << mantissa) + reaches(infinity);
    let number = L::splat(0).gt_signed(top).select(L::splat(5) + rank, L::splat(6) - rank);
    let bit = reaches(infinity + 1).select(magnitude.shr(L::splat(mantissa - 1)).masked(1), number);
    classes.shr(bit).masked(1).eq(L::splat(1))
}

fn class(kind: &str) -> Option<Meaning> {
    Some(match kind {
        "f16" => {
            general!(|a: u32, b: u32| -> bool { in_class(a.shl(L::splat(16)), L::splat(0), b, 26) })
                .typed(&[Type::Raw16, Type::Low16], Type::Nothing)
        }
        "f32" => general!(|a: f32, b: u32| -> bool { in_class(a, L::splat(0), b, 23) })
            .typed(&[Type::Raw32, Type::B32], Type::Nothing),
        "f64" => general!(|a: f64, b: u32| -> bool { in_class(a[1], a[0], b, 20) })
            .typed(&[Type::Raw64, Type::B32], Type::Nothing),
        _ => return None,
    })
}
