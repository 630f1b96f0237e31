//! Matrix products across a wave: CDNA's MFMA and RDNA's WMMA. They ignore EXEC.
//!
//! Lanes are laid out as in "Matrix Arithmetic Instructions" of the CDNA manuals, and "Wave Matrix
//! Multiply Accumulate" of RDNA 3's.

use super::context::Context;
use super::float::{BF8, BF16, F16, FP8, Rounding, widen_bf16, widen_f16};
use super::lanes::Host;
use super::op::{Flow, Handlers, NEXT, Op, Payload, Step};
use super::wave::{Source, Wave, join};
use crate::decode::{Matrix, Vector};

pub(crate) const PRODUCT: Handlers = Handlers::tuned::<Multiply>();

#[derive(Clone, Copy, PartialEq, Eq)]
enum Element {
    F64,
    F32,
    /// An f32 of which only ten bits of mantissa count.
    Xf32,
    F16,
    Bf16,
    Fp8,
    Bf8,
    Signed(u32),
    Unsigned(u32),
}

impl Element {
    fn named(name: &str) -> Option<Self> {
        Some(match name {
            "f64" => Self::F64,
            "f32" => Self::F32,
            "xf32" => Self::Xf32,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "fp8" => Self::Fp8,
            "bf8" => Self::Bf8,
            "i32" => Self::Signed(32),
            "i8" => Self::Signed(8),
            "iu8" => Self::Unsigned(8),
            "iu4" => Self::Unsigned(4),
            _ => return None,
        })
    }

    fn bits(self) -> usize {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Xf32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Fp8 | Self::Bf8 => 8,
            Self::Signed(bits) | Self::Unsigned(bits) => bits as usize,
        }
    }

    /// Every element is exact as an f64.
    #[inline(always)]
    fn read(self, wave: &Wave, source: &Source, Place { lane, bit }: Place) -> f64 {
        let (lane, word) = (usize::from(lane), usize::from(bit / 32));
        let word = if source.reg.is_vector() || self == Self::F64 { word } else { 0 };
        let bits = wave.lane_word(source, word, lane) >> (bit % 32);
        match self {
            Self::F64 => f64::from_bits(join([bits, wave.lane_word(source, word + 1, lane)])),
            Self::F32 => f32::from_bits(bits).into(),
            Self::Xf32 => f32::from_bits(bits & !0x1fff).into(),
            Self::F16 => widen_f16(bits).into(),
            Self::Bf16 => widen_bf16(bits).into(),
            Self::Fp8 => FP8.widen(bits).into(),
            Self::Bf8 => BF8.widen(bits).into(),
            Self::Signed(width) => ((bits << (32 - width)) as i32 >> (32 - width)).into(),
            Self::Unsigned(width) => (bits << (32 - width) >> (32 - width)).into(),
        }
    }
}

/// Where an element lies: a lane, and a bit counted through its registers.
#[derive(Clone, Copy)]
struct Place {
    lane: u8,
    bit: u16,
}

fn place(lane: usize, bit: usize) -> Place {
    Place { lane: lane as u8, bit: bit as u16 }
}

/// Blocks of `side × depth` times `depth × side`.
pub(crate) struct Product {
    side: usize,
    depth: usize,
    /// Of A, of B, and of both C and the result.
    elements: [Element; 3],
    /// By block, then row, then column.
    places: [Vec<Place>; 3],
    negated: u32,
    absolute_addend: bool,
    clamp: bool,
}

/// Every `(block, row, column)`, in order.
fn cells(
    blocks: usize,
    rows: usize,
    columns: usize,
) -> impl Iterator<Item = (usize, usize, usize)> {
    (0..blocks * rows * columns).map(move |n| (n / columns / rows, n / columns % rows, n % columns))
}

