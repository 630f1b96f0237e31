//! The form between meanings and machine code: a graph of what some operations compute for a wave.
//!
//! A value is a scalar, a vector that is the same for the whole wave, or one that varies. Only the
//! last kind is computed in loops over the lanes. What the graph takes for granted, it checks, and
//! it has no effect that matters until every check has passed.

pub(crate) mod graph;
pub(crate) mod interleave;
mod scalar;
pub(crate) mod stages;
pub(crate) mod trace;
