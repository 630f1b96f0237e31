//! Texture references. One is a struct of the program's, with a twin among the device's variables.
//! Binding makes a texture object of its settings at that time, and copies the struct to the twin.

use std::cell::UnsafeCell;
use std::ffi::c_char;

use rustc_hash::{FxBuildHasher, FxHashMap};

use super::array::{self, Flat};
use super::channel::{Channels, DriverFormat};
use super::code::Code;
use super::copy::{self, TO_DEVICE};
use super::entry::{Abi, Call, Failure, Outcome, ensure};
use super::resource::{self, ARRAY, Detail, LINEAR, MIPMAP, PITCHED, Reading, Source, View};
use super::thread::current_device;
use super::{module, symbol, texture};
use crate::argument::{In, Out};
use crate::shared::CONTEXT;
use hipstate_core::error::error;
use hipstate_core::runtime::{Format, IMAGE_ALIGNMENT, When};
use hipstate_core::sync::Lock;

const OVERRIDE_FORMAT: u32 = 1;
const FLOAT: DriverFormat = DriverFormat { code: 0x20, channels: 1 };
/// The size that the header passes when a program gives none.
const ALL_THERE_IS: usize = u32::MAX as usize;

/// `textureReference`. HCC's has no `reads_floats`, and so no padding either.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Reference {
    is_normalized: u32,
    reads_floats: u32,
    settings: Settings,
    object: u64,
    channels: u32,
    format: u32,
}

#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Settings {
    filter: u32,
    addressing: [u32; 3],
    channels: Channels,
    is_srgb: u32,
    detail: Detail,
}

#[repr(C)]
struct HccReference(u32, Settings, u64, u32, u32);

type Pointer = Out<Reference>;

/// The host's side of a module's reference, by the address of its twin.
static SHADOWS: Lock<FxHashMap<u64, Shadow>> = Lock::new(FxHashMap::with_hasher(FxBuildHasher));

struct Shadow {
    reference: Box<UnsafeCell<Reference>>,
    /// That of the twin's backing, which tells whether its module is still loaded.
    serial: u32,
}

fn size(call: Call) -> usize {
    if call.abi() == Abi::Hcc { size_of::<HccReference>() } else { size_of::<Reference>() }
}

fn load(call: Call, pointer: &Pointer) -> Outcome<Reference> {
    pointer.require()?;
    current_device()?.agent.texture_unit()?;
    if call.abi() != Abi::Hcc {
        return Ok(*In::from(pointer).get()?);
    }
    let &HccReference(is_normalized, settings, object, channels, format) =
        In::from(&pointer.cast()).get()?;
    Ok(Reference { is_normalized, reads_floats: 0, settings, object, channels, format })
}

fn change(call: Call, pointer: &Pointer, body: impl FnOnce(&mut Reference)) -> Outcome {
    let mut it = load(call, pointer)?;
    body(&mut it);
    let hcc = HccReference(it.is_normalized, it.settings, it.object, it.channels, it.format);
    Ok(if call.abi() == Abi::Hcc { pointer.cast().set(hcc) } else { pointer.set(it) }?)
}

fn serial_at(address: u64) -> Option<u32> {
    CONTEXT.locate(address).map(|it| it.backing.serial)
}

/// `code` is for a reference that has none. HCC's kernels read the host's own.
fn twin(call: Call, pointer: &Pointer, code: Code) -> Outcome<Option<u64>> {
    let key = pointer.address();
    let is_it = |(_, it): &(&u64, &Shadow)| it.reference.get().addr() == key;
    let shadow = SHADOWS.lock().iter().find(is_it).map(|(&twin, it)| (twin, it.serial));
    match shadow {
        Some((twin, serial)) => ensure(serial_at(twin) == Some(serial), code).map(|()| Some(twin)),
        None if call.abi() == Abi::Hcc => Ok(None),
        None => {
            let found = symbol::find(key, &current_device()?.agent);
            let global = found.map_err(|it| match it.code {
                Code::InvalidSymbol => Failure { code, ..it },
                _ => it,
            })?;
            ensure(global.size == size(call), code).map(|()| Some(global.address.get()))
        }
    }
}

