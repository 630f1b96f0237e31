//! Checks each access against bounds and against what has been written, and passes it on to `race`
//! and `streams`.
//!
//! A whole run of lanes is tried first. If that fails, `lane` finds out which are to blame. The other
//! modules each look for one kind of mistake.

mod barriers;
mod cas;
mod endless;
mod lane;
mod locals;
mod locks;
mod report;
mod same_wave;
mod undefined;
mod waits;

use std::rc::Rc;
use std::sync::Arc;

use amdgcn::Family;
use amdgcn::decode::Operand;
use executor::{Access, Region, Run, Space, WaveState};
use rustc_hash::FxHashMap;

use self::barriers::{GroupBarriers, WaveBarriers};
use self::cas::{CasLoads, RecentLoads};
use self::endless::Progress;
use self::locals::WaveFrames;
pub(super) use self::locks::Acquired;
use self::locks::{Locks, Sections, WaveLocks};
use self::undefined::{Operands, Origin, Undefined};
use self::waits::{Automaton, WaveCounters};
use super::allocation::Allocation;
use super::cache_line::{LINE, pieces};
use super::checks::Checks;
use super::code::{Analysis, Marks, Spelling};
use super::finding::{Finding, Kind};
use super::launch::{Launch, Regions, WaveId};
use super::race::{Detector, SitePair};
use super::record::{ProvisionalId, Record};
use super::site::{Site, Sites};
use super::streams::{FLAG_BYTES, Recorder, Touch};

/// The memory that an instruction reached last, which is tried first for its next access.
#[derive(Clone, Default)]
enum Area {
    #[default]
    Nothing,
    Allocation(Arc<Allocation>),
    /// Constants, kernargs, and what the device library shares with the runtime.
    Runtime(Region),
}

impl Area {
    fn at(checks: &Checks, address: u64, regions: Regions<'_>) -> Self {
        let allocation = checks.allocation_at(address).map(Self::Allocation);
        allocation.or_else(|| regions(address).map(Self::Runtime)).unwrap_or_default()
    }

    #[inline(always)]
    fn allows(&self, run: &Run, writes: bool) -> bool {
        match self {
            Self::Nothing => false,
            Self::Allocation(it) => it.holds(run.address, run.bytes.into()) && !it.is_freed(),
            Self::Runtime(it) => {
                let end = run.address.wrapping_sub(it.start).saturating_add(run.bytes.into());
                end <= it.len && (it.writable || !writes)
            }
        }
    }
}

/// What has been written of a workgroup's LDS.
#[derive(Default)]
struct Written {
    /// A bit for each byte.
    lines: Vec<u64>,
    /// How many lines are not full.
    incomplete: usize,
}

impl Written {
    /// Returns whether any of the bytes was unwritten.
    #[inline(always)]
    fn mark(&mut self, line: u64, mask: u64) -> bool {
        let bits = &mut self.lines[line as usize];
        self.incomplete -= usize::from(*bits != !0 && *bits | mask == !0);
        mask & !std::mem::replace(bits, *bits | mask) != 0
    }

    fn unmark(&mut self, line: u64, mask: u64) {
        let bits = &mut self.lines[line as usize];
        self.incomplete += usize::from(*bits == !0);
        *bits &= !mask;
    }
}

/// Whose memory an access goes to.
#[derive(Clone, Copy, PartialEq)]
enum Owner {
    Program,
    /// The program's, and the access is the first to write some of it.
    ProgramAnew,
    Runtime,
}

/// A wave at an instruction.
#[derive(Clone, Copy)]
pub(super) struct At<'a> {
    pub wave_id: WaveId,
    pub site: Site,
    pub sites: &'a Sites,
}

/// What is kept of the instruction that last had one place in a small table.
#[derive(Clone, Default)]
struct Recent {
    pc: u32,
    marks: Marks,
    area: Area,
}

