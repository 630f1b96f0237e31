//! Loads and stores of global memory that have not entered shadow memory yet.
//!
//! Most of what a kernel reads it never writes, and most of what it writes no other wave touches. So a
//! page's accesses are only listed, until an atomic touches the page, the list outgrows the page's shadow, or
//! an access may conflict: it meets both the lines that were touched, and the span of what other waves touched.

use std::sync::Arc;

use super::happens_before::{Epoch, WriteClocks};
use super::shadow::{AccessInfo, AccessKind, MAX_SURPLUS};
use crate::cache_line::{LINE, LineMap};
use crate::code::Spelling;
use crate::site::Site;

const PAGE: u64 = LINE * u64::BITS as u64;
const WORDS: usize = PAGE as usize / 4;
/// After so many accesses a page leaves out the loads that add nothing, and after so many it is flushed.
const CROWDED: u32 = 512;
const FULL: u32 = 4096;
/// In place of a count: the page's accesses go straight to shadow memory.
const FLUSHED: u32 = u32::MAX;
/// In place of a word's reader: loads of two workgroups are listed.
const SHARED: u8 = u8::MAX;

/// The part of a run that lies in one page.
#[derive(Clone, Copy)]
pub(super) struct Part {
    pub address: u64,
    pub bytes: u64,
    /// The whole run's first byte and lane.
    pub origin: u64,
    pub lane: u8,
}

impl Part {
    #[inline(always)]
    pub(super) fn whole(run: &executor::Run) -> Self {
        let lane = run.lanes.trailing_zeros() as u8;
        Self { address: run.address, bytes: run.bytes.into(), origin: run.address, lane }
    }

    #[inline(always)]
    pub(super) fn is_in_one_page(&self) -> bool {
        self.address % PAGE + self.bytes <= PAGE
    }

    /// Splits off what lies in the first page.
    #[inline(always)]
    pub(super) fn take_page(&mut self) -> Option<Self> {
        let first = Self { bytes: self.bytes.min(PAGE - self.address % PAGE), ..*self };
        (self.address, self.bytes) = (self.address + first.bytes, self.bytes - first.bytes);
        (first.bytes != 0).then_some(first)
    }
}

/// From the first byte of a page that was touched to the last, and the same for those that were stored.
/// Each start counts back from the page's end, so that zeros are empty and the greater of two is their union.
#[derive(Clone, Copy, Default)]
struct Spans([i16; 4]);

impl Spans {
    #[inline(always)]
    fn join(self, other: Self) -> Self {
        Self(std::array::from_fn(|index| self.0[index].max(other.0[index])))
    }
}

#[derive(Clone, Copy, Default)]
struct Page {
    /// The newest access, from 1.
    last: u32,
    count: u32,
    /// Its table of readers, from 1.
    readers: u32,
    /// Who made the newest access, and when that workgroup's barrier had opened.
    group: u32,
    wave: u8,
    barrier: u64,
    all: Spans,
    of_other_groups: Spans,
    since_barrier: Spans,
    /// What that wave may conflict with.
    foreign: Spans,
    /// A bit for each line that was touched, and for each that was stored to.
    touched: u64,
    stored: u64,
}

/// A [`Part`] and its [`AccessInfo`], packed. `origin` counts from the page's start, so it may be negative.
struct Listed {
    previous: u32,
    /// The index of what it shares with other parts.
    header: u32,
    origin: i16,
    bytes: u16,
    lane: u8,
}

struct Header {
    epoch: u32,
    site: Site,
    size: u8,
    step: u8,
    kind: AccessKind,
    spelling: Spelling,
}

#[derive(Default)]
pub(super) struct Deferred {
    pages: LineMap<Page>,
    listed: Vec<Listed>,
    headers: Vec<Header>,
    epochs: Vec<(Epoch, Option<Arc<WriteClocks>>)>,
    /// For each word of a crowded page, a hash of a workgroup whose load is listed, or else 0.
    readers: Vec<[u8; WORDS]>,
    /// How many loads of shared words are listed all the same.
    surplus: usize,
}

