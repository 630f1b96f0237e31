//! The program's memory as the sanitizer knows it: exact sizes, what has been freed, and which
//! bytes have been written.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Deref;
use std::process;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use memmap2::{MmapRaw, UncheckedAdvice};

use super::cache_line::{LINE, pieces};
use super::checks::Checks;
use super::finding::Finding;
use super::host::HostStack;
use super::program::Program;
use super::record::Record;
use hipstate_lock::Lock;

/// Addresses on each side of an allocation that nothing else gets, so that a stray one has an owner:
/// AddressSanitizer's redzone.
pub const MARGIN: usize = 64 << 10;
/// Freed addresses are not used again until this many allocations or bytes have been freed.
const QUARANTINE: (usize, usize) = (8192, 64 << 30);

#[derive(Default)]
pub(crate) struct Table {
    /// By the start of the margin.
    known: BTreeMap<u64, Arc<Allocation>>,
    freed: VecDeque<Arc<Allocation>>,
    freed_bytes: usize,
    count: u64,
    pub(crate) serial: u64,
    /// What `count` was when a kernel last ran unwatched.
    trusted: u64,
}

/// Anonymous memory of the agent's.
type Pages = dyn Deref<Target = MmapRaw> + Send + Sync;

pub enum Origin {
    /// With the mapping that holds it and both margins.
    Device(Arc<Pages>),
    Host(Arc<Pages>),
    Pinned,
    /// A writable segment of loaded code.
    Variables(Arc<Program>),
}

pub(super) struct Allocation {
    pub start: u64,
    pub size: u64,
    origin: Origin,
    /// Its place among the process's allocations, from 1.
    number: u64,
    /// Its place among all that was ever tracked. A later one may have the addresses of an earlier.
    pub serial: u64,
    is_freed: AtomicBool,
    /// A bit for each byte of device memory. The host writes other memory unseen.
    written: Option<Box<[AtomicU64]>>,
    /// An address before which all of it is known to be written, which saves looking at the bits.
    written_until: AtomicU64,
    /// Whether a kernel that was not watched may have written it.
    is_trusted: AtomicBool,
    is_fine_grained: AtomicBool,
    /// Where it was allocated, and where freed.
    stacks: Vec<HostStack>,
    /// Where a stream was told to free it.
    pub freed_at: Lock<Option<HostStack>>,
    /// A word to which a kernel has copied what nothing wrote, and what is reported if the host fetches it.
    unwritten_copy: Lock<Option<(u64, Finding)>>,
}

/// Dropping it marks the allocation as freed.
pub struct Tracked(Arc<Allocation>, Arc<Checks>);

impl Checks {
    pub fn track(self: &Arc<Self>, start: u64, size: usize, origin: Origin) -> Tracked {
        let size = size as u64;
        // SAFETY: zeros are valid atomics.
        let zeros = || unsafe { Box::new_zeroed_slice(size.div_ceil(LINE) as usize).assume_init() };
        let written = matches!(origin, Origin::Device(_)).then(zeros);
        let mut allocation = Allocation::new(start, size, origin, written);
        if allocation.mapping().is_some() {
            allocation.stacks.push(HostStack::here());
            self.journals.write([Record::Allocated {
                process: process::id(),
                address: start,
                size,
            }]);
        }
        let mut table = self.allocations.lock();
        table.count += u64::from(allocation.mapping().is_some());
        table.serial += 1;
        (allocation.number, allocation.serial) = (table.count, table.serial);
        let allocation = Arc::new(allocation);
        table.known.insert(allocation.key(), allocation.clone());
        Tracked(allocation, self.clone())
    }

    /// The allocation that `address` lies in or beside.
    pub(crate) fn allocation_at(&self, address: u64) -> Option<Arc<Allocation>> {
        self.before(address).filter(|it| {
            let end = match &it.origin {
                Origin::Device(mapping) | Origin::Host(mapping) => it.key() + mapping.len() as u64,
                Origin::Pinned => it.start + it.size,
                // The page after the last segment is the image's too.
                Origin::Variables(_) => (it.start + it.size).next_multiple_of(4096),
            };
            address < end
        })
    }

