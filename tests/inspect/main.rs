//! The offline commands and `hipstate::inspect`, against LLVM's tools and on bad input.

mod command;
mod compat;
mod diff;
mod extract;
mod forge;
mod inputs;
mod layouts;
mod libraries;
mod limits;
mod occupancy;
mod properties;
mod readelf;
mod targets;
