//! Generates what `calls.tsv` describes: for the `capi` feature, the core's tables of functions;
//! for `cli`, the shared libraries that the command carries.

mod calls;
mod libraries;
mod nested;

use std::env;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

fn main() -> Result {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    println!("cargo::rerun-if-changed=build");
    if env::var_os("CARGO_FEATURE_CAPI").is_some() {
        fs::write(out.join("hip_tables.rs"), calls::rust_tables())?;
    }
    if env::var_os("CARGO_FEATURE_CLI").is_some() {
        libraries::build(&out)?;
    }
    Ok(())
}

fn run(command: &mut Command) -> Result {
    let status = command.status().map_err(|cause| format!("cannot start {command:?}: {cause}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?}: {status}").into()) }
}
