//! Dispatch on a GPU: packets, their fences, and keeping alive whatever packets in flight point to.

use std::any::Any;
use std::collections::VecDeque;
use std::sync::{Arc, MutexGuard};
use std::{mem, ptr, slice};

use hsa_sys::hsa_kernel_dispatch_packet_t;

use super::blit::{self, Job};
use super::cooperative::Cooperation;
use super::gpu::Gpu;
use super::health::Health;
use super::kernargs::Kernargs;
use super::listener::Listener;
use super::ring::{NO_SIGNAL, Purpose, Ring};
use super::runtime::Runtime;
use super::signal::{self, HsaFence, Signal};
use super::transfer;
use crate::agent::amd::{self, GridInformation, Heap, PrintBuffer, Scope, Service};
use crate::agent::{Dispatch, Extent, Fence, Image, Place, Queue, Source, Span, Transfer};
use crate::error::{Error, Result, error};
use crate::sync::Lock;

/// It is pinned memory, so only a queue whose kernels buffer their `printf` has one.
const PRINT_BUFFER_SIZE: usize = 64 << 20;

/// So many of a graph's packets share one ring of the doorbell. The smallest ring holds more.
const BATCH: usize = 32;

/// Aligned so that two queues share no cache line.
#[repr(align(128))]
pub(super) struct HsaQueue {
    runtime: &'static Runtime,
    gpu: &'static Gpu,
    health: Arc<Health>,
    heap: Arc<Heap>,
    /// Where cooperative launches go, unless this is their queue.
    cooperation: Option<Arc<Cooperation>>,
    state: Lock<State>,
}

/// Positions count packets: one is done once the position after it has been passed.
struct State {
    /// First, so that the GPU has let go of the rest before it is dropped.
    ring: Ring,
    /// The host's count of completions when a dispatch last acquired at system scope.
    acquired: u64,
    kernargs: Kernargs,
    listener: Option<Arc<Listener>>,
    /// Those that no launch is using. Several streams may share the queue.
    print_buffers: Vec<PrintBuffer>,
    /// The one that the latest launch took, until the lock is let go.
    printing: Option<PrintBuffer>,
    /// Fences that were not yet seen reached, or else the latest, each with its position.
    fences: VecDeque<(u64, Arc<HsaFence>)>,
    /// What packets up to a position point to.
    images: Vec<(u64, Arc<dyn Image>)>,
    followed: Vec<(u64, Arc<HsaFence>)>,
}

impl HsaQueue {
    pub(super) fn new(
        runtime: &'static Runtime,
        gpu: &'static Gpu,
        heap: Arc<Heap>,
        purpose: Purpose,
        cooperation: Option<Arc<Cooperation>>,
    ) -> Result<Self> {
        Health::default().check()?;
        let kernargs = Kernargs::new(runtime, gpu)?;
        let state = State {
            ring: Ring::new(runtime, gpu, purpose)?,
            acquired: 0,
            kernargs,
            listener: None,
            print_buffers: Vec::new(),
            printing: None,
            fences: VecDeque::new(),
            images: Vec::new(),
            followed: Vec::new(),
        };
        let health = state.ring.health.clone();
        Ok(Self { runtime, gpu, health, heap, cooperation, state: Lock::new(state) })
    }

    pub(super) fn is_healthy(&self) -> bool {
        self.health.check().is_ok()
    }

    pub(super) fn restrict(&self, mask: &[u32]) -> Result<()> {
        self.state.lock().ring.restrict(mask)
    }

    #[inline(always)]
    pub(super) fn enqueue(&self, dispatch: &Dispatch<'_>) -> Result<()> {
        let mut state = self.state.lock();
        self.write(&mut state, dispatch)?;
        state.announce();
        if state.printing.is_some() {
            self.print(state, dispatch);
        }
        Ok(())
    }

