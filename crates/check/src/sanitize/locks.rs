//! Races that the order in which two waves took a lock has hidden.
//!
//! A lock orders its holders, so happens-before judges only the order of this run. Where the later of two
//! holders in a row could as well have come first, this judges the other order too:
//!
//! - A holder without an acquire would have raced with the other's critical section.
//! - If neither section reads what the other writes, what the later holder does next would have raced with the
//!   earlier one's section.
//!
//! A lock is a word that one lane takes with a compare-and-swap, and that the same wave then writes. A
//! section that synchronises in any other way is left alone.

use std::mem::take;

use executor::{Access, Run, Space};
use rustc_hash::FxHashMap;

use super::{At, Sanitizer};
use crate::code::Spelling;
use crate::finding::Kind;
use crate::launch::WaveId;
use crate::race::{AccessInfo, AccessKind, Race};

/// A longer critical section is left alone.
const MAX_RUNS: usize = 32;

/// The widest acquire since a lock was taken.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Acquired {
    Nothing,
    Workgroup,
    Device,
}

#[derive(Clone, Copy)]
struct Touch {
    space: Space,
    run: Run,
    info: AccessInfo,
    acquired: Acquired,
}

pub(super) struct Section {
    word: (Space, u64),
    /// The value of the lock when it is free.
    free: u32,
    /// When it was taken, and when its wave had last heard from another before that.
    taken: u64,
    heard: u64,
    acquired: Acquired,
    touches: Vec<Touch>,
}

/// The last critical section of each lock, by its address.
pub(super) type Sections = FxHashMap<u64, Section>;

#[derive(Default)]
pub(super) struct Locks {
    /// It counts from the first lock that is taken.
    now: u64,
    global: Sections,
}

#[derive(Default)]
pub(super) struct WaveLocks {
    /// When it last learnt anything that may depend on other waves, other than that `awaited` is taken.
    heard: u64,
    awaited: Option<((Space, u64), u64)>,
    held: Option<Box<Section>>,
    /// Those of the section that its own last one could have come before.
    overtaken: Vec<Touch>,
}

impl Locks {
    #[inline(always)]
    pub(super) fn are_in_use(&self) -> bool {
        self.now != 0
    }
}

impl Touch {
    fn conflicts(&self, other: &Self) -> bool {
        let (own, others) = (self.run, other.run);
        self.space == other.space
            && (self.info.kind, other.info.kind) != (AccessKind::Load, AccessKind::Load)
            && own.address < others.address + u64::from(others.bytes)
            && others.address < own.address + u64::from(own.bytes)
    }
}

impl Sanitizer<'_> {
    /// For a barrier, and whatever else may tell the wave of other waves.
    #[inline]
    pub(super) fn hear(&mut self, wave_id: WaveId) {
        if self.locks.are_in_use() {
            self.locks.now += 1;
            self.wave(wave_id).locks = WaveLocks { heard: self.locks.now, ..WaveLocks::default() };
        }
    }

    #[inline]
    pub(crate) fn note_acquire(&mut self, wave_id: WaveId, scope: Acquired) {
        if let Some(held) = self.wave(wave_id).locks.held.as_mut().filter(|it| it.acquired < scope)
        {
            held.acquired = scope;
        }
    }

    /// A compare-and-swap that fails does not write.
    #[inline(never)]
    pub(super) fn follow_locks(
        &mut self,
        at: At<'_>,
        access: &Access<'_>,
        info: AccessInfo,
        is_swap: bool,
    ) {
        let word = (access.space, access.runs[0].address);
        let is_one_lane = matches!(access.runs, [run] if run.lanes.is_power_of_two());
        let own = &mut self.groups[at.wave_id.slot].waves[at.wave_id.wave].locks;
        if let Some(section) = own.held.take_if(|it| it.word == word && access.writes) {
            return self.unlock(at, *section);
        }
        if is_swap && access.is_sync_read && is_one_lane {
            self.locks.now += 1;
            let now = self.locks.now;
            let awaited = own.awaited.take().filter(|it| it.0 != word);
            let heard = own.heard.max(awaited.map_or(0, |it| it.1));
            *own = WaveLocks { heard, awaited: Some((word, now)), ..WaveLocks::default() };
            if access.writes {
                let lane = access.runs[0].lanes.trailing_zeros();
                let (free, acquired) =
                    (access.state.data(access.size / 4, lane), Acquired::Nothing);
                let section =
                    Section { word, free, taken: now, heard, acquired, touches: Vec::new() };
                (own.heard, own.held) = (now, Some(section.into()));
            }
            return;
        }
        let may_be_flag = access.is_sync_read && info.spelling != Spelling::VolatileData;
        let is_long = |it: &Section| it.touches.len() + access.runs.len() > MAX_RUNS;
        if may_be_flag || own.held.as_deref().is_some_and(is_long) {
            return self.hear(at.wave_id);
        }
        let touches = |acquired| {
            access.runs.iter().map(move |&run| Touch { space: access.space, run, info, acquired })
        };
        if let Some(held) = &mut own.held {
            held.touches.extend(touches(held.acquired));
        } else if !own.overtaken.is_empty() {
            let overtaken = take(&mut own.overtaken);
            for later in touches(Acquired::Nothing) {
                for earlier in overtaken.iter().filter(|it| it.conflicts(&later)) {
                    self.predict(
                        at,
                        [earlier, &later],
                        "only the order in which the two took a lock kept them apart",
                    );
                }
            }
            self.wave(at.wave_id).locks.overtaken = overtaken;
        }
    }

    fn unlock(&mut self, at: At<'_>, section: Section) {
        let ((space, address), touches) = (section.word, section.touches.clone());
        let (free, heard, group) = (section.free, section.heard, &mut self.groups[at.wave_id.slot]);
        let all = if space == Space::Lds { &mut group.sections } else { &mut self.locks.global };
        let earlier = all.insert(address, section).filter(|it| it.free == free && heard < it.taken);
        let Some(earlier) = earlier else { return };
        let (mut are_apart, is_wgp_mode) = (true, self.launch.kernel_info.is_wgp_mode);
        for (earlier, later) in
            earlier.touches.iter().flat_map(|a| touches.iter().map(move |b| (a, b)))
        {
            if !earlier.conflicts(later) {
                continue;
            }
            are_apart &=
                earlier.info.kind == AccessKind::Store && later.info.kind == AccessKind::Store;
            // Happens-before has judged the later one's acquire, if that needs the device's scope.
            let lacks_acquire = match earlier.info.group == later.info.group {
                true => {
                    is_wgp_mode
                        && [earlier, later].iter().any(|it| it.acquired == Acquired::Nothing)
                }
                false => earlier.acquired < Acquired::Device,
            };
            if lacks_acquire && later.space == Space::Global {
                self.predict(
                    at,
                    [earlier, later],
                    "both hold a lock, but one took it without a fence of their scope",
                );
            }
        }
        if are_apart {
            self.wave(at.wave_id).locks.overtaken = earlier.touches;
        }
    }

    fn predict(&mut self, at: At<'_>, [earlier, later]: [&Touch; 2], note: &str) {
        let race = Race::between(later.space, [earlier, later].map(|it| (it.info, it.run)));
        if !race.is_allowed() && !race.is_undecided() {
            self.report(Kind::DataRace, later.info.site, |launch| {
                let mut finding = launch.race(race, at.sites);
                finding.note = Some(note.into());
                finding
            });
        }
    }
}
