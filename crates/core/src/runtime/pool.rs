//! The pools of stream-ordered allocation.
//!
//! What is freed stays in its pool's reserve, to be handed out again in the same stream or once its
//! stream has got there. A wait for a stream, an event or the device gives back what is over the
//! pool's threshold, and so does an allocation that finds nothing to reuse.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use super::command::Command;
use super::context::{ALLOCATED, Context};
use super::device::Device;
use super::event::EventRecord;
use super::memory::{Backing, Kind, Owner, PendingFree};
use super::stream::Stream;
use crate::agent::{Agent, Memory, Place};
use crate::error::{ErrorKind, Result, error};
use crate::sync::{Lock, push_weak};

/// An allocation looks at so many spare blocks at most, so that it takes constant time.
const CANDIDATES: usize = 64;

pub struct Pool {
    pub agent: Agent,
    /// The number by which a program knows it, once it has been given one.
    pub handle: OnceLock<u64>,
    pub attributes: Lock<PoolAttributes>,
    /// By size, and then by address.
    reserve: Lock<BTreeMap<(usize, u64), Spare>>,
    /// Whether its context looks at it after a wait.
    is_listed: AtomicBool,
}

#[derive(Default)]
pub struct PoolAttributes {
    /// Whether memory may be reused after an event, when it happens to be free, and after a wait
    /// that the pool adds. The pool only ever does the second.
    pub reuse: [u32; 3],
    pub release_threshold: u64,
    /// The most that may be in use, unless 0.
    pub max_size: u64,
    pub is_shareable: bool,
    /// The other devices whose kernels may touch its memory, each with the flags that it was given.
    pub access: BTreeMap<usize, u32>,
    /// In bytes. Each high-water mark can be reset by itself.
    pub used: u64,
    pub reserved: u64,
    pub most_used: u64,
    pub most_reserved: u64,
}

struct Spare {
    memory: Arc<Memory>,
    /// The stream that freed it and the place there, unless it was idle.
    freed: Option<(u64, Arc<EventRecord>)>,
}

impl Spare {
    /// A stream that has failed runs nothing more.
    fn is_idle(&self) -> bool {
        self.freed.as_ref().is_none_or(|(_, record)| record.is_reached().unwrap_or(true))
    }
}

impl Pool {
    pub fn new(agent: &Agent) -> Arc<Self> {
        let attributes = Lock::new(PoolAttributes { reuse: [1; 3], ..PoolAttributes::default() });
        let (handle, reserve, is_listed) = Default::default();
        Arc::new(Self { agent: agent.clone(), handle, attributes, reserve, is_listed })
    }

    pub(super) fn count(&self, used: i64, reserved: i64) {
        let it = &mut *self.attributes.lock();
        it.used = it.used.saturating_add_signed(used);
        it.reserved = it.reserved.saturating_add_signed(reserved);
        (it.most_used, it.most_reserved) =
            (it.most_used.max(it.used), it.most_reserved.max(it.reserved));
    }

    /// A spare block that is at most an eighth too large, as in AMD's HIP.
    fn reuse(&self, stream: &Stream, size: usize) -> Option<Arc<Memory>> {
        let is_opportunistic = self.attributes.lock().reuse[1] != 0;
        let is_usable = |spare: &Spare| match &spare.freed {
            Some((serial, _)) => *serial == stream.id() || is_opportunistic && spare.is_idle(),
            None => true,
        };
        let mut reserve = self.reserve.lock();
        let fitting = reserve.range((size, 0)..=(size.saturating_add(size / 8), u64::MAX));
        let key = *fitting.take(CANDIDATES).find(|(_, spare)| is_usable(spare))?.0;
        reserve.remove(&key).map(|spare| spare.memory)
    }

    /// Gives back spare blocks that no stream can still be using, until it holds only `kept` bytes.
    pub fn trim(&self, kept: u64) {
        self.trim_among(kept, usize::MAX);
    }

    fn trim_among(&self, kept: u64, most: usize) {
        let mut excess = self.attributes.lock().reserved.saturating_sub(kept);
        let (mut reserve, mut unwanted) = (self.reserve.lock(), Vec::new());
        for (&key @ (size, _), spare) in reserve.iter().take(most) {
            if excess == 0 {
                break;
            } else if spare.is_idle() {
                excess = excess.saturating_sub(size as u64);
                unwanted.push(key);
            }
        }
        let _given_back: Vec<_> = unwanted.iter().map(|key| reserve.remove(key)).collect();
        drop(reserve);
        self.count(0, -(unwanted.iter().map(|(size, _)| size).sum::<usize>() as i64));
    }

    fn threshold(&self) -> u64 {
        self.attributes.lock().release_threshold
    }
}

