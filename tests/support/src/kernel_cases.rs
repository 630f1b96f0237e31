//! The cases, and the programs that hold them.

use std::path::PathBuf;

use crate::{Build, cc, hipcc};

pub const TARGETS: [&str; 2] = ["gfx90a", "gfx1030"];
pub const KERNELS: [&str; 8] =
    ["saxpy", "matmul", "reduce", "stencil", "hash", "nbody", "mandelbrot", "histogram"];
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
    let flags = ["-O3", "-march=native", "-fopenmp-simd", "-fno-math-errno", "-fPIC", "-shared"];
    let native = cc().args(flags).input("benches/kernels/bench_native.c");
    let native = native.depends_on("benches/kernels/native.h").output("libnative.so");
    let libraries = crate::rocsparse_flags().into_iter().chain(["-lrocrand".into()]);
    let libraries = libraries.filter(|_| source.ends_with("libraries"));
    let build = compiler.input(format!("benches/{source}.hip"));
    let build = build.depends_on("benches/kernels/race.h").args(libraries);
    build.args([format!("-Wl,{}", native.display())]).output("cases")
}
