//! A kernel's fault, which stays with its device until that is reset, as on a card.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::agent::Agent;
use crate::error::{Error, ErrorKind, Result};
use crate::sync::Lock;

pub(super) struct StickyFault {
    agent: Agent,
    is_set: AtomicBool,
    error: Lock<Option<Error>>,
    /// Whether a kernel has faulted since the last reset, and whether the program expected that.
    has_faulted: AtomicBool,
    is_expected: AtomicBool,
    /// Whether an unexpected fault came before the last reset.
    has_failed_before: AtomicBool,
}

impl StickyFault {
    pub(super) fn new(agent: &Agent) -> Self {
        let (is_set, error, has_faulted, is_expected, has_failed_before) = Default::default();
        Self { agent: agent.clone(), is_set, error, has_faulted, is_expected, has_failed_before }
    }

    /// Keeps `error` if it is a kernel's fault, and the first.
    #[cold]
    pub(super) fn record(&self, error: &Error) {
        if !error.is_fault() {
            return;
        }
        self.has_faulted.store(true, Relaxed);
        if error.kind() == ErrorKind::BadAddress || !self.agent.backend().confines_traps() {
            self.error.lock().get_or_insert_with(|| error.clone());
            self.is_set.store(true, Release);
        }
    }

    #[inline(always)]
    pub(super) fn is_set(&self) -> bool {
        self.is_set.load(Acquire)
    }

    /// Fails if a fault has been recorded.
    #[inline(always)]
    pub(super) fn check(&self) -> Result<()> {
        if self.is_set() { self.recorded() } else { Ok(()) }
    }

    #[cold]
    fn recorded(&self) -> Result<()> {
        self.error.lock().clone().map_or(Ok(()), Err)
    }

    /// As `check`, after asking the agent for a fault that no wait has met yet.
    pub(super) fn poll(&self) -> Result<()> {
        if let Some(error) = self.agent.backend().fault() {
            self.record(&error);
            return self.check().and(Err(error));
        }
        self.check()
    }

    /// Says that the program meant the present fault to happen.
    pub(super) fn expect(&self) {
        if self.has_faulted.load(Relaxed) {
            self.is_expected.store(true, Relaxed);
        }
    }

    pub(super) fn is_expected(&self) -> bool {
        self.is_expected.load(Relaxed)
    }

    /// Whether any fault, before or since a reset, was not expected. It takes no lock.
    pub(super) fn fails_the_run(&self) -> bool {
        let has_faulted = self.has_faulted.load(Relaxed) || self.agent.backend().fault().is_some();
        self.has_failed_before.load(Relaxed) || has_faulted && !self.is_expected()
    }

    /// Lets the device work again, unless its driver has stopped it for good.
    pub(super) fn clear(&self) -> Result<()> {
        let backend = self.agent.backend();
        let is_final = backend.fault().is_some() || !backend.survives_faults();
        if is_final && let Err(error) = self.poll() {
            return Err(error.context("the driver has stopped this process's queues for good"));
        }
        self.has_failed_before.store(self.fails_the_run(), Relaxed);
        *self.error.lock() = None;
        for flag in [&self.is_set, &self.has_faulted, &self.is_expected] {
            flag.store(false, Release);
        }
        Ok(())
    }
}
