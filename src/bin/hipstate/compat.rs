//! `hipstate compat`: whether a file runs on a target, and if not, why.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use hipstate::Target;
use hipstate::inspect::{Choice, Compatibility};

use crate::input;
use crate::output::{self, Out, counted, shown};

/// How many bundles with the same fault are named.
const NAMED: usize = 5;

/// Check that every bundle in a file has code for a target, and exit with 1 if not
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hipstate compat libtrain.so --target gfx90a:xnack-
  hipstate compat build/*.so --target sm_90 --json")]
pub(crate) struct Args {
    /// The files to check
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The card, such as gfx1100, gfx90a:sramecc+:xnack- or sm_90
    #[arg(long)]
    target: Target,
    /// Print one line of JSON for each file
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    Ok(input::each(&args.files, |path| {
        let answer = input::with_binary(path, |binary| Ok(binary.compatibility(&args.target)?))?;
        output::print(|out| match args.json {
            true => output::json(out, &[("file", path)], &answer),
            false => print(out, path, &args.target, &answer),
        })?;
        Ok(!answer.compatible)
    }))
}

fn print(out: &mut Out, path: &Path, target: &Target, answer: &Compatibility) -> io::Result<()> {
    write!(out, "{}: ", shown(path))?;
    if answer.bundles.is_empty() {
        let cause = output::without_bundles(&answer.kpack, &answer.remarks);
        return writeln!(out, "nothing to match against {target}: {cause}");
    }
    let mut selected = BTreeMap::<&str, usize>::new();
    let mut failed = BTreeMap::<_, Vec<&Choice>>::new();
    for choice in &answer.bundles {
        match &choice.selected {
            Some(code) => *selected.entry(code).or_default() += 1,
            None => failed.entry(&choice.rejected).or_default().push(choice),
        }
    }

    let all = counted(answer.bundles.len(), "bundle");
    match failed.values().map(Vec::len).sum() {
        0 => writeln!(out, "compatible with {target}")?,
        count => writeln!(out, "no code for {target} in {count} of {all}")?,
    }
    for (code, count) in selected {
        write!(out, "  {} would load {code}", counted(count, "bundle"))?;
        let assumed = ["sramecc+", "sramecc-"].into_iter().find(|mode| code.contains(mode));
        match assumed.filter(|_| target.sramecc().is_none()) {
            Some(mode) => writeln!(out, ", if the card is in the mode {mode}")?,
            None => writeln!(out)?,
        }
    }
    for (rejected, choices) in failed {
        for choice in choices.iter().take(NAMED) {
            writeln!(out, "  the bundle at {}", output::place(&choice.bundle))?;
        }
        if choices.len() > NAMED {
            writeln!(out, "  and {} more", choices.len() - NAMED)?;
        }
        let rows = rejected.iter().map(|code| [format!("  {}", code.target), code.reason.clone()]);
        output::table(out, 2, &rows.collect::<Vec<_>>())?;
        if let Some(flag) = &choices[0].flag {
            writeln!(out, "    to mend this, rebuild with {flag}")?;
        }
    }
    let notes = output::elsewhere(&answer.kpack, &answer.remarks);
    notes.iter().try_for_each(|sentence| writeln!(out, "  note: {sentence}"))
}
