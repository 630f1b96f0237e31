//! What is known of one end of a transfer.

use std::{ptr, slice};

use hsa_sys::*;

use super::gpu::Gpu;
use super::runtime::{Runtime, call};
use crate::error::{Result, error};
use crate::process::Access;

/// An address as GPUs see it, and the agent whose memory it is.
#[derive(Clone, Copy)]
pub(super) struct Side {
    pub(super) address: u64,
    pub(super) owner: hsa_agent_t,
}

pub(super) struct End {
    /// The GPU whose memory it is, or else one that was given access, unless it is the host's.
    pub(super) gpu: Option<&'static Gpu>,
    /// Where that GPU, or else the host, sees it.
    pub(super) address: u64,
    pub(super) side: Side,
    reached_by: Vec<hsa_agent_t>,
}

impl Side {
    pub(super) fn at(self, offset: usize) -> Self {
        Self { address: self.address + offset as u64, ..self }
    }
}

impl End {
    /// Goes by the range and the owner, since the type that ROCr gives to loaded code is "unknown".
    pub(super) fn find(
        runtime: &'static Runtime,
        address: u64,
        size: usize,
        access: Access,
    ) -> Result<Self> {
        let on_host = |address, device, reached_by| {
            let side = Side { address: device, owner: runtime.gpus[0].host.agent };
            Self { gpu: None, address, side, reached_by }
        };
        if let Some(device) = runtime.locked(address, size) {
            return Ok(on_host(address, device, runtime.gpu_handles()));
        }
        if let Some(users) = runtime.views.users(address, size, access) {
            let gpu = users
                .first()
                .ok_or_else(|| error!(InvalidArgument, "no GPU has access to {address:#x}"))?;
            let (side, reached_by) =
                (Side { address, owner: gpu.handle }, users.iter().map(|it| it.handle));
            return Ok(Self { gpu: Some(gpu), address, side, reached_by: reached_by.collect() });
        }
        let mut info = hsa_amd_pointer_info_t::default();
        info.size = size_of_val(&info) as u32;
        let (mut count, mut agents) = (0, ptr::null_mut());
        // SAFETY: any address may be asked about. The list comes from `malloc`, and may be null.
        let reached_by = unsafe {
            let allocate = Some(libc::malloc as _);
            call!(
                &runtime.api,
                hsa_amd_pointer_info(address as _, &mut info, allocate, &mut count, &mut agents)
            )?;
            let list = (!agents.is_null()).then(|| slice::from_raw_parts(agents, count as usize));
            let list = list.unwrap_or_default().to_vec();
            libc::free(agents.cast());
            list
        };
        let (host, device) = (info.hostBaseAddress as u64, info.agentBaseAddress as u64);
        let offset_from = |start: u64| {
            let offset = address.checked_sub(start).filter(|_| start != 0)?;
            (offset.checked_add(size as u64)? <= info.sizeInBytes as u64).then_some(offset)
        };
        let gpu = runtime.gpus.iter().find(|gpu| gpu.handle.handle == info.agentOwner.handle);
        let gpu = gpu.filter(|_| info.type_ != HSA_EXT_POINTER_TYPE_LOCKED);
        Ok(match offset_from(device).or_else(|| offset_from(host)) {
            Some(_) if gpu.is_some() => {
                Self { gpu, address, side: Side { address, owner: info.agentOwner }, reached_by }
            }
            Some(offset) if host != 0 => on_host(host + offset, device + offset, reached_by),
            _ => on_host(address, address, Vec::new()),
        })
    }

    pub(super) fn is_reached_by(&self, gpu: &Gpu) -> bool {
        [self.side.owner].iter().chain(&self.reached_by).any(|it| it.handle == gpu.handle.handle)
    }
}
