//! Conversions with a scale, one lane after another.

use crate::op::{Handlers, Op, Payload, step};
use crate::state::wave::{Wave, join, lanes_of};
use crate::value::conversion::{Conversion, next_random};
use crate::value::float::{BF16, F16, Rounding, flush, power_of_two, widen_bf16, widen_f16};
use crate::value::matrix::Element;
use crate::value::mode::Precision;
use crate::value::tiny::scale;

/// The elements are in `src[0]`, and perhaps `src[1]`. The scale is the exponent of `src[2]`.
pub(crate) const CONVERT: Handlers = step!(|op, wave| convert(op, wave));

#[inline(never)]
fn convert(op: &Op, wave: &mut Wave) {
    let Payload::Conversion(conversion) = &op.payload else { return };
    let Conversion { from, to, count, alternates, first_bits, .. } = **conversion;
    let words = usize::from(conversion.words()[1]);
    for lane in lanes_of(wave.exec()) {
        let (factor, mut random) =
            (scale(wave.lane32(&op.src[2], lane) >> 23), wave.lane32(&op.src[1], lane));
        // What the elements do not cover stays as it was.
        let mut results = [0; 33];
        results[0] = wave.lane32(&op.dst.into(), lane);
        for index in 0..count {
            let (source, element) = if alternates { (index % 2, index / 2) } else { (0, index) };
            let bit = first_bits[0] + element * from.bits();
            let pair = [0, 1].map(|next| wave.lane_word(&op.src[source], bit / 32 + next, lane));
            let value = conversion.value((join(pair) >> (bit % 32)) as u32, source);
            let bits = u64::from(conversion.bits(value.into(), factor, random));
            random = next_random(random);

            let bit = first_bits[1] + index * to.bits();
            let (word, shift) = (bit / 32, bit % 32);
            let pair = u64::from(results[word]) & !(!(!0 << to.bits()) << shift) | bits << shift;
            [results[word], results[word + 1]] = [pair as u32, (pair >> 32) as u32];
        }
        for (word, &result) in results[..words].iter().enumerate() {
            wave.set_lane(op.dst.plus(word), lane, result);
        }
    }
}

impl Conversion {
    /// Of the element in the low bits, which came from this source.
    fn value(&self, bits: u32, source: usize) -> f32 {
        let value = match self.from {
            Element::Tiny(format) => return format.widen(bits),
            Element::F16 => widen_f16(bits),
            Element::Bf16 => widen_bf16(bits),
            _ if self.mode.flushes_inputs(Precision::Single) => flush(f32::from_bits(bits)),
            _ => f32::from_bits(bits),
        };
        let value = if self.abs >> source & 1 != 0 { value.abs() } else { value };
        if self.neg >> source & 1 != 0 { -value } else { value }
    }

    fn bits(&self, value: f64, factor: f64, random: u32) -> u32 {
        let saturates = self.mode.saturates_f16();
        match self.to {
            Element::Tiny(format) if self.is_stochastic => {
                let fraction = f64::from(random) * power_of_two(-32);
                format.narrow(value / factor, |it| (it + fraction).floor(), saturates)
            }
            Element::Tiny(format) => format.narrow(value / factor, f64::round_ties_even, saturates),
            Element::F16 => {
                let largest = if saturates && value.is_finite() { 65504.0 } else { f64::INFINITY };
                F16.narrow((value * factor).clamp(-largest, largest), Rounding::Nearest) as u32
            }
            Element::Bf16 => BF16.narrow(value * factor, Rounding::Nearest) as u32,
            _ => ((value * factor) as f32).to_bits(),
        }
    }
}
