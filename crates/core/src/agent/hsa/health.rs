//! Failures that ROCr reports from its own thread. A GPU that has stopped raises no signal, so
//! every wait looks here.

use std::ffi::c_void;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock, Weak};

use hsa_sys::*;

use super::runtime::{Runtime, failure};
use super::signal::HsaFence;
use crate::error::{Error, Result, error};
use crate::sync::Lock;

/// `HSA_AMD_GPU_HW_EXCEPTION_EVENT`, which is newer than the bindings.
const HARDWARE_EXCEPTION_EVENT: hsa_amd_event_type_t = 1;

/// `HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION`, which is in an enumeration with no name.
const APERTURE_VIOLATION: hsa_status_t = 41;

/// What has stopped all of the process's queues for good: a memory fault, a reset, or its exit.
static FATAL: OnceLock<Error> = OnceLock::new();

/// Why a queue has stopped, once it has. One that belongs to no queue tells of the process alone.
#[derive(Default)]
pub(super) struct Health {
    error: OnceLock<Error>,
    expects_assertion: AtomicBool,
    /// The queues that were told to wait for one of this queue's fences.
    followers: Lock<Vec<(Weak<HsaFence>, Weak<Health>)>>,
}

impl Health {
    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        if self.error.get().is_none() && FATAL.get().is_none() { Ok(()) } else { self.failure() }
    }

    #[cold]
    fn failure(&self) -> Result<()> {
        self.error.get().or(FATAL.get()).map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Makes it fail too if `fence` is never going to be reached, since it would wait for ever.
    pub(super) fn depend_on(self: &Arc<Self>, fence: &Arc<HsaFence>) -> Result<()> {
        let mut followers = fence.health.followers.lock();
        if followers.len() == followers.capacity() {
            followers.retain(|(fence, _)| fence.strong_count() > 0);
            let count = followers.len();
            followers.reserve(count);
        }
        followers.push((Arc::downgrade(fence), Arc::downgrade(self)));
        fence.health.check()
    }

    pub(super) fn fail(&self, error: &Error) {
        let _ = self.error.set(error.clone());
        let followers = mem::take(&mut *self.followers.lock());
        for (fence, follower) in followers {
            if let (Some(fence), Some(follower)) = (fence.upgrade(), follower.upgrade())
                && fence.signal.load() != 0
            {
                follower.fail(error);
            }
        }
    }

    /// Says what the next trap means.
    pub(super) fn expect_assertion(&self) {
        self.expects_assertion.store(true, Ordering::Release);
    }
}

/// The memory fault or the reset that has stopped the process's queues.
pub(super) fn fault() -> Option<Error> {
    FATAL.get().filter(|error| error.is_fault()).cloned()
}

/// Fails every wait and all new work.
pub(super) fn stop(error: Error) {
    let _ = FATAL.set(error);
}

/// # Safety
///
/// `health` points to the queue's [`Health`].
pub(super) unsafe extern "C" fn on_queue_error(
    status: hsa_status_t,
    _: *mut hsa_queue_t,
    health: *mut c_void,
) {
    // SAFETY: the caller's promise.
    let health = unsafe { &*health.cast::<Health>() };
    let error = match (status, Runtime::get()) {
        (HSA_STATUS_ERROR_EXCEPTION, _) if health.expects_assertion.load(Ordering::Acquire) => {
            error!(Assertion, "an assertion in a kernel failed")
        }
        (HSA_STATUS_ERROR_OUT_OF_RESOURCES, _) => {
            error!(KernelFailed, "the GPU has no memory for a kernel's scratch")
        }
        (HSA_STATUS_ERROR_EXCEPTION, _) => error!(KernelFailed, "a kernel trapped"),
        (APERTURE_VIOLATION, _) => {
            error!(BadAddress, "a kernel used an address outside every aperture")
        }
        (_, Some(runtime)) => {
            error!(KernelFailed, "the GPU stopped a queue: {}", failure(&runtime.api, status))
        }
        (_, None) => return,
    };
    health.fail(&error);
}

/// Success tells ROCr that the event is dealt with, so that it does not abort the process.
///
/// # Safety
///
/// `event` is valid, and its type says which member it holds.
pub(super) unsafe extern "C" fn on_system_event(
    event: *const hsa_amd_event_t,
    _: *mut c_void,
) -> hsa_status_t {
    // SAFETY: the caller's promise.
    let error = unsafe {
        match (*event).event_type {
            HSA_AMD_GPU_MEMORY_FAULT_EVENT => explain(&(*event).__bindgen_anon_1.memory_fault),
            HARDWARE_EXCEPTION_EVENT => {
                error!(KernelFailed, "the GPU was reset after a hang or a memory error")
            }
            _ => return HSA_STATUS_ERROR,
        }
    };
    stop(error);
    HSA_STATUS_SUCCESS
}

fn explain(fault: &hsa_amd_gpu_memory_fault_info_t) -> Error {
    let read_only = fault.fault_reason_mask & HSA_AMD_MEMORY_FAULT_READ_ONLY as u32 != 0;
    let what = if read_only { "wrote to read-only memory" } else { "touched invalid memory" };
    error!(BadAddress, "a kernel {what} in the page at {:#x}", fault.virtual_address)
}
