//! Locks and threads that never wait for the dynamic loader.
//!
//! Constructors call us while they hold the loader's lock, and the first use of a thread-local with
//! a destructor takes that lock too. `std::thread::spawn` has such a thread-local, and so has every
//! `parking_lot` lock on its slow path. So `parking_lot` guards only tables that are entered with
//! nothing else held, and everything further in uses the bare futexes here.

use std::ffi::{CStr, c_void};
use std::io;
use std::mem::MaybeUninit;
use std::panic::{self, AssertUnwindSafe};
use std::ptr;
use std::sync::{Condvar, MutexGuard, PoisonError, Weak};
use std::time::Duration;

pub use hipstate_lock::Lock;

pub(crate) fn wait<'a, T>(condition: &Condvar, guard: MutexGuard<'a, T>) -> MutexGuard<'a, T> {
    condition.wait(guard).unwrap_or_else(PoisonError::into_inner)
}

/// Also returns whether `patience` ran out.
pub(crate) fn wait_for<'a, T>(
    condition: &Condvar,
    guard: MutexGuard<'a, T>,
    patience: Duration,
) -> (MutexGuard<'a, T>, bool) {
    let (guard, ending) =
        condition.wait_timeout(guard, patience).unwrap_or_else(PoisonError::into_inner);
    (guard, ending.timed_out())
}

/// Adds to a list of weak references. The dead ones go before it grows, which it then does by so
/// much that looking for them costs a constant for each addition.
pub(crate) fn push_weak<T>(list: &mut Vec<Weak<T>>, item: Weak<T>) {
    if list.len() == list.capacity() {
        list.retain(|other| other.strong_count() > 0);
        list.reserve(list.len());
    }
    list.push(item);
}

/// Starts a detached thread that leaves the host's signals to the host's threads.
pub(crate) fn spawn(name: &'static CStr, body: impl FnOnce() + Send + 'static) -> io::Result<()> {
    type Start = Box<dyn FnOnce() + Send>;

    extern "C" fn enter(start: *mut c_void) -> *mut c_void {
        // SAFETY: `spawn` gave this thread the box.
        let start = unsafe { Box::from_raw(start.cast::<Start>()) };
        let _ = crate::tsan::unobserved(|| panic::catch_unwind(AssertUnwindSafe(start)));
        ptr::null_mut()
    }

    let start: Start = Box::new(move || {
        // SAFETY: the name is a C string.
        unsafe { libc::pthread_setname_np(libc::pthread_self(), name.as_ptr()) };
        body();
    });
    let start = Box::into_raw(Box::new(start));
    let (mut blocked, mut before) = (MaybeUninit::uninit(), MaybeUninit::uninit());
    let mut thread = 0;
    // SAFETY: each set is filled before it is read, and the box is freed here only if no thread
    // took it. A new thread inherits its creator's mask.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for own_fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGILL, libc::SIGFPE] {
            libc::sigdelset(blocked.as_mut_ptr(), own_fault);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, blocked.as_ptr(), before.as_mut_ptr());
        let status = libc::pthread_create(&mut thread, ptr::null(), enter, start.cast());
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        if status != 0 {
            drop(Box::from_raw(start));
            return Err(io::Error::from_raw_os_error(status));
        }
        libc::pthread_detach(thread);
    }
    Ok(())
}
