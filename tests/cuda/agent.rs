//! What the agent asks of the driver.

use std::fs;

use hipstate::ErrorKind::*;
use hipstate::{Agent, AgentKind, Buffer, Executable, Grid, ProgramState, Result, Stream};
use test_support::repository;

use crate::fake::{DRIVER, assert_fails, journal, start};

fn fixture(name: &str) -> Vec<u8> {
    fs::read(repository("fixtures/nvidia").join(name)).unwrap()
}

fn load(state: &ProgramState, code: impl Into<Vec<u8>>, agent: &Agent) -> Result<Executable> {
    // SAFETY: NVIDIA's code has no constructors.
    unsafe { state.load(code, agent) }
}

fn ptx(version: &str, kernel: &str) -> String {
    format!(".version {version} .target sm_75 .visible .entry {kernel}")
}

#[test]
fn every_gpu_is_an_agent() {
    let (state, agent) = start("sm_90");
    let targets = state.agents().unwrap().iter().map(|agent| agent.target().to_string());
    assert_eq!(Vec::from_iter(targets), ["sm_90", "sm_120", "sm_75", "sm_100"]);
    assert_eq!((agent.kind(), agent.name()), (AgentKind::Cuda, "Fake GPU 0"));
    assert_eq!((agent.compute_units(), agent.wave_size(), agent.memory_size()), (132, 32, 1 << 33));
}

#[test]
fn a_cubin_is_preferred_and_ptx_is_the_fallback() {
    for (file, target, loaded) in [
        ("lz4.fatbin", "sm_75", "sm_70"),
        ("lz4.fatbin", "sm_90", "sm_90"),
        ("lz4.fatbin", "sm_100", "compute_80"),
        ("zstd.fatbin", "sm_120", "sm_120"),
        ("suffixes.fatbin", "sm_100", "sm_100"),
        ("new_dialect.cubin", "sm_90", "sm_90"),
        ("first.ptx", "sm_120", "compute_90"),
    ] {
        let (state, agent) = start(target);
        drop(load(&state, fixture(file), &agent).unwrap());
        assert_eq!(journal(), format!("load {loaded}\nwait for all\nunload\n"), "{file}");
    }
}

#[test]
fn arguments_are_packed_for_the_gpu_at_hand() {
    for (target, offset) in [("sm_90", 48), ("sm_120", 64)] {
        let (state, agent) = start(target);
        let executable = load(&state, fixture("zstd.fatbin"), &agent).unwrap();
        let (kernel, stream) =
            (executable.kernel("_Z4widec4WidesPf"), Stream::new(&agent).unwrap());
        let grid = Grid::new([5, 6, 7], [2, 3, 4]).shared_memory(100_000);
        journal();
        // SAFETY: the fake runs nothing.
        unsafe { stream.launch(&kernel.unwrap(), grid, &[&1_u8, &[2_u8; 64], &3_u16, &4_u64]) }
            .unwrap();
        stream.synchronize().unwrap();
        let (gap, wide) = ("00".repeat(offset - 1), "02".repeat(64));
        let bytes = format!("01{gap}{wide}03000000000000000400000000000000");
        assert_eq!(journal(), format!("launch _Z4widec4WidesPf 5,6,7 2,3,4 100000 {bytes}\n"));
    }
}

#[test]
fn over_aligned_arguments_of_ptx_lie_where_the_driver_says() {
    let (state, agent) = start("sm_90");
    let executable = load(&state, fixture("first.ptx"), &agent).unwrap();
    let kernel = executable.kernel("_Z4widec4WidesPf").unwrap();
    let offsets = kernel.layout().explicit().iter().map(|argument| argument.offset());
    assert_eq!(Vec::from_iter(offsets), [0, 64, 128, 192]);
}

#[test]
fn buffers_hold_their_values_and_are_freed() {
    let (_state, agent) = start("sm_120");
    assert_eq!(Buffer::<u16>::zeroed(&agent, 3).unwrap().to_vec().unwrap(), [0; 3]);
    assert_eq!(Buffer::from_slice(&agent, &[1, 2_u64]).unwrap().to_vec().unwrap(), [1, 2]);
    assert_eq!(journal(), "copy 6\nfree 6\ncopy 16\ncopy 16\nfree 16\n");
    assert_fails(Buffer::<u8>::zeroed(&agent, 1 << 40), OutOfMemory, &["1099511627776 bytes"]);
}

#[test]
fn the_threads_choice_of_device_is_kept() {
    let current = || {
        let mut context = 0;
        // SAFETY: that is the function's type.
        let get = unsafe { DRIVER.get::<extern "C" fn(&mut usize) -> u32>(b"cuCtxGetCurrent") };
        get.unwrap()(&mut context);
        context
    };
    let touch = |target| drop(Buffer::<u8>::zeroed(&start(target).1, 1).unwrap());
    touch("sm_120");
    assert_eq!(current(), 0);
    touch("sm_90");
    let first = current();
    touch("sm_120");
    assert_eq!(current(), first);
}

#[test]
fn refused_code_is_explained() {
    let (state, agent) = start("sm_90");
    let load = |code: Vec<u8>| load(&state, code, &agent);
    let parts = ["PTX 9.5 is too new", "CUDA 13.0", "-gencode arch=compute_90,code=sm_90"];
    assert_fails(load(ptx("9.5", "k() {}").into()), NoCodeForTarget, &parts);
    let parts = ["CUDA_ERROR_INVALID_PTX", "line 1: not an instruction; assembly aborted"];
    assert_fails(load(ptx("8.0", "k() { nonsense; }").into()), InvalidCode, &parts);
    assert_fails(load(fixture("old_dialect.cubin")), NoCodeForTarget, &["8.x only"]);
    let amd = fs::read(repository("fixtures/inputs/v5.co")).unwrap();
    assert_fails(load(amd), NoCodeForTarget, &["another vendor's"]);
    assert_eq!(journal(), "");
}

#[test]
fn code_that_is_cut_short_never_reaches_the_driver() {
    let (state, agent) = start("sm_90");
    for file in ["new_dialect.cubin", "zstd.fatbin"] {
        let code = fixture(file);
        for length in (1..code.len()).rev().step_by(37) {
            assert_fails(load(&state, &code[..length], &agent), InvalidCode, &[]);
        }
    }
    assert_eq!(journal(), "");
}

#[test]
fn a_grid_past_nvidias_limits_is_explained() {
    let (state, agent) = start("sm_90");
    let kernel = load(&state, ptx("8.0", "k() {}"), &agent).unwrap().kernel("k").unwrap();
    let stream = Stream::new(&agent).unwrap();
    // SAFETY: the fake runs nothing.
    let launch = |blocks, size| unsafe { stream.launch(&kernel, Grid::new(blocks, size), &[]) };
    assert_fails(launch([1, 65_536, 1], [1; 3]), InvalidLaunch, &["kernel k", "65535"]);
    assert_fails(launch([1; 3], [1, 1, 65]), InvalidLaunch, &["64 work-items deep"]);
    launch([1, 65_535, 1], [1, 1, 64]).unwrap();
    assert_fails(kernel.descriptor(), Unsupported, &["no descriptor"]);
}
