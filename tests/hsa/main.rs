//! The HSA agent on AMD's own ROCr, over the simulated kernel driver.

mod allocator;
mod api;
mod cooperative;
mod differential;
mod dispatch;
mod faults;
mod gpus;
mod simulation;
mod software;

use std::path::{Path, PathBuf};
use std::process::Command;

use test_driver::{Driver, Rocr};
use test_support::{Build, hipcc};

/// Makes two tests of each function that takes a release of ROCr. The newer is in the full tier.
macro_rules! on_each_rocr {
    ($($test:ident),+ $(,)?) => {
        mod rocr5 {
            $(#[test]
            fn $test() {
                super::$test(test_driver::Rocr::V5);
            })+
        }
        mod rocr6 {
            $(#[test]
            #[ignore = "full tier"]
            fn $test() {
                super::$test(test_driver::Rocr::V6);
            })+
        }
    };
}
pub(crate) use on_each_rocr;

/// A machine with one gfx90a.
fn one_gpu(rocr: Rocr) -> Driver {
    Driver::new().gpu("gfx90a").rocr(rocr)
}

/// A compiler call for one of the programs in `programs/`.
fn build(name: &str, targets: &[&str]) -> Build {
    hipcc(targets).input(format!("tests/hsa/programs/{name}.hip")).args(["-pthread"])
}

/// One of those programs, for gfx90a.
fn program(name: &str) -> PathBuf {
    build(name, &["gfx90a"]).output(name)
}

/// Runs a program on hipstate with these agents.
fn on_agents(agents: &str, program: &Path) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hipstate"));
    command.args(["run", "--agents", agents, "--"]).arg(program);
    command
}

fn on_hsa(program: &Path) -> Command {
    on_agents("hsa", program)
}
