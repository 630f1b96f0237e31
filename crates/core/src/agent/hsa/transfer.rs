//! Copies and fills that the host orders and waits for.
//!
//! One row is copied by ROCr, and so by a DMA engine. Many rows, and large fills, are a kernel of
//! ours on a queue that the GPU keeps for them.

use std::ptr;
use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::blit::{self, Blit};
use super::end::End;
use super::gpu::Gpu;
use super::queue::HsaQueue;
use super::ring::Purpose;
use super::runtime::Runtime;
use super::stage::{PART, Stage};
use crate::agent::amd::Heap;
use crate::agent::{Extent, Place, Priority, Queue, Source, Span, Transfer, fill_host};
use crate::error::{Result, error};
use crate::process::Access;
use crate::sync::Lock;

/// A fill up to this size is copied from the host.
const SEED: usize = 256 << 10;
/// So many bytes of the host's travel with a kernel's arguments.
const MAX_INLINE: usize = 4 << 10;
/// A longer row to or from the host is worth a DMA engine, which leaves the compute units free.
const MAX_HOST_ROW: usize = 1 << 20;

/// What a GPU copies with. Each part is made when it is first needed.
#[derive(Default)]
pub(super) struct Engines {
    blit: OnceCell<Option<Blit>>,
    queue: Lock<Option<Arc<HsaQueue>>>,
    /// Those that no copy is using.
    pub(super) stages: Lock<Vec<Stage>>,
}

impl Engines {
    /// Where the kernels cannot be loaded, ROCr's copy does their work or says what is wrong.
    pub(super) fn blit(&self, runtime: &'static Runtime, gpu: &Gpu) -> Option<&Blit> {
        self.blit.get_or_try_init(|| Blit::load(runtime, gpu)).ok()?.as_ref()
    }
}

fn has_kernels(runtime: &'static Runtime, gpu: &Gpu) -> bool {
    gpu.engines.blit(runtime, gpu).is_some()
}

/// Whether a kernel in the stream's own queue is the best way.
pub(super) fn is_for_a_queue(
    runtime: &'static Runtime,
    gpu: &Gpu,
    transfer: &Transfer<'_>,
) -> bool {
    let Transfer { to: (_, place), extent, .. } = *transfer;
    let is_long_row = extent.width > MAX_HOST_ROW && extent.width == extent.bytes();
    let suits = match transfer.from {
        Source::Bytes(bytes) => bytes.len() <= MAX_INLINE,
        Source::Memory(..) => {
            !(is_long_row && (place == Place::Host || blit::reads_host(transfer)))
        }
        Source::Pattern(_) => true,
    };
    suits && has_kernels(runtime, gpu)
}

/// Runs one kernel, and waits for it.
///
/// # Safety
///
/// The GPU must reach each span, and that must hold the extent.
unsafe fn run_kernel(
    runtime: &'static Runtime,
    gpu: &'static Gpu,
    to: (Span, Place),
    from: Source<'_>,
    extent: Extent,
) -> Result<()> {
    let mut slot = gpu.engines.queue.lock();
    let queue = match slot.clone().filter(|queue| queue.is_healthy()) {
        Some(queue) => queue,
        None => {
            let heap = Heap::new(|_| Err(error!(Unsupported, "copies allocate nothing")));
            let purpose = Purpose::Streams(Priority::Normal);
            slot.insert(HsaQueue::new(runtime, gpu, heap.into(), purpose, None)?.into()).clone()
        }
    };
    drop(slot);
    // SAFETY: the caller's promise, and it waits.
    unsafe { queue.transfer(&Transfer { to, from, extent, is_awaited: true })? };
    queue.fence(false)?.wait()
}

fn find(runtime: &'static Runtime, span: Span, extent: Extent, access: Access) -> Result<End> {
    End::find(runtime, span.address, span.reach(extent).unwrap_or(usize::MAX), access)
}

/// A span as kernels see it.
fn on_gpus(end: &End, span: Span) -> (Span, Place) {
    (span.moved_to(end.side.address), if end.gpu.is_some() { Place::Device } else { Place::Host })
}

