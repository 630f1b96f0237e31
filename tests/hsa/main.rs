//! The HSA agent on AMD's own ROCr, over the simulated kernel driver.

mod allocator;
mod api;
mod cooperative;
mod differential;
mod dispatch;
mod faults;
mod gpus;
mod memory;
mod rules;
mod sharing;
mod simulation;
mod software;
mod transfers;

use std::path::{Path, PathBuf};
use std::process::Command;

use test_driver::{Driver, Log, Rocr};
use test_support::{Build, Finished, hipcc};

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

/// What the driver sees of a program that passes, on AMD's HIP and then on hipstate.
#[track_caller]
fn on_both(driver: &Driver, program: &Path, arguments: &[&str]) -> [(Finished, Log); 2] {
    let theirs = (driver.clone().amd_hip(), Command::new(program));
    [theirs, (driver.clone(), on_hsa(program))].map(|(driver, mut command)| {
        let (finished, log) = driver.run(command.args(arguments));
        (finished.passed(), log)
    })
}

fn on_hsa(program: &Path) -> Command {
    on_agents("hsa", program)
}
