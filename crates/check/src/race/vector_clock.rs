//! A vector clock over all workgroups of a grid, which takes constant time to join.
//!
//! Clocks that have little in common, such as those of many atomic counters, take as long to merge as
//! the grid is large, and mostly the result is never read. So such a join is lazy: it only notes its
//! two parts. A query searches them, and they are merged once searching has cost as much as that would.

use std::collections::VecDeque;
use std::mem::take;
use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::trie::Trie;
use hipstate_lock::Lock;

/// The most nodes that a join merges at once: a few paths of the largest trie.
const JOIN_BUDGET: usize = 32;
/// Merging a node takes about as long as this many steps of a search.
const STEPS_PER_NODE: usize = 8;
/// The steps that are taken before a query is left for later.
const QUICK_SEARCH: usize = 64;

/// A comparison of an epoch with a vector clock, left undone because it takes a long search.
#[derive(Clone)]
pub(super) struct Query {
    clock: VectorClock,
    group: u32,
    wave: usize,
    time: u64,
}

#[derive(Clone)]
pub(super) struct VectorClock {
    /// No time in it is later.
    latest: u64,
    times: Times,
}

#[derive(Clone)]
enum Times {
    Merged(Trie),
    Union(Arc<Lock<Union>>),
}

struct Union {
    /// Once they are merged, the first is the result and the second is empty.
    parts: [VectorClock; 2],
    /// The steps of all searches that started here.
    searched: usize,
}

impl Default for VectorClock {
    fn default() -> Self {
        Self::EMPTY
    }
}

impl VectorClock {
    pub(super) const EMPTY: Self = Self { latest: 0, times: Times::Merged(Trie::EMPTY) };

    pub(super) fn of(group: u32, waves: Box<[u64]>) -> Self {
        let latest = waves.iter().copied().max().unwrap_or(0);
        Self { latest, times: Times::Merged(Trie::of(group, waves)) }
    }

    #[inline]
    pub(super) fn is_empty(&self) -> bool {
        self.latest == 0
    }

    /// Whether both are one node. Equal clocks need not be.
    pub(super) fn is(&self, other: &Self) -> bool {
        match (&self.times, &other.times) {
            (Times::Merged(own), Times::Merged(others)) => own.is(others),
            (Times::Union(own), Times::Union(others)) => Arc::ptr_eq(own, others),
            _ => false,
        }
    }

    #[inline]
    pub(super) fn join(&mut self, other: &Self) {
        if !other.is_empty() && !self.is(other) {
            *self = if self.is_empty() { other.clone() } else { self.joined(other) };
        }
    }

    fn joined(&self, other: &Self) -> Self {
        let has = |whole: &Self, part| matches!(&whole.times, Times::Union(it) if it.lock().parts.iter().any(|it| it.is(part)));
        let tries = self.trie().zip(other.trie());
        let times = match tries.and_then(|(own, others)| own.merged(&others, &mut { JOIN_BUDGET }))
        {
            Some(trie) => Times::Merged(trie),
            None if has(self, other) => self.times.clone(),
            None if has(other, self) => other.times.clone(),
            None => {
                let union = Union { parts: [self.clone(), other.clone()], searched: 0 };
                Times::Union(Arc::new(Lock::new(union)))
            }
        };
        Self { latest: self.latest.max(other.latest), times }
    }

    /// All its times, if they have been merged.
    fn trie(&self) -> Option<Trie> {
        match &self.times {
            Times::Merged(trie) => Some(trie.clone()),
            Times::Union(union) => match &union.lock().parts {
                [merged, rest] if rest.is_empty() => merged.trie(),
                _ => None,
            },
        }
    }

    /// Whether the clock has a later time for the wave than `time`, if a few steps can tell.
    #[inline]
    pub(super) fn covers(&self, group: u32, wave: usize, time: u64) -> Result<bool, Query> {
        match &self.times {
            _ if time >= self.latest => Ok(false),
            Times::Merged(trie) => Ok(time < trie.get(group, wave)),
            Times::Union(_) => {
                let query = Query { clock: self.clone(), group, wave, time };
                query.search(QUICK_SEARCH).0.ok_or(query)
            }
        }
    }

    /// Merges unions, the oldest first, for as long as the budget lasts.
    fn merge(&self, mut budget: usize) -> Option<()> {
        let mut pending = vec![self.clone()];
        while let Some(Self { latest, times: Times::Union(union) }) = pending.last().cloned() {
            budget = budget.checked_sub(1)?;
            let [first, second] = union.lock().parts.clone();
            match (first.trie(), second.trie()) {
                (None, _) => pending.push(first),
                (_, None) => pending.push(second),
                (Some(first), Some(second)) => {
                    let mut nodes = budget / STEPS_PER_NODE;
                    let times = Times::Merged(first.merged(&second, &mut nodes)?);
                    budget = nodes * STEPS_PER_NODE;
                    union.lock().parts = [Self { latest, times }, Self::EMPTY];
                    pending.pop();
                }
            }
        }
        Some(())
    }
}

