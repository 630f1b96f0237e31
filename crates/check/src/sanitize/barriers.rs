//! Finds barriers that only some work-items of a workgroup come to.
//!
//! Those that have returned do not count, and in machine code a return only turns lanes off. So lanes
//! that miss a barrier are a finding once they are seen to go on with those that waited there: to a
//! barrier, to a test before one, or to a store.

use hipstate_format::Frame;

use super::{At, Sanitizer};
use crate::code::Guard;
use crate::finding::Kind;
use crate::launch::{Launch, WaveId};
use crate::site::{Site, Sites};

/// How many of a wave's stores since its last barrier are kept.
const KEPT_STORES: usize = 8;

#[derive(Default)]
pub(super) struct WaveBarriers {
    /// The lanes that were off at its latest barrier, and that barrier.
    missed: u64,
    latest: Site,
    stores: Vec<Site>,
}

#[derive(Default)]
pub(super) struct GroupBarriers {
    /// Where the first wave waits, with its number.
    waiting: Option<(Site, usize)>,
    /// The last stores of waves that have ended. Each gets the barrier that opens next.
    left: Vec<(Site, usize, Option<Site>)>,
}

impl GroupBarriers {
    pub(super) fn open(&mut self) {
        let barrier = self.waiting.take().map(|it| it.0);
        self.left.iter_mut().for_each(|it| it.2 = it.2.or(barrier));
    }

    pub(super) fn end_wave(&mut self, wave: usize, own: &WaveBarriers) {
        for &store in &own.stores {
            if !self.left.iter().any(|it| it.0 == store) {
                self.left.push((store, wave, None));
            }
        }
    }
}

impl Sanitizer<'_> {
    pub(crate) fn arrive(&mut self, at: At<'_>, lanes: u64) {
        if lanes == 0 {
            return;
        }
        let group = &mut self.groups[at.wave_id.slot];
        let all = !0 >> (64 - self.launch.geometry.lanes(group.work_items, at.wave_id.wave));
        let own = &mut group.waves[at.wave_id.wave].barriers;
        let (rejoined, missed_barrier) = (own.missed & lanes, own.latest);
        (own.missed, own.latest) = (all & !lanes, at.site);
        own.stores.clear();
        let (first, wave) = *group.barriers.waiting.get_or_insert((at.site, at.wave_id.wave));
        // Assembly that is written by hand may wait with any lanes on.
        if rejoined != 0
            && (self.launch.kernel.starts_with("_Z") || self.launch.program.has_own_line(at.pc()))
        {
            self.report_divergence(at, missed_barrier, at.wave_id.wave, rejoined);
        }
        if first != at.site
            && self.decide((first, at.site), |launch| {
                are_different(launch, at.sites, [first, at.site])
            })
        {
            self.report(Kind::DivergentBarrier, at.site, |launch| {
                let other = launch.action(
                    "barrier",
                    &at.sites.chain(first),
                    WaveId { wave, ..at.wave_id },
                    0,
                );
                let actions = vec![other, at.action(launch, "barrier", lanes.trailing_zeros())];
                launch.finding(Kind::DivergentBarrier, "waves meet at different barriers", actions)
            });
        }
    }

    pub(super) fn pass_guard(&mut self, at: At<'_>, guard: &Guard, lanes: u64) {
        let WaveBarriers { missed, latest, .. } = self.wave(at.wave_id).barriers;
        let is_its_guard = || at.sites.walk(latest).any(|pc| guard.barriers.contains(&pc));
        if missed & lanes != 0 && !missed & lanes != 0 && (guard.is_written || is_its_guard()) {
            self.report_divergence(at, latest, at.wave_id.wave, missed & lanes);
        }
    }

    /// For a write to global memory or LDS.
    #[inline]
    pub(super) fn note_store(&mut self, at: At<'_>, lanes: impl Fn() -> u64) {
        let group = &mut self.groups[at.wave_id.slot];
        let own = &mut group.waves[at.wave_id.wave].barriers;
        if own.stores.len() < KEPT_STORES && !own.stores.contains(&at.site) {
            own.stores.push(at.site);
        }
        let absent = match group.barriers.left.iter().find(|it| it.0 == at.site) {
            _ if own.missed != 0 && lanes() & own.missed != 0 && lanes() & !own.missed != 0 => {
                (own.latest, at.wave_id.wave, lanes() & own.missed)
            }
            Some(&(_, wave, Some(barrier))) if lanes() & !own.missed != 0 => (barrier, wave, 1),
            _ => return,
        };
        let (barrier, wave, lanes) = absent;
        if self.decide((barrier, at.site), |launch| lies_after(launch, at.sites, barrier, at.site))
        {
            self.report_divergence(at, barrier, wave, lanes);
        }
    }

    fn decide(&mut self, sites: (Site, Site), test: impl FnOnce(&Launch) -> bool) -> bool {
        *self.decided.entry(sites).or_insert_with(|| test(self.launch))
    }

    fn report_divergence(&mut self, at: At<'_>, barrier: Site, wave: usize, lanes: u64) {
        self.report(Kind::DivergentBarrier, barrier, |launch| {
            let (chain, wave_id) = (at.sites.chain(barrier), WaveId { wave, ..at.wave_id });
            let action = launch.action("barrier skipped", &chain, wave_id, lanes.trailing_zeros());
            launch.finding(Kind::DivergentBarrier, "divergent barrier", vec![action])
        });
    }
}

