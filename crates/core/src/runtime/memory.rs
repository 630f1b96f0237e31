//! A context's memory, by any address inside it.
//!
//! A [`Backing`] is storage. A reservation is a range of addresses, and a mapping shows a backing in
//! one, with rights. An allocation is one of each. Registered memory that kernels see at another
//! address than the host does is one backing with two mappings.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use super::pool::Pool;
use crate::agent::{Agent, Extent, Memory, Span, Touched};
use crate::process::Access;
use crate::sync::Lock;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Device,
    Host,
    Managed,
    /// The host's own memory, pinned.
    Registered,
    /// A variable in loaded code.
    Symbol,
}

pub struct Backing {
    pub kind: Kind,
    pub agent: Agent,
    /// Where kernels see it, and where the host does if it can.
    pub device: u64,
    pub host: Option<u64>,
    pub size: usize,
    /// What the program asked for, for it to read back.
    pub flags: u32,
    /// Tells it from an earlier one at the same address.
    pub serial: u32,
    pub(super) pool: Option<Arc<Pool>>,
    owner: Owner,
}

pub(super) enum Owner {
    Memory(Arc<Memory>),
    /// A context must not keep a plugin's code or variables.
    Code(Weak<dyn Any + Send + Sync>),
}

impl Backing {
    pub(super) fn new(kind: Kind, agent: &Agent, device: u64, size: usize, owner: Owner) -> Self {
        static SERIAL: AtomicU32 = AtomicU32::new(1);
        let host = (!matches!(kind, Kind::Device | Kind::Symbol)).then_some(device);
        let (agent, serial) = (agent.clone(), SERIAL.fetch_add(1, Ordering::Relaxed));
        Self { kind, agent, device, host, size, flags: 0, serial, pool: None, owner }
    }

    pub(super) fn owning(kind: Kind, agent: &Agent, memory: Memory) -> Self {
        Self::new(kind, agent, memory.address.get(), memory.size, Owner::Memory(memory.into()))
    }

    /// None for a variable, which goes with its code.
    pub(super) fn memory(&self) -> Option<&Memory> {
        match &self.owner {
            Owner::Memory(memory) => Some(memory),
            Owner::Code(_) => None,
        }
    }

    /// What keeps it valid, if it still is.
    pub(super) fn hold(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        match &self.owner {
            Owner::Memory(memory) => Some(memory.clone()),
            Owner::Code(code) => code.upgrade(),
        }
    }

    fn is_gone(&self) -> bool {
        matches!(&self.owner, Owner::Code(code) if code.strong_count() == 0)
    }

    fn addresses(&self) -> impl Iterator<Item = u64> {
        self.host.filter(|&host| host != self.device).into_iter().chain([self.device])
    }
}

/// Where an address lies.
#[derive(Clone)]
pub struct Location {
    pub backing: Arc<Backing>,
    pub offset: usize,
    pub(super) access: Access,
}

impl Location {
    /// How many bytes there are from here on.
    pub fn rest(&self) -> usize {
        self.backing.size - self.offset
    }
}

struct Reservation {
    size: usize,
    /// In the order of their addresses.
    mappings: Vec<Mapping>,
}

struct Mapping {
    address: u64,
    backing: Arc<Backing>,
    access: Access,
}

impl Reservation {
    /// Whether all that it held was a variable of code that has been unloaded.
    fn is_gone(&self) -> bool {
        matches!(&self.mappings[..], [only] if only.backing.is_gone())
    }
}

#[derive(Default)]
pub(super) struct AddressSpace(Lock<Reservations>);

#[derive(Default)]
struct Reservations {
    by_start: BTreeMap<u64, Reservation>,
    /// How many there were after the last sweep.
    swept: usize,
}

impl Reservations {
    /// The last one that starts at or before `last`, if it reaches past `first`.
    fn overlapping(&self, first: u64, last: u64) -> Option<(u64, &Reservation)> {
        let (&start, reservation) = self.by_start.range(..=last).next_back()?;
        (start + reservation.size as u64 > first).then_some((start, reservation))
    }

