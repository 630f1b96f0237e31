//! The HSA agent on AMD's own ROCr, over the simulated kernel driver.

mod simulation;
