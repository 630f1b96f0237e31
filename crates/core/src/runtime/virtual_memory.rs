//! Reservations, backings and mappings that the program makes one by one.

use std::any::Any;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::{Arc, OnceLock};

use super::context::Context;
use super::device::Device;
use super::memory::{Backing, Kind, Location, Owner};
use crate::agent::{Agent, Mapped, Physical, Place};
use crate::error::{Error, Result, error};
use crate::process::Access;
use crate::sync::Lock;

/// Storage that has no address until it is mapped.
pub struct Allocation {
    pub agent: Agent,
    physical: Arc<dyn Physical>,
    /// What the program knows it by.
    pub label: OnceLock<Box<dyn Any + Send + Sync>>,
}

/// An allocation at an address.
pub(super) struct View {
    allocation: Arc<Allocation>,
    mapped: Box<dyn Mapped>,
    grants: Lock<Vec<(Agent, Access)>>,
}

impl Allocation {
    pub fn create(agent: &Agent, size: usize, place: Place, is_shareable: bool) -> Result<Self> {
        let memory = agent.backend().virtual_memory()?;
        check_multiple(size, memory.granularity())?;
        let physical = memory.create(size, place, is_shareable)?;
        Ok(Self { agent: agent.clone(), physical, label: OnceLock::new() })
    }

    pub fn import(agent: &Agent, file: BorrowedFd<'_>) -> Result<Self> {
        let physical = agent.backend().virtual_memory()?.import(file)?;
        Ok(Self { agent: agent.clone(), physical, label: OnceLock::new() })
    }

    pub fn export(&self) -> Result<OwnedFd> {
        self.physical.export()
    }
}

impl View {
    fn access_of(&self, agent: &Agent) -> Option<Access> {
        self.grants.lock().iter().find(|(other, _)| other == agent).map(|(_, access)| *access)
    }
}

fn check_multiple(number: usize, granularity: usize) -> Result<()> {
    if number == 0 || !number.is_multiple_of(granularity) {
        return Err(error!(InvalidArgument, "{number:#x} is no multiple of {granularity:#x}"));
    }
    Ok(())
}

fn not_mapped(address: u64) -> Error {
    error!(InvalidArgument, "no allocation is mapped at {address:#x}")
}

impl Context {
    pub fn reserve(&self, agent: &Agent, size: usize, alignment: usize, hint: u64) -> Result<u64> {
        let memory = agent.backend().virtual_memory()?;
        check_multiple(size, memory.granularity())?;
        if alignment != 0 && !alignment.is_power_of_two() {
            return Err(error!(InvalidArgument, "an alignment of {alignment} is no power of two"));
        }
        let addresses = memory.reserve(size, alignment.max(memory.granularity()), hint)?;
        self.memory.reserve(agent, addresses)
    }

    pub fn unreserve(&self, address: u64, size: usize) -> Result<()> {
        let _reservation = self.memory.unreserve(address, size)?;
        Ok(())
    }

    /// No device may touch it until it is given access.
    pub fn map_allocation(&self, at: u64, size: usize, allocation: Arc<Allocation>) -> Result<()> {
        let agent = allocation.agent.clone();
        let granularity = agent.backend().virtual_memory()?.granularity();
        check_multiple(size, granularity).and(check_multiple(at as usize, granularity))?;
        if let Some(whole) = allocation.physical.size().filter(|&whole| size > whole) {
            return Err(error!(InvalidArgument, "cannot map {size} bytes of {whole}"));
        }
        self.memory.map_reserved(&agent, at, size, |reservation| {
            // SAFETY: the address space has checked the range, and is locked.
            let mapped = unsafe { allocation.physical.clone().map(reservation, at, size) }?;
            let view = Arc::new(View { allocation, mapped, grants: Lock::default() });
            Ok(Backing::new(Kind::Device, &agent, at, size, Owner::View(view)))
        })
    }

