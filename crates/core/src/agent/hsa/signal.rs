//! Completion signals, and waits that end when a queue dies.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use hsa_sys::*;

use super::health::Health;
use super::runtime::{Runtime, call, is_in_service};
use crate::agent::Fence;
use crate::error::Result;

/// A dead queue raises no signal, so waits look for an error this often.
const CHECKS_PER_SECOND: u64 = 20;

/// Counts the times that the host has seen work finish.
static COMPLETIONS: AtomicU64 = AtomicU64::new(1);

/// Once this has changed, a copy, another GPU or the host may have written to memory that a GPU's
/// caches still hold.
#[inline]
pub(super) fn completions() -> u64 {
    COMPLETIONS.load(Ordering::Relaxed)
}

pub(super) struct Signal {
    runtime: &'static Runtime,
    pub(super) handle: hsa_signal_t,
}

impl Signal {
    pub(super) fn new(runtime: &'static Runtime, value: i64) -> Result<Self> {
        let mut handle = hsa_signal_t::default();
        // SAFETY: with no consumers named, any agent may wait.
        unsafe { call!(&runtime.api, hsa_signal_create(value, 0, std::ptr::null(), &mut handle))? };
        Ok(Self { runtime, handle })
    }

    pub(super) fn load(&self) -> i64 {
        // SAFETY: the signal is alive.
        unsafe { self.runtime.api.hsa_signal_load_scacquire(self.handle) }
    }

    pub(super) fn store(&self, value: i64) {
        // SAFETY: the signal is alive.
        unsafe { self.runtime.api.hsa_signal_store_screlease(self.handle, value) }
    }

    /// Waits for 0, before the host acts on the work's results.
    pub(super) fn finish(&self, health: &Health) -> Result<()> {
        self.wait(health)?;
        COMPLETIONS.fetch_add(1, Ordering::Relaxed);
        Ok(())
    }

    /// Waits for 0.
    pub(super) fn wait(&self, health: &Health) -> Result<()> {
        let ticks = self.runtime.ticks_per_second / CHECKS_PER_SECOND;
        let (condition, state) = (HSA_SIGNAL_CONDITION_EQ, HSA_WAIT_STATE_BLOCKED);
        while self.load() != 0 {
            health.check()?;
            // SAFETY: the signal is alive.
            unsafe {
                self.runtime.api.hsa_signal_wait_scacquire(self.handle, condition, 0, ticks, state)
            };
        }
        health.check()
    }
}

impl Drop for Signal {
    fn drop(&mut self) {
        if is_in_service() {
            // SAFETY: queues hold the signals of their packets until those are done.
            unsafe { self.runtime.api.hsa_signal_destroy(self.handle) };
        }
    }
}

/// The completion of a packet that releases at system scope.
pub(super) struct HsaFence {
    pub(super) signal: Signal,
    pub(super) agent: hsa_agent_t,
    pub(super) health: Arc<Health>,
}

impl Fence for HsaFence {
    fn is_reached(&self) -> Result<bool> {
        if self.signal.load() == 0 {
            self.wait().map(|()| true)
        } else {
            self.health.check().map(|()| false)
        }
    }

    fn wait(&self) -> Result<()> {
        self.signal.finish(&self.health)
    }

    fn time(&self) -> Result<Duration> {
        let Signal { runtime, handle } = self.signal;
        let mut time = hsa_amd_profiling_dispatch_time_t::default();
        // SAFETY: the signal completed a packet on a queue of this agent, with profiling on.
        unsafe {
            call!(&runtime.api, hsa_amd_profiling_get_dispatch_time(self.agent, handle, &mut time))?
        };
        let nanoseconds =
            u128::from(time.end) * 1_000_000_000 / u128::from(runtime.ticks_per_second);
        Ok(Duration::from_nanos(nanoseconds as u64))
    }
}
