//! Graphs: operations, and the edges that order them. A [`Graph`] is built by hand or by
//! [capturing](capture) streams. A [`GraphExec`] is a copy of one that is ready to launch.

pub(super) mod capture;
mod dot;
mod exec;
pub(super) mod memory;
mod operation;
mod plan;

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use rustc_hash::FxHashSet;

pub use self::capture::CaptureMode;
pub use self::exec::{GraphExec, Mismatch};
pub(super) use self::memory::GraphMemory;
pub use self::operation::{Action, NodeKind, Operation};
use super::argument::KernelArgument;
use super::grid::Grid;
use crate::error::{Result, error};
use crate::process::{self, ParentOnly};
use crate::state::Kernel;
use crate::sync::Lock;

/// A node's number holds its graph's above these bits, and its own from 1 on in them.
const INDEX_BITS: u32 = 24;
/// No address of a process has this bit, so that a number can serve as a handle.
const FIRST_GRAPH: u64 = 1 << 62;
/// How deep graphs may lie in each other.
const MAX_DEPTH: u32 = 64;

/// Something that lives for as long as a graph, its copies, and their launches.
type Retained = Arc<dyn Any + Send + Sync>;

/// Kernels and copies, with the order that they must keep. It comes from
/// [`Stream::capture`](crate::Stream::capture), or is built node by node.
pub struct Graph(ParentOnly<Arc<Shared>>);

/// One operation of a [`Graph`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct Node(#[doc(hidden)] pub u64);

/// Finds a graph for as long as something else keeps it.
pub struct WeakGraph(Weak<Shared>);

struct Shared {
    id: u64,
    /// The graph that it is a copy of, whose nodes have the same indices.
    original: Option<u64>,
    depth: u32,
    contents: Lock<Contents>,
}

#[derive(Default)]
struct Contents {
    vertices: BTreeMap<Node, Vertex>,
    added: u64,
    retained: Vec<Retained>,
}

struct Vertex {
    operation: Operation,
    dependencies: BTreeSet<Node>,
    dependents: BTreeSet<Node>,
}

impl Node {
    #[doc(hidden)]
    pub fn graph_id(self) -> u64 {
        self.0 >> INDEX_BITS << INDEX_BITS
    }

    fn index(self) -> u64 {
        self.0 - self.graph_id()
    }
}

impl Contents {
    fn vertex(&mut self, node: Node) -> Result<&mut Vertex> {
        let vertex = self.vertices.get_mut(&node);
        vertex.ok_or_else(|| error!(InvalidArgument, "{:#x} is no node of the graph", node.0))
    }

    /// Breadth first, as AMD's HIP lists and pairs them.
    fn in_order(&self) -> Result<Vec<Node>> {
        let roots = self.vertices.iter().filter(|(_, it)| it.dependencies.is_empty());
        let mut order: Vec<_> = roots.map(|(node, _)| *node).collect();
        let mut met = FxHashMap::<Node, usize>::default();
        for next in 0..self.vertices.len() {
            let node = order.get(next);
            let node = node.ok_or_else(|| error!(InvalidArgument, "the graph has a cycle"))?;
            for &dependent in &self.vertices[node].dependents {
                let count = met.entry(dependent).or_default();
                *count += 1;
                if *count == self.vertices[&dependent].dependencies.len() {
                    order.push(dependent);
                }
            }
        }
        Ok(order)
    }
}

impl Graph {
    /// A graph with no nodes.
    pub fn new() -> Self {
        Self::made(None, 0)
    }

