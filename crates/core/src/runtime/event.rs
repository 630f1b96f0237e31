//! Events: points in a stream, which the host or another stream can wait for.

use std::any::Any;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;
use std::{fmt, mem};

use once_cell::sync::OnceCell;

use super::command::Command;
use super::command_queue::CommandQueue;
use super::fault::StickyFault;
use super::graph::capture::{Capture, CapturedRecord};
use super::shared_event::{SharedEvent, SharedRecord};
use super::value::poll;
use crate::agent::{Agent, Awaited, Fence, IpcHandle};
use crate::error::{Result, Rule, error};
use crate::process::{self, ParentOnly};
use crate::sync::{self, Lock};

/// A point in a stream, set by [`Stream::record`](crate::Stream::record). Recording it again moves
/// it. One that was never recorded counts as reached.
pub struct Event {
    agent: Agent,
    is_timed: bool,
    fault: Option<Arc<StickyFault>>,
    records: ParentOnly<Lock<Records>>,
    /// None unless other processes may open it. It is made when the first is to.
    shared: ParentOnly<Option<OnceCell<Arc<SharedEvent>>>>,
}

#[derive(Default)]
struct Records {
    latest: Option<Arc<EventRecord>>,
    /// One made in a capture since.
    captured: Option<CapturedRecord>,
}

impl Event {
    /// An event for the streams of `agent`.
    pub fn new(agent: &Agent) -> Self {
        Self::with(agent, true, None)
    }

    pub(super) fn with(agent: &Agent, is_timed: bool, fault: Option<Arc<StickyFault>>) -> Self {
        let (records, shared) = Default::default();
        Self { agent: agent.clone(), is_timed, fault, records, shared }
    }

    /// The agent whose streams can record it.
    pub fn agent(&self) -> &Agent {
        &self.agent
    }

    /// Whether its stream has got this far. If so, it reports that stream's first failure.
    pub fn is_reached(&self) -> Result<bool> {
        if let Some(record) = self.foreign_record() {
            return record.is_reached();
        }
        let Some(record) = self.record()? else { return Ok(true) };
        Ok(record.is_reached()? && record.synchronize().map(|()| true)?)
    }

    /// Waits until its stream has got this far, and reports that stream's first failure.
    pub fn synchronize(&self) -> Result<()> {
        match self.foreign_record() {
            Some(record) => poll(|| record.is_reached()),
            None => self.record()?.map_or(Ok(()), |record| record.synchronize()),
        }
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
        // Other processes see it reached no later than this one does.
        if let Some(record) = self.shared().map(SharedEvent::record) {
            let own = record.clone();
            let finish = Command::HostCall(Arc::new(move |error| own.finish(error.is_some())));
            queue.submit(finish).inspect_err(|_| record.finish(true))?;
        }
        let record = queue.record(self.is_timed)?;
        let records = Records { latest: Some(record), captured: None };
        let _before = mem::replace(&mut *self.records.lock(), records);
        Ok(())
    }

    pub(super) fn set_captured(&self, record: CapturedRecord) {
        self.records.lock().captured = Some(record);
    }

    /// Its latest record and the capture of that, if that is going on.
    pub(super) fn captured(&self) -> Option<(Arc<Capture>, CapturedRecord)> {
        let record = self.records.lock().captured.clone()?;
        Some((record.capture()?, record))
    }

    /// What a stream is given that is to wait for it, outside a capture.
    pub(super) fn wait_command(&self) -> Result<Option<Command>> {
        let foreign = self.foreign_record().map(Command::WaitShared);
        Ok(foreign.or(self.latest()?.map(Command::Wait)))
    }

    /// Its latest record, for the host to ask about.
    fn record(&self) -> Result<Option<Arc<EventRecord>>> {
        let latest = self.latest()?;
        let cause = "the event was recorded in a capture, and so stands for no work yet";
        self.captured().map_or(Ok(latest), |(it, _)| Err(it.invalidate(Rule::CapturedEvent, cause)))
    }

    /// Its latest record outside a capture, unless its device has faulted.
    fn latest(&self) -> Result<Option<Arc<EventRecord>>> {
        process::check_not_forked()?;
        self.fault.as_deref().map_or(Ok(()), StickyFault::poll)?;
        Ok(self.records.lock().latest.clone())
    }

    fn shared(&self) -> Option<&Arc<SharedEvent>> {
        self.shared.as_ref()?.get()
    }

    fn foreign_record(&self) -> Option<SharedRecord> {
        self.shared()?.foreign()
    }
}

/// Sharing with other processes.
#[doc(hidden)]
impl Event {
    pub fn shareable(self) -> Self {
        Self { shared: ParentOnly::new(Some(OnceCell::new())), ..self }
    }

    /// Makes it the one that another process has exported.
    pub fn opened(self, handle: &IpcHandle) -> Result<Self> {
        Ok(Self { shared: ParentOnly::new(Some(SharedEvent::open(handle)?.into())), ..self })
    }

    /// None unless it is `shareable`.
    pub fn export(&self) -> Result<Option<IpcHandle>> {
        let create = || {
            let shared = SharedEvent::create()?;
            if let Some(own) = self.latest()?.filter(|it| !it.is_reached().unwrap_or(false)) {
                // Its stream may have been given more by now, so a thread waits for just this.
                let record = shared.record();
                let finish =
                    move || record.finish(own.await_fence().and_then(|it| it.wait()).is_err());
                sync::spawn(c"hipstate-event", finish).map_err(|it| error!(Runtime, "{it}"))?;
            }
            Ok(shared)
        };
        let shared = self.shared.as_ref().map(|shared| shared.get_or_try_init(create));
        shared.map(|shared| shared.map(|it| it.handle())).transpose()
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

    /// Drops `kept` once its stream has got this far.
    pub(super) fn keep_until_reached(&self, kept: Arc<dyn Any + Send + Sync>) {
        if matches!(self.is_reached(), Ok(false)) {
            // A stream that has failed runs nothing more.
            let _ = self.queue.submit(Command::HostCall(Arc::new(move |_| drop(kept.clone()))));
        }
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
