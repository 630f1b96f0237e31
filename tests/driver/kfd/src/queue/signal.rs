//! HSA signals as the command processor sees them: `amd_signal_t` in mapped memory.

use std::sync::atomic::{AtomicI64, AtomicU64, Ordering};

use super::stop::Stop;
use crate::gpu::Gpu;
use crate::kfd::Kfd;
use crate::os::violation;

const USER_SIGNAL: i64 = 1;

#[repr(C)]
struct Fields {
    kind: AtomicI64,
    value: AtomicI64,
    mailbox: u64,
    event: u32,
    start: AtomicU64,
    end: AtomicU64,
}

#[derive(Clone, Copy)]
pub(super) struct Signal {
    pub(super) gpu: &'static Gpu,
    pub(super) handle: u64,
}

impl Signal {
    fn with<T>(self, visit: impl FnOnce(&Fields) -> T) -> Result<T, Stop> {
        let Self { gpu, handle } = self;
        if !handle.is_multiple_of(64) {
            violation(format!("{handle:#x} is no signal"));
        }
        // SAFETY: aligned and mapped; the fields that change are atomics.
        let result = gpu.access(handle, 64, |host| visit(unsafe { &*host.cast() }));
        result.ok_or_else(|| Stop::unmapped(handle, "a signal"))
    }

    pub(super) fn load(self) -> Result<i64, Stop> {
        self.with(|fields| fields.value.load(Ordering::Acquire))
    }

    pub(super) fn store(self, value: i64) -> Result<(), Stop> {
        self.change(|fields| fields.value.store(value, Ordering::Release))
    }

    /// Ends a packet, with the GPU's ticks at its start and end if the queue records them.
    pub(super) fn complete(self, ticks: Option<[u64; 2]>) -> Result<(), Stop> {
        self.change(|fields| {
            if let Some([start, end]) = ticks {
                fields.start.store(start, Ordering::Relaxed);
                fields.end.store(end, Ordering::Relaxed);
            }
            fields.value.fetch_sub(1, Ordering::AcqRel);
        })
    }

    fn change(self, change: impl FnOnce(&Fields)) -> Result<(), Stop> {
        let event = self.with(|fields| {
            if fields.kind.load(Ordering::Relaxed) != USER_SIGNAL {
                violation(format!("{:#x} is no signal", self.handle));
            }
            // The host may destroy the signal as soon as its value changes.
            let event = (fields.mailbox != 0).then_some(fields.event);
            change(fields);
            event
        })?;
        if let Some(event) = event {
            let _ = Kfd::get().events.set(event);
        }
        Ok(())
    }
}
