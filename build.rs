//! Builds `hipstate-capi` as a shared library, for the command to carry with its forwarders.
//! `cargo install` installs no library, and stable Cargo has no dependency on one, so this takes a
//! nested `cargo`.
//!
//! That `cargo` hears nothing of the outer one's `--offline`, `--config` or local registry, and may
//! need another lock file than the one that lies with the sources. So it gets a copy of the crate's
//! manifest, and stays offline: as a dependency of the command, the crate has had all that it needs
//! fetched.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

const SONAME: &str = "libhipstate.so.0";

/// What the library is made of. The build script of each says where it lies.
const CRATES: [&str; 8] =
    ["amdgcn", "check", "core", "executor", "format", "hsa-sys", "lock", "processors"];

/// The library runs kernels, so its profiles are not the command's.
const PROFILES: [&str; 10] = [
    "release.strip='debuginfo'",
    "release.package.hipstate-executor.codegen-units=1",
    "dev.debug='line-tables-only'",
    "dev.build-override.debug=false",
    "dev.package.hipstate-amdgcn.opt-level=3",
    "dev.package.hipstate-amdgcn.debug=false",
    "dev.package.hipstate-executor.opt-level=3",
    "dev.package.hipstate-executor.debug=false",
    "dev.package.hipstate-executor.debug-assertions=false",
    "dev.package.hipstate-executor.overflow-checks=false",
];

fn main() -> Result {
    watch(Path::new("build.rs"));
    if env::var_os("CARGO_FEATURE_CLI").is_none() {
        return Ok(());
    }
    let out = PathBuf::from(env::var("OUT_DIR")?);
    println!("cargo::rerun-if-env-changed=CLIPPY_ARGS");
    let mut libraries = Vec::new();
    // Linting runs nothing.
    if env::var_os("CLIPPY_ARGS").is_none() {
        fs::copy(build_library(&out)?, out.join(SONAME))?;
        libraries.push((SONAME.to_owned(), out.join(SONAME)));
        let folder = PathBuf::from(env::var("DEP_HIPSTATE_CAPI_FOLDER")?);
        let names = env::var("DEP_HIPSTATE_CAPI_LIBRARIES")?;
        libraries.extend(names.split(' ').map(|name| (name.into(), folder.join(name))));
    }
    let (mut key, mut entries) = (DefaultHasher::new(), String::new());
    for (name, path) in libraries {
        fs::read(&path)?.hash(&mut key);
        entries += &format!("({name:?}, include_bytes!({path:?})),\n");
    }
    let list = format!("const LIBRARIES: &[(&str, &[u8])] = &[{entries}];\n");
    let key = format!("const CONTENT_KEY: &str = \"{:016x}\";\n", key.finish());
    Ok(fs::write(out.join("libraries.rs"), list + &key)?)
}

fn build_library(out: &Path) -> Result<PathBuf> {
    let package = copy_package(out)?;
    let mut settings = PROFILES.map(|setting| format!("profile.{setting}")).to_vec();
    for name in CRATES {
        // A packaged manifest names no paths. In the workspace, the patch goes unused.
        let root = root_of(name)?;
        if !root.starts_with(env::var("CARGO_MANIFEST_DIR")?) {
            settings.push(format!("patch.crates-io.hipstate-{name}.path={}", quoted(&root)));
        }
    }
    let folder = env::var_os("HIPSTATE_CORE_TARGET_DIR").map_or(out.join("core"), PathBuf::from);
    let (program, profile, target) =
        (env::var("CARGO")?, env::var("PROFILE")?, env::var("TARGET")?);
    // Zstandard's C has been compiled for the command, unless it is the system's.
    if let Some(root) = env::var_os("DEP_ZSTD_ROOT") {
        let (key, root) = (format!("target.{target:?}.zstd"), quoted(root.as_ref()));
        settings.push(format!("{key}.rustc-link-lib=['static=zstd']"));
        settings.push(format!("{key}.rustc-link-search=[{root}]"));
    }
    let cargo = |verb| {
        let mut cargo = Command::new(&program);
        cargo
            .args([verb, "--offline", "--no-default-features", "--features=exports"])
            .args(["--target", &target, "--manifest-path"])
            .arg(package.join("Cargo.toml"))
            .args(settings.iter().map(|setting| format!("--config={setting}")))
            // Sharing the outer build's folder would wait for its lock for ever.
            .envs([("CARGO_TARGET_DIR", &folder), ("CARGO_BUILD_BUILD_DIR", &folder)]);
        cargo
    };

    // Without `--locked`, `cargo install` fetches newer versions in place of the locked ones.
    watch(Path::new("Cargo.lock"));
    fs::write(package.join("Cargo.lock"), fs::read("Cargo.lock")?)?;
    if !cargo("tree").output()?.status.success() {
        fs::remove_file(package.join("Cargo.lock"))?;
    }
    let mut build = cargo("rustc");
    build.arg("--crate-type=cdylib").args((profile == "release").then_some("--release"));
    if !build.status()?.success() {
        return Err(format!("{build:?} failed").into());
    }
    Ok(folder.join(&target).join(profile).join("libhipstate_capi.so"))
}

/// `hipstate-capi` as a workspace of its own, with links to its sources.
fn copy_package(out: &Path) -> Result<PathBuf> {
    let (root, package) = (root_of("capi")?, out.join("capi"));
    fs::create_dir_all(&package)?;
    for name in ["build", "src"] {
        let _ = fs::remove_file(package.join(name));
        symlink(root.join(name), package.join(name))?;
    }
    let sibling = quoted(root.parent().ok_or("the crate has no parent folder")?);
    let sibling = format!("path = {}/", &sibling[..sibling.len() - 1]);
    let manifest = fs::read_to_string(root.join("Cargo.toml"))?.replace("path = \"../", &sibling);
    fs::write(package.join("Cargo.toml"), manifest + "\n[workspace]\n")?;
    Ok(package)
}

/// Where one of our crates lies. A change in it runs this script again.
fn root_of(name: &str) -> Result<PathBuf> {
    let variable = format!("DEP_HIPSTATE_{}_ROOT", name.to_uppercase().replace('-', "_"));
    let root = PathBuf::from(env::var(variable)?);
    ["src", "Cargo.toml"].iter().for_each(|part| watch(&root.join(part)));
    Ok(root)
}

/// As a string of TOML.
fn quoted(path: &Path) -> String {
    format!("\"{}\"", path.to_string_lossy().replace('\\', r"\\").replace('"', "\\\""))
}

fn watch(path: &Path) {
    println!("cargo::rerun-if-changed={}", path.display());
}
