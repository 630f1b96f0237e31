//! How a run ends: work in flight finishes, and a failure does not pass for success.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};
use std::{mem, thread};

use super::command_queue::CommandQueue;
use super::context::Context;
use super::device::Device;
use super::{busy, trace};
use crate::agent::AgentKind;
use crate::environment::variable;
use crate::error::{Error, Result, error, say};
use crate::sync::Lock;
use hipstate_format::{Escaped, demangle};

const EXPECT_FAULTS: &str = "HIPSTATE_EXPECT_FAULTS";
const TIMEOUT: &str = "HIPSTATE_EXIT_TIMEOUT";
const DEFAULT_TIMEOUT: Duration = Duration::from_secs(20);
/// How long an exit waits that fails anyway, and how long any other waits in silence.
const SHORT_WAIT: Duration = Duration::from_secs(2);

/// What has gone wrong in a context, beside the faults that its devices keep.
#[derive(Default)]
pub(super) struct Failures {
    /// Whether work was left unfinished, or failed with no call left to return that.
    is_any: AtomicBool,
    has_given_up: AtomicBool,
    /// A fault is told once, however many streams it has stopped.
    told: Lock<BTreeSet<String>>,
}

impl Failures {
    /// Refuses a mistyped setting while there is still a call to fail.
    pub(super) fn check_settings() -> Result<()> {
        timeout().and(expects_faults()).map(drop)
    }
}

impl Context {
    /// Whether the process must not end with status 0. It takes no lock.
    pub fn has_failed(&self) -> bool {
        self.failures.is_any.load(Relaxed)
            || self.devices().iter().any(|it| it.fault.fails_the_run())
    }

    /// For a call that returns a fault. The variable is read on the caller's thread, so that a test
    /// can set it around one fault.
    #[cold]
    pub fn note_fault_seen(&self) {
        if expects_faults().unwrap_or(false) {
            self.devices().iter().for_each(|device| device.fault.expect());
        }
    }

    /// For a failure of queued work that no call will return.
    pub fn report_unheard(&self, error: Error) {
        self.note_fault_seen();
        let was_expected = || self.devices().iter().any(|device| device.fault.is_expected());
        if !(error.is_fault() && (was_expected() || expects_faults().unwrap_or(false))) {
            self.failures.is_any.store(true, Relaxed);
        }
        if self.failures.told.lock().insert(error.to_string()) {
            say(error);
        }
    }

    /// Waits for the work so far, and tells of each failure. `is_failing` says that the process is
    /// going to fail anyway. Once the vendors' runtimes may be gone, `with_gpus` is false.
    pub fn finish(&self, is_failing: bool, with_gpus: bool) {
        if self.failures.has_given_up.load(Relaxed) {
            return;
        }
        let is_chosen = |device: &&Device| with_gpus || device.agent.kind() == AgentKind::Soft;
        let chosen = || self.devices().iter().filter(is_chosen);
        let queues: Vec<_> = chosen().flat_map(|device| busy::all(&device.agent)).collect();
        let unfinished = self.await_queues(&queues, is_failing);
        let failures = queues.iter().filter_map(|queue| queue.take_error().err());
        let faults = chosen().filter_map(|device| device.fault.poll().err());
        failures.chain(faults).for_each(|error| self.report_unheard(error));
        self.note_fault_seen();
        self.failures.has_given_up.store(!unfinished.is_empty(), Relaxed);
        // A callback that calls `exit` is itself the work that does not finish.
        if !unfinished.is_empty() && !CommandQueue::is_in_callback() {
            self.failures.is_any.store(true, Relaxed);
            say(format_args!("{} had not finished when the process ended", describe(&unfinished)));
            // Destructors may wait for them.
            unfinished.iter().for_each(|queue| queue.cancel());
        }
        if with_gpus {
            trace::record_finished();
        }
    }

    /// What the observer has found since the last call, once the work so far is done, or has had as
    /// long as an exit would give it.
    pub fn take_findings(&self) -> String {
        let queues = self.devices().iter().flat_map(|device| busy::all(&device.agent));
        let (start, limit) = (Instant::now(), timeout().unwrap_or(DEFAULT_TIMEOUT));
        for is_done in Vec::from_iter(queues.map(CommandQueue::progress)) {
            while matches!(is_done(), Ok(false)) && start.elapsed() < limit {
                thread::sleep(Duration::from_micros(200));
            }
        }
        self.observer().map(|it| it.take_findings()).unwrap_or_default()
    }

    /// Returns those that are still at work when patience ends.
    fn await_queues(
        &self,
        queues: &[Arc<CommandQueue>],
        is_failing: bool,
    ) -> Vec<Arc<CommandQueue>> {
        let (start, limit) = (Instant::now(), timeout().unwrap_or(DEFAULT_TIMEOUT));
        let mut busy: Vec<_> = queues.iter().map(|it| (it, it.clone().progress())).collect();
        let mut has_spoken = false;
        loop {
            busy.retain(|(_, is_done)| {
                let tell = |error: Error| error.is_fault().then(|| self.report_unheard(error));
                is_done().map_err(tell) == Ok(false)
            });
            let unfinished = || busy.iter().map(|(queue, _)| Arc::clone(queue)).collect::<Vec<_>>();
            let is_late = start.elapsed() >= SHORT_WAIT;
            let is_lost = is_failing || self.has_failed() || CommandQueue::is_in_callback();
            if busy.is_empty() || start.elapsed() >= limit || is_late && is_lost {
                return unfinished();
            } else if is_late && !mem::replace(&mut has_spoken, true) {
                let work = describe(&unfinished());
                say(format_args!("at exit, waiting for {work} for up to {limit:?} ({TIMEOUT})"));
            }
            thread::sleep(Duration::from_micros(200));
        }
    }
}

fn timeout() -> Result<Duration> {
    let parse = |text: &str| {
        let seconds = text.parse().ok().and_then(|it| Duration::try_from_secs_f64(it).ok());
        seconds.ok_or_else(|| error!(InvalidArgument, "`{text}` is not a number of seconds"))
    };
    Ok(variable(TIMEOUT, parse)?.unwrap_or(DEFAULT_TIMEOUT))
}

fn expects_faults() -> Result<bool> {
    let parse = |text: &str| match text {
        "0" | "1" => Ok(text == "1"),
        _ => Err(error!(InvalidArgument, "`{text}` is not 0 or 1")),
    };
    Ok(variable(EXPECT_FAULTS, parse)?.unwrap_or(false))
}

/// A GPU does not say which of a queue's kernels it is running.
fn describe(streams: &[Arc<CommandQueue>]) -> String {
    let name = |stream: &Arc<CommandQueue>| {
        let is_exact = stream.agent().kind() == AgentKind::Soft;
        let doubt = if is_exact { "" } else { " or one before it" };
        Some(format!("kernel {}{doubt}", Escaped(&demangle(&stream.latest_kernel()?))))
    };
    let mut names = BTreeSet::new();
    names.extend(streams.iter().filter_map(name));
    if names.is_empty() {
        return "a stream's copy, callback or wait for a value".into();
    }
    Vec::from_iter(names).join(", ")
}
