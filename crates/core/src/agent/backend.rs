//! What each kind of agent provides: memory, loaded code, and queues. Nothing here is particular
//! to a vendor.

use std::any::Any;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use processors::image;

use super::hidden::HiddenArguments;
use super::{AgentKind, Descriptors, DeviceAddress, Extent, IpcHandle, Span, Usage, VirtualMemory};
use crate::error::{Error, Result, error};
use hipstate_format::{KernelMetadata, Target};

/// One agent. Agents of one kind share an address space, and all of them reach pinned memory.
pub trait Backend: Any + Send + Sync {
    fn properties(&self) -> &Properties;

    /// For an agent whose target is open until something depends on it. The first call settles it.
    fn settle(&self) -> Option<&Properties> {
        None
    }

    /// What this process has taken of its memory.
    fn usage(&self) -> &Usage;

    /// How many bytes of its memory are free, counting other processes if the driver can.
    fn free_memory(&self) -> usize {
        self.usage().free()
    }

    /// The fault with which the driver has stopped all of the process's queues for good. Asking
    /// takes no lock.
    fn fault(&self) -> Option<Error> {
        None
    }

    /// Whether new queues work after a kernel's fault, unless `fault` says otherwise.
    fn survives_faults(&self) -> bool {
        true
    }

    /// Whether a trap stops only its own queue and those that wait for it.
    fn confines_traps(&self) -> bool {
        false
    }

    /// At least 256-byte aligned. `size` is not 0.
    fn allocate(&self, size: usize, place: Place) -> Result<Memory>;

    /// As `allocate`, for an agent that has several kinds of memory in a place.
    fn allocate_with(&self, size: usize, place: Place, _: MemoryOptions) -> Result<Memory> {
        self.allocate(size, place)
    }

    /// Lets kernels reach host memory, perhaps under another address.
    ///
    /// # Safety
    ///
    /// The range must stay mapped for as long as a kernel may touch it.
    unsafe fn pin(&self, range: HostRange) -> Result<Memory>;

    /// As `pin`, for an agent that can cache host memory in several ways.
    ///
    /// # Safety
    ///
    /// As for `pin`.
    unsafe fn pin_with(&self, range: HostRange, _: MemoryOptions) -> Result<Memory> {
        // SAFETY: the same promise.
        unsafe { self.pin(range) }
    }

    /// The allocation that holds `address`, if the vendor's own library made it on this agent.
    /// Dropping the result frees nothing.
    fn adopt(&self, _address: u64) -> Option<Memory> {
        None
    }

    /// Whether this agent's kernels can be given access to `owner`'s memory.
    fn reaches(&self, owner: &dyn Backend) -> bool;

    /// Makes `peers`, all of which reach this agent, the only others that may touch `memory`. An
    /// agent that grants access to all of its memory at once may do that, even if there is none.
    fn share(&self, memory: &[&Memory], peers: &[&dyn Backend]) -> Result<()>;

    /// The kind of link to another agent as HSA numbers them, and how many hops it has.
    fn link(&self, _other: &dyn Backend) -> Result<(u32, u32)> {
        Err(error!(Unsupported, "the {} agent does not describe its links", self.properties().kind))
    }

    fn virtual_memory(&self) -> Result<&dyn VirtualMemory> {
        Err(error!(Unsupported, "this {} agent has no virtual memory", self.properties().kind))
    }

    /// Names an allocation of its own to other processes, for as long as that is allocated.
    fn export(&self, _: &Memory) -> Result<IpcHandle> {
        Err(error!(Unsupported, "this {} agent cannot share memory", self.properties().kind))
    }

    /// The allocation that another process has exported.
    fn import(&self, _: &IpcHandle) -> Result<Memory> {
        Err(error!(Unsupported, "this {} agent cannot share memory", self.properties().kind))
    }

    /// Copies in no queue's order, and returns when that is done.
    ///
    /// # Safety
    ///
    /// Each range must be host memory, or memory of an agent of this kind.
    unsafe fn copy(&self, to: u64, from: u64, size: usize) -> Result<()>;

