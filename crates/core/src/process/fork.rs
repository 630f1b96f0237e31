//! Notices `fork`. A child has none of our threads and none of the driver's queues, and may have
//! inherited any lock held, so it gets an error before it can touch one.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::error::{Error, Result, error};

static FORKED: AtomicBool = AtomicBool::new(false);

/// Marks the first use. Children forked before it start afresh.
pub fn watch_for_fork() {
    static WATCHING: AtomicBool = AtomicBool::new(false);

    extern "C" fn in_child() {
        FORKED.store(true, Ordering::Relaxed);
    }

    // Threads that race register the handler twice, which is harmless.
    if !WATCHING.load(Ordering::Acquire) {
        // SAFETY: the handler only stores a flag.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        WATCHING.store(true, Ordering::Release);
    }
}

#[inline]
pub fn is_forked() -> bool {
    FORKED.load(Ordering::Relaxed)
}

#[inline]
pub fn check_not_forked() -> Result<()> {
    if is_forked() { Err(forked()) } else { Ok(()) }
}

#[cold]
pub fn forked() -> Error {
    error!(
        Forked,
        "this process was forked after its parent first used the GPU; fork earlier, or exec"
    )
}

/// A value that a forked child forgets instead of dropping, since that would take locks or give back
/// what is the parent's.
#[derive(Default)]
pub struct ParentOnly<T>(ManuallyDrop<T>);

impl<T> ParentOnly<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(ManuallyDrop::new(value))
    }
}

impl<T> Deref for ParentOnly<T> {
    type Target = T;

    #[inline(always)]
    fn deref(&self) -> &T {
        &self.0
    }
}

impl<T> Drop for ParentOnly<T> {
    fn drop(&mut self) {
        if !is_forked() {
            // SAFETY: it is not used again.
            unsafe { ManuallyDrop::drop(&mut self.0) };
        }
    }
}
