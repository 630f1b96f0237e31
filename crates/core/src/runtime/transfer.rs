//! Copies and fills of up to three dimensions, between any kinds of memory.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::{ptr, slice};

use super::command::Command;
use super::context::Context;
use super::device::Device;
use super::graph::Action;
use super::memory::Kind;
use super::stream::Stream;
use crate::agent::{
    Agent, DeviceAddress, Extent, Place, Queue, Refusal, Source, Span, Touched, Transfer, Work,
    fill_host,
};
use crate::error::{Error, Result, error};
use crate::process::{self, Access};

/// An idle stream does this much on the caller's thread, rather than wake its helper.
const IMMEDIATE_BYTES: usize = 64 << 10;
/// Pageable memory up to this size is set aside, so that the caller need not wait for the stream.
const SNAPSHOT_BYTES: usize = 4 << 20;
/// What passes through the host at a time, between agents of different kinds.
const BOUNCE_BYTES: usize = 4 << 20;

/// Whether the caller waits for a transfer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When {
    Now,
    /// It returns as soon as pageable memory is no longer needed.
    Later,
    /// The same, but pageable memory is never read ahead, since a graph's earlier nodes may write it.
    InOrder,
}

impl When {
    fn unless(self, is_synchronous: bool) -> Self {
        if is_synchronous && self == Self::Later { Self::Now } else { self }
    }
}

/// One side of a transfer.
#[derive(Clone)]
pub(super) struct End {
    pub span: Span,
    /// Its agent, unless the host can touch it.
    pub agent: Option<Agent>,
    /// Where kernels see it, if they do.
    device: Option<u64>,
    /// What keeps it valid. Pageable memory has nothing, and is used only while its caller waits.
    pub owner: Option<Arc<dyn Any + Send + Sync>>,
    is_synchronous: bool,
}

#[derive(Clone)]
pub struct Copy {
    to: End,
    from: End,
    extent: Extent,
    is_awaited: bool,
}

#[derive(Clone)]
pub(crate) struct Fill {
    to: End,
    pattern: [u8; 4],
    extent: Extent,
    is_awaited: bool,
}

fn unknown(span: Span) -> Error {
    error!(InvalidArgument, "{:#x} is in no allocation", span.address)
}

impl Context {
    /// The addresses decide the direction. `on_device` says which of `to` and `from` the caller takes
    /// for a device's: such an address must not be freed or stray, but may be the host's if the
    /// caller has only mixed up the two.
    ///
    /// # Safety
    ///
    /// Where a span is in no allocation, it must be host memory that is the caller's to write or read.
    pub unsafe fn copy(
        &self,
        stream: &Stream,
        [to, from]: [Span; 2],
        extent: Extent,
        on_device: [bool; 2],
        when: When,
    ) -> Result<()> {
        if extent.bytes() == 0 {
            return Ok(());
        }
        let action = Action::Copy { spans: [to, from], extent, on_device };
        let (to, from) =
            (self.end(to, extent, Access::Write)?, self.end(from, extent, Access::Read)?);
        let sides = [(&to, &from, Access::Write), (&from, &to, Access::Read)];
        for ((end, other, access), _) in sides.into_iter().zip(on_device).filter(|(_, is)| *is) {
            let allows = |reach| process::allows(end.span.address as usize, reach, access);
            let is_mixed_up =
                || other.owner.is_some() && end.span.reach(extent).is_some_and(allows);
            if end.owner.is_none() && !is_mixed_up() {
                return Err(unknown(end.span));
            }
        }
        if stream.is_capturing() {
            return capture(stream, action, when);
        }
        let extent = extent.merged(&[to.span, from.span]);
        let when = when.unless(to.is_synchronous || from.is_synchronous);
        let copy = Copy { to, from, extent, is_awaited: false };
        // As in AMD's HIP, another device's memory is copied in that device's null stream.
        let other = copy.sole_agent().filter(|&owner| owner != stream.agent());
        let Some(Device { null, .. }) = other.map(|owner| self.device_of(owner)) else {
            // SAFETY: the caller's promise.
            return unsafe { copy.start(stream, when) };
        };
        null.follow(stream)?;
        // SAFETY: likewise.
        unsafe { copy.start(null, when) }?;
        stream.follow(null)
    }

    /// Repeats `pattern` along each row.
    pub fn fill(
        &self,
        stream: &Stream,
        to: Span,
        pattern: [u8; 4],
        extent: Extent,
        when: When,
    ) -> Result<()> {
        if extent.bytes() == 0 {
            return Ok(());
        }
        let action = Action::Fill { to, pattern, extent };
        let to = Some(self.end(to, extent, Access::Write)?)
            .filter(|it| it.owner.is_some())
            .ok_or_else(|| unknown(to))?;
        if stream.is_capturing() {
            return capture(stream, action, when);
        }
        let when = when.unless(to.is_synchronous);
        let (extent, is_awaited) = (extent.merged(&[to.span]), when == When::Now);
        let fill = Command::Fill(Fill { to, pattern, extent, is_awaited });
        start(stream, fill, extent.bytes(), when)
    }

