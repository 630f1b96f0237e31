//! The sets of processors that share their opcodes, and those that share their encodings.

/// A generation of encodings.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[expect(missing_docs, reason = "LLVM's names")]
pub enum Generation {
    Gfx8,
    Gfx9,
    Gfx10,
    Gfx11,
    Gfx12,
}

/// A set of processors that share their opcodes. The generated tables of opcodes follow this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "each is named after a member")]
pub enum Family {
    Gfx803,
    Gfx900,
    Gfx904,
    Gfx906,
    Gfx908,
    Gfx90a,
    Gfx942,
    Gfx950,
    Gfx1010,
    Gfx1030,
    Gfx1100,
    Gfx1150,
    Gfx1200,
}

impl Family {
    /// For each family in order, its generation, and the member that its opcodes are read from.
    pub const ALL: &[(Generation, &str)] = &[
        (Generation::Gfx8, "gfx803"),
        (Generation::Gfx9, "gfx900"),
        (Generation::Gfx9, "gfx904"),
        (Generation::Gfx9, "gfx906"),
        (Generation::Gfx9, "gfx908"),
        (Generation::Gfx9, "gfx90a"),
        (Generation::Gfx9, "gfx942"),
        (Generation::Gfx9, "gfx950"),
        (Generation::Gfx10, "gfx1012"),
        (Generation::Gfx10, "gfx1030"),
        (Generation::Gfx11, "gfx1100"),
        (Generation::Gfx11, "gfx1150"),
        (Generation::Gfx12, "gfx1201"),
    ];

    /// The generation of its encodings.
    #[inline]
    pub fn generation(self) -> Generation {
        Self::ALL[self as usize].0
    }

    /// The lanes in a wave, unless a kernel's descriptor asks otherwise.
    pub fn wave_size(self) -> u32 {
        if self.generation() >= Generation::Gfx10 { 32 } else { 64 }
    }

    /// CDNA 2 and later, where memory instructions reach accumulation registers too.
    #[inline]
    pub fn has_unified_registers(self) -> bool {
        matches!(self, Self::Gfx90a | Self::Gfx942 | Self::Gfx950)
    }

    /// CDNA 3 and later, which among much else give an access's scope by the bits `sc0` and `sc1`.
    #[inline]
    pub fn extends_gfx940(self) -> bool {
        matches!(self, Self::Gfx942 | Self::Gfx950)
    }

    /// Whether its 8-bit floats are OCP's. gfx942 has the FNUZ formats under the same mnemonics.
    pub fn has_ocp_floats(self) -> bool {
        matches!(self, Self::Gfx950 | Self::Gfx1200)
    }

    /// The step in which a workgroup gets LDS, in bytes.
    pub fn lds_step(self) -> u32 {
        match self {
            Self::Gfx950 => 1280,
            _ if self >= Self::Gfx1030 => 1024,
            _ => 512,
        }
    }

    /// Whether dot and matrix products of 16-bit floats take denormals for zero in every mode.
    pub fn flushes_products(self) -> bool {
        self == Self::Gfx90a
    }
}
