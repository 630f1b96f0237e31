//! The driver's virtual memory, and its handles for other processes.

use std::os::fd::{AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::sync::Arc;

use super::driver::output;
use super::gpu::Gpu;
use super::sys::{self, AccessDescription, AllocationProperties, Handle, Location, Sharing};
use super::{CudaAgent, gpu_of};
use crate::agent::{Backend, IpcHandle, Mapped, Memory, Physical, Place, VirtualMemory};
use crate::error::{Result, Rule, error};
use crate::process::Access;

/// That of every GPU so far.
const USUAL_GRANULARITY: usize = 2 << 20;

/// Undoes a call of the driver when it is dropped.
struct Undo<F: Fn(&Sharing) -> sys::Status>(&'static Gpu, F);

struct Storage {
    gpu: &'static Gpu,
    handle: u64,
    size: Option<usize>,
}

struct View {
    storage: Arc<Storage>,
    address: u64,
    size: usize,
    _reservation: Arc<Memory>,
}

impl<F: Fn(&Sharing) -> sys::Status> Drop for Undo<F> {
    fn drop(&mut self) {
        self.0.release(|api| api.sharing.as_ref().map_or(sys::SUCCESS, &self.1));
    }
}

impl Gpu {
    /// Makes `call` with the GPU's context current.
    fn share(&self, name: &str, call: impl FnOnce(&Sharing) -> sys::Status) -> Result<()> {
        let (missing, _entered) =
            (|| error!(Unsupported, "the driver lacks {name}"), self.enter()?);
        self.api.check(name, call(self.api.sharing.as_ref().ok_or_else(missing)?))
    }

    fn location(&self) -> Location {
        Location { kind: sys::LOCATION_DEVICE, number: self.device }
    }

    fn allocation(&self, is_shareable: bool) -> AllocationProperties {
        let handle_types = if is_shareable { sys::HANDLE_FILE_DESCRIPTOR } else { 0 };
        let location = self.location();
        AllocationProperties { kind: sys::ALLOCATION_PINNED, handle_types, location, rest: [0; 2] }
    }

    pub(super) fn has_virtual_memory(&self) -> bool {
        let attribute = sys::DeviceAttribute::VirtualMemoryManagement;
        // SAFETY: every attribute is an `int`.
        let answer = unsafe { output!(self.api, cuDeviceGetAttribute(attribute, self.device)) };
        self.api.sharing.is_some() && answer.is_ok_and(|has: i32| has != 0)
    }

    pub(super) fn export(&self, memory: &Memory) -> Result<IpcHandle> {
        let (mut handle, address) = (Handle([0; 64]), memory.address.get());
        // SAFETY: the driver checks the address.
        self.share("cuIpcGetMemHandle", |api| unsafe {
            (api.cuIpcGetMemHandle)(&mut handle, address)
        })?;
        Ok(handle.0)
    }

    pub(super) fn import(&'static self, handle: &IpcHandle) -> Result<Memory> {
        let (mut address, mut status) = (0, sys::SUCCESS);
        let opened = self.share("cuIpcOpenMemHandle", |api| {
            // SAFETY: the driver checks the handle.
            status = unsafe {
                (api.cuIpcOpenMemHandle_v2)(
                    &mut address,
                    Handle(*handle),
                    sys::IPC_LAZY_PEER_ACCESS,
                )
            };
            status
        });
        opened.map_err(|error| match status {
            sys::SUCCESS | sys::INVALID_VALUE => error,
            sys::INVALID_CONTEXT => Rule::OwnHandle.broken(&error.to_string()),
            _ => Rule::StaleHandle.broken(&error.to_string()),
        })?;
        // SAFETY: the address is what was opened.
        let undo = Undo(self, move |api: &Sharing| unsafe { (api.cuIpcCloseMemHandle)(address) });
        let mut size = 0;
        // SAFETY: the call takes a place for each result, or null.
        self.share("cuMemGetAddressRange", |api| unsafe {
            (api.cuMemGetAddressRange_v2)(std::ptr::null_mut(), &mut size, address)
        })?;
        Ok(Memory::new(address, size, undo))
    }
}

impl VirtualMemory for CudaAgent {
    fn granularity(&self) -> usize {
        let (mut size, wanted) = (USUAL_GRANULARITY, self.0.allocation(false));
        // SAFETY: the call reads the one and writes the other.
        let ask =
            |api: &Sharing| unsafe { (api.cuMemGetAllocationGranularity)(&mut size, &wanted, 0) };
        // A driver that fails here fails the next call too, which says why.
        let _ = self.0.share("cuMemGetAllocationGranularity", ask);
        size
    }

    fn reserve(&self, size: usize, alignment: usize, hint: u64) -> Result<Memory> {
        let mut address = 0;
        // SAFETY: the calls take only numbers, and the second undoes the first.
        unsafe {
            self.0.share("cuMemAddressReserve", |api| {
                (api.cuMemAddressReserve)(&mut address, size, alignment, hint, 0)
            })?;
            Ok(Memory::new(
                address,
                size,
                Undo(self.0, move |api: &Sharing| (api.cuMemAddressFree)(address, size)),
            ))
        }
    }

    fn create(&self, size: usize, place: Place, is_shareable: bool) -> Result<Arc<dyn Physical>> {
        if place == Place::Host {
            return Err(error!(Unsupported, "the cuda agent maps only its own memory"));
        }
        let (mut handle, wanted) = (0, self.0.allocation(is_shareable));
        // SAFETY: the call reads the one and writes the other.
        self.0.share("cuMemCreate", |api| unsafe {
            (api.cuMemCreate)(&mut handle, size, &wanted, 0)
        })?;
        Ok(Arc::new(Storage { gpu: self.0, handle, size: Some(size) }))
    }

    fn import(&self, file: BorrowedFd<'_>) -> Result<Arc<dyn Physical>> {
        let (mut handle, file) = (0, file.as_raw_fd() as usize);
        // SAFETY: the descriptor is open, and the driver checks what it is.
        self.0.share("cuMemImportFromShareableHandle", |api| unsafe {
            (api.cuMemImportFromShareableHandle)(&mut handle, file, sys::HANDLE_FILE_DESCRIPTOR)
        })?;
        Ok(Arc::new(Storage { gpu: self.0, handle, size: None }))
    }
}

impl Physical for Storage {
    fn size(&self) -> Option<usize> {
        self.size
    }

    fn export(&self) -> Result<OwnedFd> {
        let mut file = -1;
        // SAFETY: the handle is alive, and a descriptor that the call gives is ours.
        unsafe {
            self.gpu.share("cuMemExportToShareableHandle", |api| {
                (api.cuMemExportToShareableHandle)(
                    &mut file,
                    self.handle,
                    sys::HANDLE_FILE_DESCRIPTOR,
                    0,
                )
            })?;
            Ok(OwnedFd::from_raw_fd(file))
        }
    }

    unsafe fn map(
        self: Arc<Self>,
        reservation: &Arc<Memory>,
        address: u64,
        size: usize,
    ) -> Result<Box<dyn Mapped>> {
        let handle = self.handle;
        // SAFETY: the caller's promise.
        self.gpu.share("cuMemMap", |api| unsafe { (api.cuMemMap)(address, size, 0, handle, 0) })?;
        Ok(Box::new(View { storage: self, address, size, _reservation: reservation.clone() }))
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        // SAFETY: the handle is ours.
        drop(Undo(self.gpu, |api: &Sharing| unsafe { (api.cuMemRelease)(self.handle) }));
    }
}

impl Mapped for View {
    fn set_access(&self, user: Option<&dyn Backend>, access: Option<Access>) -> Result<()> {
        let unreachable =
            || error!(Unsupported, "only NVIDIA's GPUs can reach their mapped memory");
        let flags = access.map_or(0, |access| if access == Access::Write { 3 } else { 1 });
        let given = AccessDescription {
            location: user.and_then(gpu_of).ok_or_else(unreachable)?.location(),
            flags,
        };
        // SAFETY: the range is mapped.
        self.storage.gpu.share("cuMemSetAccess", |api| unsafe {
            (api.cuMemSetAccess)(self.address, self.size, &given, 1)
        })
    }
}

impl Drop for View {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours.
        drop(Undo(self.storage.gpu, |api: &Sharing| unsafe {
            (api.cuMemUnmap)(self.address, self.size)
        }));
    }
}
