//! What an operand field can name.

use super::Generation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// A scalar register, numbered as before gfx11, which swapped the codes of `m0` and `null`.
    Sgpr(u8),
    /// A vector register. The accumulation registers follow from 256.
    Vgpr(u16),
    /// Reads as zero and ignores writes.
    Null,
    Integer(i32),
    /// An inline floating-point constant, as its f16, f32 and f64 bits.
    Float(&'static (u16, u32, u64)),
    Literal(u32),
    SharedBase,
    SharedLimit,
    PrivateBase,
    PrivateLimit,
    Scc,
    /// Whether VCC is zero, and whether EXEC is.
    Vccz,
    Execz,
    /// A code that is reserved, or that no compiler uses for compute.
    Other,
}

/// ±0.5, ±1, ±2, ±4 and 1/2π.
static FLOATS: [(u16, u32, u64); 9] = [
    (0x3800, 0x3f00_0000, 0x3fe0 << 48),
    (0xb800, 0xbf00_0000, 0xbfe0 << 48),
    (0x3c00, 0x3f80_0000, 0x3ff0 << 48),
    (0xbc00, 0xbf80_0000, 0xbff0 << 48),
    (0x4000, 0x4000_0000, 0x4000 << 48),
    (0xc000, 0xc000_0000, 0xc000 << 48),
    (0x4400, 0x4080_0000, 0x4010 << 48),
    (0xc400, 0xc080_0000, 0xc010 << 48),
    (0x3118, 0x3e22_f983, 0x3fc4_5f30_6dc9_c882),
];

impl Operand {
    pub const VCC: Self = Self::Sgpr(106);

    pub(super) fn from_code(generation: Generation, code: u32) -> Self {
        match (code, generation) {
            (124, Generation::Gfx11 | Generation::Gfx12) | (125, Generation::Gfx10) => Self::Null,
            (125, Generation::Gfx11 | Generation::Gfx12) => Self::Sgpr(124),
            (0..=124 | 126 | 127, _) => Self::Sgpr(code as u8),
            (128..=192, _) => Self::Integer(code as i32 - 128),
            (193..=208, _) => Self::Integer(192 - code as i32),
            (235, _) => Self::SharedBase,
            (236, _) => Self::SharedLimit,
            (237, _) => Self::PrivateBase,
            (238, _) => Self::PrivateLimit,
            (240..=248, _) => Self::Float(&FLOATS[code as usize - 240]),
            (251, _) if generation < Generation::Gfx11 => Self::Vccz,
            (252, _) if generation < Generation::Gfx11 => Self::Execz,
            (253, _) => Self::Scc,
            (256.., _) => Self::Vgpr(code as u16 - 256),
            _ => Self::Other,
        }
    }

    pub fn accumulator_if(self, accumulator: bool) -> Self {
        match self {
            Self::Vgpr(index) if accumulator => Self::Vgpr(index | 256),
            _ => self,
        }
    }
}
