//! Launches. Each call finds the kernel, packs its arguments, and puts it on a stream.

#![allow(clippy::too_many_arguments, reason = "the signatures are HIP's")]

use std::sync::{Arc, LazyLock};

use super::code::Code;
use super::entry::{Abi, Call, Failure, Outcome, ensure};
use super::function::Function;
use super::kernel_node::launch_operation;
use super::node_parameters::event_operation;
use super::thread::{Configuration, local};
use super::{configuration, debug, event, stream};
use crate::argument::{Dim3, In};
use crate::shared::CONTEXT;
use hipstate_core::agent::{Agent, Refusal, Shape};
use hipstate_core::error::{Result, error};
use hipstate_core::process::{self, Access};
use hipstate_core::runtime::{Action, Chevrons, Event, Grid, Limit, Stream};
use hipstate_core::state::Kernel;
use hipstate_core::sync::Lock;
use rustc_hash::{FxBuildHasher, FxHashSet};

const EXTRA_BUFFER: usize = 1;
const EXTRA_SIZE: usize = 2;
const EXTRA_END: usize = 3;

#[derive(Clone, Copy)]
pub(super) enum Arguments<'a> {
    Pointers(In<In<u8>>),
    Buffer(In<u8>, usize),
    Packed(&'a [u8]),
}

impl Arguments<'_> {
    #[inline(always)]
    fn pack(&self, call: Call, kernel: &Kernel, packed: &mut [u8]) -> Outcome {
        let bytes = match self {
            Self::Pointers(pointers) => {
                let parameters = kernel.layout().explicit();
                for (parameter, value) in parameters.iter().zip(pointers.slice(parameters.len())?) {
                    let value = value.slice(parameter.size())?;
                    packed[parameter.offset()..][..value.len()].copy_from_slice(value);
                }
                return Ok(());
            }
            // Callers pass padding and hidden arguments too.
            Self::Buffer(buffer, size) if *size >= packed.len() => buffer.slice(packed.len())?,
            Self::Packed(bytes) if bytes.len() >= packed.len() => &bytes[..packed.len()],
            // AMD's HIP ignores the size, so programs that understate it work there.
            Self::Buffer(buffer, size) => {
                let is_readable = process::allows(buffer.address(), packed.len(), Access::Read);
                let rest = if is_readable { "whatever follows them in memory" } else { "zeros" };
                warn_of_short_arguments(call, kernel, *size, rest);
                buffer.slice(if is_readable { packed.len() } else { *size })?
            }
            Self::Packed(bytes) => {
                warn_of_short_arguments(call, kernel, bytes.len(), "zeros");
                bytes
            }
        };
        packed[..bytes.len()].copy_from_slice(bytes);
        Ok(())
    }
}

/// Once for each kernel and size.
#[cold]
fn warn_of_short_arguments(call: Call, kernel: &Kernel, given: usize, rest: &str) {
    static TOLD: Lock<FxHashSet<(String, usize)>> =
        Lock::new(FxHashSet::with_hasher(FxBuildHasher));
    if TOLD.lock().insert((kernel.name().into(), given)) {
        let needed = kernel.layout().explicit_size();
        let cause = error!(
            InvalidArgument,
            "it takes {needed} bytes of arguments and was given {given}, so the rest is {rest}"
        );
        call.say(cause.in_kernel(kernel.name()));
    }
}

/// AMD's HIP has other codes for a module's launch than for the runtime's.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Style {
    Runtime,
    Module,
}

#[derive(Clone, Copy)]
pub(super) struct Launch<'a> {
    pub style: Style,
    pub function: u64,
    pub grid: Grid,
    pub arguments: Arguments<'a>,
    pub stream: u64,
    /// Recorded before and after it, unless 0.
    pub events: [u64; 2],
}

