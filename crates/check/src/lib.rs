//! The sanitizer, the profile and fence advice.
//!
//! The command names a journal in the environment, which says what is wanted and takes the
//! [records](record). The agents' owner makes [`Checks`] of it, and tells them what the agents do.

#![allow(missing_docs, reason = "most of what is public is so only for hipstate's own crates")]

mod advice;
mod allocation;
mod cache_line;
mod checks;
mod code;
pub mod coverage;
pub mod filter;
pub mod finding;
mod host;
mod journal;
mod launch;
mod lines;
mod profile;
mod program;
mod race;
pub mod record;
mod reporter;
mod sanitize;
mod site;
mod streams;

pub use allocation::{MARGIN, Origin, Tracked};
pub use checks::Checks;
pub use host::is_in_executable;
pub use launch::{Geometry, Launch, Watcher};
pub use profile::Loaded;
pub use streams::{FREE, Running};
