//! A graph's launches: their parameters and their attributes.

use std::cell::UnsafeCell;
use std::sync::{Arc, OnceLock};

use rustc_hash::FxHashMap;

use super::code::Code;
use super::entry::{Call, Outcome, ensure};
use super::graph_node::{Target, operation};
use super::launch::{Launch, Style, module_arguments};
use super::launch_attribute::{Attributes, Value};
use super::node_parameters::{Parameters, keeping, kept};
use super::thread::current_device;
use crate::argument::{Dim3, In, Out};
use hipstate_core::agent::Agent;
use hipstate_core::runtime::{Action, Grid, Node, Operation};
use hipstate_core::sync::Lock;

/// `hipKernelNodeParams`.
#[repr(C)]
pub(super) struct Kernel {
    block: Dim3,
    extra: In<usize>,
    function: u64,
    grid: Dim3,
    arguments: In<In<u8>>,
    shared_memory: u32,
}

/// What is kept with a launch.
#[derive(Clone)]
struct Given {
    function: u64,
    grid: Grid,
    attributes: Attributes,
    /// Programs hold on to these while they set other parameters, so they pass to the next launch.
    /// The copies of a graph share them, hence the node.
    arguments: OnceLock<Arc<Lock<FxHashMap<Node, ArgumentCopy>>>>,
}

/// A launch's arguments as a program reads them back. It may write to both parts.
#[derive(Default)]
struct ArgumentCopy {
    pointers: Box<[UnsafeCell<usize>]>,
    /// Aligned for any argument.
    bytes: Box<[UnsafeCell<Line>]>,
}

#[derive(Default)]
#[repr(align(64))]
struct Line(#[expect(dead_code, reason = "it is reached by address")] [u64; 8]);

impl ArgumentCopy {
    /// Returns the array of pointers, which moves only if it has to grow.
    fn refresh(&mut self, bytes: &[u8], offsets: impl ExactSizeIterator<Item = usize>) -> usize {
        fn fit<T: Default>(part: &mut Box<[T]>, length: usize) {
            if part.len() < length {
                *part = (0..length).map(|_| T::default()).collect();
            }
        }
        fit(&mut self.pointers, offsets.len());
        fit(&mut self.bytes, bytes.len().div_ceil(size_of::<Line>()));
        let start = self.bytes.as_mut_ptr().cast::<u8>();
        // SAFETY: there is room for them.
        unsafe { start.copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) };
        for (pointer, offset) in self.pointers.iter_mut().zip(offsets) {
            *pointer.get_mut() = start as usize + offset;
        }
        if self.pointers.is_empty() { 0 } else { self.pointers.as_mut_ptr() as usize }
    }
}

/// The operation of a node that makes `launch` on `agent`.
pub(super) fn launch_operation(
    call: Call,
    launch: &Launch<'_>,
    agent: &Agent,
    old: Option<&Operation>,
) -> Outcome<Operation> {
    let old = old.and_then(kept::<Given>);
    let mut attributes = old.map(|it| it.attributes).unwrap_or_default();
    attributes.is_cooperative |= launch.grid.cooperative;
    let arguments = old.map(|it| it.arguments.clone()).unwrap_or_default();
    let given = Given { function: launch.function, grid: launch.grid, attributes, arguments };
    Ok(keeping(launch.action(call, agent)?, given))
}

impl Parameters for Kernel {
    fn operation(&self, call: Call, old: Option<&Operation>) -> Outcome<Operation> {
        ensure(self.function != 0, Code::InvalidValue)?;
        let cooperative =
            old.and_then(kept::<Given>).is_some_and(|it| it.attributes.is_cooperative);
        let grid = Grid::new(self.grid.0, self.block.0).shared_memory(self.shared_memory as usize);
        let launch = Launch {
            style: Style::Runtime,
            function: self.function,
            grid: Grid { cooperative, ..grid },
            arguments: module_arguments(call, self.arguments.cast(), self.extra.cast())?,
            stream: 0,
            events: [0; 2],
        };
        // A node stays on its device, whichever is the current one when it is changed.
        let agent = match old.map(|it| &it.action) {
            Some(Action::Launch(old)) => old.kernel.executable().agent(),
            _ => &current_device()?.agent,
        };
        launch_operation(call, &launch, agent, old)
    }

    fn of(_: Call, node: Node, operation: &Operation) -> Outcome<Self> {
        let (Action::Launch(launch), Some(given)) = (&operation.action, kept::<Given>(operation))
        else {
            return Err(Code::InvalidValue.into());
        };
        let offsets = launch.kernel.layout().explicit().iter().map(|it| it.offset());
        let mut copies = given.arguments.get_or_init(Arc::default).lock();
        let pointers = copies.entry(node).or_default().refresh(&launch.arguments, offsets);
        let Grid { work_items, workgroup, shared_memory, .. } = given.grid;
        Ok(Self {
            block: Dim3(workgroup),
            extra: In::null(),
            function: given.function,
            grid: Dim3([0, 1, 2].map(|at| work_items[at].div_ceil(workgroup[at].into()) as u32)),
            arguments: In::of(&pointers).cast::<In<In<u8>>>().get()?.cast(),
            shared_memory: shared_memory as u32,
        })
    }
}

fn attributes(node: Node) -> Outcome<Attributes> {
    Ok(kept::<Given>(&operation(node)?).ok_or(Code::InvalidValue)?.attributes)
}

/// Whether it is cooperative changes what a launch may be, so it is checked again.
fn set_attributes(call: Call, node: Node, attributes: Attributes) -> Outcome {
    Target::InGraph(node).set(call, &mut |old| {
        let (Some(Action::Launch(launch)), Some(given)) =
            (old.map(|it| &it.action), old.and_then(kept::<Given>))
        else {
            return Err(Code::InvalidValue.into());
        };
        let grid = Grid { cooperative: attributes.is_cooperative, ..given.grid };
        let action = Action::launch(launch.kernel.clone(), |kernel, packed| {
            packed.copy_from_slice(&launch.arguments);
            grid.check(kernel).map_err(|limit| grid.explain(limit, kernel))
        })?;
        Ok(keeping(action, Given { grid, attributes, ..given.clone() }))
    })
}

pub(super) fn attribute(_: Call, node: Node, which: u32, value: Out<Value>) -> Outcome {
    attributes(node)?.get(which, value)
}

pub(super) fn set_attribute(call: Call, node: Node, which: u32, value: In<Value>) -> Outcome {
    let mut attributes = attributes(node)?;
    attributes.set(which, value)?;
    set_attributes(call, node, attributes)
}

pub(super) fn copy_attributes(call: Call, from: Node, to: Node) -> Outcome {
    set_attributes(call, to, attributes(from)?)
}
