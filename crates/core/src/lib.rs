//! The heart of hipstate: the [`ProgramState`], its agents, and the runtime that launches on them.
//!
//! The `hipstate` crate has all of this, with examples. Depend on this one to leave out inspection, or
//! kinds of agent: the features are `hsa`, `soft`, `cuda`, and `check` for the sanitizer and the profile.
//!
//! Imports run one way: `runtime` → `state` → `agent` → `process`. Those modules are open to
//! hipstate's own crates, and may change in any release.

#[doc(hidden)]
#[cfg_attr(
    not(any(feature = "cuda", feature = "hsa", feature = "soft")),
    expect(dead_code, reason = "there is no agent to allocate anything")
)]
pub mod agent;
mod environment;
#[doc(hidden)]
pub mod error;
#[doc(hidden)]
pub mod process;
#[doc(hidden)]
pub mod runtime;
#[doc(hidden)]
pub mod state;
#[doc(hidden)]
pub mod sync;
#[doc(hidden)]
pub mod tsan;

pub use agent::{Agent, AgentKind, DeviceAddress};
pub use error::{Error, ErrorKind, Result};
pub use hipstate_format::{Argument, ArgumentKind, FormatError, KernelDescriptor, Layout, Target};
pub use runtime::{Buffer, Download, Event, Graph, GraphExec, Grid, KernelArgument, Node, Stream};
pub use state::{Builder, CodeBlob, Executable, Global, Kernel, ProgramState};
