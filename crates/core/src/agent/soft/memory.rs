//! The memory that software kernels may touch. Device addresses are host addresses, but only those
//! listed here are valid: anything else is a fault, as on a GPU.

use std::any::Any;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, PoisonError, RwLock};

use executor::Region;
use memmap2::Advice;

use super::ipc::Export;
use super::pins::Pins;
use super::{Pages, SoftObserver};
use crate::agent::usage::Charge;
use crate::agent::{HostRange, Memory, Place, Usage};
use crate::error::{Result, error};
use crate::process::{self, Access};
use crate::sync::Lock;

pub(super) const PAGE: usize = 4096;
pub(super) const HUGE_PAGE: usize = 2 << 20;

#[derive(Default)]
pub(super) struct AddressSpace {
    blocks: Lock<Blocks>,
    /// Copies hold it for reading, so that pages can be replaced while none runs.
    copies: RwLock<()>,
}

#[derive(Default)]
struct Blocks {
    /// By first address.
    owned: BTreeMap<usize, Arc<Block>>,
    /// The host's own memory, where ranges may overlap.
    pinned: Pins<Block>,
}

/// A valid range. A dispatch holds on to those it has touched, so freeing one cannot crash it.
pub(super) struct Block {
    range: HostRange,
    /// Before the pages, which it gives back as they were.
    export: Lock<Option<Export>>,
    /// What keeps it mapped. The host's own memory has none.
    mapping: Option<Arc<dyn Any + Send + Sync>>,
    /// For virtual memory, the numbers of the agents that may touch it, and how.
    grants: Option<Lock<Vec<(usize, Access)>>>,
    /// Without one, every agent reaches it.
    owner: Option<Arc<DeviceMemory>>,
}

/// One agent's share of the address space.
pub(super) struct DeviceMemory {
    /// Tells the agents of one address space apart.
    pub number: usize,
    pub usage: Arc<Usage>,
    /// The host's memory, which all agents draw on.
    pub host: Arc<Usage>,
    /// The numbers of the other agents that may touch it.
    pub peers: Lock<Vec<usize>>,
}

impl DeviceMemory {
    /// As on a card, what lies in the host's memory takes none of the agent's.
    pub(super) fn charge(&self, size: usize, place: Place) -> Result<Charge> {
        if place == Place::Device { &self.usage } else { &self.host }.charge(size)
    }
}

impl Block {
    fn new(range: HostRange) -> Self {
        Self { range, export: Lock::default(), mapping: None, grants: None, owner: None }
    }

    /// None unless it is virtual memory.
    fn granted(&self, user: &DeviceMemory) -> Option<Option<Access>> {
        let grants = self.grants.as_ref()?.lock();
        Some(grants.iter().find(|(number, _)| *number == user.number).map(|(_, access)| *access))
    }

    fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.range.address) < self.range.size
    }

    /// Why a kernel of `user` may not touch `address`, which lies in the block.
    fn refusal(&self, address: usize, user: &DeviceMemory) -> Option<&'static str> {
        let HostRange { address: start, size, writable } = self.range;
        let access = if writable { Access::Write } else { Access::Read };
        let admits = |owner: &Arc<DeviceMemory>| {
            owner.number == user.number || owner.peers.lock().contains(&user.number)
        };
        if !self.owner.iter().all(admits) {
            Some("another device's memory, and needs hipDeviceEnablePeerAccess")
        } else if self.granted(user) == Some(None) {
            Some("mapped memory to which hipMemSetAccess has not given this device access")
        } else if self.mapping.is_none() && !process::still_allows(start, size, address, access) {
            Some("registered memory that the host has since unmapped or protected")
        } else {
            None
        }
    }

    pub(super) fn region(&self, user: &DeviceMemory) -> Region {
        let HostRange { address, size, writable } = self.range;
        let writable = self.granted(user).map_or(writable, |it| it == Some(Access::Write));
        Region { start: address as u64, len: size as u64, host: address as *mut u8, writable }
    }
}

