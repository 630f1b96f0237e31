//! What a graph's node does.

use std::sync::Arc;

use super::{Graph, GraphMemory, Retained};
use crate::agent::{Agent, Extent, Shape, Span};
use crate::error::{Error, Result, error};
use crate::runtime::argument::{KernelArgument, pack};
use crate::runtime::command::{HostFunction, Launch};
use crate::runtime::event::Event;
use crate::runtime::grid::Grid;
use crate::runtime::transfer::Copy;
use crate::runtime::value::ValueOperation;
use crate::state::Kernel;

#[derive(Clone)]
pub struct Operation {
    pub action: Action,
    /// What the program asked for in its own terms, for it to read back.
    pub parameters: Option<Retained>,
}

/// Unlike a command, it can run many times. So it names a context's memory by address and holds none
/// of it: each launch looks that up again, and finds out what has been freed.
pub enum Action {
    Empty,
    Launch(Arc<Launch>),
    /// As for `Context::copy`.
    Copy {
        spans: [Span; 2],
        extent: Extent,
        on_device: [bool; 2],
    },
    /// A copy of a Rust program, which has no context.
    BufferCopy(Arc<Copy>),
    Fill {
        to: Span,
        pattern: [u8; 4],
        extent: Extent,
    },
    HostCall(HostFunction),
    Child(Graph),
    Record(Arc<Event>),
    Wait(Arc<Event>),
    Values(Arc<[ValueOperation]>),
    Allocate(Arc<GraphMemory>),
    Free(Arc<GraphMemory>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum NodeKind {
    Empty,
    Launch,
    Copy,
    Fill,
    HostCall,
    Child,
    Record,
    Wait,
    Values,
    Allocate,
    Free,
}

impl Clone for Action {
    fn clone(&self) -> Self {
        match self {
            Self::Empty => Self::Empty,
            Self::Launch(launch) => Self::Launch(launch.clone()),
            &Self::Copy { spans, extent, on_device } => Self::Copy { spans, extent, on_device },
            Self::BufferCopy(copy) => Self::BufferCopy(copy.clone()),
            &Self::Fill { to, pattern, extent } => Self::Fill { to, pattern, extent },
            Self::HostCall(function) => Self::HostCall(function.clone()),
            Self::Child(graph) => Self::Child(graph.share()),
            Self::Record(event) => Self::Record(event.clone()),
            Self::Wait(event) => Self::Wait(event.clone()),
            Self::Values(operations) => Self::Values(operations.clone()),
            Self::Allocate(memory) => Self::Allocate(memory.clone()),
            Self::Free(memory) => Self::Free(memory.clone()),
        }
    }
}

impl Action {
    /// `prepare` checks the launch, and packs the explicit arguments into zeroed bytes.
    pub fn launch<E: From<Error>>(
        kernel: Kernel,
        prepare: impl FnOnce(&Kernel, &mut [u8]) -> Result<Shape, E>,
    ) -> Result<Self, E> {
        let mut arguments = vec![0; kernel.layout().explicit_size()];
        let shape = prepare(&kernel, &mut arguments)?;
        let launch = Launch { kernel, shape, arguments };
        Ok(Self::Launch(launch.into()))
    }

    pub(super) fn launch_of(
        kernel: &Kernel,
        grid: Grid,
        arguments: &[&dyn KernelArgument],
    ) -> Result<Self> {
        Self::launch(kernel.clone(), |kernel, packed| {
            pack(kernel, grid, arguments.iter().map(|it| it.bytes()), packed)
        })
    }

    /// The agent whose stream it needs, unless any will do.
    pub(super) fn agent(&self) -> Option<&Agent> {
        match self {
            Self::Launch(launch) => Some(launch.kernel.executable().agent()),
            Self::Record(event) => Some(event.agent()),
            _ => None,
        }
    }
}

impl From<Action> for Operation {
    fn from(action: Action) -> Self {
        Self { action, parameters: None }
    }
}

impl Operation {
    pub fn kind(&self) -> NodeKind {
        match self.action {
            Action::Empty => NodeKind::Empty,
            Action::Launch(_) => NodeKind::Launch,
            Action::Copy { .. } | Action::BufferCopy(_) => NodeKind::Copy,
            Action::Fill { .. } => NodeKind::Fill,
            Action::HostCall(_) => NodeKind::HostCall,
            Action::Child(_) => NodeKind::Child,
            Action::Record(_) => NodeKind::Record,
            Action::Wait(_) => NodeKind::Wait,
            Action::Values(_) => NodeKind::Values,
            Action::Allocate(_) => NodeKind::Allocate,
            Action::Free(_) => NodeKind::Free,
        }
    }

    /// An allocation has one address, and so belongs to one node for good.
    pub(super) fn check_is_no_memory(&self, verb: &str) -> Result<()> {
        if matches!(self.kind(), NodeKind::Allocate | NodeKind::Free) {
            return Err(error!(Unsupported, "a node that allocates or frees cannot be {verb}"));
        }
        Ok(())
    }

    pub(super) fn check_replaces(&self, kind: NodeKind) -> Result<()> {
        if self.kind() != kind {
            let own = self.kind();
            return Err(error!(InvalidArgument, "the node's kind is {kind:?}, and not {own:?}"));
        }
        self.check_is_no_memory("changed")
    }
}
