//! `hipstate unsupported`: the instructions in a file that the software agent cannot execute.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use hipstate::inspect::{Coverage, Escaped};
use hipstate_inspect::json;
use serde::Serialize;

use crate::input::{self, Inputs};
use crate::output::{self, BAD_INPUT, FINDING, Out, counted, shown};
use crate::targets::Targets;

/// List the instructions that the software agent cannot execute, and exit with 1 if there are any
#[derive(clap::Args)]
#[command(after_help = "Example:
  hipstate unsupported libtrain.so --target gfx1030")]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// Check only the code for these targets, such as gfx90a or MI300X
    #[arg(long)]
    target: Vec<Targets>,
    /// Print one line of JSON for each file
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Answer {
    targets: Vec<Coverage>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let wanted = Targets::explained(&args.target);
    let mut has_code = false;
    let status = args.inputs.each(|walker, path| {
        let (mut parts, mut has_bundles) = (Vec::new(), false);
        let unread = walker.each(path, |_, binary| {
            has_bundles |= binary.stored_bytes() != 0 || !binary.kpack().is_empty();
            parts.extend(binary.only(wanted.targets()).coverage(None)?);
            Ok(())
        })?;
        let status = input::report_unread(path, &unread);
        let answer = Answer { targets: Coverage::sum(parts) };
        if answer.targets.is_empty() {
            let wanted = if wanted.is_empty() { String::new() } else { format!(" for {wanted}") };
            output::warn(format_args!("{}: no AMDGPU machine code{wanted}", shown(path)));
            return Ok(if has_bundles { BAD_INPUT } else { status });
        }
        has_code = true;
        output::print(|out| match args.json {
            true => output::json(out, &[("file", output::path(path))], &json::of(&answer)?),
            false => print(out, path, &answer.targets),
        })?;
        let lacks = answer.targets.iter().any(|it| !it.supported || !it.unsupported.is_empty());
        Ok(status.max(if lacks || !unread.missing.is_empty() { FINDING } else { 0 }))
    });
    Ok(if has_code { status } else { BAD_INPUT.into() })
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
