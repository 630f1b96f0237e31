//! The bytes that one command touches, as ranges with the instruction that first touched each.

use std::sync::OnceLock;

use crate::cache_line::{LINE, LineMap, pieces};
use crate::site::Site;
use hipstate_lock::Lock;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Touch {
    Read,
    Write,
    Atomic,
    /// An atomic or volatile read, by which a command may wait for another.
    SyncRead,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Range {
    pub start: u64,
    pub end: u64,
    pub site: Site,
}

const RECENT: usize = 64;
const ENDS: usize = 512;
/// The most bytes of one lane, and how many ranges there are before reads so short make no more.
const LANE_BYTES: u64 = 16;
const MANY: usize = if cfg!(test) { 8 } else { 1 << 16 };

/// Most instructions go through memory in order, and only lengthen their latest range.
pub(crate) struct Recorder {
    ranges: [Vec<Range>; 4],
    /// For each kind, and some bits of a site, the index of a range.
    recent: [[u32; RECENT]; 4],
    /// The same by a hash of a site and of where the range ends, for the rows of a tile.
    ends: [u32; ENDS],
    /// The bytes with which ranges began, so that no more are made than there are bytes.
    seen: [LineMap<u64>; 4],
    /// Those reads, with the site that first read each line.
    gathered: LineMap<(u64, Site)>,
}

impl Default for Recorder {
    fn default() -> Self {
        Self {
            ranges: Default::default(),
            recent: [[0; RECENT]; 4],
            ends: [0; ENDS],
            seen: Default::default(),
            gathered: LineMap::default(),
        }
    }
}

impl Recorder {
    #[inline(always)]
    pub(crate) fn add(&mut self, touch: Touch, site: Site, start: u64, bytes: u64) {
        let (kind, end) = (touch as usize, start + bytes);
        if touch == Touch::Read && bytes <= LANE_BYTES && self.ranges[kind].len() >= MANY {
            return pieces(start, bytes).for_each(|(line, mask)| {
                let (bits, first) = self.gathered.get(line);
                (*first, *bits) = (if *bits == 0 { site } else { *first }, *bits | mask);
            });
        }
        let recent = &mut self.recent[kind][site.spread() % RECENT];
        let ranges = &mut self.ranges[kind];
        if let Some(last) = ranges.get_mut(*recent as usize)
            && (last.site == site && start <= last.end && last.start <= end)
        {
            (last.start, last.end) = (last.start.min(start), last.end.max(end));
            return;
        }
        let slot = |end: u64| {
            ((end + site.spread() as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 55) as usize % ENDS
        };
        let before = self.ends[slot(start)];
        if bytes > LANE_BYTES
            && let Some(row) =
                ranges.get_mut(before as usize).filter(|it| it.site == site && it.end == start)
        {
            (row.end, self.ends[slot(end)]) = (end, before);
            return;
        }
        let mut is_new = false;
        for (line, mask) in pieces(start, bytes) {
            let seen = self.seen[kind].get(line);
            is_new |= mask & !*seen != 0;
            *seen |= mask;
        }
        if is_new {
            (*recent, self.ends[slot(end)]) = (ranges.len() as u32, ranges.len() as u32);
            ranges.push(Range { start, end, site });
        }
    }

    pub(super) fn finish(mut self) -> Footprint {
        let reads = &mut self.ranges[Touch::Read as usize];
        for (line, &(mut bits, site)) in self.gathered.iter() {
            while bits != 0 {
                let start = line * LINE + u64::from(bits.trailing_zeros());
                let end = start + u64::from((bits >> bits.trailing_zeros()).trailing_ones());
                match reads.last_mut().filter(|it| it.end == start && it.site == site) {
                    Some(last) => last.end = end,
                    None => reads.push(Range { start, end, site }),
                }
                bits &= (bits | (bits - 1)).wrapping_add(1);
            }
        }
        Footprint::new(self.ranges)
    }
}

/// Sorting waits for the first comparison, which a program with one stream never makes.
pub(super) struct Footprint {
    pub len: usize,
    pub has_sync_reads: bool,
    unsorted: Lock<[Vec<Range>; 4]>,
    sorted: OnceLock<[Vec<Range>; 4]>,
}

impl Footprint {
    /// Takes the ranges of each [`Touch`].
    pub(super) fn new(ranges: [Vec<Range>; 4]) -> Self {
        Self {
            len: ranges.iter().map(Vec::len).sum(),
            has_sync_reads: !ranges[Touch::SyncRead as usize].is_empty(),
            unsorted: Lock::new(ranges),
            sorted: OnceLock::new(),
        }
    }

    /// In order, and disjoint.
    pub(super) fn of(&self, touch: Touch) -> &[Range] {
        let sort = || std::mem::take(&mut *self.unsorted.lock()).map(disjoint);
        &self.sorted.get_or_init(sort)[touch as usize]
    }
}

fn disjoint(mut ranges: Vec<Range>) -> Vec<Range> {
    ranges.sort_unstable_by_key(|it| it.start);
    ranges.dedup_by(|next, last| {
        let joins = next.end <= last.end || next.start <= last.end && next.site == last.site;
        match joins {
            true => last.end = last.end.max(next.end),
            false => next.start = next.start.max(last.end),
        }
        joins
    });
    ranges.shrink_to_fit();
    ranges
}

/// Each pair of ranges that share bytes. Stretches that only one side touches are skipped by bisection.
pub(super) fn overlaps<'a>(
    mut left: &'a [Range],
    mut right: &'a [Range],
) -> impl Iterator<Item = [Range; 2]> {
    std::iter::from_fn(move || {
        loop {
            let (first, second) = (*left.first()?, *right.first()?);
            let skip = |all: &'a [Range], until| &all[all.partition_point(|it| it.end <= until)..];
            if first.end <= second.start {
                left = skip(left, second.start);
            } else if second.end <= first.start {
                right = skip(right, first.start);
            } else {
                let shorter = if first.end <= second.end { &mut left } else { &mut right };
                *shorter = &shorter[1..];
                return Some([first, second]);
            }
        }
    })
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn overlaps_are_the_common_bytes(
        accesses in proptest::collection::vec((0..2usize, 0..3u32, 0..400u64, 1..20u64), 0..60),
    ) {
        use std::collections::BTreeSet;
        let (mut recorders, mut bytes): ([Recorder; 2], [BTreeSet<u64>; 2]) = Default::default();
        for (side, pc, start, size) in accesses {
            let site = crate::site::Sites::default().at(8 * pc, None);
            recorders[side].add(Touch::Read, site, start, size);
            bytes[side].extend(start..start + size);
        }
        let [left, right] = recorders.map(Recorder::finish);
        let found = overlaps(left.of(Touch::Read), right.of(Touch::Read));
        let found = found.flat_map(|[a, b]| a.start.max(b.start)..a.end.min(b.end));
        assert!(found.eq(bytes[0].intersection(&bytes[1]).copied()));
    }
}
