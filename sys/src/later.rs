//! What `bindings.rs` lacks: what releases after 5.2.3 added, and what a program may do without.

use std::ffi::c_int;

use libloading::os::unix::Library;

use crate::{hsa_agent_t, hsa_amd_memory_pool_t, hsa_queue_t, hsa_status_t};

pub const HSA_STATUS_CU_MASK_REDUCED: hsa_status_t = 44;

pub const HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED: u32 = 0x205;

pub const HSA_AMD_AGENT_INFO_MEMORY_AVAIL: u32 = 0xa015;
pub const HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY: u32 = 0xa016;
pub const HSA_AMD_AGENT_INFO_NUM_XCC: u32 = 0xa111;
pub const HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES: u32 = 0xa114;
pub const HSA_AMD_AGENT_INFO_HAS_EXPERT_SCHED_MODE: u32 = 0xa11b;
pub const HSA_AMD_AGENT_INFO_HOST_ALLOC_DMABUF_SUPPORTED: u32 = 0xa124;
pub const HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU: u64 = 1;

pub const HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED: u32 = 8;

pub const HSA_AMD_MEMORY_POOL_CONTIGUOUS_FLAG: u32 = 2;
pub const HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG: u32 = 4;
pub const HSA_AMD_MEMORY_POOL_UNCACHED_FLAG: u32 = 8;

pub const HSA_AMD_LINK_INFO_TYPE_XGMI: u32 = 4;

/// The addresses of the registers that flush memory and that flush registers.
pub type hsa_amd_hdp_flush_t = [usize; 2];

#[repr(C)]
#[derive(Clone, Copy, Debug, Default)]
pub struct hsa_amd_memory_pool_link_info_t {
    pub min_latency: u32,
    pub max_latency: u32,
    pub min_bandwidth: u32,
    pub max_bandwidth: u32,
    pub atomic_support_32bit: bool,
    pub atomic_support_64bit: bool,
    pub coherent_support: bool,
    pub link_type: u32,
    pub numa_distance: u32,
}

pub const MEMORY_TYPE_PINNED: u32 = 1;

pub const HSA_ACCESS_PERMISSION_NONE: u32 = 0;
pub const HSA_ACCESS_PERMISSION_RO: u32 = 1;
pub const HSA_ACCESS_PERMISSION_RW: u32 = 3;

pub type hsa_amd_ipc_memory_t = [u32; 8];
pub type hsa_amd_vmem_alloc_handle_t = u64;

#[repr(C)]
pub struct hsa_amd_memory_access_desc_t {
    pub permissions: u32,
    pub agent_handle: hsa_agent_t,
}

macro_rules! optional {
    ($($name:ident($($argument:ty),*);)+) => {
        /// Functions that a release may lack. Addresses are given as numbers.
        pub struct Optional {
            $(pub $name: Option<unsafe extern "C" fn($($argument),*) -> hsa_status_t>,)+
        }

        impl Optional {
            /// # Safety
            ///
            /// The library must be ROCr, and stay loaded.
            pub unsafe fn from_library(library: &Library) -> Self {
                // SAFETY: these are the types that hsa_ext_amd.h gives.
                unsafe { Self { $($name: library.get(stringify!($name).as_bytes()).ok().map(|it| *it),)+ } }
            }
        }
    };
}

optional! {
    hsa_amd_queue_cu_set_mask(*const hsa_queue_t, u32, *const u32);
    hsa_amd_ipc_memory_create(u64, usize, *mut hsa_amd_ipc_memory_t);
    hsa_amd_ipc_memory_attach(*const hsa_amd_ipc_memory_t, usize, u32, *const hsa_agent_t, *mut u64);
    hsa_amd_ipc_memory_detach(u64);
    hsa_amd_vmem_address_reserve(*mut u64, usize, u64, u64);
    hsa_amd_vmem_address_free(u64, usize);
    hsa_amd_vmem_handle_create(hsa_amd_memory_pool_t, usize, u32, u64, *mut hsa_amd_vmem_alloc_handle_t);
    hsa_amd_vmem_handle_release(hsa_amd_vmem_alloc_handle_t);
    hsa_amd_vmem_map(u64, usize, usize, hsa_amd_vmem_alloc_handle_t, u64);
    hsa_amd_vmem_unmap(u64, usize);
    hsa_amd_vmem_set_access(u64, usize, *const hsa_amd_memory_access_desc_t, usize);
    hsa_amd_vmem_export_shareable_handle(*mut c_int, hsa_amd_vmem_alloc_handle_t, u64);
    hsa_amd_vmem_import_shareable_handle(c_int, *mut hsa_amd_vmem_alloc_handle_t);
}