/// The side, the depth and the elements in a name such as `f32_32x32x4_2b_f16` or `f32_4x4x4bf16_1k`.
fn parse(name: &str) -> Option<(usize, usize, [Element; 3])> {
    let (result, rest) = name.split_once('_')?;
    let mut numbers = rest.splitn(3, 'x');
    let (side, rest) = (numbers.next()?.parse().ok()?, numbers.nth(1)?);
    let (depth, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    let mut inputs = rest.split('_').filter_map(Element::named);
    let a = inputs.next()?;
    Some((side, depth.parse().ok()?, [a, inputs.next().unwrap_or(a), Element::named(result)?]))
}

impl Product {
    pub(crate) fn mfma(name: &str, matrix: &Matrix, gfx942: bool) -> Option<Self> {
        let (side, depth, elements) = parse(name.strip_prefix("v_mfma_")?)?;
        let (bits, double) = (elements[0].bits(), elements[0] == Element::F64);
        // How many values of the depth each lane holds.
        let held = match elements[0] {
            Element::F64 | Element::F32 => 1,
            Element::Bf16 if !gfx942 && !name.ends_with("_1k") => 2,
            Element::Signed(_) if side * depth <= 256 => 4,
            _ => 64 / bits,
        };
        let blocks = 64 * held / (side * depth);
        let input = |block, index, k: usize| {
            (index + side * (block + blocks * (k / held)), k % held * bits)
        };
        let (cbsz, pattern) = if double { (0, 0) } else { (matrix.cbsz, matrix.blgp as usize) };
        let a = cells(blocks, side, depth).map(|(block, row, k)| {
            let (lane, bit) =
                input(block >> cbsz << cbsz | matrix.abid as usize & !(!0 << cbsz), row, k);
            place(lane % 64, bit)
        });
        let b = cells(blocks, depth, side).map(|(block, k, column)| {
            let (lane, bit) = input(block, column, k);
            let lane = match pattern {
                0 => lane,
                1 | 2 => lane % 32 + 32 * (pattern - 1),
                3 => (lane + 16) % 64,
                _ => lane % 16 + 16 * (pattern - 4),
            };
            place(lane, bit)
        });
        let c = cells(blocks, side, side).map(|(block, row, column)| match (double, side) {
            (true, 4) => place(16 * row + 4 * block + column, 0),
            (true, _) => place(16 * (row % 4) + column, 64 * (row / 4)),
            // Groups of four rows fill the lanes, and then further registers.
            _ => {
                let (group, across) = ((block * side + row) / 4, 64 / side);
                place(side * (group % across) + column, 32 * (4 * (group / across) + row % 4))
            }
        });
        let negated = if double && gfx942 { matrix.blgp } else { 0 };
        let places = [a.collect(), b.collect(), c.collect()];
        Some(Self { side, depth, elements, places, negated, absolute_addend: false, clamp: false })
    }

    pub(crate) fn wmma(vector: &Vector, wave_size: usize) -> Option<Self> {
        let (side, depth, mut elements) = parse(vector.name.strip_prefix("v_wmma_")?)?;
        let (bits, mut negated) = (elements[0].bits(), u32::from(vector.neg));
        if let Element::Unsigned(width) = elements[0] {
            (0..2)
                .filter(|index| negated >> index & 1 != 0)
                .for_each(|index| elements[index] = Element::Signed(width));
            negated = 0;
        }
        let high = if elements[2].bits() == 16 && vector.op_sel & 4 != 0 { 16 } else { 0 };
        let across = wave_size / side;
        let places = [
            cells(1, side, depth).map(|(_, row, k)| place(row, k * bits)).collect(),
            cells(1, depth, side).map(|(_, k, column)| place(column, k * bits)).collect(),
            cells(1, side, side)
                .map(|(_, row, column)| {
                    place(side * (row % across) + column, 32 * (row / across) + high)
                })
                .collect(),
        ];
        Some(Self {
            side,
            depth,
            elements,
            places,
            negated,
            absolute_addend: vector.abs & 4 != 0,
            clamp: vector.clamp,
        })
    }

    pub(crate) fn is_double(&self) -> bool {
        self.elements[2] == Element::F64
    }
}

struct Multiply;

impl Step for Multiply {
    #[inline(always)]
    fn run<L: Host>(op: &Op, wave: &mut Wave, _: &mut Context) -> Flow {
        let Payload::Product(product) = &op.payload else { return NEXT };
        let Product { side, depth, elements, .. } = **product;
        let mut values = [const { Vec::new() }; 3];
        for (index, values) in values.iter_mut().enumerate() {
            let sign = if product.negated >> index & 1 != 0 { -1.0 } else { 1.0 };
            values.reserve(product.places[index].len());
            for &place in &product.places[index] {
                let value = elements[index].read(wave, &op.src[index], place);
                values.push(
                    sign * if index == 2 && product.absolute_addend { value.abs() } else { value },
                );
            }
        }
        let [a, b, mut sums] = values;
        for (row, (sums, a)) in sums.chunks_mut(side).zip(a.chunks(depth)).enumerate() {
            for (&a, b) in a.iter().zip(b[row / side * depth * side..].chunks(side)) {
                for (sum, &b) in sums.iter_mut().zip(b) {
                    // Narrower products are exact, and their sum is rounded once, at the end.
                    *sum = match elements[0] {
                        Element::F64 => a.mul_add(b, *sum),
                        Element::F32 => (a as f32).mul_add(b as f32, *sum as f32).into(),
                        _ => a * b + *sum,
                    };
                }
            }
        }
        for (&Place { lane, bit }, sum) in product.places[2].iter().zip(sums) {
            let (dst, lane) = (op.dst.plus(usize::from(bit / 32)), usize::from(lane));
            let word = match elements[2] {
                Element::F64 => {
                    wave.set_lane(dst.plus(1), lane, (sum.to_bits() >> 32) as u32);
                    sum.to_bits() as u32
                }
                Element::F32 => (sum as f32).to_bits(),
                Element::Signed(_) if product.clamp => sum as i32 as u32,
                Element::Signed(_) => sum as i64 as u32,
                element => {
                    let half = if element == Element::F16 { F16 } else { BF16 }
                        .narrow(sum, Rounding::Nearest);
                    wave.lane32(&dst.into(), lane) & !(0xffff << (bit % 32))
                        | (half as u32) << (bit % 32)
                }
            };
            wave.set_lane(dst, lane, word);
        }
        Flow::Break(op.after(1))
    }
}
