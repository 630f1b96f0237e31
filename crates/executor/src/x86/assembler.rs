//! Encodes x86-64 instructions. See volume 2, chapter 2 of Intel's manual.

use rustc_hash::FxHashMap;

use super::opcodes::*;
use crate::value::alu::Alu;

pub(crate) const RAX: u8 = 0;
pub(crate) const RCX: u8 = 1;
pub(crate) const RDX: u8 = 2;
const RSP: u8 = 4;
pub(crate) const RSI: u8 = 6;
pub(crate) const RDI: u8 = 7;
pub(crate) const R8: u8 = 8;
pub(crate) const R9: u8 = 9;
pub(crate) const R10: u8 = 10;
pub(crate) const R11: u8 = 11;

/// One of the host's vectors. AVX2 uses the first half.
pub(crate) type Words = [u32; 16];

/// The operand that may lie in memory.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Register(u8),
    /// A base and an offset.
    At(u8, i32),
    /// The same, with an index register and the logarithm of its scale.
    Indexed(u8, i32, u8, u8),
    /// So many bytes into a constant.
    Constant(Label, i32),
}

impl From<u8> for Place {
    fn from(register: u8) -> Self {
        Self::Register(register)
    }
}

impl Place {
    pub(crate) fn plus(self, bytes: i32) -> Self {
        match self {
            Self::At(base, offset) => Self::At(base, offset + bytes),
            Self::Indexed(base, offset, index, scale) => {
                Self::Indexed(base, offset + bytes, index, scale)
            }
            Self::Constant(label, offset) => Self::Constant(label, offset + bytes),
            Self::Register(_) => unreachable!("only memory has parts"),
        }
    }

    pub(crate) fn base(self) -> u8 {
        self.registers().0
    }

    pub(crate) fn is_constant(self) -> bool {
        matches!(self, Self::Constant(..))
    }

    /// Whether so many bytes from here and from another plain address have one in common.
    pub(crate) fn overlaps(self, size: i32, other: Self, other_size: i32) -> bool {
        let (Self::At(base, start), Self::At(other_base, other)) = (self, other) else {
            return false;
        };
        base == other_base && start < other + other_size && other < start + size
    }

    pub(crate) fn indexed(self, index: u8, scale: u8) -> Self {
        match self {
            Self::At(base, offset) => Self::Indexed(base, offset, index, scale),
            _ => unreachable!("only plain addresses take an index"),
        }
    }

