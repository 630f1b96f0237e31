//! Allocating from pools, and locking host memory.

use std::ffi::{c_int, c_ulong, c_void};
use std::ptr;

use hsa_sys::*;

use super::gpu::Gpu;
use super::runtime::{Runtime, call, check, is_in_service};
use crate::agent::{Coherence, HostRange, Memory, MemoryOptions};
use crate::error::Result;

/// Frees or unlocks an address when it is dropped.
struct Release {
    release: unsafe extern "C" fn(*mut c_void) -> hsa_status_t,
    address: usize,
}

impl Drop for Release {
    fn drop(&mut self) {
        if is_in_service() {
            // SAFETY: the address came from the call that `release` undoes.
            unsafe { (self.release)(self.address as *mut c_void) };
        }
    }
}

/// Takes a range off the runtime's list of locks when it is dropped.
struct Listed(&'static Runtime, u64);

impl Drop for Listed {
    fn drop(&mut self) {
        if is_in_service() {
            self.0.locks.lock().remove(&self.1);
        }
    }
}

/// ROCr 5.2.3 refuses every flag. Its memory is all executable, and it has no way to do the rest.
fn with_or_without(flags: u32, mut call: impl FnMut(u32) -> hsa_status_t) -> hsa_status_t {
    match call(flags) {
        HSA_STATUS_ERROR_INVALID_ARGUMENT if flags != 0 => call(0),
        status => status,
    }
}

/// The first node that this thread prefers or is bound to.
fn node_of_numa_policy() -> Option<usize> {
    let (mut mode, mut nodes) = (0 as c_int, [0 as c_ulong; 16]);
    let bits = 8 * size_of_val(&nodes);
    // SAFETY: the mask has room for so many bits.
    let status =
        unsafe { libc::syscall(libc::SYS_get_mempolicy, &mut mode, &mut nodes, bits, 0, 0) };
    let is_named = status == 0 && matches!(mode & 0xff, libc::MPOL_PREFERRED | libc::MPOL_BIND);
    (0..bits).find(|node| is_named && nodes[node / 64] >> (node % 64) & 1 != 0)
}

impl Runtime {
    pub(super) fn allocate(
        &self,
        pool: hsa_amd_memory_pool_t,
        size: usize,
        flags: u32,
    ) -> Result<Memory> {
        let mut address = ptr::null_mut();
        // SAFETY: the pool is one of ROCr's.
        let status = with_or_without(flags, |flags| unsafe {
            self.api.hsa_amd_memory_pool_allocate(pool, size, flags, &mut address)
        });
        check(&self.api, "hsa_amd_memory_pool_allocate", status)
            .map_err(|cause| cause.context(format_args!("cannot allocate {size} bytes")))?;
        let free =
            Release { release: self.api.hsa_amd_memory_pool_free, address: address as usize };
        Ok(Memory::new(address as u64, size, free))
    }

    pub(super) fn allocate_on(
        &self,
        gpu: &Gpu,
        size: usize,
        options: MemoryOptions,
    ) -> Result<Memory> {
        let (mut coherence, mut flags) = (options.coherence.unwrap_or(Coherence::Coarse), 0);
        if let (Coherence::Uncached, (12, minor, _)) = (coherence, gpu.version) {
            flags |= HSA_AMD_MEMORY_POOL_UNCACHED_FLAG;
            // These have no pool for it.
            if minor == 0 {
                coherence = Coherence::Coarse;
            }
        }
        let allocate = |flags| self.allocate(gpu.pools.get(coherence), size, flags);
        if !options.is_contiguous {
            return allocate(flags);
        }
        // The driver only does its best at that, and before version 1.16 refuses to try.
        allocate(flags | HSA_AMD_MEMORY_POOL_CONTIGUOUS_FLAG).or_else(|_| allocate(flags))
    }

    /// Host memory near `gpu` that every GPU reaches.
    pub(super) fn allocate_host(
        &self,
        gpu: &Gpu,
        size: usize,
        options: MemoryOptions,
    ) -> Result<Memory> {
        let named = options.follows_numa_policy.then(node_of_numa_policy).flatten();
        let cpu = named.and_then(|node| self.cpus.get(node)).filter(|cpu| cpu.fine.is_some());
        let pool = cpu.unwrap_or(&gpu.host).get(options.coherence.unwrap_or(Coherence::Fine));
        let memory = self.allocate(pool, size, 0)?;
        self.allow(&memory, &self.gpu_handles())?;
        Ok(memory)
    }

    /// Replaces the set of agents that may touch `memory`.
    pub(super) fn allow(&self, memory: &Memory, agents: &[hsa_agent_t]) -> Result<()> {
        let (count, address) = (agents.len() as u32, memory.address.get() as *const c_void);
        // SAFETY: the memory came from a pool.
        unsafe {
            call!(
                &self.api,
                hsa_amd_agents_allow_access(count, agents.as_ptr(), ptr::null(), address)
            )
        }
    }

    /// # Safety
    ///
    /// As for `Backend::pin`.
    pub(super) unsafe fn lock(
        &'static self,
        gpu: &Gpu,
        range: HostRange,
        options: MemoryOptions,
    ) -> Result<Memory> {
        let (host, size) = (range.address as *mut c_void, range.size);
        let pool = gpu.host.get(options.coherence.unwrap_or(Coherence::Fine));
        let flags = if options.is_io { HSA_AMD_MEMORY_POOL_UNCACHED_FLAG } else { 0 };
        let (all, mut address) = (ptr::null_mut(), ptr::null_mut());
        // SAFETY: ROCr checks the range. With no agents named, it means all.
        let status = with_or_without(flags, |flags| unsafe {
            self.api.hsa_amd_memory_lock_to_pool(host, size, all, 0, pool, flags, &mut address)
        });
        check(&self.api, "hsa_amd_memory_lock_to_pool", status)
            .map_err(|cause| cause.context(format_args!("cannot lock {size} bytes at {host:p}")))?;
        let unlock = Release { release: self.api.hsa_amd_memory_unlock, address: range.address };
        self.locks.lock().insert(host as u64, (address as u64, size));
        Ok(Memory::new(address as u64, size, (Listed(self, host as u64), unlock)))
    }

    /// Where GPUs see a range of the host's, if it has been locked. Where the driver has shared
    /// virtual memory, ROCr keeps no record of that.
    pub(super) fn locked(&self, address: u64, size: usize) -> Option<u64> {
        let (&start, &(device, length)) = self.locks.lock().range(..=address).next_back()?;
        let offset = address - start;
        (offset.checked_add(size as u64)? <= length as u64).then(|| device + offset)
    }

    /// The driver locks only pages that can be written. Constants do not change, so kernels get a
    /// copy of those.
    ///
    /// # Safety
    ///
    /// The range must be readable.
    pub(super) unsafe fn snapshot(&self, gpu: &Gpu, range: HostRange) -> Result<Memory> {
        let memory = self.allocate_host(gpu, range.size, MemoryOptions::default())?;
        let (from, to) = (range.address as *const u8, memory.address.get() as *mut u8);
        // SAFETY: the caller's promise, and new host memory of that size.
        unsafe { ptr::copy_nonoverlapping(from, to, range.size) };
        Ok(memory)
    }
}
