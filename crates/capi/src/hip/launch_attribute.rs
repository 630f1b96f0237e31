//! The attributes of a launch, of a graph's node for one, and of a stream.

use std::sync::atomic::Ordering::Relaxed;

use super::code::Code;
use super::entry::{Call, Outcome, ensure};
use super::launch::{Arguments, Launch, Style, module_arguments};
use super::stream;
use crate::argument::{Dim3, In, Out};
use hipstate_core::error::error;
use hipstate_core::runtime::Grid;

const IGNORED: u32 = 0;
const WINDOW: u32 = 1;
const COOPERATIVE: u32 = 2;
const SYNCHRONIZATION: u32 = 3;
const CLUSTER: u32 = 4;
const PRIORITY: u32 = 8;

/// The start of `hipLaunchAttributeValue`, a union. Most of its members are one `int`.
pub(super) type Value = i32;

/// `hipAccessPolicyWindow`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Window {
    address: u64,
    on_hit: u32,
    hit_ratio: f32,
    on_miss: u32,
    size: usize,
}

/// The window and the priority are hints, and are only read back.
#[derive(Clone, Copy, Default)]
pub(super) struct Attributes {
    pub is_cooperative: bool,
    window: Window,
    priority: i32,
}

impl Attributes {
    pub(super) fn get(&self, which: u32, value: Out<Value>) -> Outcome {
        Ok(match which {
            WINDOW => value.cast().set(self.window),
            COOPERATIVE => value.set(self.is_cooperative.into()),
            PRIORITY => value.set(self.priority),
            _ => return Err(Code::InvalidValue.into()),
        }?)
    }

    pub(super) fn set(&mut self, which: u32, value: In<Value>) -> Outcome {
        const PERSISTING: u32 = 2;
        match which {
            WINDOW => {
                let window @ Window { on_hit, hit_ratio, on_miss, .. } = *value.cast().get()?;
                let is_valid = (0.0..=1.0).contains(&hit_ratio) && on_hit <= PERSISTING;
                ensure(is_valid && on_miss < PERSISTING, Code::InvalidValue)?;
                self.window = window;
            }
            COOPERATIVE => self.is_cooperative = *value.get()? != 0,
            PRIORITY if (-1..=1).contains(value.get()?) => self.priority = *value.get()?,
            _ => return Err(Code::InvalidValue.into()),
        }
        Ok(())
    }
}

/// `hipLaunchAttribute`.
#[repr(C)]
struct Attribute {
    which: u32,
    value: [u64; 8],
}

/// `hipLaunchConfig_t`, and with a narrower size `HIP_LAUNCH_CONFIG`.
#[repr(C)]
pub(super) struct Configuration<Size> {
    grid: Dim3,
    block: Dim3,
    shared_memory: Size,
    stream: u64,
    attributes: In<Attribute>,
    count: u32,
}

impl<Size: Copy + Into<u64>> Configuration<Size> {
    fn launch(&self, call: Call, style: Style, function: u64, arguments: Arguments<'_>) -> Outcome {
        let mut attributes = Attributes::default();
        for Attribute { which, value } in self.attributes.slice(self.count as usize)? {
            match *which {
                IGNORED => {}
                CLUSTER if In::of(value).cast::<Dim3>().get()?.0 == [1; 3] => {}
                CLUSTER => return Err(error!(InvalidLaunch, "the device has no clusters").into()),
                _ => attributes.set(*which, In::of(value).cast())?,
            }
        }
        let grid = Grid::new(self.grid.0, self.block.0);
        let grid = grid.shared_memory(self.shared_memory.into() as usize);
        let grid = Grid { cooperative: attributes.is_cooperative, ..grid };
        Launch { style, function, grid, arguments, stream: self.stream, events: [0; 2] }
            .submit(call)
    }
}

pub(super) fn launch(
    call: Call,
    configuration: In<Configuration<u64>>,
    function: u64,
    arguments: In<In<u8>>,
) -> Outcome {
    ensure(function != 0, Code::InvalidDeviceFunction)?;
    let configuration = configuration.get().map_err(|_| Code::InvalidConfiguration)?;
    configuration.launch(call, Style::Runtime, function, Arguments::Pointers(arguments))
}

pub(super) fn launch_from_module(
    call: Call,
    configuration: In<Configuration<u32>>,
    function: u64,
    parameters: In<In<u8>>,
    extra: In<usize>,
) -> Outcome {
    let arguments = module_arguments(call, parameters, extra)?;
    configuration.get()?.launch(call, Style::Module, function, arguments)
}

fn find_stream(call: Call, handle: u64) -> Outcome<stream::Found> {
    stream::find(call, handle).map_err(|failure| failure.with_code(Code::InvalidHandle))
}

pub(super) fn of_stream(call: Call, handle: u64, which: u32, value: Out<Value>) -> Outcome {
    let stream = find_stream(call, handle)?;
    match which {
        SYNCHRONIZATION => Ok(value.set(stream.wait_policy.load(Relaxed).max(1))?),
        PRIORITY => stream::priority(call, handle, value),
        _ => Err(Code::InvalidValue.into()),
    }
}

pub(super) fn set_of_stream(call: Call, handle: u64, which: u32, value: In<Value>) -> Outcome {
    let (policy, stream) = (*value.get()?, find_stream(call, handle)?);
    stream.refuse_in_capture("a stream's attributes cannot be set during its capture")?;
    ensure(which == SYNCHRONIZATION && (1..=4).contains(&policy), Code::InvalidValue)?;
    stream.wait_policy.store(policy, Relaxed);
    Ok(())
}

pub(super) fn copy_of_stream(call: Call, to: u64, from: u64) -> Outcome {
    let policy = find_stream(call, from)?.wait_policy.load(Relaxed);
    find_stream(call, to)?.wait_policy.store(policy, Relaxed);
    Ok(())
}