    /// Checks a span against its mapping, if it has one.
    pub(super) fn end(&self, span: Span, extent: Extent, access: Access) -> Result<End> {
        let reach = span.reach(extent);
        let reach =
            reach.ok_or_else(|| error!(InvalidArgument, "{extent:?} is larger than memory"))?;
        let location = self.locate(span.address);
        if let Some(start) = location.as_ref().filter(|it| it.backing.view().is_some()) {
            let (agent, owner) = self.mapped_range(start, reach, access)?;
            return Ok(End { span, ..End::held(span.address, Some(&agent), owner) });
        } else if location.is_none() && self.memory.is_reserved(span.address) {
            return Err(error!(InvalidArgument, "nothing is mapped at {:#x}", span.address));
        }
        if let Some(observer) =
            self.observer().filter(|_| location.as_ref().is_none_or(|it| reach > it.rest()))
        {
            let writes = access == Access::Write;
            observer.refused(Refusal::Range { address: span.address, bytes: reach, writes });
        }
        let Some(location) = location else {
            return Ok(End { span, agent: None, device: None, owner: None, is_synchronous: false });
        };
        let (backing, offset) = (&location.backing, location.offset);
        let address = backing.host.unwrap_or(backing.device) + offset as u64;
        let refusal = |what: &str| Err(error!(InvalidArgument, "{address:#x} is {what}"));
        if reach > location.rest() {
            let size = backing.size;
            Err(error!(
                InvalidArgument,
                "{reach} bytes at offset {offset} overrun an allocation of {size}"
            ))
        } else if backing.kind == Kind::Registered && !process::is_mapped(address as usize, reach) {
            refusal("registered memory that the program has since released")
        } else if access == Access::Write && location.access == Access::Read {
            refusal("read-only")
        } else {
            let agent = backing.host.is_none().then(|| backing.agent.clone());
            // Kernels may have been given a copy of read-only memory.
            let is_shared = backing.host.is_none() || location.access == Access::Write;
            let device = is_shared.then_some(backing.device + offset as u64);
            let (owner, is_synchronous) = (backing.hold(), backing.is_synchronous.load(Relaxed));
            Ok(End { span: span.moved_to(address), agent, device, owner, is_synchronous })
        }
    }
}

fn capture(stream: &Stream, action: Action, when: When) -> Result<()> {
    if when == When::Now {
        stream.refuse_in_capture("a copy or a fill that waits cannot be captured")?;
    }
    stream.capture_operation(action.into())
}

fn start(stream: &Stream, command: Command, bytes: usize, when: When) -> Result<()> {
    let is_queued = command.transfer(stream.agent()).is_some();
    match when {
        When::Now if is_queued => {
            let submitted = stream.submit(command);
            stream.await_turn().and(submitted)
        }
        When::Now => stream.run(&command),
        When::Later if bytes <= IMMEDIATE_BYTES && !is_queued => stream.submit_short(command),
        When::Later | When::InOrder => stream.submit(command),
    }
}

impl Command {
    /// A copy or a fill as the queues of `agent` take it, if they need no help from the host. One
    /// that is to be timed does.
    pub(super) fn transfer(&self, agent: &Agent) -> Option<Transfer<'_>> {
        let (to, from, extent, is_awaited) = match self {
            Self::Copy(Copy { to, from, extent, is_awaited }) => {
                to.agent.as_ref().or(from.agent.as_ref())?;
                (to, from.source(agent, *extent)?, *extent, *is_awaited)
            }
            Self::Fill(Fill { to, pattern, extent, is_awaited }) => {
                (to, Source::Pattern(*pattern), *extent, *is_awaited)
            }
            _ => return None,
        };
        let transfer = Transfer { to: to.seen_by(agent)?, from, extent, is_awaited };
        let is_timed = agent.observer().is_some_and(|it| it.wants_times());
        (!is_timed && agent.backend().queues(&transfer)).then_some(transfer)
    }
}

impl End {
    /// Where the kernels of `agent` see it, if it is that agent's memory or pinned.
    fn seen_by(&self, agent: &Agent) -> Option<(Span, Place)> {
        let address = self.device.filter(|_| self.agent.as_ref().is_none_or(|it| it == agent))?;
        Some((self.span.moved_to(address), self.place()))
    }

    fn source(&self, agent: &Agent, extent: Extent) -> Option<Source<'_>> {
        if self.device.is_some() {
            return self.seen_by(agent).map(|(span, place)| Source::Memory(span, place));
        }
        let is_row = self.owner.is_some() && extent.bytes() == extent.width;
        // SAFETY: it is host memory that its owner keeps, and that is set aside or read-only.
        let row = || unsafe { slice::from_raw_parts(self.span.address as _, extent.width) };
        is_row.then(|| Source::Bytes(row()))
    }

    fn place(&self) -> Place {
        if self.agent.is_some() { Place::Device } else { Place::Host }
    }

    fn touched(&self, extent: Extent, writes: bool) -> Touched {
        Touched { span: self.span, extent, writes }
    }

    /// Memory of `agent`, or else of the host, that `owner` keeps valid.
    pub(super) fn held(
        address: u64,
        agent: Option<&Agent>,
        owner: Arc<dyn Any + Send + Sync>,
    ) -> Self {
        let (span, device) = (Span::linear(address), agent.map(|_| address));
        Self { span, agent: agent.cloned(), device, owner: Some(owner), is_synchronous: false }
    }
}

