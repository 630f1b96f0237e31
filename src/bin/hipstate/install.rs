//! `hipstate install`: the command, the libraries, the header, and files for build systems.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{env, fs, io};

use anyhow::{Context, Result, bail};

use crate::libraries;
use crate::output::{self, shown};

/// The text files, by their place under the prefix. They find the prefix from where they lie.
const TEXTS: [(&str, &str); 4] = [
    ("include/hipstate.h", include_str!("../../../include/hipstate.h")),
    ("lib/pkgconfig/hipstate.pc", include_str!("install/hipstate.pc")),
    ("lib/cmake/hipstate/hipstate-config.cmake", include_str!("install/config.cmake")),
    ("lib/cmake/hipstate/hipstate-config-version.cmake", include_str!("install/version.cmake")),
];

/// Install the command, the libraries, the C header, and pkg-config and CMake files
///
/// The libraries that stand in for AMD's go in DIR/lib/hipstate, where they hide no real runtime
/// until LD_LIBRARY_PATH or a run path names that folder.
#[derive(clap::Args)]
#[command(after_help = "Example:
  hipstate install --prefix ~/.local")]
pub(crate) struct Args {
    /// The folder that gets bin, include and lib
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
}

pub(crate) fn run(Args { prefix }: Args) -> Result<ExitCode> {
    let is_public = |name: &str| !name.starts_with("libhipstate-");
    let own = prefix.join("lib/hipstate");
    let libraries = || libraries::all().filter(|(name, _)| is_public(name));
    libraries().try_for_each(|(name, _)| check_is_ours(&own.join(name)))?;

    for (name, bytes) in libraries() {
        libraries::write(&own.join(name), bytes, 0o755)?;
    }
    link("hipstate/libhipstate.so.0", &prefix.join("lib/libhipstate.so.0"))?;
    link("libhipstate.so.0", &prefix.join("lib/libhipstate.so"))?;
    for (place, text) in TEXTS {
        let text = text.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
        libraries::write(&prefix.join(place), text.as_bytes(), 0o644)?;
    }
    let command = fs::read(env::current_exe()?).context("cannot read the command's own file")?;
    libraries::write(&prefix.join("bin/hipstate"), &command, 0o755)?;
    output::warn(format_args!("installed in {}", shown(&prefix)));
    Ok(ExitCode::SUCCESS)
}

/// Each library of ours names the core.
fn check_is_ours(path: &Path) -> Result<()> {
    match fs::read(path) {
        Ok(bytes) if memchr::memmem::find(&bytes, b"libhipstate.so.").is_none() => {
            bail!("{} belongs to another runtime, so nothing was installed", shown(path))
        }
        Err(error) if error.kind() != io::ErrorKind::NotFound => {
            Err(error).with_context(|| format!("cannot read {}", shown(path)))
        }
        _ => Ok(()),
    }
}

fn link(target: &str, path: &Path) -> Result<()> {
    // If it cannot be removed, making the link says why.
    let _ = fs::remove_file(path);
    symlink(target, path).with_context(|| format!("cannot write {}", shown(path)))
}
