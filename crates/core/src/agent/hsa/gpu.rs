//! What ROCr says of one GPU.

use std::ffi::CStr;

use hsa_sys::*;

use super::memory;
use super::runtime::{call, collect, output};
use crate::agent::backend::Card;
use crate::agent::{AgentKind, Properties};
use crate::error::{Result, error};
use hipstate_format::Target;

pub(super) struct Gpu {
    pub(super) handle: hsa_agent_t,
    pub(super) profile: hsa_profile_t,
    pub(super) pool: hsa_amd_memory_pool_t,
    pub(super) max_queue_size: u32,
    /// Bytes for each work-item.
    pub(super) max_scratch: u32,
    pub(super) properties: Properties,
}

/// The longest text that an agent's attribute can be.
type Text = [u8; 64];

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

impl Gpu {
    pub(super) fn new(api: &Hsa, handle: hsa_agent_t) -> Result<Self> {
        macro_rules! info {
            ($type:ty, $attribute:ident) => {
                // SAFETY: the type is the one that the headers give for the attribute.
                unsafe {
                    output::<$type>(|to| call!(api, hsa_agent_get_info(handle, $attribute, to)))?
                }
            };
        }

        let pools = memory::pools(api, handle)?;
        let global = pools.iter().find(|pool| pool.is_coarse_grained());
        let group = pools.iter().find(|pool| pool.segment == HSA_AMD_SEGMENT_GROUP);
        let (global, group) =
            global.zip(group).ok_or_else(|| error!(NoAgent, "it has no memory of its own"))?;

        let target = target(api, handle)?;
        let product = text(&info!(Text, HSA_AMD_AGENT_INFO_PRODUCT_NAME));
        let profile = info!(hsa_profile_t, HSA_AGENT_INFO_PROFILE);
        // It is "GPU-" and sixteen hexadecimal digits.
        let uuid = info!(Text, HSA_AMD_AGENT_INFO_UUID);
        let card = Card {
            clock_mhz: info!(u32, HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY),
            memory_clock_mhz: info!(u32, HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY),
            memory_bus_bits: info!(u32, HSA_AMD_AGENT_INFO_MEMORY_WIDTH),
            l2_size: info!([u32; 4], HSA_AGENT_INFO_CACHE_SIZE)[1],
            pci_domain: info!(u32, HSA_AMD_AGENT_INFO_DOMAIN),
            pci_location: info!(u32, HSA_AMD_AGENT_INFO_BDFID),
            revision: info!(u32, HSA_AMD_AGENT_INFO_ASIC_REVISION),
            uuid: std::array::from_fn(|index| uuid[4 + index]),
            integrated: profile == HSA_PROFILE_FULL,
            ..Card::default()
        };
        // AMD's HIP counts the two compute units of a workgroup processor as one.
        let paired = if target.version().is_some_and(|(major, ..)| major >= 10) { 2 } else { 1 };
        let properties = Properties {
            kind: AgentKind::Hsa,
            name: if product.is_empty() { target.processor().into() } else { product },
            target,
            wave_size: info!(u32, HSA_AGENT_INFO_WAVEFRONT_SIZE),
            compute_units: info!(u32, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT).div_ceil(paired),
            waves_per_compute_unit: info!(u32, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU) * paired,
            max_workgroup_size: info!(u32, HSA_AGENT_INFO_WORKGROUP_MAX_SIZE),
            shared_memory_size: group.size as u32,
            memory_size: global.size,
            cooperative: info!(u8, HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES) != 0,
            card,
        };
        let max_queue_size = info!(u32, HSA_AGENT_INFO_QUEUE_MAX_SIZE);
        // What `COMPUTE_TMPRING_SIZE.WAVESIZE` can express, as ROCr rounds it.
        let is_wide = properties.target.version().is_none_or(|(major, ..)| major >= 12);
        let max_scratch = (if is_wide { 65534 } else { 8191 } << 10) / properties.wave_size;
        Ok(Self { handle, profile, pool: global.handle, max_queue_size, max_scratch, properties })
    }
}

/// The agent's own ISA comes first, before any generic ones.
fn target(api: &Hsa, agent: hsa_agent_t) -> Result<Target> {
    // SAFETY: the name is as long as ROCr says, and old releases count its NUL while new ones don't.
    unsafe {
        let isas = collect(|visit, to| call!(api, hsa_agent_iterate_isas(agent, visit, to)))?;
        let isa = *isas.first().ok_or_else(|| error!(NoAgent, "it has no instruction set"))?;
        let length: u32 =
            output(|to| call!(api, hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME_LENGTH, to)))?;
        let mut name = vec![0u8; length as usize + 1];
        call!(api, hsa_isa_get_info_alt(isa, HSA_ISA_INFO_NAME, name.as_mut_ptr().cast()))?;
        Ok(Target::lenient(&text(&name)))
    }
}