    /// The numbers of the base and the index, whose high bits go into a prefix.
    fn registers(self) -> (u8, u8) {
        match self {
            Self::Register(number) => (number, number >> 1),
            Self::At(base, _) => (base, 0),
            Self::Indexed(base, _, index, _) => (base, index),
            Self::Constant(..) => (0, 0),
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct Label(usize);

/// The low bits of `jcc`, `setcc` and `cmovcc`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Condition(u8);

impl Condition {
    pub(crate) const BELOW: Self = Self(2);
    pub(crate) const EQUAL: Self = Self(4);
    pub(crate) const ABOVE: Self = Self(7);
    pub(crate) const LESS: Self = Self(12);
    pub(crate) const GREATER: Self = Self(15);

    pub(crate) fn not(self) -> Self {
        Self(self.0 ^ 1)
    }
}

/// The instructions that share their encodings with `add`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Binary {
    Add,
    Or,
    And = 4,
    Sub,
    Xor,
    Compare,
}

impl Binary {
    pub(crate) fn of(alu: Alu) -> Option<Self> {
        Some(match alu {
            Alu::Add => Self::Add,
            Alu::Or => Self::Or,
            Alu::And => Self::And,
            Alu::Sub => Self::Sub,
            Alu::Xor => Self::Xor,
            _ => return None,
        })
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Shift {
    Left = 4,
    Right,
    RightSigned = 7,
}

/// What seldom runs is kept apart from what does.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Section {
    Hot,
    Warm,
    Cold,
    Constants,
}

type Position = (Section, usize);

pub(crate) struct Assembler {
    /// Whether vectors have 512 bits, or 256.
    pub(crate) avx512: bool,
    pub(crate) section: Section,
    bytes: [Vec<u8>; 4],
    labels: Vec<Option<Position>>,
    /// A distance to fill in, its target, and what is added to it.
    references: Vec<(Position, Label, i32)>,
    constants: FxHashMap<Vec<u32>, Label>,
}

impl Assembler {
    pub(crate) fn new(avx512: bool) -> Self {
        let (bytes, labels, references, constants) = Default::default();
        Self { avx512, section: Section::Hot, bytes, labels, references, constants }
    }

    /// The lanes in a vector.
    pub(crate) fn lanes(&self) -> usize {
        if self.avx512 { 16 } else { 8 }
    }

    fn put(&mut self, bytes: &[u8]) {
        self.bytes[self.section as usize].extend(bytes);
    }

    pub(crate) fn offset(&self) -> usize {
        self.bytes[self.section as usize].len()
    }

    pub(crate) fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() - 1)
    }

    pub(crate) fn bind(&mut self, label: Label) {
        self.labels[label.0] = Some((self.section, self.offset()));
    }

    pub(crate) fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    /// `words` must be whole vectors.
    pub(crate) fn constant(&mut self, words: &[u32]) -> Place {
        if let Some(&label) = self.constants.get(words) {
            return Place::Constant(label, 0);
        }
        let section = std::mem::replace(&mut self.section, Section::Constants);
        let label = self.here();
        words.iter().for_each(|word| self.put(&word.to_le_bytes()));
        self.section = section;
        self.constants.insert(words.into(), label);
        Place::Constant(label, 0)
    }

    fn refer(&mut self, label: Label, addend: i32) {
        self.references.push(((self.section, self.offset()), label, addend));
        self.put(&[0; 4]);
    }

    /// Emits code out of the way, which begins at `label` and does not come back.
    pub(crate) fn aside(&mut self, label: Label, code: impl FnOnce(&mut Self)) {
        let section = std::mem::replace(&mut self.section, Section::Cold);
        self.bind(label);
        code(self);
        self.section = section;
    }

    /// The whole image, with the hot section first.
    pub(crate) fn finish(self) -> Vec<u8> {
        let mut image = Vec::new();
        let starts = self.bytes.map(|bytes| {
            let start = image.len().next_multiple_of(64);
            image.resize(start, 0xcc);
            image.extend(bytes);
            start
        });
        let address = |(section, offset): Position| starts[section as usize] + offset;
        for (position, label, addend) in self.references {
            let (from, to) = (address(position), address(self.labels[label.0].expect("bound")));
            let distance = (to.wrapping_sub(from + 4) as i32).wrapping_add(addend);
            image[from..from + 4].copy_from_slice(&distance.to_le_bytes());
        }
        image
    }

    /// ModR/M and what follows it. A short offset counts in `unit`s.
    fn operands(&mut self, register: u8, place: Place, unit: i32, immediate: &[u8]) {
        let register = (register & 7) << 3;
        match place {
            Place::Register(other) => self.put(&[0xc0 | register | other & 7]),
            Place::Constant(label, offset) => {
                self.put(&[register | 5]);
                self.refer(label, offset - immediate.len() as i32);
            }
            Place::At(base, offset) | Place::Indexed(base, offset, ..) => {
                let short = i8::try_from(offset / unit).ok().filter(|_| offset % unit == 0);
                let first = register | if short.is_some() { 0x40 } else { 0x80 };
                match place {
                    Place::Indexed(_, _, index, scale) => {
                        self.put(&[first | 4, scale << 6 | (index & 7) << 3 | base & 7]);
                    }
                    _ if base & 7 == RSP => self.put(&[first | 4, 0x24]),
                    _ => self.put(&[first | base & 7]),
                }
                match short {
                    Some(offset) => self.put(&[offset as u8]),
                    None => self.put(&offset.to_le_bytes()),
                }
            }
        }
        self.put(immediate);
    }

    /// An instruction on general registers, of 64 bits if `wide`.
    fn general(&mut self, wide: bool, code: &[u8], register: u8, place: Place) {
        let (base, index) = place.registers();
        let rex = u8::from(wide) << 3 | register >> 3 << 2 | index >> 3 << 1 | base >> 3;
        self.put(&[0x40 | rex][..usize::from(rex != 0)]);
        self.put(code);
        self.operands(register, place, 1, &[]);
    }

    pub(crate) fn load(&mut self, wide: bool, register: u8, place: impl Into<Place>) {
        self.general(wide, &[0x8b], register, place.into());
    }

    pub(crate) fn store(&mut self, wide: bool, place: Place, register: u8) {
        self.general(wide, &[0x89], register, place);
    }

    pub(crate) fn address(&mut self, register: u8, place: Place) {
        self.general(true, &[0x8d], register, place);
    }

    /// Leaves the flags alone.
    pub(crate) fn set(&mut self, register: u8, value: u64) {
        let wide = value >> 32 != 0;
        let rex = u8::from(wide) << 3 | register >> 3;
        self.put(&[0x40 | rex, 0xb8 | register & 7][usize::from(rex == 0)..]);
        self.put(&value.to_le_bytes()[..if wide { 8 } else { 4 }]);
    }

    pub(crate) fn binary(
        &mut self,
        wide: bool,
        kind: Binary,
        register: u8,
        other: impl Into<Place>,
    ) {
        self.general(wide, &[(kind as u8) << 3 | 3], register, other.into());
    }

    /// With the result in `place`.
    pub(crate) fn update(&mut self, wide: bool, kind: Binary, place: Place, register: u8) {
        self.general(wide, &[(kind as u8) << 3 | 1], register, place);
    }

    pub(crate) fn immediate(
        &mut self,
        wide: bool,
        kind: Binary,
        place: impl Into<Place>,
        value: i32,
    ) {
        let short = i8::try_from(value).is_ok();
        self.general(wide, &[if short { 0x83 } else { 0x81 }], kind as u8, place.into());
        self.put(&value.to_le_bytes()[..if short { 1 } else { 4 }]);
    }

    /// Reads 1, 2, 4 or 8 bytes into a whole register.
    pub(crate) fn extend(&mut self, size: u8, signed: bool, to: u8, from: Place) {
        match (size, signed) {
            (4, true) => self.general(true, &[0x63], to, from),
            (4.., _) => self.load(size == 8, to, from),
            _ => self.general(false, &[0x0f, 0xb5 + size + 8 * u8::from(signed)], to, from),
        }
    }

    /// Writes the low 1, 2 or 4 bytes of a register.
    pub(crate) fn store_part(&mut self, size: u8, to: Place, from: u8) {
        let (base, index) = to.registers();
        match size {
            // Only with a prefix do these numbers name the low bytes.
            1 if (4..8).contains(&from) && (base | index) < 8 => self.put(&[0x40]),
            2 => self.put(&[0x66]),
            _ => {}
        }
        self.general(false, &[if size == 1 { 0x88 } else { 0x89 }], from, to);
    }

    pub(crate) fn store_immediate(&mut self, wide: bool, to: Place, value: i32) {
        self.general(wide, &[0xc7], 0, to);
        self.put(&value.to_le_bytes());
    }

    pub(crate) fn shift(&mut self, wide: bool, kind: Shift, register: u8, amount: u8) {
        if amount != 0 {
            self.general(wide, &[0xc1], kind as u8, register.into());
            self.put(&[amount]);
        }
    }

    pub(crate) fn multiply(&mut self, wide: bool, register: u8, other: Place) {
        self.general(wide, &[0x0f, 0xaf], register, other);
    }

    /// On all 64 bits.
    pub(crate) fn multiply_by(&mut self, to: u8, from: u8, factor: i32) {
        self.general(true, &[0x69], to, from.into());
        self.put(&factor.to_le_bytes());
    }

    pub(crate) fn test_bits(&mut self, register: u8, bits: u32) {
        self.general(false, &[0xf7], 0, register.into());
        self.put(&bits.to_le_bytes());
    }

    /// Makes a register one or zero, by way of `rax`.
    pub(crate) fn set_if(&mut self, condition: Condition, register: u8) {
        self.general(false, &[0x0f, 0x90 | condition.0], 0, RAX.into());
        self.extend(1, false, register, RAX.into());
    }

    pub(crate) fn test(&mut self, wide: bool, register: u8) {
        self.general(wide, &[0x85], register, register.into());
    }

    pub(crate) fn move_if(&mut self, wide: bool, condition: Condition, to: u8, from: u8) {
        self.general(wide, &[0x0f, 0x40 | condition.0], to, from.into());
    }

    pub(crate) fn lowest_bit(&mut self, wide: bool, to: u8, from: Place) {
        self.put(&[0xf3]);
        self.general(wide, &[0x0f, 0xbc], to, from);
    }

    pub(crate) fn highest_bit(&mut self, wide: bool, to: u8, from: Place) {
        self.put(&[0xf3]);
        self.general(wide, &[0x0f, 0xbd], to, from);
        self.immediate(false, Binary::Xor, to, if wide { 63 } else { 31 });
    }

    pub(crate) fn count_ones(&mut self, to: u8, from: Place) {
        self.put(&[0xf3]);
        self.general(true, &[0x0f, 0xb8], to, from);
    }

    /// Sets the flags by the result.
    pub(crate) fn clear_lowest_bit(&mut self, register: u8) {
        self.vector(CLEAR_LOWEST_BIT, 1, register, register);
    }

    pub(crate) fn jump(&mut self, label: Label) {
        self.put(&[0xe9]);
        self.refer(label, 0);
    }

    pub(crate) fn jump_if(&mut self, condition: Condition, label: Label) {
        self.put(&[0x0f, 0x80 | condition.0]);
        self.refer(label, 0);
    }

    pub(crate) fn jump_to(&mut self, place: impl Into<Place>) {
        self.general(false, &[0xff], 4, place.into());
    }

    /// Makes the next instruction atomic.
    pub(crate) fn lock(&mut self) {
        self.put(&[0xf0]);
    }

    pub(crate) fn prefetch(&mut self, place: Place) {
        self.general(false, &[0x0f, 0x18], 1, place);
    }

    /// `vzeroupper`, which compiled Rust expects.
    pub(crate) fn end_vectors(&mut self) {
        self.put(&[0xc5, 0xf8, 0x77]);
    }

    /// An instruction with a VEX or EVEX prefix. `first` is zero if it has no such operand.
    pub(crate) fn vector(
        &mut self,
        opcode: Opcode,
        register: u8,
        first: u8,
        last: impl Into<Place>,
    ) {
        self.masked(opcode, [register, first, 0], last.into(), &[]);
    }

    /// Reads `size` bytes into the first 128 bits of a register, from its `byte` on. If that is the
    /// first, the rest become zero.
    pub(crate) fn insert(&mut self, to: u8, byte: u8, size: u8, from: Place) {
        let opcode = match (byte, size) {
            (0, 16) => return self.vector(LOAD_QUARTER, to, 0, from),
            (0, 8) => return self.vector(SET_PAIR, to, 0, from),
            (0, 4) => return self.vector(SET_FIRST, to, 0, from),
            (_, 8) => return self.vector(SET_SECOND_PAIR, to, to, from),
            (_, 4) => SET_WORD,
            (_, 2) => SET_SHORT,
            _ => SET_BYTE,
        };
        if byte == 0 {
            self.vector(XOR, to, to, to);
        }
        self.masked(opcode, [to, to, 0], from, &[byte / size]);
    }

    /// Writes `size` bytes from the first 128 bits of a register.
    pub(crate) fn extract(&mut self, to: Place, from: u8, byte: u8, size: u8) {
        let opcode = match (byte, size) {
            (0, 16) => return self.vector(STORE_QUARTER, from, 0, to),
            (0, 8) => return self.vector(GET_PAIR, from, 0, to),
            (0, 4) => return self.vector(GET_FIRST, from, 0, to),
            (_, 8) => return self.vector(GET_SECOND_PAIR, from, 0, to),
            (_, 4) => GET_WORD,
            (_, 2) => GET_SHORT,
            _ => GET_BYTE,
        };
        self.masked(opcode, [from, 0, 0], to, &[byte / size]);
    }

    /// Like `vector`, with a mask register as the third number, and an immediate.
    pub(crate) fn masked(
        &mut self,
        opcode: Opcode,
        numbers: [u8; 3],
        last: Place,
        immediate: &[u8],
    ) {
        let ([register, first, mask], (base, index)) = (numbers, last.registers());
        let extensions = !((register & 8) << 4 | (index & 8) << 3 | (base & 8) << 2) & 0xe0;
        let second = u8::from(opcode.wide) << 7 | (!first & 15) << 3 | opcode.prefix;
        let mut unit = 1;
        if self.avx512 && !matches!(opcode.length, Length::Short | Length::Long) {
            let length = match opcode.length {
                Length::First => 0,
                Length::Half => 0x20,
                _ => 0x40,
            };
            let third = length | (!first & 16) >> 1 | mask;
            self.put(&[0x62, extensions | !register & 16 | opcode.map, second | 4, third]);
            // Only whole vectors are known here to scale short offsets, so the rest get long ones.
            unit = if opcode.length == Length::Full { 64 } else { i32::MAX };
        } else {
            let long = !matches!(opcode.length, Length::First | Length::Short);
            let second = second | u8::from(long) << 2;
            match (extensions & 0x60, opcode.map, opcode.wide) {
                (0x60, 1, false) => self.put(&[0xc5, extensions & 0x80 | second]),
                _ => self.put(&[0xc4, extensions | opcode.map, second]),
            }
        }
        self.put(&[opcode.code]);
        self.operands(register, last, unit, immediate);
    }
}
