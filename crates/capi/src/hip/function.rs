//! Kernels as HIP names them, with their attributes and their occupancy.

use std::ffi::CString;

use super::code::{Code, INVALID_CLUSTER_SIZE};
use super::entry::{Call, Failure, Outcome, Plain, ensure};
use super::library::KERNELS;
use super::status::Text;
use super::thread::current_device;
use crate::argument::Out;
use crate::handles::{Handles, is_handle};
use crate::shared::CONTEXT;
use hipstate_core::agent::Agent;
use hipstate_core::error::{ErrorKind, Result};
use hipstate_core::process;
use hipstate_core::runtime::{Callee, occupancy};
use hipstate_core::state::Kernel;
use hipstate_core::sync::Lock;
use rustc_hash::{FxBuildHasher, FxHashSet};

pub(super) static FUNCTIONS: Handles<Kernel> = Handles::new();

/// A `hipFunction_t` is a handle of a module's or a library's kernel, or a host address, so each call
/// takes any.
pub(super) enum Function {
    Loaded(Kernel),
    Host(usize),
}

impl Function {
    #[inline]
    pub(super) fn find(value: u64, agent: &Agent) -> Outcome<Option<Self>> {
        if !is_handle(value) {
            return Ok((value != 0).then_some(Self::Host(value as usize)));
        }
        let of_library = || KERNELS.get(value).map(|kernel| kernel.on(agent));
        Ok(FUNCTIONS.get(value).map(Ok).or_else(of_library).transpose()?.map(Self::Loaded))
    }

    pub(super) fn on(self, agent: &Agent) -> Result<Kernel> {
        match self {
            Self::Loaded(kernel) => Ok(kernel),
            Self::Host(address) => CONTEXT.state.kernel(address as _, agent),
        }
    }

    #[inline]
    pub(super) fn callee(&self) -> Callee<'_> {
        match self {
            Self::Loaded(kernel) => Callee::Kernel(kernel),
            Self::Host(address) => Callee::Function(&CONTEXT.state, *address),
        }
    }
}

pub(super) fn kernel(function: u64) -> Outcome<Kernel> {
    kernel_or(function, Code::InvalidDeviceFunction)
}

/// `unknown` is for an address that is no kernel's.
fn kernel_or(function: u64, unknown: Code) -> Outcome<Kernel> {
    let agent = &current_device()?.agent;
    let function = Function::find(function, agent)?.ok_or(Code::InvalidDeviceFunction)?;
    function.on(agent).map_err(Failure::recode(ErrorKind::NotFound, unknown))
}

/// Its mangled name, or null. The text is kept for good, since nothing says when it is last read.
pub(super) fn name(_: Call, function: u64) -> Plain<Text> {
    static NAMES: Lock<FxHashSet<CString>> = Lock::new(FxHashSet::with_hasher(FxBuildHasher));
    let kernel = (!process::is_forked()).then(|| kernel(function).ok()).flatten();
    let Some(name) = kernel.and_then(|it| CString::new(it.name()).ok()) else {
        return Plain(Text::default());
    };
    let mut names = NAMES.lock();
    names.insert(name.clone());
    Plain(names.get(&name).map_or(Text::default(), |name| Text(name.as_ptr())))
}

pub(super) fn by_symbol(_: Call, function: Out<u64>, address: u64) -> Outcome {
    function.require()?;
    kernel(address)?;
    Ok(function.set(address)?)
}

/// `hipFuncAttributes`.
#[repr(C)]
pub(super) struct Attributes {
    binary_version: u32,
    caches_loads: u32,
    constant_bytes: usize,
    private_bytes: usize,
    max_dynamic_shared_bytes: u32,
    max_workgroup_size: u32,
    registers: u32,
    carveout: u32,
    ptx_version: u32,
    shared_bytes: usize,
}

fn describe(kernel: &Kernel) -> Attributes {
    let (agent, metadata) = (kernel.executable().agent(), &kernel.loaded().metadata);
    let (major, minor, _) = agent.target().version().unwrap_or_default();
    let shared = agent.properties().shared_memory_size;
    Attributes {
        binary_version: major * 10 + minor,
        caches_loads: 0,
        constant_bytes: 0,
        private_bytes: metadata.private_segment_size as usize,
        max_dynamic_shared_bytes: shared.saturating_sub(metadata.group_segment_size),
        max_workgroup_size: occupancy::max_workgroup_size(kernel),
        registers: metadata.vgpr_count,
        carveout: 0,
        ptx_version: 30,
        shared_bytes: metadata.group_segment_size as usize,
    }
}

pub(super) fn attributes(call: Call, attributes: Out<Attributes>, function: u64) -> Outcome {
    attributes.require()?;
    ensure(function != 0 || !call.is_before_6(), Code::InvalidValue)?;
    Ok(attributes.set(describe(&kernel_or(function, Code::InvalidSymbol)?))?)
}

pub(super) fn attribute(call: Call, value: Out<u32>, which: u32, function: u64) -> Outcome {
    value.require()?;
    ensure(function != 0, call.code(Code::InvalidValue, Code::InvalidHandle))?;
    Ok(value.set(attribute_of(&kernel(function)?, which)?)?)
}

