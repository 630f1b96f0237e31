//! How one thread takes turns among waves and workgroups.
//!
//! A thread normally runs one workgroup to its end, and each wave of it until a barrier. When all
//! of its workgroups keep polling memory, they may be waiting for one that has not started, so it
//! starts another beside them. Other schedules start many from the first, and leave to `turns` which
//! goes next.

use std::ops::Range;
use std::{mem, thread};

use super::launch::{Launch, WaveStates, advance, coordinates};
use super::turns::{Turn, Turns};
use crate::meaning::view::View;
use crate::op::Op;
use crate::op::context::{Context, FUEL, SplitBarrier, Stop};
use crate::state::buffer::Buffer;
use crate::state::memory::PADDING;
use crate::state::wave::{Reg, Wave};
use crate::{Event, Fault, FaultKind};

/// How many rounds of polling pass before another workgroup starts.
const PATIENCE: u32 = 8;
/// How many waves are resident from the start, unless the schedule is in order. Each one more is
/// another that spins on a contended lock.
const WINDOW: usize = 256;
/// How many waves a workspace keeps between jobs: those of the largest workgroup.
const KEPT_WAVES: usize = 32;

/// Where workgroups come from.
pub(crate) trait Claims {
    /// The next few workgroups, or an empty range.
    fn claim(&self) -> Range<u64>;
    fn room(&self) -> Room;
    fn turns(&self) -> Turns;
    fn cooperative(&self) -> bool;
    /// Whether other threads are at work too.
    fn shared(&self) -> bool;
    fn faulted(&self) -> bool;
}

/// How many waves a thread may hold, and how many a workgroup has at most, which is not 0.
pub(crate) struct Room {
    pub(crate) waves: usize,
    pub(crate) group_waves: usize,
}

/// One thread's reusable registers, LDS and scratch.
#[derive(Default)]
pub struct Workspace {
    /// The first `resident` are running, in the order of their turns. The rest are spare.
    groups: Vec<Group>,
    resident: usize,
    spare: Spare,
}

// SAFETY: its only pointers besides its buffers' are those of waves into a job's code, and outside
// `run` it holds no wave that has started.
unsafe impl Send for Workspace {}

/// They are boxed since they move from list to list.
type Slots = Vec<Box<Slot>>;

#[derive(Default)]
struct Spare {
    waves: Slots,
    ids: WaveStates,
}

/// Room for a wave, and where that wave has got to.
struct Slot {
    registers: Buffer,
    scratch: Buffer,
    index: u32,
    next: *const Op,
    at_barrier: bool,
    /// How many it has come to since it last gave way at one.
    switch_points: u32,
}

#[derive(Default)]
struct Group {
    id: [u32; 3],
    shape: [u32; 3],
    started: bool,
    /// In how many turns it has polled.
    waits: u32,
    /// Whether `waves` has the last one first.
    backwards: bool,
    /// Those that have started and not ended.
    waves: Slots,
    barrier: SplitBarrier,
    lds: Buffer,
}

/// The workgroups that this thread has claimed and not started.
struct Claimed {
    range: Range<u64>,
    id: [u32; 3],
}

impl Claimed {
    fn next(&mut self, launch: &Launch, claims: &impl Claims) -> Option<[u32; 3]> {
        if self.range.next().is_some() {
            advance(&mut self.id, launch.groups);
        } else {
            self.range = claims.claim();
            self.id = coordinates(self.range.next()?, launch.groups);
        }
        Some(self.id)
    }
}

impl Workspace {
    /// Runs workgroups until there are no more.
    pub(crate) fn run(
        &mut self,
        launch: &Launch,
        claims: &impl Claims,
        context: &mut Context,
    ) -> Result<(), Fault> {
        let Launch { entry, mode, .. } = *launch;
        let Some(first) = context.image.enter(entry, mode, &mut context.memory).map(<[Op]>::as_ptr)
        else {
            return Err(Fault::new(FaultKind::BadJump { target: entry }, entry));
        };
        // This call owns the waves, which point into the job's code. A panic drops them.
        let mut busy = mem::take(self);
        // Plain runs have a copy of their own, since a short wave would notice the other schedules.
        let outcome = match claims.turns() {
            Turns::InOrder => {
                busy.take_turns::<true>(Turns::InOrder, launch, first, claims, context)
            }
            turns => busy.take_turns::<false>(turns, launch, first, claims, context),
        };
        busy.resident = 0;
        busy.groups.truncate(1);
        busy.groups.iter_mut().for_each(|group| group.waves.clear());
        busy.spare.waves.truncate(KEPT_WAVES);
        *self = busy;
        outcome
    }

