//! Agents: the things that run kernels. Each kind implements [`Backend`], and nothing above this
//! module knows which one it is talking to.

#[cfg(not(all(feature = "cuda", feature = "hsa", feature = "soft")))]
mod absent;
#[cfg(any(feature = "hsa", feature = "soft"))]
mod amd;
mod backend;
#[cfg(feature = "check")]
mod checks;
mod choice;
#[cfg(feature = "cuda")]
mod cuda;
mod extent;
mod hidden;
#[cfg(feature = "hsa")]
mod hsa;
mod observer;
mod sharing;
#[cfg(feature = "soft")]
mod soft;
mod texture;
mod usage;
mod visible;

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, OnceLock};

#[cfg(not(feature = "cuda"))]
use absent::cuda;
#[cfg(not(feature = "hsa"))]
use absent::hsa;
#[cfg(not(feature = "soft"))]
use absent::soft;
pub(crate) use backend::Room;
pub use backend::{
    Backend, Binding, Bindings, Coherence, Dispatch, Fence, HostGlobals, HostRange, Image,
    LoadedKernel, Memory, MemoryOptions, Place, Priority, Properties, Queue, Shape, Source,
    Transfer,
};
pub(crate) use choice::{Choice, LateTarget, Suited};
pub use extent::{Extent, Span, fill_host};
pub use observer::{Awaited, KernelRun, Observer, Refusal, Touched, Work, now, queue_number};
pub use sharing::{IpcHandle, Mapped, Physical, VirtualMemory};
pub(crate) use soft::{Limits, best_target, default_target};
pub use texture::Descriptors;
use usage::Usage;

use hipstate_format::Target;

/// An address as kernels see it. The host cannot dereference it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[repr(transparent)]
pub struct DeviceAddress(u64);

impl DeviceAddress {
    /// Takes a number for an address.
    pub const fn new(address: u64) -> Self {
        Self(address)
    }

    /// The address as a number.
    pub const fn get(self) -> u64 {
        self.0
    }

    /// The address `bytes` further on.
    #[must_use]
    pub const fn byte_add(self, bytes: usize) -> Self {
        Self(self.0.wrapping_add(bytes as u64))
    }
}

// SAFETY: it is a `u64`.
unsafe impl bytemuck::Zeroable for DeviceAddress {}
// SAFETY: likewise.
unsafe impl bytemuck::Pod for DeviceAddress {}

impl fmt::Debug for DeviceAddress {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "DeviceAddress({:#x})", self.0)
    }
}

/// What is behind an agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum AgentKind {
    /// An AMD GPU, through AMD's HSA runtime.
    Hsa,
    /// The CPU, executing AMDGPU machine code.
    Soft,
    /// An NVIDIA GPU, through NVIDIA's driver.
    Cuda,
}

impl fmt::Display for AgentKind {
    /// The word that selects it in a list of agents.
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Hsa => "hsa",
            Self::Soft => "soft",
            Self::Cuda => "cuda",
        })
    }
}

/// A GPU, or the software that stands in for one. Clones refer to the same agent.
#[derive(Clone)]
pub struct Agent(Arc<Shared>);

struct Shared {
    index: usize,
    backend: Box<dyn Backend>,
    /// A copy, so that a launch need not ask the backend. Its target may be provisional.
    properties: Properties,
    settled: OnceLock<Properties>,
    stack_size: AtomicU32,
    observer: Option<Arc<dyn Observer>>,
}

/// Bytes of stack for each work-item of a kernel whose need is unknown, as in AMD's HIP.
const DEFAULT_STACK_SIZE: u32 = 1024;

/// Why a kernel that calls the host cannot run on some machines.
pub(crate) const NEEDS_HOST_ATOMICS: &str = "its printf, assert or malloc needs atomic operations over \
    PCIe, which the GPU's slot lacks (see -mprintf-kind=buffered and -DNDEBUG)";

impl Agent {
    fn new(index: usize, backend: Box<dyn Backend>, observer: Option<Arc<dyn Observer>>) -> Self {
        let (properties, stack_size) = (backend.properties().clone(), DEFAULT_STACK_SIZE.into());
        Self(Arc::new(Shared {
            index,
            backend,
            properties,
            settled: OnceLock::new(),
            stack_size,
            observer,
        }))
    }

    /// Its place in the program state's list, which is also its HIP device number.
    pub fn index(&self) -> usize {
        self.0.index
    }

    /// What is behind it.
    pub fn kind(&self) -> AgentKind {
        self.0.properties.kind
    }

    /// The product's name.
    pub fn name(&self) -> &str {
        &self.0.properties.name
    }

    /// What code must be built for to run on it.
    pub fn target(&self) -> &Target {
        &self.properties().target
    }

    /// The lanes in a wave, unless a kernel was built for another number.
    pub fn wave_size(&self) -> u32 {
        self.properties().wave_size
    }

    /// Its compute units or, on RDNA, its workgroup processors, as HIP counts them. The software
    /// agent has one for each thread.
    pub fn compute_units(&self) -> u32 {
        self.0.properties.compute_units
    }

    /// Its memory in bytes.
    pub fn memory_size(&self) -> usize {
        self.0.properties.memory_size
    }

    /// Tells it from the agents of every program state.
    pub(crate) fn id(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    #[doc(hidden)]
    #[inline]
    pub fn properties(&self) -> &Properties {
        self.0.settled.get_or_init(|| self.backend().settle().unwrap_or(&self.0.properties).clone())
    }

    #[doc(hidden)]
    pub fn backend(&self) -> &dyn Backend {
        &*self.0.backend
    }

    #[inline]
    pub(crate) fn observer(&self) -> Option<&dyn Observer> {
        self.0.observer.as_deref()
    }

    /// Does `work` on this thread, and tells an observer that wants times.
    #[inline]
    pub(crate) fn timed<T>(&self, work: Work<'_>, perform: impl FnOnce() -> T) -> T {
        let Some(observer) = self.observer().filter(|it| it.wants_times()) else {
            return perform();
        };
        let (start, result, end) = (now(), perform(), now());
        observer.performed(work, [start, end]);
        result
    }

    #[inline]
    #[doc(hidden)]
    pub fn stack_size(&self) -> u32 {
        self.0.stack_size.load(Ordering::Relaxed)
    }

    #[doc(hidden)]
    pub fn set_stack_size(&self, bytes: u32) {
        self.0.stack_size.store(bytes, Ordering::Relaxed);
    }
}

impl PartialEq for Agent {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Agent {}

impl fmt::Debug for Agent {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Agent({}, {}:{})", self.index(), self.kind(), self.target())
    }
}
