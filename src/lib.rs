//! The program state of a HIP runtime.
