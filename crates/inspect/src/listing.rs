//! Kernels and globals as text, as `hipstate inspect --kernels` lists them.

use std::collections::HashMap;
use std::fmt::{self, Write};
use std::io;

use crate::{Global, Kernel, Report};
use hipstate_format::{Argument, Escaped, demangle};

/// Writes nothing unless the report has that detail. `kernels` has those of each code object.
pub fn write(out: &mut dyn io::Write, report: &Report, kernels: &[Vec<Kernel>]) -> io::Result<()> {
    let Some(globals) = &report.globals else { return Ok(()) };
    let (mut globals, mut lines, mut text) =
        (globals.iter().peekable(), HashMap::new(), String::new());
    for (index, object) in report.code_objects.iter().enumerate() {
        let format = object.version.map_or(object.format.into(), |v| format!("code object v{v}"));
        let place = &report.bundles[object.bundle].place;
        let mut write = |text: &mut String| {
            writeln!(
                text,
                "\n{}: {format}, in bundle {} at {place}",
                object.target, object.bundle
            )?;
            for kernel in &kernels[index] {
                write_kernel(text, &mut lines, object.format, kernel)?;
            }
            while let Some(global) = globals.next_if(|global| global.code_object == index) {
                write_global(text, object.format, global)?;
            }
            fmt::Result::Ok(())
        };
        write(&mut text).map_err(io::Error::other)?;
        out.write_all(text.as_bytes())?;
        text.clear();
    }
    Ok(())
}

/// Frees what has been listed on another thread. After the last file, nobody waits for that.
pub fn discard(report: Report, kernels: Vec<Vec<Kernel>>) {
    rayon_core::spawn(|| drop((report, kernels)));
}

/// Most of a listing is arguments, and few of those differ, so `lines` keeps each one's.
fn write_kernel(
    out: &mut String,
    lines: &mut HashMap<Argument, String>,
    format: &str,
    kernel: &Kernel,
) -> fmt::Result {
    writeln!(out, "  kernel {}", Escaped(&kernel.demangled))?;
    if kernel.name != kernel.demangled {
        writeln!(out, "    symbol     {}", Escaped(&kernel.name))?;
    }
    match format {
        "elf" => write_amd_resources(out, kernel)?,
        _ => write_nvidia_resources(out, kernel)?,
    }
    for argument in &kernel.args {
        let line = lines.entry(*argument).or_insert_with(|| {
            let (offset, size) = (argument.offset(), argument.size());
            format!("      at {offset:<5} {size:>3} B  {}\n", argument.kind())
        });
        out.push_str(line);
    }
    Ok(())
}

fn write_amd_resources(out: &mut String, kernel: &Kernel) -> fmt::Result {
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

fn write_nvidia_resources(out: &mut String, kernel: &Kernel) -> fmt::Result {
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

fn write_global(out: &mut String, format: &str, global: &Global) -> fmt::Result {
    write!(out, "  global {}: ", Escaped(&demangle(&global.name)))?;
    match global.defined {
        true => writeln!(out, "{} B", global.size),
        false if format == "elf" => writeln!(out, "undefined, to be bound to the host's"),
        false => writeln!(out, "undefined until the device link"),
    }
}
