//! Checked results from a real NVIDIA GPU, with the nvcc that is on `PATH`: `scripts/test --gpu`.

#[path = "../libraries.rs"]
mod libraries;
mod on_gpu;
#[path = "../programs.rs"]
mod programs;