impl Launch<'_> {
    pub(super) fn submit(&self, call: Call) -> Outcome {
        let blocks = debug::launches_block();
        let stream = stream::find(call, self.stream).map_err(|failure| match failure.code {
            Code::ContextIsDestroyed if call.abi() == Abi::V6 => {
                failure.with_code(Code::InvalidValue)
            }
            _ => failure,
        })?;
        if stream.is_capturing() {
            return self.capture(call, &stream);
        }
        let function = self.function(call, stream.agent())?;
        let is_timed = self.events != [0; 2];
        let stop = if is_timed { self.record_start(&stream)? } else { None };
        // SAFETY: HIP's caller vouches for the kernel and its arguments.
        unsafe {
            stream.launch_with(
                function.callee(),
                #[inline(always)]
                |kernel, packed, shape| self.prepare(call, kernel, packed, shape),
            )
        }?;
        if let Some(event) = stop {
            stream.record(&event)?;
        }
        if blocks { Ok(stream.synchronize()?) } else { Ok(()) }
    }

    /// Returns the event for its end.
    fn record_start(&self, stream: &Stream) -> Outcome<Option<Arc<Event>>> {
        let start = event::for_stream(self.events[0], stream)?;
        let stop = event::for_stream(self.events[1], stream)?;
        Ok(start.map_or(Ok(()), |event| stream.record(&event)).map(|()| stop)?)
    }

    #[inline(always)]
    fn function(&self, call: Call, agent: &Agent) -> Outcome<Function> {
        Ok(Function::find(self.function, agent)?.ok_or(match self.style {
            Style::Runtime => Code::InvalidDeviceFunction,
            Style::Module => call.code(Code::InvalidImage, Code::InvalidHandle),
        })?)
    }

    #[inline(always)]
    fn prepare(
        &self,
        call: Call,
        kernel: &Kernel,
        packed: &mut [u8],
        shape: &mut Shape,
    ) -> Outcome {
        debug::log_kernel(kernel);
        let grid = Grid { is_bounded: call.abi() != Abi::Hcc, ..self.grid };
        match grid.check(kernel) {
            Ok(checked) => *shape = checked,
            Err(limit) => return Err(self.refuse(call, limit, kernel)),
        }
        self.arguments.pack(call, kernel, packed)
    }

    /// The launch as a graph's node has it, for `agent` unless its function belongs to another.
    pub(super) fn action(&self, call: Call, agent: &Agent) -> Outcome<Action> {
        let kernel = self.function(call, agent)?.on(agent)?;
        Action::launch(kernel, |kernel, packed| {
            let mut shape = Shape::default();
            self.prepare(call, kernel, packed, &mut shape).map(|()| shape)
        })
    }

    /// Its events become nodes, so that each launch of the graph records them.
    #[cold]
    fn capture(&self, call: Call, stream: &Stream) -> Outcome {
        let record = |handle| {
            event::for_stream(handle, stream)?
                .map(|_| event_operation(handle, Action::Record))
                .transpose()
        };
        let launch = launch_operation(call, self, stream.agent(), None)?;
        let operations = [record(self.events[0])?, Some(launch), record(self.events[1])?];
        Ok(operations.into_iter().flatten().try_for_each(|it| stream.capture_operation(it))?)
    }

    #[cold]
    fn refuse(&self, call: Call, limit: Limit, kernel: &Kernel) -> Failure {
        let code = match limit {
            Limit::Empty => call.code(Code::InvalidValue, Code::InvalidConfiguration),
            Limit::Workgroup if call.abi() == Abi::V6 => Code::InvalidValue,
            Limit::Grid | Limit::Workgroup => Code::InvalidConfiguration,
            Limit::SharedMemory => call.code(Code::OutOfMemory, Code::InvalidValue),
            Limit::LaunchBounds | Limit::NoCooperation => Code::LaunchFailure,
            Limit::PartialWorkgroup => Code::InvalidValue,
            Limit::NoHostcall => Code::IllegalState,
            Limit::Residency => Code::CooperativeLaunchTooLarge,
        };
        Failure { code, cause: Some(self.grid.explain(limit, kernel)) }
    }
}

