//! The program state of a HIP runtime: it finds the GPU code in this process, loads it for each
//! [`Agent`], and maps host functions and names to [`Kernel`]s. Start at [`ProgramState`].
//! [`inspect`] reads files offline.
//!
//! ```
//! use hipstate::{Buffer, Grid, ProgramState, Stream};
//!
//! // The software agent needs no GPU.
//! let state = ProgramState::builder().agents("soft:gfx906").build()?;
//! let agent = &state.agents()?[0];
//!
//! // Its `add_bias` kernel adds the library's host variable `bias`, which is 7, to each element.
//! let library = unsafe { libloading::Library::new("fixtures/libkernel_v3.so")? };
//! let kernel = state.kernel_by_name("add_bias", agent)?;
//!
//! let (values, stream) = (Buffer::from_slice(agent, &[1, 2, 3])?, Stream::new(agent)?);
//! unsafe { stream.launch(&kernel, Grid::covering(3, 3), &[&values])? };
//! assert_eq!(values.to_vec()?, [8, 9, 10]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod inspect;

pub use hipstate_core::{
    Agent, AgentKind, Buffer, Builder, CodeBlob, DeviceAddress, Download, Error, ErrorKind, Event,
    Executable, Global, Graph, GraphExec, Grid, Kernel, KernelArgument, Node, ProgramState, Result,
    Stream,
};
pub use hipstate_format::{Argument, ArgumentKind, FormatError, KernelDescriptor, Layout, Target};

#[cfg(doctest)]
#[doc = include_str!("../docs/rust-api.md")]
struct Manual;
