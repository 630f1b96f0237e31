//! The race detector. It follows Flanagan and Freund, "FastTrack: Efficient and Precise Dynamic Race
//! Detection" (PLDI 2009), with a wave for each thread. Its scopes are those of HRF-indirect, in
//! Hower et al., "Heterogeneous-race-free Memory Models" (ASPLOS 2014).
//!
//! Two accesses *conflict* if they share a byte and one writes, unless both are atomics. They *race*
//! if neither *happens before* the other. Each wave has a *vector clock*, which says how much of every
//! wave's past happens before what it does now. *Shadow memory* keeps only the *epoch* of an access:
//! its wave, and that wave's time. So one look at a vector clock tells whether an earlier access is
//! ordered. Waves synchronise at the *scope* of a workgroup or of the device, and the order is
//! transitive through both.
//!
//! Where it departs from FastTrack:
//!
//! - It sees machine code, which has no locks. Barriers order waves, and so does a *synchronising
//!   read* (a load that bypasses the cache, or an atomic that returns a value) of what another wave
//!   wrote. See `happens_before`.
//! - A byte that is read-shared keeps a list of epochs, and not a vector clock, since a grid may have
//!   millions of waves. See `shadow`.
//! - For the same reason vector clocks share their memory, and are joined lazily. See `vector_clock`.
//! - Accesses are only listed until a cheap test says that one may conflict. See `deferred` and `lds`.
//! - A relaxed atomic store looks like a plain one, and so do some atomic loads. So whether two accesses
//!   race depends on what else is known of them, and on how their bytes are read. See `races`.
//! - Atomics of workgroup scope have a shadow of their own, in which they count as loads that only
//!   other workgroups can race with.

mod deferred;
mod global;
mod happens_before;
mod lds;
mod races;
mod shadow;
#[cfg(test)]
mod tests;
mod trie;
mod vector_clock;

use std::cell::LazyCell;
use std::sync::Arc;

use executor::{Access, Run, Space};

use self::deferred::{Clocks, Part};
use self::global::GlobalShadow;
use self::happens_before::HappensBefore;
use self::lds::LdsShadow;
use self::races::WriteConflicts;
pub(super) use self::races::{Race, Races, SitePair};
use self::shadow::Context;
pub(super) use self::shadow::{AccessInfo, AccessKind};
use super::cache_line::{LINE, pieces};
use super::code::{Marks, Spelling};
use super::launch::{Launch, WaveId};
use hipstate_lock::Lock;

/// An earlier dispatch's shadow memory, emptied, so that the next need not allocate it.
static SPARE: Lock<Option<Box<GlobalShadow>>> = Lock::new(None);

/// An access, and what is known of it.
pub(super) struct Subject<'a> {
    pub wave_id: WaveId,
    pub info: AccessInfo,
    pub access: &'a Access<'a>,
    pub marks: &'a Marks,
    /// If not, it only orders others.
    pub is_checked: bool,
    /// Whether it stores what is there already. Many threads may set one flag, but none may read it meanwhile.
    pub rewrites: fn(&Access<'_>, &Marks) -> bool,
}

/// The state of one dispatch.
pub(super) struct Detector {
    happens_before: HappensBefore,
    global: Box<GlobalShadow>,
    narrow: Option<Box<GlobalShadow>>,
    lds: Vec<LdsShadow>,
    lds_lines: usize,
    pub races: Races,
    /// Set when a load without a mark has turned out to synchronise.
    pub has_read_flag: bool,
}

impl Detector {
    pub(super) fn new(launch: &Launch) -> Self {
        let workgroups = launch.geometry.groups().map(u64::from).iter().product();
        Self {
            happens_before: HappensBefore::new(
                launch.kernel_info.has_sync_reads,
                launch.kernel_info.acquires || launch.kernel_info.has_volatile_data,
                workgroups,
            ),
            global: SPARE.lock().take().unwrap_or_default(),
            narrow: launch.kernel_info.has_narrow_scope.then(Box::default),
            lds: Vec::new(),
            lds_lines: u64::from(launch.geometry.lds_size).div_ceil(LINE) as usize,
            races: Races::default(),
            has_read_flag: false,
        }
    }