impl Context {
    /// Memory is taken at once. What streams have yet to free is waited for, if nothing else is left.
    pub fn allocate_in(&self, stream: &Stream, pool: &Arc<Pool>, size: usize) -> Result<u64> {
        let device = self.device_of(&pool.agent);
        if stream.is_capturing() {
            return self.capture_allocation(stream, device, size);
        }
        let (used, most) = {
            let attributes = pool.attributes.lock();
            (attributes.used, attributes.max_size)
        };
        if most != 0 && used.saturating_add(size as u64) > most {
            return Err(error!(OutOfMemory, "the pool may hand out {most} bytes"));
        }
        let lend = |memory: Arc<Memory>| {
            let (address, owner) = (memory.address.get(), Owner::Memory(memory));
            let backing = Backing::new(Kind::Device, &pool.agent, address, size, owner);
            pool.count(size as i64, 0);
            self.map(Backing { pool: Some(pool.clone()), ..backing })
        };
        if let Some(memory) = pool.reuse(stream, size) {
            return lend(memory);
        }
        pool.trim_among(pool.threshold(), CANDIDATES);
        let take = || {
            let (memory, _sharing) =
                self.take_memory(device, size, Place::Device, Default::default())?;
            pool.count(0, size as i64);
            lend(memory.into())
        };
        for wait in [&|| stream.await_turn(), &|| device.wait()] as [&dyn Fn() -> Result<()>; 2] {
            match take() {
                Err(error) if error.kind() == ErrorKind::OutOfMemory && self.is_freeing() => {
                    wait()?
                }
                outcome => return outcome,
            }
        }
        take()
    }

    fn is_freeing(&self) -> bool {
        let is_waiting = |pool: &Arc<Pool>| !pool.reserve.lock().is_empty();
        self.pending_frees.load(Relaxed) > 0 || self.pools().iter().any(is_waiting)
    }

    /// Frees an allocation when `stream` gets there. False if none starts at `address`.
    pub fn free_in(&self, stream: &Stream, address: u64) -> Result<bool> {
        if stream.is_capturing() {
            return self.capture_free(stream, address).map(|()| true);
        } else if let Some(memory) = self.graph_memory_at(address) {
            // The stream may still be using it when the last graph goes.
            stream.record_end()?.keep_until_reached(memory.clone());
            return Ok(memory.set_allocated(false) || self.refuse_to_free(address));
        }
        let Some(backing) = self.starting_at(address, &ALLOCATED).filter(|it| self.unmap(it))
        else {
            return Ok(self.refuse_to_free(address));
        };
        // The sanitizer must see memory end, and another process may have opened what was exported.
        let is_ordered = self.observer().is_some_and(|it| it.wants_order());
        let is_reusable = !is_ordered && !backing.is_exported.load(Relaxed);
        if let (Some(pool), Some(memory), true) = (&backing.pool, backing.memory(), is_reusable) {
            let record = (!stream.is_clear()).then(|| stream.record_end()).transpose()?;
            let spare = Spare { memory: memory.clone(), freed: record.map(|it| (stream.id(), it)) };
            pool.count(0, memory.size as i64);
            pool.reserve.lock().insert((memory.size, address), spare);
            if !pool.is_listed.swap(true, Relaxed) {
                push_weak(&mut self.pools.lock(), Arc::downgrade(pool));
                self.has_reserves.store(true, Relaxed);
            }
        } else if !stream.is_clear() || is_ordered {
            stream.submit(Command::Free(PendingFree::new(backing, &self.pending_frees).into()))?;
        }
        Ok(true)
    }

    /// Those that have ever kept a reserve.
    fn pools(&self) -> Vec<Arc<Pool>> {
        if !self.has_reserves.load(Relaxed) {
            return Vec::new();
        }
        self.pools.lock().iter().filter_map(|it| it.upgrade()).collect()
    }

    /// For after a wait: each pool keeps no more than its threshold.
    pub fn release_reserves(&self) {
        self.pools().iter().for_each(|pool| pool.trim(pool.threshold()));
    }

    /// For when memory has run out. Returns whether there was any pool to ask.
    pub(super) fn empty_reserves(&self) -> bool {
        self.pools().iter().map(|pool| pool.trim(0)).count() > 0
    }

    /// The spare blocks of a device's pools.
    pub(super) fn spares(&self, device: &Device) -> Vec<Arc<Memory>> {
        let of = |pool: &Arc<Pool>| {
            pool.reserve.lock().values().map(|it| it.memory.clone()).collect::<Vec<_>>()
        };
        self.pools().iter().filter(|pool| pool.agent == device.agent).flat_map(of).collect()
    }

    /// Lets `user` touch the memory of a pool that is another device's.
    pub fn set_pool_access(&self, pool: &Pool, user: &Device, flags: u32) -> Result<()> {
        pool.attributes.lock().access.insert(user.agent.index(), flags);
        let owner = self.device_of(&pool.agent);
        let mut peers = owner.peers.lock();
        if peers.of_pools.contains(&user.agent) {
            return Ok(());
        }
        peers.of_pools.push(user.agent.clone());
        self.share_all(owner, &peers)
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        let reserve = std::mem::take(&mut *self.reserve.lock());
        for Spare { memory, freed } in reserve.into_values() {
            freed.inspect(|(_, record)| record.keep_until_reached(memory));
        }
    }
}
