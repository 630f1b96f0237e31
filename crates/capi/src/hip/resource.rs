//! The structs that describe a texture, in the runtime's style and in the driver's.

use super::array;
use super::channel::{self, Channels, DriverFormat};
use super::code::Code;
use super::entry::{Abi, Call, Outcome, ensure};
use hipstate_core::error::error;
use hipstate_core::runtime::{
    Addressing, Filter, Format, IMAGE_ALIGNMENT, Resource, ResourceView, Sampling,
};

pub(super) const ARRAY: u32 = 0;
pub(super) const MIPMAP: u32 = 1;
pub(super) const LINEAR: u32 = 2;
pub(super) const PITCHED: u32 = 3;

const AS_INTEGERS: u32 = 1;
const NORMALIZED: u32 = 2;
const SRGB: u32 = 0x10;
const BORDER: u32 = 3;

/// `hipResourceDesc`, and with a `DriverFormat` the start of `HIP_RESOURCE_DESC`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Source<F = Channels> {
    pub kind: u32,
    /// The address, or the handle of an array. Only this is set for one.
    pub at: u64,
    pub format: F,
    /// The size in bytes, or else the width, the height and the pitch.
    pub size: [usize; 3],
}

/// `HIP_RESOURCE_DESC`.
#[repr(C)]
pub(super) struct DriverSource {
    pub source: Source<DriverFormat>,
    reserved: [u32; 22],
    flags: u32,
}

/// `hipResourceViewDesc`, and the start of `HIP_RESOURCE_VIEW_DESC`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct View {
    pub format: u32,
    pub size: [usize; 3],
    pub levels: [u32; 2],
    pub layers: [u32; 2],
}

/// `hipTextureDesc`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Reading {
    pub addressing: [u32; 3],
    pub filter: u32,
    pub reads_floats: u32,
    pub is_srgb: u32,
    pub border: [f32; 4],
    pub is_normalized: u32,
    pub detail: Detail,
}

/// The end of that, which the driver's struct and a reference have too.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub(super) struct Detail {
    pub anisotropy: u32,
    pub filter: u32,
    pub bias: f32,
    pub range: [f32; 2],
}

/// `HIP_TEXTURE_DESC`.
#[repr(C)]
pub(super) struct DriverReading {
    addressing: [u32; 3],
    filter: u32,
    flags: u32,
    detail: Detail,
    border: [f32; 4],
    reserved: [u32; 12],
}

/// `reads_floats`, `is_normalized` and `is_srgb`, from the driver's flags.
pub(super) fn from_flags(flags: u32) -> [u32; 3] {
    [flags & AS_INTEGERS == 0, flags & NORMALIZED != 0, flags & SRGB != 0].map(u32::from)
}

pub(super) fn to_flags([reads_floats, is_normalized, is_srgb]: [u32; 3]) -> u32 {
    let flag = |is_set: bool, flag: u32| if is_set { flag } else { 0 };
    flag(reads_floats == 0, AS_INTEGERS)
        | flag(is_normalized != 0, NORMALIZED)
        | flag(is_srgb != 0, SRGB)
}

impl Source {
    pub(super) fn of_array(kind: u32, handle: u64) -> Self {
        Self { kind, at: handle, format: Channels::default(), size: [0; 3] }
    }

    fn is_memory(&self) -> bool {
        matches!(self.kind, LINEAR | PITCHED)
    }

    pub(super) fn resource(&self, call: Call, view: Option<&View>) -> Outcome<Resource> {
        let (address, [width, height, pitch]) = (self.at, self.size);

        ensure(
            view.is_none() || !self.is_memory(),
            call.code_since_7(Code::InvalidValue, Code::Unknown),
        )?;
        let view = match view {
            Some(&View { format, levels, layers, .. }) => {
                Some(ResourceView { format: channel::view_format(format)?, levels, layers })
            }
            None => None,
        };
        let array = |entry: &array::Entry| Resource::Array(entry.array.clone(), view);
        Ok(match self.kind {
            ARRAY => array(&*array::find(address, Code::InvalidValue)?),
            MIPMAP => array(&*array::find_mipmap(address, Code::InvalidValue)?),
            // HCC's kernels sample it as a row.
            LINEAR if call.abi() == Abi::Hcc => {
                let format = self.format.format()?;
                let (width, texel) = (width / format.size() as usize, format.size() as usize);
                let pitch = (width * texel).checked_next_multiple_of(IMAGE_ALIGNMENT as usize);
                Resource::Pitched { address, format, width, height: 0, pitch: pitch.unwrap_or(0) }
            }
            LINEAR => {
                let is_aligned = address != 0 && address.is_multiple_of(IMAGE_ALIGNMENT);
                ensure(is_aligned || call.abi() < Abi::V7, Code::InvalidChannelDescriptor)?;
                Resource::Linear { address, format: self.format.format()?, size: width }
            }
            PITCHED if height != 0 => {
                Resource::Pitched { address, format: self.format.format()?, width, height, pitch }
            }
            _ => return Err(Code::InvalidValue.into()),
        })
    }
}

