//! What watches an agent. It is handed to the agent when that is built, and sees the commands of
//! every stream and, on the software agent, memory and instructions too.

use std::mem::MaybeUninit;
use std::path::Path;
use std::sync::atomic::{AtomicU32, Ordering};

use super::{Coherence, Dispatch, Extent, Place, Properties, Span};
use crate::error::{Error, Result};

pub trait Observer: Send + Sync {
    /// The agents have been built. An error keeps the program from using them.
    fn started(&self, _is_all_software: bool) -> Result<()> {
        Ok(())
    }

    /// Whether it wants to be told of times, which costs a GPU two fences for each launch.
    fn wants_times(&self) -> bool {
        false
    }

    /// A stream was given `work`, behind all that it was given before. This may be called under the
    /// stream's lock, and so must not call the runtime.
    fn submitted(&self, _stream: u64, _work: Work<'_>) {}

    /// Whether it must see all order, also where the work that is waited for happens to be done.
    fn wants_order(&self) -> bool {
        false
    }

    /// This thread is about to do `work`. If it `was_queued`, it is the oldest of the stream that has
    /// not begun, and otherwise what this thread has just submitted. A GPU's own work is left out.
    fn running(&self, _stream: u64, _work: Work<'_>, _was_queued: bool, _ranges: &[Touched]) {}

    /// The host has learnt that some work is done. This too may be called under a stream's lock.
    fn waited(&self, _awaited: Awaited) {}

    /// This thread's call has failed for a mistake of the program's.
    fn refused(&self, _refusal: Refusal<'_>) {}

    /// This thread has asked for its last error, and got one.
    fn fetched_error(&self) {}

    /// The memory at `address` is not of the usual kind for its place, or may not be.
    fn coherence_set(&self, _address: u64, _coherence: Coherence) {}

    /// Whether it has found something for which the process must fail. This takes no lock.
    fn has_findings(&self) -> bool {
        false
    }

    /// A report of what it has found since the last call.
    fn take_findings(&self) -> String {
        String::new()
    }

    /// This thread has done `work` between two readings of [`now`].
    fn performed(&self, _work: Work<'_>, _interval: [u64; 2]) {}

    /// Kernels of a GPU's queue have run, each between two readings of [`now`].
    fn ran(&self, _queue: u32, _kernels: Vec<(KernelRun, [u64; 2])>) {}

    /// The part that watches the software agent's memory and instructions, if there is one.
    #[cfg(feature = "soft")]
    fn inside(&self) -> Option<&dyn super::soft::SoftObserver> {
        None
    }
}

/// A command, or the loading of code, as an observer sees it.
#[derive(Clone, Copy)]
pub enum Work<'a> {
    Launch(&'a Dispatch<'a>),
    Copy {
        to: Place,
        from: Place,
        bytes: usize,
    },
    Fill {
        to: Place,
        bytes: usize,
    },
    /// The number stands for one record of an event, for as long as that can be waited for.
    Record(usize),
    Wait(usize),
    /// At this address. Whatever writes the value that is waited for comes before what follows.
    WriteValue(u64),
    WaitValue(u64),
    HostCall,
    Free,
    Load {
        file: &'a Path,
        bytes: usize,
    },
}

/// Memory that a command other than a launch reads or writes.
#[derive(Clone, Copy)]
pub struct Touched {
    pub span: Span,
    pub extent: Extent,
    pub writes: bool,
}

#[derive(Clone, Copy)]
pub enum Awaited {
    /// All that it has been given.
    Stream(u64),
    /// As in [`Work::Record`].
    Record(usize),
}

#[derive(Clone, Copy)]
pub enum Refusal<'a> {
    /// No allocation starts at this address.
    Free(u64),
    /// One end of a copy or a fill does not lie in one allocation. It may be pageable memory.
    Range { address: u64, bytes: usize, writes: bool },
    /// One that returns no result to its caller.
    Launch(&'a Error),
}

/// A launch, as much of it as is kept until its times are known.
pub struct KernelRun {
    /// Mangled.
    pub name: String,
    /// Such as `soft:gfx90a`.
    pub agent: String,
    /// Both in work-items.
    pub grid: [u32; 3],
    pub workgroup: [u16; 3],
}

impl KernelRun {
    pub(crate) fn of(dispatch: &Dispatch<'_>, agent: &Properties) -> Self {
        Self {
            name: dispatch.kernel.metadata.name.to_string(),
            agent: format!("{}:{}", agent.kind, agent.target),
            grid: dispatch.shape.grid,
            workgroup: dispatch.shape.workgroup,
        }
    }
}

/// Nanoseconds on a clock that all processes share.
pub fn now() -> u64 {
    let mut time = MaybeUninit::<libc::timespec>::zeroed();
    // SAFETY: the call fills the struct, and zeros are valid if it does not.
    let time = unsafe {
        libc::clock_gettime(libc::CLOCK_MONOTONIC, time.as_mut_ptr());
        time.assume_init()
    };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// A number for a queue whose kernels are timed, which no other in the process has.
pub fn queue_number() -> u32 {
    static QUEUES: AtomicU32 = AtomicU32::new(0);
    QUEUES.fetch_add(1, Ordering::Relaxed)
}
