//! Why bytes or a target ID could not be read, and where.

use std::fmt;

use super::text::Escaped;

/// Bytes, or the text of a target, that are not what their format says.
///
/// The message names the cause, the bad value and, for bytes, the offset.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FormatError(Box<Details>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Details {
    offset: Option<usize>,
    /// Where the fault is in the unpacked form of the compressed bytes at `offset`.
    unpacked_offset: Option<usize>,
    kind: ErrorKind,
}

pub(crate) type Result<T, E = FormatError> = std::result::Result<T, E>;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum ErrorKind {
    #[error("{what} is truncated: it needs {needed} bytes, and {available} are left")]
    Truncated { what: &'static str, needed: u64, available: usize },
    #[error("expected {expected}, found \"{}\"", found.escape_ascii())]
    Magic { expected: &'static str, found: Vec<u8> },
    #[error("{what} is {value}, past the limit of {limit}")]
    Limit { what: &'static str, value: u64, limit: u64 },
    #[error("{what} {value} is not supported")]
    Unsupported { what: &'static str, value: u64 },
    #[error("this is {0}, which is not supported")]
    NotRead(&'static str),
    #[error("{what} cannot be {value}")]
    Invalid { what: &'static str, value: u64 },
    #[error(
        "entry {id} claims {size} bytes at offset {start}, but only {available} bytes follow the bundle's start"
    )]
    EntryOutside { id: String, start: u64, size: u64, available: usize },
    #[error("{first} overlaps {second}")]
    Overlap { first: String, second: String },
    #[error("the {method} stream is corrupt: {cause}")]
    Compression { method: &'static str, cause: String },
    #[error("the stream does not unpack to the {claimed} bytes that its header claims")]
    UnpackedSize { claimed: usize },
    #[error("the unpacked bundle has the hash {actual:#018x}, but its header says {claimed:#018x}")]
    Hash { claimed: u64, actual: u64 },
    #[error("there is no memory for {0} unpacked bytes")]
    OutOfMemory(usize),
    #[error("bad {what}: {cause}")]
    Malformed { what: &'static str, cause: String },
    #[error("kernel {kernel}: {cause}")]
    Kernel { kernel: String, cause: Box<ErrorKind> },
    #[error("argument {index} ends at byte {end}, outside the kernarg segment of {size} bytes")]
    ArgumentOutside { index: usize, end: u64, size: u64 },
    #[error("\"{text}\" is not a target: {cause}; did you mean {nearest}?")]
    Target { text: String, cause: String, nearest: String },
    #[error("\"{text}\" stands for several targets; choose one of {choices}")]
    AmbiguousCard { text: String, choices: String },
    #[error(
        "\"{0}\" is neither a target nor a known card; give the target, such as gfx1100 or sm_90, \
         which `hipstate agents`, rocminfo or `nvidia-smi --query-gpu=compute_cap` tells"
    )]
    UnknownCard(String),
}

impl ErrorKind {
    pub(crate) fn at(self, offset: usize) -> FormatError {
        FormatError(Box::new(Details { offset: Some(offset), unpacked_offset: None, kind: self }))
    }

    pub fn in_text(self) -> FormatError {
        FormatError(Box::new(Details { offset: None, unpacked_offset: None, kind: self }))
    }

    pub(crate) fn magic(expected: &'static str, data: &[u8]) -> Self {
        Self::Magic { expected, found: data[..data.len().min(24)].to_vec() }
    }

    pub(crate) fn malformed(what: &'static str, cause: impl fmt::Display) -> Self {
        Self::Malformed { what, cause: cause.to_string() }
    }

    pub fn check_limit(what: &'static str, value: u64, limit: u64) -> Result<(), Self> {
        if value > limit { Err(Self::Limit { what, value, limit }) } else { Ok(()) }
    }
}

impl FormatError {
    /// Where the fault lies in the bytes that were given, or `None` for the text of a target.
    /// For a fault inside compressed bytes, this is where those start.
    pub fn offset(&self) -> Option<usize> {
        self.0.offset
    }

    /// The same error, for a caller in whose bytes the parsed ones start at `base`.
    #[doc(hidden)]
    pub fn rebase(mut self, base: usize) -> Self {
        self.0.offset = self.0.offset.map(|offset| offset.saturating_add(base));
        self
    }

    /// The same error, for a caller whose file only refers to the kpack archive at `path`.
    #[doc(hidden)]
    pub fn in_archive(self, path: &str) -> Self {
        ErrorKind::malformed("kpack archive", format!("{path}: {self}")).in_text()
    }

    /// The same error, for a caller who holds the compressed form of the parsed bytes.
    pub(crate) fn in_unpacked(mut self) -> Self {
        self.0.unpacked_offset = self.0.offset.replace(0);
        self
    }
}

impl fmt::Display for FormatError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.0.offset, self.0.unpacked_offset) {
            (Some(outer), Some(inner)) => {
                write!(f, "at offset {outer:#x} ({inner:#x} once unpacked): ")?
            }
            (Some(offset), None) => write!(f, "at offset {offset:#x}: ")?,
            (None, _) => {}
        }
        // Causes quote the input, which may be long and may hold anything.
        const SHOWN: usize = 2000;
        let cause = self.0.kind.to_string();
        let cut = if cause.len() > SHOWN { "..." } else { "" };
        write!(f, "{}{cut}", Escaped(&cause[..cause.floor_char_boundary(SHOWN)]))
    }
}

impl std::error::Error for FormatError {}