#[derive(Default)]
struct Group {
    work_items: u32,
    written: Written,
    /// That of the latest undefined value that was stored there.
    undefined_in_lds: Option<Origin>,
    barriers: GroupBarriers,
    /// Of its locks in LDS.
    sections: Sections,
    waves: Vec<Wave>,
}

#[derive(Default)]
struct Wave {
    barriers: WaveBarriers,
    counters: WaveCounters,
    frames: WaveFrames,
    loads: RecentLoads,
    locks: WaveLocks,
    undefined: Undefined,
}

pub(super) struct Sanitizer<'a> {
    launch: &'a Launch,
    pub detector: Detector,
    recent: Box<[Recent; RECENT]>,
    /// By [`WaveId::slot`].
    groups: Vec<Group>,
    /// Whether any wave has held an undefined value, loaded straight into LDS, or indexed its stack.
    has_undefined: bool,
    has_direct_loads: bool,
    has_indexed: bool,
    // What is known of instructions, by their places.
    marks: FxHashMap<u32, Marks>,
    analyses: FxHashMap<u32, Option<Arc<Analysis>>>,
    results: FxHashMap<u32, Vec<(Operand, bool)>>,
    operands: FxHashMap<u32, Option<Rc<Operands>>>,
    /// Whether a barrier and a later site show divergence.
    decided: FxHashMap<SitePair, bool>,
    automaton: Automaton,
    progress: Progress,
    cas_loads: CasLoads,
    locks: Locks,
    footprint: Recorder,
    /// Whether it may have read a flag of the host's, and whether it may have set one.
    polls_host: bool,
    has_told_host: bool,
    /// Each was reported with its first occurrence, and counts those since.
    findings: FxHashMap<(Site, Kind), Finding>,
    /// The races that are in the journal while the kernel still runs.
    provisional: FxHashMap<SitePair, ProvisionalId>,
}

const RECENT: usize = 256;

impl<'a> Sanitizer<'a> {
    pub(super) fn new(launch: &'a Launch) -> Self {
        launch
            .checks
            .first_sanitized
            .call_once(|| launch.checks.journals.write([Record::Sanitized]));
        let (
            groups,
            marks,
            analyses,
            results,
            operands,
            decided,
            automaton,
            progress,
            footprint,
            findings,
            provisional,
        ) = Default::default();
        Self {
            launch,
            detector: Detector::new(launch),
            recent: Box::new(std::array::from_fn(|_| Recent::default())),
            groups,
            has_undefined: false,
            has_direct_loads: false,
            has_indexed: false,
            marks,
            analyses,
            results,
            operands,
            decided,
            automaton,
            progress,
            cas_loads: CasLoads::default(),
            locks: Locks::default(),
            footprint,
            polls_host: false,
            has_told_host: false,
            findings,
            provisional,
        }
    }

    fn wave(&mut self, wave_id: WaveId) -> &mut Wave {
        &mut self.groups[wave_id.slot].waves[wave_id.wave]
    }

    pub(super) fn start_group(&mut self, slot: usize, work_items: u32) {
        let waves = work_items.div_ceil(self.launch.geometry.wave_size) as usize;
        self.note_progress();
        self.detector.start_group(slot, waves);
        self.groups.resize_with(self.groups.len().max(slot + 1), Group::default);
        let group = &mut self.groups[slot];
        (group.work_items, group.undefined_in_lds) = (work_items, None);
        group.barriers = GroupBarriers::default();
        group.sections.clear();
        group.waves.clear();
        group.waves.resize_with(waves, Wave::default);
        let (size, written) = (u64::from(self.launch.geometry.lds_size), &mut group.written);
        written.incomplete = size.div_ceil(LINE) as usize;
        written.lines.clear();
        written.lines.resize(written.incomplete, 0);
        pieces(size, size.next_multiple_of(LINE) - size)
            .for_each(|(line, mask)| _ = written.mark(line, mask));
    }

