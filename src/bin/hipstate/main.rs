//! The `hipstate` command.

mod advise;
mod agents;
mod check;
mod compat;
mod completions;
mod diff;
mod disasm;
mod extract;
mod inherited;
mod input;
mod inspect;
mod install;
mod libraries;
mod output;
mod run;
mod serve;
mod targets;
mod typed;
mod unsupported;
mod web;

use std::process::ExitCode;

use clap::Parser;

/// Finds, explains and runs the GPU code in HIP programs.
#[derive(Parser)]
#[command(version)]
enum Command {
    Run(run::Args),
    Agents(agents::Args),
    Inspect(inspect::Args),
    Extract(extract::Args),
    Compat(compat::Args),
    Diff(diff::Args),
    Advise(advise::Args),
    Unsupported(unsupported::Args),
    Install(install::Args),
    Disasm(disasm::Args),
    Serve(serve::Args),
    Completions(completions::Args),
}

fn main() -> ExitCode {
    match Command::parse() {
        Command::Run(args) => run::run(args),
        Command::Agents(args) => agents::run(args),
        Command::Install(args) => install::run(args),
        Command::Inspect(args) => inspect::run(args),
        Command::Extract(args) => extract::run(args),
        Command::Compat(args) => compat::run(args),
        Command::Diff(args) => diff::run(args),
        Command::Advise(args) => advise::run(args),
        Command::Unsupported(args) => unsupported::run(args),
        Command::Disasm(args) => disasm::run(args),
        Command::Serve(args) => serve::run(args),
        Command::Completions(args) => completions::run(args),
    }
    .unwrap_or_else(|error| {
        output::warn(format_args!("{error:#}"));
        ExitCode::from(2)
    })
}
