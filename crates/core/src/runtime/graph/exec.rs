//! An instantiated graph: its nodes and those of its children in one list, each after all that it follows.

use std::sync::Arc;
use std::{fmt, mem};

use rustc_hash::FxHashMap;

use super::plan::Plan;
use super::{Action, Graph, Node, NodeKind, Operation, Retained, memory};
use crate::error::{Error, Result, error};
use crate::process::{self, ParentOnly};
use crate::runtime::argument::KernelArgument;
use crate::runtime::command::Command;
use crate::runtime::context::Context;
use crate::runtime::event::EventRecord;
use crate::runtime::grid::Grid;
use crate::runtime::stream::Stream;
use crate::state::Kernel;
use crate::sync::Lock;

/// A [`Graph`] as it was when it was instantiated, ready for
/// [`Stream::launch_graph`](crate::Stream::launch_graph). A change to it affects only later launches.
pub struct GraphExec {
    state: ParentOnly<Lock<State>>,
}

struct State {
    tasks: Vec<Task>,
    /// Where the nodes of the instantiated graph are.
    places: FxHashMap<Node, usize>,
    retained: Vec<Retained>,
    /// Made at the first launch after a change.
    plan: Option<Plan>,
    /// The end of the latest launch, which the next one follows.
    last: Option<Arc<EventRecord>>,
}

/// A child graph is a task that does nothing, then its own tasks, and then another that does nothing.
pub(super) struct Task {
    node: Node,
    kind: NodeKind,
    operation: Operation,
    /// The places of the tasks that it follows.
    pub(super) dependencies: Vec<usize>,
    is_enabled: bool,
    /// For the first task of a child, how many more belong to that.
    length: usize,
}

/// Why a graph cannot take the place of an instantiated one.
pub enum Mismatch {
    Topology(Option<Node>),
    Kind(Node),
    /// A copy has another direction.
    Parameters(Node),
    Failed(Error),
}

/// Tasks in the making, the first of which will lie at `base`.
#[derive(Default)]
struct Flattened {
    base: usize,
    tasks: Vec<Task>,
    retained: Vec<Retained>,
}

impl Task {
    pub(super) fn action(&self) -> &Action {
        if self.is_enabled { &self.operation.action } else { &Action::Empty }
    }

    fn check_pairs_with(&self, old: &Self) -> Result<(), Mismatch> {
        let direction = |task: &Self| match task.operation.action {
            Action::Copy { on_device, .. } => Some(on_device),
            _ => None,
        };
        if self.kind != old.kind {
            Err(Mismatch::Kind(self.node))
        } else if self.length != old.length || self.dependencies.len() != old.dependencies.len() {
            Err(Mismatch::Topology(Some(self.node)))
        } else if direction(self) != direction(old) {
            Err(Mismatch::Parameters(self.node))
        } else {
            Ok(())
        }
    }
}

impl Flattened {
    /// Returns the task's place.
    fn push(&mut self, node: Node, operation: &Operation, dependencies: Vec<usize>) -> usize {
        let kind = operation.kind();
        let operation = if kind == NodeKind::Child { &Action::Empty.into() } else { operation };
        let operation = operation.clone();
        self.tasks.push(Task { node, kind, operation, dependencies, is_enabled: true, length: 0 });
        self.base + self.tasks.len() - 1
    }

    /// The graph's roots follow `entry`. Returns the places of its leaves.
    fn add_graph(&mut self, graph: &Graph, entry: Option<usize>) -> Result<Vec<usize>> {
        let contents = graph.0.contents.lock();
        let (mut places, mut leaves) = (FxHashMap::default(), Vec::new());
        self.retained.extend_from_slice(&contents.retained);
        for node in contents.in_order()? {
            let vertex = &contents.vertices[&node];
            let own = vertex.dependencies.iter().map(|it| places[it]);
            let dependencies = own.chain(entry.filter(|_| vertex.dependencies.is_empty()));
            let place = self.add(node, &vertex.operation, dependencies.collect())?;
            places.insert(node, place);
            leaves.extend(vertex.dependents.is_empty().then_some(place));
        }
        Ok(leaves)
    }

