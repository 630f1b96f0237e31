//! Keeps a host that is built with ThreadSanitizer free of reports about hipstate.
//!
//! It sees our calls of `memcpy` and `malloc`, but none of the locks around them. So it is told to
//! ignore our accesses, and that calls into hipstate order each other, as a runtime's locks would.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::sync::OnceLock;
use std::{mem, ptr};

/// A file, a line, and for some an address.
type Annotate = unsafe extern "C" fn(*const c_char, c_int, *const c_void);

/// What to call on the way in, and on the way out.
const NAMES: [[&CStr; 3]; 2] = [
    [c"AnnotateHappensBefore", c"AnnotateIgnoreReadsBegin", c"AnnotateIgnoreWritesBegin"],
    [c"AnnotateIgnoreWritesEnd", c"AnnotateIgnoreReadsEnd", c"AnnotateHappensAfter"],
];

static ANNOTATIONS: OnceLock<[[Annotate; 3]; 2]> = OnceLock::new();

/// In a constructor, since nothing later may call the loader.
#[used]
#[unsafe(link_section = ".init_array")]
static LOOK_UP: extern "C" fn() = look_up;

extern "C" fn look_up() {
    // SAFETY: the name is a C string.
    let find = |name: &CStr| unsafe { libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr()) };
    if find(c"__tsan_init").is_null() {
        // SAFETY: it only clears the error, which the host would take for its own.
        unsafe { libc::dlerror() };
        return;
    }
    let found = NAMES.map(|names| names.map(find));
    if !found.as_flattened().contains(&ptr::null_mut()) {
        // SAFETY: ThreadSanitizer's functions of these names take those arguments, or the first two.
        let cast = |address| unsafe { mem::transmute::<*mut c_void, Annotate>(address) };
        ANNOTATIONS.get_or_init(|| found.map(|addresses| addresses.map(cast)));
    }
}

/// Whether the host is built with it.
pub fn is_present() -> bool {
    ANNOTATIONS.get().is_some()
}

/// Starts code of ours, which `leave` ends.
#[inline]
pub fn enter() {
    ANNOTATIONS.get().inspect(|[entering, _]| annotate(entering));
}

#[inline]
pub fn leave() {
    ANNOTATIONS.get().inspect(|[_, leaving]| annotate(leaving));
}

/// Runs code of ours, which does not unwind.
#[inline]
pub fn unobserved<T>(work: impl FnOnce() -> T) -> T {
    struct Leaving;

    impl Drop for Leaving {
        #[inline]
        fn drop(&mut self) {
            leave();
        }
    }

    enter();
    // A guard lets the result be made where the caller wants it. A copy slows every call.
    let _leaving = Leaving;
    work()
}

#[cold]
fn annotate(functions: &[Annotate]) {
    for function in functions {
        // SAFETY: the file is a C string, and the address only names what threads order on.
        unsafe { function(c"hipstate".as_ptr(), 0, (&raw const ANNOTATIONS).cast()) };
    }
}
