//! Finds the machine's `libhiprtc`: of the caller's version if there is one, and else of the nearest.

use std::env;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use hipstate_core::error::{Result, error};
use hipstate_core::process;
use libloading::os::unix::{Library, RTLD_LAZY, RTLD_LOCAL};

use crate::hip::entry::Abi;

const PREFIX_VARIABLES: [&str; 4] = ["ROCM_PATH", "ROCM_HOME", "HIP_PATH", "CONDA_PREFIX"];

/// One serves the whole process, since its handles mean nothing to another.
pub(super) fn library(abi: Abi) -> Result<&'static Library> {
    static FOUND: OnceLock<Library> = OnceLock::new();
    if let Some(library) = FOUND.get() {
        return Ok(library);
    }
    let mut damage = String::new();
    // No lock is held while the loader is called.
    let found = candidates(abi).into_iter().find_map(|path| {
        // SAFETY: it is the library that the program means to call.
        let library = unsafe { Library::open(Some(&path), RTLD_LAZY | RTLD_LOCAL) };
        if let Some(cause) = library.as_ref().err().filter(|_| path.is_absolute()) {
            damage = format!(" that can be loaded ({cause})");
        }
        // SAFETY: the symbol is not used.
        library
            .ok()
            .filter(|it| unsafe { it.get::<usize>(b"hipstate_private_is_forwarder") }.is_err())
    });
    let found = found.ok_or_else(|| {
        error!(
            Unsupported,
            "compiling at run time needs AMD's hipRTC, and this machine has no libhiprtc{damage}. \
             Install it from ROCm or your distribution, or activate an environment with `conda \
             install -c conda-forge hip-runtime-amd`. ROCM_PATH names any other place"
        )
    })?;
    Ok(FOUND.get_or_init(|| found))
}

fn candidates(abi: Abi) -> Vec<PathBuf> {
    let is_rtc = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("libhiprtc") && !name.contains("builtins")
    };
    let versions = match abi {
        Abi::Hcc | Abi::V5 => [".5", ".6", ".7", ""],
        Abi::V6 => [".6", ".7", ".5", ""],
        Abi::V7 => [".7", ".6", ".5", ""],
    };
    let folders = folders();
    // Some builds of HIP 5, such as Debian's, have it only inside the runtime.
    let amds = folders.iter().filter(|it| abi == Abi::V5 && !it.join("libhipstate.so.0").exists());
    let runtime = amds.map(|folder| folder.join("libamdhip64.so.5")).find(|it| it.exists());
    let mut paths = process::loaded_paths();
    paths.retain(is_rtc);
    for version in versions {
        let name = format!("libhiprtc.so{version}");
        paths.push(name.as_str().into());
        paths.extend(folders.iter().map(|folder| folder.join(&name)).filter(|it| it.exists()));
    }
    paths.extend(runtime);
    paths
}

/// Where it may be, although the loader would not look there for us.
fn folders() -> Vec<PathBuf> {
    let mut folders = process::run_paths();
    folders.extend(
        PREFIX_VARIABLES.iter().filter_map(env::var_os).map(|it| Path::new(&it).join("lib")),
    );
    let programs = env::var_os("PATH").unwrap_or_default();
    folders.extend(env::split_paths(&programs).filter_map(|it| Some(it.parent()?.join("lib"))));
    folders.push("/opt/rocm/lib".into());
    folders.extend(process::loaded_paths().iter().filter_map(|it| it.parent().map(Path::to_owned)));
    folders.retain(|folder| folder.is_absolute());
    folders
}
