//! Many copies in one call, and the copy between named devices that has three dimensions.

use super::code::Code;
use super::copy::{self, DEFAULT};
use super::entry::{Call, Outcome, ensure};
use super::node_parameters::Copy;
use super::thread::device;
use super::{stream, volume};
use crate::argument::{Address, In, Out};
use hipstate_core::agent::Extent;
use hipstate_core::error::error;
use hipstate_core::runtime::When;

/// When a source may be read: in the stream's order, during the call, or at any time.
const IN_ORDER: u32 = 1;
const DURING_CALL: u32 = 2;
const ANY_TIME: u32 = 3;

/// `hipMemcpyAttributes`.
#[repr(C)]
pub(super) struct Attributes {
    order: u32,
    location_hints: [u32; 4],
    flags: u32,
}

/// Whether each index starts a run of `count` items, and the runs hold them all.
pub(super) fn are_starts(indices: &[usize], count: usize) -> bool {
    indices.first() == Some(&0)
        && indices.is_sorted_by(|a, b| a < b)
        && indices.last() < Some(&count)
}

/// The one hint is allowed. AMD's other flags make something else of a copy.
fn check(order: u32, flags: u32) -> Outcome {
    ensure((IN_ORDER..=ANY_TIME).contains(&order), Code::InvalidValue)?;
    if flags > 1 {
        return Err(error!(Unsupported, "a copy with the flags {flags:#x} is not supported").into());
    }
    Ok(())
}

/// Starts `count` copies, and says which of them fails. `start` returns when its source may be read.
fn each(
    call: Call,
    count: usize,
    failed: Out<usize>,
    stream: u64,
    start: impl Fn(usize) -> Outcome<u32>,
) -> Outcome {
    let stream = stream::find(call, stream).map_err(|it| it.with_code(Code::InvalidHandle))?;
    ensure(count > 0, Code::InvalidValue)?;
    failed.offer(usize::MAX);
    let mut must_wait = false;
    for index in 0..count {
        must_wait |= start(index).inspect_err(|_| failed.offer(index))? == DURING_CALL;
    }
    if must_wait { Ok(stream.synchronize()?) } else { Ok(()) }
}

#[allow(clippy::too_many_arguments, reason = "the signature is HIP's")]
pub(super) fn linear(
    call: Call,
    to: In<Address>,
    from: In<Address>,
    sizes: In<usize>,
    count: usize,
    attributes: In<Attributes>,
    indices: In<usize>,
    attribute_count: usize,
    failed: Out<usize>,
    stream: u64,
) -> Outcome {
    let (to, from, sizes) = (to.slice(count)?, from.slice(count)?, sizes.slice(count)?);
    let (attributes, indices) =
        (attributes.slice(attribute_count)?, indices.slice(attribute_count)?);
    ensure(indices.is_empty() || are_starts(indices, count), Code::InvalidValue)?;
    attributes.iter().try_for_each(|it| check(it.order, it.flags))?;
    each(call, count, failed, stream, |index| {
        ensure(sizes[index] > 0, Code::InvalidValue)?;
        copy::linear_async(call, to[index], from[index], sizes[index], DEFAULT, stream)?;
        let own = indices.partition_point(|&start| start <= index).checked_sub(1);
        Ok(own.map_or(IN_ORDER, |own| attributes[own].order))
    })
}

/// `hipMemcpy3DBatchOp`.
#[repr(C)]
pub(super) struct VolumeCopy {
    sides: [Operand; 2],
    extent: Extent,
    order: u32,
    flags: u32,
}

/// `hipMemcpy3DOperand`: a pointer with the elements to a row and the rows to a slice, or an array
/// with a position.
#[repr(C)]
struct Operand {
    kind: u32,
    words: [u64; 4],
}

impl VolumeCopy {
    fn start(&self, call: Call, stream: u64) -> Outcome<u32> {
        const POINTER: u32 = 1;
        const ARRAY: u32 = 2;
        check(self.order, self.flags)?;
        let Self { sides, extent, .. } = self;
        let array = sides.iter().find(|it| it.kind == ARRAY);
        let array = array.map(|it| super::array::find(it.words[0], Code::InvalidValue));
        let element = array.transpose()?.map_or(1, |it| it.array.shape().format.size().into());
        let side = |&Operand { kind, words: [first, x, y, z] }: &Operand| match kind {
            ARRAY => Ok([first, x, y, z, 0, 0, 0, 0]),
            POINTER => {
                let pitch = if x == 0 { extent.width as u64 } else { x }.saturating_mul(element);
                Ok([0, 0, 0, 0, first, pitch, pitch, y])
            }
            _ => Err(Code::InvalidValue),
        };
        let copy =
            Copy { sides: [side(&sides[0])?, side(&sides[1])?], extent: *extent, kind: DEFAULT };
        volume::runtime_async(call, In::of(&copy).cast(), stream).map(|()| self.order)
    }
}

pub(super) fn volumes(
    call: Call,
    count: usize,
    copies: In<VolumeCopy>,
    failed: Out<usize>,
    flags: u64,
    stream: u64,
) -> Outcome {
    ensure(flags == 0, Code::InvalidValue)?;
    let copies = copies.slice(count)?;
    each(call, count, failed, stream, |index| copies[index].start(call, stream))
}

/// `hipMemcpy3DPeerParms`.
#[repr(C)]
pub(super) struct PeerCopy {
    sides: [PeerSide; 2],
    extent: Extent,
}

#[repr(C)]
struct PeerSide {
    words: [u64; 8],
    device: i32,
}

copy::now_and_later! {
    peer, peer_async: |call, when, given: In<PeerCopy>| {
        let PeerCopy { sides, extent } = given.get()?;
        sides.iter().try_for_each(|side| device(side.device).map(drop))?;
        let copy = Copy { sides: sides.each_ref().map(|side| side.words), extent: *extent, kind: DEFAULT };
        match when {
            (_, When::Now) => volume::runtime(call, In::of(&copy).cast()),
            (stream, _) => volume::runtime_async(call, In::of(&copy).cast(), stream),
        }
    };
}
