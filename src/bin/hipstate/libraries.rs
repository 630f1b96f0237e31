//! The shared libraries that the command carries, and putting files in place whole.

use std::ffi::CString;
use std::fs::{self, DirBuilder, Permissions};
use std::io::Write;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, PermissionsExt};
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::output::shown;

/// Each comes with a hash of its content.
static CORE: (&[u8], u64) = hipstate_embed::shared_library!(hipstate_capi);
static FORWARDERS: (&[(&str, &[u8])], u64) = include!(concat!(env!("OUT_DIR"), "/forwarders.rs"));

pub(crate) const AUDITOR: &str = "libhipstate-audit.so";
/// The loader skips an auditor with a longer path, and says nothing.
const LONGEST_AUDITOR_PATH: usize = 254;

pub(crate) fn all() -> impl Iterator<Item = (&'static str, &'static [u8])> {
    [("libhipstate.so.0", CORE.0)].into_iter().chain(FORWARDERS.0.iter().copied())
}

fn content_key() -> String {
    format!("{:016x}", CORE.1 ^ FORWARDERS.1)
}

/// The per-user folder that holds this build's libraries. They are written if they are missing.
pub(crate) fn cached() -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("there is no home folder; set XDG_CACHE_HOME")?;
    let mut folder = path::absolute(cache)?.join("hipstate").join(content_key());
    if let Err(cause) = check_loadable(&folder) {
        let refusal = format!("cannot load from {}: {cause}", shown(&folder));
        folder = spare_folder().context(refusal + "; set XDG_CACHE_HOME to another folder")?;
    }
    for (name, bytes) in all() {
        let path = folder.join(name);
        if !fs::metadata(&path).is_ok_and(|file| file.len() == bytes.len() as u64) {
            write(&path, bytes, 0o755).context("set XDG_CACHE_HOME to a folder of yours")?;
        }
    }
    Ok(folder)
}

/// One in `/tmp`, that no other user can change.
fn spare_folder() -> Result<PathBuf> {
    // SAFETY: the call only returns a number.
    let user = unsafe { libc::geteuid() };
    let own = PathBuf::from(format!("/tmp/hipstate-{user}"));
    // If it cannot be made, looking at it says why.
    let _ = DirBuilder::new().mode(0o700).create(&own);
    let check = || {
        let found = fs::symlink_metadata(&own)?;
        let is_private = found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0;
        ensure!(is_private, "it is not a folder of yours alone");
        check_loadable(&own)
    };
    check().with_context(|| format!("{} is of no use either", shown(&own)))?;
    Ok(own.join(content_key()))
}

/// The loader would go on without an auditor that it cannot load. The folder need not exist yet.
fn check_loadable(folder: &Path) -> Result<()> {
    let auditor = folder.join(AUDITOR);
    let path = auditor.as_os_str().as_bytes();
    ensure!(path.len() <= LONGEST_AUDITOR_PATH, "its path is too long for the loader");
    ensure!(!path.contains(&b':') && !path.contains(&b'$'), "its path has a `:` or a `$`");
    let mount_flags = |folder: &Path| {
        let (path, mut mount) =
            (CString::new(folder.as_os_str().as_bytes()).ok()?, MaybeUninit::uninit());
        // SAFETY: the call fills the struct when it returns 0.
        unsafe {
            (libc::statvfs(path.as_ptr(), mount.as_mut_ptr()) == 0)
                .then(|| mount.assume_init().f_flag)
        }
    };
    let flags = folder.ancestors().find_map(mount_flags).unwrap_or(0);
    ensure!(flags & libc::ST_NOEXEC == 0, "it is mounted noexec");
    Ok(())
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
