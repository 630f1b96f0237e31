//! gfx950's scaled matrix products: two words that name the scales, and then a plain product's.

use super::Statement;
use crate::decode::Matrix;

/// Of the product's operands, the one that the scales follow.
pub(super) const ADDEND: usize = 3;

impl Statement {
    /// Joins the words that name the scales to the product in `rest`, if that is one.
    pub(super) fn with_product(self, rest: &[u8]) -> Option<Self> {
        let mut words: [u8; 8] = *rest.first_chunk()?;
        // The lowest bit of ABID says that there are scales.
        words[1] &= !8;
        let product = Self::decode(self.dialect, &words)?;
        let name = Matrix::scaled_name(product.name)?;
        Some(Self { name, words: 4, scales: Some(self.bits as u64), ..product })
    }

    /// Those first words by themselves.
    pub(super) fn scales(&self) -> Option<Self> {
        Self::decode(self.dialect, &self.scales?.to_le_bytes())
    }

    /// Appends them as the product's operands, where each selector has a third, empty place.
    pub(super) fn write_as_scales(&self, out: &mut String) {
        let mut text = String::new();
        self.write(&mut text, None);
        if !text.contains("op_sel_hi") {
            text.push_str(" op_sel_hi:[1,1]");
        }
        out.extend([",", &text[self.name.len()..].replace(']', ",0]")]);
    }
}
