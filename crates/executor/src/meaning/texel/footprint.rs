//! Which texels a lane's coordinates lead to, and how much each counts.
//!
//! As in the hardware, a coordinate and a level of detail are rounded to 256ths before anything else,
//! so the weights are multiples of that. Filtering is never anisotropic, and stays on one face of a cube.

use processors::image::{Addressing, Filter, Geometry, Image, Level, MAX_LEVELS, Sampler};

use crate::op::texel::{Detail, Place, Sampling};
use crate::state::wave::Wave;
use crate::value::float::widen_f16;

const ONE: i64 = 256;

#[derive(Clone, Copy, Default)]
pub(super) struct Tap {
    /// None for the border, or for a place outside the image.
    pub(super) address: Option<u64>,
    pub(super) weight: f64,
}

/// Eight texels of each of two levels, at most.
#[derive(Default)]
pub(super) struct Footprint {
    taps: [Tap; 16],
    count: usize,
}

impl Footprint {
    #[inline(always)]
    pub(super) fn taps(&self) -> &[Tap] {
        &self.taps[..self.count]
    }

    #[inline(always)]
    pub(super) fn only(&mut self, address: Option<u64>) {
        (self.taps[0], self.count) = (Tap { address, weight: 1.0 }, 1);
    }

    #[inline(always)]
    fn push(&mut self, address: Option<u64>, weight: f64) {
        self.taps[self.count % 16] = Tap { address, weight };
        self.count += 1;
    }
}

/// Takes the parts of one lane's address in turn.
struct Reader<'a> {
    place: &'a Place,
    wave: &'a Wave,
    lane: usize,
    /// Counts halves of words.
    next: usize,
}

impl Reader<'_> {
    #[inline(always)]
    fn bits(&mut self, is_narrow: bool) -> u32 {
        let word = self.wave.lane32(&self.place.words[self.next / 2], self.lane);
        let bits = if is_narrow { word >> (self.next % 2 * 16) & 0xffff } else { word };
        self.next += if is_narrow { 1 } else { 2 };
        bits
    }

    #[inline(always)]
    fn float(&mut self, is_narrow: bool) -> f64 {
        let bits = self.bits(is_narrow);
        (if is_narrow { widen_f16(bits) } else { f32::from_bits(bits) }).into()
    }

    /// Each kind of part begins with a word of its own.
    #[inline(always)]
    fn align(&mut self) {
        self.next += self.next % 2;
    }
}

/// An image as one instruction addresses it.
pub(super) struct View<'a> {
    pub(super) image: Image,
    place: &'a Place,
    levels: [Level; MAX_LEVELS],
    texel_size: u64,
    /// How many coordinates the instruction has, and whether a layer follows.
    axes: usize,
    has_layer: bool,
}

/// `value` in 256ths, and far from overflow. A NaN is the least there is.
#[inline(always)]
fn rounded(value: f64) -> i64 {
    const FAR: f64 = (1u64 << 50) as f64;
    // A sum with this has no bits for a fraction.
    const WHOLE: f64 = 6.0 * FAR;
    let scaled = value * ONE as f64;
    let scaled = if scaled > -FAR { scaled } else { -FAR };
    ((if scaled < FAR { scaled } else { FAR }) + WHOLE).to_bits() as i64 - WHOLE.to_bits() as i64
}

/// The texel that stands for `index` among `size`, or none for the border.
#[inline(always)]
fn resolve(mode: Addressing, index: i64, size: i64) -> Option<u64> {
    use Addressing::*;
    let once = index.max(!index);
    let index = match mode {
        _ if (0..size).contains(&index) => index,
        Wrap => index.rem_euclid(size),
        Mirror => (once % (2 * size)).min(2 * size - 1 - once % (2 * size)),
        Clamp => index.clamp(0, size - 1),
        MirrorOnce => once.min(size - 1),
        MirrorOnceHalfBorder | MirrorOnceBorder if once < size => once,
        _ => return None,
    };
    Some(index as u64)
}

/// The texels on each side of a coordinate, and how much the second counts.
#[derive(Clone, Copy)]
struct Pair([Option<u64>; 2], i64);

/// What a level of detail decides.
#[derive(Clone, Copy)]
pub(super) struct Choice {
    first: u32,
    /// How much the level after it counts.
    next: i64,
    is_linear: [bool; 3],
}

