//! What is loaded in this process: the objects, their files, and their symbols.
//!
//! Nothing here calls `dlopen`, `dlsym` or `dladdr`, so all of it is safe under our locks.

mod file;
mod fork;
mod loaded;
mod maps;

pub(crate) use file::{HostSymbol, ObjectFile};
pub(crate) use fork::{check_not_forked, is_forked, watch_for_fork};
pub(crate) use loaded::{Counters, LoadedObject};
pub(crate) use maps::readable_from;
