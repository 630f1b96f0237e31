//! What tests and benchmarks share: paths, cached compilers, and programs run under a time limit.

mod build;
mod run;

use std::env;
use std::path::{Path, PathBuf};

pub use build::{Build, cc, clang22, hipcc};
pub use run::{Finished, run, run_within};

/// A path inside the repository.
pub fn repository(path: impl AsRef<Path>) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).expect("the repository").join(path)
}

/// A path inside the folder where `scripts/setup` puts toolchains and the tests keep their builds.
pub fn cache(path: impl AsRef<Path>) -> PathBuf {
    let home = || env::home_dir().expect("a home folder").join(".cache");
    env::var_os("XDG_CACHE_HOME").map_or_else(home, PathBuf::from).join("hipstate-tests").join(path)
}
