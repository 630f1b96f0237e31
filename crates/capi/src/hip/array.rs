//! Arrays and mipmapped arrays. Programs read the struct that a handle points to, but it is looked up
//! and never followed here.

use std::ptr;
use std::sync::Arc;

use super::capture::check_unsafe;
use super::channel::{Channels, DriverFormat};
use super::code::Code;
use super::entry::{Abi, Call, Outcome, ensure};
use super::thread::{current_device, device};
use crate::argument::{In, Out};
use crate::shared::CONTEXT;
use hipstate_core::agent::{Agent, Extent};
use hipstate_core::error::error;
use hipstate_core::runtime::{Array, ArrayShape, Format, IMAGE_ALIGNMENT};
use hipstate_core::sync::Lock;
use rustc_hash::{FxBuildHasher, FxHashMap};

const LAYERED: u32 = 1;
pub(super) const FOR_SURFACES: u32 = 2;
const CUBEMAP: u32 = 4;
const FOR_GATHER: u32 = 8;

type Table = Lock<FxHashMap<u64, Arc<Entry>>>;
static ARRAYS: Table = Lock::new(FxHashMap::with_hasher(FxBuildHasher));
static MIPMAPS: Table = Lock::new(FxHashMap::with_hasher(FxBuildHasher));

#[repr(C)]
pub(super) struct Entry {
    /// First, so that it lies at the handle.
    pub public: Public,
    pub array: Array,
    pub flags: u32,
    /// The mipmap that it is a level of, and goes with.
    parent: Option<u64>,
}

/// `hipArray` and `hipMipmappedArray`, which differ only in the rest.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Public {
    pub data: u64,
    channels: Channels,
    kind: u32,
    size: [u32; 3],
    rest: [u32; 5],
}

/// `HIP_ARRAY_DESCRIPTOR`.
#[repr(C)]
pub(super) struct Flat {
    pub size: [usize; 2],
    pub format: DriverFormat,
}

/// `HIP_ARRAY3D_DESCRIPTOR`.
#[repr(C)]
pub(super) struct Deep {
    size: [usize; 3],
    format: DriverFormat,
    flags: u32,
}

impl Public {
    /// As the words of an object. HCC's kernels find a surface's texels by them.
    pub(super) fn words(&self) -> Vec<u32> {
        // SAFETY: it is 64 bytes of integers, with no padding.
        unsafe { std::mem::transmute::<Self, [u32; 16]>(*self) }.into()
    }
}

fn insert(is_mipmap: bool, array: Array, flags: u32, parent: Option<u64>) -> u64 {
    let ArrayShape { format, size, levels, .. } = array.shape();
    let DriverFormat { code, channels } = DriverFormat::of(format);
    let public = Public {
        data: array.layout().address,
        channels: Channels::of(format),
        kind: 0,
        size: size.map(|it| it as u32),
        rest: match is_mipmap {
            true => [0, levels - 1, flags, code, channels],
            false => [code, channels, 0, 0, flags],
        },
    };
    let entry = Arc::new(Entry { public, array, flags, parent });
    let handle = ptr::from_ref(&*entry).expose_provenance() as u64;
    (if is_mipmap { &MIPMAPS } else { &ARRAYS }).lock().insert(handle, entry);
    handle
}

/// `code` is what this call returns for a bad handle. Only one that is not null needs explaining.
fn look_up(table: &Table, handle: u64, code: Code) -> Outcome<Arc<Entry>> {
    ensure(handle != 0, code)?;
    table.lock().get(&handle).cloned().ok_or_else(|| {
        code.because(error!(InvalidArgument, "{handle:#x} is no such array, or has been freed"))
    })
}

pub(super) fn find(handle: u64, code: Code) -> Outcome<Arc<Entry>> {
    look_up(&ARRAYS, handle, code)
}

pub(super) fn find_mipmap(handle: u64, code: Code) -> Outcome<Arc<Entry>> {
    look_up(&MIPMAPS, handle, code)
}

/// For a reset, which frees their memory.
pub(super) fn forget(agent: &Agent) {
    for table in [&ARRAYS, &MIPMAPS] {
        table.lock().retain(|_, entry| entry.array.agent() != agent);
    }
}

/// `levels` is that of a mipmap.
fn allocate(
    call: Call,
    handle: Out<u64>,
    format: Format,
    size: [usize; 3],
    flags: u32,
    levels: Option<u32>,
) -> Outcome {
    handle.require()?;
    check_unsafe(call)?;
    if flags & CUBEMAP != 0 {
        let cause = error!(InvalidArgument, "AMD's HIP has no cubemap arrays; use six layers");
        return Err(call.code(Code::NotSupported, Code::InvalidValue).because(cause));
    }
    let is_known = flags & !(LAYERED | FOR_SURFACES | FOR_GATHER) == 0;
    let can_gather = flags & FOR_GATHER == 0 || size[1] != 0 && size[2] == 0;
    ensure(is_known && can_gather || call.abi() < Abi::V7, Code::InvalidValue)?;
    let is_layered = flags & LAYERED != 0;
    let shape = ArrayShape { format, size, is_layered, levels: levels.unwrap_or(1).max(1) };
    let array = CONTEXT.allocate_array(current_device()?, shape)?;
    Ok(handle.set(insert(levels.is_some(), array, flags, None))?)
}

