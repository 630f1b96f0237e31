//! One binary on AMD's HIP and on hipstate: both must get the right answers from the same packets.
//!
//! AMD's run also checks the executor under a client that is not ours.

use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use test_driver::log::{Dispatch, Header, Memory, Record, Scope};
use test_driver::{Driver, Log, Rocr, STACK_CAP};
use test_support::{hipcc, run};

use crate::{on_both, on_each_rocr, one_gpu};

on_each_rocr!(the_shared_programs_send_the_same_packets, other_targets_send_the_same_packets,);

/// Kernels that take a struct with padding, which holds whatever was on the caller's stack.
const PADDED: [&str; 2] = ["padded", "aligned"];

/// An argument, with addresses reduced to the kind of memory that they point into.
#[derive(Debug, PartialEq)]
enum Argument {
    Bytes(Vec<u8>),
    Pointer(Memory),
    Indeterminate,
}

#[derive(Debug, PartialEq)]
struct Packet {
    kernel: String,
    cooperative: bool,
    barrier: bool,
    dimensions: u16,
    grid: [u32; 3],
    workgroup: [u16; 3],
    group_segment_size: u32,
    private_segment_size: u32,
    arguments: Vec<(String, Argument)>,
}

fn normalise(dispatch: &Dispatch, layout: &[Value]) -> Packet {
    let argument = |argument: &Value| {
        let [offset, size] = ["offset", "size"].map(|key| argument[key].as_u64().unwrap() as usize);
        let value = match dispatch.pointers.get(&offset) {
            _ if argument["kind"] == "hidden_none" => Argument::Indeterminate,
            Some(memory) if size == 8 => Argument::Pointer(*memory),
            _ if size > 8 && PADDED.iter().any(|name| dispatch.kernel.contains(name)) => {
                Argument::Indeterminate
            }
            _ => Argument::Bytes(dispatch.kernargs[offset..][..size].into()),
        };
        (argument["kind"].as_str().unwrap().into(), value)
    };
    Packet {
        kernel: dispatch.kernel.clone(),
        barrier: dispatch.header.barrier,
        cooperative: dispatch.cooperative,
        dimensions: dispatch.dimensions,
        grid: dispatch.grid,
        workgroup: dispatch.workgroup,
        group_segment_size: dispatch.group_segment_size,
        private_segment_size: dispatch.private_segment_size.min(STACK_CAP),
        arguments: layout.iter().map(argument).collect(),
    }
}

/// The dispatches of the program's own kernels, kernel by kernel.
fn packets(log: &Log, kernels: &[Value]) -> Vec<Packet> {
    let of_kernel = |kernel: &Value| {
        let (name, layout) = (kernel["name"].as_str().unwrap(), kernel["args"].as_array().unwrap());
        let dispatches = log.dispatches_of(name).into_iter().filter(|it| it.kernel == name);
        dispatches.map(|dispatch| normalise(dispatch, layout)).collect::<Vec<_>>()
    };
    kernels.iter().flat_map(of_kernel).collect()
}

/// The headers of the program's own kernels, in the order of their launches.
fn fences(log: &Log, kernels: &[Value]) -> Vec<Header> {
    let is_own = |it: &&Dispatch| kernels.iter().any(|kernel| kernel["name"] == it.kernel);
    log.dispatches_of("").into_iter().filter(is_own).map(|it| it.header).collect()
}

/// The widest release from the last dispatch on, which is what lets the host see the results.
fn closing_release(log: &Log) -> Option<Scope> {
    let last = log.0.iter().rposition(|record| matches!(record, Record::Dispatch(_)))?;
    let releases = log.0[last..].iter().filter_map(|record| match record {
        Record::Dispatch(Dispatch { header, .. }) | Record::Barrier { header, .. } => {
            Some(header.release)
        }
        _ => None,
    });
    releases.max()
}

#[track_caller]
fn compare(driver: &Driver, program: &Path) {
    let mut inspect = Command::new(env!("CARGO_BIN_EXE_hipstate"));
    let report = run(inspect.args(["inspect", "--json", "--kernels"]).arg(program)).succeeded();
    let report: Value = serde_json::from_str(&report.stdout).unwrap();
    let kernels = report["kernels"].as_array().unwrap();
    let logs = on_both(driver, program, &[]).map(|(_, log)| log);
    let [theirs, ours] = logs.each_ref().map(|log| packets(log, kernels));
    assert!(!theirs.is_empty());
    assert_eq!(ours.len(), theirs.len(), "{program:?}");
    for (ours, theirs) in ours.iter().zip(&theirs) {
        assert_eq!(ours, theirs, "{program:?}");
    }
    // That one copies between its kernels, where a DMA engine needs fences that a kernel does not.
    if !program.ends_with("streams") {
        let [theirs, ours] = logs.each_ref().map(|log| fences(log, kernels));
        for (ours, theirs) in ours.iter().zip(&theirs) {
            assert!(
                ours.acquire >= theirs.acquire && ours.release == theirs.release,
                "{program:?}"
            );
        }
    }
    let [theirs, ours] = logs.each_ref().map(closing_release);
    assert_eq!(ours, theirs, "{program:?}");
}

fn shared(name: &str, target: &str, options: &[&str]) -> PathBuf {
    hipcc(&[target]).input(format!("tests/programs/{name}.hip")).args(options).output(name)
}

fn the_shared_programs_send_the_same_packets(rocr: Rocr) {
    for name in ["saxpy", "kernargs", "globals", "matmul", "reduce", "math", "calls", "streams"] {
        compare(&one_gpu(rocr), &shared(name, "gfx90a", &[]));
    }
}

/// HIP 5.2.3 cannot load that version.
#[test]
#[ignore = "full tier"]
fn hidden_arguments_of_version_5_are_the_same() {
    for name in ["saxpy", "matmul", "calls"] {
        compare(&one_gpu(Rocr::V6), &shared(name, "gfx90a", &["-mcode-object-version=5"]));
    }
}

fn other_targets_send_the_same_packets(rocr: Rocr) {
    // ROCr 6 crashes when AMD's HIP asks it about gfx803's images.
    let old = if rocr == Rocr::V5 { "gfx803" } else { "gfx900" };
    for target in [old, "gfx1030"] {
        compare(&Driver::new().gpu(target).rocr(rocr), &shared("calls", target, &[]));
    }
    compare(&Driver::new().gpu("gfx1030").rocr(rocr), &shared("kernargs", "gfx1030", &[]));
}
