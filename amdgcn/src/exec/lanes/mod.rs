//! Thirty-two lanes of 32 bits as one value, in each of the host's instruction sets.
//!
//! Meanings are written once against [`Lanes`]. Every implementation gives the same bits, except
//! for which payload survives when several NaNs meet.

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

mod avx2;
mod avx512;
mod portable;

use std::ops::{Add, BitAnd, BitOr, BitXor, Sub};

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
    /// How many lanes one of the host's registers holds.
    const GROUP: usize;

    fn splat(value: u32) -> Self;
    fn load(row: &Row) -> Self;
    fn row(self) -> Row;
    /// A comparison's result, from a bit for each lane.
    fn from_bits(bits: u32) -> Self;
    /// A bit for each lane of a comparison's result.
    fn bits(self) -> u32;
    fn select(self, yes: Self, no: Self) -> Self;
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

    fn mul(self, other: Self) -> Self;
    fn mul_wide(self, other: Self) -> Wide<Self>;
    fn shl(self, amount: Self) -> Self;
    fn shr(self, amount: Self) -> Self;
    fn sar(self, amount: Self) -> Self;
    fn min_signed(self, other: Self) -> Self;
    fn max_signed(self, other: Self) -> Self;
    fn min_unsigned(self, other: Self) -> Self;
    fn max_unsigned(self, other: Self) -> Self;
    fn eq(self, other: Self) -> Self;
    fn gt_signed(self, other: Self) -> Self;

    fn fadd(self, other: Self) -> Self;
    fn fsub(self, other: Self) -> Self;
    fn fmul(self, other: Self) -> Self;
    fn fma(self, factor: Self, addend: Self) -> Self;
    fn feq(self, other: Self) -> Self;
    fn flt(self, other: Self) -> Self;
    fn fle(self, other: Self) -> Self;
    fn funordered(self, other: Self) -> Self;
    /// f32 from the f16 in the low half.
    fn widen_f16(self) -> Self;
    /// The nearest f16, with a zero high half.
    fn narrow_f16(self) -> Self;

    fn dadd(a: Wide<Self>, b: Wide<Self>) -> Wide<Self>;
    fn dmul(a: Wide<Self>, b: Wide<Self>) -> Wide<Self>;
    fn dfma(a: Wide<Self>, b: Wide<Self>, c: Wide<Self>) -> Wide<Self>;

    #[inline(always)]
    fn not(self) -> Self {
        self ^ Self::splat(!0)
    }

    #[inline(always)]
    fn masked(self, mask: u32) -> Self {
        self & Self::splat(mask)
    }

    #[inline(always)]
    fn le_unsigned(self, other: Self) -> Self {
        self.min_unsigned(other).eq(self)
    }

    #[inline(always)]
    fn lt_unsigned(self, other: Self) -> Self {
        other.le_unsigned(self).not()
    }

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
