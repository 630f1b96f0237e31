//! Adding nodes to a graph, and reading and setting what they do, there and in an instantiated one.

#![allow(clippy::too_many_arguments, reason = "the signatures are HIP's")]

use super::code::Code;
use super::entry::{Abi, Call, Outcome, ensure};
use super::graph::{self, owner_of};
use super::graph_exec;
use super::node_parameters::{self, Allocation, CopyForm, Parameters, copy_form};
use super::{copy, event};
use crate::argument::{Address, In, Out};
use crate::shared::CONTEXT;
use hipstate_core::runtime::{Action, Node, NodeKind, Operation};

/// The node that a call makes or changes.
pub(super) enum Target {
    New { node: Out<Node>, graph: u64, dependencies: In<Node>, count: usize },
    InGraph(Node),
    InExec(u64, Node),
}

impl Target {
    /// `make` is given the operation that the node has so far.
    pub(super) fn set(
        &self,
        call: Call,
        make: &mut dyn FnMut(Option<&Operation>) -> Outcome<Operation>,
    ) -> Outcome {
        match *self {
            Self::New { ref node, graph, ref dependencies, count } => {
                node.require()?;
                let (graph, dependencies) = (graph::find(graph)?, dependencies.slice(count)?);
                let mut operation = make(None)?;
                if let Action::Child(child) = &mut operation.action {
                    *child = graph.copy_of(child)?;
                }
                Ok(node.set(graph.add(dependencies, operation)?)?)
            }
            Self::InGraph(node) => {
                let graph = owner_of(node)?;
                let mut operation = make(Some(&graph.operation(node)?))?;
                if let Action::Child(child) = &mut operation.action {
                    *child = graph.copy_of(child)?;
                }
                Ok(graph.set_operation(node, operation)?)
            }
            Self::InExec(exec, node) => graph_exec::set_operation(call, exec, node, make),
        }
    }

    pub(super) fn set_from<P: Parameters>(&self, call: Call, parameters: In<P>) -> Outcome {
        let parameters = parameters.get()?;
        self.set(call, &mut |old| parameters.operation(call, old))
    }

    fn set_action(&self, call: Call, make: impl Fn() -> Outcome<Action>) -> Outcome {
        self.set(call, &mut |_| make().map(Operation::from))
    }

    /// `start` gives a stream the copy that the node is to make.
    fn set_copy(
        &self,
        call: Call,
        form: CopyForm,
        (size, kind): (usize, u32),
        start: &dyn Fn(u64) -> Outcome,
    ) -> Outcome {
        ensure(size != 0, Code::InvalidValue)?;
        self.set(call, &mut |_| {
            let operation = node_parameters::copy_operation(form, start)?;
            let Action::Copy { spans, .. } = operation.action else { return Ok(operation) };
            // Since HIP 6, a node's copy to or from pageable memory must state the true direction.
            let direction = match spans.map(|span| CONTEXT.locate(span.address).is_some()) {
                [true, false] => copy::TO_DEVICE,
                [false, true] => copy::TO_HOST,
                _ => kind,
            };
            ensure(
                kind == direction || kind == copy::DEFAULT || call.is_before_6(),
                Code::InvalidValue,
            )
            .map(|()| operation)
        })
    }
}

/// Defines the calls that add a node, set it in its graph, and set it in an instantiated graph.
macro_rules! node_calls {
    ($($add:ident, $set:ident, $in_exec:ident $(<$generic:ident>)?:
        |$call:ident, $target:ident $(, $name:ident: $type:ty)*| $body:expr;)+) => {$(
        pub(super) fn $add $(<$generic: Parameters>)? (
            $call: Call,
            node: Out<Node>,
            graph: u64,
            dependencies: In<Node>,
            count: usize
            $(, $name: $type)*
        ) -> Outcome {
            let $target = Target::New { node, graph, dependencies, count };
            $body
        }

        pub(super) fn $set $(<$generic: Parameters>)? (
            $call: Call,
            node: Node
            $(, $name: $type)*
        ) -> Outcome {
            let $target = Target::InGraph(node);
            $body
        }

        pub(super) fn $in_exec $(<$generic: Parameters>)? (
            $call: Call,
            exec: u64,
            node: Node
            $(, $name: $type)*
        ) -> Outcome {
            let $target = Target::InExec(exec, node);
            $body
        }
    )+};
}

