//! Machine words to instructions: the mnemonic, and each field in a form common to all generations.

#![expect(missing_docs, reason = "formats and fields have the names of AMD's manuals")]

/// Defines the rows of `opcodes.rs`, and beside them their mnemonics.
macro_rules! opcodes {
    ($(($encoding:ident, $opcode:literal, $families:literal, $name:literal),)*) => {
        pub(crate) static OPCODES: &[(super::Encoding, u16, u16)] = &[$(($encoding, $opcode, $families)),*];
        pub(crate) static MNEMONICS: crate::texts::Texts = crate::texts::texts![$($name),*];
    };
}

mod encoding;
mod form;
mod image;
mod opcodes;
mod operand;
mod vector;

pub use encoding::{Encoding, Layout};
pub use form::{Buffer, Flat, Form, Lds, MemoryFlags, Scalar, ScalarMemory, Scope};
pub use image::Image;
pub(crate) use opcodes::{MNEMONICS, OPCODES};
pub use operand::Operand;
pub use processors::Generation;
pub use vector::{Dpp, Extension, Matrix, Scale, Sdwa, Vector};

use crate::Family;
use crate::Isa;

/// One decoded instruction.
#[derive(Clone, Debug)]
pub struct Instruction {
    pub isa: Isa,
    pub(crate) name: &'static str,
    pub encoding: Encoding,
    pub form: Form,
    words: usize,
}

impl Instruction {
    /// The most bytes that an instruction takes.
    pub const MAX_SIZE: usize = 20;

    /// Decodes the instruction that `bytes` start with, if they start with a whole one.
    ///
    /// ```
    /// use amdgcn::{Instruction, Isa};
    ///
    /// let isa = Isa::from_name("gfx90a").unwrap();
    /// let instruction = Instruction::decode(isa, &[0x01, 0x05, 0x02, 0x02]).unwrap();
    /// assert_eq!((instruction.mnemonic(), instruction.size()), ("v_add_f32", 4));
    /// ```
    pub fn decode(isa: Isa, bytes: &[u8]) -> Option<Self> {
        let mut words = Words { family: isa.family(), bytes, used: 0 };
        let (encoding, opcode) = Encoding::classify(words.generation(), words.get(0)?.0 as u32)?;
        let name = mnemonic(isa.family(), encoding, opcode)?;
        let form = Form::decode(encoding, name, &mut words)?;
        let name = match &form {
            Form::Dual([first, _]) => first.name,
            Form::Matrix(matrix) => matrix.name,
            _ if name.starts_with("v_dot") && !isa.processor().has_dot_products() => return None,
            _ => name,
        };
        Some(Self { isa, name, encoding, form, words: words.used })
    }

    /// LLVM's mnemonic without its encoding suffix. Of a dual-issue pair, the first's.
    pub fn mnemonic(&self) -> &'static str {
        self.name
    }

    /// The length in bytes.
    pub fn size(&self) -> usize {
        4 * self.words
    }
}

fn mnemonic(family: Family, encoding: Encoding, opcode: u32) -> Option<&'static str> {
    let key = (encoding, opcode as u16);
    let first = OPCODES.partition_point(|row| (row.0, row.1) < key);
    let mut rows = OPCODES[first..].iter().take_while(|row| (row.0, row.1) == key);
    rows.position(|row| row.2 >> family as u32 & 1 != 0).map(|index| MNEMONICS.get(first + index))
}

/// The words of one instruction. Its size is however many of them were needed.
struct Words<'a> {
    family: Family,
    bytes: &'a [u8],
    used: usize,
}

impl Words<'_> {
    fn generation(&self) -> Generation {
        self.family.generation()
    }

    fn get(&mut self, index: usize) -> Option<Bits> {
        self.used = self.used.max(index + 1);
        Some(Bits(u32::from_le_bytes(*self.bytes.get(4 * index..)?.first_chunk()?).into()))
    }

    fn pair(&mut self) -> Option<Bits> {
        self.pair_at(0)
    }

    fn pair_at(&mut self, index: usize) -> Option<Bits> {
        Some(Bits(self.get(index)?.0 | self.get(index + 1)?.0 << 32))
    }

    fn literal(&mut self, index: usize) -> Option<Operand> {
        Some(Operand::Literal(self.get(index)?.0 as u32))
    }

    /// The operand with this code, where a literal would be the word at `index`.
    fn source(&mut self, code: u32, index: usize) -> Option<Operand> {
        if code == 255 { self.literal(index) } else { Some(self.operand(code)) }
    }

    fn operand(&self, code: u32) -> Operand {
        Operand::from_code(self.generation(), code)
    }
}

/// Up to two words, with bits numbered as in the manuals.
#[derive(Clone, Copy)]
struct Bits(u64);

impl Bits {
    fn field(self, low: u32, width: u32) -> u32 {
        (self.0 >> low & ((1 << width) - 1)) as u32
    }

    fn signed(self, low: u32, width: u32) -> i32 {
        (self.field(low, width) << (32 - width)) as i32 >> (32 - width)
    }

    fn bit(self, index: u32) -> bool {
        self.field(index, 1) != 0
    }

    /// The VGPR numbered by a byte, or the AGPR if `accumulator`.
    fn register(self, low: u32, accumulator: bool) -> Operand {
        Operand::Vgpr(self.field(low, 8) as u16).accumulator_if(accumulator)
    }
}
