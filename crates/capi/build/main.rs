//! Generates what `calls.tsv` describes: for the `exports` feature the tables of functions, and for
//! `forwarders` the libraries that jump through them.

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
    println!("cargo::metadata=root={}", env::var("CARGO_MANIFEST_DIR")?);
    if env::var_os("CARGO_FEATURE_EXPORTS").is_some() {
        fs::write(out.join("hip_tables.rs"), calls::rust_tables())?;
        println!("cargo::rustc-cdylib-link-arg=-Wl,-soname,{SONAME},-z,nodelete");
    }
    if env::var_os("CARGO_FEATURE_FORWARDERS").is_some() {
        let names = [forwarders::build(&out, &stand_ins::families())?, stand_ins::build(&out)?];
        println!("cargo::metadata=libraries={}", names.concat().join(" "));
        println!("cargo::metadata=folder={}", out.display());
    }
    Ok(())
}
