//! `hipstate inspect`: what GPU code a file holds.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::Result;
use hipstate::inspect::{Detail, Escaped, Global, Kernel, Report, TargetSummary, demangle};
use hipstate::{Argument, Target};

use crate::input;
use crate::output::{self, Out, counted, shown, size};

/// List the GPU code in executables, libraries, objects, archives, bundles and fat binaries
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hipstate inspect ./saxpy
  hipstate inspect libtrain.so --target gfx90a --kernels --json")]
pub(crate) struct Args {
    /// The files to read
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// List only the code for this target, such as gfx90a, gfx90a:xnack- or sm_90
    #[arg(long)]
    target: Option<Target>,
    /// Add each kernel's arguments, resources and occupancy, and the device globals
    #[arg(long)]
    kernels: bool,
    /// Print one line of JSON for each file
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let detail = if args.kernels { Detail::Kernels } else { Detail::Counts };
    let target = args.target.as_ref();
    Ok(input::each(&args.files, |path| {
        let report = input::with_binary(path, |binary| Ok(binary.report(target, detail)?))?;
        output::print(|out| match args.json {
            true => output::json(out, &[("file", path)], &report),
            false => print(out, path, target, &report),
        })?;
        Ok(false)
    }))
}

fn print(out: &mut Out, path: &Path, target: Option<&Target>, report: &Report) -> io::Result<()> {
    write!(out, "{}: ", shown(path))?;
    if report.bundles.is_empty() {
        return writeln!(out, "{}", output::without_bundles(&report.kpack, &report.remarks));
    }
    print_bundles(out, report)?;
    for sentence in output::elsewhere(&report.kpack, &report.remarks) {
        writeln!(out, "  note: {sentence}")?;
    }
    match target {
        _ if !report.targets.is_empty() => print_targets(out, &report.targets)?,
        Some(target) => writeln!(out, "  no code for {target}")?,
        None => writeln!(out, "  no GPU code")?,
    }

    let (Some(kernels), Some(globals)) = (&report.kernels, &report.globals) else { return Ok(()) };
    let (mut kernels, mut globals) = (kernels.iter().peekable(), globals.iter().peekable());
    let mut lines = HashMap::new();
    for (index, object) in report.code_objects.iter().enumerate() {
        let format = object.version.map_or(object.format.into(), |v| format!("code object v{v}"));
        let place = output::place(&report.bundles[object.bundle]);
        writeln!(out, "\n{}: {format}, in bundle {} at {place}", object.target, object.bundle)?;
        while let Some(kernel) = kernels.next_if(|kernel| kernel.code_object == index) {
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
