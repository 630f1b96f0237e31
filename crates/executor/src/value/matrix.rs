//! The shapes of matrix products, and where their elements lie in a wave.
//!
//! Lanes are laid out as in "Matrix Arithmetic Instructions" of the CDNA manuals, and "Wave Matrix
//! Multiply Accumulate" of RDNA's.

use amdgcn::Family;
use amdgcn::decode::{Generation, Matrix, Vector};

use super::mode::{Mode, Precision};
use super::squares::Squares;
use super::tiny::{E2M1, E2M3, E3M2, E4M3, E5M2, Tiny};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Element {
    F64,
    F32,
    /// An f32 of which only ten bits of mantissa count.
    Xf32,
    F16,
    Bf16,
    Tiny(Tiny),
    Signed(u32),
    Unsigned(u32),
}

impl Element {
    pub(crate) fn named(name: &str, mode: Mode) -> Option<Self> {
        Some(match name {
            "f64" => Self::F64,
            "f32" => Self::F32,
            "xf32" => Self::Xf32,
            "f16" => Self::F16,
            "bf16" => Self::Bf16,
            "fp8" | "f8f6f4" => Self::Tiny(E4M3.in_mode(mode)),
            "bf8" => Self::Tiny(E5M2.in_mode(mode)),
            "fp6" => Self::Tiny(E2M3),
            "bf6" => Self::Tiny(E3M2),
            "fp4" => Self::Tiny(E2M1),
            "i32" => Self::Signed(32),
            "i8" => Self::Signed(8),
            "iu8" => Self::Unsigned(8),
            "iu4" => Self::Unsigned(4),
            _ => return None,
        })
    }

    pub(crate) fn bits(self) -> usize {
        match self {
            Self::F64 => 64,
            Self::F32 | Self::Xf32 => 32,
            Self::F16 | Self::Bf16 => 16,
            Self::Tiny(format) => format.bits(),
            Self::Signed(bits) | Self::Unsigned(bits) => bits as usize,
        }
    }
}

/// Where an element lies: a lane, and a bit counted through its registers.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Place {
    pub(crate) lane: u8,
    pub(crate) bit: u16,
}

fn place(lane: usize, bit: usize) -> Place {
    Place { lane: lane as u8, bit: bit as u16 }
}

/// Blocks of `side × depth` times `depth × side`.
#[derive(PartialEq)]
pub(crate) struct Product {
    pub(crate) side: usize,
    pub(crate) depth: usize,
    /// Of A, of B, and of both C and the result.
    pub(crate) elements: [Element; 3],
    /// Where each run of elements in neighbouring lanes begins: see `runs`. A is transposed.
    pub(crate) places: [Vec<Place>; 3],
    /// For each run of a sparse A, which keeps two of each four elements in a row, where in the
    /// fourth source its positions among those four lie. Empty if A is dense.
    pub(crate) positions: Vec<Place>,
    /// For each run of A and then of B, where in the fourth source its scales lie. Empty if none do.
    pub(crate) scales: Vec<Place>,
    /// A bit for each operand, for elements in the low half of a register and in the high.
    pub(crate) negated: [u32; 2],
    /// Whether denormals in A and B count as zero.
    pub(crate) flushes: bool,
    pub(crate) absolute_addend: bool,
    pub(crate) clamp: bool,
    /// Set where the tuned path runs it.
    pub(crate) squares: Option<Squares>,
}

/// The `(block, row, column)` of the first element in each run of up to sixteen along a row, in order.
fn runs(blocks: usize, rows: usize, columns: usize) -> impl Iterator<Item = (usize, usize, usize)> {
    let firsts = (0..blocks * rows * columns).step_by(columns.min(16));
    firsts.map(move |n| (n / columns / rows, n / columns % rows, n % columns))
}

/// The side, the depth and the elements in a name such as `f32_32x32x4_2b_f16` or `f32_4x4x4bf16_1k`.
fn parse(name: &str, mode: Mode) -> Option<(usize, usize, [Element; 3])> {
    let (result, rest) = name.split_once('_')?;
    let mut numbers = rest.splitn(3, 'x');
    let (side, rest) = (numbers.next()?.parse().ok()?, numbers.nth(1)?);
    let (depth, rest) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit())?);
    let mut inputs = rest.split('_').filter_map(|name| Element::named(name, mode));
    let a = inputs.next()?;
    Some((
        side,
        depth.parse().ok()?,
        [a, inputs.next().unwrap_or(a), Element::named(result, mode)?],
    ))
}

