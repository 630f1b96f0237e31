//! The commands of one stream, in order.
//!
//! A launch, and a copy or a fill that a GPU can do alone, goes straight to its queue. What needs the
//! host (a software kernel, any other copy, a host call), and whatever follows it, waits in a backlog.
//! A helper thread works that off, but whoever waits for a command may run it instead, so nothing
//! depends on the helper ever starting.

mod backlog;
mod fifo;
mod launch;
mod waiting;

use std::cell::Cell;
use std::mem;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Condvar, MutexGuard, OnceLock, Weak};

use self::fifo::Fifo;
pub use self::launch::Callee;
use super::busy;
use super::command::{Command, Launch};
use super::event::EventRecord;
use super::fault::StickyFault;
use crate::agent::{Agent, Awaited, LoadedKernel, Priority, Queue};
use crate::error::{Error, Result};
use crate::state::{Executable, Kernel, KernelCache};
use crate::sync::Lock;

/// A caller that gets this many commands ahead waits for half of them.
const MAX_BACKLOG: usize = 4096;

thread_local! {
    static IN_CALLBACK: Cell<bool> = const { Cell::new(false) };
}

/// Aligned so that two streams share no cache line.
#[repr(align(128))]
pub(super) struct CommandQueue {
    agent: Agent,
    priority: Priority,
    /// The compute units that it may use, if that was set before its first work.
    pub(super) mask: OnceLock<Box<[u32]>>,
    key: busy::Key,
    this: Weak<Self>,
    /// What it shares with its device's other streams. Without one, a fault is reported once.
    fault: Option<Arc<StickyFault>>,
    /// Whether a wait has reported a trap that stopped this stream alone.
    has_reported_trap: AtomicBool,
    is_cancelled: AtomicBool,
    state: Lock<State>,
    /// For the helper, and for those who wait.
    posted: Condvar,
    progressed: Condvar,
}

#[derive(Default)]
struct State {
    queue: Option<Arc<dyn Queue>>,
    is_asynchronous: bool,
    /// How many things a GPU's queue was given, and how many of them it is known to have done.
    given: u64,
    drained: u64,
    kernels: KernelCache,
    /// For arguments that are too long for the stack.
    packed: Vec<u8>,
    backlog: Fifo,
    /// Positions count the commands that ever entered the backlog.
    added: u64,
    done: u64,
    /// The last launch of a kernel that has host globals, until it is known to have ended.
    uses_host_globals: u64,
    is_running: bool,
    waiters: usize,
    helper: Helper,
    is_closed: bool,
    is_listed: bool,
    /// Whether it has work that the host has not waited for, if an observer wants all order.
    is_unawaited: bool,
    /// The kernel that was last dispatched, to name it if it never ends.
    latest: Weak<LoadedKernel>,
    /// Code with variables or destructors that what was given may still use. Dropping it may run
    /// kernels, so that is never done under the lock.
    held: Vec<Executable>,
    /// The first failure that nobody has been told of.
    error: Option<Error>,
}

#[derive(Default, PartialEq)]
enum Helper {
    #[default]
    None,
    Awake,
    Asleep,
}

impl State {
    /// For a command that a GPU's queue has been given.
    fn note_launches(&mut self, command: &Command) {
        match command {
            Command::Launch(launch) => hold(&mut self.held, &launch.kernel),
            Command::Launches(all) => {
                all.iter().for_each(|launch| hold(&mut self.held, &launch.kernel));
                all.last().inspect(|launch| launch.kernel.watch(&mut self.latest));
            }
            _ => {}
        }
    }

    fn is_settled(&self) -> bool {
        self.added == self.done && self.given == self.drained && !self.is_unawaited
    }
}

fn dispatch_all(queue: &dyn Queue, launches: &[Arc<Launch>]) -> Result<bool> {
    queue.dispatch_all(&mut launches.iter().map(|launch| launch.dispatch())).map(|()| true)
}

#[inline]
fn hold(held: &mut Vec<Executable>, kernel: &Kernel) {
    let executable = kernel.executable();
    if executable.has_more_than_code() && !held.iter().rev().any(|it| it == executable) {
        held.push(executable.clone());
    }
}

type Guard<'a> = MutexGuard<'a, State>;

