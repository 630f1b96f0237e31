//! The HSA agent: an AMD GPU, through AMD's HSA runtime (ROCr), which is opened at run time.

mod blit;
mod cooperative;
mod end;
mod executable;
mod gpu;
mod health;
mod ipc;
mod kernargs;
mod listener;
mod loader_lock;
mod memory;
mod pools;
mod queue;
mod ring;
mod runtime;
mod signal;
mod stage;
mod texture;
mod transfer;
mod views;
mod virtual_memory;

use std::any::Any;
use std::sync::Arc;

use bytes::Bytes;
use processors::image;

use self::cooperative::Cooperation;
use self::executable::HsaImage;
use self::gpu::Gpu;
use self::queue::HsaQueue;
use self::ring::Purpose;
pub(super) use self::runtime::Runtime;
use super::amd::Heap;
use super::{
    Backend, Bindings, Descriptors, DeviceAddress, Extent, HostRange, Image, IpcHandle, Memory,
    MemoryOptions, Place, Priority, Properties, Queue, Span, Transfer, Usage, VirtualMemory,
};
use crate::error::{Error, Result, error};
use crate::sync::Lock;

/// A GPU schedules only so many queues at once. Streams beyond this number share.
const QUEUES_PER_PRIORITY: usize = 8;

struct HsaAgent {
    runtime: &'static Runtime,
    gpu: &'static Gpu,
    usage: Arc<Usage>,
    heap: Arc<Heap>,
    cooperation: Arc<Cooperation>,
    queues: Lock<Vec<(Priority, Arc<HsaQueue>)>>,
}

impl HsaAgent {
    fn new(runtime: &'static Runtime, gpu: &'static Gpu) -> Self {
        let usage = Usage::new(gpu.properties.memory_size);
        let charged = usage.clone();
        let heap = Arc::new(Heap::new(move |size| {
            runtime.allocate_on(gpu, size, Default::default())?.charged(&charged)
        }));
        let cooperation = Arc::new(Cooperation::new(runtime, gpu, heap.clone()));
        Self { runtime, gpu, usage, heap, cooperation, queues: Lock::default() }
    }

    fn new_queue(&self, priority: Priority) -> Result<HsaQueue> {
        let (heap, cooperation) = (self.heap.clone(), Some(self.cooperation.clone()));
        HsaQueue::new(self.runtime, self.gpu, heap, Purpose::Streams(priority), cooperation)
    }
}

fn gpu_of(backend: &dyn Backend) -> Option<&'static Gpu> {
    (backend as &dyn Any).downcast_ref::<HsaAgent>().map(|agent| agent.gpu)
}

impl Backend for HsaAgent {
    fn properties(&self) -> &Properties {
        &self.gpu.properties
    }

    fn usage(&self) -> &Usage {
        &self.usage
    }

    fn free_memory(&self) -> usize {
        self.gpu.free_memory(&self.runtime.api).unwrap_or_else(|| self.usage.free())
    }

    fn fault(&self) -> Option<Error> {
        health::fault()
    }

    fn confines_traps(&self) -> bool {
        true
    }

    fn allocate(&self, size: usize, place: Place) -> Result<Memory> {
        self.allocate_with(size, place, MemoryOptions::default())
    }

    fn allocate_with(&self, size: usize, place: Place, options: MemoryOptions) -> Result<Memory> {
        match place {
            Place::Device => {
                self.runtime.allocate_on(self.gpu, size, options)?.charged(&self.usage)
            }
            Place::Host => self.runtime.allocate_host(self.gpu, size, options),
        }
    }

    unsafe fn pin(&self, range: HostRange) -> Result<Memory> {
        // SAFETY: the same promise.
        unsafe { self.pin_with(range, MemoryOptions::default()) }
    }

    unsafe fn pin_with(&self, range: HostRange, options: MemoryOptions) -> Result<Memory> {
        let Self { runtime, gpu, .. } = self;
        // SAFETY: the same promise.
        unsafe {
            if range.writable {
                runtime.lock(gpu, range, options)
            } else {
                runtime.snapshot(gpu, range)
            }
        }
    }

    fn reaches(&self, owner: &dyn Backend) -> bool {
        gpu_of(owner).is_some_and(|it| it.pools.is_reached_by(&self.runtime.api, self.gpu.handle))
    }

