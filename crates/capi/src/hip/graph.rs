//! Graphs: their handles, their nodes' edges, and their copies.

use std::collections::HashMap;
use std::ffi::c_char;
use std::sync::LazyLock;

use super::code::Code;
use super::entry::{Call, Failure, Outcome, ensure};
use crate::argument::{In, Out};
use hipstate_core::error::error;
use hipstate_core::runtime::{Graph, Node, WeakGraph};
use hipstate_core::sync::Lock;

/// A graph's handle is its id, and a node's is its number, which holds that id.
static GRAPHS: LazyLock<Lock<HashMap<u64, Entry>>> = LazyLock::new(Lock::default);

enum Entry {
    /// The program is to destroy it.
    Owned(Graph),
    /// It is a node's child, or is being captured.
    Lent(WeakGraph),
}

pub(super) fn give(graph: Graph) -> u64 {
    let id = graph.id();
    GRAPHS.lock().insert(id, Entry::Owned(graph));
    id
}

pub(super) fn lend(graph: &Graph) -> u64 {
    let mut graphs = GRAPHS.lock();
    if graphs.len() == graphs.capacity() {
        graphs.retain(|_, entry| !matches!(entry, Entry::Lent(graph) if graph.is_gone()));
        let count = graphs.len();
        graphs.reserve(count);
    }
    graphs.entry(graph.id()).or_insert_with(|| Entry::Lent(graph.downgrade()));
    graph.id()
}

fn look_up(id: u64) -> Option<Graph> {
    match GRAPHS.lock().get(&id)? {
        Entry::Owned(graph) => Some(graph.share()),
        Entry::Lent(graph) => graph.upgrade(),
    }
}

pub(super) fn find(handle: u64) -> Outcome<Graph> {
    look_up(handle).ok_or_else(|| Failure::stale("graph", handle, Code::InvalidValue))
}

pub(super) fn owner_of(node: Node) -> Outcome<Graph> {
    look_up(node.graph_id()).ok_or_else(|| Failure::stale("node", node.0, Code::InvalidValue))
}

pub(super) fn create(_: Call, handle: Out<u64>, flags: u32) -> Outcome {
    ensure(!handle.is_null() && flags == 0, Code::InvalidValue)?;
    Ok(handle.set(give(Graph::new()))?)
}

pub(super) fn destroy(_: Call, handle: u64) -> Outcome {
    ensure(handle != 0, Code::InvalidValue)?;
    let mut graphs = GRAPHS.lock();
    match graphs.get(&handle) {
        Some(Entry::Owned(_)) => {}
        Some(Entry::Lent(graph)) if !graph.is_gone() => {
            let cause = error!(InvalidArgument, "the graph belongs to a node or to a capture");
            return Err(Failure { code: Code::IllegalState, cause: Some(cause) });
        }
        _ => return Err(Failure::stale("graph", handle, Code::IllegalState)),
    }
    // The destructors of its user objects run with no lock held.
    let _graph = graphs.remove(&handle);
    drop(graphs);
    Ok(())
}

pub(super) fn clone(_: Call, copy: Out<u64>, handle: u64) -> Outcome {
    copy.require()?;
    Ok(copy.set(give(find(handle)?.duplicate()?))?)
}

pub(super) fn find_in_clone(_: Call, twin: Out<Node>, original: Node, copy: u64) -> Outcome {
    Ok(twin.set(find(copy)?.twin_of(original).ok_or(Code::InvalidValue)?)?)
}

pub(super) fn destroy_node(_: Call, node: Node) -> Outcome {
    Ok(owner_of(node)?.remove(node)?)
}

/// With no array, gives the count. With one, fills as many places as `count` says, the last with nulls.
fn list(nodes: &[Node], array: &Out<Node>, count: &Out<usize>) -> Outcome {
    let room = *In::from(count).get()?;
    if array.is_null() {
        return Ok(count.set(nodes.len())?);
    }
    (0..room).for_each(|at| array.at(at).offer(nodes.get(at).copied().unwrap_or(Node(0))));
    Ok(count.set(room.min(nodes.len()))?)
}

pub(super) fn nodes(_: Call, handle: u64, array: Out<Node>, count: Out<usize>) -> Outcome {
    list(&find(handle)?.nodes()?, &array, &count)
}

pub(super) fn roots(_: Call, handle: u64, array: Out<Node>, count: Out<usize>) -> Outcome {
    list(&find(handle)?.roots(), &array, &count)
}

pub(super) fn dependencies(_: Call, node: Node, array: Out<Node>, count: Out<usize>) -> Outcome {
    list(&owner_of(node)?.dependencies(node)?, &array, &count)
}

pub(super) fn dependents(_: Call, node: Node, array: Out<Node>, count: Out<usize>) -> Outcome {
    list(&owner_of(node)?.dependents(node)?, &array, &count)
}

pub(super) fn edges(
    _: Call,
    handle: u64,
    from: Out<Node>,
    to: Out<Node>,
    count: Out<usize>,
) -> Outcome {
    ensure(from.is_null() == to.is_null(), Code::InvalidValue)?;
    let (room, (tails, heads)): (_, (Vec<_>, Vec<_>)) =
        (*In::from(&count).get()?, find(handle)?.edges().into_iter().unzip());
    list(&tails, &from, &count)?;
    count.set(room)?;
    list(&heads, &to, &count)
}

fn set_edges(handle: u64, [from, to]: [In<Node>; 2], count: usize, is_present: bool) -> Outcome {
    let pairs = from.slice(count)?.iter().copied().zip(to.slice(count)?.iter().copied());
    Ok(find(handle)?.set_edges(&pairs.collect::<Vec<_>>(), is_present)?)
}

pub(super) fn link(_: Call, handle: u64, from: In<Node>, to: In<Node>, count: usize) -> Outcome {
    set_edges(handle, [from, to], count, true)
}

pub(super) fn unlink(_: Call, handle: u64, from: In<Node>, to: In<Node>, count: usize) -> Outcome {
    set_edges(handle, [from, to], count, false)
}

/// The flags ask for details, which every node gets.
pub(super) fn write_dot(_: Call, handle: u64, path: In<c_char>) -> Outcome {
    let path = path.path()?;
    std::fs::write(path, find(handle)?.to_dot()).map_err(|cause| {
        let cause = error!(Runtime, "cannot write {}: {cause}", path.display());
        Failure { code: Code::OperatingSystem, cause: Some(cause) }
    })
}
