//! An agent as the C ABI's callers share it.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use super::lane::{Lane, NullOrder, Order};
use crate::agent::{Agent, Priority};
use crate::sync::Lock;

pub(crate) struct Device {
    pub agent: Agent,
    pub null: Arc<Lane>,
    /// What the program has set, for it to read back.
    pub flags: AtomicU32,
    /// The other agents whose kernels may touch this one's memory.
    pub peers: Lock<Vec<Agent>>,
    order: Arc<NullOrder>,
}

impl Device {
    pub(crate) fn new(agent: &Agent) -> Self {
        let order = NullOrder::new(agent);
        Self {
            agent: agent.clone(),
            null: order.null_lane(),
            flags: 0.into(),
            peers: Lock::default(),
            order,
        }
    }

    pub(crate) fn lane(&self, order: Order, priority: Priority) -> Arc<Lane> {
        self.order.lane(order, priority)
    }
}
