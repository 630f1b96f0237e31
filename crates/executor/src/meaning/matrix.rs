//! Matrix products across a wave: CDNA's MFMA and SMFMAC, and RDNA's WMMA and SWMMAC.
//! They ignore EXEC. This runs any of them, and `squares.rs` runs the usual ones faster.

use crate::op::context::Context;
use crate::op::{Flow, Handlers, NEXT, Op, Payload, Step};
use crate::state::wave::{Reg, Source, Wave, join};
use crate::value::float::{BF16, F16, Rounding, flush, widen_bf16, widen_f16};
use crate::value::lanes::Host;
use crate::value::matrix::{Element, Place, Product};
use crate::value::nan::FirstNan;
use crate::value::tiny::scale;

pub(crate) const PRODUCT: Handlers = Handlers::tuned::<Multiply>();

impl Element {
    /// The elements of `N` lanes from a place on. Every one is exact as an f64.
    #[inline(always)]
    fn read<const N: usize>(
        self,
        wave: &Wave,
        source: &Source,
        place: Place,
        flushes: bool,
    ) -> [f64; N] {
        let (lane, word) = (usize::from(place.lane), usize::from(place.bit / 32));
        let run = |word: usize| match source.reg.is_vector() {
            true => *wave.rows(source.reg.plus(word), lane / 32)[0].0[lane % 32..]
                .first_chunk()
                .expect("a run in one row"),
            false => [wave.scalar_word(source, if self == Self::F64 { word % 2 } else { 0 }); N],
        };
        let (words, mut values) = (run(word), [0.0; N]);
        macro_rules! convert {
            (|$bits:ident, $lane:pat_param| $value:expr) => {
                for (($lane, value), word) in values.iter_mut().enumerate().zip(words) {
                    let $bits = word >> (place.bit % 32);
                    *value = f64::from($value);
                }
            };
        }
        match self {
            Self::F64 => {
                let high = run(word + 1);
                convert!(|bits, lane| f64::from_bits(join([bits, high[lane]])))
            }
            Self::F32 if flushes => convert!(|bits, _| flush(f32::from_bits(bits))),
            Self::Bf16 if flushes => convert!(|bits, _| flush(widen_bf16(bits))),
            Self::F16 if flushes => {
                convert!(|bits, _| if bits & 0x7fff < 0x400 { 0.0 } else { widen_f16(bits) })
            }
            Self::F32 => convert!(|bits, _| f32::from_bits(bits)),
            Self::Xf32 => convert!(|bits, _| f32::from_bits(bits & !0x1fff)),
            Self::F16 => convert!(|bits, _| widen_f16(bits)),
            Self::Bf16 => convert!(|bits, _| widen_bf16(bits)),
            // Six bits may lie in two registers.
            Self::Tiny(format) => {
                let high =
                    run(word + 1).map(|high| high.unbounded_shl(32 - u32::from(place.bit % 32)));
                convert!(|bits, lane| format.widen(bits | high[lane]))
            }
            Self::Signed(width) => {
                convert!(|bits, _| (bits << (32 - width)) as i32 >> (32 - width))
            }
            Self::Unsigned(width) => convert!(|bits, _| bits << (32 - width) >> (32 - width)),
        }
        values
    }

    /// The reverse, for the elements that results have.
    #[inline(always)]
    fn write<const N: usize>(
        self,
        wave: &mut Wave,
        first: Reg,
        place: Place,
        values: [f64; N],
        clamp: bool,
    ) {
        let (lane, shift) = (usize::from(place.lane), place.bit % 32);
        let rows = wave.rows_mut(first.plus(usize::from(place.bit / 32)), lane / 32);
        macro_rules! convert {
            ($row:literal, |$value:ident, $old:pat_param| $word:expr) => {
                for (word, $value) in rows[$row].0[lane % 32..][..N].iter_mut().zip(values) {
                    let $old = *word;
                    *word = $word as u32;
                }
            };
        }
        match self {
            Self::F64 => {
                convert!(0, |value, _| value.to_bits());
                convert!(1, |value, _| (value.to_bits() >> 32));
            }
            Self::F32 => convert!(0, |value, _| (value as f32).to_bits()),
            Self::Signed(_) if clamp => convert!(0, |value, _| value as i32),
            // Adding this leaves a whole number in the low bits.
            Self::Signed(_) => convert!(0, |value, _| (value + (3u64 << 51) as f64).to_bits()),
            _ => {
                let format = if self == Self::F16 { F16 } else { BF16 };
                convert!(0, |value, old| u64::from(old & !(0xffff << shift))
                    | format.narrow(value, Rounding::Nearest) << shift)
            }
        }
    }
}

