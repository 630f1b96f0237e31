//! Image instructions, and buffer instructions that convert a format.

use amdgcn::decode::{Buffer, Generation, Image};
use processors::image::Geometry;

use super::Lowering;
use crate::meaning::texel::TEXELS;
use crate::op::access::{Access, Addressing};
use crate::op::texel::{Action, Data, Detail, Place, Sampling, TexelAccess};
use crate::op::{Op, Payload};
use crate::state::wave::{Reg, Source};
use crate::value::types::Type;

impl Lowering {
    /// Atomics, comparisons, packed and multisampled loads and rays are left out: neither HIP nor
    /// OpenCL has a way to them.
    pub(super) fn image(&mut self, name: &str, image: &Image) -> Option<()> {
        let name = name.strip_prefix("image_")?;
        let (stem, rest) = name.split_once('_').unwrap_or((name, ""));
        let has = |part| rest.split('_').any(|it| it == part);
        let has_gradients = has("d") || has("cd");
        if image.has_status || image.dmask == 0 || image.is_upper && !has_gradients {
            return None;
        }
        let (action, has_level) = match (stem, rest) {
            ("load", "" | "mip") => (Action::Load, has("mip")),
            ("store", "" | "mip") => (Action::Store, has("mip")),
            ("get", "resinfo") => (Action::Measure, true),
            ("sample" | "gather4", _) if !has("c") => {
                let is_narrow = match self.generation() {
                    Generation::Gfx9 => image.a16,
                    _ => image.is_upper || has("g16"),
                };
                // A kernel's lanes are no quads of pixels, so compilers leave the level of detail to
                // them only for gfx90a, which has no other way to ask for zero.
                let detail = match has("l") {
                    true => Detail::Given,
                    false if has_gradients => Detail::Gradients { is_narrow },
                    false => Detail::Zero,
                };
                let sampling = Sampling {
                    has_offsets: has("o"),
                    has_bias: has("b"),
                    detail,
                    sampler: self.register(image.sampler)?,
                    is_unnormalized: image.unorm,
                    gathers: (stem == "gather4").then_some(image.dmask.trailing_zeros() as u8),
                };
                (Action::Sample(sampling), has("l") || has("cl"))
            }
            _ => return None,
        };
        let mut words = [Source::ZERO; Place::MAX_WORDS];
        for (index, word) in words.iter_mut().enumerate() {
            *word = self.source(image.address_word(index), Type::B32)?;
        }
        let geometry = match image.dim {
            Some(dim) => Some(Geometry::numbered(dim.into())?),
            None => None,
        };
        let place = Place {
            words,
            geometry,
            has_layer: image.da || geometry.is_some(),
            has_level,
            is_narrow: image.a16,
            is_short: image.r128,
        };
        let mask = if stem == "gather4" { 15 } else { image.dmask };
        let access = TexelAccess {
            generation: self.generation(),
            action,
            resource: self.register(image.resource)?,
            data: self.texel_data(self.register(image.data)?, mask, image.d16),
            place: Some(place),
            format: None,
        };
        self.texels(access, &[]);
        Some(())
    }

    /// `format` is that of a typed access.
    pub(super) fn formatted(
        &mut self,
        name: &str,
        buffer: &Buffer,
        format: Option<u32>,
    ) -> Option<()> {
        if name.contains("_hi_") || buffer.flags.lds {
            return None;
        }
        let mask = (1 << name.rsplit('_').next()?.len()) - 1;
        let resource = self.register(buffer.resource)?;
        let access = TexelAccess {
            generation: self.generation(),
            action: if name.contains("load") { Action::Load } else { Action::Store },
            resource,
            data: self.texel_data(self.register(buffer.data)?, mask, name.contains("d16")),
            place: None,
            format,
        };
        let [vector, scalar, index] = [buffer.vector_offset, buffer.scalar_offset, buffer.index]
            .map(|it| self.source(it, Type::B32));
        let addressing = Addressing::Buffer(resource, self.generation());
        self.texels(access, &[vector?, scalar?, Source::ZERO, index?]).access =
            Access { addressing, offset: buffer.offset, ..Access::default() };
        Some(())
    }

    fn texel_data(&self, first: Reg, mask: u8, is_narrow: bool) -> Data {
        let is_packed = is_narrow && self.generation() != Generation::Gfx8;
        Data { first, mask, is_narrow, is_packed }
    }

    fn texels(&mut self, mut access: TexelAccess, sources: &[Source]) -> &mut Op {
        let Data { first, .. } = access.data;
        match access.action {
            Action::Store => {
                access.data.first = self.allocated(first.into(), access.data.words()).reg;
            }
            _ => self.writes(first, access.data.words()),
        }
        let op = self.emit(TEXELS, Reg::SINK, sources);
        op.payload = Payload::Texels(access.into());
        op
    }
}