impl<'a> View<'a> {
    pub(super) fn new(image: Image, place: &'a Place) -> Self {
        let stated = place.geometry.unwrap_or(image.geometry);
        let has_layer = stated == Geometry::Cube || stated.is_layered() && place.has_layer;
        let (levels, texel_size) = (image.layout(), image.format.size().into());
        Self { image, place, levels, texel_size, axes: stated.axes(), has_layer }
    }

    /// The level with this number among those in view.
    #[inline(always)]
    fn level(&self, number: u32) -> Option<&Level> {
        let [first, last] = self.image.view;
        (number <= last - first).then(|| &self.levels[(first + number) as usize])
    }

    #[inline(always)]
    fn address(&self, level: &Level, [x, y, z]: [Option<u64>; 3]) -> Option<u64> {
        Some(level.address + x? * self.texel_size + y? * level.pitch + z? * level.slice_pitch)
    }

    /// The size of the level that the lane names, and how many levels there are.
    pub(super) fn measure(&self, wave: &Wave, lane: usize) -> [u32; 4] {
        let number = Reader { place: self.place, wave, lane, next: 0 }.bits(self.place.is_narrow);
        let [width, height, depth] = self.level(number).map_or([0; 3], |level| level.size);
        let levels = self.image.view[1] - self.image.view[0] + 1;
        match self.image.geometry {
            Geometry::Lines => [width, depth, depth, levels],
            _ => [width, height, depth, levels],
        }
    }

    /// The texel at whole coordinates, if there is one.
    #[inline]
    pub(super) fn locate(&self, wave: &Wave, lane: usize) -> Option<u64> {
        let mut reader = Reader { place: self.place, wave, lane, next: 0 };
        let mut next = |is_there| if is_there { reader.bits(self.place.is_narrow) } else { 0 };
        let [x, y, z] = [next(true), next(self.axes > 1), next(self.axes > 2 || self.has_layer)];
        let level = self.level(next(self.place.has_level))?;
        let inside = |at: u32, axis: usize| (at < level.size[axis]).then_some(u64::from(at));
        self.address(level, [inside(x, 0), inside(y, 1), inside(z, 2)])
    }

    /// `least` is the instruction's own bound on `lod`.
    #[inline]
    pub(super) fn choose(
        &self,
        sampling: &Sampling,
        sampler: &Sampler,
        lod: f64,
        least: f64,
    ) -> Choice {
        let lod = (rounded(lod) + i64::from(sampler.lod_bias)).max(rounded(least));
        let lod = lod.max(sampler.lod_range[0].into()).min(sampler.lod_range[1].into());
        let filter = sampler.filters[usize::from(lod > 0)];
        let lod = lod.min(i64::from(self.image.view[1] - self.image.view[0]) * ONE);
        // Integers are not filtered.
        let (blends, gathers) = (!self.image.format.is_integer(), sampling.gathers.is_some());
        let (first, next) = match sampler.level_filter {
            None => (0, 0),
            Some(Filter::Linear) if blends && !gathers => (lod / ONE, lod % ONE),
            Some(_) => ((lod + ONE / 2) / ONE, 0),
        };
        let filters = [filter, filter, sampler.depth_filter.unwrap_or(filter)];
        let is_linear = filters.map(|it| it == Filter::Linear && blends || gathers);
        Choice { first: first as u32, next, is_linear }
    }

