//! An AQL queue's ring of packets, and the protocol for writing to it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{ptr, thread};

use hsa_sys::*;

use super::gpu::Gpu;
use super::health::{self, Health};
use super::runtime::{Runtime, call, check, is_in_service, lacks};
use crate::agent::Priority;
use crate::agent::amd::{self, APERTURES_OFFSET, Scope};
use crate::error::Result;

const PACKETS: u32 = 4096;

/// A full ring keeps a GPU busy for far longer than this.
const FULL_PAUSE: Duration = Duration::from_micros(100);

pub(super) const NO_SIGNAL: hsa_signal_t = hsa_signal_t { handle: 0 };

/// How far ahead a slot is claimed.
const LOOKAHEAD: u64 = 8;

/// Any packet: a header and a setup field, then sixty more bytes.
type Packet = [u32; 16];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Purpose {
    Streams(Priority),
    /// ROCr has one such queue for each GPU, and ignores the size and the error callback.
    Cooperative,
}

pub(super) struct Ring {
    runtime: &'static Runtime,
    queue: *mut hsa_queue_t,
    base: *mut Packet,
    /// In packets, a power of two.
    size: u64,
    /// How many packets have been written, and how many of them the GPU has been told of.
    written: u64,
    announced: u64,
    /// The header of the first packet after those. The GPU cannot get past its slot without it.
    withheld: u32,
    /// A read index seen earlier, to spare the cache line that the GPU writes.
    read: u64,
    /// ROCr's error callback points at this.
    pub(super) health: Arc<Health>,
}

// SAFETY: ROCr's queues belong to no thread.
unsafe impl Send for Ring {}

/// Starts to fetch a cache line for writing. The last to write a slot was whoever consumed it.
#[inline(always)]
fn claim(_line: *mut u32) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: a prefetch has no effect that a program can see.
    unsafe {
        std::arch::asm!("prefetchw [{}]", in(reg) _line, options(nostack, readonly, preserves_flags));
    }
}

impl Ring {
    pub(super) fn new(runtime: &'static Runtime, gpu: &Gpu, purpose: Purpose) -> Result<Self> {
        let (api, health) = (&runtime.api, Arc::<Health>::default());
        let (size, data) =
            (PACKETS.min(gpu.max_queue_size), Arc::as_ptr(&health).cast_mut().cast());
        let kind = match purpose {
            Purpose::Streams(_) => HSA_QUEUE_TYPE_MULTI,
            Purpose::Cooperative => HSA_QUEUE_TYPE_COOPERATIVE,
        };
        let mut queue = ptr::null_mut();
        // SAFETY: `health` outlives the queue. The two maximums mean "unknown".
        unsafe {
            call!(
                api,
                hsa_queue_create(
                    gpu.handle,
                    size,
                    kind,
                    Some(health::on_queue_error),
                    data,
                    u32::MAX,
                    u32::MAX,
                    &mut queue
                )
            )?;
            let (base, size) = ((*queue).base_address.cast(), (*queue).size.into());
            let ring = Self {
                runtime,
                queue,
                base,
                size,
                written: 0,
                announced: 0,
                withheld: 0,
                read: 0,
                health,
            };
            call!(api, hsa_amd_profiling_set_profiler_enabled(queue, 1))?;
            match purpose {
                Purpose::Streams(Priority::Low) => {
                    call!(api, hsa_amd_queue_set_priority(queue, HSA_AMD_QUEUE_PRIORITY_LOW))?
                }
                Purpose::Streams(Priority::High) => {
                    call!(api, hsa_amd_queue_set_priority(queue, HSA_AMD_QUEUE_PRIORITY_HIGH))?
                }
                _ => {}
            }
            Ok(ring)
        }
    }

    /// Keeps its kernels to the compute units whose bits are set.
    pub(super) fn restrict(&self, mask: &[u32]) -> Result<()> {
        let name = "hsa_amd_queue_cu_set_mask";
        let set_mask =
            self.runtime.optional.hsa_amd_queue_cu_set_mask.ok_or_else(|| lacks(name))?;
        // SAFETY: the queue is alive, and the mask has so many bits.
        match unsafe { set_mask(self.queue, 32 * mask.len() as u32, mask.as_ptr()) } {
            // `HSA_CU_MASK` has taken some of them away.
            HSA_STATUS_CU_MASK_REDUCED => Ok(()),
            status => check(&self.runtime.api, name, status),
        }
    }

