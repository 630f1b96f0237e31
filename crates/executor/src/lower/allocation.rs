//! The manuals' rules for vector registers past a wave's allocation: such a source is the first
//! register, and an instruction with such a destination does nothing.

use super::Lowering;
use crate::state::wave::{Reg, Source};

impl Lowering {
    pub(super) fn is_allocated(&self, reg: Reg, words: u16) -> bool {
        reg.vgpr_number().is_none_or(|number| number + words <= self.mode.allocation().end(number))
    }

    /// What is read in place of a source of so many registers.
    pub(super) fn allocated(&self, mut source: Source, words: u16) -> Source {
        if !self.is_allocated(source.reg, words) {
            source.reg = Reg::vgpr(0);
        }
        source
    }

    /// Notes that the instruction writes so many registers.
    pub(super) fn writes(&mut self, dst: Reg, words: u16) {
        self.is_dropped |= !self.is_allocated(dst, words);
    }
}
