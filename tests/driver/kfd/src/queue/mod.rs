//! AQL queues, each served by a thread that plays the command processor.
//!
//! The HSA specification lets a packet's slot be released as soon as the packet is launched, and
//! that is when it happens here. So a runtime that takes the read index for completion is caught.
//! As on hardware, the kernel goes on reading its packet from that slot.

mod blit;
mod dispatch;
mod kernel;
mod packet;
mod signal;
mod stop;

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU16, AtomicU32, AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use executor::Workspace;
use test_driver::log::Record;

use self::packet::{INVALID_TYPE, Kind, Packet};
use self::signal::Signal;
use self::stop::{QueueError, Stop};
use crate::gpu::Gpu;
use crate::kfd::Kfd;
use crate::os::{self, Errno, Thread, violation};
use crate::uapi::CreateQueue;

const SILENT_DOORBELL: u32 = u32::MAX;
const PROFILING: u32 = 1 << 3;

/// `amd_queue_t`, up to the last field that is used.
#[repr(C)]
struct Descriptor {
    _head: [u64; 3],
    capacity: u32,
    _id: [u32; 7],
    write_index: AtomicU64,
    _apertures: [u64; 8],
    read_index: AtomicU64,
    _scratch_memory: [u64; 5],
    scratch_per_wave64_lane: AtomicU32,
    properties: AtomicU32,
    _reserved: u64,
    inactive_signal: u64,
}

/// A running queue. Dropping it ends whatever it is doing.
pub(crate) struct Queue {
    pub(crate) gpu: usize,
    pub(crate) cooperative: Arc<AtomicBool>,
    destroyed: Arc<AtomicBool>,
    _thread: Thread,
}

impl Queue {
    pub(crate) fn start(
        kfd: &'static Kfd,
        gpu: &'static Gpu,
        id: u32,
        request: &CreateQueue,
    ) -> Result<Self, Errno> {
        let address = request.read_index - std::mem::offset_of!(Descriptor, read_index) as u64;
        let descriptor = gpu.access(address, size_of::<Descriptor>() as u64, |host| host.cast());
        // SAFETY: ROCr keeps the descriptor and the ring until it has destroyed the queue.
        let descriptor: &Descriptor = unsafe { &*descriptor.ok_or(libc::EFAULT)? };
        let ring =
            gpu.access(request.ring, 64 * u64::from(descriptor.capacity), |host| host as usize);
        let doorbell = gpu.doorbells.address + gpu.doorbell_offset(id);
        // SAFETY: the low half of this queue's doorbell, in pages that are never unmapped.
        let doorbell = unsafe { AtomicU32::from_ptr(doorbell as *mut u32) };
        doorbell.store(SILENT_DOORBELL, Ordering::Relaxed);

        let [destroyed, cooperative] = <[Arc<AtomicBool>; 2]>::default();
        let mut processor = Processor {
            kfd,
            gpu,
            id,
            address,
            descriptor,
            ring: ring.ok_or(libc::EFAULT)?,
            ring_address: request.ring,
            doorbell,
            save_area: request.save_area,
            destroyed: destroyed.clone(),
            cooperative: cooperative.clone(),
            next: 0,
            announced: 0,
            fetched: VecDeque::new(),
        };
        let _thread = Thread::spawn(move || processor.serve());
        Ok(Self { gpu: gpu.index, cooperative, destroyed, _thread })
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        self.destroyed.store(true, Ordering::Release);
    }
}

/// A packet, and its kernel's arguments, as they were when the packet was first seen.
struct Fetched {
    packet: Packet,
    kernargs: Option<Vec<u8>>,
}

struct Processor {
    kfd: &'static Kfd,
    gpu: &'static Gpu,
    id: u32,
    /// The descriptor's device address.
    address: u64,
    descriptor: &'static Descriptor,
    /// Where the host and the GPU see the ring.
    ring: usize,
    ring_address: u64,
    doorbell: &'static AtomicU32,
    save_area: u64,
    destroyed: Arc<AtomicBool>,
    cooperative: Arc<AtomicBool>,
    /// The index of the first packet in `fetched`.
    next: u64,
    /// The write index when the doorbell last rang.
    announced: u64,
    fetched: VecDeque<Fetched>,
}

impl Processor {
    fn serve(&mut self) {
        let mut workspace = Workspace::default();
        loop {
            if let Err(stop) = self.step(&mut workspace) {
                return self.report(stop);
            }
        }
    }

