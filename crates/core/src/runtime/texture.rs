//! Texture and surface objects. One is a few words of descriptors in host memory that kernels read.

use processors::image::{
    ALIGNMENT, Addressing, Border, Filter, Format, Geometry, Image, Number, Sampler,
};
use processors::{Family, Generation};

use super::array::{Array, MAX_IMAGE_SIDE};
use super::context::Context;
use super::device::Device;
use super::memory::Kind;
use crate::agent::{Agent, Descriptors};
use crate::error::{Result, error};

/// What a texture reads.
pub enum Resource {
    Array(Array, Option<ResourceView>),
    /// `size` bytes, fetched by index.
    Linear {
        address: u64,
        format: Format,
        size: usize,
    },
    /// A `height` of 0 makes it one-dimensional.
    Pitched {
        address: u64,
        format: Format,
        width: usize,
        height: usize,
        pitch: usize,
    },
}

/// An array in another format, or a part of it. A range that ends at 0 is all there is, since AMD's
/// HIP ignores both and so programs leave them unset.
#[derive(Clone, Copy, Default)]
pub struct ResourceView {
    pub format: Option<Format>,
    pub levels: [u32; 2],
    pub layers: [u32; 2],
}

/// How a texture reads.
#[derive(Clone, Copy)]
pub struct Sampling {
    pub addressing: [Addressing; 3],
    pub filter: Filter,
    pub level_filter: Filter,
    pub is_normalized: bool,
    /// Whether integers of 8 and 16 bits are read as floats between -1 or 0 and 1.
    pub reads_floats: bool,
    pub is_srgb: bool,
    /// As a view's ranges, one that ends at 0 is no limit.
    pub lod_range: [f32; 2],
}

/// A texture or a surface.
pub struct Texture {
    /// What a kernel is given.
    pub address: u64,
    pub agent: Agent,
    _array: Option<Array>,
}

impl Sampling {
    /// That of a surface, which only loads and stores.
    pub const NONE: Self = Self {
        addressing: [Addressing::Clamp; 3],
        filter: Filter::Point,
        level_filter: Filter::Point,
        is_normalized: false,
        reads_floats: false,
        is_srgb: false,
        lod_range: [0.0; 2],
    };

    fn format(&self, stored: Format) -> Result<Format> {
        let number = match stored.number {
            number if !self.reads_floats || stored.widths[0] == 32 => number,
            Number::Uint => Number::Unorm,
            Number::Sint => Number::Snorm,
            number => number,
        };
        // AMD's HIP heeds the flag only for four channels.
        match (self.is_srgb, stored.widths, number) {
            (true, [8, 8, 8, 8], Number::Unorm) => Ok(Format { number: Number::Srgb, ..stored }),
            (true, [.., 1..=u8::MAX], _) => {
                Err(error!(InvalidArgument, "sRGB needs unsigned bytes that are read as floats"))
            }
            _ => Ok(Format { number, ..stored }),
        }
    }

    fn sampler(&self, has_levels: bool) -> Sampler {
        // Only a coordinate between 0 and 1 repeats.
        let addressing = self.addressing.map(|mode| match mode {
            Addressing::Wrap | Addressing::Mirror if !self.is_normalized => Addressing::Clamp,
            mode => mode,
        });
        let [least, most] = self.lod_range.map(|lod| (lod * 256.0).round() as u32);
        Sampler {
            addressing,
            is_normalized: self.is_normalized,
            truncates: false,
            filters: [self.filter; 2],
            depth_filter: None,
            level_filter: has_levels.then_some(self.level_filter),
            lod_range: [least, if self.lod_range[1] > 0.0 { most } else { u32::MAX }],
            lod_bias: 0,
            border: Border::TransparentBlack,
        }
    }
}

impl ResourceView {
    fn of(&self, mut image: Image) -> Result<Image> {
        let Self { format, levels, layers } = *self;
        if let Some(format) = format {
            if format.size() != image.format.size() {
                return Err(error!(
                    InvalidArgument,
                    "a view's texels must be the size of its array's"
                ));
            }
            image.format = format;
        }
        let check = |what, [first, last]: [u32; 2], count| match first <= last && last < count {
            true => Ok(()),
            false => Err(error!(InvalidArgument, "{what} {first} to {last} are not among {count}")),
        };
        if levels[1] != 0 && image.view[0] != image.view[1] {
            check("levels", levels, image.levels)?;
            image.view = levels;
        }
        if layers[1] != 0 && image.geometry.is_layered() {
            check("layers", layers, image.size[2])?;
            image.address += u64::from(layers[0]) * image.layout()[0].slice_pitch;
            image.size[2] = layers[1] - layers[0] + 1;
        }
        Ok(image)
    }
}

/// Whether descriptors of this family can have the image's pitch. gfx10.1 has no field for it.
fn is_describable(family: Family, image: &Image) -> bool {
    family != Family::Gfx1010 || image.layout()[0].pitch == image.padded(image.size[0])
}

/// A single flat level as an image of its own, since the device library takes a descriptor's height
/// for that of the level in view.
fn isolated(family: Family, image: Image) -> Image {
    let level = image.layout()[image.view[0] as usize];
    let pitch = Some(level.pitch as u32 / image.format.size());
    let alone =
        Image { address: level.address, size: level.size, pitch, levels: 1, view: [0; 2], ..image };
    let is_flat = matches!(image.geometry, Geometry::Line | Geometry::Plane);
    let is_apart = is_flat && image.view[0] == image.view[1];
    if is_apart && is_describable(family, &alone) { alone } else { image }
}