/// # Safety
///
/// Each span must hold `extent`, in host memory or ROCr's.
pub(super) unsafe fn copy(
    runtime: &'static Runtime,
    to: Span,
    from: Span,
    extent: Extent,
) -> Result<()> {
    if extent.bytes() == 0 {
        return Ok(());
    }
    let writer = find(runtime, to, extent, Access::Write)?;
    let reader = find(runtime, from, extent, Access::Read)?;
    let gpus = || [reader.gpu, writer.gpu].into_iter().flatten();
    let worker = gpus().find(|gpu| writer.is_reached_by(gpu) && reader.is_reached_by(gpu));
    let is_row = extent.bytes() == extent.width;
    // SAFETY: the caller's promise.
    unsafe {
        match (gpus().next(), worker) {
            (None, _) if is_row => {
                ptr::copy(reader.address as *const u8, writer.address as _, extent.width);
                Ok(())
            }
            (Some(gpu), _) if is_row => Stage::lend(runtime, gpu, |stage| {
                // ROCr has the source's GPU do the work, if it has one.
                if writer.is_reached_by(gpu) && reader.is_reached_by(gpu) {
                    stage.start(0, writer.side, reader.side, extent.width)
                } else {
                    stage.relay(&writer, &reader, extent.width)
                }
            }),
            (_, Some(gpu)) if has_kernels(runtime, gpu) => {
                let (span, place) = on_gpus(&reader, from);
                run_kernel(runtime, gpu, on_gpus(&writer, to), Source::Memory(span, place), extent)
            }
            (Some(gpu), _) if extent.width <= PART && gpus().all(|it| has_kernels(runtime, it)) => {
                let ends = [(&writer, to), (&reader, from)];
                Stage::lend(runtime, gpu, |stage| relay_rows(runtime, stage, ends, extent))
            }
            _ => extent.rows([to, from]).try_for_each(|[to, from]| {
                copy(runtime, Span::linear(to), Span::linear(from), Extent::linear(extent.width))
            }),
        }
    }
}

/// Gathers as many rows or slices in the stage as it holds, and scatters them again.
///
/// # Safety
///
/// As for `copy`, and a row must fit in half of the stage.
unsafe fn relay_rows(
    runtime: &'static Runtime,
    stage: &Stage,
    [to, from]: [(&End, Span); 2],
    extent: Extent,
) -> Result<()> {
    let Extent { width, height, depth } = extent;
    let rows = (2 * PART / width).min(height);
    let slices = (2 * PART / width / height).max(1);
    let corners =
        (0..depth).step_by(slices).flat_map(|z| (0..height).step_by(rows).map(move |y| (y, z)));
    for (y, z) in corners {
        let part = Extent { width, height: rows.min(height - y), depth: slices.min(depth - z) };
        let inner = Span::pitched(stage.half(0).address, width, part.height, part);
        for ((end, span), is_inward) in [(from, true), (to, false)] {
            let outer = span.moved_to(end.address).at([0, y, z]);
            let spans = inner
                .zip(outer)
                .ok_or_else(|| error!(InvalidArgument, "{extent:?} is too large"))?;
            let (inner, outer) = ((spans.0, Place::Host), (spans.1, Place::Device));
            let (to, (from, place)) = if is_inward { (inner, outer) } else { (outer, inner) };
            // SAFETY: the caller's promise, and the part fits in the stage, which is idle.
            unsafe {
                match end.gpu {
                    Some(gpu) => run_kernel(runtime, gpu, to, Source::Memory(from, place), part)?,
                    None => part.rows([to.0, from]).for_each(|[to, from]| {
                        ptr::copy_nonoverlapping(from as *const u8, to as *mut u8, width)
                    }),
                }
            }
        }
    }
    Ok(())
}

/// # Safety
///
/// The span must hold `extent`, in memory of ROCr's.
pub(super) unsafe fn fill(
    runtime: &'static Runtime,
    to: Span,
    pattern: [u8; 4],
    extent: Extent,
) -> Result<()> {
    if extent.bytes() == 0 {
        return Ok(());
    }
    let (end, width) = (find(runtime, to, extent, Access::Write)?, extent.width);
    let mut rows = extent.rows([to.moved_to(end.address)]).map(|[row]| row);
    let is_short_row = width <= SEED && width == extent.bytes();
    // SAFETY: the caller's promise. The seed fits in a half, and is a whole number of patterns.
    unsafe {
        match end.gpu {
            None => {
                rows.for_each(|row| fill_host(row, pattern, width));
                Ok(())
            }
            Some(gpu) if !is_short_row && has_kernels(runtime, gpu) => {
                run_kernel(runtime, gpu, on_gpus(&end, to), Source::Pattern(pattern), extent)
            }
            // The GPU doubles the seed until the row is full.
            Some(gpu) => rows.try_for_each(|row| {
                Stage::lend(runtime, gpu, |stage| {
                    let (to, mut done) =
                        (end.side.at((row - end.address) as usize), width.min(SEED));
                    fill_host(stage.half(0).address, pattern, done);
                    stage.start(0, to, stage.half(0), done)?;
                    while done < width {
                        stage.finish(0)?;
                        stage.start(0, to.at(done), to, done.min(width - done))?;
                        done = done.saturating_mul(2);
                    }
                    Ok(())
                })
            }),
        }
    }
}
