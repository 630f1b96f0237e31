//! Wheels as pip installs them, and hipRTC. No variable is set, but for a `PATH` with conda's ROCm.

use std::env;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use tempfile::TempDir;
use test_support::{cc, full_cache, hip7_client, repository, run, run_within};

use crate::{c_program, on};

const AGENT: &str = "soft:gfx942";

/// As if conda's environment with hipRTC were active.
fn with_hiprtc(command: &mut Command) -> &mut Command {
    let path = env::var_os("PATH").unwrap();
    let folders = env::split_paths(&path).chain([full_cache("rocm63/bin")]);
    command.env("PATH", env::join_paths(folders).unwrap())
}

/// In an empty home, so that no cache of compiled kernels stands in for the compiler.
fn passes(stack: &str, agents: &str, prepare: impl Fn(&mut Command) -> &mut Command) {
    let (home, python) = (TempDir::new().unwrap(), format!("stacks/{stack}/bin/python"));
    let mut command = on(agents, full_cache(python));
    command.arg(repository(format!("tests/run/stacks/{stack}_check.py"))).env("HOME", home.path());
    run_within(prepare(&mut command), Duration::from_secs(3600)).passed();
}

#[test]
#[ignore = "full tier"]
fn triton() {
    passes("triton", AGENT, |it| it);
}

#[test]
#[ignore = "full tier"]
fn llama_cpp() {
    passes("llama", AGENT, |it| it);
    passes("llama", "soft", |it| it);
}

#[test]
#[ignore = "full tier"]
fn jax() {
    passes("jax", AGENT, |it| it);
}

#[test]
#[ignore = "full tier"]
fn cupy() {
    passes("cupy", AGENT, with_hiprtc);
}

/// Linked as AMD's libraries would have it.
fn compiling(libraries: &[&str]) -> PathBuf {
    let search = format!("-L{}", full_cache("rocm63/lib").display());
    let build = cc().args(["-std=gnu17"]).input("tests/run/programs/compiling.c");
    build.args([&search, "-Wl,--allow-shlib-undefined"]).args(libraries).output("compiling")
}

#[test]
#[ignore = "full tier"]
fn hiprtc_compiles_and_links_whichever_library_comes_first() {
    for libraries in [["-lamdhip64", "-lhiprtc"], ["-lhiprtc", "-lamdhip64"]] {
        run(with_hiprtc(&mut on(AGENT, compiling(&libraries)))).passed();
    }
    run(with_hiprtc(on(AGENT, c_program("rtc_source", &[])).arg("libhiprtc.so.7"))).passed();
    let run_path = format!("-Wl,-rpath,{}", full_cache("rocm63/lib").display());
    run(&mut on(AGENT, compiling(&["-lamdhip64", "-lhiprtc", &run_path]))).passed();
}

/// Debian 12 has no libhiprtc, but its HIP 5 holds hipRTC.
#[test]
fn hiprtc_is_that_of_amds_runtime_or_the_message_says_how_to_get_it() {
    let program = c_program("rtc_source", &[]);
    let with = |library| run(on("soft:gfx906", &program).arg(library).env_clear());
    with("libamdhip64.so.5").passed();
    for library in ["libamdhip64.so.6", "libhiprtc.so.7"] {
        let finished = with(library).said(&["hiprtcCreateProgram", "libhiprtc", "conda install"]);
        assert_eq!(
            (finished.status.code(), &*finished.stdout),
            (Some(11), "hipRTC is not installed\n")
        );
    }
}

/// Built with the headers of HIP 7 that Triton carries, and linked with the installed library.
#[test]
#[ignore = "full tier"]
fn a_client_of_hip_7() {
    let program = hip7_client("gfx942", "tests/run/programs/hip7.hip");
    let printed = run(&mut on(AGENT, program)).passed().stdout;
    assert!(printed.starts_with("headers 7") && printed.contains("runtime 7"), "{printed}");
}
