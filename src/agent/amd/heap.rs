//! The host's part of a kernel's `malloc`. The device library runs the allocator, and asks the host
//! only for slabs and for large blocks.

use once_cell::sync::OnceCell;
use rustc_hash::FxHashMap;

use crate::agent::Memory;
use crate::error::Result;
use crate::sync::Lock;

/// Room for the allocator's own state, which starts as zeros.
const STATE_SIZE: usize = 128 << 10;
/// The allocator finds a slab by rounding an address down.
const SLAB_SIZE: usize = 2 << 20;
/// It knows a large block by its address being a page's.
const PAGE: usize = 4096;

/// One for each agent, so that a kernel can free what another stream's kernel allocated.
pub(crate) struct Heap {
    allocate: Box<dyn Fn(usize) -> Result<Memory> + Send + Sync>,
    state: OnceCell<Memory>,
    blocks: Lock<FxHashMap<u64, Memory>>,
}

impl Heap {
    /// `allocate` gives whole pages of the agent's memory.
    pub(crate) fn new(allocate: impl Fn(usize) -> Result<Memory> + Send + Sync + 'static) -> Self {
        Self { allocate: Box::new(allocate), state: OnceCell::new(), blocks: Lock::default() }
    }

    /// The hidden argument. The first call has `clear` zero the state.
    pub(crate) fn address(&self, clear: impl FnOnce(&Memory) -> Result<()>) -> Result<u64> {
        let create = || (self.allocate)(STATE_SIZE).and_then(|it| clear(&it).map(|()| it));
        Ok(self.state.get_or_try_init(create)?.address.get())
    }

    /// Frees the block at `address`, or else allocates one. 0 means that there is no memory.
    pub(super) fn serve(&self, address: u64, size: usize) -> u64 {
        if address != 0 {
            self.blocks.lock().remove(&address);
            return 0;
        }
        let alignment = if size == SLAB_SIZE { SLAB_SIZE } else { PAGE };
        let padded = size.max(1).saturating_add(alignment - PAGE);
        let Ok(memory) = (self.allocate)(padded) else { return 0 };
        let start = memory.address.get().next_multiple_of(alignment as u64);
        self.blocks.lock().insert(start, memory);
        start
    }
}
