//! Checks an access against bounds and against what has been written, and passes it on to `race` and
//! `streams`.
//!
//! Most are plain loads that are in order, and those have a short path. For the others a whole run of lanes
//! is tried first. If that fails, `lane` finds out which are to blame.

use amdgcn::Family;
use executor::{Access, Run, Space};

use super::{Area, At, Owner, Sanitizer, same_wave};
use crate::cache_line::pieces;
use crate::code::{Marks, Spelling};
use crate::finding::Kind;
use crate::launch::{Regions, WaveId};
use crate::race::{AccessInfo, AccessKind, Subject};
use crate::site::Site;
use crate::streams::{FLAG_BYTES, Touch};

impl Sanitizer<'_> {
    /// Returns whether that was all that the access needs. If not, nothing has come of it that matters.
    #[inline(always)]
    pub(crate) fn load_quickly(
        &mut self,
        wave_id: WaveId,
        site: Site,
        access: &Access<'_>,
    ) -> bool {
        let recent = &self.recent[access];
        let is_other = access.writes | access.is_sync_read | (recent.plain_load != access.pc);
        if is_other | self.has_rarities() | self.locks.are_in_use() {
            return false;
        }
        let (spelling, runs) = (recent.marks.spelling.refined(access, false), access.runs);
        let info = || AccessInfo {
            kind: AccessKind::Load,
            ..AccessInfo::of(wave_id, site, access, spelling)
        };
        let end = |run: &Run| run.address.saturating_add(run.bytes.into());
        let is_done = match (access.space, &recent.area) {
            (Space::Lds, _) => {
                let (written, size) = (&self.groups[wave_id.slot].written, self.lds_size);
                runs.iter().all(|run| end(run) <= size && written.covers(run))
                    && self.detector.defer_in_lds(wave_id, info(), runs)
            }
            (Space::Global, Area::Allocation(it)) => {
                let (start, limit) = (it.start, it.readable_until());
                let is_readable = |run: &Run| {
                    start <= run.address && end(run) <= limit
                        || !it.is_freed()
                            && it.holds(run.address, run.bytes.into())
                            && it.is_written(run.address, run.bytes.into())
                };
                if !runs.iter().all(is_readable) {
                    return false;
                }
                let rest = self.detector.defer(wave_id, info(), runs);
                if !rest.iter().all(|run| self.detector.ignores_load(wave_id, run)) {
                    return false;
                }
                for run in runs {
                    self.footprint.add(Touch::Read, site, run.address, run.bytes.into());
                }
                true
            }
            (Space::Global, area) => return runs.iter().all(|run| area.allows(run, false)),
            _ => false,
        };
        if is_done && self.launch.kernel_info.has_swaps {
            self.wave(wave_id).loads.note(site, access);
        }
        is_done
    }

    /// Whether `follow_rarities` must see every access.
    #[inline(always)]
    fn has_rarities(&self) -> bool {
        self.has_undefined
            | self.has_direct_loads
            | self.has_indexed
            | self.progress.trial.is_some()
    }

    #[inline(never)]
    fn recall(&mut self, access: &Access<'_>) {
        let pc = access.pc;
        let find = || {
            let (mut marks, kernel) = (self.launch.program.marks(pc), &self.launch.kernel_info);
            marks.is_atomic_load |= kernel.polls.contains(&pc);
            if marks.spelling.is_unmarked() && marks.shows_scope && kernel.is_wgp_mode {
                marks.spelling = Spelling::Evident;
            }
            marks
        };
        let marks = *self.marks.entry(pc).or_insert_with(find);
        (self.recent[access].pc, self.recent[access].marks) = (pc, marks);
        let is_plain = !marks.is_atomic_load && !marks.is_narrow;
        self.recent[access].plain_load = if is_plain { pc } else { 0 };
        self.has_direct_loads |= marks.is_direct;
    }

    /// Returns whether lanes with a bad address may end the dispatch.
    #[inline(always)]
    pub(crate) fn access(&mut self, at: At<'_>, access: &Access<'_>, regions: Regions<'_>) -> bool {
        if self.recent[access].pc != access.pc {
            self.recall(access);
        }
        let (marks, mut poll) = (&{ self.recent[access].marks }, None);
        let access = match marks.is_atomic_load {
            true => changed(&mut poll, access, |it| it.is_sync_read = true),
            false => access,
        };
        let mut may_end = true;
        match self.owner(at.wave_id, access, access.runs, regions) {
            Some(owner) => self.detect_races(at, access, marks, owner),
            None => may_end = self.lane_by_lane(at, access, *marks, regions),
        }
        if !self.detector.races.changed.is_empty() {
            self.report_races(at.sites);
        }
        if access.writes && access.space != Space::Private && self.launch.kernel_info.has_barriers {
            self.note_store(at, || access.state.exec());
        }
        if self.has_rarities() | marks.is_unsafe_atomic {
            self.follow_rarities(at, access, *marks, regions);
        }
        may_end
    }

    #[inline(never)]
    fn follow_rarities(
        &mut self,
        at: At<'_>,
        access: &Access<'_>,
        marks: Marks,
        regions: Regions<'_>,
    ) {
        if self.wave(at.wave_id).undefined.is_stepping && !marks.is_converted {
            self.move_undefined(at, access);
        }
        match (access.space, &self.recent[access].area) {
            (Space::Lds, _) if self.has_direct_loads => {
                self.follow_direct_loads(at, access, marks.is_direct)
            }
            (Space::Private, _) if marks.is_flat => self.check_strays(at, access),
            (Space::Global, Area::Allocation(it))
                if marks.is_unsafe_atomic && it.is_fine_grained() =>
            {
                let is_cdna =
                    matches!(self.launch.program.isa.family(), Family::Gfx908 | Family::Gfx90a);
                if it.is_on_host() || is_cdna {
                    self.report_access(
                        Kind::UnsafeAtomic,
                        "float atomic that is dropped on fine-grained memory",
                        at,
                        access,
                        access.runs[0],
                    );
                }
            }
            _ => {}
        }
        self.note_in_trial(at, access, regions);
    }

    #[inline(always)]
    pub(super) fn detect_races(
        &mut self,
        at: At<'_>,
        access: &Access<'_>,
        marks: &Marks,
        owner: Owner,
    ) {
        if access.space == Space::Private
            || owner == Owner::Runtime && !access.writes && !access.is_sync_read
        {
            return;
        }
        let spelling = marks.spelling.refined(access, owner == Owner::ProgramAnew);
        let (whole, mut idle, is_checked) = (access, None, owner != Owner::Runtime);
        let access = match marks.is_compare_and_swap && self.swaps_nothing(access) {
            true => changed(&mut idle, access, |it| it.writes = false),
            false => access,
        };
        if is_checked && access.space == Space::Global {
            self.record_footprint(at.site, access, spelling);
        }
        let (wave_id, info) =
            (at.wave_id, || AccessInfo::of(at.wave_id, at.site, access, spelling));
        if is_checked && !access.reads && !marks.is_converted && same_wave::may_overlap(access) {
            self.compare_lanes(wave_id, access, info());
        }
        let runs = match self.detector.is_simple(access, marks) {
            false => access.runs,
            true if access.space != Space::Lds => self.detector.defer(wave_id, info(), access.runs),
            true if self.detector.defer_in_lds(wave_id, info(), access.runs) => &[],
            true => access.runs,
        };
        if !runs.is_empty() {
            let (info, rewrites) = (info(), same_wave::rewrites);
            self.detector
                .examine(&Subject { wave_id, info, access, marks, is_checked, rewrites }, runs);
        }
        if !self.launch.kernel_info.has_swaps {
            return;
        }
        if std::mem::take(&mut self.detector.has_read_flag) {
            self.hear(wave_id);
        } else if self.locks.are_in_use() || marks.is_compare_and_swap {
            self.follow_locks(at, access, info(), marks.is_compare_and_swap);
        }
        let loads = &mut self.groups[wave_id.slot].waves[wave_id.wave].loads;
        if !whole.writes {
            loads.note(at.site, whole);
        } else if whole.is_sync_read && self.cas_loads.note(loads, whole, marks) {
            self.detector.races.changed.extend(self.provisional.keys());
        }
    }

    #[inline(always)]
    fn record_footprint(&mut self, site: Site, access: &Access<'_>, spelling: Spelling) {
        let touch = match (access.reads, access.writes) {
            (true, false) if access.is_sync_read && spelling != Spelling::VolatileData => {
                Touch::SyncRead
            }
            (true, false) => Touch::Read,
            (true, true) => Touch::Atomic,
            // Many may set one flag.
            _ if access.rewrites => return,
            _ => Touch::Write,
        };
        for run in access.runs {
            self.footprint.add(touch, site, run.address, run.bytes.into());
            if touch == Touch::Atomic && access.is_sync_read {
                self.footprint.add(Touch::SyncRead, site, run.address, run.bytes.into());
            }
        }
        if touch != Touch::Read
            && matches!(&self.recent[access].area, Area::Allocation(it) if it.is_on_host())
        {
            self.polls_host |= access.is_sync_read;
            let is_flag =
                access.writes && matches!(access.runs, [run] if u64::from(run.bytes) <= FLAG_BYTES);
            if is_flag && !std::mem::replace(&mut self.has_told_host, true) {
                self.launch.running.iter().for_each(|it| self.launch.checks.host_may_know(it));
            }
        }
    }

    /// `None` unless the runs are within bounds and read only what was written. Notes what they write.
    #[inline(always)]
    pub(super) fn owner(
        &mut self,
        wave_id: WaveId,
        access: &Access<'_>,
        runs: &[Run],
        regions: Regions<'_>,
    ) -> Option<Owner> {
        let (geometry, mut owner) = (&self.launch.geometry, Owner::Program);
        let fit =
            |size: u32| runs.iter().all(|run| run.address + u64::from(run.bytes) <= size.into());
        match access.space {
            Space::Private => fit(geometry.private_size).then_some(())?,
            Space::Lds => {
                fit(geometry.lds_size).then_some(())?;
                let written = &mut self.groups[wave_id.slot].written;
                for run in if written.incomplete == 0 { &[] } else { runs } {
                    for (line, mask) in pieces(run.address, run.bytes.into()) {
                        match access.reads {
                            true => (mask & !written.lines[line as usize] == 0).then_some(())?,
                            false if written.mark(line, mask) => owner = Owner::ProgramAnew,
                            false => {}
                        }
                    }
                }
            }
            _ => {
                let area = &mut self.recent[access].area;
                for run @ &Run { address, bytes, .. } in runs {
                    if !area.allows(run, access.writes) {
                        *area = Area::at(&self.launch.checks, address, regions);
                        area.allows(run, access.writes).then_some(())?;
                    }
                    match area {
                        Area::Allocation(it)
                            if it.is_in_written_prefix(address + u64::from(bytes)) => {}
                        Area::Allocation(it) if access.reads => {
                            it.is_written(address, bytes.into()).then_some(())?
                        }
                        Area::Allocation(it) => {
                            if it.mark_written(address, bytes.into()) {
                                owner = Owner::ProgramAnew;
                            }
                        }
                        _ => owner = Owner::Runtime,
                    }
                }
            }
        }
        Some(owner)
    }
}

/// A copy in `room`. Made in line, the copy would be read before its parts were stored, which stalls.
#[cold]
fn changed<'a, 'b>(
    room: &'a mut Option<Access<'b>>,
    access: &Access<'b>,
    change: fn(&mut Access<'b>),
) -> &'a Access<'b> {
    let copy = room.insert(*access);
    change(copy);
    copy
}
