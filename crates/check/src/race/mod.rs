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
//! - Loads enter shadow memory only once something else touches their page. See `deferred`.
//! - A relaxed atomic store looks like a plain one, and so do some atomic loads. So whether two accesses
//!   race depends on what else is known of them, and on how their bytes are read. See `races`.
//! - Atomics of workgroup scope have a shadow of their own, in which they count as loads that only
//!   other workgroups can race with.

mod deferred;
mod happens_before;
mod races;
mod shadow;
mod trie;
mod vector_clock;

use std::mem::take;
use std::sync::Arc;

use executor::{Access, Run, Space};

use self::deferred::{DeferredLoads, Part};
use self::happens_before::{HappensBefore, WaveClock, WriteClocks};
use self::races::WriteConflicts;
pub(super) use self::races::{Race, Races, SitePair};
pub(super) use self::shadow::{AccessInfo, AccessKind};
use self::shadow::{Context, History, ShadowLine};
use self::vector_clock::Query;
use super::cache_line::{LINE, LineMap, pieces};
use super::code::{Marks, Spelling};
use super::launch::{Launch, WaveId};
use super::site::Site;
use hipstate_lock::Lock;

/// An earlier dispatch's shadow memory, emptied, so that the next need not allocate it.
static SPARE: Lock<Option<Box<GlobalShadow>>> = Lock::new(None);

const MAX_DEFERRED_RUNS: usize = 1 << 15;

/// Which of an access's races with earlier ones are reported.
#[derive(Clone, Copy, PartialEq)]
enum Reported {
    All,
    /// Many threads may set one flag, but none may read it meanwhile.
    WithLoads,
    None,
}

#[derive(Default)]
struct GlobalShadow {
    lines: LineMap<ShadowLine>,
    /// A bit for each byte that a synchronising read has read.
    sync_read: LineMap<u64>,
    history: History,
    write_conflicts: WriteConflicts,
    deferred: DeferredLoads,
}

impl GlobalShadow {
    #[inline(always)]
    fn add(
        &mut self,
        info: AccessInfo,
        runs: impl Iterator<Item = Part>,
        context: &Context<'_>,
        mut report: impl FnMut(Race, u64, Option<Query>, &mut WriteConflicts),
    ) {
        let may_defer = info.kind == AccessKind::Load
            && (info.spelling == Spelling::Evident || info.spelling.is_unmarked())
            && !context.wave_clock.has_synchronised();
        for mut rest in runs {
            while let Some(part) = rest.take_page() {
                if may_defer && self.deferred.defer(part, info, context.wave_clock.epoch) {
                    continue;
                }
                self.flush(part.address, context.can_synchronise);
                for (number, mask) in pieces(part.address, part.bytes) {
                    let (line, later) = (self.lines.get(number), info.placed(part, number));
                    self.history.add(line, mask, later, context, |earlier, common, query| {
                        let (space, address) = (Space::Global, number * LINE);
                        let race = Race { space, address, earlier, later, count: 0 };
                        report(race, common, query, &mut self.write_conflicts)
                    });
                }
            }
        }
    }

    /// Moves a page's deferred loads into shadow memory. Only loads are there, so none can race.
    #[inline(always)]
    fn flush(&mut self, address: u64, can_synchronise: bool) {
        self.deferred.flush(address, |part, info, epoch| {
            let context = Context {
                wave_clock: &WaveClock::at(epoch),
                write_clocks: None,
                is_local: false,
                can_synchronise,
            };
            for (number, mask) in pieces(part.address, part.bytes) {
                let load = info.placed(part, number);
                self.history.add(self.lines.get(number), mask, load, &context, |_, _, _| {});
            }
        });
    }
}

/// The shadow of one workgroup's LDS. A barrier orders all that came before, and so empties it.
#[derive(Default)]
struct LdsShadow {
    lines: Vec<ShadowLine>,
    history: History,
    /// The lines in use since the barrier.
    used: Vec<u16>,
    /// The bytes of each line that plain loads have read before the barrier, and those that
    /// synchronising reads or atomics have.
    earlier_reads: Vec<[u64; 2]>,
    write_conflicts: WriteConflicts,
    /// Loads alone cannot race, nor can atomics. While nothing else has come since the barrier they
    /// are only listed, each with its number of runs, and mostly the next barrier drops them.
    deferred: Vec<(AccessInfo, usize)>,
    deferred_runs: Vec<Part>,
}

