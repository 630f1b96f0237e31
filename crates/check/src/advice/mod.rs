//! Gathers evidence on each device-scope fence of one dispatch.
//!
//! Of a word that is written and that several workgroups touch, a plain store needs its thread's
//! next fence, and a plain load its previous one. A thread that has no such fence relies on the
//! nearest of its wave, or of its workgroup across a barrier. `in_flight` has the rule for atomics.

mod in_flight;
mod role;
mod traffic;

use std::iter;

use executor::{Access, Run, Space};
use rustc_hash::FxHashMap;

use self::in_flight::{IN_FLIGHT, InFlight, OVERTAKES};
pub(super) use self::role::Role;
use self::traffic::Traffic;
use super::launch::{Launch, WaveId};
use super::record::{Evidence, Record};
use super::site::{Site, Sites};
use hipstate_lock::Lock;

/// The memory of an earlier dispatch's traffic, for the next.
static SPARE: Lock<Option<Box<Traffic>>> = Lock::new(None);

/// An access that awaits its lanes' next fence.
#[derive(Clone, Copy)]
struct Pending {
    run: Run,
    size: u32,
    step: u32,
    /// Those of the run's lanes that still wait.
    lanes: u64,
    evidence: u8,
    /// The fence to rely on if they have none.
    fallback: Option<u32>,
}

#[derive(Default)]
struct Wave {
    /// The last fence of each lane that has had one.
    previous: Vec<(usize, u64)>,
    /// For the other lanes.
    inherited: Option<usize>,
    pending: Vec<Pending>,
    /// How many of them were left when repeats were last removed.
    distinct: usize,
    /// How many of them its last fence has written back too, and whether it has since waited for an
    /// atomic or a volatile load.
    covered: usize,
    has_sync_read: bool,
    /// The fence that it has just passed, and whether it has just passed a fence or a barrier.
    just_fenced: Option<usize>,
    is_after_fence_or_barrier: bool,
    /// Where its last access to global memory went, if that was an atomic.
    last_atomic: Option<u64>,
}

#[derive(Default)]
struct Group {
    waves: Vec<Wave>,
    in_flight: Vec<InFlight>,
    last_fence: Option<usize>,
    /// How much each wave had pending when the barrier opened, unless a fence has come since.
    passed: Vec<usize>,
}

pub(super) struct Adviser<'a> {
    launch: &'a Launch,
    fences: Vec<(Site, u8)>,
    traffic: Box<Traffic>,
    groups: Vec<Group>,
    /// Taken from the kernel's info, and put back at the end.
    roles: FxHashMap<u32, Role>,
}

impl<'a> Adviser<'a> {
    pub(super) fn new(launch: &'a Launch) -> Self {
        let traffic = SPARE.lock().take().unwrap_or_default();
        let roles = std::mem::take(&mut *launch.kernel_info.roles.lock());
        Self { launch, fences: Vec::new(), traffic, groups: Vec::new(), roles }
    }

    pub(super) fn start_group(&mut self, slot: usize, waves: usize) {
        self.groups.resize_with(self.groups.len().max(slot + 1), Group::default);
        let group = &mut self.groups[slot];
        group.waves.resize_with(waves, Wave::default);
        group.in_flight.resize_with(waves, InFlight::default);
        group.in_flight.iter_mut().for_each(InFlight::reset);
        group.last_fence = None;
        group.passed.clear();
        for wave in &mut group.waves {
            wave.previous.clear();
            (wave.last_atomic, wave.covered) = (None, 0);
            (wave.inherited, wave.distinct, wave.just_fenced, wave.is_after_fence_or_barrier) =
                (None, 0, None, false);
        }
    }

