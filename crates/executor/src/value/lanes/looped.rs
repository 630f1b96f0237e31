//! Loops over lanes, which are vectorised for whichever instruction set they are inlined into.

#![allow(clippy::needless_range_loop, reason = "the array methods take far longer to compile")]

use super::{Host, Row, Wide};

#[inline(always)]
pub(super) fn each<L: Host, const N: usize>(operands: [L; N], body: impl Fn([u32; N]) -> u32) -> L {
    let (mut rows, mut result) = ([Row::default(); N], Row::default());
    for index in 0..N {
        rows[index] = operands[index].row();
    }
    for lane in 0..32 {
        let mut values = [0; N];
        for index in 0..N {
            values[index] = rows[index].0[lane];
        }
        result.0[lane] = body(values);
    }
    L::load(&result)
}

#[inline(always)]
pub(super) fn each_wide<L: Host, const N: usize>(
    operands: [Wide<L>; N],
    body: impl Fn([f64; N]) -> u64,
) -> Wide<L> {
    let (mut rows, mut results) = ([[Row::default(); 2]; N], [Row::default(); 2]);
    for index in 0..N {
        rows[index] = [operands[index][0].row(), operands[index][1].row()];
    }
    for lane in 0..32 {
        let mut values = [0.0; N];
        for index in 0..N {
            let [low, high] = &rows[index];
            values[index] = f64::from_bits(u64::from(high.0[lane]) << 32 | u64::from(low.0[lane]));
        }
        let value = body(values);
        (results[0].0[lane], results[1].0[lane]) = (value as u32, (value >> 32) as u32);
    }
    [L::load(&results[0]), L::load(&results[1])]
}

#[inline(always)]
pub(super) fn single(bits: u32) -> f32 {
    f32::from_bits(bits)
}

#[inline(always)]
pub(super) fn all(condition: bool) -> u64 {
    u64::from(condition).wrapping_neg()
}

#[inline(always)]
pub(super) fn truncate(value: f32) -> u32 {
    let end = (1u32 << 31) as f32;
    // SAFETY: the value is in range.
    unsafe { if value.abs() < end { value } else { -end }.to_int_unchecked::<i32>() as u32 }
}
