//! AQL packets, as section 2.9 of the HSA system architecture lays them out.

use hsa_sys::*;

use crate::agent::Dispatch;

/// Where an `amd_queue_t` holds the upper halves of the LDS and the scratch aperture, a u32 each.
pub(crate) const APERTURES_OFFSET: usize = 0x40;

/// Who sees the memory that a packet's fence orders.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u32)]
pub(crate) enum Scope {
    Agent = HSA_FENCE_SCOPE_AGENT,
    System = HSA_FENCE_SCOPE_SYSTEM,
}

/// The header of a packet that waits for all before it.
pub(crate) fn header(kind: hsa_packet_type_t, acquire: Scope, release: Scope) -> u16 {
    (kind << HSA_PACKET_HEADER_TYPE
        | 1 << HSA_PACKET_HEADER_BARRIER
        | (acquire as u32) << HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE
        | (release as u32) << HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE) as u16
}

/// HIP calls every grid three-dimensional.
pub(super) const DIMENSIONS: u16 = 3;

/// Bytes for each work-item.
#[inline(always)]
pub(crate) fn scratch_size(Dispatch { kernel, shape, .. }: &Dispatch<'_>) -> u32 {
    let fixed = kernel.metadata.private_segment_size;
    if kernel.metadata.uses_dynamic_stack { fixed.max(shape.stack_size) } else { fixed }
}

#[inline(always)]
pub(crate) fn dispatch_packet(
    dispatch: &Dispatch<'_>,
    kernargs: u64,
    [acquire, release]: [Scope; 2],
) -> hsa_kernel_dispatch_packet_t {
    let Dispatch { kernel, shape, .. } = dispatch;
    let metadata = &kernel.metadata;
    hsa_kernel_dispatch_packet_t {
        header: header(HSA_PACKET_TYPE_KERNEL_DISPATCH, acquire, release),
        setup: DIMENSIONS,
        workgroup_size_x: shape.workgroup[0],
        workgroup_size_y: shape.workgroup[1],
        workgroup_size_z: shape.workgroup[2],
        reserved0: 0,
        grid_size_x: shape.grid[0],
        grid_size_y: shape.grid[1],
        grid_size_z: shape.grid[2],
        private_segment_size: scratch_size(dispatch),
        group_segment_size: metadata.group_segment_size + shape.dynamic_shared_memory,
        kernel_object: kernel.descriptor.get(),
        kernarg_address: kernargs as *mut _,
        reserved2: 0,
        completion_signal: hsa_signal_t::default(),
    }
}
