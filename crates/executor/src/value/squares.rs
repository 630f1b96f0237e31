//! A dense matrix product cut into squares of 16 × 16 results, with every offset worked out.
//!
//! A *run* is sixteen elements in neighbouring lanes. A factor is converted to a list of runs, in
//! which a square's `depth` runs of A lie together, as do its runs of B.

use super::matrix::{Element, Place, Product};

/// The most runs that A and B may have between them.
pub(crate) const MOST_RUNS: usize = 128;

/// How a factor's elements become floats.
#[derive(PartialEq)]
pub(crate) enum Widening {
    F64,
    /// Only these bits of an f32 count.
    F32(u32),
    F16,
    Bf16,
    Signed8,
    Unsigned8,
    /// The f32 of each byte, as bits.
    Table(Box<[u32; 256]>),
}

#[derive(PartialEq)]
pub(crate) struct Factor {
    pub(crate) widening: Widening,
    /// Where sixteen words lie that hold the next run, or as many runs as a word has elements.
    pub(crate) words: Vec<u32>,
}

#[derive(PartialEq)]
pub(crate) struct Square {
    /// Its first run of A and of B, where B's follow A's.
    pub(crate) firsts: [usize; 2],
    /// Where each row of its sums lies. That is two bytes into a word for sums in high halves.
    pub(crate) rows: [u32; 16],
}

/// Offsets are in bytes, from an operand's first register.
#[derive(PartialEq)]
pub(crate) struct Squares {
    pub(crate) factors: [Factor; 2],
    /// How many runs each factor has.
    pub(crate) runs: usize,
    pub(crate) squares: Vec<Square>,
    /// How many registers the sums take.
    pub(crate) registers: usize,
    /// Which bits of each. The result leaves the others as they were.
    pub(crate) bits: u32,
}

impl Squares {
    /// `None` for a product that is sparse, scaled, negated or 4 × 4, or that has elements
    /// of less than a byte.
    pub(crate) fn of(product: &Product, offset: impl Fn(Place) -> u32) -> Option<Self> {
        let Product { side, depth, elements, ref places, .. } = *product;
        let runs = places[0].len();
        let is_modified = product.negated != [0; 2] || product.absolute_addend;
        let is_dense = !product.is_sparse() && product.scales.is_empty();
        if is_modified || !is_dense || side < 16 || 2 * runs > MOST_RUNS {
            return None;
        }
        let across = side / 16;
        let factor = |index: usize| {
            let widening = match elements[index] {
                Element::F64 => Widening::F64,
                Element::F32 => Widening::F32(!0),
                Element::Xf32 => Widening::F32(!0x1fff),
                Element::F16 => Widening::F16,
                Element::Bf16 => Widening::Bf16,
                Element::Signed(8) => Widening::Signed8,
                Element::Unsigned(8) => Widening::Unsigned8,
                Element::Tiny(format) if format.bits() == 8 => {
                    Widening::Table(Box::new(std::array::from_fn(|bits| {
                        format.widen(bits as u32).to_bits()
                    })))
                }
                _ => return None,
            };
            // In every layout, the elements of a word are neighbours in the depth.
            let firsts = (0..runs).step_by((32 / elements[index].bits()).max(1));
            let words = firsts.map(|run| {
                let (strip, k) = (run / depth, run % depth);
                offset(places[index][(strip / across * depth + k) * across + strip % across])
            });
            Some(Factor { widening, words: words.collect() })
        };
        let squares = (0..places[2].len() / 16).map(|index| {
            let (strip, column) = (index / across, index % across);
            let row = |row| {
                let place = places[2][(16 * strip + row) * across + column];
                offset(place) + u32::from(place.bit % 32 / 8)
            };
            let firsts = [strip * depth, runs + (strip / across * across + column) * depth];
            Square { firsts, rows: std::array::from_fn(row) }
        });
        let (factors, registers) = ([factor(0)?, factor(1)?], product.words(2).into());
        let sum = u32::MAX >> 32usize.saturating_sub(elements[2].bits());
        let bits = places[2].iter().fold(0, |bits, place| bits | sum << (place.bit % 32));
        Some(Self { factors, runs, squares: squares.collect(), registers, bits })
    }
}
