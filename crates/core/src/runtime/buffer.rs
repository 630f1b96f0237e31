//! Device memory, for Rust.

use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;

use bytemuck::Pod;

use super::argument::KernelArgument;
use super::busy;
use super::command::Command;
use super::event::EventRecord;
use super::graph::Action;
use super::stream::Stream;
use super::transfer::{Copy, End};
use crate::agent::{Agent, DeviceAddress, Memory, Place, Work};
use crate::error::{Result, error};
use crate::process::{self, ParentOnly};
use crate::sync::Lock;

/// An array in an agent's memory.
///
/// Reading, writing and dropping it first wait for the work so far on that agent. A
/// [`Stream`] copies to and from it without waiting.
pub struct Buffer<T> {
    agent: Agent,
    address: DeviceAddress,
    len: usize,
    /// An empty buffer has none.
    memory: ParentOnly<Option<Arc<Memory>>>,
    /// The end of the latest copy that a stream was given, which the next one follows.
    last_copy: ParentOnly<Lock<Option<Arc<EventRecord>>>>,
    element: PhantomData<T>,
}

impl<T: Pod> Buffer<T> {
    /// `len` elements, all zero.
    pub fn zeroed(agent: &Agent, len: usize) -> Result<Self> {
        let buffer = Self::allocate(agent, len)?;
        if let Some(memory) = &*buffer.memory {
            // SAFETY: the memory is this agent's.
            unsafe { agent.backend().fill(memory.address, [0; 4], memory.size)? };
        }
        Ok(buffer)
    }

    /// A copy of `values`.
    pub fn from_slice(agent: &Agent, values: &[T]) -> Result<Self> {
        let buffer = Self::allocate(agent, values.len())?;
        // SAFETY: both have this length.
        unsafe { buffer.copy(buffer.address.get(), values.as_ptr() as u64)? };
        Ok(buffer)
    }

    /// Overwrites it with `values`, which must be as long.
    pub fn write(&mut self, values: &[T]) -> Result<()> {
        self.prepare(values.len())?;
        // SAFETY: both have this length.
        unsafe { self.copy(self.address.get(), values.as_ptr() as u64) }
    }

    /// Copies it into `values`, which must be as long.
    pub fn read(&self, values: &mut [T]) -> Result<()> {
        self.prepare(values.len())?;
        // SAFETY: both have this length, and any bytes are a valid `T`.
        unsafe { self.copy(values.as_mut_ptr() as u64, self.address.get()) }
    }

    /// Its elements.
    pub fn to_vec(&self) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); self.len];
        self.read(&mut values).map(|()| values)
    }

    fn allocate(agent: &Agent, len: usize) -> Result<Self> {
        process::check_not_forked()?;
        let size = len.checked_mul(size_of::<T>());
        let size = size.ok_or_else(|| error!(OutOfMemory, "cannot allocate {len} elements"))?;
        let memory =
            (size > 0).then(|| agent.backend().allocate(size, Place::Device)).transpose()?;
        let address = memory.as_ref().map_or(DeviceAddress::new(0), |memory| memory.address);
        let (memory, last_copy) = (ParentOnly::new(memory.map(Arc::new)), ParentOnly::default());
        Ok(Self { agent: agent.clone(), address, len, memory, last_copy, element: PhantomData })
    }

    /// Waits for the kernels, and reports one that failed, since its results cannot be trusted.
    fn prepare(&self, len: usize) -> Result<()> {
        self.check_len(len)?;
        busy::synchronize(&self.agent)
    }

    fn check_len(&self, len: usize) -> Result<()> {
        process::check_not_forked()?;
        if len != self.len {
            return Err(error!(
                InvalidArgument,
                "the buffer has {} elements, and the other side {len}", self.len
            ));
        }
        Ok(())
    }

    /// # Safety
    ///
    /// Both addresses must be good for the buffer's size.
    unsafe fn copy(&self, to: u64, from: u64) -> Result<()> {
        let Some(memory) = &*self.memory else { return Ok(()) };
        let place =
            |address| if address == self.address.get() { Place::Device } else { Place::Host };
        let work = Work::Copy { to: place(to), from: place(from), bytes: memory.size };
        // SAFETY: the caller's promise.
        self.agent.timed(work, || unsafe { self.agent.backend().copy(to, from, memory.size) })
    }
}

