//! The structs in which HIP describes a node, to and from its operation.

use std::sync::Arc;

use super::code::Code;
use super::entry::{Abi, Call, Outcome, ensure};
use super::event::EVENTS;
use super::location::AccessDescription;
use super::stream::HostFunction;
use super::thread::current_device;
use super::value::BatchOperation;
use super::{fill, pool, value, volume};
use crate::argument::In;
use crate::shared::{CONTEXT, STREAMS};
use hipstate_core::agent::{Extent, Priority, Span};
use hipstate_core::runtime::{Action, CaptureMode, Event, Graph, Node, Operation, When};

pub(super) trait Parameters: Sized {
    /// `old` is what the node did so far.
    fn operation(&self, call: Call, old: Option<&Operation>) -> Outcome<Operation>;

    /// Fails for another kind of node.
    fn of(call: Call, node: Node, operation: &Operation) -> Outcome<Self>;
}

/// What was kept with an operation, if it is of this type.
pub(super) fn kept<T: 'static>(operation: &Operation) -> Option<&T> {
    operation.parameters.as_ref()?.downcast_ref()
}

pub(super) fn keeping(action: Action, parameters: impl Send + Sync + 'static) -> Operation {
    Operation { action, parameters: Some(Arc::new(parameters)) }
}

/// What `start` gives a stream, so that a node is checked exactly as the call that it stands for.
fn captured(start: &dyn Fn(u64) -> Outcome) -> Outcome<Option<Action>> {
    let (stream, graph) = (current_device()?.stream(false, Priority::Normal), Graph::new());
    stream.begin_capture(CaptureMode::Relaxed, graph.share())?;
    let handle = STREAMS.insert(stream.into());
    let outcome = start(handle);
    STREAMS.remove(handle);
    outcome?;
    Ok(graph.roots().first().map(|&node| graph.operation(node)).transpose()?.map(|it| it.action))
}

pub(super) fn event_operation(handle: u64, action: fn(Arc<Event>) -> Action) -> Outcome<Operation> {
    Ok(keeping(action(EVENTS.get(handle).ok_or(Code::InvalidValue)?), handle))
}

/// The call that a copy's node was made by.
#[derive(Clone, Copy)]
pub(super) enum CopyForm {
    Linear,
    FromSymbol,
    ToSymbol,
    Runtime(Copy),
    Driver(DriverCopy),
}

pub(super) fn copy_form(operation: &Operation) -> Option<CopyForm> {
    let is_linear =
        matches!(operation.action, Action::Copy { extent, .. } if extent.bytes() == extent.width);
    kept(operation).copied().or(is_linear.then_some(CopyForm::Linear))
}

pub(super) fn copy_operation(form: CopyForm, start: &dyn Fn(u64) -> Outcome) -> Outcome<Operation> {
    let (spans, extent) = ([Span::linear(0); 2], Extent::linear(0));
    let nothing = Action::Copy { spans, extent, on_device: [false; 2] };
    Ok(keeping(captured(start)?.unwrap_or(nothing), form))
}

/// One side of a copy that was made by another call: its address, its pitch and its rows to a slice.
fn side(span: Span, extent: Extent) -> [u64; 3] {
    let step = |to| span.at(to).map_or(0, |it| it.address - span.address);
    let pitch = step([0, 1, 0]).max(extent.width as u64).max(1);
    [span.address, pitch, (step([0, 0, 1]) / pitch).max(extent.height as u64)]
}

/// `hipMemcpy3DParms`, as words.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Copy {
    /// Each is an array, a position, and a `hipPitchedPtr`. The source is first.
    pub sides: [[u64; 8]; 2],
    pub extent: Extent,
    pub kind: u32,
}

impl Parameters for Copy {
    fn operation(&self, call: Call, _: Option<&Operation>) -> Outcome<Operation> {
        let start = |stream| volume::runtime_async(call, In::of(self).cast(), stream);
        copy_operation(CopyForm::Runtime(*self), &start)
    }

