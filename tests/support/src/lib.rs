//! What tests and benchmarks share: paths, cached compilers, and programs run under a time limit.

#![allow(missing_docs, reason = "it is not published")]

mod build;
mod cache;
pub mod compare;
pub mod cuda_programs;
pub mod forge;
mod installed;
pub mod kernel_cases;
mod run;
pub mod server;

use std::path::{Path, PathBuf};

pub use build::{Build, cc, clang22, clang22_without_library, hipcc};
pub use cache::{cache, full_cache, is_full_tier, rocsparse_flags, rocsparse_library};
pub use installed::{PREFIX, hip7_client};
pub use run::{Finished, run, run_within};

/// A path inside the repository.
pub fn repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the repository").join(path)
}

/// The command that was built with this test or benchmark, which lies in `deps` below it.
pub fn hipstate() -> PathBuf {
    let own = std::env::current_exe().expect("the test's own path");
    own.ancestors().nth(2).expect("the profile's folder").join("hipstate")
}
