//! The happens-before relation among commands, by a vector clock with a time for each stream.
//!
//! The host is one thread here, since its threads order one another in ways that no call shows: what
//! any of them has waited for happens before all that is submitted later.

use std::collections::VecDeque;
use std::sync::{Arc, Weak};

use rustc_hash::FxHashMap;

use super::Done;
use crate::host::{HostStack, thread_id};

/// How many finished commands a stream keeps until the host waits for them, and how many ranges.
const KEPT: (usize, usize) = (512, 1 << 22);
const KEPT_LESSONS: usize = 16;

#[derive(Clone, Default)]
pub(super) struct Clock(Vec<u64>);

impl Clock {
    fn get(&self, slot: usize) -> u64 {
        self.0.get(slot).copied().unwrap_or(0)
    }

    /// Returns whether that changed it.
    pub(super) fn join(&mut self, other: &Self) -> bool {
        self.0.resize(self.0.len().max(other.0.len()), 0);
        let later = self.0.iter_mut().zip(&other.0).filter(|(own, other)| **own < **other);
        later.map(|(own, other)| *own = *other).count() != 0
    }

    pub(super) fn covers(&self, command: &Command) -> bool {
        self.get(command.slot) >= command.time()
    }
}

pub(crate) struct Command {
    slot: usize,
    /// As it was submitted, with its own time.
    pub(super) clock: Clock,
    thread: i32,
    pub stack: HostStack,
}

impl Command {
    fn time(&self) -> u64 {
        self.clock.get(self.slot)
    }
}

/// A stream's place in the clocks. Once the host has waited for it, another stream can go on there.
#[derive(Default)]
struct Slot {
    clock: Clock,
    /// From some of its times on, what it is known to follow because it waited for a flag in memory.
    lessons: Vec<(u64, Clock)>,
    done: VecDeque<Arc<Done>>,
    ranges: usize,
}

#[derive(Default)]
pub(crate) struct Order {
    pub(super) host: Clock,
    slots: Vec<Slot>,
    vacant: Vec<usize>,
    /// By stream: its slot, and its commands that have not begun.
    streams: FxHashMap<u64, usize>,
    queued: FxHashMap<u64, VecDeque<Arc<Command>>>,
    records: FxHashMap<usize, Clock>,
    running: Vec<Weak<Command>>,
    /// Waits for a word of memory that have begun, each with its address if that is known.
    pub(super) value_waits: Vec<(Arc<Command>, Option<u64>)>,
}

impl Order {
    /// The stream's slot, whose clock then has all that the host knows.
    fn slot(&mut self, stream: u64) -> (usize, &mut Clock) {
        let slot = *self.streams.entry(stream).or_insert_with(|| {
            self.vacant.pop().unwrap_or_else(|| {
                self.slots.push(Slot::default());
                self.slots.len() - 1
            })
        });
        let clock = &mut self.slots[slot].clock;
        clock.join(&self.host);
        (slot, clock)
    }

    pub(super) fn submit(&mut self, stream: u64, stack: HostStack) {
        let (slot, clock) = self.slot(stream);
        clock.0.resize(clock.0.len().max(slot + 1), 0);
        clock.0[slot] += 1;
        let command = Command { slot, clock: clock.clone(), thread: thread_id(), stack };
        self.queued.entry(stream).or_default().push_back(command.into());
    }

    pub(super) fn record(&mut self, stream: u64, record: usize) {
        let clock = self.slot(stream).1.clone();
        self.records.insert(record, clock);
    }

    pub(super) fn wait(&mut self, stream: u64, record: usize) {
        let recorded = self.records.get(&record).cloned().unwrap_or_default();
        self.slot(stream).1.join(&recorded);
    }

    /// The oldest command of the stream if it `was_queued`, or else this thread's newest.
    pub(super) fn begin(&mut self, stream: u64, was_queued: bool) -> Option<Arc<Command>> {
        let queued = self.queued.get_mut(&stream)?;
        let own = || queued.iter().rposition(|it| it.thread == thread_id());
        let command = queued.remove(if was_queued { 0 } else { own()? })?;
        if queued.is_empty() {
            self.queued.remove(&stream);
        }
        self.running.retain(|it| it.strong_count() != 0);
        self.running.push(Arc::downgrade(&command));
        Some(command)
    }

