//! Floats in lanes, for meanings that are the same in f32 and in f64.

use super::lanes::{Lanes, Wide};

const SIGN: u32 = 1 << 31;

/// An f64 in each lane if it is `WIDE`, or else an f32 as the high word.
#[derive(Clone, Copy)]
pub(crate) struct Real<L, const WIDE: bool>(pub(crate) Wide<L>);

/// Whether the exponent field of a float's highest word lies outside these bounds.
#[inline(always)]
pub(crate) fn outside<L: Lanes>(top: L, mantissa: u32, [least, most]: [u32; 2]) -> L {
    let magnitude = top.masked(!SIGN) - L::splat(least << mantissa);
    magnitude.le_unsigned(L::splat(((most + 1 - least) << mantissa) - 1)).not()
}

#[inline(always)]
pub(crate) fn single<L: Lanes>(a: L) -> Real<L, false> {
    Real([a; 2])
}

#[inline(always)]
pub(crate) fn double<L: Lanes>(a: Wide<L>) -> Real<L, true> {
    Real(a)
}

/// The same f64 in every lane.
#[inline(always)]
pub(crate) fn splat_f64<L: Lanes>(value: f64) -> Wide<L> {
    [L::splat(value.to_bits() as u32), L::splat((value.to_bits() >> 32) as u32)]
}

impl<L: Lanes, const WIDE: bool> Real<L, WIDE> {
    /// How many bits of the mantissa lie in the high word.
    const MANTISSA: u32 = if WIDE { 20 } else { 23 };
    pub(crate) const DIGITS: i32 = if WIDE { 53 } else { 24 };
    pub(crate) const BIAS: i32 = if WIDE { 1023 } else { 127 };
    const INFINITY: u32 = (2 * Self::BIAS as u32 + 1) << Self::MANTISSA;
    const QUIET: u32 = 1 << (Self::MANTISSA - 1);

    #[inline(always)]
    fn of_top(top: L) -> Self {
        Self([L::splat(0), top])
    }

    #[inline(always)]
    pub(crate) fn zero() -> Self {
        Self::of_top(L::splat(0))
    }

    #[inline(always)]
    pub(crate) fn infinity() -> Self {
        Self::of_top(L::splat(Self::INFINITY))
    }

    /// The quiet one with no payload.
    #[inline(always)]
    pub(crate) fn nan(negative: bool) -> Self {
        Self::of_top(L::splat(Self::INFINITY | Self::QUIET | u32::from(negative) << 31))
    }

    /// `2^exponent`, which must be a normal number.
    #[inline(always)]
    pub(crate) fn power(exponent: L) -> Self {
        Self::of_top((exponent + L::splat(Self::BIAS as u32)).shl(L::splat(Self::MANTISSA)))
    }

    #[inline(always)]
    pub(crate) fn top(self) -> L {
        self.0[1]
    }

    /// With its bias.
    #[inline(always)]
    pub(crate) fn exponent(self) -> L {
        self.abs().top().shr(L::splat(Self::MANTISSA))
    }

    #[inline(always)]
    pub(crate) fn has_exponent_outside(self, bounds: [u32; 2]) -> L {
        outside(self.top(), Self::MANTISSA, bounds)
    }

    #[inline(always)]
    pub(crate) fn abs(self) -> Self {
        Self([self.0[0], self.top().masked(!SIGN)])
    }

    #[inline(always)]
    pub(crate) fn with_sign_of(self, word: L) -> Self {
        Self([self.0[0], self.top() ^ (self.top() ^ word).masked(SIGN)])
    }

    /// For a NaN.
    #[inline(always)]
    pub(crate) fn quiet(self) -> Self {
        Self([self.0[0], self.top() | L::splat(Self::QUIET)])
    }

    /// `other` in these `lanes`, and itself in the rest.
    #[inline(always)]
    pub(crate) fn unless(self, lanes: L, other: Self) -> Self {
        Self([lanes.select(other.0[0], self.0[0]), lanes.select(other.top(), self.top())])
    }

    #[inline(always)]
    pub(crate) fn mul(self, other: Self) -> Self {
        Self(if WIDE { L::dmul(self.0, other.0) } else { [self.top().fmul(other.top()); 2] })
    }

    #[inline(always)]
    pub(crate) fn eq(self, other: Self) -> L {
        if WIDE { L::deq(self.0, other.0) } else { self.top().feq(other.top()) }
    }

    #[inline(always)]
    pub(crate) fn lt(self, other: Self) -> L {
        if WIDE { L::dlt(self.0, other.0) } else { self.top().flt(other.top()) }
    }

    #[inline(always)]
    pub(crate) fn is_nan(self) -> L {
        if WIDE { self.eq(self).not() } else { self.top().funordered(self.top()) }
    }

    /// `frexp` of a normal number, and the lanes that hold something else.
    #[inline(always)]
    pub(crate) fn frexp_of_normal(self) -> (Self, L, L) {
        let half = L::splat(Self::BIAS as u32 - 1);
        let top = self.top().masked(!Self::INFINITY) | half.shl(L::splat(Self::MANTISSA));
        let others = self.has_exponent_outside([1, 2 * Self::BIAS as u32]);
        (Self([self.0[0], top]), self.exponent() - half, others)
    }

    /// A mantissa in [0.5, 1) and its exponent. Zeros, infinities and NaNs stay, with exponent 0.
    #[inline(always)]
    pub(crate) fn frexp(self) -> (Self, L) {
        let scale = self.exponent().eq(L::splat(0)).masked(64);
        let (mantissa, exponent, others) = self.mul(Self::power(scale)).frexp_of_normal();
        (mantissa.unless(others, self), (exponent - scale) & others.not())
    }
}
