//! Global memory, LDS and scratch, with every access checked.
//!
//! `vector` and `private` serve 32 lanes at once when they all lie in one region. Whatever they
//! cannot serve goes to `lane`, which is the definition of every access and finds the faults.

mod atomic;
mod lane;
mod private;
mod sample;
mod scalar;
mod vector;

pub(crate) use atomic::update;
pub(crate) use lane::{LANE_BY_LANE, lane_by_lane};
pub(crate) use private::PRIVATE;
pub(crate) use sample::{BUFFER, usual_space};
pub(crate) use scalar::{scalar_access, scalar_load, word_by_word};
pub(crate) use vector::vector_access;
