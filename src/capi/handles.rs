//! Opaque handles. One that was destroyed, or never made, is found out instead of followed.

use std::sync::atomic::{AtomicU32, Ordering};

use crate::sync::Lock;

/// No address of a process has this bit. Below it lie 31 bits of serial number and 32 of index.
const HANDLE_BIT: u64 = 1 << 63;

/// Shared by all tables, so that an event's handle does not pass for a stream's.
static SERIAL: AtomicU32 = AtomicU32::new(0);

pub(super) fn is_handle(value: u64) -> bool {
    value & HANDLE_BIT != 0
}

/// Looking one up takes only its own lock.
pub(super) struct Handles<T> {
    slots: boxcar::Vec<Slot<T>>,
    vacant: Lock<Vec<usize>>,
}

/// Aligned so that the threads of two streams share no cache line.
#[repr(align(128))]
struct Slot<T>(Lock<Option<(u64, T)>>);

impl<T: Clone> Handles<T> {
    pub(super) const fn new() -> Self {
        Self { slots: boxcar::Vec::new(), vacant: Lock::new(Vec::new()) }
    }

    pub(super) fn insert(&self, value: T) -> u64 {
        let index = self.vacant.lock().pop();
        let index = index.unwrap_or_else(|| self.slots.push(Slot(Lock::new(None))));
        let serial = u64::from(SERIAL.fetch_add(1, Ordering::Relaxed));
        let handle = HANDLE_BIT | serial << 32 | index as u64;
        *self.slots[index].0.lock() = Some((handle, value));
        handle
    }

    #[inline]
    pub(super) fn get(&self, handle: u64) -> Option<T> {
        let slot = self.slots.get(handle as u32 as usize)?.0.lock();
        slot.as_ref().filter(|(own, _)| *own == handle).map(|(_, value)| value.clone())
    }

    pub(super) fn remove(&self, handle: u64) -> Option<T> {
        let index = handle as u32 as usize;
        let (_, value) = self.slots.get(index)?.0.lock().take_if(|(own, _)| *own == handle)?;
        self.vacant.lock().push(index);
        Some(value)
    }

    pub(super) fn remove_all(&self, is_wanted: impl Fn(&T) -> bool) -> Vec<T> {
        let handles = self.slots.iter().filter_map(|(_, slot)| {
            slot.0.lock().as_ref().filter(|(_, value)| is_wanted(value)).map(|(handle, _)| *handle)
        });
        handles.filter_map(|handle| self.remove(handle)).collect()
    }
}
