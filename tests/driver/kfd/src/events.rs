//! KFD's events, which are what a host thread sleeps on. Follows Linux's `kfd_events.c`.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use std::time::Duration;

use crate::memory::Allocation;
use crate::os::Errno;
use crate::uapi::{EventData, EventPayload, SIGNAL_EVENT};

/// Signal events have the IDs below this, and one mailbox each.
const SIGNAL_EVENTS: u32 = 4096;
const FIRST_OTHER_EVENT: u32 = 1 << 30;
const EMPTY_MAILBOX: u64 = u64::MAX;

/// ROCr shares one auto-reset event between all queues, and when it destroys a queue its own
/// handler thread can take the wake-up. Event ages were added to KFD to mend that. Without them,
/// no sleep lasts longer than this; ROCr looks at its signal again afterwards.
const LONGEST_SLEEP_WITHOUT_AGES: Duration = Duration::from_millis(200);

struct Event {
    kind: u32,
    auto_reset: bool,
    signalled: bool,
    waiters: u32,
    /// One more than the number of times that it was set.
    age: u64,
    payload: EventPayload,
}

impl Event {
    /// Every present waiter wakes, even if the event resets itself.
    fn set(&mut self) {
        self.signalled = !self.auto_reset || self.waiters == 0;
        self.age += 1;
    }
}

#[derive(Default)]
struct State {
    events: BTreeMap<u32, Event>,
    mailboxes: Option<Arc<Allocation>>,
}

impl State {
    fn mailbox(&self, id: u32) -> Option<&AtomicU64> {
        let page = self.mailboxes.as_ref()?;
        let host = page.locate(page.start + 8 * u64::from(id), 8)?;
        // SAFETY: an aligned word of the page, which we keep alive.
        Some(unsafe { AtomicU64::from_ptr(host.cast()) })
    }

    /// Whether the mailbox was written since the last look.
    fn collect(&self, id: u32) -> bool {
        let mail = self.mailbox(id).map(|mailbox| mailbox.swap(EMPTY_MAILBOX, Ordering::AcqRel));
        mail.is_some_and(|mail| mail != EMPTY_MAILBOX)
    }

    fn event(&mut self, id: u32) -> Result<&mut Event, Errno> {
        self.events.get_mut(&id).ok_or(libc::EINVAL)
    }
}

pub(crate) struct Events {
    state: Mutex<State>,
    changed: Condvar,
    has_ages: bool,
}

impl Events {
    pub(crate) fn new(has_ages: bool) -> Self {
        Self { state: Mutex::default(), changed: Condvar::new(), has_ages }
    }

    pub(crate) fn count(&self) -> usize {
        self.state.lock().unwrap().events.len()
    }

    pub(crate) fn use_mailboxes(&self, page: Arc<Allocation>) {
        self.state.lock().unwrap().mailboxes = Some(page);
    }

    pub(crate) fn create(&self, kind: u32, auto_reset: bool) -> Result<u32, Errno> {
        let mut state = self.state.lock().unwrap();
        let ids = if kind == SIGNAL_EVENT { 1..SIGNAL_EVENTS } else { FIRST_OTHER_EVENT..u32::MAX };
        let mut taken = state.events.range(ids.clone()).map(|(id, _)| *id);
        let id = ids.into_iter().find(|id| taken.next() != Some(*id)).ok_or(libc::ENOSPC)?;
        let event =
            Event { kind, auto_reset, signalled: false, waiters: 0, age: 1, payload: [0; 4] };
        state.events.insert(id, event);
        state.collect(id);
        Ok(id)
    }

    fn change<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let result = change(&mut self.state.lock().unwrap());
        self.changed.notify_all();
        result
    }

    pub(crate) fn destroy(&self, id: u32) -> Result<(), Errno> {
        self.change(|state| state.events.remove(&id).map(drop).ok_or(libc::EINVAL))
    }

    pub(crate) fn set(&self, id: u32) -> Result<(), Errno> {
        self.change(|state| state.event(id).map(Event::set))
    }

    pub(crate) fn reset(&self, id: u32) -> Result<(), Errno> {
        self.change(|state| state.event(id).map(|event| event.signalled = false))
    }

    /// A wave's interrupt carries only part of an ID, so the mailboxes say which events it means.
    pub(crate) fn interrupt(&self) {
        self.change(|state| {
            let ids = state.events.range(..SIGNAL_EVENTS).map(|(id, _)| *id);
            for id in ids.filter(|id| state.collect(*id)).collect::<Vec<_>>() {
                state.events.entry(id).and_modify(Event::set);
            }
        });
    }

    /// Sets every event of a kind, and returns whether there was one.
    pub(crate) fn raise(&self, kind: u32, payload: EventPayload) -> bool {
        self.change(|state| {
            let mut heard = false;
            for event in state.events.values_mut().filter(|event| event.kind == kind) {
                event.payload = payload;
                event.set();
                heard = true;
            }
            heard
        })
    }

    /// Returns false if the time ran out.
    pub(crate) fn wait(
        &self,
        list: &mut [EventData],
        all: bool,
        limit: Duration,
    ) -> Result<bool, Errno> {
        let mut state = self.state.lock().unwrap();
        list.iter().try_for_each(|data| state.event(data.id).map(drop))?;
        // The age at which each event counts as not having fired. No event has age 0.
        let mut quiet_ages = Vec::with_capacity(list.len());
        for data in list.iter() {
            let event = state.event(data.id)?;
            let last_seen = Some(data.payload[0]).filter(|age| self.has_ages && *age > 0);
            quiet_ages.push(if event.signalled { 0 } else { last_seen.unwrap_or(event.age) });
            event.signalled &= !event.auto_reset;
            event.waiters += 1;
        }

        let is_over = |state: &State| {
            let mut fired = (list.iter().zip(&quiet_ages)).map(|(data, quiet)| {
                state.events.get(&data.id).is_none_or(|event| event.age != *quiet)
            });
            if all { fired.all(|fired| fired) } else { fired.any(|fired| fired) }
        };
        let limit = if self.has_ages { limit } else { limit.min(LONGEST_SLEEP_WITHOUT_AGES) };
        state = self.changed.wait_timeout_while(state, limit, |state| !is_over(state)).unwrap().0;

        let mut result = Ok(is_over(&state));
        for (data, quiet) in list.iter_mut().zip(quiet_ages) {
            let Ok(event) = state.event(data.id) else {
                result = Err(libc::EIO);
                continue;
            };
            event.waiters = event.waiters.saturating_sub(1);
            if event.age != quiet && event.kind != SIGNAL_EVENT {
                data.payload = event.payload;
            } else if event.age != quiet && self.has_ages && data.payload[0] > 0 {
                data.payload[0] = event.age;
            }
        }
        result
    }
}