impl CommandQueue {
    /// `is_blocking` says whether the null stream waits for it.
    pub(super) fn new(
        agent: &Agent,
        priority: Priority,
        is_blocking: bool,
        fault: Option<Arc<StickyFault>>,
    ) -> Arc<Self> {
        let (mask, has_reported_trap, is_cancelled, state, posted, progressed) = Default::default();
        let (key, agent) = (busy::Key::new(agent, is_blocking), agent.clone());
        Arc::new_cyclic(|this| Self {
            agent,
            priority,
            key,
            this: this.clone(),
            fault,
            mask,
            has_reported_trap,
            is_cancelled,
            state,
            posted,
            progressed,
        })
    }

    /// Whether this thread is running a stream's callback, which that stream's work includes.
    pub(super) fn is_in_callback() -> bool {
        IN_CALLBACK.get()
    }

    pub(super) fn serial(&self) -> u64 {
        self.key.serial
    }

    /// Whether a fault stays with its device, where all of that one's streams see it.
    pub(super) fn shares_faults(&self) -> bool {
        self.fault.is_some()
    }

    /// Makes `error` its own to report, unless it has an earlier one.
    pub(super) fn fail(&self, error: Error) {
        self.state.lock().error.get_or_insert(error);
    }

    pub(super) fn priority(&self) -> Priority {
        self.priority
    }

    pub(super) fn is_closed(&self) -> bool {
        self.state.lock().is_closed
    }

    pub(super) fn agent(&self) -> &Agent {
        &self.agent
    }

    /// Puts `command` behind all that came before.
    pub(super) fn submit(self: &Arc<Self>, command: Command) -> Result<()> {
        if let Command::Wait(record) = &command
            && (record.is_in(self) || record.is_reached().unwrap_or(false))
        {
            if self.agent.observer().is_some() {
                self.show(&mut *self.enter()?, &command);
            }
            return Ok(());
        }
        let transfer = command.transfer(&self.agent);
        let mut state = self.enter()?;
        self.show(&mut state, &command);
        if let Some(queue) = state.queue.as_ref().filter(|_| state.added == state.done) {
            // With no backlog, the agent's queue may take it at once.
            let is_taken = self.noted(match &command {
                Command::Record(record) => record.place(|timed| queue.fence(timed)).map(|()| true),
                Command::Wait(record) => record.fence().map_or(Ok(false), |it| queue.follow(it)),
                Command::Launches(all) if state.is_asynchronous => dispatch_all(&**queue, all),
                // SAFETY: the ends were checked, and memory is freed only after a wait for this.
                _ => transfer.map_or(Ok(false), |it| unsafe { queue.transfer(&it) }.map(|()| true)),
            })?;
            if is_taken {
                // A wait for the stream must cover it, even with nothing else to wait for.
                state.given += u64::from(state.is_asynchronous);
                state.note_launches(&command);
                return Ok(());
            }
        }
        if let Command::Record(record) = &command {
            record.queue_at(state.added + 1);
        }
        state.backlog.push(command);
        self.start(state);
        Ok(())
    }

    fn show(&self, state: &mut State, command: &Command) {
        if let Some(observer) = self.agent.observer() {
            command.show(|work| observer.submitted(self.key.serial, work));
            state.is_unawaited = observer.wants_order();
        }
    }

    fn show_running(&self, command: &Command, was_queued: bool) {
        if let Some(observer) = self.agent.observer().filter(|it| it.wants_order()) {
            command.show(|it| observer.running(self.key.serial, it, was_queued, &command.ranges()));
        }
    }

    /// For when the host knows that the work so far is done.
    pub(super) fn show_waited(&self) {
        if let Some(observer) = self.agent.observer() {
            let mut state = self.state.lock();
            if mem::take(&mut state.is_unawaited) {
                observer.waited(Awaited::Stream(self.key.serial));
            }
        }
    }

    /// Records the end of the work so far.
    pub(super) fn record(self: &Arc<Self>, timed: bool) -> Result<Arc<EventRecord>> {
        let record = EventRecord::new(self, timed);
        self.submit(Command::Record(record.clone())).map(|()| record)
    }

