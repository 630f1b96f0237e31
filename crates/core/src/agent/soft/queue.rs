//! Runs a dispatch on the calling thread and the pool, from the packet and kernarg bytes that a
//! GPU would get.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};
use std::time::{Duration, Instant};
use std::{ptr, slice};

use executor::{
    Event, Fault, FaultKind, Job, Machine, PRIVATE_APERTURE, Region, SHARED_APERTURE, Workspace,
};

use super::image::SoftImage;
use super::memory::{AddressSpace, Block, DeviceMemory, PAGE};
use super::observer::{LaunchObserver, WaveObserver};
use super::pool::Task;
use super::services::{Services, ThreadServices};
use super::{Platform, Shared};
use crate::agent::amd::{self, APERTURES_OFFSET, KERNARG_ALIGNMENT, Scope, Service};
use crate::agent::{
    Dispatch, Extent, Fence, KernelRun, Memory, Queue, Shape, Span, now, queue_number,
};
use crate::error::{Error, ErrorKind, Result, contain, error};
use crate::sync::Lock;

/// The queue's page starts with an `amd_queue_t`, and has its one packet here.
const PACKET_OFFSET: usize = 256;
const GRID_OFFSET: usize = 1024;

pub(super) struct SoftQueue {
    platform: Platform,
    agent: Arc<Shared>,
    page: Memory,
    number: u32,
    /// The most that work on one dispatch.
    threads: usize,
    is_cancelled: Arc<AtomicBool>,
    state: Lock<State>,
}

struct State {
    kernargs: Memory,
    workspace: Workspace,
    dispatched: u64,
}

impl SoftQueue {
    pub(super) fn new(platform: Platform, agent: Arc<Shared>, threads: usize) -> Result<Self> {
        let page = platform.space.allocate(PAGE)?;
        let apertures = [SHARED_APERTURE, PRIVATE_APERTURE].map(|base| (base >> 32) as u32);
        // SAFETY: the page is ours, and is host memory.
        unsafe { ptr::write(page.address.byte_add(APERTURES_OFFSET).get() as _, apertures) };
        let kernargs = platform.space.allocate(PAGE)?;
        let state = State { kernargs, workspace: Workspace::default(), dispatched: 0 };
        Ok(Self {
            platform,
            agent,
            page,
            number: queue_number(),
            threads,
            is_cancelled: Arc::default(),
            state: Lock::new(state),
        })
    }

    /// Writes `value` into the queue's page, while none of its kernels runs.
    fn put<T>(&self, offset: usize, value: T) -> u64 {
        assert!(offset + size_of::<T>() <= PAGE);
        let address = self.page.address.byte_add(offset).get();
        // SAFETY: the page is ours, and is host memory.
        unsafe { ptr::write_unaligned(address as *mut T, value) };
        address
    }

    fn service(&self, service: Service, services: &mut Services, shape: &Shape) -> Result<u64> {
        Ok(match service {
            Service::Queue => self.page.address.get(),
            Service::SharedAperture => SHARED_APERTURE >> 32,
            Service::PrivateAperture => PRIVATE_APERTURE >> 32,
            Service::Hostcall => services.hostcall(&self.agent.heap),
            Service::PrintBuffer => services.print_buffer()?,
            // New pages are zeros.
            Service::Heap => self.agent.heap.address(|_| Ok(()))?,
            Service::GridSync => self.put(GRID_OFFSET, amd::grid_information(shape)),
        })
    }

    /// Adds what a bad address is, where that is known.
    fn explain(&self, image: &SoftImage, fault: Fault) -> Error {
        let refusal = match fault.kind {
            FaultKind::BadAddress { address, .. } => {
                self.platform.space.refusal(address, &self.agent.memory)
            }
            _ => None,
        };
        let error = image.explain(fault);
        refusal.map_or(error.clone(), |what| error!(BadAddress, "{error}; that is {what}"))
    }

