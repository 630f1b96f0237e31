//! Offline reports on the GPU code in a file, and its disassembly. It never opens a GPU runtime.
//!
//! Programs use the reports through `hipstate::inspect`.

#![allow(missing_docs, reason = "most of what is public is so only for hipstate's own crates")]
#![forbid(unsafe_code)]

mod binary;
mod compatibility;
mod coverage;
mod diff;
// For the `hipstate` command alone.
#[cfg(feature = "tools")]
pub mod disasm;
mod extract;
#[cfg(feature = "tools")]
pub mod json;
mod kernel;
mod kpack;
#[cfg(feature = "tools")]
pub mod listing;
mod occupancy;
mod parallel;
mod report;
mod survey;
#[cfg(feature = "tools")]
pub mod table;
#[cfg(feature = "tools")]
pub mod walk;

pub use binary::{Binary, entries_for};
pub use compatibility::{Candidate, Choice, Compatibility, Failure, Verdict};
pub use coverage::Coverage;
pub use diff::{Change, Diff, KernelDiff};
pub use extract::{Extracted, file_name};
pub use kernel::{Global, Kernel};
pub use kpack::{Archives, Kpack};
pub use occupancy::Occupancy;
pub use report::{Bundle, CodeObject, Detail, Report, TargetSummary};

pub use hipstate_format::{Escaped, Gpu, demangle};
