//! How the offline commands print: tables, sizes, JSON lines, and quietly into a closed pipe.

use std::fmt::Display;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::os::fd::AsFd;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context, Result};
use hipstate::Argument;
use hipstate::inspect::{Escaped, Kpack};
use hipstate_inspect::json;
use serde_json::Value;

pub(crate) const FINDING: u8 = 1;
pub(crate) const BAD_INPUT: u8 = 2;

/// The version of the JSON. New keys do not change it.
pub(crate) const SCHEMA: u32 = 1;

static CLOSED: AtomicBool = AtomicBool::new(false);

pub(crate) type Out = BufWriter<File>;

/// Writes to standard output. That its reader has left is no error.
pub(crate) fn print(write: impl FnOnce(&mut Out) -> io::Result<()>) -> Result<()> {
    // The standard library's own would search every byte for the end of a line.
    let stdout = io::stdout().lock();
    let written = stdout.as_fd().try_clone_to_owned().and_then(|descriptor| {
        let mut out = BufWriter::with_capacity(1 << 16, descriptor.into());
        write(&mut out).and_then(|()| out.flush())
    });
    match written {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
            CLOSED.store(true, Ordering::Relaxed);
            Ok(())
        }
        result => result.context("cannot write to standard output"),
    }
}

/// Whether standard output's reader has left.
pub(crate) fn is_closed() -> bool {
    CLOSED.load(Ordering::Relaxed)
}

pub(crate) fn warn(message: impl Display) {
    let _ = writeln!(io::stderr(), "hipstate: {message}");
}

/// Writes one line of JSON: the schema, the members in `head`, and those of the object `body`.
pub(crate) fn json(out: &mut impl Write, head: &[(&str, Value)], body: &[u8]) -> io::Result<()> {
    json_line(out, |out| members(out, head, body))
}

/// Writes one line of JSON: the schema, and the members that `write` adds.
pub(crate) fn json_line<W: Write>(
    out: &mut W,
    write: impl FnOnce(&mut W) -> io::Result<()>,
) -> io::Result<()> {
    write!(out, "{{\"schema\":{SCHEMA},")?;
    write(out)?;
    writeln!(out, "}}")
}

/// Writes the members in `head`, and those of the object `body`.
pub(crate) fn members(out: &mut impl Write, head: &[(&str, Value)], body: &[u8]) -> io::Result<()> {
    for (key, value) in head {
        write!(out, "\"{key}\":")?;
        out.write_all(&json::of(value)?)?;
        out.write_all(b",")?;
    }
    out.write_all(json::members(body))
}

/// A path in JSON.
pub(crate) fn path(path: &Path) -> Value {
    path.to_string_lossy().into()
}

/// Writes rows under the first one. The first `text_columns` are aligned left, the rest right.
pub(crate) fn table<const N: usize>(
    out: &mut impl Write,
    text_columns: usize,
    rows: &[[String; N]],
) -> io::Result<()> {
    // One long cell must not pad all the others.
    let widest = |column: usize| rows.iter().map(|row| row[column].len().min(48)).max();
    let widths: [usize; N] = std::array::from_fn(|column| widest(column).unwrap_or(0));
    for row in rows {
        for (column, (cell, width)) in row.iter().zip(widths).enumerate() {
            match column < text_columns {
                true if column + 1 == N => write!(out, "  {cell}")?,
                true => write!(out, "  {cell:width$}")?,
                false => write!(out, "  {cell:>width$}")?,
            }
        }
        writeln!(out)?;
    }
    Ok(())
}

/// A path that is safe to print.
pub(crate) fn shown(path: &(impl AsRef<Path> + ?Sized)) -> String {
    Escaped(&path.as_ref().to_string_lossy()).to_string()
}

pub(crate) fn size(bytes: usize) -> String {
    indicatif::BinaryBytes(bytes as u64).to_string()
}

/// Such as `1 bundle` or `2 bundles`.
pub(crate) fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Whether the kernels in code of this format are listed.
pub(crate) fn is_read(format: &str) -> bool {
    ["elf", "cubin", "ptx"].contains(&format)
}

/// Such as `8+4 by_value`.
pub(crate) fn argument(argument: &Argument) -> String {
    format!("{}+{} {}", argument.offset(), argument.size(), argument.kind())
}

/// Sentences on the code that a file has, or may have, outside its bundles.
pub(crate) fn elsewhere(kpack: &[Kpack], remarks: &[String]) -> Vec<String> {
    kpack.iter().map(Kpack::to_string).chain(remarks.iter().cloned()).collect()
}

/// What to say of a file without bundles.
pub(crate) fn without_bundles(kpack: &[Kpack], remarks: &[String]) -> String {
    match elsewhere(kpack, remarks) {
        sentences if sentences.is_empty() => "no GPU code".into(),
        sentences => sentences.join("; "),
    }
}
