//! `hipstate inspect`: what GPU code a file holds.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use hipstate::Argument;
use hipstate::inspect::{Detail, Escaped, Global, Kernel, Report, TargetSummary, demangle};
use hipstate_inspect::json;
use hipstate_inspect::walk::Role;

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
                true => {
                    write!(out, "{{\"schema\":{},", output::SCHEMA)?;
                    print_keys(out, listed)?;
                    writeln!(out, "}}")
                }
                false => print(out, None, &targets, &listed),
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
    let mut summary = Vec::new();
    json::write(&mut summary, &report)?;
    out.write_all(b"\"file\":")?;
    json::write(out, &file)?;
    out.write_all(b",")?;
    out.write_all(&summary[1..summary.len() - 1])?;
    if let Some((_, globals)) = listing {
        out.write_all(b",\"kernels\":")?;
        json::write_kernels(out, &kernels.iter().flatten().collect::<Vec<_>>())?;
        // If this is the last file, nobody waits for that.
        rayon::spawn(|| drop(kernels));
        out.write_all(b",\"globals\":")?;
        json::write(out, &globals)?;
    }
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
    listed: &Listed,
) -> io::Result<()> {
    let Listed { file, report, libraries, .. } = listed;
    let linked = linker.map(|path| format!(", linked by {}", shown(path)));
    write!(out, "{}{}: ", shown(file), linked.unwrap_or_default())?;
    if !report.bundles.is_empty() {
        print_report(out, targets, listed)?;
    } else {
        let own = if libraries.is_empty() { "" } else { " of its own" };
        match output::elsewhere(&report.kpack, &report.remarks) {
            sentences if sentences.is_empty() => writeln!(out, "no GPU code{own}")?,
            sentences => writeln!(out, "{}", sentences.join("; "))?,
        }
    }
    libraries.iter().try_for_each(|library| print(out, Some(file.as_ref()), targets, library))
}

fn print_report(
    out: &mut Out,
    targets: &Targets,
    Listed { report, kernels, .. }: &Listed,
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

    let Some(globals) = &report.globals else { return Ok(()) };
    let (mut globals, mut lines) = (globals.iter().peekable(), HashMap::new());
    for (index, object) in report.code_objects.iter().enumerate() {
        let format = object.version.map_or(object.format.into(), |v| format!("code object v{v}"));
        let place = &report.bundles[object.bundle].place;
        writeln!(out, "\n{}: {format}, in bundle {} at {place}", object.target, object.bundle)?;
        for kernel in &kernels[index] {
            print_kernel(out, &mut lines, object.format, kernel)?;
        }
        while let Some(global) = globals.next_if(|global| global.code_object == index) {
            print_global(out, object.format, global)?;
        }
    }
    Ok(())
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

/// Most of a listing is arguments, and few of those differ, so `lines` keeps each one's.
fn print_kernel(
    out: &mut Out,
    lines: &mut HashMap<Argument, String>,
    format: &str,
    kernel: &Kernel,
) -> io::Result<()> {
    writeln!(out, "  kernel {}", Escaped(&kernel.demangled))?;
    if kernel.name != kernel.demangled {
        writeln!(out, "    symbol     {}", Escaped(&kernel.name))?;
    }
    match format {
        "elf" => print_amd_resources(out, kernel)?,
        _ => print_nvidia_resources(out, kernel)?,
    }
    for argument in &kernel.args {
        let line = lines.entry(*argument).or_insert_with(|| {
            let (offset, size) = (argument.offset(), argument.size());
            format!("      at {offset:<5} {size:>3} B  {}\n", argument.kind())
        });
        out.write_all(line.as_bytes())?;
    }
    Ok(())
}

fn print_amd_resources(out: &mut Out, kernel: &Kernel) -> io::Result<()> {
    let Kernel { vgprs, agprs, sgprs, vgpr_spills, sgpr_spills, .. } = kernel;
    write!(out, "    registers  {vgprs} VGPRs, {agprs} AGPRs, {sgprs} SGPRs; ")?;
    match (vgpr_spills, sgpr_spills) {
        (0, 0) => writeln!(out, "no spills")?,
        _ => writeln!(out, "spills {vgpr_spills} VGPRs and {sgpr_spills} SGPRs")?,
    }
    write!(out, "    memory     {} B LDS, {} B scratch", kernel.lds_bytes, kernel.scratch_bytes)?;
    if kernel.dynamic_stack {
        write!(out, " and a dynamic stack")?;
    }
    if let Some(bytes) = kernel.code_bytes {
        write!(out, ", {bytes} B code")?;
    }
    let Kernel { wave_size, max_workgroup_size, .. } = kernel;
    writeln!(
        out,
        "\n    workgroup  up to {max_workgroup_size} work-items, in waves of {wave_size}"
    )?;
    if let Some(occupancy) = kernel.occupancy {
        write!(
            out,
            "    occupancy  {} of {} waves per SIMD",
            occupancy.waves, occupancy.max_waves
        )?;
        match occupancy.limited_by {
            Some(cause) => writeln!(out, ", limited by {cause}")?,
            None => writeln!(out)?,
        }
    }
    writeln!(
        out,
        "    kernarg    {} B, aligned to {}",
        kernel.kernarg_size, kernel.kernarg_alignment
    )
}

fn print_nvidia_resources(out: &mut Out, kernel: &Kernel) -> io::Result<()> {
    let Kernel { vgprs, lds_bytes, scratch_bytes, .. } = kernel;
    if let Some((constant, code)) = kernel.constant_bytes.zip(kernel.code_bytes) {
        match kernel.vgpr_spills {
            0 => writeln!(out, "    registers  {vgprs}; no spills")?,
            spills => writeln!(out, "    registers  {vgprs}; {spills} spills and refills")?,
        }
        write!(out, "    memory     {lds_bytes} B shared, {constant} B constant, ")?;
        match kernel.dynamic_stack {
            true => writeln!(out, "a dynamic stack, {code} B code")?,
            false => writeln!(out, "{scratch_bytes} B stack, {code} B code")?,
        }
    }
    writeln!(out, "    block      up to {} threads", kernel.max_workgroup_size)?;
    writeln!(out, "    arguments  {} B", kernel.kernarg_size)
}

fn print_global(out: &mut Out, format: &str, global: &Global) -> io::Result<()> {
    write!(out, "  global {}: ", Escaped(&demangle(&global.name)))?;
    match global.defined {
        true => writeln!(out, "{} B", global.size),
        false if format == "elf" => writeln!(out, "undefined, to be bound to the host's"),
        false => writeln!(out, "undefined until the device link"),
    }
}
