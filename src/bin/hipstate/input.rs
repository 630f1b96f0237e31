//! Opens the files that the offline commands read.

use std::fs::{self, File};
use std::ops::Range;
use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use hipstate::inspect::Binary;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use memmap2::{Mmap, UncheckedAdvice};

use crate::output::{self, FINDING, shown};

/// Work that ends sooner than this shows no progress.
const QUIET: Duration = Duration::from_millis(300);

/// Runs `work` on the file at `path`, with progress on a terminal. Any error names the file.
pub(crate) fn with_binary<T>(
    path: &Path,
    work: impl FnOnce(&Binary<'_>) -> Result<T>,
) -> Result<T> {
    let open_and_work = || {
        let map = map(path)?;
        let binary = Binary::parse(&map)?;
        let style = ProgressStyle::with_template("{wide_bar} {percent:>3}% {msg}")?;
        let bar = ProgressBar::new(binary.stored_bytes() as u64)
            .with_style(style)
            .with_message(shown(path))
            .with_finish(ProgressFinish::AndClear);
        let (map, done) = (&map, std::sync::atomic::AtomicU64::new(0));
        work(&binary.on_progress(move |range| {
            let length = range.len() as u64;
            let done = length + done.fetch_add(length, std::sync::atomic::Ordering::Relaxed);
            if bar.elapsed() > QUIET {
                bar.set_position(done);
            }
            release(map, range);
        }))
    };
    open_and_work().with_context(|| shown(path))
}

/// Runs `handle` on every file, even after a bad one. `handle` returns whether it has a finding.
pub(crate) fn each(
    paths: &[impl AsRef<Path>],
    mut handle: impl FnMut(&Path) -> Result<bool>,
) -> ExitCode {
    let mut status = 0;
    for path in paths.iter().take_while(|_| !output::is_closed()) {
        status = status.max(match handle(path.as_ref()) {
            Ok(finding) => FINDING * u8::from(finding),
            Err(error) => {
                output::warn(format_args!("{error:#}"));
                output::BAD_INPUT
            }
        });
    }
    ExitCode::from(status)
}

fn map(path: &Path) -> Result<Mmap> {
    // Opening a pipe could wait for ever, so this comes first.
    ensure!(fs::metadata(path)?.is_file(), "not a regular file");
    // SAFETY: the bytes change under us only if another process writes to the file meanwhile,
    // which we rule out as linkers and loaders do.
    Ok(unsafe { Mmap::map(&File::open(path)?) }?)
}

/// Keeps pages that have been read out of our resident memory. Failing to is harmless.
fn release(map: &Mmap, range: Range<usize>) {
    // SAFETY: the mapping is shared and read-only, so a later read finds the same bytes.
    let _ =
        unsafe { map.unchecked_advise_range(UncheckedAdvice::DontNeed, range.start, range.len()) };
}
