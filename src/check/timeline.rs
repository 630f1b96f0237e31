//! When kernels, copies and loads ran, on any agent.

use std::mem::MaybeUninit;
use std::path::Path;
use std::process;
use std::sync::atomic::{AtomicU32, Ordering};

use super::journal::{self, settings};
use super::record::{Record, Span, Track, Work};

/// Nanoseconds on a clock that all processes share.
pub(crate) fn now() -> u64 {
    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the call fills the struct, and zeros are valid if it does not.
    let time = unsafe {
        libc::clock_gettime(libc::CLOCK_MONOTONIC, time.as_mut_ptr());
        time.assume_init()
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(crate) fn new_queue() -> Track {
    static QUEUES: AtomicU32 = AtomicU32::new(0);
    Track::Queue(QUEUES.fetch_add(1, Ordering::Relaxed))
}

/// Takes each piece of work with its start and its end.
pub(crate) fn record(track: Track, spans: impl IntoIterator<Item = (Work, u64, u64)>) {
    let process = process::id();
    journal::write(spans.into_iter().map(|(work, start, end)| {
        Record::Span(Span { work, process, track, start, duration: end.saturating_sub(start) })
    }));
}

/// Does something on this thread, and records it if times are wanted.
#[inline]
pub(crate) fn timed<T>(work: impl FnOnce() -> Work, perform: impl FnOnce() -> T) -> T {
    if !settings().time {
        return perform();
    }
    let (start, result, end) = (now(), perform(), now());
    // SAFETY: the call only returns a number.
    record(Track::Thread(unsafe { libc::gettid() } as u32), [(work(), start, end)]);
    result
}

pub(crate) fn copy(direction: &str, bytes: usize) -> Work {
    Work::Copy { direction: direction.into(), bytes: bytes as u64 }
}

pub(crate) fn direction(from_device: bool, to_device: bool) -> &'static str {
    match (from_device, to_device) {
        (false, false) => "host to host",
        (false, true) => "host to device",
        (true, false) => "device to host",
        (true, true) => "device to device",
    }
}

pub(crate) fn load(file: &Path, bytes: usize) -> Work {
    Work::Load { file: file.to_string_lossy().into(), bytes: bytes as u64 }
}
