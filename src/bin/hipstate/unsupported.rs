//! `hipstate unsupported`: the instructions in a file that the software agent cannot execute.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, ensure};
use hipstate::Target;
use hipstate::inspect::{Coverage, Escaped};
use serde::Serialize;

use crate::input;
use crate::output::{self, Out, counted, shown};

/// List the instructions that the software agent cannot execute, and exit with 1 if there are any
#[derive(clap::Args)]
#[command(after_help = "Example:
  hipstate unsupported libtrain.so --target gfx1030")]
pub(crate) struct Args {
    /// The files to check
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Check only the code for this target, such as gfx90a
    #[arg(long)]
    target: Option<Target>,
    /// Print one line of JSON for each file
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Answer {
    targets: Vec<Coverage>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    Ok(input::each(&args.files, |path| {
        let answer = input::with_binary(path, |binary| {
            let targets = binary.coverage(args.target.as_ref())?;
            let wanted = args.target.as_ref().map(|target| format!(" for {target}"));
            ensure!(!targets.is_empty(), "no AMDGPU machine code{}", wanted.unwrap_or_default());
            Ok(Answer { targets })
        })?;
        output::print(|out| match args.json {
            true => output::json(out, &[("file", path)], &answer),
            false => print(out, path, &answer.targets),
        })?;
        Ok(answer.targets.iter().any(|code| !code.supported || !code.unsupported.is_empty()))
    }))
}

fn print(out: &mut Out, path: &Path, targets: &[Coverage]) -> io::Result<()> {
    writeln!(out, "{}:", shown(path))?;
    for code in targets {
        write!(out, "  {}: ", Escaped(&code.target))?;
        let all = counted(code.instructions as usize, "instruction");
        match code.unsupported.values().sum::<u64>() {
            _ if !code.supported => writeln!(out, "the software agent does not run this target")?,
            0 => writeln!(out, "all {all} can be executed")?,
            count => writeln!(out, "{count} of {all} cannot be executed")?,
        }
        let rows = code.unsupported.iter().map(|(name, n)| [format!("  {name}"), n.to_string()]);
        output::table(out, 1, &rows.collect::<Vec<_>>())?;
    }
    Ok(())
}