#[inline]
fn grid_of(grid: Dim3, block: Dim3, shared_memory: usize) -> Grid {
    Grid::new(grid.0, block.0).shared_memory(shared_memory)
}

#[inline(always)]
pub(super) fn kernel(
    call: Call,
    function: u64,
    grid: Dim3,
    block: Dim3,
    arguments: In<In<u8>>,
    shared_memory: usize,
    stream: u64,
) -> Outcome {
    let is_chevrons = configuration::take_popped();
    let chevrons = Chevrons { workgroups: grid.0, workgroup_size: block.0, shared_memory };
    let outcome = match warm(call, function, chevrons, arguments, stream) {
        Ok(true) => return Ok(()),
        Ok(false) => not_warm(call, function, chevrons.grid(), arguments, stream),
        Err(error) => Err(error.into()),
    };
    if is_chevrons { outcome.inspect_err(tell_unreturned) } else { outcome }
}

/// Returns whether that was all there is to do.
#[inline(always)]
fn warm(
    call: Call,
    function: u64,
    chevrons: Chevrons,
    arguments: In<In<u8>>,
    handle: u64,
) -> Result<bool> {
    let Some(context) = LazyLock::get(&CONTEXT).filter(|_| !call.is_watched()) else {
        return Ok(false);
    };
    let found;
    let stream: &Stream = if handle == 0 && !call.is_per_thread() {
        let Some(device) = context.devices().get(local().device.get()) else { return Ok(false) };
        &device.null
    } else {
        let Ok(other) = stream::find(call, handle) else { return Ok(false) };
        found = other;
        &found
    };
    // A handle is no host function's address, so the stream has not met it.
    // SAFETY: HIP's caller vouches for the kernel and its arguments.
    unsafe { stream.launch_warm(&context.state, function as _, chevrons, arguments.address() as _) }
}

#[cold]
#[inline(never)]
fn not_warm(call: Call, function: u64, grid: Grid, arguments: In<In<u8>>, stream: u64) -> Outcome {
    let arguments = Arguments::Pointers(arguments);
    Launch { style: Style::Runtime, function, grid, arguments, stream, events: [0; 2] }.submit(call)
}

/// Tells the observer that a `<<<...>>>` was refused, since its caller gets no result.
#[cold]
fn tell_unreturned(failure: &Failure) {
    let cause = failure.cause.as_ref().filter(|it| !it.is_fault());
    CONTEXT.observer().zip(cause).inspect(|(it, cause)| it.refused(Refusal::Launch(cause)));
}

/// `hipExtAnyOrderLaunch` allows a freedom that is not taken.
pub(super) fn timed(
    call: Call,
    function: u64,
    grid: Dim3,
    block: Dim3,
    arguments: In<In<u8>>,
    shared_memory: usize,
    stream: u64,
    start: u64,
    stop: u64,
) -> Outcome {
    let (grid, arguments) = (grid_of(grid, block, shared_memory), Arguments::Pointers(arguments));
    Launch { style: Style::Runtime, function, grid, arguments, stream, events: [start, stop] }
        .submit(call)
}

pub(super) fn cooperative(
    call: Call,
    function: u64,
    grid: Dim3,
    block: Dim3,
    arguments: In<In<u8>>,
    shared_memory: u32,
    stream: u64,
) -> Outcome {
    let grid = Grid { cooperative: true, ..grid_of(grid, block, shared_memory as usize) };
    let arguments = Arguments::Pointers(arguments);
    Launch { style: Style::Runtime, function, grid, arguments, stream, events: [0; 2] }.submit(call)
}

