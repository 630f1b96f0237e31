//! The programs that call hipstate from C, built against an installed copy.

use std::env;
use std::path::Path;
use std::process::Command;

use crate::{Build, PREFIX, cc, run};

/// Builds `source` with hipstate's header and libraries. `driver` is searched before the machine's.
pub fn program(compiler: Build, source: &str, flags: &[&str], driver: Option<&Path>) -> Command {
    let (public, own) = (PREFIX.join("lib"), PREFIX.join("lib/hipstate"));
    let program = compiler
        .input(source)
        .depends_on("include/hipstate.h")
        .args([Path::new("-I"), &PREFIX.join("include")])
        .args([Path::new("-L"), &public, Path::new("-L"), &own])
        .args(["-lhipstate"])
        .args(flags)
        .output("program");
    let inherited = env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
    let folders = driver.and_then(Path::parent).map(Path::to_owned).into_iter().chain([own]);
    let folders = env::join_paths(folders.chain(env::split_paths(&inherited))).unwrap();
    let mut command = Command::new(program);
    command.env("LD_LIBRARY_PATH", folders).env_remove("HIPSTATE_AGENTS");
    command
}

pub fn example(nvcc: Build, arch: &str, driver: Option<&Path>) -> Command {
    program(nvcc, "examples/cuda_saxpy.cu", &[arch], driver)
}

/// With its module as a cubin, a fat binary and PTX.
pub fn hip_calls(nvcc: fn() -> Build, arch: &str, driver: Option<&Path>) -> Command {
    let module = |form| {
        let flags = [arch, form, "-Xfatbin=-compress-all"];
        nvcc().args(flags).input("tests/cuda/programs/module.cu").output("module")
    };
    let source = "tests/cuda/programs/hip_calls.c";
    let mut command = program(cc(), source, &["-l:libamdhip64.so.6"], driver);
    command.env("HIPSTATE_AGENTS", "cuda").arg(if driver.is_some() { "fake" } else { "gpu" });
    command.args(["-cubin", "-fatbin", "-ptx"].map(module));
    command
}

/// Runs the program of `hip_calls` with `--profile` and `--trace`, and checks both.
pub fn assert_is_profiled(calls: &Command) {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let mut command = Command::new(crate::hipstate());
    command.envs(calls.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.args(["run", "--profile", "--trace"]).arg(trace.path());
    let printed = run(command.arg(calls.get_program()).args(calls.get_args())).passed();
    let profile = printed.said(&["host to device", "CODE LOADED FROM"]).stderr;
    assert!(!profile.contains("INSTRUCTIONS"), "{profile}");
    let row = profile.lines().find(|line| line.ends_with("  add")).expect(&profile);
    // Only a GPU has virtual memory, which takes one more.
    let launches = 27 + usize::from(calls.get_args().any(|it| it == "gpu"));
    assert_eq!(row.split_whitespace().next(), Some(&*launches.to_string()), "{profile}");

    let trace: serde_json::Value = serde_json::from_reader(trace).unwrap();
    let events = trace["traceEvents"].as_array().unwrap();
    let times = |key: &'static str, value: &'static str| {
        let spans = events.iter().filter(move |it| it[key] == value);
        Vec::from_iter(spans.map(|it| ["ts", "dur"].map(|key| it[key].as_f64().unwrap())))
    };
    // The GPU's clock is mapped onto the host's: no kernel runs before the first load, or long after.
    let (kernels, loaded) = (times("name", "add"), times("cat", "load")[0][0]);
    assert_eq!(kernels.len(), launches);
    assert!(
        kernels.iter().all(|&[start, time]| time > 0.0 && (0.0..6e8).contains(&(start - loaded))),
        "{kernels:?}"
    );
}
