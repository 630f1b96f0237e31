//! ROCr itself: opened once, never shut down, and asked what the machine has.

use std::collections::BTreeMap;
use std::ffi::{CStr, OsString, c_void};
use std::fs::File;
use std::mem::MaybeUninit;
use std::path::Path;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, io, ptr};

use hsa_sys::*;

use super::gpu::Gpu;
use super::health::Health;
use super::pools::Pools;
use super::views::Views;
use super::{HsaAgent, health, loader_lock};
use crate::agent::{Backend, visible};
use crate::error::{Error, ErrorKind, Result, error, say};
use crate::process;
use crate::sync::Lock;

const SONAME: &str = "libhsa-runtime64.so.1";
const DEVICE: &str = "/dev/kfd";

/// Calls a function of ROCr, and turns its status into a result.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::agent::hsa::runtime::check($api, stringify!($function), $api.$function($($argument),*))
    };
}
pub(super) use call;

/// The same for a function that this release of ROCr may lack.
macro_rules! call_optional {
    ($runtime:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $runtime.optional.$function.ok_or_else(|| $crate::agent::hsa::runtime::lacks(stringify!($function))).and_then(|function| {
            $crate::agent::hsa::runtime::check(&$runtime.api, stringify!($function), function($($argument),*))
        })
    };
}
pub(super) use call_optional;

pub(super) fn lacks(function: &str) -> Error {
    error!(Unsupported, "this release of AMD's HSA runtime has no {function}")
}

pub(super) fn check(api: &Hsa, function: &str, status: hsa_status_t) -> Result<()> {
    if status == HSA_STATUS_SUCCESS { Ok(()) } else { Err(failure(api, status).context(function)) }
}

pub(super) fn failure(api: &Hsa, status: hsa_status_t) -> Error {
    let kind = match status {
        HSA_STATUS_ERROR_OUT_OF_RESOURCES | HSA_STATUS_ERROR_INVALID_ALLOCATION => {
            ErrorKind::OutOfMemory
        }
        _ => ErrorKind::Runtime,
    };
    let mut text = ptr::null();
    // SAFETY: on success the text is a static C string.
    let text = unsafe {
        (api.hsa_status_string(status, &mut text) == HSA_STATUS_SUCCESS)
            .then(|| CStr::from_ptr(text).to_string_lossy())
    };
    Error::new(kind, format_args!("{}", text.unwrap_or_else(|| format!("{status:#x}").into())))
}

/// Gets a value that a call writes through a pointer.
///
/// # Safety
///
/// Zeros must be a valid `T`, and the call must write a `T` at most.
pub(super) unsafe fn output<T>(call: impl FnOnce(*mut c_void) -> Result<()>) -> Result<T> {
    let mut value = MaybeUninit::<T>::zeroed();
    call(value.as_mut_ptr().cast())?;
    // SAFETY: the caller's promise.
    Ok(unsafe { value.assume_init() })
}

type Visitor<T> = Option<unsafe extern "C" fn(T, *mut c_void) -> hsa_status_t>;

/// Gathers what one of ROCr's iterating calls visits.
pub(super) fn collect<T>(
    iterate: impl FnOnce(Visitor<T>, *mut c_void) -> Result<()>,
) -> Result<Vec<T>> {
    unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> hsa_status_t {
        // SAFETY: `collect` passes its vector.
        unsafe { (*items.cast::<Vec<T>>()).push(item) };
        HSA_STATUS_SUCCESS
    }
    let mut items = Vec::new();
    iterate(Some(push::<T>), (&raw mut items).cast())?;
    Ok(items)
}

pub(crate) struct Runtime {
    pub(super) api: Hsa,
    pub(super) optional: Optional,
    pub(super) loader: hsa_ven_amd_loader_1_00_pfn_t,
    /// In the order of their NUMA nodes.
    pub(super) cpus: Vec<Pools>,
    pub(super) gpus: Vec<Gpu>,
    pub(super) ticks_per_second: u64,
    /// Where GPUs see each locked range, and its size, by the host's address.
    pub(super) locks: Lock<BTreeMap<u64, (u64, usize)>>,
    pub(super) views: Views,
}

static OPEN: OnceLock<Runtime> = OnceLock::new();
static EXITING: AtomicBool = AtomicBool::new(false);

/// False once `exit` has reached ROCr's static destructors, after which many of its calls abort.
/// False in a forked child too, which owns nothing that it could give back.
pub(super) fn is_in_service() -> bool {
    !EXITING.load(Ordering::Relaxed) && !process::is_forked()
}

static EXIT_BEGAN: AtomicBool = AtomicBool::new(false);

/// Libraries are finalised in no set order, so from here on ROCr's tables may be gone.
pub(super) fn exit_began() -> bool {
    EXIT_BEGAN.load(Ordering::Relaxed)
}

extern "C" fn on_exit_begin() {
    EXIT_BEGAN.store(true, Ordering::Relaxed);
}

extern "C" fn on_exit() {
    EXITING.store(true, Ordering::Relaxed);
    health::stop(error!(Runtime, "the process is exiting, and AMD's HSA runtime is gone"));
}

impl Runtime {
    /// Whether the machine has the driver that ROCr needs.
    pub(crate) fn has_driver() -> bool {
        Path::new(DEVICE).exists()
    }

    /// Maps ROCr without starting it. Static objects are destroyed in the reverse order of their
    /// making, so only those that are made after this can use a GPU in their destructors.
    pub(crate) fn preload() {
        // If it fails, so will `open`, which has someone to tell.
        let _ = load();
    }

