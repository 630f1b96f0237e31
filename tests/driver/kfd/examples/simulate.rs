//! Runs one program on the simulated driver, for trying things by hand.
//!
//! `cargo run -p simulated-kfd --example simulate -- [OPTION...] gfx90a,gfx906 PROGRAM`
//!
//! The options are `--rocr6`, `--amd-hip`, `--log`, `--count-only`, `--large-bar` and `--svm`.

use std::env;
use std::os::unix::process::CommandExt;
use std::process::Command;

use test_driver::{Driver, Rocr};

fn main() {
    let mut arguments = env::args().skip(1).peekable();
    let mut driver = Driver::new();
    while let Some(option) = arguments.next_if(|argument| argument.starts_with("--")) {
        driver = match option.as_str() {
            "--rocr6" => driver.rocr(Rocr::V6),
            "--amd-hip" => driver.amd_hip(),
            "--log" => driver.log_to("/dev/stderr"),
            "--count-only" => driver.count_only(),
            "--large-bar" => driver.large_bar(),
            "--svm" => driver.svm(),
            _ => panic!("unknown option {option}"),
        };
    }
    let gpus = arguments.next().expect("a list of GPUs");
    let driver = gpus.split_terminator(',').fold(driver, Driver::gpu);
    let mut command = Command::new(arguments.next().expect("a program"));
    let error = driver.apply(command.args(arguments)).exec();
    panic!("cannot start {command:?}: {error}");
}
