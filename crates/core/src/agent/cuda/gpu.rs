//! One GPU: what the driver says of it, and its primary context.

use std::ffi::{CStr, c_int};
use std::sync::OnceLock;

use super::driver::{call, output};
use super::event::Clock;
use super::sys::DeviceAttribute::*;
use super::sys::{self, Api, Context};
use crate::agent::backend::Card;
use crate::agent::{AgentKind, DEFAULT_STACK_SIZE, Properties};
use crate::error::Result;
use crate::sync::Lock;
use hipstate_format::Target;

pub(super) struct Gpu {
    pub(super) api: &'static Api,
    pub(super) ordinal: c_int,
    pub(super) device: c_int,
    pub(super) properties: Properties,
    pub(super) clock: Clock,
    /// Making one takes a fifth of a second and much of the GPU's memory, so it waits for a use.
    context: OnceLock<Context>,
    stack_size: Lock<u32>,
}

/// While it lives, the GPU's context is the thread's current one.
pub(super) struct Entered {
    api: &'static Api,
    previous: Option<Context>,
}

impl Gpu {
    pub(super) fn new(api: &'static Api, ordinal: c_int) -> Result<Self> {
        let mut name = [0; 256];
        // SAFETY: each output has the type and the length that the call is told of.
        let (device, memory_size, uuid) = unsafe {
            let device = output!(api, cuDeviceGet(ordinal))?;
            call!(api, cuDeviceGetName(name.as_mut_ptr(), name.len() as c_int, device))?;
            let memory_size = output!(api, cuDeviceTotalMem_v2(device))?;
            (device, memory_size, output!(api, cuDeviceGetUuid(device))?)
        };
        let needed = |attribute| {
            // SAFETY: every attribute is an `int`.
            unsafe { output!(api, cuDeviceGetAttribute(attribute, device)) }.map(i32::cast_unsigned)
        };
        let shown = |attribute| needed(attribute).unwrap_or(0);
        let card = Card {
            clock_mhz: shown(ClockRate) / 1000,
            memory_clock_mhz: shown(MemoryClockRate) / 1000,
            memory_bus_bits: shown(GlobalMemoryBusWidth),
            l2_size: shown(L2CacheSize),
            pci_domain: shown(PciDomainId),
            pci_location: shown(PciBusId) << 8 | shown(PciDeviceId) << 3,
            uuid,
            integrated: shown(Integrated) != 0,
            ..Card::default()
        };
        let (major, minor) = (needed(ComputeCapabilityMajor)?, needed(ComputeCapabilityMinor)?);
        let wave_size = needed(WarpSize)?.max(1);
        let properties = Properties {
            kind: AgentKind::Cuda,
            name: CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into(),
            target: Target::new(&format!("sm_{major}{minor}"), None, None),
            wave_size,
            compute_units: needed(MultiprocessorCount)?,
            waves_per_compute_unit: needed(MaxThreadsPerMultiprocessor)? / wave_size,
            max_workgroup_size: needed(MaxThreadsPerBlock)?,
            shared_memory_size: needed(MaxSharedMemoryPerBlockOptin)?,
            memory_size,
            cooperative: shown(CooperativeLaunch) != 0,
            card,
        };
        let (clock, context) = Default::default();
        let stack_size = Lock::new(DEFAULT_STACK_SIZE);
        Ok(Self { api, ordinal, device, properties, clock, context, stack_size })
    }

    /// The one that the CUDA runtime uses too. It is never released, so a race to retain it is
    /// harmless.
    #[inline]
    pub(super) fn context(&self) -> Result<Context> {
        if let Some(&context) = self.context.get() {
            return Ok(context);
        }
        // SAFETY: the device is the driver's own.
        let context = unsafe { output!(self.api, cuDevicePrimaryCtxRetain(self.device))? };
        Ok(*self.context.get_or_init(|| context))
    }

    /// The CUDA runtime takes the current context for the thread's choice of device, so it is put
    /// back afterwards. Having none means the first GPU, which may therefore stay.
    #[inline(always)]
    pub(super) fn enter(&self) -> Result<Entered> {
        let (api, own) = (self.api, self.context()?);
        // SAFETY: the context is retained.
        unsafe {
            let current = output!(api, cuCtxGetCurrent())?;
            if current == own {
                return Ok(Entered { api, previous: None });
            }
            call!(api, cuCtxSetCurrent(own))?;
            let may_stay = current == Context::default() && self.ordinal == 0;
            Ok(Entered { api, previous: (!may_stay).then_some(current) })
        }
    }

    /// Frees something. That fails only once the process is ending or the context is lost, and
    /// then it is gone anyway.
    pub(super) fn release(&self, free: impl FnOnce(&Api) -> sys::Status) {
        if let Ok(_entered) = self.enter() {
            free(self.api);
        }
    }

    /// Gives each thread at least this much stack. The context must be current.
    #[cold]
    pub(super) fn reserve_stack(&self, bytes: u32) -> Result<()> {
        let mut reserved = self.stack_size.lock();
        if bytes > *reserved {
            // SAFETY: it takes only numbers.
            unsafe { call!(self.api, cuCtxSetLimit(sys::LIMIT_STACK_SIZE, bytes as usize))? };
            *reserved = bytes;
        }
        Ok(())
    }
}

impl Drop for Entered {
    #[inline]
    fn drop(&mut self) {
        if let Some(previous) = self.previous {
            // SAFETY: it was current a moment ago.
            unsafe { (self.api.cuCtxSetCurrent)(previous) };
        }
    }
}
