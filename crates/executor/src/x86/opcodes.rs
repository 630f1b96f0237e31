//! The host's instructions with a VEX or EVEX prefix. Nearly all have one opcode for AVX2 and AVX-512.

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Opcode {
    pub(crate) prefix: u8,
    pub(crate) map: u8,
    pub(crate) wide: bool,
    pub(crate) code: u8,
    pub(crate) length: Length,
    pub(crate) form: Form,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Length {
    /// A whole vector.
    Full,
    /// A whole vector, though the operand in memory is smaller.
    Part,
    /// The first 128 bits of any vector register, or the first 256.
    First,
    Half,
    /// VEX alone, with its L bit clear or set.
    Short,
    Long,
}

/// Where inputs go.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Form {
    /// One or two, of which the last may lie in memory.
    Plain,
    /// Two, in either order. Floats are not, since the first NaN survives.
    Commutative,
    /// One, with this number in place of a register.
    Shift(u8),
    /// One, and the result is the operand that could lie in memory.
    Reversed,
    /// Three, of which the result replaces the last.
    Accumulate,
    /// A mask and two more.
    Blend,
}

macro_rules! opcodes {
    ($($name:ident = $prefix:literal $map:literal $wide:literal $code:literal $length:ident $form:ident $($kind:literal)?;)*) => {$(
        pub(crate) const $name: Opcode = Opcode {
            prefix: match $prefix { 0x66 => 1, 0xf3 => 2, 0xf2 => 3, _ => 0 },
            map: $map,
            wide: $wide == 1,
            code: $code,
            length: Length::$length,
            form: Form::$form$(($kind))?,
        };
    )*};
}