    pub(super) fn access(&mut self, wave_id: WaveId, access: &Access<'_>) {
        let group = &mut self.groups[wave_id.slot];
        let wave = &mut group.waves[wave_id.wave];
        let is_release = wave.just_fenced.is_some() && access.writes;
        // Arguments are loaded wherever the compiler likes, and registers are spilled.
        if !access.scalar && access.space != Space::Private {
            wave.is_after_fence_or_barrier = false;
            wave.just_fenced
                .take()
                .into_iter()
                .for_each(|it| self.fences[it].1 |= Evidence::ACCESS_AFTER);
        }
        if access.space != Space::Global {
            return;
        }
        let Launch { program, geometry, .. } = self.launch;
        let find = || Role::of(access, program, geometry.wave_size);
        // Even a workgroup's fence waits for scalar loads.
        let role = if access.scalar && !access.writes {
            Role::Awaited
        } else {
            *self.roles.entry(access.pc).or_insert_with(find)
        };
        let is_at = |address| access.runs.iter().all(|run| Some(run.address) == address);
        let role = match role {
            Role::UnplacedStore if is_at(wave.last_atomic) => Role::Unawaited,
            Role::UnplacedStore => Role::PlainStore,
            role => role,
        };
        wave.last_atomic =
            access.runs.first().filter(|_| access.reads && access.writes).map(|run| run.address);
        let (mut before, mut after) = (Evidence::TRAFFIC_BEFORE, Evidence::TRAFFIC_AFTER);
        if role == Role::PlainStore {
            before |= Evidence::NEEDED;
        } else if !access.writes && !access.is_sync_read {
            after |= Evidence::NEEDED;
        }
        let in_flight = &mut group.in_flight[wave_id.wave];
        // Accesses complete in order. A compiler may move a plain load, so that one proves nothing.
        if role == Role::Awaited && access.is_sync_read && !access.scalar {
            in_flight.complete();
            wave.has_sync_read = true;
        }
        for &run in access.runs {
            in_flight.follow(run, &mut self.traffic);
            if role == Role::Unawaited {
                in_flight.issue(run, is_release);
            }
            self.traffic.touch(wave_id.group, run.address, run.bytes, access.writes);
            let pending = Pending {
                run,
                size: access.size,
                step: access.step,
                lanes: run.lanes,
                evidence: after,
                fallback: None,
            };
            let mut unfenced = run.lanes;
            for &(fence, lanes) in &wave.previous {
                pending.attribute(&mut self.traffic, fence, lanes);
                unfenced &= !lanes;
            }
            wave.inherited
                .into_iter()
                .for_each(|it| pending.attribute(&mut self.traffic, it, unfenced));
            wave.pending.push(Pending { evidence: before, ..pending });
        }
        if wave.pending.len() > 2 * wave.distinct + 4096 {
            wave.remove_repeats(group.passed.get_mut(wave_id.wave));
        }
    }

    pub(super) fn fence(&mut self, wave_id: WaveId, site: Site, lanes: u64) {
        let fence = self.fences.iter().position(|it| it.0 == site).unwrap_or_else(|| {
            self.fences.push((site, Evidence::REACHED));
            self.fences.len() - 1
        });
        let group = &mut self.groups[wave_id.slot];
        group.last_fence = Some(fence);
        let acquires = group.waves[wave_id.wave].has_sync_read;
        in_flight::fence(&mut group.in_flight, wave_id.wave, fence, acquires, &mut self.traffic);
        for (wave, passed) in group.waves.iter_mut().zip(&mut group.passed) {
            let earlier = &mut wave.pending[..std::mem::take(passed)];
            earlier.iter_mut().for_each(|it| it.fallback = it.fallback.or(Some(fence as u32)));
        }

        let wave = &mut group.waves[wave_id.wave];
        // One lane has released for the wave, and all now acquire: a lock of the whole wave.
        let delegate = wave.previous.last().filter(|it| acquires && it.1 & !lanes == 0);
        let mut needed = iter::repeat_n(delegate.map_or(fence, |it| it.0), wave.covered);
        wave.pending.retain_mut(|pending| {
            pending.attribute(&mut self.traffic, needed.next().unwrap_or(fence), lanes);
            (pending.lanes, pending.fallback) =
                (pending.lanes & !lanes, pending.fallback.or(Some(fence as u32)));
            pending.lanes != 0
        });
        (wave.covered, wave.has_sync_read) = (wave.pending.len(), false);
        wave.previous.retain_mut(|previous| {
            previous.1 &= !lanes;
            previous.1 != 0
        });
        wave.previous.push((fence, lanes));
        self.fences[fence].1 |=
            if wave.is_after_fence_or_barrier { 0 } else { Evidence::ACCESS_BEFORE };
        (wave.inherited, wave.just_fenced, wave.is_after_fence_or_barrier) =
            (Some(fence), Some(fence), true);
    }