    fn before(&self, address: u64) -> Option<Arc<Allocation>> {
        self.allocations.lock().known.range(..=address).next_back().map(|(_, it)| it.clone())
    }

    /// Relates a finding's first address to its allocation, and says where that came from.
    pub(crate) fn located(&self, mut finding: Finding, address: u64) -> Finding {
        let near = |it: &Arc<Allocation>| address < it.start + it.size + MARGIN as u64;
        let Some(allocation) =
            self.allocation_at(address).or_else(|| self.before(address).filter(near))
        else {
            finding.address = Some(format!("address {address:#x}, which is in no allocation"));
            return finding;
        };
        let Allocation { start, size, number, .. } = *allocation;
        let (start, size, name) = match &allocation.origin {
            _ if allocation.is_freed() => (start, size, format!("freed allocation #{number}")),
            Origin::Device(_) => (start, size, format!("device allocation #{number}")),
            Origin::Host(_) => (start, size, format!("host or managed allocation #{number}")),
            Origin::Pinned => (start, size, "pinned host memory".into()),
            Origin::Variables(program) => match program.variable_before(address) {
                Some((start, size, name)) => (start, size, format!("the variable {name}")),
                None => (start, size, "the code object's variables".into()),
            },
        };
        finding.address = Some(relate(address.wrapping_sub(start) as i64, size, &name));
        let stacks = ["allocated", "freed"].into_iter().zip(&allocation.stacks);
        finding.causes.extend(stacks.map(|(what, stack)| self.host_action(what, stack)));
        finding
    }

    /// What a kernel would read at a range of the program's memory. Empty if the host may have unmapped it.
    pub(crate) fn peek(&self, address: u64, bytes: u32) -> Vec<u8> {
        let allocation = self.allocation_at(address);
        allocation.map_or_else(Vec::new, |it| it.peek(address, bytes).collect())
    }

    /// Notes whether the allocation at `address` is coherent with the host while a kernel runs.
    pub fn set_fine_grained(&self, address: u64, is_fine: bool) {
        self.allocation_at(address).inspect(|it| it.is_fine_grained.store(is_fine, Relaxed));
    }

    /// A kernel runs unwatched, and may write any memory that there is.
    pub(crate) fn trust_all(&self) {
        let table = &mut *self.allocations.lock();
        if std::mem::replace(&mut table.trusted, table.count) != table.count {
            table.known.values().for_each(|it| it.is_trusted.store(true, Relaxed));
        }
    }

    /// Notes that the host has filled a range.
    pub fn filled(&self, to: u64, size: usize) {
        if let Some(allocation) = self.allocation_at(to).filter(|it| it.holds(to, size as u64)) {
            allocation.mark_written(to, size as u64);
        }
    }

    /// Notes a copy. What nothing had written stays so where it lands.
    pub fn copied(&self, to: u64, from: u64, size: usize) {
        let size = size as u64;
        let target = self.allocation_at(to).filter(|it| it.holds(to, size));
        if target.as_ref().is_none_or(|it| it.is_on_host()) {
            return self.fetched(from, size);
        }
        let Some(target) = target else { return };
        let source = self
            .allocation_at(from)
            .filter(|it| it.holds(from, size) && !it.is_written(from, size));
        let (Some(source), Some(bits)) = (source, &target.written) else {
            target.mark_written(to, size);
            return;
        };
        let mut from = from;
        target.written_until.fetch_min(to, Relaxed);
        for (line, mask) in pieces(to - target.start, size) {
            let written = source.written_from(from) << mask.trailing_zeros() & mask;
            bits[line as usize].update(Relaxed, Relaxed, |old| old & !mask | written);
            from += u64::from(mask.count_ones());
        }
    }

    /// The host copies a range to its own memory.
    fn fetched(&self, from: u64, size: u64) {
        let Some(source) = self.allocation_at(from) else { return };
        let is_fetched = |(word, _): &mut (u64, Finding)| word.wrapping_sub(from) < size;
        let copy = source.unwritten_copy.lock().take_if(is_fetched);
        if let Some((_, finding)) = copy.filter(|it| !source.is_written(it.0, 1)) {
            self.report(finding);
        }
    }
}

