//! `hipGetProcAddress`, through which language runtimes such as Triton find the other calls.

use std::ffi::c_char;

use libloading::os::unix::{Library, RTLD_LAZY};

use super::code::Code;
use super::entry::{Abi, Call, Outcome, ensure};
use crate::argument::{In, Out};

const PER_THREAD_STREAM: u64 = 2;

/// `status` is 0 for a call that was found, and 1 for one that was not.
pub(super) fn address(
    call: Call,
    name: In<c_char>,
    address: Out<usize>,
    version: i32,
    flags: u64,
    status: Out<u32>,
) -> Outcome {
    let name = name.text()?.to_string_lossy();
    address.require()?;
    ensure(flags <= PER_THREAD_STREAM, Code::InvalidValue)?;
    let suffixes = [
        (version >= 600, "R0600"),
        (flags == PER_THREAD_STREAM || call.is_per_thread(), "_spt"),
        (true, ""),
    ];
    let soname = if call.abi() == Abi::V7 { "libamdhip64.so.7" } else { "libamdhip64.so.6" };
    // SAFETY: the caller came through this library, so it is loaded and nothing of it runs.
    let library = unsafe { Library::open(Some(soname), RTLD_LAZY | libc::RTLD_NOLOAD) };
    let library = library.map_err(|_| Code::NotInitialized)?;
    let names = suffixes.iter().filter(|it| it.0).map(|(_, suffix)| format!("{name}{suffix}"));
    let found = names.filter(|name| super::NAMES.contains(&name.as_str())).find_map(|name| {
        // SAFETY: only the address is taken.
        unsafe { library.get::<usize>(name.as_bytes()) }.ok().map(|symbol| *symbol)
    });
    status.offer(found.is_none().into());
    address.set(found.unwrap_or(0))?;
    ensure(found.is_some(), Code::InvalidValue)
}

/// The same for the release of the library that is called.
pub(super) fn entry_point(
    call: Call,
    name: In<c_char>,
    found: Out<usize>,
    flags: u64,
    status: Out<u32>,
) -> Outcome {
    address(call, name, found, 700, flags, status)
}