/// From the kernel's own frame inwards.
fn frames(launch: &Launch, sites: &Sites, site: Site) -> Vec<Frame> {
    let mut all = Vec::from_iter(sites.walk(site).flat_map(|pc| launch.program.frames(pc)));
    all.reverse();
    all
}

fn position(frame: &Frame) -> (u32, u32) {
    (frame.line, frame.column)
}

/// Only `__syncthreads` and its kin count. Tuned kernels give waves different bare barriers on purpose.
fn are_different(launch: &Launch, sites: &Sites, barriers: [Site; 2]) -> bool {
    let [first, second] = barriers.map(|it| frames(launch, sites, it));
    let is_whole = |frames: &[Frame]| {
        frames.iter().all(|it| it.line != 0)
            && frames.iter().any(|it| it.function.contains("__syncthreads"))
    };
    is_whole(&first)
        && is_whole(&second)
        && !first.iter().map(position).eq(second.iter().map(position))
}

/// Whether the source has the store after the barrier. A compiler also moves there what comes before
/// a return from a loop, and merges it with the stores of the lanes that return in later rounds. So
/// after a loop, only the source can show that no return follows the store.
fn lies_after(launch: &Launch, sites: &Sites, barrier: Site, store: Site) -> bool {
    let (program, [barrier_frames, store_frames]) =
        (&launch.program, [barrier, store].map(|it| frames(launch, sites, it)));
    let parting =
        barrier_frames.iter().zip(&store_frames).find(|(a, b)| position(a) != position(b));
    let Some((_, later)) = parting.filter(|(a, b)| position(a) < position(b)) else { return false };
    let [barrier, store] = [barrier, store].map(|it| sites.chain(it));
    let goes_on = || {
        let mut pairs = barrier.iter().rev().zip(store.iter().rev());
        let (&barrier, &store) = pairs.find(|(a, b)| a != b)?;
        let analysis = program.analysis(store, launch.geometry.wave_size)?;
        let (barrier, store) = (analysis.index(barrier)?, analysis.index(store)?);
        let positions =
            |index| program.frames(analysis.pc(index)).into_iter().map(|it| position(&it));
        let name = |index| program.instruction(analysis.pc(index)).map(|it| it.mnemonic());
        // A loop that was unrolled leaves copies of its barrier.
        let is_copy =
            |it| it != barrier && name(it) == name(barrier) && positions(it).eq(positions(barrier));
        let is_in_loop = || {
            analysis.reached(barrier, None).contains(&barrier) || (0..analysis.len()).any(is_copy)
        };
        let may_return =
            program.source_lines(later, 3).map_or_else(is_in_loop, |it| it.contains("return;"));
        Some(!may_return && !analysis.reached(store, None).contains(&barrier))
    };
    store_frames.iter().all(|it| it.line != 0) && goes_on() == Some(true)
}
