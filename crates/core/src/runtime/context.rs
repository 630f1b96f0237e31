//! What the threads of a HIP program share: a program state, its devices and their memory. The
//! rules of allocating, freeing, peers and resets are here.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, OnceLock};

use super::busy;
use super::command::Command;
use super::device::Device;
use super::ending::Failures;
use super::memory::{AddressSpace, Backing, Kind, Location, Owner, PendingFree};
use super::pool::Pool;
use super::stream::Stream;
use crate::agent::{Agent, Coherence, HostRange, MemoryOptions, Observer, Place, Refusal};
use crate::error::{ErrorKind, Result, error};
use crate::process::{self, Access};
use crate::state::{Executable, Global, ProgramState};

/// What each call that frees takes. AMD's HIP frees any of them through any of its calls.
const ALLOCATED: [Kind; 3] = [Kind::Device, Kind::Host, Kind::Managed];

pub struct Context {
    pub state: ProgramState,
    pub(super) failures: Failures,
    devices: OnceLock<Vec<Device>>,
    memory: AddressSpace,
    pending_frees: Arc<AtomicUsize>,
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
        let (failures, devices, memory, pending_frees) = Default::default();
        Self { state, failures, devices, memory, pending_frees }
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
        self.allocate_with(device, kind, size, options, |backing| backing.flags = flags)
    }

    fn allocate_with(
        &self,
        device: &Device,
        kind: Kind,
        size: usize,
        options: MemoryOptions,
        label: impl FnOnce(&mut Backing),
    ) -> Result<u64> {
        let place = if kind == Kind::Device { Place::Device } else { Place::Host };
        let memory = device.agent.backend().allocate_with(size, place, options)?;
        self.note_coherence(memory.address.get(), options.coherence);
        // Held so that a peer that is enabled meanwhile finds the allocation mapped.
        let peers = device.peers.lock();
        if kind == Kind::Device && !peers.is_empty() {
            let peers: Vec<_> = peers.iter().map(Agent::backend).collect();
            device.agent.backend().share(&[&memory], &peers)?;
        }
        let mut backing = Backing::owning(kind, &device.agent, memory);
        label(&mut backing);
        self.map(backing)
    }

    /// Tells the observer what the program has asked for.
    pub fn note_coherence(&self, address: u64, coherence: Option<Coherence>) {
        self.observer().zip(coherence).inspect(|(it, kind)| it.coherence_set(address, *kind));
    }

    fn map(&self, backing: Backing) -> Result<u64> {
        let address = backing.device;
        self.memory.insert(backing, Access::Write).then_some(address).ok_or_else(|| {
            error!(Runtime, "{address:#x} is still registered, though the program has released it")
        })
    }

    /// Memory is taken at once. A card's pool would hand out again what has been freed in a stream's
    /// order. Here that is taken until its stream gets there, so running out means waiting for it.
    pub fn allocate_in(&self, stream: &Stream, pool: &Arc<Pool>, size: usize) -> Result<u64> {
        let device = self.device_of(&pool.agent);
        let take = || {
            let label = |it: &mut Backing| it.pool = Some(pool.clone());
            let taken = self.allocate_with(device, Kind::Device, size, Default::default(), label);
            taken.inspect(|_| pool.count(size as i64))
        };
        for wait in [&|| stream.await_turn(), &|| device.wait()] as [&dyn Fn() -> Result<()>; 2] {
            let is_freeing = self.pending_frees.load(Ordering::Acquire) > 0;
            match take() {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && is_freeing => wait()?,
                outcome => return outcome,
            }
        }
        take()
    }

    /// Waits for all work that may use an allocation, and frees it. False if none starts there.
    pub fn free(&self, address: u64) -> Result<bool> {
        Ok(self.release(address, &ALLOCATED)? || self.refuse_to_free(address))
    }

    /// The same for registered memory.
    pub fn unregister(&self, address: u64) -> Result<bool> {
        self.release(address, &[Kind::Registered])
    }

    /// Frees an allocation when `stream` gets there. False if none starts at `address`.
    pub fn free_in(&self, stream: &Stream, address: u64) -> Result<bool> {
        let Some(backing) = self.starting_at(address, &ALLOCATED).filter(|it| self.unmap(it))
        else {
            return Ok(self.refuse_to_free(address));
        };
        if !stream.is_clear() || self.observer().is_some_and(Observer::wants_order) {
            stream.submit(Command::Free(PendingFree::new(backing, &self.pending_frees).into()))?;
        }
        Ok(true)
    }

    fn refuse_to_free(&self, address: u64) -> bool {
        self.observer().inspect(|it| it.refused(Refusal::Free(address)));
        false
    }

    fn starting_at(&self, address: u64, kinds: &[Kind]) -> Option<Arc<Backing>> {
        let Location { backing, offset, .. } = self.memory.find(address)?;
        (offset == 0 && kinds.contains(&backing.kind) && backing.memory().is_some())
            .then_some(backing)
    }

    fn release(&self, address: u64, kinds: &[Kind]) -> Result<bool> {
        let Some(backing) = self.starting_at(address, kinds) else { return Ok(false) };
        let owner = self.device_of(&backing.agent);
        let peers = owner.peers.lock().clone();
        let is_user = |it: &&Device| backing.kind != Kind::Device || peers.contains(&it.agent);
        // Another device's fault is for its own calls to return.
        self.devices().iter().filter(is_user).for_each(|user| _ = user.wait());
        let waited = owner.wait();
        owner.fault.poll().and(waited)?;
        Ok(self.unmap(&backing))
    }

    fn unmap(&self, backing: &Arc<Backing>) -> bool {
        let was_mapped = self.memory.remove(backing);
        if let Some(pool) = backing.pool.as_ref().filter(|_| was_mapped) {
            pool.count(-(backing.size as i64));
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
        self.note_coherence(memory.address.get(), options.coherence);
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
            let owner = Owner::Code(executable.watch());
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
        let owner = Owner::Code(Arc::downgrade(&memory) as _);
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
        if peers.contains(&user.agent) == is_on {
            return Ok(false);
        }
        peers.retain(|peer| *peer != user.agent);
        peers.extend(is_on.then(|| user.agent.clone()));
        let backings = self.memory.owned_by(&owner.agent);
        let own = backings.iter().filter(|it| it.kind == Kind::Device).filter_map(|it| it.memory());
        let backends: Vec<_> = peers.iter().map(Agent::backend).collect();
        owner.agent.backend().share(&own.collect::<Vec<_>>(), &backends).map(|()| true)
    }

    /// Waits for the device, frees its memory, and gets over a fault. Loaded code stays.
    pub fn reset(&self, device: &Device) -> Result<()> {
        device.synchronize().unwrap_or_else(|error| self.report_unheard(error));
        self.memory.owned_by(&device.agent).iter().for_each(|backing| _ = self.unmap(backing));
        device.recover()
    }
}