    /// `plain` is the choice for a level of detail of zero, which is what most fetches have.
    #[inline(always)]
    pub(super) fn sample(
        &self,
        sampling: &Sampling,
        (sampler, plain): &(Sampler, Choice),
        (wave, lane): (&Wave, usize),
        footprint: &mut Footprint,
    ) {
        let (mut reader, is_narrow) =
            (Reader { place: self.place, wave, lane, next: 0 }, self.place.is_narrow);
        let offsets = if sampling.has_offsets { reader.bits(false) } else { 0 };
        let mut lod = if sampling.has_bias { reader.float(is_narrow) } else { 0.0 };
        reader.align();
        if let Detail::Gradients { is_narrow } = sampling.detail {
            lod += self.detail_of(&mut reader, is_narrow, sampler.is_normalized);
        }
        let mut next = |is_there| if is_there { reader.float(is_narrow) } else { 0.0 };
        let (mut x, mut y, z) = (next(true), next(self.axes > 1), next(self.axes > 2));
        let mut layer = rounded(next(self.has_layer) + 0.5) >> 8;
        let (last, mut least) = (next(self.place.has_level), 0.0);
        *(if sampling.detail == Detail::Given { &mut lod } else { &mut least }) += last;
        if self.image.geometry == Geometry::Cube {
            // Faces come in eights. Graphics drivers count from 1 across one, and AMD's device
            // library from 0.
            layer = layer / 8 * 6 + layer % 8;
            [x, y] = [x, y].map(|it| if it > 1.0 { it - 1.0 } else { it });
        }
        let is_plain = lod == 0.0 && least == 0.0;
        let choice = if is_plain { *plain } else { self.choose(sampling, sampler, lod, least) };

        footprint.count = 0;
        let axes = self.axes.min(self.image.geometry.axes());
        for step in 0..1 + u32::from(choice.next != 0) {
            let Some(level) = self.level(choice.first + step) else { continue };
            let layer = layer.clamp(0, i64::from(level.size[2]) - 1) as u64;
            macro_rules! along {
                ($axis:literal, $at:expr, $otherwise:expr) => {
                    if $axis < axes {
                        let offset = (offsets >> (8 * $axis) << 26) as i32 >> 26;
                        self.pair(sampler, $axis, level, $at, offset, choice.is_linear[$axis])
                    } else {
                        Pair([Some($otherwise); 2], 0)
                    }
                };
            }
            let pairs = [along!(0, x, 0), along!(1, y, 0), along!(2, z, layer)];
            let share = if step == 0 { ONE - choice.next } else { choice.next };
            match sampling.gathers {
                Some(_) => self.gather(level, pairs, footprint),
                None => self.weigh(level, pairs, share, footprint),
            }
        }
    }

    /// The logarithm of the longer of two gradients, in texels of the first level.
    fn detail_of(&self, reader: &mut Reader, is_narrow: bool, is_normalized: bool) -> f64 {
        let size = self.levels[self.image.view[0] as usize].size;
        let mut square = || {
            let scales = size.map(|it| if is_normalized { f64::from(it) } else { 1.0 });
            let steps = scales[..self.axes].iter().map(|scale| scale * reader.float(is_narrow));
            let sum: f64 = steps.map(|step| step * step).sum();
            reader.align();
            sum
        };
        square().max(square()).log2() / 2.0
    }

    #[inline(always)]
    fn pair(
        &self,
        sampler: &Sampler,
        axis: usize,
        level: &Level,
        coordinate: f64,
        offset: i32,
        is_linear: bool,
    ) -> Pair {
        let is_cube = self.image.geometry == Geometry::Cube;
        let mode = if is_cube { Addressing::Clamp } else { sampler.addressing[axis] };
        let size = i64::from(level.size[axis]);
        let texels = if sampler.is_normalized { coordinate * size as f64 } else { coordinate };
        let at = rounded(if sampler.truncates && !is_linear { texels.floor() } else { texels });
        let at = match (mode, at + i64::from(offset) * ONE) {
            (Addressing::HalfBorder, at) => at.clamp(0, size * ONE),
            (Addressing::MirrorOnceHalfBorder, at) => at.abs().min(size * ONE),
            (_, at) => at,
        };
        if !is_linear {
            return Pair([resolve(mode, at >> 8, size), None], 0);
        }
        let at = at - ONE / 2;
        Pair([resolve(mode, at >> 8, size), resolve(mode, (at >> 8) + 1, size)], at & (ONE - 1))
    }

    /// A texel that does not count is not read.
    #[inline(always)]
    fn weigh(&self, level: &Level, [x, y, z]: [Pair; 3], share: i64, footprint: &mut Footprint) {
        if x.1 | y.1 | z.1 == 0 {
            let address = self.address(level, [x.0[0], y.0[0], z.0[0]]);
            return footprint.push(address, share as f64 / ONE as f64);
        }
        let sides = |pair: Pair| 0..1 + usize::from(pair.1 != 0);
        let weight = |pair: Pair, side: usize| if side == 0 { ONE - pair.1 } else { pair.1 };
        for k in sides(z) {
            for j in sides(y) {
                for i in sides(x) {
                    let product = share * weight(x, i) * weight(y, j) * weight(z, k);
                    let address = self.address(level, [x.0[i], y.0[j], z.0[k]]);
                    footprint.push(address, product as f64 / ONE.pow(4) as f64);
                }
            }
        }
    }

    /// Anticlockwise from the lower left.
    fn gather(&self, level: &Level, [x, y, z]: [Pair; 3], footprint: &mut Footprint) {
        for (i, j) in [(0, 1), (1, 1), (1, 0), (0, 0)] {
            footprint.push(self.address(level, [x.0[i], y.0[j], z.0[0]]), 1.0);
        }
    }
}
