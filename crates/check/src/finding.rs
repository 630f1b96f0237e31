//! What the sanitizer reports, and how that reads.

use std::fmt;

use hipstate_format::{Escaped, demangle, sort};
use serde::{Deserialize, Serialize};

use crate::record::Source;

/// The most frames of a stack that are printed.
const SHOWN_FRAMES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Kind {
    OutOfBounds,
    UseAfterFree,
    InvalidAddress,
    UninitialisedRead,
    DataRace,
    StreamRace,
    LaneRace,
    NarrowScope,
    DivergentBarrier,
    InactiveShuffle,
    MissingWait,
    EndlessKernel,
    UnsafeAtomic,
    BadFree,
    BadCopy,
    RefusedLaunch,
}

impl Kind {
    /// In order, each with its name in suppressions, JSON and SARIF, and what it means.
    #[rustfmt::skip]
    pub const ALL: [(Self, &str, &str); 16] = [
        (Self::OutOfBounds, "out-of-bounds", "An access lies outside its allocation, LDS, stack or local variable"),
        (Self::UseAfterFree, "use-after-free", "An access lies in memory that was freed"),
        (Self::InvalidAddress, "invalid-address", "An access lies in no memory that the kernel may use"),
        (Self::UninitialisedRead, "uninitialised-read", "A value is used that nothing wrote"),
        (Self::DataRace, "data-race", "Two waves touch one byte, one writes, and nothing orders them"),
        (Self::StreamRace, "stream-race", "Work of two streams touches one byte, one writes, and nothing orders them"),
        (Self::LaneRace, "lane-race", "Lanes of one wave store different values in one place"),
        (Self::NarrowScope, "narrow-scope", "An atomic of workgroup scope meets another workgroup's write"),
        (Self::DivergentBarrier, "divergent-barrier", "Work-items go past a barrier that others wait at"),
        (Self::InactiveShuffle, "inactive-shuffle", "A value is used that was shuffled from an inactive lane"),
        (Self::MissingWait, "missing-wait", "A load's destination is used before the wait for it"),
        (Self::EndlessKernel, "endless-kernel", "A kernel can never end"),
        (Self::UnsafeAtomic, "unsafe-atomic", "The target drops this float atomic on fine-grained memory"),
        (Self::BadFree, "bad-free", "The host frees memory twice, or by an address inside it"),
        (Self::BadCopy, "bad-copy", "A copy or a fill reaches outside its allocation, or into a freed one"),
        (Self::RefusedLaunch, "refused-launch", "A launch was refused, and nothing fetched the error"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].1
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Finding {
    pub kind: Kind,
    /// Such as `data race in LDS`.
    pub title: String,
    /// Mangled. The host's mistakes have none.
    pub kernel: Option<String>,
    /// The first address, in words that relate it to its allocation.
    pub address: Option<String>,
    pub note: Option<String>,
    /// What went wrong: one action, or the two of a race.
    pub actions: Vec<Action>,
    /// The host's calls that led to it: launches, the allocation and the free.
    pub causes: Vec<Action>,
    /// What repeats the schedule, if that mattered.
    pub seed: Option<u32>,
    pub count: u64,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Action {
    /// Such as `read of 4 bytes` or `launched`.
    pub what: String,
    /// From the innermost frame, inlined ones included. It is not empty.
    pub stack: Vec<Frame>,
    /// The index of the innermost frame that the user wrote.
    pub own: usize,
    pub lane: Option<Lane>,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Frame {
    /// Mangled. For host code without symbols, its file.
    pub function: String,
    /// From the start of that function or file.
    pub offset: u64,
    pub source: Option<Source>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Lane {
    pub workgroup: [u32; 3],
    pub work_item: [u32; 3],
    pub wave: u32,
    pub lane: u32,
}

/// What makes two findings one. A loop that was unrolled has many instructions for one place.
pub type Key = (String, Option<String>, Vec<String>);

impl Finding {
    pub(crate) fn new(kind: Kind, title: impl Into<String>, actions: Vec<Action>) -> Self {
        let (kernel, address, note, causes, seed) = Default::default();
        Self { kind, title: title.into(), kernel, address, note, actions, causes, seed, count: 1 }
    }

    pub fn key(&self) -> Key {
        let mut places = Vec::from_iter(self.actions.iter().map(|it| it.place().to_string()));
        sort::by(&mut places, Ord::cmp);
        (self.title.clone(), self.kernel.clone(), places)
    }
}

impl Action {
    pub fn place(&self) -> &Frame {
        &self.stack[self.own]
    }
}

pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// Its lines, of which the last has no end.
impl fmt::Display for Finding {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{}", Escaped(&self.title))?;
        if let Some(kernel) = &self.kernel {
            write!(out, ", in kernel {}", Escaped(&demangle(kernel)))?;
        }
        write!(out, ", {}", counted(self.count, "time"))?;
        self.address.iter().try_for_each(|it| write!(out, "\n  first at {}", Escaped(it)))?;
        self.note.iter().try_for_each(|it| write!(out, "\n  {}", Escaped(it)))?;
        self.actions.iter().chain(&self.causes).try_for_each(|it| write!(out, "\n  {it}"))?;
        self.seed.iter().try_for_each(|seed| write!(out, "\n  --seed {seed} repeats this schedule"))
    }
}

impl fmt::Display for Action {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} at {}", Escaped(&self.what), self.place())?;
        if let Some(Lane { workgroup: [a, b, c], work_item: [x, y, z], wave, lane }) = self.lane {
            write!(out, "\n    by workgroup ({a}, {b}, {c}), work-item ({x}, {y}, {z})")?;
            write!(out, ": wave {wave}, lane {lane}")?;
        }
        let shown = if self.stack.len() == 1 { 0 } else { SHOWN_FRAMES.max(self.own + 1) };
        for (number, frame) in self.stack.iter().enumerate().take(shown) {
            write!(out, "\n    #{number} ")?;
            if frame.source.is_some() && !frame.function.is_empty() {
                write!(out, "{} ", Escaped(&demangle(&frame.function)))?;
            }
            write!(out, "{frame}")?;
        }
        Ok(())
    }
}

impl fmt::Display for Frame {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.source {
            Some(source) => write!(out, "{}:{}", Escaped(&source.file), source.line),
            None => write!(out, "{}+{:#x}", Escaped(&demangle(&self.function)), self.offset),
        }
    }
}

#[test]
fn kinds_are_listed_in_order() {
    assert!(Kind::ALL.iter().map(|it| it.0 as usize).eq(0..=Kind::RefusedLaunch as usize));
}