/// Lists the parts of one access.
pub(super) struct Lister<'a> {
    all: &'a mut Deferred,
    /// As in [`Page`].
    by: (u32, u64, u8),
    is_store: bool,
    can_synchronise: bool,
}

impl Deferred {
    #[inline(always)]
    pub(super) fn begin(
        &mut self,
        info: AccessInfo,
        epoch: Epoch,
        write_clocks: Option<&Arc<WriteClocks>>,
        can_synchronise: bool,
    ) -> Option<Lister<'_>> {
        let AccessInfo { kind, spelling, site, size, step, .. } = info;
        // A wave has 64 runs at most, each in two pages.
        if kind == AccessKind::Atomic || self.listed.len() >= u32::MAX as usize - 128 {
            return None;
        }
        // The last access may have had nothing listed.
        self.headers.truncate(self.listed.last().map_or(0, |it| it.header as usize + 1));
        self.epochs.truncate(self.headers.last().map_or(0, |it| it.epoch as usize + 1));
        // No two waves have one time, and a wave takes a new one at each barrier.
        if write_clocks.is_some() || self.epochs.last().is_none_or(|it| it.0.time != epoch.time) {
            push(&mut self.epochs, (epoch, write_clocks.cloned()));
        }
        push(
            &mut self.headers,
            Header { epoch: self.epochs.len() as u32 - 1, site, size, step, kind, spelling },
        );
        Some(Lister {
            all: self,
            by: (epoch.group, epoch.barrier, epoch.wave),
            is_store: kind == AccessKind::Store,
            can_synchronise,
        })
    }

    #[inline]
    pub(super) fn is_flushed(&mut self, address: u64) -> bool {
        self.pages.get(address / PAGE).count == FLUSHED
    }

    #[inline]
    pub(super) fn has_stores(&mut self, address: u64) -> bool {
        self.pages.get(address / PAGE).stored != 0
    }

    /// Gives the accesses of the page at `address`, oldest first, and lists no more there.
    #[inline(always)]
    pub(super) fn flush(
        &mut self,
        address: u64,
        each: impl FnMut(Part, AccessInfo, Epoch, Clocks<'_>),
    ) {
        let page = self.pages.get(address / PAGE);
        if page.count != FLUSHED {
            (page.count, page.stored) = (FLUSHED, 0);
            let last = page.last;
            self.replay(address / PAGE * PAGE, last, each);
        }
    }

    #[inline(never)]
    fn replay(
        &self,
        start: u64,
        last: u32,
        mut each: impl FnMut(Part, AccessInfo, Epoch, Clocks<'_>),
    ) {
        let at = |index: u32| self.listed.get((index as usize).wrapping_sub(1));
        let listed = Vec::from_iter(std::iter::successors(at(last), |it| at(it.previous)));
        for &&Listed { header, origin, bytes, lane, .. } in listed.iter().rev() {
            let Header { epoch, site, size, step, kind, spelling } = self.headers[header as usize];
            let (epoch @ Epoch { group, wave, .. }, ref clocks) = self.epochs[epoch as usize];
            let info =
                AccessInfo { kind, spelling, site, group, wave, size, step, lane: 0, origin: 0 };
            let origin = start.wrapping_add_signed(origin.into());
            let part = Part { address: origin.max(start), bytes: bytes.into(), origin, lane };
            each(part, info, epoch, clocks.as_ref().filter(|_| kind == AccessKind::Store));
        }
    }

    pub(super) fn clear(&mut self) {
        self.pages.clear();
        self.listed.clear();
        self.headers.clear();
        self.epochs.clear();
        self.readers.clear();
        self.surplus = 0;
    }
}

pub(super) type Clocks<'a> = Option<&'a Arc<WriteClocks>>;

impl Lister<'_> {
    #[inline(always)]
    pub(super) fn reborrow(&mut self) -> Lister<'_> {
        Lister { all: self.all, ..*self }
    }

    /// Returns whether shadow memory can do without the part for now.
    #[inline(always)]
    pub(super) fn list(&mut self, part: Part) -> bool {
        let Deferred { pages, listed, headers, readers, surplus, .. } = self.all;
        let (page, (group, barrier, wave)) = (pages.get(part.address / PAGE), self.by);
        if page.count >= FULL {
            return false;
        }
        if (page.group, page.barrier, page.wave) != (group, barrier, wave) {
            if page.group != group {
                page.of_other_groups = page.all;
            }
            if (page.group, page.barrier) != (group, barrier) {
                page.since_barrier = Spans::default();
            }
            page.foreign = page.of_other_groups.join(page.since_barrier);
            (page.group, page.barrier, page.wave) = (group, barrier, wave);
        }
        let start = (part.address % PAGE) as i16;
        let (back, end) = (PAGE as i16 - start, start + part.bytes as i16);
        let (own, [foreign_back, foreign_end]) = match (self.is_store, page.foreign.0) {
            (true, [a, b, ..]) => (Spans([back, end, back, end]), [a, b]),
            (false, [.., a, b]) => (Spans([back, end, 0, 0]), [a, b]),
        };
        let lines = !0 << (start as u64 / LINE) & !0 >> (63 - (end as u64 - 1) / LINE);
        let meets = lines & if self.is_store { page.touched } else { page.stored } != 0;
        if meets && start < foreign_end && PAGE as i16 - foreign_back < end {
            return false;
        }
        page.touched |= lines;
        page.stored |= if self.is_store { lines } else { 0 };
        (page.all, page.since_barrier) = (page.all.join(own), page.since_barrier.join(own));
        if page.count >= CROWDED && !self.is_store && is_shared(readers, page, [start, end], group)
        {
            if !self.can_synchronise || *surplus >= MAX_SURPLUS {
                return true;
            }
            *surplus += 1;
        } else {
            // Shadow memory is the smaller for long runs that are repeated.
            page.count += 1 + if page.count >= CROWDED { part.bytes as u32 / 32 } else { 0 };
        }
        push(
            listed,
            Listed {
                previous: page.last,
                header: headers.len() as u32 - 1,
                origin: part.origin.wrapping_sub(part.address / PAGE * PAGE) as i16,
                bytes: part.bytes as u16,
                lane: part.lane,
            },
        );
        page.last = listed.len() as u32;
        true
    }
}

