//! Memory that is mapped by hand, or shared with another process.

use std::os::fd::{BorrowedFd, OwnedFd};
use std::sync::Arc;

use super::{Backend, Memory, Place};
use crate::error::Result;
use crate::process::Access;

/// Names memory or an event to another process. Only the kind of agent that made it can read it.
pub type IpcHandle = [u8; 64];

/// An agent's virtual memory. Addresses and sizes are multiples of its granularity.
pub trait VirtualMemory {
    fn granularity(&self) -> usize;

    /// Addresses with nothing behind them, at `hint` if those are free. `alignment` is a power of two.
    fn reserve(&self, size: usize, alignment: usize, hint: u64) -> Result<Memory>;

    /// Only what `is_shareable` can be exported.
    fn create(&self, size: usize, place: Place, is_shareable: bool) -> Result<Arc<dyn Physical>>;

    /// What [`Physical::export`] gave, in any process. The descriptor stays the caller's.
    fn import(&self, file: BorrowedFd<'_>) -> Result<Arc<dyn Physical>>;
}

/// Storage with no address.
pub trait Physical: Send + Sync {
    /// A driver may not say how much was imported.
    fn size(&self) -> Option<usize>;

    fn export(&self) -> Result<OwnedFd>;

    /// Shows its first `size` bytes at `address`, where nobody may touch them yet.
    ///
    /// # Safety
    ///
    /// The range must lie in `reservation`, which an agent of this kind made, with nothing mapped in it.
    unsafe fn map(
        self: Arc<Self>,
        reservation: &Arc<Memory>,
        address: u64,
        size: usize,
    ) -> Result<Box<dyn Mapped>>;
}

/// Storage at an address. It keeps both alive, and dropping it unmaps the one from the other.
pub trait Mapped: Send + Sync {
    /// Sets what the kernels of one agent of this kind may do there, or with no agent the host.
    fn set_access(&self, user: Option<&dyn Backend>, access: Option<Access>) -> Result<()>;
}