pub(super) fn attribute_of(kernel: &Kernel, which: u32) -> Outcome<u32> {
    let it = describe(kernel);
    let in_order = [
        it.max_workgroup_size,
        it.shared_bytes as u32,
        it.constant_bytes as u32,
        it.private_bytes as u32,
        it.registers,
        it.ptx_version,
        it.binary_version,
        it.caches_loads,
        it.max_dynamic_shared_bytes,
        it.carveout,
    ];
    Ok(*in_order.get(which as usize).ok_or(Code::InvalidValue)?)
}

pub(super) fn set_attribute(_: Call, function: u64, which: u32, value: i32) -> Outcome {
    check_attribute(&kernel(function)?, which, value)
}

/// All of the shared memory is always a kernel's to use, so there is nothing to set.
pub(super) fn check_attribute(kernel: &Kernel, which: u32, value: i32) -> Outcome {
    const MAX_DYNAMIC_SHARED: u32 = 8;
    const CARVEOUT: u32 = 9;
    let most = describe(kernel).max_dynamic_shared_bytes as i32;
    let is_valid = match which {
        MAX_DYNAMIC_SHARED => (0..=most).contains(&value),
        CARVEOUT => (-1..=100).contains(&value),
        _ => false,
    };
    ensure(is_valid, Code::InvalidValue)
}

pub(super) fn set_cache_config(call: Call, function: u64, config: u32) -> Outcome {
    kernel(function)?;
    super::device::set_cache_config(call, config)
}

pub(super) fn set_bank_size(call: Call, function: u64, config: u32) -> Outcome {
    kernel(function)?;
    super::device::set_bank_size(call, config)
}

fn for_occupancy(call: Call, function: u64) -> Outcome<Kernel> {
    let unknown = call.code(Code::InvalidValue, Code::InvalidDeviceFunction);
    ensure(function != 0, unknown)?;
    kernel_or(function, unknown)
}

/// The one flag is about caching, and changes nothing.
fn check_occupancy_flags(call: Call, flags: u32) -> Outcome {
    ensure(flags <= 1 || call.is_before_6(), Code::InvalidValue)
}

pub(super) fn resident_with_flags(
    call: Call,
    count: Out<u32>,
    function: u64,
    workgroup_size: i32,
    shared_memory: usize,
    flags: u32,
) -> Outcome {
    check_occupancy_flags(call, flags)?;
    resident(call, count, function, workgroup_size, shared_memory)
}

pub(super) fn best_size_with_flags(
    call: Call,
    workgroups: Out<u32>,
    workgroup_size: Out<u32>,
    function: u64,
    shared_memory: usize,
    limit: i32,
    flags: u32,
) -> Outcome {
    check_occupancy_flags(call, flags)?;
    best_size(call, workgroups, workgroup_size, function, shared_memory, limit)
}

pub(super) fn resident(
    call: Call,
    count: Out<u32>,
    function: u64,
    workgroup_size: i32,
    shared_memory: usize,
) -> Outcome {
    count.require()?;
    let kernel = for_occupancy(call, function)?;
    ensure(workgroup_size > 0, Code::InvalidValue)?;
    Ok(count.set(occupancy::workgroups(&kernel, workgroup_size as u32, shared_memory))?)
}

/// No target that hipstate runs has clusters, and this is what AMD's HIP answers on those.
pub(super) fn clusters(_: Call, count: Out<i32>, function: u64) -> Outcome {
    count.set(0)?;
    kernel(function).and(Err(INVALID_CLUSTER_SIZE.into()))
}

/// The most dynamic shared memory with which so many workgroups fit, or as many as ever do.
pub(super) fn spare_shared_memory(
    _: Call,
    bytes: Out<usize>,
    function: u64,
    workgroups: i32,
    workgroup_size: i32,
) -> Outcome {
    ensure(!bytes.is_null() && workgroups > 0 && workgroup_size > 0, Code::InvalidValue)?;
    let kernel = kernel(function)?;
    let resident = |bytes| occupancy::workgroups(&kernel, workgroup_size as u32, bytes);
    let wanted = resident(0).min(workgroups as u32);
    ensure(wanted > 0, Code::InvalidValue)?;
    let sizes =
        Vec::from_iter((0..=describe(&kernel).max_dynamic_shared_bytes as usize).step_by(4));
    Ok(bytes.set(sizes[sizes.partition_point(|&size| resident(size) >= wanted) - 1])?)
}

pub(super) fn best_size(
    call: Call,
    workgroups: Out<u32>,
    workgroup_size: Out<u32>,
    function: u64,
    shared_memory: usize,
    limit: i32,
) -> Outcome {
    workgroups.require()?;
    workgroup_size.require()?;
    let kernel = for_occupancy(call, function)?;
    let limit = u32::try_from(limit).ok().filter(|&limit| limit > 0).unwrap_or(u32::MAX);
    let (best, count) = occupancy::best_size(&kernel, shared_memory, limit);
    workgroups.set(count)?;
    Ok(workgroup_size.set(best)?)
}
