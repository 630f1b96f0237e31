//! Kernels by host address, so that a warm launch needs none of the program state's locks.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::library::Library;
use super::{Kernel, ProgramState};
use crate::agent::{Agent, Room};
use crate::error::Result;
use crate::process::Counters;

/// The kernels of one agent.
#[derive(Default)]
pub struct KernelCache(FxHashMap<usize, Resolved>);

/// A kernel, and what must be unchanged for its host address to still mean it.
pub struct Resolved {
    pub kernel: Kernel,
    /// For whoever keeps the cache to note.
    pub(crate) room: Option<Room>,
    generation: u64,
    /// The loader's counters, unless the kernel's library will announce its own unloading, or
    /// cannot be unloaded. Reading them takes the loader's lock.
    counters: Option<Counters>,
}

impl Resolved {
    /// May load code, so no lock may be held.
    pub fn find(state: &ProgramState, function: usize, agent: &Agent) -> Result<Self> {
        let (generation, counters) = (state.generation(), Counters::read());
        let (kernel, is_registered) = state.resolve(function, agent, |it, name| it.kernel(name))?;
        let lasts = |library: Arc<Library>| {
            library.object.is_permanent && library.path() == kernel.executable().path()
        };
        let is_safe = is_registered || state.host.libraries.containing(function).is_some_and(lasts);
        Ok(Self { kernel, room: None, generation, counters: (!is_safe).then_some(counters) })
    }
}

/// Only an opened library that registers nothing comes here.
#[cold]
fn are_current(counters: &Counters) -> bool {
    *counters == Counters::read()
}

impl KernelCache {
    #[inline]
    pub fn get(&self, state: &ProgramState, function: usize) -> Option<&Kernel> {
        self.resolved(state, function).map(|it| &it.kernel)
    }

    #[inline(always)]
    pub(crate) fn resolved(&self, state: &ProgramState, function: usize) -> Option<&Resolved> {
        let resolved @ Resolved { generation, counters, .. } = self.0.get(&function)?;
        let is_current =
            *generation == state.generation() && counters.as_ref().is_none_or(are_current);
        is_current.then_some(resolved)
    }

    /// Returns what is out of date. Dropping that may unload code, so no lock may be held then.
    #[must_use]
    pub fn insert(&mut self, function: usize, resolved: Resolved) -> impl Sized + use<> {
        let has_changed = self.0.contains_key(&function)
            || self.0.values().next().is_some_and(|old| old.generation != resolved.generation);
        let stale = has_changed.then(|| std::mem::take(&mut self.0));
        self.0.insert(function, resolved);
        stale
    }
}
