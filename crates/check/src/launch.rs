//! One checked dispatch: follows its waves, and hands their events to the checks that are on.

use std::sync::Arc;

use executor::{Access, Event, Region, Schedule};
use rustc_hash::FxHashMap;

use super::advice::Adviser;
use super::checks::Checks;
use super::profile::Counter;
use super::program::{KernelInfo, Program};
use super::record::{Counts, DEFAULT_SEED, schedule};
use super::sanitize::{Acquired, At, Sanitizer};
use super::site::{Site, Sites};
use super::streams::Running;
use hipstate_lock::Lock;

/// Finds the memory that kernels can reach at an address.
pub(crate) type Regions<'a> = &'a dyn Fn(u64) -> Option<Region>;

/// The sizes of a dispatch.
#[derive(Clone, Copy)]
pub struct Geometry {
    /// Both in work-items.
    pub grid: [u32; 3],
    pub workgroup: [u32; 3],
    pub wave_size: u32,
    /// Exact, unlike what the hardware allots.
    pub lds_size: u32,
    pub private_size: u32,
    /// Whether the kernel's need of stack is unknown, as with recursion.
    pub dynamic_stack: bool,
}

impl Geometry {
    pub(super) fn groups(&self) -> [u32; 3] {
        [0, 1, 2].map(|axis| self.grid[axis].div_ceil(self.workgroup[axis]))
    }

    /// A workgroup at the grid's far edge may be smaller.
    pub(super) fn shape(&self, id: [u32; 3]) -> [u32; 3] {
        let Self { grid, workgroup, .. } = self;
        [0, 1, 2].map(|axis| workgroup[axis].min(grid[axis] - id[axis] * workgroup[axis]))
    }

    /// How many lanes a wave has in a workgroup of so many work-items.
    pub(super) fn lanes(&self, work_items: u32, wave: usize) -> u32 {
        self.wave_size.min(work_items - wave as u32 * self.wave_size)
    }
}

/// What all threads that run one dispatch share.
pub struct Launch {
    pub(super) checks: Arc<Checks>,
    pub(super) program: Arc<Program>,
    /// Mangled.
    pub(super) kernel: String,
    pub(super) kernel_info: Arc<KernelInfo>,
    pub(super) geometry: Geometry,
    pub(super) running: Option<Running>,
    is_sanitized: bool,
    counts: Lock<Counts>,
}

impl Launch {
    pub(super) fn new(
        checks: &Arc<Checks>,
        program: &Arc<Program>,
        kernel: &str,
        descriptor: u64,
        geometry: Geometry,
        running: Option<Running>,
    ) -> Option<Self> {
        let (kernel_info, settings) = (program.kernel_info(descriptor), checks.settings());
        let is_sanitized = settings.sanitize && checks.journals.filter.watches(kernel);
        if settings.sanitize && !is_sanitized {
            checks.trust_all();
        }
        let (checks, program, kernel, counts) =
            (checks.clone(), program.clone(), kernel.into(), Lock::default());
        let launch =
            Self { checks, program, kernel, kernel_info, geometry, running, is_sanitized, counts };
        if settings.advise && !launch.is_advised() {
            Adviser::new(&launch).finish(&Sites::default());
        }
        (launch.is_serial() || settings.counts_instructions()).then_some(launch)
    }

    fn is_advised(&self) -> bool {
        self.checks.settings().advise && self.kernel_info.acquires
    }

    pub fn checks(&self) -> &Checks {
        &self.checks
    }

    /// Whether one thread must run it all. The order of events is then the order of accesses.
    pub fn is_serial(&self) -> bool {
        self.is_sanitized || self.is_advised()
    }

    /// Where waves cannot synchronise, a race is found in any order, and in order is the fastest.
    pub(super) fn seed(&self) -> Option<u32> {
        let may_matter = self.is_sanitized && self.kernel_info.has_sync_reads;
        self.checks.settings().seed.or(may_matter.then_some(DEFAULT_SEED))
    }

    pub fn schedule(&self) -> Schedule {
        self.seed().map_or(Schedule::InOrder, schedule)
    }

    /// Once every watcher has finished.
    pub fn counts(&self) -> Option<Counts> {
        self.checks.settings().count.then(|| *self.counts.lock())
    }