node_calls! {
    add, set, set_in_exec<P>: |call, target, parameters: In<P>| target.set_from(call, parameters);
    add_any, set_any, set_any_in_exec: |call, target, parameters: Out<u32>|
        set_any_kind(call, &target, parameters);
    add_linear, set_linear, set_linear_in_exec: |call, target, to: Address, from: Address, size: usize, kind: u32| {
        ensure(to.get() != from.get() || matches!(target, Target::New { .. }), Code::InvalidValue)?;
        target.set_copy(call, CopyForm::Linear, (size, kind), &|stream| copy::linear_async(call, to, from, size, kind, stream))
    };
    add_from_symbol, set_from_symbol, set_from_symbol_in_exec:
    |call, target, to: Address, key: usize, size: usize, offset: usize, kind: u32| {
        check_symbol_copy(key, to)?;
        let start = |stream| copy::from_symbol_async(call, to, key, size, offset, kind, stream);
        target.set_copy(call, CopyForm::FromSymbol, (size, kind), &start)
    };
    add_to_symbol, set_to_symbol, set_to_symbol_in_exec:
    |call, target, key: usize, from: Address, size: usize, offset: usize, kind: u32| {
        check_symbol_copy(key, from)?;
        let start = |stream| copy::to_symbol_async(call, key, from, size, offset, kind, stream);
        target.set_copy(call, CopyForm::ToSymbol, (size, kind), &start)
    };
    add_record, set_record, set_record_in_exec: |call, target, handle: u64|
        target.set(call, &mut |_| node_parameters::event_operation(handle, Action::Record));
    add_wait, set_wait, set_wait_in_exec: |call, target, handle: u64|
        target.set(call, &mut |_| node_parameters::event_operation(handle, Action::Wait));
}

fn check_symbol_copy(key: usize, other: Address) -> Outcome {
    ensure(key != 0, Code::InvalidSymbol)?;
    ensure(key as u64 != other.get(), Code::InvalidValue)
}

fn set_child(call: Call, target: &Target, child: u64) -> Outcome {
    target.set_action(call, || Ok(Action::Child(graph::find(child)?)))
}

fn set_free(call: Call, target: &Target, address: u64) -> Outcome {
    ensure(matches!(target, Target::New { .. }), Code::NotSupported)?;
    target.set_action(call, || Ok(Action::Free(CONTEXT.graph_free(address)?)))
}

/// The address goes back into the parameters.
fn set_allocation(call: Call, target: &Target, parameters: Out<Allocation>) -> Outcome {
    ensure(matches!(target, Target::New { .. }), Code::NotSupported)?;
    let given = *In::from(&parameters).get()?;
    parameters.set(given.at(0))?;
    let mut address = 0;
    target.set(call, &mut |old| {
        let operation = given.operation(call, old)?;
        address = Allocation::of(call, Node(0), &operation)?.address;
        Ok(operation)
    })?;
    Ok(parameters.set(given.at(address))?)
}

/// `hipGraphNodeParams`: a `hipGraphNodeType`, and 16 bytes on the parameters of that kind.
fn set_any_kind(call: Call, target: &Target, parameters: Out<u32>) -> Outcome {
    let (kind, rest) = (*In::from(&parameters).get()?, parameters.at(4));
    let (given, word) = (In::from(&rest), || In::from(&rest).cast::<u64>().get().copied());
    match kind {
        0 => target.set_from(call, given.cast::<super::kernel_node::Kernel>()),
        1 => target.set_from(call, In::from(&rest.at(4)).cast::<node_parameters::Copy>()),
        2 => target.set_from(call, given.cast::<node_parameters::Fill>()),
        3 => target.set_from(call, given.cast::<node_parameters::Host>()),
        4 => set_child(call, target, word()?),
        5 => target.set_action(call, || Ok(Action::Empty)),
        6 => target.set(call, &mut |_| node_parameters::event_operation(word()?, Action::Wait)),
        7 => target.set(call, &mut |_| node_parameters::event_operation(word()?, Action::Record)),
        8 | 9 => Err(Code::NotSupported.into()),
        10 => set_allocation(call, target, rest.cast()),
        11 => set_free(call, target, word()?),
        _ => Err(Code::InvalidValue.into()),
    }
}