/// The place of each run in one block of a factor, by its first row or column and its place in the depth.
fn factor(depth: usize, side: usize, find: impl Fn(usize, usize) -> Place) -> Vec<Place> {
    runs(1, depth, side).map(|(_, k, index)| find(index, k)).collect()
}

/// Where a row's or a column's `k`th element lies, if so many `lanes` are dealt `held` at a time.
fn dealt(side: usize, lanes: usize, held: usize, bits: usize) -> impl Fn(usize, usize) -> Place {
    let groups = lanes / side;
    move |index, k| {
        place(index + side * (k / held % groups), (k / held / groups * held + k % held) * bits)
    }
}

/// The places of a sparse factor's positions: in its elements' lanes and order, in one of the sets
/// that a register has room for.
fn positions(places: &[Place], bits: usize, set: usize) -> Vec<Place> {
    let index = |place: &Place| usize::from(place.bit) / bits;
    let width = 2 * places.iter().map(index).max().map_or(0, |last| last + 1);
    places.iter().map(|it| place(it.lane.into(), set * width % 32 + 2 * index(it))).collect()
}

impl Product {
    fn new(side: usize, depth: usize, elements: [Element; 3], places: [Vec<Place>; 3]) -> Self {
        let (positions, scales, negated, flushes, absolute_addend, clamp) = Default::default();
        Self {
            side,
            depth,
            elements,
            places,
            positions,
            scales,
            negated,
            flushes,
            absolute_addend,
            clamp,
            squares: None,
        }
    }

    pub(crate) fn mfma(matrix: &Matrix, family: Family, mode: Mode) -> Option<Self> {
        let (unit, name) = matrix.name.strip_prefix("v_")?.split_once('_')?;
        let (side, depth, mut elements) = parse(name.trim_start_matches("scale_"), mode)?;
        let (bits, double) = (elements[0].bits(), elements[0] == Element::F64);
        let sums = |blocks| {
            let each = runs(blocks, side, side).map(|(block, row, column)| match (double, side) {
                (true, 4) => place(16 * row + 4 * block + column, 0),
                (true, _) => place(16 * (row % 4) + column, 64 * (row / 4)),
                // Groups of four rows fill the lanes, and then further registers.
                _ => {
                    let (group, across) = ((block * side + row) / 4, 64 / side);
                    place(side * (group % across) + column, 32 * (4 * (group / across) + row % 4))
                }
            });
            each.collect()
        };
        if unit == "smfmac" {
            let a = factor(depth / 2, side, dealt(side, 64, side * depth / 128, bits));
            let b = factor(depth, side, dealt(side, 64, 128 / bits, bits));
            let set = if matrix.cbsz & 3 == 0 { matrix.abid as usize } else { 0 };
            let positions = positions(&a, bits, set);
            return Some(Self { positions, ..Self::new(side, depth, elements, [a, b, sums(1)]) });
        }
        if name.ends_with("f8f6f4") {
            let formats = [E4M3, E5M2, E2M3, E3M2, E2M1];
            for (element, code) in elements.iter_mut().zip([matrix.cbsz, matrix.blgp]) {
                *element = Element::Tiny(*formats.get(code as usize)?);
            }
            let [a, b] = [elements[0].bits(), elements[1].bits()].map(|bits| {
                factor(depth, side, dealt(side, 64, if bits == 8 { 16 } else { 32 }, bits))
            });
            let scales = [0, 8].into_iter().filter(|_| matrix.scales.is_some());
            let scales = scales.flat_map(|bit| {
                factor(depth, side, |index, k| place(index + side * (k / 32), bit))
            });
            let scales = scales.collect();
            return Some(Self { scales, ..Self::new(side, depth, elements, [a, b, sums(1)]) });
        }

        // How many values of the depth each lane holds.
        let held = match elements[0] {
            Element::F64 | Element::F32 => 1,
            Element::Bf16 if !family.extends_gfx940() && !name.ends_with("_1k") => 2,
            Element::Signed(_) if side * depth <= 256 => 4,
            _ => (64 / bits).max(side * depth / 64),
        };
        let blocks = 64 * held / (side * depth);
        let input = |block, index, k: usize| {
            (index + side * (block + blocks * (k / held)), k % held * bits)
        };
        let (cbsz, pattern) = if double { (0, 0) } else { (matrix.cbsz, matrix.blgp as usize) };
        let a = runs(blocks, depth, side).map(|(block, k, row)| {
            let (lane, bit) =
                input(block >> cbsz << cbsz | matrix.abid as usize & !(!0 << cbsz), row, k);
            place(lane % 64, bit)
        });
        let b = runs(blocks, depth, side).map(|(block, k, column)| {
            let (lane, bit) = input(block, column, k);
            let lane = match pattern {
                0 => lane,
                1 | 2 => lane % 32 + 32 * (pattern - 1),
                3 => (lane + 16) % 64,
                _ => lane % 16 + 16 * (pattern - 4),
            };
            place(lane, bit)
        });
        Some(Self {
            negated: [if double && family.extends_gfx940() { matrix.blgp } else { 0 }; 2],
            flushes: match elements[0] {
                Element::F32 => mode.flushes_inputs(Precision::Single),
                Element::F16 | Element::Bf16 => family.flushes_products(),
                _ => false,
            },
            ..Self::new(side, depth, elements, [a.collect(), b.collect(), sums(blocks)])
        })
    }

