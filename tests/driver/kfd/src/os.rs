//! The real operating system, reached without passing through our own interposers.

use std::ffi::{c_int, c_void};
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::sync::Mutex;
use std::{mem, ptr, slice};

/// An `errno`.
pub(crate) type Errno = c_int;

pub(crate) const NANOSECONDS_PER_GPU_TICK: u64 = 10;

/// Ends the process, which did something that hardware would not survive or not notice.
pub(crate) fn violation(what: impl Display) -> ! {
    let _ = io::stderr().write_all(format!("simulated driver: {what}\n").as_bytes());
    // SAFETY: has no precondition.
    unsafe { libc::_exit(test_driver::VIOLATION) }
}

pub(crate) fn nanoseconds() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

pub(crate) fn gpu_ticks() -> u64 {
    nanoseconds() / NANOSECONDS_PER_GPU_TICK
}

/// Anonymous pages, unmapped on drop.
pub(crate) struct Pages {
    pub(crate) address: usize,
    len: usize,
    /// The latest second address, and its length.
    alias: Mutex<Option<(usize, usize)>>,
}

impl Pages {
    /// Only `shared` pages can be given a second address.
    pub(crate) fn new(len: usize, shared: bool) -> Result<Self, Errno> {
        let sharing = if shared { libc::MAP_SHARED } else { libc::MAP_PRIVATE };
        let flags = sharing | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: a new mapping at an address of the kernel's choice.
        let address = unsafe { libc::syscall(libc::SYS_mmap, 0, len, protection, flags, -1, 0) };
        if address == -1 {
            return Err(libc::ENOMEM);
        }
        Ok(Self { address: address as usize, len, alias: Mutex::default() })
    }

    /// Writes those that are not blank to a file.
    pub(crate) fn save(&self, file: &File) -> Result<(), Errno> {
        // SAFETY: the pages are mapped.
        let pages =
            unsafe { slice::from_raw_parts(self.address as *const u8, self.len) }.chunks(4096);
        let mut written = (0..).step_by(4096).zip(pages).filter(|(_, page)| **page != [0; 4096]);
        written.try_for_each(|(offset, page)| file.write_all_at(page, offset).or(Err(libc::ENOMEM)))
    }

    /// Puts a file in their place, at both of their addresses.
    pub(crate) fn replace(&self, file: &File) -> Result<(), Errno> {
        let (protection, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_FIXED);
        for (address, len) in
            self.alias.lock().unwrap().iter().copied().chain([(self.address, self.len)])
        {
            // SAFETY: both mappings are of these pages, which the thunk keeps while it exports them.
            if unsafe {
                libc::syscall(
                    libc::SYS_mmap,
                    address,
                    len,
                    protection,
                    flags,
                    file.as_raw_fd(),
                    0u64,
                )
            } == -1
            {
                return Err(libc::ENOMEM);
            }
        }
        Ok(())
    }

    /// Makes the first `len` bytes appear at `place` too, or anywhere if that is null.
    ///
    /// # Safety
    ///
    /// Whatever is mapped at `place` is replaced.
    pub(crate) unsafe fn alias(&self, place: *mut c_void, len: usize) -> *mut c_void {
        let flags = libc::MREMAP_MAYMOVE | if place.is_null() { 0 } else { libc::MREMAP_FIXED };
        // SAFETY: an old size of zero leaves our own view in place.
        let alias = unsafe { libc::mremap(self.address as _, 0, len.min(self.len), flags, place) };
        *self.alias.lock().unwrap() = Some((alias as usize, len.min(self.len)));
        alias
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours.
        unsafe { libc::munmap(self.address as _, self.len) };
    }
}

/// A bare POSIX thread, joined on drop.
pub(crate) struct Thread(libc::pthread_t);

impl Thread {
    pub(crate) fn spawn<F: FnOnce() + Send + 'static>(work: F) -> Self {
        extern "C" fn start<F: FnOnce()>(work: *mut c_void) -> *mut c_void {
            // SAFETY: `spawn` gave this box away.
            let work = unsafe { Box::from_raw(work.cast::<F>()) };
            work();
            ptr::null_mut()
        }
        let mut thread = 0;
        // SAFETY: `start` receives the type it expects, and the signal sets are plain data.
        let error = unsafe {
            // A GPU takes none of the program's signals.
            let (mut all, mut before) = (mem::zeroed(), mem::zeroed());
            libc::sigfillset(&mut all);
            libc::pthread_sigmask(libc::SIG_SETMASK, &all, &mut before);
            let work = Box::into_raw(Box::new(work)).cast();
            let error = libc::pthread_create(&mut thread, ptr::null(), start::<F>, work);
            libc::pthread_sigmask(libc::SIG_SETMASK, &before, ptr::null_mut());
            error
        };
        assert_eq!(error, 0, "cannot start a queue's thread");
        Self(thread)
    }
}

impl Drop for Thread {
    fn drop(&mut self) {
        // SAFETY: the thread is joinable, and joined only here.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
    }
}
