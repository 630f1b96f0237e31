//! What the texture unit reads: formats, the descriptors of images and samplers, and where the
//! texels of an image lie. The runtime writes descriptors from these tables, and the executor reads
//! them by the same ones.
//!
//! Fields are those of "Image Resource" and "Image Sampler" in the manuals. Only linear images are
//! laid out as a card does it.

mod descriptor;
mod format;
mod layout;
mod sampler;

pub use format::{Format, Number};
pub use layout::{ALIGNMENT, Geometry, Image, Level, MAX_LEVELS};
pub use sampler::{Addressing, Border, Filter, Sampler};

/// The lowest bit and the width of a field, which may run on into the next word.
#[derive(Clone, Copy)]
struct Field(usize, u32);

impl Field {
    /// One that a generation does not have. It reads as 0.
    const NONE: Self = Self(0, 0);

    #[inline]
    fn get(self, words: &[u32]) -> u32 {
        let word = |index: usize| u64::from(words.get(self.0 / 32 + index).copied().unwrap_or(0));
        ((word(0) | word(1) << 32) >> (self.0 % 32) & ((1 << self.1) - 1)) as u32
    }

    fn set(self, words: &mut [u32], value: u32) {
        for (bit, place) in (0..self.1).zip(self.0..) {
            let word = &mut words[place / 32];
            *word = *word & !(1 << (place % 32)) | (value >> bit & 1) << (place % 32);
        }
    }
}
