//! Instructions as text, in the syntax of LLVM 22.
//!
//! What is known of each opcode is data, in `shapes.rs`: which bits name which operand, and which
//! modifiers it takes.

mod dialect;
mod dual;
mod immediate;
mod number;
mod operand;
mod scaled;
mod shape;
mod shapes;

pub use dialect::Dialect;
use immediate::Style;
pub(crate) use operand::Value;
use shape::{Constant, INVALID, Piece, Shape, field, gather};
use shapes::{NAMES, PIECES, SHAPES};

use crate::decode::{Encoding, Generation, Matrix};

/// One instruction, decoded for reading.
#[derive(Clone, Copy, Debug)]
pub struct Statement {
    pub(crate) dialect: Dialect,
    pub(crate) encoding: Encoding,
    pub(crate) name: &'static str,
    /// The first four words, and the fifth that only an image's addresses reach.
    pub(crate) bits: u128,
    fifth: u32,
    pub(crate) literal: u32,
    /// `None` for a dual-issue pair.
    shape: Option<&'static Shape>,
    words: u8,
    /// The words that come before those of a scaled matrix product.
    scales: Option<u64>,
}

/// An operand, as the analysis of registers needs it.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Operand {
    /// The mnemonic, which differs between the halves of a pair.
    pub(crate) name: &'static str,
    pub(crate) position: usize,
    /// The lowest bit of its field, if it has one.
    pub(crate) low: Option<u8>,
    pub(crate) value: Value,
    /// Whether it is 16 bits of a register.
    pub(crate) is_half: bool,
}

impl Statement {
    /// Decodes the instruction that `bytes` start with, if they start with a whole, valid one.
    ///
    /// ```
    /// use amdgcn::{Dialect, Statement};
    ///
    /// let dialect = Dialect::from_name("gfx90a").unwrap();
    /// let statement = Statement::decode(dialect, &[0x01, 0x05, 0x02, 0x02]).unwrap();
    /// let mut text = String::new();
    /// statement.write(&mut text, None);
    /// assert_eq!(text, "v_add_f32_e32 v1, v1, v2");
    /// ```
    pub fn decode(dialect: Dialect, bytes: &[u8]) -> Option<Self> {
        let padded: [u8; 20] = bytes
            .first_chunk()
            .copied()
            .unwrap_or_else(|| std::array::from_fn(|index| bytes.get(index).copied().unwrap_or(0)));
        let mut bits = u128::from_le_bytes(*padded.first_chunk()?);
        let fifth = u32::from_le_bytes(*padded.last_chunk()?);
        let (encoding, opcode) = Encoding::classify(dialect.family.generation(), bits as u32)?;
        let (name, shapes) = dialect.opcode(encoding, opcode)?;
        let shape = if encoding == Encoding::Vopd {
            bits = dual::with_second_destination(bits);
            None
        } else {
            let mut shapes = shapes.iter().map(|&index| &SHAPES[usize::from(index)]);
            Some(shapes.find(|shape| bits & shape.mask == shape.value)?)
        };
        let words = shape.map_or(2, |shape| shape.words);
        let literal = bits.checked_shr(32 * u32::from(words)).unwrap_or(0) as u32;
        let mut this =
            Self { dialect, encoding, name, bits, fifth, literal, shape, words, scales: None };

        let mut has_literal = false;
        this.pieces(|_, _, piece| {
            match piece {
                Piece::Literal { .. } => has_literal = true,
                Piece::Choice(mask, texts) if texts.get(gather(bits, *mask)) == INVALID => {
                    return None;
                }
                Piece::Operand(slot) => match slot.value(dialect, bits)? {
                    Value::Integer(_) | Value::Float(_) | Value::Literal
                        if slot.constant == Constant::None =>
                    {
                        return None;
                    }
                    value => has_literal |= value == Value::Literal,
                },
                _ => {}
            }
            Some(())
        })?;
        this.words += u8::from(has_literal);
        let valid = !has_literal || shape.is_none_or(|shape| shape.takes_literal);
        if name == Matrix::LOAD_SCALES {
            this = bytes.get(8..).and_then(|rest| this.with_product(rest)).unwrap_or(this);
        }
        (valid && this.size() <= bytes.len()).then_some(this)
    }

    /// The length in bytes.
    pub fn size(&self) -> usize {
        4 * usize::from(self.words)
    }

    /// For a branch or a relative call, the bytes from this instruction to its target.
    pub fn branch_distance(&self) -> Option<i64> {
        let is_branch =
            |&piece: &u16| matches!(PIECES[usize::from(piece)], Piece::Immediate(Style::Branch));
        let scalar = matches!(self.encoding, Encoding::Sopp | Encoding::Sopk);
        (scalar && self.shape?.pieces().iter().any(is_branch))
            .then(|| 4 + 4 * i64::from(self.bits as i16))
    }