    pub fn watch(&self) -> Watcher<'_> {
        let settings = self.checks.settings();
        Watcher {
            launch: self,
            sanitizer: self.is_sanitized.then(|| Sanitizer::new(self)),
            adviser: self.is_advised().then(|| Adviser::new(self)),
            counter: settings.counts_instructions().then(Counter::default),
            sites: Sites::default(),
            groups: self.geometry.groups(),
            wave_id: WaveId::default(),
            caller: None,
            slots: Vec::new(),
            vacant: Vec::new(),
            resident: FxHashMap::default(),
        }
    }
}

/// A wave of the dispatch.
#[derive(Clone, Copy, Default)]
pub(super) struct WaveId {
    /// Its workgroup's index in the grid.
    pub group: u32,
    /// A small number for its workgroup, which no other running one has. It indexes tables.
    pub slot: usize,
    pub wave: usize,
}

/// A workgroup that has started and not ended.
#[derive(Default)]
struct Slot {
    running: usize,
    /// A bit for each wave at the barrier.
    waiting: u32,
    /// For each wave, where each call returns to, and its site.
    stacks: Vec<Vec<(u32, Site)>>,
}

/// Runs the checks on the waves of one host thread.
pub struct Watcher<'a> {
    launch: &'a Launch,
    sanitizer: Option<Sanitizer<'a>>,
    adviser: Option<Adviser<'a>>,
    counter: Option<Counter>,
    sites: Sites,
    groups: [u32; 3],
    wave_id: WaveId,
    caller: Option<Site>,
    slots: Vec<Slot>,
    vacant: Vec<usize>,
    resident: FxHashMap<u32, usize>,
}

/// Calls a method of the sanitizer and of the adviser.
macro_rules! notify {
    ($self:ident.$method:ident($($argument:expr),*)) => {{
        if let Some(it) = &mut $self.sanitizer {
            it.$method($($argument),*);
        }
        if let Some(it) = &mut $self.adviser {
            it.$method($($argument),*);
        }
    }};
}