impl DriverSource {
    pub(super) fn of(source: &Source) -> Self {
        let none = DriverFormat { code: 0, channels: 0 };
        let format = source.format.format().ok().filter(|_| source.is_memory());
        let (Source { kind, at, size, .. }, format) =
            (*source, format.map_or(none, DriverFormat::of));
        Self { source: Source { kind, at, format, size }, reserved: [0; 22], flags: 0 }
    }

    pub(super) fn source(&self) -> Outcome<Source> {
        let Source { kind, at, format, size } = self.source;
        let mut source = Source { size, ..Source::of_array(kind, at) };
        if source.is_memory() {
            source.format = Channels::of(format.format()?);
        }
        Ok(source)
    }
}

impl View {
    /// All of an array in this format.
    pub(super) fn whole(entry: &array::Entry, format: Format) -> Self {
        let size = entry.array.shape().size;
        Self { format: channel::view_number(format), size, ..Self::default() }
    }
}

impl Reading {
    /// `kind` is the source's, which decides what is looked at.
    pub(super) fn sampling(&self, call: Call, kind: u32) -> Outcome<Sampling> {
        use Addressing::{Border, Clamp, Mirror, Wrap};
        let Self { mut addressing, filter, detail, .. } = *self;
        let (is_normalized, is_hcc) = (self.is_normalized != 0, call.abi() == Abi::Hcc);
        let unsupported = |what| Err(error!(Unsupported, "AMD's HIP has no {what}").into());
        // HCC left these fields of a reference unset, and never read them.
        if detail.anisotropy != 0 && !is_hcc {
            return unsupported("anisotropic filtering, so maxAnisotropy must be 0");
        } else if detail.bias != 0.0 && !is_hcc {
            return unsupported("bias for the level of detail, so mipmapLevelBias must be 0");
        } else if kind == MIPMAP && !is_normalized {
            let code = call.code_since_7(Code::InvalidValue, Code::InvalidChannelDescriptor);
            return Err(code.because(error!(InvalidArgument, "a mipmap needs normalizedCoords")));
        }
        let reads_floats = self.reads_floats != 0;
        let plain = Sampling { reads_floats, is_srgb: self.is_srgb == 1, ..Sampling::NONE };
        if kind == LINEAR && !is_hcc {
            return Ok(plain);
        }
        if call.abi() < Abi::V7 && !is_normalized {
            // AMD's HIP long gave every axis the mode of the first, so programs leave the rest unset.
            addressing = addressing.map(|mode| if mode == 0 { addressing[0] } else { mode });
        }
        if addressing.contains(&BORDER) && self.border != [0.0; 4] {
            call.say("the border is all zeros, as in AMD's HIP, whatever borderColor says");
        }
        let mode =
            |axis: usize| [Wrap, Clamp, Mirror, Border].get(addressing[axis] as usize).copied();
        let filter_of = |code: u32| [Filter::Point, Filter::Linear].get(code as usize).copied();
        let detail = if kind == MIPMAP { detail } else { Detail::default() };
        let sampling = || {
            Some(Sampling {
                addressing: [mode(0)?, mode(1).unwrap_or(Clamp), mode(2).unwrap_or(Clamp)],
                filter: filter_of(filter)?,
                level_filter: filter_of(detail.filter)?,
                is_normalized,
                lod_range: detail.range,
                ..plain
            })
        };
        Ok(sampling().ok_or(Code::InvalidValue)?)
    }
}

impl DriverReading {
    pub(super) fn of(reading: &Reading) -> Self {
        let Reading { addressing, filter, border, detail, .. } = *reading;
        let flags = to_flags([reading.reads_floats, reading.is_normalized, reading.is_srgb]);
        Self { addressing, filter, flags, detail, border, reserved: [0; 12] }
    }

    pub(super) fn reading(&self) -> Reading {
        let Self { addressing, filter, flags, detail, border, .. } = *self;
        let [reads_floats, is_normalized, is_srgb] = from_flags(flags);
        Reading { addressing, filter, reads_floats, is_srgb, border, is_normalized, detail }
    }
}