    /// How many packets have been written.
    #[inline]
    pub(super) fn written(&self) -> u64 {
        self.written
    }

    /// The `amd_queue_t`.
    pub(super) fn address(&self) -> u64 {
        self.queue as u64
    }

    /// The upper halves of the LDS and the scratch aperture.
    pub(super) fn apertures(&self) -> [u32; 2] {
        // SAFETY: ROCr's queues are `amd_queue_t`s.
        unsafe { self.queue.byte_add(APERTURES_OFFSET).cast::<[u32; 2]>().read() }
    }

    /// The GPU leaves the packet alone until it is announced.
    #[inline(always)]
    pub(super) fn dispatch(
        &mut self,
        packet: impl FnOnce() -> hsa_kernel_dispatch_packet_t,
    ) -> Result<()> {
        // SAFETY: the packet has no padding.
        self.submit(|| unsafe {
            std::mem::transmute::<hsa_kernel_dispatch_packet_t, Packet>(packet())
        })
    }

    /// Waits for all earlier packets and for `dependency`, makes all writes visible everywhere,
    /// then counts `completion` down. Either signal may be null.
    pub(super) fn barrier(
        &mut self,
        dependency: hsa_signal_t,
        completion: hsa_signal_t,
    ) -> Result<()> {
        let mut packet = hsa_barrier_and_packet_t {
            header: amd::header(HSA_PACKET_TYPE_BARRIER_AND, Scope::System, Scope::System),
            completion_signal: completion,
            ..Default::default()
        };
        packet.dep_signal[0] = dependency;
        // SAFETY: the packet has no padding.
        self.submit(|| unsafe { std::mem::transmute::<hsa_barrier_and_packet_t, Packet>(packet) })?;
        self.announce();
        Ok(())
    }

    /// Moves the write index, which nobody else does, and rings the doorbell.
    #[inline(always)]
    pub(super) fn announce(&mut self) {
        if self.announced != self.written {
            let first = self.slot(self.announced);
            self.announced = self.written;
            let api = &self.runtime.api;
            // SAFETY: the queue is alive, and each packet up to there is whole.
            unsafe {
                (api.hsa_queue_store_write_index_relaxed)(self.queue, self.written);
                AtomicU32::from_ptr(first).store(self.withheld, Ordering::Release);
                (api.hsa_signal_store_screlease)(
                    (*self.queue).doorbell_signal,
                    self.written as i64 - 1,
                );
            }
        }
    }

    #[inline]
    fn slot(&self, index: u64) -> *mut u32 {
        let slot = index as usize & (self.size as usize - 1);
        self.base.wrapping_add(slot).cast()
    }

    /// The packet is made once its slot is free, so that it goes there straight from registers.
    #[inline(always)]
    fn submit(&mut self, packet: impl FnOnce() -> Packet) -> Result<()> {
        self.health.check()?;
        // A running kernel still reads its packet, which is just behind the read index.
        let (index, room) = (self.written, self.size - 1);
        if index - self.read >= room {
            self.await_room(room)?;
        }
        self.written += 1;
        let (slot, packet) = (self.slot(index), packet());
        claim(self.slot(index + LOOKAHEAD));
        // SAFETY: the slot is ours once the read index has passed the packet after its last use, and
        // the GPU leaves it alone until the header says otherwise.
        unsafe {
            ptr::copy_nonoverlapping(packet[1..].as_ptr(), slot.add(1), packet.len() - 1);
            if index == self.announced {
                self.withheld = packet[0];
            } else {
                AtomicU32::from_ptr(slot).store(packet[0], Ordering::Release);
            }
        }
        Ok(())
    }

    #[cold]
    fn await_room(&mut self, room: u64) -> Result<()> {
        loop {
            // SAFETY: the queue is alive.
            self.read = unsafe { self.runtime.api.hsa_queue_load_read_index_scacquire(self.queue) };
            if self.written - self.read < room {
                return Ok(());
            }
            self.health.check()?;
            thread::sleep(FULL_PAUSE);
        }
    }
}

impl Drop for Ring {
    fn drop(&mut self) {
        if is_in_service() {
            // SAFETY: the queue is ours.
            unsafe { self.runtime.api.hsa_queue_destroy(self.queue) };
        } else {
            std::mem::forget(self.health.clone());
        }
    }
}
