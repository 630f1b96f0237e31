//! What the HSA agent and the software agent share, so that a kernel gets the same packet, the
//! same kernarg bytes and the same services on both.

mod heap;
mod hostcall;
mod kernargs;
mod message;
mod packet;
mod print_buffer;
mod printf;

pub(super) use heap::Heap;
pub(super) use hostcall::Hostcall;
pub(super) use kernargs::{KERNARG_ALIGNMENT, Service, grid_information, write_kernargs};
pub(super) use packet::{APERTURES_OFFSET, Scope, dispatch_packet};
pub(super) use print_buffer::PrintBuffer;
#[cfg(feature = "hsa")]
pub(super) use {kernargs::GridInformation, packet::header, packet::scratch_size};
