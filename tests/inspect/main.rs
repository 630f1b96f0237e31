//! The offline commands and `hipstate::inspect`, against LLVM's and NVIDIA's tools, and on bad input.

mod command;
mod compat;
mod cuobjdump;
mod diff;
mod embedded;
mod extract;
mod inputs;
mod instructions;
mod layouts;
mod libraries;
mod limits;
mod listing;
mod nvidia;
mod nvidia_limits;
mod occupancy;
mod properties;
mod readelf;
mod shipped;
mod targets;