    #[inline(always)]
    fn write(&self, state: &mut State, dispatch: &Dispatch<'_>) -> Result<()> {
        let Dispatch { kernel, shape, .. } = dispatch;
        if amd::scratch_size(dispatch) > self.gpu.max_scratch {
            return Err(self.refuse_scratch(dispatch));
        }
        let layout = &kernel.metadata.layout;
        let size = if shape.cooperative {
            self.grid_offset(dispatch) + size_of::<GridInformation>()
        } else {
            layout.size()
        };
        let kernargs = state.allocate_kernargs(size, layout.alignment())?;
        // SAFETY: the host can write kernarg memory, and no packet in flight points to this part.
        let segment = unsafe { slice::from_raw_parts_mut(kernargs as *mut u8, layout.size()) };
        let serve = |service| self.serve(state, dispatch, kernargs, service);
        let written = amd::write_kernargs(segment, dispatch, serve).and_then(|()| {
            state.dispatch(self.gpu, false, |acquire| {
                amd::dispatch_packet(dispatch, kernargs, [acquire, Scope::Agent])
            })
        });
        written.inspect_err(|_| state.printing = None)?;
        state.hold(&kernel.image);
        Ok(())
    }

    /// Where a cooperative launch's `GridInformation` lies behind its arguments.
    #[cold]
    fn grid_offset(&self, dispatch: &Dispatch<'_>) -> usize {
        dispatch.kernel.metadata.layout.size().next_multiple_of(self.gpu.kernarg_alignment)
    }

    #[inline(never)]
    fn serve(
        &self,
        state: &mut State,
        dispatch: &Dispatch<'_>,
        kernargs: u64,
        service: Service,
    ) -> Result<u64> {
        Ok(match service {
            Service::Queue => state.ring.address(),
            Service::SharedAperture => state.ring.apertures()[0].into(),
            Service::PrivateAperture => state.ring.apertures()[1].into(),
            Service::Hostcall => match &state.listener {
                Some(listener) => listener.address(),
                None => state.listener.insert(self.listen()?).address(),
            },
            Service::PrintBuffer => {
                let spare = state.printing.take().or_else(|| state.print_buffers.pop());
                let buffer = spare.map_or_else(|| self.new_print_buffer(), Ok)?;
                state.printing.insert(buffer).memory().address.get()
            }
            Service::Heap => self.heap.address(|new| {
                let (span, extent) = (Span::linear(new.address.get()), Extent::linear(new.size));
                // SAFETY: the memory is the GPU's, and new.
                unsafe { transfer::fill(self.runtime, span, [0; 4], extent) }
            })?,
            Service::GridSync => {
                let place = kernargs + self.grid_offset(dispatch) as u64;
                // SAFETY: room was made for it behind the segment.
                unsafe {
                    (place as *mut GridInformation).write(amd::grid_information(&dispatch.shape))
                };
                place
            }
        })
    }

    /// `signal` is that of the latest packet.
    fn add_fence(&self, state: &mut State, signal: Signal) -> Arc<HsaFence> {
        let fence =
            Arc::new(HsaFence { signal, agent: self.gpu.handle, health: self.health.clone() });
        state.fences.push_back((state.ring.written(), fence.clone()));
        fence
    }

    #[cold]
    fn new_print_buffer(&self) -> Result<PrintBuffer> {
        let memory = self.runtime.allocate_host(self.gpu, PRINT_BUFFER_SIZE, Default::default());
        memory.map(PrintBuffer::new)
    }

    /// Waits for the kernel, as AMD's runtime does. A failure is left for the program's own wait.
    #[cold]
    fn print(&self, mut state: MutexGuard<'_, State>, dispatch: &Dispatch<'_>) {
        let Some(mut buffer) = state.printing.take() else { return };
        drop(state);
        let waited = self.fence(false).and_then(|fence| fence.wait());
        if let Err(error) = waited.and(buffer.drain(&dispatch.kernel.metadata)) {
            self.health.fail(&error);
        }
        self.state.lock().print_buffers.push(buffer);
    }

