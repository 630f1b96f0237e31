//! Texture and surface objects. A handle is the address that kernels read.

use std::sync::Arc;

use super::array::{self, FOR_SURFACES};
use super::channel::Channels;
use super::code::Code;
use super::entry::{Abi, Call, Outcome, ensure};
use super::properties::MAX_LINEAR_TEXTURE;
use super::resource::{ARRAY, DriverReading, DriverSource, Reading, Source, View};
use super::thread::{current_device, device};
use crate::argument::{In, Out};
use crate::shared::CONTEXT;
use hipstate_core::agent::Agent;
use hipstate_core::error::error;
use hipstate_core::runtime::{Filter, Resource, Sampling, Texture};
use hipstate_core::sync::Lock;
use rustc_hash::{FxBuildHasher, FxHashMap};

static TEXTURES: Lock<FxHashMap<u64, Arc<Entry>>> =
    Lock::new(FxHashMap::with_hasher(FxBuildHasher));
static SURFACES: Lock<FxHashMap<u64, Texture>> = Lock::new(FxHashMap::with_hasher(FxBuildHasher));

/// With what it was made of, for the program to read back.
pub(super) struct Entry {
    texture: Texture,
    pub source: Source,
    reading: Reading,
    view: View,
    /// The address of the reference that it is bound to, and how far into it the memory begins.
    pub binding: Option<(usize, usize)>,
}

pub(super) fn find(handle: u64) -> Outcome<Arc<Entry>> {
    ensure(handle != 0, Code::InvalidValue)?;
    let entry = TEXTURES.lock().get(&handle).cloned();
    Ok(entry.ok_or_else(|| unknown(handle, "texture"))?)
}

fn unknown(handle: u64, what: &str) -> hipstate_core::Error {
    error!(InvalidArgument, "{handle:#x} is no {what} object, or has been destroyed")
}

/// For a reset, which frees their memory.
pub(super) fn forget(agent: &Agent) {
    TEXTURES.lock().retain(|_, entry| entry.texture.agent != *agent);
    SURFACES.lock().retain(|_, surface| surface.agent != *agent);
    array::forget(agent);
}

pub(super) fn make(
    call: Call,
    (source, reading, view): (Source, Reading, Option<View>),
    binding: Option<(usize, usize)>,
) -> Outcome<u64> {
    let device = current_device()?;
    device.agent.texture_unit()?;
    let resource = source.resource(call, view.as_ref())?;
    let sampling = reading.sampling(call, source.kind)?;
    let is_deep = matches!(&resource, Resource::Array(it, _) if it.shape().size[2] != 0);
    let is_cdna2 = device.agent.target().processor() == "gfx90a";
    if is_deep && is_cdna2 && sampling.filter == Filter::Linear && !call.is_before_6() {
        return Err(
            error!(Unsupported, "gfx90a has no linear filter for an array with depth").into()
        );
    }
    let texture = CONTEXT.texture(device, resource, &sampling)?;
    let (handle, view) = (texture.address, view.unwrap_or_default());
    TEXTURES.lock().insert(handle, Arc::new(Entry { texture, source, reading, view, binding }));
    Ok(handle)
}

pub(super) fn create(
    call: Call,
    handle: Out<u64>,
    source: In<Source>,
    reading: In<Reading>,
    view: In<View>,
) -> Outcome {
    let is_given = !handle.is_null() && !source.is_null() && !reading.is_null();
    ensure(is_given, call.code_since_7(Code::InvalidValue, Code::InvalidChannelDescriptor))?;
    Ok(handle.set(make(
        call,
        (*source.get()?, *reading.get()?, view.get().ok().copied()),
        None,
    )?)?)
}

pub(super) fn driver_create(
    call: Call,
    handle: Out<u64>,
    source: In<DriverSource>,
    reading: In<DriverReading>,
    view: In<View>,
) -> Outcome {
    ensure(!handle.is_null(), call.code(Code::InvalidValue, Code::NotInitialized))?;
    let is_given = !source.is_null() && !reading.is_null();
    ensure(is_given, call.code(Code::InvalidValue, Code::InvalidContext))?;
    let parts = (source.get()?.source()?, reading.get()?.reading(), view.get().ok().copied());
    Ok(handle.set(make(call, parts, None)?)?)
}

pub(super) fn destroy(_: Call, handle: u64) -> Outcome {
    if handle == 0 {
        return Ok(());
    }
    // Taken out first, since another thread may get the same address as soon as it is free.
    let entry = TEXTURES.lock().remove(&handle).ok_or_else(|| unknown(handle, "texture"))?;
    Ok(CONTEXT.destroy_texture(&entry.texture)?)
}

pub(super) fn source(_: Call, source: Out<Source>, handle: u64) -> Outcome {
    Ok(source.set(find(handle)?.source)?)
}

pub(super) fn reading(_: Call, reading: Out<Reading>, handle: u64) -> Outcome {
    Ok(reading.set(find(handle)?.reading)?)
}

pub(super) fn view(_: Call, view: Out<View>, handle: u64) -> Outcome {
    Ok(view.set(find(handle)?.view)?)
}

pub(super) fn driver_source(_: Call, source: Out<DriverSource>, handle: u64) -> Outcome {
    Ok(source.set(DriverSource::of(&find(handle)?.source))?)
}

pub(super) fn driver_reading(_: Call, reading: Out<DriverReading>, handle: u64) -> Outcome {
    Ok(reading.set(DriverReading::of(&find(handle)?.reading))?)
}

pub(super) fn linear_limit(
    _: Call,
    width: Out<usize>,
    channels: In<Channels>,
    number: i32,
) -> Outcome {
    let texel = channels.get()?.format()?.size();
    let bytes = device(number)?.agent.texture_unit().map_or(0, |_| MAX_LINEAR_TEXTURE);
    Ok(width.set((bytes / texel) as usize)?)
}

pub(super) fn create_surface(call: Call, handle: Out<u64>, source: In<Source>) -> Outcome {
    let device = current_device()?;
    device.agent.texture_unit()?;
    handle.require()?;
    ensure(source.get()?.kind == ARRAY, Code::InvalidValue)?;
    let entry = array::find(source.get()?.at, Code::InvalidValue)?;
    if entry.flags != 0 && entry.flags & FOR_SURFACES == 0 && !call.is_before_6() {
        return Err(error!(InvalidArgument, "the array lacks hipArraySurfaceLoadStore").into());
    }
    let (array, layout) = (entry.array.clone(), entry.array.layout());
    let surface = match call.abi() {
        // Its kernels compute addresses themselves, and know of no padding.
        Abi::Hcc if layout.pitch != (layout.size[0] * array.shape().format.size()).into() => {
            let cause = "with HCC's ABI a surface's rows must fill their pitch of";
            return Err(error!(Unsupported, "{cause} {} bytes", layout.pitch).into());
        }
        Abi::Hcc => CONTEXT.object(device, &entry.public.words(), Some(array))?,
        _ => CONTEXT.texture(device, Resource::Array(array, None), &Sampling::NONE)?,
    };
    handle.set(surface.address)?;
    SURFACES.lock().insert(surface.address, surface);
    Ok(())
}

pub(super) fn destroy_surface(_: Call, handle: u64) -> Outcome {
    if handle == 0 {
        return Ok(());
    }
    let surface = SURFACES.lock().remove(&handle).ok_or_else(|| unknown(handle, "surface"))?;
    Ok(CONTEXT.destroy_texture(&surface)?)
}
