//! How an opcode's bits become text. The tables in `shapes.rs` are made of these types.

use super::immediate::Style;
use crate::texts::Texts;

/// One variant of an opcode, such as its DPP form or the atomic that returns a value.
#[derive(Debug)]
pub(super) struct Shape {
    /// Its length, without the literal that may follow.
    pub(super) words: u8,
    pub(super) takes_literal: bool,
    /// An instruction has this shape if its bits under `mask` equal `value`.
    pub(super) mask: u128,
    pub(super) value: u128,
    /// A bit for each piece that a comma precedes.
    pub(super) commas: u16,
    /// So many of `pieces` count. They are held in place for the reason that `Texts` are.
    count: u8,
    pieces: [u16; 16],
}

impl Shape {
    pub(super) const fn new(
        words: u8,
        takes_literal: bool,
        mask: u128,
        value: u128,
        commas: u16,
        given: &[u16],
    ) -> Self {
        let mut pieces = [0; 16];
        pieces.split_at_mut(given.len()).0.copy_from_slice(given);
        Self { words, takes_literal, mask, value, commas, count: given.len() as u8, pieces }
    }

    /// Indexes into `PIECES`.
    pub(super) fn pieces(&self) -> &[u16] {
        &self.pieces[..self.count.into()]
    }
}

/// Defines the shapes, and beside them their names. A name is a suffix for the opcode's mnemonic,
/// which is empty or starts with `_`, or else another mnemonic.
macro_rules! shapes {
    ($(($name:literal, $($field:expr),*),)*) => {
        pub(super) static SHAPES: &[super::shape::Shape] = &[$(super::shape::Shape::new($($field),*)),*];
        pub(super) static NAMES: crate::texts::Texts = texts![$($name),*];
    };
}
pub(super) use shapes;

/// An operand or a modifier. Tables are indexed by the bits under a mask, as by [`gather`].
#[derive(Debug)]
pub(super) enum Piece {
    Operand(Slot),
    /// `vcc`, or `vcc_lo` in waves of 32, where no field names it.
    Vcc,
    /// The word after the instruction.
    Literal {
        hex: bool,
    },
    /// The widths of an image's address registers, each of which has a byte of its own.
    Addresses(u128, &'static [&'static [u8]]),
    /// Text that may be empty, or [`INVALID`].
    Choice(u128, Texts),
    /// An `optional` one is left out when zero.
    Number {
        prefix: &'static str,
        low: u8,
        bits: u8,
        signed: bool,
        hex: bool,
        optional: bool,
    },
    /// The low 16 bits.
    Immediate(Style),
    /// Eight lane numbers of three bits, from this bit on.
    Dpp8(u8),
}

pub(super) const INVALID: &str = "!";

/// A field that names a register or a constant.
#[derive(Clone, Copy, Debug)]
pub(super) struct Slot {
    pub(super) low: u8,
    pub(super) bits: u8,
    /// The field leaves out this many low bits of the number.
    pub(super) shift: u8,
    pub(super) vector: Switch,
    pub(super) accumulator: Switch,
    pub(super) neg: Switch,
    pub(super) abs: Switch,
    pub(super) sext: Switch,
    /// For a 16-bit register, whether it is the high half. That bit may be the field's top one.
    pub(super) high: Option<Switch>,
    pub(super) constant: Constant,
    pub(super) width: Width,
}

impl Slot {
    pub(super) const PLAIN: Self = Self {
        low: 0,
        bits: 8,
        shift: 0,
        vector: Switch::Never,
        accumulator: Switch::Never,
        neg: Switch::Never,
        abs: Switch::Never,
        sext: Switch::Never,
        high: None,
        constant: Constant::None,
        width: Width::Fixed(1),
    };
}

/// A property that one bit may decide.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Switch {
    Never,
    Always,
    Set(u8),
    Clear(u8),
}

impl Switch {
    pub(super) fn holds(self, bits: u128) -> bool {
        match self {
            Self::Never => false,
            Self::Always => true,
            Self::Set(bit) => bits >> bit & 1 != 0,
            Self::Clear(bit) => bits >> bit & 1 == 0,
        }
    }
}

/// How many registers an operand spans. None at all is `off`.
#[derive(Clone, Copy, Debug)]
pub(super) enum Width {
    Fixed(u8),
    /// In waves of 32, and of 64.
    ByWave(u8, u8),
    ByBits(u128, &'static [u8]),
}

/// The type of an operand's constants, as far as it shows in their text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Constant {
    None,
    I16,
    F16,
    Bf16,
    F16x2,
    Bf16x2,
    B32,
    I64,
    F64,
}

pub(super) fn field(bits: u128, low: u8, count: u8) -> u32 {
    (bits >> low) as u32 & (u32::MAX >> (32 - count))
}

/// The bits under `mask`, packed together.
pub(super) fn gather(bits: u128, mut mask: u128) -> usize {
    let (mut value, mut weight) = (0, 1);
    while bits & mask != 0 {
        let rest = mask & (mask - 1);
        value |= if bits & (mask ^ rest) != 0 { weight } else { 0 };
        (mask, weight) = (rest, weight << 1);
    }
    value
}
