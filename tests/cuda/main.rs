//! Discovery in libraries built by nvcc, and the CUDA agent on a fake driver. The tests on a real
//! GPU are in `gpu/`.

mod agent;
mod commands;
mod discovery;
mod fake;
mod libraries;
mod programs;