    /// Fails if there is no ROCr, or no GPU for it. Takes the dynamic loader's lock.
    pub(crate) fn open() -> Result<&'static Self> {
        if let Some(runtime) = OPEN.get() {
            return Ok(runtime);
        }
        let (api, optional) = load()?;
        Health::default().check()?;
        // SAFETY: it may be called any number of times.
        loader_lock::holding(|| unsafe { call!(&api, hsa_init()) }).map_err(explain_absence)?;
        let shut_down = api.hsa_shut_down;
        let runtime = Self::start(api, optional).map_err(|cause| {
            // SAFETY: it undoes the call above, and nothing of ROCr's is held.
            loader_lock::holding(|| unsafe { shut_down() });
            explain_absence(cause)
        })?;
        // Threads that race each get this far, and the first is published.
        Ok(OPEN.get_or_init(|| {
            // SAFETY: the handlers take no data. Without the first, ROCr aborts on a fault.
            unsafe {
                let handler = Some(health::on_system_event as _);
                runtime.api.hsa_amd_register_system_event_handler(handler, ptr::null_mut());
                libc::atexit(on_exit_begin);
            }
            runtime
        }))
    }

    /// For ROCr's callbacks.
    pub(super) fn get() -> Option<&'static Self> {
        OPEN.get()
    }

    fn start(api: Hsa, optional: Optional) -> Result<Self> {
        // SAFETY: each output has the type that hsa.h gives for it.
        unsafe {
            let agents = collect(|visit, to| call!(&api, hsa_iterate_agents(visit, to)))?;
            let (mut cpus, mut gpus) = (Vec::new(), Vec::new());
            for agent in agents {
                match output(|to| {
                    call!(&api, hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, to))
                })? {
                    HSA_DEVICE_TYPE_CPU => cpus.push(Pools::of(&api, agent)?),
                    HSA_DEVICE_TYPE_GPU => gpus.push(agent),
                    _ => {}
                }
            }
            let complain = |cause| say(format_args!("leaving a GPU out: {cause}"));
            let mut usable = Vec::new();
            for agent in gpus {
                usable.push(Gpu::new(&api, agent, &cpus).map_err(complain).ok());
            }
            let gpus = visible::choose(visible::OF_HIP, usable, |gpu| &gpu.properties)?;
            if gpus.is_empty() {
                return Err(error!(NoAgent, "it lists none"));
            }
            let (extension, size) =
                (HSA_EXTENSION_AMD_LOADER as u16, size_of::<hsa_ven_amd_loader_1_00_pfn_t>());
            let loader = output(|to| {
                call!(&api, hsa_system_get_major_extension_table(extension, 1, size, to))
            })?;
            let ticks_per_second = output(|to| {
                call!(&api, hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, to))
            })?;
            let (locks, views) = Default::default();
            Ok(Self { api, optional, loader, cpus, gpus, ticks_per_second, locks, views })
        }
    }

    pub(crate) fn agents(&'static self) -> impl Iterator<Item = Box<dyn Backend>> {
        self.gpus.iter().map(move |gpu| Box::new(HsaAgent::new(self, gpu)) as _)
    }

    pub(super) fn gpu_handles(&self) -> Vec<hsa_agent_t> {
        self.gpus.iter().map(|gpu| gpu.handle).collect()
    }
}

/// Looks where the dynamic loader does, then in ROCm's own folder.
fn load() -> Result<(Hsa, Optional)> {
    use libloading::os::unix::{Library, RTLD_NOW};

    let rocm = env::var_os("ROCM_PATH").unwrap_or_else(|| OsString::from("/opt/rocm"));
    // SAFETY: a library of this name is ROCr, with the functions that the bindings declare.
    unsafe {
        let open = |path: &Path| Library::open(Some(path), RTLD_NOW | libc::RTLD_NODELETE);
        let library = match open(Path::new(SONAME)) {
            // Under `hipstate run` the name may be that of an empty stand-in.
            Ok(library) if library.get::<usize>(b"hsa_init").is_ok() => Ok(library),
            first => open(&Path::new(&rocm).join("lib").join(SONAME))
                .map_err(|cause| first.err().unwrap_or(cause)),
        };
        let library = library
            .map_err(|cause| error!(NoAgent, "AMD's HSA runtime is not installed ({cause})"))?;
        // Registered after ROCr's destructors, so it runs before them.
        static IS_WATCHED: AtomicBool = AtomicBool::new(false);
        if !IS_WATCHED.swap(true, Ordering::Relaxed) {
            libc::atexit(on_exit);
        }
        let optional = Optional::from_library(&library);
        Hsa::from_library(library)
            .map(|api| (api, optional))
            .map_err(|cause| error!(NoAgent, "AMD's HSA runtime is too old ({cause})"))
    }
}

/// ROCr calls every failure to start "out of resources". Most often it is the driver's device.
fn explain_absence(cause: Error) -> Error {
    let cause = match File::options().read(true).write(true).open(DEVICE) {
        Err(cause) if cause.kind() == io::ErrorKind::PermissionDenied => {
            format!("{DEVICE}: {cause}; join the group that owns it, usually `render`")
        }
        Err(cause) => format!("{DEVICE}: {cause}"),
        Ok(_) => cause.to_string(),
    };
    error!(NoAgent, "AMD's HSA runtime finds no GPU that it can use ({cause})")
}
