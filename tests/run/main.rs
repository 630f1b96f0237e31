//! `hipstate run` as a launcher: it keeps every process on hipstate, supplies what the machine lacks, and
//! changes nothing else.

mod children;
mod finding;
mod harm;
mod kpack;
mod stacks;
mod stand_ins;

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Command;

use test_support::cc;

const HIPSTATE: &str = env!("CARGO_BIN_EXE_hipstate");
const AGENTS: &str = "--agents=soft:gfx906";
/// With no check the command becomes the program, and with one it stays as its parent.
const MODES: [&[&str]; 2] = [&[], &["--trace=/dev/null"]];

fn under(options: &[&str], program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(HIPSTATE);
    command.args(["run", AGENTS]).args(options).arg(program);
    command
}

fn on(agents: &str, program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(HIPSTATE);
    command.args(["run", "--agents", agents]).arg(program);
    command
}

fn c_program(name: &str, flags: &[&str]) -> PathBuf {
    cc().input(format!("tests/run/programs/{name}.c")).args(flags).output(name)
}
