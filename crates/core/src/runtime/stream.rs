//! Streams: a command queue, and its place among a device's other streams.

use std::sync::Arc;
use std::sync::atomic::AtomicI32;
use std::{fmt, mem};

use super::argument::{KernelArgument, pack};
use super::busy;
use super::command::{Command, Launch};
use super::command_queue::{Callee, CommandQueue};
use super::context::Context;
use super::event::{Event, EventRecord};
use super::graph::Action;
use super::graph::capture::Slot;
use super::grid::{Chevrons, Grid};
use super::null_order::Order;
use crate::agent::{Agent, Priority, Shape};
use crate::error::{Error, Result, say};
use crate::process::{self, ParentOnly};
use crate::state::{Kernel, ProgramState};
use crate::sync::Lock;

/// Runs kernels and copies on one agent, one after another, while the caller goes on.
///
/// Dropping it waits for them, and writes a failure that nobody asked about to standard error.
pub struct Stream {
    queue: ParentOnly<Arc<CommandQueue>>,
    order: ParentOnly<Order>,
    pub(super) slot: ParentOnly<Arc<Slot>>,
    /// The streams in which its graphs run what need not wait for each other.
    branches: ParentOnly<Lock<Vec<Arc<Stream>>>>,
    /// How the program would like the host to wait for it, for it to read back.
    #[doc(hidden)]
    pub wait_policy: AtomicI32,
}

impl Stream {
    /// A stream with no order towards any other.
    pub fn new(agent: &Agent) -> Result<Self> {
        process::check_not_forked()?;
        Ok(Self::with(CommandQueue::new(agent, Priority::Normal, false, None), Order::None))
    }

    pub(super) fn with(queue: Arc<CommandQueue>, order: Order) -> Self {
        let (slot, branches, wait_policy) = Default::default();
        Self {
            queue: ParentOnly::new(queue),
            order: ParentOnly::new(order),
            slot,
            branches,
            wait_policy,
        }
    }

    /// The agent that it runs on.
    #[inline]
    pub fn agent(&self) -> &Agent {
        self.queue.agent()
    }

