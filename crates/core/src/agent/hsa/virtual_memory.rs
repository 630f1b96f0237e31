//! Reserved addresses, storage without an address, and mappings of the one into the other.

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use hsa_sys::*;

use super::gpu::{Gpu, query};
use super::runtime::{Runtime, call, call_optional, is_in_service, lacks, output};
use super::views::Listing;
use super::{HsaAgent, gpu_of};
use crate::agent::usage::Charge;
use crate::agent::{Backend, Coherence, Mapped, Memory, Physical, Place, VirtualMemory};
use crate::error::{Result, error};
use crate::process::Access;

/// ROCr's, for every pool.
const PAGE: usize = 4096;

struct Reservation {
    runtime: &'static Runtime,
    address: u64,
    size: usize,
}

struct Storage {
    runtime: &'static Runtime,
    gpu: &'static Gpu,
    handle: hsa_amd_vmem_alloc_handle_t,
    place: Place,
    size: Option<usize>,
    is_shareable: bool,
    _charge: Option<Charge>,
}

struct Mapping {
    address: u64,
    size: usize,
    listing: Listing,
    storage: Arc<Storage>,
    _reservation: Arc<Memory>,
}

impl Runtime {
    pub(super) fn check_virtual_memory(&self) -> Result<()> {
        self.optional.hsa_amd_vmem_map.ok_or_else(|| lacks("hsa_amd_vmem_map"))?;
        let attribute = HSA_AMD_SYSTEM_INFO_VIRTUAL_MEM_API_SUPPORTED;
        // SAFETY: the attribute is a `bool`.
        match unsafe { output::<u8>(|to| call!(&self.api, hsa_system_get_info(attribute, to))) }? {
            0 => Err(error!(Unsupported, "virtual memory needs a newer kernel driver or libdrm")),
            _ => Ok(()),
        }
    }
}

impl VirtualMemory for HsaAgent {
    fn granularity(&self) -> usize {
        PAGE
    }

    /// Only later releases can align a reservation, so a larger one is made.
    fn reserve(&self, size: usize, alignment: usize, hint: u64) -> Result<Memory> {
        let reserve = |size, hint| {
            let mut address = 0;
            // SAFETY: ROCr takes the hint only if those addresses are free.
            unsafe {
                call_optional!(
                    self.runtime,
                    hsa_amd_vmem_address_reserve(&mut address, size, hint, 0)
                )
            }
            .map(|()| Reservation { runtime: self.runtime, address, size })
        };
        let mut reservation = reserve(size, hint)?;
        if !reservation.address.is_multiple_of(alignment as u64) {
            let larger = size.checked_add(alignment - PAGE);
            let larger =
                larger.ok_or_else(|| error!(OutOfMemory, "cannot reserve {size} bytes"))?;
            reservation = reserve(larger, 0)?;
        }
        Ok(Memory::new(reservation.address.next_multiple_of(alignment as u64), size, reservation))
    }

    fn create(&self, size: usize, place: Place, is_shareable: bool) -> Result<Arc<dyn Physical>> {
        let Self { runtime, gpu, .. } = *self;
        let (pool, _charge) = match place {
            Place::Device => (gpu.pools.get(Coherence::Coarse), Some(self.usage.charge(size)?)),
            Place::Host => {
                // Releases that do not know the question take a CPU for a GPU when they map it.
                let attribute = HSA_AMD_AGENT_INFO_HOST_ALLOC_DMABUF_SUPPORTED;
                // SAFETY: the attribute is a `bool`.
                if unsafe { query::<u8>(&runtime.api, gpu.host.agent, attribute) }.unwrap_or(0) == 0
                {
                    return Err(lacks("virtual memory on the host"));
                }
                (gpu.host.get(Coherence::Fine), None)
            }
        };
        let mut handle = 0;
        // SAFETY: the pool is one of ROCr's.
        unsafe {
            call_optional!(
                runtime,
                hsa_amd_vmem_handle_create(pool, size, MEMORY_TYPE_PINNED, 0, &mut handle)
            )
        }?;
        Ok(Arc::new(Storage {
            runtime,
            gpu,
            handle,
            place,
            size: Some(size),
            is_shareable,
            _charge,
        }))
    }

