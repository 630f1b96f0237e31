//! The `hipstate` command.

mod compat;
mod diff;
mod extract;
mod input;
mod inspect;
mod output;
mod unsupported;

use std::process::ExitCode;

use clap::Parser;

/// Finds, explains and runs the GPU code in HIP programs.
#[derive(Parser)]
#[command(version)]
enum Command {
    Inspect(inspect::Args),
    Extract(extract::Args),
    Compat(compat::Args),
    Diff(diff::Args),
    Unsupported(unsupported::Args),
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Inspect(args) => inspect::run(args),
        Command::Extract(args) => extract::run(args),
        Command::Compat(args) => compat::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Unsupported(args) => unsupported::run(args),
    }
    .unwrap_or_else(|error| {
        eprintln!("hipstate: {error:#}");
        ExitCode::from(2)
    })
}
