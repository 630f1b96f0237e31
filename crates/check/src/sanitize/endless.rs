//! Finds a kernel that can never end.
//!
//! A long kernel is not one, and neither is one that waits for the host. So this asks for proof: each
//! wave comes back to a state that it has been in, the memory that waves write stays as it is, and no
//! thread of the process can wake to change what they read.

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::time::{Duration, Instant};

use executor::{Access, Space, WaveState};
use rustc_hash::{FxBuildHasher, FxHashMap, FxHashSet};

use super::{At, Sanitizer};
use crate::finding::Kind;
use crate::host::{are_all_blocked, is_shared, thread_id};
use crate::launch::{Regions, WaveId};
use crate::site::Site;

/// The clock is read once in so many turns.
const TURNS_PER_LOOK: u32 = 64;
/// How long no wave must start or end before states are compared, at first and at most.
const PATIENCE: [Duration; 2] = [Duration::from_millis(100), Duration::from_secs(3)];
/// A wave with more states than this, or a kernel that writes more places, is taken to be at work.
const MAX_STATES: usize = 256;
const MAX_PLACES: usize = 4096;
/// How many turns each wave has without a new state. More workgroups would have started by then.
const IDLE_TURNS: usize = 32;
/// The time between two looks at the other threads, which must both find them blocked.
const CONFIRMATION: Duration = Duration::from_millis(300);

#[derive(Default)]
pub(super) struct Progress {
    turns: u32,
    /// When states are next compared, and how long the wait for that was.
    due: Option<(Instant, Duration)>,
    pub trial: Option<Box<Trial>>,
    pub is_endless: bool,
}

/// What has happened since states began to be compared.
#[derive(Default)]
pub(super) struct Trial {
    /// By slot and wave.
    states: FxHashMap<(usize, usize), FxHashSet<u64>>,
    /// A hash of each workgroup's LDS.
    lds: FxHashMap<usize, u64>,
    /// The global memory that waves write, as it was: by address and length.
    written: BTreeMap<(u64, u32), Vec<u8>>,
    /// An address in each region that they read.
    read: BTreeMap<u64, u64>,
    poll: Option<(WaveId, Site, u32)>,
    idle_turns: usize,
    /// When the other threads were last looked at, and whether they were blocked.
    look: Option<(Instant, bool)>,
}

impl Sanitizer<'_> {
    /// A wave has started or ended.
    #[inline]
    pub(super) fn note_progress(&mut self) {
        (self.progress.turns, self.progress.due) = (0, None);
        if self.progress.trial.is_some() {
            self.give_up_trial();
        }
    }

    #[cold]
    pub(super) fn give_up_trial(&mut self) {
        self.progress.trial = None;
        self.launch.checks.stalled.lock().remove(&thread_id());
        if let Some((due, patience)) = &mut self.progress.due {
            *patience = PATIENCE[1].min(2 * *patience);
            *due = Instant::now() + *patience;
        }
    }

    #[inline]
    pub(crate) fn take_turn(&mut self, at: At<'_>, state: &dyn WaveState) {
        let progress = &mut self.progress;
        progress.turns = progress.turns.wrapping_add(1);
        if progress.trial.is_some() {
            self.compare_states(at, state);
        } else if progress.turns.is_multiple_of(TURNS_PER_LOOK) {
            let now = Instant::now();
            if now >= progress.due.get_or_insert((now + PATIENCE[0], PATIENCE[0])).0 {
                progress.trial = Some(Box::default());
            }
        }
    }

    #[cold]
    fn compare_states(&mut self, at: At<'_>, state: &dyn WaveState) {
        let Some(trial) = &mut self.progress.trial else { return };
        let read = |(address, bytes)| self.launch.checks.peek(address, bytes);
        let lds = FxBuildHasher.hash_one(state.lds());
        let states = trial.states.entry((at.wave_id.slot, at.wave_id.wave)).or_default();
        let is_new = states.insert(state.fingerprint() ^ u64::from(at.pc()));
        let is_at_work = states.len() > MAX_STATES
            || *trial.lds.entry(at.wave_id.slot).or_insert(lds) != lds
            || trial.written.iter().any(|(&place, old)| read(place) != *old);
        if is_at_work {
            return self.give_up_trial();
        }
        (trial.idle_turns, trial.look) =
            if is_new { (0, None) } else { (trial.idle_turns + 1, trial.look) };
        if trial.idle_turns < IDLE_TURNS * trial.states.len()
            || trial.look.is_some_and(|it| it.0.elapsed() < CONFIRMATION)
        {
            return;
        }
        self.launch.checks.stalled.lock().insert(thread_id());
        let stalled = self.launch.checks.stalled.lock().clone();
        let is_cut_off = trial.read.is_empty()
            || are_all_blocked(&stalled) && !trial.read.values().any(|&it| is_shared(it));
        if !trial.look.replace((Instant::now(), is_cut_off)).is_some_and(|it| it.1 && is_cut_off) {
            return;
        }
        let (wave_id, site, lane) =
            trial.poll.unwrap_or((at.wave_id, at.site, state.exec().trailing_zeros() % 64));
        let mut chain = at.sites.walk(at.site).chain(at.sites.walk(site));
        if !chain.any(|pc| self.launch.program.reads_clock(pc)) {
            let action = self.launch.action("loop", &at.sites.chain(site), wave_id, lane);
            let mut finding =
                self.launch.finding(Kind::EndlessKernel, "endless loop", vec![action]);
            finding.note = Some(
                "every wave repeats itself, and nothing is left that could change that".into(),
            );
            self.progress.is_endless = self.launch.checks.report(finding);
        }
        self.give_up_trial();
    }

    /// For each access while states are compared.
    #[cold]
    pub(super) fn note_in_trial(&mut self, at: At<'_>, access: &Access<'_>, regions: Regions<'_>) {
        let Some(trial) = &mut self.progress.trial else { return };
        if access.is_sync_read && access.space != Space::Private {
            trial.poll = Some((at.wave_id, at.site, access.runs[0].lanes.trailing_zeros()));
        }
        for run in access.runs.iter().filter(|_| access.space == Space::Global) {
            let allocation = self.launch.checks.allocation_at(run.address);
            // The host may answer at any time in its own memory, and in the runtime's.
            let may_be_answered =
                allocation.as_ref().map_or(access.is_sync_read, |it| it.is_on_host());
            let region = regions(run.address)
                .filter(|_| !may_be_answered && trial.written.len() < MAX_PLACES);
            let Some(region) = region else { return self.give_up_trial() };
            let read = |(address, bytes)| self.launch.checks.peek(address, bytes);
            let place = (run.address, run.bytes);
            if access.writes {
                trial.written.entry(place).or_insert_with(|| read(place));
            }
            if access.reads && allocation.is_some() {
                trial.read.insert(region.start, run.address);
            }
        }
    }
}
