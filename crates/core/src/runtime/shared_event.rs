//! An event that several processes have opened. Its records are numbered, in a page that all map.

use std::ffi::CStr;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};

use memmap2::MmapRaw;

use crate::agent::IpcHandle;
use crate::error::{Result, error};
use crate::process::{self, NAME_SIZE, SharedFile};

const PURPOSE: &CStr = c"hipstate-event";
/// Records that are this many apart share a slot, and the later one stands for both.
const SLOTS: usize = 128;
/// What a slot has for a process, if the work before its record failed.
const FAILED: u32 = u32::MAX;

pub(super) struct SharedEvent {
    file: SharedFile,
    page: MmapRaw,
    /// The number of the latest record that was made through this opening of it.
    own: AtomicU64,
}

#[repr(C)]
struct Page {
    numbered: AtomicU64,
    latest: AtomicU64,
    slots: [Slot; SLOTS],
}

#[repr(C)]
struct Slot {
    reached: AtomicU64,
    process: AtomicU32,
}

/// One record of a shared event.
#[derive(Clone)]
pub(crate) struct SharedRecord {
    event: Arc<SharedEvent>,
    number: u64,
}

impl SharedEvent {
    pub(super) fn create() -> Result<Arc<Self>> {
        Self::of(SharedFile::create(PURPOSE, size_of::<Page>())?)
    }

    pub(super) fn open(handle: &IpcHandle) -> Result<Arc<Self>> {
        Self::of(SharedFile::open(handle, PURPOSE)?)
    }

    fn of(file: SharedFile) -> Result<Arc<Self>> {
        let page = MmapRaw::map_raw(&file.0).ok().filter(|it| it.len() >= size_of::<Page>());
        let page = page.ok_or_else(|| error!(Runtime, "cannot map a shared event"))?;
        Ok(Arc::new(Self { file, page, own: 0.into() }))
    }

    pub(super) fn handle(&self) -> IpcHandle {
        let mut handle = [0; 64];
        handle[..NAME_SIZE].copy_from_slice(&self.file.name());
        handle
    }

    fn page(&self) -> &Page {
        // SAFETY: the mapping is long enough and cannot shrink, and any bytes are valid atomics.
        unsafe { &*self.page.as_ptr().cast() }
    }

    /// Starts a record, which this process must [`finish`](SharedRecord::finish).
    pub(super) fn record(self: &Arc<Self>) -> SharedRecord {
        let number = self.page().numbered.fetch_add(1, SeqCst).wrapping_add(1);
        let record = SharedRecord { event: self.clone(), number };
        record.slot().process.store(std::process::id(), SeqCst);
        self.own.store(number, SeqCst);
        self.page().latest.fetch_max(number, SeqCst);
        record
    }

    /// The latest record, if it was made elsewhere.
    pub(super) fn foreign(self: &Arc<Self>) -> Option<SharedRecord> {
        let number = self.page().latest.load(SeqCst);
        (number > self.own.load(SeqCst)).then(|| SharedRecord { event: self.clone(), number })
    }
}

impl SharedRecord {
    fn slot(&self) -> &Slot {
        &self.event.page().slots[self.number as usize % SLOTS]
    }

    pub(super) fn finish(&self, has_failed: bool) {
        if has_failed {
            self.slot().process.store(FAILED, SeqCst);
        } else {
            self.slot().reached.fetch_max(self.number, SeqCst);
        }
    }

    /// Fails if it never will be.
    pub(super) fn is_reached(&self) -> Result<bool> {
        let is_reached = || self.slot().reached.load(SeqCst) >= self.number;
        let process = self.slot().process.load(SeqCst);
        // A process may get there and end between the two looks.
        if is_reached() || process::is_running(process) || is_reached() {
            Ok(is_reached())
        } else if process == FAILED {
            Err(error!(Runtime, "the work before the event failed in the process that recorded it"))
        } else {
            Err(error!(
                Runtime,
                "process {process} recorded the event, and ended before reaching it"
            ))
        }
    }
}
