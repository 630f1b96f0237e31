//! Memory that the driver has allocated or locked.
//!
//! Device addresses are chosen by the thunk, which reserves the same range on the host. The bytes
//! lie elsewhere, so the host reaches them only if it maps them.

use std::collections::BTreeMap;
use std::fs::File;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

use executor::Region;
use test_driver::log::Memory;
use test_driver::settings::Settings;

use crate::gpu::Gpu;
use crate::os::{Errno, Pages};
use crate::sharing::Dmabuf;
use crate::uapi;

pub(crate) const PAGE: u64 = 4096;

/// New device memory is not zero, as far as filling it costs little.
const POISONED_BYTES: u64 = 2 << 20;

pub(crate) struct Allocation {
    pub(crate) start: u64,
    pub(crate) len: u64,
    pub(crate) kind: Memory,
    /// The GPU that it was allocated through.
    pub(crate) owner: usize,
    flags: u32,
    host: usize,
    /// None for the program's own pages.
    pages: Option<Arc<Pages>>,
    /// What holds the pages, once they have been exported or if they were imported.
    file: OnceLock<File>,
    /// Whether it counts against its GPU.
    is_own: bool,
}

impl Allocation {
    /// The program's own pages, at their own address.
    pub(crate) fn shared(start: u64, len: u64) -> Self {
        let (kind, flags, host) = (Memory::Locked, uapi::WRITABLE, start as usize);
        Self {
            start,
            len,
            kind,
            owner: 0,
            flags,
            host,
            pages: None,
            file: OnceLock::new(),
            is_own: false,
        }
    }

    pub(crate) fn imported(start: u64, dmabuf: Dmabuf) -> Result<Self, Errno> {
        let Dmabuf { file, len, owner, flags } = dmabuf;
        let pages = Pages::new(len as usize, true)?;
        pages.replace(&file)?;
        let kind = if flags & uapi::VRAM != 0 { Memory::Device } else { Memory::Host };
        let (host, pages) = (pages.address, Some(pages.into()));
        Ok(Self { start, len, kind, owner, flags, host, pages, file: file.into(), is_own: false })
    }

    /// A part of it at another address.
    pub(crate) fn view(
        &self,
        offset: u64,
        len: u64,
        start: u64,
        is_writable: bool,
    ) -> Result<Self, Errno> {
        let host = self.locate(self.start + offset, len).ok_or(libc::EINVAL)? as usize;
        let flags = self.flags & !uapi::WRITABLE | if is_writable { uapi::WRITABLE } else { 0 };
        let (pages, file) = (self.pages.clone(), OnceLock::new());
        Ok(Self { start, len, flags, host, pages, file, is_own: false, ..*self })
    }

    /// Moves its pages into a file, the first time. What a kernel writes meanwhile may be lost.
    pub(crate) fn file(&self) -> Result<&File, Errno> {
        static MOVING: Mutex<()> = Mutex::new(());
        let _moving = MOVING.lock().unwrap();
        if let Some(file) = self.file.get() {
            return Ok(file);
        }
        let file = Dmabuf::create(self.len, self.owner, self.flags)?;
        let pages = self.pages.as_ref().ok_or(libc::EPERM)?;
        pages.save(&file).and_then(|()| pages.replace(&file))?;
        Ok(self.file.get_or_init(|| file))
    }

    /// The thunk maps every import for the host. Without a large BAR, touching that is a fault.
    pub(crate) fn is_mapped_in_vain(&self) -> bool {
        !self.is_own && !is_host_visible(self.flags)
    }

    pub(crate) fn region(&self) -> Region {
        let writable = self.flags & uapi::WRITABLE != 0;
        Region { start: self.start, len: self.len, host: self.host as *mut u8, writable }
    }

    pub(crate) fn is_executable(&self) -> bool {
        self.flags & uapi::EXECUTABLE != 0
    }

    /// Where `len` bytes from a device address lie on the host, if they are all in here.
    pub(crate) fn locate(&self, address: u64, len: u64) -> Option<*mut u8> {
        let offset = address.checked_sub(self.start)?;
        (offset.checked_add(len)? <= self.len).then(|| (self.host + offset as usize) as *mut u8)
    }