    pub(super) fn barrier(&mut self, wave_id: WaveId) {
        self.groups[wave_id.slot].barriers.open();
        self.detector.barrier(wave_id);
        if self.launch.kernel_info.has_swaps {
            (0..self.groups[wave_id.slot].waves.len())
                .for_each(|wave| self.hear(WaveId { wave, ..wave_id }));
        }
    }

    pub(super) fn end_wave(&mut self, wave_id: WaveId) {
        self.note_progress();
        let group = &mut self.groups[wave_id.slot];
        group.barriers.end_wave(wave_id.wave, &group.waves[wave_id.wave].barriers);
        group.waves[wave_id.wave].counters = WaveCounters::default();
    }

    pub(super) fn end_group(&mut self, slot: usize) {
        self.detector.end_group(slot);
    }

    pub(super) fn is_endless(&self) -> bool {
        self.progress.is_endless
    }

    /// Whether the wave has just been told to begin the instruction at `pc` again.
    #[inline]
    pub(super) fn repeats(&self, wave_id: WaveId, pc: u32) -> bool {
        self.has_undefined
            && self.groups[wave_id.slot].waves[wave_id.wave].undefined.repeated == Some(pc)
    }

    fn analysis(&mut self, pc: u32) -> Option<Arc<Analysis>> {
        let find = || self.launch.program.analysis(pc, self.launch.geometry.wave_size);
        self.analyses.entry(pc).or_insert_with(find).clone()
    }

    pub(super) fn probe(&mut self, at: At<'_>, pc: u32, state: &dyn WaveState) {
        let Some(analysis) = self.analysis(pc).filter(|_| !self.repeats(at.wave_id, pc)) else {
            return;
        };
        let Some(probe) = analysis.probes.get(&pc) else { return };
        if let Some(waits) = analysis.waits.as_ref().filter(|_| probe.starts_stretch) {
            self.begin_stretch(at, &analysis, waits, probe.index);
        }
        if let Some(guard) = &probe.guard {
            self.pass_guard(at, guard, state.exec());
        }
        if probe.acquires {
            self.note_acquire(at.wave_id, Acquired::Workgroup);
        }
        if probe.lends_frame || probe.indexing.is_some() {
            self.note_frame(at, &analysis, state);
        }
        if let Some(indexing) = &probe.indexing {
            self.has_indexed = true;
            self.index(at, indexing, state);
        }
        if let Some(shuffle) =
            probe.shuffle.as_ref().filter(|_| !self.wave(at.wave_id).undefined.is_stepping)
        {
            self.shuffle(at, shuffle, state);
        }
    }

    #[inline(always)]
    fn marks(&mut self, pc: u32, index: usize) -> Marks {
        if self.recent[index].pc != pc {
            self.recall(pc, index);
        }
        self.recent[index].marks
    }

    #[inline(never)]
    fn recall(&mut self, pc: u32, index: usize) {
        let find = || {
            let (mut marks, kernel) = (self.launch.program.marks(pc), &self.launch.kernel_info);
            marks.is_atomic_load |= kernel.polls.contains(&pc);
            if marks.spelling.is_unmarked() && marks.shows_scope && kernel.is_wgp_mode {
                marks.spelling = Spelling::Evident;
            }
            marks
        };
        let marks = *self.marks.entry(pc).or_insert_with(find);
        (self.recent[index].pc, self.recent[index].marks) = (pc, marks);
        self.has_direct_loads |= marks.is_direct;
    }

