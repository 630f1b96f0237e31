//! The fields of scalar and memory instructions.

use super::Generation::{Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};
use super::{Bits, Encoding, Image, Matrix, Operand, Vector, Words};

#[derive(Clone, Debug)]
pub enum Form {
    Scalar(Scalar),
    ScalarMemory(ScalarMemory),
    Vector(Vector),
    Dual([Vector; 2]),
    Matrix(Matrix),
    Lds(Lds),
    Flat(Flat),
    Buffer(Buffer),
    /// A buffer access with a format of its own: RDNA's, or else `dfmt` with `nfmt` from bit 6 on.
    Typed(Buffer, u32),
    Image(Image),
    /// Exports and interpolation, of which only the size is decoded.
    Graphics,
}

#[derive(Clone, Debug)]
pub struct Scalar {
    pub dst: Operand,
    pub src: [Operand; 3],
    pub immediate: u16,
}

#[derive(Clone, Debug)]
pub struct ScalarMemory {
    pub data: Operand,
    pub base: Operand,
    pub scalar_offset: Operand,
    pub offset: i32,
    pub glc: bool,
}

#[derive(Clone, Debug)]
pub struct Lds {
    pub dst: Operand,
    pub address: Operand,
    pub data: [Operand; 2],
    /// One offset, or two of a byte each.
    pub offset: u16,
    pub gds: bool,
}

/// A flat, global or scratch access. An address register that is not in use is `Null`.
#[derive(Clone, Debug)]
pub struct Flat {
    pub dst: Operand,
    pub data: Operand,
    pub address: Operand,
    pub base: Operand,
    pub offset: i32,
    pub flags: MemoryFlags,
}

#[derive(Clone, Debug)]
pub struct Buffer {
    pub data: Operand,
    pub index: Operand,
    pub vector_offset: Operand,
    pub resource: Operand,
    pub scalar_offset: Operand,
    pub offset: i32,
    pub flags: MemoryFlags,
}

#[derive(Clone, Copy, Debug)]
pub struct MemoryFlags {
    /// An atomic returns the old value; a load bypasses the nearest cache. `sc0` on gfx942.
    pub glc: bool,
    /// gfx942's second bit of scope.
    pub sc1: bool,
    /// A load goes to LDS instead of registers.
    pub lds: bool,
    /// gfx12's, which every access and cache operation has. There a load or a store counts as `glc`
    /// if its scope is wider than a compute unit.
    pub scope: Option<Scope>,
}

/// How far gfx12 keeps an access coherent. A workgroup may span two compute units, and then takes
/// the shader engine's scope.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    ComputeUnit,
    ShaderEngine,
    Device,
    System,
}

impl MemoryFlags {
    fn of_gfx12(name: &str, bits: Bits) -> Self {
        use Scope::*;
        let scope = [ComputeUnit, ShaderEngine, Device, System][bits.field(50, 2) as usize];
        let glc = if name.contains("atomic") { bits.bit(52) } else { scope != ComputeUnit };
        Self { glc, sc1: false, lds: false, scope: Some(scope) }
    }
}

impl Form {
    pub(super) fn decode(
        encoding: Encoding,
        name: &'static str,
        words: &mut Words,
    ) -> Option<Self> {
        use Encoding::*;
        let gfx12 = words.generation() == Gfx12;
        Some(match encoding {
            Sop1 | Sop2 | Sopc | Sopk | Sopp => Self::Scalar(scalar(encoding, name, words)?),
            Smem => Self::ScalarMemory(scalar_memory(words.pair()?, words)),
            Vop1 | Vop2 | Vopc => Self::Vector(Vector::compact(encoding, name, words)?),
            Vop3p if name.contains("mfma") => Self::Matrix(Matrix::decode(name, words)?),
            Vop3 | Vop3p => Self::Vector(Vector::long(encoding, name, words)?),
            Vopd => Self::Dual(Vector::dual(name, words)?),
            Ds => Self::Lds(lds(words.pair()?, words)),
            Flat | Scratch | Global if gfx12 => Self::Flat(gfx12_flat(encoding, name, words)?),
            Mubuf if gfx12 && name.starts_with("tbuffer") => {
                Self::Typed(gfx12_buffer(name, words)?, words.pair()?.field(55, 7))
            }
            Mubuf if gfx12 => Self::Buffer(gfx12_buffer(name, words)?),
            Flat | Scratch | Global => Self::Flat(flat(encoding, words.pair()?, words)),
            Mubuf => Self::Buffer(buffer(words.pair()?, words)),
            Vintrp | Ldsdir => Self::Graphics,
            Mtbuf => typed(words.pair()?, words),
            Mimg | Vsample => Self::Image(Image::decode(encoding, words)?),
            Export | Vinterp => words.pair().map(|_| Self::Graphics)?,
        })
    }
}

