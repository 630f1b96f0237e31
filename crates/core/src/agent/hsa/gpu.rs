//! What ROCr says of one GPU.

use std::ffi::CStr;

use hsa_sys::*;

use super::pools::{Link, Pools};
use super::runtime::{call, collect, output};
use super::transfer::Engines;
use crate::agent::amd::KERNARG_ALIGNMENT;
use crate::agent::backend::Card;
use crate::agent::{AgentKind, Properties};
use crate::error::{Result, error};
use hipstate_format::Target;

pub(super) struct Gpu {
    pub(super) handle: hsa_agent_t,
    pub(super) profile: hsa_profile_t,
    /// Major, minor and stepping.
    pub(super) version: (u32, u32, u32),
    /// Its own, and those of the nearest CPU.
    pub(super) pools: Pools,
    pub(super) host: Pools,
    pub(super) is_on_xgmi: bool,
    pub(super) kernarg_alignment: usize,
    pub(super) max_queue_size: u32,
    /// Bytes for each work-item.
    pub(super) max_scratch: u32,
    pub(super) properties: Properties,
    pub(super) engines: Engines,
}

/// The longest text that an agent's attribute can be.
type Text = [u8; 64];

fn text(bytes: &[u8]) -> String {
    CStr::from_bytes_until_nul(bytes).unwrap_or_default().to_string_lossy().into_owned()
}

/// # Safety
///
/// `T` must be the type that the headers give for the attribute.
pub(super) unsafe fn query<T>(api: &Hsa, agent: hsa_agent_t, attribute: u32) -> Result<T> {
    // SAFETY: the caller's promise.
    unsafe { output(|to| call!(api, hsa_agent_get_info(agent, attribute, to))) }
}

