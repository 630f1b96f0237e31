//! The scalar unit's commonest computations. An instruction that is one of these is compiled.

/// A computation on two values and SCC, which gives a value and a flag.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Alu {
    // The flag of these means nothing.
    Move,
    /// The first value if SCC is set, or else the second.
    Select,
    Multiply,
    MultiplyHigh,
    MultiplyHighSigned,

    // The flag is the carry or the borrow, or of signed values the overflow.
    Add,
    AddSigned,
    AddCarry,
    Sub,
    SubSigned,
    SubBorrow,

    // The flag says that the result is not zero.
    Not,
    CountOnes,
    And,
    AndNot,
    Or,
    OrNot,
    Xor,
    XorNot,
    ShiftLeft,
    ShiftRight,
    ShiftRightSigned,

    // The flag says that the first value won outright.
    Min,
    MinSigned,
    Max,
    MaxSigned,

    // These give only a flag.
    Equal,
    Less,
    LessSigned,
}

macro_rules! apply {
    ($alu:expr, $t:ty, $a:expr, $b:expr, $scc:expr) => {{
        let (a, b) = ($a as $t, $b as $t);
        let (signed_a, signed_b) = (a.cast_signed(), b.cast_signed());
        let tested = |value: $t| (value, value != 0);
        let chosen = |is_first: bool| (if is_first { a } else { b }, is_first);
        let (value, flag) = match $alu {
            Alu::Move => (a, false),
            Alu::Select => chosen($scc),
            Alu::Multiply => (a.wrapping_mul(b), false),
            Alu::MultiplyHigh => (a.carrying_mul(b, 0).1, false),
            Alu::MultiplyHighSigned => {
                (((i128::from(signed_a) * i128::from(signed_b)) >> <$t>::BITS) as $t, false)
            }
            Alu::Not => tested(!a),
            Alu::CountOnes => tested(a.count_ones().into()),
            Alu::Add => a.overflowing_add(b),
            Alu::AddSigned => (a.wrapping_add(b), signed_a.overflowing_add(signed_b).1),
            Alu::AddCarry => a.carrying_add(b, $scc),
            Alu::Sub => a.overflowing_sub(b),
            Alu::SubSigned => (a.wrapping_sub(b), signed_a.overflowing_sub(signed_b).1),
            Alu::SubBorrow => a.borrowing_sub(b, $scc),
            Alu::And => tested(a & b),
            Alu::AndNot => tested(a & !b),
            Alu::Or => tested(a | b),
            Alu::OrNot => tested(a | !b),
            Alu::Xor => tested(a ^ b),
            Alu::XorNot => tested(a ^ !b),
            Alu::ShiftLeft => tested(a.wrapping_shl(b as u32)),
            Alu::ShiftRight => tested(a.wrapping_shr(b as u32)),
            Alu::ShiftRightSigned => tested(signed_a.wrapping_shr(b as u32).cast_unsigned()),
            Alu::Min | Alu::Less => chosen(a < b),
            Alu::MinSigned | Alu::LessSigned => chosen(signed_a < signed_b),
            Alu::Max => chosen(a > b),
            Alu::MaxSigned => chosen(signed_a > signed_b),
            Alu::Equal => chosen(a == b),
        };
        (value as u64, flag)
    }};
}

impl Alu {
    /// Computes it on 64 bits if it is `wide`, or else on 32.
    #[inline(always)]
    pub(crate) fn apply(self, wide: bool, a: u64, b: u64, scc: bool) -> (u64, bool) {
        if wide { apply!(self, u64, a, b, scc) } else { apply!(self, u32, a, b, scc) }
    }
}