/// Keeps a block valid.
pub(super) struct Listing {
    space: Arc<AddressSpace>,
    block: Arc<Block>,
}

impl Listing {
    /// Sets what the agent of this number may do in virtual memory.
    pub(super) fn grant(&self, number: usize, access: Option<Access>) {
        if let Some(mut grants) = self.block.grants.as_ref().map(Lock::lock) {
            grants.retain(|(other, _)| *other != number);
            grants.extend(access.map(|access| (number, access)));
        }
    }

    /// Makes the block invalid, and returns whether a dispatch still has it.
    pub(super) fn withdraw(&self) -> bool {
        let (mut blocks, address) = (self.space.blocks.lock(), self.block.range.address);
        if self.block.mapping.is_none() {
            blocks.pinned.remove(self.block.range, &self.block);
        } else if blocks.owned.get(&address).is_some_and(|it| Arc::ptr_eq(it, &self.block)) {
            blocks.owned.remove(&address);
        }
        Arc::strong_count(&self.block) > 1
    }
}

impl Drop for Listing {
    fn drop(&mut self) {
        self.withdraw();
    }
}

/// Zeroed pages for `size` bytes, and one more that is never listed, so that running off the end
/// is a fault rather than a write to a neighbour.
pub(super) fn map(size: usize) -> Result<Arc<Pages>> {
    let mapping = Pages::new(size.saturating_add(2 * PAGE - 1) / PAGE * PAGE)
        .map_err(|cause| error!(OutOfMemory, "cannot allocate {size} bytes: {cause}"))?;
    if size >= HUGE_PAGE {
        let _ = mapping.advise(Advice::HugePage);
    }
    Ok(Arc::new(mapping))
}

impl AddressSpace {
    /// For a queue's own use. It is valid to the end of the last page, as on a GPU, and so is every
    /// other allocation: compilers widen loads.
    pub(super) fn allocate(self: &Arc<Self>, size: usize) -> Result<Memory> {
        let mapping = map(size)?;
        let listing = self.list(&mapping, 0..size.next_multiple_of(PAGE), true, None);
        Ok(Memory::new(mapping.as_ptr() as u64, size, listing))
    }

    /// For a kernel's `malloc`, which may use little of each slab that it takes: a huge page would
    /// make all of it resident. A slab starts at a multiple of its size.
    pub(super) fn allocate_sparse(
        self: &Arc<Self>,
        device: &Arc<DeviceMemory>,
        size: usize,
    ) -> Result<Memory> {
        if size < HUGE_PAGE {
            return self.allocate_on(device, size, Place::Device, None);
        }
        let charge = device.usage.charge(size)?;
        let mapping = map(size.saturating_add(HUGE_PAGE))?;
        let _ = mapping.advise(Advice::NoHugePage);
        let start = mapping.as_ptr().align_offset(HUGE_PAGE);
        let part = start..start + size.next_multiple_of(PAGE);
        let listing = self.list(&mapping, part, true, Some(device));
        Ok(Memory::new((mapping.as_ptr() as usize + start) as u64, size, (listing, charge)))
    }

    /// For the program.
    pub(super) fn allocate_on(
        self: &Arc<Self>,
        device: &Arc<DeviceMemory>,
        size: usize,
        place: Place,
        observer: Option<&dyn SoftObserver>,
    ) -> Result<Memory> {
        let owner = (place == Place::Device).then_some(device);
        let charge = device.charge(size, place)?;
        let margin = observer.map_or(0, SoftObserver::margin);
        let mapping = map(size.saturating_add(2 * margin))?;
        let listing =
            self.list(&mapping, margin..margin + size.next_multiple_of(PAGE), true, owner);
        let address = (mapping.as_ptr() as usize + margin) as u64;
        let tracked = observer.and_then(|it| it.allocated(address, size, place, mapping));
        Ok(Memory::new(address, size, (listing, tracked, charge)))
    }

