//! The host's side of a program: its stacks, its threads, and the calls that it gets wrong.

mod mistakes;
mod objects;
mod stack;
mod threads;

pub(crate) use self::mistakes::RefusedLaunches;
pub use self::objects::is_in_executable;
pub(crate) use self::objects::loaded_objects;
pub(crate) use self::stack::{HostStack, Symbols};
pub(crate) use self::threads::{are_all_blocked, is_shared, thread_id};
