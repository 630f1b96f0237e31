//! The program state of a HIP runtime.

// What only the C entry points use is dead without them.
#![cfg_attr(not(feature = "capi"), allow(dead_code))]

mod agent;
#[cfg(feature = "capi")]
mod capi;
mod check;
mod error;
#[allow(dead_code, unused_imports)]
mod format;
pub mod inspect;
mod process;
mod runtime;
mod state;
mod sync;

pub use agent::{Agent, AgentKind, DeviceAddress};
pub use error::{Error, ErrorKind, Result};
pub use format::{Argument, ArgumentKind, FormatError, KernelDescriptor, Layout, Target};
pub use runtime::{Buffer, Grid, KernelArgument, Stream};
pub use state::{Builder, CodeBlob, Executable, Global, Kernel, ProgramState};