    /// Returns whether lanes with a bad address may end the dispatch.
    #[inline(always)]
    pub(super) fn access(&mut self, at: At<'_>, access: &Access<'_>, regions: Regions<'_>) -> bool {
        let (mut poll, marks) = (None, self.marks(access.pc, area_index(access)));
        if marks.is_atomic_load {
            poll.insert(*access).is_sync_read = true;
        }
        let access = poll.as_ref().unwrap_or(access);
        let mut may_end = true;
        match self.owner(at.wave_id, access, access.runs, regions) {
            Some(owner) => self.detect_races(at, access, marks, owner),
            None => may_end = self.lane_by_lane(at, access, marks, regions),
        }
        if !self.detector.races.changed.is_empty() {
            self.report_races(at.sites);
        }
        if access.writes && access.space != Space::Private && self.launch.kernel_info.has_barriers {
            self.note_store(at, || access.state.exec());
        }
        if self.has_undefined
            | self.has_direct_loads
            | self.has_indexed
            | marks.is_unsafe_atomic
            | self.progress.trial.is_some()
        {
            self.follow_rarities(at, access, marks, regions);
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
        match (access.space, &self.recent[area_index(access)].area) {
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
    fn detect_races(&mut self, at: At<'_>, access: &Access<'_>, mut marks: Marks, owner: Owner) {
        if access.space == Space::Private
            || owner == Owner::Runtime && !access.writes && !access.is_sync_read
        {
            return;
        }
        marks.spelling = marks.spelling.refined(access, owner == Owner::ProgramAnew);
        let mut idle = None;
        if marks.is_compare_and_swap && self.swaps_nothing(access) {
            idle.insert(*access).writes = false;
        } else if access.space == Space::Lds
            && !access.reads
            && same_wave::rewrites_lds(access, marks)
        {
            idle.insert(*access).rewrites = true;
        }
        let (whole, access, is_checked) =
            (access, idle.as_ref().unwrap_or(access), owner != Owner::Runtime);
        if is_checked && access.space == Space::Global {
            self.record_footprint(at.site, access, marks);
        }
        if is_checked && !access.reads && same_wave::may_overlap(access) {
            self.compare_lanes(at, access, marks);
        }
        self.detector.access(at.wave_id, at.site, access, marks, is_checked);
        if !self.launch.kernel_info.has_swaps {
            return;
        }
        match std::mem::take(&mut self.detector.has_read_flag) {
            true => self.hear(at.wave_id),
            false => self.follow_locks(at, access, marks),
        }
        if self.cas_loads.note(
            &mut self.groups[at.wave_id.slot].waves[at.wave_id.wave].loads,
            at.site,
            whole,
            marks,
        ) {
            self.detector.races.changed.extend(self.provisional.keys());
        }
    }

    #[inline(always)]
    fn record_footprint(&mut self, site: Site, access: &Access<'_>, marks: Marks) {
        let touch = match (access.reads, access.writes) {
            (true, false) if access.is_sync_read && marks.spelling != Spelling::VolatileData => {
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
            && matches!(&self.recent[area_index(access)].area, Area::Allocation(it) if it.is_on_host())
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
    fn owner(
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
                let area = &mut self.recent[area_index(access)].area;
                for run @ &Run { address, bytes, .. } in runs {
                    if !area.allows(run, access.writes) {
                        *area = Area::at(&self.launch.checks, address, regions);
                        area.allows(run, access.writes).then_some(())?;
                    }
                    match area {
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

#[inline(always)]
fn area_index(access: &Access<'_>) -> usize {
    access.pc as usize / 8 % RECENT
}

/// The numbers of the set bits, in rising order.
fn lanes_of(lanes: u64) -> impl Iterator<Item = u32> {
    let rests = std::iter::successors(Some(lanes), |rest| Some(rest & rest.wrapping_sub(1)));
    rests.take_while(|&rest| rest != 0).map(u64::trailing_zeros)
}

/// What an operand is in one lane, if it is a register or a whole number.
fn value(state: &dyn WaveState, operand: Operand, lane: u32) -> Option<u32> {
    match operand {
        Operand::Vgpr(number) => Some(state.vgpr(number, lane)),
        Operand::Sgpr(number) => Some(state.sgpr(number)),
        Operand::Integer(number) => Some(number as u32),
        Operand::Literal(bits) => Some(bits),
        _ => None,
    }
}
