//! Numbers and vectors of them, with no wave to hold them.

pub(crate) mod allocation;
pub(crate) mod alu;
pub(crate) mod conversion;
pub(crate) mod float;
pub(crate) mod lanes;
pub(crate) mod matrix;
pub(crate) mod mode;
pub(crate) mod nan;
pub(crate) mod real;
pub(crate) mod simd;
pub(crate) mod squares;
pub(crate) mod texel;
pub(crate) mod tiny;
pub(crate) mod types;
