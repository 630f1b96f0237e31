//! A GPU's allocations in another process.

use std::process;
use std::ptr::null_mut;

use bytemuck::{Pod, Zeroable};
use hsa_sys::{hsa_amd_ipc_memory_t, hsa_amd_pointer_info_t};

use super::HsaAgent;
use super::runtime::{Runtime, call, call_optional, is_in_service};
use super::views::Listing;
use crate::agent::{IpcHandle, Memory};
use crate::error::{Result, Rule, error};
use crate::process::Access;

/// Tells these handles from those of other agents, and of other layouts.
const VERSION: [u8; 8] = *b"hsa-ipc1";

#[derive(Clone, Copy)]
#[repr(C)]
struct Handle {
    version: [u8; 8],
    process: u32,
    user: u32,
    size: usize,
    padding: u64,
    memory: hsa_amd_ipc_memory_t,
}

// SAFETY: it is integers, with nothing between them.
unsafe impl Zeroable for Handle {}
// SAFETY: likewise.
unsafe impl Pod for Handle {}

struct Attachment {
    runtime: &'static Runtime,
    address: u64,
    listing: Listing,
}

fn user() -> u32 {
    // SAFETY: it cannot fail.
    unsafe { libc::geteuid() }
}

impl HsaAgent {
    pub(super) fn export_memory(&self, allocation: &Memory) -> Result<IpcHandle> {
        let (address, size, mut memory) = (allocation.address.get(), allocation.size, [0; 8]);
        let mut info = hsa_amd_pointer_info_t::default();
        info.size = size_of_val(&info) as u32;
        // SAFETY: any address may be asked about, and no list is wanted.
        unsafe {
            call!(
                &self.runtime.api,
                hsa_amd_pointer_info(address as _, &mut info, None, null_mut(), null_mut())
            )
        }?;
        // It insists on its own figure, which ROCr 5.2.3 rounds up to a page.
        let length = info.sizeInBytes;
        // SAFETY: it is a whole allocation of ROCr's.
        unsafe {
            call_optional!(self.runtime, hsa_amd_ipc_memory_create(address, length, &mut memory))
        }
        .map_err(|cause| {
            cause.context(
                "cannot share memory (a mainline kernel needs HSA_ENABLE_IPC_MODE_LEGACY=0)",
            )
        })?;
        let (process, user) = (process::id(), user());
        Ok(bytemuck::cast(Handle { version: VERSION, process, user, size, padding: 0, memory }))
    }

    /// As in AMD's HIP, each GPU that reaches this one gets access at once.
    pub(super) fn import_memory(&self, handle: &IpcHandle) -> Result<Memory> {
        let Handle { version, process, user: exporter, size, memory, .. } =
            bytemuck::pod_read_unaligned(handle);
        let stale = |cause| {
            Rule::StaleHandle.broken(&format!("cannot open a handle of process {process}: {cause}"))
        };
        if version != VERSION || size == 0 {
            return Err(error!(InvalidArgument, "the handle is not one that this runtime made"));
        } else if process == process::id() {
            return Err(Rule::OwnHandle.broken("a handle is for other processes to open"));
        } else if exporter != user() {
            return Err(stale("it is another user's".into()));
        }
        let Self { runtime, gpu, .. } = *self;
        let users =
            runtime.gpus.iter().filter(|it| gpu.pools.is_reached_by(&runtime.api, it.handle));
        let agents: Vec<_> = users.clone().map(|it| it.handle).collect();
        let (count, mut address) = (agents.len() as u32, 0);
        // SAFETY: the driver checks the handle.
        unsafe { call_optional!(runtime, hsa_amd_ipc_memory_attach(&memory, size, count, agents.as_ptr(), &mut address)) }
            .map_err(|cause| stale(format!("it has ended, or has freed what the handle named, or this GPU does not reach it ({cause})")))?;
        let listing = runtime.views.list(address, size, gpu);
        users.for_each(|user| listing.grant(user, Some(Access::Write)));
        Ok(Memory::new(address, size, Attachment { runtime, address, listing }))
    }
}

impl Drop for Attachment {
    fn drop(&mut self) {
        if is_in_service() {
            self.listing.forget();
            // SAFETY: it undoes the call that gave the address.
            let _ =
                unsafe { call_optional!(self.runtime, hsa_amd_ipc_memory_detach(self.address)) };
        }
    }
}