    fn made(original: Option<u64>, depth: u32) -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(FIRST_GRAPH);
        let id = NEXT.fetch_add(1 << INDEX_BITS, Ordering::Relaxed);
        Self(ParentOnly::new(Arc::new(Shared { id, original, depth, contents: Lock::default() })))
    }

    /// Adds a launch that follows `dependencies`. Its arguments are copied now, and checked as
    /// [`Stream::launch`](crate::Stream::launch) checks them.
    pub fn add_launch(
        &mut self,
        dependencies: &[Node],
        kernel: &Kernel,
        grid: Grid,
        arguments: &[&dyn KernelArgument],
    ) -> Result<Node> {
        self.add(dependencies, Action::launch_of(kernel, grid, arguments)?.into())
    }

    /// Adds a copy of `child`, as it is now, that follows `dependencies`.
    pub fn add_graph(&mut self, dependencies: &[Node], child: &Self) -> Result<Node> {
        self.add(dependencies, Action::Child(self.copy_of(child)?).into())
    }

    /// Its nodes, each after all that it follows.
    pub fn nodes(&self) -> Result<Vec<Node>> {
        process::check_not_forked()?;
        self.0.contents.lock().in_order()
    }
}

/// What HIP's calls need besides. They share a graph between threads, so nothing takes `&mut`.
#[doc(hidden)]
impl Graph {
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// The same graph, and no copy of it.
    pub fn share(&self) -> Self {
        Self(ParentOnly::new(Arc::clone(&self.0)))
    }

    pub fn downgrade(&self) -> WeakGraph {
        WeakGraph(Arc::downgrade(&self.0))
    }

    pub fn add(&self, dependencies: &[Node], operation: Operation) -> Result<Node> {
        process::check_not_forked()?;
        let (mut contents, mut set) = (self.0.contents.lock(), BTreeSet::new());
        for &node in dependencies {
            contents.vertex(node)?;
            set.insert(node);
        }
        if set.len() < dependencies.len() {
            return Err(error!(InvalidArgument, "a dependency is named twice"));
        } else if (contents.added + 1) >> INDEX_BITS != 0 {
            return Err(error!(InvalidArgument, "a graph has fewer than 2^{INDEX_BITS} nodes"));
        }
        contents.added += 1;
        let node = Node(self.id() + contents.added);
        for &dependency in dependencies {
            contents.vertex(dependency)?.dependents.insert(node);
        }
        let vertex = Vertex { operation, dependencies: set, dependents: BTreeSet::new() };
        contents.vertices.insert(node, vertex);
        Ok(node)
    }

    pub fn remove(&self, node: Node) -> Result<()> {
        let mut contents = self.0.contents.lock();
        contents.vertex(node)?.operation.check_is_no_memory("destroyed")?;
        let vertex = contents.vertices.remove(&node).expect("it was just found");
        for &neighbour in vertex.dependencies.iter().chain(&vertex.dependents) {
            let Vertex { dependencies, dependents, .. } = contents.vertex(neighbour)?;
            dependencies.remove(&node);
            dependents.remove(&node);
        }
        // A child's user objects have destructors.
        drop(contents);
        Ok(())
    }

    /// Adds or removes all of `edges`, or none. A cycle is found when the graph is instantiated.
    pub fn set_edges(&self, edges: &[(Node, Node)], is_present: bool) -> Result<()> {
        let (mut contents, mut seen) = (self.0.contents.lock(), FxHashSet::default());
        for &(from, to) in edges {
            contents.vertex(to)?;
            let is_so = contents.vertex(from)?.dependents.contains(&to) == is_present;
            if from == to {
                return Err(error!(InvalidArgument, "a node cannot depend on itself"));
            } else if is_so || !seen.insert((from, to)) {
                let state = if is_present { "already has" } else { "does not have" };
                return Err(error!(InvalidArgument, "the graph {state} one of the edges"));
            }
        }
        let change = |set: &mut BTreeSet<Node>, node| match is_present {
            true => set.insert(node),
            false => set.remove(&node),
        };
        for &(from, to) in edges {
            change(&mut contents.vertex(from)?.dependents, to);
            change(&mut contents.vertex(to)?.dependencies, from);
        }
        Ok(())
    }