    /// Queues `kernel`, once the number and the sizes of `arguments` are seen to match its layout.
    ///
    /// # Safety
    ///
    /// A kernel is foreign code, and a layout says nothing of types. The arguments must be what it
    /// expects. It must not race with the host on a host global, nor with a copy to or from a
    /// buffer. The first launch from a code object also runs the constructors of its globals. A
    /// library that was linked with `-nostartfiles` must stay open while the kernel uses its globals.
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        grid: Grid,
        arguments: &[&dyn KernelArgument],
    ) -> Result<()> {
        process::check_not_forked()?;
        // SAFETY: the same promise.
        unsafe {
            kernel.executable().initialize()?;
            self.launch_values(kernel, grid, arguments.iter().map(|argument| argument.bytes()))
        }
    }

    /// Makes `event` stand for the work so far.
    pub fn record(&self, event: &Event) -> Result<()> {
        process::check_not_forked()?;
        if self.is_capturing() {
            return self.captured_record().map(|record| event.set_captured(record));
        }
        self.in_order(|queue| event.record_in(queue))
    }

    /// Makes later work wait for what `event` stands for now. The caller does not wait.
    pub fn wait(&self, event: &Event) -> Result<()> {
        process::check_not_forked()?;
        match event.captured() {
            Some((capture, record)) => self.follow_captured(&capture, record),
            None => self.wait_outside_capture(event),
        }
    }

    /// As in AMD's HIP, it is the stream that waits even while it is captured, and not the graph.
    #[doc(hidden)]
    pub fn wait_outside_capture(&self, event: &Event) -> Result<()> {
        event.wait_command()?.map_or(Ok(()), |command| self.submit(command))
    }

    /// Waits for the work so far, and reports the first failure since the last call.
    pub fn synchronize(&self) -> Result<()> {
        process::check_not_forked()?;
        self.refuse_in_capture("a stream that is being captured cannot be waited for")?;
        self.settle()
    }

    fn settle(&self) -> Result<()> {
        self.covered().map(|queue| queue.synchronize()).fold(Ok(()), Result::and)
    }

    /// Whether the work so far is done. If so, it reports a failure as `synchronize` does.
    pub fn is_idle(&self) -> Result<bool> {
        process::check_not_forked()?;
        self.refuse_in_capture("a stream that is being captured cannot be asked about")?;
        self.has_settled()
    }

    fn has_settled(&self) -> Result<bool> {
        self.queue.check()?;
        for queue in self.covered() {
            if !queue.is_idle()? {
                return Ok(false);
            }
        }
        self.covered().try_for_each(|queue| queue.take_error()).map(|()| true)
    }

    /// A launch whose values come with their sizes.
    ///
    /// # Safety
    ///
    /// As for `launch`.
    #[inline(always)]
    #[doc(hidden)]
    pub unsafe fn launch_values<'a>(
        &self,
        kernel: &Kernel,
        grid: Grid,
        values: impl ExactSizeIterator<Item = &'a [u8]>,
    ) -> Result<()> {
        let prepare = |kernel: &Kernel, packed: &mut [u8]| pack(kernel, grid, values, packed);
        if self.is_capturing() {
            return self.capture_operation(Action::launch(kernel.clone(), prepare)?.into());
        }
        let prepare = |kernel: &Kernel, packed: &mut [u8], shape: &mut Shape| {
            prepare(kernel, packed).map(|checked| *shape = checked)
        };
        // SAFETY: the same promise.
        unsafe { self.launch_with(Callee::Kernel(kernel), prepare) }
    }

    /// `prepare` checks the launch, packs the explicit arguments into zeroed bytes, and sets the shape.
    /// It is the caller's to see that the stream is not being captured.
    ///
    /// # Safety
    ///
    /// As for `launch`.
    #[inline(always)]
    #[doc(hidden)]
    pub unsafe fn launch_with<E: From<Error>>(
        &self,
        callee: Callee<'_>,
        prepare: impl FnOnce(&Kernel, &mut [u8], &mut Shape) -> Result<(), E>,
    ) -> Result<(), E> {
        // SAFETY: the same promise.
        self.in_order(|queue| unsafe { queue.launch(callee, prepare) })
    }

    /// Nearly every launch of a HIP program, at the least cost. If anything is new, unusual or amiss,
    /// it does nothing and returns false, and `launch_with` must be asked.
    ///
    /// # Safety
    ///
    /// As for `launch`. `program` runs constructors. `pointers` is null or has a pointer for each of
    /// the kernel's parameters, which is null or points to its value.
    #[inline(always)]
    #[doc(hidden)]
    pub unsafe fn launch_warm(
        &self,
        program: &ProgramState,
        function: usize,
        chevrons: Chevrons,
        pointers: *const *const u8,
    ) -> Result<bool> {
        let is_launched = !self.is_capturing()
            && self.order.is_up_to_date()
            // SAFETY: the same promise.
            && unsafe { self.queue.launch_warm(program, function, chevrons, pointers) }?;
        if is_launched {
            self.order.after_submission();
        }
        Ok(is_launched)
    }

    /// # Safety
    ///
    /// As for `launch`.
    pub(super) unsafe fn launch_again(&self, launch: &Launch) -> Result<()> {
        let prepare = |_: &Kernel, packed: &mut [u8], shape: &mut Shape| {
            packed.copy_from_slice(&launch.arguments);
            *shape = launch.shape;
            Ok(())
        };
        // SAFETY: the same promise.
        unsafe { self.launch_with(Callee::Kernel(&launch.kernel), prepare) }
    }

    /// Has the host run `function` in the stream's order. It is told of a failure so far.
    #[doc(hidden)]
    pub fn call_back(
        &self,
        function: impl Fn(Option<Error>) + Send + Sync + 'static,
    ) -> Result<()> {
        self.refuse_in_capture("a callback cannot be captured, though hipLaunchHostFunc can")?;
        self.submit(Command::HostCall(Arc::new(function)))
    }

    /// As `synchronize`, for all that new work would follow.
    #[doc(hidden)]
    pub fn await_turn(&self) -> Result<()> {
        self.null_queue().map_or(Ok(()), CommandQueue::wait)?;
        self.settle()
    }

    /// As `is_idle`, for all that new work would follow.
    #[doc(hidden)]
    pub fn has_turn(&self) -> Result<bool> {
        Ok(self.has_settled()? && self.null_queue().map_or(Ok(true), CommandQueue::is_idle)?)
    }

    #[doc(hidden)]
    pub fn priority(&self) -> Priority {
        self.queue.priority()
    }

    /// A number that no other stream of the process has had.
    #[doc(hidden)]
    pub fn id(&self) -> u64 {
        self.queue.serial()
    }

    /// The compute units that its kernels may use, unless that is all.
    #[doc(hidden)]
    pub fn mask(&self) -> Option<&[u32]> {
        self.queue.mask.get().map(|mask| &**mask)
    }

    /// For a stream that has had no work. See `Backend::masked_queue`.
    #[doc(hidden)]
    pub fn with_mask(self, mask: &[u32]) -> Result<Self> {
        self.queue.mask.get_or_init(|| mask.into());
        // Its queue is made now, so that an agent that has no masks says so.
        self.record_end().map(|_| self)
    }

    #[doc(hidden)]
    pub fn is_null(&self) -> bool {
        matches!(*self.order, Order::Null(_))
    }

    /// Whether it has no order towards the null stream.
    #[doc(hidden)]
    pub fn is_non_blocking(&self) -> bool {
        matches!(*self.order, Order::None)
    }

    /// Waits for the work, and lets go of what the stream holds.
    #[doc(hidden)]
    pub fn close(&self) -> Result<()> {
        self.abandon_capture();
        let (result, branches) = (self.queue.synchronize(), mem::take(&mut *self.branches.lock()));
        self.queue.close();
        branches.iter().map(|branch| branch.close()).fold(result, Result::and)
    }

    /// One of its branches for each of `agents`, which wait for its work so far.
    pub(super) fn fork(
        &self,
        agents: &[Agent],
        context: Option<&Context>,
    ) -> Result<Vec<Arc<Self>>> {
        let mut forked = Vec::<Arc<Self>>::new();
        for agent in agents {
            let mut branches = self.branches.lock();
            let taken = forked.iter().filter(|it| it.agent() == agent).count();
            if branches.iter().filter(|it| it.agent() == agent).count() == taken {
                let branch = context.map(|it| it.device_of(agent).stream(false, self.priority()));
                let branch = branch.map_or_else(|| Self::new(agent), Ok)?;
                let mask = self.mask().filter(|_| agent == self.agent());
                mask.map(|mask| branch.queue.mask.set(mask.into()));
                branches.push(branch.into());
            }
            forked.extend(branches.iter().filter(|it| it.agent() == agent).nth(taken).cloned());
        }
        if !forked.is_empty() {
            let start = self.record_end()?;
            forked.iter().try_for_each(|branch| branch.submit(Command::Wait(start.clone())))?;
        }
        Ok(forked)
    }

    /// Makes it wait for its branches, and report their failures.
    pub(super) fn join_branches(&self, branches: &[Arc<Self>]) -> Result<()> {
        for branch in branches {
            self.submit(Command::Wait(branch.record_end()?))?;
            if !self.queue.shares_faults() || branch.agent() != self.agent() {
                let (own, other) = (Arc::downgrade(&self.queue), Arc::clone(&branch.queue));
                self.call_back(move |_| {
                    if let (Some(own), Err(error)) = (own.upgrade(), other.take_error()) {
                        own.fail(error);
                    }
                })?;
            }
        }
        Ok(())
    }

    pub(super) fn submit(&self, command: Command) -> Result<()> {
        self.in_order(|queue| queue.submit(command))
    }

    /// Runs `command` on this thread, after all that it would follow.
    pub(super) fn run(&self, command: &Command) -> Result<()> {
        self.order.resume();
        self.await_turn()?;
        self.queue.run_now(command).inspect(|()| self.queue.show_waited())
    }

    /// As `submit`, but a short command with nothing to follow is not worth waking a helper for.
    pub(super) fn submit_short(&self, command: Command) -> Result<()> {
        if !self.is_clear() {
            return self.submit(command);
        }
        self.queue.run_now(&command).inspect(|()| self.order.after_submission())
    }

    /// Records the end of all that new work would follow.
    pub(super) fn record_end(&self) -> Result<Arc<EventRecord>> {
        self.in_order(|queue| queue.record(false))
    }

    /// Makes its later work wait for all that new work on `other` would.
    #[doc(hidden)]
    pub fn follow(&self, other: &Self) -> Result<()> {
        if other.is_clear() { Ok(()) } else { self.submit(Command::Wait(other.record_end()?)) }
    }

    /// Whether new work is known to start at once.
    pub(super) fn is_clear(&self) -> bool {
        self.queue.check().is_ok()
            && self.covered().all(|queue| queue.is_settled())
            && self.null_queue().is_none_or(CommandQueue::is_settled)
    }

    /// Lets `add` put commands on the queue, in their place among the device's other streams.
    #[inline(always)]
    fn in_order<T, E: From<Error>>(
        &self,
        add: impl FnOnce(&Arc<CommandQueue>) -> Result<T, E>,
    ) -> Result<T, E> {
        self.order.before_submission()?;
        add(&self.queue).inspect(|_| self.order.after_submission())
    }

    /// Its own queue, after those that the null stream stands for.
    fn covered(&self) -> impl Iterator<Item = Arc<CommandQueue>> {
        let others = self.is_null().then(|| busy::blocking(self.agent()));
        others.into_iter().flatten().chain([Arc::clone(&self.queue)])
    }

    /// The null stream's queue, if this is a blocking stream.
    fn null_queue(&self) -> Option<&CommandQueue> {
        match &*self.order {
            Order::Blocking(stream) => Some(&stream.null.queue),
            _ => None,
        }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        if !process::is_forked() && !self.queue.is_closed() {
            self.close().unwrap_or_else(say);
        }
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Stream({:?})", self.agent())
    }
}
