//! How the newer memory calls name a device or the host, and rights to memory.

use super::code::Code;
use super::entry::Outcome;
use super::thread::device;
use hipstate_core::agent::Agent;
use hipstate_core::process::Access;
use hipstate_core::runtime::Device;

const ON_DEVICE: u32 = 1;

/// `hipMemLocation`.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub(super) struct Location {
    kind: u32,
    number: i32,
}

/// `hipMemAccessDesc`.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct AccessDescription {
    pub location: Location,
    pub flags: u32,
}

impl Location {
    pub(super) fn of(agent: &Agent) -> Self {
        Self { kind: ON_DEVICE, number: agent.index() as i32 }
    }

    /// None stands for the host. `unknown` is for a number that is no device's.
    pub(super) fn find(self, unknown: Code) -> Outcome<Option<&'static Device>> {
        match self.kind {
            ON_DEVICE => device(self.number).map(Some).map_err(|it| it.with_code(unknown)),
            2..=4 => Ok(None),
            _ => Err(Code::InvalidValue.into()),
        }
    }

    /// The same, where the host will not do.
    pub(super) fn device(self, unknown: Code) -> Outcome<&'static Device> {
        Ok(self.find(unknown)?.ok_or(Code::InvalidValue)?)
    }
}

impl AccessDescription {
    pub(super) fn access(&self) -> Outcome<Option<Access>> {
        let all = [None, Some(Access::Read), Some(Access::Write)];
        Ok(all.into_iter().find(|&it| flags_of(it) == self.flags).ok_or(Code::InvalidValue)?)
    }
}

/// As `hipMemAccessFlags`.
pub(super) fn flags_of(access: Option<Access>) -> u32 {
    match access {
        None => 0,
        Some(Access::Read) => 1,
        Some(Access::Write) => 3,
    }
}