    /// Runs a command on this thread, for a caller who has waited for all that it must follow.
    pub(super) fn run_now(&self, command: &Command) -> Result<()> {
        let mut state = self.enter()?;
        let queue = state.queue.clone().expect("entering makes one");
        self.show(&mut state, command);
        drop(state);
        self.show_running(command, false);
        self.noted(self.run(command, &*queue)).map(drop)
    }

    /// Whether `error` is a fault that has stopped this stream and left its device working.
    pub(super) fn is_confined(&self, error: &Error) -> bool {
        error.is_fault() && self.agent.backend().confines_traps() && self.check().is_ok()
    }

    #[inline]
    pub(super) fn has_reported_trap(&self) -> bool {
        self.has_reported_trap.load(Ordering::Relaxed)
    }

    /// Starts afresh if it has reported a trap.
    #[inline]
    pub(super) fn resume(&self) {
        if self.has_reported_trap() {
            self.restart();
        }
    }

    pub(super) fn take_error(&self) -> Result<()> {
        let own = self.state.lock().error.take();
        self.check().and(own.map_or(Ok(()), Err))
    }

    /// Fails if its device has faulted.
    pub(super) fn check(&self) -> Result<()> {
        self.fault.as_deref().map_or(Ok(()), StickyFault::poll)
    }

    /// Makes a fault in `result` stick.
    #[inline(always)]
    pub(super) fn noted<T>(&self, result: Result<T>) -> Result<T> {
        if let (Err(error), Some(fault)) = (&result, &self.fault) {
            fault.record(error);
        }
        result
    }

    /// Ends the kernel that is running, and all later ones until `restart`, if the agent can.
    pub(super) fn cancel(&self) {
        self.is_cancelled.store(true, Ordering::Relaxed);
        self.state.lock().queue.iter().for_each(|queue| queue.cancel());
    }

    /// Gives up a queue that may have stopped, once the backlog is done. The next work gets another.
    #[cold]
    pub(super) fn restart(&self) {
        let mut state = self.state.lock();
        if state.added == state.done {
            self.is_cancelled.store(false, Ordering::Relaxed);
            self.has_reported_trap.store(false, Ordering::Relaxed);
            (state.drained, state.error) = (state.given, None);
            let _stopped = (state.queue.take(), mem::take(&mut state.held));
            drop(state);
        }
    }

    /// Returns whether it has left the list of busy streams.
    pub(super) fn unlist_if_idle(&self) -> bool {
        let mut state = self.state.lock();
        let is_idle = state.is_settled() && state.error.is_none();
        if is_idle && mem::take(&mut state.is_listed) {
            state.uses_host_globals = 0;
            self.key.unlist();
        }
        is_idle
    }

    /// Lets the helper go, and with it the queue and the kernels, which records would otherwise keep.
    pub(super) fn close(&self) {
        let mut state = self.state.lock();
        state.is_closed = true;
        let queue = if state.added == state.done { state.queue.take() } else { None };
        let _unused = (queue, mem::take(&mut state.kernels));
        drop(state);
        self.posted.notify_one();
    }

    /// The state, listed as busy, with a queue and with room in the backlog.
    #[inline(always)]
    fn enter(&self) -> Result<Guard<'_>> {
        if let Some(fault) = &self.fault {
            fault.check()?;
        }
        let state = self.state.lock();
        let is_ready =
            state.backlog.len() < MAX_BACKLOG && state.queue.is_some() && state.is_listed;
        if is_ready { Ok(state) } else { self.make_ready(state) }
    }

    #[cold]
    fn make_ready<'a>(&'a self, mut state: Guard<'a>) -> Result<Guard<'a>> {
        if state.backlog.len() >= MAX_BACKLOG && !IN_CALLBACK.get() {
            let position = state.added - MAX_BACKLOG as u64 / 2;
            state = self.drive(state, position)?;
        }
        if state.queue.is_none() {
            let mask = self.mask.get().map(|mask| &**mask);
            let queue = self.noted(super::trace::queue(&self.agent, self.priority, mask))?;
            state.is_asynchronous = queue.is_asynchronous();
            state.queue = Some(queue);
        }
        if !mem::replace(&mut state.is_listed, true) {
            self.key.list(self.this.clone());
        }
        Ok(state)
    }
}

impl Drop for CommandQueue {
    fn drop(&mut self) {
        self.key.unlist();
    }
}
