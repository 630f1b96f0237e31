//! `hipstate install`: the command, the libraries, the header, and files for build systems.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::{fs, io};

use anyhow::{Context, Result, ensure};
use clap_complete::Shell;

use crate::output::{self, shown};
use crate::{completions, libraries};

/// The text files, by their place under the prefix. They find the prefix from where they lie.
const TEXTS: [(&str, &str); 4] = [
    ("include/hipstate.h", include_str!("../../../include/hipstate.h")),
    ("lib/pkgconfig/hipstate.pc", include_str!("install/hipstate.pc")),
    ("lib/cmake/hipstate/hipstate-config.cmake", include_str!("install/config.cmake")),
    ("lib/cmake/hipstate/hipstate-config-version.cmake", include_str!("install/version.cmake")),
];

const LINKS: [(&str, &str); 2] = [
    ("lib/libhipstate.so.0", "hipstate/libhipstate.so.0"),
    ("lib/libhipstate.so", "libhipstate.so.0"),
];

const COMPLETIONS: [(&str, Shell); 3] = [
    ("share/bash-completion/completions/hipstate", Shell::Bash),
    ("share/fish/vendor_completions.d/hipstate.fish", Shell::Fish),
    ("share/zsh/site-functions/_hipstate", Shell::Zsh),
];

enum Item {
    /// Its contents and its mode.
    File(Vec<u8>, u32),
    Link(&'static str),
}

/// Install the command, the libraries, the C header, and files for pkg-config, CMake and shells
///
/// The libraries that stand in for AMD's go in DIR/lib/hipstate, where they hide no real runtime
/// until LD_LIBRARY_PATH or a run path names that folder.
#[derive(clap::Args)]
#[command(after_help = "Example:
  hipstate install --prefix ~/.local")]
pub(crate) struct Args {
    /// The folder that gets bin, include, lib and share
    #[arg(long, value_name = "DIR")]
    prefix: PathBuf,
}

pub(crate) fn run(Args { prefix }: Args) -> Result<ExitCode> {
    let items = items()?;
    for (place, _) in &items {
        check_is_ours(&prefix.join(place)).context("nothing was installed")?;
    }
    for (place, item) in &items {
        let path = prefix.join(place);
        match item {
            Item::File(bytes, mode) => libraries::write(&path, bytes, *mode)?,
            Item::Link(target) => link(target, &path)?,
        }
    }
    output::warn(format_args!("installed in {}", shown(&prefix)));
    Ok(ExitCode::SUCCESS)
}

/// Everything to install, by its place under the prefix.
fn items() -> Result<Vec<(String, Item)>> {
    let command = fs::read("/proc/self/exe").context("cannot read the command's own file")?;
    let mut items = vec![("bin/hipstate".into(), Item::File(command, 0o755))];
    let is_for_run = |name: &str| name.starts_with("libhipstate-") || name.contains('/');
    for (name, bytes) in libraries::all().filter(|(name, _)| !is_for_run(name)) {
        items.push((format!("lib/hipstate/{name}"), Item::File(bytes.into(), 0o755)));
    }
    items.extend(LINKS.map(|(place, target)| (place.into(), Item::Link(target))));
    items.extend(TEXTS.map(|(place, text)| {
        let text = text.replace("@VERSION@", env!("CARGO_PKG_VERSION"));
        (place.into(), Item::File(text.into(), 0o644))
    }));
    items.extend(
        COMPLETIONS
            .map(|(place, shell)| (place.into(), Item::File(completions::script(shell), 0o644))),
    );
    Ok(items)
}

/// Each file of ours, of any release, holds our name, and each library that of the core.
fn check_is_ours(path: &Path) -> Result<()> {
    let cannot_read = || format!("cannot read {}", shown(path));
    let is_ours = match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => true,
        Err(error) => return Err(error).with_context(cannot_read),
        Ok(file) if !file.is_file() => false,
        Ok(_) => {
            let bytes = fs::read(path).with_context(cannot_read)?;
            let mark = if bytes.starts_with(b"\x7fELF") { "libhipstate.so." } else { "hipstate" };
            memchr::memmem::find(&bytes, mark.as_bytes()).is_some()
        }
    };
    ensure!(is_ours, "{} is not hipstate's; move it, or choose another prefix", shown(path));
    Ok(())
}

fn link(target: &str, path: &Path) -> Result<()> {
    // If it cannot be removed, making the link says why.
    let _ = fs::remove_file(path);
    symlink(target, path).with_context(|| format!("cannot write {}", shown(path)))
}
