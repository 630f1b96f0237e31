//! Launches, which are never made a `Command` if a GPU takes them at once.

use std::sync::Arc;

use super::{CommandQueue, MAX_BACKLOG, hold};
use crate::agent::{Dispatch, Shape, Work};
use crate::error::{Error, Result, error};
use crate::runtime::argument::place_pointed;
use crate::runtime::busy;
use crate::runtime::grid::{self, Chevrons};
use crate::state::{Kernel, ProgramState, Resolved};

/// So many bytes are zeroed without a call.
const SHORT_ARGUMENTS: usize = 128;

/// What to launch.
pub enum Callee<'a> {
    Kernel(&'a Kernel),
    Function(&'a ProgramState, usize),
}

#[inline(never)]
fn zeroed(buffer: &mut Vec<u8>, size: usize) -> &mut [u8] {
    buffer.clear();
    buffer.resize(size, 0);
    buffer
}

impl CommandQueue {
    /// `prepare` checks the launch, packs the explicit arguments into zeroed bytes, and sets the shape.
    /// Returning that would copy it in pieces, each of which stalls the processor.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch`](crate::Stream::launch).
    #[inline(always)]
    pub(in crate::runtime) unsafe fn launch<E: From<Error>>(
        self: &Arc<Self>,
        callee: Callee<'_>,
        prepare: impl FnOnce(&Kernel, &mut [u8], &mut Shape) -> Result<(), E>,
    ) -> Result<(), E> {
        let (_stale, found);
        let mut guard = self.enter()?;
        let mut state = &mut *guard;
        let kernel = match callee {
            Callee::Kernel(kernel) => kernel,
            Callee::Function(program, function) => match state.kernels.get(program, function) {
                Some(kernel) => kernel,
                None => {
                    drop(guard);
                    let resolved = self.resolve(program, function)?;
                    found = resolved.kernel.clone();
                    _stale = self.state.lock().kernels.insert(function, resolved);
                    guard = self.enter()?;
                    state = &mut *guard;
                    &found
                }
            },
        };
        if kernel.executable().agent() != &self.agent {
            return Err(error!(InvalidArgument, "the kernel was loaded for another agent").into());
        }
        let (mut short, size) = ([0; SHORT_ARGUMENTS], kernel.layout().explicit_size());
        let arguments = short.get_mut(..size).unwrap_or_else(|| zeroed(&mut state.packed, size));
        let mut dispatch =
            Dispatch { kernel: kernel.loaded(), shape: Shape::default(), arguments: &[] };
        prepare(kernel, arguments, &mut dispatch.shape)?;
        dispatch.arguments = arguments;

        if let Some(observer) = self.agent.observer() {
            observer.submitted(self.key.serial, Work::Launch(&dispatch));
            state.is_unawaited = observer.wants_order();
        }

        let is_clear = state.added == state.done && !kernel.has_host_globals();
        if let Some(queue) = state.queue.as_ref().filter(|_| is_clear && state.is_asynchronous) {
            state.given += 1;
            kernel.watch(&mut state.latest);
            hold(&mut state.held, kernel);
            return Ok(self.noted(queue.dispatch(&dispatch))?);
        }
        if kernel.guard_host_globals(busy::wait_for_host_globals) {
            state.uses_host_globals = state.added + 1;
        }
        state.backlog.push_launch(kernel, &dispatch.shape, dispatch.arguments);
        self.start(guard);
        Ok(())
    }

    /// Notes whether `launch_warm` may take the kernel: all that it leaves out must not apply.
    #[cold]
    fn resolve(&self, program: &ProgramState, function: usize) -> Result<Resolved> {
        let mut resolved = Resolved::find(program, function, &self.agent)?;
        let kernel = &resolved.kernel;
        let is_plain = self.agent.observer().is_none()
            && !kernel.has_host_globals()
            && !kernel.executable().has_more_than_code();
        resolved.room = grid::room(kernel).filter(|_| is_plain);
        Ok(resolved)
    }

    /// What `launch` does for a function that it has met before, when nothing is unusual or amiss.
    /// Otherwise it does nothing and returns false.
    ///
    /// # Safety
    ///
    /// As for [`Stream::launch_warm`](crate::runtime::Stream::launch_warm).
    #[inline(always)]
    pub(in crate::runtime) unsafe fn launch_warm(
        self: &Arc<Self>,
        program: &ProgramState,
        function: usize,
        chevrons: Chevrons,
        pointers: *const *const u8,
    ) -> Result<bool> {
        if self.fault.as_ref().is_some_and(|fault| fault.is_set()) {
            return Ok(false);
        }
        let mut guard = self.state.lock();
        let state = &mut *guard;
        let (Some(Resolved { kernel, room: Some(room), .. }), Some(queue), true) =
            (state.kernels.resolved(program, function), &state.queue, state.is_listed)
        else {
            return Ok(false);
        };
        let Some(shape) = chevrons.shape(*room, &self.agent) else { return Ok(false) };
        let mut dispatch = Dispatch { kernel: kernel.loaded(), shape, arguments: &[] };
        let (mut short, size) = ([0; SHORT_ARGUMENTS], kernel.layout().explicit_size());
        let arguments = short.get_mut(..size).unwrap_or_else(|| zeroed(&mut state.packed, size));
        // SAFETY: the same promise.
        if !unsafe { place_pointed(kernel.layout(), pointers, arguments) } {
            return Ok(false);
        }
        dispatch.arguments = arguments;

        if state.is_asynchronous && state.added == state.done {
            state.given += 1;
            kernel.watch(&mut state.latest);
            self.noted(queue.dispatch(&dispatch))?;
        } else if state.backlog.len() < MAX_BACKLOG {
            state.backlog.push_launch(kernel, &dispatch.shape, dispatch.arguments);
            self.start(guard);
        } else {
            return Ok(false);
        }
        Ok(true)
    }
}
