//! Each way to install hipstate, tried outside the checkout.

mod manual;
mod packages;
mod prefix;
mod shells;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;

use test_support::{hipcc, repository, run};

const HIPSTATE: &str = env!("CARGO_BIN_EXE_hipstate");

/// A command in `home`, with no cache there yet and no path to the build's libraries.
fn user(home: &Path, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.current_dir(home).env("XDG_CACHE_HOME", home.join("cache"));
    command.env("HIPSTATE_AGENTS", "soft").env_remove("LD_LIBRARY_PATH").env_remove("PYTHONPATH");
    command
}

fn runs_a_hip_program(home: &Path, hipstate: &Path) {
    run(user(home, hipstate).arg("run").arg(repository("fixtures/saxpy"))).passed();
}

/// The code that `cmake/client.c` and `dependent/main.rs` load.
fn code_object() -> PathBuf {
    hipcc(&["gfx90a"]).args(["--genco"]).input("tests/install/triple.hip").output("triple.hipfb")
}
