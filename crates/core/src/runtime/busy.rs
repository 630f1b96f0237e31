//! The streams that may have work or a failure to report, so that a wait for a whole device costs
//! nothing for those that are idle.
//!
//! A stream is listed when it is given work. It stays until a visitor finds it idle, so a thread
//! that launches and waits on its own stream does not come here again.

use std::collections::BTreeMap;
use std::iter;
use std::ops::Bound::{Excluded, Included};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use super::command_queue::CommandQueue;
use crate::agent::Agent;
use crate::error::Result;
use crate::sync::Lock;

/// Entered last: nothing else is locked under it.
static LISTED: Lock<BTreeMap<Key, Weak<CommandQueue>>> = Lock::new(BTreeMap::new());
static SERIAL: AtomicU64 = AtomicU64::new(1);

/// Ordered so that the streams which a wait covers lie together.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    agent: usize,
    is_blocking: bool,
    pub(super) serial: u64,
}

impl Key {
    pub(super) fn new(agent: &Agent, is_blocking: bool) -> Self {
        Self { agent: agent.id(), is_blocking, serial: SERIAL.fetch_add(1, Ordering::Relaxed) }
    }

    pub(super) fn list(self, queue: Weak<CommandQueue>) {
        LISTED.lock().insert(self, queue);
    }

    pub(super) fn unlist(self) {
        LISTED.lock().remove(&self);
    }
}

/// The agent's busy streams that the null stream waits for.
pub(super) fn blocking(agent: &Agent) -> impl Iterator<Item = Arc<CommandQueue>> + use<> {
    visit(agent, true)
}

/// All of the agent's busy streams.
pub(super) fn all(agent: &Agent) -> impl Iterator<Item = Arc<CommandQueue>> + use<> {
    visit(agent, true).chain(visit(agent, false))
}

/// Streams that are made during the visit are left out, so that it ends.
fn visit(agent: &Agent, is_blocking: bool) -> impl Iterator<Item = Arc<CommandQueue>> + use<> {
    let last = Key { agent: agent.id(), is_blocking, serial: SERIAL.load(Ordering::Relaxed) };
    let mut before = Key { serial: 0, ..last };
    let next = move || {
        let listed = LISTED.lock();
        let (&key, queue) = listed.range((Excluded(before), Included(last))).next()?;
        before = key;
        Some(queue.clone())
    };
    iter::from_fn(next).filter_map(|it| it.upgrade()).filter(|it| !it.unlist_if_idle())
}

/// Waits for every stream of `agent`, and reports the first failure.
pub(super) fn synchronize(agent: &Agent) -> Result<()> {
    all(agent).map(|queue| queue.synchronize()).fold(Ok(()), Result::and)
}

/// Waits for every stream of `agent`. A kernel's failure is kept for whoever asks.
pub(super) fn wait_for(agent: &Agent) -> Result<()> {
    let wait = |queue: Arc<CommandQueue>| match queue.wait() {
        // Such a queue runs nothing more, and goes on saying why.
        Err(error) if queue.is_confined(&error) => Ok(()),
        outcome => outcome,
    };
    all(agent).map(wait).fold(Ok(()), Result::and)
}

/// The same for every agent of every program state.
pub(super) fn wait_for_all() {
    everywhere().for_each(|queue| _ = queue.wait());
}

/// The same, but only for kernels that have host globals.
pub(super) fn wait_for_host_globals() {
    everywhere().for_each(|queue| _ = queue.wait_for_host_globals());
}

fn everywhere() -> impl Iterator<Item = Arc<CommandQueue>> {
    let listed: Vec<_> = LISTED.lock().values().cloned().collect();
    listed.into_iter().filter_map(|it| it.upgrade()).filter(|it| !it.unlist_if_idle())
}
