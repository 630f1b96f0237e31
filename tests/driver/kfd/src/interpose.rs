//! The functions of libc and libdrm through which AMD's thunk reaches the kernel.
//!
//! Calls that are not about the GPU go straight on. Each function has the contract of the one that
//! it replaces; on x86-64 a variadic argument arrives where a declared one would.

use std::ffi::{CStr, CString, c_char, c_int, c_ulong, c_void};
use std::os::unix::ffi::OsStrExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicPtr, AtomicU8, Ordering::Relaxed};
use std::{mem, ptr};

use test_driver::Failure;

use crate::kfd::{self, Kfd};
use crate::os::{Errno, NANOSECONDS_PER_GPU_TICK};

const RENDER_NODE: &[u8] = b"/dev/dri/renderD";
const TOPOLOGY: &[u8] = b"/sys/devices/virtual/kfd/kfd/topology";

/// The minor number of the device that each file descriptor stands for, or 0.
static DEVICES: [AtomicU8; 1 << 16] = [const { AtomicU8::new(0) }; 1 << 16];
const KFD_MINOR: u8 = 1;
const FIRST_RENDER_MINOR: u8 = 128;

static REAL_FOPEN: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
static REAL_OPENDIR: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

#[used]
#[unsafe(link_section = ".fini_array")]
static END: extern "C" fn() = kfd::report;

/// `dlsym` takes the loader's lock, so it is called before the program has threads.
extern "C" fn start() {
    real(&REAL_FOPEN, c"fopen");
    real(&REAL_OPENDIR, c"opendir");
}

fn real(cache: &AtomicPtr<c_void>, name: &CStr) -> *mut c_void {
    if cache.load(Relaxed).is_null() {
        // SAFETY: the name is a C string.
        cache.store(unsafe { libc::dlsym(libc::RTLD_NEXT, name.as_ptr()) }, Relaxed);
    }
    cache.load(Relaxed)
}

fn is_device(descriptor: c_int) -> bool {
    DEVICES.get(descriptor as usize).is_some_and(|device| device.load(Relaxed) != 0)
}

fn open_device(minor: u8) -> c_int {
    // SAFETY: the name is a C string.
    let descriptor = unsafe { libc::memfd_create(c"simulated-kfd".as_ptr(), libc::MFD_CLOEXEC) };
    if descriptor >= 0 {
        DEVICES[descriptor as usize].store(minor, Relaxed);
    }
    descriptor
}

fn fail(error: Errno) -> c_int {
    // SAFETY: this thread's `errno`.
    unsafe { *libc::__errno_location() = error };
    -1
}

/// The bytes of a path that may be null.
unsafe fn bytes<'a>(path: *const c_char) -> &'a [u8] {
    // SAFETY: the caller's path is a C string.
    if path.is_null() { b"" } else { unsafe { CStr::from_ptr(path) }.to_bytes() }
}