    #[cold]
    fn listen(&self) -> Result<Arc<Listener>> {
        Listener::start(self.runtime, self.gpu, self.heap.clone(), self.health.clone())
    }

    /// ROCr would stop the queue for good.
    #[cold]
    fn refuse_scratch(&self, dispatch: &Dispatch<'_>) -> Error {
        let (needed, most) = (amd::scratch_size(dispatch), self.gpu.max_scratch);
        error!(InvalidLaunch, "{needed} bytes of stack for each work-item are more than {most}")
            .in_kernel(&dispatch.kernel.metadata.name)
    }
}

impl State {
    #[inline(always)]
    fn allocate_kernargs(&mut self, size: usize, alignment: usize) -> Result<u64> {
        let done = self.kernargs.done;
        let address = self.kernargs.allocate(&mut self.ring, size, alignment)?;
        if self.kernargs.done != done {
            self.release(self.kernargs.done);
        }
        Ok(address)
    }

    /// Writes a packet with the narrowest acquire that is right, unless it `reads_host`.
    #[inline(always)]
    fn dispatch(
        &mut self,
        gpu: &Gpu,
        reads_host: bool,
        packet: impl FnOnce(Scope) -> hsa_kernel_dispatch_packet_t,
    ) -> Result<()> {
        self.ring.dispatch(|| {
            let completions = signal::completions();
            let is_stale = mem::replace(&mut self.acquired, completions) != completions;
            // AMD's HIP gives these two a system-scope acquire on every dispatch.
            let is_wide = reads_host || is_stale || matches!(gpu.version, (12, 0, ..2));
            packet(if is_wide { Scope::System } else { Scope::Agent })
        })
    }

    #[inline(always)]
    fn announce(&mut self) {
        self.kernargs.publish();
        self.ring.announce();
    }

    #[inline(always)]
    fn hold(&mut self, image: &Arc<dyn Image>) {
        match self.images.last_mut() {
            Some((position, held)) if Arc::ptr_eq(held, image) => *position = self.ring.written(),
            _ => self.hold_another(image),
        }
    }

    #[inline(never)]
    fn hold_another(&mut self, image: &Arc<dyn Image>) {
        match self.images.iter_mut().rfind(|(_, held)| Arc::ptr_eq(held, image)) {
            Some((position, _)) => *position = self.ring.written(),
            None => self.images.push((self.ring.written(), image.clone())),
        }
    }

    fn release(&mut self, done: u64) {
        self.images.retain(|(position, _)| *position > done);
        self.followed.retain(|(position, _)| *position > done);
    }

    fn reclaim(&mut self) {
        let reached = self.fences.iter().take_while(|(_, fence)| fence.signal.load() == 0).count();
        if let Some(latest) = reached.checked_sub(1) {
            self.release(self.fences[latest].0);
            self.fences.drain(..latest);
        }
    }

    /// The latest fence, if nothing has been written since.
    fn closing_fence(&self) -> Option<&Arc<HsaFence>> {
        self.fences
            .back()
            .filter(|(position, _)| *position == self.ring.written())
            .map(|(_, it)| it)
    }
}

impl Queue for HsaQueue {
    fn is_asynchronous(&self) -> bool {
        true
    }

    fn dispatch(&self, dispatch: &Dispatch<'_>) -> Result<()> {
        match &self.cooperation {
            Some(cooperation) if dispatch.shape.cooperative => cooperation.dispatch(self, dispatch),
            _ => self.enqueue(dispatch),
        }
    }

    fn dispatch_all(&self, dispatches: &mut dyn Iterator<Item = Dispatch<'_>>) -> Result<()> {
        let (mut state, mut unannounced) = (self.state.lock(), 0);
        for dispatch in dispatches {
            if dispatch.shape.cooperative {
                state.announce();
                drop(state);
                self.dispatch(&dispatch)?;
                state = self.state.lock();
                continue;
            }
            self.write(&mut state, &dispatch).inspect_err(|_| state.announce())?;
            unannounced += 1;
            if unannounced == BATCH || state.printing.is_some() {
                state.announce();
                // This lets go of the lock too, for other streams that share the queue.
                self.print(state, &dispatch);
                (state, unannounced) = (self.state.lock(), 0);
            }
        }
        state.announce();
        Ok(())
    }

