//! `hipstate disasm`, against LLVM's and NVIDIA's tools and on kernels whose shape is known.

mod command;
mod flow;
mod live;
mod nvidia;
mod objdump;
mod usage;
