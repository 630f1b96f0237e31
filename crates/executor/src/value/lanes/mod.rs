//! Thirty-two lanes of 32 bits as one value, in each of the host's instruction sets.
//!
//! Meanings are written once against [`Lanes`]. Every implementation gives the same bits.

/// Methods whose operands are combined register by register, through the including module's `each`.
macro_rules! registerwise {
    ($($name:ident($first:ident $(, $other:ident)*) => $body:expr;)*) => {$(
        #[inline(always)]
        fn $name(self $(, $other: Self)*) -> Self {
            Self(each!(|i| {
                let ($first, $($other),*) = (self.0[i], $($other.0[i]),*);
                $body
            }))
        }
    )*};
}

macro_rules! operators {
    ($lanes:ty; $($trait:ident $name:ident $intrinsic:ident;)*) => {$(
        impl $trait for $lanes {
            type Output = Self;
            registerwise! { $name(a, b) => $intrinsic(a, b); }
        }
    )*};
}

/// Methods that the compiler vectorises from their definition on one lane.
macro_rules! looped_methods {
    () => {
        looped_methods! {
            fdiv(self, b: Self) -> Self { each([self, b], |[a, b]| (single(a) / single(b)).to_bits()) }
            fsqrt(self) -> Self { each([self], |[a]| single(a).sqrt().to_bits()) }
            signed_to_f32(self) -> Self { each([self], |[a]| (a as i32 as f32).to_bits()) }
            f32_to_signed(self) -> Self { each([self], |[a]| truncate(single(a))) }
            fround(self, rounding: Rounding) -> Self {
                rounded!(rounding, f32, |round| each([self], |[a]| round(single(a)).to_bits()))
            }
            widen_f32(self) -> Wide<Self> {
                each_wide([[self; 2]], |[a]| f64::from(single(a.to_bits() as u32)).to_bits())
            }
            narrow_f64(a: Wide<Self>) -> Self { each_wide([a], |[a]| (a as f32).to_bits().into())[0] }
            ddiv(a: Wide<Self>, b: Wide<Self>) -> Wide<Self> { each_wide([a, b], |[a, b]| (a / b).to_bits()) }
            dsqrt(a: Wide<Self>) -> Wide<Self> { each_wide([a], |[a]| a.sqrt().to_bits()) }
            dround(a: Wide<Self>, rounding: Rounding) -> Wide<Self> {
                rounded!(rounding, f64, |round| each_wide([a], |[a]| round(a).to_bits()))
            }
            deq(a: Wide<Self>, b: Wide<Self>) -> Self { each_wide([a, b], |[a, b]| all(a == b))[0] }
            dlt(a: Wide<Self>, b: Wide<Self>) -> Self { each_wide([a, b], |[a, b]| all(a < b))[0] }
            dle(a: Wide<Self>, b: Wide<Self>) -> Self { each_wide([a, b], |[a, b]| all(a <= b))[0] }
        }
    };
    ($($name:ident $parameters:tt -> $result:ty { $body:expr })*) => {$(
        #[inline(always)]
        fn $name $parameters -> $result {
            #[allow(unused_imports)]
            use super::looped::*;
            $body
        }
    )*};
}

macro_rules! rounded {
    ($rounding:expr, $t:ident, |$round:ident| $body:expr) => {
        rounded!($rounding, $t, $round, $body; Nearest round_ties_even, Up ceil, Down floor, Zero trunc)
    };
    ($rounding:expr, $t:ident, $round:ident, $body:expr; $($direction:ident $method:ident),*) => {
        match $rounding {$(
            Rounding::$direction => {
                // Without SSE4.1 these are library calls, which leave a signalling NaN as it is.
                let $round = |x: $t| if x.is_nan() { x + x } else { x.$method() };
                $body
            }
        )*}
    };
}

mod avx2;
mod avx512;
mod looped;
mod portable;

use std::ops::{Add, BitAnd, BitOr, BitXor, Sub};

use super::float::Rounding;

pub(crate) use avx2::Avx2;
pub(crate) use avx512::Avx512;
pub(crate) use portable::Portable;

/// One register of half a wave64, or of a whole wave32.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[repr(C, align(64))]
pub(crate) struct Row(pub(crate) [u32; 32]);

impl Row {
    /// `step × (lane % period)` in each lane.
    pub(crate) const fn ramp(step: u32, period: u32) -> Self {
        let (mut row, mut lane) = ([0; 32], 0);
        while lane < 32 {
            row[lane] = lane as u32 % period * step;
            lane += 1;
        }
        Self(row)
    }
}

/// The low and high words of 64-bit values.
pub(crate) type Wide<L> = [L; 2];

/// The sums, and the carries as a comparison's result.
#[inline(always)]
pub(crate) fn carrying_add<L: Lanes>(a: L, b: L) -> (L, L) {
    let sum = a + b;
    (sum, sum.lt_unsigned(a))
}

#[inline(always)]
pub(crate) fn wide_add<L: Lanes>(a: Wide<L>, b: Wide<L>) -> Wide<L> {
    let (low, carry) = carrying_add(a[0], b[0]);
    [low, a[1] + b[1] - carry]
}

#[inline(always)]
pub(crate) fn without_denormals<L: Lanes>(a: L) -> L {
    a.masked(0x7f80_0000).eq(L::splat(0)).select(a.masked(1 << 31), a)
}

