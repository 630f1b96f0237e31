//! An agent as a context's users share it: its null stream, its pools, its peers and its fault.

use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use super::busy;
use super::command_queue::CommandQueue;
use super::event::Event;
use super::fault::StickyFault;
use super::graph::GraphMemory;
use super::null_order::{BlockingStream, NullStream, Order};
use super::pool::Pool;
use super::stream::Stream;
use crate::agent::{Agent, Priority};
use crate::error::Result;
use crate::sync::{Lock, push_weak};

/// What AMD's HIP gives a kernel's `malloc` to start with.
const DEFAULT_HEAP_SIZE: usize = 8 << 20;

pub struct Device {
    pub agent: Agent,
    pub null: Stream,
    /// What the program has set, for it to read back.
    pub flags: AtomicU32,
    pub heap_size: AtomicUsize,
    pub default_pool: Arc<Pool>,
    pub current_pool: Lock<Arc<Pool>>,
    /// It counts the memory of graphs, all of which is listed for peers and for a reset.
    pub graph_pool: Arc<Pool>,
    pub(super) graph_memory: Lock<Vec<Weak<GraphMemory>>>,
    pub(super) peers: Lock<Peers>,
    pub(super) fault: Arc<StickyFault>,
    null_order: Arc<NullStream>,
    /// Those of all its streams, for a reset.
    queues: Lock<Vec<Weak<CommandQueue>>>,
}

/// The other agents whose kernels may touch a device's memory.
#[derive(Default)]
pub(super) struct Peers {
    pub enabled: Vec<Agent>,
    /// Those that were given one of its pools. An agent may grant access only to all of its memory,
    /// so they get that.
    pub of_pools: Vec<Agent>,
}

impl Peers {
    pub(super) fn all(&self) -> impl Iterator<Item = &Agent> {
        self.enabled.iter().chain(self.of_pools.iter().filter(|it| !self.enabled.contains(it)))
    }
}

impl Device {
    pub(super) fn new(agent: &Agent) -> Self {
        let (fault, pool) = (Arc::new(StickyFault::new(agent)), Pool::new(agent));
        let queue = CommandQueue::new(agent, Priority::Normal, false, Some(fault.clone()));
        let null_order = NullStream::new(queue.clone());
        Self {
            agent: agent.clone(),
            queues: Lock::new(vec![Arc::downgrade(&queue)]),
            null: Stream::with(queue, Order::Null(null_order.clone())),
            flags: 0.into(),
            heap_size: DEFAULT_HEAP_SIZE.into(),
            default_pool: pool.clone(),
            current_pool: Lock::new(pool),
            graph_pool: Pool::new(agent),
            graph_memory: Lock::default(),
            peers: Lock::default(),
            fault,
            null_order,
        }
    }

    /// A blocking stream and the null stream wait for each other.
    pub fn stream(&self, is_blocking: bool, priority: Priority) -> Stream {
        let queue = CommandQueue::new(&self.agent, priority, is_blocking, Some(self.fault.clone()));
        push_weak(&mut self.queues.lock(), Arc::downgrade(&queue));
        let blocking = || BlockingStream::new(queue.clone(), self.null_order.clone());
        let order = if is_blocking { Order::Blocking(blocking()) } else { Order::None };
        Stream::with(queue, order)
    }

    pub fn event(&self, is_timed: bool) -> Event {
        Event::with(&self.agent, is_timed, Some(self.fault.clone()))
    }

    /// Waits for every stream, and reports the first failure.
    pub fn synchronize(&self) -> Result<()> {
        let waited = busy::synchronize(&self.agent);
        self.fault.poll().and(waited)
    }

    /// Waits for every stream. A kernel's failure is kept for whoever asks.
    pub fn wait(&self) -> Result<()> {
        busy::wait_for(&self.agent)
    }

    /// Whether its kernels can be given access to another device's memory.
    pub fn reaches(&self, owner: &Self) -> bool {
        self.agent != owner.agent && self.agent.backend().reaches(owner.agent.backend())
    }

    /// Gives up a pool, unless it is the default one.
    pub fn retire_pool(&self, pool: &Arc<Pool>) -> bool {
        let mut current = self.current_pool.lock();
        if Arc::ptr_eq(&current, pool) {
            *current = self.default_pool.clone();
        }
        !Arc::ptr_eq(&self.default_pool, pool)
    }

    pub(super) fn graph_memory(&self) -> Vec<Arc<GraphMemory>> {
        self.graph_memory.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// Gets over a fault, once no stream has work left.
    pub(super) fn recover(&self) -> Result<()> {
        self.flags.store(0, Ordering::Relaxed);
        let queues = self.queues.lock().clone();
        queues.iter().filter_map(Weak::upgrade).for_each(|queue| queue.restart());
        self.fault.clear()
    }
}
