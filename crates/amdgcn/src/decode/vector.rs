//! The fields of vector ALU instructions, with their SDWA and DPP extensions.

use super::Generation::{self, Gfx8, Gfx10, Gfx11};
use super::{Bits, Encoding, Operand, Words, mnemonic};
use crate::Family;

/// A vector operation in any encoding. Each modifier has a bit for each source.
#[derive(Clone, Debug)]
pub struct Vector {
    pub name: &'static str,
    pub dst: Operand,
    /// Where a comparison, a carry or the value of one lane goes.
    pub scalar_dst: Operand,
    /// Implicit sources are filled in: `vcc`, a constant word, or the accumulating destination.
    pub src: [Operand; 3],
    /// In packed instructions, this negates the high halves.
    pub abs: u8,
    pub neg: u8,
    /// Bit 3 selects the destination's high half.
    pub op_sel: u8,
    pub op_sel_hi: u8,
    pub omod: u8,
    pub clamp: bool,
    pub extension: Extension,
}

#[derive(Clone, Copy, Debug)]
pub enum Extension {
    None,
    Sdwa(Sdwa),
    Dpp(Dpp),
    /// Three bits for each lane of eight, and whether inactive lanes can be read.
    Dpp8(u32, bool),
}

/// Sub-dword addressing. A selector is 0 to 3 for a byte, 4 or 5 for a half, and 6 for all.
#[derive(Clone, Copy, Debug)]
pub struct Sdwa {
    pub src_sel: [u8; 2],
    pub sign_extend: [bool; 2],
    pub dst_sel: u8,
    /// The other bits are zeroed (0), sign-extended (1) or preserved (2).
    pub dst_unused: u8,
}

/// Data-parallel primitives: the first source comes from another lane.
#[derive(Clone, Copy, Debug)]
pub struct Dpp {
    pub control: u32,
    pub row_mask: u32,
    pub bank_mask: u32,
    pub bound_control: bool,
    pub fetch_inactive: bool,
}

/// A matrix product of CDNA: `dst = src[0] × src[1] + src[2]`. A sparse one adds to its destination,
/// and has the positions of `src[0]`'s elements in `src[2]`.
#[derive(Clone, Debug)]
pub struct Matrix {
    pub name: &'static str,
    pub dst: Operand,
    pub src: [Operand; 3],
    pub cbsz: u32,
    pub abid: u32,
    pub blgp: u32,
    /// Of the two factors.
    pub scales: Option<[Scale; 2]>,
}

/// Where the exponents lie that scale a factor of a matrix product.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub src: Operand,
    pub byte: u32,
}

impl Vector {
    pub fn new(name: &'static str, dst: u32, scalar_dst: Operand, src: [Operand; 3]) -> Self {
        Self {
            name,
            dst: Operand::Vgpr(dst as u16),
            scalar_dst,
            src,
            abs: 0,
            neg: 0,
            op_sel: 0,
            op_sel_hi: 7,
            omod: 0,
            clamp: false,
            extension: Extension::None,
        }
    }

    /// VOP1, VOP2 and VOPC.
    pub(super) fn compact(
        encoding: Encoding,
        name: &'static str,
        words: &mut Words,
    ) -> Option<Self> {
        let bits = words.get(0)?;
        let (code, dst) = (bits.field(0, 9), bits.field(17, 8));
        let scalar_dst = if encoding == Encoding::Vop1 { words.operand(dst) } else { Operand::VCC };
        let src = [words.source(code, 1)?, bits.register(9, false), Operand::VCC];
        let mut vector = Self::new(name, dst, scalar_dst, src);
        if code == 249 && words.generation() < Gfx11 {
            vector.add_sdwa(encoding, bits.field(9, 8), words.get(1)?, words);
        } else if let Some(extra) = vector.add_dpp(code, 1, words)?
            && code == 250
        {
            vector.neg = u8::from(extra.bit(20)) | u8::from(extra.bit(22)) << 1;
            vector.abs = u8::from(extra.bit(21)) | u8::from(extra.bit(23)) << 1;
        }
        vector.with_implicit_sources(1, words)
    }

