//! ROCr's memory pools, and which of them a request gets. The choices are those of AMD's HIP.

use hsa_sys::*;

use super::runtime::{call, collect, output};
use crate::agent::Coherence;
use crate::error::Result;

type Pool = hsa_amd_memory_pool_t;

/// The pools of one CPU or GPU. Which there are depends on the release, the processor and its link.
#[derive(Clone, Copy)]
pub(super) struct Pools {
    pub(super) agent: hsa_agent_t,
    pub(super) coarse: Option<Pool>,
    pub(super) fine: Option<Pool>,
    extended: Option<Pool>,
    /// Fine-grained and uncached.
    kernargs: Option<Pool>,
    /// Bytes of coarse-grained memory, and of LDS.
    pub(super) size: usize,
    pub(super) group_size: usize,
}

/// The way from an agent to another's memory.
#[derive(Clone, Copy)]
pub(super) struct Link {
    pub(super) distance: u32,
    pub(super) has_atomics: bool,
    /// As `hsa_amd_link_info_type_t` numbers them.
    pub(super) kind: u32,
}

impl Link {
    pub(super) fn is_xgmi(&self) -> bool {
        self.kind == HSA_AMD_LINK_INFO_TYPE_XGMI
    }

    /// ROCr gives every link as one hop, so they are counted by the distance that each kind adds.
    pub(super) fn hops(&self) -> u32 {
        self.distance / if self.is_xgmi() { 13 } else { 20 }
    }
}

impl Pools {
    pub(super) fn of(api: &Hsa, agent: hsa_agent_t) -> Result<Self> {
        let (coarse, fine, extended, kernargs, size, group_size) = Default::default();
        let mut pools = Self { agent, coarse, fine, extended, kernargs, size, group_size };
        // SAFETY: each output has the type that hsa_ext_amd.h gives for it.
        unsafe {
            for pool in collect(|visit, to| {
                call!(api, hsa_amd_agent_iterate_memory_pools(agent, visit, to))
            })? {
                let info = |what, to| call!(api, hsa_amd_memory_pool_get_info(pool, what, to));
                let size = output(|to| info(HSA_AMD_MEMORY_POOL_INFO_SIZE, to))?;
                match output(|to| info(HSA_AMD_MEMORY_POOL_INFO_SEGMENT, to))? {
                    HSA_AMD_SEGMENT_GROUP => pools.group_size = size,
                    HSA_AMD_SEGMENT_GLOBAL => {
                        let flags = output(|to| info(HSA_AMD_MEMORY_POOL_INFO_GLOBAL_FLAGS, to))?;
                        pools.add(pool, flags, size);
                    }
                    _ => {}
                }
            }
        }
        pools.fine = pools.fine.or(pools.kernargs);
        Ok(pools)
    }

    fn add(&mut self, pool: Pool, flags: u32, size: usize) {
        if flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_EXTENDED_SCOPE_FINE_GRAINED != 0 {
            self.extended = Some(pool);
        } else if flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_KERNARG_INIT != 0 {
            self.kernargs = Some(pool);
        } else if flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_FINE_GRAINED != 0 {
            self.fine = Some(pool);
        } else if flags & HSA_AMD_MEMORY_POOL_GLOBAL_FLAG_COARSE_GRAINED != 0 {
            (self.coarse, self.size) = (Some(pool), size);
        }
    }

    /// The pool that is wanted, or else the nearest thing. Agents that have none are left out.
    pub(super) fn get(&self, coherence: Coherence) -> Pool {
        let wanted = match coherence {
            Coherence::Coarse => self.coarse,
            Coherence::Fine => self.fine,
            Coherence::Uncached => self.extended.or(self.kernargs),
        };
        wanted.or(self.fine).or(self.coarse).unwrap_or_default()
    }

    /// Whether `agent` can be given access to its coarse-grained memory.
    pub(super) fn is_reached_by(&self, api: &Hsa, agent: hsa_agent_t) -> bool {
        let (pool, what) = (self.get(Coherence::Coarse), HSA_AMD_AGENT_MEMORY_POOL_INFO_ACCESS);
        // SAFETY: that is the attribute's type.
        let access = unsafe {
            output::<hsa_amd_memory_pool_access_t>(|to| {
                call!(api, hsa_amd_agent_memory_pool_get_info(agent, pool, what, to))
            })
        };
        access.is_ok_and(|access| access != HSA_AMD_MEMORY_POOL_ACCESS_NEVER_ALLOWED)
    }

    /// The link from `agent` to its memory, if there is one.
    pub(super) fn link_from(&self, api: &Hsa, agent: hsa_agent_t) -> Result<Option<Link>> {
        let pool = self.get(Coherence::Coarse);
        // SAFETY: the count is a `u32`, and the list has room for so many hops.
        let hops = unsafe {
            let info =
                |what, to| call!(api, hsa_amd_agent_memory_pool_get_info(agent, pool, what, to));
            let count: u32 = output(|to| info(HSA_AMD_AGENT_MEMORY_POOL_INFO_NUM_LINK_HOPS, to))?;
            let mut hops = vec![hsa_amd_memory_pool_link_info_t::default(); count as usize];
            if count > 0 {
                info(HSA_AMD_AGENT_MEMORY_POOL_INFO_LINK_INFO, hops.as_mut_ptr().cast())?;
            }
            hops
        };
        Ok(hops.first().map(|first| Link {
            distance: hops.iter().map(|hop| hop.numa_distance).sum(),
            has_atomics: first.atomic_support_32bit || first.atomic_support_64bit,
            kind: first.link_type,
        }))
    }
}
