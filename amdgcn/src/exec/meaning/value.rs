//! The types that meanings take and give, and how each lies in registers.

use crate::exec::lanes::{Lanes, Wide};
use crate::exec::mode::Mode;
use crate::exec::wave::{Source, Wave};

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

pub(crate) trait Input {
    const TYPE: Type;
    /// The values of 32 lanes.
    type Lanes<L: Lanes>;

    fn from_bits(bits: u64) -> Self;
    fn read<L: Lanes>(wave: &Wave, source: &Source, half: usize) -> Self::Lanes<L>;
}

pub(crate) trait Output {
    const TYPE: Type;
    const FLAG: bool = false;
    /// The values of 32 lanes.
    type Lanes<L: Lanes>;

    fn into_bits(self) -> (u64, bool);
    /// The low words, the high words and the flags. What the type lacks has any value.
    fn spread<L: Lanes>(lanes: Self::Lanes<L>) -> [L; 3];
}

macro_rules! values {
    ($($type:ty: $kind:ident, $lanes:ty, $from:expr, $into:expr, |$w:ident, $s:ident, $h:ident| $read:expr, |$v:ident| $spread:expr;)*) => {$(
        impl Input for $type {
            const TYPE: Type = Type::$kind;
            type Lanes<L: Lanes> = $lanes;

            #[inline(always)]
            fn from_bits(bits: u64) -> Self {
                $from(bits as _)
            }

            #[inline(always)]
            fn read<L: Lanes>($w: &Wave, $s: &Source, $h: usize) -> $lanes {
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
            fn spread<L: Lanes>($v: $lanes) -> [L; 3] {
                $spread
            }
        }
    )*};
}

values! {
    u32: B32, L, u32::from_le, u32::to_le, |w, s, h| w.read(s, h), |v| [v; 3];
    i32: B32, L, u32::cast_signed, i32::cast_unsigned, |w, s, h| w.read(s, h), |v| [v; 3];
    f32: F32, L, f32::from_bits, f32::to_bits, |w, s, h| w.read_signed(s, 0, h), |v| [v; 3];
    u64: U64, Wide<L>, u64::from_le, u64::to_le, |w, s, h| w.read_wide(s, h), |v| [v[0], v[1], v[1]];
    i64: I64, Wide<L>, u64::cast_signed, i64::cast_unsigned, |w, s, h| w.read_wide(s, h), |v| [v[0], v[1], v[1]];
    f64: F64, Wide<L>, f64::from_bits, f64::to_bits, |w, s, h| {
        let [low, high] = w.read_wide::<L>(s, h);
        let sign = if s.reg.is_vector() { s.constant_word(1) } else { 0 };
        [low, high ^ L::splat(sign)]
    }, |v| [v[0], v[1], v[1]];
}

impl Input for bool {
    const TYPE: Type = Type::Bit;
    type Lanes<L: Lanes> = L;

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        bits as u32 != 0
    }

    #[inline(always)]
    fn read<L: Lanes>(wave: &Wave, source: &Source, half: usize) -> L {
        L::from_bits(wave.scalar_word(source, half))
    }
}

impl Input for Mode {
    const TYPE: Type = Type::Mode;
    type Lanes<L: Lanes> = ();

    #[inline(always)]
    fn from_bits(bits: u64) -> Self {
        Self(bits as u32)
    }

    fn read<L: Lanes>(_: &Wave, _: &Source, _: usize) {}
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
    fn spread<L: Lanes>(flags: L) -> [L; 3] {
        [flags; 3]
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
    fn spread<L: Lanes>((values, flags): Self::Lanes<L>) -> [L; 3] {
        let [low, high, _] = T::spread(values);
        [low, high, flags]
    }
}
