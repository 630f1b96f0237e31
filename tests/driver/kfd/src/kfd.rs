//! The driver's state for this process.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::fs::File;
use std::io::Write;
use std::sync::atomic::{AtomicI32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::{env, process};

use test_driver::log::{Held, Record, Summary};
use test_driver::settings::{self, FIRST_GPU_ID, Settings};
use test_driver::{Call, Failure};

use crate::events::Events;
use crate::gpu::Gpu;
use crate::memory::Allocations;
use crate::os::{Errno, violation};
use crate::queue::Queue;
use crate::uapi::{DOORBELL_OFFSET, GPU_ID_SHIFT};

static KFD: OnceLock<Kfd> = OnceLock::new();

pub(crate) struct Kfd {
    pub(crate) settings: Settings,
    pub(crate) gpus: Vec<Gpu>,
    pub(crate) allocations: Allocations,
    pub(crate) events: Events,
    pub(crate) queues: Mutex<BTreeMap<u32, Queue>>,
    pub(crate) xnack: AtomicI32,
    pub(crate) dispatches: AtomicU64,
    calls: Mutex<BTreeMap<Call, u64>>,
    log: Option<File>,
    process: u32,
}

impl Kfd {
    pub(crate) fn get() -> &'static Self {
        KFD.get_or_init(|| {
            let text = env::var(settings::VARIABLE).unwrap_or_default();
            let settings: Settings = serde_json::from_str(&text)
                .unwrap_or_else(|error| violation(format!("{}: {error}", settings::VARIABLE)));
            let open =
                |path| File::options().append(true).create(true).open(path).expect("the log");
            Self {
                gpus: settings.gpus.iter().enumerate().map(Gpu::new).collect(),
                allocations: Allocations::default(),
                events: Events::new(settings.recent_kernel),
                queues: Mutex::default(),
                xnack: AtomicI32::new(0),
                dispatches: AtomicU64::new(0),
                calls: Mutex::default(),
                log: settings.log.as_ref().map(open),
                process: process::id(),
                settings,
            }
        })
    }

    pub(crate) fn gpu(&self, id: u32) -> Result<&Gpu, Errno> {
        self.gpus.get(id.wrapping_sub(FIRST_GPU_ID) as usize).ok_or(libc::EINVAL)
    }

    /// Counts a call, and refuses it if the test says so.
    pub(crate) fn admit(&self, made: Call) -> Result<(), Errno> {
        let mut calls = self.calls.lock().unwrap();
        let count = calls.entry(made).or_default();
        let refused = self.settings.failures.iter().any(|failure| {
            matches!(failure, Failure::Refuse { call, which } if *call == made && which.contains(count))
        });
        *count += 1;
        if refused { Err(libc::ENOMEM) } else { Ok(()) }
    }

    pub(crate) fn log(&self, record: impl FnOnce() -> Record) {
        if let Some(mut file) = self.log.as_ref() {
            let line = serde_json::to_string(&record()).unwrap() + "\n";
            file.write_all(line.as_bytes()).expect("the log");
        }
    }

    /// Answers `mmap` on a device.
    ///
    /// # Safety
    ///
    /// Whatever is mapped at `place` is replaced.
    pub(crate) unsafe fn map_for_host(
        &self,
        offset: u64,
        place: *mut c_void,
        len: usize,
    ) -> Result<*mut c_void, Errno> {
        // SAFETY: the caller's promise.
        unsafe {
            if offset & DOORBELL_OFFSET == DOORBELL_OFFSET {
                let gpu = self.gpu(((offset & !DOORBELL_OFFSET) >> GPU_ID_SHIFT) as u32)?;
                return Ok(gpu.doorbells.alias(place, len));
            }
            let allocation = self.allocations.get(offset)?;
            if allocation.is_mapped_in_vain() && !place.is_null() {
                return Ok(place);
            }
            Ok(allocation.host_visible_pages()?.alias(place, len))
        }
    }
}

/// Logs the summary, after ROCr's own destructors have run.
pub(crate) extern "C" fn report() {
    // A forked child has a copy of the state, but none of the resources.
    let Some(kfd) = KFD.get().filter(|kfd| kfd.process == process::id()) else { return };
    kfd.log(|| {
        let held = Held {
            bytes: kfd.allocations.bytes(),
            queues: kfd.queues.lock().unwrap().len(),
            events: kfd.events.count(),
        };
        let calls = kfd.calls.lock().unwrap().clone();
        Record::Exit(Summary { dispatches: kfd.dispatches.load(Relaxed), calls, held })
    });
}
