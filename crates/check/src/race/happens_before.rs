//! The happens-before relation among the waves of one dispatch.
//!
//! One counter gives all times. A wave starts a new epoch after each write and barrier that another
//! wave may synchronise with. So an access happens before any wave whose vector clock has a later
//! time for the access's wave.
//!
//! At workgroup scope a synchronising read of a store or an atomic is enough, since the fences of that
//! scope leave no trace in the code. At device scope the writer must release, and the reader acquire.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::vector_clock::{Query, VectorClock};
use crate::launch::WaveId;

const NEVER: u64 = u64::MAX;

/// A vector clock, in a part for each scope. What a wave did before its time here happens before.
#[derive(Clone, Default)]
struct ScopedClocks {
    /// A time for each wave of the workgroup. Barriers are kept apart, in [`Epoch`].
    workgroup: Vec<u64>,
    /// The times of other workgroups' waves.
    device: VectorClock,
}

impl ScopedClocks {
    fn join(&mut self, other: &Self) {
        self.workgroup.resize(self.workgroup.len().max(other.workgroup.len()), 0);
        self.workgroup
            .iter_mut()
            .zip(&other.workgroup)
            .for_each(|(own, other)| *own = (*own).max(*other));
        self.device.join(&other.device);
    }
}

/// The clocks that a store or an atomic leaves in memory, for a synchronising read to join.
pub(super) struct WriteClocks {
    group: u32,
    wave: usize,
    clocks: ScopedClocks,
    /// The times before which its own and the whole workgroup's stores had reached the device.
    released: u64,
    group_released: u64,
}

impl WriteClocks {
    /// What a reader in another workgroup may acquire: only what had been released.
    fn at_device_scope(&self) -> VectorClock {
        let released = |(wave, &known)| if wave == self.wave { self.released } else { known };
        let waves = self.clocks.workgroup.iter().enumerate().map(released);
        let mut clock =
            VectorClock::of(self.group, waves.map(|it| it.max(self.group_released)).collect());
        clock.join(&self.clocks.device);
        clock
    }
}

#[derive(Default)]
struct Wave {
    time: u64,
    clocks: ScopedClocks,
    /// The clocks of other workgroups' writes that it has read. Its next acquire joins them.
    unacquired: VectorClock,
    /// Whether a compare-and-swap of its has succeeded since. A lock needs its fence for all accesses.
    has_unfenced_lock: bool,
    /// The time of its first store that may not have reached the device.
    unreleased: u64,
    group_released: u64,
}

#[derive(Default)]
struct Group {
    waves: Vec<Wave>,
    /// When its barrier last opened.
    barrier: u64,
    is_leaving_grid_barrier: bool,
    /// The clocks that its atomics have left at each word. No allocation has an address of LDS.
    atomics: FxHashMap<u64, ScopedClocks>,
}

#[derive(Default)]
pub(super) struct HappensBefore {
    /// Whether the kernel has synchronising reads, and whether it has an acquire too.
    pub has_sync_reads: bool,
    has_device_scope: bool,
    now: u64,
    /// When the grid's barrier last opened, and how many workgroups must still arrive for it to.
    grid_barrier: u64,
    expected: u64,
    workgroups: u64,
    groups: Vec<Group>,
    /// The clocks that atomics have left at each word, for other workgroups.
    atomics: FxHashMap<u64, VectorClock>,
}

/// A wave and one of its times. With them go the times at which its workgroup's barrier and the
/// grid's had last opened, since those order whole workgroups with one number.
#[derive(Clone, Copy)]
pub(super) struct Epoch {
    pub group: u32,
    pub wave: u8,
    pub time: u64,
    pub barrier: u64,
    grid_barrier: u64,
}

impl Epoch {
    /// An earlier one of the same workgroup, since its barrier.
    pub(super) fn of(self, wave: u8, time: u64) -> Self {
        Self { wave, time, ..self }
    }
}

/// All that happens before a wave's present epoch.
pub(super) struct WaveClock<'a> {
    pub epoch: Epoch,
    clocks: &'a ScopedClocks,
}

impl WaveClock<'_> {
    /// That of a wave that only barriers have ordered.
    pub(super) fn at(epoch: Epoch) -> Self {
        static EMPTY: ScopedClocks =
            ScopedClocks { workgroup: Vec::new(), device: VectorClock::EMPTY };
        Self { epoch, clocks: &EMPTY }
    }

    /// Whether what a wave did at `time` happens before. A query is left if that is slow to tell.
    #[inline]
    pub(super) fn happens_after(&self, group: u32, wave: usize, time: u64) -> Result<bool, Query> {
        let (own, is_same_group) = (&self.epoch, group == self.epoch.group);
        let is_synchronised = || self.clocks.workgroup.get(wave).is_some_and(|&known| time < known);
        let is_ordered = is_same_group
            && (wave == usize::from(own.wave) || time < own.barrier || is_synchronised())
            || time < own.grid_barrier;
        if is_ordered { Ok(true) } else { self.clocks.device.covers(group, wave, time) }
    }
}

