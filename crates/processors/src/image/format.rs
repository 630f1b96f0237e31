//! The formats of texels, and each generation's numbers for them.

use crate::Generation::{self, Gfx8, Gfx9, Gfx10};

/// What the bits of a channel stand for, numbered as in `NUM_FORMAT`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the manuals' names")]
pub enum Number {
    Unorm,
    Snorm,
    Uscaled,
    Sscaled,
    Uint,
    Sint,
    Float = 7,
    Srgb = 9,
}

/// The format of a texel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Format {
    /// The bits of each channel from the lowest up, or 0 for one that is absent.
    pub widths: [u8; 4],
    /// What they stand for.
    pub number: Number,
}

const NUMBERS: [Number; 8] = {
    use Number::*;
    [Unorm, Snorm, Uscaled, Sscaled, Uint, Sint, Float, Srgb]
};

/// Each `DATA_FORMAT` from 1 on. RDNA counts through them and their numbers together, so each has
/// a bit for the `NUMBERS` that it comes in on gfx10, and on later generations.
const LAYOUTS: [([u8; 4], [u8; 2]); 14] = [
    ([8, 0, 0, 0], [0x3f; 2]),
    ([16, 0, 0, 0], [0x7f; 2]),
    ([8, 8, 0, 0], [0x3f; 2]),
    ([32, 0, 0, 0], [0x70; 2]),
    ([16, 16, 0, 0], [0x7f; 2]),
    ([11, 11, 10, 0], [0x7f, 0x40]),
    ([10, 11, 11, 0], [0x7f, 0x40]),
    ([2, 10, 10, 10], [0x3f, 0x33]),
    ([10, 10, 10, 2], [0x3f; 2]),
    ([8, 8, 8, 8], [0x3f; 2]),
    ([32, 32, 0, 0], [0x70; 2]),
    ([16, 16, 16, 16], [0x7f; 2]),
    ([32, 32, 32, 0], [0x70; 2]),
    ([32, 32, 32, 32], [0x70; 2]),
];

/// RDNA numbers these apart from the rest.
const SRGB_LAYOUTS: [[u8; 4]; 3] = [[8, 0, 0, 0], [8, 8, 0, 0], [8; 4]];

impl Format {
    /// The bytes of one texel.
    #[inline]
    pub fn size(self) -> u32 {
        self.widths.iter().map(|&width| u32::from(width)).sum::<u32>() / 8
    }

    /// How many channels it has.
    #[inline]
    pub fn channels(self) -> usize {
        self.widths.iter().filter(|&&width| width != 0).count()
    }

    /// Whether a kernel gets its channels as integers, or else as floats.
    #[inline]
    pub fn is_integer(self) -> bool {
        matches!(self.number, Number::Uint | Number::Sint)
    }

    /// By RDNA's `FORMAT`, or before it by `DATA_FORMAT` with `NUM_FORMAT` from bit 6 on.
    #[inline]
    pub fn numbered(generation: Generation, code: u32) -> Option<Self> {
        if generation <= Gfx9 {
            let (widths, [numbers, _]) = *LAYOUTS.get((code & 63).checked_sub(1)? as usize)?;
            let index = NUMBERS.iter().position(|&it| it as u32 == code >> 6)?;
            let number = NUMBERS[index];
            let exists = numbers >> index & 1 != 0 || number == Number::Srgb && widths[0] == 8;
            return exists.then_some(Self { widths, number });
        }
        if let Some(index) = code.checked_sub(if generation == Gfx10 { 128 } else { 64 }) {
            return Some(Self { widths: *SRGB_LAYOUTS.get(index as usize)?, number: Number::Srgb });
        }
        let mut left = code.checked_sub(1)?;
        for (widths, numbers) in LAYOUTS {
            let numbers = numbers[usize::from(generation != Gfx10)];
            if left < numbers.count_ones() {
                let index = (0..8).filter(|bit| numbers >> bit & 1 != 0).nth(left as usize)?;
                return Some(Self { widths, number: NUMBERS[index] });
            }
            left -= numbers.count_ones();
        }
        None
    }

    /// What [`Self::numbered`] takes for it. 0 is no format.
    pub(super) fn code(self, generation: Generation) -> u32 {
        (0..1 << 10).find(|&code| Self::numbered(generation, code) == Some(self)).unwrap_or(0)
    }

    /// The `DST_SEL` fields that give each channel its own place, 0 for an absent colour and 1 for
    /// an absent alpha.
    pub(super) fn swizzle(self) -> u32 {
        let select = |at: u32| if self.widths[at as usize] == 0 { at / 3 } else { 4 + at };
        (0..4).map(|at| select(at) << (3 * at)).sum()
    }

    /// The code for [`Self::numbered`] in the last word of a buffer's descriptor.
    #[inline]
    pub fn code_in_buffer(generation: Generation, word: u32) -> u32 {
        match generation {
            Gfx8 | Gfx9 => word >> 15 & 15 | (word >> 12 & 7) << 6,
            Gfx10 => word >> 12 & 127,
            _ => word >> 12 & 63,
        }
    }

    /// The descriptor of a buffer of `count` such texels. An index past them reads as zeros.
    pub fn buffer(self, generation: Generation, address: u64, count: u32) -> [u32; 4] {
        const RESOURCE_LEVEL: u32 = 1 << 24;
        let code = self.code(generation);
        let format = match generation {
            Gfx8 | Gfx9 => (code & 63) << 15 | code >> 6 << 12,
            Gfx10 => code << 12 | RESOURCE_LEVEL,
            _ => code << 12,
        };
        let records = if generation == Gfx8 { count.saturating_mul(self.size()) } else { count };
        let high = (address >> 32) as u32 | self.size() << 16;
        [address as u32, high, records, self.swizzle() | format]
    }
}
