//! What checked processes tell the command that started them, in one file. Each value is in
//! postcard's format, framed by COBS, and so ends at a zero byte.

use std::fmt;
use std::fs::File;
use std::io::{self, BufRead, BufReader};
use std::mem::MaybeUninit;

use executor::Schedule;
use hipstate_format::{Escaped, demangle};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::coverage::Coverage;
use crate::filter::Filter;
use crate::finding::{Finding, Key};

/// Holds the command's process id, a colon, and the file's path.
pub const VARIABLE: &str = "HIPSTATE_JOURNAL";

/// What a process queues for the command if it cannot use the file. That takes no descriptor and no
/// disk, and this signal alone may cross from one user to another.
pub const ALARM: i32 = libc::SIGCONT;

/// The file starts with this, and each process appends [`Record`]s.
#[derive(Serialize, Deserialize)]
pub struct Header {
    pub settings: Settings,
    pub filter: Filter,
    /// The command's [`standard_error`]. A process that has another prints its own findings there.
    pub standard_error: Option<(u64, u64)>,
    /// What [`VARIABLE`] held for the command itself, if it runs inside another.
    pub outer: Vec<u8>,
}

impl Header {
    pub fn encoded(&self) -> Vec<u8> {
        postcard::to_stdvec_cobs(self).expect("a header is plain data")
    }
}

impl Record {
    pub(crate) fn encoded(&self) -> Vec<u8> {
        postcard::to_stdvec_cobs(self).expect("a record is plain data")
    }
}

/// Reads the file, from its first record on.
pub struct Reader(BufReader<File>);

impl Reader {
    pub fn open(file: File) -> io::Result<(Header, Self)> {
        let mut reader = Self(BufReader::new(file));
        Ok((reader.value()?, reader))
    }

    /// `None` at the end.
    pub fn record(&mut self) -> io::Result<Option<Record>> {
        if self.0.fill_buf()?.is_empty() { Ok(None) } else { self.value().map(Some) }
    }

    fn value<T: DeserializeOwned>(&mut self) -> io::Result<T> {
        let mut frame = Vec::new();
        self.0.read_until(0, &mut frame)?;
        if frame.last() != Some(&0) {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        postcard::from_bytes_cobs(&mut frame).map_err(io::Error::other)
    }
}

/// The device and the inode of this process's standard error.
pub fn standard_error() -> Option<(u64, u64)> {
    let mut status = MaybeUninit::uninit();
    // SAFETY: the struct is read only if the call has filled it.
    let status =
        unsafe { (libc::fstat(2, status.as_mut_ptr()) == 0).then(|| status.assume_init()) };
    status.map(|it| (it.st_dev, it.st_ino))
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    pub sanitize: bool,
    pub advise: bool,
    /// Whether the software agent counts instructions and bytes.
    pub count: bool,
    /// Whether kernels, copies and loads are timed.
    pub time: bool,
    /// Whether it counts how often each source line runs.
    pub cover: bool,
    /// Chooses the order of waves. Without one, the sanitizer chooses.
    pub seed: Option<u32>,
}

impl Settings {
    pub fn with(self, other: Self) -> Self {
        Self {
            sanitize: self.sanitize || other.sanitize,
            advise: self.advise || other.advise,
            count: self.count || other.count,
            time: self.time || other.time,
            cover: self.cover || other.cover,
            seed: self.seed.or(other.seed),
        }
    }