    /// Writes the kernargs and the packet where the kernel can read them.
    fn stage(
        &self,
        state: &mut State,
        services: &mut Services,
        dispatch: &Dispatch<'_>,
    ) -> Result<executor::Dispatch> {
        let size = dispatch.kernel.metadata.layout.size();
        // Scalar loads are wide, and may read past the last argument.
        if state.kernargs.size < size + KERNARG_ALIGNMENT {
            state.kernargs = self.platform.space.allocate(size + KERNARG_ALIGNMENT)?;
        }
        let kernarg_address = state.kernargs.address.get();
        // SAFETY: the memory is ours and large enough, and no kernel of this queue is running.
        let segment = unsafe { slice::from_raw_parts_mut(kernarg_address as *mut u8, size) };
        amd::write_kernargs(segment, dispatch, |service| {
            self.service(service, services, &dispatch.shape)
        })?;

        let packet = amd::dispatch_packet(dispatch, kernarg_address, [Scope::System, Scope::Agent]);
        let packet_address = self.put(PACKET_OFFSET, packet);
        state.dispatched += 1;
        Ok(executor::Dispatch {
            kernel_object: packet.kernel_object,
            grid: dispatch.shape.grid,
            workgroup: dispatch.shape.workgroup,
            group_segment_size: packet.group_segment_size,
            private_segment_size: packet.private_segment_size,
            kernarg_address,
            packet_address,
            queue_address: self.page.address.get(),
            dispatch_id: state.dispatched - 1,
            cooperative: dispatch.shape.cooperative,
        })
    }
}

impl Queue for SoftQueue {
    fn is_asynchronous(&self) -> bool {
        false
    }

    fn dispatch(&self, dispatch: &Dispatch<'_>) -> Result<()> {
        let kernel = dispatch.kernel;
        let image: &SoftImage = (&*kernel.image as &dyn Any)
            .downcast_ref()
            .ok_or_else(|| error!(InvalidArgument, "the kernel belongs to another agent"))?;
        let explain = |fault| self.explain(image, fault).in_kernel(&kernel.metadata.name);

        let state = &mut *self.state.lock();
        let mut services = Services::default();
        let staged = self.stage(state, &mut services, dispatch)?;
        let (space, device) = (self.platform.space.clone(), self.agent.memory.clone());
        let (code, check) = image
            .observed
            .as_ref()
            .and_then(|(code, observer)| {
                Some((code.clone(), observer.launched(&kernel.metadata, &staged)?))
            })
            .unzip();
        let code = code.unwrap_or_else(|| image.code());
        let job = Job::new(code, &staged, &mut View::new(&space, &device)).map_err(explain)?;
        let job = job.scheduled(check.as_ref().map(|it| it.schedule()).unwrap_or_default());
        let is_serial = check.as_ref().is_some_and(|it| it.is_serial());
        let wanted = if is_serial { 1 } else { job.workgroups().try_into().unwrap_or(usize::MAX) };
        let is_cancelled = self.is_cancelled.clone();
        let run =
            Run { job, space, device, is_cancelled, check, services, failure: OnceLock::new() };
        let timing =
            self.platform.observer.as_ref().filter(|it| it.wants_times()).map(|it| (it, now()));
        let mut run = self.platform.pool.run(run, wanted.min(self.threads), &mut state.workspace);
        if let Some((observer, start)) = timing {
            let (kernel, interval) =
                (KernelRun::of(dispatch, self.agent.properties()), [start, now()]);
            match &run.check {
                Some(check) => check.ran(self.number, kernel, interval),
                None => observer.ran(self.number, vec![(kernel, interval)]),
            }
        }
        let printed = run.services.finish(&kernel.metadata);
        let Some(error) = run.failure.into_inner().or_else(|| run.job.fault().map(explain)) else {
            return printed;
        };
        if run.services.has_asserted() && error.kind() == ErrorKind::KernelFailed {
            return Err(error!(Assertion, "an assertion failed").in_kernel(&kernel.metadata.name));
        }
        Err(error)
    }

    unsafe fn copy(&self, to: Span, from: Span, extent: Extent) -> Result<()> {
        // SAFETY: the same promise.
        extent
            .rows([to, from])
            .try_for_each(|[to, from]| unsafe { self.platform.copy(to, from, extent.width) })
    }

    unsafe fn fill(&self, to: Span, pattern: [u8; 4], extent: Extent) -> Result<()> {
        // SAFETY: the same promise.
        extent
            .rows([to])
            .try_for_each(|[to]| unsafe { self.platform.fill(to, pattern, extent.width) })
    }

