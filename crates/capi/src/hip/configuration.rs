//! What `<<<...>>>` says, from the call that pushes it to the launch that takes it.
//!
//! A launch's arguments may themselves launch, so each thread has a stack. It is nearly always one
//! deep, and then needs only its `top`.

use super::code::Code;
use super::entry::{Call, Outcome, ensure};
use super::thread::{Configuration, local, with_owned};
use crate::argument::{Dim3, In, Out};

/// What the setup calls may collect for one launch.
const MAX_ARGUMENT_BYTES: usize = 1 << 20;

/// Whether this launch is that of a `<<<...>>>`.
#[inline(always)]
pub(super) fn take_popped() -> bool {
    local().is_popped.take()
}

/// Empties the top.
#[cold]
#[inline(never)]
fn lower() {
    if let Some(top) = local().top.take() {
        with_owned(|owned| owned.configurations.push((top, Vec::new())));
    }
}

/// The latest, and its arguments if it is the oldest way to launch.
pub(super) fn take() -> Outcome<(Configuration, Vec<u8>)> {
    let top = local().top.take().map(|top| (top, Vec::new()));
    let latest = top.or_else(|| with_owned(|owned| owned.configurations.pop()));
    Ok(latest.ok_or(Code::MissingConfiguration)?)
}

/// Fills the top, if there is anything to fill it with.
#[cold]
#[inline(never)]
fn raise() {
    local().top.set(take().ok().map(|(latest, _)| latest));
}

#[inline(always)]
pub(super) fn push(_: Call, grid: Dim3, block: Dim3, shared_memory: usize, stream: u64) -> Outcome {
    let top = &local().top;
    if top.get().is_some() {
        lower();
    }
    top.set(Some(Configuration { grid, block, shared_memory, stream }));
    Ok(())
}

#[inline(always)]
pub(super) fn pop(
    _: Call,
    grid: Out<Dim3>,
    block: Out<Dim3>,
    shared_memory: Out<usize>,
    stream: Out<u64>,
) -> Outcome {
    let local = local();
    if local.top.get().is_none() {
        raise();
    }
    let configuration = local.top.take().ok_or(Code::MissingConfiguration)?;
    local.is_popped.set(true);
    grid.set(configuration.grid)?;
    block.set(configuration.block)?;
    shared_memory.set(configuration.shared_memory)?;
    Ok(stream.set(configuration.stream)?)
}

pub(super) fn set_up_argument(_: Call, value: In<u8>, size: usize, offset: usize) -> Outcome {
    let end = offset.saturating_add(size);
    ensure(end <= MAX_ARGUMENT_BYTES, Code::InvalidValue)?;
    lower();
    with_owned(|owned| {
        let (_, bytes) = owned.configurations.last_mut().ok_or(Code::MissingConfiguration)?;
        bytes.resize(end.max(bytes.len()), 0);
        bytes[offset..end].copy_from_slice(value.slice(size)?);
        Ok(())
    })
}
