//! Capturing streams into a graph.

use super::code::Code;
use super::entry::{Call, Outcome, ensure};
use super::{graph, stream};
use crate::argument::{In, Out};
use crate::shared::CONTEXT;
use hipstate_core::error::Rule;
use hipstate_core::runtime::{CaptureMode, Graph, Node};

const MODES: [CaptureMode; 3] =
    [CaptureMode::Global, CaptureMode::ThreadLocal, CaptureMode::Relaxed];

fn mode_of(number: u32) -> Outcome<CaptureMode> {
    Ok(*MODES.get(number as usize).ok_or(Code::InvalidValue)?)
}

/// For the calls that allocate or free at once.
pub(super) fn check_unsafe(call: Call) -> Outcome {
    Ok(CONTEXT.check_unsafe_call(!call.is_before_6())?)
}

/// For the copies and fills that wait in the null stream.
pub(super) fn check_implicit(call: Call) -> Outcome {
    Ok(CONTEXT.check_waiting_call(Rule::CaptureImplicit, call.is_before_6())?)
}

fn find_stream(call: Call, handle: u64) -> Outcome<stream::Found> {
    let code = call.code(Code::InvalidValue, Code::ContextIsDestroyed);
    stream::find(call, handle).map_err(|failure| failure.with_code(code))
}

pub(super) fn begin(call: Call, handle: u64, mode: u32) -> Outcome {
    let (stream, graph) = (find_stream(call, handle)?, Graph::new());
    Ok(CONTEXT.begin_capture(&stream, mode_of(mode)?, graph)?)
}

pub(super) fn begin_in_graph(
    call: Call,
    handle: u64,
    graph: u64,
    dependencies: In<Node>,
    edge_data: usize,
    count: usize,
    mode: u32,
) -> Outcome {
    ensure(edge_data == 0, Code::NotSupported)?;
    ensure(dependencies.is_null() == (count == 0), Code::InvalidValue)?;
    let (graph, dependencies) = (graph::find(graph)?, dependencies.slice(count)?);
    dependencies.iter().try_for_each(|&node| graph.operation(node).map(drop))?;
    let stream = find_stream(call, handle)?;
    CONTEXT.begin_capture(&stream, mode_of(mode)?, graph)?;
    Ok(stream.follow_nodes(dependencies.into(), true)?)
}

pub(super) fn end(call: Call, handle: u64, graph: Out<u64>) -> Outcome {
    graph.require()?;
    let stream = find_stream(call, handle)?;
    if call.is_before_6() && !stream.is_capturing() {
        ensure(handle != 0, Code::InvalidValue)?;
        return Err(Code::StreamCaptureUnmatched.into());
    }
    let outcome = stream.end_capture().map(graph::give);
    graph.set(*outcome.as_ref().unwrap_or(&0))?;
    Ok(outcome.map(drop)?)
}

/// Libraries ask before most of what they do.
pub(super) fn status(call: Call, handle: u64, status: Out<u32>) -> Outcome {
    status_and_id(call, handle, status, Out::null())
}

pub(super) fn status_and_id(call: Call, handle: u64, status: Out<u32>, id: Out<u64>) -> Outcome {
    details(call, handle, status, id, Out::null(), Out::null(), Out::null())
}

pub(super) fn details(
    call: Call,
    handle: u64,
    status: Out<u32>,
    id: Out<u64>,
    graph: Out<u64>,
    dependencies: Out<*const Node>,
    count: Out<usize>,
) -> Outcome {
    status.require()?;
    let stream = find_stream(call, handle)?;
    if stream.is_null() && !call.is_before_6() {
        CONTEXT.check_null_stream()?;
    }
    let Some(capture) = stream.capturing() else { return Ok(status.set(0)?) };
    status.set(1 + u32::from(capture.is_invalidated()))?;
    id.offer(capture.id);
    if !graph.is_null() || !dependencies.is_null() {
        graph.offer(graph::lend(&capture.graph));
    }
    let nodes = stream.capture_dependencies()?;
    dependencies.offer(nodes.cast());
    count.offer(nodes.len());
    Ok(())
}

pub(super) fn set_dependencies(
    call: Call,
    handle: u64,
    nodes: In<Node>,
    count: usize,
    is_instead: u32,
) -> Outcome {
    let stream = find_stream(call, handle)?;
    ensure(is_instead <= 1 || !stream.is_capturing(), Code::InvalidValue)?;
    // The array may be the one that `details` gave out, so it is copied before that changes.
    let nodes = nodes.slice(count)?.to_vec();
    Ok(stream.follow_nodes(nodes, is_instead == 1)?)
}

pub(super) fn exchange_mode(_: Call, mode: Out<u32>) -> Outcome {
    let before = mode_of(*In::from(&mode).get()?)?.exchange();
    Ok(mode.set(before as u32)?)
}