    /// VOP3 and VOP3P.
    pub(super) fn long(encoding: Encoding, name: &'static str, words: &mut Words) -> Option<Self> {
        let bits = words.pair()?;
        let mut src = [Operand::Null; 3];
        for (source, low) in src.iter_mut().zip([32, 41, 50]) {
            let code = bits.field(low, 9);
            let has_literals = words.generation() >= Gfx10;
            *source = if has_literals { words.source(code, 2)? } else { words.operand(code) };
        }
        let dst = bits.field(0, 8);
        let mut vector = Self::new(name, dst, words.operand(dst), src);
        (vector.clamp, vector.neg) = (bits.bit(15), bits.field(61, 3) as u8);
        if writes_carry(name, words.generation()) {
            vector.scalar_dst = words.operand(bits.field(8, 7));
        } else {
            (vector.abs, vector.op_sel) = (bits.field(8, 3) as u8, bits.field(11, 4) as u8);
        }
        if encoding == Encoding::Vop3p {
            vector.op_sel_hi = bits.field(59, 2) as u8 | vector.op_sel >> 3 << 2;
            vector.op_sel &= 7;
        } else {
            vector.omod = bits.field(59, 2) as u8;
        }
        if words.generation() >= Gfx11 {
            vector.add_dpp(bits.field(32, 9), 2, words)?;
        }
        vector.with_implicit_sources(2, words)
    }

    /// VOPD.
    pub(super) fn dual(second: &'static str, words: &mut Words) -> Option<[Self; 2]> {
        let bits = words.pair()?;
        let first = mnemonic(words.family, Encoding::Vopd, bits.field(22, 4))?;
        let mut half = |name, dst, low| {
            let first = words.source(bits.field(low, 9), 2)?;
            let src = [first, bits.register(low + 9, false), Operand::VCC];
            Self::new(name, dst, Operand::Null, src).with_implicit_sources(2, words)
        };
        // The two destinations differ in parity.
        let second_dst = bits.field(49, 7) << 1 | u32::from(!bits.bit(56));
        Some([half(first, bits.field(56, 8), 0)?, half(second, second_dst, 32)?])
    }

    /// The mnemonic without `v_` or `v_dual_`.
    pub fn operation(&self) -> &'static str {
        self.name.trim_start_matches("v_").trim_start_matches("dual_")
    }

    /// Whether the destination is also the third source.
    pub fn accumulates(&self) -> bool {
        let stem = self.operation().trim_start_matches("pk_").split('_').next();
        matches!(stem, Some("mac" | "fmac" | "dot2c" | "dot4c" | "dot8c" | "dot2acc"))
            || self.operation() == "cvt_pkaccum_u8_f32"
    }

    fn with_implicit_sources(mut self, literal: usize, words: &mut Words) -> Option<Self> {
        match self.operation().split('_').next() {
            Some("madak" | "fmaak") => self.src[2] = words.literal(literal)?,
            Some("madmk" | "fmamk") => {
                self.src = [self.src[0], words.literal(literal)?, self.src[1]]
            }
            _ if self.accumulates() => self.src[2] = self.dst,
            _ => {}
        }
        match self.name {
            "v_accvgpr_read_b32" | "v_accvgpr_mov_b32" => {
                self.src[0] = self.src[0].accumulator_if(true)
            }
            _ => {}
        }
        self.dst = self
            .dst
            .accumulator_if(matches!(self.name, "v_accvgpr_write_b32" | "v_accvgpr_mov_b32"));
        Some(self)
    }

    fn add_sdwa(&mut self, encoding: Encoding, second_code: u32, bits: Bits, words: &Words) {
        let gfx8 = words.generation() == Gfx8;
        for (index, (code, low)) in
            [(bits.field(0, 8), 16), (second_code, 24)].into_iter().enumerate()
        {
            let scalar = !gfx8 && bits.bit(low + 7);
            self.src[index] = words.operand(if scalar { code } else { 256 + code });
            self.neg |= u8::from(bits.bit(low + 4)) << index;
            self.abs |= u8::from(bits.bit(low + 5)) << index;
        }
        if encoding != Encoding::Vopc {
            self.clamp = bits.bit(13);
            self.omod = if gfx8 { 0 } else { bits.field(14, 2) as u8 };
        } else if !gfx8 && bits.bit(15) {
            self.scalar_dst = words.operand(bits.field(8, 7));
        }
        self.extension = Extension::Sdwa(Sdwa {
            src_sel: [bits.field(16, 3) as u8, bits.field(24, 3) as u8],
            sign_extend: [bits.bit(19), bits.bit(27)],
            dst_sel: bits.field(8, 3) as u8,
            dst_unused: bits.field(11, 2) as u8,
        });
    }

    /// Reads and returns the DPP word at `index`, if the first source's `code` announces one.
    fn add_dpp(&mut self, code: u32, index: usize, words: &mut Words) -> Option<Option<Bits>> {
        let rdna = words.generation() >= Gfx10;
        if !(code == 250 || rdna && matches!(code, 233 | 234)) {
            return Some(None);
        }
        let bits = words.get(index)?;
        self.src[0] = bits.register(0, false);
        self.extension = match code {
            250 => Extension::Dpp(Dpp {
                control: bits.field(8, 9),
                row_mask: bits.field(28, 4),
                bank_mask: bits.field(24, 4),
                bound_control: bits.bit(19),
                fetch_inactive: rdna && bits.bit(18),
            }),
            _ => Extension::Dpp8(bits.field(8, 24), code == 234),
        };
        Some(Some(bits))
    }
}

