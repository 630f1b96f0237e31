//! Arrays and mipmaps. One is device memory in the texture unit's linear layout, so a copy to or from
//! it is an ordinary pitched copy.

use std::sync::Arc;

use processors::Generation;
use processors::image::{Format, Geometry, Image, Level};

use super::context::Context;
use super::device::Device;
use super::memory::{Backing, Kind};
use crate::agent::{Agent, Extent, Span};
use crate::error::{Result, error};

/// The most texels across and down, as ROCr has it for every card.
pub const MAX_IMAGE_SIDE: usize = 16384;
/// The most slices or layers.
pub const MAX_IMAGE_DEPTH: usize = 8192;

/// What a program asks for.
#[derive(Clone, Copy)]
pub struct ArrayShape {
    pub format: Format,
    /// A height or a depth of 0 is a dimension that it does not have.
    pub size: [usize; 3],
    /// Whether the depth counts layers.
    pub is_layered: bool,
    pub levels: u32,
}

/// An array, a mipmap, or one level of that. Its memory stays valid for as long as a clone lives.
#[derive(Clone)]
pub struct Array {
    pub(super) image: Image,
    backing: Arc<Backing>,
}

impl ArrayShape {
    fn geometry(&self) -> Result<Geometry> {
        let [width, height, depth] = self.size;
        if width.max(height) > MAX_IMAGE_SIDE || depth > MAX_IMAGE_DEPTH {
            return Err(error!(
                InvalidArgument,
                "{width} x {height} x {depth} is more than an array's {MAX_IMAGE_SIDE} x \
                 {MAX_IMAGE_SIDE} x {MAX_IMAGE_DEPTH}"
            ));
        }
        Ok(match (self.size.map(|it| it != 0), self.is_layered) {
            ([true, false, false], false) => Geometry::Line,
            ([true, true, false], false) => Geometry::Plane,
            ([true, true, true], false) => Geometry::Volume,
            ([true, false, true], true) => Geometry::Lines,
            ([true, true, true], true) => Geometry::Planes,
            (_, is_layered) => {
                let kind = if is_layered { "a layered array" } else { "an array" };
                return Err(error!(
                    InvalidArgument,
                    "{kind} cannot be {width} x {height} x {depth}"
                ));
            }
        })
    }
}

impl Context {
    pub fn allocate_array(&self, device: &Device, shape: ArrayShape) -> Result<Array> {
        let generation = device.agent.texture_unit()?.generation();
        let (geometry, ArrayShape { format, levels, .. }) = (shape.geometry()?, shape);
        let size = shape.size.map(|it| it.max(1) as u32);
        let most = size[..geometry.axes()].iter().fold(0, |most, it| most.max(it.ilog2() + 1));
        if !(1..=most).contains(&levels) {
            return Err(error!(InvalidArgument, "this size has 1 to {most} levels, not {levels}"));
        } else if levels > 1 && generation == Generation::Gfx8 {
            return Err(error!(Unsupported, "mipmaps need gfx9 or later"));
        }
        let view = [0, levels - 1];
        let mut image =
            Image { generation, address: 0, geometry, format, size, pitch: None, levels, view };
        if levels == 1 && matches!(geometry, Geometry::Line | Geometry::Plane) {
            // gfx12 would take less, which ROCr does not.
            image.pitch = Some(image.padded(size[0]) as u32 / format.size());
        }
        image.address = self.allocate(device, Kind::Device, image.bytes() as usize, 0)?;
        let location = self.locate(image.address);
        let location = location.ok_or_else(|| error!(Runtime, "the device was reset meanwhile"))?;
        Ok(Array { image, backing: location.backing })
    }

    /// Waits for the device. The memory goes once no texture or surface has it either.
    pub fn free_array(&self, array: &Array) -> Result<()> {
        let location = self.locate(array.image.address);
        if location.is_some_and(|it| Arc::ptr_eq(&it.backing, &array.backing)) {
            self.free(array.image.address)?;
        }
        Ok(())
    }
}

impl Array {
    pub fn agent(&self) -> &Agent {
        &self.backing.agent
    }

    /// The memory that it takes with all its levels.
    pub fn bytes(&self) -> usize {
        self.backing.size
    }

    /// Where the first level in view lies.
    pub fn layout(&self) -> Level {
        self.image.layout()[self.image.view[0] as usize]
    }

    /// What it would have been asked for as.
    pub fn shape(&self) -> ArrayShape {
        let Image { geometry, format, view: [first, last], .. } = self.image;
        let [width, height, depth] = self.layout().size.map(|it| it as usize);
        let (has_height, is_layered) = (geometry.axes() > 1, geometry.is_layered());
        let has_depth = is_layered || geometry == Geometry::Volume;
        let size = [width, height * usize::from(has_height), depth * usize::from(has_depth)];
        ArrayShape { format, size, is_layered, levels: last - first + 1 }
    }

    /// One level of a mipmap, as an array.
    pub fn level(&self, number: u32) -> Result<Self> {
        let Image { levels, .. } = self.image;
        if number >= levels {
            return Err(error!(
                InvalidArgument,
                "a mipmap of {levels} levels has no level {number}"
            ));
        }
        let image = Image { view: [number; 2], ..self.image };
        Ok(Self { image, backing: self.backing.clone() })
    }

    /// Where `extent` lies from byte `x` of row `y` of slice `z` on. The layers of a one-dimensional
    /// array may be named as rows too.
    pub fn span(&self, [x, y, z]: [usize; 3], extent: Extent) -> Result<Span> {
        let Level { address, mut pitch, slice_pitch, size } = self.layout();
        let [width, mut height, mut depth] = size.map(|it| it as usize);
        if self.image.geometry == Geometry::Lines && z == 0 && extent.depth <= 1 {
            (pitch, height, depth) = (slice_pitch, depth, 1);
        }
        let width = width * self.image.format.size() as usize;
        let ends = [(x, extent.width, width), (y, extent.height, height), (z, extent.depth, depth)];
        let fits = ends.iter().all(|&(at, count, most)| at.saturating_add(count) <= most);
        let span = Span::strided(address, pitch as usize, slice_pitch as usize);
        span.at([x, y, z]).filter(|_| fits).ok_or_else(|| {
            let Extent { width: across, height: down, depth: deep } = extent;
            error!(
                InvalidArgument,
                "{across} bytes x {down} x {deep} at ({x}, {y}, {z}) overrun an array of \
                 {width} bytes x {height} x {depth}"
            )
        })
    }

    /// The pieces of `count` bytes that run on from row to row, from byte `x` of row `y`: what is left
    /// of that row, whole rows, and the start of another.
    pub fn run(&self, [x, y]: [usize; 2], count: usize) -> Result<Vec<(Span, Extent)>> {
        let row = (self.layout().size[0] * self.image.format.size()) as usize;
        let head = if x == 0 { 0 } else { count.min(row.saturating_sub(x).max(1)) };
        let (next, rest) = (y.saturating_add(usize::from(x != 0)), count - head);
        let pieces = [
            ([x, y, 0], head, 1),
            ([0, next, 0], row, rest / row),
            ([0, next.saturating_add(rest / row), 0], rest % row, 1),
        ];
        let pieces = pieces.map(|(at, width, height)| (at, Extent { width, height, depth: 1 }));
        let pieces = pieces.into_iter().filter(|(_, extent)| extent.bytes() != 0);
        pieces.map(|(at, extent)| Ok((self.span(at, extent)?, extent))).collect()
    }
}
