//! AMD's kernel driver (KFD) and its GPUs, simulated inside the process that uses them.
//!
//! Preloaded, this library answers the system calls of AMD's own thunk, so no device is opened and
//! no privilege is needed. Tests reach it through the `test-driver` crate.
//!
//! What hardware reports, it reports in the same way: as a memory fault or a queue error. What
//! would silently corrupt a real GPU's work ends the process with a message.
//!
//! A program may use the GPU from a constructor, under the dynamic loader's lock. So nothing here
//! starts a Rust thread or touches a thread-local that has a destructor: both need that lock.

mod events;
mod gpu;
mod interpose;
mod ioctl;
mod kfd;
mod memory;
mod os;
mod queue;
mod sharing;
mod tool;
mod uapi;
