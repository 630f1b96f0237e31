//! Writing a value in a stream's order, and waiting for one.

use super::code::Code;
use super::entry::{Call, Outcome, ensure};
use super::node_parameters::{Batch, Parameters};
use super::stream;
use crate::argument::In;
use crate::shared::CONTEXT;
use hipstate_core::runtime::{Condition, Relation, ValueOperation};

const MAX_BATCH: usize = 256;

/// `hipStreamBatchMemOpParams`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct BatchOperation {
    kind: u32,
    address: u64,
    value: u64,
    flags: u32,
    rest: [u64; 2],
}

/// `wait` has the flags and the mask, unless the value is written.
fn operation(
    address: u64,
    size: usize,
    value: u64,
    wait: Option<(u32, u64)>,
) -> Outcome<ValueOperation> {
    let relations = [Relation::AtLeast, Relation::Equal, Relation::And, Relation::Nor];
    let condition =
        |(flags, mask)| relations.get(flags as usize).map(|&relation| Condition { relation, mask });
    let condition = wait.map(|it| condition(it).ok_or(Code::InvalidValue)).transpose()?;
    ensure(address != 0, Code::InvalidValue)?;
    Ok(ValueOperation { address, size, value: value & u64::MAX >> (64 - 8 * size), condition })
}

pub(super) fn batch_values(batch: &[BatchOperation], flags: u32) -> Outcome<Vec<ValueOperation>> {
    ensure(flags == 0 && (1..=MAX_BATCH).contains(&batch.len()), Code::InvalidValue)?;
    let convert = |&BatchOperation { kind, address, value, flags, .. }| match kind {
        1 => operation(address, 4, value, Some((flags, u64::MAX))),
        2 => operation(address, 4, value, None),
        4 => operation(address, 8, value, Some((flags, u64::MAX))),
        5 => operation(address, 8, value, None),
        _ => Err(Code::InvalidValue.into()),
    };
    batch.iter().map(convert).collect()
}

fn submit(call: Call, stream: u64, operation: ValueOperation) -> Outcome {
    Ok(CONTEXT.submit_values(&*stream::find(call, stream)?, &[operation])?)
}

pub(super) fn write_word(call: Call, stream: u64, to: u64, value: u32) -> Outcome {
    submit(call, stream, operation(to, 4, value.into(), None)?)
}

pub(super) fn write_long(call: Call, stream: u64, to: u64, value: u64) -> Outcome {
    submit(call, stream, operation(to, 8, value, None)?)
}

pub(super) fn await_word(
    call: Call,
    stream: u64,
    at: u64,
    value: u32,
    flags: u32,
    mask: u32,
) -> Outcome {
    submit(call, stream, operation(at, 4, value.into(), Some((flags, mask.into())))?)
}

pub(super) fn await_long(
    call: Call,
    stream: u64,
    at: u64,
    value: u64,
    flags: u32,
    mask: u64,
) -> Outcome {
    submit(call, stream, operation(at, 8, value, Some((flags, mask)))?)
}

pub(super) fn batch(
    call: Call,
    stream: u64,
    count: u32,
    batch: In<BatchOperation>,
    flags: u32,
) -> Outcome {
    let stream = stream::find(call, stream)?;
    if stream.is_capturing() {
        let parameters = Batch { context: 0, count, operations: batch.address(), flags };
        return Ok(stream.capture_operation(parameters.operation(call, None)?)?);
    }
    Ok(CONTEXT.submit_values(&stream, &batch_values(batch.slice(count as usize)?, flags)?)?)
}
