//! Why a dispatch ended early.

use std::fmt;

/// The first thing that went wrong in a job, and where.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// What went wrong.
    pub kind: FaultKind,
    /// The instruction's device address, or the kernel object's if no wave started.
    pub pc: u64,
    /// The instruction's mnemonic, or its raw words. Empty if none is to blame.
    pub instruction: String,
    /// The workgroup's place in the grid.
    pub workgroup: [u32; 3],
    /// The work-item's place in its workgroup, if a single lane is to blame.
    pub work_item: Option<[u32; 3]>,
}

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum FaultKind {
    /// An access outside the memory that the kernel may use.
    #[error("invalid {} of {size} bytes at {space} address {address:#x}", if *write { "write" } else { "read" })]
    #[non_exhaustive]
    BadAddress {
        /// The memory that `address` counts in.
        space: Space,
        /// The first byte.
        address: u64,
        /// The number of bytes.
        size: u32,
        /// Whether it was a store or an atomic.
        write: bool,
    },
    /// An atomic whose address is not a multiple of its size.
    #[error("misaligned atomic at address {address:#x}")]
    #[non_exhaustive]
    Misaligned {
        /// The first byte.
        address: u64,
    },
    /// Words that are no instruction of this processor, or one that cannot be executed.
    #[error("unknown or unsupported instruction")]
    UnknownInstruction,
    /// The descriptor of an image, a formatted buffer or a sampler is not one that can be read.
    #[error("invalid or unsupported texture descriptor")]
    BadDescriptor,
    /// Control went outside the code object.
    #[error("jump to {target:#x}, which is not in the code object")]
    #[non_exhaustive]
    BadJump {
        /// Where it went.
        target: u64,
    },
    /// The kernel aborted, as a failed assertion does.
    #[error("trap {id}")]
    #[non_exhaustive]
    Trap {
        /// The operand of `s_trap`.
        id: u32,
    },
    /// A wave waits at a split barrier that it has not signalled, and which so can never open.
    #[error("wait at a barrier that this wave has not signalled")]
    UnsignalledBarrier,
    /// The dispatch or the kernel's descriptor is invalid.
    #[error("invalid dispatch: {0}")]
    BadDispatch(&'static str),
    /// The host has no memory for the registers, LDS and scratch of the waves that must run at once.
    #[error("out of memory for resident waves")]
    OutOfMemory,
    /// [`Machine::cancelled`](crate::Machine::cancelled) said so.
    #[error("cancelled")]
    Cancelled,
}

/// A kind of device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Space {
    /// What [`Machine`](crate::Machine) provides.
    Global,
    /// The workgroup's local data share.
    Lds,
    /// The work-item's scratch.
    Private,
}

impl fmt::Display for Space {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(match self {
            Self::Global => "global",
            Self::Lds => "LDS",
            Self::Private => "private",
        })
    }
}

impl Fault {
    pub(crate) fn new(kind: FaultKind, pc: u64) -> Self {
        Self { kind, pc, instruction: String::new(), workgroup: [0; 3], work_item: None }
    }
}

impl fmt::Display for Fault {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, pc, instruction, workgroup: [x, y, z], work_item } = self;
        write!(formatter, "{kind}")?;
        if !instruction.is_empty() {
            write!(formatter, ": {instruction} at {pc:#x}, workgroup ({x}, {y}, {z})")?;
        }
        if let Some([x, y, z]) = work_item {
            write!(formatter, ", work-item ({x}, {y}, {z})")?;
        }
        Ok(())
    }
}

impl std::error::Error for Fault {}
