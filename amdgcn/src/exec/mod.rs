//! Runs dispatches. No instruction has a meaning yet, so every job is refused.

use std::ops::Range;
use std::sync::Arc;

use crate::{Dispatch, Fault, FaultKind, Isa, Machine};

/// The lazily decoded instructions of one loaded image, shared by threads and dispatches.
pub struct Code(());

impl Code {
    /// Describes an image at these device addresses. Nothing is read until it runs.
    pub fn new(_isa: Isa, _range: Range<u64>) -> Self {
        Self(())
    }
}

/// One thread's reusable registers, LDS and scratch.
#[derive(Default)]
pub struct Workspace(());

/// A dispatch in progress.
pub struct Job(());

impl Job {
    /// Reads the kernel's descriptor and checks the dispatch.
    pub fn new(_: Arc<Code>, dispatch: &Dispatch, _: &mut dyn Machine) -> Result<Self, Fault> {
        Err(Fault::new(FaultKind::UnknownInstruction, dispatch.kernel_object))
    }

    /// The number of workgroups in the grid.
    pub fn workgroups(&self) -> u64 {
        0
    }

    /// Runs workgroups until none is left to claim, or the job has faulted.
    pub fn run(&self, _: &mut Workspace, _: &mut dyn Machine) {}

    /// The first fault.
    pub fn fault(&self) -> Option<Fault> {
        None
    }
}