    pub(super) fn start_group(&mut self, slot: usize, waves: usize) {
        self.happens_before.start_group(slot, waves);
        self.lds.resize_with(self.lds.len().max(slot + 1), LdsShadow::default);
        self.lds[slot].start(self.lds_lines);
    }

    pub(super) fn barrier(&mut self, wave_id: WaveId) {
        self.lds[wave_id.slot].restart();
        self.happens_before.barrier(wave_id.slot);
    }

    pub(super) fn end_group(&mut self, slot: usize) {
        self.races.conclude(&mut self.lds[slot].write_conflicts);
        self.lds[slot].restart();
    }

    #[inline]
    pub(super) fn release(&mut self, wave_id: WaveId) {
        self.happens_before.release(wave_id);
    }

    pub(super) fn acquire(&mut self, wave_id: WaveId) {
        self.happens_before.acquire(wave_id);
    }

    pub(super) fn grid_barrier(&mut self, wave_id: WaveId) {
        self.happens_before.grid_barrier(wave_id);
    }

    /// Whether the access orders nothing, so that deferring it is all that it needs.
    #[inline(always)]
    pub(super) fn is_simple(&self, access: &Access<'_>, marks: &Marks) -> bool {
        let follows_writes = self.happens_before.has_sync_reads | self.narrow.is_some();
        !(access.is_sync_read | marks.is_narrow | access.writes & follows_writes)
    }

