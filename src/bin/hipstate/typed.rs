//! Text files that people type.

use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};

/// UTF-8, or UTF-16 with a byte-order mark, which is what PowerShell writes.
pub(crate) fn text(path: &Path, limit: u64) -> Result<String> {
    // Opening a pipe could wait for ever.
    ensure!(fs::metadata(path)?.is_file(), "not a regular file");
    let mut bytes = Vec::new();
    File::open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    ensure!(bytes.len() as u64 <= limit, "it is over the limit of {limit} bytes");
    let wide = |unit: fn([u8; 2]) -> u16| {
        String::from_utf16(&Vec::from_iter(bytes.as_chunks().0.iter().copied().map(unit)))
    };
    let text = match bytes[..] {
        [0xff, 0xfe, ..] => wide(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] => wide(u16::from_be_bytes)?,
        _ => String::from_utf8(bytes).context("it is not UTF-8")?,
    };
    Ok(text.trim_start_matches('\u{feff}').into())
}