    /// Makes a part of `mapping` valid. Parts must not overlap.
    pub(super) fn list(
        self: &Arc<Self>,
        mapping: &Arc<Pages>,
        part: Range<usize>,
        writable: bool,
        owner: Option<&Arc<DeviceMemory>>,
    ) -> Listing {
        assert!(part.start <= part.end && part.end <= mapping.len());
        let address = mapping.as_ptr() as usize + part.start;
        let range = HostRange { address, size: part.len(), writable };
        self.add(Block {
            mapping: Some(mapping.clone()),
            owner: owner.cloned(),
            ..Block::new(range)
        })
    }

    /// Makes a range valid that `mapping` keeps ours: for every agent, or for those that have a grant.
    pub(super) fn list_shared(
        self: &Arc<Self>,
        range: HostRange,
        mapping: Arc<dyn Any + Send + Sync>,
        grants: Option<Vec<(usize, Access)>>,
    ) -> Listing {
        self.add(Block {
            mapping: Some(mapping),
            grants: grants.map(Lock::new),
            ..Block::new(range)
        })
    }

    fn add(self: &Arc<Self>, block: Block) -> Listing {
        let block = Arc::new(block);
        self.blocks.lock().owned.insert(block.range.address, block.clone());
        Listing { space: self.clone(), block }
    }

    pub(super) fn start_copy(&self) -> impl Sized {
        self.copies.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// Reads the export of the block at `address`. If it has none, `make` is called while no dispatch
    /// has the block or can find it, and no copy runs. None means that a dispatch has it now.
    pub(super) fn export<T>(
        &self,
        address: u64,
        make: impl FnOnce(HostRange) -> Result<Export>,
        read: impl FnOnce(&Export) -> T,
    ) -> Result<Option<T>> {
        let _no_copies = self.copies.write().unwrap_or_else(PoisonError::into_inner);
        let blocks = self.blocks.lock();
        let block = blocks.owned.get(&(address as usize)).filter(|it| it.range.address % PAGE == 0);
        let block =
            block.ok_or_else(|| error!(InvalidArgument, "{address:#x} cannot be shared"))?;
        let mut export = block.export.lock();
        // The table has one reference, and its listing the other.
        if export.is_none() && Arc::strong_count(block) == 2 {
            *export = Some(make(block.range)?);
        }
        Ok(export.as_ref().map(read))
    }

    /// Valid to the byte, since its neighbours are the host's.
    ///
    /// # Safety
    ///
    /// As for `Backend::pin`.
    pub(super) unsafe fn pin(
        self: &Arc<Self>,
        range: HostRange,
        observer: Option<&dyn SoftObserver>,
    ) -> Memory {
        let block = Arc::new(Block::new(range));
        self.blocks.lock().pinned.insert(range, block.clone());
        let (address, listing) = (range.address as u64, Listing { space: self.clone(), block });
        let tracked = observer.and_then(|it| it.pinned(range));
        Memory::new(address, range.size, (listing, tracked))
    }

    /// The block through which a kernel of `user` reaches `address`.
    pub(super) fn find(&self, address: u64, user: &DeviceMemory) -> Option<Arc<Block>> {
        self.holding(address as usize).filter(|it| it.refusal(address as usize, user).is_none())
    }

    /// What `address` is, if it is listed and yet closed to `user`.
    pub(super) fn refusal(&self, address: u64, user: &DeviceMemory) -> Option<&'static str> {
        self.holding(address as usize)?.refusal(address as usize, user)
    }

    fn holding(&self, address: usize) -> Option<Arc<Block>> {
        let blocks = self.blocks.lock();
        let owned = blocks.owned.range(..=address).next_back().map(|(_, block)| block);
        owned.filter(|it| it.contains(address)).or_else(|| blocks.pinned.find(address)).cloned()
    }
}
