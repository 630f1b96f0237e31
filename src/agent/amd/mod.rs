//! What the HSA agent and the software agent share, so that a kernel gets the same packet and the
//! same kernarg bytes on both.

mod kernargs;
mod packet;

pub(super) use kernargs::{KERNARG_ALIGNMENT, Service, write_kernargs};
pub(super) use packet::{APERTURES_OFFSET, Scope, dispatch_packet, header};
