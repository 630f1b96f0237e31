//! Runs kernels. A [`Stream`] takes [commands](command), and keeps them in order on a command queue.
//! A [`Context`] holds what the threads of a HIP program share, and the rules that bind them.

mod advice;
mod argument;
mod array;
mod buffer;
mod busy;
mod command;
mod command_queue;
mod context;
mod device;
mod ending;
mod event;
mod fault;
mod graph;
mod grid;
mod ipc;
mod memory;
mod multi_grid;
mod null_order;
pub mod occupancy;
mod pool;
mod shared_event;
mod stream;
mod texture;
mod trace;
mod transfer;
mod value;
mod virtual_memory;

pub use advice::{Advice, Processor};
pub use argument::KernelArgument;
pub use array::{Array, ArrayShape, MAX_IMAGE_DEPTH, MAX_IMAGE_SIDE};
pub use buffer::{Buffer, Download};
pub use command_queue::Callee;
pub use context::{Context, Registration};
pub use device::Device;
pub use event::Event;
pub use graph::{
    Action, CaptureMode, Graph, GraphExec, Mismatch, Node, NodeKind, Operation, WeakGraph,
};
pub use grid::{Chevrons, Grid, Limit};
pub use memory::{Backing, Kind, Location};
pub use pool::Pool;
pub use processors::image::{ALIGNMENT as IMAGE_ALIGNMENT, Addressing, Filter, Format, Number};
pub use stream::Stream;
pub use texture::{Resource, ResourceView, Sampling, Texture};
pub use transfer::When;
pub use value::{Condition, Relation, ValueOperation};
pub use virtual_memory::Allocation;
