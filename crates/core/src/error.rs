//! What can go wrong at run time, and how it is said.

use std::fmt;
use std::panic::{self, AssertUnwindSafe};
use std::path::Path;
use std::sync::Arc;

use hipstate_format::{Escaped, FormatError, demangle};

/// The result of a call that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure. Its text names the cause and, where there is one, the remedy.
#[derive(Clone, thiserror::Error)]
#[error("{}", Escaped(&.0.message))]
pub struct Error(Arc<Details>);

struct Details {
    kind: ErrorKind,
    message: String,
    format: Option<FormatError>,
    rule: Option<Rule>,
}

/// What a program can tell errors apart by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An argument makes no sense, or does not match the kernel's layout.
    InvalidArgument,
    /// The grid, the workgroup or the shared memory is beyond the kernel's or the agent's limits.
    InvalidLaunch,
    /// An agent that was asked for does not exist here.
    NoAgent,
    /// No kernel, global or symbol has that name or address.
    NotFound,
    /// Several kernels or globals fit, and nothing tells them apart.
    Ambiguous,
    /// The code was not built for the agent's target.
    NoCodeForTarget,
    /// A bundle or a code object is corrupt, or the agent refuses it.
    InvalidCode,
    /// The file of a loaded library cannot be read.
    Unreadable,
    /// An allocation failed.
    OutOfMemory,
    /// A kernel touched memory that it may not.
    BadAddress,
    /// An `assert` in a kernel failed.
    Assertion,
    /// A kernel trapped, or held an instruction that the agent cannot execute.
    KernelFailed,
    /// The agent cannot do this.
    Unsupported,
    /// The process was forked after hipstate's first use.
    Forked,
    /// The vendor's runtime, the operating system or hipstate itself failed.
    Runtime,
    /// The call is not allowed at this point, such as a wait for a stream that is being captured.
    InvalidState,
}

/// The causes of [`ErrorKind::InvalidState`], each of which has a code in HIP.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Rule {
    IllegalState,
    CaptureUnsupported,
    CaptureInvalidated,
    CaptureMerge,
    CaptureUnmatched,
    CaptureUnjoined,
    CaptureImplicit,
    CaptureWrongThread,
    CapturedEvent,
    /// A handle for other processes was opened by its own, or names what is gone.
    OwnHandle,
    StaleHandle,
}

impl Rule {
    #[cold]
    pub fn broken(self, cause: &str) -> Error {
        let (kind, message) = (ErrorKind::InvalidState, cause.into());
        Error(Arc::new(Details { kind, message, format: None, rule: Some(self) }))
    }
}

/// Makes an [`Error`] of a kind and a format string.
#[doc(hidden)]
#[macro_export]
macro_rules! __error {
    ($kind:ident, $($message:tt)+) => {
        $crate::error::Error::new($crate::error::ErrorKind::$kind, format_args!($($message)+))
    };
}
pub use __error as error;

impl Error {
    /// The kind of failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// What the parser found, and at which offset, if corrupt code is the cause.
    pub fn format_error(&self) -> Option<&FormatError> {
        self.0.format.as_ref()
    }

    #[doc(hidden)]
    pub fn rule(&self) -> Option<Rule> {
        self.0.rule
    }

    /// Whether a running kernel caused it.
    #[doc(hidden)]
    pub fn is_fault(&self) -> bool {
        use ErrorKind::{Assertion, BadAddress, KernelFailed};
        matches!(self.kind(), BadAddress | Assertion | KernelFailed)
    }

    #[cold]
    #[doc(hidden)]
    pub fn new(kind: ErrorKind, message: fmt::Arguments<'_>) -> Self {
        Self(Arc::new(Details { kind, message: message.to_string(), format: None, rule: None }))
    }

    /// Says what was being done, or where.
    #[cold]
    pub(crate) fn context(self, context: impl fmt::Display) -> Self {
        let Details { kind, message, format, rule } = &*self.0;
        let message = format!("{context}: {message}");
        Self(Arc::new(Details { kind: *kind, message, format: format.clone(), rule: *rule }))
    }

    pub(crate) fn in_file(self, path: &Path) -> Self {
        self.context(path.display())
    }

    #[doc(hidden)]
    pub fn in_kernel(self, name: &str) -> Self {
        self.context(format_args!("kernel {}", demangle(name)))
    }
}

impl From<FormatError> for Error {
    #[cold]
    fn from(error: FormatError) -> Self {
        let message = error.to_string();
        Self(Arc::new(Details {
            kind: ErrorKind::InvalidCode,
            message,
            format: Some(error),
            rule: None,
        }))
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {self}", self.kind())
    }
}

/// Turns a panic, which would be a bug of ours, into an error that the host survives.
#[inline]
pub fn contain<T, E: From<Error>>(call: impl FnOnce() -> Result<T, E>) -> Result<T, E> {
    crate::tsan::unobserved(|| panic::catch_unwind(AssertUnwindSafe(call)))
        .unwrap_or_else(|_| Err(panicked().into()))
}

#[cold]
pub fn panicked() -> Error {
    error!(Runtime, "internal error; please report it")
}

/// Writes one line to standard error, whole, and does not mind if that is closed.
pub fn say(message: impl fmt::Display) {
    let line = format!("hipstate: {message}\n");
    // SAFETY: the bytes are the string's. `io::stderr` has a lock, which `fork` may leave held.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}
