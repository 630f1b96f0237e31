//! Instantiated graphs.

use std::sync::Arc;

use super::code::Code;
use super::entry::{Call, Failure, Outcome, ensure};
use super::thread::device;
use super::{debug, graph, pool, stream};
use crate::argument::{In, Out};
use crate::handles::Handles;
use crate::shared::CONTEXT;
use hipstate_core::error::error;
use hipstate_core::runtime::{Action, GraphExec, Mismatch, Node, Operation};

const FREES_ON_LAUNCH: u64 = 1;
const UPLOADS: u64 = 2;
const LAUNCHES_FROM_DEVICE: u64 = 4;
const USES_PRIORITIES: u64 = 8;

static EXECS: Handles<Arc<Exec>> = Handles::new();

struct Exec {
    graph: GraphExec,
    flags: u64,
}

fn find(handle: u64) -> Outcome<Arc<Exec>> {
    EXECS
        .get(handle)
        .ok_or_else(|| Failure::stale("instantiated graph", handle, Code::InvalidValue))
}

fn add(handle: Out<u64>, graph: u64, flags: u64) -> Outcome {
    handle.require()?;
    let graph = graph::find(graph)?.instantiate()?;
    Ok(handle.set(EXECS.insert(Arc::new(Exec { graph, flags })))?)
}

/// A failure's cause goes to standard error, and the log is left empty.
pub(super) fn instantiate(
    _: Call,
    handle: Out<u64>,
    graph: u64,
    node: Out<Node>,
    log: Out<u8>,
    log_size: usize,
) -> Outcome {
    node.offer(Node(0));
    let _ = log.set_text("", log_size);
    add(handle, graph, 0)
}

pub(super) fn instantiate_with_flags(_: Call, handle: Out<u64>, graph: u64, flags: u64) -> Outcome {
    ensure(flags & !(FREES_ON_LAUNCH | USES_PRIORITIES) == 0, Code::InvalidValue)?;
    add(handle, graph, flags)
}

/// `hipGraphInstantiateParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Instantiation {
    node: Node,
    flags: u64,
    has_failed: u32,
    stream: u64,
}

/// As in AMD's HIP, a graph may ask to be launched from the device, though no call there does that.
pub(super) fn instantiate_with(
    call: Call,
    handle: Out<u64>,
    graph: u64,
    parameters: Out<Instantiation>,
) -> Outcome {
    let given @ Instantiation { flags, stream, .. } = *In::from(&parameters).get()?;
    let known = FREES_ON_LAUNCH | UPLOADS | LAUNCHES_FROM_DEVICE | USES_PRIORITIES;
    let outcome = ensure(flags & !known == 0, Code::InvalidValue)
        .and_then(|()| (flags & UPLOADS != 0).then(|| stream::find(call, stream)).transpose())
        .and_then(|_| add(handle, graph, flags));
    parameters.set(Instantiation {
        node: Node(0),
        has_failed: outcome.is_err().into(),
        ..given
    })?;
    outcome
}

/// Launches in flight go on.
pub(super) fn destroy(_: Call, handle: u64) -> Outcome {
    find(handle).map(|_| drop(EXECS.remove(handle)))
}

pub(super) fn flags(_: Call, handle: u64, flags: Out<u64>) -> Outcome {
    Ok(flags.set(find(handle)?.flags)?)
}

pub(super) fn launch(call: Call, handle: u64, stream: u64) -> Outcome {
    let (exec, stream) = (find(handle)?, stream::find(call, stream)?);
    // SAFETY: HIP's caller vouches for the graph's kernels and for the memory of its copies.
    unsafe { exec.graph.launch(&stream, Some(&CONTEXT), exec.flags & FREES_ON_LAUNCH != 0) }?;
    if debug::launches_block() { Ok(stream.synchronize()?) } else { Ok(()) }
}

/// A graph has nothing on the device, so there is nothing to send ahead.
pub(super) fn upload(call: Call, handle: u64, stream: u64) -> Outcome {
    find(handle).and(stream::find(call, stream)).map(drop)
}

/// Programs try this and instantiate anew if it fails, so a mismatch is only a code.
pub(super) fn update(
    _: Call,
    handle: u64,
    graph: u64,
    culprit: Out<Node>,
    result: Out<u32>,
) -> Outcome {
    culprit.require().and(result.require())?;
    let (number, node) = match find(handle)?.graph.try_update(&graph::find(graph)?) {
        Ok(()) => (0, None),
        Err(Mismatch::Failed(error)) => {
            result.set(1)?;
            return Err(Failure { code: Code::GraphExecUpdateFailure, cause: Some(error) });
        }
        Err(Mismatch::Topology(node)) => (2, node),
        Err(Mismatch::Kind(node)) => (3, Some(node)),
        Err(Mismatch::Parameters(node)) => (5, Some(node)),
    };
    result.set(number)?;
    culprit.set(node.unwrap_or(Node(0)))?;
    ensure(number == 0, Code::GraphExecUpdateFailure)
}

/// `make` is given the operation that the node has so far.
pub(super) fn set_operation(
    call: Call,
    handle: u64,
    node: Node,
    make: &mut dyn FnMut(Option<&Operation>) -> Outcome<Operation>,
) -> Outcome {
    let exec = &find(handle)?.graph;
    let old = exec.operation(node)?;
    let new = make(Some(&old))?;
    match (&old.action, &new.action) {
        (_, Action::Child(child)) => {
            exec.set_child(node, child).map_err(|mismatch| match mismatch {
                Mismatch::Failed(error) => error.into(),
                _ => {
                    let cause = error!(InvalidArgument, "the child graph has another shape");
                    Failure { code: Code::Unknown, cause: Some(cause) }
                }
            })
        }
        (Action::Copy { on_device: before, .. }, Action::Copy { on_device, .. })
            if before != on_device && !call.is_before_6() =>
        {
            Err(error!(InvalidArgument, "an instantiated copy keeps its direction").into())
        }
        _ => Ok(exec.set_operation(node, new)?),
    }
}

pub(super) fn is_enabled(_: Call, handle: u64, node: Node, is_enabled: Out<u32>) -> Outcome {
    Ok(is_enabled.set(find(handle)?.graph.is_enabled(node)?.into())?)
}

pub(super) fn set_enabled(_: Call, handle: u64, node: Node, is_enabled: u32) -> Outcome {
    Ok(find(handle)?.graph.set_enabled(node, is_enabled != 0)?)
}

/// A `hipGraphMemAttributeType` as a `hipMemPoolAttr`.
fn pool_attribute(which: u32) -> Outcome<u32> {
    Ok(*[7, 8, 5, 6].get(which as usize).ok_or(Code::InvalidValue)?)
}

pub(super) fn memory_attribute(_: Call, number: i32, which: u32, value: Out<u64>) -> Outcome {
    pool::get(&device(number)?.graph_pool, pool_attribute(which)?, value)
}

pub(super) fn set_memory_attribute(_: Call, number: i32, which: u32, value: In<u64>) -> Outcome {
    pool::set(&device(number)?.graph_pool, pool_attribute(which)?, value)
}

/// No memory is kept but that of the graphs that exist.
pub(super) fn trim_memory(_: Call, number: i32) -> Outcome {
    device(number).map(drop)
}
