//! The AMDGPU instruction set.
