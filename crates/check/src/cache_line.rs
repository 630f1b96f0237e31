//! Memory in cache lines of 64 bytes, so that one word of bits stands for any part of a line.

use rustc_hash::FxHashMap;

pub(super) const LINE: u64 = 64;
const PAGE_LINES: usize = 256;

/// The number of each line that a range touches, and a bit for each byte of it there.
#[inline(always)]
pub(super) fn pieces(address: u64, bytes: u64) -> impl Iterator<Item = (u64, u64)> {
    let (mut line, mut skip, mut left) = (address / LINE, address % LINE, bytes);
    std::iter::from_fn(move || {
        let taken = left.min(LINE - skip);
        let piece = (left != 0).then(|| (line, !0 >> (LINE - taken) << skip));
        (line, skip, left) = (line + 1, 0, left - taken);
        piece
    })
}

/// A value for each line, made a page at a time when first needed.
pub(super) struct LineMap<T> {
    values: Vec<T>,
    /// Where each page's values start.
    pages: FxHashMap<u64, usize>,
    recent: [(u64, usize); 64],
}

impl<T> Default for LineMap<T> {
    fn default() -> Self {
        Self { values: Vec::new(), pages: FxHashMap::default(), recent: [(u64::MAX, 0); 64] }
    }
}

impl<T: Copy + Default> LineMap<T> {
    #[inline(always)]
    pub(super) fn get(&mut self, line: u64) -> &mut T {
        let page = line / PAGE_LINES as u64;
        let slot = (page.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58) as usize;
        if self.recent[slot].0 != page {
            self.recent[slot] = (page, self.page(page));
        }
        &mut self.values[self.recent[slot].1 + line as usize % PAGE_LINES]
    }

    /// Makes no page.
    pub(super) fn peek(&self, line: u64) -> T {
        let start = self.pages.get(&(line / PAGE_LINES as u64));
        start.map_or_else(T::default, |start| self.values[start + line as usize % PAGE_LINES])
    }

    #[inline(never)]
    fn page(&mut self, page: u64) -> usize {
        *self.pages.entry(page).or_insert_with(|| {
            self.values.resize(self.values.len() + PAGE_LINES, T::default());
            self.values.len() - PAGE_LINES
        })
    }

    /// The lines of its pages, in order, each with its value.
    pub(super) fn iter(&self) -> impl Iterator<Item = (u64, &T)> {
        let mut pages = Vec::from_iter(&self.pages);
        pages.sort_unstable();
        pages.into_iter().flat_map(|(&page, &start)| {
            (page * PAGE_LINES as u64..).zip(&self.values[start..][..PAGE_LINES])
        })
    }

    pub(super) fn values(&self) -> &[T] {
        &self.values
    }

    /// Keeps the memory, since faulting in new pages costs more than the checks that fill them.
    pub(super) fn clear(&mut self) {
        self.values.clear();
        self.pages = FxHashMap::default();
        self.recent.fill((u64::MAX, 0));
    }
}

#[test]
fn pieces_cover_exactly_the_range() {
    for (address, bytes) in [(0, 0), (0, 64), (63, 2), (5, 1), (130, 300)] {
        let each = |(line, mask): (u64, u64)| {
            (0..64).filter(move |bit| mask >> bit & 1 != 0).map(move |bit| line * LINE + bit)
        };
        assert!(pieces(address, bytes).flat_map(each).eq(address..address + bytes));
    }
}