/// Whether the long encoding has a scalar destination in place of `abs` and `op_sel`.
fn writes_carry(name: &str, generation: Generation) -> bool {
    match name {
        "v_add_u32" | "v_sub_u32" | "v_subrev_u32" => generation == Gfx8,
        "v_addc_u32" | "v_subb_u32" | "v_subbrev_u32" | "v_mad_u64_u32" | "v_mad_i64_i32" => true,
        _ => name.contains("_co_") || name.starts_with("v_div_scale"),
    }
}

impl Matrix {
    /// The mnemonic of a scaled product's first two words.
    pub(crate) const LOAD_SCALES: &str = "v_mfma_ld_scale_b32";

    /// What a product is called when it follows those.
    pub(crate) fn scaled_name(name: &str) -> Option<&'static str> {
        match name {
            "v_mfma_f32_16x16x128_f8f6f4" => Some("v_mfma_scale_f32_16x16x128_f8f6f4"),
            "v_mfma_f32_32x32x64_f8f6f4" => Some("v_mfma_scale_f32_32x32x64_f8f6f4"),
            _ => None,
        }
    }

    pub(super) fn decode(name: &'static str, words: &mut Words) -> Option<Self> {
        let bits = words.pair()?;
        if name != Self::LOAD_SCALES {
            return Some(Self::unscaled(name, bits, words));
        }
        let product = words.pair_at(2)?;
        let (encoding, opcode) = Encoding::classify(words.generation(), product.0 as u32)?;
        let name = Self::scaled_name(mnemonic(words.family, encoding, opcode)?)?;
        let scales = [0, 1].map(|index| Scale {
            src: words.operand(bits.field(32 + 9 * index, 9)),
            byte: bits.field(11 + index, 1) | bits.field(59 + index, 1) << 1,
        });
        Some(Self { scales: Some(scales), ..Self::unscaled(name, product, words) })
    }

    fn unscaled(name: &'static str, bits: Bits, words: &Words) -> Self {
        let accumulator = words.family == Family::Gfx908 || bits.bit(15);
        let source = |low, flag| words.operand(bits.field(low, 9)).accumulator_if(flag);
        let third = source(50, accumulator && !name.starts_with("v_smfmac"));
        Self {
            name,
            dst: bits.register(0, accumulator),
            src: [source(32, bits.bit(59)), source(41, bits.bit(60)), third],
            cbsz: bits.field(8, 3),
            abid: bits.field(11, 4),
            blgp: bits.field(61, 3),
            scales: None,
        }
    }
}