fn scalar(encoding: Encoding, name: &str, words: &mut Words) -> Option<Scalar> {
    let bits = words.get(0)?;
    let mut src = [Operand::Null; 3];
    let count = match (encoding, name) {
        (_, "s_getpc_b64" | "s_sendmsg_rtn_b32" | "s_sendmsg_rtn_b64") => 0,
        (Encoding::Sop1, _) | (_, "s_set_gpr_idx_on") => 1,
        (Encoding::Sop2 | Encoding::Sopc, _) => 2,
        _ => 0,
    };
    for index in 0..count {
        src[index as usize] = words.source(bits.field(8 * index, 8), 1)?;
    }
    match name {
        "s_setreg_imm32_b32" => src[0] = words.literal(1)?,
        "s_fmaak_f32" => src[2] = words.literal(1)?,
        "s_fmamk_f32" => src = [src[0], words.literal(1)?, src[1]],
        _ => {}
    }
    Some(Scalar { dst: words.operand(bits.field(16, 7)), src, immediate: bits.field(0, 16) as u16 })
}

fn scalar_memory(bits: Bits, words: &Words) -> ScalarMemory {
    let generation = words.generation();
    let (scalar_offset, offset) = match (generation, bits.bit(17), bits.bit(14)) {
        (Gfx8, true, _) => (Operand::Null, bits.field(32, 20) as i32),
        (Gfx9, true, false) => (Operand::Null, bits.signed(32, 21)),
        (Gfx8, false, _) | (Gfx9, false, false) => (words.operand(bits.field(32, 7)), 0),
        (Gfx9, false, true) => (words.operand(bits.field(57, 7)), 0),
        (Gfx12, ..) => (words.operand(bits.field(57, 7)), bits.signed(32, 24)),
        _ => (words.operand(bits.field(57, 7)), bits.signed(32, 21)),
    };
    ScalarMemory {
        data: words.operand(bits.field(6, 7)),
        base: words.operand(2 * bits.field(0, 6)),
        scalar_offset,
        offset,
        glc: match generation {
            Gfx12 => bits.field(21, 2) != 0,
            Gfx11 => bits.bit(14),
            _ => bits.bit(16),
        },
    }
}

fn lds(bits: Bits, words: &Words) -> Lds {
    let accumulator = words.family.has_unified_registers() && bits.bit(25);
    Lds {
        dst: bits.register(56, accumulator),
        address: bits.register(32, false),
        data: [bits.register(40, accumulator), bits.register(48, accumulator)],
        offset: bits.field(0, 16) as u16,
        gds: bits.bit(if words.generation() >= Gfx10 { 17 } else { 16 }),
    }
}

