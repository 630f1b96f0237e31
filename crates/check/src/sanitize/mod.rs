//! The sanitizer's state during one dispatch. `access` checks each access, and the other modules each
//! look for one kind of mistake.

mod access;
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

use std::ops::{Index, IndexMut};
use std::rc::Rc;
use std::sync::Arc;

use amdgcn::decode::Operand;
use executor::{Access, Region, Run, WaveState};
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
use super::code::{Analysis, Marks};
use super::finding::{Finding, Kind};
use super::launch::{Launch, Regions, WaveId};
use super::race::{Detector, SitePair};
use super::record::{ProvisionalId, Record};
use super::site::{Site, Sites};
use super::streams::Recorder;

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
        let allocation = checks.allocation_at(address).inspect(|it| it.lengthen_written_prefix());
        let allocation = allocation.map(Self::Allocation);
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

    /// The run lies within the LDS.
    #[inline(always)]
    fn covers(&self, run: &Run) -> bool {
        self.incomplete == 0
            || pieces(run.address, run.bytes.into())
                .all(|(line, mask)| mask & !self.lines[line as usize] == 0)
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
    /// The same, unless as a load it would be atomic.
    plain_load: u32,
    marks: Marks,
    area: Area,
}

/// Its length is a power of two.
struct Recents(Vec<Recent>);

impl Recents {
    /// An access takes 8 bytes. Each launch fills the table, so a small kernel gets a small one.
    fn for_code(bytes: u32) -> Self {
        Self(vec![Recent::default(); (bytes as usize / 8).clamp(128, 2048).next_power_of_two()])
    }

    #[inline(always)]
    fn place(&self, access: &Access<'_>) -> usize {
        (access.pc as usize / 8) & (self.0.len() - 1)
    }
}

impl Index<&Access<'_>> for Recents {
    type Output = Recent;

    #[inline(always)]
    fn index(&self, access: &Access<'_>) -> &Recent {
        &self.0[self.place(access)]
    }
}

impl IndexMut<&Access<'_>> for Recents {
    #[inline(always)]
    fn index_mut(&mut self, access: &Access<'_>) -> &mut Recent {
        let place = self.place(access);
        &mut self.0[place]
    }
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
    lds_size: u64,
    pub detector: Detector,
    recent: Recents,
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
            lds_size: launch.geometry.lds_size.into(),
            detector: Detector::new(launch),
            recent: Recents::for_code(launch.kernel_info.size),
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
