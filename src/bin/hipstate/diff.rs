//! `hipstate diff`: what changed in the GPU code between two builds.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use hipstate::Argument;
use hipstate::inspect::{Change, Detail, Diff, Escaped, KernelDiff, Report};
use hipstate_inspect::json;

use crate::input;
use crate::output::{self, FINDING, Out, counted, shown};

/// Compare the targets, kernels, resources and instructions of two builds, and exit with 1 if they differ
#[derive(clap::Args)]
#[command(after_help = "Example:
  hipstate diff old/libtrain.so new/libtrain.so")]
pub(crate) struct Args {
    /// The earlier build
    old: PathBuf,
    /// The later build
    new: PathBuf,
    /// Print one line of JSON
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let diff = Diff::between(&read(&args.old)?, &read(&args.new)?);
    let is_different = !diff.is_empty();
    let head = [
        ("new", output::path(&args.new)),
        ("old", output::path(&args.old)),
        ("different", is_different.into()),
    ];
    output::print(|out| match args.json {
        true => output::json(out, &head, &json::of_diff(&diff)?),
        false => print(out, &diff),
    })?;
    Ok(if is_different { ExitCode::from(FINDING) } else { ExitCode::SUCCESS })
}

/// Reads a file, and warns of whatever in it the comparison cannot see.
fn read(path: &Path) -> Result<Report> {
    let report = input::with_binary(path, |binary| Ok(binary.report(None, Detail::Instructions)?))?;
    let mut warnings = match report.bundles.is_empty() {
        true => vec![output::without_bundles(&report.kpack, &report.remarks)],
        false => output::elsewhere(&report.kpack, &report.remarks),
    };
    for row in &report.targets {
        let unread = row.formats.iter().filter(|format| !output::is_read(format));
        warnings.extend(unread.map(|format| format!("{} ({format}) is not compared", row.target)));
    }
    warnings.iter().for_each(|warning| output::warn(format_args!("{}: {warning}", shown(path))));
    Ok(report)
}

fn print(out: &mut Out, diff: &Diff) -> io::Result<()> {
    if diff.is_empty() {
        return writeln!(out, "no differences");
    }
    for (sign, targets) in [('-', &diff.removed_targets), ('+', &diff.added_targets)] {
        targets.iter().try_for_each(|target| writeln!(out, "{sign} target {target}"))?;
    }
    let lists = [&diff.removed_kernels, &diff.added_kernels, &diff.changed_kernels];
    for (sign, kernels) in ['-', '+', '~'].into_iter().zip(lists) {
        kernels.iter().try_for_each(|kernel| print_kernel(out, sign, kernel))?;
    }
    let [removed, added, changed] = lists.map(Vec::len);
    let spilling = diff.changed_kernels.iter().filter(|kernel| kernel.began_to_spill).count();
    write!(out, "{} removed, {added} added, {changed} changed", counted(removed, "kernel"))?;
    if spilling != 0 {
        write!(out, "; {spilling} began to spill")?;
    }
    writeln!(out)
}

fn print_kernel(out: &mut Out, sign: char, kernel: &KernelDiff) -> io::Result<()> {
    let alarm = if kernel.began_to_spill { " began to spill" } else { "" };
    writeln!(out, "{sign} {} {}{alarm}", kernel.target, Escaped(&kernel.demangled))?;
    for change in &kernel.changes {
        match change {
            Change::Number { field, old, new, .. } => writeln!(out, "    {field}: {old} -> {new}")?,
            Change::Layout { old, new, .. } => {
                let text = |arg: Option<&Argument>| arg.map_or("none".into(), output::argument);
                for index in (0..old.len().max(new.len())).filter(|&i| old.get(i) != new.get(i)) {
                    let (old, new) = (text(old.get(index)), text(new.get(index)));
                    writeln!(out, "    argument {index}: {old} -> {new}")?;
                }
            }
            Change::Instructions { .. } => writeln!(out, "    instructions or their data differ")?,
            _ => {}
        }
    }
    Ok(())
}
