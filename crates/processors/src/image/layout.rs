//! Where the rows, slices and mipmap levels of a linear image lie. A descriptor does not say, so
//! these are the hardware's own rules, as AMD's address library has them.

use super::Format;
use crate::Generation::{self, Gfx8, Gfx9, Gfx12};

/// What an image's address is a multiple of, and as a rule its pitch.
pub const ALIGNMENT: u64 = 256;

/// The most levels that a mipmap has.
pub const MAX_LEVELS: usize = 17;

/// The kinds of image, numbered as in an instruction's `DIM`. A descriptor's `TYPE` is 8 more.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Geometry {
    /// One dimension.
    Line,
    /// Two.
    Plane,
    /// Three.
    Volume,
    /// Planes in sixes.
    Cube,
    /// Layers of one dimension.
    Lines,
    /// Layers of two.
    Planes,
}

impl Geometry {
    /// The later numbers are those of multisampled images.
    #[inline]
    pub fn numbered(number: u32) -> Option<Self> {
        use Geometry::*;
        [Line, Plane, Volume, Cube, Lines, Planes].get(number as usize).copied()
    }

    /// Along how many axes it is filtered.
    #[inline]
    pub fn axes(self) -> usize {
        [1, 2, 3, 2, 1, 2][self as usize]
    }

    /// Whether a layer, or a face, follows those coordinates.
    #[inline]
    pub fn is_layered(self) -> bool {
        matches!(self, Self::Cube | Self::Lines | Self::Planes)
    }
}

/// An image in memory, and the levels of it that are in view.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Image {
    /// Whose rules it follows.
    pub generation: Generation,
    /// Its first byte.
    pub address: u64,
    /// Its kind.
    pub geometry: Geometry,
    /// Its texels.
    pub format: Format,
    /// The width, the height, and the depth or the layers of level 0. None is 0.
    pub size: [u32; 3],
    /// The texels from one row to the next, if not what the width gives. Only a single level has it.
    pub pitch: Option<u32>,
    /// How many levels it has in memory.
    pub levels: u32,
    /// The first and the last that are in view.
    pub view: [u32; 2],
}

/// One level of an image.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Level {
    /// Its first byte.
    pub address: u64,
    /// The bytes from one row to the next.
    pub pitch: u64,
    /// The bytes from one slice, or layer, to the next.
    pub slice_pitch: u64,
    /// As in [`Image::size`].
    pub size: [u32; 3],
}

impl Image {
    /// The bytes of a row of `width` texels with its padding, as they count towards a slice.
    #[inline]
    pub fn padded(&self, width: u32) -> u64 {
        let texel = u64::from(self.format.size());
        // gfx8 wants whole slices of 64 texels too.
        let step = if self.generation == Gfx8 { ALIGNMENT.max(64 * texel) } else { ALIGNMENT };
        (u64::from(width) * texel).next_multiple_of(step)
    }

    /// Each of its levels. Every slice holds its share of all of them.
    #[inline]
    pub fn layout(&self) -> [Level; MAX_LEVELS] {
        let ([width, height, depth], texel) = (self.size, u64::from(self.format.size()));
        let mut all = [Level::default(); MAX_LEVELS];
        let (count, mut used) = (self.levels.min(MAX_LEVELS as u32), 0);
        for turn in 0..count {
            // RDNA has the smallest first, each with a pitch of its own.
            let number = if self.generation <= Gfx9 { turn } else { count - 1 - turn };
            let stored = |size: u32| size.div_ceil(1 << number);
            let across = if self.generation <= Gfx9 { width } else { stored(width) };
            let [pitch, counted] = match self.pitch {
                Some(pitch) => [u64::from(pitch) * texel; 2],
                None if self.generation == Gfx12 => {
                    [(u64::from(across) * texel).next_multiple_of(128), self.padded(across)]
                }
                None => [self.padded(across); 2],
            };
            let shrunk = |size: u32| (size >> number).max(1);
            let depth = if self.geometry == Geometry::Volume { shrunk(depth) } else { depth };
            let size = [shrunk(width), shrunk(height), depth];
            all[number as usize] =
                Level { address: self.address + used, pitch, slice_pitch: 0, size };
            used += counted * u64::from(stored(height));
        }
        all[..count as usize].iter_mut().for_each(|level| level.slice_pitch = used);
        all
    }

    /// How much memory it takes.
    pub fn bytes(&self) -> u64 {
        self.layout()[0].slice_pitch * u64::from(self.size[2])
    }
}