impl Watcher<'_> {
    /// See `Machine::observe`.
    pub fn observe(&mut self, event: &Event<'_>, regions: Regions<'_>) -> bool {
        match event {
            Event::Access(access) if access.writes => self.access(access, regions),
            Event::Access(access) => self.load(access, regions),
            _ => self.follow(event),
        }
    }

    #[inline(never)]
    fn load(&mut self, access: &Access<'_>, regions: Regions<'_>) -> bool {
        let (site, wave_id) = (self.sites.at(access.pc, self.caller), self.wave_id);
        let is_alone = self.counter.is_none() && self.adviser.is_none();
        is_alone && self.sanitizer.as_mut().is_some_and(|it| it.load_quickly(wave_id, site, access))
            || self.access(access, regions)
    }

    #[inline(never)]
    fn access(&mut self, access: &Access<'_>, regions: Regions<'_>) -> bool {
        let (wave_id, mut may_end) = (self.wave_id, true);
        if let Some(sanitizer) = &mut self.sanitizer {
            let site = self.sites.at(access.pc, self.caller);
            let was_repeated = sanitizer.repeats(wave_id, access.pc);
            may_end = sanitizer.access(At { wave_id, site, sites: &self.sites }, access, regions);
            if !was_repeated && sanitizer.repeats(wave_id, access.pc) {
                self.counter.iter_mut().for_each(|it| it.leave(access.pc, self.caller));
                return may_end;
            }
        }
        if let Some(counter) = &mut self.counter {
            counter.access(access);
        }
        if let Some(adviser) = &mut self.adviser {
            adviser.access(wave_id, access);
        }
        may_end
    }

    /// For any event but an access.
    #[inline(never)]
    fn follow(&mut self, event: &Event<'_>) -> bool {
        let wave_id = self.wave_id;
        match *event {
            Event::Probe { pc, state } => self.sanitize(pc, |it, at| it.probe(at, pc, state)),
            Event::Step { pc, state } => self.sanitize(pc, |it, at| it.step(at, state)),
            Event::Run { ref code, lanes } => {
                if let Some(counter) = &mut self.counter {
                    counter.run(code, lanes, self.caller);
                }
            }
            Event::Resume { workgroup, wave, pc, state } => {
                self.resume(workgroup, wave as usize);
                self.sanitize(pc, |it, at| it.take_turn(at, state));
            }
            Event::Release => self.sanitizer.iter_mut().for_each(|it| it.detector.release(wave_id)),
            Event::Acquire { pc, lanes } => {
                self.sanitizer.iter_mut().for_each(|it| it.detector.acquire(wave_id));
                self.may_have_acquired();
                if let Some(adviser) = self.adviser.as_mut().filter(|_| lanes != 0) {
                    adviser.fence(wave_id, self.sites.at(pc, self.caller), lanes);
                }
            }
            Event::Barrier { pc, lanes } => {
                self.slots[wave_id.slot].waiting |= 1 << wave_id.wave;
                self.sanitize(pc, |it, at| it.arrive(at, lanes));
            }
            Event::GridBarrier => {
                self.sanitizer.iter_mut().for_each(|it| it.detector.grid_barrier(wave_id))
            }
            Event::Call { pc } => {
                let site = self.sites.call(pc, self.caller);
                self.slots[wave_id.slot].stacks[wave_id.wave].push((pc + 4, site));
                self.caller = Some(site);
                self.may_have_acquired();
            }
            Event::Jump { target } => {
                let stack = &mut self.slots[wave_id.slot].stacks[wave_id.wave];
                stack.pop_if(|call| call.0 == target);
                self.caller = stack.last().map(|call| call.1);
                self.may_have_acquired();
            }
            Event::End => self.end(),
            _ => {}
        }
        true
    }

    #[inline(always)]
    fn sanitize(&mut self, pc: u32, check: impl FnOnce(&mut Sanitizer<'_>, At<'_>)) {
        if let Some(sanitizer) = &mut self.sanitizer {
            let site = self.sites.at(pc, self.caller);
            check(sanitizer, At { wave_id: self.wave_id, site, sites: &self.sites });
        }
    }

    /// Also for a call or a return, since acquires of a workgroup's scope are not seen in every function.
    fn may_have_acquired(&mut self) {
        self.sanitizer.iter_mut().for_each(|it| it.note_acquire(self.wave_id, Acquired::Device));
    }

    /// Whether the launch has been seen never to end.
    pub fn is_endless(&self) -> bool {
        self.sanitizer.as_ref().is_some_and(Sanitizer::is_endless)
    }

    fn resume(&mut self, id: [u32; 3], wave: usize) {
        let [x, y, _] = self.groups;
        let group = id[2].wrapping_mul(y).wrapping_add(id[1]).wrapping_mul(x).wrapping_add(id[0]);
        let mut slot = self.wave_id.slot;
        if group != self.wave_id.group || self.slots.get(slot).is_none_or(|it| it.running == 0) {
            slot = self.resident.get(&group).copied().unwrap_or_else(|| self.start(id, group));
        }
        self.wave_id = WaveId { group, slot, wave };
        let Slot { waiting, stacks, .. } = &mut self.slots[slot];
        self.caller = stacks[wave].last().map(|call| call.1);
        if *waiting >> wave & 1 != 0 {
            *waiting = 0;
            notify!(self.barrier(self.wave_id));
        }
    }

    fn start(&mut self, id: [u32; 3], group: u32) -> usize {
        let geometry = &self.launch.geometry;
        let work_items = geometry.shape(id).iter().product::<u32>();
        let waves = work_items.div_ceil(geometry.wave_size) as usize;
        let slot = self.vacant.pop().unwrap_or_else(|| {
            self.slots.push(Slot::default());
            self.slots.len() - 1
        });
        self.resident.insert(group, slot);
        self.slots[slot].running = waves;
        self.slots[slot].stacks.resize_with(waves, Vec::new);
        self.sanitizer.iter_mut().for_each(|it| it.start_group(slot, work_items));
        self.adviser.iter_mut().for_each(|it| it.start_group(slot, waves));
        slot
    }

    fn end(&mut self) {
        let slot = &mut self.slots[self.wave_id.slot];
        slot.stacks[self.wave_id.wave].clear();
        slot.running -= 1;
        notify!(self.end_wave(self.wave_id));
        if slot.running == 0 {
            self.resident.remove(&self.wave_id.group);
            self.vacant.push(self.wave_id.slot);
            notify!(self.end_group(self.wave_id.slot));
        }
    }

    /// Reports, also after a fault.
    pub fn finish(mut self) {
        for &slot in self.resident.values() {
            notify!(self.end_group(slot));
        }
        self.sanitizer.into_iter().for_each(|it| it.finish(&self.sites));
        self.adviser.into_iter().for_each(|it| it.finish(&self.sites));
        if let Some(counter) = self.counter {
            let counts = counter.finish(self.launch, &self.sites);
            self.launch.counts.lock().add(&counts);
        }
    }
}
