//! Generates what `calls.tsv` describes: the table of functions, and the libraries that jump through
//! it.

mod calls;
mod forwarders;
mod stand_ins;

use std::path::PathBuf;
use std::{env, fs};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const SONAME: &str = "libhipstate.so.0";

fn main() -> Result {
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or("OUT_DIR is not set")?);
    println!("cargo::rerun-if-changed=build");
    fs::write(out.join("hip_tables.rs"), calls::rust_tables())?;
    println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{SONAME},-z,nodelete");
    let names = [forwarders::build(&out, &stand_ins::families())?, stand_ins::build(&out)?];
    println!("cargo::metadata=libraries={}", names.concat().join(" "));
    println!("cargo::metadata=folder={}", out.display());
    Ok(())
}