impl Query {
    #[inline(never)]
    pub(super) fn answer(&self) -> bool {
        let (answer, steps) = self.search(usize::MAX);
        if let Times::Union(root) = &self.clock.times {
            let before = root.lock().searched;
            root.lock().searched = before + steps;
            // An attempt may be in vain, so there is one each time that the total has doubled.
            if before.leading_zeros() != (before + steps).leading_zeros() {
                self.clock.merge(2 * (before + steps));
            }
        }
        answer == Some(true)
    }

    /// The answer, if `limit` steps find it, and the steps taken. Breadth first, since a kernel
    /// mostly relies on its latest synchronisation.
    #[inline(never)]
    fn search(&self, limit: usize) -> (Option<bool>, usize) {
        let Self { ref clock, group, wave, time } = *self;
        if let Some(trie) = clock.trie() {
            return (Some(time < trie.get(group, wave)), 0);
        }
        let (mut pending, mut seen) = (VecDeque::from([clock.clone()]), FxHashSet::default());
        for step in 0..limit {
            match pending.pop_front().map(|clock| clock.times) {
                None => return (Some(false), step),
                Some(Times::Merged(trie)) if time < trie.get(group, wave) => {
                    return (Some(true), step);
                }
                Some(Times::Union(union)) if seen.insert(Arc::as_ptr(&union)) => {
                    pending.extend(union.lock().parts.iter().filter(|it| time < it.latest).cloned())
                }
                Some(_) => {}
            }
        }
        (None, limit)
    }
}

/// Unions form chains as long as the grid, which recursion would follow off the stack.
impl Drop for Union {
    fn drop(&mut self) {
        let unions = |union: &mut Self| {
            take(&mut union.parts).into_iter().filter_map(|part| match part.times {
                Times::Union(union) => Arc::into_inner(union),
                Times::Merged(_) => None,
            })
        };
        let mut pending = Vec::from_iter(unions(self));
        while let Some(union) = pending.pop() {
            pending.extend(unions(&mut union.lock()));
        }
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::collection::vec;

    use super::*;

    fn covers(clock: &VectorClock, group: u32, time: u64) -> bool {
        clock.covers(group, 0, time).unwrap_or_else(|query| query.answer())
    }

    proptest::proptest! {
        #![proptest_config(proptest::test_runner::Config::with_cases(64))]

        /// Each step adds enough workgroups that many joins are lazy.
        #[test]
        fn joins_equal_those_of_plain_maps(
            steps in vec((0..6usize, 0..6usize, vec((0..90u32, 0..24u32, 1..99u64), 0..24), 0..4u8), 0..40),
        ) {
            let mut clocks: [(VectorClock, BTreeMap<u32, u64>); 6] = Default::default();
            for (to, from, added, queries) in steps {
                let (mut clock, mut map) = clocks[to].clone();
                let added = added.into_iter().map(|(low, shift, time)| (low << shift, time));
                added.clone().for_each(|(group, time)| clock.join(&VectorClock::of(group, [time].into())));
                clock.join(&clocks[from].0);
                for (group, time) in clocks[from].1.clone().into_iter().chain(added) {
                    map.insert(group, time.max(*map.get(&group).unwrap_or(&0)));
                }
                for (&group, &time) in map.iter().filter(|_| queries == 0) {
                    assert!(covers(&clock, group, time - 1) && !covers(&clock, group, time));
                }
                assert!(!covers(&clock, u32::MAX, 0));
                clocks[to] = (clock, map);
            }
        }
    }

    /// Merged at once, each workgroup's clock would be as large as the grid.
    #[test]
    fn a_hundred_thousand_workgroups_pass_their_tickets_on() {
        let (mut counters, mut last) = (vec![VectorClock::EMPTY; 1024], VectorClock::EMPTY);
        for group in 0..100_000u32 {
            last.join(&VectorClock::of(group, [u64::from(group) + 1].into()));
            let counter = &mut counters[(group.wrapping_mul(0x9e37_79b9) >> 22) as usize];
            counter.join(&VectorClock::of(group, [u64::from(group) + 1].into()));
            last.join(counter);
        }
        assert!(last.trie().is_none());
        assert!(covers(&last, 7, 7) && !covers(&last, 7, 8) && covers(&last, 99_999, 99_999));
    }
}
