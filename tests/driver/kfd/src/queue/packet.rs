//! AQL packets, as in `hsa.h` and `hsa_ext_amd.h`, and what the hardware rejects in them.

use std::array;

use test_driver::log::{Header, Scope};

use super::stop::{QueueError, Stop};

pub(super) const INVALID_TYPE: u8 = 1;

const MAX_WORKGROUP: u64 = 1024;
const MAX_GROUP_SEGMENT: u32 = 64 << 10;

/// The 64 bytes of a packet.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
pub(super) struct Packet(pub(super) [u64; 8]);

pub(super) enum Kind {
    Dispatch(Launch),
    /// Passes once all, or any, of these signals are zero.
    Barrier {
        all: bool,
        signals: [u64; 5],
    },
    BarrierValue {
        signal: u64,
        value: i64,
        mask: i64,
        condition: u32,
    },
    /// PM4 commands, which ROCr sends only to invalidate caches.
    Commands,
}

/// The body of a kernel dispatch packet.
#[derive(Clone, Copy)]
pub(super) struct Launch {
    pub(super) dimensions: u16,
    pub(super) workgroup: [u16; 3],
    pub(super) grid: [u32; 3],
    pub(super) private_segment_size: u32,
    pub(super) group_segment_size: u32,
    pub(super) kernel_object: u64,
    pub(super) kernarg_address: u64,
}

impl Packet {
    fn half(&self, index: usize) -> u16 {
        (self.0[index / 4] >> (index % 4 * 16)) as u16
    }

    fn word(&self, index: usize) -> u32 {
        (self.0[index / 2] >> (index % 2 * 32)) as u32
    }

    /// Before gfx9 ROCr puts bare PM4 in a slot, starting with a no-op that reads as type 0.
    fn is_bare_pm4(&self) -> bool {
        self.word(0) & 0xc000_ffff == 0xc000_1000
    }

    pub(super) fn completion_signal(&self) -> u64 {
        if self.is_bare_pm4() { 0 } else { self.0[7] }
    }

    pub(super) fn header(&self) -> Result<Header, Stop> {
        let bits = self.half(0);
        let scope = |shift: u16| match bits >> shift & 3 {
            _ if bits >> 13 != 0 => Err(QueueError::Format.because("reserved header bits are set")),
            0 => Ok(Scope::None),
            1 => Ok(Scope::Agent),
            2 => Ok(Scope::System),
            _ => Err(QueueError::Format.because("a fence has scope 3")),
        };
        Ok(Header { barrier: bits >> 8 & 1 == 1, acquire: scope(9)?, release: scope(11)? })
    }

    pub(super) fn kind(&self) -> Result<Kind, Stop> {
        self.header()?;
        Ok(match (self.half(0) as u8, self.half(1) as u8) {
            (0, format) if format == 1 || self.is_bare_pm4() => Kind::Commands,
            (0, 2) => {
                let [_, signal, value, mask, ..] = self.0;
                let (value, mask) = (value as i64, mask as i64);
                Kind::BarrierValue { signal, value, mask, condition: self.word(8) }
            }
            (2, _) => Kind::Dispatch(self.launch()?),
            (kind @ (3 | 5), _) => {
                Kind::Barrier { all: kind == 3, signals: array::from_fn(|index| self.0[1 + index]) }
            }
            (kind, format) => {
                return Err(QueueError::Format.because(format!("type {kind}, format {format}")));
            }
        })
    }

    fn launch(&self) -> Result<Launch, Stop> {
        let launch = Launch {
            dimensions: self.half(1),
            workgroup: [2, 3, 4].map(|index| self.half(index)),
            grid: [3, 4, 5].map(|index| self.word(index)),
            private_segment_size: self.word(6),
            group_segment_size: self.word(7),
            kernel_object: self.0[4],
            kernarg_address: self.0[5],
        };
        let Launch { dimensions, workgroup, grid, .. } = launch;
        let unused_is_flat =
            || (usize::from(dimensions)..3).all(|axis| grid[axis] == 1 && workgroup[axis] == 1);
        let is_empty = grid.contains(&0) || workgroup.contains(&0);
        let error = if !(1..=3).contains(&dimensions) || !unused_is_flat() || is_empty {
            QueueError::Dimensions
        } else if workgroup.map(u64::from).iter().product::<u64>() > MAX_WORKGROUP {
            QueueError::WorkgroupSize
        } else if launch.group_segment_size > MAX_GROUP_SEGMENT {
            QueueError::GroupSegment
        } else if launch.kernel_object == 0 || !launch.kernel_object.is_multiple_of(64) {
            QueueError::Code
        } else if self.half(5) != 0 {
            QueueError::Format
        } else {
            return Ok(launch);
        };
        Err(error.because(format!("{:x?}", self.0)))
    }
}