    /// Whether waves must tell which instructions they run.
    pub fn counts_instructions(self) -> bool {
        self.count || self.cover
    }
}

/// The seed of a kernel that can synchronise, unless the user gives one.
pub const DEFAULT_SEED: u32 = 0;
pub const IN_ORDER_SEED: u32 = 1;

pub(crate) fn schedule(seed: u32) -> Schedule {
    match seed {
        DEFAULT_SEED => Schedule::Staggered,
        IN_ORDER_SEED => Schedule::InOrder,
        2 => Schedule::Reversed,
        _ => Schedule::Interleaved { seed: (seed - 3).into() },
    }
}

#[derive(Serialize, Deserialize)]
pub enum Record {
    /// The process has started its agents.
    Started {
        is_all_software: bool,
    },
    /// The process has sanitized a kernel.
    Sanitized,
    Finding(Finding),
    Suppressed(Key),
    /// A race, unless both its accesses are atomic.
    Undecided(Finding),
    /// A refused launch, or a race in a kernel that is still running. It counts unless it is withdrawn:
    /// because the error was fetched, later accesses showed the race to be benign, or the kernel ended
    /// and gave its findings with their counts.
    Provisional(ProvisionalId, Finding),
    Withdrawn(ProvisionalId),
    Allocated {
        process: u32,
        address: u64,
        size: u64,
    },
    Freed {
        process: u32,
        address: u64,
    },
    Span(Span),
    /// How many instructions waves ran for one place.
    Hot {
        place: Place,
        instructions: u64,
    },
    /// How often waves ran each line of a code object, and each function from its first line.
    Covered(Coverage),
    /// Files of the process, which may hold code for these targets that it never loaded.
    Files {
        paths: Vec<Vec<u8>>,
        targets: Vec<String>,
    },
    /// What launches of a kernel, by its mangled name, have shown so far.
    Fences {
        kernel: String,
        fences: Vec<(Place, Evidence)>,
    },
}

/// Tells provisional findings apart, also those from before and after an `exec`.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ProvisionalId {
    pub time: u64,
    pub process: u32,
    pub number: u64,
}

/// An instruction, and the line that the user wrote for it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Place {
    pub source: Option<Source>,
    /// The mangled name of the kernel or function that it lies in.
    pub function: String,
    /// From that function's start, and from the code object's.
    pub offset: u32,
    pub address: u32,
}

impl fmt::Display for Place {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Some(source) => write!(formatter, "{}:{}", Escaped(&source.file), source.line),
            None => write!(formatter, "{}+{:#x}", Escaped(&demangle(&self.function)), self.offset),
        }
    }
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Source {
    pub file: String,
    pub line: u32,
    pub column: u32,
}

/// What is known of a fence. Traffic is an access to a word that is written, and that several
/// workgroups touch.
#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence(pub u8);

impl Evidence {
    pub const REACHED: u8 = 1;
    pub const NEEDED: u8 = 2;
    pub const TRAFFIC_BEFORE: u8 = 4;
    pub const TRAFFIC_AFTER: u8 = 8;
    /// Memory was touched between it and the last barrier or fence, or there was none.
    pub const ACCESS_BEFORE: u8 = 16;
    pub const ACCESS_AFTER: u8 = 32;
}

#[derive(Serialize, Deserialize)]
pub struct Span {
    pub work: Work,
    pub process: u32,
    /// Spans of one track do not overlap.
    pub track: Track,
    /// Nanoseconds on `CLOCK_MONOTONIC`.
    pub start: u64,
    pub duration: u64,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Track {
    Queue(u32),
    Thread(u32),
}

#[derive(Serialize, Deserialize)]
pub enum Work {
    Kernel(Launch),
    Copy { direction: String, bytes: u64 },
    Load { file: String, bytes: u64 },
}

#[derive(Serialize, Deserialize)]
pub struct Launch {
    pub name: String,
    /// Such as `soft:gfx90a`.
    pub agent: String,
    /// Both in work-items.
    pub grid: [u32; 3],
    pub workgroup: [u16; 3],
    pub counts: Option<Counts>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub struct Counts {
    /// Each counts once for a wave.
    pub instructions: u64,
    pub vector_instructions: u64,
    /// Summed over the vector instructions.
    pub active_lanes: u64,
    pub lanes: u64,
    /// Read, and written.
    pub global_bytes: [u64; 2],
    pub lds_bytes: [u64; 2],
    pub private_bytes: [u64; 2],
}

impl Counts {
    pub fn add(&mut self, other: &Self) {
        self.instructions += other.instructions;
        self.vector_instructions += other.vector_instructions;
        self.active_lanes += other.active_lanes;
        self.lanes += other.lanes;
        for side in 0..2 {
            self.global_bytes[side] += other.global_bytes[side];
            self.lds_bytes[side] += other.lds_bytes[side];
            self.private_bytes[side] += other.private_bytes[side];
        }
    }
}
