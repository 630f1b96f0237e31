//! Allocations that another process opens.

use std::ffi::CStr;
use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::context::Context;
use super::device::Device;
use super::memory::{Backing, Kind, Location};
use super::pool::Pool;
use crate::agent::{Agent, IpcHandle};
use crate::error::{Result, error};
use crate::process::SharedFile;

impl Backing {
    pub fn can_be_exported(&self) -> bool {
        self.kind == Kind::Device && !self.is_imported && self.memory().is_some()
    }
}

/// Each allocation of a pool is opened by a handle of its own, so a pool's descriptor holds nothing.
const POOL: &CStr = c"hipstate-pool";

impl Pool {
    pub fn export(&self) -> Result<OwnedFd> {
        if !self.attributes.lock().is_shareable {
            return Err(error!(InvalidArgument, "the pool was not made to be exported"));
        }
        Ok(SharedFile::create(POOL, 0)?.0.into())
    }

    pub fn import(agent: &Agent, file: BorrowedFd<'_>) -> Result<Arc<Self>> {
        SharedFile::adopt(file, POOL).map(|_| Self::new(agent))
    }
}

impl Context {
    /// Names the whole allocation that holds `address`, until it is freed.
    pub fn export(&self, address: u64) -> Result<IpcHandle> {
        let unfit = || error!(InvalidArgument, "{address:#x} is in no allocation of a device");
        let Location { backing, .. } = self.locate(address).ok_or_else(unfit)?;
        let memory = backing.memory().filter(|_| backing.can_be_exported()).ok_or_else(unfit)?;
        backing.is_exported.store(true, Relaxed);
        backing.agent.backend().export(memory)
    }

    /// Maps the allocation for `device`, and returns its start.
    pub fn import(&self, device: &Device, handle: &IpcHandle) -> Result<u64> {
        let memory = device.agent.backend().import(handle)?;
        let backing = Backing::owning(Kind::Device, &device.agent, memory);
        self.map(Backing { is_imported: true, ..backing })
    }

    /// Undoes `import`, after the work that may use the memory. False if `address` is in no import.
    pub fn close_import(&self, address: u64) -> Result<bool> {
        let import = self.memory.find(address).filter(|it| it.backing.is_imported);
        import.map_or(Ok(false), |it| self.free(it.backing.device))
    }
}