    /// Appends the text. A branch names `label` if there is one, and else its distance in words.
    pub fn write(&self, out: &mut String, label: Option<&str>) {
        let commas = self.shape.map_or(!1, |shape| shape.commas);
        let start = out.len();
        if let Some(shape) = self.shape {
            let name = SHAPES.element_offset(shape).map_or("", |index| NAMES.get(index));
            if name.is_empty() || name.starts_with('_') {
                out.push_str(self.name);
            }
            out.push_str(name);
        }
        self.pieces(|name, position, piece| {
            if self.shape.is_none() && position == 0 {
                out.extend([if out.len() == start { "" } else { " :: " }, name]);
            }
            if matches!(*piece, Piece::Choice(mask, texts) if texts.get(gather(self.bits, mask)).is_empty()) {
                return Some(());
            }
            let before = out.len();
            if commas >> position & 1 != 0 {
                out.push(',');
            }
            out.push(' ');
            let after = out.len();
            self.write_piece(out, piece, label)?;
            if out.len() == after {
                out.truncate(before);
            }
            if position == scaled::ADDEND && let Some(scales) = self.scales() {
                scales.write_as_scales(out);
            }
            Some(())
        });
    }

    fn write_piece(&self, out: &mut String, piece: &Piece, label: Option<&str>) -> Option<()> {
        let bits = self.bits;
        match *piece {
            Piece::Operand(ref slot) => {
                slot.write(out, slot.value(self.dialect, bits)?, bits, self.literal)
            }
            Piece::Vcc => out.push_str(self.vcc()),
            Piece::Literal { hex: false } => operand::write_word(out, self.literal),
            Piece::Literal { hex: true } => number::hex(out, self.literal),
            Piece::Addresses(mask, lists) => {
                let list = lists[gather(bits, mask)];
                let (open, close) = if list.len() == 1 { ("v", "") } else { ("[v", "]") };
                for (index, &count) in list.iter().enumerate() {
                    out.push_str(if index == 0 { open } else { ", v" });
                    operand::run(out, self.address(index), count);
                }
                out.push_str(close);
            }
            Piece::Choice(mask, texts) => out.push_str(texts.get(gather(bits, mask))),
            Piece::Number { prefix, low, bits: count, signed, hex, optional } => {
                let (value, spare) = (field(bits, low, count) as i32, 32 - count);
                if value != 0 || !optional {
                    out.push_str(prefix);
                    number::signed(out, if signed { value << spare >> spare } else { value }, hex);
                }
            }
            Piece::Immediate(style) => match (style, label) {
                (Style::Branch, Some(label)) => out.push_str(label),
                _ => style.write(out, self.dialect.family.generation(), field(bits, 0, 16)).ok()?,
            },
            Piece::Dpp8(low) => {
                for lane in 0..8 {
                    out.push_str(if lane == 0 { "dpp8:[" } else { "," });
                    number::decimal(out, field(bits, low + 3 * lane, 3));
                }
                out.push(']');
            }
        }
        Some(())
    }

    /// Visits each piece, with its operation's mnemonic and its position, until one gives `None`.
    fn pieces(
        &self,
        mut visit: impl FnMut(&'static str, usize, &Piece) -> Option<()>,
    ) -> Option<()> {
        match self.shape {
            Some(shape) => {
                (shape.pieces().iter().enumerate()).try_for_each(|(position, &piece)| {
                    visit(self.name, position, &PIECES[usize::from(piece)])
                })
            }
            None => dual::halves(self.dialect, self.bits)?.iter().try_for_each(|(name, pieces)| {
                pieces
                    .iter()
                    .flatten()
                    .enumerate()
                    .try_for_each(|(position, piece)| visit(name, position, piece))
            }),
        }
    }

    /// Visits the registers and constants that the text names.
    pub(crate) fn operands(&self, mut visit: impl FnMut(Operand)) {
        if let Some(scales) = self.scales() {
            scales.own_operands(&mut |it| {
                visit(Operand { position: it.position + scaled::ADDEND + 1, ..it })
            });
        }
        self.own_operands(&mut visit);
    }

    fn own_operands(&self, visit: &mut impl FnMut(Operand)) {
        self.pieces(|name, position, piece| {
            let mut visit =
                |low, value, is_half| visit(Operand { name, position, low, value, is_half });
            match *piece {
                Piece::Operand(ref slot) => {
                    visit(Some(slot.low), slot.value(self.dialect, self.bits)?, slot.high.is_some())
                }
                Piece::Vcc => visit(None, Value::Named(self.vcc()), false),
                Piece::Addresses(mask, lists) => {
                    for (index, &count) in lists[gather(self.bits, mask)].iter().enumerate() {
                        visit(
                            None,
                            Value::Registers { file: 'v', first: self.address(index), count },
                            false,
                        );
                    }
                }
                _ => {}
            }
            Some(())
        });
    }

    /// Whether one of the modifiers starts with `prefix`.
    pub(crate) fn has_modifier(&self, prefix: &str) -> bool {
        let stopped = self.pieces(|_, _, piece| match *piece {
            Piece::Choice(mask, texts)
                if texts.get(gather(self.bits, mask)).starts_with(prefix) =>
            {
                None
            }
            _ => Some(()),
        });
        stopped.is_none()
    }

    pub(crate) fn vcc(&self) -> &'static str {
        if self.dialect.wave32 { "vcc_lo" } else { "vcc" }
    }

    /// The first register of an image's address at `index`.
    fn address(&self, index: usize) -> u32 {
        let byte = match (self.dialect.family.generation(), index as u8) {
            (Generation::Gfx12, 4) => 7,
            (Generation::Gfx12, index) => 8 + index,
            (_, 0) => 4,
            (_, index) => 7 + index,
        };
        match byte.checked_sub(16) {
            Some(byte) => field(self.fifth.into(), 8 * byte, 8),
            None => field(self.bits, 8 * byte, 8),
        }
    }
}