/// The object that it is bound to. After a reset, the address in it may be another's.
fn bound(call: Call, pointer: &Pointer) -> Outcome<Option<(u64, Source, usize)>> {
    let (handle, key) = (load(call, pointer)?.object, pointer.address());
    let Ok(entry) = texture::find(handle) else { return Ok(None) };
    Ok(entry.binding.filter(|it| it.0 == key).map(|(_, offset)| (handle, entry.source, offset)))
}

/// Puts `object` in the place of the one that it had.
fn replace(call: Call, pointer: &Pointer, twin: Option<u64>, object: u64) -> Outcome {
    let old = bound(call, pointer)?;
    // HCC's kernels must be done with the host's struct, and the others with its twin.
    old.map_or(Ok(()), |(handle, ..)| texture::destroy(call, handle))?;
    change(call, pointer, |it| it.object = object)?;
    let from = pointer.address() as u64;
    // SAFETY: the twin has that size, and so has the reference that was just written.
    let publish =
        |to| unsafe { copy::bytes(call, to, from, size(call), TO_DEVICE, (0, When::Now)) };
    twin.map_or(Ok(()), publish)
}

/// One call that binds.
struct Binding {
    call: Call,
    pointer: Pointer,
    reference: Reference,
    twin: Option<u64>,
}

impl Binding {
    /// `code` is for a pointer that is no reference.
    fn new(call: Call, pointer: Pointer, code: Code) -> Outcome<Self> {
        let (reference, twin) = (load(call, &pointer)?, twin(call, &pointer, code)?);
        Ok(Self { call, pointer, reference, twin })
    }

    fn runtime(call: Call, pointer: Pointer) -> Outcome<Self> {
        ensure(!pointer.is_null(), Code::InvalidSymbol)?;
        Self::new(call, pointer, Code::InvalidSymbol)
    }

    fn driver(call: Call, pointer: Pointer) -> Outcome<Self> {
        Self::new(call, pointer, Code::NotFound)
    }

    /// HCC's templates pass the read mode, which its struct lacks.
    fn reading_floats(mut self, mode: u32) -> Self {
        self.reference.reads_floats = mode;
        self
    }

    fn own_format(&self) -> Outcome<Format> {
        DriverFormat { code: self.reference.format, channels: self.reference.channels }.format()
    }

    fn finish(self, source: Source, view: Option<View>, offset: usize) -> Outcome {
        let Reference { is_normalized, reads_floats, settings, .. } = self.reference;
        let Settings { filter, addressing, is_srgb, detail, .. } = settings;
        let border = [0.0; 4];
        let reading =
            Reading { addressing, filter, reads_floats, is_srgb, border, is_normalized, detail };
        let binding = Some((self.pointer.address(), offset));
        let object = texture::make(self.call, (source, reading, view), binding)?;
        replace(self.call, &self.pointer, self.twin, object)
    }

    /// The texture starts at the aligned address before `source`, and `offset` tells the program.
    fn memory(self, offset: Out<usize>, mut source: Source) -> Outcome {
        let before = (source.at % IMAGE_ALIGNMENT) as usize;
        ensure(source.at != 0 && (before == 0 || !offset.is_null()), Code::InvalidValue)?;
        if source.kind == LINEAR && source.size[0] == ALL_THERE_IS {
            source.size[0] = CONTEXT.locate(source.at).map_or(0, |it| it.rest());
        }
        let unit = if source.kind == LINEAR { 1 } else { source.format.format()?.size() as usize };
        source.at -= before as u64;
        source.size[0] = source.size[0].saturating_add(before / unit);
        self.finish(source, None, before)?;
        offset.offer(before);
        Ok(())
    }

    /// In the array's own format, unless one is given.
    fn array(self, kind: u32, handle: u64, format: Option<Format>) -> Outcome {
        let find = if kind == MIPMAP { array::find_mipmap } else { array::find };
        let entry = find(handle, Code::InvalidValue)?;
        let view = View::whole(&entry, format.unwrap_or(entry.array.shape().format));
        self.finish(Source::of_array(kind, handle), Some(view), 0)
    }
}

