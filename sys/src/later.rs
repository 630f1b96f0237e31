//! What `bindings.rs` lacks: the values that releases after 5.2.3 added, and the types of two queries.

pub const HSA_AMD_AGENT_INFO_MEMORY_AVAIL: u32 = 0xa015;
pub const HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY: u32 = 0xa016;
pub const HSA_AMD_AGENT_INFO_NUM_XCC: u32 = 0xa111;
pub const HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES: u32 = 0xa114;
pub const HSA_AMD_AGENT_INFO_HAS_EXPERT_SCHED_MODE: u32 = 0xa11b;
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
