//! Events: points in a stream, which the host or another stream can wait for.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use super::command_queue::CommandQueue;
use super::fault::StickyFault;
use crate::agent::{Agent, Awaited, Fence};
use crate::error::{Result, error};
use crate::process::{self, ParentOnly};
use crate::sync::Lock;

/// A point in a stream, set by [`Stream::record`](crate::Stream::record). Recording it again moves
/// it. One that was never recorded counts as reached.
pub struct Event {
    agent: Agent,
    is_timed: bool,
    fault: Option<Arc<StickyFault>>,
    record: ParentOnly<Lock<Option<Arc<EventRecord>>>>,
}

impl Event {
    /// An event for the streams of `agent`.
    pub fn new(agent: &Agent) -> Self {
        Self::with(agent, true, None)
    }

    pub(super) fn with(agent: &Agent, is_timed: bool, fault: Option<Arc<StickyFault>>) -> Self {
        Self { agent: agent.clone(), is_timed, fault, record: ParentOnly::default() }
    }

    /// The agent whose streams can record it.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// Whether its stream has got this far. If so, it reports that stream's first failure.
    pub fn is_reached(&self) -> Result<bool> {
        let Some(record) = self.record()? else { return Ok(true) };
        Ok(record.is_reached()? && record.synchronize().map(|()| true)?)
    }

    /// Waits until its stream has got this far, and reports that stream's first failure.
    pub fn synchronize(&self) -> Result<()> {
        self.record()?.map_or(Ok(()), |record| record.synchronize())
    }

    /// Waits for both, and gives the time from `start` to it, or zero if it came first.
    pub fn elapsed_since(&self, start: &Self) -> Result<Duration> {
        start.synchronize().and(self.synchronize())?;
        let seconds = self.seconds_since(start)?.unwrap_or_default();
        Ok(Duration::from_secs_f64(seconds.max(0.0)))
    }

    /// `None` until both are reached.
    #[doc(hidden)]
    pub fn seconds_since(&self, start: &Self) -> Result<Option<f64>> {
        let is_comparable = start.is_timed && self.is_timed && start.agent == self.agent;
        let records = start.record()?.zip(self.record()?).filter(|_| is_comparable);
        let (start, stop) = records.ok_or_else(|| {
            error!(InvalidArgument, "both events must be timed, recorded, and of one agent")
        })?;
        if !(start.is_reached()? && stop.is_reached()?) {
            return Ok(None);
        }
        start.show_waited();
        stop.show_waited();
        Ok(Some(stop.time()?.as_secs_f64() - start.time()?.as_secs_f64()))
    }

    pub(super) fn record_in(&self, queue: &Arc<CommandQueue>) -> Result<()> {
        if queue.agent() != &self.agent {
            return Err(error!(InvalidArgument, "the event is for another agent"));
        }
        let record = queue.record(self.is_timed)?;
        let _before = self.record.lock().replace(record);
        Ok(())
    }

    /// Its latest record, unless its device has faulted.
    pub(super) fn record(&self) -> Result<Option<Arc<EventRecord>>> {
        process::check_not_forked()?;
        self.fault.as_deref().map_or(Ok(()), StickyFault::poll)?;
        Ok(self.record.lock().clone())
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Event({:?})", self.agent)
    }
}

/// One recording of an event.
pub(crate) struct EventRecord {
    queue: Arc<CommandQueue>,
    /// Its place in the backlog, or 0 if it went straight to the agent.
    position: AtomicU64,
    timed: bool,
    /// Set once the backlog has been worked off up to `position`.
    fence: OnceLock<Result<Arc<dyn Fence>>>,
}

impl EventRecord {
    pub(super) fn new(queue: &Arc<CommandQueue>, timed: bool) -> Arc<Self> {
        Arc::new(Self { queue: queue.clone(), position: 0.into(), timed, fence: OnceLock::new() })
    }

    pub(super) fn queue_at(&self, position: u64) {
        self.position.store(position, Ordering::Relaxed);
    }

    /// `fence` is told whether the record is timed.
    pub(super) fn place(&self, fence: impl FnOnce(bool) -> Result<Arc<dyn Fence>>) -> Result<()> {
        self.fence.get_or_init(|| fence(self.timed)).clone().map(drop)
    }

    pub(super) fn is_in(&self, queue: &Arc<CommandQueue>) -> bool {
        Arc::ptr_eq(&self.queue, queue)
    }

    pub(super) fn fence(&self) -> Option<&Arc<dyn Fence>> {
        self.fence.get()?.as_ref().ok()
    }

    pub(super) fn await_fence(&self) -> Result<&Arc<dyn Fence>> {
        self.queue.reach(self.position.load(Ordering::Relaxed))?;
        let fence =
            self.fence.get().ok_or_else(|| error!(Runtime, "the event was never placed"))?;
        fence.as_ref().map_err(Clone::clone)
    }

    pub(super) fn is_reached(&self) -> Result<bool> {
        self.queue.check()?;
        self.queue.noted(self.fence.get().map_or(Ok(false), |it| it.clone()?.is_reached()))
    }

    /// Waits, and reports the first failure of the stream so far.
    pub(super) fn synchronize(&self) -> Result<()> {
        let waited = self.queue.noted(self.await_fence().and_then(|fence| fence.wait()));
        self.show_waited();
        self.queue.take_error().and(waited)
    }

    fn show_waited(&self) {
        let record = Awaited::Record(std::ptr::from_ref(self).addr());
        self.queue.agent().observer().inspect(|it| it.waited(record));
    }

    /// When a timed record was reached, on its agent's clock.
    fn time(&self) -> Result<Duration> {
        self.await_fence()?.time()
    }
}
