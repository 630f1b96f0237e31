//! The host's instructions, and its floating-point environment.

pub(crate) mod assembler;
pub(crate) mod mxcsr;
pub(crate) mod opcodes;
#[cfg(test)]
mod tests;