fn flat(encoding: Encoding, bits: Bits, words: &Words) -> Flat {
    let (generation, gfx942) = (words.generation(), words.family.extends_gfx940());
    let accumulator = words.family.has_unified_registers() && bits.bit(55);
    let base_code = bits.field(48, 7);
    let off = encoding == Encoding::Flat || base_code == 0x7f;
    let base = if off { Operand::Null } else { words.operand(base_code) };
    let has_address = match generation {
        _ if encoding != Encoding::Scratch => true,
        Gfx11 => bits.bit(55),
        Gfx10 => base_code == 0x7d,
        _ if gfx942 => bits.bit(13),
        _ => base_code == 0x7f,
    };
    Flat {
        dst: bits.register(56, accumulator),
        data: bits.register(40, accumulator),
        address: if has_address { bits.register(32, false) } else { Operand::Null },
        base,
        offset: match (generation, encoding) {
            (Gfx8, _) => 0,
            (Gfx10, Encoding::Flat) => bits.field(0, 11) as i32,
            (_, Encoding::Flat) => bits.field(0, 12) as i32,
            (Gfx10, _) => bits.signed(0, 12),
            _ => bits.signed(0, 13),
        },
        flags: MemoryFlags {
            glc: bits.bit(if generation == Gfx11 { 14 } else { 16 }),
            sc1: gfx942 && bits.bit(25),
            lds: matches!(generation, Gfx9 | Gfx10) && !gfx942 && bits.bit(13),
            scope: None,
        },
    }
}

fn buffer(bits: Bits, words: &Words) -> Buffer {
    let gfx11 = words.generation() == Gfx11;
    let enables = bits.field(if gfx11 { 54 } else { 12 }, 2);
    let [index, vector_offset] = buffer_address(bits.field(32, 8), enables);
    Buffer {
        data: bits.register(40, words.family.has_unified_registers() && bits.bit(55)),
        index,
        vector_offset,
        resource: words.operand(4 * bits.field(48, 5)),
        scalar_offset: words.operand(bits.field(56, 8)),
        offset: bits.field(0, 12) as i32,
        flags: MemoryFlags {
            glc: bits.bit(14),
            sc1: words.family.extends_gfx940() && bits.bit(15),
            lds: !gfx11 && bits.bit(16),
            scope: None,
        },
    }
}

fn gfx12_flat(encoding: Encoding, name: &str, words: &mut Words) -> Option<Flat> {
    let (bits, last) = (words.pair()?, words.get(2)?);
    let has_address = encoding != Encoding::Scratch || bits.bit(49);
    let has_base = encoding != Encoding::Flat;
    Some(Flat {
        dst: bits.register(32, false),
        data: bits.register(55, false),
        address: if has_address { last.register(0, false) } else { Operand::Null },
        base: if has_base { words.operand(bits.field(0, 7)) } else { Operand::Null },
        offset: last.signed(8, 24),
        flags: MemoryFlags::of_gfx12(name, bits),
    })
}

fn gfx12_buffer(name: &str, words: &mut Words) -> Option<Buffer> {
    let (bits, last) = (words.pair()?, words.get(2)?);
    let [index, vector_offset] = buffer_address(last.field(0, 8), bits.field(62, 2));
    Some(Buffer {
        data: bits.register(32, false),
        index,
        vector_offset,
        resource: words.operand(bits.field(41, 9)),
        scalar_offset: words.operand(bits.field(0, 7)),
        offset: last.signed(8, 24),
        flags: MemoryFlags::of_gfx12(name, bits),
    })
}

/// The index and the offset, given the first register and the bits `offen` and `idxen`.
fn buffer_address(first: u32, enables: u32) -> [Operand; 2] {
    let (has_offset, has_index) = (enables & 1 != 0, enables & 2 != 0);
    [(has_index, false), (has_offset, has_index)].map(|(used, skip)| match used {
        true => Operand::Vgpr(first as u16 + u16::from(skip)),
        false => Operand::Null,
    })
}

fn typed(bits: Bits, words: &Words) -> Form {
    let (mut buffer, format) = (buffer(bits, words), bits.field(19, 7));
    // That bit is the opcode's here.
    buffer.flags.lds = false;
    match words.generation() {
        Gfx8 | Gfx9 => Form::Typed(buffer, format & 15 | format >> 4 << 6),
        // The opcode's last bit, which the mnemonic does not go by, makes it a `d16` form.
        Gfx10 if bits.bit(53) => Form::Graphics,
        _ => Form::Typed(buffer, format),
    }
}
