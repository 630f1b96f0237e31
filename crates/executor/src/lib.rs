//! Executes AMDGPU code on the CPU.
//!
//! The crate knows nothing of HIP or ELF and starts no threads. A caller lays a code object out in
//! memory, describes that memory through [`Machine`], makes a [`Job`] of each [`Dispatch`], and
//! calls [`Job::run`] on as many threads as it likes.
//!
//! The modules are floors. Each imports only from those below it, which `tests/floors.rs` checks.
//!
//! | Floor | Holds |
//! | --- | --- |
//! | `run` | Jobs, the turns of waves, and the blocks of an image |
//! | `compile` | A block that runs often, as the host's instructions |
//! | `lower` | Instructions to blocks of operations |
//! | `meaning` | What each operation does |
//! | `op` | What an operation is, and what it sees as it runs |
//! | `ir` | What some operations compute for a wave, as a graph |
//! | `x86` | The host's instructions |
//! | `state` | Registers and memory |
//! | `value` | Numbers and lanes |
//! | `machine`, `event`, `fault` | What the caller gives and is told |

mod compile;
mod event;
mod fault;
mod ir;
mod lower;
mod machine;
mod meaning;
mod op;
mod run;
mod state;
mod value;
mod x86;

pub use event::{Access, Event, Interest, Run, WaveState};
pub use fault::{Fault, FaultKind, Space};
pub use lower::is_executable;
pub use machine::{Dispatch, Machine, PRIVATE_APERTURE, Region, SHARED_APERTURE};
pub use run::{Code, Job, Schedule, Workspace};
pub use value::simd::Simd;