pub(super) fn add_empty(
    call: Call,
    node: Out<Node>,
    graph: u64,
    dependencies: In<Node>,
    count: usize,
) -> Outcome {
    Target::New { node, graph, dependencies, count }.set_action(call, || Ok(Action::Empty))
}

pub(super) fn add_child(
    call: Call,
    node: Out<Node>,
    graph: u64,
    dependencies: In<Node>,
    count: usize,
    child: u64,
) -> Outcome {
    set_child(call, &Target::New { node, graph, dependencies, count }, child)
}

pub(super) fn set_child_in_exec(call: Call, exec: u64, node: Node, child: u64) -> Outcome {
    set_child(call, &Target::InExec(exec, node), child)
}

pub(super) fn add_allocation(
    call: Call,
    node: Out<Node>,
    graph: u64,
    dependencies: In<Node>,
    count: usize,
    parameters: Out<Allocation>,
) -> Outcome {
    set_allocation(call, &Target::New { node, graph, dependencies, count }, parameters)
}

pub(super) fn add_free(
    call: Call,
    node: Out<Node>,
    graph: u64,
    dependencies: In<Node>,
    count: usize,
    address: u64,
) -> Outcome {
    set_free(call, &Target::New { node, graph, dependencies, count }, address)
}

pub(super) fn operation(node: Node) -> Outcome<Operation> {
    Ok(owner_of(node)?.operation(node)?)
}

pub(super) fn get<P: Parameters>(call: Call, node: Node, parameters: Out<P>) -> Outcome {
    Ok(parameters.set(P::of(call, node, &operation(node)?)?)?)
}

fn get_handle(node: Node, kind: NodeKind, handle: Out<u64>) -> Outcome {
    let operation = Some(operation(node)?).filter(|it| it.kind() == kind);
    let operation = operation.ok_or(Code::InvalidValue)?;
    Ok(handle.set(match &operation.action {
        Action::Child(child) => graph::lend(child),
        Action::Free(freed) => freed.memory.address.get(),
        _ => event::handle_in(&operation),
    })?)
}

pub(super) fn child(_: Call, node: Node, handle: Out<u64>) -> Outcome {
    get_handle(node, NodeKind::Child, handle)
}

pub(super) fn recorded_event(_: Call, node: Node, handle: Out<u64>) -> Outcome {
    get_handle(node, NodeKind::Record, handle)
}

pub(super) fn awaited_event(_: Call, node: Node, handle: Out<u64>) -> Outcome {
    get_handle(node, NodeKind::Wait, handle)
}

pub(super) fn freed_address(_: Call, node: Node, address: Out<u64>) -> Outcome {
    get_handle(node, NodeKind::Free, address)
}

/// A `hipGraphNodeType`. 5.2 counted from 1, and had three more kinds of copy.
pub(super) fn kind(call: Call, node: Node, number: Out<u32>) -> Outcome {
    let (operation, is_old) = (operation(node)?, call.abi() == Abi::V5);
    let kind = match (operation.kind(), copy_form(&operation).filter(|_| is_old)) {
        (_, Some(CopyForm::Linear)) => 8,
        (_, Some(CopyForm::FromSymbol)) => 9,
        (_, Some(CopyForm::ToSymbol)) => 10,
        (NodeKind::Launch, _) => 0,
        (NodeKind::Copy, _) => 1,
        (NodeKind::Fill, _) => 2,
        (NodeKind::HostCall, _) => 3,
        (NodeKind::Child, _) => 4,
        (NodeKind::Empty, _) => 5,
        (NodeKind::Wait, _) => 6,
        (NodeKind::Record, _) => 7,
        (NodeKind::Allocate, _) => 10,
        (NodeKind::Free, _) => 11,
        (NodeKind::Values, _) => 14,
    };
    Ok(number.set(kind + u32::from(is_old))?)
}
