//! Code that a caller hands over by a path, or by an address with no length.

use std::path::Path;
use std::{fs, slice};

use bytes::Bytes;

use crate::error::{Error, Result, error};
use crate::format::nvidia::{Cubin, Ptx, fatbin};
use crate::format::{self, Bundle};
use crate::process;

pub(crate) fn read(path: &Path) -> Result<Bytes> {
    let unreadable = |cause| error!(Unreadable, "{cause}").in_file(path);
    // A pipe or a device might never end.
    if !fs::metadata(path).map_err(unreadable)?.is_file() {
        return Err(error!(Unreadable, "not a regular file").in_file(path));
    }
    Ok(fs::read(path).map_err(unreadable)?.into())
}

/// Copies the code of either vendor at `address`. `path` is its name in errors.
///
/// # Safety
///
/// Nothing may change or unmap it during the call.
pub(crate) unsafe fn copy(path: &Path, address: usize) -> Result<Bytes> {
    // SAFETY: these bytes are mapped, and only those that the headers claim are read.
    let rest =
        unsafe { slice::from_raw_parts(address as *const u8, process::readable_from(address)) };
    let length = match rest {
        _ if Cubin::starts(rest) => {
            Cubin::parse(rest).and_then(|cubin| cubin.check_whole().map(|()| cubin.len() as usize))
        }
        _ if rest.starts_with(&object::elf::ELFMAG) => format::elf_length(rest),
        _ if rest.starts_with(fatbin::MAGIC) => fatbin::len(rest),
        _ if Ptx::starts(rest) => Ok(memchr::memchr(0, rest).unwrap_or(rest.len())),
        _ => Bundle::parse(rest).map(|bundle| bundle.len()),
    };
    let length = length.map_err(|error| Error::from(error).in_file(path))?;
    Ok(Bytes::copy_from_slice(&rest[..length]))
}
