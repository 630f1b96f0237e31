//! An instruction together with the calls that led to it, as one small number.
//!
//! Unoptimised code calls `atomicAdd` and `__threadfence`, so the user's line is a caller's.

use rustc_hash::FxHashMap;

/// An instruction's place in the image or, with the top bit, an index in [`Sites`].
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) struct Site(u32);

const CALLED: u32 = 1 << 31;
/// Deeper calls are left out of the chain. That bounds the table under recursion.
const MAX_DEPTH: usize = 8;

impl Site {
    /// A number in whose low bits neighbouring instructions differ.
    #[inline(always)]
    pub(super) fn spread(self) -> usize {
        (self.0 >> 3 ^ self.0 & 7) as usize
    }
}

#[derive(Clone, Default)]
pub(super) struct Sites {
    links: Vec<(u32, Site)>,
    known: FxHashMap<(u32, Site), Site>,
}

impl Sites {
    #[inline]
    pub(super) fn at(&mut self, pc: u32, caller: Option<Site>) -> Site {
        caller.map_or(Site(pc & !CALLED), |caller| self.link(pc, caller))
    }

    #[inline(never)]
    fn link(&mut self, pc: u32, caller: Site) -> Site {
        *self.known.entry((pc, caller)).or_insert_with(|| {
            self.links.push((pc, caller));
            Site(CALLED | (self.links.len() - 1) as u32)
        })
    }

    /// The caller for what runs after a call at `pc`.
    pub(super) fn call(&mut self, pc: u32, caller: Option<Site>) -> Site {
        let adds_nothing = |&caller: &Site| {
            self.walk(caller).any(|it| it == pc) || self.walk(caller).count() == MAX_DEPTH
        };
        caller.filter(adds_nothing).unwrap_or_else(|| self.at(pc, caller))
    }

    /// The instruction, and then each call from the innermost.
    pub(super) fn walk(&self, site: Site) -> impl Iterator<Item = u32> {
        let link = |Site(site)| self.links.get((site ^ CALLED) as usize);
        let sites = std::iter::successors(Some(site), move |&site| link(site).map(|link| link.1));
        sites.map(move |site| link(site).map_or(site.0, |link| link.0))
    }

    pub(super) fn chain(&self, site: Site) -> Vec<u32> {
        self.walk(site).collect()
    }
}
