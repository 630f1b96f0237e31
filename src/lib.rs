//! The program state of a HIP runtime.

#[allow(dead_code, unused_imports)]
mod format;
pub mod inspect;

pub use format::{Argument, ArgumentKind, FormatError, KernelDescriptor, Layout, Target};
