//! Memory with a descriptor, which another process of the same user can open by a name.
//!
//! The name is the owner's process and descriptor, and opening goes through `/proc`. So nothing is
//! left behind when the owner dies, nothing waits for it, and the kernel keeps other users out.

use std::ffi::CStr;
use std::fs::{self, File, OpenOptions};
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::os::unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt};

use bytemuck::{Pod, Zeroable};

use crate::error::{Result, Rule, error};

/// The first bytes of a name, which change if its layout or that of a shared file does.
const VERSION: [u8; 8] = *b"hipstat1";

/// It cannot shrink, so a mapping of it never raises SIGBUS.
pub(crate) struct SharedFile(pub File);

#[derive(Clone, Copy)]
#[repr(C)]
struct Name {
    version: [u8; 8],
    process: u32,
    descriptor: i32,
    inode: u64,
}

// SAFETY: it has only integers, and no padding.
unsafe impl Zeroable for Name {}
// SAFETY: likewise.
unsafe impl Pod for Name {}

pub(crate) const NAME_SIZE: usize = size_of::<Name>();

impl SharedFile {
    /// `size` zeros. Only an `open` with the same `purpose` finds them.
    pub(crate) fn create(purpose: &CStr, size: usize) -> Result<Self> {
        let create = || {
            let flags = libc::MFD_CLOEXEC | libc::MFD_ALLOW_SEALING;
            // SAFETY: the name is a C string, and a new descriptor is ours.
            let file = match unsafe { libc::memfd_create(purpose.as_ptr(), flags) } {
                -1 => return Err(io::Error::last_os_error()),
                // SAFETY: see above.
                descriptor => unsafe { File::from_raw_fd(descriptor) },
            };
            file.set_len(size as u64)?;
            file.set_permissions(fs::Permissions::from_mode(0o600))?;
            // SAFETY: the call takes only numbers.
            match unsafe { libc::fcntl(file.as_raw_fd(), libc::F_ADD_SEALS, libc::F_SEAL_SHRINK) } {
                0 => Ok(Self(file)),
                _ => Err(io::Error::last_os_error()),
            }
        };
        create().map_err(|cause| error!(Runtime, "cannot make {size} bytes to share: {cause}"))
    }

    /// Opens `file` again, if `create` made it for `purpose`.
    pub(crate) fn adopt(file: BorrowedFd<'_>, purpose: &CStr) -> Result<Self> {
        let file = File::from(file.try_clone_to_owned().map_err(|it| error!(Runtime, "{it}"))?);
        // SAFETY: the call takes only numbers.
        let seals = unsafe { libc::fcntl(file.as_raw_fd(), libc::F_GET_SEALS) };
        if seals == -1 || seals & libc::F_SEAL_SHRINK == 0 || !is_for(&file, purpose) {
            return Err(error!(InvalidArgument, "the descriptor is not one that was exported"));
        }
        Ok(Self(file))
    }

    pub(crate) fn name(&self) -> [u8; NAME_SIZE] {
        let inode = self.0.metadata().map_or(0, |it| it.ino());
        let (process, descriptor) = (std::process::id(), self.0.as_raw_fd());
        bytemuck::cast(Name { version: VERSION, process, descriptor, inode })
    }

    /// Opens another process's file by the start of `handle`.
    pub(crate) fn open(handle: &[u8; 64], purpose: &CStr) -> Result<Self> {
        let Name { version, process, descriptor, inode } =
            bytemuck::pod_read_unaligned(&handle[..NAME_SIZE]);
        if version != VERSION {
            return Err(error!(InvalidArgument, "the handle is not one that this runtime made"));
        } else if process == std::process::id() {
            return Err(Rule::OwnHandle.broken("a handle is for other processes to open"));
        }
        let open = || {
            // Whatever has the descriptor by now is only looked at, until it is known to be ours.
            let path = format!("/proc/{process}/fd/{descriptor}");
            let found = OpenOptions::new().read(true).custom_flags(libc::O_PATH).open(path)?;
            let metadata = found.metadata()?;
            if metadata.ino() != inode || !is_for(&found, purpose) {
                return Err(io::ErrorKind::NotFound.into());
            // SAFETY: it cannot fail.
            } else if metadata.uid() != unsafe { libc::geteuid() } {
                return Err(io::ErrorKind::PermissionDenied.into());
            }
            OpenOptions::new().read(true).write(true).open(own_path(&found))
        };
        let file = open().map_err(|cause: io::Error| {
            let cause = match cause.kind() {
                io::ErrorKind::NotFound => {
                    "it has ended, or has freed what the handle named".into()
                }
                io::ErrorKind::PermissionDenied => "it is another user's, or is protected".into(),
                _ => cause.to_string(),
            };
            Rule::StaleHandle.broken(&format!("cannot open a handle of process {process}: {cause}"))
        })?;
        Self::adopt(file.as_fd(), purpose)
    }

    #[cfg(feature = "soft")]
    pub(crate) fn size(&self) -> usize {
        self.0.metadata().map_or(0, |it| it.len() as usize)
    }
}

fn own_path(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

fn is_for(file: &File, purpose: &CStr) -> bool {
    let expected = format!("/memfd:{} (deleted)", purpose.to_string_lossy());
    fs::read_link(own_path(file)).is_ok_and(|target| target.as_os_str() == expected.as_str())
}

/// Whether a process still runs. One that has ended and awaits its parent does not.
pub(crate) fn is_running(process: u32) -> bool {
    // The state follows the command's name, which may hold anything.
    let state = |status: Vec<u8>| status.rsplit(|&byte| byte == b')').next()?.get(1).copied();
    let status = fs::read(format!("/proc/{process}/stat")).ok();
    status.and_then(state).is_some_and(|state| !matches!(state, b'Z' | b'X'))
}
