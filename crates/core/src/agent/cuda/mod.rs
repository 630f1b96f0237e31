//! The CUDA agent: an NVIDIA GPU, through NVIDIA's driver, which is opened at run time.

mod driver;
mod event;
mod gpu;
mod memory;
mod module;
mod sharing;
mod stream;
mod sys;

use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;

pub(super) use self::driver::Driver;
use self::driver::output;
use self::gpu::Gpu;
use self::module::CudaImage;
use self::stream::CudaQueue;
use super::{
    Backend, Bindings, Coherence, DeviceAddress, HostRange, Image, IpcHandle, Memory,
    MemoryOptions, Place, Priority, Properties, Queue, Usage, VirtualMemory,
};
use crate::error::{Result, error};

struct CudaAgent(&'static Gpu, Arc<Usage>);

fn gpu_of(backend: &dyn Backend) -> Option<&Gpu> {
    (backend as &dyn Any).downcast_ref::<CudaAgent>().map(|agent| agent.0)
}

impl Backend for CudaAgent {
    fn properties(&self) -> &Properties {
        &self.0.properties
    }

    fn usage(&self) -> &Usage {
        &self.1
    }

    fn survives_faults(&self) -> bool {
        false
    }

    fn allocate(&self, size: usize, place: Place) -> Result<Memory> {
        let memory = self.0.allocate(size, place)?;
        if place == Place::Device { memory.charged(&self.1) } else { Ok(memory) }
    }

    /// Only the host's memory is coherent with the host.
    fn allocate_with(&self, size: usize, place: Place, options: MemoryOptions) -> Result<Memory> {
        let is_coherent = options.coherence.is_some_and(|it| it != Coherence::Coarse);
        self.allocate(size, if is_coherent && !options.is_contiguous { Place::Host } else { place })
    }

    unsafe fn pin(&self, range: HostRange) -> Result<Memory> {
        // SAFETY: the same promise.
        unsafe { self.0.pin(range) }
    }

    fn adopt(&self, address: u64) -> Option<Memory> {
        self.0.adopt(address)
    }

    fn reaches(&self, owner: &dyn Backend) -> bool {
        let (own, Some(owner)) = (self.0, gpu_of(owner)) else { return false };
        // SAFETY: the devices are the driver's own.
        unsafe { output!(own.api, cuDeviceCanAccessPeer(own.device, owner.device)) }
            .is_ok_and(|can: i32| can != 0)
    }

    /// The driver grants access to all of a context's memory at once. The CUDA runtime may rely on
    /// the same grant, so it is never taken back.
    fn share(&self, _: &[&Memory], peers: &[&dyn Backend]) -> Result<()> {
        for peer in peers.iter().filter_map(|peer| gpu_of(*peer)) {
            let (owner, _entered) = (self.0.context()?, peer.enter()?);
            // SAFETY: the context is retained.
            match unsafe { (peer.api.cuCtxEnablePeerAccess)(owner, 0) } {
                sys::PEER_ACCESS_ALREADY_ENABLED => {}
                status => peer.api.check("cuCtxEnablePeerAccess", status)?,
            }
        }
        Ok(())
    }

    fn virtual_memory(&self) -> Result<&dyn VirtualMemory> {
        let missing = || error!(Unsupported, "the GPU or its driver has no virtual memory");
        self.0.has_virtual_memory().then_some(self as _).ok_or_else(missing)
    }

    fn export(&self, memory: &Memory) -> Result<IpcHandle> {
        self.0.export(memory)
    }

    fn import(&self, handle: &IpcHandle) -> Result<Memory> {
        self.0.import(handle)
    }

    unsafe fn copy(&self, to: u64, from: u64, size: usize) -> Result<()> {
        // SAFETY: the same promise.
        unsafe { self.0.copy(to, from, size) }
    }

    unsafe fn fill(&self, to: DeviceAddress, pattern: [u8; 4], size: usize) -> Result<()> {
        // SAFETY: the same promise.
        unsafe { self.0.fill(to.get(), pattern, size) }
    }

    /// Linked NVIDIA code leaves no global undefined, so there is nothing to bind.
    fn load(&self, code: Bytes, _: Bindings) -> Result<Arc<dyn Image>> {
        Ok(Arc::new(CudaImage::load(self.0, &code)?))
    }

    fn queue(&self, priority: Priority) -> Result<Arc<dyn Queue>> {
        Ok(Arc::new(CudaQueue::new(self.0, priority)?))
    }
}