    /// Returns the place of the node's last task.
    fn add(&mut self, node: Node, operation: &Operation, after: Vec<usize>) -> Result<usize> {
        let first = self.push(node, operation, after);
        let Action::Child(child) = &operation.action else { return Ok(first) };
        let leaves = Some(self.add_graph(child, Some(first))?).filter(|it| !it.is_empty());
        let last = self.push(node, operation, leaves.unwrap_or(vec![first]));
        self.tasks[first - self.base].length = last - first;
        Ok(last)
    }
}

impl Graph {
    /// Copies it into the form that can be launched.
    pub fn instantiate(&self) -> Result<GraphExec> {
        process::check_not_forked()?;
        let mut flattened = Flattened::default();
        flattened.add_graph(self, None)?;
        let Flattened { tasks, retained, .. } = flattened;
        // A child's first task stands for it.
        let places = tasks.iter().enumerate().rev().map(|(place, it)| (it.node, place)).collect();
        let state = State { tasks, places, retained, plan: None, last: None };
        Ok(GraphExec { state: ParentOnly::new(Lock::new(state)) })
    }
}

impl State {
    fn place(&self, node: Node) -> Result<usize> {
        let missing = || error!(InvalidArgument, "the node was not in the instantiated graph");
        self.places.get(&node).copied().ok_or_else(missing)
    }

    fn switchable(&mut self, node: Node) -> Result<&mut bool> {
        let place = self.place(node)?;
        let Task { kind, is_enabled, .. } = &mut self.tasks[place];
        if !matches!(kind, NodeKind::Launch | NodeKind::Copy | NodeKind::Fill) {
            return Err(error!(InvalidArgument, "only a launch, copy or fill can be disabled"));
        }
        Ok(is_enabled)
    }

    /// Puts `new` in the place of as many tasks, if each pairs with the one that is there.
    fn replace(&mut self, new: &mut Flattened, count: usize) -> Result<(), Mismatch> {
        let old = &mut self.tasks[new.base..][..count];
        if old.len() != new.tasks.len() {
            return Err(Mismatch::Topology(None));
        }
        new.tasks.iter().zip(&*old).try_for_each(|(new, old)| new.check_pairs_with(old))?;
        for (new, old) in new.tasks.iter_mut().zip(old) {
            new.is_enabled = old.is_enabled;
            mem::swap(new, old);
        }
        self.plan = None;
        Ok(())
    }

    /// Drops what launches used, once they are done.
    fn retire(&self, tasks: &[Task], mut retained: Vec<Retained>) {
        retained.extend(tasks.iter().filter_map(|task| match task.action() {
            Action::Allocate(memory) | Action::Free(memory) => Some(memory.clone() as Retained),
            _ => None,
        }));
        if let Some(last) = self.last.as_ref().filter(|_| !retained.is_empty()) {
            last.keep_until_reached(Arc::new(retained));
        }
    }
}

impl GraphExec {
    /// Gives a launch of the instantiated graph another kernel, grid or arguments.
    pub fn set_launch(
        &mut self,
        node: Node,
        kernel: &Kernel,
        grid: Grid,
        arguments: &[&dyn KernelArgument],
    ) -> Result<()> {
        self.set_operation(node, Action::launch_of(kernel, grid, arguments)?.into())
    }

    /// Takes on the operations of `graph`, which must have the same shape and kinds of node.
    pub fn update(&mut self, graph: &Graph) -> Result<()> {
        self.try_update(graph).map_err(|mismatch| match mismatch {
            Mismatch::Failed(error) => error,
            _ => error!(InvalidArgument, "the graph has another shape, or other kinds of node"),
        })
    }
}

#[doc(hidden)]
impl GraphExec {
    pub fn operation(&self, node: Node) -> Result<Operation> {
        let state = self.state.lock();
        Ok(state.tasks[state.place(node)?].operation.clone())
    }

