//! The eight words that describe an image.

use super::{ALIGNMENT, Field, Format, Geometry, Image, MAX_LEVELS};
use crate::Generation::{self, Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};

/// Sizes are held less one, and the address without its low byte.
struct Fields {
    format: Field,
    width: Field,
    height: Field,
    depth: Field,
    /// RDNA has it in the place of the depth, for images that have none.
    pitch: Field,
    first_level: Field,
    last_level: Field,
    last_in_memory: Field,
    first_layer: Field,
}

const ADDRESS: [Field; 2] = [Field(0, 32), Field(32, 8)];
const SWIZZLE: Field = Field(96, 12);
const TILING: Field = Field(116, 5);
const TYPE: Field = Field(124, 4);
const GFX8_LAST_LAYER: Field = Field(173, 13);
const GFX10_RESOURCE_LEVEL: Field = Field(95, 1);

const GCN: Fields = Fields {
    format: Field(52, 10),
    width: Field(64, 14),
    height: Field(78, 14),
    depth: Field(128, 13),
    pitch: Field(141, 16),
    first_level: Field(108, 4),
    last_level: Field(112, 4),
    last_in_memory: Field(188, 4),
    first_layer: Field(160, 13),
};
const RDNA: Fields = Fields {
    format: Field(52, 9),
    width: Field(62, 14),
    pitch: Field(128, 14),
    last_in_memory: Field(164, 4),
    first_layer: Field(144, 13),
    ..GCN
};

#[inline]
fn fields(generation: Generation) -> &'static Fields {
    match generation {
        Gfx8 => &Fields { pitch: Field(141, 14), last_in_memory: Field::NONE, ..GCN },
        Gfx9 => &GCN,
        Gfx10 => &RDNA,
        Gfx11 => &Fields { format: Field(52, 8), last_in_memory: Field(48, 4), ..RDNA },
        Gfx12 => &Fields {
            format: Field(49, 8),
            width: Field(62, 16),
            height: Field(78, 16),
            depth: Field(128, 14),
            pitch: Field(128, 16),
            first_level: Field(57, 5),
            last_level: Field(111, 5),
            last_in_memory: Field(44, 5),
            first_layer: Field(144, 14),
        },
    }
}

impl Image {
    /// Whether its descriptor has room for a pitch.
    #[inline]
    fn states_pitch(&self) -> bool {
        let is_flat = matches!(self.geometry, Geometry::Line | Geometry::Plane);
        self.levels == 1 && (self.generation <= Gfx9 || is_flat)
    }

    /// What `words` describe, unless it is a buffer, multisampled, or of a format not known here.
    /// A tiled image, which only image instructions can make sense of, is taken for packed rows.
    #[inline]
    pub fn read(generation: Generation, words: &[u32; 8]) -> Option<Self> {
        let fields = fields(generation);
        let geometry = Geometry::numbered(TYPE.get(words).checked_sub(8)?)?;
        let [width, height, depth, pitch] =
            [fields.width, fields.height, fields.depth, fields.pitch].map(|it| it.get(words) + 1);
        let size = match geometry {
            Geometry::Line => [width, 1, 1],
            Geometry::Plane => [width, height, 1],
            Geometry::Lines => [width, 1, depth],
            _ => [width, height, depth],
        };
        let levels = (fields.last_in_memory.get(words) + 1).min(MAX_LEVELS as u32);
        let last = fields.last_level.get(words).min(levels - 1);
        let mut image = Self {
            generation,
            address: u64::from(ADDRESS[0].get(words)) << 8 | u64::from(ADDRESS[1].get(words)) << 40,
            geometry,
            format: Format::numbered(generation, fields.format.get(words))?,
            size,
            pitch: None,
            levels,
            view: [fields.first_level.get(words).min(last), last],
        };
        if generation != Gfx8 && TILING.get(words) != 0 && levels == 1 {
            image.pitch = Some(width);
        } else if image.states_pitch() && pitch >= width.max(2) {
            image.pitch = Some(pitch);
        }
        let first = fields.first_layer.get(words).min(size[2] - 1);
        if geometry.is_layered() && first != 0 {
            image.address += u64::from(first) * image.layout()[0].slice_pitch;
            image.size[2] -= first;
        }
        Some(image)
    }

    /// The `DST_SEL` fields of a descriptor, be it an image's or a buffer's.
    #[inline]
    pub fn swizzle(words: &[u32]) -> u32 {
        SWIZZLE.get(words)
    }

    /// Its descriptor.
    pub fn write(&self) -> [u32; 8] {
        let (fields, [width, height, depth]) = (fields(self.generation), self.size);
        let mut words = [0; 8];
        let mut set = |field: Field, value: u32| field.set(&mut words, value);
        set(ADDRESS[0], (self.address >> 8) as u32);
        set(ADDRESS[1], (self.address >> 40) as u32);
        set(fields.format, self.format.code(self.generation));
        set(fields.width, width - 1);
        set(fields.height, height - 1);
        set(fields.depth, depth - 1);
        set(SWIZZLE, self.format.swizzle());
        set(TYPE, 8 + self.geometry as u32);
        if self.states_pitch() {
            set(fields.pitch, self.layout()[0].pitch as u32 / self.format.size() - 1);
        }
        match self.generation {
            Gfx8 if self.geometry.is_layered() => set(GFX8_LAST_LAYER, depth - 1),
            Gfx10 => set(GFX10_RESOURCE_LEVEL, 1),
            _ => {}
        }
        self.write_levels(&mut words);
        words
    }

    /// Makes a descriptor of a single level of this size into that of a mipmap, or of a level in one.
    pub fn write_levels(&self, words: &mut [u32; 8]) {
        let (fields, level) = (fields(self.generation), self.layout()[0]);
        fields.first_level.set(words, self.view[0]);
        fields.last_level.set(words, self.view[1]);
        fields.last_in_memory.set(words, self.levels - 1);
        match self.generation {
            // A level by itself may have less padding than an image is ever given.
            Gfx12 if self.states_pitch() && level.pitch % ALIGNMENT != 0 => {
                fields.pitch.set(words, level.pitch as u32 / self.format.size() - 1)
            }
            _ if self.levels == 1 => {}
            // Here the field holds the rows of all levels together.
            Gfx8 | Gfx9 => fields.pitch.set(words, (level.slice_pitch / level.pitch) as u32 - 1),
            _ => fields.pitch.set(words, self.size[2] - 1),
        }
    }
}
