//! `hipstate completions`: a script that completes the command's words in a shell.

use std::io::Write;
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use crate::output;

/// Print a script that completes subcommands and flags in a shell
#[derive(clap::Args)]
#[command(after_help = "Examples:
  source <(hipstate completions bash)
  hipstate completions fish > ~/.config/fish/completions/hipstate.fish")]
pub(crate) struct Args {
    /// The shell that will read it
    shell: Shell,
}

pub(crate) fn run(Args { shell }: Args) -> Result<ExitCode> {
    output::print(|out| out.write_all(&script(shell)))?;
    Ok(ExitCode::SUCCESS)
}

pub(crate) fn script(shell: Shell) -> Vec<u8> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut crate::Command::command(), "hipstate", &mut script);
    script
}