    /// The mappings that hold a range between them.
    fn views(&self, address: u64, size: usize) -> Result<Vec<(Arc<Backing>, Arc<View>)>> {
        let (mut views, mut next, end) = (Vec::new(), address, address.saturating_add(size as u64));
        while next < end || views.is_empty() {
            let backing = self.memory.find(next).ok_or_else(|| not_mapped(next))?.backing;
            let view = backing.view().ok_or_else(|| not_mapped(next))?.clone();
            next = backing.device + backing.size as u64;
            views.push((backing, view));
        }
        Ok(views)
    }

    /// The same, if the range starts and ends with them.
    fn whole_views(&self, address: u64, size: usize) -> Result<Vec<(Arc<Backing>, Arc<View>)>> {
        let views = self.views(address, size)?;
        if views[0].0.device != address || views.iter().map(|it| it.0.size).sum::<usize>() != size {
            return Err(error!(
                InvalidArgument,
                "{size} bytes at {address:#x} are no whole mappings"
            ));
        }
        Ok(views)
    }

    /// Waits for the devices that have access first.
    pub fn unmap_allocations(&self, address: u64, size: usize) -> Result<()> {
        let views = self.whole_views(address, size)?;
        let is_user =
            |it: &&Device| views.iter().any(|(_, view)| view.access_of(&it.agent).is_some());
        // A device's fault is for its own calls to return.
        self.devices().iter().filter(is_user).for_each(|user| _ = user.wait());
        views.iter().for_each(|(backing, _)| self.memory.unmap_reserved(backing));
        Ok(())
    }

    /// Sets what a device's kernels and copies may do in a range, or with no device the host.
    pub fn set_access(
        &self,
        address: u64,
        size: usize,
        user: Option<&Device>,
        access: Option<Access>,
    ) -> Result<()> {
        for (backing, view) in self.whole_views(address, size)? {
            let Some(user @ Device { agent, .. }) = user else {
                view.mapped.set_access(None, access)?;
                continue;
            };
            if *agent != backing.agent && !user.reaches(self.device_of(&backing.agent)) {
                return Err(error!(
                    InvalidArgument,
                    "{agent:?} does not reach {:?}", backing.agent
                ));
            } else if view.access_of(agent).is_some_and(|before| Some(before) != access) {
                // The work in flight was given the rights before.
                user.wait()?;
            }
            let mut grants = view.grants.lock();
            view.mapped.set_access(Some(agent.backend()), access)?;
            grants.retain(|(other, _)| other != agent);
            grants.extend(access.map(|access| (agent.clone(), access)));
        }
        Ok(())
    }

    pub fn access(&self, address: u64, user: &Device) -> Result<Option<Access>> {
        Ok(self.views(address, 1)?[0].1.access_of(&user.agent))
    }

    pub fn allocation_at(&self, address: u64) -> Result<Arc<Allocation>> {
        Ok(self.views(address, 1)?[0].1.allocation.clone())
    }

    /// For a copy that starts in a mapping, and may run on into others: an agent that has `access` to
    /// all of it, and what keeps it mapped.
    pub(super) fn mapped_range(
        &self,
        start: &Location,
        size: usize,
        access: Access,
    ) -> Result<(Agent, Arc<dyn Any + Send + Sync>)> {
        let address = start.backing.device + start.offset as u64;
        let views: Vec<_> = self.views(address, size)?.into_iter().map(|(_, view)| view).collect();
        let suffices = |granted| granted == Access::Write || granted == access;
        let may = |agent: &&Agent| views.iter().all(|it| it.access_of(agent).is_some_and(suffices));
        let all = self.devices().iter().map(|device| &device.agent);
        let agent = [&start.backing.agent].into_iter().chain(all).find(may).cloned();
        let verb = if access == Access::Write { "write" } else { "read" };
        let refusal =
            || error!(InvalidArgument, "no device may {verb} {address:#x} (see hipMemSetAccess)");
        Ok((agent.ok_or_else(refusal)?, Arc::new(views)))
    }
}
