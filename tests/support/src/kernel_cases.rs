//! The cases, and the programs that hold them.

use std::path::PathBuf;

use crate::{Build, cc, full_cache, hipcc, repository};

pub const TARGETS: [&str; 2] = ["gfx90a", "gfx1030"];
pub const KERNELS: [&str; 11] = [
    "saxpy",
    "matmul",
    "reduce",
    "stencil",
    "hash",
    "nbody",
    "mandelbrot",
    "attention",
    "q4_matvec",
    "scan",
    "histogram",
];
pub const LIBRARIES: [&str; 3] = ["rocrand", "rocprim", "rocsparse"];

pub fn chosen(names: &[&'static str], among: &[&[&str]]) -> Vec<&'static str> {
    let given = |name: &&str| std::env::args().any(|argument| argument == *name);
    let any = among.concat().iter().any(given);
    names.iter().copied().filter(|name| !any || given(name)).collect()
}

/// Builds `benches/SOURCE.hip`.
pub fn built(source: &str) -> PathBuf {
    built_by(hipcc(&TARGETS), source)
}

pub fn built_by(compiler: Build, source: &str) -> PathBuf {
    let libraries = crate::rocsparse_flags().into_iter().chain(["-lrocrand".into()]);
    let libraries = libraries.filter(|_| source.ends_with("libraries"));
    with_twins(compiler.input(format!("benches/{source}.hip")).args(libraries))
}

/// The program that runs the kernels' OpenCL forms on PoCL.
pub fn built_for_pocl() -> PathBuf {
    let pocl = full_cache("pocl").display().to_string();
    let build = Build::new("c++").args(["-O2", "-std=c++17", "-D__HIP_PLATFORM_AMD__", "-I"]);
    let build = build.args([repository("tests/programs")]).depends_on("tests/programs/check.h");
    let flags = [
        format!("-idirafter{pocl}/include"),
        format!("-L{pocl}/lib"),
        format!("-Wl,-rpath,{pocl}/lib"),
    ];
    with_twins(build.input("benches/kernels/opencl.cpp").args(flags).args(["-lOpenCL"]))
}

fn with_twins(build: Build) -> PathBuf {
    let flags = ["-O3", "-march=native", "-fopenmp-simd", "-fno-math-errno", "-fPIC", "-shared"];
    let native = cc().args(flags).input("benches/kernels/bench_native.c");
    let native =
        native.depends_on("benches/kernels/native.h").depends_on("benches/kernels/shapes.h");
    let native = native.args(["-lm"]).output("libnative.so");
    let build = build.depends_on("benches/kernels/race.h").depends_on("benches/kernels/cases.h");
    build.args([format!("-Wl,{}", native.display())]).output("cases")
}