/// Whether loads of two workgroups are listed for all these bytes, so that a store would find one of
/// another. If not, this load is taken to be listed.
#[inline(always)]
fn is_shared(all: &mut Vec<[u8; WORDS]>, page: &mut Page, span: [i16; 2], group: u32) -> bool {
    if page.readers == 0 {
        all.push([0; WORDS]);
        page.readers = all.len() as u32;
    }
    let (readers, [start, end]) = (&mut all[page.readers as usize - 1], span.map(|it| it as usize));
    let is_whole = |words: &[u8]| {
        let (rows, rest) = words.as_chunks::<16>();
        rows.iter().all(|it| *it == [SHARED; 16]) && rest.iter().all(|&it| it == SHARED)
    };
    if is_whole(&readers[start / 4..end.div_ceil(4)]) {
        return true;
    }
    let own = (group % 254) as u8 + 1;
    for reader in readers.get_mut(start.div_ceil(4)..end / 4).unwrap_or_default() {
        *reader = if *reader == 0 || *reader == own { own } else { SHARED };
    }
    false
}

/// Unlike `Vec::push`, this is always in line, so that the item's fields go straight to their places.
#[inline(always)]
pub(super) fn push<T>(list: &mut Vec<T>, item: T) {
    list.reserve(1);
    list.spare_capacity_mut()[0].write(item);
    // SAFETY: that element was just written.
    unsafe { list.set_len(list.len() + 1) };
}