    pub(crate) fn host_visible_pages(&self) -> Result<&Pages, Errno> {
        self.pages.as_deref().filter(|_| is_host_visible(self.flags)).ok_or(libc::EPERM)
    }
}

fn is_host_visible(flags: u32) -> bool {
    flags & uapi::VRAM == 0 || flags & uapi::PUBLIC != 0
}

/// Every allocation, by a handle that is also its offset for `mmap`.
#[derive(Default)]
pub(crate) struct Allocations {
    live: Mutex<BTreeMap<u64, Arc<Allocation>>>,
    created: AtomicU64,
}

impl Allocations {
    pub(crate) fn create(
        &self,
        gpu: &Gpu,
        request: &uapi::Allocate,
        settings: &Settings,
    ) -> Result<u64, Errno> {
        let &uapi::Allocate { address: start, size, offset, flags, .. } = request;
        // Before gfx9 a ring takes twice its size in addresses.
        let len = (size >> u32::from(flags & uapi::AQL_QUEUE_MEMORY != 0)).next_multiple_of(PAGE);
        let on_device = flags & uapi::VRAM != 0;
        if len == 0
            || start % PAGE != 0
            || on_device && is_host_visible(flags) && !settings.large_bar
        {
            return Err(libc::EINVAL);
        }
        let (kind, host, pages) = if flags & uapi::USERPTR != 0 && offset == start {
            (Memory::Host, offset as usize, None)
        } else if flags & uapi::USERPTR != 0 {
            lock(offset, len)?;
            (Memory::Locked, offset as usize, None)
        } else if flags & uapi::DOORBELL != 0 {
            (Memory::Host, gpu.doorbells.address, None)
        } else if on_device && len > self.available(gpu) {
            return Err(libc::ENOMEM);
        } else {
            let pages = Pages::new(len as usize, is_host_visible(flags))?;
            (
                if on_device { Memory::Device } else { Memory::Host },
                pages.address,
                Some(pages.into()),
            )
        };
        if on_device && !settings.count_only {
            // SAFETY: within the new pages.
            unsafe { (host as *mut u8).write_bytes(0xa5, len.min(POISONED_BYTES) as usize) };
        }
        let (owner, file) = (gpu.index, OnceLock::new());
        Ok(self.add(Allocation { start, len, kind, owner, flags, host, pages, file, is_own: true }))
    }

    pub(crate) fn add(&self, allocation: Allocation) -> u64 {
        let handle = (self.created.fetch_add(1, Relaxed) + 1) * PAGE;
        self.live.lock().unwrap().insert(handle, Arc::new(allocation));
        handle
    }

    pub(crate) fn get(&self, handle: u64) -> Result<Arc<Allocation>, Errno> {
        self.live.lock().unwrap().get(&handle).cloned().ok_or(libc::EINVAL)
    }

    pub(crate) fn remove(&self, handle: u64) {
        self.live.lock().unwrap().remove(&handle);
    }

    pub(crate) fn available(&self, gpu: &Gpu) -> u64 {
        let live = self.live.lock().unwrap();
        let used = live
            .values()
            .filter(|one| one.is_own && one.kind == Memory::Device && one.owner == gpu.index);
        gpu.memory.saturating_sub(used.map(|one| one.len).sum())
    }

    pub(crate) fn bytes(&self) -> BTreeMap<Memory, u64> {
        let mut bytes = BTreeMap::new();
        for allocation in self.live.lock().unwrap().values() {
            *bytes.entry(allocation.kind).or_default() += allocation.len;
        }
        bytes
    }
}

/// KFD takes the pages for writing, so it refuses those that are read-only or not mapped.
fn lock(address: u64, len: u64) -> Result<(), Errno> {
    // SAFETY: populating pages does not change their contents.
    let status = unsafe { libc::madvise(address as _, len as usize, libc::MADV_POPULATE_WRITE) };
    if status == 0 { Ok(()) } else { Err(libc::EFAULT) }
}
