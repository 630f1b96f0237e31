//! Matrix products.

use amdgcn::decode::{Matrix, Operand, Vector};

use super::Lowering;
use crate::meaning::matrix::PRODUCT;
use crate::meaning::squares::{BY_SQUARES, offset};
use crate::op::{Kind, Payload};
use crate::state::wave::{Reg, Source};
use crate::value::matrix::Product;
use crate::value::simd::Simd;
use crate::value::squares::Squares;
use crate::value::types::Type;

impl Lowering {
    /// CDNA's MFMA and SMFMAC.
    pub(super) fn matrix(&mut self, matrix: &Matrix) -> Option<()> {
        let product = Product::mfma(matrix, self.family, self.mode)?;
        let kind = if product.is_double() { Type::F64 } else { Type::F32 };
        let [a, b, c] = matrix.src.map(|operand| self.source(operand, kind));
        let mut scales = Source::ZERO;
        if let Some(given) = matrix.scales {
            // The operation has one source left, so the two bytes share it.
            scales = self.ignoring_exec(|this| {
                let [a, b] = given.map(|scale| match scale.src {
                    Operand::Float(&(_, single, _)) => Some((single >> 23 & 0xff).into()),
                    src => this.field(this.source(src, Type::B32)?, 8 * scale.byte, 8, false),
                });
                this.compute("lshl_or_b32", &[b?, 8.into(), a?])
            })?;
        }
        self.product(product, self.register(matrix.dst)?, [a?, b?, c?, scales]);
        Some(())
    }

    /// RDNA's WMMA and SWMMAC.
    pub(super) fn wave_matrix(&mut self, vector: &Vector, dst: Reg) -> Option<()> {
        let product = Product::wmma(vector, self.family, self.mode)?;
        let [a, b, _] = vector.src.map(|operand| self.source(operand, Type::B32));
        let c = self.packed_source(vector, 2, Type::F32)?;
        self.product(product, dst, [a?, b?, c, Source::ZERO]);
        Some(())
    }

    fn product(&mut self, mut product: Product, dst: Reg, mut sources: [Source; 4]) {
        if product.is_sparse() {
            (sources[2], sources[3]) = (dst.into(), sources[2]);
        }
        self.writes(dst, product.words(2));
        for (index, source) in sources[..3].iter_mut().enumerate() {
            *source = self.allocated(*source, product.words(index));
        }
        if self.simd != Simd::Baseline && sources[..2].iter().all(|it| it.reg.is_vector()) {
            product.squares = Squares::of(&product, offset);
        }
        let handlers = if product.squares.is_some() { BY_SQUARES } else { PRODUCT };
        // With a copy each, a loop's products would push its registers out of the cache.
        let shared = self.ops.iter().rev().find_map(|op| match &op.payload {
            Payload::Product(earlier) if **earlier == product => Some(earlier.clone()),
            _ => None,
        });
        self.emit(handlers.of(Kind::Product), dst, &sources).payload =
            Payload::Product(shared.unwrap_or_else(|| product.into()));
    }
}
