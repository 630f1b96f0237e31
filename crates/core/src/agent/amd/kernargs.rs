//! A dispatch's kernarg segment: the caller's arguments, then the hidden ones at their recorded
//! offsets. LLVM's `AMDGPUUsage` gives their meanings under "Kernel Argument Metadata".

use super::packet::DIMENSIONS;
use crate::agent::hidden::HiddenArguments;
use crate::agent::{Dispatch, Shape};
use crate::error::Result;
use hipstate_format::{Argument, ArgumentKind};

/// No cache line then holds the arguments of two dispatches, unless the GPU says that its are longer.
pub(crate) const KERNARG_ALIGNMENT: usize = 128;

/// A hidden argument that depends on the queue. Most are made only once a kernel asks.
#[derive(Clone, Copy)]
pub(crate) enum Service {
    Queue,
    SharedAperture,
    PrivateAperture,
    Hostcall,
    PrintBuffer,
    Heap,
    GridSync,
}

/// Fills `segment`, which is as long as the kernel's layout says.
#[inline(always)]
pub(crate) fn write_kernargs(
    segment: &mut [u8],
    dispatch: &Dispatch<'_>,
    mut service: impl FnMut(Service) -> Result<u64>,
) -> Result<()> {
    // With AVX-512, `memset` of no bytes on a page that was never touched takes hundreds of cycles.
    if segment.is_empty() {
        return Ok(());
    }
    let (explicit, rest) = segment.split_at_mut(dispatch.arguments.len());
    explicit.copy_from_slice(dispatch.arguments);
    if rest.is_empty() {
        return Ok(());
    }
    rest.fill(0);

    let HiddenArguments { geometry, others } = &dispatch.kernel.hidden;
    if let Some(offset) = *geometry {
        write_geometry(&mut segment[offset..][..24], &dispatch.shape);
    }
    if others.is_empty() {
        Ok(())
    } else {
        write_each(segment, others, &dispatch.shape, &mut service)
    }
}

#[inline(always)]
fn write_geometry(place: &mut [u8], shape: &Shape) {
    for axis in 0..3 {
        let (items, size) = (shape.grid[axis], shape.workgroup[axis]);
        // Most grids have fewer than three dimensions, and dividing is slow.
        let (count, rest) =
            if size == 1 { (items, 0) } else { (items / u32::from(size), items % u32::from(size)) };
        place[4 * axis..][..4].copy_from_slice(&count.to_le_bytes());
        place[12 + 2 * axis..][..2].copy_from_slice(&size.to_le_bytes());
        place[18 + 2 * axis..][..2].copy_from_slice(&(rest as u16).to_le_bytes());
    }
}

#[inline(never)]
fn write_each(
    segment: &mut [u8],
    arguments: &[Argument],
    shape: &Shape,
    service: &mut dyn FnMut(Service) -> Result<u64>,
) -> Result<()> {
    let grid = |axis: usize| u64::from(shape.grid[axis]);
    let workgroup = |axis: usize| u64::from(shape.workgroup[axis]);
    for argument in arguments {
        use ArgumentKind::*;
        let value = match argument.kind() {
            HiddenBlockCountX => grid(0) / workgroup(0),
            HiddenBlockCountY => grid(1) / workgroup(1),
            HiddenBlockCountZ => grid(2) / workgroup(2),
            HiddenGroupSizeX => workgroup(0),
            HiddenGroupSizeY => workgroup(1),
            HiddenGroupSizeZ => workgroup(2),
            HiddenRemainderX => grid(0) % workgroup(0),
            HiddenRemainderY => grid(1) % workgroup(1),
            HiddenRemainderZ => grid(2) % workgroup(2),
            HiddenGridDims => DIMENSIONS.into(),
            HiddenDynamicLdsSize => shape.dynamic_shared_memory.into(),
            HiddenQueuePtr => service(Service::Queue)?,
            HiddenSharedBase => service(Service::SharedAperture)?,
            HiddenPrivateBase => service(Service::PrivateAperture)?,
            HiddenHostcallBuffer => service(Service::Hostcall)?,
            HiddenPrintfBuffer => service(Service::PrintBuffer)?,
            HiddenHeapV1 => service(Service::Heap)?,
            HiddenMultiGridSyncArg if shape.multi_grid != 0 => shape.multi_grid,
            HiddenMultiGridSyncArg if shape.cooperative => service(Service::GridSync)?,
            // Global offsets are always 0, and OpenCL's device queues are not offered.
            _ => continue,
        };
        let place = &mut segment[argument.offset()..][..argument.size().min(size_of_val(&value))];
        place.iter_mut().zip(value.to_le_bytes()).for_each(|(to, byte)| *to = byte);
    }
    Ok(())
}

/// What `Service::GridSync` points to: the device library's `mg_info`, for one grid alone. From
/// gfx940 on, its fifth word is the counter of the grid-wide barrier.
pub(crate) type GridInformation = [u64; 6];

pub(crate) fn grid_information(shape: &Shape) -> GridInformation {
    let work_items = shape.grid.iter().fold(1u64, |all, &along| all.saturating_mul(along.into()));
    let one_grid = 1 << 32;
    [0, one_grid, 0, work_items, 0, shape.workgroups()]
}
