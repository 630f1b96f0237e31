//! What is loaded in this process: the objects, their files, their symbols, and its mappings.
//!
//! Nothing here calls `dlopen`, `dlsym` or `dladdr`, so all of it is safe under our locks.

mod access;
mod closing;
mod file;
mod fork;
mod loaded;
mod maps;
mod paths;
mod shared_file;

pub use access::{allows, is_mapped, read, still_allows};
pub(crate) use closing::on_close;
pub(crate) use file::{HostSymbol, ObjectFile};
pub use fork::{ParentOnly, check_not_forked, forked, is_forked, watch_for_fork};
pub(crate) use loaded::{Counters, LoadedObject};
pub use maps::Access;
pub use paths::{loaded_paths, path_at, run_paths};
pub(crate) use shared_file::{NAME_SIZE, SharedFile, is_running};
