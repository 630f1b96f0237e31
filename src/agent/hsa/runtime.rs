//! ROCr itself: opened once, never shut down, and asked what the machine has.

use std::env;
use std::ffi::{CStr, OsString, c_void};
use std::mem::MaybeUninit;
use std::path::Path;
use std::ptr;
use std::sync::OnceLock;

use hsa_sys::*;

use super::HsaAgent;
use super::gpu::Gpu;
use crate::agent::Backend;
use crate::error::{Error, ErrorKind, Result, error, say};

const SONAME: &str = "libhsa-runtime64.so.1";

/// Calls a function of ROCr, and turns its status into a result.
macro_rules! call {
    ($api:expr, $function:ident($($argument:expr),* $(,)?)) => {
        $crate::agent::hsa::runtime::check($api, stringify!($function), $api.$function($($argument),*))
    };
}
pub(super) use call;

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
    pub(super) loader: hsa_ven_amd_loader_1_00_pfn_t,
    pub(super) gpus: Vec<Gpu>,
    pub(super) host: HostPools,
    pub(super) ticks_per_second: u64,
}

/// The host's memory, as ROCr hands it out.
pub(super) struct HostPools {
    pub(super) fine_grained: hsa_amd_memory_pool_t,
    pub(super) kernargs: hsa_amd_memory_pool_t,
}

/// The first memory fault. The driver then stops all of the process's queues for good.
pub(super) static MEMORY_FAULT: OnceLock<Error> = OnceLock::new();

impl Runtime {
    /// Fails if there is no ROCr, or no GPU for it. Takes the dynamic loader's lock, so threads
    /// that race each open it, and the first to finish is published.
    pub(crate) fn open() -> Result<&'static Self> {
        static OPEN: OnceLock<Runtime> = OnceLock::new();
        if let Some(runtime) = OPEN.get() {
            return Ok(runtime);
        }
        let runtime = Self::start(load()?).map_err(|cause| {
            error!(NoAgent, "AMD's HSA runtime finds no GPU that it can use ({cause})")
        })?;
        Ok(OPEN.get_or_init(|| {
            // Without a handler ROCr aborts the process.
            // SAFETY: the handler takes no data.
            unsafe {
                runtime.api.hsa_amd_register_system_event_handler(Some(on_event), ptr::null_mut())
            };
            runtime
        }))
    }

    fn start(api: Hsa) -> Result<Self> {
        // SAFETY: each output has the type that hsa.h gives for it.
        unsafe {
            call!(&api, hsa_init())?;
            let agents = collect(|visit, to| call!(&api, hsa_iterate_agents(visit, to)))?;
            let (mut gpus, mut host_pools) = (Vec::new(), Vec::new());
            for agent in agents {
                match output(|to| {
                    call!(&api, hsa_agent_get_info(agent, HSA_AGENT_INFO_DEVICE, to))
                })? {
                    HSA_DEVICE_TYPE_CPU => host_pools.extend(super::memory::pools(&api, agent)?),
                    HSA_DEVICE_TYPE_GPU => match Gpu::new(&api, agent) {
                        Ok(gpu) => gpus.push(gpu),
                        Err(cause) => say(format_args!("leaving a GPU out: {cause}")),
                    },
                    _ => {}
                }
            }
            if gpus.is_empty() {
                return Err(error!(NoAgent, "it lists none"));
            }
            let host = HostPools::choose(&host_pools)?;
            let (extension, size) =
                (HSA_EXTENSION_AMD_LOADER as u16, size_of::<hsa_ven_amd_loader_1_00_pfn_t>());
            let loader = output(|to| {
                call!(&api, hsa_system_get_major_extension_table(extension, 1, size, to))
            })?;
            let ticks_per_second = output(|to| {
                call!(&api, hsa_system_get_info(HSA_SYSTEM_INFO_TIMESTAMP_FREQUENCY, to))
            })?;
            Ok(Self { api, loader, gpus, host, ticks_per_second })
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
fn load() -> Result<Hsa> {
    use libloading::os::unix::{Library, RTLD_LAZY};

    let rocm = env::var_os("ROCM_PATH").unwrap_or_else(|| OsString::from("/opt/rocm"));
    // SAFETY: a library of this name is ROCr, with the functions that the bindings declare.
    unsafe {
        let open = |path: &Path| Library::open(Some(path), RTLD_LAZY | libc::RTLD_NODELETE);
        let library = open(Path::new(SONAME))
            .or_else(|cause| open(&Path::new(&rocm).join("lib").join(SONAME)).map_err(|_| cause))
            .map_err(|cause| error!(NoAgent, "AMD's HSA runtime is not installed ({cause})"))?;
        Hsa::from_library(library)
            .map_err(|cause| error!(NoAgent, "AMD's HSA runtime is too old ({cause})"))
    }
}

unsafe extern "C" fn on_event(event: *const hsa_amd_event_t, _: *mut c_void) -> hsa_status_t {
    // SAFETY: ROCr passes a valid event, whose type says which member it holds.
    let fault = unsafe {
        if (*event).event_type != HSA_AMD_GPU_MEMORY_FAULT_EVENT {
            return HSA_STATUS_ERROR;
        }
        (*event).__bindgen_anon_1.memory_fault
    };
    let read_only = fault.fault_reason_mask & HSA_AMD_MEMORY_FAULT_READ_ONLY as u32 != 0;
    let what = if read_only { "wrote to read-only memory" } else { "touched invalid memory" };
    let page = fault.virtual_address;
    let _ = MEMORY_FAULT.set(error!(BadAddress, "a kernel {what} in the page at {page:#x}"));
    HSA_STATUS_SUCCESS
}
