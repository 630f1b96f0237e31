//! What an [`Observer`](crate::agent::Observer) sees inside the software agent, and asks of it.

use std::ops::Range;
use std::sync::Arc;

use amdgcn::Isa;
use executor::{Dispatch, Event, Interest, Region, Schedule};

use super::Pages;
use crate::agent::{HostRange, KernelRun, Place};
use hipstate_format::{KernelMetadata, Target};

/// It is dropped when the memory that it stands for is given up.
pub(crate) type Watch = Box<dyn Send + Sync>;

pub trait SoftObserver: Send + Sync {
    /// There is an agent of this target.
    fn added(&self, target: &Target);

    /// How many addresses on each side of the program's allocations nothing else is to get.
    fn margin(&self) -> usize;

    /// `pages` hold the allocation and both margins.
    fn allocated(
        &self,
        address: u64,
        size: usize,
        place: Place,
        pages: Arc<Pages>,
    ) -> Option<Watch>;

    fn pinned(&self, range: HostRange) -> Option<Watch>;

    /// The host has filled a range, or copied it `from` another.
    fn written(&self, to: u64, from: Option<u64>, size: usize);

    /// `file` lies at `base`, and its variables in `writable`.
    fn loaded(
        &self,
        file: &[u8],
        isa: Isa,
        base: u64,
        writable: &[Range<u64>],
    ) -> Option<Box<dyn CodeObserver>>;
}

/// Watches one loaded code object.
pub trait CodeObserver: Send + Sync {
    /// Whether it wants an event for each stretch of instructions, beside those for memory and order.
    fn counts_instructions(&self) -> bool;

    /// See `Code::probed`.
    fn probes(&self) -> Box<dyn Fn(u32, u32) -> Interest + Send + Sync>;

    /// `None` lets the launch run unwatched.
    fn launched(
        &self,
        kernel: &KernelMetadata<'_>,
        dispatch: &Dispatch,
    ) -> Option<Box<dyn LaunchObserver>>;
}

/// Watches one launch.
pub trait LaunchObserver: Send + Sync {
    fn schedule(&self) -> Schedule;

    /// Whether one thread must run it all.
    fn is_serial(&self) -> bool;

    /// For each thread that takes part.
    fn watch(&self) -> Box<dyn WaveObserver + '_>;

    /// In place of `Observer::ran`, once every thread has finished.
    fn ran(&self, queue: u32, kernel: KernelRun, interval: [u64; 2]);
}

/// Watches the waves of one thread.
pub trait WaveObserver {
    /// As `Machine::observe`. `regions` finds the memory that kernels can reach at an address.
    fn observe(&mut self, event: &Event<'_>, regions: &dyn Fn(u64) -> Option<Region>) -> bool;

    /// Whether it has seen that the launch can never end.
    fn is_endless(&self) -> bool;

    /// It is called after a fault too.
    fn finish(self: Box<Self>);
}
