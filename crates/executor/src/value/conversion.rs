//! gfx950's `v_cvt_scalef32_*`, whose names say what they convert and how many.

use amdgcn::decode::Vector;

use super::matrix::Element;
use super::mode::Mode;

/// Widening multiplies by a power of two, and narrowing divides by it.
pub(crate) struct Conversion {
    pub(crate) from: Element,
    pub(crate) to: Element,
    pub(crate) count: usize,
    /// Whether the elements come from two sources in turn.
    pub(crate) alternates: bool,
    /// Whether the second source has random bits to round by.
    pub(crate) is_stochastic: bool,
    /// Where the elements begin in each source, and in the destination.
    pub(crate) first_bits: [usize; 2],
    /// A bit for each source.
    pub(crate) abs: u8,
    pub(crate) neg: u8,
    pub(crate) mode: Mode,
}

/// The step of `v_prng_b32`, a linear feedback shift register.
pub(crate) fn next_random(bits: u32) -> u32 {
    (bits << 1) ^ ((bits >> 31) * 197)
}

impl Conversion {
    /// `name` is the rest of the mnemonic, such as `sr_pk32_fp6_bf16`.
    pub(crate) fn new(name: &str, vector: &Vector, mode: Mode) -> Option<Self> {
        let mut parts = name.rsplit('_');
        let (from, to) =
            (Element::named(parts.next()?, mode)?, Element::named(parts.next()?, mode)?);
        let is_stochastic = name.starts_with("sr_");
        let (count, alternates) = match parts.next() {
            Some("2xpk16") => (32, true),
            Some("pk32") => (32, false),
            Some("pk") => (2, from == Element::F32 && !is_stochastic),
            _ => (1, false),
        };
        // `op_sel` chooses among the halves or the bytes of a register that is not filled.
        let first_bit = |element: Element, half: u8, byte: u8| match count * element.bits() {
            16 => 16 * usize::from(half & 1),
            8 => 8 * usize::from(byte & 3),
            _ => 0,
        };
        let Vector { op_sel, abs, neg, .. } = *vector;
        let first_bits = [first_bit(from, op_sel, op_sel), first_bit(to, op_sel >> 3, op_sel >> 2)];
        Some(Self { from, to, count, alternates, is_stochastic, first_bits, abs, neg, mode })
    }

    /// Which of the instruction's sources has the scale.
    pub(crate) fn scale_index(&self) -> usize {
        1 + usize::from(self.alternates || self.is_stochastic)
    }

    /// How many registers a source of elements takes, and how many the result.
    pub(crate) fn words(&self) -> [u16; 2] {
        let each = self.count >> usize::from(self.alternates);
        [each * self.from.bits(), self.count * self.to.bits()].map(|bits| bits.div_ceil(32) as u16)
    }
}
