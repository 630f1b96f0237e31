//! Programs that are built against an installed copy of hipstate.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use crate::{Build, full_cache, repository, run};

/// The folder that `hipstate install` has filled for this build.
pub static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let prefix = crate::hipstate().with_file_name("prefix");
    run(Command::new(crate::hipstate()).args(["install", "--prefix"]).arg(&prefix)).succeeded();
    prefix
});

/// A program of HIP 7's headers, which come with Triton's wheel in the full tier.
#[track_caller]
pub fn hip7_client(target: &str, source: &str) -> PathBuf {
    let headers = "stacks/triton/lib/python3.12/site-packages/triton/backends/amd/include";
    let flag = |name: &str, path: &Path| format!("{name}{}", path.display());
    let object = Build::new("clang++-22")
        .args(["-xhip", "-c", "-O2", "-nogpuinc", &format!("--offload-arch={target}")])
        .args(["-include", "__clang_hip_runtime_wrapper.h"])
        .args(["-isystem/usr/lib/llvm-22/lib/clang/22/include/cuda_wrappers"])
        .args([flag("-I", &full_cache(headers)), flag("-I", &repository("tests/programs"))])
        .args([flag("--hip-device-lib-path=", &full_cache("rocm-device-libs/lib/amdgcn/bitcode"))])
        .input(source)
        .output("client.o");
    let library = PREFIX.join("lib/hipstate/libamdhip64.so.7");
    Build::new("c++").input(object).input(library).output("client")
}
