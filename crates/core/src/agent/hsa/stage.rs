//! ROCr's asynchronous copy, and the buffer through which it reaches pageable memory.
//!
//! Its synchronous calls spin for ever on a GPU that has stopped, and lock the host's side of a
//! copy, which fails for read-only pages. The buffer's two halves let the host and the GPU work at
//! once.

use std::ops::Range;
use std::ptr;

use hsa_sys::*;

use super::end::{End, Side};
use super::gpu::Gpu;
use super::health::Health;
use super::runtime::{Runtime, call};
use super::signal::Signal;
use crate::agent::Memory;
use crate::error::Result;

/// Half of a staging buffer.
pub(super) const PART: usize = 1 << 20;

/// What one transfer at a time works with.
pub(super) struct Stage {
    runtime: &'static Runtime,
    memory: Memory,
    cpu: hsa_agent_t,
    /// One for each half, 0 while no copy is under way.
    signals: [Signal; 2],
}

impl Stage {
    /// Runs `work` with an idle stage near `gpu`, and waits for all that it has started.
    pub(super) fn lend(
        runtime: &'static Runtime,
        gpu: &Gpu,
        work: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        Health::default().check()?;
        let idle = gpu.engines.stages.lock().pop();
        let stage = idle.map_or_else(|| Self::new(runtime, gpu), Ok)?;
        let result = work(&stage).and(stage.finish(0)).and(stage.finish(1));
        gpu.engines.stages.lock().push(stage);
        result
    }

    fn new(runtime: &'static Runtime, gpu: &Gpu) -> Result<Self> {
        let memory = runtime.allocate_host(gpu, 2 * PART, Default::default())?;
        Ok(Self {
            runtime,
            memory,
            cpu: gpu.host.agent,
            signals: [Signal::new(runtime, 0)?, Signal::new(runtime, 0)?],
        })
    }

    pub(super) fn half(&self, half: usize) -> Side {
        Side { address: self.memory.address.get(), owner: self.cpu }.at(half * PART)
    }

    pub(super) fn finish(&self, half: usize) -> Result<()> {
        self.signals[half].finish(&Health::default())
    }

    /// # Safety
    ///
    /// Both ranges must stay valid until `half` has finished, and it must be idle now.
    pub(super) unsafe fn start(
        &self,
        half: usize,
        to: Side,
        from: Side,
        size: usize,
    ) -> Result<()> {
        let signal = &self.signals[half];
        signal.store(i64::from(size > 0));
        // SAFETY: the caller's promise.
        unsafe {
            call!(
                &self.runtime.api,
                hsa_amd_memory_async_copy(
                    to.address as _,
                    to.owner,
                    from.address as _,
                    from.owner,
                    size,
                    0,
                    ptr::null(),
                    signal.handle
                )
            )
        }
        .inspect_err(|_| signal.store(0))
    }

    /// Each part is brought into a half while the part before it is taken out of the other.
    ///
    /// # Safety
    ///
    /// Both ends must be valid for `size` bytes.
    pub(super) unsafe fn relay(&self, to: &End, from: &End, size: usize) -> Result<()> {
        let count = size.div_ceil(PART);
        let part = |index: usize| (index % 2, index * PART..size.min((index + 1) * PART));
        // SAFETY: the caller's promise, and a half is touched only once it is idle.
        let carry = |(half, range): (usize, Range<usize>), end: &End, is_inward: bool| unsafe {
            self.finish(half)?;
            let outer = Side { address: end.address, ..end.side };
            let (outer, inner) = (outer.at(range.start), self.half(half));
            let (to, from) = if is_inward { (inner, outer) } else { (outer, inner) };
            if end.gpu.is_some() {
                return self.start(half, to, from, range.len());
            }
            ptr::copy_nonoverlapping(from.address as *const u8, to.address as _, range.len());
            Ok(())
        };
        // A GPU's read is started a part ahead. The host's own is done just in time.
        let lead = usize::from(from.gpu.is_some());
        for index in 0..count + lead {
            if index < count {
                carry(part(index), from, true)?;
            }
            if index >= lead {
                carry(part(index - lead), to, false)?;
            }
        }
        Ok(())
    }
}