    pub(super) fn host_waited_for_stream(&mut self, stream: u64) {
        if let Some(slot) = self.streams.remove(&stream) {
            self.host.join(&self.slots[slot].clock);
            self.vacant.push(slot);
            self.forget();
        }
    }

    pub(super) fn host_waited_for_record(&mut self, record: usize) {
        if self.records.get(&record).is_some_and(|clock| self.host.join(clock)) {
            self.forget();
        }
    }

    /// Drops what all commands to come will follow.
    fn forget(&mut self) {
        self.end_value_waits(&self.host.clone());
        if !self.queued.is_empty() || self.running.iter().any(|it| it.strong_count() != 0) {
            return;
        }
        self.host = self.with_lessons(&self.host);
        for (index, slot) in self.slots.iter_mut().enumerate() {
            slot.lessons.retain(|(time, _)| *time > self.host.get(index));
            while let Some(oldest) = slot.done.pop_front_if(|it| self.host.covers(&it.command)) {
                slot.ranges -= oldest.footprint.len;
            }
        }
    }

    /// A wait that `clock` covers is over. It follows the host, and all that may have written its word.
    fn end_value_waits(&mut self, clock: &Clock) {
        while let Some(at) = self.value_waits.iter().position(|it| clock.covers(&it.0)) {
            let ((wait, address), mut lesson) =
                (self.value_waits.swap_remove(at), self.host.clone());
            let done = self.slots.iter().flat_map(|it| &it.done);
            let writers = done
                .filter(|it| address.is_none_or(|address| it.writes(address)))
                .map(|it| it.command.clone());
            writers
                .chain(self.running.iter().filter_map(Weak::upgrade))
                .for_each(|it| _ = lesson.join(&it.clock));
            self.teach(&wait, &lesson);
        }
    }

    /// Makes `command`, and all that follows it, follow `clock`.
    pub(super) fn teach(&mut self, command: &Command, clock: &Clock) {
        let lessons = &mut self.slots[command.slot].lessons;
        if lessons.len() < KEPT_LESSONS {
            lessons.push((command.time(), Clock::default()));
        }
        if let Some((time, last)) = lessons.last_mut() {
            *time = command.time().min(*time);
            last.join(clock);
        }
    }

    pub(super) fn with_lessons(&self, clock: &Clock) -> Clock {
        let (mut clock, mut has_changed) = (clock.clone(), true);
        while std::mem::take(&mut has_changed) {
            for (index, slot) in self.slots.iter().enumerate() {
                for (time, lesson) in &slot.lessons {
                    has_changed |= *time <= clock.get(index) && clock.join(lesson);
                }
            }
        }
        clock
    }

    /// All that the commands follow which are still running, and so have not shown what they wrote.
    pub(super) fn before_running(&self) -> Clock {
        let mut all = Clock::default();
        for command in self.running.iter().filter_map(Weak::upgrade) {
            let mut clock = command.clock.clone();
            clock.0[command.slot] -= 1;
            all.join(&clock);
        }
        all
    }

    /// Keeps a command that has ended, and gives those of other streams that it does not follow.
    pub(super) fn end(&mut self, done: Arc<Done>) -> Vec<Arc<Done>> {
        self.end_value_waits(&done.command.clock);
        let (own, clock) = (done.command.slot, self.with_lessons(&done.command.clock));
        self.running.retain(|it| !std::ptr::eq(it.as_ptr(), &*done.command));
        let others = self.slots.iter().enumerate().filter(|it| it.0 != own);
        let recent = |slot: &Slot| {
            Vec::from_iter(
                slot.done.iter().rev().take_while(|it| !clock.covers(&it.command)).cloned(),
            )
        };
        let unordered = others.flat_map(|(_, slot)| recent(slot)).collect();

        let slot = &mut self.slots[own];
        slot.ranges += done.footprint.len;
        slot.done.push_back(done);
        while slot.done.len() > 1 && (slot.done.len() > KEPT.0 || slot.ranges > KEPT.1) {
            slot.ranges -= slot.done.pop_front().map_or(0, |it| it.footprint.len);
        }
        unordered
    }
}