/// Comparisons give all ones or zero in each lane, which is what `select` takes. Shifts by 32 or
/// more shift everything out. Methods that start with `f` see f32, those with `d` f64.
pub(crate) trait Lanes:
    Copy
    + Add<Output = Self>
    + Sub<Output = Self>
    + BitAnd<Output = Self>
    + BitOr<Output = Self>
    + BitXor<Output = Self>
{
    fn splat(value: u32) -> Self;
    fn select(self, yes: Self, no: Self) -> Self;
    fn mul(self, other: Self) -> Self;
    fn mul_wide(self, other: Self) -> Wide<Self>;
    fn shl(self, amount: Self) -> Self;
    fn shr(self, amount: Self) -> Self;
    fn sar(self, amount: Self) -> Self;
    /// The sum of the products of the two shorts in each, which have signs.
    fn dot_shorts(self, other: Self) -> Self;
    /// The high byte of each short, extended by its sign.
    fn odd_bytes(self) -> Self;
    fn min_signed(self, other: Self) -> Self;
    fn max_signed(self, other: Self) -> Self;
    fn min_unsigned(self, other: Self) -> Self;
    fn max_unsigned(self, other: Self) -> Self;
    fn eq(self, other: Self) -> Self;
    fn gt_signed(self, other: Self) -> Self;

    fn fadd(self, other: Self) -> Self;
    fn fsub(self, other: Self) -> Self;
    fn fmul(self, other: Self) -> Self;
    fn fdiv(self, other: Self) -> Self;
    fn fsqrt(self) -> Self;
    fn fround(self, rounding: Rounding) -> Self;
    fn fma(self, factor: Self, addend: Self) -> Self;
    fn feq(self, other: Self) -> Self;
    fn flt(self, other: Self) -> Self;
    fn fle(self, other: Self) -> Self;
    fn funordered(self, other: Self) -> Self;
    fn signed_to_f32(self) -> Self;
    /// Rounds towards zero. What is out of range gives `i32::MIN`.
    fn f32_to_signed(self) -> Self;
    /// f32 from the f16 in the low half.
    fn widen_f16(self) -> Self;
    /// The nearest f16, with a zero high half.
    fn narrow_f16(self) -> Self;

    fn widen_f32(self) -> Wide<Self>;
    fn narrow_f64(a: Wide<Self>) -> Self;
    fn dadd(a: Wide<Self>, b: Wide<Self>) -> Wide<Self>;
    fn dmul(a: Wide<Self>, b: Wide<Self>) -> Wide<Self>;
    fn ddiv(a: Wide<Self>, b: Wide<Self>) -> Wide<Self>;
    fn dsqrt(a: Wide<Self>) -> Wide<Self>;
    fn dround(a: Wide<Self>, rounding: Rounding) -> Wide<Self>;
    fn deq(a: Wide<Self>, b: Wide<Self>) -> Self;
    fn dlt(a: Wide<Self>, b: Wide<Self>) -> Self;
    fn dle(a: Wide<Self>, b: Wide<Self>) -> Self;
    fn dfma(a: Wide<Self>, b: Wide<Self>, c: Wide<Self>) -> Wide<Self>;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self::splat(!0)
    }

    #[inline(always)]
    fn masked(self, mask: u32) -> Self {
        self & Self::splat(mask)
    }

    /// Zero of the same sign in place of a denormal f32.
    #[inline(always)]
    fn flushed(self) -> Self {
        without_denormals(self)
    }

    #[inline(always)]
    fn le_unsigned(self, other: Self) -> Self {
        self.min_unsigned(other).eq(self)
    }

    #[inline(always)]
    fn lt_unsigned(self, other: Self) -> Self {
        other.le_unsigned(self).not()
    }
}

/// Lanes that hold values, unlike those through which a meaning is compiled.
pub(crate) trait Host: Lanes {
    /// How many lanes one of the host's registers holds.
    const GROUP: usize;
    /// Whether it is for a CPU that code is compiled for.
    const IS_TUNED: bool = true;

    fn load(row: &Row) -> Self;
    fn row(self) -> Row;
    /// A comparison's result, from a bit for each lane.
    fn from_bits(bits: u32) -> Self;
    /// A bit for each lane of a comparison's result.
    fn bits(self) -> u32;
    /// In each lane, the value of the first lane in its group.
    fn leaders(self) -> Self;
    fn first(self) -> u32;
    /// In each lane, the lane that the low five bits of `index` name.
    fn permute(self, index: Self) -> Self;
    /// The even and the odd words of 64.
    fn unzip(self, next: Self) -> [Self; 2];
    /// The reverse of `unzip`.
    fn zip(self, odd: Self) -> [Self; 2];

    /// The words at `host` plus each lane's offset, which must be readable and below 2 GiB.
    unsafe fn gather(self, host: *const u8) -> Self;
    /// For each group, picks by `index` among the `GROUP` words at `host` plus its leader's offset.
    /// All of those words must be readable.
    unsafe fn pick(self, host: *const u8, index: Self) -> Self;
    /// Writes each group to `host` plus its leader in `offsets`, where it must be writable.
    unsafe fn place(self, host: *mut u8, offsets: Self);

    /// Reads 128 bytes, which need not be aligned.
    #[inline(always)]
    unsafe fn read(host: *const u8) -> Self {
        // SAFETY: the caller's promise.
        unsafe { host.cast::<Self>().read_unaligned() }
    }

    /// Writes 128 bytes, which need not be aligned.
    #[inline(always)]
    unsafe fn write(self, host: *mut u8) {
        // SAFETY: the caller's promise.
        unsafe { host.cast::<Self>().write_unaligned(self) }
    }

    /// Writes the lanes whose bit is set in `exec`.
    #[inline(always)]
    fn store(self, row: &mut Row, exec: u32) {
        if exec == !0 {
            *row = self.row();
        } else {
            *row = Self::from_bits(exec).select(self, Self::load(row)).row();
        }
    }
}
