//! The `hip_impl` classes that HCC-era headers call. Each library constructs its own, so they hold
//! nothing, and all stand for the one program state. `build/hcc.c` has the part that throws.

use std::ffi::{CString, c_char};
use std::ptr;

use super::code::Code;
use super::copy;
use super::entry::{Call, Failure, Outcome, Plain, ensure};
use super::thread::{current_device, with_owned};
use super::{module, stream};
use crate::argument::{Address, In, Out};
use crate::shared::{CONTEXT, devices, variable};
use hipstate_core::agent::Agent;
use hipstate_core::error::{ErrorKind, Result, contain, error};
use hipstate_core::process;
use hipstate_core::state::{Kernel, KernelCache, Resolved};
use hipstate_core::sync::Lock;
use rustc_hash::{FxBuildHasher, FxHashSet};

/// A value, or else a message for the caller to throw and to free.
#[repr(C)]
pub(super) struct Answer(u64, *mut c_char);

impl Default for Answer {
    fn default() -> Self {
        Self(0, ptr::null_mut())
    }
}

fn answer(body: impl FnOnce() -> Result<u64>) -> Plain<Answer> {
    Plain(match contain(|| process::check_not_forked().and_then(|()| body())) {
        Ok(value) => Answer(value, ptr::null_mut()),
        Err(error) => {
            let message = CString::new(error.to_string()).unwrap_or_default();
            // SAFETY: the argument is a C string.
            Answer(0, unsafe { libc::strdup(message.as_ptr()) })
        }
    })
}

pub(super) fn nothing(_: Call) -> Plain<()> {
    Plain(())
}

/// The headers call it before every launch, and it must not hide the last error.
pub(super) fn initialize(call: Call) -> Plain<i32> {
    let code =
        if process::is_forked() || devices().is_err() { Code::NoDevice } else { Code::Success };
    Plain(super::status::number(call.abi(), code))
}

/// An `hsa_agent_t`: ROCr's own where there is one, and else a small number.
fn handle_of(agent: &Agent) -> u64 {
    agent.backend().vendor_handle().unwrap_or(agent.index() as u64 + 1)
}

fn agent_of(handle: u64) -> Result<&'static Agent> {
    let found = devices()?.iter().map(|it| &it.agent).find(|agent| handle_of(agent) == handle);
    found.ok_or_else(|| error!(InvalidArgument, "{handle:#x} is no agent, or its stream is gone"))
}

pub(super) fn target_agent(call: Call, stream: u64) -> Plain<u64> {
    let stream = (!process::is_forked()).then(|| stream::find(call, stream).ok()).flatten();
    Plain(stream.map_or(0, |stream| handle_of(stream.agent())))
}

pub(super) fn this_agent(call: Call) -> Plain<u64> {
    target_agent(call, 0)
}

/// A launch asks twice before it reaches its stream, so each thread remembers what it was told.
fn kernel(function: usize, agent: &Agent) -> Result<Kernel> {
    fn with_cache<T>(agent: &Agent, body: impl FnOnce(&mut KernelCache) -> T) -> T {
        with_owned(|owned| {
            let length = owned.kernels.len().max(agent.index() + 1);
            owned.kernels.resize_with(length, KernelCache::default);
            body(&mut owned.kernels[agent.index()])
        })
    }
    if let Some(kernel) = with_cache(agent, |cache| cache.get(&CONTEXT.state, function).cloned()) {
        return Ok(kernel);
    }
    let resolved = Resolved::find(&CONTEXT.state, function, agent)?;
    let kernel = resolved.kernel.clone();
    let _stale = with_cache(agent, |cache| cache.insert(function, resolved));
    Ok(kernel)
}

/// The host address serves as the `hipFunction_t`.
pub(super) fn descriptor(_: Call, function: usize, agent: u64) -> Plain<Answer> {
    answer(|| kernel(function, agent_of(agent)?).map(|_| function as u64))
}

/// The count of arguments, then the size and the alignment of each. Nothing says when the caller
/// has finished with it, so each different one is kept for good.
pub(super) fn layout(_: Call, function: usize) -> Plain<Answer> {
    static LAYOUTS: Lock<FxHashSet<Box<[usize]>>> =
        Lock::new(FxHashSet::with_hasher(FxBuildHasher));
    answer(|| {
        // The launch's stream is not known yet, and may be on the only device that has the code.
        let current = current_device().map_or(0, |device| device.agent.index());
        let on = |index: usize| kernel(function, &devices()?[index].agent);
        let mut others = 0..devices()?.len();
        let kernel = on(current).or_else(|error| others.find_map(|it| on(it).ok()).ok_or(error))?;
        let arguments = kernel.layout().explicit();
        let mut layout = vec![arguments.len()];
        arguments.iter().for_each(|it| layout.extend([it.size(), it.alignment()]));
        let layout = layout.into_boxed_slice();
        let mut layouts = LAYOUTS.lock();
        let address = layouts.get(&layout).unwrap_or(&layout).as_ptr() as u64;
        layouts.insert(layout);
        Ok(address)
    })
}

pub(super) fn load(
    _: Call,
    code: In<u8>,
    size: usize,
    executable: u64,
    agent: u64,
) -> Plain<Answer> {
    answer(|| {
        // SAFETY: the caller gave an HSA executable.
        unsafe { CONTEXT.state.load_into(executable, code.slice(size)?, agent_of(agent)?) }
            .map(|()| executable)
    })
}

/// Null if there is none.
pub(super) fn global_address(_: Call, _this: usize, name: In<c_char>) -> Plain<u64> {
    let found = (!process::is_forked()).then(|| find(name).ok()).flatten();
    Plain(found.map_or(0, |(address, _)| address))
}

fn find(name: In<c_char>) -> Outcome<(u64, usize)> {
    let name = name.text()?.to_string_lossy();
    let global = CONTEXT.state.resolve_name(&name, &current_device()?.agent, variable);
    let global = global.map_err(Failure::recode(ErrorKind::NotFound, Code::NotFound))?;
    Ok((global.address.get(), global.size))
}

pub(super) fn process_global(
    _: Call,
    _this: usize,
    address: Out<u64>,
    size: Out<usize>,
    name: In<c_char>,
) -> Outcome {
    let found = find(name)?;
    address.offer(found.0);
    size.offer(found.1);
    Ok(())
}

pub(super) fn module_global(
    call: Call,
    _this: usize,
    address: Out<u64>,
    size: Out<usize>,
    module: u64,
    name: In<c_char>,
) -> Outcome {
    module::global(call, address, size, module, name)
}

/// The header has looked the variable up, and passes null if that failed.
fn inside(variable: Address, offset: usize) -> Outcome<u64> {
    ensure(variable.get() != 0, Code::InvalidSymbol)?;
    Ok(variable.get().checked_add(offset as u64).ok_or(Code::InvalidValue)?)
}

copy::now_and_later! {
    to_symbol, to_symbol_async: |call, when, to: Address, from: Address, size: usize, offset: usize, kind: u32|
        // SAFETY: HIP's caller vouches for the addresses that it gave.
        unsafe { copy::bytes(call, inside(to, offset)?, from.get(), size, kind, when) };
    from_symbol, from_symbol_async: |call, when, to: Address, from: Address, size: usize, offset: usize, kind: u32|
        // SAFETY: likewise.
        unsafe { copy::bytes(call, to.get(), inside(from, offset)?, size, kind, when) };
}
