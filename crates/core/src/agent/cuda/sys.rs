//! The part of `cuda.h` that the agent uses.
//!
//! The published binding crates look each function up at its first call, which would take the
//! dynamic loader's lock under ours, and panic if it is missing. This table is filled at once.

use std::ffi::{c_char, c_int, c_uint, c_void};
use std::mem::transmute;

use libloading::os::unix::Library;

pub(super) type Status = c_uint;

macro_rules! handles {
    ($($name:ident),*) => {$(
        #[derive(Clone, Copy, Default, PartialEq, Eq)]
        #[repr(transparent)]
        pub(super) struct $name(pub(super) usize);
    )*};
}
handles!(Context, Module, Function, Stream, Event);

/// Each thread's own stream, which waits for the legacy default stream and for no other.
pub(super) const STREAM_PER_THREAD: Stream = Stream(2);

pub(super) const SUCCESS: Status = 0;
pub(super) const INVALID_VALUE: Status = 1;
pub(super) const OUT_OF_MEMORY: Status = 2;
pub(super) const NO_DEVICE: Status = 100;
pub(super) const INVALID_IMAGE: Status = 200;
pub(super) const INVALID_CONTEXT: Status = 201;
pub(super) const NO_BINARY_FOR_GPU: Status = 209;
pub(super) const INVALID_PTX: Status = 218;
pub(super) const JIT_COMPILER_NOT_FOUND: Status = 221;
pub(super) const UNSUPPORTED_PTX_VERSION: Status = 222;
pub(super) const INVALID_SOURCE: Status = 300;
pub(super) const NOT_FOUND: Status = 500;
pub(super) const NOT_READY: Status = 600;
pub(super) const ILLEGAL_ADDRESS: Status = 700;
pub(super) const LAUNCH_OUT_OF_RESOURCES: Status = 701;
pub(super) const LAUNCH_TIMEOUT: Status = 702;
pub(super) const PEER_ACCESS_ALREADY_ENABLED: Status = 704;
pub(super) const ASSERT: Status = 710;
pub(super) const HOST_MEMORY_ALREADY_REGISTERED: Status = 712;
pub(super) const HARDWARE_STACK_ERROR: Status = 714;
pub(super) const MISALIGNED_ADDRESS: Status = 716;
pub(super) const INVALID_ADDRESS_SPACE: Status = 717;
pub(super) const LAUNCH_FAILED: Status = 719;
pub(super) const NOT_SUPPORTED: Status = 801;

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) enum DeviceAttribute {
    MaxThreadsPerBlock = 1,
    WarpSize = 10,
    ClockRate = 13,
    MultiprocessorCount = 16,
    Integrated = 18,
    PciBusId = 33,
    PciDeviceId = 34,
    MemoryClockRate = 36,
    GlobalMemoryBusWidth = 37,
    L2CacheSize = 38,
    MaxThreadsPerMultiprocessor = 39,
    PciDomainId = 50,
    ComputeCapabilityMajor = 75,
    ComputeCapabilityMinor = 76,
    CooperativeLaunch = 95,
    MaxSharedMemoryPerBlockOptin = 97,
    VirtualMemoryManagement = 102,
}

#[derive(Clone, Copy)]
#[repr(C)]
pub(super) enum FunctionAttribute {
    MaxThreadsPerBlock = 0,
    SharedSizeBytes = 1,
    LocalSizeBytes = 3,
    NumRegs = 4,
    MaxDynamicSharedSizeBytes = 8,
}

#[repr(C)]
pub(super) enum JitOption {
    ErrorLogBuffer = 5,
    ErrorLogBufferSizeBytes = 6,
}

#[repr(C)]
pub(super) enum PointerAttribute {
    MemoryType = 2,
    DeviceOrdinal = 9,
    RangeStartAddr = 11,
    RangeSize = 12,
}

pub(super) const MEMORYTYPE_DEVICE: c_uint = 2;
pub(super) const LIMIT_STACK_SIZE: c_uint = 0;
pub(super) const EVENT_DISABLE_TIMING: c_uint = 2;
/// For `cuMemHostAlloc` and `cuMemHostRegister` alike: every GPU's kernels can reach the memory.
pub(super) const HOST_PORTABLE_AND_MAPPED: c_uint = 1 | 2;
pub(super) const HOST_REGISTER_READ_ONLY: c_uint = 8;
pub(super) const LAUNCH_PARAM_END: usize = 0;
pub(super) const LAUNCH_PARAM_BUFFER_POINTER: usize = 1;
pub(super) const LAUNCH_PARAM_BUFFER_SIZE: usize = 2;

pub(super) const LOCATION_DEVICE: c_uint = 1;
pub(super) const ALLOCATION_PINNED: c_uint = 1;
pub(super) const HANDLE_FILE_DESCRIPTOR: c_uint = 1;
pub(super) const IPC_LAZY_PEER_ACCESS: c_uint = 1;

/// `CUipcMemHandle`.
#[repr(C)]
pub(super) struct Handle(pub [u8; 64]);

#[repr(C)]
pub(super) struct Location {
    pub kind: c_uint,
    pub number: c_int,
}

#[repr(C)]
pub(super) struct AllocationProperties {
    pub kind: c_uint,
    pub handle_types: c_uint,
    pub location: Location,
    pub rest: [u64; 2],
}

#[repr(C)]
pub(super) struct AccessDescription {
    pub location: Location,
    pub flags: c_uint,
}

type GetParamInfo = unsafe extern "C" fn(Function, usize, *mut usize, *mut usize) -> Status;

