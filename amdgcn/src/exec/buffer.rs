//! Zeroed host memory that costs nothing until it is touched.

use std::alloc::{Layout, alloc_zeroed, dealloc};
use std::ptr::{self, NonNull};

use crate::FaultKind;

const ALIGNMENT: usize = 64;

/// Bytes at a cache line's boundary. The allocator would write a strictly aligned block to zero it,
/// so this asks for a loosely aligned one and skips its start.
#[derive(Default)]
pub(crate) struct Buffer(Option<(NonNull<u8>, Layout)>);

// SAFETY: it owns its bytes.
unsafe impl Send for Buffer {}

impl Buffer {
    /// Makes room for `size` bytes, which may discard the contents.
    #[inline]
    pub(crate) fn reserve(&mut self, size: usize) -> Result<(), FaultKind> {
        if size > self.0.map_or(0, |(_, layout)| layout.size() - ALIGNMENT) {
            let layout = Layout::array::<u8>(size + ALIGNMENT).or(Err(FaultKind::OutOfMemory))?;
            // SAFETY: the size is not zero.
            let start = NonNull::new(unsafe { alloc_zeroed(layout) });
            *self = Self(Some((start.ok_or(FaultKind::OutOfMemory)?, layout)));
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn start(&self) -> *mut u8 {
        let start = self.0.map_or(ptr::null_mut(), |(start, _)| start.as_ptr());
        start.map_addr(|address| address.next_multiple_of(ALIGNMENT))
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        if let Some((start, layout)) = self.0 {
            // SAFETY: `reserve` allocated it with this layout.
            unsafe { dealloc(start.as_ptr(), layout) }
        }
    }
}
