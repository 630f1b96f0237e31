//! The instruction set and the software agent, against LLVM's tools, the host and the manuals.

mod decoder;
mod device;
mod engines;
mod floats;
mod generator;
mod opcodes;
mod programs;
mod random;
mod table;
