//! What a test tells the preloaded driver, as JSON in one environment variable.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

/// The environment variable.
pub const VARIABLE: &str = "SIMULATED_KFD";

/// The first GPU's ID. Each further GPU has the next.
pub const FIRST_GPU_ID: u32 = 4242;

/// The whole machine.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// The GPUs, in the order of their nodes.
    pub gpus: Vec<Gpu>,
    /// The folder that stands in for KFD's topology in sysfs.
    pub topology: PathBuf,
    /// Whether KFD has event ages and reports queue errors as exceptions.
    pub recent_kernel: bool,
    /// Whether the host and other GPUs can map a GPU's memory.
    pub large_bar: bool,
    /// Whether GPUs can be given the host's pages at the host's addresses.
    pub svm: bool,
    /// Whether kernargs must have been allocated as executable.
    pub executable_kernargs: bool,
    /// Whether dispatches are only counted.
    pub count_only: bool,
    /// How long each dispatch waits before it runs.
    pub lag: Duration,
    /// What is to go wrong.
    pub failures: Vec<Failure>,
    /// Where the log is appended.
    pub log: Option<PathBuf>,
}

/// One GPU.
#[derive(Clone, Debug, Hash, Serialize, Deserialize)]
pub struct Gpu {
    /// Such as `gfx90a`.
    pub processor: String,
    /// Bytes of device memory.
    pub memory: u64,
    /// The NUMA node of the CPU that it hangs off.
    pub cpu: u64,
    /// Whether its link to that CPU carries atomic operations.
    pub has_atomics: bool,
}

impl Gpu {
    /// The bytes in a line of its L2.
    pub fn cache_line(&self) -> u64 {
        match <(_, _, _)>::from(self.version()) {
            (12.., ..) => 256,
            (10.., ..) | (9, 4.., _) => 128,
            _ => 64,
        }
    }

    /// Major version, minor version and stepping.
    pub fn version(&self) -> [u32; 3] {
        let digits = self.processor.strip_prefix("gfx");
        let packed = digits.and_then(|digits| u32::from_str_radix(digits, 16).ok());
        let packed = packed.unwrap_or_else(|| panic!("{:?} is no processor", self.processor));
        [(packed >> 12) * 10 + (packed >> 8 & 15), packed >> 4 & 15, packed & 15]
    }
}

/// Something that goes wrong on real machines.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Failure {
    /// There is no `/dev/kfd`.
    NoDevice,
    /// The user may not open `/dev/kfd`.
    NoPermission,
    /// Some calls of one kind fail for lack of memory.
    Refuse {
        /// The kind.
        call: Call,
        /// Which of them, counted from 0.
        which: std::ops::Range<u64>,
    },
    /// The queue rejects the first dispatch of a kernel whose name contains this.
    QueueError(String),
    /// The GPU hangs and is reset during a kernel whose name contains this.
    Reset(String),
}

/// A kind of call that can be refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Call {
    /// Allocating or locking memory.
    Allocate,
    /// Mapping memory for a GPU.
    Map,
    /// Creating a compute queue.
    CreateQueue,
    /// Creating the event behind a signal.
    CreateEvent,
}