    pub(crate) fn wmma(vector: &Vector, family: Family, mode: Mode) -> Option<Self> {
        let (unit, name) = vector.operation().split_once('_')?;
        let (side, depth, mut elements) = parse(name, mode)?;
        let (bits, mut negated) = (elements[0].bits(), u32::from(vector.neg));
        if let Element::Unsigned(width) = elements[0] {
            (0..2)
                .filter(|index| negated >> index & 1 != 0)
                .for_each(|index| elements[index] = Element::Signed(width));
            negated = 0;
        }
        let (is_sparse, sum_bits) = (unit == "swmmac", elements[2].bits());
        let places = if family.generation() == Generation::Gfx12 {
            // In wave64 the upper half of a lane's registers, if it has several, lies 32 lanes up.
            let laid = |depth: usize, held, bits| {
                let (each, find) = (depth / 2 * bits, dealt(side, 32, held, bits));
                let kept = if mode.wave64() && each > 32 { each / 2 } else { each };
                factor(depth, side, |index, k| {
                    let Place { lane, bit } = find(index, k);
                    let (lane, bit) = (usize::from(lane), usize::from(bit));
                    place(lane + 32 * (bit / kept), bit % kept)
                })
            };
            let (held, sparse) = (depth / if bits == 16 { 4 } else { 2 }, usize::from(is_sparse));
            [
                laid(depth >> sparse, held >> sparse, bits),
                laid(depth, held, bits),
                laid(side, 8, sum_bits),
            ]
        } else {
            let high = if sum_bits == 16 && vector.op_sel & 4 != 0 { 16 } else { 0 };
            let across = if mode.wave64() { 4 } else { 2 };
            let input = factor(depth, side, |index, k| place(index, k * bits));
            let sums = factor(side, side, |column, row| {
                place(side * (row % across) + column, 32 * (row / across) + high)
            });
            [input.clone(), input, sums]
        };
        let set = usize::from(vector.op_sel);
        Some(Self {
            positions: if is_sparse { positions(&places[0], bits, set) } else { Vec::new() },
            negated: [negated, negated & 4 | u32::from(vector.abs & 3)],
            absolute_addend: vector.abs & 4 != 0,
            clamp: vector.clamp,
            ..Self::new(side, depth, elements, places)
        })
    }

    pub(crate) fn is_sparse(&self) -> bool {
        !self.positions.is_empty()
    }

    /// How many registers A, B, or C and the result take.
    pub(crate) fn words(&self, operand: usize) -> u16 {
        let last = self.places[operand].iter().map(|place| usize::from(place.bit)).max();
        (last.unwrap_or(0) + self.elements[operand].bits()).div_ceil(32) as u16
    }

    pub(crate) fn is_double(&self) -> bool {
        self.elements[2] == Element::F64
    }
}
