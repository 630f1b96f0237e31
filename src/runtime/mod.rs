//! Runs kernels: streams, memory and copies. `Stream` and `Buffer` are the Rust face; the devices
//! with their shared null streams and their table of allocations serve the C ABI.

mod allocation;
mod buffer;
mod device;
mod geometry;
mod lane;
mod mark;
pub(crate) mod occupancy;
mod sequence;
mod stream;
mod trace;
mod transfer;

pub use buffer::Buffer;
pub use geometry::Grid;
pub use stream::{KernelArgument, Stream};
#[cfg(feature = "capi")]
pub(crate) use {
    allocation::{Allocation, Allocations, Kind},
    device::Device,
    geometry::Limit,
    lane::{Lane, Order},
    mark::Mark,
    sequence::{Callee, Sequence},
    transfer::{Extent, Span, Transfer},
};

use crate::agent::Agent;
use crate::error::Result;

/// Waits for every stream of `agent`, and reports the first failure.
pub(crate) fn synchronize(agent: &Agent) -> Result<()> {
    let all = sequence::Sequence::all();
    let results: Vec<_> =
        all.iter().filter(|it| it.agent() == agent).map(|it| it.synchronize()).collect();
    results.into_iter().collect()
}

/// Waits for every stream of the chosen agents. A kernel's failure is kept for whoever asks.
pub(crate) fn wait_for(is_chosen: impl Fn(&Agent) -> bool) -> Result<()> {
    let all = sequence::Sequence::all();
    all.iter().filter(|it| is_chosen(it.agent())).try_for_each(|it| it.wait())
}
