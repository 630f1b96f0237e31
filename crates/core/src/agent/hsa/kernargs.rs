//! A queue's memory for the arguments of its kernels.

use std::array;
use std::sync::atomic::{Ordering, fence};

use hsa_sys::*;

use super::gpu::Gpu;
use super::ring::{NO_SIGNAL, Ring};
use super::runtime::Runtime;
use super::signal::Signal;
use crate::agent::{Coherence, Memory};
use crate::error::{Result, error};

const CHUNKS: usize = 4;
const CHUNK_SIZE: usize = 128 << 10;

/// A kernel reads its arguments while it runs, long after the read index has passed its packet.
/// So the memory is used in chunks, each free again once a barrier behind its last user is done.
/// That barrier also takes the chunk out of the GPU's caches.
pub(super) struct Kernargs {
    memory: Memory,
    alignment: usize,
    /// Whether the host's writes cross PCIe, where the doorbell could overtake them.
    is_posted: bool,
    /// Each chunk's barrier, and its position in the ring.
    barriers: [(Signal, u64); CHUNKS],
    chunk: usize,
    used: usize,
    /// The position of the latest barrier that has been waited for.
    pub(super) done: u64,
}

impl Kernargs {
    /// It lies where AMD's HIP has it, and is executable since some command processors check that.
    pub(super) fn new(runtime: &'static Runtime, gpu: &Gpu) -> Result<Self> {
        let is_on_device =
            matches!(gpu.version, (9, 4.., _) | (12, 5.., _)) && gpu.properties.card.has_large_bar;
        let pool = if is_on_device { &gpu.pools } else { &gpu.host }.get(Coherence::Coarse);
        // The last line is for `publish`.
        let size = CHUNKS * CHUNK_SIZE + gpu.kernarg_alignment;
        let memory = runtime.allocate(pool, size, HSA_AMD_MEMORY_POOL_EXECUTABLE_FLAG)?;
        if !is_on_device {
            runtime.allow(&memory, &[gpu.handle])?;
        }
        let [a, b, c, d] = array::from_fn(|_| Signal::new(runtime, 0).map(|signal| (signal, 0)));
        Ok(Self {
            memory,
            alignment: gpu.kernarg_alignment,
            is_posted: is_on_device && !gpu.is_on_xgmi,
            barriers: [a?, b?, c?, d?],
            chunk: 0,
            used: 0,
            done: 0,
        })
    }

    /// Room that the host may write, and that no packet in flight points to. `alignment` is a power
    /// of two.
    #[inline]
    pub(super) fn allocate(
        &mut self,
        ring: &mut Ring,
        size: usize,
        alignment: usize,
    ) -> Result<u64> {
        let mask = alignment.max(self.alignment) - 1;
        let mut start = (self.used + mask) & !mask;
        if start + size > CHUNK_SIZE {
            self.next_chunk(ring, size)?;
            start = 0;
        }
        self.used = start + size;
        Ok(self.memory.address.byte_add(self.chunk * CHUNK_SIZE + start).get())
    }

    /// Sees to it that what has been written reaches the GPU before the packets that are announced next.
    #[inline]
    pub(super) fn publish(&self) {
        if self.is_posted {
            let last = self.memory.address.byte_add(CHUNKS * CHUNK_SIZE).get() as *mut u8;
            // A read cannot overtake a write to the same place, nor that the writes before it.
            // SAFETY: the byte is mapped, and nothing else uses it.
            unsafe {
                flush_writes();
                last.write_volatile(0);
                flush_writes();
                last.read_volatile();
            }
        }
    }

    #[cold]
    fn next_chunk(&mut self, ring: &mut Ring, needed: usize) -> Result<()> {
        if needed > CHUNK_SIZE {
            return Err(error!(
                InvalidLaunch,
                "{needed} bytes of arguments are more than {CHUNK_SIZE}"
            ));
        }
        // The barrier announces whatever is before it.
        self.publish();
        let (signal, position) = &mut self.barriers[self.chunk];
        signal.store(1);
        ring.barrier(NO_SIGNAL, signal.handle)?;
        *position = ring.written();

        self.chunk = (self.chunk + 1) % CHUNKS;
        let (signal, position) = &self.barriers[self.chunk];
        signal.wait(&ring.health)?;
        self.done = *position;
        Ok(())
    }
}

/// A GPU's memory is mapped write-combining, which x86 orders only with a real fence instruction.
#[inline]
fn flush_writes() {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 processor has it.
    unsafe {
        std::arch::x86_64::_mm_mfence();
    }
    fence(Ordering::SeqCst);
}