/// Either `parameters`, or the buffer in the list of pairs `extra`.
pub(super) fn module_arguments(
    call: Call,
    parameters: In<In<u8>>,
    extra: In<usize>,
) -> Outcome<Arguments<'static>> {
    if extra.is_null() {
        return Ok(Arguments::Pointers(parameters));
    }
    ensure(parameters.is_null(), Code::InvalidValue)?;
    let (mut buffer, mut size) = (None, None);
    for at in [0, 2, 4] {
        let value = || extra.cast::<In<u8>>().slice(at + 2).map(|list| list[at + 1].cast::<u8>());
        match extra.slice(at + 1)?[at] {
            EXTRA_END => break,
            EXTRA_BUFFER if buffer.is_none() => buffer = Some(value()?),
            // Some callers point at an `int`, and no buffer is longer than that can say.
            EXTRA_SIZE if size.is_none() => size = Some(*value()?.cast::<u32>().get()?),
            _ => {
                let cause = Some(error!(InvalidArgument, "`extra` has a word that means nothing"));
                return Err(Failure {
                    code: call.code(Code::NotInitialized, Code::InvalidValue),
                    cause,
                });
            }
        }
    }
    let (buffer, size) = buffer.zip(size).ok_or(Code::InvalidValue)?;
    Ok(Arguments::Buffer(buffer, size as usize))
}

pub(super) fn from_module(
    call: Call,
    function: u64,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_memory: u32,
    stream: u64,
    parameters: In<In<u8>>,
    extra: In<usize>,
) -> Outcome {
    let grid = Grid::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let grid = grid.shared_memory(shared_memory as usize);
    let arguments = module_arguments(call, parameters, extra)?;
    Launch { style: Style::Module, function, grid, arguments, stream, events: [0; 2] }.submit(call)
}

pub(super) fn cooperative_from_module(
    call: Call,
    function: u64,
    grid_x: u32,
    grid_y: u32,
    grid_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_memory: u32,
    stream: u64,
    parameters: In<In<u8>>,
) -> Outcome {
    let grid = Grid::new([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
    let grid = Grid { cooperative: true, ..grid.shared_memory(shared_memory as usize) };
    let arguments = Arguments::Pointers(parameters);
    Launch { style: Style::Module, function, grid, arguments, stream, events: [0; 2] }.submit(call)
}

/// The grid is in work-items, so the last workgroup along an axis may be partial.
pub(super) fn by_work_items(
    call: Call,
    function: u64,
    items_x: u32,
    items_y: u32,
    items_z: u32,
    block_x: u32,
    block_y: u32,
    block_z: u32,
    shared_memory: usize,
    stream: u64,
    parameters: In<In<u8>>,
    extra: In<usize>,
    start: u64,
    stop: u64,
) -> Outcome {
    let (work_items, workgroup) = ([items_x, items_y, items_z], [block_x, block_y, block_z]);
    let work_items = work_items.map(u64::from);
    let whole = Grid::new([1; 3], workgroup).shared_memory(shared_memory);
    let grid = Grid { work_items, may_be_partial: true, ..whole };
    let arguments = module_arguments(call, parameters, extra)?;
    Launch { style: Style::Module, function, grid, arguments, stream, events: [start, stop] }
        .submit(call)
}

/// `hip_impl::hipLaunchKernelGGLImpl`.
pub(super) fn packed(
    call: Call,
    function: u64,
    grid: In<Dim3>,
    block: In<Dim3>,
    shared_memory: u32,
    stream: u64,
    extra: In<usize>,
) -> Outcome {
    let grid = grid_of(*grid.get()?, *block.get()?, shared_memory as usize);
    let arguments = module_arguments(call, In::null(), extra)?;
    Launch { style: Style::Runtime, function, grid, arguments, stream, events: [0; 2] }.submit(call)
}

pub(super) fn configured(call: Call, function: u64) -> Outcome {
    let (Configuration { grid, block, shared_memory, stream }, arguments) = configuration::take()?;
    let (grid, arguments) = (grid_of(grid, block, shared_memory), Arguments::Packed(&arguments));
    Launch { style: Style::Runtime, function, grid, arguments, stream, events: [0; 2] }.submit(call)
}
