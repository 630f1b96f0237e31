//! Real compiled programs under `hipstate run`: the HIP API, its ABIs, and the life of a process.

mod abi;
mod api;
mod command;
mod debugging;
mod failures;
mod graphs;
mod hcc;
mod life;
mod mapping;
mod own_api;
mod resources;
mod services;
mod shared_programs;
mod sticky;
mod textures;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use test_driver::Driver;
use test_support::{Build, Finished, full_cache, hipcc, run};

/// The command, with its libraries in a folder of the tests.
fn hipstate() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hipstate"));
    command.env("XDG_CACHE_HOME", env!("CARGO_TARGET_TMPDIR"));
    command.env_remove("HIPSTATE_AGENTS").env_remove("LD_LIBRARY_PATH");
    command
}

fn under(agents: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = hipstate();
    command.args(["run", "--agents", agents, "--"]).arg(program);
    command
}

/// The two agents that run AMD's code.
#[derive(Clone, Copy, Debug, PartialEq)]
enum On {
    Soft,
    Hsa,
}

impl On {
    const BOTH: [Self; 2] = [Self::Soft, Self::Hsa];

    /// Runs `program` on a machine with these GPUs.
    fn command(self, gpus: &[&str], program: impl AsRef<OsStr>) -> Command {
        match self {
            Self::Soft => {
                let agents: Vec<_> = gpus.iter().map(|gpu| format!("soft:{gpu}")).collect();
                under(&agents.join(","), program)
            }
            Self::Hsa => {
                let mut command = under("hsa", program);
                machine(gpus).apply(&mut command);
                command
            }
        }
    }

    #[track_caller]
    fn run(self, gpus: &[&str], program: impl AsRef<OsStr>, arguments: &[&OsStr]) -> Finished {
        run(self.command(gpus, program).args(arguments))
    }
}

fn machine(gpus: &[&str]) -> Driver {
    gpus.iter().fold(Driver::new().large_bar(), |driver, gpu| driver.gpu(gpu))
}

fn source(name: &str) -> String {
    format!("tests/hip/programs/{name}")
}

/// One of this folder's programs, for gfx90a.
fn build(name: &str) -> Build {
    hipcc(&["gfx90a"]).input(source(&format!("{name}.hip")))
}

fn rocm6() -> PathBuf {
    full_cache("rocm63/lib")
}
