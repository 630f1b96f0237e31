//! The software agent: loads the real code object into host memory, and hands it to `executor`.

mod image;
mod ipc;
mod limits;
mod memory;
pub(super) mod observer;
mod pages;
mod pins;
mod pool;
mod queue;
mod services;
mod virtual_memory;

use std::any::Any;
use std::mem::MaybeUninit;
use std::ptr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use amdgcn::Isa;
use bytes::Bytes;
use executor::Simd;

pub(crate) use self::limits::Limits;
use self::memory::{AddressSpace, DeviceMemory};
pub(crate) use self::observer::SoftObserver;
pub(crate) use self::pages::Pages;
use self::pool::Pool;
use super::amd::Heap;
use super::backend::Card;
use super::{
    AgentKind, Backend, Bindings, DeviceAddress, HostRange, Image, IpcHandle, LateTarget, Memory,
    Observer, Place, Priority, Properties, Queue, Usage, VirtualMemory, fill_host,
};
use crate::error::{Result, error};
use hipstate_format::Target;

const PREFERRED_PROCESSOR: &str = "gfx90a";

/// The instruction set of `target`, if the agent can execute it.
pub(super) fn isa(target: &Target) -> Result<Isa> {
    Isa::from_name(target.processor()).ok_or_else(|| {
        let supported = Isa::all().map(Isa::name).collect::<Vec<_>>().join(", ");
        error!(NoAgent, "the software agent cannot be a {target}; it can be {supported}")
    })
}

/// The target for a plain `soft`, given those of each library's code in order of precedence. It has
/// `xnack` on only where the code runs no other way.
pub(crate) fn best_target(mut carried: impl Iterator<Item = Vec<Target>>) -> Option<Target> {
    carried.find_map(|targets| best_for(&targets))
}

fn best_for(targets: &[Target]) -> Option<Target> {
    let mut best = None;
    for isa in Isa::all() {
        for xnack in [Some(true), None] {
            let agent = Target::new(isa.name(), None, xnack);
            if targets.iter().any(|it| agent.accepts(it).is_ok()) {
                let native = targets.iter().any(|it| it.processor() == isa.name());
                let rank =
                    (isa.name() == PREFERRED_PROCESSOR, native, isa, agent.xnack().is_none());
                if best.as_ref().is_none_or(|(best, _)| rank >= *best) {
                    best = Some((rank, agent));
                }
            }
        }
    }
    best.map(|(_, agent)| agent)
}

pub(crate) fn default_target() -> Target {
    Target::lenient(PREFERRED_PROCESSOR)
}

/// What the software agents of one program state share.
#[derive(Clone)]
pub(super) struct Platform {
    space: Arc<AddressSpace>,
    pool: Arc<Pool>,
    simd: Simd,
    observer: Option<Arc<dyn Observer>>,
    /// Of each agent.
    memory_size: usize,
    host: Arc<Usage>,
    agents: Arc<AtomicUsize>,
}

impl Platform {
    pub(super) fn new(limits: &Limits, observer: Option<Arc<dyn Observer>>) -> Self {
        let pool = Arc::new(Pool::new(limits.threads()));
        let host_size = host_memory_size();
        Self {
            space: Arc::default(),
            observer,
            pool,
            simd: limits.simd(),
            memory_size: limits.memory.unwrap_or(host_size),
            host: Usage::new(host_size),
            agents: Arc::default(),
        }
    }

    /// # Safety
    ///
    /// The host must be free to read the one range and to write the other.
    unsafe fn copy(&self, to: u64, from: u64, size: usize) -> Result<()> {
        let _copying = self.space.start_copy();
        // SAFETY: the caller's promise.
        unsafe { ptr::copy(from as *const u8, to as *mut u8, size) };
        self.observer().inspect(|it| it.written(to, Some(from), size));
        Ok(())
    }

    /// # Safety
    ///
    /// The host must be free to write the range.
    unsafe fn fill(&self, to: u64, pattern: [u8; 4], size: usize) -> Result<()> {
        let _copying = self.space.start_copy();
        // SAFETY: the caller's promise.
        unsafe { fill_host(to, pattern, size) };
        self.observer().inspect(|it| it.written(to, None, size));
        Ok(())
    }

    fn observer(&self) -> Option<&dyn SoftObserver> {
        self.observer.as_ref()?.inside()
    }

    fn properties(&self, target: Target, number: usize) -> Result<Properties> {
        let isa = isa(&target)?;
        Ok(Properties {
            kind: AgentKind::Soft,
            name: "hipstate software agent".into(),
            target,
            wave_size: isa.wave_size(),
            compute_units: self.pool.threads() as u32,
            waves_per_compute_unit: 2048 / isa.wave_size(),
            max_workgroup_size: 1024,
            shared_memory_size: isa.processor().workgroup_lds() as _,
            memory_size: self.memory_size,
            cooperative: true,
            card: card(number),
        })
    }

