//! The thread that answers a queue's hostcalls.

use std::sync::Arc;

use hsa_sys::*;

use super::gpu::Gpu;
use super::health::Health;
use super::runtime::{Runtime, is_in_service};
use super::signal::Signal;
use crate::agent::NEEDS_HOST_ATOMICS;
use crate::agent::amd::{Heap, Hostcall};
use crate::error::{Result, error};
use crate::sync;

pub(super) struct Listener {
    hostcall: Hostcall,
    doorbell: Signal,
}

impl Listener {
    pub(super) fn address(&self) -> u64 {
        self.hostcall.memory().address.get()
    }

    /// The thread ends within a second of the listener being dropped.
    pub(super) fn start(
        runtime: &'static Runtime,
        gpu: &Gpu,
        heap: Arc<Heap>,
        health: Arc<Health>,
    ) -> Result<Arc<Self>> {
        if gpu.properties.card.lacks_host_atomics {
            return Err(error!(Unsupported, "{NEEDS_HOST_ATOMICS}"));
        }
        let doorbell = Signal::new(runtime, 0)?;
        let waves = gpu.properties.compute_units * gpu.properties.waves_per_compute_unit;
        let size = Hostcall::size(waves as usize);
        let memory = runtime.allocate_host(gpu, size, Default::default())?;
        let address = memory.address.get();
        let hostcall = Hostcall::new(waves as usize, memory, address, doorbell.handle.handle);
        let listener = Arc::new(Self { hostcall, doorbell });
        let watched = Arc::downgrade(&listener);
        let listen = move || {
            while let Some(listener) = watched.upgrade().filter(|_| is_in_service()) {
                let Self { hostcall, doorbell } = &*listener;
                let rings = doorbell.load();
                // A failed assertion is noted before its wave is let go to trap.
                hostcall.serve(&heap, || health.expect_assertion(), |error| health.fail(&error));
                let (unlike, asleep) = (HSA_SIGNAL_CONDITION_NE, HSA_WAIT_STATE_BLOCKED);
                let (api, second) = (&runtime.api, runtime.ticks_per_second);
                // SAFETY: the signal is alive.
                unsafe {
                    api.hsa_signal_wait_scacquire(doorbell.handle, unlike, rings, second, asleep)
                };
            }
        };
        sync::spawn(c"hipstate-host", listen).map_err(|cause| {
            error!(Runtime, "cannot start a thread for printf and malloc: {cause}")
        })?;
        Ok(listener)
    }
}
