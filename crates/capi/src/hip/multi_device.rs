//! One launch on each of several devices.

use super::code::Code;
use super::entry::{Call, Outcome, ensure};
use super::launch::{Arguments, Launch, Style};
use super::stream;
use crate::argument::{Dim3, In};
use crate::shared::{CONTEXT, devices};
use hipstate_core::runtime::{Action, Grid};

const NO_WAIT_BEFORE: u32 = 1;
const NO_WAIT_AFTER: u32 = 2;

/// `hipLaunchParams`.
#[repr(C)]
pub(super) struct Parameters {
    function: u64,
    grid: Dim3,
    block: Dim3,
    arguments: In<In<u8>>,
    shared_memory: usize,
    stream: u64,
}

/// `hipFunctionLaunchParams`.
#[repr(C)]
pub(super) struct ModuleParameters {
    function: u64,
    grid: Dim3,
    block: Dim3,
    shared_memory: u32,
    stream: u64,
    arguments: In<In<u8>>,
}

fn launches(list: In<Parameters>, count: i32) -> Outcome<Vec<Launch<'static>>> {
    let launch = |it: &Parameters| Launch {
        style: Style::Runtime,
        function: it.function,
        grid: Grid::new(it.grid.0, it.block.0).shared_memory(it.shared_memory),
        arguments: Arguments::Pointers(it.arguments.cast()),
        stream: it.stream,
        events: [0; 2],
    };
    Ok(list.slice(count.try_into().map_err(|_| Code::InvalidValue)?)?.iter().map(launch).collect())
}

/// The streams are waited for before and after `start`, unless `flags` says not to.
fn between_waits(
    call: Call,
    launches: &[Launch<'_>],
    flags: u32,
    start: impl FnOnce() -> Outcome,
) -> Outcome {
    ensure(!launches.is_empty() && flags <= NO_WAIT_BEFORE | NO_WAIT_AFTER, Code::InvalidValue)?;
    let settle = |skip: u32| match flags & skip {
        0 => launches.iter().try_for_each(|launch| stream::synchronize(call, launch.stream)),
        _ => Ok(()),
    };
    settle(NO_WAIT_BEFORE)?;
    start()?;
    settle(NO_WAIT_AFTER)
}

pub(super) fn independent(call: Call, list: In<Parameters>, count: i32, flags: u32) -> Outcome {
    let launches = launches(list, count)?;
    between_waits(call, &launches, flags, || launches.iter().try_for_each(|it| it.submit(call)))
}

/// Every grid is checked before any starts, since those that had would wait for the rest for ever.
fn cooperate(call: Call, mut launches: Vec<Launch<'_>>, flags: u32) -> Outcome {
    ensure((1..=devices()?.len()).contains(&launches.len()), Code::InvalidValue)?;
    let (mut streams, mut grids) = (Vec::<stream::Found>::new(), Vec::new());
    for launch in &mut launches {
        ensure(!launch.grid.workgroup.contains(&0), Code::InvalidConfiguration)?;
        ensure(launch.stream != 0, Code::InvalidHandle)?;
        let stream =
            stream::find(call, launch.stream).map_err(|it| it.with_code(Code::InvalidValue))?;
        stream.refuse_in_capture("a launch on several devices cannot be captured")?;
        ensure(streams.iter().all(|it| it.agent() != stream.agent()), Code::InvalidDevice)?;
        launch.grid.cooperative = true;
        if let Action::Launch(grid) = launch.action(call, stream.agent())? {
            ensure(grid.kernel.executable().agent() == stream.agent(), Code::InvalidDevice)?;
            grids.push(grid);
        }
        streams.push(stream);
    }
    let grids: Vec<_> =
        streams.iter().zip(&grids).map(|(stream, grid)| (&**stream, &**grid)).collect();
    // SAFETY: HIP's caller vouches for the kernels and their arguments.
    between_waits(call, &launches, flags, || Ok(unsafe { CONTEXT.launch_multi_grid(&grids) }?))
}

pub(super) fn cooperative(call: Call, list: In<Parameters>, count: i32, flags: u32) -> Outcome {
    cooperate(call, launches(list, count)?, flags)
}

pub(super) fn cooperative_from_modules(
    call: Call,
    list: In<ModuleParameters>,
    count: u32,
    flags: u32,
) -> Outcome {
    let launch = |it: &ModuleParameters| Launch {
        style: Style::Module,
        function: it.function,
        grid: Grid::new(it.grid.0, it.block.0).shared_memory(it.shared_memory as usize),
        arguments: Arguments::Pointers(it.arguments.cast()),
        stream: it.stream,
        events: [0; 2],
    };
    cooperate(call, list.slice(count as usize)?.iter().map(launch).collect(), flags)
}
