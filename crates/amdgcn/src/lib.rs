//! The AMDGPU instruction set: decoding, printing and control flow. It knows nothing of HIP or ELF.

#![forbid(unsafe_code)]

pub mod decode;
mod flow;
mod isa;
mod order;
mod print;
mod texts;

pub use decode::Instruction;
pub use flow::{Control, File, Function, Liveness, Registers, Step};
pub use isa::Isa;
pub use order::Order;
pub use print::{Dialect, Statement};
pub use processors::Family;