    /// Repeats `pattern` over `size` bytes in no queue's order, and returns when that is done.
    ///
    /// # Safety
    ///
    /// The range must be memory of an agent of this kind.
    unsafe fn fill(&self, to: DeviceAddress, pattern: [u8; 4], size: usize) -> Result<()>;

    /// Whether its queues take `transfer` as they do a kernel, with no help from the host.
    fn queues(&self, _transfer: &Transfer<'_>) -> bool {
        false
    }

    /// Loads and relocates a code object that suits this agent's target.
    fn load(&self, code: Bytes, bindings: Bindings) -> Result<Arc<dyn Image>>;

    /// What its texture unit is told of an image in memory that it reaches, and of a sampler.
    fn descriptors(&self, image: &image::Image, sampler: &image::Sampler) -> Result<Descriptors> {
        Ok(Descriptors::written(image, sampler))
    }

    /// What the vendor's runtime calls this agent.
    fn vendor_handle(&self) -> Option<u64> {
        None
    }

    /// Loads a code object into a caller's HSA executable, and freezes that. Nothing says when it is
    /// destroyed, so the code and the bindings are kept for good.
    ///
    /// # Safety
    ///
    /// `executable` must be an `hsa_executable_t`.
    unsafe fn load_into(&self, _executable: u64, _: Bytes, _: Bindings) -> Result<()> {
        let kind = self.properties().kind;
        Err(error!(Unsupported, "the {kind} agent has no HSA executables; use hipModuleLoadData"))
    }

    /// A queue for one stream. It may be shared with others, if the agent has few.
    fn queue(&self, priority: Priority) -> Result<Arc<dyn Queue>>;

    /// A queue of its own, whose kernels use only some compute units. The mask has a bit for each of
    /// those that `Properties` counts, and at least one is set.
    fn masked_queue(&self, _: Priority, _mask: &[u32]) -> Result<Arc<dyn Queue>> {
        Err(error!(
            Unsupported,
            "the {} agent has no masks of compute units",
            self.properties().kind
        ))
    }
}

/// A loaded code object. Dropping it unloads the code.
pub trait Image: Any + Send + Sync {
    /// Where a kernel's descriptor is.
    fn kernel(&self, symbol: &str) -> Result<DeviceAddress>;

    /// Corrects a kernel's metadata by what only loading it shows.
    fn complete(&self, _kernel: DeviceAddress, _: &mut KernelMetadata<'_>) -> Result<()> {
        Ok(())
    }

    /// How many workgroups of a size, with this much dynamic shared memory, one compute unit holds,
    /// if the vendor's runtime works that out.
    fn occupancy(&self, _kernel: DeviceAddress, _size: u32, _shared: usize) -> Option<u32> {
        None
    }

    /// Where a variable that the code object defines is.
    fn variable(&self, symbol: &str) -> Result<DeviceAddress>;

    /// Reads loaded code, or a descriptor, through the host's view of it.
    fn read(&self, address: DeviceAddress, size: usize) -> Result<Vec<u8>>;
}

/// Runs dispatches in order.
pub trait Queue: Send + Sync {
    /// Whether `dispatch` returns before the kernel has run. If not, it runs on the calling thread.
    fn is_asynchronous(&self) -> bool;

    /// Copies the arguments, and keeps the kernel's image alive until it has run.
    fn dispatch(&self, dispatch: &Dispatch<'_>) -> Result<()>;

    /// The same for many, as a graph has them, at less cost for each.
    fn dispatch_all(&self, dispatches: &mut dyn Iterator<Item = Dispatch<'_>>) -> Result<()> {
        for dispatch in dispatches {
            self.dispatch(&dispatch)?;
        }
        Ok(())
    }

    /// Puts a transfer that its agent [`queues`](Backend::queues) behind the dispatches so far.
    ///
    /// # Safety
    ///
    /// Each span must hold the extent until the transfer has run.
    unsafe fn transfer(&self, _: &Transfer<'_>) -> Result<()> {
        Err(error!(Unsupported, "the agent's queues take no copies or fills"))
    }

    /// Copies, and returns when that is done. The caller has waited for the dispatches so far.
    ///
    /// # Safety
    ///
    /// Each span must hold `extent`, in host memory or in that of an agent of this kind.
    unsafe fn copy(&self, to: Span, from: Span, extent: Extent) -> Result<()>;

    /// Repeats `pattern` along each row, and is otherwise as `copy`.
    ///
    /// # Safety
    ///
    /// The span must hold `extent`, in memory of an agent of this kind.
    unsafe fn fill(&self, to: Span, pattern: [u8; 4], extent: Extent) -> Result<()>;

    /// A fence behind everything so far, whose results the host sees once it is reached. Only a
    /// `timed` one is sure to be new.
    fn fence(&self, timed: bool) -> Result<Arc<dyn Fence>>;

    /// Makes later dispatches wait for `fence` without the host's help, or returns false.
    fn follow(&self, fence: &Arc<dyn Fence>) -> Result<bool>;

    /// Lets go of what finished dispatches held.
    fn reclaim(&self);

    /// Makes the running dispatch and all later ones fail, if the agent can stop a kernel.
    fn cancel(&self) {}
}

/// A point in a queue.
pub trait Fence: Any + Send + Sync {
    fn is_reached(&self) -> Result<bool>;