// The prefix, the map (0F, 0F38 or 0F3A), the W bit and the opcode.
opcodes! {
    LOAD = 0x00 1 0 0x10 Full Plain;
    STORE = 0x00 1 0 0x11 Full Reversed;
    BROADCAST = 0x66 2 0 0x58 Part Plain;
    BROADCAST_SHORT = 0x66 2 0 0x79 Part Plain;
    BROADCAST_BYTE = 0x66 2 0 0x78 Part Plain;

    LOAD_QUARTER = 0x00 1 0 0x10 First Plain;
    STORE_QUARTER = 0x00 1 0 0x11 First Reversed;
    STORE_HALF = 0x00 1 0 0x11 Half Reversed;
    INSERT_QUARTER = 0x66 3 0 0x18 Part Plain;
    EXTRACT_QUARTER = 0x66 3 0 0x19 Part Reversed;
    SET_PAIR = 0xf3 1 1 0x7e First Plain;
    SET_SECOND_PAIR = 0x00 1 0 0x16 First Plain;
    SET_FIRST = 0x66 1 0 0x6e First Plain;
    SET_WORD = 0x66 3 0 0x22 First Plain;
    SET_SHORT = 0x66 1 0 0xc4 First Plain;
    SET_BYTE = 0x66 3 0 0x20 First Plain;
    GET_PAIR = 0x66 1 1 0xd6 First Reversed;
    GET_SECOND_PAIR = 0x00 1 0 0x17 First Reversed;
    GET_FIRST = 0x66 1 0 0x7e First Reversed;
    GET_WORD = 0x66 3 0 0x16 First Reversed;
    GET_SHORT = 0x66 3 0 0x15 First Reversed;
    GET_BYTE = 0x66 3 0 0x14 First Reversed;

    ADD = 0x66 1 0 0xfe Full Commutative;
    SUB = 0x66 1 0 0xfa Full Plain;
    AND = 0x66 1 0 0xdb Full Commutative;
    OR = 0x66 1 0 0xeb Full Commutative;
    XOR = 0x66 1 0 0xef Full Commutative;
    MUL = 0x66 2 0 0x40 Full Commutative;
    MUL_EVEN = 0x66 1 1 0xf4 Full Commutative;
    SHL = 0x66 2 0 0x47 Full Plain;
    SHR = 0x66 2 0 0x45 Full Plain;
    SAR = 0x66 2 0 0x46 Full Plain;
    SHL_BY = 0x66 1 0 0x72 Full Shift 6;
    SHR_BY = 0x66 1 0 0x72 Full Shift 2;
    SAR_BY = 0x66 1 0 0x72 Full Shift 4;
    SAR_SHORTS_BY = 0x66 1 0 0x71 Full Shift 4;
    DOT_SHORTS = 0x66 1 0 0xf5 Full Commutative;
    MIN_SIGNED = 0x66 2 0 0x39 Full Commutative;
    MAX_SIGNED = 0x66 2 0 0x3d Full Commutative;
    MIN_UNSIGNED = 0x66 2 0 0x3b Full Commutative;
    MAX_UNSIGNED = 0x66 2 0 0x3f Full Commutative;
    EQUAL = 0x66 1 0 0x76 Full Commutative;
    GREATER = 0x66 1 0 0x66 Full Plain;

    PERMUTE = 0x66 2 0 0x36 Full Plain;
    SHUFFLE = 0x66 1 0 0x70 Full Plain;
    SHUFFLE_TWO = 0x00 1 0 0xc6 Full Plain;
    SHUFFLE_BYTES = 0x66 2 0 0x00 Full Plain;
    UNPACK_LOW = 0x66 1 0 0x62 Full Plain;
    UNPACK_HIGH = 0x66 1 0 0x6a Full Plain;
    WIDEN_BYTES = 0x66 2 0 0x31 Part Plain;
    WIDEN_SHORTS = 0x66 2 0 0x33 Part Plain;

    FADD = 0x00 1 0 0x58 Full Plain;
    FSUB = 0x00 1 0 0x5c Full Plain;
    FMUL = 0x00 1 0 0x59 Full Plain;
    FDIV = 0x00 1 0 0x5e Full Plain;
    FSQRT = 0x00 1 0 0x51 Full Plain;
    FMA = 0x66 2 0 0xb8 Full Accumulate;
    FROUND = 0x66 3 0 0x08 Full Plain;
    FCOMPARE = 0x00 1 0 0xc2 Full Plain;
    DADD = 0x66 1 1 0x58 Full Plain;
    DMUL = 0x66 1 1 0x59 Full Plain;
    DDIV = 0x66 1 1 0x5e Full Plain;
    DSQRT = 0x66 1 1 0x51 Full Plain;
    DFMA = 0x66 2 1 0xb8 Full Accumulate;
    DROUND = 0x66 3 1 0x09 Full Plain;
    DCOMPARE = 0x66 1 1 0xc2 Full Plain;
    FROM_SIGNED = 0x00 1 0 0x5b Full Plain;
    TO_SIGNED = 0xf3 1 0 0x5b Full Plain;
    WIDEN_F16 = 0x66 2 0 0x13 Part Plain;
    NARROW_F16 = 0x66 3 0 0x1d Part Reversed;
    WIDEN_F32 = 0x00 1 0 0x5a Part Plain;
    NARROW_F64 = 0x66 1 1 0x5a Full Plain;

    // AVX2 alone, where a comparison's result is a vector.
    BLEND_BY_SIGN = 0x66 3 0 0x4a Full Blend;
    LOAD_SOME = 0x66 2 0 0x8c Full Plain;
    STORE_SOME = 0x66 2 0 0x8e Full Reversed;
    TEST_BITS = 0x66 2 0 0x17 Full Plain;
    GET_SIGNS = 0x00 1 0 0x50 Full Plain;

    // AVX-512 alone, where it is a mask.
    BLEND = 0x66 2 0 0x64 Full Blend;
    COMPARE_UNSIGNED = 0x66 3 0 0x1e Full Plain;
    TEST_LANES = 0x66 2 0 0x27 Full Plain;
    EXPAND = 0xf3 2 0 0x38 Part Plain;
    EXPAND_WIDE = 0xf3 2 1 0x38 Part Plain;
    SIGNS = 0xf3 2 0 0x39 Part Plain;
    MASK_AND = 0x00 1 0 0x41 Long Plain;
    MASK_OR = 0x00 1 0 0x45 Long Plain;
    MASK_XOR = 0x00 1 0 0x47 Long Plain;
    MASK_NOT = 0x00 1 0 0x44 Short Plain;
    MASK_TEST = 0x00 1 0 0x98 Short Plain;
    MASK_LOAD = 0x00 1 0 0x90 Short Plain;
    MASK_STORE = 0x00 1 0 0x91 Short Reversed;
    MASK_GET = 0x00 1 0 0x93 Short Plain;

    // On general registers.
    AND_NOT = 0x00 2 0 0xf2 Short Plain;
    CLEAR_LOWEST_BIT = 0x00 2 1 0xf3 Short Plain;
    SHIFT_LEFT = 0x66 2 0 0xf7 Short Plain;
    SHIFT_RIGHT = 0xf2 2 0 0xf7 Short Plain;
    SHIFT_RIGHT_SIGNED = 0xf3 2 0 0xf7 Short Plain;
    ROTATE_RIGHT = 0xf2 3 0 0xf0 Short Plain;
}

impl Opcode {
    /// The multiply-add whose result replaces its first factor, and whose last operand is the second.
    pub(crate) fn replacing_first_factor(self) -> Self {
        Self { code: self.code - 0x20, ..self }
    }

    /// The one whose result replaces its second factor, and whose last operand is the addend.
    pub(crate) fn replacing_second_factor(self) -> Self {
        Self { code: self.code - 0x10, ..self }
    }

    /// About how many cycles its result takes.
    pub(crate) fn latency(self) -> usize {
        match self {
            FDIV | FSQRT | DDIV | DSQRT => 14,
            FMA | DFMA | MUL | MUL_EVEN | FADD | FSUB | FMUL | DADD | DMUL | PERMUTE => 4,
            _ if self.length == Length::Part => 4,
            _ => 1,
        }
    }
}

/// The predicates of comparisons. The inverse of each is four more.
pub(crate) const EQ: u8 = 0;
pub(crate) const LT: u8 = 1;
pub(crate) const LE: u8 = 2;
pub(crate) const UNORDERED: u8 = 3;
pub(crate) const INVERSE: u8 = 4;
