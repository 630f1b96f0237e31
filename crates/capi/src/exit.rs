//! The handlers that run when the process ends.
//!
//! The one registered at first use runs before the destructors of the vendor's runtime and of the
//! program's older static objects, and so does the waiting. The one registered when the library is
//! loaded runs after them, and so has the last word on the status.

use std::ffi::{c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use hipstate_core::error::{Result, contain};
use hipstate_core::process;
use hipstate_core::runtime::Context;

use crate::stand_in;

const FAILURE: c_int = 1;

static WATCHED: OnceLock<&'static Context> = OnceLock::new();

unsafe extern "C" {
    fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
}

fn register(handler: extern "C" fn(c_int, *mut c_void)) {
    // SAFETY: the library is never unloaded.
    unsafe { on_exit(handler, ptr::null_mut()) };
}

/// For the library's constructor.
pub(super) fn watch_status() {
    extern "C" fn last(status: c_int, _: *mut c_void) {
        finish(status, false);
        if !is_success(status) || stand_in::has_failed() {
            stand_in::name_missed();
        }
        let ending = hipstate_private_exit_status(status);
        if ending != status {
            // SAFETY: glibc goes on with the handlers that are left, and takes the later status.
            unsafe { libc::exit(ending) };
        }
    }
    register(last);
}

/// For the first use, once the vendor's runtime is open.
pub(super) fn watch_work(context: &'static Context) {
    extern "C" fn first(status: c_int, _: *mut c_void) {
        finish(status, true);
    }
    if WATCHED.set(context).is_ok() {
        register(first);
    }
}

/// The status with which a process that asks for `status` is to end. It takes no lock and waits for
/// nothing, so that `_exit` can be led through it.
#[unsafe(no_mangle)]
extern "C" fn hipstate_private_exit_status(status: c_int) -> c_int {
    let line = if !is_success(status) {
        return status;
    } else if watched().is_some_and(Context::has_failed) {
        "hipstate: ending with status 1 in place of 0, since work on the GPU failed. A test that \
         makes a kernel fault on purpose sets HIPSTATE_EXPECT_FAULTS=1\n"
    } else if stand_in::has_failed() {
        "hipstate: ending with status 1 in place of 0, since a library that is not installed was \
         asked to compute\n"
    } else {
        let has_findings =
            watched().and_then(Context::observer).is_some_and(|it| it.has_findings());
        return if has_findings { FAILURE } else { status };
    };
    // SAFETY: the bytes are the string's.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
    FAILURE
}

/// For the pytest plug-in: hands `take` a report of what the sanitizer has found since the last call.
#[unsafe(no_mangle)]
extern "C" fn hipstate_private_take_findings(take: extern "C" fn(*const u8, usize)) {
    let report: Result<_> = contain(|| Ok(watched().map(Context::take_findings)));
    report.into_iter().flatten().for_each(|it| take(it.as_ptr(), it.len()));
}

/// A parent sees only the low byte.
fn is_success(status: c_int) -> bool {
    status as u8 == 0
}

/// A forked child has none of the work.
fn watched() -> Option<&'static Context> {
    WATCHED.get().copied().filter(|_| !process::is_forked())
}

fn finish(status: c_int, with_gpus: bool) {
    let _: Result<_> =
        contain(|| Ok(watched().map(|it| it.finish(!is_success(status), with_gpus))));
}
