//! Tells hipstate's build script where this crate lies, for its build of the shared library.

fn main() {
    println!("cargo::rerun-if-changed=build.rs");
    println!("cargo::metadata=root={}", std::env::var("CARGO_MANIFEST_DIR").unwrap());
}
