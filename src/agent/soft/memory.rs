//! The memory that software kernels may touch. Device addresses are host addresses, but only those
//! listed here are valid: anything else is a fault, as on a GPU.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use amdgcn::Region;
use memmap2::{Advice, MmapOptions, MmapRaw};

use crate::agent::{HostRange, Memory, Place};
use crate::check;
use crate::check::allocation::{MARGIN, Origin, track};
use crate::error::{Result, error};
use crate::sync::Lock;

pub(super) const PAGE: usize = 4096;
const HUGE_PAGE: usize = 2 << 20;

#[derive(Default)]
pub(super) struct AddressSpace(Lock<Blocks>);

#[derive(Default)]
struct Blocks {
    /// By first address.
    owned: BTreeMap<usize, Arc<Block>>,
    /// The host's own memory, where ranges may overlap.
    pinned: Vec<Arc<Block>>,
}

/// A valid range. A dispatch holds on to those it has touched, so freeing one cannot crash it.
pub(super) struct Block {
    range: HostRange,
    _mapping: Option<Arc<MmapRaw>>,
}

impl Block {
    fn contains(&self, address: usize) -> bool {
        address.wrapping_sub(self.range.address) < self.range.size
    }

    pub(super) fn region(&self) -> Region {
        let HostRange { address, size, writable } = self.range;
        Region { start: address as u64, len: size as u64, host: address as *mut u8, writable }
    }
}

/// Keeps a block valid.
pub(super) struct Listing {
    space: Arc<AddressSpace>,
    block: Arc<Block>,
}

impl Drop for Listing {
    fn drop(&mut self) {
        let mut blocks = self.space.0.lock();
        if self.block._mapping.is_some() {
            blocks.owned.remove(&self.block.range.address);
        } else {
            blocks.pinned.retain(|block| !Arc::ptr_eq(block, &self.block));
        }
    }
}

/// Zeroed pages for `size` bytes, and one more that is never listed, so that running off the end
/// is a fault rather than a write to a neighbour.
pub(super) fn map(size: usize) -> Result<Arc<MmapRaw>> {
    let mapping = MmapOptions::new()
        .len(size.saturating_add(2 * PAGE - 1) / PAGE * PAGE)
        .map_anon()
        .map_err(|cause| error!(OutOfMemory, "cannot allocate {size} bytes: {cause}"))?;
    if size >= HUGE_PAGE {
        let _ = mapping.advise(Advice::HugePage);
    }
    Ok(Arc::new(mapping.into()))
}

impl AddressSpace {
    /// Valid to the end of the last page, as on a GPU: compilers widen loads.
    pub(super) fn allocate(self: &Arc<Self>, size: usize) -> Result<Memory> {
        let mapping = map(size)?;
        let listing = self.list(&mapping, 0..size.next_multiple_of(PAGE), true);
        Ok(Memory::new(mapping.as_ptr() as u64, size, listing))
    }

    /// For the program, whose use of it the sanitizer checks.
    pub(super) fn allocate_checked(self: &Arc<Self>, size: usize, place: Place) -> Result<Memory> {
        let mapping = map(size.saturating_add(2 * MARGIN))?;
        let listing = self.list(&mapping, MARGIN..MARGIN + size.next_multiple_of(PAGE), true);
        let address = (mapping.as_ptr() as usize + MARGIN) as u64;
        let origin = if place == Place::Device { Origin::Device } else { Origin::Host };
        Ok(Memory::new(address, size, (listing, track(address, size, origin(mapping)))))
    }

    /// Makes a part of `mapping` valid. Parts must not overlap.
    pub(super) fn list(
        self: &Arc<Self>,
        mapping: &Arc<MmapRaw>,
        part: Range<usize>,
        writable: bool,
    ) -> Listing {
        assert!(part.start <= part.end && part.end <= mapping.len());
        let address = mapping.as_ptr() as usize + part.start;
        let range = HostRange { address, size: part.len(), writable };
        let block = Arc::new(Block { range, _mapping: Some(mapping.clone()) });
        self.0.lock().owned.insert(address, block.clone());
        Listing { space: self.clone(), block }
    }

    /// Valid to the byte, since its neighbours are the host's.
    pub(super) fn pin(self: &Arc<Self>, range: HostRange) -> Memory {
        let block = Arc::new(Block { range, _mapping: None });
        self.0.lock().pinned.push(block.clone());
        let (address, listing) = (range.address as u64, Listing { space: self.clone(), block });
        let is_checked = check::settings().sanitize && range.writable;
        let tracked = is_checked.then(|| track(address, range.size, Origin::Pinned));
        Memory::new(address, range.size, (listing, tracked))
    }

    pub(super) fn find(&self, address: u64) -> Option<Arc<Block>> {
        let address = address as usize;
        let blocks = self.0.lock();
        let owned = blocks.owned.range(..=address).next_back().map(|(_, block)| block);
        owned.into_iter().chain(&blocks.pinned).find(|block| block.contains(address)).cloned()
    }
}