pub(super) fn flat(
    call: Call,
    handle: Out<u64>,
    channels: In<Channels>,
    width: usize,
    height: usize,
    flags: u32,
) -> Outcome {
    deep(call, handle, channels, Extent { width, height, depth: 0 }, flags)
}

pub(super) fn deep(
    call: Call,
    handle: Out<u64>,
    channels: In<Channels>,
    Extent { width, height, depth }: Extent,
    flags: u32,
) -> Outcome {
    allocate(call, handle, channels.get()?.format()?, [width, height, depth], flags, None)
}

pub(super) fn mipmap(
    call: Call,
    handle: Out<u64>,
    channels: In<Channels>,
    Extent { width, height, depth }: Extent,
    levels: u32,
    flags: u32,
) -> Outcome {
    allocate(call, handle, channels.get()?.format()?, [width, height, depth], flags, Some(levels))
}

pub(super) fn driver_flat(call: Call, handle: Out<u64>, request: In<Flat>) -> Outcome {
    let &Flat { size: [width, height], format } = request.get()?;
    allocate(call, handle, format.format()?, [width, height, 0], 0, None)
}

pub(super) fn driver_deep(call: Call, handle: Out<u64>, request: In<Deep>) -> Outcome {
    let &Deep { size, format, flags } = request.get()?;
    allocate(call, handle, format.format()?, size, flags, None)
}

pub(super) fn driver_mipmap(
    call: Call,
    handle: Out<u64>,
    request: In<Deep>,
    levels: u32,
) -> Outcome {
    let &Deep { size, format, flags } = request.get()?;
    allocate(call, handle, format.format()?, size, flags, Some(levels))
}

/// Each call gives a new handle, which the program may free or leave to the mipmap.
pub(super) fn level(_: Call, level: Out<u64>, handle: u64, number: u32) -> Outcome {
    level.require()?;
    let mipmap = find_mipmap(handle, Code::InvalidValue)?;
    Ok(level.set(insert(false, mipmap.array.level(number)?, mipmap.flags, Some(handle)))?)
}

pub(super) fn free(call: Call, handle: u64) -> Outcome {
    check_unsafe(call)?;
    ensure(handle != 0, Code::InvalidValue)?;
    let entry = find(handle, call.code(Code::InvalidValue, Code::ContextIsDestroyed))?;
    if entry.parent.is_none() {
        CONTEXT.free_array(&entry.array)?;
    }
    ARRAYS.lock().remove(&handle);
    Ok(())
}

pub(super) fn free_mipmap(call: Call, handle: u64) -> Outcome {
    check_unsafe(call)?;
    let entry = find_mipmap(handle, Code::InvalidValue)?;
    CONTEXT.free_array(&entry.array)?;
    MIPMAPS.lock().remove(&handle);
    ARRAYS.lock().retain(|_, level| level.parent != Some(handle));
    Ok(())
}

pub(super) fn channels(call: Call, channels: Out<Channels>, handle: u64) -> Outcome {
    channels.require()?;
    let entry = find(handle, call.code(Code::InvalidValue, Code::InvalidHandle))?;
    Ok(channels.set(entry.public.channels)?)
}

pub(super) fn info(
    _: Call,
    channels: Out<Channels>,
    size: Out<[usize; 3]>,
    flags: Out<u32>,
    handle: u64,
) -> Outcome {
    let entry = find(handle, Code::InvalidHandle)?;
    channels.offer(entry.public.channels);
    size.offer(entry.array.shape().size);
    flags.offer(entry.flags);
    Ok(())
}

pub(super) fn flat_descriptor(_: Call, descriptor: Out<Flat>, handle: u64) -> Outcome {
    let ArrayShape { format, size, .. } = find(handle, Code::InvalidHandle)?.array.shape();
    Ok(descriptor.set(Flat { size: [size[0], size[1]], format: DriverFormat::of(format) })?)
}

pub(super) fn deep_descriptor(_: Call, descriptor: Out<Deep>, handle: u64) -> Outcome {
    let entry = find(handle, Code::InvalidHandle)?;
    let ArrayShape { format, size, .. } = entry.array.shape();
    Ok(descriptor.set(Deep { size, format: DriverFormat::of(format), flags: entry.flags })?)
}

/// The result is an alignment and a size.
pub(super) fn requirements(_: Call, needs: Out<[usize; 2]>, handle: u64, number: i32) -> Outcome {
    needs.require()?;
    let entry = find_mipmap(handle, Code::InvalidHandle)?;
    device(number)?;
    Ok(needs.set([IMAGE_ALIGNMENT as usize, entry.array.bytes()])?)
}