    unsafe fn transfer(&self, transfer: &Transfer<'_>) -> Result<()> {
        let blit = self.gpu.engines.blit(self.runtime, self.gpu);
        let blit = blit.ok_or_else(|| error!(Unsupported, "the GPU has no kernel for copies"))?;
        let bytes = if let Source::Bytes(bytes) = transfer.from { bytes } else { &[] };
        let signal = transfer.is_awaited.then(|| Signal::new(self.runtime, 1)).transpose()?;
        let writes_host = transfer.to.1 == Place::Host;
        let state = &mut *self.state.lock();
        // Whoever polls a flag must then see what the kernels before it wrote.
        if writes_host && signal.is_none() && transfer.extent.bytes() <= size_of::<u64>() {
            state.ring.barrier(NO_SIGNAL, NO_SIGNAL)?;
        }
        let kernargs =
            state.allocate_kernargs(size_of::<Job>() + bytes.len(), align_of::<Job>())?;
        let behind = kernargs + size_of::<Job>() as u64;
        let (kernel, shape, job) = blit.plan(self.gpu, transfer, behind);
        // SAFETY: room has just been made for both.
        unsafe {
            (kernargs as *mut Job).write(job);
            ptr::copy_nonoverlapping(bytes.as_ptr(), behind as *mut u8, bytes.len());
        }
        let release = if writes_host || signal.is_some() { Scope::System } else { Scope::Agent };
        state.dispatch(self.gpu, blit::reads_host(transfer), |acquire| {
            let dispatch = Dispatch { kernel, shape, arguments: &[] };
            let completion_signal = signal.as_ref().map_or(NO_SIGNAL, |it| it.handle);
            let packet = amd::dispatch_packet(&dispatch, kernargs, [acquire, release]);
            hsa_kernel_dispatch_packet_t { completion_signal, ..packet }
        })?;
        state.announce();
        // The wait that follows finds this fence, and so needs no packet of its own.
        if let Some(signal) = signal {
            state.reclaim();
            self.add_fence(state, signal);
        }
        Ok(())
    }

    unsafe fn copy(&self, to: Span, from: Span, extent: Extent) -> Result<()> {
        // SAFETY: the same promise.
        unsafe { transfer::copy(self.runtime, to, from, extent) }
    }

    unsafe fn fill(&self, to: Span, pattern: [u8; 4], extent: Extent) -> Result<()> {
        // SAFETY: the same promise.
        unsafe { transfer::fill(self.runtime, to, pattern, extent) }
    }

    fn fence(&self, timed: bool) -> Result<Arc<dyn Fence>> {
        let state = &mut *self.state.lock();
        if let Some(fence) = state.closing_fence().filter(|_| !timed) {
            return Ok(fence.clone());
        }
        state.reclaim();
        let signal = Signal::new(self.runtime, 1)?;
        state.ring.barrier(NO_SIGNAL, signal.handle)?;
        Ok(self.add_fence(state, signal))
    }

    fn follow(&self, fence: &Arc<dyn Fence>) -> Result<bool> {
        let Ok(fence) = (fence.clone() as Arc<dyn Any + Send + Sync>).downcast::<HsaFence>() else {
            return Ok(false);
        };
        self.health.depend_on(&fence)?;
        let state = &mut *self.state.lock();
        state.ring.barrier(fence.signal.handle, NO_SIGNAL)?;
        state.followed.push((state.ring.written(), fence));
        Ok(true)
    }

    fn reclaim(&self) {
        let mut state = self.state.lock();
        state.reclaim();
        if state.listener.is_some() {
            self.heap.trim();
        }
        drop(state);
        self.cooperation.iter().for_each(|cooperation| cooperation.reclaim());
    }
}