impl LdsShadow {
    #[inline(always)]
    fn add(
        &mut self,
        info: AccessInfo,
        runs: impl Iterator<Item = Part>,
        context: &Context<'_>,
        mut report: impl FnMut(Race, u64, Option<Query>, &mut WriteConflicts),
    ) {
        for run in runs {
            for (number, mask) in pieces(run.address, run.bytes) {
                let (line, later) = (&mut self.lines[number as usize], info.placed(run, number));
                if line.is_new() {
                    self.used.push(number as u16);
                }
                self.history.add(line, mask, later, context, |earlier, common, query| {
                    let (space, address) = (Space::Lds, number * LINE);
                    let race = Race { space, address, earlier, later, count: 0 };
                    report(race, common, query, &mut self.write_conflicts)
                });
            }
        }
    }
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
        let lds = &mut self.lds[slot];
        lds.lines.resize(self.lds_lines, ShadowLine::default());
        lds.earlier_reads.clear();
        lds.earlier_reads.resize(self.lds_lines, [0; 2]);
    }

    pub(super) fn barrier(&mut self, wave_id: WaveId) {
        self.restart_lds(wave_id.slot);
        self.happens_before.barrier(wave_id.slot);
    }

    pub(super) fn end_group(&mut self, slot: usize) {
        self.restart_lds(slot);
        self.races.conclude(&mut self.lds[slot].write_conflicts);
    }

    #[inline]
    pub(super) fn release(&mut self, wave_id: WaveId) {
        self.happens_before.release(wave_id);
    }

    pub(super) fn acquire(&mut self, wave_id: WaveId) {
        self.happens_before.acquire(wave_id);
    }

    pub(super) fn grid_barrier(&mut self, wave_id: WaveId) {
        if self.happens_before.is_last_at_grid_barrier() {
            (0..self.lds.len()).for_each(|slot| self.flush_lds(slot));
        }
        self.happens_before.grid_barrier(wave_id);
    }

    /// Checks an access to LDS or valid global memory. Unless `is_checked`, it only orders others.
    #[inline(always)]
    pub(super) fn access(
        &mut self,
        wave_id: WaveId,
        site: Site,
        access: &Access<'_>,
        marks: Marks,
        is_checked: bool,
    ) {
        let synchronises =
            access.is_sync_read || access.writes && self.happens_before.has_sync_reads;
        let lds = &mut self.lds[wave_id.slot];
        if access.space == Space::Lds
            && !synchronises
            && access.reads
            && lds.used.is_empty()
            && lds.write_conflicts.is_empty()
            && lds
                .deferred
                .last()
                .is_none_or(|it| (it.0.kind == AccessKind::Atomic) == access.writes)
            && lds.deferred_runs.len() < MAX_DEFERRED_RUNS
        {
            lds.deferred.push((AccessInfo::of(wave_id, site, access, marks), access.runs.len()));
            // There are mostly one or two, for which a call would cost more than the copy.
            return access.runs.iter().for_each(|run| lds.deferred_runs.push(Part::whole(run)));
        }
        let (info, is_lds) =
            (AccessInfo::of(wave_id, site, access, marks), access.space == Space::Lds);
        if self.narrow.is_some() && is_checked && !is_lds && (marks.is_narrow || access.writes) {
            let before = access.writes.then(|| self.happens_before.acquire_for_one(wave_id));
            self.check_scope(wave_id, info, access, marks.is_narrow);
            before.into_iter().for_each(|it| self.happens_before.restore(wave_id, it));
        }
        self.check(wave_id, info, access, marks, synchronises, is_checked);
        let conflicts = match is_lds {
            true => &self.lds[wave_id.slot].write_conflicts,
            false => &self.global.write_conflicts,
        };
        if !conflicts.is_empty() {
            self.reclassify(wave_id.slot, is_lds, access.runs);
        }
    }

    /// Two lanes of a store that is about to be checked leave different bytes at a place.
    pub(super) fn lanes_conflict(
        &mut self,
        slot: usize,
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
            &mut self.lds[slot].write_conflicts
        } else {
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
            shadow.add(
                info,
                access.runs.iter().map(Part::whole),
                &context,
                |race, common, query, conflicts| {
                    if race.earlier.group != race.later.group {
                        self.races.add(race, common, query, conflicts);
                    }
                },
            );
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

    fn check(
        &mut self,
        wave_id: WaveId,
        info: AccessInfo,
        access: &Access<'_>,
        marks: Marks,
        synchronises: bool,
        is_checked: bool,
    ) {
        let (runs, is_lds) = (access.runs, access.space == Space::Lds);
        if (is_lds || synchronises) && !self.lds[wave_id.slot].deferred.is_empty() {
            self.flush_lds(wave_id.slot);
        }
        let is_data = marks.spelling == Spelling::VolatileData;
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
        let stored = (synchronises && info.kind == AccessKind::Store)
            .then(|| Arc::new(self.happens_before.write_clocks(wave_id)));
        let reported = match () {
            _ if !is_checked => Reported::None,
            _ if access.rewrites => Reported::WithLoads,
            _ => Reported::All,
        };
        let parts = runs.iter().map(Part::whole);
        let may_read_flag = match is_lds {
            true => self.add::<true>(wave_id.slot, info, parts, stored.as_ref(), reported),
            false => self.add::<false>(wave_id.slot, info, parts, stored.as_ref(), reported),
        };
        if let Some(before) = before {
            self.happens_before.restore(wave_id, before);
        }
        if may_read_flag {
            self.has_read_flag = true;
            self.flush_lds(wave_id.slot);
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

    /// Moves deferred accesses into shadow memory. No wave's clock has changed since they were made.
    fn flush_lds(&mut self, slot: usize) {
        let LdsShadow { deferred, deferred_runs, .. } = &mut self.lds[slot];
        let (mut infos, mut runs) = (take(deferred), take(deferred_runs));
        let mut rest = &runs[..];
        for (info, count) in infos.drain(..) {
            self.add::<true>(slot, info, rest[..count].iter().copied(), None, Reported::All);
            rest = &rest[count..];
        }
        runs.clear();
        (self.lds[slot].deferred, self.lds[slot].deferred_runs) = (infos, runs);
    }

    fn restart_lds(&mut self, slot: usize) {
        let lds = &mut self.lds[slot];
        for number in lds.used.drain(..).map(usize::from) {
            let (line, [loaded, sync_read]) =
                (take(&mut lds.lines[number]), lds.earlier_reads[number]);
            lds.earlier_reads[number] = [
                loaded | line.touched(AccessKind::Load),
                sync_read | line.touched(AccessKind::Atomic),
            ];
        }
        lds.history.clear();
        lds.deferred.clear();
        lds.deferred_runs.clear();
    }

    /// Orders the wave after the writes that a synchronising read sees.
    fn synchronise(&mut self, wave_id: WaveId, is_lds: bool, runs: &[Run]) {
        let (lds, global) = (&mut self.lds[wave_id.slot], &mut *self.global);
        for run in runs {
            let mut has_atomics = false;
            for (number, mask) in pieces(run.address, run.bytes.into()) {
                let index = number as usize;
                let (line, sync_read, history) = match is_lds {
                    true => (lds.lines[index], &mut lds.earlier_reads[index][1], &lds.history),
                    false => {
                        (global.lines.peek(number), global.sync_read.get(number), &global.history)
                    }
                };
                *sync_read |= mask;
                has_atomics |= line.touched(AccessKind::Atomic) & mask != 0;
                if line.touched(AccessKind::Store) & mask != 0 {
                    history
                        .write_clocks(&line, mask)
                        .for_each(|it| self.happens_before.synchronise_with_store(wave_id, it));
                }
            }
            if has_atomics {
                self.happens_before.synchronise_with_atomics(wave_id, words(run));
            }
        }
    }

    /// Returns whether it is a load that may be atomic, of another wave's write that may be so too.
    fn add<const LDS: bool>(
        &mut self,
        slot: usize,
        info: AccessInfo,
        runs: impl Iterator<Item = Part>,
        write_clocks: Option<&Arc<WriteClocks>>,
        reported: Reported,
    ) -> bool {
        let wave_id = WaveId { group: info.group, slot, wave: info.wave.into() };
        let context = Context {
            wave_clock: &self.happens_before.wave_clock(wave_id),
            write_clocks,
            is_local: LDS,
            can_synchronise: self.happens_before.has_sync_reads,
        };
        let mut may_read_flag = false;
        let report = |race: Race, common, query, write_conflicts: &mut WriteConflicts| {
            may_read_flag |= info.kind == AccessKind::Load
                && info.spelling.is_unmarked()
                && (race.is_allowed() || race.is_undecided());
            if reported == Reported::All
                || reported == Reported::WithLoads && race.earlier.kind == AccessKind::Load
            {
                self.races.add(race, common, query, write_conflicts);
            }
        };
        match LDS {
            true => self.lds[slot].add(info, runs, &context, report),
            false => self.global.add(info, runs, &context, report),
        }
        may_read_flag
    }

    pub(super) fn finish(mut self) -> Vec<Race> {
        let GlobalShadow { lines, sync_read, history, write_conflicts, deferred } =
            &mut *self.global;
        self.races.conclude(write_conflicts);
        lines.clear();
        sync_read.clear();
        history.clear();
        deferred.clear();
        *SPARE.lock() = Some(self.global);
        self.races.into_races()
    }
}

fn words(run: &Run) -> impl Iterator<Item = u64> + use<> {
    run.address / 4..(run.address + u64::from(run.bytes)).div_ceil(4)
}
