//! What an instruction of the texture unit asks for: an image access, or a formatted one to a buffer.

use amdgcn::decode::Generation;
use processors::image::Geometry;

use crate::state::wave::{Reg, Source};

pub(crate) struct TexelAccess {
    pub(crate) generation: Generation,
    pub(crate) action: Action,
    /// The first register of the descriptor.
    pub(crate) resource: Reg,
    pub(crate) data: Data,
    /// None for a buffer, which the operation's `access` leads to.
    pub(crate) place: Option<Place>,
    /// A typed buffer access brings the code of its own format.
    pub(crate) format: Option<u32>,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Load,
    Store,
    Sample(Sampling),
    /// Gives the size of a level, and how many there are.
    Measure,
}

/// The registers that are read or written.
#[derive(Clone, Copy)]
pub(crate) struct Data {
    pub(crate) first: Reg,
    /// A bit for each channel that they hold.
    pub(crate) mask: u8,
    /// Whether each has 16 bits, and whether two of those share a register.
    pub(crate) is_narrow: bool,
    pub(crate) is_packed: bool,
}

/// Where in an image each lane goes.
pub(crate) struct Place {
    /// What is there is up to the action, and comes in the order of `Sampling`'s fields.
    pub(crate) words: [Source; Place::MAX_WORDS],
    /// If the instruction does not say, the descriptor does.
    pub(crate) geometry: Option<Geometry>,
    /// Whether the coordinates of a layered image include the layer.
    pub(crate) has_layer: bool,
    /// Whether a level, a level of detail or a least one follows them.
    pub(crate) has_level: bool,
    /// Whether they have 16 bits each.
    pub(crate) is_narrow: bool,
    /// Whether the descriptor has only its first four words.
    pub(crate) is_short: bool,
}

impl Place {
    pub(crate) const MAX_WORDS: usize = 12;
}

#[derive(Clone, Copy)]
pub(crate) struct Sampling {
    pub(crate) has_offsets: bool,
    pub(crate) has_bias: bool,
    pub(crate) detail: Detail,
    /// The first register of the sampler.
    pub(crate) sampler: Reg,
    /// Whether coordinates count texels, whatever the sampler says.
    pub(crate) is_unnormalized: bool,
    /// The channel of which it gives four texels, unfiltered.
    pub(crate) gathers: Option<u8>,
}

/// Where the level of detail comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    Zero,
    Given,
    Gradients { is_narrow: bool },
}

impl Data {
    /// How many registers they are.
    pub(crate) fn words(&self) -> u16 {
        (self.mask.count_ones() as u16).div_ceil(1 + u16::from(self.is_packed))
    }
}
