//! Writing a value in a stream's order, and holding a stream back until one is there.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::thread;
use std::time::Duration;

use super::command::Command;
use super::context::Context;
use super::graph::Action;
use super::stream::Stream;
use crate::agent::{Agent, Extent, Span, Work};
use crate::error::{Result, error};
use crate::process::Access;

/// Between two looks at a value that nothing announces.
const LONGEST_PAUSE: Duration = Duration::from_micros(500);

/// What is done with 4 or 8 bytes.
#[derive(Clone, Copy)]
pub struct ValueOperation {
    pub address: u64,
    pub size: usize,
    pub value: u64,
    /// Without one, the value is written.
    pub condition: Option<Condition>,
}

/// What is waited for, of the bits of a mask in memory.
#[derive(Clone, Copy)]
pub struct Condition {
    pub relation: Relation,
    pub mask: u64,
}

#[derive(Clone, Copy)]
pub enum Relation {
    AtLeast,
    Equal,
    /// They have a set bit in common with the value.
    And,
    /// They have a clear bit in common with the value.
    Nor,
}

/// An operation whose memory has been found.
#[derive(Clone)]
pub(crate) struct Value {
    operation: ValueOperation,
    /// The memory's agent, unless the host can touch it.
    agent: Option<Agent>,
    _owner: Arc<dyn Any + Send + Sync>,
}

impl Context {
    pub fn check_values(&self, operations: &[ValueOperation]) -> Result<()> {
        operations.iter().try_for_each(|it| self.value(*it).map(drop))
    }

    /// Checks them all before it gives the stream any.
    pub fn submit_values(&self, stream: &Stream, operations: &[ValueOperation]) -> Result<()> {
        let values = operations.iter().map(|it| self.value(*it)).collect::<Result<Vec<_>>>()?;
        if stream.is_capturing() {
            return stream.capture_operation(Action::Values(operations.into()).into());
        }
        values.into_iter().try_for_each(|value| stream.submit(Command::Value(value)))
    }

    fn value(&self, operation: ValueOperation) -> Result<Value> {
        let ValueOperation { address, size, condition, .. } = operation;
        let access = if condition.is_some() { Access::Read } else { Access::Write };
        let end = self.end(Span::linear(address), Extent::linear(size), access)?;
        let (Some(_owner), true) = (end.owner, address.is_multiple_of(size as u64)) else {
            return Err(error!(
                InvalidArgument,
                "{address:#x} is in no allocation, or is unaligned"
            ));
        };
        let operation = ValueOperation { address: end.span.address, ..operation };
        Ok(Value { operation, agent: end.agent, _owner })
    }
}

impl Value {
    pub(super) fn work(&self) -> Work<'static> {
        let ValueOperation { address, condition, .. } = self.operation;
        if condition.is_some() { Work::WaitValue(address) } else { Work::WriteValue(address) }
    }

    /// A wait ends when `check` fails.
    pub(super) fn run(&self, check: impl Fn() -> Result<()>) -> Result<()> {
        let ValueOperation { value, size, condition, .. } = self.operation;
        let Some(Condition { relation, mask }) = condition else { return self.write(value) };
        let mask = mask & u64::MAX >> (64 - 8 * size);
        poll(|| {
            let found = check().and_then(|()| self.read())?;
            Ok(match relation {
                Relation::AtLeast => found & mask >= value,
                Relation::Equal => found & mask == value,
                Relation::And => found & mask & value != 0,
                Relation::Nor => !(found | value) & mask != 0,
            })
        })
    }

    fn read(&self) -> Result<u64> {
        let (ValueOperation { address, size, .. }, mut found) = (self.operation, 0_u64);
        // SAFETY: the memory was checked, is aligned, and is held.
        unsafe {
            match &self.agent {
                Some(agent) => agent.backend().copy(&raw mut found as u64, address, size)?,
                None if size == 4 => found = AtomicU32::from_ptr(address as _).load(Acquire).into(),
                None => found = AtomicU64::from_ptr(address as _).load(Acquire),
            }
        }
        Ok(found)
    }

    fn write(&self, value: u64) -> Result<()> {
        let ValueOperation { address, size, .. } = self.operation;
        // SAFETY: as in `read`.
        unsafe {
            match &self.agent {
                Some(agent) => agent.backend().copy(address, &raw const value as u64, size)?,
                None if size == 4 => AtomicU32::from_ptr(address as _).store(value as u32, Release),
                None => AtomicU64::from_ptr(address as _).store(value, Release),
            }
        }
        Ok(())
    }
}

/// Asks until the answer is yes, less and less often.
pub(super) fn poll(is_done: impl Fn() -> Result<bool>) -> Result<()> {
    let mut pause = Duration::from_micros(1);
    while !is_done()? {
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
    Ok(())
}