    pub fn edges(&self) -> Vec<(Node, Node)> {
        let contents = self.0.contents.lock();
        let vertices = contents.vertices.iter();
        vertices.flat_map(|(&from, it)| it.dependents.iter().map(move |&to| (from, to))).collect()
    }

    pub fn roots(&self) -> Vec<Node> {
        let contents = self.0.contents.lock();
        let roots = contents.vertices.iter().filter(|(_, it)| it.dependencies.is_empty());
        roots.map(|(node, _)| *node).collect()
    }

    pub fn dependencies(&self, node: Node) -> Result<Vec<Node>> {
        Ok(self.0.contents.lock().vertex(node)?.dependencies.iter().copied().collect())
    }

    pub fn dependents(&self, node: Node) -> Result<Vec<Node>> {
        Ok(self.0.contents.lock().vertex(node)?.dependents.iter().copied().collect())
    }

    pub fn operation(&self, node: Node) -> Result<Operation> {
        Ok(self.0.contents.lock().vertex(node)?.operation.clone())
    }

    /// Gives a node another operation of its kind.
    pub fn set_operation(&self, node: Node, mut operation: Operation) -> Result<()> {
        let mut contents = self.0.contents.lock();
        let own = &mut contents.vertex(node)?.operation;
        operation.check_replaces(own.kind())?;
        std::mem::swap(own, &mut operation);
        drop(contents);
        Ok(())
    }

    pub fn duplicate(&self) -> Result<Self> {
        self.copy_at(0)
    }

    /// A copy of `child`, for one of its nodes to hold.
    pub fn copy_of(&self, child: &Self) -> Result<Self> {
        child.copy_at(self.0.depth + 1)
    }

    fn copy_at(&self, depth: u32) -> Result<Self> {
        process::check_not_forked()?;
        if depth > MAX_DEPTH {
            return Err(error!(InvalidArgument, "graphs lie at most {MAX_DEPTH} deep in a graph"));
        }
        let (copy, own) = (Self::made(Some(self.id()), depth), self.0.contents.lock());
        let twin = |node: &Node| Node(copy.id() + node.index());
        let twins = |nodes: &BTreeSet<Node>| {
            let mut twins = BTreeSet::new();
            twins.extend(nodes.iter().map(twin));
            twins
        };
        let mut vertices = BTreeMap::new();
        for (node, vertex) in &own.vertices {
            vertex.operation.check_is_no_memory("copied")?;
            let operation = match &vertex.operation.action {
                Action::Child(child) => Action::Child(copy.copy_of(child)?).into(),
                _ => vertex.operation.clone(),
            };
            let (dependencies, dependents) =
                (twins(&vertex.dependencies), twins(&vertex.dependents));
            vertices.insert(twin(node), Vertex { operation, dependencies, dependents });
        }
        *copy.0.contents.lock() =
            Contents { vertices, added: own.added, retained: own.retained.clone() };
        Ok(copy)
    }

    /// Its counterpart of a node of the graph that it was copied from.
    pub fn twin_of(&self, original: Node) -> Option<Node> {
        let twin = Node(self.id() + original.index());
        let is_copy = self.0.original == Some(original.graph_id());
        (is_copy && self.0.contents.lock().vertices.contains_key(&twin)).then_some(twin)
    }

    pub fn retain(&self, object: Retained) {
        self.0.contents.lock().retained.push(object);
    }

    /// Hands back the retained objects that `is_wanted` picks.
    pub fn release(&self, mut is_wanted: impl FnMut(&Retained) -> bool) -> Vec<Retained> {
        self.0.contents.lock().retained.extract_if(.., |it| is_wanted(it)).collect()
    }
}

impl WeakGraph {
    pub fn upgrade(&self) -> Option<Graph> {
        self.0.upgrade().map(|shared| Graph(ParentOnly::new(shared)))
    }

    pub fn is_gone(&self) -> bool {
        self.0.strong_count() == 0
    }
}

impl Default for Graph {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Graph({:#x})", self.id())
    }
}
