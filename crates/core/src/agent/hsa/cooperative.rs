//! Launches whose workgroups wait for each other.
//!
//! They all go to the one queue that the driver schedules with the whole GPU to itself. Before
//! gfx940 and gfx11 their barrier is the hardware's (GWS), which a kernel of ours sets up first.

use std::sync::Arc;

use super::executable;
use super::gpu::Gpu;
use super::queue::HsaQueue;
use super::ring::Purpose;
use super::runtime::Runtime;
use crate::agent::amd::Heap;
use crate::agent::{Dispatch, LoadedKernel, Queue, Shape};
use crate::error::Result;
use crate::sync::Lock;
use hipstate_format::Target;

/// Where an ELF header has its flags.
const FLAGS_OFFSET: usize = 48;

/// What the queues of one agent share.
pub(super) struct Cooperation {
    runtime: &'static Runtime,
    gpu: &'static Gpu,
    heap: Arc<Heap>,
    started: Lock<Option<Started>>,
}

struct Started {
    queue: HsaQueue,
    opener: Option<LoadedKernel>,
}

impl Cooperation {
    pub(super) fn new(runtime: &'static Runtime, gpu: &'static Gpu, heap: Arc<Heap>) -> Self {
        Self { runtime, gpu, heap, started: Lock::default() }
    }

    /// Runs `dispatch` after all that `origin` has, and before all that it will get.
    #[cold]
    pub(super) fn dispatch(&self, origin: &HsaQueue, dispatch: &Dispatch<'_>) -> Result<()> {
        let mut slot = self.started.lock();
        // ROCr hands out the same queue until it is destroyed, so one that has stopped goes first.
        slot.take_if(|started| !started.queue.is_healthy());
        let Started { queue, opener } = match &mut *slot {
            Some(started) => started,
            vacant => vacant.insert(self.start()?),
        };
        queue.follow(&origin.fence(false)?)?;
        if let Some(kernel) = opener {
            let others = (dispatch.shape.workgroups() as u32 - 1).to_le_bytes();
            queue.enqueue(&Dispatch { kernel, shape: Shape::ONE_WORK_ITEM, arguments: &others })?;
        }
        queue.enqueue(dispatch)?;
        origin.follow(&queue.fence(false)?).map(drop)
    }

    /// Lets go of what finished dispatches held, unless another thread is launching.
    pub(super) fn reclaim(&self) {
        if let Some(Some(started)) = self.started.try_lock().as_deref() {
            started.queue.reclaim();
        }
    }

    fn start(&self) -> Result<Started> {
        let code = opener_for(&self.gpu.properties.target);
        let load = |code| executable::own(self.runtime, self.gpu, code, ["open_barrier"]);
        let opener = code.map(load).transpose()?.map(|[kernel]| kernel);
        let heap = self.heap.clone();
        let queue = HsaQueue::new(self.runtime, self.gpu, heap, Purpose::Cooperative, None)?;
        Ok(Started { queue, opener })
    }
}

/// The code object of `barrier/open.cl`, if the target needs it. The instructions are the same for
/// a whole generation, so only the header has to name the processor.
fn opener_for(target: &Target) -> Option<Vec<u8>> {
    let mut code = match target.version()? {
        (9, 0, _) => include_bytes!("barrier/gfx90a.co").to_vec(),
        (10, ..) => include_bytes!("barrier/gfx1030.co").to_vec(),
        _ => return None,
    };
    code[FLAGS_OFFSET..][..4].copy_from_slice(&target.elf_flags()?.to_le_bytes());
    Some(code)
}

#[cfg(test)]
mod tests {
    use object::{Object, ObjectSection};
    use test_support::Build;

    use super::*;

    /// The flags, the descriptor, and the code without its padding.
    fn essentials(code: &[u8]) -> [&[u8]; 3] {
        let file = object::read::elf::ElfFile64::<object::LittleEndian>::parse(code).unwrap();
        let section = |name| file.section_by_name(name).unwrap().data().unwrap();
        [&code[FLAGS_OFFSET..][..4], section(".rodata"), &section(".text")[..36]]
    }

    #[test]
    fn the_opener_is_what_clang_makes_for_each_processor() {
        for processor in ["gfx900", "gfx906", "gfx908", "gfx90a", "gfx90c", "gfx1012", "gfx1035"] {
            let built = Build::new("clang-15")
                .args(["-target", "amdgcn-amd-amdhsa", &format!("-mcpu={processor}")])
                .args(["-mcode-object-version=4", "-nogpulib", "-O2"])
                .input("crates/core/src/agent/hsa/barrier/open.cl");
            let built = std::fs::read(built.output("open.co")).unwrap();
            let ours = opener_for(&Target::lenient(processor)).unwrap();
            assert_eq!(essentials(&ours), essentials(&built), "{processor}");
        }
    }
}