impl Drop for Tracked {
    fn drop(&mut self) {
        let Some(mapping) = self.0.mapping() else {
            return self.1.allocations.lock().forget(&self.0);
        };
        self.0.is_freed.store(true, Relaxed);
        self.1.journals.write([Record::Freed { process: process::id(), address: self.0.start }]);
        // SAFETY: the range is exactly that of a mapping that this keeps alive. It stays mapped and
        // becomes zeros, and an `MmapRaw` lends no reference through which that could be seen.
        let _ = unsafe { mapping.unchecked_advise(UncheckedAdvice::DontNeed) };

        // Kernels that are running keep the bits. The quarantine needs none.
        let remains =
            Allocation::new(self.0.start, self.0.size, Origin::Host(mapping.clone()), None);
        let freed = self.0.freed_at.lock().take().unwrap_or_else(HostStack::here);
        let (number, stacks) = (self.0.number, [&self.0.stacks[..], &[freed]].concat());
        let remains = Arc::new(Allocation { number, stacks, is_freed: true.into(), ..remains });
        let mut table = self.1.allocations.lock();
        table.known.insert(remains.key(), remains.clone());
        table.freed.push_back(remains);
        table.freed_bytes += self.0.size as usize;
        while (table.freed.len() > QUARANTINE.0 || table.freed_bytes > QUARANTINE.1)
            && let Some(oldest) = table.freed.pop_front()
        {
            table.freed_bytes -= oldest.size as usize;
            table.forget(&oldest);
        }
    }
}

impl Table {
    /// Pinned ranges may share their start.
    fn forget(&mut self, allocation: &Arc<Allocation>) {
        if self.known.get(&allocation.key()).is_some_and(|it| Arc::ptr_eq(it, allocation)) {
            self.known.remove(&allocation.key());
        }
    }
}

pub(super) fn relate(offset: i64, size: u64, name: &str) -> String {
    format!("offset {offset} of {name}, which has {size} bytes")
}

impl Allocation {
    fn new(start: u64, size: u64, origin: Origin, written: Option<Box<[AtomicU64]>>) -> Self {
        let is_fine_grained = matches!(origin, Origin::Host(_)).into();
        let (number, is_freed, is_trusted, stacks, freed_at, unwritten_copy) = Default::default();
        Self {
            start,
            size,
            origin,
            number,
            serial: 0,
            is_freed,
            written_until: if written.is_some() { start } else { u64::MAX }.into(),
            written,
            is_trusted,
            is_fine_grained,
            stacks,
            freed_at,
            unwritten_copy,
        }
    }

    /// Whether the program allocated it, and so may free it.
    pub(super) fn is_allocated(&self) -> bool {
        self.mapping().is_some()
    }

    /// Only for a kernel's observer. It gives nothing unless the range lies in memory of the agent's.
    pub(super) fn peek(&self, address: u64, bytes: u32) -> impl Iterator<Item = u8> {
        let bytes = if self.holds(address, bytes.into()) && !self.is_pinned() { bytes } else { 0 };
        // SAFETY: this keeps its mapping alive, and a dispatch keeps its own code's variables. The
        // software agent's addresses are the host's.
        (address..address + u64::from(bytes)).map(|at| unsafe { (at as *const u8).read_volatile() })
    }

    /// As `holds`, but each variable counts by itself.
    pub(super) fn holds_in_one(&self, address: u64, bytes: u64) -> bool {
        let Origin::Variables(program) = &self.origin else { return self.holds(address, bytes) };
        let variable = program.variable_before(address);
        variable.is_none_or(|(start, size, _)| (address - start).saturating_add(bytes) <= size)
    }

    pub(super) fn is_pinned(&self) -> bool {
        matches!(self.origin, Origin::Pinned)
    }

    /// Whether the host reads and writes it unseen.
    #[inline]
    pub(super) fn is_on_host(&self) -> bool {
        matches!(self.origin, Origin::Host(_) | Origin::Pinned)
    }

