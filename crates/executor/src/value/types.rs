//! The types that meanings take and give, and how each lies in registers.

use super::lanes::{Lanes, Wide};
use super::mode::Mode;

/// What an instruction makes of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    Nothing,
    B32,
    U64,
    I64,
    F32,
    F64,
    /// Floats that take `neg` and `abs`, and are never flushed. The closure sees `f32` or `f64`.
    Raw32,
    Raw64,
    /// An f16's bits, which the closure sees in the low half of a `u32`.
    Raw16,
    /// Two f16, or two bf16, which the closure sees as a `u32`.
    Pair16,
    /// An f16, which the closure sees as an `f32`.
    F16,
    /// 16-bit integers, which the closure sees extended.
    U16,
    I16,
    /// A 16-bit integer whose extension would make no difference.
    Low16,
    /// The amount of a 16-bit shift.
    Shift16,
    /// A bit for each lane in scalar registers, or SCC.
    Bit,
    /// Not an operand of the instruction: the wave's mode.
    Mode,
}

impl Type {
    pub(crate) const fn is_wide(self) -> bool {
        matches!(self, Self::U64 | Self::I64 | Self::F64 | Self::Raw64)
    }

    /// How many registers it takes.
    pub(crate) fn words(self) -> u16 {
        u16::from(self != Self::Nothing) + u16::from(self.is_wide())
    }

    pub(crate) fn is_narrow(self) -> bool {
        matches!(
            self,
            Self::Raw16 | Self::F16 | Self::U16 | Self::I16 | Self::Low16 | Self::Shift16
        )
    }
}

/// What a meaning's closure takes and gives.
pub(crate) struct Shape {
    pub(crate) sources: &'static [Type],
    pub(crate) result: Type,
    pub(crate) flag: bool,
    /// Whether it is a shortcut, which also says for which lanes it does not hold.
    pub(crate) guarded: bool,
}

/// An operation's sources.
pub(crate) trait Operands<L> {
    /// Only a word that is `signed` can have had its sign changed.
    fn word(&self, index: usize, word: usize, signed: bool) -> L;
    fn bits(&self, index: usize) -> L;
}

/// The result of a shortcut: a value, and the lanes in which it may be wrong.
pub(crate) struct Usually<T>(T);

pub(crate) trait Input {
    const TYPE: Type;
    /// The values of 32 lanes.
    type Lanes<L: Lanes>;

    fn from_bits(bits: u64) -> Self;
    fn read<L: Lanes>(operands: &impl Operands<L>, index: usize) -> Self::Lanes<L>;
}

pub(crate) trait Output {
    const TYPE: Type;
    const FLAG: bool = false;
    const GUARDED: bool = false;
    /// The values of 32 lanes.
    type Lanes<L: Lanes>;

    fn into_bits(self) -> (u64, bool);
    /// The low words, the high words, the flags and the unusual lanes. What the type lacks has any value.
    fn spread<L: Lanes>(lanes: Self::Lanes<L>) -> [L; 4];
}

macro_rules! values {
    ($($type:ty: $kind:ident, $lanes:ty, $from:expr, $into:expr, |$o:ident, $i:ident| $read:expr, |$v:ident| $spread:expr;)*) => {$(
        impl Input for $type {
            const TYPE: Type = Type::$kind;
            type Lanes<L: Lanes> = $lanes;

            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                $from(bits as _)
            }

            #[inline(always)]
            fn read<L: Lanes>($o: &impl Operands<L>, $i: usize) -> $lanes {
                $read
            }
        }

        impl Output for $type {
            const TYPE: Type = Type::$kind;
            type Lanes<L: Lanes> = $lanes;

            #[inline(always)]
            fn into_bits(self) -> (u64, bool) {
                ($into(self).into(), false)
            }

            #[inline(always)]
            fn spread<L: Lanes>($v: $lanes) -> [L; 4] {
                $spread
            }
        }
    )*};
}

values! {
    u32: B32, L, u32::from_le, u32::to_le, |o, i| o.word(i, 0, false), |v| [v; 4];
    i32: B32, L, u32::cast_signed, i32::cast_unsigned, |o, i| o.word(i, 0, false), |v| [v; 4];
    f32: F32, L, f32::from_bits, f32::to_bits, |o, i| o.word(i, 0, true), |v| [v; 4];
    u64: U64, Wide<L>, u64::from_le, u64::to_le, |o, i| [o.word(i, 0, false), o.word(i, 1, false)], |v| [v[0], v[1], v[1], v[1]];
    i64: I64, Wide<L>, u64::cast_signed, i64::cast_unsigned, |o, i| [o.word(i, 0, false), o.word(i, 1, false)], |v| [v[0], v[1], v[1], v[1]];
    f64: F64, Wide<L>, f64::from_bits, f64::to_bits, |o, i| [o.word(i, 0, false), o.word(i, 1, true)], |v| [v[0], v[1], v[1], v[1]];
}

impl Input for bool {
    const TYPE: Type = Type::Bit;
    type Lanes<L: Lanes> = L;

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        bits as u32 != 0
    }

    #[inline(always)]
    fn read<L: Lanes>(operands: &impl Operands<L>, index: usize) -> L {
        operands.bits(index)
    }
}

impl Input for Mode {
    const TYPE: Type = Type::Mode;
    /// Its bits.
    type Lanes<L: Lanes> = L;

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        Self::of_bits(bits as u32)
    }

    #[inline(always)]
    fn read<L: Lanes>(operands: &impl Operands<L>, index: usize) -> L {
        operands.word(index, 0, false)
    }
}

impl Output for bool {
    const TYPE: Type = Type::Nothing;
    const FLAG: bool = true;
    type Lanes<L: Lanes> = L;

    #[inline(always)]
    fn into_bits(self) -> (u64, bool) {
        (0, self)
    }

    #[inline(always)]
    fn spread<L: Lanes>(flags: L) -> [L; 4] {
        [flags; 4]
    }
}

impl<T: Output> Output for (T, bool) {
    const TYPE: Type = T::TYPE;
    const FLAG: bool = true;
    type Lanes<L: Lanes> = (T::Lanes<L>, L);

    #[inline(always)]
    fn into_bits(self) -> (u64, bool) {
        (self.0.into_bits().0, self.1)
    }

    #[inline(always)]
    fn spread<L: Lanes>((values, flags): Self::Lanes<L>) -> [L; 4] {
        let [low, high, ..] = T::spread(values);
        [low, high, flags, flags]
    }
}

impl<T: Output> Output for Usually<T> {
    const TYPE: Type = T::TYPE;
    const FLAG: bool = T::FLAG;
    const GUARDED: bool = true;
    type Lanes<L: Lanes> = (T::Lanes<L>, L);

    fn into_bits(self) -> (u64, bool) {
        self.0.into_bits()
    }

    #[inline(always)]
    fn spread<L: Lanes>((values, unusual): Self::Lanes<L>) -> [L; 4] {
        let [low, high, flags, _] = T::spread(values);
        [low, high, flags, unusual]
    }
}