    /// For a simple access to valid global memory. Returns the runs that must still be examined.
    #[inline(always)]
    pub(super) fn defer<'a>(
        &mut self,
        wave_id: WaveId,
        info: AccessInfo,
        runs: &'a [Run],
    ) -> &'a [Run] {
        let epoch = self.happens_before.wave_clock(wave_id).epoch;
        self.global.defer(info, runs, epoch, None, self.happens_before.has_sync_reads)
    }

    /// Whether a simple load of global memory, which was not deferred, can neither race nor change the shadow.
    #[inline(never)]
    pub(super) fn ignores_load(&mut self, wave_id: WaveId, run: &Run) -> bool {
        let time = self.happens_before.wave_clock(wave_id).epoch.time;
        !self.happens_before.has_sync_reads
            && pieces(run.address, run.bytes.into()).all(|(number, mask)| {
                self.global.deferred.is_flushed(number * LINE)
                    && self.global.lines.get(number).ignores(AccessKind::Load, time, mask)
            })
    }

    /// As `defer`, in LDS. Returns whether it needs no examining.
    #[inline(always)]
    pub(super) fn defer_in_lds(&mut self, wave_id: WaveId, info: AccessInfo, runs: &[Run]) -> bool {
        let time = self.happens_before.wave_clock(wave_id).epoch.time;
        self.lds[wave_id.slot].defer(info, runs, time, None)
    }

    /// For the runs that are left of an access that may synchronise or conflict.
    #[inline(never)]
    pub(super) fn examine(&mut self, subject: &Subject<'_>, runs: &[Run]) {
        let Subject { wave_id, info, access, marks, is_checked, .. } = *subject;
        let is_lds = access.space == Space::Lds;
        if self.narrow.is_some() && is_checked && !is_lds && (marks.is_narrow || access.writes) {
            let before = access.writes.then(|| self.happens_before.acquire_for_one(wave_id));
            self.check_scope(wave_id, info, access, marks.is_narrow);
            before.into_iter().for_each(|it| self.happens_before.restore(wave_id, it));
        }
        self.check(subject, runs);
        let conflicts = match is_lds {
            true => &self.lds[wave_id.slot].write_conflicts,
            false => &self.global.write_conflicts,
        };
        if !conflicts.is_empty() {
            self.reclassify(wave_id.slot, is_lds, runs);
        }
    }

    /// Two lanes of a store that is about to be checked leave different bytes at a place.
    pub(super) fn lanes_conflict(
        &mut self,
        wave_id: WaveId,
        info: AccessInfo,
        lanes: [u32; 2],
        (space, address, bytes): (Space, u64, u32),
    ) {
        let Some((line, common)) = pieces(address, bytes.into()).next() else { return };
        let [earlier, later] = lanes.map(|lane| AccessInfo {
            lane: lane as u8,
            origin: (address % LINE) as i16,
            ..info
        });
        let conflicts = if space == Space::Lds {
            self.flush_lds(wave_id);
            &mut self.lds[wave_id.slot].write_conflicts
        } else {
            self.global.flush(address, self.happens_before.has_sync_reads);
            &mut self.global.write_conflicts
        };
        self.races.add(
            Race { space, address: line * LINE, earlier, later, count: 0 },
            common,
            None,
            conflicts,
        );
    }

    /// For a write to global memory, or an access of workgroup scope.
    #[inline(never)]
    fn check_scope(
        &mut self,
        wave_id: WaveId,
        info: AccessInfo,
        access: &Access<'_>,
        is_narrow: bool,
    ) {
        let Some(shadow) = &mut self.narrow else { return };
        let wave_clock = &self.happens_before.wave_clock(wave_id);
        let context =
            Context { wave_clock, write_clocks: None, is_local: false, can_synchronise: true };
        let narrow = is_narrow.then_some(AccessInfo {
            kind: AccessKind::Load,
            spelling: Spelling::Narrow,
            ..info
        });
        // Writes do not replace one another here, and do not race.
        let write = access.writes.then_some(AccessInfo { kind: AccessKind::Atomic, ..info });
        for info in narrow.into_iter().chain(write) {
            let runs = shadow.defer_in(info, access.runs, &context);
            shadow.add(info, runs, &context, &mut |race, common, query, conflicts| {
                if race.earlier.group != race.later.group {
                    self.races.add(race, common, query, conflicts);
                }
            });
        }
    }

    /// Decides again which conflicts of writes are races, on the lines that an access has just touched.
    #[cold]
    fn reclassify(&mut self, slot: usize, is_lds: bool, runs: &[Run]) {
        let (lds, global) = (&mut self.lds[slot], &mut *self.global);
        for (number, _) in runs.iter().flat_map(|run| pieces(run.address, run.bytes.into())) {
            let all = if is_lds { &mut lds.write_conflicts } else { &mut global.write_conflicts };
            let Some(write_conflicts) = all.get_mut(&number) else { continue };
            let (line, [loaded, sync_read]) = match is_lds {
                true => (lds.lines[number as usize], lds.earlier_reads[number as usize]),
                false => (global.lines.peek(number), [0, global.sync_read.peek(number)]),
            };
            let [loads, atomics] =
                [AccessKind::Load, AccessKind::Atomic].map(|it| line.touched(it));
            self.races.reclassify(write_conflicts, [loaded | loads, sync_read, atomics]);
        }
    }

    fn check(&mut self, subject: &Subject<'_>, runs: &[Run]) {
        let Subject { wave_id, info, access, marks, .. } = *subject;
        let is_lds = access.space == Space::Lds;
        let synchronises =
            access.is_sync_read || access.writes && self.happens_before.has_sync_reads;
        let is_data = info.spelling == Spelling::VolatileData;
        if access.is_sync_read && !access.writes && !is_data {
            return self.synchronise(wave_id, is_lds, runs);
        }
        // Whether a compare-and-swap writes depends on what it reads.
        let reads_first = access.is_sync_read && marks.is_compare_and_swap;
        if reads_first {
            self.happens_before.take_lock(wave_id);
            self.synchronise(wave_id, is_lds, runs);
        }
        let bypasses_cache = is_data || marks.may_be_volatile;
        let before = (reads_first
            || bypasses_cache && !self.happens_before.has_unfenced_lock(wave_id))
        .then(|| self.happens_before.acquire_for_one(wave_id));
        let stored = (synchronises
            && info.kind == AccessKind::Store
            && self.happens_before.has_more_than_time(wave_id, is_lds))
        .then(|| Arc::new(self.happens_before.write_clocks(wave_id)));
        let may_read_flag = self.add(subject, runs, stored.as_ref());
        if let Some(before) = before {
            self.happens_before.restore(wave_id, before);
        }
        if may_read_flag {
            self.has_read_flag = true;
            self.happens_before.follow_workgroup(wave_id);
        }
        // What another atomic reads orders what follows it, but not the atomic itself: it might have come first.
        if access.is_sync_read && !reads_first && !is_data {
            self.synchronise(wave_id, is_lds, runs);
        }
        if synchronises && access.writes {
            if info.kind == AccessKind::Atomic {
                let write_clocks = self.happens_before.write_clocks(wave_id);
                self.happens_before.record_atomic(
                    &write_clocks,
                    wave_id.slot,
                    !is_lds,
                    runs.iter().flat_map(words),
                );
            }
            self.happens_before.advance_after_write(wave_id, !access.is_sync_read && !is_lds);
        }
    }

    fn flush_lds(&mut self, wave_id: WaveId) {
        let epoch = self.happens_before.wave_clock(wave_id).epoch;
        self.lds[wave_id.slot].flush(epoch, self.happens_before.has_sync_reads);
    }

    /// Orders the wave after the writes that a synchronising read sees.
    fn synchronise(&mut self, wave_id: WaveId, is_lds: bool, runs: &[Run]) {
        if is_lds {
            self.flush_lds(wave_id);
        }
        let (lds, global) = (&mut self.lds[wave_id.slot], &mut *self.global);
        for run in runs {
            let mut has_atomics = false;
            for (number, mask) in pieces(run.address, run.bytes.into()) {
                let index = number as usize;
                let (line, sync_read, history) = match is_lds {
                    true => (lds.lines[index], &mut lds.earlier_reads[index][1], &lds.history),
                    false => {
                        if global.deferred.has_stores(number * LINE) {
                            global.flush(number * LINE, true);
                        }
                        (global.lines.peek(number), global.sync_read.get(number), &global.history)
                    }
                };
                *sync_read |= mask;
                has_atomics |= line.touched(AccessKind::Atomic) & mask != 0;
                if line.touched(AccessKind::Store) & mask != 0 {
                    for (info, time, clocks) in history.stores(&line, mask) {
                        match clocks {
                            Some(it) => self.happens_before.synchronise_with_store(wave_id, it),
                            None if info.group == wave_id.group => {
                                self.happens_before.follow(wave_id, info.wave.into(), time)
                            }
                            None => {}
                        }
                    }
                }
            }
            if has_atomics {
                self.happens_before.synchronise_with_atomics(wave_id, words(run));
            }
        }
    }

    /// Returns whether it is a load that may be atomic, of another wave's write that may be so too.
    fn add(&mut self, subject: &Subject<'_>, runs: &[Run], write_clocks: Clocks<'_>) -> bool {
        let Subject { wave_id, info, access, marks, is_checked, rewrites } = *subject;
        let (wave_clock, is_local) =
            (&self.happens_before.wave_clock(wave_id), access.space == Space::Lds);
        let can_synchronise = self.happens_before.has_sync_reads;
        let context = Context { wave_clock, write_clocks, is_local, can_synchronise };
        let (rewrites, mut may_read_flag) = (LazyCell::new(|| rewrites(access, marks)), false);
        let report = &mut |race: Race, common, query, write_conflicts: &mut WriteConflicts| {
            may_read_flag |= info.kind == AccessKind::Load
                && info.spelling.is_unmarked()
                && (race.is_allowed() || race.is_undecided());
            if is_checked && (race.earlier.kind == AccessKind::Load || !*rewrites) {
                self.races.add(race, common, query, write_conflicts);
            }
        };
        let lds = &mut self.lds[wave_id.slot];
        if !is_local {
            let runs = self.global.defer_in(info, runs, &context);
            self.global.add(info, runs, &context, report);
        } else if !lds.defer(info, runs, wave_clock.epoch.time, write_clocks) {
            lds.flush(wave_clock.epoch, can_synchronise);
            lds.add(info, runs.iter().map(Part::whole), &context, report);
        }
        may_read_flag
    }

    pub(super) fn finish(mut self) -> Vec<Race> {
        self.races.conclude(&mut self.global.write_conflicts);
        self.global.clear();
        *SPARE.lock() = Some(self.global);
        self.races.into_races()
    }
}

fn words(run: &Run) -> impl Iterator<Item = u64> + use<> {
    run.address / 4..(run.address + u64::from(run.bytes)).div_ceil(4)
}
