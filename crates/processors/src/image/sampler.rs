//! The four words that say how an image is sampled.

use super::Field;
use crate::Generation::{self, Gfx12};

/// What lies beyond an image's edge, numbered as in `CLAMP_X`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the manuals' names")]
pub enum Addressing {
    Wrap,
    Mirror,
    Clamp,
    MirrorOnce,
    HalfBorder,
    MirrorOnceHalfBorder,
    Border,
    MirrorOnceBorder,
}

/// How texels, or levels, are combined.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Filter {
    /// The nearest one is taken.
    Point,
    /// The two nearest are weighed.
    Linear,
}

/// The colour of the border.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "the manuals' names")]
pub enum Border {
    TransparentBlack,
    OpaqueBlack,
    OpaqueWhite,
}

/// How an image is sampled. Levels of detail count in 256ths.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Sampler {
    /// For each axis.
    pub addressing: [Addressing; 3],
    /// Whether coordinates run from 0 to 1, or else count texels.
    pub is_normalized: bool,
    /// Whether a point's coordinates are cut off, and not first rounded to 256ths of a texel.
    pub truncates: bool,
    /// For a magnified image, and for a minified one.
    pub filters: [Filter; 2],
    /// Between a volume's slices, if that differs.
    pub depth_filter: Option<Filter>,
    /// Between levels. Without one, only the first is used.
    pub level_filter: Option<Filter>,
    /// The least and the greatest level of detail.
    pub lod_range: [u32; 2],
    /// What is added to it.
    pub lod_bias: i32,
    /// What `Addressing::Border` gives.
    pub border: Border,
}

const ADDRESSING: [Field; 3] = [Field(0, 3), Field(3, 3), Field(6, 3)];
const UNNORMALIZED: Field = Field(15, 1);
const TRUNCATES: Field = Field(27, 1);
const LOD_BIAS: Field = Field(64, 14);
/// The bit above each asks for anisotropy as well.
const FILTERS: [Field; 2] = [Field(84, 1), Field(86, 1)];
const DEPTH_FILTER: Field = Field(88, 2);
const LEVEL_FILTER: Field = Field(90, 2);
const BORDER: Field = Field(126, 2);

#[inline]
fn lod_range(generation: Generation) -> [Field; 2] {
    let width = if generation == Gfx12 { 13 } else { 12 };
    [Field(32, width), Field(32 + width as usize, width)]
}

impl Sampler {
    /// What `words` say, unless the border's colour is in a table.
    #[inline]
    pub fn read(generation: Generation, words: &[u32; 4]) -> Option<Self> {
        use Addressing::*;
        const MODES: [Addressing; 8] = [
            Wrap,
            Mirror,
            Clamp,
            MirrorOnce,
            HalfBorder,
            MirrorOnceHalfBorder,
            Border,
            MirrorOnceBorder,
        ];
        let filter = |code: u32| if code == 0 { Filter::Point } else { Filter::Linear };
        let optional = |field: Field| field.get(words).checked_sub(1).map(filter);
        let borders =
            [self::Border::TransparentBlack, self::Border::OpaqueBlack, self::Border::OpaqueWhite];
        Some(Self {
            addressing: ADDRESSING.map(|field| MODES[field.get(words) as usize]),
            is_normalized: UNNORMALIZED.get(words) == 0,
            truncates: TRUNCATES.get(words) != 0,
            filters: FILTERS.map(|field| filter(field.get(words))),
            depth_filter: optional(DEPTH_FILTER),
            level_filter: optional(LEVEL_FILTER),
            lod_range: lod_range(generation).map(|field| field.get(words)),
            lod_bias: (LOD_BIAS.get(words) << 18) as i32 >> 18,
            border: *borders.get(BORDER.get(words) as usize)?,
        })
    }

    /// Its descriptor.
    pub fn write(&self, generation: Generation) -> [u32; 4] {
        let mut words = [0; 4];
        let optional = |filter: Option<Filter>| filter.map_or(0, |it| it as u32 + 1);
        ADDRESSING[0].set(&mut words, self.addressing[0] as u32);
        UNNORMALIZED.set(&mut words, (!self.is_normalized).into());
        TRUNCATES.set(&mut words, self.truncates.into());
        FILTERS[0].set(&mut words, self.filters[0] as u32);
        FILTERS[1].set(&mut words, self.filters[1] as u32);
        DEPTH_FILTER.set(&mut words, optional(self.depth_filter));
        LOD_BIAS.set(&mut words, self.lod_bias as u32);
        BORDER.set(&mut words, self.border as u32);
        self.amend(generation, &mut words);
        words
    }

    /// Adds what HSA's samplers cannot express: a mode for each further axis, and levels.
    pub fn amend(&self, generation: Generation, words: &mut [u32; 4]) {
        (1..3).for_each(|axis| ADDRESSING[axis].set(words, self.addressing[axis] as u32));
        LEVEL_FILTER.set(words, self.level_filter.map_or(0, |it| it as u32 + 1));
        for (field, lod) in lod_range(generation).into_iter().zip(self.lod_range) {
            field.set(words, lod.min((1 << field.1) - 1));
        }
    }
}