    fn import(&self, file: BorrowedFd<'_>) -> Result<Arc<dyn Physical>> {
        let (Self { runtime, gpu, .. }, file, mut handle) = (self, file.as_raw_fd(), 0);
        // SAFETY: the driver checks what the descriptor is.
        unsafe { call_optional!(runtime, hsa_amd_vmem_import_shareable_handle(file, &mut handle)) }
            .map_err(|cause| {
                error!(InvalidArgument, "the descriptor is no GPU's memory: {cause}")
            })?;
        // SAFETY: that is how a dma-buf tells its size, and it has no position to lose.
        let size = unsafe { libc::lseek(file, 0, libc::SEEK_END) }.try_into().ok();
        let (place, is_shareable) = (Place::Device, true);
        Ok(Arc::new(Storage { runtime, gpu, handle, place, size, is_shareable, _charge: None }))
    }
}

impl Physical for Storage {
    fn size(&self) -> Option<usize> {
        self.size
    }

    fn export(&self) -> Result<OwnedFd> {
        if !self.is_shareable {
            return Err(error!(InvalidArgument, "the allocation was not made to be exported"));
        }
        let mut file = -1;
        // SAFETY: the handle is alive, and the descriptor is a new one.
        unsafe {
            call_optional!(
                self.runtime,
                hsa_amd_vmem_export_shareable_handle(&mut file, self.handle, 0)
            )?;
            Ok(OwnedFd::from_raw_fd(file))
        }
    }

    unsafe fn map(
        self: Arc<Self>,
        reservation: &Arc<Memory>,
        address: u64,
        size: usize,
    ) -> Result<Box<dyn Mapped>> {
        // SAFETY: the caller's promise.
        unsafe {
            call_optional!(self.runtime, hsa_amd_vmem_map(address, size, 0, self.handle, 0))
        }?;
        let listing = self.runtime.views.list(address, size, self.gpu);
        Ok(Box::new(Mapping {
            address,
            size,
            listing,
            storage: self,
            _reservation: reservation.clone(),
        }))
    }
}

impl Mapped for Mapping {
    fn set_access(&self, user: Option<&dyn Backend>, access: Option<Access>) -> Result<()> {
        let Storage { runtime, gpu: owner, place, .. } = *self.storage;
        let stranger = || error!(InvalidArgument, "only AMD's GPUs reach this memory");
        let user = user.map(|user| gpu_of(user).ok_or_else(stranger)).transpose()?;
        if user.is_none() && place == Place::Device && !owner.properties.card.has_large_bar {
            return Err(error!(Unsupported, "the host cannot map this GPU's memory"));
        }
        let description = hsa_amd_memory_access_desc_t {
            permissions: match access {
                None => HSA_ACCESS_PERMISSION_NONE,
                Some(Access::Read) => HSA_ACCESS_PERMISSION_RO,
                Some(Access::Write) => HSA_ACCESS_PERMISSION_RW,
            },
            agent_handle: user.map_or(owner.host.agent, |gpu| gpu.handle),
        };
        // SAFETY: the range is one mapping of ours.
        unsafe {
            call_optional!(
                runtime,
                hsa_amd_vmem_set_access(self.address, self.size, &description, 1)
            )
        }?;
        if let Some(gpu) = user {
            self.listing.grant(gpu, access);
        }
        Ok(())
    }
}

impl Drop for Mapping {
    fn drop(&mut self) {
        if is_in_service() {
            self.listing.forget();
            // SAFETY: it undoes `map`.
            let _ = unsafe {
                call_optional!(self.storage.runtime, hsa_amd_vmem_unmap(self.address, self.size))
            };
        }
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if is_in_service() {
            // SAFETY: the handle is ours, and its mappings are gone.
            let _ =
                unsafe { call_optional!(self.runtime, hsa_amd_vmem_handle_release(self.handle)) };
        }
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        if is_in_service() {
            // SAFETY: the addresses are ours, and their mappings are gone.
            let _ = unsafe {
                call_optional!(self.runtime, hsa_amd_vmem_address_free(self.address, self.size))
            };
        }
    }
}