impl Gpu {
    pub(super) fn new(api: &Hsa, handle: hsa_agent_t, cpus: &[Pools]) -> Result<Self> {
        macro_rules! ask {
            ($type:ty, $attribute:ident) => {
                // SAFETY: the type is the one that the headers give for the attribute.
                unsafe { query::<$type>(api, handle, $attribute) }
            };
        }
        macro_rules! info {
            ($type:ty, $attribute:ident) => {
                ask!($type, $attribute)?
            };
        }

        let pools = Pools::of(api, handle)?;
        if pools.coarse.is_none() || pools.group_size == 0 {
            return Err(error!(NoAgent, "it has no memory of its own"));
        }
        let (numa_node, link) = nearest(api, handle, cpus)?;
        let host = cpus[numa_node];

        let target = target(api, handle)?;
        let version = target.version().unwrap_or((u32::MAX, 0, 0));
        let product = text(&info!(Text, HSA_AMD_AGENT_INFO_PRODUCT_NAME));
        let profile = info!(hsa_profile_t, HSA_AGENT_INFO_PROFILE);
        // It is "GPU-" and sixteen hexadecimal digits.
        let uuid = info!(Text, HSA_AMD_AGENT_INFO_UUID);
        // AMD's HIP counts the two compute units of a workgroup processor as one.
        let paired = if target.has_workgroup_processors() { 2 } else { 1 };
        let physical = info!(u32, HSA_AMD_AGENT_INFO_COMPUTE_UNIT_COUNT);
        let cooperative = ask!(u32, HSA_AMD_AGENT_INFO_COOPERATIVE_COMPUTE_UNIT_COUNT);
        let memory_properties = ask!(u64, HSA_AMD_AGENT_INFO_MEMORY_PROPERTIES).unwrap_or(0);
        let wall_clock =
            ask!(u64, HSA_AMD_AGENT_INFO_TIMESTAMP_FREQUENCY).ok().filter(|&it| it > 0);
        let card = Card {
            clock_mhz: info!(u32, HSA_AMD_AGENT_INFO_MAX_CLOCK_FREQUENCY),
            memory_clock_mhz: info!(u32, HSA_AMD_AGENT_INFO_MEMORY_MAX_FREQUENCY),
            memory_bus_bits: info!(u32, HSA_AMD_AGENT_INFO_MEMORY_WIDTH),
            l2_size: info!([u32; 4], HSA_AGENT_INFO_CACHE_SIZE)[1],
            pci_domain: info!(u32, HSA_AMD_AGENT_INFO_DOMAIN),
            pci_location: info!(u32, HSA_AMD_AGENT_INFO_BDFID),
            revision: info!(u32, HSA_AMD_AGENT_INFO_ASIC_REVISION),
            uuid: std::array::from_fn(|index| uuid[4 + index]),
            integrated: profile == HSA_PROFILE_FULL
                || memory_properties & HSA_AMD_MEMORY_PROPERTY_AGENT_IS_APU != 0,
            chip_id: info!(u32, HSA_AMD_AGENT_INFO_CHIP_ID),
            xccs: ask!(u32, HSA_AMD_AGENT_INFO_NUM_XCC).ok(),
            physical_compute_units: Some(physical.div_ceil(paired)),
            // Where ROCr does not say, gfx90a is the one that is known not to count at 100 MHz.
            wall_clock_khz: (wall_clock.map(|hertz| (hertz / 1000) as u32))
                .or((version == (9, 0, 10)).then_some(25_000)),
            numa_node: numa_node as u32,
            lacks_host_atomics: link.is_some_and(|link| !link.has_atomics),
            lacks_fine_grained_memory: pools.fine.is_none(),
            has_large_bar: pools.is_reached_by(api, host.agent),
            has_expert_scheduling: ask!(u8, HSA_AMD_AGENT_INFO_HAS_EXPERT_SCHED_MODE)
                .is_ok_and(|it| it != 0),
            hdp_registers: ask!(hsa_amd_hdp_flush_t, HSA_AMD_AGENT_INFO_HDP_FLUSH)
                .unwrap_or_default(),
        };
        let properties = Properties {
            kind: AgentKind::Hsa,
            name: if product.is_empty() { target.processor().into() } else { product },
            target,
            wave_size: info!(u32, HSA_AGENT_INFO_WAVEFRONT_SIZE),
            compute_units: cooperative.unwrap_or(physical).div_ceil(paired),
            waves_per_compute_unit: info!(u32, HSA_AMD_AGENT_INFO_MAX_WAVES_PER_CU) * paired,
            max_workgroup_size: info!(u32, HSA_AGENT_INFO_WORKGROUP_MAX_SIZE),
            shared_memory_size: pools.group_size as u32,
            memory_size: pools.size,
            cooperative: info!(u8, HSA_AMD_AGENT_INFO_COOPERATIVE_QUEUES) != 0,
            card,
        };
        // ROCr says 64 where it does not know, but from gfx12 on a line has 256 bytes.
        let line = info!(u32, HSA_AMD_AGENT_INFO_CACHELINE_SIZE).next_power_of_two() as usize;
        let kernarg_alignment = line.max(if version.0 >= 12 { 256 } else { KERNARG_ALIGNMENT });
        // What `COMPUTE_TMPRING_SIZE.WAVESIZE` can express, as ROCr rounds it.
        let max_scratch = (if version.0 >= 12 { 65534 } else { 8191 } << 10) / properties.wave_size;
        Ok(Self {
            handle,
            profile,
            version,
            pools,
            host,
            is_on_xgmi: link.is_some_and(|link| link.is_xgmi()),
            kernarg_alignment,
            max_queue_size: info!(u32, HSA_AGENT_INFO_QUEUE_MAX_SIZE),
            max_scratch,
            properties,
            engines: Engines::default(),
        })
    }

    /// What no process is using, if ROCr and the driver can say.
    pub(super) fn free_memory(&self, api: &Hsa) -> Option<usize> {
        // SAFETY: that is the attribute's type.
        let free = unsafe { query::<u64>(api, self.handle, HSA_AMD_AGENT_INFO_MEMORY_AVAIL) };
        free.ok().map(|bytes| self.properties.memory_size.min(bytes as usize))
    }
}

/// The number of the CPU with memory that is nearest to `gpu`, and the link to it.
fn nearest(api: &Hsa, gpu: hsa_agent_t, cpus: &[Pools]) -> Result<(usize, Option<Link>)> {
    let cpus = cpus.iter().enumerate().filter(|(_, cpu)| cpu.fine.is_some());
    let links = cpus.map(|(node, cpu)| (node, cpu.link_from(api, gpu).ok().flatten()));
    let nearest = links.min_by_key(|(_, link)| link.map_or(u32::MAX, |link| link.distance));
    nearest.ok_or_else(|| error!(NoAgent, "no CPU has memory for it"))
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