    fn of(_: Call, _: Node, operation: &Operation) -> Outcome<Self> {
        match (kept(operation), &operation.action) {
            (Some(CopyForm::Runtime(given)), _) => Ok(*given),
            (_, &Action::Copy { spans: [to, from], extent, on_device }) => {
                let sides = [from, to].map(|span| side(span, extent));
                let sides =
                    sides.map(|[at, pitch, rows]| [0, 0, 0, 0, at, pitch, extent.width as _, rows]);
                let kind = u32::from(on_device[0]) + 2 * u32::from(on_device[1]);
                Ok(Self {
                    sides,
                    extent,
                    kind: if kind == 0 { super::copy::DEFAULT } else { kind },
                })
            }
            _ => Err(Code::InvalidValue.into()),
        }
    }
}

/// `HIP_MEMCPY3D` since 6.0.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct DriverCopy {
    sides: [DriverSide; 2],
    extent: Extent,
}

#[derive(Clone, Copy)]
#[repr(C)]
struct DriverSide {
    position_and_level: [u64; 4],
    memory_type: u32,
    /// The host's address, the device's, the array, the pitch and the height.
    rest: [u64; 5],
}

impl Parameters for DriverCopy {
    fn operation(&self, call: Call, _: Option<&Operation>) -> Outcome<Operation> {
        let start = |stream| volume::driver_volume_async(call, In::of(self).cast(), stream);
        copy_operation(CopyForm::Driver(*self), &start)
    }

    fn of(_: Call, _: Node, operation: &Operation) -> Outcome<Self> {
        const UNIFIED: u32 = 11;
        match (kept(operation), &operation.action) {
            (Some(CopyForm::Driver(given)), _) => Ok(*given),
            (_, &Action::Copy { spans: [to, from], extent, .. }) => {
                let sides = [from, to].map(|span| side(span, extent)).map(|[at, pitch, rows]| {
                    let rest = [0, at, 0, pitch, rows];
                    DriverSide { position_and_level: [0; 4], memory_type: UNIFIED, rest }
                });
                Ok(Self { sides, extent })
            }
            _ => Err(Code::InvalidValue.into()),
        }
    }
}

/// `hipMemsetParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Fill {
    address: u64,
    element_size: u32,
    height: usize,
    pitch: usize,
    value: u32,
    /// In elements.
    width: usize,
}

impl Parameters for Fill {
    fn operation(&self, call: Call, _: Option<&Operation>) -> Outcome<Operation> {
        let &Self { address, element_size, height, pitch, value, width } = self;
        ensure(matches!(element_size, 1 | 2 | 4) && height > 0 && width > 0, Code::InvalidValue)?;
        let element = &value.to_le_bytes()[..element_size as usize];
        let pitch = if height == 1 { width.saturating_mul(element.len()) } else { pitch };
        let start = |stream| {
            fill::repeat_rows(call, address, pitch, element, [width, height], (stream, When::Later))
        };
        Ok(keeping(captured(&start)?.ok_or(Code::InvalidValue)?, *self))
    }

    fn of(_: Call, _: Node, operation: &Operation) -> Outcome<Self> {
        let &Action::Fill { to, pattern, extent } = &operation.action else {
            return Err(Code::InvalidValue.into());
        };
        let repeats = |size: &usize| pattern[*size..] == pattern[..4 - size];
        let size = [1, 2].into_iter().find(repeats).unwrap_or(4);
        let [address, pitch, _] = side(to, extent);
        Ok(kept(operation).copied().unwrap_or(Self {
            address,
            element_size: size as u32,
            height: extent.height * extent.depth,
            pitch: pitch as usize,
            value: u32::from_le_bytes(pattern) >> (32 - 8 * size),
            width: extent.width / size,
        }))
    }
}