impl Context {
    /// A surface is a texture with [`Sampling::NONE`].
    pub fn texture(
        &self,
        device: &Device,
        resource: Resource,
        sampling: &Sampling,
    ) -> Result<Texture> {
        let (agent, family) = (&device.agent, device.agent.texture_unit()?);
        let generation = family.generation();
        let (mut image, array) = match resource {
            Resource::Array(array, _) if array.image.generation != generation => {
                return Err(error!(
                    InvalidArgument,
                    "the array is laid out for another kind of GPU"
                ));
            }
            Resource::Array(array, view) => {
                (isolated(family, view.unwrap_or_default().of(array.image)?), Some(array))
            }
            Resource::Linear { address, format, size } => {
                let format = sampling.format(format)?;
                let words = self.buffer(generation, address, format, size)?;
                return self.object(device, &words, None);
            }
            Resource::Pitched { address, format, width, height, pitch } => {
                (self.pitched(family, address, format, [width, height], pitch)?, None)
            }
        };
        image.format = sampling.format(image.format)?;
        let sampler = sampling.sampler(image.view[0] != image.view[1]);
        let width = image.layout()[image.view[0] as usize].size[0];
        let words = agent.backend().descriptors(&image, &sampler)?.object(image.format, width);
        self.object(device, &words, array)
    }

    /// Waits for the kernels that may use it.
    pub fn destroy_texture(&self, texture: &Texture) -> Result<()> {
        self.free(texture.address).map(drop)
    }

    /// An object that holds these words, and keeps `array` valid.
    pub fn object(&self, device: &Device, words: &[u32], array: Option<Array>) -> Result<Texture> {
        let address = self.allocate(device, Kind::Host, size_of_val(words), 0)?;
        // SAFETY: the memory is new, large enough, aligned, and the host's.
        unsafe { std::ptr::copy_nonoverlapping(words.as_ptr(), address as *mut u32, words.len()) };
        Ok(Texture { address, agent: device.agent.clone(), _array: array })
    }

    /// Where kernels see `size` bytes that a texture is to read.
    fn texels_at(&self, address: u64, size: usize) -> Result<u64> {
        let refuse = |cause| Err(error!(InvalidArgument, "{address:#x} is {cause}"));
        let Some(location) = self.locate(address) else { return refuse("in no allocation") };
        let is_hosts = location.backing.host == Some(address - location.offset as u64);
        let seen =
            if is_hosts { location.backing.device + location.offset as u64 } else { address };
        if !seen.is_multiple_of(ALIGNMENT) {
            refuse("not aligned to the 256 bytes that a texture needs")
        } else if size > location.rest() {
            let rest = location.rest();
            Err(error!(InvalidArgument, "a texture of {size} bytes overruns the {rest} allocated"))
        } else {
            Ok(seen)
        }
    }

    /// ROCr's descriptor of a buffer counts bytes where the hardware counts texels, and so lets a
    /// fetch run past the end. This one is the same on every agent.
    fn buffer(
        &self,
        generation: Generation,
        address: u64,
        format: Format,
        size: usize,
    ) -> Result<[u32; 20]> {
        let address = self.texels_at(address, size)?;
        let count = u32::try_from(size / format.size() as usize).ok().filter(|&it| it != 0);
        let count = count.ok_or_else(|| {
            error!(InvalidArgument, "{size} bytes are not 1 to {} texels", u32::MAX)
        })?;
        if format.number == Number::Srgb {
            return Err(error!(InvalidArgument, "linear memory cannot be read as sRGB"));
        }
        let mut image = [0; 8];
        image[..4].copy_from_slice(&format.buffer(generation, address, count));
        Ok(Descriptors { image, sampler: [0; 4] }.object(format, count))
    }

    fn pitched(
        &self,
        family: Family,
        address: u64,
        format: Format,
        [width, height]: [usize; 2],
        pitch: usize,
    ) -> Result<Image> {
        let (texel, rows) = (format.size() as usize, height.max(1));
        let refuse =
            |cause| Err(error!(InvalidArgument, "a texture of {width} x {height} {cause}"));
        if width == 0 || width.max(height).max(pitch / texel) > MAX_IMAGE_SIDE {
            return refuse(format!("must have a size and a pitch of 1 to {MAX_IMAGE_SIDE} texels"));
        } else if pitch < width * texel || !pitch.is_multiple_of(ALIGNMENT as usize) {
            return refuse(format!(
                "needs a pitch of whole 256 bytes that holds a row, not {pitch}"
            ));
        }
        let image = Image {
            generation: family.generation(),
            address: self.texels_at(address, (rows - 1) * pitch + width * texel)?,
            geometry: if height == 0 { Geometry::Line } else { Geometry::Plane },
            format,
            size: [width as u32, rows as u32, 1],
            pitch: Some((pitch / texel) as u32),
            levels: 1,
            view: [0; 2],
        };
        match is_describable(family, &image) {
            true => Ok(image),
            false => refuse("needs the least pitch that holds a row on gfx10.1".into()),
        }
    }
}
