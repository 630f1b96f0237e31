//! What a texture object holds for a kernel: the descriptors of an image and of a sampler, as AMD's
//! device library expects to find them.

use processors::image::{Format, Image, Number, Sampler};
use processors::{Family, Processor};

use super::Agent;
use crate::error::{Result, error};

/// Twelve words for the image, of which the hardware reads eight, and eight for the sampler.
pub(crate) type TextureWords = [u32; 20];

/// The hardware's own words.
pub struct Descriptors {
    pub image: [u32; 8],
    pub sampler: [u32; 4],
}

impl Descriptors {
    pub(super) fn written(image: &Image, sampler: &Sampler) -> Self {
        Self { image: image.write(), sampler: sampler.write(image.generation) }
    }

    /// With what the device library reads behind the image's descriptor.
    pub(crate) fn object(&self, format: Format, width: u32) -> TextureWords {
        let ([kind, order], mut words) = (hsa_format(format), [0; 20]);
        words[..8].copy_from_slice(&self.image);
        words[8..11].copy_from_slice(&[kind, order, width]);
        words[12..16].copy_from_slice(&self.sampler);
        words
    }
}

/// An `hsa_ext_image_format_t`: the type of a channel, and their order.
pub(super) fn hsa_format(format: Format) -> [u32; 2] {
    let size = format.widths[0].ilog2() - 3;
    let first = match format.number {
        Number::Snorm => 0,
        Number::Unorm | Number::Srgb => 2,
        Number::Sint | Number::Sscaled => 8,
        Number::Uint | Number::Uscaled => 11,
        Number::Float => 13,
    };
    let order = match format.channels() {
        1 => 1,
        2 => 3,
        _ if format.number == Number::Srgb => 14,
        _ => 8,
    };
    [first + size, order]
}

impl Agent {
    /// The family of its texture unit, if it has one that hipstate can drive.
    #[doc(hidden)]
    pub fn texture_unit(&self) -> Result<Family> {
        let target = self.target();
        if target.nvidia().is_some() {
            return Err(error!(Unsupported, "the cuda agent has no arrays, textures or surfaces"));
        }
        let family = Processor::named(target.processor()).and_then(|it| it.family);
        family.filter(|it| !matches!(it, Family::Gfx942 | Family::Gfx950)).ok_or_else(|| {
            let name = target.processor();
            error!(Unsupported, "{name} has no image hardware for arrays, textures or surfaces")
        })
    }
}
