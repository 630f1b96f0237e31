//! Lanes as a plain array: the path for any x86-64, and the reference for the others.
//!
//! Nothing here is inlined, which keeps this copy of every handler small and quick to compile.

use std::array::from_fn;
use std::ops::{Add, BitAnd, BitOr, BitXor, Sub};

use super::looped::each_wide;
use super::{Host, Lanes, Row, Wide};
use crate::value::float::{F16, Rounding, widen_f16};
use crate::value::nan::FirstNan;

#[derive(Clone, Copy)]
pub(crate) struct Portable([u32; 32]);

/// Methods whose operands are combined lane by lane, after `$view` has been applied to each.
macro_rules! methods {
    ($view:expr; $($name:ident($first:ident $(, $other:ident)*) => $body:expr;)*) => {$(
        #[inline(never)]
        fn $name(self $(, $other: Self)*) -> Self {
            Self(from_fn(|i| {
                let ($first, $($other),*) = ($view(self.0[i]), $($view($other.0[i])),*);
                $body
            }))
        }
    )*};
}

macro_rules! operators {
    ($($trait:ident $name:ident $function:expr;)*) => {$(
        impl $trait for Portable {
            type Output = Self;
            methods! { u32::from; $name(a, b) => $function(a, b); }
        }
    )*};
}

operators! {
    Add add u32::wrapping_add;
    Sub sub u32::wrapping_sub;
    BitAnd bitand u32::bitand;
    BitOr bitor u32::bitor;
    BitXor bitxor u32::bitxor;
}

fn mask(condition: bool) -> u32 {
    u32::from(condition).wrapping_neg()
}

impl Lanes for Portable {
    looped_methods!();

    #[inline(never)]
    fn splat(value: u32) -> Self {
        Self([value; 32])
    }

    #[inline(never)]
    fn mul_wide(self, other: Self) -> Wide<Self> {
        let high = |i: usize| ((u64::from(self.0[i]) * u64::from(other.0[i])) >> 32) as u32;
        [self.mul(other), Self(from_fn(high))]
    }

    methods! {
        u32::from;
        select(mask, yes, no) => mask & yes | !mask & no;
        mul(a, b) => a.wrapping_mul(b);
        shl(a, b) => a.unbounded_shl(b);
        shr(a, b) => a.unbounded_shr(b);
        sar(a, b) => a.cast_signed().unbounded_shr(b) as u32;
        min_unsigned(a, b) => a.min(b);
        max_unsigned(a, b) => a.max(b);
        eq(a, b) => mask(a == b);
        widen_f16(a) => widen_f16(a).to_bits();
    }

    methods! {
        u32::cast_signed;
        dot_shorts(a, b) => ((a << 16 >> 16) * (b << 16 >> 16)).wrapping_add((a >> 16) * (b >> 16)) as u32;
        odd_bytes(a) => (a >> 8 & !0xffff | a << 16 >> 24 & 0xffff) as u32;
        min_signed(a, b) => a.min(b) as u32;
        max_signed(a, b) => a.max(b) as u32;
        gt_signed(a, b) => mask(a > b);
    }

    methods! {
        f32::from_bits;
        fadd(a, b) => (a + b).or_first_nan([a, b]).to_bits();
        fsub(a, b) => (a - b).to_bits();
        fmul(a, b) => (a * b).or_first_nan([a, b]).to_bits();
        fma(a, b, c) => a.mul_add(b, c).or_first_nan([a, b, c]).to_bits();
        feq(a, b) => mask(a == b);
        flt(a, b) => mask(a < b);
        fle(a, b) => mask(a <= b);
        funordered(a, b) => mask(a.is_nan() || b.is_nan());
        narrow_f16(a) => F16.narrow(a.into(), Rounding::Nearest) as u32;
    }

    #[inline(never)]
    fn dadd(a: Wide<Self>, b: Wide<Self>) -> Wide<Self> {
        each_wide([a, b], |[a, b]| (a + b).or_first_nan([a, b]).to_bits())
    }

    #[inline(never)]
    fn dmul(a: Wide<Self>, b: Wide<Self>) -> Wide<Self> {
        each_wide([a, b], |[a, b]| (a * b).or_first_nan([a, b]).to_bits())
    }

    #[inline(never)]
    fn dfma(a: Wide<Self>, b: Wide<Self>, c: Wide<Self>) -> Wide<Self> {
        each_wide([a, b, c], |[a, b, c]| a.mul_add(b, c).or_first_nan([a, b, c]).to_bits())
    }
}

impl Host for Portable {
    const GROUP: usize = 8;
    const IS_TUNED: bool = false;

    fn first(self) -> u32 {
        self.0[0]
    }

    #[inline(never)]
    fn permute(self, index: Self) -> Self {
        Self(index.0.map(|index| self.0[index as usize % 32]))
    }

    #[inline(never)]
    fn unzip(self, next: Self) -> [Self; 2] {
        [0, 1].map(|odd| Self(from_fn(|i| [&self, &next][i / 16].0[i % 16 * 2 + odd])))
    }

    #[inline(never)]
    fn zip(self, odd: Self) -> [Self; 2] {
        [0, 16].map(|start| Self(from_fn(|i| [&self, &odd][i % 2].0[start + i / 2])))
    }

    #[inline(never)]
    unsafe fn gather(self, host: *const u8) -> Self {
        // SAFETY: the caller's promise.
        Self(
            self.0
                .map(|offset| unsafe { host.add(offset as usize).cast::<u32>().read_unaligned() }),
        )
    }

    #[inline(never)]
    unsafe fn pick(self, host: *const u8, index: Self) -> Self {
        // SAFETY: the caller's promise.
        unsafe { Self(from_fn(|i| self.0[i & !7] + index.0[i] % 8 * 4)).gather(host) }
    }

    #[inline(never)]
    unsafe fn place(self, host: *mut u8, offsets: Self) {
        for (group, words) in self.0.as_chunks::<8>().0.iter().enumerate() {
            // SAFETY: the caller's promise.
            unsafe {
                host.add(offsets.0[8 * group] as usize).cast::<[u32; 8]>().write_unaligned(*words)
            }
        }
    }

    fn load(row: &Row) -> Self {
        Self(row.0)
    }

    fn row(self) -> Row {
        Row(self.0)
    }

    #[inline(never)]
    fn from_bits(bits: u32) -> Self {
        Self(from_fn(|i| mask(bits & 1 << i != 0)))
    }

    #[inline(never)]
    fn bits(self) -> u32 {
        self.0.iter().rev().fold(0, |bits, lane| bits << 1 | lane >> 31)
    }

    #[inline(never)]
    fn leaders(self) -> Self {
        Self(from_fn(|i| self.0[i & !7]))
    }
}