    /// Whether a range is free, once the variables of unloaded code have been taken out of it.
    fn vacate(&mut self, start: u64, size: usize) -> bool {
        while let Some((other, reservation)) = self.overlapping(start, start + size as u64 - 1) {
            if !reservation.is_gone() {
                return false;
            }
            self.by_start.remove(&other);
        }
        true
    }

    /// Takes out all variables of unloaded code, each time that the table has doubled.
    fn sweep(&mut self) {
        if self.by_start.len() > 2 * self.swept {
            self.by_start.retain(|_, reservation| !reservation.is_gone());
            self.swept = self.by_start.len();
        }
    }

    fn find(&self, address: u64) -> Option<Location> {
        let mappings = &self.overlapping(address, address)?.1.mappings;
        let before = mappings[..mappings.partition_point(|it| it.address <= address)].last();
        let Mapping { address: start, backing, access } = before?;
        let offset = (address - start) as usize;
        let is_valid = offset < backing.size && !backing.is_gone();
        is_valid.then(|| Location { backing: backing.clone(), offset, access: *access })
    }
}

impl AddressSpace {
    /// Reserves each of the backing's own addresses and maps it there, unless one is taken.
    pub(super) fn insert(&self, backing: Backing, access: Access) -> bool {
        let backing = Arc::new(backing);
        let mut reservations = self.0.lock();
        reservations.sweep();
        let size = backing.size;
        let is_free = backing.addresses().all(|address| reservations.vacate(address, size));
        for address in backing.addresses().filter(|_| is_free) {
            let mappings = vec![Mapping { address, backing: backing.clone(), access }];
            reservations.by_start.insert(address, Reservation { size, mappings });
        }
        is_free
    }

    pub(super) fn find(&self, address: u64) -> Option<Location> {
        self.0.lock().find(address)
    }

    /// Undoes `insert`, and returns whether that was still to do.
    pub(super) fn remove(&self, backing: &Arc<Backing>) -> bool {
        let mut reservations = self.0.lock();
        let found = reservations.find(backing.device);
        let is_mapped = found.is_some_and(|it| Arc::ptr_eq(&it.backing, backing));
        for address in backing.addresses().filter(|_| is_mapped) {
            reservations.by_start.remove(&address);
        }
        is_mapped
    }

    /// The backings of `agent` that are its own to free, each once.
    pub(super) fn owned_by(&self, agent: &Agent) -> Vec<Arc<Backing>> {
        let reservations = self.0.lock();
        let mappings = reservations.by_start.values().flat_map(|it| &it.mappings);
        let backings = mappings.filter(|it| it.address == it.backing.device).map(|it| &it.backing);
        backings.filter(|it| &it.agent == agent && it.memory().is_some()).cloned().collect()
    }
}

/// A backing that a stream has yet to free, and which is counted meanwhile.
pub(crate) struct PendingFree {
    backing: Lock<Option<Arc<Backing>>>,
    count: Arc<AtomicUsize>,
}

impl PendingFree {
    pub(super) fn new(backing: Arc<Backing>, count: &Arc<AtomicUsize>) -> Self {
        count.fetch_add(1, Ordering::Relaxed);
        Self { backing: Lock::new(Some(backing)), count: count.clone() }
    }

    pub(super) fn ranges(&self) -> Vec<Touched> {
        let whole = |it: &Arc<Backing>| Touched {
            span: Span::linear(it.device),
            extent: Extent::linear(it.size),
            writes: true,
        };
        self.backing.lock().iter().map(whole).collect()
    }

    pub(super) fn free(&self) {
        if self.backing.lock().take().is_some() {
            self.count.fetch_sub(1, Ordering::Release);
        }
    }
}

impl Drop for PendingFree {
    fn drop(&mut self) {
        self.free();
    }
}
