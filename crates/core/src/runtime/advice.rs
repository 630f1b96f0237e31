//! What a program has said about ranges of managed memory. That does not move, so advice is only read back.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const PAGE: usize = 4096;

/// A device by its number, or the host.
pub type Processor = i32;

#[derive(Clone, Default, PartialEq)]
pub struct Advice {
    pub is_read_mostly: bool,
    pub is_coarse_grained: bool,
    pub preferred: Option<Processor>,
    pub prefetched: Option<Processor>,
    pub accessed_by: BTreeSet<Processor>,
}

/// Each entry holds from its page up to the next one's.
#[derive(Default)]
pub struct AdviceMap(BTreeMap<usize, Advice>);

fn pages(bytes: Range<usize>) -> Range<usize> {
    bytes.start / PAGE..bytes.end.div_ceil(PAGE)
}

impl AdviceMap {
    fn at(&self, page: usize) -> Advice {
        self.0.range(..=page).next_back().map(|(_, advice)| advice.clone()).unwrap_or_default()
    }

    /// Changes that of every page with any of `bytes`.
    pub fn change(&mut self, bytes: Range<usize>, change: impl Fn(&mut Advice)) {
        let pages = pages(bytes);
        for edge in [pages.start, pages.end] {
            self.0.insert(edge, self.at(edge));
        }
        self.0.range_mut(pages).for_each(|(_, advice)| change(advice));
    }

    /// Each advice that holds for some of `bytes`, of which there is at least one.
    pub fn of(&self, bytes: Range<usize>) -> Vec<Advice> {
        let pages = pages(bytes);
        let later = self.0.range(pages.clone()).map(|(_, advice)| advice.clone());
        [self.at(pages.start)].into_iter().chain(later).collect()
    }
}