    /// With `late`, `target` is provisional.
    pub(super) fn agent(
        &self,
        target: Target,
        late: Option<LateTarget>,
    ) -> Result<Box<dyn Backend>> {
        self.observer().inspect(|it| it.added(&target));
        let number = self.agents.fetch_add(1, Ordering::Relaxed);
        let properties = self.properties(target, number)?;
        let (usage, host) = (Usage::new(self.memory_size), self.host.clone());
        let memory = Arc::new(DeviceMemory { number, usage, host, peers: Default::default() });
        let (space, device) = (self.space.clone(), memory.clone());
        let heap = Heap::new(move |size| space.allocate_sparse(&device, size));
        let shared =
            Arc::new(Shared { properties, settled: OnceLock::new(), memory, heap: Arc::new(heap) });
        Ok(Box::new(SoftAgent { platform: self.clone(), late, shared }))
    }
}

/// Programs divide by the clock rates, and tell devices apart by their addresses and UUIDs.
fn card(number: usize) -> Card {
    let (bus, uuid) = (number as u32 + 1, format!("{:016x}", (number + 1).reverse_bits()));
    Card {
        clock_mhz: 1000,
        memory_clock_mhz: 1000,
        pci_domain: bus >> 8,
        pci_location: (bus & 0xff) << 8,
        uuid: std::array::from_fn(|index| uuid.as_bytes()[index]),
        ..Card::default()
    }
}

fn host_memory_size() -> usize {
    let mut info = MaybeUninit::<libc::sysinfo>::zeroed();
    // SAFETY: the call fills the struct, and zeros are valid if it does not.
    let info = unsafe {
        libc::sysinfo(info.as_mut_ptr());
        info.assume_init()
    };
    info.totalram as usize * info.mem_unit as usize
}

struct SoftAgent {
    platform: Platform,
    late: Option<LateTarget>,
    shared: Arc<Shared>,
}

/// What an agent's queues need of it.
struct Shared {
    properties: Properties,
    /// In their place, once a provisional target is settled.
    settled: OnceLock<Option<Properties>>,
    memory: Arc<DeviceMemory>,
    heap: Arc<Heap>,
}

impl SoftAgent {
    fn target(&self) -> &Target {
        &self.settle().unwrap_or(&self.shared.properties).target
    }
}

impl Shared {
    fn properties(&self) -> &Properties {
        self.settled.get().and_then(Option::as_ref).unwrap_or(&self.properties)
    }
}

impl Backend for SoftAgent {
    fn settle(&self) -> Option<&Properties> {
        let settle =
            || self.platform.properties(self.late.as_ref()?(), self.shared.memory.number).ok();
        self.shared.settled.get_or_init(settle).as_ref()
    }

    fn properties(&self) -> &Properties {
        &self.shared.properties
    }

    fn usage(&self) -> &Usage {
        &self.shared.memory.usage
    }

    fn allocate(&self, size: usize, place: Place) -> Result<Memory> {
        self.platform.space.allocate_on(&self.shared.memory, size, place, self.platform.observer())
    }

    unsafe fn pin(&self, range: HostRange) -> Result<Memory> {
        // SAFETY: the same promise.
        Ok(unsafe { self.platform.space.pin(range, self.platform.observer()) })
    }

    fn reaches(&self, owner: &dyn Backend) -> bool {
        (owner as &dyn Any).is::<Self>()
    }

    fn share(&self, _: &[&Memory], peers: &[&dyn Backend]) -> Result<()> {
        let peers = peers.iter().filter_map(|peer| (*peer as &dyn Any).downcast_ref::<Self>());
        *self.shared.memory.peers.lock() = peers.map(|peer| peer.shared.memory.number).collect();
        Ok(())
    }

    /// As two cards on one PCIe switch have.
    fn link(&self, other: &dyn Backend) -> Result<(u32, u32)> {
        let link = self.reaches(other).then_some((2, 2));
        link.ok_or_else(|| error!(InvalidArgument, "the agents are of different kinds"))
    }

    fn virtual_memory(&self) -> Result<&dyn VirtualMemory> {
        Ok(self)
    }

    fn export(&self, memory: &Memory) -> Result<IpcHandle> {
        self.export_memory(memory)
    }

    fn import(&self, handle: &IpcHandle) -> Result<Memory> {
        self.import_memory(handle)
    }

    unsafe fn copy(&self, to: u64, from: u64, size: usize) -> Result<()> {
        // SAFETY: the same promise.
        unsafe { self.platform.copy(to, from, size) }
    }

    unsafe fn fill(&self, to: DeviceAddress, pattern: [u8; 4], size: usize) -> Result<()> {
        // SAFETY: the same promise.
        unsafe { self.platform.fill(to.get(), pattern, size) }
    }

    fn load(&self, code: Bytes, bindings: Bindings) -> Result<Arc<dyn Image>> {
        let Self { platform, shared, .. } = self;
        let (isa, sramecc) = (isa(self.target())?, self.target().sramecc());
        let image = image::SoftImage::load(platform, &shared.memory, isa, sramecc, code, bindings);
        Ok(Arc::new(image?))
    }

    fn queue(&self, _: Priority) -> Result<Arc<dyn Queue>> {
        Ok(Arc::new(queue::SoftQueue::new(self.platform.clone(), self.shared.clone(), usize::MAX)?))
    }

    /// A compute unit is a thread.
    fn masked_queue(&self, _: Priority, mask: &[u32]) -> Result<Arc<dyn Queue>> {
        let threads = mask.iter().map(|word| word.count_ones() as usize).sum();
        Ok(Arc::new(queue::SoftQueue::new(self.platform.clone(), self.shared.clone(), threads)?))
    }
}
