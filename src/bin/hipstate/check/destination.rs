//! The files that a run writes. A flag whose value was forgotten takes the program for it, so none
//! replaces a file of another kind.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::output::shown;

pub(super) struct Format {
    pub flag: &'static str,
    pub name: &'static str,
    /// What each such file starts with.
    pub opening: &'static str,
}

impl Format {
    /// Refuses a path that cannot be written, or that holds anything but this format. It changes nothing.
    pub(super) fn check(&self, path: &Path) -> Result<()> {
        let check = || {
            let kind = match fs::metadata(path) {
                Err(error) if error.kind() == io::ErrorKind::NotFound => {
                    // It may be a link to a file that does not exist yet.
                    File::options().append(true).create(true).open(path)?;
                    return Ok(fs::remove_file(fs::canonicalize(path)?)?);
                }
                found => found?.file_type(),
            };
            if kind.is_fifo() || kind.is_char_device() {
                return Ok(());
            }
            ensure!(kind.is_file(), "it is not a file");
            let mut start = Vec::new();
            File::open(path)?.take(self.opening.len() as u64).read_to_end(&mut start)?;
            ensure!(
                start.is_empty() || start == self.opening.as_bytes(),
                "it is not {}, and would be lost; {} takes a file's name, and then the program",
                self.name,
                self.flag
            );
            File::options().append(true).open(path)?;
            Ok(())
        };
        check().with_context(|| cannot_write(path))
    }

    /// Checks the path again, since the program may have written there.
    pub(super) fn create(&self, path: &Path) -> Result<BufWriter<File>> {
        self.check(path)?;
        Ok(BufWriter::new(File::create(path).with_context(|| cannot_write(path))?))
    }

    pub(super) fn write(&self, path: &Path, text: &str) -> Result<()> {
        let mut out = self.create(path)?;
        out.write_all(text.as_bytes())
            .and_then(|()| out.flush())
            .with_context(|| cannot_write(path))
    }
}

pub(super) fn cannot_write(path: &Path) -> String {
    format!("cannot write {}", shown(path))
}
