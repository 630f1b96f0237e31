//! Failures that ROCr reports from its own thread. A GPU that has stopped raises no signal, so
//! every wait looks here.

use std::ffi::c_void;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};

use hsa_sys::*;

use super::runtime::{Runtime, failure};
use crate::error::{Error, Result, error};

/// `HSA_AMD_GPU_HW_EXCEPTION_EVENT`, which is newer than the bindings.
const HARDWARE_EXCEPTION_EVENT: hsa_amd_event_type_t = 1;

/// `HSA_STATUS_ERROR_MEMORY_APERTURE_VIOLATION`, which is in an enumeration with no name.
const APERTURE_VIOLATION: hsa_status_t = 41;

/// A memory fault or a reset. The driver then stops all of the process's queues for good.
static FATAL: OnceLock<Error> = OnceLock::new();

/// Why a queue has stopped, once it has. One that belongs to no queue tells of the process alone.
#[derive(Default)]
pub(super) struct Health {
    error: OnceLock<Error>,
    expects_assertion: AtomicBool,
}

impl Health {
    #[inline]
    pub(super) fn check(&self) -> Result<()> {
        self.error.get().or(FATAL.get()).map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Says what the next trap means.
    pub(super) fn expect_assertion(&self) {
        self.expects_assertion.store(true, Ordering::Release);
    }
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
            error!(OutOfMemory, "the GPU has no memory for a kernel's scratch")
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
    let _ = health.error.set(error);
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
    let _ = FATAL.set(error);
    HSA_STATUS_SUCCESS
}

fn explain(fault: &hsa_amd_gpu_memory_fault_info_t) -> Error {
    let read_only = fault.fault_reason_mask & HSA_AMD_MEMORY_FAULT_READ_ONLY as u32 != 0;
    let what = if read_only { "wrote to read-only memory" } else { "touched invalid memory" };
    error!(BadAddress, "a kernel {what} in the page at {:#x}", fault.virtual_address)
}
