//! What the driver saw, one JSON record to a line.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use serde::{Deserialize, Serialize};

use crate::Call;

/// One line of the log.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Record {
    /// A kernel is about to run. ROCr's own copies and fills are left out.
    Dispatch(Dispatch),
    /// A barrier packet has been passed.
    Barrier {
        /// The queue's number.
        queue: u32,
        /// The packet's header.
        header: Header,
    },
    /// ROCr was asked for memory.
    Request(Request),
    /// ROCr was asked to copy so many bytes, for which a card has DMA engines.
    Copy(u64),
    /// A queue was kept to some compute units.
    Mask {
        /// The queue's number.
        queue: u32,
        /// A bit for each.
        words: Vec<u32>,
    },
    /// A queue asked ROCr for this much scratch for each work-item.
    Scratch(u32),
    /// A queue stopped, for this reason.
    Fault(String),
    /// The process ended.
    Exit(Summary),
}

/// An allocation from one of ROCr's pools, or host memory that is locked to one.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Request {
    /// Where GPUs see it, unless it was refused.
    pub address: Option<u64>,
    /// Its bytes.
    pub size: u64,
    /// Where it is from.
    pub pool: Pool,
    /// `hsa_amd_memory_pool_flag_t`.
    pub flags: u32,
}

/// One of ROCr's pools.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Pool {
    /// Its CPU's or its GPU's place in the topology, where CPUs come first.
    pub node: u32,
    /// `hsa_amd_memory_pool_global_flag_t`.
    pub flags: u32,
}

/// An AQL packet's header.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Header {
    /// Whether the packet waits for those before it.
    pub barrier: bool,
    /// The fence before it.
    pub acquire: Scope,
    /// The fence after it.
    pub release: Scope,
}

/// Who sees the effect of a fence.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Scope {
    /// There is no fence.
    None,
    /// This GPU.
    Agent,
    /// The host and every GPU.
    System,
}

/// A kernel dispatch packet, and what it points to.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Dispatch {
    /// The GPU's place among the GPUs.
    pub gpu: usize,
    /// The queue's number.
    pub queue: u32,
    /// Whether that is the GPU's queue for cooperative launches.
    pub cooperative: bool,
    /// The kernel's symbol, without `.kd`.
    pub kernel: String,
    /// The packet's header.
    pub header: Header,
    /// The number of dimensions.
    pub dimensions: u16,
    /// The grid in work-items.
    pub grid: [u32; 3],
    /// A workgroup in work-items.
    pub workgroup: [u16; 3],
    /// Bytes of LDS.
    pub group_segment_size: u32,
    /// Bytes of scratch for each work-item.
    pub private_segment_size: u32,
    /// Where its arguments lie.
    pub kernarg_address: u64,
    /// As many kernarg bytes as the kernel's descriptor declares.
    pub kernargs: Vec<u8>,
    /// The offsets of the kernarg words that point into memory which this GPU can reach.
    pub pointers: BTreeMap<usize, Memory>,
}

/// A kind of memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Memory {
    /// On a GPU.
    Device,
    /// On the host, allocated by ROCr.
    Host,
    /// The program's own, locked. Without SVM it lies at another address than the host's.
    Locked,
}

/// What a process did in all, and what it still held when it ended.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Summary {
    /// Dispatch packets, without ROCr's own copies and fills.
    pub dispatches: u64,
    /// How often each call was made.
    pub calls: BTreeMap<Call, u64>,
    /// What was never given back.
    pub held: Held,
}

/// Resources of the driver.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Held {
    /// Bytes of each kind of memory.
    pub bytes: BTreeMap<Memory, u64>,
    /// Queues.
    pub queues: usize,
    /// Events, of which each signal that can be slept on has one.
    pub events: usize,
}

/// The records of one run, in order.
#[derive(Debug)]
pub struct Log(pub Vec<Record>);

impl Log {
    /// Reads a file given to [`Driver::log_to`](crate::Driver::log_to).
    pub fn read(file: &Path) -> Self {
        let text = fs::read_to_string(file).unwrap();
        Self(text.lines().map(|line| serde_json::from_str(line).expect(line)).collect())
    }

    /// The dispatches of kernels whose symbol contains `name`.
    pub fn dispatches_of(&self, name: &str) -> Vec<&Dispatch> {
        let dispatches = self.0.iter().filter_map(|record| match record {
            Record::Dispatch(dispatch) => Some(dispatch),
            _ => None,
        });
        dispatches.filter(|dispatch| dispatch.kernel.contains(name)).collect()
    }

    /// What ROCr was asked to allocate or lock.
    pub fn requests(&self) -> impl DoubleEndedIterator<Item = &Request> {
        self.0.iter().filter_map(|record| match record {
            Record::Request(request) => Some(request),
            _ => None,
        })
    }

    /// Why queues stopped.
    pub fn faults(&self) -> Vec<&str> {
        let faults = self.0.iter().filter_map(|record| match record {
            Record::Fault(reason) => Some(reason.as_str()),
            _ => None,
        });
        faults.collect()
    }

    /// The summary of the last process that used the driver and ended normally.
    #[track_caller]
    pub fn summary(&self) -> &Summary {
        let summary = self.0.iter().rev().find_map(|record| match record {
            Record::Exit(summary) => Some(summary),
            _ => None,
        });
        summary.expect("no process used the driver and ended normally")
    }
}
