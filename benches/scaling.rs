//! What ten times the streams, allocations, variables, bundles and nodes cost the runtime, in CPU time.
//!
//! `cargo bench --bench scaling`. `HIPSTATE_BIN` names another build of the command to measure.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use test_support::{Build, cc, hipcc, run};

const CASES: [(&str, usize); 9] = [
    ("registrations", 500),
    ("waits", 1000),
    ("alternating", 1000),
    ("meminfo", 3000),
    ("globals", 5000),
    ("imports", 1000),
    ("bundles", 2000),
    ("chain", 10_000),
    ("fan", 10_000),
];

/// Writes a source file with a line for each of `size` variables.
fn source(name: &str, size: usize, line: impl Fn(usize) -> String) -> PathBuf {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{size}-{name}"));
    fs::write(&path, (0..size).map(|number| line(number) + "\n").collect::<String>()).unwrap();
    path
}

fn module(source: PathBuf) -> PathBuf {
    let flags = ["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-cl-std=CL2.0"];
    Build::new("clang-15").args(flags).input(source).output("module.co")
}

fn seconds(case: &str, size: usize) -> f64 {
    let hipstate = std::env::var_os("HIPSTATE_BIN");
    let mut command = Command::new(hipstate.unwrap_or(env!("CARGO_BIN_EXE_hipstate").into()));
    let program = hipcc(&["gfx90a"]).input("benches/scaling.hip").output("scaling");
    command.args(["run", "--agents=soft"]).arg(program).args([case, &size.to_string()]);
    let define = |number| format!("int variable{number} = 1;");
    if case == "globals" {
        let exported =
            |n| format!("__attribute__((visibility(\"protected\"))) global {}", define(n));
        command.arg(module(source("globals.cl", size, exported)));
    } else if case == "imports" {
        let import = |n| {
            format!(
                "extern __attribute__((visibility(\"default\"))) global int variable{n}; \
                 global int *global pointer{n} = &variable{n};"
            )
        };
        let host = cc().args(["-shared", "-fPIC"]).input(source("host.c", size, define));
        command.env("LD_PRELOAD", host.output("libhost.so"));
        command.arg(module(source("imports.cl", size, import)));
    }
    let mut once = || run(&mut command).succeeded().stdout.trim().parse::<f64>().unwrap();
    (0..3).map(|_| once()).fold(f64::MAX, f64::min)
}

fn main() {
    println!("{:14}{:>7}{:>9}{:>12}{:>7}", "", "size", "seconds", "at 10x", "ratio");
    for (case, size) in CASES {
        let [small, large] = [size, 10 * size].map(|size| seconds(case, size));
        println!("{case:14}{size:7}{small:9.4}{large:12.4}{:7.1}", large / small);
    }
}