    #[inline(never)]
    fn take_turns<const IN_ORDER: bool>(
        &mut self,
        mut turns: Turns,
        launch: &Launch,
        first: *const Op,
        claims: &impl Claims,
        context: &mut Context,
    ) -> Result<(), Fault> {
        let mut claimed = Claimed { range: 0..0, id: [0; 3] };
        let (room, mut stalled_rounds) = (claims.room(), 0);
        while !claims.faulted() {
            if context.memory.machine.cancelled() {
                return Err(Fault::new(FaultKind::Cancelled, launch.entry));
            }
            let patience = if claims.cooperative() { 1 } else { PATIENCE };
            if self.resident == 0 || stalled_rounds >= patience {
                stalled_rounds = 0;
                let has_room =
                    self.resident == 0 || self.waves(&room) + room.group_waves <= room.waves;
                match has_room.then(|| claimed.next(launch, claims)).flatten() {
                    Some(id) => self.admit(id, launch),
                    None if self.resident == 0 => break,
                    None if claims.shared() => thread::yield_now(),
                    None => {}
                }
            }
            if !IN_ORDER {
                let vacancies =
                    WINDOW.min(room.waves).saturating_sub(self.waves(&room)) / room.group_waves;
                for id in (0..vacancies).map_while(|_| claimed.next(launch, claims)) {
                    self.admit(id, launch);
                }
                turns.arrange(&mut self.groups[..self.resident], |it| (it.id, it.waits));
            }
            let (mut index, mut stalled) = (0, true);
            while index < self.resident {
                context.polled = false;
                let group = &mut self.groups[index];
                if group.take_turn::<IN_ORDER>(
                    &mut turns,
                    launch,
                    first,
                    &mut self.spare,
                    context,
                )? {
                    self.groups[index..self.resident].rotate_left(1);
                    self.resident -= 1;
                    stalled = false;
                } else {
                    group.waits = group.waits.saturating_add(context.polled.into());
                    stalled &= context.polled || claims.cooperative();
                    index += 1;
                }
            }
            stalled_rounds = if stalled { stalled_rounds + 1 } else { 0 };
        }
        Ok(())
    }

    /// How many waves are resident, with those that are about to start.
    fn waves(&self, room: &Room) -> usize {
        let waves =
            |group: &Group| if group.started { group.waves.len() } else { room.group_waves };
        self.groups[..self.resident].iter().map(waves).sum()
    }

    fn admit(&mut self, id: [u32; 3], launch: &Launch) {
        if self.resident == self.groups.len() {
            self.groups.push(Group::default());
        }
        let group = &mut self.groups[self.resident];
        (group.id, group.shape, group.started, group.waits) = (id, launch.shape(id), false, 0);
        self.resident += 1;
    }
}

impl Group {
    /// Runs until a wave gives way, and returns whether the workgroup has ended.
    fn take_turn<const IN_ORDER: bool>(
        &mut self,
        turns: &mut Turns,
        launch: &Launch,
        first: *const Op,
        spare: &mut Spare,
        context: &mut Context,
    ) -> Result<bool, Fault> {
        let no_memory = |kind| Fault::new(kind, launch.entry);
        self.lds.reserve(launch.lds_size as usize + 2 * PADDING).map_err(no_memory)?;
        let (lds, lanes) = (self.lds.start().wrapping_add(PADDING), launch.wave_size());
        // SAFETY: it was just reserved. Only `resume` leads to an access, during this turn.
        unsafe { context.memory.enter_group(lds, launch.lds_size, launch.private_size, lanes) };
        (context.fuel, context.barrier) = (FUEL, self.barrier);
        let turn = if IN_ORDER { Turn::FORWARDS } else { turns.next(self.started) };
        if !IN_ORDER {
            context.quantum = turn.quantum;
            if mem::replace(&mut self.backwards, turn.backwards) != turn.backwards {
                self.waves.reverse();
            }
        }
        let mut has_run = !self.started;
        if !self.started {
            self.started = true;
            let start = launch.group(self.id, self.shape, &mut spare.ids);
            let scratch = (launch.private_size * launch.wave_size()) as usize + PADDING;
            context.barrier = SplitBarrier { members: start.waves, signals: 0 };
            let mut indices = 0..start.waves;
            while !indices.is_empty() {
                let mut slot = spare.waves.pop().map_or_else(Slot::new, Ok).map_err(no_memory)?;
                slot.scratch.reserve(scratch).map_err(no_memory)?;
                // A wave that ends leaves its slot to the next.
                let mut ended = true;
                while ended && let Some(index) = indices.next() {
                    let index = if turn.backwards { start.waves - 1 - index } else { index };
                    start.prepare(slot.wave(), index);
                    (slot.index, slot.next) = (index, first);
                    if !IN_ORDER {
                        slot.switch_points = 0;
                    }
                    ended = slot.resume::<IN_ORDER>(&self.id, &self.shape, context)?;
                }
                if ended { spare.waves.push(slot) } else { self.waves.push(slot) }
            }
        }
        // A turn ends after one more pass if a wave gave way, so that every wave gets to run.
        // Waves that have had their quantum get no second one.
        let mut last_pass = false;
        while !self.waves.is_empty() && !last_pass {
            // Waves that have ended count as arrived.
            let released = self.waves.iter_mut().all(|wave| wave.has_arrived());
            if has_run && !released && turn.interleaves() {
                break;
            }
            (has_run, last_pass) = (true, !released || context.fuel <= 0);
            if released && mem::take(&mut context.barrier.signals) != 0 {
                for slot in self.waves.iter_mut().filter(|wave| !wave.at_barrier) {
                    *slot.wave().sgprs_mut(Reg::SIGNALLED) = [0, 1];
                }
            }
            let mut index = 0;
            while let Some(wave) = self.waves.get_mut(index) {
                if (released || !wave.at_barrier)
                    && wave.resume::<IN_ORDER>(&self.id, &self.shape, context)?
                {
                    spare.waves.push(self.waves.remove(index));
                } else {
                    index += 1;
                }
            }
        }
        if !self.waves.is_empty() {
            self.barrier = context.barrier;
        }
        Ok(self.waves.is_empty())
    }
}

