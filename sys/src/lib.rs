//! The part of AMD's HSA runtime (ROCr) that hipstate calls. Nothing is linked: [`Hsa`] finds the
//! functions in a library that was opened at run time.
//!
//! The declarations are those of ROCr 5.2.3, the oldest supported release. Enumerations are plain
//! integers, since later releases add values.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals, clippy::all)]

mod bindings;
mod later;

pub use bindings::*;
pub use later::*;
