//! What ROCr is asked for, seen through its interface for tools.
//!
//! The kernel driver is not told which pool memory is from, and up to 6.3 ROCr makes all of it
//! executable whatever the flags say.

use std::collections::BTreeMap;
use std::ffi::c_void;
use std::sync::{Mutex, OnceLock};
use std::{mem, ptr};

use hsa_sys::*;
use test_driver::log::{Pool, Record, Request};

use crate::kfd::Kfd;

/// The start of `HsaApiTable`. A table is a version of two words, and then its functions.
#[repr(C)]
struct Tables {
    _version: [usize; 2],
    _core: *mut usize,
    amd: *mut usize,
}

type Allocate = unsafe extern "C" fn(hsa_amd_memory_pool_t, usize, u32, *mut u64) -> hsa_status_t;
type Lock = unsafe extern "C" fn(
    u64,
    usize,
    u64,
    i32,
    hsa_amd_memory_pool_t,
    u32,
    *mut u64,
) -> hsa_status_t;
type Copy = unsafe extern "C" fn(u64, u64, u64, u64, u64, u32, u64, u64) -> hsa_status_t;

struct Real {
    api: Hsa,
    allocate: Allocate,
    lock: Lock,
    copy: Copy,
}

static REAL: OnceLock<Real> = OnceLock::new();
/// The end of each allocation that was asked to be executable, by its start.
static EXECUTABLE: Mutex<BTreeMap<u64, u64>> = Mutex::new(BTreeMap::new());

pub(crate) fn is_executable(address: u64) -> bool {
    EXECUTABLE.lock().unwrap().range(..=address).next_back().is_some_and(|(_, end)| address < *end)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn OnLoad(tables: &Tables) -> bool {
    let lock_slot = if Kfd::get().settings.recent_kernel { 42 } else { 40 };
    // SAFETY: hsa_api_trace.h has functions of these types in these slots, and ROCr is loaded.
    unsafe {
        let swap = |slot: usize, ours: *const ()| tables.amd.add(2 + slot).replace(ours as usize);
        let real = Real {
            api: Hsa::new("libhsa-runtime64.so.1").expect("ROCr"),
            allocate: mem::transmute::<usize, Allocate>(swap(13, allocate as Allocate as _)),
            copy: mem::transmute::<usize, Copy>(swap(15, copy as Copy as _)),
            lock: mem::transmute::<usize, Lock>(swap(lock_slot, lock as Lock as _)),
        };
        // ROCr loads its tools again after it has been shut down.
        let _ = REAL.set(real);
    }
    true
}

fn real() -> &'static Real {
    REAL.get().expect("the tool is loaded")
}

unsafe extern "C" fn allocate(
    pool: hsa_amd_memory_pool_t,
    size: usize,
    flags: u32,
    address: *mut u64,
) -> hsa_status_t {
    // SAFETY: the caller's arguments, and the address that the call gave.
    unsafe {
        let status = (real().allocate)(pool, size, flags, address);
        asked(pool, (status == HSA_STATUS_SUCCESS).then(|| *address), size as u64, flags);
        status
    }
}

unsafe extern "C" fn lock(
    host: u64,
    size: usize,
    agents: u64,
    count: i32,
    pool: hsa_amd_memory_pool_t,
    flags: u32,
    address: *mut u64,
) -> hsa_status_t {
    // SAFETY: as in `allocate`.
    unsafe {
        let status = (real().lock)(host, size, agents, count, pool, flags, address);
        asked(pool, (status == HSA_STATUS_SUCCESS).then(|| *address), size as u64, flags);
        status
    }
}

unsafe extern "C" fn copy(
    to: u64,
    writer: u64,
    from: u64,
    reader: u64,
    size: u64,
    count: u32,
    dependencies: u64,
    completion: u64,
) -> hsa_status_t {
    Kfd::get().log(|| Record::Copy(size));
    // SAFETY: the caller's arguments.
    unsafe { (real().copy)(to, writer, from, reader, size, count, dependencies, completion) }
}

fn asked(pool: hsa_amd_memory_pool_t, address: Option<u64>, size: u64, flags: u32) {
    Kfd::get().log(|| Record::Request(Request { address, size, pool: describe(pool), flags }));
    let Some(address) = address else { return };
    let mut executable = EXECUTABLE.lock().unwrap();
    // What lay here before has been freed.
    executable.retain(|start, end| *end <= address || *start >= address + size);
    if flags & HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG != 0 {
        executable.insert(address, address + size);
    }
}

fn describe(pool: hsa_amd_memory_pool_t) -> Pool {
    unsafe extern "C" fn push<T>(item: T, items: *mut c_void) -> hsa_status_t {
        // SAFETY: it is given a vector of such items.
        unsafe { (*items.cast::<Vec<T>>()).push(item) };
        HSA_STATUS_SUCCESS
    }
    let (api, mut agents) = (&real().api, Vec::<hsa_agent_t>::new());
    let (mut node, mut flags) = (0u32, 0u32);
    // SAFETY: each output has the type that ROCr's headers give for it.
    unsafe {
        api.hsa_iterate_agents(Some(push), ptr::from_mut(&mut agents).cast());
        let owner = agents.into_iter().find(|agent| {
            let mut pools = Vec::<hsa_amd_memory_pool_t>::new();
            api.hsa_amd_agent_iterate_memory_pools(
                *agent,
                Some(push),
                ptr::from_mut(&mut pools).cast(),
            );
            pools.iter().any(|it| it.handle == pool.handle)
        });
        api.hsa_agent_get_info(
            owner.expect("an owner"),
            HSA_AGENT_INFO_NODE,
            (&raw mut node).cast(),
        );
        api.hsa_amd_memory_pool_get_info(
            pool,
            HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS,
            (&raw mut flags).cast(),
        );
    }
    Pool { node, flags }
}
