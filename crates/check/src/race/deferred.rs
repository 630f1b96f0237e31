//! Loads of global memory that have not entered shadow memory yet.
//!
//! Loads alone cannot race, and most of what a kernel reads it never writes. So a page's loads are
//! only listed, until something else touches the page or the list outgrows the page's shadow.

use super::happens_before::Epoch;
use super::shadow::{AccessInfo, AccessKind};
use crate::cache_line::LineMap;
use crate::code::Spelling;
use crate::site::Site;

const PAGE: u64 = 16 << 10;
const MAX_LOADS: u32 = 2048;
/// In place of a count: the page's accesses go straight to shadow memory.
const FLUSHED: u32 = u32::MAX;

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

    /// Splits off what lies in the first page.
    #[inline(always)]
    pub(super) fn take_page(&mut self) -> Option<Self> {
        let first = Self { bytes: self.bytes.min(PAGE - self.address % PAGE), ..*self };
        (self.address, self.bytes) = (self.address + first.bytes, self.bytes - first.bytes);
        (first.bytes != 0).then_some(first)
    }
}

#[derive(Clone, Copy, Default)]
struct Page {
    /// The newest load, from 1.
    last: u32,
    count: u32,
}

/// A [`Part`] and its [`AccessInfo`], packed. `origin` counts from the page's start, so it may be negative.
struct Load {
    previous: u32,
    epoch: u32,
    site: Site,
    origin: i16,
    bytes: u16,
    lane: u8,
    size: u8,
    step: u8,
    spelling: Spelling,
}

#[derive(Default)]
pub(super) struct DeferredLoads {
    pages: LineMap<Page>,
    loads: Vec<Load>,
    epochs: Vec<Epoch>,
}

impl DeferredLoads {
    /// Returns whether the load was listed.
    #[inline(always)]
    pub(super) fn defer(&mut self, part: Part, info: AccessInfo, epoch: Epoch) -> bool {
        let page = self.pages.get(part.address / PAGE);
        if page.count >= MAX_LOADS || self.loads.len() >= u32::MAX as usize {
            return false;
        }
        // No two waves have one time, and a wave takes a new one at each barrier.
        if self.epochs.last().is_none_or(|last| last.time != epoch.time) {
            self.epochs.push(epoch);
        }
        self.loads.push(Load {
            previous: page.last,
            epoch: self.epochs.len() as u32 - 1,
            site: info.site,
            origin: part.origin.wrapping_sub(part.address / PAGE * PAGE) as i16,
            bytes: part.bytes as u16,
            lane: part.lane,
            size: info.size,
            step: info.step,
            spelling: info.spelling,
        });
        *page = Page { last: self.loads.len() as u32, count: page.count + 1 };
        true
    }

    /// Gives the loads of the page at `address`, oldest first, and lists no more there.
    #[inline(always)]
    pub(super) fn flush(&mut self, address: u64, each: impl FnMut(Part, AccessInfo, Epoch)) {
        let page = self.pages.get(address / PAGE);
        if page.count != FLUSHED {
            page.count = FLUSHED;
            let last = page.last;
            self.replay(address / PAGE * PAGE, last, each);
        }
    }

    #[inline(never)]
    fn replay(&self, start: u64, last: u32, mut each: impl FnMut(Part, AccessInfo, Epoch)) {
        let at = |index: u32| self.loads.get((index as usize).wrapping_sub(1));
        let loads = Vec::from_iter(std::iter::successors(at(last), |load| at(load.previous)));
        for &&Load { epoch, site, origin, bytes, lane, size, step, spelling, .. } in
            loads.iter().rev()
        {
            let (epoch, origin) =
                (self.epochs[epoch as usize], start.wrapping_add_signed(origin.into()));
            let (kind, group, wave) = (AccessKind::Load, epoch.group, epoch.wave);
            let info =
                AccessInfo { kind, spelling, site, group, wave, size, step, lane: 0, origin: 0 };
            each(
                Part { address: origin.max(start), bytes: bytes.into(), origin, lane },
                info,
                epoch,
            );
        }
    }

    pub(super) fn clear(&mut self) {
        self.pages.clear();
        self.loads.clear();
        self.epochs.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::super::happens_before::HappensBefore;
    use super::*;
    use crate::launch::WaveId;

    fn load() -> (AccessInfo, Epoch) {
        let mut happens_before = HappensBefore::new(false, false, 8);
        happens_before.start_group(0, 4);
        let (kind, site) = (AccessKind::Load, Site::default());
        let info = AccessInfo {
            kind,
            spelling: Default::default(),
            site,
            group: 7,
            wave: 3,
            size: 4,
            step: 4,
            lane: 0,
            origin: 0,
        };
        (info, happens_before.wave_clock(WaveId { group: 7, slot: 0, wave: 3 }).epoch)
    }

    #[test]
    fn a_run_across_two_pages_keeps_its_lanes() {
        let (mut deferred, (info, epoch), edge) = (DeferredLoads::default(), load(), 5 * PAGE);
        let mut rest =
            Part::whole(&executor::Run { address: edge - 8, bytes: 40, lanes: 0x3ff << 6 });
        while let Some(part) = rest.take_page() {
            assert!(deferred.defer(part, info, epoch));
        }
        let mut seen = Vec::new();
        for address in [edge, edge - 1, edge] {
            deferred.flush(address, |part, info, _| {
                let lane = info.placed(part, part.address / 64).lane_at(part.address as u32 % 64);
                seen.push((part.address, part.bytes, info.group, info.wave, lane));
            });
        }
        assert_eq!(seen, [(edge, 32, 7, 3, 8), (edge - 8, 8, 7, 3, 6)]);
    }

    #[test]
    fn a_full_page_gives_its_loads_in_order_and_takes_no_more() {
        let (mut deferred, (info, epoch), mut seen) =
            (DeferredLoads::default(), load(), Vec::new());
        let byte = |address| Part { address, bytes: 1, origin: address, lane: 0 };
        let taken = (0..PAGE).take_while(|&at| deferred.defer(byte(at), info, epoch)).count();
        deferred.flush(0, |part, _, _| seen.push(part.address));
        assert_eq!((taken, seen), (MAX_LOADS as usize, Vec::from_iter(0..MAX_LOADS.into())));
        assert!(!deferred.defer(byte(0), info, epoch) && deferred.defer(byte(PAGE), info, epoch));
    }
}