fn redirected(path: &[u8]) -> Option<CString> {
    let rest = path.strip_prefix(TOPOLOGY)?;
    CString::new([Kfd::get().settings.topology.as_os_str().as_bytes(), rest].concat()).ok()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn fopen(path: *const c_char, mode: *const c_char) -> *mut c_void {
    type Function = unsafe extern "C" fn(*const c_char, *const c_char) -> *mut c_void;
    // SAFETY: libc's function has this type, and gets the caller's arguments or another path.
    unsafe {
        let other = redirected(bytes(path));
        let function = mem::transmute::<*mut c_void, Function>(real(&REAL_FOPEN, c"fopen"));
        function(other.as_ref().map_or(path, |other| other.as_ptr()), mode)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut c_void {
    type Function = unsafe extern "C" fn(*const c_char) -> *mut c_void;
    // SAFETY: as in `fopen`.
    unsafe {
        let other = redirected(bytes(path));
        let function = mem::transmute::<*mut c_void, Function>(real(&REAL_OPENDIR, c"opendir"));
        function(other.as_ref().map_or(path, |other| other.as_ptr()))
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    let fails = |failure| Kfd::get().settings.failures.contains(&failure);
    // SAFETY: the caller's path.
    match unsafe { bytes(path) } {
        b"/dev/kfd" if fails(Failure::NoDevice) => fail(libc::ENOENT),
        b"/dev/kfd" if fails(Failure::NoPermission) => fail(libc::EACCES),
        b"/dev/kfd" => open_device(KFD_MINOR),
        path if path.starts_with(RENDER_NODE) => {
            let minor = String::from_utf8_lossy(&path[RENDER_NODE.len()..]).parse();
            minor.map_or_else(|_| fail(libc::ENOENT), open_device)
        }
        // SAFETY: the caller's arguments.
        _ => unsafe { libc::syscall(libc::SYS_openat, libc::AT_FDCWD, path, flags, mode) as c_int },
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: the caller's arguments.
    unsafe { open(path, flags, mode) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn close(descriptor: c_int) -> c_int {
    if is_device(descriptor) {
        DEVICES[descriptor as usize].store(0, Relaxed);
    }
    // SAFETY: the caller's argument.
    unsafe { libc::syscall(libc::SYS_close, descriptor) as c_int }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn mmap(
    place: *mut c_void,
    len: usize,
    protection: c_int,
    flags: c_int,
    descriptor: c_int,
    offset: u64,
) -> *mut c_void {
    let plain = |flags: c_int, descriptor: c_int, offset: u64| {
        // SAFETY: the caller's place and length.
        unsafe { libc::syscall(libc::SYS_mmap, place, len, protection, flags, descriptor, offset) }
    };
    if !is_device(descriptor) {
        return plain(flags, descriptor, offset) as _;
    }
    if protection == libc::PROT_NONE {
        let anonymous = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        return plain(flags & libc::MAP_FIXED | anonymous, -1, 0) as _;
    }
    let place = if flags & libc::MAP_FIXED == 0 { ptr::null_mut() } else { place };
    // SAFETY: the caller asked for a mapping there.
    unsafe { Kfd::get().map_for_host(offset, place, len) }.unwrap_or_else(|error| {
        fail(error);
        libc::MAP_FAILED
    })
}

#[unsafe(no_mangle)]
unsafe extern "C" fn ioctl(descriptor: c_int, request: c_ulong, argument: *mut c_void) -> c_int {
    // SAFETY: the caller's arguments. The size in a request differs between thunks; its number does not.
    unsafe {
        if !is_device(descriptor) {
            return libc::syscall(libc::SYS_ioctl, descriptor, request, argument) as c_int;
        }
        crate::ioctl::answer(Kfd::get(), request as u8, argument).map_or_else(fail, |()| 0)
    }
}

#[unsafe(no_mangle)]
extern "C" fn drmOpenRender(minor: c_int) -> c_int {
    open_device(minor as u8)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn drmClose(descriptor: c_int) -> c_int {
    // SAFETY: the caller's argument.
    unsafe { close(descriptor) }
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_initialize(
    descriptor: c_int,
    major: &mut u32,
    minor: &mut u32,
    device: &mut usize,
) -> c_int {
    let gpu = DEVICES[descriptor as usize].load(Relaxed).saturating_sub(FIRST_RENDER_MINOR);
    (*major, *minor, *device) = (3, 57, usize::from(gpu) + 1);
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_deinitialize(_device: usize) -> c_int {
    0
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_device_get_fd(device: usize) -> c_int {
    static OPENED: [OnceLock<c_int>; 64] = [const { OnceLock::new() }; 64];
    *OPENED[device - 1].get_or_init(|| open_device(FIRST_RENDER_MINOR + device as u8 - 1))
}

#[unsafe(no_mangle)]
extern "C" fn amdgpu_get_marketing_name(_device: usize) -> *const c_char {
    c"Simulated GPU".as_ptr()
}

/// Fills the leading words of `struct amdgpu_gpu_info`.
#[unsafe(no_mangle)]
extern "C" fn amdgpu_query_gpu_info(_device: usize, info: &mut [u32; 19]) -> c_int {
    const EXTERNAL_REVISION: usize = 2;
    const FAMILY: usize = 3;
    const COUNTER_KILOHERTZ: usize = 18;
    *info = [0; 19];
    info[EXTERNAL_REVISION] = 0x3c;
    // It picks the library that lays out images. All GPUs of a machine get that of the first.
    info[FAMILY] = match Kfd::get().gpus.first().map(|gpu| gpu.major) {
        Some(10) => 143,
        Some(11) => 145,
        Some(12) => 152,
        _ => 141,
    };
    info[COUNTER_KILOHERTZ] = (1_000_000 / NANOSECONDS_PER_GPU_TICK) as u32;
    0
}