pub(super) fn bind_linear(
    call: Call,
    offset: Out<usize>,
    pointer: Pointer,
    at: u64,
    channels: In<Channels>,
    size: usize,
) -> Outcome {
    let binding = Binding::runtime(call, pointer)?;
    binding
        .memory(offset, Source { kind: LINEAR, at, format: *channels.get()?, size: [size, 0, 0] })
}

#[allow(clippy::too_many_arguments)]
pub(super) fn bind_pitched(
    call: Call,
    offset: Out<usize>,
    pointer: Pointer,
    at: u64,
    channels: In<Channels>,
    width: usize,
    height: usize,
    pitch: usize,
) -> Outcome {
    let (binding, size) = (Binding::runtime(call, pointer)?, [width, height, pitch]);
    binding.memory(offset, Source { kind: PITCHED, at, format: *channels.get()?, size })
}

pub(super) fn bind_array(
    call: Call,
    pointer: Pointer,
    array: u64,
    channels: In<Channels>,
) -> Outcome {
    Binding::runtime(call, pointer)?.array(ARRAY, array, Some(channels.get()?.format()?))
}

pub(super) fn bind_mipmap(
    call: Call,
    pointer: Pointer,
    array: u64,
    channels: In<Channels>,
) -> Outcome {
    Binding::runtime(call, pointer)?.array(MIPMAP, array, Some(channels.get()?.format()?))
}

#[allow(clippy::too_many_arguments)]
pub(super) fn hcc_linear(
    call: Call,
    _dimensions: i32,
    mode: u32,
    offset: Out<usize>,
    at: u64,
    channels: In<Channels>,
    size: usize,
    pointer: Pointer,
) -> Outcome {
    let binding = Binding::runtime(call, pointer)?.reading_floats(mode);
    binding
        .memory(offset, Source { kind: LINEAR, at, format: *channels.get()?, size: [size, 0, 0] })
}

/// It takes no pitch, and so goes by that of `hipMallocPitch`.
#[allow(clippy::too_many_arguments)]
pub(super) fn hcc_pitched(
    call: Call,
    _dimensions: i32,
    mode: u32,
    offset: Out<usize>,
    at: u64,
    channels: In<Channels>,
    width: usize,
    height: usize,
    pointer: Pointer,
) -> Outcome {
    let (binding, format) =
        (Binding::runtime(call, pointer)?.reading_floats(mode), *channels.get()?);
    let row = width.saturating_mul(format.format()?.size() as usize);
    let pitch = row.checked_next_multiple_of(IMAGE_ALIGNMENT as usize).unwrap_or(0);
    binding.memory(offset, Source { kind: PITCHED, at, format, size: [width, height, pitch] })
}

pub(super) fn hcc_array(
    call: Call,
    _dimensions: i32,
    mode: u32,
    array: u64,
    channels: In<Channels>,
    pointer: Pointer,
) -> Outcome {
    let binding = Binding::runtime(call, pointer)?.reading_floats(mode);
    binding.array(ARRAY, array, Some(channels.get()?.format()?))
}

pub(super) fn hcc_unbind(call: Call, object: In<u64>) -> Outcome {
    let handle = *object.get()?;
    let is_bound = texture::find(handle).is_ok_and(|it| it.binding.is_some());
    texture::destroy(call, if is_bound { handle } else { 0 })
}

pub(super) fn unbind(call: Call, pointer: Pointer) -> Outcome {
    pointer.require()?;
    replace(call, &pointer, twin(call, &pointer, Code::InvalidSymbol).unwrap_or(None), 0)
}

pub(super) fn set_linear(
    call: Call,
    offset: Out<usize>,
    pointer: Pointer,
    at: u64,
    size: usize,
) -> Outcome {
    let binding = Binding::driver(call, pointer)?;
    let format = Channels::of(binding.own_format()?);
    binding.memory(offset, Source { kind: LINEAR, at, format, size: [size, 0, 0] })
}

