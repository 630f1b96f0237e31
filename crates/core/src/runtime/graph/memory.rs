//! The memory of allocation nodes. It is taken when the node is made, so that its address is known
//! and a launch takes none. It goes when no graph has the node and no launch has left it allocated.

use std::any::Any;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::Action;
use crate::agent::{Memory, Place};
use crate::error::{Result, error};
use crate::runtime::context::Context;
use crate::runtime::device::Device;
use crate::runtime::memory::{Backing, Kind, Owner};
use crate::runtime::pool::Pool;
use crate::runtime::stream::Stream;
use crate::sync::{Lock, push_weak};

pub struct GraphMemory {
    pub memory: Memory,
    /// Its device's pool for graphs, which counts it.
    pub pool: Arc<Pool>,
    has_free_node: AtomicBool,
    /// It keeps itself alive from a launch that allocates it until it is freed.
    allocated: Lock<Option<Arc<Self>>>,
}

impl GraphMemory {
    fn is_allocated(&self) -> bool {
        self.allocated.lock().is_some()
    }

    /// Returns whether that is a change.
    pub(in crate::runtime) fn set_allocated(self: &Arc<Self>, is_allocated: bool) -> bool {
        let before =
            std::mem::replace(&mut *self.allocated.lock(), is_allocated.then(|| self.clone()));
        let change = i64::from(is_allocated) - i64::from(before.is_some());
        self.pool.count(change * self.memory.size as i64, 0);
        change != 0
    }
}

impl Drop for GraphMemory {
    fn drop(&mut self) {
        self.pool.count(0, -(self.memory.size as i64));
    }
}

/// Notes what a launch's nodes allocate and free, unless one of them cannot.
pub(super) fn account<'a>(
    actions: impl Iterator<Item = &'a Action> + Clone,
    frees_first: bool,
) -> Result<()> {
    let changes = actions.filter_map(|action| match action {
        Action::Allocate(memory) => Some((memory, true)),
        Action::Free(memory) => Some((memory, false)),
        _ => None,
    });
    let mut states = FxHashMap::default();
    for (memory, allocates) in changes.clone() {
        let address = memory.memory.address.get();
        let before = states.insert(address, allocates);
        if before.unwrap_or(memory.is_allocated() && !(frees_first && allocates)) == allocates {
            let fault = if allocates { "allocates what is still" } else { "frees what is not" };
            return Err(error!(InvalidArgument, "the graph {fault} allocated, at {address:#x}"));
        }
    }
    changes.for_each(|(memory, allocates)| _ = memory.set_allocated(allocates));
    Ok(())
}

impl Context {
    /// For an allocation node. `size` is not 0.
    pub fn graph_memory(&self, device: &Device, size: usize) -> Result<Arc<GraphMemory>> {
        let (memory, _sharing) =
            self.take_memory(device, size, Place::Device, Default::default())?;
        let (address, pool) = (memory.address.get(), device.graph_pool.clone());
        pool.count(0, size as i64);
        let (has_free_node, allocated) = Default::default();
        let memory = Arc::new(GraphMemory { memory, pool, has_free_node, allocated });
        push_weak(&mut device.graph_memory.lock(), Arc::downgrade(&memory));
        let owner = Owner::Other(Arc::downgrade(&memory) as Weak<dyn Any + Send + Sync>);
        self.map(Backing::new(Kind::Device, &device.agent, address, size, owner))?;
        Ok(memory)
    }

    /// The memory of an allocation node that starts at `address`.
    pub(in crate::runtime) fn graph_memory_at(&self, address: u64) -> Option<Arc<GraphMemory>> {
        self.locate(address).filter(|it| it.offset == 0)?.backing.hold()?.downcast().ok()
    }

    /// What a free node does, of which an allocation node has one at most.
    pub fn graph_free(&self, address: u64) -> Result<Arc<GraphMemory>> {
        let memory = self.graph_memory_at(address);
        memory.filter(|it| !it.has_free_node.swap(true, Relaxed)).ok_or_else(|| {
            error!(InvalidArgument, "{address:#x} is no graph's allocation, or has a free node")
        })
    }

    pub(in crate::runtime) fn capture_allocation(
        &self,
        stream: &Stream,
        device: &Device,
        size: usize,
    ) -> Result<u64> {
        let reused = stream.with_freed(|freed| {
            let fits = |it: &Arc<GraphMemory>| {
                it.pool.agent == device.agent
                    && (size..=size.saturating_mul(2)).contains(&it.memory.size)
            };
            // Only the latest are looked at, so that a long capture takes linear time.
            let mut latest = freed.iter().enumerate().rev().take(64);
            let (index, _) = latest.find(|(_, it)| fits(it))?;
            Some(freed.remove(index))
        })?;
        let memory = reused.map_or_else(|| self.graph_memory(device, size), Ok)?;
        memory.has_free_node.store(false, Relaxed);
        let address = memory.memory.address.get();
        stream.capture_operation(Action::Allocate(memory).into()).map(|()| address)
    }

    pub(in crate::runtime) fn capture_free(&self, stream: &Stream, address: u64) -> Result<()> {
        let memory = self.graph_free(address)?;
        stream.capture_operation(Action::Free(memory.clone()).into())?;
        stream.with_freed(|freed| freed.push(memory))
    }
}
