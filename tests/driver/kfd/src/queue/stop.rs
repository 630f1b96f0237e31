//! Why a queue stops, and how KFD tells ROCr.

use std::sync::atomic::{AtomicU64, Ordering};

use test_driver::log::Record;

use super::Processor;
use crate::os::violation;
use crate::uapi::{HARDWARE_EXCEPTION_EVENT, MEMORY_EVENT};

/// Where the context save area's header names a word and an event for the queue's exceptions.
const EXCEPTION_WORD: u64 = 24;
const EXCEPTION_EVENT: u64 = 32;

pub(super) enum Stop {
    /// The queue was destroyed, ROCr gave it up, or another queue brought the GPU down.
    Quietly,
    Error(QueueError, String),
    MemoryFault(u64, Denied, String),
    Reset,
}

#[derive(Clone, Copy)]
pub(super) enum Denied {
    NotPresent,
    ReadOnly,
    NoExecute,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum QueueError {
    Dimensions,
    GroupSegment,
    Code,
    Format,
    WorkgroupSize,
    Aperture,
    IllegalInstruction,
    Trap,
}

impl QueueError {
    pub(super) fn because(self, reason: impl Into<String>) -> Stop {
        Stop::Error(self, reason.into())
    }

    /// The value for the queue's inactive signal, and the number of KFD's newer exception.
    fn codes(self) -> (i64, u32) {
        match self {
            Self::Dimensions => (2, 16),
            Self::GroupSegment => (4, 17),
            Self::Code => (8, 18),
            Self::Format => (32, 20),
            Self::WorkgroupSize => (64, 21),
            Self::Aperture => (1 << 29, 6),
            Self::IllegalInstruction => (1 << 30, 4),
            Self::Trap => (1 << 31, 2),
        }
    }
}

impl Stop {
    pub(super) fn unmapped(address: u64, what: &str) -> Self {
        Self::MemoryFault(
            address,
            Denied::NotPresent,
            format!("{what} at {address:#x} is not mapped"),
        )
    }
}

impl Processor {
    pub(super) fn report(&self, stop: Stop) {
        let gpu_id = u64::from(self.gpu.id());
        let (event, payload, reason) = match stop {
            Stop::Quietly => return,
            Stop::Error(error, reason) => {
                self.kfd.log(|| Record::Fault(format!("{error:?}: {reason}")));
                return self.raise(error);
            }
            Stop::MemoryFault(address, denied, reason) => {
                let [first, second] = match denied {
                    Denied::NotPresent => [1, 0],
                    Denied::ReadOnly => [1 << 32, 0],
                    Denied::NoExecute => [0, 1],
                };
                // The hardware knows only the page.
                (MEMORY_EVENT, [first, second, address & !0xfff, gpu_id], reason)
            }
            Stop::Reset => {
                let memory_lost = 1;
                (HARDWARE_EXCEPTION_EVENT, [0, memory_lost | gpu_id << 32, 0, 0], "reset".into())
            }
        };
        self.kfd.log(|| Record::Fault(reason.clone()));
        self.gpu.halt();
        if !self.kfd.events.raise(event, payload) {
            violation(format!("{reason}, and this ROCr does not listen for that"));
        }
    }

    fn raise(&self, error: QueueError) {
        let (signal_value, exception) = error.codes();
        let word = self.gpu.read::<u64>(self.save_area + EXCEPTION_WORD).filter(|word| *word != 0);
        let Some(word) = word else {
            // A queue whose signal is gone has nobody left to tell.
            let _ = self.inactive_signal().store(signal_value);
            return;
        };
        self.gpu.access(word, 8, |host| {
            // SAFETY: the value of one of ROCr's signals, mapped for as long as this runs.
            unsafe { AtomicU64::from_ptr(host.cast()) }
                .fetch_or(1 << (exception - 1), Ordering::AcqRel)
        });
        if let Some(event) = self.gpu.read(self.save_area + EXCEPTION_EVENT) {
            let _ = self.kfd.events.set(event);
        }
    }
}