    fn step(&mut self, workspace: &mut Workspace) -> Result<(), Stop> {
        self.wait_until(|this| Ok(!this.fetched.is_empty()))?;
        let packet = self.fetched[0].packet;
        if self.published(self.next).is_none_or(|now| now.0 != packet.0) {
            violation(format!("packet {} changed after its header was published", self.next));
        }
        let start = os::gpu_ticks();
        match packet.kind()? {
            Kind::Dispatch(launch) => self.dispatch(&packet, launch, workspace)?,
            Kind::Commands => {
                self.gpu.invalidate_code();
                self.release_slot();
            }
            Kind::Barrier { all, signals } => self.barrier(&packet, |this| {
                let (mut given, mut zero) = (0, 0);
                for handle in signals.into_iter().filter(|handle| *handle != 0) {
                    given += 1;
                    zero += u32::from(this.signal(handle).load()? == 0);
                }
                Ok(if all { zero == given } else { zero > 0 })
            })?,
            Kind::BarrierValue { signal: 0, .. } => self.barrier(&packet, |_| Ok(true))?,
            Kind::BarrierValue { signal, value, mask, condition } => {
                self.barrier(&packet, |this| {
                    let found = this.signal(signal).load()? & mask;
                    let outcomes = [found == value, found != value, found < value, found >= value];
                    let outcome = outcomes.get(condition as usize).copied();
                    outcome
                        .ok_or_else(|| QueueError::Format.because(format!("condition {condition}")))
                })?
            }
        }
        let ticks = self.has_property(PROFILING).then(|| [start, os::gpu_ticks()]);
        match packet.completion_signal() {
            0 => Ok(()),
            handle => self.signal(handle).complete(ticks),
        }
    }

    fn barrier(
        &mut self,
        packet: &Packet,
        is_open: impl Fn(&Self) -> Result<bool, Stop>,
    ) -> Result<(), Stop> {
        self.wait_until(is_open)?;
        let header = packet.header()?;
        if !self.kfd.settings.count_only {
            self.kfd.log(|| Record::Barrier { queue: self.id, header });
        }
        self.release_slot();
        Ok(())
    }

    /// Polls, ever more slowly, and fetches new packets meanwhile.
    fn wait_until(&mut self, is_over: impl Fn(&Self) -> Result<bool, Stop>) -> Result<(), Stop> {
        let mut since = None;
        loop {
            if self.is_cancelled() {
                return Err(Stop::Quietly);
            }
            self.fetch();
            if is_over(self)? {
                return Ok(());
            }
            let idle = since.get_or_insert_with(Instant::now).elapsed();
            thread::sleep((idle / 16).clamp(Duration::from_micros(10), Duration::from_millis(2)));
        }
    }

    fn is_cancelled(&self) -> bool {
        self.destroyed.load(Ordering::Acquire) || self.gpu.is_halted()
    }

    fn fetch(&mut self) {
        let mut index = self.next + self.fetched.len() as u64;
        if index == self.announced && self.doorbell.load(Ordering::Relaxed) != SILENT_DOORBELL {
            // Several producers may ring out of order, and polling sees only the last of them.
            let rung = self.doorbell.swap(SILENT_DOORBELL, Ordering::AcqRel);
            self.announced = self.descriptor.write_index.load(Ordering::Acquire);
            // Before gfx9 ROCr rings with one more than the packet's index.
            let packet = rung.wrapping_sub(u32::from(self.gpu.major < 9));
            if (self.announced as u32).wrapping_sub(packet) as i32 <= 0 {
                violation(format!(
                    "the doorbell rang for packet {packet}, which was never reserved"
                ));
            }
        }
        let end = self.announced.min(self.next + u64::from(self.descriptor.capacity));
        while index < end
            && let Some(packet) = self.published(index)
        {
            self.fetched.push_back(Fetched { packet, kernargs: self.kernargs_of(&packet) });
            index += 1;
        }
    }

    fn slot(&self, index: u64) -> (*mut Packet, &AtomicU16) {
        let slot = self.ring + 64 * (index % u64::from(self.descriptor.capacity)) as usize;
        // SAFETY: within the ring, which outlives this thread.
        (slot as *mut Packet, unsafe { AtomicU16::from_ptr(slot as *mut u16) })
    }

    /// Whether anything but this queue has written to the slot of a packet that it has released.
    fn was_overwritten(&self, index: u64, packet: &Packet) -> bool {
        let mut released = packet.0;
        released[0] = released[0] & !0xffff | u64::from(INVALID_TYPE);
        // SAFETY: within the ring, and any bytes are a packet.
        unsafe { self.slot(index).0.read_volatile() }.0 != released
    }

    fn published(&self, index: u64) -> Option<Packet> {
        let (slot, header) = self.slot(index);
        // SAFETY: a published slot belongs to the GPU.
        (header.load(Ordering::Acquire) as u8 != INVALID_TYPE)
            .then(|| unsafe { slot.read_volatile() })
    }

    fn release_slot(&mut self) -> Fetched {
        self.slot(self.next).1.store(INVALID_TYPE.into(), Ordering::Release);
        self.next += 1;
        self.descriptor.read_index.store(self.next, Ordering::Release);
        self.fetched.pop_front().expect("the current packet")
    }

    fn has_property(&self, property: u32) -> bool {
        self.descriptor.properties.load(Ordering::Acquire) & property != 0
    }

    fn signal(&self, handle: u64) -> Signal {
        Signal { gpu: self.gpu, handle }
    }

    fn inactive_signal(&self) -> Signal {
        self.signal(self.descriptor.inactive_signal)
    }
}
