//! HIP's implicit order: work on the null stream waits for all that came before on the device's
//! blocking streams, and they wait for it.
//!
//! While only one side is busy, keeping that order only reads flags.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, Weak};

use super::busy;
use super::command::Command;
use super::command_queue::CommandQueue;
use crate::error::Result;
use crate::sync::{Lock, push_weak};

/// That of a null stream which has had no work, and so needs no waiting for.
const FIRST_EPOCH: u64 = 1;

/// A stream's place in that order.
pub(super) enum Order {
    Null(Arc<NullStream>),
    Blocking(Arc<BlockingStream>),
    None,
}

#[repr(align(128))]
pub(super) struct NullStream {
    pub(super) queue: Arc<CommandQueue>,
    /// Odd once a blocking stream has waited for it as it is. The next submission then changes it.
    epoch: AtomicU64,
    /// Whether any blocking stream is fresh, and how many threads are making this one wait.
    any_fresh: AtomicBool,
    joining: AtomicU32,
    /// The flags that say so change only under this lock.
    fresh: Lock<Vec<Weak<BlockingStream>>>,
}

#[repr(align(128))]
pub(super) struct BlockingStream {
    queue: Arc<CommandQueue>,
    pub(super) null: Arc<NullStream>,
    /// The null stream's epoch that it has waited for.
    epoch: AtomicU64,
    /// Whether it has work that the null stream has not been made to wait for.
    is_fresh: AtomicBool,
}

impl Order {
    /// A program cannot replace its null stream, and all blocking streams follow that. So once it
    /// has reported a trap that left the device working, new work gives it another queue.
    #[inline(always)]
    pub(super) fn resume(&self) {
        match self {
            Self::Null(null) => null.queue.resume(),
            Self::Blocking(stream) => stream.null.queue.resume(),
            Self::None => {}
        }
    }

    /// Whether `before_submission` has nothing to do.
    #[inline(always)]
    pub(super) fn is_up_to_date(&self) -> bool {
        match self {
            Self::Null(null) => !null.queue.has_reported_trap() && !null.must_join(),
            Self::Blocking(stream) => !stream.null.queue.has_reported_trap() && !stream.is_behind(),
            Self::None => true,
        }
    }

    /// Makes the stream wait for what its next command must follow.
    #[inline(always)]
    pub(super) fn before_submission(&self) -> Result<()> {
        self.resume();
        match self {
            Self::Null(null) if null.must_join() => null.join(),
            Self::Blocking(stream) if stream.is_behind() => stream.catch_up(),
            _ => Ok(()),
        }
    }

    /// Tells the other side that there is more to wait for.
    #[inline(always)]
    pub(super) fn after_submission(&self) {
        match self {
            Self::Null(null) if null.epoch.load(SeqCst) & 1 == 1 => {
                _ = null.epoch.fetch_add(1, SeqCst)
            }
            Self::Blocking(stream) if !stream.is_fresh.load(SeqCst) => stream.become_fresh(),
            _ => {}
        }
    }
}

impl NullStream {
    pub(super) fn new(queue: Arc<CommandQueue>) -> Arc<Self> {
        let (any_fresh, joining, fresh) = Default::default();
        Arc::new(Self { queue, epoch: FIRST_EPOCH.into(), any_fresh, joining, fresh })
    }

    #[inline(always)]
    fn must_join(&self) -> bool {
        self.any_fresh.load(SeqCst) || self.joining.load(SeqCst) > 0
    }

    /// Waits for the fresh streams. Their flags are cleared first, so another thread that submits
    /// meanwhile cannot go by those, and waits for every busy one.
    #[cold]
    fn join(&self) -> Result<()> {
        let leaders: Vec<_> = if self.joining.fetch_add(1, SeqCst) == 0 {
            self.take_fresh().iter().map(|stream| stream.queue.clone()).collect()
        } else {
            busy::blocking(self.queue.agent()).collect()
        };
        let joined = leaders.iter().map(|it| follow(&self.queue, it)).fold(Ok(()), Result::and);
        self.joining.fetch_sub(1, SeqCst);
        joined
    }

    fn take_fresh(&self) -> Vec<Arc<BlockingStream>> {
        let mut fresh = self.fresh.lock();
        let streams: Vec<_> = fresh.drain(..).filter_map(|it| it.upgrade()).collect();
        streams.iter().for_each(|stream| stream.is_fresh.store(false, SeqCst));
        self.any_fresh.store(false, SeqCst);
        streams
    }
}

impl BlockingStream {
    pub(super) fn new(queue: Arc<CommandQueue>, null: Arc<NullStream>) -> Arc<Self> {
        Arc::new(Self { queue, null, epoch: FIRST_EPOCH.into(), is_fresh: false.into() })
    }

    #[inline(always)]
    fn is_behind(&self) -> bool {
        self.null.epoch.load(SeqCst) != self.epoch.load(SeqCst)
    }

    /// The epoch is made odd first, so that whatever the wait misses will change it.
    fn catch_up(&self) -> Result<()> {
        let epoch = self.null.epoch.fetch_or(1, SeqCst) | 1;
        follow(&self.queue, &self.null.queue).map(|()| self.epoch.store(epoch, SeqCst))
    }

    #[cold]
    fn become_fresh(self: &Arc<Self>) {
        let mut fresh = self.null.fresh.lock();
        push_weak(&mut fresh, Arc::downgrade(self));
        self.null.any_fresh.store(true, SeqCst);
        self.is_fresh.store(true, SeqCst);
    }
}

fn follow(follower: &Arc<CommandQueue>, leader: &Arc<CommandQueue>) -> Result<()> {
    if leader.is_settled() { Ok(()) } else { follower.submit(Command::Wait(leader.record(false)?)) }
}
