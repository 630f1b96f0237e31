//! The texture unit, one lane at a time. Every texel goes through checked memory.

mod footprint;

use processors::image::{Border, Format, Image, Sampler};

use self::footprint::{Choice, Footprint, View};
use super::observe;
use crate::op::context::Context;
use crate::op::texel::{Action, Data, TexelAccess};
use crate::op::{Flow, Handlers, NEXT, Op, Payload, step};
use crate::state::wave::{Wave, lanes_of};
use crate::value::texel::{self, Channels};
use crate::{FaultKind, Run, Space};

pub(crate) const TEXELS: Handlers = step!(|op, wave, context| run(op, wave, context));

/// The `DST_SEL` fields that leave each channel in its place.
const IDENTITY: u32 = 0o7654;

/// What the descriptors of one instruction say.
struct Unit<'a> {
    op: &'a Op,
    access: &'a TexelAccess,
    format: Format,
    size: usize,
    swizzle: u32,
    /// None for a buffer.
    view: Option<View<'a>>,
    sampler: Option<(Sampler, Choice)>,
    /// What a tap without an address gives.
    border: Channels,
    /// False once an observer has taken it upon itself to report bad addresses.
    may_fault: bool,
}

#[inline(never)]
fn run(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
    let Payload::Texels(access) = &op.payload else { unreachable!("lowering gives it one") };
    let length = if access.place.as_ref().is_some_and(|it| !it.is_short) { 8 } else { 4 };
    let word = |index| if index < length { wave.sgpr(access.resource, index) } else { 0 };
    let words = std::array::from_fn(word);
    let Some(mut unit) = Unit::new(op, access, &words, wave) else {
        // A descriptor of zeros is bound to nothing, and reads as zeros.
        if words[3] != 0 && wave.exec() != 0 {
            return context.fault(op, None, FaultKind::BadDescriptor);
        }
        for lane in lanes_of(wave.exec()).filter(|_| !matches!(access.action, Action::Store)) {
            let Data { first, .. } = access.data;
            (0..access.data.words()).for_each(|at| wave.set_lane(first.plus(at.into()), lane, 0));
        }
        return NEXT;
    };
    if context.is_observed && !matches!(access.action, Action::Measure) {
        unit.may_fault = unit.tell(wave, context);
    }
    let mut footprint = Footprint::default();
    for lane in lanes_of(wave.exec()) {
        if let Err(kind) = unit.one_lane(wave, context, lane, &mut footprint) {
            return context.fault(op, Some(lane), kind);
        }
    }
    NEXT
}

impl<'a> Unit<'a> {
    fn new(op: &'a Op, access: &'a TexelAccess, words: &[u32; 8], wave: &Wave) -> Option<Self> {
        let generation = access.generation;
        let view = match &access.place {
            Some(place) => Some(View::new(Image::read(generation, words)?, place)),
            None => None,
        };
        let code = access.format.unwrap_or(Format::code_in_buffer(generation, words[3]));
        let format = match &view {
            Some(view) => view.image.format,
            None => Format::numbered(generation, code)?,
        };
        let mut swizzle = Image::swizzle(words);
        if access.format.is_some() {
            let absent = 3 * format.channels() as u32;
            swizzle = IDENTITY & ((1 << absent) - 1) | 0o1000 >> absent << absent;
        }
        let (mut sampler, mut border) = (None, [0; 4]);
        if let (Action::Sample(sampling), Some(view)) = (access.action, &view) {
            let words = std::array::from_fn(|index| wave.sgpr(sampling.sampler, index));
            let mut it = Sampler::read(generation, &words)?;
            it.is_normalized &= !sampling.is_unnormalized;
            sampler = Some((it, view.choose(&sampling, &it, 0.0, 0.0)));
            border = match it.border {
                Border::TransparentBlack => border,
                Border::OpaqueBlack => [0, 0, 0, texel::one(format)],
                Border::OpaqueWhite => [texel::one(format); 4],
            };
        }
        let size = format.size() as usize;
        Some(Self { op, access, format, size, swizzle, view, sampler, border, may_fault: true })
    }

    #[inline(always)]
    fn find(&self, wave: &Wave, lane: usize, footprint: &mut Footprint) {
        match (&self.view, &self.access.action, &self.sampler) {
            (Some(view), Action::Sample(sampling), Some(sampler)) => {
                view.sample(sampling, sampler, (wave, lane), footprint)
            }
            (Some(view), ..) => footprint.only(view.locate(wave, lane)),
            (None, ..) => {
                let location = self.op.locate(wave, lane);
                footprint.only((location.room >= self.size as u64).then_some(location.address))
            }
        }
    }

    /// Tells of the first tap of all lanes as one access, then of the second, and so on.
    #[cold]
    fn tell(&self, wave: &Wave, context: &mut Context) -> bool {
        let (mut footprint, mut taps) = (Footprint::default(), <[Vec<Run>; 16]>::default());
        for lane in lanes_of(wave.exec()) {
            self.find(wave, lane, &mut footprint);
            for (runs, tap) in taps.iter_mut().zip(footprint.taps()) {
                let bytes = self.size as u32;
                runs.extend(tap.address.map(|address| Run { address, bytes, lanes: 1 << lane }));
            }
        }
        let writes = matches!(self.access.action, Action::Store);
        let taps = taps.iter().filter(|runs| !runs.is_empty());
        taps.fold(true, |may, runs| may & observe::texels(self.op, wave, context, runs, writes))
    }