    fn wait(&self) -> Result<()>;

    /// When a timed fence was reached, on a clock that all queues of the agent share.
    fn time(&self) -> Result<Duration>;
}

/// What does not change about an agent.
#[derive(Clone)]
pub struct Properties {
    pub kind: AgentKind,
    pub name: String,
    pub target: Target,
    pub wave_size: u32,
    pub compute_units: u32,
    pub waves_per_compute_unit: u32,
    pub max_workgroup_size: u32,
    /// Bytes of shared memory that one workgroup may have.
    pub shared_memory_size: u32,
    pub memory_size: usize,
    /// Whether `Dispatch::cooperative` is honoured.
    pub cooperative: bool,
    pub card: Card,
}

/// Facts that programs display, or tell devices apart by.
#[derive(Clone, Default)]
pub struct Card {
    pub clock_mhz: u32,
    pub memory_clock_mhz: u32,
    pub memory_bus_bits: u32,
    pub l2_size: u32,
    pub pci_domain: u32,
    /// Bus, device and function, in 8, 5 and 3 bits.
    pub pci_location: u32,
    pub revision: u32,
    pub uuid: [u8; 16],
    pub integrated: bool,
    /// The PCI device ID.
    pub chip_id: u32,
    /// Its dies of compute units, if it says.
    pub xccs: Option<u32>,
    /// All its compute units, if a cooperative launch cannot use some.
    pub physical_compute_units: Option<u32>,
    /// The rate of a kernel's `wall_clock64`, if it says.
    pub wall_clock_khz: Option<u32>,
    /// The nearest CPU.
    pub numa_node: u32,
    /// Whether its link to the host carries no atomic operations.
    pub lacks_host_atomics: bool,
    /// Whether its own memory is coarse-grained whatever is asked for.
    pub lacks_fine_grained_memory: bool,
    /// Whether the host can map all of its memory.
    pub has_large_bar: bool,
    pub has_expert_scheduling: bool,
    /// The addresses of the registers that flush the host data path, for memory and for registers.
    pub hdp_registers: [usize; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Place {
    /// The agent's own memory.
    Device,
    /// Coherent host memory, which has one address for the host and for kernels.
    Host,
}

/// When the host and other agents see a kernel's writes, and it theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Coherence {
    /// Between kernels.
    Coarse,
    /// While it runs.
    Fine,
    /// The same, past all of the GPU's caches.
    Uncached,
}

/// Which kind of a place's memory is wanted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryOptions {
    /// Unless given, an agent's own memory is coarse-grained and the host's fine-grained.
    pub coherence: Option<Coherence>,
    /// In one piece physically.
    pub is_contiguous: bool,
    /// From the node that the thread's NUMA policy names, rather than the nearest.
    pub follows_numa_policy: bool,
    /// The registers of some other device.
    pub is_io: bool,
}

impl From<Coherence> for MemoryOptions {
    fn from(coherence: Coherence) -> Self {
        Self { coherence: Some(coherence), ..Self::default() }
    }
}

/// A copy or a fill in memory that one agent's kernels reach, by the addresses that they use.
pub struct Transfer<'a> {
    pub to: (Span, Place),
    pub from: Source<'a>,
    pub extent: Extent,
    /// Whether the host is going to wait for it at once.
    pub is_awaited: bool,
}

