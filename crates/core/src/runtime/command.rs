//! What a stream is given. It is data, so that it can be kept, cloned and looked at.

use std::sync::Arc;

use super::event::EventRecord;
use super::memory::PendingFree;
use super::shared_event::SharedRecord;
use super::transfer::{Copy, Fill};
use super::value::Value;
use crate::agent::{Dispatch, Shape, Touched, Work};
use crate::error::Error;
use crate::state::Kernel;

/// Each kind was checked when it was made.
#[derive(Clone)]
pub(crate) enum Command {
    Launch(Launch),
    /// Those of a graph, none with host globals. An observer is given them one by one instead.
    Launches(Arc<[Arc<Launch>]>),
    Copy(Copy),
    Fill(Fill),
    /// Notes that the stream has got this far.
    Record(Arc<EventRecord>),
    /// Holds later commands back until another stream has got that far.
    Wait(Arc<EventRecord>),
    /// The same for a record of another process.
    WaitShared(SharedRecord),
    /// Writes a value, or holds later commands back until one is there.
    Value(Value),
    HostCall(HostFunction),
    /// Gives memory back once the commands before it are done.
    Free(Arc<PendingFree>),
}

/// The host's own code, which is told of a failure so far and must not wait for a stream.
pub(super) type HostFunction = Arc<dyn Fn(Option<Error>) + Send + Sync>;

#[derive(Clone)]
pub struct Launch {
    pub kernel: Kernel,
    pub shape: Shape,
    /// The explicit arguments at their offsets.
    pub arguments: Vec<u8>,
}

impl Command {
    /// What it touches, unless it is a launch.
    pub(super) fn ranges(&self) -> Vec<Touched> {
        match self {
            Self::Copy(copy) => copy.ranges(),
            Self::Fill(fill) => fill.ranges(),
            Self::Free(pending) => pending.ranges(),
            _ => Vec::new(),
        }
    }

    pub(super) fn show(&self, tell: impl FnOnce(Work<'_>)) {
        match self {
            Self::Launch(launch) => tell(Work::Launch(&launch.dispatch())),
            Self::Copy(copy) => tell(copy.work()),
            Self::Fill(fill) => tell(fill.work()),
            Self::Record(record) => tell(Work::Record(Arc::as_ptr(record).addr())),
            Self::Wait(record) => tell(Work::Wait(Arc::as_ptr(record).addr())),
            Self::Launches(_) => unreachable!("an observed graph has none"),
            Self::WaitShared(_) => tell(Work::WaitValue(0)),
            Self::Value(value) => tell(value.work()),
            Self::HostCall(_) => tell(Work::HostCall),
            Self::Free(_) => tell(Work::Free),
        }
    }

    /// Drops it, but for a launch's argument buffer.
    pub(super) fn into_buffer(self) -> Option<Vec<u8>> {
        match self {
            Self::Launch(launch) => Some(launch.arguments),
            _ => None,
        }
    }
}

impl Launch {
    #[inline(always)]
    pub(super) fn dispatch(&self) -> Dispatch<'_> {
        Dispatch { kernel: self.kernel.loaded(), shape: self.shape, arguments: &self.arguments }
    }
}