pub(super) fn set_pitched(
    call: Call,
    pointer: Pointer,
    shape: In<Flat>,
    at: u64,
    pitch: usize,
) -> Outcome {
    let &Flat { size: [width, height], format } = shape.get()?;
    let (format, size) = (Channels::of(format.format()?), [width, height, pitch]);
    Binding::driver(call, pointer)?.finish(Source { kind: PITCHED, at, format, size }, None, 0)
}

/// The flag says that the array's format overrides the reference's. AMD's HIP does the reverse, which
/// is kept to where the two have one size.
fn set_any_array(call: Call, pointer: Pointer, kind: u32, array: u64, flags: u32) -> Outcome {
    ensure(array != 0 && flags == OVERRIDE_FORMAT, Code::InvalidValue)?;
    let binding = Binding::driver(call, pointer)?;
    let find = if kind == MIPMAP { array::find_mipmap } else { array::find };
    let size = find(array, Code::InvalidValue)?.array.shape().format.size();
    let format = binding.own_format().ok().filter(|it| it.size() == size && call.abi() != Abi::Hcc);
    binding.array(kind, array, format)
}

pub(super) fn set_array(call: Call, pointer: Pointer, array: u64, flags: u32) -> Outcome {
    set_any_array(call, pointer, ARRAY, array, flags)
}

pub(super) fn set_mipmap(call: Call, pointer: Pointer, array: u64, flags: u32) -> Outcome {
    set_any_array(call, pointer, MIPMAP, array, flags)
}

pub(super) fn of_symbol(_: Call, reference: Out<usize>, symbol: usize) -> Outcome {
    reference.require()?;
    current_device()?.agent.texture_unit()?;
    Ok(reference.set(symbol)?)
}

pub(super) fn of_module(
    call: Call,
    reference: Out<usize>,
    handle: u64,
    name: In<c_char>,
) -> Outcome {
    let name = name.text()?.to_string_lossy();
    ensure(!reference.is_null() && !name.is_empty(), Code::InvalidValue)?;
    current_device()?.agent.texture_unit()?;
    let global = module::find_global(call, handle, &name)?;
    let twin = global.address.get();
    let serial = serial_at(twin).filter(|_| global.size == size(call)).ok_or(Code::NotFound)?;

    let mut shadows = SHADOWS.lock();
    let unloaded: Vec<_> =
        shadows.extract_if(|&twin, it| serial_at(twin) != Some(it.serial)).collect();
    let is_new = !shadows.contains_key(&twin);
    let shadow =
        shadows.entry(twin).or_insert_with(|| Shadow { reference: Box::default(), serial });
    // SAFETY: it stays for as long as its module is loaded.
    let pointer = unsafe { Out::new(shadow.reference.get()) };
    drop(shadows);
    for (_, shadow) in unloaded {
        // SAFETY: it lives until the end of this turn.
        let old = bound(call, &unsafe { Out::new(shadow.reference.get()) })?;
        old.map_or(Ok(()), |(handle, ..)| texture::destroy(call, handle))?;
    }
    if is_new {
        change(call, &pointer, |it| {
            (it.reads_floats, it.format, it.channels) = (1, FLOAT.code, FLOAT.channels);
            it.settings.addressing = [1; 3];
        })?;
    }
    Ok(reference.set(pointer.address())?)
}

fn source(call: Call, pointer: &Pointer, kinds: &[u32]) -> Outcome<u64> {
    let source = bound(call, pointer)?.map(|it| it.1).filter(|it| kinds.contains(&it.kind));
    Ok(source.ok_or(Code::InvalidValue)?.at)
}

pub(super) fn address(call: Call, address: Out<u64>, pointer: Pointer) -> Outcome {
    Ok(address.set(source(call, &pointer, &[LINEAR, PITCHED])?)?)
}

pub(super) fn array(call: Call, array: Out<u64>, pointer: Pointer) -> Outcome {
    Ok(array.set(source(call, &pointer, &[ARRAY])?)?)
}

