//! Lists the forwarding libraries that `hipstate-capi` has built, for the command to carry.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::PathBuf;
use std::{env, fs};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_CLI").is_none() {
        return Ok(());
    }
    let folder = PathBuf::from(env::var("DEP_HIPSTATE_CAPI_FOLDER")?);
    let (mut hash, mut entries) = (DefaultHasher::new(), String::new());
    for name in env::var("DEP_HIPSTATE_CAPI_LIBRARIES")?.split(' ') {
        let path = folder.join(name);
        fs::read(&path)?.hash(&mut hash);
        entries += &format!("({name:?}, include_bytes!({path:?})),\n");
    }
    let source = format!("(&[{entries}], {})", hash.finish());
    Ok(fs::write(PathBuf::from(env::var("OUT_DIR")?).join("forwarders.rs"), source)?)
}
