//! HIP's runtime API. `calls.tsv` says which function here stands behind each symbol of each ABI,
//! and `build/calls.rs` turns it into the table below and the libraries that jump through it.

mod array;
mod array_copy;
mod batch;
mod capture;
mod channel;
mod code;
mod configuration;
mod context;
mod copy;
mod debug;
mod device;
mod entry;
mod event;
mod execution_context;
mod fill;
mod function;
mod graph;
mod graph_exec;
mod graph_node;
mod half;
mod hcc;
mod ipc;
mod kernel_node;
mod launch;
mod launch_attribute;
mod library;
mod location;
mod lookup;
mod managed;
mod memory;
mod module;
mod multi_device;
mod node_parameters;
mod peer;
mod pointer;
mod pool;
mod properties;
mod reference;
mod registration;
mod resource;
mod rtc;
mod status;
mod stream;
mod symbol;
mod texture;
mod thread;
mod user_object;
mod value;
mod virtual_memory;
mod volume;

use self::entry::{Slot, slot};

include!(concat!(env!("OUT_DIR"), "/hip_tables.rs"));