impl Copy {
    /// # Safety
    ///
    /// Both ends must hold `size` bytes, and nothing may refer to those of `to` until it has run.
    pub(super) unsafe fn linear(to: End, from: End, size: usize) -> Self {
        Self { to, from, extent: Extent::linear(size), is_awaited: false }
    }

    pub(super) fn work(&self) -> Work<'static> {
        Work::Copy { to: self.to.place(), from: self.from.place(), bytes: self.extent.bytes() }
    }

    pub(super) fn ranges(&self) -> Vec<Touched> {
        vec![self.from.touched(self.extent, false), self.to.touched(self.extent, true)]
    }

    /// The one agent whose own memory it touches, unless there are two or none.
    fn sole_agent(&self) -> Option<&Agent> {
        match (&self.to.agent, &self.from.agent) {
            (Some(writer), Some(reader)) if writer != reader => None,
            (writer, reader) => writer.as_ref().or(reader.as_ref()),
        }
    }

    /// # Safety
    ///
    /// An end with no owner must be valid until this returns.
    unsafe fn start(mut self, stream: &Stream, when: When) -> Result<()> {
        let size = self.extent.bytes();
        let is_pageable = self.from.owner.is_none();
        let must_wait = self.to.owner.is_none()
            || is_pageable
                && (size > SNAPSHOT_BYTES || size > self.extent.width || when == When::InOrder);
        let when = if must_wait { When::Now } else { when };
        if is_pageable && when == When::Later {
            // SAFETY: the caller's promise.
            let bytes = unsafe { slice::from_raw_parts(self.from.span.address as *const u8, size) };
            let snapshot = Arc::new(bytes.to_vec());
            self.from = End::held(snapshot.as_ptr() as u64, None, snapshot);
        }
        self.is_awaited = when == When::Now;
        start(stream, Command::Copy(self), size, when)
    }

    /// `queue` is one of `agent`, and has done all that the copy follows.
    pub(super) fn run(&self, agent: &Agent, queue: &dyn Queue) -> Result<()> {
        let Self { to, from, extent, .. } = self;
        let owners = [to.agent.as_ref(), from.agent.as_ref()];
        let is_for_queue =
            owners != [None; 2] && owners.iter().flatten().all(|it| it.kind() == agent.kind());
        // SAFETY: each end was checked and is held, or its caller vouched for it and is waiting.
        agent.timed(self.work(), || unsafe {
            if is_for_queue {
                return queue.copy(to.span, from.span, *extent);
            }
            extent
                .rows([to.span, from.span])
                .try_for_each(|row| copy_row(owners, row, extent.width))
        })
    }
}

impl Fill {
    pub(super) fn work(&self) -> Work<'static> {
        Work::Fill { to: self.to.place(), bytes: self.extent.bytes() }
    }

    pub(super) fn ranges(&self) -> Vec<Touched> {
        vec![self.to.touched(self.extent, true)]
    }

    /// As `Copy::run`.
    pub(super) fn run(&self, agent: &Agent, queue: &dyn Queue) -> Result<()> {
        let (Self { to, pattern, extent, .. }, width) = (self, self.extent.width);
        let mut rows = extent.rows([to.span]).map(|[row]| row);
        // SAFETY: the end was checked and is held.
        agent.timed(self.work(), || unsafe {
            match &to.agent {
                Some(owner) if owner.kind() == agent.kind() => {
                    queue.fill(to.span, *pattern, *extent)
                }
                Some(owner) => rows.try_for_each(|row| {
                    owner.backend().fill(DeviceAddress::new(row), *pattern, width)
                }),
                None => {
                    rows.for_each(|row| fill_host(row, *pattern, width));
                    Ok(())
                }
            }
        })
    }
}

/// A row that the stream's own agent has no part in, or cannot reach.
///
/// # Safety
///
/// Each range must be memory of its agent, or else of the host.
unsafe fn copy_row(owners: [Option<&Agent>; 2], [to, from]: [u64; 2], size: usize) -> Result<()> {
    // SAFETY: the caller's promise.
    unsafe {
        match owners {
            [None, None] => ptr::copy(from as *const u8, to as *mut u8, size),
            [Some(writer), Some(reader)] if writer.kind() != reader.kind() => {
                let mut bounce = vec![0u8; size.min(BOUNCE_BYTES)];
                let host = bounce.as_mut_ptr() as u64;
                for done in (0..size).step_by(BOUNCE_BYTES) {
                    let part = BOUNCE_BYTES.min(size - done);
                    reader.backend().copy(host, from + done as u64, part)?;
                    writer.backend().copy(to + done as u64, host, part)?;
                }
            }
            [Some(agent), _] | [_, Some(agent)] => agent.backend().copy(to, from, size)?,
        }
    }
    Ok(())
}
