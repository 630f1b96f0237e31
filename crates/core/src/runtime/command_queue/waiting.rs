//! Asking how far a stream's work has come, and waiting for it.

use std::cell::OnceCell;
use std::mem;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::{CommandQueue, Guard};
use crate::error::Result;

impl CommandQueue {
    /// Whether all work is known to be done, without asking the agent.
    pub(in crate::runtime) fn is_settled(&self) -> bool {
        self.state.lock().is_settled()
    }

    /// Whether all work is done.
    pub(in crate::runtime) fn is_idle(&self) -> Result<bool> {
        let mut state = self.state.lock();
        let is_reached = match state.queue.as_ref().filter(|_| state.given != state.drained) {
            _ if state.added != state.done => false,
            Some(queue) => self.noted(queue.fence(false).and_then(|it| it.is_reached()))?,
            None => true,
        };
        if is_reached {
            state.drained = state.given;
            let _held = mem::take(&mut state.held);
            drop(state);
            self.show_waited();
        }
        Ok(is_reached)
    }

    /// Gives a test, which never waits, of whether the work so far is done. Later work is left out,
    /// unless a GPU's queue has it.
    pub(in crate::runtime) fn progress(self: Arc<Self>) -> impl Fn() -> Result<bool> {
        let position = self.state.lock().added;
        let fence = OnceCell::new();
        move || {
            let state = self.state.lock();
            let queue = state.queue.as_ref().filter(|_| state.given != state.drained);
            match queue {
                _ if state.done < position => Ok(false),
                Some(queue) => {
                    let fence = fence.get_or_init(|| queue.fence(false)).clone();
                    self.noted(fence.and_then(|fence| fence.is_reached()))
                }
                None => Ok(true),
            }
        }
    }

    /// The mangled name of the kernel that was last dispatched, unless the host's work is running.
    pub(in crate::runtime) fn latest_kernel(&self) -> Option<String> {
        let latest = self.state.lock().latest.clone();
        latest.upgrade().map(|kernel| kernel.metadata.name.to_string())
    }

    /// Waits for the work so far. A failure is kept for `take_error`.
    pub(in crate::runtime) fn wait(&self) -> Result<()> {
        let state = self.state.lock();
        let position = state.added;
        let state = self.drive(state, position)?;
        self.drain_queue(state).inspect(|()| self.show_waited())
    }

    /// Waits until no kernel that has host globals is left to run.
    pub(in crate::runtime) fn wait_for_host_globals(&self) -> Result<()> {
        let state = self.state.lock();
        let position = state.uses_host_globals;
        if position == 0 {
            return Ok(());
        }
        self.drain_queue(self.drive(state, position)?)?;
        let mut state = self.state.lock();
        if state.uses_host_globals == position {
            state.uses_host_globals = 0;
        }
        Ok(())
    }

    /// Waits for the work so far, and reports its first failure.
    pub(in crate::runtime) fn synchronize(&self) -> Result<()> {
        let waited = self.wait();
        let outcome = self.take_error().and(waited.clone());
        if waited.is_err_and(|it| self.is_confined(&it)) {
            self.has_reported_trap.store(true, Ordering::Relaxed);
        }
        outcome
    }

    /// Returns once the backlog has been worked off up to `position`.
    pub(in crate::runtime) fn reach(&self, position: u64) -> Result<()> {
        self.drive(self.state.lock(), position).map(drop)
    }

    /// Waits for what the queue has been given.
    pub(super) fn drain_queue(&self, mut state: Guard<'_>) -> Result<()> {
        let Some(queue) = state.queue.clone().filter(|_| state.given != state.drained) else {
            return Ok(());
        };
        let (fence, given) = (queue.fence(false), state.given);
        let _held = mem::take(&mut state.held);
        drop(state);
        self.noted(fence.and_then(|fence| fence.wait()))?;
        queue.reclaim();
        let mut state = self.state.lock();
        state.drained = state.drained.max(given);
        Ok(())
    }
}