/// What one register holds from each place on, for the sixteen lanes of each run.
#[inline(never)]
fn bytes(wave: &Wave, source: &Source, places: &[Place]) -> Vec<u32> {
    let mut bytes = Vec::with_capacity(16 * places.len());
    for &Place { lane, bit } in places {
        bytes.extend((lane..lane + 16).map(|lane| wave.lane32(source, lane.into()) >> bit));
    }
    bytes
}

struct Multiply;

impl Step for Multiply {
    #[inline(always)]
    fn run<L: Host>(op: &Op, wave: &mut Wave, _: &mut Context) -> Flow {
        let Payload::Product(product) = &op.payload else { return NEXT };
        match product.side {
            4 => product.multiply::<4>(op, wave),
            _ => product.multiply::<16>(op, wave),
        }
        Flow::Break(op.after(1))
    }
}

impl Product {
    /// `N` is the length of a run.
    #[inline(always)]
    fn multiply<const N: usize>(&self, op: &Op, wave: &mut Wave) {
        let Self { side, depth, elements, .. } = *self;
        let mut values = Vec::with_capacity(self.places.iter().map(Vec::len).sum());
        for (index, places) in self.places.iter().enumerate() {
            let flipped = self.negated.map(|bits| u64::from(bits >> index & 1) << 63);
            let flushes = self.flushes && index < 2;
            let kept = !(u64::from(index == 2 && self.absolute_addend) << 63);
            for &place in places {
                let mut run: [f64; N] = elements[index].read(wave, &op.src[index], place, flushes);
                let flipped = flipped[usize::from(place.bit / 16 % 2)];
                if (kept, flipped) != (!0, 0) {
                    for value in &mut run {
                        *value = f64::from_bits(value.to_bits() & kept ^ flipped);
                    }
                }
                values.push(run);
            }
        }
        if !self.scales.is_empty() {
            let scales = bytes(wave, &op.src[3], &self.scales);
            values
                .as_flattened_mut()
                .iter_mut()
                .zip(scales)
                .for_each(|(it, bits)| *it = (*it * scale(bits)).or_first_nan([*it]));
        }
        let positions = bytes(wave, &op.src[3], &self.positions);
        let (a, rest) = values.split_at(self.places[0].len());
        let (a, (b, c)) = (a.as_flattened(), rest.split_at(self.places[1].len()));
        let (across, per_block) = (side / N, side * side / N);
        let is_sparse = self.is_sparse();
        let steps = if is_sparse { depth / 2 } else { depth };
        for (index, (addends, &place)) in c.iter().zip(&self.places[2]).enumerate() {
            let (block, row) = (index >> per_block.ilog2(), index >> across.ilog2() & (side - 1));
            let factors = |step: usize| {
                let line = block * depth + step;
                let at = line * side + row;
                let line = if is_sparse { step / 2 * 4 + positions[at] as usize % 4 } else { line };
                (a[at], &b[line * across + (index & (across - 1))])
            };
            let mut sums = *addends;
            macro_rules! accumulate {
                (|$a:ident, $b:ident, $sum:ident| $next:expr) => {
                    for step in 0..steps {
                        let ($a, run) = factors(step);
                        for lane in 0..N {
                            let ($b, $sum) = (run[lane], sums[lane]);
                            sums[lane] = $next;
                        }
                    }
                };
            }
            match elements[0] {
                Element::F64 => accumulate!(|a, b, sum| a.mul_add(b, sum)),
                Element::F32 => {
                    accumulate!(|a, b, sum| (a as f32).mul_add(b as f32, sum as f32).into())
                }
                // Narrower products are exact, and their sum is rounded once, at the end.
                _ => accumulate!(|a, b, sum| a * b + sum),
            }
            if sums.iter().fold(false, |any, sum| any | sum.is_nan()) {
                choose_nans(&mut sums, addends, &mut (0..steps).map(factors));
            }
            elements[2].write(wave, op.dst, place, sums, self.clamp);
        }
    }
}

/// Leaves in each sum the NaN that a chain of multiply-adds would.
#[cold]
#[inline(never)]
fn choose_nans<const N: usize>(
    sums: &mut [f64; N],
    addends: &[f64; N],
    factors: &mut dyn Iterator<Item = (f64, &[f64; N])>,
) {
    sums.iter_mut().zip(addends).for_each(|(sum, &addend)| *sum = sum.or_first_nan([addend]));
    for (a, run) in factors {
        sums.iter_mut().zip(run).for_each(|(sum, &b)| *sum = sum.or_first_nan([a, b]));
    }
}
