//! The shared libraries that the command carries, and putting files in place whole.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::output::shown;

include!(concat!(env!("OUT_DIR"), "/libraries.rs"));

pub(crate) fn all() -> impl Iterator<Item = (&'static str, &'static [u8])> {
    LIBRARIES.iter().copied()
}

/// The per-user folder that holds this build's libraries. They are written if they are missing.
pub(crate) fn cached() -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("there is no home folder; set XDG_CACHE_HOME")?;
    let folder = cache.join("hipstate").join(CONTENT_KEY);
    for (name, bytes) in all() {
        let path = folder.join(name);
        if !fs::metadata(&path).is_ok_and(|file| file.len() == bytes.len() as u64) {
            write(&path, bytes, 0o755).context("set XDG_CACHE_HOME to a folder of yours")?;
        }
    }
    Ok(folder)
}

/// By renaming, so that a program that is starting or running never sees half a file.
pub(crate) fn write(path: &Path, bytes: &[u8], mode: u32) -> Result<()> {
    let attempt = || -> Result<()> {
        let folder = path.parent().context("it has no folder")?;
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(bytes)?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        file.persist(path)?;
        Ok(())
    };
    attempt().with_context(|| format!("cannot write {}", shown(path)))
}