    fn fence(&self, _: bool) -> Result<Arc<dyn Fence>> {
        static EPOCH: LazyLock<Instant> = LazyLock::new(Instant::now);
        Ok(Arc::new(Reached(EPOCH.elapsed())))
    }

    fn follow(&self, _: &Arc<dyn Fence>) -> Result<bool> {
        Ok(false)
    }

    fn reclaim(&self) {}

    fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
    }
}

/// Since `dispatch` returns when the kernel has run, a fence is reached when it is made.
struct Reached(Duration);

impl Fence for Reached {
    fn is_reached(&self) -> Result<bool> {
        Ok(true)
    }

    fn wait(&self) -> Result<()> {
        Ok(())
    }

    fn time(&self) -> Result<Duration> {
        Ok(self.0)
    }
}

/// A dispatch under way.
struct Run {
    job: Job,
    space: Arc<AddressSpace>,
    device: Arc<DeviceMemory>,
    is_cancelled: Arc<AtomicBool>,
    check: Option<Box<dyn LaunchObserver>>,
    services: Services,
    /// A failure on the host's side, which cancels the job.
    failure: OnceLock<Error>,
}

impl Task for Run {
    fn run(&self, workspace: &mut Workspace) {
        let mut view = View { run: Some(self), ..View::new(&self.space, &self.device) };
        let outcome = contain(|| {
            view.services = Some(self.services.on_thread(self.job.resident_waves()));
            view.watcher = self.check.as_ref().map(|it| it.watch());
            self.job.run(workspace, &mut view);
            if view.watcher.as_ref().is_some_and(|it| it.is_endless()) {
                let _ = self
                    .failure
                    .set(error!(KernelFailed, "a kernel was stopped, since it could never end"));
            }
            view.watcher.take().into_iter().for_each(|it| it.finish());
            view.services.take().map_or(Ok(()), |it| it.finish(self.job.fault().is_some()))
        });
        if let Err(error) = outcome {
            let _ = self.failure.set(error);
        }
    }
}

/// The address space as one thread sees it during one dispatch.
struct View<'a> {
    space: &'a AddressSpace,
    device: &'a DeviceMemory,
    run: Option<&'a Run>,
    services: Option<ThreadServices<'a>>,
    watcher: Option<Box<dyn WaveObserver + 'a>>,
    /// By first address.
    touched: BTreeMap<usize, Arc<Block>>,
}

impl<'a> View<'a> {
    fn new(space: &'a AddressSpace, device: &'a DeviceMemory) -> Self {
        Self {
            space,
            device,
            run: None,
            services: None,
            watcher: None,
            touched: Default::default(),
        }
    }
}

// SAFETY: `touched` and `services` keep our own memory mapped, and whoever pinned the rest vouched
// for it.
unsafe impl Machine for View<'_> {
    fn region(&mut self, address: u64) -> Option<Region> {
        // Pinned memory costs system calls to find, and the executor's own cache is small.
        let before = self
            .touched
            .range(..=address as usize)
            .next_back()
            .map(|(_, block)| block.region(self.device));
        before.filter(|region| address - region.start < region.len).or_else(|| {
            let Some(block) = self.space.find(address, self.device) else {
                return self.services.as_ref()?.region(address);
            };
            let region = block.region(self.device);
            self.touched.insert(region.start as usize, block);
            Some(region)
        })
    }

    fn interrupt(&mut self, _: u32) {
        if let (Some(run), Some(services)) = (self.run, &self.services) {
            services.serve(|error| _ = run.failure.set(error));
        }
    }

    fn observe(&mut self, event: &Event<'_>) -> bool {
        let regions = |address| {
            let region =
                self.space.find(address, self.device).map(|block| block.region(self.device));
            region.or_else(|| self.services.as_ref()?.region(address))
        };
        self.watcher.as_mut().is_none_or(|watcher| watcher.observe(event, &regions))
    }

    fn cancelled(&self) -> bool {
        self.run.is_some_and(|run| {
            run.failure.get().is_some() || run.is_cancelled.load(Ordering::Relaxed)
        }) || self.watcher.as_ref().is_some_and(|it| it.is_endless())
    }
}
