//! How a call ends, and the text that goes with it.

use std::ffi::{CString, c_char};
use std::sync::OnceLock;

use crate::argument::{In, Null, Out};
use crate::shared::devices;
use hipstate_core::agent::Agent;
use hipstate_core::error::{Error, ErrorKind, Result, contain, error};
use hipstate_core::process;
use hipstate_core::runtime::Device;

/// How a call ended. Later releases may add values.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) enum hipstate_status {
    HIPSTATE_OK = 0,
    /// An argument is null, stale or senseless, or does not match the kernel's layout.
    HIPSTATE_INVALID_ARGUMENT = 1,
    /// The grid, the workgroup or the shared memory is beyond a limit.
    HIPSTATE_INVALID_LAUNCH = 2,
    /// An agent that was asked for does not exist here.
    HIPSTATE_NO_AGENT = 3,
    /// No kernel, global or symbol has that name or address.
    HIPSTATE_NOT_FOUND = 4,
    /// Several kernels or globals fit, and nothing tells them apart.
    HIPSTATE_AMBIGUOUS = 5,
    /// The code was not built for the agent's target.
    HIPSTATE_NO_CODE_FOR_TARGET = 6,
    /// A bundle or a code object is corrupt, or the agent refuses it.
    HIPSTATE_INVALID_CODE = 7,
    /// The file of a loaded library cannot be read.
    HIPSTATE_UNREADABLE = 8,
    /// An allocation failed.
    HIPSTATE_OUT_OF_MEMORY = 9,
    /// A kernel touched memory that it may not.
    HIPSTATE_BAD_ADDRESS = 10,
    /// An `assert` in a kernel failed.
    HIPSTATE_ASSERTION = 11,
    /// A kernel trapped, or held an instruction that the agent cannot execute.
    HIPSTATE_KERNEL_FAILED = 12,
    /// The agent cannot do this.
    HIPSTATE_UNSUPPORTED = 13,
    /// The process was forked after hipstate's first use.
    HIPSTATE_FORKED = 14,
    /// The vendor's runtime, the operating system or hipstate itself failed.
    HIPSTATE_RUNTIME = 15,
}

impl From<Null> for Error {
    fn from(_: Null) -> Self {
        error!(InvalidArgument, "a pointer that is needed is null")
    }
}

/// The wrapper of every entry point.
pub(super) fn enter(body: impl FnOnce() -> Result<()>) -> hipstate_status {
    let outcome = contain(|| process::check_not_forked().and_then(|()| body()));
    outcome.map_or_else(report, |()| hipstate_status::HIPSTATE_OK)
}

#[cold]
#[inline(never)]
fn report(error: Error) -> hipstate_status {
    use hipstate_status::*;
    if let Some(key) = message_key() {
        // SAFETY: the key's value is null or came from `strdup`.
        unsafe {
            libc::free(libc::pthread_getspecific(key));
            libc::pthread_setspecific(key, libc::strdup(c_text(&error).as_ptr()).cast());
        }
    }
    match error.kind() {
        ErrorKind::InvalidArgument => HIPSTATE_INVALID_ARGUMENT,
        ErrorKind::InvalidLaunch => HIPSTATE_INVALID_LAUNCH,
        ErrorKind::NoAgent => HIPSTATE_NO_AGENT,
        ErrorKind::NotFound => HIPSTATE_NOT_FOUND,
        ErrorKind::Ambiguous => HIPSTATE_AMBIGUOUS,
        ErrorKind::NoCodeForTarget => HIPSTATE_NO_CODE_FOR_TARGET,
        ErrorKind::InvalidCode => HIPSTATE_INVALID_CODE,
        ErrorKind::Unreadable => HIPSTATE_UNREADABLE,
        ErrorKind::OutOfMemory => HIPSTATE_OUT_OF_MEMORY,
        ErrorKind::BadAddress => HIPSTATE_BAD_ADDRESS,
        ErrorKind::Assertion => HIPSTATE_ASSERTION,
        ErrorKind::KernelFailed => HIPSTATE_KERNEL_FAILED,
        ErrorKind::Unsupported => HIPSTATE_UNSUPPORTED,
        ErrorKind::Forked => HIPSTATE_FORKED,
        _ => HIPSTATE_RUNTIME,
    }
}

/// A Rust thread-local with a destructor would take the dynamic loader's lock.
fn message_key() -> Option<libc::pthread_key_t> {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();
    *KEY.get_or_init(|| {
        let mut key = 0;
        // SAFETY: its values come from `strdup`.
        (unsafe { libc::pthread_key_create(&mut key, Some(libc::free)) } == 0).then_some(key)
    })
}

/// Why this thread's last failing call failed, or "". The text lasts until its next failure.
#[unsafe(no_mangle)]
pub(super) extern "C" fn hipstate_last_error() -> *const c_char {
    // SAFETY: the key is ours.
    let message = message_key().map(|key| unsafe { libc::pthread_getspecific(key) });
    message.filter(|it| !it.is_null()).map_or(c"".as_ptr(), |it| it.cast())
}

pub(super) fn c_text(text: impl ToString) -> CString {
    CString::new(text.to_string().replace('\0', "")).unwrap_or_default()
}

/// Gives the caller a string to `free`.
pub(super) fn give(place: Out<*mut c_char>, text: impl ToString) -> Result<()> {
    place.require()?;
    // SAFETY: the argument is a C string.
    let copy = unsafe { libc::strdup(c_text(text).as_ptr()) };
    place.set(copy)?;
    if copy.is_null() { Err(error!(OutOfMemory, "no memory is left for a string")) } else { Ok(()) }
}

pub(super) fn name_of(name: In<c_char>) -> Result<String> {
    Ok(name.text()?.to_string_lossy().into_owned())
}

pub(super) fn device(index: usize) -> Result<&'static Device> {
    let devices = devices()?;
    let count = devices.len();
    devices.get(index).ok_or_else(|| error!(NoAgent, "there is no agent {index} among {count}"))
}

pub(super) fn agent_at(index: usize) -> Result<&'static Agent> {
    Ok(&device(index)?.agent)
}

pub(super) fn stale(what: &str) -> Error {
    error!(InvalidArgument, "the {what} was released, or never made")
}