#[derive(Clone, Copy)]
pub enum Source<'a> {
    Memory(Span, Place),
    /// One row, which is read before the call returns.
    Bytes(&'a [u8]),
    /// Repeated along each row.
    Pattern([u8; 4]),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Priority {
    Low,
    #[default]
    Normal,
    High,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HostRange {
    pub address: usize,
    pub size: usize,
    pub writable: bool,
}

/// Memory that kernels can reach. Dropping it frees or unpins it at once.
pub struct Memory {
    pub address: DeviceAddress,
    pub size: usize,
    _owner: Box<dyn Send + Sync>,
}

impl Memory {
    pub(super) fn new(address: u64, size: usize, owner: impl Send + Sync + 'static) -> Self {
        Self { address: DeviceAddress(address), size, _owner: Box::new(owner) }
    }

    /// Counts it against `usage` for as long as it lives.
    #[cfg(any(feature = "cuda", feature = "hsa"))]
    pub(super) fn charged(self, usage: &Arc<Usage>) -> Result<Self> {
        Ok(Self::new(self.address.0, self.size, (usage.charge(self.size)?, self._owner)))
    }
}

/// The address of each global that a code object leaves undefined.
pub struct Bindings {
    pub globals: Vec<Binding>,
    /// The image holds on to it.
    pub owner: Option<Arc<dyn HostGlobals>>,
}

pub struct Binding {
    pub name: String,
    pub address: DeviceAddress,
    pub size: usize,
}

/// What keeps the host's variables pinned.
pub trait HostGlobals: Send + Sync {
    /// Unpins those whose library has been unloaded.
    fn check(&self);

    /// Gives what waits for the kernels that use them, for when a library of theirs is being closed.
    fn set_waiter(&self, wait: fn());
}

/// A kernel in an image.
pub struct LoadedKernel {
    pub image: Arc<dyn Image>,
    pub descriptor: DeviceAddress,
    pub metadata: KernelMetadata<'static>,
    #[cfg_attr(not(any(feature = "hsa", feature = "soft")), expect(dead_code))]
    pub(super) hidden: HiddenArguments,
}

impl LoadedKernel {
    pub(crate) fn new(
        image: Arc<dyn Image>,
        descriptor: DeviceAddress,
        metadata: KernelMetadata<'static>,
    ) -> Self {
        Self { image, descriptor, hidden: HiddenArguments::of(&metadata.layout), metadata }
    }
}

/// The most that one workgroup of a kernel may have on its agent.
#[derive(Clone, Copy)]
pub(crate) struct Room {
    pub work_items: u16,
    pub dynamic_shared_memory: u32,
}

/// How much of a kernel runs. It has been checked against the kernel's and the agent's limits.
#[derive(Clone, Copy, Debug, Default)]
pub struct Shape {
    /// In work-items.
    pub grid: [u32; 3],
    pub workgroup: [u16; 3],
    pub dynamic_shared_memory: u32,
    /// Bytes of stack for each work-item, if the kernel's own need is unknown.
    pub stack_size: u32,
    /// Whether workgroups may wait for each other at a grid-wide barrier.
    pub cooperative: bool,
    /// Where it learns of the other devices' grids that it cooperates with, or else 0.
    pub multi_grid: u64,
}

impl Shape {
    pub(crate) const ONE_WORK_ITEM: Self = Self {
        grid: [1; 3],
        workgroup: [1; 3],
        dynamic_shared_memory: 0,
        stack_size: super::DEFAULT_STACK_SIZE,
        cooperative: false,
        multi_grid: 0,
    };

    pub(crate) fn workgroups(&self) -> u64 {
        let along = |axis: usize| self.grid[axis].div_ceil(self.workgroup[axis].into());
        (0..3).map(along).fold(1, |count, along| count.saturating_mul(along.into()))
    }
}

pub struct Dispatch<'a> {
    pub kernel: &'a LoadedKernel,
    pub shape: Shape,
    /// The explicit arguments at their offsets, as long as the layout's explicit size.
    pub arguments: &'a [u8],
}
