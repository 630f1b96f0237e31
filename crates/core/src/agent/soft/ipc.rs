//! Sharing an allocation with another process. Its pages are private, which lets them be huge, until
//! it is first exported. They are then replaced by those of a file, at the same addresses.

use std::ffi::CStr;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{ptr, slice, thread};

use super::memory::PAGE;
use super::virtual_memory::{map_again, map_blank, map_file};
use super::{Platform, SoftAgent};
use crate::agent::{HostRange, IpcHandle, Memory};
use crate::error::{Result, error, say};
use crate::process::{NAME_SIZE, SharedFile};

const PURPOSE: &CStr = c"hipstate-memory";
const SILENT_WAIT: Duration = Duration::from_secs(10);

/// The file behind an exported block.
pub(super) struct Export {
    file: SharedFile,
    range: HostRange,
}

impl Export {
    /// # Safety
    ///
    /// The range must be whole pages of ours, which nothing touches meanwhile, and which outlive it.
    unsafe fn new(range: HostRange) -> Result<Self> {
        let file = SharedFile::create(PURPOSE, range.size)?;
        let pages = map_file(&file)?;
        // SAFETY: the caller's promise, and the file is as long.
        unsafe {
            let own = slice::from_raw_parts(range.address as *const u8, range.size);
            // Pages that were never written then take no memory.
            let written = own.chunks(PAGE).enumerate().filter(|(_, page)| **page != [0; PAGE]);
            for (number, page) in written {
                ptr::copy_nonoverlapping(
                    page.as_ptr(),
                    pages.as_mut_ptr().add(number * PAGE),
                    PAGE,
                );
            }
            map_again(&pages, range.address, range.size)
                .map_err(|cause| error!(OutOfMemory, "cannot share the memory: {cause}"))?;
        }
        Ok(Self { file, range })
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the pages are still the block's. They may be used again, so they become private.
        let _ =
            unsafe { map_blank(self.range.address, self.range.size, protection, libc::MAP_FIXED) };
    }
}

impl Platform {
    /// The name of the file behind the allocation at `address`. It waits for the kernels that use that.
    fn share_pages(&self, address: u64) -> Result<[u8; NAME_SIZE]> {
        let (start, mut has_spoken) = (Instant::now(), false);
        loop {
            // SAFETY: no kernel has the block or can find it, and no copy is running.
            let name = self.space.export(
                address,
                |range| unsafe { Export::new(range) },
                |it| it.file.name(),
            );
            if let Some(name) = name? {
                return Ok(name);
            } else if start.elapsed() > SILENT_WAIT && !std::mem::replace(&mut has_spoken, true) {
                say(format_args!("waiting to share {address:#x} until no kernel is using it"));
            }
            thread::sleep(Duration::from_micros(200));
        }
    }
}

impl SoftAgent {
    pub(super) fn export_memory(&self, memory: &Memory) -> Result<IpcHandle> {
        let (address, mut handle) = (memory.address.get(), [0; 64]);
        handle[..NAME_SIZE].copy_from_slice(&self.platform.share_pages(address)?);
        handle[NAME_SIZE..][..8].copy_from_slice(&memory.size.to_ne_bytes());
        // What another process writes cannot be seen.
        self.platform.observer().inspect(|it| it.written(address, None, memory.size));
        Ok(handle)
    }

    pub(super) fn import_memory(&self, handle: &IpcHandle) -> Result<Memory> {
        let pages = Arc::new(map_file(&SharedFile::open(handle, PURPOSE)?)?);
        let size: usize = bytemuck::pod_read_unaligned(&handle[NAME_SIZE..][..8]);
        if size == 0 || size > pages.len() {
            return Err(error!(InvalidArgument, "the handle is corrupt"));
        }
        let range = HostRange { address: pages.as_ptr().addr(), size: pages.len(), writable: true };
        let watch = self.platform.observer().and_then(|it| it.pinned(HostRange { size, ..range }));
        let listing = self.platform.space.list_shared(range, pages, None);
        Ok(Memory::new(range.address as u64, size, (listing, watch)))
    }
}
