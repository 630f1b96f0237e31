//! A context's memory, by any address inside it.
//!
//! A [`Backing`] is storage. A reservation is a range of addresses, and a mapping shows a backing in
//! one, with rights. An allocation is one of each. Registered memory that kernels see at another
//! address than the host does is one backing with two mappings.

use std::any::Any;
use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering};
use std::sync::{Arc, Weak};

use super::advice::AdviceMap;
use super::pool::Pool;
use super::virtual_memory::View;
use crate::agent::{Agent, AgentKind, Extent, Memory, Span, Touched};
use crate::error::{Error, Result, error};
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
    pub pool: Option<Arc<Pool>>,
    pub advice: Lock<AdviceMap>,
    /// Whether the program wants every copy and fill of it to return only when it is done.
    pub is_synchronous: AtomicBool,
    /// Whether another process may have it open, and whether it is another's.
    pub(super) is_exported: AtomicBool,
    pub(super) is_imported: bool,
    pub(super) owner: Owner,
}

pub(super) enum Owner {
    Memory(Arc<Memory>),
    /// Virtual memory, which the program has mapped.
    View(Arc<View>),
    /// Loaded code or a graph, which a context must not keep alive.
    Other(Weak<dyn Any + Send + Sync>),
}

impl Backing {
    pub(super) fn new(kind: Kind, agent: &Agent, device: u64, size: usize, owner: Owner) -> Self {
        static SERIAL: AtomicU32 = AtomicU32::new(1);
        let host = (!matches!(kind, Kind::Device | Kind::Symbol)).then_some(device);
        let (agent, serial) = (agent.clone(), SERIAL.fetch_add(1, Ordering::Relaxed));
        let (flags, pool, advice, is_synchronous, is_exported, is_imported) = Default::default();
        Self {
            kind,
            agent,
            device,
            host,
            size,
            flags,
            serial,
            pool,
            advice,
            is_synchronous,
            is_exported,
            is_imported,
            owner,
        }
    }

    pub(super) fn owning(kind: Kind, agent: &Agent, memory: Memory) -> Self {
        Self::new(kind, agent, memory.address.get(), memory.size, Owner::Memory(memory.into()))
    }

    /// None unless it is the context's to free.
    pub(super) fn memory(&self) -> Option<&Arc<Memory>> {
        if let Owner::Memory(memory) = &self.owner { Some(memory) } else { None }
    }

    pub(super) fn view(&self) -> Option<&Arc<View>> {
        if let Owner::View(view) = &self.owner { Some(view) } else { None }
    }

    /// What keeps it valid, if it still is.
    pub(super) fn hold(&self) -> Option<Arc<dyn Any + Send + Sync>> {
        match &self.owner {
            Owner::Memory(memory) => Some(memory.clone()),
            Owner::View(view) => Some(view.clone()),
            Owner::Other(other) => other.upgrade(),
        }
    }

    fn is_gone(&self) -> bool {
        matches!(&self.owner, Owner::Other(other) if other.strong_count() == 0)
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
    mappings: Mappings,
}

enum Mappings {
    /// One backing, which came with its addresses.
    Whole(Mapping),
    /// Addresses that the program has reserved on a kind of agent, and what it has mapped, by address.
    Chosen { addresses: Arc<Memory>, kind: AgentKind, mapped: BTreeMap<u64, Mapping> },
}

struct Mapping {
    backing: Arc<Backing>,
    access: Access,
}

impl Reservation {
    /// Whether all that it held belonged to code or to a graph that is gone.
    fn is_gone(&self) -> bool {
        matches!(&self.mappings, Mappings::Whole(only) if only.backing.is_gone())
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
        let (start, Mapping { backing, access }) = match self.overlapping(address, address)? {
            (start, Reservation { mappings: Mappings::Whole(only), .. }) => (start, only),
            (_, Reservation { mappings: Mappings::Chosen { mapped, .. }, .. }) => {
                mapped.range(..=address).next_back().map(|(&start, it)| (start, it))?
            }
        };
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
            let mappings = Mappings::Whole(Mapping { backing: backing.clone(), access });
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
        let backings = reservations.by_start.iter().filter_map(|(&start, it)| match &it.mappings {
            Mappings::Whole(Mapping { backing, .. }) if backing.device == start => Some(backing),
            _ => None,
        });
        backings.filter(|it| &it.agent == agent && it.memory().is_some()).cloned().collect()
    }
}

/// Reservations and mappings that the program makes itself.
impl AddressSpace {
    pub(super) fn reserve(&self, agent: &Agent, addresses: Memory) -> Result<u64> {
        let (start, size, mut reservations) =
            (addresses.address.get(), addresses.size, self.0.lock());
        if !reservations.vacate(start, size) {
            return Err(still_registered(start));
        }
        let (addresses, kind, mapped) = (addresses.into(), agent.kind(), BTreeMap::new());
        let mappings = Mappings::Chosen { addresses, kind, mapped };
        reservations.by_start.insert(start, Reservation { size, mappings });
        Ok(start)
    }

    /// What is still mapped there goes too, as in AMD's HIP.
    pub(super) fn unreserve(&self, start: u64, size: usize) -> Result<impl Sized> {
        let mut reservations = self.0.lock();
        match reservations.by_start.get(&start) {
            Some(Reservation { mappings: Mappings::Chosen { .. }, .. }) if size > 0 => {
                Ok(reservations.by_start.remove(&start))
            }
            _ => Err(error!(InvalidArgument, "{size} bytes at {start:#x} are no reservation")),
        }
    }

    pub(super) fn is_reserved(&self, address: u64) -> bool {
        let reservations = self.0.lock();
        let found = reservations.overlapping(address, address);
        found.is_some_and(|(_, it)| matches!(it.mappings, Mappings::Chosen { .. }))
    }

    /// Calls `map` with the reservation, if the range is a free part of one that suits `agent`.
    pub(super) fn map_reserved(
        &self,
        agent: &Agent,
        start: u64,
        size: usize,
        map: impl FnOnce(&Arc<Memory>) -> Result<Backing>,
    ) -> Result<()> {
        let (mut reservations, end) = (self.0.lock(), start.saturating_add(size as u64));
        let refusal = |what| Err(error!(InvalidArgument, "{size} bytes at {start:#x} {what}"));
        match reservations.by_start.range_mut(..=start).next_back() {
            Some((
                first,
                Reservation { size, mappings: Mappings::Chosen { addresses, kind, mapped } },
            )) if end - first <= *size as u64 && *kind == agent.kind() => {
                let before = mapped.range(..end).next_back();
                if before.is_some_and(|(other, it)| other + it.backing.size as u64 > start) {
                    return refusal("are mapped already");
                }
                mapped.insert(
                    start,
                    Mapping { backing: map(addresses)?.into(), access: Access::Write },
                );
                Ok(())
            }
            _ => refusal("are not in one reservation"),
        }
    }

    pub(super) fn unmap_reserved(&self, backing: &Backing) {
        let mut reservations = self.0.lock();
        let reservation = reservations.by_start.range_mut(..=backing.device).next_back();
        if let Some((_, Reservation { mappings: Mappings::Chosen { mapped, .. }, .. })) =
            reservation
        {
            mapped.remove(&backing.device);
        }
    }
}

pub(super) fn still_registered(address: u64) -> Error {
    error!(Runtime, "{address:#x} is still registered, though the program has released it")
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
