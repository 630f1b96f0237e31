//! Opens the files that the offline commands read.

use std::collections::BTreeSet;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use anyhow::{Context, Result};
use hipstate::inspect::Binary;
use hipstate_inspect::walk::{self, Part, Role, Unread, Walker};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use memmap2::{Mmap, UncheckedAdvice};

use crate::output::{self, BAD_INPUT, shown};

/// Work that ends sooner than this shows no progress.
const QUIET: Duration = Duration::from_millis(300);

#[derive(clap::Args)]
pub(crate) struct Inputs {
    /// The programs, libraries, wheels, folders or other files to read
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Leave out the libraries that they link
    #[arg(long)]
    no_libraries: bool,
}

impl Inputs {
    /// Runs `handle` on every path, even after a bad one or with nobody reading the results, and
    /// returns the highest of their statuses. Any error names the path.
    pub(crate) fn each(&self, mut handle: impl FnMut(Walker, &Path) -> Result<u8>) -> ExitCode {
        let walker = Walker { map, watch, libraries: !self.no_libraries };
        let statuses = self.files.iter().map(|path| {
            handle(walker, path).unwrap_or_else(|error| {
                output::warn(format_args!("{}: {error:#}", shown(path)));
                BAD_INPUT
            })
        });
        ExitCode::from(statuses.max().unwrap_or(0))
    }
}

/// Reports members and libraries that are bad, and returns the status for that.
pub(crate) fn report_errors(errors: &[String]) -> u8 {
    errors.iter().for_each(output::warn);
    if errors.is_empty() { 0 } else { BAD_INPUT }
}

/// The same, and warns of libraries that were not read.
pub(crate) fn report_unread(path: &Path, unread: &Unread) -> u8 {
    unread.missing.iter().for_each(output::warn);
    if !unread.outside.is_empty() {
        let names = BTreeSet::from_iter(unread.outside.iter().map(|(_, name)| name.as_str()));
        let names = Vec::from_iter(names).join(", ");
        output::warn(format_args!(
            "{}: it links libraries that it does not hold: {names}",
            shown(path)
        ));
    }
    report_errors(&unread.errors)
}

/// Runs `work` on the one file at `path`. Any error names the file.
pub(crate) fn with_binary<T>(path: &Path, work: impl FnOnce(Binary<'_>) -> Result<T>) -> Result<T> {
    let open_and_work = || {
        let (map, name) = (map(&walk::open(path)?)?, path.to_string_lossy());
        let binary = Binary::parse(&map)?;
        let archives = walk::archives_of(&binary, path, self::map)?;
        work(watch(
            binary.with_archives(&archives),
            Part { path: &name, role: Role::Named, map: Some(&map) },
        ))
    };
    open_and_work().with_context(|| shown(path))
}

/// Shows progress on a terminal.
fn watch<'a>(binary: Binary<'a>, part: Part<'a>) -> Binary<'a> {
    let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% {msg}");
    let bar = ProgressBar::new(binary.stored_bytes() as u64)
        .with_style(style.expect("a valid template"))
        .with_message(shown(part.path))
        .with_finish(ProgressFinish::AndClear);
    let done = AtomicU64::new(0);
    binary.on_progress(move |range| {
        let length = range.len() as u64;
        let done = length + done.fetch_add(length, Ordering::Relaxed);
        if bar.elapsed() > QUIET {
            bar.set_position(done);
        }
        if let Some(map) = part.map {
            release(map, range);
        }
    })
}

pub(crate) fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: this process never writes to its inputs. That no other does meanwhile cannot be enforced:
    // it is a stated limit, as for linkers and loaders, since copying would cost gigabytes.
    unsafe { Mmap::map(file) }
}

/// Keeps pages that have been read out of our resident memory. Failing to is harmless.
fn release(map: &Mmap, range: Range<usize>) {
    if map.get(range.clone()).is_some() {
        // SAFETY: the range lies within the mapping, which memmap2 does not check. That is a shared,
        // read-only one of a file, from `map`, so a later read finds the same bytes.
        let _ = unsafe {
            map.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len())
        };
    }
}
