//! Working off the backlog, on the helper thread or on one that waits.

use std::mem;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Duration;

use super::{CommandQueue, Guard, Helper, IN_CALLBACK, dispatch_all};
use crate::agent::Queue;
use crate::error::{Result, contain, error};
use crate::runtime::busy;
use crate::runtime::command::Command;
use crate::runtime::value::poll;
use crate::sync;

/// A helper that has had no work for so long ends, since a program may keep many idle streams.
const HELPER_PATIENCE: Duration = Duration::from_millis(250);

impl CommandQueue {
    /// Sees to it that the command which has just entered the backlog will run.
    pub(super) fn start(self: &Arc<Self>, mut state: Guard<'_>) {
        state.added += 1;
        // A launch on a GPU only had to wait for the check of its host globals.
        let is_quick = state.is_asynchronous
            && state.added == state.done + 1
            && state.backlog.starts_with_launch();
        if is_quick {
            drop(self.step(state));
        } else {
            self.rouse(state);
        }
    }

    fn rouse(self: &Arc<Self>, mut state: Guard<'_>) {
        match mem::replace(&mut state.helper, Helper::Awake) {
            Helper::Awake => {}
            Helper::Asleep => {
                drop(state);
                self.posted.notify_one();
            }
            Helper::None => {
                drop(state);
                let this = self.clone();
                if sync::spawn(c"hipstate-stream", move || this.help()).is_err() {
                    self.state.lock().helper = Helper::None;
                    let _ = self.wait();
                }
            }
        }
    }

    fn help(&self) {
        let mut state = self.state.lock();
        let mut is_bored = false;
        while !((state.is_closed || is_bored) && state.backlog.is_empty()) {
            if state.is_running || state.backlog.is_empty() {
                state.helper = Helper::Asleep;
                (state, is_bored) = sync::wait_for(&self.posted, state, HELPER_PATIENCE);
                state.helper = Helper::Awake;
            } else {
                (state, is_bored) = (self.step(state), false);
            }
        }
        state.helper = Helper::None;
    }

    pub(super) fn drive<'a>(&'a self, mut state: Guard<'a>, position: u64) -> Result<Guard<'a>> {
        if state.done < position && IN_CALLBACK.get() {
            return Err(error!(Unsupported, "a stream's callback must not wait for a stream"));
        }
        while state.done < position {
            if state.is_running {
                state.waiters += 1;
                state = sync::wait(&self.progressed, state);
                state.waiters -= 1;
            } else {
                state = self.step(state);
            }
        }
        Ok(state)
    }

    /// Runs the first command of the backlog, with the lock let go.
    fn step<'a>(&'a self, mut state: Guard<'a>) -> Guard<'a> {
        let (Some(command), Some(queue)) = (state.backlog.pop(), state.queue.clone()) else {
            unreachable!("a backlog comes with a queue");
        };
        if let Command::Launch(launch) = &command {
            launch.kernel.watch(&mut state.latest);
        } else if state.given == state.drained {
            state.latest = Weak::new();
        }
        state.is_running = true;
        drop(state);

        let was_sound = self.check().is_ok();
        let outcome = self.noted(contain(|| {
            self.show_running(&command, true);
            if let Some(transfer) = command.transfer(&self.agent) {
                // SAFETY: as in `submit`.
                return unsafe { queue.transfer(&transfer) }.map(|()| true);
            }
            use Command::{Launch, Launches, Record, Wait};
            if !matches!(command, Launch(_) | Launches(_) | Record(_) | Wait(_)) {
                // A host call is owed even after a failure, and is told of it.
                if let Err(error) = self.drain_queue(self.state.lock()) {
                    self.fail(error);
                }
            }
            self.run(&command, &*queue)
        }));
        if was_sound && outcome.is_err() && self.check().is_err() {
            // Kernels of other streams may be waiting for what this one was to write.
            busy::all(&self.agent).filter(|it| it.fault.is_some()).for_each(|it| it.cancel());
        }
        let is_given = queue.is_asynchronous() && matches!(outcome, Ok(true));
        if is_given {
            let state = &mut *self.state.lock();
            state.given += 1;
            state.note_launches(&command);
        }
        // Dropping it may free memory or unload code.
        let spare = command.into_buffer();

        let mut state = self.state.lock();
        state.error = state.error.take().or(outcome.err());
        if let Some(buffer) = spare {
            state.backlog.reuse(buffer);
        }
        state.is_running = false;
        state.done += 1;
        if state.waiters > 0 {
            self.progressed.notify_all();
        }
        if state.helper == Helper::Asleep && !state.backlog.is_empty() {
            state.helper = Helper::Awake;
            self.posted.notify_one();
        }
        state
    }

    /// Returns whether it left the queue something to do.
    pub(super) fn run(&self, command: &Command, queue: &dyn Queue) -> Result<bool> {
        match command {
            Command::Launch(launch) => {
                self.check()?;
                launch.kernel.check_host_globals();
                queue.dispatch(&launch.dispatch()).map(|()| true)
            }
            Command::Launches(all) if queue.is_asynchronous() => {
                self.check().and_then(|()| dispatch_all(queue, all))
            }
            Command::Launches(all) => all.iter().try_fold(true, |_, launch| {
                launch.kernel.watch(&mut self.state.lock().latest);
                self.check().and_then(|()| queue.dispatch(&launch.dispatch())).map(|()| true)
            }),
            Command::WaitShared(record) => {
                poll(|| self.may_go_on().and_then(|()| record.is_reached())).map(|()| false)
            }
            Command::Value(value) => value.run(|| self.may_go_on()).map(|()| false),
            Command::Copy(copy) => copy.run(&self.agent, queue).map(|()| false),
            Command::Fill(fill) => fill.run(&self.agent, queue).map(|()| false),
            Command::Record(record) => {
                record.place(|timed| self.check().and_then(|()| queue.fence(timed))).map(|()| true)
            }
            Command::Wait(record) => {
                let fence = record.await_fence()?;
                if queue.follow(fence)? { Ok(true) } else { fence.wait().map(|()| false) }
            }
            Command::HostCall(function) => {
                let error = self.check().err().or_else(|| self.state.lock().error.clone());
                IN_CALLBACK.set(true);
                function(error);
                IN_CALLBACK.set(false);
                Ok(false)
            }
            Command::Free(pending) => {
                pending.free();
                Ok(false)
            }
        }
    }

    /// For a command that waits for what may never come.
    fn may_go_on(&self) -> Result<()> {
        self.check()?;
        if self.is_cancelled.load(Ordering::Relaxed) {
            return Err(error!(
                Runtime,
                "a stream was still waiting for a value or another process"
            ));
        }
        Ok(())
    }
}