    pub(super) fn barrier(&mut self, wave_id: WaveId) {
        let Group { waves, in_flight, last_fence, passed } = &mut self.groups[wave_id.slot];
        in_flight::barrier(in_flight);
        passed.clear();
        for wave in waves {
            (wave.inherited, wave.just_fenced, wave.is_after_fence_or_barrier) =
                (*last_fence, None, true);
            passed.push(wave.pending.len());
        }
    }

    pub(super) fn end_wave(&mut self, wave_id: WaveId) {
        let last = self.groups[wave_id.slot].waves[wave_id.wave].just_fenced.take();
        last.into_iter().for_each(|fence| self.fences[fence].1 |= Evidence::ACCESS_AFTER);
    }

    pub(super) fn end_group(&mut self, slot: usize) {
        for pending in self.groups[slot].waves.iter_mut().flat_map(|wave| wave.pending.drain(..)) {
            pending
                .fallback
                .into_iter()
                .for_each(|it| pending.attribute(&mut self.traffic, it as usize, !0));
        }
    }

    pub(super) fn finish(mut self, sites: &Sites) {
        self.traffic.drain(|fence, evidence| self.fences[fence].1 |= evidence);
        *SPARE.lock() = Some(self.traffic);
        for (_, evidence) in &mut self.fences {
            let both = IN_FLIGHT | OVERTAKES;
            *evidence =
                *evidence & !both | if *evidence & both == both { Evidence::NEEDED } else { 0 };
        }

        let Launch { program, kernel, kernel_info, .. } = self.launch;
        *kernel_info.roles.lock() = self.roles;
        let mut told = kernel_info.evidence.lock();
        let mut known = told.clone().unwrap_or_default();
        let reached = self.fences.iter().map(|&(site, evidence)| (sites.chain(site), evidence));
        for (chain, evidence) in reached.chain(kernel_info.fences.iter().map(|&pc| (vec![pc], 0))) {
            *known.entry(chain).or_default() |= evidence;
        }
        if told.as_ref() != Some(&known) {
            let places = program.places(known.keys().map(Vec::as_slice)).into_iter();
            let changeable = places.zip(known.values()).filter(|((_, is_fixed), _)| !is_fixed);
            let fences =
                changeable.map(|((place, _), &evidence)| (place, Evidence(evidence))).collect();
            self.launch.checks.journals.write([Record::Fences { kernel: kernel.clone(), fences }]);
            *told = Some(known);
        }
    }
}

impl Pending {
    /// Attributes what these lanes touched to the fence, as evidence if it turns out to be traffic.
    #[inline]
    fn attribute(&self, traffic: &mut Traffic, fence: usize, lanes: u64) {
        let mut attribute =
            |run: Run| traffic.attribute(run.address, run.bytes, fence, self.evidence);
        match self.lanes & lanes {
            0 => {}
            all if all == self.run.lanes || self.run.bytes == self.size => attribute(self.run),
            some => self
                .run
                .each_lane(self.size, self.step)
                .filter(|it| it.lanes & some != 0)
                .for_each(attribute),
        }
    }
}

impl Wave {
    /// Keeps a long loop's memory in bounds. `passed` counts those from before the barrier.
    #[cold]
    fn remove_repeats(&mut self, passed: Option<&mut usize>) {
        let mut seen = rustc_hash::FxHashSet::default();
        let mut is_new = |it: &Pending| {
            seen.insert((
                it.run.address,
                it.run.bytes,
                it.run.lanes,
                it.size,
                it.lanes,
                it.evidence,
                it.fallback,
            ))
        };
        let mut later = self.pending.split_off(passed.as_deref().copied().unwrap_or(0));
        self.pending.retain(&mut is_new);
        passed.into_iter().for_each(|passed| *passed = self.pending.len());
        later.retain(is_new);
        self.pending.append(&mut later);
        (self.distinct, self.covered) = (self.pending.len(), 0);
    }
}
