//! Letting one device's kernels touch another's memory.

use super::code::Code;
use super::entry::{Call, Outcome, ensure};
use super::thread::{current_device, device};
use crate::argument::Out;
use crate::shared::CONTEXT;

pub(super) fn can_access(_: Call, can: Out<i32>, user: i32, owner: i32) -> Outcome {
    can.require()?;
    Ok(can.set(device(user)?.reaches(device(owner)?).into())?)
}

pub(super) fn attribute(_: Call, value: Out<i32>, which: u32, user: i32, owner: i32) -> Outcome {
    const RANK: u32 = 0;
    const ACCESS: u32 = 1;
    const ATOMICS: u32 = 2;
    const ARRAYS: u32 = 3;
    value.require()?;
    ensure(user != owner, Code::InvalidDevice)?;
    let reaches = device(user)?.reaches(device(owner)?);
    Ok(value.set(match which {
        ACCESS => reaches.into(),
        RANK | ATOMICS | ARRAYS => 0,
        _ => return Err(Code::InvalidValue.into()),
    })?)
}

pub(super) fn enable(_: Call, owner: i32, flags: u32) -> Outcome {
    ensure(flags == 0, Code::InvalidValue)?;
    ensure(set_access(owner, true)?, Code::PeerAccessAlreadyEnabled)
}

pub(super) fn disable(_: Call, owner: i32) -> Outcome {
    ensure(set_access(owner, false)?, Code::PeerAccessNotEnabled)
}

pub(super) fn set_access(owner: i32, is_on: bool) -> Outcome<bool> {
    let (user, owner) = (current_device()?, device(owner)?);
    ensure(user.reaches(owner), Code::InvalidDevice)?;
    Ok(CONTEXT.set_peer_access(user, owner, is_on)?)
}

pub(super) fn link(_: Call, first: i32, second: i32, kind: Out<u32>, hops: Out<u32>) -> Outcome {
    let is_valid = !kind.is_null() && !hops.is_null() && first != second && first.min(second) >= 0;
    ensure(is_valid, Code::InvalidValue)?;
    let link = device(first)?.agent.backend().link(device(second)?.agent.backend())?;
    kind.offer(link.0);
    Ok(hops.set(link.1)?)
}
