//! A kernel dispatch packet: scratch, the checks on its arguments, and its execution.

use std::sync::atomic::Ordering;
use std::time::Instant;

use amdgcn::Isa;
use executor::{Fault, FaultKind, Job, Machine, Region, Space, Workspace};
use test_driver::log::{self, Record, Scope};
use test_driver::{Failure, RESIDENT_WAVES};

use super::kernel::{self, Kernel};
use super::packet::{Kind, Launch, Packet};
use super::stop::{Denied, QueueError, Stop};
use super::{Processor, blit};
use crate::gpu::Mapping;
use crate::os::violation;
use crate::tool;

/// What ROCr's own kernels keep to. Others must not share a cache line with an earlier dispatch.
const BLIT_ALIGNMENT: u64 = 16;

/// The queue property with which ROCr lends scratch for one dispatch only.
const USE_SCRATCH_ONCE: u32 = 1 << 4;

/// What the command processor writes to the queue's inactive signal.
const NEED_WAVE64_SCRATCH: i64 = 1;
const NEED_WAVE32_SCRATCH: i64 = 0x400;
const RETURN_SCRATCH: i64 = 512;

impl Processor {
    /// The arguments of a dispatch packet as they are now, if they are to be watched.
    pub(super) fn kernargs_of(&self, packet: &Packet) -> Option<Vec<u8>> {
        if self.kfd.settings.count_only {
            return None;
        }
        let Ok(Kind::Dispatch(launch)) = packet.kind() else { return None };
        match Kernel::read(self.gpu, launch.kernel_object).ok()?.kernarg_size {
            0 => Some(Vec::new()),
            size => self.gpu.read_bytes(launch.kernarg_address, size.into()),
        }
    }

    pub(super) fn dispatch(
        &mut self,
        packet: &Packet,
        launch: Launch,
        workspace: &mut Workspace,
    ) -> Result<(), Stop> {
        let kernel = Kernel::read(self.gpu, launch.kernel_object)?;
        self.check(packet.header()?, &launch, &kernel)?;
        self.request_scratch(&launch, &kernel)?;
        let settings = &self.kfd.settings;
        if !kernel.is_blit {
            self.kfd.dispatches.fetch_add(1, Ordering::Relaxed);
            self.inject_failure(&launch)?;
        }
        let dispatch_id = self.next;
        let kernargs = self.release_slot().kernargs;

        match self.gpu.isa.filter(|_| !settings.count_only) {
            None if kernel.is_blit => blit::imitate(self.gpu, &launch)?,
            None if settings.count_only => {}
            None => violation(format!("the executor cannot run {}", self.name(&launch))),
            Some(isa) => {
                let kernargs = kernargs
                    .ok_or_else(|| Stop::unmapped(launch.kernarg_address, "a kernarg segment"))?;
                if !kernel.is_blit {
                    let (header, due) = (packet.header()?, Instant::now() + settings.lag);
                    self.kfd.log(|| Record::Dispatch(self.describe(header, &launch, &kernargs)));
                    self.wait_until(|_| Ok(Instant::now() >= due))?;
                }
                let outcome = self.execute(isa, &launch, dispatch_id, workspace);
                if !self.is_cancelled() && self.kernargs_of(packet) != Some(kernargs) {
                    let name = self.name(&launch);
                    violation(format!("the kernargs of {name} were reused before it had finished"));
                }
                if !self.is_cancelled() && self.was_overwritten(dispatch_id, packet) {
                    let name = self.name(&launch);
                    violation(format!(
                        "the packet of {name} was overwritten before it had finished"
                    ));
                }
                outcome?;
            }
        }
        self.return_scratch(&launch)
    }

    fn name(&self, launch: &Launch) -> String {
        let name = kernel::name(self.gpu, launch.kernel_object);
        name.unwrap_or_else(|| format!("the kernel at {:#x}", launch.kernel_object))
    }

    /// What hardware would accept, and then compute nonsense from.
    fn check(&self, header: log::Header, launch: &Launch, kernel: &Kernel) -> Result<(), Stop> {
        let (gpu, kernargs) = (&self.gpu.settings, launch.kernarg_address);
        let is_checked = self.kfd.settings.executable_kernargs && !kernel.is_blit;
        if is_checked && kernel.kernarg_size > 0 && !tool::is_executable(kernargs) {
            let reason = format!("the kernargs of {} are not executable", self.name(launch));
            return Err(Stop::MemoryFault(kernargs, Denied::NoExecute, reason));
        }
        let alignment = if kernel.is_blit { BLIT_ALIGNMENT } else { self.gpu.cache_line };
        let mistake = if !kernargs.is_multiple_of(alignment) {
            "misaligned kernargs"
        } else if header.acquire != Scope::System
            && matches!(&*gpu.processor, "gfx1200" | "gfx1201")
        {
            "an acquire of less than system scope"
        } else if launch.group_segment_size < kernel.group_segment_size {
            "less LDS than its descriptor asks for"
        } else if launch.private_segment_size < kernel.private_segment_size {
            "less scratch than its descriptor asks for"
        } else {
            return Ok(());
        };
        violation(format!("{} was dispatched with {mistake}", self.name(launch)));
    }

    fn inject_failure(&self, launch: &Launch) -> Result<(), Stop> {
        self.kfd.settings.failures.iter().try_for_each(|failure| match failure {
            Failure::QueueError(kernel) if self.name(launch).contains(kernel) => {
                Err(QueueError::Format.because("injected"))
            }
            Failure::Reset(kernel) if self.name(launch).contains(kernel) => Err(Stop::Reset),
            _ => Ok(()),
        })
    }

