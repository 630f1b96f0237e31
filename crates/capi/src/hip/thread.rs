//! What HIP keeps for each thread. None of it has a Rust destructor, since registering one takes
//! the dynamic loader's lock, and the host's own destructors may call us after it has run.

use std::cell::{Cell, RefCell};
use std::ffi::c_void;
use std::mem::ManuallyDrop;
use std::sync::{Arc, OnceLock};

use super::code::Code;
use super::entry::Outcome;
use super::launch::Configuration;
use crate::shared::{CONTEXT, devices};
use hipstate_core::process;
use hipstate_core::runtime::{Device, Stream};
use hipstate_core::state::KernelCache;

/// What needs freeing when its thread ends.
#[derive(Default)]
pub(super) struct Owned {
    /// Its own stream on each device.
    pub streams: Vec<Option<Arc<Stream>>>,
    /// A launch's arguments may themselves launch, so these nest.
    pub configurations: Vec<Configuration>,
    /// For each context that it has pushed, the device before and the context's own.
    pub contexts: Vec<(usize, usize)>,
    /// What HCC-era headers have asked about, by device.
    pub kernels: Vec<KernelCache>,
}

thread_local! {
    static DEVICE: Cell<usize> = const { Cell::new(0) };
    static OWNED: ManuallyDrop<RefCell<Option<Owned>>> = const { ManuallyDrop::new(RefCell::new(None)) };
}

#[inline]
pub(super) fn current_device() -> Outcome<&'static Device> {
    Ok(&devices()?[DEVICE.get()])
}

pub(super) fn select(device: &Device) {
    DEVICE.set(device.agent.index());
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