/// Copies that return at once. Those of one buffer run in the order of the calls, whichever streams
/// they are given to. Kernels of other streams need an [`Event`](crate::Event).
impl Stream {
    /// Queues a copy of `from`, as it is now, over `to`, which must be as long.
    pub fn upload<T: Pod>(&self, to: &mut Buffer<T>, from: &[T]) -> Result<()> {
        to.check_len(from.len())?;
        let bytes = Arc::new(bytemuck::cast_slice::<T, u8>(from).to_vec());
        let from = End::held(bytes.as_ptr() as u64, None, bytes);
        // SAFETY: the bytes are as many as the buffer's, and nothing refers to a buffer's own.
        unsafe { self.queue_copy(&[to], to.end(), Some(from)) }.map(drop)
    }

    /// Queues a copy of `from` over `to`, which must be as long.
    pub fn copy<T: Pod>(&self, to: &mut Buffer<T>, from: &Buffer<T>) -> Result<()> {
        to.check_len(from.len)?;
        // SAFETY: both are as long, and nothing refers to a buffer's bytes.
        unsafe { self.queue_copy(&[to, from], to.end(), from.end()) }.map(drop)
    }

    /// Queues a copy of `from` to the host.
    pub fn download<T: Pod + Send + Sync>(&self, from: &Buffer<T>) -> Result<Download<T>> {
        process::check_not_forked()?;
        self.refuse_in_capture("a download cannot be captured")?;
        let mut values = vec![T::zeroed(); from.len];
        let (address, values) = (values.as_mut_ptr() as u64, Arc::new(values));
        let to = End::held(address, None, values.clone());
        // SAFETY: the vector is as long, and a `Download` refers to it only once the copy has run.
        let end = unsafe { self.queue_copy(&[from], Some(to), from.end()) }?;
        let end = end.ok_or_else(|| error!(InvalidState, "a capture began during a download"))?;
        Ok(Download { values, end: ParentOnly::new(end) })
    }

    /// Returns the record behind the copy, unless that was captured. An empty buffer has no end, and
    /// nothing is copied.
    ///
    /// # Safety
    ///
    /// As for `Copy::linear`, with the size of the buffers.
    unsafe fn queue_copy<T>(
        &self,
        buffers: &[&Buffer<T>],
        to: Option<End>,
        from: Option<End>,
    ) -> Result<Option<Arc<EventRecord>>> {
        if buffers.iter().any(|buffer| buffer.agent != *self.agent()) {
            return Err(error!(InvalidArgument, "the buffer belongs to another agent"));
        }
        let size = buffers[0].len * size_of::<T>();
        // SAFETY: the same promise.
        let copy = to.zip(from).map(|(to, from)| unsafe { Copy::linear(to, from, size) });
        if self.is_capturing() {
            let action = copy.map_or(Action::Empty, |copy| Action::BufferCopy(copy.into()));
            return self.capture_operation(action.into()).map(|()| None);
        }
        // Only one of them is shared, so threads cannot take these in different orders.
        let mut last_copies: Vec<_> = buffers.iter().map(|it| it.last_copy.lock()).collect();
        for record in last_copies.iter().flat_map(|it| it.as_ref()) {
            self.submit(Command::Wait(record.clone()))?;
        }
        copy.map_or(Ok(()), |copy| self.submit(Command::Copy(copy)))?;
        let end = self.record_end()?;
        last_copies.iter_mut().for_each(|last| **last = Some(end.clone()));
        Ok(Some(end))
    }
}

/// A buffer's elements on their way to the host, from [`Stream::download`].
#[must_use]
pub struct Download<T> {
    values: Arc<Vec<T>>,
    end: ParentOnly<Arc<EventRecord>>,
}

impl<T: Pod> Download<T> {
    /// Waits for the copy. It fails if the stream has, since the elements cannot then be trusted.
    pub fn wait(self) -> Result<Vec<T>> {
        process::check_not_forked()?;
        self.end.synchronize()?;
        Ok(Arc::unwrap_or_clone(self.values))
    }
}

impl<T> fmt::Debug for Download<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Download({} elements)", self.values.len())
    }
}

impl<T> Buffer<T> {
    fn end(&self) -> Option<End> {
        Some(End::held(self.address.get(), Some(&self.agent), Option::clone(&self.memory)?))
    }

    /// Where kernels find it.
    pub fn address(&self) -> DeviceAddress {
        self.address
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }
}

impl<T> KernelArgument for Buffer<T> {
    fn bytes(&self) -> &[u8] {
        bytemuck::bytes_of(&self.address)
    }
}

impl<T> Drop for Buffer<T> {
    fn drop(&mut self) {
        if !process::is_forked() {
            // A queue that has failed runs nothing more, and its stream reports why.
            let _ = busy::wait_for(&self.agent);
        }
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Buffer({:?}, {} elements, {:?})", self.address, self.len, self.agent)
    }
}
