//! Compare-and-swap: one that fails is only a read.
//!
//! This also finds the load that gives a loop of them its first expected value. Its race with the other
//! waves' atomics is benign, since a stale value only costs a round. `atomicAdd` of a float is such a loop.

use std::collections::VecDeque;

use executor::{Access, Space};
use rustc_hash::FxHashSet;

use super::{Area, Sanitizer};
use crate::code::Marks;
use crate::race::{AccessInfo, AccessKind, Race};
use crate::site::Site;

/// The compiler may put the loads of the other operand between this load and the loop.
const RECENT: usize = 64;

/// A wave's latest loads that no atomic has followed: each one's first address, and its site.
#[derive(Default)]
pub(super) struct RecentLoads(VecDeque<(u64, Site)>);

impl RecentLoads {
    #[inline]
    pub(super) fn note(&mut self, site: Site, load: &Access<'_>) {
        self.0.truncate(RECENT - 1);
        self.0.push_front((load.runs[0].address, site));
    }
}

/// Loads that their wave has followed with a compare-and-swap of the same address.
#[derive(Default)]
pub(super) struct CasLoads(FxHashSet<Site>);

impl CasLoads {
    /// Returns whether an atomic with a result shows more loads to be of this kind.
    pub(super) fn note(
        &mut self,
        recent: &mut RecentLoads,
        atomic: &Access<'_>,
        marks: &Marks,
    ) -> bool {
        let known = self.0.len();
        recent.0.retain(|&(address, site)| {
            let is_guess = address == atomic.runs[0].address;
            self.0.extend((is_guess && marks.is_compare_and_swap).then_some(site));
            !is_guess
        });
        self.0.len() != known
    }

    /// Whether the race is only that of such a load with an atomic.
    pub(super) fn is_benign(&self, Race { earlier, later, .. }: &Race) -> bool {
        let is_cas_load = |load: &AccessInfo, other: &AccessInfo| {
            other.kind == AccessKind::Atomic && self.0.contains(&load.site)
        };
        is_cas_load(earlier, later) || is_cas_load(later, earlier)
    }
}

impl Sanitizer<'_> {
    /// Whether no lane of a compare-and-swap finds the value that it expects.
    #[inline(never)]
    pub(super) fn swaps_nothing(&self, access: &Access<'_>) -> bool {
        let (area, words) = (&self.recent[access].area, access.size / 4);
        let mut lanes = access.each_lane();
        access.is_sync_read
            && lanes.all(|lane| {
                let mut found = [0; 8];
                let bytes = &mut found[..access.size.min(8) as usize];
                let count = match (access.space, area) {
                    (Space::Lds, _) => {
                        let lds = access.state.lds().iter().skip(lane.address as usize);
                        bytes.iter_mut().zip(lds).map(|(to, from)| *to = *from).count()
                    }
                    (_, Area::Allocation(it)) => bytes
                        .iter_mut()
                        .zip(it.peek(lane.address, access.size))
                        .map(|(to, from)| *to = from)
                        .count(),
                    _ => 0,
                };
                // The expected value follows the new one.
                let expected = (0..words).flat_map(|word| {
                    access.state.data(words + word, lane.lanes.trailing_zeros()).to_le_bytes()
                });
                count == bytes.len() && !expected.eq(bytes.iter().copied())
            })
    }
}
