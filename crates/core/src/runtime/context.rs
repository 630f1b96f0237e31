//! What the threads of a HIP program share: a program state, its devices and their memory. The
//! rules of allocating, freeing, peers and resets are here.

use std::sync::atomic::{AtomicBool, AtomicUsize};
use std::sync::{Arc, MutexGuard, OnceLock, Weak};

use super::busy;
use super::device::{Device, Peers};
use super::ending::Failures;
use super::graph::capture::Captures;
use super::memory::{AddressSpace, Backing, Kind, Location, Owner, still_registered};
use super::pool::Pool;
use crate::agent::{Agent, Coherence, HostRange, Memory, MemoryOptions, Observer, Place, Refusal};
use crate::error::{ErrorKind, Result};
use crate::process::{self, Access};
use crate::state::{Executable, Global, ProgramState};
use crate::sync::Lock;

/// What each call that frees takes. AMD's HIP frees any of them through any of its calls.
pub(super) const ALLOCATED: [Kind; 3] = [Kind::Device, Kind::Host, Kind::Managed];

pub struct Context {
    pub state: ProgramState,
    pub(super) failures: Failures,
    devices: OnceLock<Vec<Device>>,
    pub(super) memory: AddressSpace,
    pub(super) pending_frees: Arc<AtomicUsize>,
    /// The pools that have ever kept a reserve, and whether there is one.
    pub(super) pools: Lock<Vec<Weak<Pool>>>,
    pub(super) has_reserves: AtomicBool,
    pub(super) captures: Captures,
}

/// How an attempt to register host memory ended.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Registration {
    New,
    /// It lies in a range that is registered already.
    Repeated,
    Overlapping,
    NotMapped,
}

impl Context {
    pub fn new(state: ProgramState) -> Self {
        let (failures, devices, memory, pending_frees, pools, has_reserves, captures) =
            Default::default();
        Self { state, failures, devices, memory, pending_frees, pools, has_reserves, captures }
    }

    /// The first call starts the agents.
    pub fn start(&self) -> Result<&[Device]> {
        Failures::check_settings()?;
        let agents = self.state.agents()?;
        Ok(self.devices.get_or_init(|| agents.iter().map(Device::new).collect()))
    }

    /// There are none before `start`.
    #[inline]
    pub fn devices(&self) -> &[Device] {
        self.devices.get().map_or(&[], Vec::as_slice)
    }

    /// What watches all of its agents.
    #[inline]
    pub fn observer(&self) -> Option<&dyn Observer> {
        self.devices().first()?.agent.observer()
    }

    /// The device of one of its agents.
    pub fn device_of(&self, agent: &Agent) -> &Device {
        &self.devices()[agent.index()]
    }

    /// Also finds what the vendor's own library has allocated, as `cudaMalloc` does.
    pub fn locate(&self, address: u64) -> Option<Location> {
        let adopt = |Device { agent, .. }: &Device| {
            let backing = Backing::owning(Kind::Device, agent, agent.backend().adopt(address)?);
            let offset = (address - backing.device) as usize;
            Some(Location { backing: backing.into(), offset, access: Access::Write })
        };
        self.memory.find(address).or_else(|| self.devices().iter().find_map(adopt))
    }

    /// `size` is not 0, and `flags` are only read back.
    pub fn allocate(&self, device: &Device, kind: Kind, size: usize, flags: u32) -> Result<u64> {
        self.allocate_as(device, kind, size, MemoryOptions::default(), flags)
    }

    /// The same for another kind of memory than the usual one.
    pub fn allocate_as(
        &self,
        device: &Device,
        kind: Kind,
        size: usize,
        options: MemoryOptions,
        flags: u32,
    ) -> Result<u64> {
        let place = if kind == Kind::Device { Place::Device } else { Place::Host };
        let (memory, _sharing) = self.take_memory(device, size, place, options)?;
        self.map(Backing { flags, ..Backing::owning(kind, &device.agent, memory) })
    }