    #[inline(always)]
    fn one_lane(
        &self,
        wave: &mut Wave,
        context: &mut Context,
        lane: usize,
        footprint: &mut Footprint,
    ) -> Result<(), FaultKind> {
        if let (Action::Measure, Some(view)) = (self.access.action, &self.view) {
            self.deliver(wave, lane, view.measure(wave, lane));
            return Ok(());
        }
        self.find(wave, lane, footprint);
        let channels = match (self.access.action, footprint.taps()) {
            (Action::Store, [tap]) => {
                let mut bytes = texel::pack(self.format, self.collect(wave, lane)).to_le_bytes();
                let store = |address| self.transfer(context, address, &mut bytes, true);
                return tap.address.map_or(Ok(()), store);
            }
            (_, [tap]) => self.fetch(context, tap.address)?,
            (Action::Sample(sampling), taps) if let Some(channel) = sampling.gathers => {
                let mut four = [0; 4];
                for (word, tap) in four.iter_mut().zip(taps) {
                    *word = self.select(self.fetch(context, tap.address)?)[usize::from(channel)];
                }
                self.deliver(wave, lane, four);
                return Ok(());
            }
            (_, taps) if self.format.widths[1] == 0 => {
                let mut sum = 0.0;
                for tap in taps {
                    sum += tap.weight
                        * f64::from(f32::from_bits(self.fetch(context, tap.address)?[0]));
                }
                [(sum as f32).to_bits(), 0, 0, 0]
            }
            (_, taps) => {
                let mut sums = [0.0; 4];
                for tap in taps {
                    for (sum, word) in sums.iter_mut().zip(self.fetch(context, tap.address)?) {
                        *sum += tap.weight * f64::from(f32::from_bits(word));
                    }
                }
                sums.map(|sum| (sum as f32).to_bits())
            }
        };
        self.deliver(wave, lane, self.select(channels));
        Ok(())
    }

    fn transfer(
        &self,
        context: &mut Context,
        address: u64,
        bytes: &mut [u8; 16],
        write: bool,
    ) -> Result<(), FaultKind> {
        let moved =
            context.memory.transfer(Space::Global, address, 0, &mut bytes[..self.size], write);
        if self.may_fault { moved } else { Ok(()) }
    }

    #[inline(always)]
    fn fetch(&self, context: &mut Context, address: Option<u64>) -> Result<Channels, FaultKind> {
        let Some(address) = address else { return Ok(self.border) };
        let host = context.memory.find(Space::Global, address, self.size as u32, 0, false);
        // SAFETY: `find` has checked that many bytes. Reading them as one number is much faster than
        // a copy of a size that is not known.
        let bits = unsafe {
            match (host, self.size) {
                (Some(host), 1) => host.read().into(),
                (Some(host), 2) => host.cast::<u16>().read_unaligned().into(),
                (Some(host), 4) => host.cast::<u32>().read_unaligned().into(),
                (Some(host), 8) => host.cast::<u64>().read_unaligned().into(),
                (Some(host), 16) => host.cast::<u128>().read_unaligned(),
                _ => {
                    std::hint::cold_path();
                    let mut bytes = [0; 16];
                    self.transfer(context, address, &mut bytes, false)?;
                    u128::from_le_bytes(bytes)
                }
            }
        };
        Ok(texel::unpack(self.format, bits))
    }

    /// Puts a texel's channels where the descriptor wants them.
    #[inline(always)]
    fn select(&self, [x, y, z, w]: Channels) -> Channels {
        let choices = [0, texel::one(self.format), 0, 0, x, y, z, w];
        let chosen = |shift: u32| choices[(self.swizzle >> shift & 7) as usize];
        [chosen(0), chosen(3), chosen(6), chosen(9)]
    }

    #[inline(always)]
    fn deliver(&self, wave: &mut Wave, lane: usize, channels: Channels) {
        let (Data { first, mask, is_narrow, is_packed }, mut low) = (self.access.data, 0);
        for (index, channel) in lanes_of(mask.into()).enumerate() {
            let word = channels[channel % 4];
            let word = if is_narrow { texel::narrow(self.format, word) } else { word };
            let word = if is_packed && index % 2 == 1 { low | word << 16 } else { word };
            wave.set_lane(first.plus(index >> usize::from(is_packed)), lane, word);
            low = word;
        }
    }

    /// The reverse of `select` and `deliver`, for a store. A channel that is left out gets zero.
    fn collect(&self, wave: &Wave, lane: usize) -> Channels {
        let (Data { first, mask, is_narrow, is_packed }, mut channels) = (self.access.data, [0; 4]);
        for (index, channel) in lanes_of(mask.into()).enumerate() {
            let word = wave.lane_word(&first.into(), index >> usize::from(is_packed), lane);
            let word = if is_packed && index % 2 == 1 { word >> 16 } else { word };
            if let Some(place) = (self.swizzle >> (3 * channel) & 7).checked_sub(4) {
                channels[place as usize] =
                    if is_narrow { texel::widen(self.format, word) } else { word };
            }
        }
        channels
    }
}