pub(super) fn mipmap(call: Call, array: Out<u64>, pointer: Pointer) -> Outcome {
    Ok(array.set(source(call, &pointer, &[MIPMAP])?)?)
}

pub(super) fn offset(call: Call, offset: Out<usize>, pointer: Pointer) -> Outcome {
    Ok(offset.set(bound(call, &pointer)?.map_or(0, |it| it.2))?)
}

/// Defines the calls that read and write one field.
macro_rules! fields {
    ($($get:ident, $set:ident: $type:ty = $($field:ident).+;)+) => {$(
        pub(super) fn $get(call: Call, value: Out<$type>, pointer: Pointer) -> Outcome {
            Ok(value.set(load(call, &pointer)?.$($field).+)?)
        }

        pub(super) fn $set(call: Call, pointer: Pointer, value: $type) -> Outcome {
            change(call, &pointer, |it| it.$($field).+ = value)
        }
    )+};
}

fields! {
    filter, set_filter: u32 = settings.filter;
    anisotropy, set_anisotropy: u32 = settings.detail.anisotropy;
    level_filter, set_level_filter: u32 = settings.detail.filter;
    bias, set_bias: f32 = settings.detail.bias;
}

pub(super) fn addressing(call: Call, mode: Out<u32>, pointer: Pointer, axis: u32) -> Outcome {
    let modes = load(call, &pointer)?.settings.addressing;
    Ok(mode.set(*modes.get(axis as usize).ok_or(Code::InvalidValue)?)?)
}

pub(super) fn set_addressing(call: Call, pointer: Pointer, axis: u32, mode: u32) -> Outcome {
    ensure(axis < 3, Code::InvalidValue)?;
    change(call, &pointer, |it| it.settings.addressing[axis as usize] = mode)
}

pub(super) fn flags(call: Call, flags: Out<u32>, pointer: Pointer) -> Outcome {
    let it = load(call, &pointer)?;
    Ok(flags.set(resource::to_flags([it.reads_floats, it.is_normalized, it.settings.is_srgb]))?)
}

/// HCC's only flag is for normalized coordinates.
pub(super) fn set_flags(call: Call, pointer: Pointer, flags: u32) -> Outcome {
    let values = if call.abi() == Abi::Hcc { [0, flags, 0] } else { resource::from_flags(flags) };
    change(call, &pointer, |it| [it.reads_floats, it.is_normalized, it.settings.is_srgb] = values)
}

pub(super) fn format(
    call: Call,
    format: Out<u32>,
    channels: Out<u32>,
    pointer: Pointer,
) -> Outcome {
    let it = load(call, &pointer)?;
    Ok(channels.require().and(format.set(it.format)).and(channels.set(it.channels))?)
}

pub(super) fn set_format(call: Call, pointer: Pointer, format: u32, channels: u32) -> Outcome {
    change(call, &pointer, |it| (it.format, it.channels) = (format, channels))
}

pub(super) fn range(call: Call, least: Out<f32>, most: Out<f32>, pointer: Pointer) -> Outcome {
    let range = load(call, &pointer)?.settings.detail.range;
    Ok(least.set(range[0]).and(most.set(range[1]))?)
}

pub(super) fn set_range(call: Call, pointer: Pointer, least: f32, most: f32) -> Outcome {
    change(call, &pointer, |it| it.settings.detail.range = [least, most])
}

/// A reference has no room for a colour, so its border is all zeros.
pub(super) fn border(call: Call, colour: Out<[f32; 4]>, pointer: Pointer) -> Outcome {
    load(call, &pointer)?;
    Ok(colour.set([0.0; 4])?)
}

pub(super) fn set_border(call: Call, pointer: Pointer, colour: In<[f32; 4]>) -> Outcome {
    load(call, &pointer)?;
    match *colour.get()? == [0.0; 4] {
        true => Ok(()),
        false => Err(error!(Unsupported, "a texture's border can only be all zeros").into()),
    }
}
