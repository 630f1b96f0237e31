//! Compiler calls, cached by their arguments and the contents of their sources.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use crate::{cache, full_cache, is_full_tier, repository, run_within};

/// One compiler call that writes one file.
pub struct Build {
    compiler: OsString,
    arguments: Vec<OsString>,
    key: DefaultHasher,
}

/// Debian's `hipcc -O2 -std=c++17` for the given targets. A later `-O` wins.
pub fn hipcc(targets: &[&str]) -> Build {
    hip("hipcc", targets)
}

/// clang 22 over Debian's HIP headers, for targets and code object versions newer than hipcc's.
/// Its device library is in the full tier.
#[track_caller]
pub fn clang22(targets: &[&str]) -> Build {
    let mut libraries = OsString::from("--rocm-device-lib-path=");
    libraries.push(full_cache("rocm-device-libs/lib/amdgcn/bitcode"));
    newer_hip(targets).args([libraries])
}

/// The same for the quick tier. Kernels have builtins, `threadIdx`, `blockIdx` and `blockDim`.
pub fn clang22_without_library(targets: &[&str]) -> Build {
    newer_hip(targets).args(["-nogpulib", "-DNO_DEVICE_LIBRARY"])
}

fn newer_hip(targets: &[&str]) -> Build {
    hip("clang++-22", targets)
        .args(["--rocm-path=/usr", "--hip-version=5.2.21153", "-lamdhip64", "-Qunused-arguments"])
        .args(["-include"])
        .input(repository("tests/programs/clang22_shim.h"))
}

/// The host's C compiler.
pub fn cc() -> Build {
    Build::new("cc").args(["-O2", "-Wall"])
}

fn hip(compiler: &str, targets: &[&str]) -> Build {
    Build::new(compiler)
        .args(["-O2", "-std=c++17", "-I"])
        .args([repository("tests/programs")])
        .depends_on(repository("tests/programs/check.h"))
        .args(targets.iter().map(|target| format!("--offload-arch={target}")))
}

impl Build {
    /// A call of any compiler that takes `-o FILE`.
    pub fn new(compiler: impl AsRef<OsStr>) -> Self {
        let mut key = DefaultHasher::new();
        compiler.as_ref().hash(&mut key);
        Self { compiler: compiler.as_ref().into(), arguments: Vec::new(), key }
    }

    /// Adds arguments.
    pub fn args(mut self, arguments: impl IntoIterator<Item: AsRef<OsStr>>) -> Self {
        for argument in arguments {
            // Where the checkout lies changes only debug information, which leads to the sources.
            let path = Path::new(&argument);
            if path.as_os_str().as_encoded_bytes().starts_with(b"-g") {
                repository("").hash(&mut self.key);
            }
            path.strip_prefix(repository("")).unwrap_or(path).hash(&mut self.key);
            self.arguments.push(argument.as_ref().into());
        }
        self
    }

    /// Adds a file to compile or link. A relative path starts at the repository's root.
    pub fn input(self, path: impl AsRef<Path>) -> Self {
        let path = repository(path);
        self.depends_on(&path).args([path])
    }

    /// Builds again whenever this file changes.
    pub fn depends_on(mut self, path: impl AsRef<Path>) -> Self {
        let path = repository(path);
        fs::read(&path).unwrap_or_else(|error| panic!("{path:?}: {error}")).hash(&mut self.key);
        self
    }

    /// Returns the output, called `name`, and builds it first if the cache lacks it.
    #[track_caller]
    pub fn output(self, name: &str) -> PathBuf {
        // The full tier may use the quick tier's builds, and adds none to them.
        let entry = format!("builds/{:016x}", self.key.finish());
        let is_apart = is_full_tier() && !cache(&entry).join(name).exists();
        let folder = if is_apart { full_cache(entry) } else { cache(entry) };
        fs::create_dir_all(&folder).unwrap();
        let lock = File::create(folder.join("lock")).unwrap();
        lock.lock().unwrap();
        let output = folder.join(name);
        if !output.exists() {
            let unfinished = folder.join("unfinished");
            let mut command = Command::new(&self.compiler);
            command.args(&self.arguments).arg("-o").arg(&unfinished).current_dir(&folder);
            run_within(&mut command, Duration::from_secs(3600)).succeeded();
            fs::rename(unfinished, &output).unwrap();
        }
        output
    }
}
