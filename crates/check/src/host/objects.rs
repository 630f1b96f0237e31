//! The executable and the libraries of this process.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::{env, slice};

pub(crate) struct Object {
    pub path: PathBuf,
    /// What is added to the addresses in its file.
    pub bias: u64,
    pub addresses: Range<u64>,
}

/// The executable comes first. This does not take the lock that constructors run under.
pub(crate) fn loaded_objects() -> Vec<Object> {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader passes an object with its name and its headers, and the list below.
        let (info, name, headers, all) = unsafe {
            let info = &*info;
            let headers = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
            (info, CStr::from_ptr(info.dlpi_name), headers, &mut *all.cast::<Vec<Object>>())
        };
        let segments = || headers.iter().filter(|it| it.p_type == libc::PT_LOAD);
        let start = segments().map(|it| it.p_vaddr).min().unwrap_or(0);
        let end = segments().map(|it| it.p_vaddr + it.p_memsz).max().unwrap_or(0);
        let (path, bias) = (OsStr::from_bytes(name.to_bytes()).into(), info.dlpi_addr);
        all.push(Object {
            path,
            bias,
            addresses: bias.wrapping_add(start)..bias.wrapping_add(end),
        });
        0
    }

    let mut all = Vec::<Object>::new();
    // SAFETY: the callback takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
    if let Some(executable) = all.first_mut() {
        executable.path = env::current_exe().unwrap_or_default();
    }
    all
}

impl Object {
    pub(super) fn has_this_crate(&self) -> bool {
        self.addresses.contains(&(loaded_objects as *const () as u64))
    }
}

/// Whether this crate is a part of the executable, as in a Rust program.
pub fn is_in_executable() -> bool {
    loaded_objects().first().is_some_and(Object::has_this_crate)
}