    fn share(&self, memory: &[&Memory], peers: &[&dyn Backend]) -> Result<()> {
        let gpus = peers.iter().filter_map(|peer| gpu_of(*peer)).chain([self.gpu]);
        let handles: Vec<_> = gpus.map(|gpu| gpu.handle).collect();
        // Who reaches an import was settled when it was opened.
        let mut own = memory.iter().filter(|it| !self.runtime.views.has(it.address.get()));
        own.try_for_each(|memory| self.runtime.allow(memory, &handles))
    }

    /// AMD's HIP gives a kind of all ones where there is no link.
    fn link(&self, other: &dyn Backend) -> Result<(u32, u32)> {
        let other =
            gpu_of(other).ok_or_else(|| error!(Unsupported, "the other agent is no AMD GPU"))?;
        let link = other.pools.link_from(&self.runtime.api, self.gpu.handle)?;
        Ok(link.map_or((u32::MAX, 0), |link| (link.kind, link.hops())))
    }

    fn virtual_memory(&self) -> Result<&dyn VirtualMemory> {
        self.runtime.check_virtual_memory().map(|()| self as _)
    }

    fn export(&self, memory: &Memory) -> Result<IpcHandle> {
        self.export_memory(memory)
    }

    fn import(&self, handle: &IpcHandle) -> Result<Memory> {
        self.import_memory(handle)
    }

    unsafe fn copy(&self, to: u64, from: u64, size: usize) -> Result<()> {
        // SAFETY: the same promise.
        unsafe {
            transfer::copy(self.runtime, Span::linear(to), Span::linear(from), Extent::linear(size))
        }
    }

    unsafe fn fill(&self, to: DeviceAddress, pattern: [u8; 4], size: usize) -> Result<()> {
        // SAFETY: the same promise.
        unsafe {
            transfer::fill(self.runtime, Span::linear(to.get()), pattern, Extent::linear(size))
        }
    }

    fn queues(&self, transfer: &Transfer<'_>) -> bool {
        transfer::is_for_a_queue(self.runtime, self.gpu, transfer)
    }

    fn load(&self, code: Bytes, bindings: Bindings) -> Result<Arc<dyn Image>> {
        Ok(Arc::new(HsaImage::load(self.runtime, self.gpu, 0, code, bindings)?))
    }

    fn descriptors(&self, image: &image::Image, sampler: &image::Sampler) -> Result<Descriptors> {
        self.runtime.descriptors(self.gpu, image, sampler)
    }

    fn vendor_handle(&self) -> Option<u64> {
        Some(self.gpu.handle.handle)
    }

    unsafe fn load_into(&self, executable: u64, code: Bytes, bindings: Bindings) -> Result<()> {
        HsaImage::load(self.runtime, self.gpu, executable, code, bindings).map(std::mem::forget)
    }

    fn queue(&self, priority: Priority) -> Result<Arc<dyn Queue>> {
        let mut queues = self.queues.lock();
        // A queue that has stopped stays with the streams that have it, and gets no new ones.
        queues.retain(|(_, queue)| queue.is_healthy());
        let alike = || queues.iter().filter(|(it, _)| *it == priority).map(|(_, queue)| queue);
        let least_used = alike().min_by_key(|queue| Arc::strong_count(queue));
        let may_add = alike().count() < QUEUES_PER_PRIORITY;
        if let Some(queue) = least_used.filter(|queue| Arc::strong_count(queue) == 1 || !may_add) {
            return Ok(queue.clone());
        }
        let queue = match self.new_queue(priority) {
            Ok(queue) => Arc::new(queue),
            // Other processes may have taken the driver's last queue.
            Err(error) => return Ok(least_used.ok_or(error)?.clone()),
        };
        queues.push((priority, queue.clone()));
        Ok(queue)
    }

    fn masked_queue(&self, priority: Priority, mask: &[u32]) -> Result<Arc<dyn Queue>> {
        // ROCr has a bit for each half of a workgroup processor.
        let halves = if self.gpu.properties.target.has_workgroup_processors() { 2 } else { 1 };
        let mut units = vec![0; mask.len() * halves];
        for unit in 0..32 * units.len() {
            let counted = unit / halves;
            units[unit / 32] |= (mask[counted / 32] >> (counted % 32) & 1) << (unit % 32);
        }
        let queue = self.new_queue(priority)?;
        queue.restrict(&units)?;
        Ok(Arc::new(queue))
    }
}
