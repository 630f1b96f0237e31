//! How much of an agent's memory is taken.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use crate::error::{Result, error};

const PAGE: usize = 4096;

pub struct Usage {
    total: usize,
    used: AtomicUsize,
}

/// Dropping it gives the bytes back.
pub(super) struct Charge(Arc<Usage>, usize);

impl Usage {
    pub(super) fn new(total: usize) -> Arc<Self> {
        Arc::new(Self { total, used: 0.into() })
    }

    pub fn free(&self) -> usize {
        self.total - self.used.load(Relaxed)
    }

    /// Takes whole pages for `size` bytes, if so many are free.
    pub(super) fn charge(self: &Arc<Self>, size: usize) -> Result<Charge> {
        let pages = size.div_ceil(PAGE).saturating_mul(PAGE);
        let add = |used: usize| used.checked_add(pages).filter(|&used| used <= self.total);
        match self.used.try_update(Relaxed, Relaxed, add) {
            Ok(_) => Ok(Charge(self.clone(), pages)),
            Err(used) => Err(error!(
                OutOfMemory,
                "cannot allocate {size} bytes: {} of {} are free",
                self.total - used,
                self.total
            )),
        }
    }
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.0.used.fetch_sub(self.1, Relaxed);
    }
}
