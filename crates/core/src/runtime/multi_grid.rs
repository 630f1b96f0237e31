//! A cooperative launch over several devices: one grid on each, and a barrier across them all.

use std::sync::Arc;

use super::command::Launch;
use super::context::Context;
use super::stream::Stream;
use crate::agent::{AgentKind, Place, Shape};
use crate::error::{Result, error};

/// The device library's `mg_info`, in a cache line of its own.
#[repr(C, align(128))]
struct GridInformation {
    /// Where the counter of the barrier across devices is.
    barrier: u64,
    number: u32,
    grids: u32,
    work_items_before: u64,
    work_items: u64,
    /// The counter of the barrier across this grid, where the hardware has none.
    own_barrier: u64,
    workgroups: u64,
}

impl Context {
    /// Starts each launch, all of which are cooperative, in its stream.
    ///
    /// # Safety
    ///
    /// As for `Stream::launch`.
    pub unsafe fn launch_multi_grid(&self, grids: &[(&Stream, &Launch)]) -> Result<()> {
        let agent = grids[0].0.agent();
        if agent.kind() == AgentKind::Cuda
            || grids.iter().any(|it| it.0.agent().kind() != agent.kind())
        {
            return Err(error!(
                Unsupported,
                "only agents of one of AMD's kinds can share a barrier"
            ));
        }
        // The barrier comes first, in host memory, which all of them reach.
        let size = size_of::<GridInformation>();
        let memory = Arc::new(agent.backend().allocate((grids.len() + 1) * size, Place::Host)?);
        // SAFETY: the memory is new.
        unsafe { agent.backend().fill(memory.address, [0; 4], memory.size) }?;
        let count = |launch: &Launch| launch.shape.grid.map(u64::from).iter().product::<u64>();
        let (barrier, mut work_items_before) = (memory.address.get(), 0);
        for (number, &(stream, launch)) in grids.iter().enumerate() {
            let information = GridInformation {
                barrier,
                number: number as u32,
                grids: grids.len() as u32,
                work_items_before,
                work_items: grids.iter().map(|it| count(it.1)).sum(),
                own_barrier: 0,
                workgroups: launch.shape.workgroups(),
            };
            work_items_before += count(launch);
            let multi_grid = barrier + ((number + 1) * size) as u64;
            let launch = Launch { shape: Shape { multi_grid, ..launch.shape }, ..launch.clone() };
            // SAFETY: the place is the host's, aligned, and no kernel's yet. The rest is the same promise.
            unsafe {
                (multi_grid as *mut GridInformation).write(information);
                stream.launch_again(&launch)?;
            }
            stream.record_end()?.keep_until_reached(memory.clone());
        }
        Ok(())
    }
}