    pub(super) fn is_fine_grained(&self) -> bool {
        self.is_fine_grained.load(Relaxed)
    }

    /// Notes that a kernel has copied unwritten bytes to a range that lies within it.
    pub(super) fn mark_unwritten(&self, address: u64, bytes: u64) {
        let Some(bits) = &self.written else { return };
        self.written_until.fetch_min(address, Relaxed);
        for (line, mask) in pieces(address - self.start, bytes) {
            bits[line as usize].fetch_and(!mask, Relaxed);
        }
    }

    /// Has `finding` reported if the host fetches the unwritten word at `address`.
    pub(super) fn report_when_fetched(&self, address: u64, finding: impl FnOnce() -> Finding) {
        if self.unwritten_copy.lock().as_ref().is_none_or(|it| self.is_written(it.0, 1)) {
            let finding = finding();
            *self.unwritten_copy.lock() = Some((address, finding));
        }
    }

    fn mapping(&self) -> Option<&Arc<Pages>> {
        match &self.origin {
            Origin::Device(mapping) | Origin::Host(mapping) => Some(mapping),
            _ => None,
        }
    }

    fn key(&self) -> u64 {
        self.mapping().map_or(self.start, |mapping| mapping.as_ptr() as u64)
    }

    #[inline]
    pub(super) fn is_freed(&self) -> bool {
        self.is_freed.load(Relaxed)
    }

    #[inline]
    pub(super) fn holds(&self, address: u64, bytes: u64) -> bool {
        address.wrapping_sub(self.start).saturating_add(bytes) <= self.size
    }

    /// Over all calls, it looks at each line about once.
    pub(super) fn lengthen_written_prefix(&self) {
        let Some(bits) = &self.written else { return };
        let old = self.written_until.load(Relaxed);
        let first = (old - self.start) / LINE;
        let full = bits.iter().skip(first as usize).take_while(|it| it.load(Relaxed) == !0).count();
        let new = self.start + (first + full as u64) * LINE;
        let _ = self.written_until.compare_exchange(old, new, Relaxed, Relaxed);
    }

    /// An address before which all of it may surely be read.
    #[inline(always)]
    pub(super) fn readable_until(&self) -> u64 {
        if self.is_freed() {
            0
        } else {
            self.written_until.load(Relaxed).min(self.start + self.size)
        }
    }

    #[inline(always)]
    pub(super) fn is_in_written_prefix(&self, end: u64) -> bool {
        end <= self.written_until.load(Relaxed)
    }

    /// The range lies within it.
    #[inline]
    pub(super) fn is_written(&self, address: u64, bytes: u64) -> bool {
        let Some(bits) = &self.written else { return true };
        pieces(address - self.start, bytes)
            .all(|(line, mask)| mask & !bits[line as usize].load(Relaxed) == 0)
            || self.is_trusted.load(Relaxed)
    }

    /// A bit for each of the 64 bytes from `address`, which lies within it.
    pub(super) fn written_from(&self, address: u64) -> u64 {
        let Some(bits) = self.written.as_ref().filter(|_| !self.is_trusted.load(Relaxed)) else {
            return !0;
        };
        let offset = address - self.start;
        let word = |line: u64| bits.get(line as usize).map_or(0, |it| u128::from(it.load(Relaxed)));
        ((word(offset / LINE + 1) << LINE | word(offset / LINE)) >> (offset % LINE)) as u64
    }

    /// The range lies within it. Returns whether any of it was unwritten.
    #[inline]
    pub(super) fn mark_written(&self, address: u64, bytes: u64) -> bool {
        let (Some(bits), mut is_new) = (&self.written, false) else { return false };
        for (line, mask) in pieces(address - self.start, bytes) {
            let word = &bits[line as usize];
            if mask & !word.load(Relaxed) != 0 {
                is_new = true;
                match mask {
                    u64::MAX => word.store(mask, Relaxed),
                    _ => _ = word.fetch_or(mask, Relaxed),
                }
            }
        }
        is_new && !self.is_trusted.load(Relaxed)
    }
}