/// `HIP_MEMSET_NODE_PARAMS`, whose place 7.0 gave to `hipMemsetParams`.
#[repr(C)]
pub(super) struct DriverFill {
    address: u64,
    pitch: usize,
    value: u32,
    element_size: u32,
    width: usize,
    height: usize,
}

impl Parameters for DriverFill {
    fn operation(&self, call: Call, old: Option<&Operation>) -> Outcome<Operation> {
        let &Self { address, pitch, value, element_size, width, height } = self;
        let fill = match call.abi() {
            Abi::V7 => *In::of(self).cast::<Fill>().get()?,
            _ => Fill { address, element_size, height, pitch, value, width },
        };
        fill.operation(call, old)
    }

    /// HIP has no call that reads it back.
    fn of(_: Call, _: Node, _: &Operation) -> Outcome<Self> {
        Err(Code::NotSupported.into())
    }
}

/// `hipHostNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Host {
    pub function: Option<HostFunction>,
    pub data: usize,
}

impl Parameters for Host {
    fn operation(&self, _: Call, _: Option<&Operation>) -> Outcome<Operation> {
        let (function, data) = (self.function.ok_or(Code::InvalidValue)?, self.data);
        // SAFETY: HIP's caller gave a function that takes this data.
        Ok(keeping(Action::HostCall(Arc::new(move |_| unsafe { function(data) })), *self))
    }

    fn of(_: Call, _: Node, operation: &Operation) -> Outcome<Self> {
        Ok(*kept(operation).ok_or(Code::InvalidValue)?)
    }
}

/// `hipMemAllocNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Allocation {
    properties: pool::Properties,
    access: usize,
    access_count: usize,
    size: usize,
    pub address: u64,
}

impl Allocation {
    pub(super) fn at(self, address: u64) -> Self {
        Self { address, ..self }
    }
}

impl Parameters for Allocation {
    fn operation(&self, _: Call, _: Option<&Operation>) -> Outcome<Operation> {
        let device = self.properties.device()?;
        ensure(self.size > 0, Code::InvalidValue)?;
        let access = In::of(&self.access).cast::<In<AccessDescription>>();
        let access: Box<[_]> = access.get()?.slice(self.access_count)?.into();
        pool::grant(&device.graph_pool, &access)?;
        let memory = CONTEXT.graph_memory(device, self.size)?;
        let given = Self { access: access.as_ptr().addr(), ..self.at(memory.memory.address.get()) };
        Ok(keeping(Action::Allocate(memory), (given, access)))
    }

    fn of(_: Call, _: Node, operation: &Operation) -> Outcome<Self> {
        let Action::Allocate(it) = &operation.action else { return Err(Code::InvalidValue.into()) };
        let given = kept::<(Self, Box<[AccessDescription]>)>(operation);
        Ok(given.map(|(given, _)| *given).unwrap_or(Self {
            properties: pool::Properties::of(&it.pool.agent),
            access: 0,
            access_count: 0,
            size: it.memory.size,
            address: it.memory.address.get(),
        }))
    }
}

/// `hipBatchMemOpNodeParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Batch {
    pub context: usize,
    pub count: u32,
    pub operations: usize,
    pub flags: u32,
}

impl Parameters for Batch {
    fn operation(&self, _: Call, _: Option<&Operation>) -> Outcome<Operation> {
        let given = In::of(&self.operations).cast::<In<BatchOperation>>();
        let given = given.get()?.slice(self.count as usize)?;
        let values = value::batch_values(given, self.flags)?;
        CONTEXT.check_values(&values)?;
        let given: Box<[_]> = given.into();
        let own = Self { operations: given.as_ptr().addr(), ..*self };
        Ok(keeping(Action::Values(values.into()), (own, given)))
    }

    fn of(_: Call, _: Node, operation: &Operation) -> Outcome<Self> {
        Ok(kept::<(Self, Box<[BatchOperation]>)>(operation).ok_or(Code::InvalidValue)?.0)
    }
}
