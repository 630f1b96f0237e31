//! Times the kernels of a GPU's queue, with a timed fence on each side of each.

use std::collections::VecDeque;
use std::sync::{Arc, Once, Weak};
use std::thread;
use std::time::{Duration, Instant};

use crate::agent::{
    Agent, Dispatch, Extent, Fence, KernelRun, Priority, Queue, Span, now, queue_number,
};
use crate::error::{Result, contain};
use crate::process;
use crate::sync::{Lock, push_weak};

/// How many launches may await their times before the finished ones are recorded.
const BATCH: usize = 256;
const EXIT_PATIENCE: Duration = Duration::from_secs(2);

static ALL: Lock<Vec<Weak<Traced>>> = Lock::new(Vec::new());

struct Traced {
    queue: Arc<dyn Queue>,
    agent: Agent,
    number: u32,
    /// What turns the agent's clock into the host's.
    offset: u64,
    flights: Lock<VecDeque<Flight>>,
}

type Flight = (KernelRun, [Arc<dyn Fence>; 2]);

/// A new queue, which is timed if that is wanted. The software agent takes its own times.
pub(super) fn queue(
    agent: &Agent,
    priority: Priority,
    mask: Option<&[u32]>,
) -> Result<Arc<dyn Queue>> {
    static FIRST: Once = Once::new();
    let queue = match mask {
        Some(mask) => agent.backend().masked_queue(priority, mask)?,
        None => agent.backend().queue(priority)?,
    };
    if !agent.observer().is_some_and(|it| it.wants_times()) || !queue.is_asynchronous() {
        return Ok(queue);
    }
    // Only an agent's first queue is sure to be idle.
    let sibling = newest_of(agent);
    let offset = sibling.map_or_else(|| offset(&*queue), |it| Ok(it.offset))?;
    let agent = agent.clone();
    let traced =
        Arc::new(Traced { queue, agent, number: queue_number(), offset, flights: Lock::default() });
    push_weak(&mut ALL.lock(), Arc::downgrade(&traced));
    // SAFETY: the handler is ours. Registered after the vendor's runtime was opened, it runs before
    // that runtime's destructors.
    FIRST.call_once(|| _ = unsafe { libc::atexit(at_exit) });
    Ok(traced)
}

fn all() -> Vec<Arc<Traced>> {
    ALL.lock().iter().filter_map(Weak::upgrade).collect()
}

fn newest_of(agent: &Agent) -> Option<Arc<Traced>> {
    let count = ALL.lock().len();
    let at = |index: usize| ALL.lock().get(index)?.upgrade();
    (0..count).rev().filter_map(at).find(|it| it.agent == *agent)
}

/// Records the launches that have finished.
pub(super) fn record_finished() {
    all().iter().for_each(|traced| _ = traced.record_finished());
}

fn offset(queue: &dyn Queue) -> Result<u64> {
    let fence = queue.fence(true)?;
    fence.wait()?;
    Ok(now().wrapping_sub(fence.time()?.as_nanos() as u64))
}

extern "C" fn at_exit() {
    if process::is_forked() {
        return;
    }
    let start = Instant::now();
    let _: Result<()> = contain(|| {
        for traced in all() {
            while !traced.record_finished() && start.elapsed() < EXIT_PATIENCE {
                thread::sleep(Duration::from_micros(200));
            }
        }
        Ok(())
    });
}

impl Traced {
    /// Returns whether none is left. A kernel that failed has no times.
    fn record_finished(&self) -> bool {
        let mut flights = self.flights.lock();
        let is_over = |flight: &mut Flight| flight.1[1].is_reached().unwrap_or(true);
        let time = |fence: &Arc<dyn Fence>| {
            Some(self.offset.wrapping_add(fence.time().ok()?.as_nanos() as u64))
        };
        let span = |(launch, [start, end]): Flight| Some((launch, [time(&start)?, time(&end)?]));
        let finished =
            std::iter::from_fn(|| flights.pop_front_if(is_over)).filter_map(span).collect();
        if let Some(observer) = self.agent.observer() {
            observer.ran(self.number, finished);
        }
        flights.is_empty()
    }
}

impl Drop for Traced {
    fn drop(&mut self) {
        self.record_finished();
    }
}

impl Queue for Traced {
    fn is_asynchronous(&self) -> bool {
        true
    }

    fn dispatch(&self, dispatch: &Dispatch<'_>) -> Result<()> {
        let launch = KernelRun::of(dispatch, self.agent.properties());
        let start = self.queue.fence(true)?;
        self.queue.dispatch(dispatch)?;
        // If the kernel has faulted already, the next wait says so, as it would without timing.
        let Ok(end) = self.queue.fence(true) else { return Ok(()) };
        let mut flights = self.flights.lock();
        flights.push_back((launch, [start, end]));
        if flights.len().is_multiple_of(BATCH) {
            drop(flights);
            self.record_finished();
        }
        Ok(())
    }

    unsafe fn copy(&self, to: Span, from: Span, extent: Extent) -> Result<()> {
        // SAFETY: the same promise.
        unsafe { self.queue.copy(to, from, extent) }
    }

    unsafe fn fill(&self, to: Span, pattern: [u8; 4], extent: Extent) -> Result<()> {
        // SAFETY: the same promise.
        unsafe { self.queue.fill(to, pattern, extent) }
    }

    fn fence(&self, timed: bool) -> Result<Arc<dyn Fence>> {
        self.queue.fence(timed)
    }

    fn follow(&self, fence: &Arc<dyn Fence>) -> Result<bool> {
        self.queue.follow(fence)
    }

    fn reclaim(&self) {
        self.queue.reclaim();
        self.record_finished();
    }
}
