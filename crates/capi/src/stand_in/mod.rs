//! What answers in place of the parts of ROCm that a machine lacks. The auditor leads here: see
//! `build/audit/stand_in.c` and `paths.c`.

mod library;
mod smi;
mod topology;

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering};

use hipstate_core::error::{Error, contain, say};
use hipstate_format::{Escaped, demangle};

use self::library::{Library, Role};
use crate::argument::{In, Out};

const NOT_INSTALLED: &CStr = c"the library is not installed, and hipstate stands in for it";

/// The process in which a call has failed to compute. A forked child has not inherited the failure.
static FAILED_IN: AtomicU32 = AtomicU32::new(0);
/// The calls that have been named.
static TOLD: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
/// The libraries that compute, of those that have been called.
static MISSED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());

/// Every call of an absent library, with its first four arguments.
#[unsafe(no_mangle)]
extern "C" fn hipstate_private_stand_in(
    first: usize,
    second: Out<u8>,
    third: Out<u8>,
    _fourth: usize,
    name: In<c_char>,
    file: In<c_char>,
) -> isize {
    let [name, file] = [&name, &file].map(|it| it.text().unwrap_or_default().to_string_lossy());
    let answer = || {
        let (library, name) = (Library::of(&file), demangle(&name));
        let name = name.split('(').next().unwrap_or_default();
        if let Some(status) = smi::answer(name, first, &second, &third) {
            return Ok(status);
        }
        if library.computes {
            is_new(&MISSED, library.to_string());
        }
        match library.role_of(name) {
            Role::ReturnsText => return Ok(NOT_INSTALLED.as_ptr() as isize),
            Role::WritesText => second.cast().offer(NOT_INSTALLED.as_ptr()),
            Role::Query => {}
            Role::Compute => {
                FAILED_IN.store(std::process::id(), Ordering::Relaxed);
                if is_new(&TOLD, name.into()) {
                    say(format_args!(
                        "{} computed nothing, since its library is not on this machine. Install \
                         {library}, from ROCm or from your distribution",
                        Escaped(name)
                    ));
                }
            }
        }
        Ok::<_, Error>(library.status)
    };
    contain(answer).unwrap_or(1)
}

/// It never waits, since `fork` may have left the lock held.
fn is_new(set: &Mutex<BTreeSet<String>>, text: String) -> bool {
    set.try_lock().map_or(true, |mut set| set.insert(text))
}

/// Whether the process must not end with status 0. It takes no lock.
pub(super) fn has_failed() -> bool {
    FAILED_IN.load(Ordering::Relaxed) == std::process::id()
}

/// For the end of a process that fails. A test runner may have swallowed what was said before.
pub(super) fn name_missed() {
    if let Some(missed) = MISSED.try_lock().ok().filter(|it| !it.is_empty()) {
        let names = Vec::from_iter(missed.iter().map(String::as_str)).join(", ");
        say(format_args!("note: calls failed since these are not installed: {names}"));
    }
}
