//! The copies whose arguments come in a struct.

use super::array;
use super::code::Code;
use super::copy::{DEFAULT, Ordering, copy, now_and_later};
use super::entry::{Abi, Call, Outcome, ensure};
use super::memory::Pitched;
use crate::argument::In;
use hipstate_core::agent::{Extent, Span};

now_and_later! {
    runtime, runtime_async: |call, when, parameters: In<Volume>|
        parameters.get()?.region(call)?.copy(call, when);
    driver_rows, driver_rows_async: |call, when, parameters: In<DriverRows>|
        parameters.get()?.region(call)?.copy(call, when);
    driver_volume, driver_volume_async: |call, when, parameters: In<u8>|
        driver_region(call, parameters)?.copy(call, when);
}

/// What each of the structs comes to, with arrays as the device memory that they are.
struct Region {
    /// The destination and the source.
    spans: [Span; 2],
    extent: Extent,
    kind: u32,
}

impl Region {
    fn new([to, from]: [&Side; 2], extent: Extent, kind: u32) -> Outcome<Self> {
        Ok(Self { spans: [to.span(extent)?, from.span(extent)?], extent, kind })
    }

    fn copy(self, call: Call, when: Ordering) -> Outcome {
        // SAFETY: a side is made only of what HIP's caller gave, and that caller vouches for it.
        unsafe { copy(call, self.spans, self.extent, self.kind, when) }
    }
}

/// `hipMemcpy3DParms`.
#[repr(C)]
pub(super) struct Volume {
    from: Side,
    to: Side,
    extent: Extent,
    kind: u32,
}

impl Volume {
    /// If an array takes part the width counts its elements, and so does a place in it.
    fn region(&self, call: Call) -> Outcome<Region> {
        let (mut sides, mut extent) = ([self.to, self.from], self.extent);
        let elements = [sides[0].element()?, sides[1].element()?];
        let differ = matches!(elements, [Some(one), Some(other)] if one != other);
        ensure(!differ, Code::InvalidValue)?;
        extent.width = extent.width.saturating_mul(elements[0].or(elements[1]).unwrap_or(1));
        for (side, element) in sides.iter_mut().zip(elements) {
            side.position[0] = side.position[0].saturating_mul(element.unwrap_or(1));
            side.check(call, if elements == [None; 2] { extent.width } else { 0 })?;
        }
        Region::new(sides.each_ref(), extent, self.kind)
    }
}

#[derive(Clone, Copy)]
#[repr(C)]
struct Side {
    array: u64,
    position: [usize; 3],
    memory: Pitched,
}

impl Side {
    /// The bytes of an element, if it is an array.
    fn element(&self) -> Outcome<Option<usize>> {
        let entry = (self.array != 0).then(|| array::find(self.array, Code::InvalidValue));
        Ok(entry.transpose()?.map(|it| it.array.shape().format.size() as usize))
    }

    /// What `hipMemcpy3D` requires, and the driver-style calls do not. A row must hold `bytes`.
    fn check(&self, call: Call, bytes: usize) -> Outcome {
        let Pitched { address, pitch, width, .. } = self.memory;
        ensure((address != 0) != (self.array != 0), Code::InvalidValue)?;
        if self.array != 0 {
            return Ok(());
        }
        ensure(width <= pitch || call.is_before_6(), Code::InvalidPitchValue)?;
        ensure(self.position[0].saturating_add(bytes) <= pitch, Code::InvalidValue)
    }

    /// A pitch or a height of 0 means that the rows or the slices are packed.
    fn span(&self, extent: Extent) -> Outcome<Span> {
        if self.array != 0 && extent.bytes() != 0 {
            let entry = array::find(self.array, Code::InvalidValue)?;
            return Ok(entry.array.span(self.position, extent)?);
        }
        let Pitched { address, pitch, height, .. } = self.memory;
        ensure(address != 0 || extent.bytes() == 0, Code::InvalidValue)?;
        let or = |stated, packed| if stated == 0 { packed } else { stated };
        let span =
            Span::pitched(address, or(pitch, extent.width), or(height, extent.height), extent);
        Ok(span.and_then(|span| span.at(self.position)).ok_or(Code::InvalidValue)?)
    }
}

/// The fields by which the driver-style calls name memory.
#[repr(C)]
struct Located {
    memory_type: u32,
    host: u64,
    device: u64,
    array: u64,
}

/// `hip_Memcpy2D`.
#[repr(C)]
pub(super) struct DriverRows {
    from: DriverRowsSide,
    to: DriverRowsSide,
    width: usize,
    height: usize,
}

impl DriverRows {
    fn region(&self, call: Call) -> Outcome<Region> {
        let extent = Extent { width: self.width, height: self.height, depth: 1 };
        Region::new([&self.to.side(call)?, &self.from.side(call)?], extent, DEFAULT)
    }
}

#[repr(C)]
struct DriverRowsSide {
    position: [usize; 2],
    at: Located,
    pitch: usize,
}

impl DriverRowsSide {
    fn side(&self, call: Call) -> Outcome<Side> {
        let ([x, y], at) = (self.position, &self.at);
        at.side(call, [x, y, 0], self.pitch, 0)
    }
}

impl Located {
    fn side(&self, call: Call, position: [usize; 3], pitch: usize, height: usize) -> Outcome<Side> {
        let (address, array) = match (call.abi() <= Abi::V5, self.memory_type) {
            (true, 0) | (false, 1) => (self.host, 0),
            (true, 1 | 3) | (false, 2 | 3 | 11) => (self.device, 0),
            (true, 2) | (false, 10) => (0, self.array),
            _ => return Err(Code::InvalidValue.into()),
        };
        Ok(Side { array, position, memory: Pitched { address, pitch, width: pitch, height } })
    }
}

/// `HIP_MEMCPY3D`, whose numbers 6.0 widened.
#[repr(C)]
struct DriverVolume<N> {
    from: DriverVolumeSide<N>,
    to: DriverVolumeSide<N>,
    extent: [N; 3],
}

#[repr(C)]
struct DriverVolumeSide<N> {
    position: [N; 3],
    level: N,
    at: Located,
    pitch: N,
    height: N,
}

impl<N: Copy + Into<u64>> DriverVolume<N> {
    fn region(&self, call: Call) -> Outcome<Region> {
        let widen = |number: N| number.into() as usize;
        let [width, height, depth] = self.extent.map(widen);
        let extent = Extent { width, height, depth };
        let side = |it: &DriverVolumeSide<N>| {
            it.at.side(call, it.position.map(widen), widen(it.pitch), widen(it.height))
        };
        Region::new([&side(&self.to)?, &side(&self.from)?], extent, DEFAULT)
    }
}

/// That of a `HIP_MEMCPY3D`.
fn driver_region(call: Call, parameters: In<u8>) -> Outcome<Region> {
    match call.abi() {
        Abi::Hcc | Abi::V5 => parameters.cast::<DriverVolume<u32>>().get()?.region(call),
        Abi::V6 | Abi::V7 => parameters.cast::<DriverVolume<u64>>().get()?.region(call),
    }
}
