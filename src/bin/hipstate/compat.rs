//! `hipstate compat`: whether a file runs on a target, and if not, why.

use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use hipstate::inspect::{Compatibility, Failure, Verdict};
use hipstate_inspect::json;

use crate::input::{self, Inputs};
use crate::output::{self, FINDING, Out, counted, shown};
use crate::targets::Targets;

/// How many bundles with the same fault are named, and how many targets with one get a row each.
const NAMED: usize = 5;

/// Check that all GPU code in a program, wheel or folder runs on a card, and exit with 1 if not
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hipstate compat libtrain.so --target gfx90a:xnack-
  hipstate compat dist/train.whl --target MI300X,'RX 7900 XTX'
  hipstate compat build --target sm_90 --json")]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// The cards, such as MI300X, gfx1100, gfx90a:sramecc+:xnack- or sm_90, with commas between them
    #[arg(long, required = true)]
    target: Vec<Targets>,
    /// Print one line of JSON for each file and target
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let Targets(gpus) = Targets::all(&args.target);
    let mut has_code = false;
    let status = args.inputs.each(|walker, path| {
        let (answers, errors) = walker.compatibility(path, &gpus)?;
        let mut status = input::report_errors(&errors);
        for answer in &answers {
            output::print(|out| match args.json {
                true => output::json(
                    out,
                    &[("file", output::path(path))],
                    &json::of_compatibility(answer)?,
                ),
                false => print(out, path, answer),
            })?;
            if answer.verdict != Verdict::NoCode {
                has_code = true;
                status = status.max(if answer.compatible { 0 } else { FINDING });
            }
        }
        Ok(status)
    });
    // Where no file has GPU code, the wrong ones were most likely checked.
    Ok(if status == ExitCode::SUCCESS && !has_code { FINDING.into() } else { status })
}

fn print(out: &mut Out, path: &Path, answer: &Compatibility) -> io::Result<()> {
    writeln!(out, "{}: {}", shown(path), answer.summary)?;
    for (code, &count) in &answer.loads {
        writeln!(out, "  {} would load {code}", counted(count, "bundle"))?;
    }
    for Failure { places, rejected, flag, .. } in &answer.failures {
        places.iter().take(NAMED).try_for_each(|place| writeln!(out, "  {place}"))?;
        if places.len() > NAMED {
            writeln!(out, "  and {} more", places.len() - NAMED)?;
        }
        let runs = rejected.chunk_by(|a, b| a.reason == b.reason);
        let rows = runs
            .flat_map(|run| run.chunks(if run.len() > NAMED { run.len() } else { 1 }))
            .map(|codes| {
                let targets: Vec<_> = codes.iter().map(|code| &*code.target).collect();
                [format!("  {}", targets.join(", ")), codes[0].reason.clone()]
            });
        output::table(out, 2, &rows.collect::<Vec<_>>())?;
        if let Some(flag) = flag {
            writeln!(out, "    to mend this, rebuild with {flag}")?;
        }
    }
    answer.notes.iter().try_for_each(|sentence| writeln!(out, "  note: {sentence}"))
}