    /// The executor keeps scratch of its own, but runs only what ROCr has granted memory for.
    fn request_scratch(&mut self, launch: &Launch, kernel: &Kernel) -> Result<(), Stop> {
        let needed = u64::from(launch.private_segment_size) * u64::from(kernel.wave_size) / 64;
        while needed > self.descriptor.scratch_per_wave64_lane.load(Ordering::Acquire).into() {
            self.kfd.log(|| Record::Scratch(launch.private_segment_size));
            self.ask(if kernel.wave_size == 32 {
                NEED_WAVE32_SCRATCH
            } else {
                NEED_WAVE64_SCRATCH
            })?;
        }
        Ok(())
    }

    fn return_scratch(&mut self, launch: &Launch) -> Result<(), Stop> {
        if launch.private_segment_size > 0 && self.has_property(USE_SCRATCH_ONCE) {
            self.ask(RETURN_SCRATCH)?;
            self.wait_until(|this| Ok(!this.has_property(USE_SCRATCH_ONCE)))?;
        }
        Ok(())
    }

    /// Stalls until ROCr's handler has answered. If it refuses, the queue stalls for good.
    fn ask(&mut self, request: i64) -> Result<(), Stop> {
        self.inactive_signal().store(request)?;
        self.wait_until(|this| Ok(this.inactive_signal().load()? == 0))
    }

    fn describe(&self, header: log::Header, launch: &Launch, kernargs: &[u8]) -> log::Dispatch {
        let pointers = kernargs.as_chunks().0.iter().enumerate().filter_map(|(index, word)| {
            self.gpu.with(u64::from_le_bytes(*word), |mapping| Some((8 * index, mapping.kind)))
        });
        log::Dispatch {
            gpu: self.gpu.index,
            queue: self.id,
            cooperative: self.cooperative.load(Ordering::Relaxed),
            kernel: self.name(launch),
            header,
            dimensions: launch.dimensions,
            grid: launch.grid,
            workgroup: launch.workgroup,
            group_segment_size: launch.group_segment_size,
            private_segment_size: launch.private_segment_size,
            kernarg_address: launch.kernarg_address,
            kernargs: kernargs.into(),
            pointers: pointers.collect(),
        }
    }

    fn execute(
        &self,
        isa: Isa,
        launch: &Launch,
        dispatch_id: u64,
        workspace: &mut Workspace,
    ) -> Result<(), Stop> {
        let code = self.gpu.with(launch.kernel_object, |image| Some(self.gpu.code(isa, image)));
        let code = code.ok_or_else(|| Stop::unmapped(launch.kernel_object, "the kernel object"))?;
        let mut view = View { processor: self, in_use: Vec::new() };
        let dispatch = executor::Dispatch {
            kernel_object: launch.kernel_object,
            grid: launch.grid,
            workgroup: launch.workgroup,
            group_segment_size: launch.group_segment_size,
            private_segment_size: launch.private_segment_size,
            kernarg_address: launch.kernarg_address,
            packet_address: self.ring_address
                + 64 * (dispatch_id % u64::from(self.descriptor.capacity)),
            queue_address: self.address,
            dispatch_id,
            cooperative: self.cooperative.load(Ordering::Relaxed),
        };
        let fault = Job::new(code, &dispatch, &mut view).map_or_else(Some, |job| {
            let job = job.limited_to(RESIDENT_WAVES);
            job.run(workspace, &mut view);
            job.fault()
        });
        fault.map_or(Ok(()), |fault| Err(self.stop_for(&fault, launch)))
    }

    fn stop_for(&self, fault: &Fault, launch: &Launch) -> Stop {
        let reason = format!("{}: {fault}", self.name(launch));
        match fault.kind {
            FaultKind::Cancelled => Stop::Quietly,
            FaultKind::BadAddress { space: Space::Global, address, .. } if address >> 47 == 0 => {
                let read_only = self.gpu.with(address, |mapping| Some(!mapping.region().writable));
                let denied =
                    if read_only == Some(true) { Denied::ReadOnly } else { Denied::NotPresent };
                Stop::MemoryFault(address, denied, reason)
            }
            FaultKind::BadJump { target, .. } => {
                Stop::MemoryFault(target, Denied::NoExecute, reason)
            }
            FaultKind::BadAddress { .. } | FaultKind::Misaligned { .. } => {
                QueueError::Aperture.because(reason)
            }
            FaultKind::Trap { .. } => QueueError::Trap.because(reason),
            FaultKind::UnknownInstruction => QueueError::IllegalInstruction.because(reason),
            FaultKind::BadDispatch(_) => QueueError::Code.because(reason),
            _ => violation(reason),
        }
    }
}

/// What a running kernel can reach.
struct View<'a> {
    processor: &'a Processor,
    in_use: Vec<Mapping>,
}

// SAFETY: the process ends if a mapping in `in_use` is unmapped, before its memory is released.
unsafe impl Machine for View<'_> {
    fn region(&mut self, address: u64) -> Option<Region> {
        let known = self.in_use.iter().find(|mapping| mapping.locate(address, 1).is_some());
        known.map(|mapping| mapping.region()).or_else(|| {
            let mapping = self.processor.gpu.with(address, |mapping| Some(mapping.clone()))?;
            Some(self.in_use.push_mut(mapping).region())
        })
    }

    fn interrupt(&mut self, _payload: u32) {
        if !self.processor.gpu.settings.has_atomics {
            violation("a kernel raised a signal over a link that carries no atomic operations");
        }
        self.processor.kfd.events.interrupt();
    }

    fn cancelled(&self) -> bool {
        self.processor.is_cancelled()
    }
}