impl HappensBefore {
    pub(super) fn new(has_sync_reads: bool, acquires: bool, workgroups: u64) -> Self {
        Self {
            has_sync_reads,
            has_device_scope: has_sync_reads && acquires,
            expected: workgroups,
            workgroups,
            ..Self::default()
        }
    }

    #[inline(always)]
    pub(super) fn wave_clock(&self, wave_id: WaveId) -> WaveClock<'_> {
        let group = &self.groups[wave_id.slot];
        let Wave { time, ref clocks, .. } = group.waves[wave_id.wave];
        let (barrier, grid_barrier, wave) = (group.barrier, self.grid_barrier, wave_id.wave as u8);
        WaveClock {
            epoch: Epoch { group: wave_id.group, wave, time, barrier, grid_barrier },
            clocks,
        }
    }

    pub(super) fn start_group(&mut self, slot: usize, waves: usize) {
        self.groups.resize_with(self.groups.len().max(slot + 1), Group::default);
        let group = &mut self.groups[slot];
        group.barrier = 0;
        group.atomics.clear();
        group.waves.clear();
        group.waves.resize_with(waves, || {
            self.now += 1;
            Wave { time: self.now, unreleased: NEVER, ..Wave::default() }
        });
    }

    /// The barrier opens. Waves that have ended count as having arrived.
    pub(super) fn barrier(&mut self, slot: usize) {
        let group = &mut self.groups[slot];
        group.barrier = self.now + 1;
        if std::mem::take(&mut group.is_leaving_grid_barrier) {
            self.grid_barrier = group.barrier;
        }
        let (mut device, mut unacquired) = (VectorClock::default(), VectorClock::default());
        let (mut released, mut before) = (group.barrier, 0);
        for wave in &group.waves {
            device.join(&wave.clocks.device);
            unacquired.join(&wave.unacquired);
            (released, before) = (released.min(wave.unreleased), before.max(wave.group_released));
        }
        for wave in &mut group.waves {
            self.now += 1;
            (wave.time, wave.group_released) = (self.now, released.max(before));
            (wave.clocks.device, wave.unacquired) = (device.clone(), unacquired.clone());
        }
    }

    /// One wave arrives for its workgroup, whose others may get there only at its next barrier.
    pub(super) fn grid_barrier(&mut self, wave_id: WaveId) {
        self.expected -= 1;
        if self.expected == 0 {
            (self.expected, self.grid_barrier) = (self.workgroups, self.now + 1);
            self.groups[wave_id.slot].is_leaving_grid_barrier = true;
            for wave in self.groups.iter_mut().flat_map(|group| &mut group.waves) {
                self.now += 1;
                wave.time = self.now;
            }
        }
    }

    #[inline]
    pub(super) fn release(&mut self, wave_id: WaveId) {
        let group = &mut self.groups[wave_id.slot];
        let wave = &mut group.waves[wave_id.wave];
        (wave.unreleased, wave.group_released) = (NEVER, group.barrier);
    }

    pub(super) fn acquire(&mut self, wave_id: WaveId) {
        let wave = &mut self.groups[wave_id.slot].waves[wave_id.wave];
        wave.clocks.device.join(&std::mem::take(&mut wave.unacquired));
        wave.has_unfenced_lock = false;
    }

    /// For a load that turns out to be synchronising, though no write has left clocks for it. The wave
    /// follows all that its workgroup has done.
    #[cold]
    pub(super) fn follow_workgroup(&mut self, wave_id: WaveId) {
        self.has_sync_reads = true;
        let waves = &mut self.groups[wave_id.slot].waves;
        let (mut clocks, mut unacquired) = (ScopedClocks::default(), VectorClock::default());
        for wave in waves.iter_mut() {
            self.now += 1;
            wave.time = self.now;
            clocks.workgroup.push(wave.time);
            clocks.device.join(&wave.clocks.device);
            unacquired.join(&wave.unacquired);
        }
        (waves[wave_id.wave].clocks, waves[wave_id.wave].unacquired) = (clocks, unacquired);
    }

    pub(super) fn take_lock(&mut self, wave_id: WaveId) {
        self.groups[wave_id.slot].waves[wave_id.wave].has_unfenced_lock = true;
    }

    pub(super) fn has_unfenced_lock(&self, wave_id: WaveId) -> bool {
        self.groups[wave_id.slot].waves[wave_id.wave].has_unfenced_lock
    }

    /// For an access that needs no acquire, since it bypasses the cache. Returns what `restore` takes.
    pub(super) fn acquire_for_one(&mut self, wave_id: WaveId) -> VectorClock {
        let wave = &mut self.groups[wave_id.slot].waves[wave_id.wave];
        let before = wave.clocks.device.clone();
        wave.clocks.device.join(&wave.unacquired);
        before
    }

    pub(super) fn restore(&mut self, wave_id: WaveId, clock: VectorClock) {
        self.groups[wave_id.slot].waves[wave_id.wave].clocks.device = clock;
    }

    /// Whether the reader of a store would learn more from its clocks than from its time.
    #[inline]
    pub(super) fn has_more_than_time(&self, wave_id: WaveId, is_lds: bool) -> bool {
        let clocks = &self.groups[wave_id.slot].waves[wave_id.wave].clocks;
        self.has_device_scope && !is_lds
            || !clocks.workgroup.is_empty()
            || !clocks.device.is_empty()
    }

    /// For a synchronising read of a store that another wave of the workgroup made at `time`.
    pub(super) fn follow(&mut self, wave_id: WaveId, writer: usize, time: u64) {
        let waves = &mut self.groups[wave_id.slot].waves;
        let count = waves.len();
        let known = &mut waves[wave_id.wave].clocks.workgroup;
        known.resize(count, 0);
        known[writer] = known[writer].max(time + 1);
    }

    /// The clocks of a write that the wave is about to make.
    pub(super) fn write_clocks(&self, wave_id: WaveId) -> WriteClocks {
        let group = &self.groups[wave_id.slot];
        let Wave { time, clocks, unreleased, group_released, .. } = &group.waves[wave_id.wave];
        let mut clocks = clocks.clone();
        clocks.workgroup.resize(group.waves.len(), 0);
        clocks.workgroup[wave_id.wave] = time + 1;
        let (released, group_released) = ((*unreleased).min(time + 1), *group_released);
        WriteClocks { group: wave_id.group, wave: wave_id.wave, clocks, released, group_released }
    }

    /// Starts a new epoch. `is_pending` if the write is to global memory and nothing waits for it.
    pub(super) fn advance_after_write(&mut self, wave_id: WaveId, is_pending: bool) {
        let wave = &mut self.groups[wave_id.slot].waves[wave_id.wave];
        if is_pending {
            wave.unreleased = wave.unreleased.min(wave.time);
        }
        self.now += 1;
        wave.time = self.now;
    }

    pub(super) fn synchronise_with_store(
        &mut self,
        wave_id: WaveId,
        write_clocks: &Arc<WriteClocks>,
    ) {
        let wave = &mut self.groups[wave_id.slot].waves[wave_id.wave];
        if write_clocks.group == wave_id.group {
            wave.clocks.join(&write_clocks.clocks);
        } else if self.has_device_scope {
            wave.unacquired.join(&write_clocks.at_device_scope());
        }
    }

    pub(super) fn synchronise_with_atomics(
        &mut self,
        wave_id: WaveId,
        words: impl Iterator<Item = u64>,
    ) {
        let Group { waves, atomics, .. } = &mut self.groups[wave_id.slot];
        let wave = &mut waves[wave_id.wave];
        for word in words {
            atomics.get(&word).into_iter().for_each(|clocks| wave.clocks.join(clocks));
            self.atomics.get(&word).into_iter().for_each(|clock| wave.unacquired.join(clock));
        }
    }

    /// An atomic joins its clocks to those that earlier ones have left, as in a release sequence.
    pub(super) fn record_atomic(
        &mut self,
        write_clocks: &WriteClocks,
        slot: usize,
        is_global: bool,
        words: impl Iterator<Item = u64>,
    ) {
        let (mut own, mut last) = (None, None::<(VectorClock, VectorClock)>);
        for word in words {
            self.groups[slot].atomics.entry(word).or_default().join(&write_clocks.clocks);
            if !(is_global && self.has_device_scope) {
                continue;
            }
            // Neighbouring words often have one clock, and go on sharing it.
            let clock = self.atomics.entry(word).or_default();
            match &last {
                Some((before, after)) if before.is(clock) => *clock = after.clone(),
                _ => {
                    let before = clock.clone();
                    clock.join(own.get_or_insert_with(|| write_clocks.at_device_scope()));
                    last = Some((before, clock.clone()));
                }
            }
        }
    }
}