    /// For any node but a child.
    pub fn set_operation(&self, node: Node, operation: Operation) -> Result<()> {
        process::check_not_forked()?;
        let mut state = self.state.lock();
        let place = state.place(node)?;
        operation.check_replaces(state.tasks[place].kind)?;
        (state.tasks[place].operation, state.plan) = (operation, None);
        Ok(())
    }

    pub fn set_child(&self, node: Node, child: &Graph) -> Result<(), Mismatch> {
        let mut state = self.state.lock();
        let operation = Operation::from(Action::Child(child.duplicate()?));
        let mut new = Flattened { base: state.place(node)?, ..Flattened::default() };
        let &Task { kind, ref dependencies, length, .. } = &state.tasks[new.base];
        operation.check_replaces(kind)?;
        new.add(node, &operation, dependencies.clone())?;
        state.replace(&mut new, length + 1)?;
        new.retained.retain(|new| !state.retained.iter().any(|old| Arc::ptr_eq(old, new)));
        state.retained.append(&mut new.retained);
        Ok(())
    }

    /// The graph's edges are taken on too, so two that only look alike cannot give a wrong order.
    pub fn try_update(&self, graph: &Graph) -> Result<(), Mismatch> {
        process::check_not_forked()?;
        let mut new = Flattened::default();
        new.add_graph(graph, None)?;
        let mut state = self.state.lock();
        let count = state.tasks.len();
        state.replace(&mut new, count)?;
        let retained = mem::replace(&mut state.retained, new.retained);
        state.retire(&new.tasks, retained);
        Ok(())
    }

    pub fn is_enabled(&self, node: Node) -> Result<bool> {
        self.state.lock().switchable(node).copied()
    }

    pub fn set_enabled(&self, node: Node, is_enabled: bool) -> Result<()> {
        let mut state = self.state.lock();
        *state.switchable(node)? = is_enabled;
        state.plan = None;
        Ok(())
    }

    /// `frees_first` lets it allocate again what its last launch has left allocated.
    ///
    /// # Safety
    ///
    /// As for `Stream::launch_graph`, and as for `Context::copy` for each of its copies.
    pub unsafe fn launch(
        &self,
        stream: &Stream,
        context: Option<&Context>,
        frees_first: bool,
    ) -> Result<()> {
        process::check_not_forked()?;
        stream.refuse_in_capture("a graph's launch cannot be captured; add it as a child")?;
        let State { tasks, plan, last, .. } = &mut *self.state.lock();
        plan.take_if(|plan| !plan.is_for(stream));
        let plan = match plan {
            Some(plan) => plan,
            // SAFETY: the same promise.
            None => plan.insert(unsafe { Plan::new(tasks, stream) }?),
        };
        memory::account(plan.memory_tasks().map(|place| tasks[place].action()), frees_first)?;
        last.take().map_or(Ok(()), |last| stream.submit(Command::Wait(last)))?;
        // SAFETY: the same promise.
        let outcome = unsafe { plan.submit(tasks, stream, context) };
        *last = Some(stream.record_end()?);
        outcome
    }
}

impl Stream {
    /// Queues all the work of `graph`, after that of its earlier launches.
    ///
    /// # Safety
    ///
    /// As for [`launch`](Self::launch), for each of its kernels, and the buffers in their arguments
    /// must still be alive. Its copies must not race with others of the same buffer.
    pub unsafe fn launch_graph(&self, graph: &GraphExec) -> Result<()> {
        // SAFETY: the same promise.
        unsafe { graph.launch(self, None, false) }
    }
}

impl Drop for State {
    fn drop(&mut self) {
        let retained = mem::take(&mut self.retained);
        self.retire(&self.tasks, retained);
    }
}

impl From<Error> for Mismatch {
    fn from(error: Error) -> Self {
        Self::Failed(error)
    }
}

impl fmt::Debug for GraphExec {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("GraphExec").finish_non_exhaustive()
    }
}
