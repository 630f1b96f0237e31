//! HIP's runtime API. `calls.tsv` says which function here stands behind each symbol of each ABI,
//! and `build.rs` turns it into the tables below and the libraries that jump through them.

mod channel;
mod code;
mod context;
mod copy;
mod device;
mod entry;
mod event;
mod fill;
mod function;
mod half;
mod hcc;
mod launch;
mod lookup;
mod memory;
mod module;
mod peer;
mod pointer;
mod pool;
mod properties;
mod registration;
mod rtc;
mod status;
mod stream;
mod symbol;
mod thread;
mod volume;

use self::entry::{Slot, slot};

include!(concat!(env!("OUT_DIR"), "/hip_tables.rs"));
