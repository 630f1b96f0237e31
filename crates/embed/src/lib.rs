//! Includes a dependency's shared library in a program.
//!
//! Cargo builds every crate type of a dependency, so a `cdylib` lies beside the `rlib` before the
//! program is compiled. Stable Cargo does not say where, its name may have a hash, and a build script
//! runs too early. But the compiler is told of the `rlib`, and a macro runs in the compiler.

#![forbid(unsafe_code)]

use std::hash::{DefaultHasher, Hasher};
use std::{env, fs};

use proc_macro::TokenStream;

/// Takes a dependency's crate name, and gives `(&[u8], u64)`: its shared library, and a hash of that.
/// The bytes are empty where no program is made, as under `cargo check` or in an editor.
#[proc_macro]
pub fn shared_library(name: TokenStream) -> TokenStream {
    let expansion = expand(&name.to_string());
    let source = expansion.unwrap_or_else(|cause| format!("compile_error!({cause:?})"));
    source.parse().expect("it is an expression")
}

fn expand(name: &str) -> Result<String, String> {
    let arguments = compiler_arguments();
    let prefix = format!("{name}=");
    let given = arguments.iter().find_map(|it| it.strip_prefix(&prefix)?.strip_suffix(".rlib"));
    let Some(stem) = given else {
        let links = arguments.iter().any(|it| it.starts_with("--emit=") && it.contains("link"));
        return if links { Err(format!("{name} is no dependency")) } else { Ok("(&[], 0)".into()) };
    };
    let (path, mut hasher) = (format!("{stem}.so"), DefaultHasher::new());
    hasher.write(&fs::read(&path).map_err(|cause| format!("cannot read {path}: {cause}"))?);
    Ok(format!("(include_bytes!({path:?}), {})", hasher.finish()))
}

/// Cargo passes a command line that is too long in a file, with one argument on each line.
fn compiler_arguments() -> Vec<String> {
    let expand = |argument: String| match argument.strip_prefix('@').map(fs::read_to_string) {
        Some(Ok(text)) => text.lines().map(String::from).collect(),
        _ => vec![argument],
    };
    env::args_os().flat_map(|it| expand(it.to_string_lossy().into())).collect()
}
