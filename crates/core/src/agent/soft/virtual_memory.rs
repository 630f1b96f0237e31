//! Virtual memory, made of the host's: storage is a shared mapping, and mapping it shows its pages again.

use std::any::Any;
use std::ffi::{CStr, c_void};
use std::io;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use libc::{MAP_ANONYMOUS, MAP_FAILED, MAP_FIXED, MAP_NORESERVE, MAP_PRIVATE, PROT_NONE};
use memmap2::MmapRaw;

use super::memory::{Listing, PAGE};
use super::observer::Watch;
use super::{Platform, SoftAgent};
use crate::agent::usage::Charge;
use crate::agent::{Backend, HostRange, Mapped, Memory, Physical, Place, VirtualMemory};
use crate::error::{Result, error};
use crate::process::{Access, SharedFile};

const PURPOSE: &CStr = c"hipstate-physical";

/// Addresses that are ours, whatever is mapped at them.
struct Reserved {
    start: usize,
    size: usize,
}

struct Storage {
    platform: Platform,
    pages: MmapRaw,
    /// Descriptors are few, so only what may be exported keeps one.
    file: Option<SharedFile>,
    _charge: Option<Charge>,
}

struct View {
    _storage: Arc<Storage>,
    range: HostRange,
    listing: Listing,
    _watch: Option<Watch>,
}

/// Maps pages that take no memory until they are touched.
///
/// # Safety
///
/// With `MAP_FIXED`, the range must be the caller's, and nothing may refer to what it holds.
pub(super) unsafe fn map_blank(
    address: usize,
    size: usize,
    protection: i32,
    flags: i32,
) -> io::Result<usize> {
    let flags = flags | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    // SAFETY: the caller's promise.
    checked(unsafe { libc::mmap(address as _, size, protection, flags, -1, 0) })
}

/// Shows the first `size` bytes of a shared mapping at `address` too.
///
/// # Safety
///
/// The range must be the caller's, and nothing may refer to what it holds.
pub(super) unsafe fn map_again(pages: &MmapRaw, address: usize, size: usize) -> io::Result<usize> {
    assert!(size <= pages.len());
    let flags = libc::MREMAP_MAYMOVE | libc::MREMAP_FIXED;
    // SAFETY: the caller's promise. An old size of 0 leaves the mapping where it is.
    checked(unsafe { libc::mremap(pages.as_mut_ptr().cast(), 0, size, flags, address) })
}

pub(super) fn map_file(file: &SharedFile) -> Result<MmapRaw> {
    let size = file.size();
    MmapRaw::map_raw(&file.0).map_err(|it| error!(OutOfMemory, "cannot map {size} bytes: {it}"))
}

fn checked(address: *mut c_void) -> io::Result<usize> {
    if address == MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address as usize) }
}

impl Drop for Reserved {
    fn drop(&mut self) {
        // SAFETY: whatever was mapped there kept the reservation alive.
        unsafe { libc::munmap(self.start as _, self.size) };
    }
}

impl VirtualMemory for SoftAgent {
    fn granularity(&self) -> usize {
        PAGE
    }

    fn reserve(&self, size: usize, alignment: usize, hint: u64) -> Result<Memory> {
        let take = |hint, size| {
            // SAFETY: the kernel chooses addresses that are free.
            unsafe { map_blank(hint, size, PROT_NONE, 0) }.map(|start| Reserved { start, size })
        };
        let as_asked = take(hint as usize, size).ok().filter(|it| it.start % alignment == 0);
        let reserved = as_asked.map_or_else(|| take(0, size.saturating_add(alignment)), Ok);
        let reserved =
            reserved.map_err(|it| error!(OutOfMemory, "cannot reserve {size} addresses: {it}"))?;
        Ok(Memory::new(reserved.start.next_multiple_of(alignment) as u64, size, reserved))
    }

    fn create(&self, size: usize, place: Place, is_shareable: bool) -> Result<Arc<dyn Physical>> {
        let _charge = Some(self.shared.memory.charge(size, place)?);
        let (file, platform) = (SharedFile::create(PURPOSE, size)?, self.platform.clone());
        let pages = map_file(&file)?;
        Ok(Arc::new(Storage { platform, pages, file: is_shareable.then_some(file), _charge }))
    }

    fn import(&self, file: BorrowedFd<'_>) -> Result<Arc<dyn Physical>> {
        let (file, platform) = (SharedFile::adopt(file, PURPOSE)?, self.platform.clone());
        Ok(Arc::new(Storage { platform, pages: map_file(&file)?, file: Some(file), _charge: None }))
    }
}

impl Physical for Storage {
    fn size(&self) -> Option<usize> {
        Some(self.pages.len())
    }

    fn export(&self) -> Result<OwnedFd> {
        let file = self.file.as_ref();
        let file = file.ok_or_else(|| error!(InvalidArgument, "it was not made to be exported"))?;
        Ok(file.0.try_clone().map_err(|cause| error!(Runtime, "{cause}"))?.into())
    }

    unsafe fn map(
        self: Arc<Self>,
        reservation: &Arc<Memory>,
        address: u64,
        size: usize,
    ) -> Result<Box<dyn Mapped>> {
        let range = HostRange { address: address as usize, size, writable: true };
        // SAFETY: the caller's promise.
        unsafe { map_again(&self.pages, range.address, size) }
            .map_err(|cause| error!(OutOfMemory, "cannot map {size} bytes: {cause}"))?;
        // Another mapping or process may have written it, so it is watched as the host's memory is.
        let _watch = self.platform.observer().and_then(|it| it.pinned(range));
        let listing = self.platform.space.list_shared(range, reservation.clone(), Some(vec![]));
        Ok(Box::new(View { _storage: self, range, listing, _watch }))
    }
}

impl Mapped for View {
    fn set_access(&self, user: Option<&dyn Backend>, access: Option<Access>) -> Result<()> {
        // The host reaches all of the software agent's memory.
        let Some(user) = user.and_then(|it| (it as &dyn Any).downcast_ref::<SoftAgent>()) else {
            return Ok(());
        };
        self.listing.grant(user.shared.memory.number, access);
        Ok(())
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // A kernel that is still using the range must not crash the host.
        let is_in_use = self.listing.withdraw();
        let protection = if is_in_use { libc::PROT_READ | libc::PROT_WRITE } else { PROT_NONE };
        // SAFETY: the range is this view's, and no reference points into it.
        let _ = unsafe { map_blank(self.range.address, self.range.size, protection, MAP_FIXED) };
    }
}
