//! Loops over lanes, which are vectorised for whichever instruction set they are inlined into.

use super::{Host, Row, Wide};

#[inline(always)]
pub(super) fn each<L: Host, const N: usize>(operands: [L; N], body: impl Fn([u32; N]) -> u32) -> L {
    let (rows, mut result) = (operands.map(L::row), Row::default());
    for (lane, result) in result.0.iter_mut().enumerate() {
        *result = body(std::array::from_fn(|index| rows[index].0[lane]));
    }
    L::load(&result)
}

#[inline(always)]
pub(super) fn each_wide<L: Host, const N: usize>(
    operands: [Wide<L>; N],
    body: impl Fn([f64; N]) -> u64,
) -> Wide<L> {
    let (rows, mut results) = (operands.map(|words| words.map(L::row)), [Row::default(); 2]);
    for lane in 0..32 {
        let value = body(std::array::from_fn(|index| {
            let [low, high] = &rows[index];
            f64::from_bits(u64::from(high.0[lane]) << 32 | u64::from(low.0[lane]))
        }));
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