    /// The guard is to be held until the memory is listed, so that a peer that is enabled meanwhile
    /// finds it.
    pub(super) fn take_memory<'a>(
        &self,
        device: &'a Device,
        size: usize,
        place: Place,
        options: MemoryOptions,
    ) -> Result<(Memory, MutexGuard<'a, Peers>)> {
        let allocate = || device.agent.backend().allocate_with(size, place, options);
        let memory = allocate().or_else(|error| {
            let may_help = error.kind() == ErrorKind::OutOfMemory && self.empty_reserves();
            if may_help { allocate() } else { Err(error) }
        })?;
        self.note_coherence(memory.address.get(), options.coherence);
        let peers = device.peers.lock();
        let backends: Vec<_> = peers.all().map(Agent::backend).collect();
        if place == Place::Device && !backends.is_empty() {
            device.agent.backend().share(&[&memory], &backends)?;
        }
        Ok((memory, peers))
    }

    /// Tells the observer what the program has asked for.
    pub fn note_coherence(&self, address: u64, coherence: Option<Coherence>) {
        self.observer().zip(coherence).inspect(|(it, kind)| it.coherence_set(address, *kind));
    }

    pub(super) fn map(&self, backing: Backing) -> Result<u64> {
        let address = backing.device;
        let is_new = self.memory.insert(backing, Access::Write);
        is_new.then_some(address).ok_or_else(|| still_registered(address))
    }

    /// Waits for all work that may use an allocation, and frees it. False if none starts there.
    pub fn free(&self, address: u64) -> Result<bool> {
        if let Some(memory) = self.graph_memory_at(address) {
            self.await_users(self.device_of(&memory.pool.agent), Kind::Device)?;
            return Ok(memory.set_allocated(false) || self.refuse_to_free(address));
        }
        Ok(self.release(address, &ALLOCATED)? || self.refuse_to_free(address))
    }

    /// The same for registered memory.
    pub fn unregister(&self, address: u64) -> Result<bool> {
        self.release(address, &[Kind::Registered])
    }

    pub(super) fn refuse_to_free(&self, address: u64) -> bool {
        self.observer().inspect(|it| it.refused(Refusal::Free(address)));
        false
    }

    pub(super) fn starting_at(&self, address: u64, kinds: &[Kind]) -> Option<Arc<Backing>> {
        let Location { backing, offset, .. } = self.memory.find(address)?;
        (offset == 0 && kinds.contains(&backing.kind) && backing.memory().is_some())
            .then_some(backing)
    }

    fn release(&self, address: u64, kinds: &[Kind]) -> Result<bool> {
        let Some(backing) = self.starting_at(address, kinds) else { return Ok(false) };
        self.await_users(self.device_of(&backing.agent), backing.kind)?;
        Ok(self.unmap(&backing))
    }

    /// Waits for the devices that may use a kind of `owner`'s memory.
    fn await_users(&self, owner: &Device, kind: Kind) -> Result<()> {
        let peers: Vec<_> = owner.peers.lock().all().cloned().collect();
        let is_user = |it: &&Device| kind != Kind::Device || peers.contains(&it.agent);
        // Another device's fault is for its own calls to return.
        self.devices().iter().filter(is_user).for_each(|user| _ = user.wait());
        let waited = owner.wait();
        owner.fault.poll().and(waited)
    }

    pub(super) fn unmap(&self, backing: &Arc<Backing>) -> bool {
        let was_mapped = self.memory.remove(backing);
        if let Some(pool) = backing.pool.as_ref().filter(|_| was_mapped) {
            let taken = backing.memory().map_or(0, |it| it.size);
            pool.count(-(backing.size as i64), -(taken as i64));
        }
        was_mapped
    }

    /// Lets kernels and copies reach host memory, with the rights that the host has to it.
    ///
    /// # Safety
    ///
    /// Kernels will read and write the range, which must stay mapped while they may.
    pub unsafe fn register(
        &self,
        device: &Device,
        address: usize,
        size: usize,
        options: MemoryOptions,
        flags: u32,
    ) -> Result<Registration> {
        let allows = |access: &Access| process::allows(address, size, *access);
        let Some(access) = [Access::Write, Access::Read].into_iter().find(allows) else {
            return Ok(Registration::NotMapped);
        };
        if let Some(known) = self.locate(address as u64) {
            let is_repeated = known.backing.kind == Kind::Registered && size <= known.rest();
            return Ok(if is_repeated {
                Registration::Repeated
            } else {
                Registration::Overlapping
            });
        }
        let range = HostRange { address, size, writable: access == Access::Write };
        // SAFETY: the same promise.
        let memory = unsafe { device.agent.backend().pin_with(range, options) }?;
        self.note_coherence(memory.address.get(), options.coherence.or(Some(Coherence::Fine)));
        let mut backing = Backing::owning(Kind::Registered, &device.agent, memory);
        (backing.host, backing.flags) = (Some(address as u64), flags);
        let is_new = self.memory.insert(backing, access);
        Ok(if is_new { Registration::New } else { Registration::Overlapping })
    }

    /// Finds a variable, and makes its address known for as long as its code is loaded.
    pub fn variable(&self, executable: &Executable, name: &str) -> Result<Global> {
        let global @ Global { address, size } = executable.global(name)?;
        if size > 0 && self.memory.find(address.get()).is_none() {
            let kind = if executable.is_managed(global) { Kind::Managed } else { Kind::Symbol };
            let owner = Owner::Other(executable.watch());
            let backing = Backing::new(kind, executable.agent(), address.get(), size, owner);
            self.memory.insert(backing, Access::Write);
        }
        Ok(global)
    }

    /// Gives a registered bundle's `__managed__` variable its memory, and returns the address.
    pub fn share_variable(&self, bundle: usize, name: String, initial: &[u8]) -> Result<u64> {
        let agent = &self.start()?[0].agent;
        let memory = Arc::new(agent.backend().allocate(initial.len().max(1), Place::Host)?);
        let address = memory.address.get();
        // SAFETY: the memory is new, large enough, and the host's.
        unsafe { std::ptr::copy_nonoverlapping(initial.as_ptr(), address as _, initial.len()) };
        self.state.register_managed(bundle, name, memory.clone())?;
        let owner = Owner::Other(Arc::downgrade(&memory) as _);
        self.map(Backing::new(Kind::Managed, agent, address, memory.size, owner))
    }

    /// Lets go of a registered bundle, after the kernels that may need its library.
    pub fn unregister_bundle(&self, bundle: usize) {
        self.state.unregister_bundle(bundle, busy::wait_for_all);
    }

    /// Lets `user`, which reaches `owner`, touch its memory or no longer. False if nothing changes.
    pub fn set_peer_access(&self, user: &Device, owner: &Device, is_on: bool) -> Result<bool> {
        if !is_on {
            // The kernels in flight were launched with access.
            user.wait()?;
        }
        let mut peers = owner.peers.lock();
        if peers.enabled.contains(&user.agent) == is_on {
            return Ok(false);
        }
        peers.enabled.retain(|peer| *peer != user.agent);
        peers.enabled.extend(is_on.then(|| user.agent.clone()));
        self.share_all(owner, &peers).map(|()| true)
    }

    /// Makes `peers` the only others that may touch any of `owner`'s memory.
    pub(super) fn share_all(&self, owner: &Device, peers: &Peers) -> Result<()> {
        let (backings, spares) = (self.memory.owned_by(&owner.agent), self.spares(owner));
        let own = backings.iter().filter(|it| it.kind == Kind::Device).filter_map(|it| it.memory());
        let of_graphs = owner.graph_memory();
        let all = own.chain(&spares).map(|it| &**it).chain(of_graphs.iter().map(|it| &it.memory));
        let backends: Vec<_> = peers.all().map(Agent::backend).collect();
        owner.agent.backend().share(&all.collect::<Vec<_>>(), &backends)
    }

    /// Waits for the device, frees its memory, and gets over a fault. Loaded code stays.
    pub fn reset(&self, device: &Device) -> Result<()> {
        device.synchronize().unwrap_or_else(|error| self.report_unheard(error));
        self.memory.owned_by(&device.agent).iter().for_each(|backing| _ = self.unmap(backing));
        device.graph_memory().iter().for_each(|memory| _ = memory.set_allocated(false));
        self.empty_reserves();
        device.recover()
    }
}
