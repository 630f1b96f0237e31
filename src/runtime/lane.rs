//! A stream with HIP's implicit order: work on the null stream waits for all that came before on
//! the device's blocking streams, and they wait for it.
//!
//! While only one side is busy, keeping that order reads two flags and takes no lock.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Weak};

use super::sequence::Sequence;
use crate::agent::{Agent, Priority};
use crate::error::{Error, Result};
use crate::sync::Lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Order {
    Null,
    Blocking,
    Free,
}

/// What the streams of one device share.
#[repr(align(128))]
pub(super) struct NullOrder {
    null: Arc<Sequence>,
    /// Changes after each submission to the null stream.
    epoch: AtomicU64,
    /// Whether any blocking stream is fresh, and how many threads are making the null stream wait.
    any_fresh: AtomicBool,
    joining: AtomicU32,
    blocking: Lock<Vec<Weak<Lane>>>,
}

#[repr(align(128))]
pub(crate) struct Lane {
    pub order: Order,
    pub priority: Priority,
    sequence: Arc<Sequence>,
    shared: Arc<NullOrder>,
    /// The null stream's epoch that it has waited for.
    epoch: AtomicU64,
    /// Whether it has work that the null stream has not been made to wait for.
    is_fresh: AtomicBool,
}

impl NullOrder {
    pub(super) fn new(agent: &Agent) -> Arc<Self> {
        let (epoch, any_fresh, joining, blocking) = Default::default();
        Arc::new(Self {
            null: Sequence::new(agent, Priority::Normal),
            epoch,
            any_fresh,
            joining,
            blocking,
        })
    }

    pub(super) fn null_lane(self: &Arc<Self>) -> Arc<Lane> {
        self.lane(Order::Null, Priority::Normal)
    }

    pub(super) fn lane(self: &Arc<Self>, order: Order, priority: Priority) -> Arc<Lane> {
        let sequence = match order {
            Order::Null => self.null.clone(),
            _ => Sequence::new(self.null.agent(), priority),
        };
        let (shared, epoch, is_fresh) = (self.clone(), 0.into(), false.into());
        let lane = Arc::new(Lane { order, priority, sequence, shared, epoch, is_fresh });
        if order == Order::Blocking {
            let mut blocking = self.blocking.lock();
            if blocking.len() == blocking.capacity() {
                blocking.retain(|other| other.strong_count() > 0);
            }
            blocking.push(Arc::downgrade(&lane));
        }
        lane
    }

    fn blocking(&self) -> Vec<Arc<Lane>> {
        self.blocking.lock().iter().filter_map(Weak::upgrade).collect()
    }

    /// A flag is cleared before its stream is marked, so another thread that submits meanwhile
    /// cannot go by the flags, and marks them all.
    #[cold]
    fn join(&self) -> Result<()> {
        let is_alone = self.joining.fetch_add(1, SeqCst) == 0;
        self.any_fresh.store(false, SeqCst);
        let lanes = self.blocking();
        let mut fresh = lanes.iter().filter(|lane| {
            lane.is_fresh.swap(false, SeqCst) || !is_alone || self.joining.load(SeqCst) > 1
        });
        let joined = fresh.try_for_each(|lane| follow(&self.null, &lane.sequence));
        self.joining.fetch_sub(1, SeqCst);
        joined
    }
}

fn follow(follower: &Arc<Sequence>, leader: &Arc<Sequence>) -> Result<()> {
    if leader.is_settled() { Ok(()) } else { follower.follow(&leader.mark(false)?) }
}

impl Lane {
    pub(crate) fn agent(&self) -> &Agent {
        self.sequence.agent()
    }

    /// Lets `add` put work on the sequence, in its place among the device's other streams.
    #[inline]
    pub(crate) fn submit<T, E: From<Error>>(
        &self,
        add: impl FnOnce(&Arc<Sequence>) -> Result<T, E>,
    ) -> Result<T, E> {
        let shared = &*self.shared;
        match self.order {
            Order::Null if shared.any_fresh.load(SeqCst) || shared.joining.load(SeqCst) > 0 => {
                shared.join()?
            }
            Order::Blocking => {
                let epoch = shared.epoch.load(SeqCst);
                if epoch != self.epoch.load(SeqCst) {
                    follow(&self.sequence, &shared.null)?;
                    self.epoch.store(epoch, SeqCst);
                }
            }
            _ => {}
        }
        let added = add(&self.sequence)?;
        match self.order {
            Order::Null => _ = shared.epoch.fetch_add(1, SeqCst),
            Order::Blocking => {
                for flag in [&self.is_fresh, &shared.any_fresh] {
                    if !flag.load(SeqCst) {
                        flag.store(true, SeqCst);
                    }
                }
            }
            Order::Free => {}
        }
        Ok(added)
    }

    /// Its own sequence, after those that the null stream stands for.
    fn sequences(&self) -> impl Iterator<Item = Arc<Sequence>> {
        let others = if self.order == Order::Null { self.shared.blocking() } else { Vec::new() };
        others.into_iter().map(|lane| lane.sequence.clone()).chain([self.sequence.clone()])
    }

    /// Waits for the work so far, and reports its first failure.
    pub(crate) fn synchronize(&self) -> Result<()> {
        self.sequences().map(|sequence| sequence.synchronize()).fold(Ok(()), Result::and)
    }

    /// Whether the work so far is done. If so, it reports the first failure.
    pub(crate) fn query(&self) -> Result<bool> {
        for sequence in self.sequences() {
            if !sequence.is_idle()? {
                return Ok(false);
            }
        }
        self.sequences().try_for_each(|sequence| sequence.take_error()).map(|()| true)
    }

    /// Waits for all that new work would follow, so that the caller can do that work itself.
    pub(crate) fn await_turn(&self) -> Result<()> {
        if self.order == Order::Blocking {
            self.shared.null.wait()?;
        }
        self.synchronize()
    }

    /// Whether new work would start at once.
    pub(crate) fn is_clear(&self) -> bool {
        self.sequences().all(|sequence| sequence.is_settled())
            && (self.order != Order::Blocking || self.shared.null.is_settled())
    }

    /// Waits for the work, and lets go of what the stream holds.
    pub(crate) fn close(&self) -> Result<()> {
        let result = self.sequence.synchronize();
        self.sequence.close();
        result
    }
}
