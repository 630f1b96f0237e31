//! Builds the shared libraries, and lists them for the command to embed. `cargo install` installs
//! no library, and a package cannot depend on its own cdylib, so the core takes a nested `cargo`.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use crate::Result;
use crate::calls::{ABIS, Abi};

const CORE: &str = "libhipstate.so.0";
const AUDITOR: &str = "libhipstate-audit.so";
const EMPTY: &str = "libhipstate-empty.so";

pub(crate) fn build(out: &Path) -> Result {
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    let mut names = Vec::new();
    // Linting runs nothing.
    if env::var_os("CLIPPY_ARGS").is_none() {
        fs::copy(build_core(out)?, out.join(CORE))?;
        ABIS.iter().try_for_each(|abi| build_forwarder(abi, out))?;
        run(cc(out, AUDITOR).arg(source("audit.c")?).args(["-ffreestanding", "-Wl,-z,defs"]))?;
        run(cc(out, EMPTY).args(["-xc", "/dev/null"]))?;
        names.extend([CORE, AUDITOR, EMPTY]);
        names.extend(ABIS.iter().map(|abi| abi.soname));
    }
    let (mut key, mut entries) = (DefaultHasher::new(), String::new());
    for name in names {
        fs::read(out.join(name))?.hash(&mut key);
        entries +=
            &format!("({name:?}, include_bytes!(concat!(env!(\"OUT_DIR\"), \"/{name}\"))),\n");
    }
    let list = format!("const LIBRARIES: &[(&str, &[u8])] = &[{entries}];\n");
    let key = format!("const CONTENT_KEY: &str = \"{:016x}\";\n", key.finish());
    Ok(fs::write(out.join("libraries.rs"), list + &key)?)
}

fn build_core(out: &Path) -> Result<PathBuf> {
    for source in fs::read_dir("src")? {
        let source = source?.path();
        if !source.ends_with("bin") && !source.ends_with("inspect") {
            println!("cargo::rerun-if-changed={}", source.display());
        }
    }
    // A package from a registry has its siblings elsewhere.
    for source in ["Cargo.lock", "amdgcn/src", "sys/src"].map(Path::new) {
        if source.exists() {
            println!("cargo::rerun-if-changed={}", source.display());
        }
    }
    let folder = env::var_os("HIPSTATE_CORE_TARGET_DIR").map_or(out.join("core"), PathBuf::from);
    let (profile, target) = (env::var("PROFILE")?, env::var("TARGET")?);
    let mut cargo = Command::new(env::var("CARGO")?);
    cargo
        .args(["rustc", "--lib", "--crate-type=cdylib", "--no-default-features", "--features=capi"])
        .args((profile == "release").then_some("--release"))
        .args(["--target", &target, "--target-dir"])
        .arg(&folder)
        .args(["--", &format!("-Clink-arg=-Wl,-soname,{CORE},-z,nodelete")])
        .env_remove("CARGO_FEATURE_CLI")
        .env_remove("CARGO_FEATURE_DEFAULT")
        // Sharing the outer build's folder would wait for its lock for ever.
        .env("CARGO_BUILD_BUILD_DIR", &folder);
    run(&mut cargo)?;
    Ok(folder.join(target).join(profile).join("libhipstate.so"))
}

fn build_forwarder(abi: &Abi, out: &Path) -> Result {
    let name = abi.soname;
    fs::write(out.join(format!("{name}.s")), abi.assembly())?;
    let mut cc = cc(out, name);
    cc.args([&format!("{name}.s"), CORE]);
    // `DT_RPATH`, so that no `LD_LIBRARY_PATH` puts another release's core behind it.
    cc.arg("-Wl,-rpath,$ORIGIN,--disable-new-dtags,-z,relro,-z,now");
    if name == "libhip_hcc.so" {
        cc.arg(source("hcc.c")?).args(["-fexceptions", "-lc"]);
    }
    if let Some(script) = abi.version_script() {
        fs::write(out.join(format!("{name}.map")), script)?;
        cc.arg(format!("-Wl,--version-script,{name}.map"));
    }
    run(&mut cc)
}

fn source(name: &str) -> Result<PathBuf> {
    Ok(env::current_dir()?.join("build").join(name))
}

/// The start of a command that links a shared library with no libc.
fn cc(out: &Path, name: &str) -> Command {
    let mut cc = Command::new(env::var_os("RUSTC_LINKER").unwrap_or("cc".into()));
    cc.current_dir(out).args(["-shared", "-nostdlib", "-fPIC", "-O2", "-fno-stack-protector"]);
    cc.args(["-o", name, &format!("-Wl,-soname,{name}")]);
    cc
}

fn run(command: &mut Command) -> Result {
    let status = command.status().map_err(|cause| format!("cannot start {command:?}: {cause}"))?;
    if status.success() { Ok(()) } else { Err(format!("{command:?}: {status}").into()) }
}
