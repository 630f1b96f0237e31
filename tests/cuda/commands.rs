//! Whole processes on the fake driver: the choice of agents, and calls from C.

use std::process::Command;

use test_support::{cc, run};

use crate::HIPSTATE;
use crate::fake::{driver, nvcc};
use test_support::cuda_programs::{assert_is_profiled, example, hip_calls, program};

fn agents(driver: &std::path::Path, list: &[&str]) -> Command {
    let mut command = Command::new(HIPSTATE);
    command.arg("agents").args(list).env_remove("HIPSTATE_AGENTS");
    command.env("LD_LIBRARY_PATH", driver.parent().unwrap());
    command
}

#[test]
fn the_gpus_are_listed_when_asked_for() {
    let listed = run(&mut agents(&driver(), &["--agents", "cuda,soft,CUDA"])).succeeded().stdout;
    assert_eq!((listed.matches("Fake GPU").count(), listed.matches("sm_120").count()), (4, 1));
}

#[test]
fn a_driver_that_is_of_no_use_says_why() {
    let failure = |command: &mut Command, parts: &[&str]| {
        assert_eq!(run(command.args(["--agents", "cuda"])).said(parts).status.code(), Some(2));
    };
    failure(agents(&driver(), &[]).env("FAKE_CUDA_INIT", "100"), &["finds no GPU"]);
    failure(agents(&driver(), &[]).env("FAKE_CUDA_INIT", "803"), &["SYSTEM_DRIVER_MISMATCH"]);
    let empty = cc().args(["-shared", "-xc", "/dev/null"]).output("libcuda.so.1");
    failure(&mut agents(&empty, &[]), &["too old", "cuInit"]);
    // This is no library, so the loader fails as it does without one, whatever the machine has.
    let text = cc().args(["-E", "-xc", "/dev/null"]).output("libcuda.so.1");
    failure(&mut agents(&text, &[]), &["not installed", "libcuda.so.1", "LD_LIBRARY_PATH"]);
}

#[test]
fn a_program_with_nvidia_code_launches_its_kernel_by_default() {
    let source = "tests/cuda/programs/by_address.cu";
    let mut command =
        program(nvcc(), source, &["-arch=sm_90", "-l:libamdhip64.so.6"], Some(&driver()));
    let printed = run(command.env("FAKE_CUDA_PRINT", "1")).succeeded().stdout;
    let launch = |rows| format!("launch _Z4markci 3,{rows},1 32,2,1 0 07000000ffffffff\n");
    assert_eq!(printed, format!("load sm_90\n{}", [1, 4, 5].map(launch).concat()));
    let parts = ["running on the CPU", "NVIDIA's driver finds no GPU", "another vendor's"];
    assert!(!run(command.env("FAKE_CUDA_INIT", "100")).said(&parts).status.success());
}

#[test]
fn the_example_says_when_it_was_built_for_another_gpu() {
    let printed = run(&mut example(nvcc(), "-arch=sm_120", Some(&driver())));
    assert!(!printed.said(&["saxpy(int", "code=sm_90"]).status.success());
}

#[test]
fn hips_calls_reach_the_driver() {
    let mut command = hip_calls(nvcc, "-arch=sm_90", Some(&driver()));
    let printed = run(command.env("FAKE_CUDA_PRINT", "1")).passed().said(&["ILLEGAL_ADDRESS"]);
    let count = |line| printed.stdout.matches(line).count();
    assert_eq!([count("load sm_90\n"), count("load compute_90\n"), count("unload\n")], [5, 2, 6]);
    assert_eq!(count("launch add 256,1,1 256,1,1 0 "), 6 * 2 + 5 + 4);
}

#[test]
fn kernels_are_profiled_by_the_drivers_events() {
    assert_is_profiled(&hip_calls(nvcc, "-arch=sm_90", Some(&driver())));
}
