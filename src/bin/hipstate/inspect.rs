//! `hipstate inspect`: what GPU code a file holds.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use hipstate::inspect::{Detail, Kernel, Report, TargetSummary};
use hipstate_inspect::walk::Role;
use hipstate_inspect::{json, listing};

use crate::input::{self, Inputs};
use crate::output::{self, Out, counted, shown, size};
use crate::targets::Targets;

/// How many pieces of embedded code are listed without `--kernels`.
const EMBEDDED: usize = 16;

/// List the GPU code in programs, libraries, wheels, folders, objects, archives and bundles
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hipstate inspect ./saxpy
  hipstate inspect libtrain.so --target gfx90a --kernels --json")]
pub(crate) struct Args {
    #[command(flatten)]
    inputs: Inputs,
    /// List only the code for these targets, such as MI300X, gfx90a:xnack- or sm_90
    #[arg(long)]
    target: Vec<Targets>,
    /// Add each kernel's arguments, resources and occupancy, and the device globals
    #[arg(long)]
    kernels: bool,
    /// Print one line of JSON for each file
    #[arg(long)]
    json: bool,
}

#[derive(Default)]
struct Listed {
    file: String,
    report: Report,
    /// Those of each code object, which the report lacks.
    kernels: Vec<Vec<Kernel>>,
    /// Those with GPU code, for a file that was named.
    libraries: Vec<Listed>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let detail = if args.kernels { Detail::Kernels } else { Detail::Counts };
    let targets = Targets::explained(&args.target);
    Ok(args.inputs.each(|walker, path| {
        let (mut named, mut others) = (None, Vec::new());
        let unread = walker.each(path, |part, binary| {
            let (report, kernels) = binary.only(targets.targets()).report_in_parts(None, detail)?;
            let is_empty =
                report.bundles.is_empty() && report.kpack.is_empty() && report.remarks.is_empty();
            let listed = Listed { file: part.path.into(), report, kernels, libraries: Vec::new() };
            match part.role {
                Role::Named => named = Some(listed),
                _ => others.extend((!is_empty).then_some(listed)),
            }
            Ok(())
        })?;
        let status = input::report_unread(path, &unread);
        let all = match named {
            Some(named) => vec![Listed { libraries: others, ..named }],
            None if others.is_empty() && status == 0 => {
                vec![Listed { file: path.to_string_lossy().into(), ..Listed::default() }]
            }
            None => others,
        };
        output::print(|out| {
            all.into_iter().try_for_each(|listed| match args.json {
                true => output::json_line(out, |out| print_keys(out, listed)),
                false => print(out, None, &targets, listed),
            })
        })?;
        Ok(status)
    }))
}

/// Writes what lies between the braces of a file's JSON object.
fn print_keys(
    out: &mut Out,
    Listed { file, mut report, kernels, libraries }: Listed,
) -> io::Result<()> {
    // These are a report's last keys.
    let listing = report.kernels.take().zip(report.globals.take());
    output::members(out, &[("file", file.into())], &json::of_report(&report)?)?;
    if let Some((_, globals)) = listing {
        out.write_all(b",\"kernels\":")?;
        json::write_kernels(out, &kernels)?;
        out.write_all(b",\"globals\":")?;
        out.write_all(&json::of_globals(&globals)?)?;
    }
    listing::discard(report, kernels);
    let count = libraries.len();
    for (index, library) in libraries.into_iter().enumerate() {
        out.write_all(if index == 0 { b",\"libraries\":[{" } else { b",{" })?;
        print_keys(out, library)?;
        out.write_all(if index + 1 == count { b"}]" } else { b"}" })?;
    }
    Ok(())
}

fn print(
    out: &mut Out,
    linker: Option<&Path>,
    targets: &Targets,
    Listed { file, report, kernels, libraries }: Listed,
) -> io::Result<()> {
    let linked = linker.map(|path| format!(", linked by {}", shown(path)));
    write!(out, "{}{}: ", shown(&file), linked.unwrap_or_default())?;
    if !report.bundles.is_empty() {
        print_report(out, targets, &report, &kernels)?;
    } else {
        let own = if libraries.is_empty() { "" } else { " of its own" };
        match output::elsewhere(&report.kpack, &report.remarks) {
            sentences if sentences.is_empty() => writeln!(out, "no GPU code{own}")?,
            sentences => writeln!(out, "{}", sentences.join("; "))?,
        }
    }
    listing::discard(report, kernels);
    libraries.into_iter().try_for_each(|library| print(out, Some(file.as_ref()), targets, library))
}

fn print_report(
    out: &mut Out,
    targets: &Targets,
    report: &Report,
    kernels: &[Vec<Kernel>],
) -> io::Result<()> {
    print_bundles(out, report)?;
    for sentence in output::elsewhere(&report.kpack, &report.remarks) {
        writeln!(out, "  note: {sentence}")?;
    }
    match (report.targets.is_empty(), targets.is_empty()) {
        (false, _) => print_targets(out, &report.targets)?,
        (true, false) => writeln!(out, "  no code for {targets}")?,
        (true, true) => writeln!(out, "  no GPU code")?,
    }
    print_embedded(out, report)?;
    listing::write(out, report, kernels)
}

fn print_bundles(out: &mut Out, Report { bundles, .. }: &Report) -> io::Result<()> {
    let listed = |names: BTreeSet<&str>| Vec::from_iter(names).join(" and ");
    let sections = listed(bundles.iter().filter_map(|bundle| bundle.section).collect());
    let methods = listed(bundles.iter().filter_map(|bundle| bundle.compression).collect());
    write!(out, "{}", counted(bundles.len(), "bundle"))?;
    if !sections.is_empty() {
        write!(out, " in {sections}")?;
    }
    write!(out, ", {}", size(bundles.iter().map(|bundle| bundle.stored_bytes).sum()))?;
    if !methods.is_empty() {
        let unpacked = size(bundles.iter().map(|bundle| bundle.bytes).sum());
        write!(out, " stored with {methods}, {unpacked} unpacked")?;
    }
    writeln!(out)
}

fn print_embedded(out: &mut Out, report: &Report) -> io::Result<()> {
    let pieces = report.code_objects.chunk_by(|a, b| a.bundle == b.bundle);
    let mut pieces = pieces.filter(|objects| report.bundles[objects[0].bundle].embedded);
    for objects in pieces.by_ref().take(EMBEDDED) {
        let targets: Vec<_> = objects.iter().map(|object| &*object.target).collect();
        let place = &report.bundles[objects[0].bundle].place;
        writeln!(out, "  embedded at {place}: {}", targets.join(", "))?;
    }
    match pieces.count() {
        0 => Ok(()),
        more => writeln!(out, "  and {more} more, which --kernels and --json list"),
    }
}

fn print_targets(out: &mut Out, targets: &[TargetSummary]) -> io::Result<()> {
    let heading = ["TARGET", "FORMAT", "CODE OBJECTS", "STORED", "UNPACKED", "KERNELS"];
    let mut rows = vec![heading.map(String::from)];
    for row in targets {
        let versions = row.versions.iter().map(|version| format!("v{version}"));
        let others = row.formats.iter().filter(|&&format| format != "elf").map(|&f| f.into());
        let is_read = row.formats.iter().any(|format| output::is_read(format));
        rows.push([
            row.target.clone(),
            versions.chain(others).collect::<Vec<_>>().join(", "),
            row.code_objects.to_string(),
            size(row.stored_bytes),
            size(row.bytes),
            if is_read { row.kernels.to_string() } else { "-".into() },
        ]);
    }
    output::table(out, 2, &rows)
}