/// A table of functions, and after `+` of what is found in other ways.
macro_rules! functions {
    ($table:ident($library:ident): $($name:ident($($parameter:ty),*);)* $(+ $other:ident: $type:ty = $found:expr;)*) => {
        #[allow(non_snake_case)]
        pub(super) struct $table {
            $(pub(super) $name: unsafe extern "C" fn($($parameter),*) -> Status,)*
            $(pub(super) $other: $type,)*
        }

        impl $table {
            /// # Safety
            ///
            /// The library must be NVIDIA's driver, and never be unloaded.
            pub(super) unsafe fn find($library: &Library) -> Result<Self, libloading::Error> {
                // SAFETY: the types are those of `cuda.h`.
                unsafe {
                    Ok(Self {
                        $($name: transmute::<Symbol, unsafe extern "C" fn($($parameter),*) -> Status>(
                            symbol($library, stringify!($name))?
                        ),)*
                        $($other: $found,)*
                    })
                }
            }
        }
    };
}

/// A function of any type.
type Symbol = unsafe extern "C" fn();

fn symbol(library: &Library, name: &str) -> Result<Symbol, libloading::Error> {
    // SAFETY: it is not called as this type.
    unsafe { library.get(name.as_bytes()).map(|it| *it) }
}

functions! {
    Sharing(library):
    cuMemGetAllocationGranularity(*mut usize, *const AllocationProperties, c_uint);
    cuMemAddressReserve(*mut u64, usize, usize, u64, u64);
    cuMemAddressFree(u64, usize);
    cuMemCreate(*mut u64, usize, *const AllocationProperties, u64);
    cuMemRelease(u64);
    cuMemMap(u64, usize, usize, u64, u64);
    cuMemUnmap(u64, usize);
    cuMemSetAccess(u64, usize, *const AccessDescription, usize);
    cuMemExportToShareableHandle(*mut c_int, u64, c_uint, u64);
    cuMemImportFromShareableHandle(*mut u64, usize, c_uint);
    cuMemGetAddressRange_v2(*mut u64, *mut usize, u64);
    cuIpcGetMemHandle(*mut Handle, u64);
    cuIpcOpenMemHandle_v2(*mut u64, Handle, c_uint);
    cuIpcCloseMemHandle(u64);
}

// All were there in CUDA 11.1, but for `cuFuncGetParamInfo`, which came with 12.4.
functions! {
    Api(library):
    cuInit(c_uint);
    cuDriverGetVersion(*mut c_int);
    cuGetErrorName(Status, *mut *const c_char);
    cuGetErrorString(Status, *mut *const c_char);

    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut u8, c_int, c_int);
    cuDeviceGetUuid(*mut [u8; 16], c_int);
    cuDeviceGetAttribute(*mut c_int, DeviceAttribute, c_int);
    cuDeviceTotalMem_v2(*mut usize, c_int);
    cuDeviceCanAccessPeer(*mut c_int, c_int, c_int);
    cuDevicePrimaryCtxRetain(*mut Context, c_int);

    cuCtxGetCurrent(*mut Context);
    cuCtxSetCurrent(Context);
    cuCtxSetLimit(c_uint, usize);
    cuCtxSynchronize();
    cuCtxEnablePeerAccess(Context, c_uint);
    cuCtxGetStreamPriorityRange(*mut c_int, *mut c_int);

    cuMemAlloc_v2(*mut u64, usize);
    cuMemFree_v2(u64);
    cuMemHostAlloc(*mut u64, usize, c_uint);
    cuMemFreeHost(u64);
    cuMemHostRegister_v2(u64, usize, c_uint);
    cuMemHostUnregister(u64);
    cuMemHostGetDevicePointer_v2(*mut u64, u64, c_uint);
    cuMemcpyAsync(u64, u64, usize, Stream);
    cuMemsetD8Async(u64, u8, usize, Stream);
    cuMemsetD32Async(u64, u32, usize, Stream);
    cuMemsetD2D8Async(u64, usize, u8, usize, usize, Stream);
    cuPointerGetAttributes(c_uint, *const PointerAttribute, *const *mut c_void, u64);

    cuModuleLoadDataEx(*mut Module, *const u8, c_uint, *const JitOption, *mut usize);
    cuModuleUnload(Module);
    cuModuleGetFunction(*mut Function, Module, *const c_char);
    cuModuleGetGlobal_v2(*mut u64, *mut usize, Module, *const c_char);
    cuFuncGetAttribute(*mut c_int, FunctionAttribute, Function);
    cuFuncSetAttribute(Function, FunctionAttribute, c_int);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_int, Function, c_int, usize);

    cuStreamCreateWithPriority(*mut Stream, c_uint, c_int);
    cuStreamDestroy_v2(Stream);
    cuStreamSynchronize(Stream);
    cuStreamWaitEvent(Stream, Event, c_uint);
    cuLaunchKernel(
        Function, u32, u32, u32, u32, u32, u32, u32, Stream, *const *const u8, *const usize
    );
    cuLaunchCooperativeKernel(Function, u32, u32, u32, u32, u32, u32, u32, Stream, *const *const u8);

    cuEventCreate(*mut Event, c_uint);
    cuEventDestroy_v2(Event);
    cuEventRecord(Event, Stream);
    cuEventQuery(Event);
    cuEventSynchronize(Event);
    cuEventElapsedTime(*mut f32, Event, Event);

    + cuFuncGetParamInfo: Option<GetParamInfo> = library.get(b"cuFuncGetParamInfo").ok().map(|it| *it);
    + sharing: Option<Sharing> = Sharing::find(library).ok();
}
