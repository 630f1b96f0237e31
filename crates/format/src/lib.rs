//! Bytes to borrowed views: target IDs, offload bundles, code objects, metadata, line tables,
//! and NVIDIA's counterparts of these.
//!
//! Nothing here does I/O, and every parser takes input that may be hostile: it costs no more
//! than the input's length warrants, or refuses with one of the [`limits`].

#![allow(missing_docs, reason = "most of what is public is so only for hipstate's own crates")]
#![forbid(unsafe_code)]

pub mod anatomy;
mod bundle;
pub mod cards;
mod code_object;
mod compressed;
mod container;
mod descriptor;
pub mod dynamic;
mod elf;
mod embedded;
mod entry;
mod error;
mod file;
mod fingerprint;
mod interface;
pub mod kpack;
mod layout;
pub mod limits;
mod lines;
mod locals;
mod matching;
mod metadata;
mod msgpack;
pub mod nvidia;
mod offload_binary;
mod processor;
mod reader;
pub mod sort;
mod sources;
mod symbol;
mod target;
mod text;

pub use bundle::{Bundle, bundles, entries};
pub use code_object::{CodeObject, Relocation, Segment};
pub use compressed::buffer;
pub use container::{Container, Packed};
pub use descriptor::KernelDescriptor;
pub use elf::elf_length;
pub use entry::{Content, Entry};
pub use error::ErrorKind;
pub use error::FormatError;
pub use file::{Gap, GpuCode, Split};
pub use fingerprint::{fingerprints, stable_name};
pub use interface::{Interface, defined_names, kernel_names};
pub use layout::{Argument, ArgumentKind, Layout};
pub use lines::{Frame, FrameRef, LineTables, function_at, source_line};
pub use locals::{Local, locals};
pub use matching::{Rejection, select};
pub use metadata::{KernelKind, KernelMetadata};
pub use sources::SourceChecksums;
pub use symbol::{Symbol, SymbolKind};
pub use target::{Gpu, Target};
pub use text::{Escaped, demangle};