#[inline(never)]
fn tell_of_resuming(op: &Op, wave: &Wave, workgroup: [u32; 3], index: u32, context: &mut Context) {
    let state = &View::new(op, wave, context);
    context.memory.machine.observe(&Event::Resume { workgroup, wave: index, pc: op.pc, state });
}

impl Slot {
    #[cold]
    fn new() -> Result<Box<Self>, FaultKind> {
        let (registers, scratch, index, next, at_barrier, switch_points) = Default::default();
        let mut slot =
            Box::new(Self { registers, scratch, index, next, at_barrier, switch_points });
        slot.registers.reserve(size_of::<Wave>())?;
        slot.wave().initialise();
        Ok(slot)
    }

    fn wave(&mut self) -> &mut Wave {
        // SAFETY: `new` reserved a wave's bytes, aligned and zeroed, and any bits are a valid wave.
        unsafe { &mut *self.registers.start().cast() }
    }

    /// At a split barrier a wave arrives before it waits.
    fn has_arrived(&mut self) -> bool {
        self.at_barrier || self.wave().sgpr(Reg::SIGNALLED, 0) != 0
    }

    /// Runs until the wave stops or its fuel is spent, and returns whether it has ended.
    #[inline(always)]
    fn resume<const IN_ORDER: bool>(
        &mut self,
        id: &[u32; 3],
        shape: &[u32; 3],
        context: &mut Context,
    ) -> Result<bool, Fault> {
        // SAFETY: `take_turn` reserved it for this launch, and the wave runs only during this call.
        unsafe { context.memory.enter_wave(self.scratch.start()) };
        if !IN_ORDER {
            context.switch_points = self.switch_points;
        }
        let (index, mut next, wave) = (self.index, self.next, self.wave());
        if context.is_observed {
            // SAFETY: as below.
            tell_of_resuming(unsafe { &*next }, wave, *id, index, context);
        }
        // What the workgroup has left is counted down too, for loops that hold a barrier.
        let group_fuel = mem::replace(&mut context.fuel, FUEL);
        loop {
            // SAFETY: `next` lies in a block of the context's image, since no wave outlasts the
            // `Workspace::run` that started it.
            next = unsafe { (*next).handler()(next, wave, context) };
            context.fuel -= 1;
            if next.is_null() {
                break;
            } else if context.fuel <= 0 {
                context.stop = Stop::Yield(next);
                break;
            }
        }
        context.fuel = (group_fuel - (FUEL - context.fuel)).max(-FUEL);
        if !IN_ORDER {
            self.switch_points = context.switch_points;
        }
        if let Stop::End = context.stop {
            context.barrier.members -= 1;
            return Ok(true);
        } else if let Stop::Barrier(next) = context.stop {
            (self.next, self.at_barrier) = (next, true);
            return Ok(false);
        }
        self.pause(id, shape, context).map(|()| false)
    }

    /// For a wave that has given way, or faulted.
    #[cold]
    #[inline(never)]
    fn pause(
        &mut self,
        id: &[u32; 3],
        shape: &[u32; 3],
        context: &mut Context,
    ) -> Result<(), Fault> {
        let (kind, pc, lane) = match context.stop {
            Stop::Fault { kind, pc, lane } => (kind, context.image.address(pc), lane),
            Stop::Yield(next) | Stop::Barrier(next) => {
                (self.next, self.at_barrier) = (next, false);
                return Ok(());
            }
            Stop::End => return Ok(()),
        };
        let item = lane.map(|lane| self.index as usize * self.wave().size() + lane);
        Err(Fault {
            kind,
            pc,
            instruction: context.image.describe(pc, &mut context.memory),
            workgroup: *id,
            work_item: item.map(|item| coordinates(item as u64, *shape)),
        })
    }
}
