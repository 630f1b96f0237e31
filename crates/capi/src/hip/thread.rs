//! What HIP keeps for each thread. None of it has a Rust destructor, since registering one takes
//! the dynamic loader's lock, and the host's own destructors may call us after it has run.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::{Arc, OnceLock};

use super::code::Code;
use super::entry::Outcome;
use crate::argument::Dim3;
use crate::shared::{CONTEXT, devices};
use hipstate_core::process;
use hipstate_core::runtime::{Device, Stream};
use hipstate_core::state::KernelCache;

/// What `<<<...>>>` says.
#[derive(Clone, Copy)]
pub(super) struct Configuration {
    pub grid: Dim3,
    pub block: Dim3,
    pub shared_memory: usize,
    pub stream: u64,
}

/// All that common calls need, in one place, since finding each thread-local takes a call.
pub(super) struct Local {
    pub device: Cell<usize>,
    pub last_call: Cell<Code>,
    pub last_failure: Cell<Code>,
    /// The latest configuration, which lies above those that the thread owns.
    pub top: Cell<Option<Configuration>>,
    /// Whether one was popped since the last launch.
    pub is_popped: Cell<bool>,
}

/// What needs freeing when its thread ends.
#[derive(Default)]
pub(super) struct Owned {
    /// Its own stream on each device.
    pub streams: Vec<Option<Arc<Stream>>>,
    /// Those that nest or are given arguments, each with these.
    pub configurations: Vec<(Configuration, Vec<u8>)>,
    /// For each context that it has pushed, the device before and the context's own.
    pub contexts: Vec<(usize, usize)>,
    /// What HCC-era headers have asked about, by device.
    pub kernels: Vec<KernelCache>,
}

thread_local! {
    static LOCAL: Local = const {
        Local {
            device: Cell::new(0),
            last_call: Cell::new(Code::Success),
            last_failure: Cell::new(Code::Success),
            top: Cell::new(None),
            is_popped: Cell::new(false),
        }
    };
    static OWNED: ManuallyDrop<RefCell<Option<Owned>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

#[inline(always)]
pub(super) fn local() -> &'static Local {
    // SAFETY: it has no destructor, so it lasts as long as its thread, and a reference to cells
    // cannot leave that.
    unsafe { &*LOCAL.with(std::ptr::from_ref) }
}

#[inline]
pub(super) fn current_device() -> Outcome<&'static Device> {
    Ok(&devices()?[local().device.get()])
}

pub(super) fn select(device: &Device) {
    local().device.set(device.agent.index());
}

/// The device of this number.
pub(super) fn device(number: i32) -> Outcome<&'static Device> {
    let devices = devices()?;
    let found = usize::try_from(number).ok().and_then(|index| devices.get(index));
    Ok(found.ok_or(Code::InvalidDevice)?)
}

/// `body` must not call the host's code.
#[inline]
pub(super) fn with_owned<T>(body: impl FnOnce(&mut Owned) -> T) -> T {
    OWNED.with(|owned| body(owned.borrow_mut().get_or_insert_with(adopt)))
}

#[cold]
fn adopt() -> Owned {
    static KEY: OnceLock<Option<libc::pthread_key_t>> = OnceLock::new();

    extern "C" fn at_thread_exit(_: *mut c_void) {
        let owned = ManuallyDrop::new(OWNED.with(|owned| owned.take()));
        if !process::is_forked() {
            let streams = ManuallyDrop::into_inner(owned).unwrap_or_default().streams;
            let failures = streams.iter().flatten().filter_map(|stream| stream.close().err());
            failures.for_each(|error| CONTEXT.report_unheard(error));
        }
    }

    let create = || {
        let mut key = 0;
        // SAFETY: the library is never unloaded, so the destructor stays.
        (unsafe { libc::pthread_key_create(&mut key, Some(at_thread_exit)) } == 0).then_some(key)
    };
    if let Some(key) = *KEY.get_or_init(create) {
        // SAFETY: the key is ours. Any value but null makes its destructor run.
        unsafe { libc::pthread_setspecific(key, std::ptr::dangling()) };
    }
    Owned::default()
}
