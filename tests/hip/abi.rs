//! Each `libamdhip64` beside AMD's own: its symbols, its structs, and its answers to bad arguments.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use test_driver::Rocr;
use test_support::{Build, PREFIX, cc, hipcc, run};

use crate::{On, build, machine, rocm6, source, under};

/// Each symbol that a library defines, with its version.
pub(crate) fn exports(library: &Path) -> BTreeSet<String> {
    let listing = run(Command::new("nm").args(["-D", "--defined-only"]).arg(library)).succeeded();
    listing.stdout.lines().filter_map(|line| Some(line.split(' ').nth(2)?.to_owned())).collect()
}

fn ours(name: &str) -> PathBuf {
    PREFIX.join("lib/hipstate").join(name)
}

pub(crate) fn amds(rocr: Rocr) -> PathBuf {
    rocr.libraries().join(if rocr == Rocr::V5 { "libamdhip64.so.5" } else { "libamdhip64.so.6" })
}

#[test]
fn version_5_exports_what_amds_does() {
    assert_eq!(exports(&ours("libamdhip64.so.5")), exports(&amds(Rocr::V5)));
}

#[test]
#[ignore = "full tier"]
fn versions_6_and_7_export_what_amds_6_does() {
    let [six, seven] = ["libamdhip64.so.6", "libamdhip64.so.7"].map(|name| exports(&ours(name)));
    assert!(six.is_superset(&exports(&amds(Rocr::V6))) && seven.is_superset(&six));
}

#[test]
fn the_core_exports_only_its_own_names() {
    let mut foreign = exports(&ours("libhipstate.so.0"));
    assert!(foreign.contains("hipstate_launch"));
    foreign.retain(|name| !name.starts_with("hipstate_"));
    assert_eq!(foreign, BTreeSet::new());
}

pub(crate) fn linked(name: &str, library: &Path) -> Build {
    cc().args(["-std=gnu11", "-Wno-missing-braces"]).input(source(name)).input(library)
}

/// Requires the same lines from both runtimes, on a machine with two GPUs.
pub(crate) fn assert_answers_alike(rocr: Rocr, gpu: &str, program: &Path, arguments: &[&str]) {
    let driver = machine(&[gpu; 2]).rocr(rocr);
    let theirs = run(driver.clone().amd_hip().apply(Command::new(program).args(arguments)));
    let ours = run(driver.apply(under("hsa", program).args(arguments))).succeeded().stdout;
    let theirs = theirs.succeeded().stdout;
    assert_eq!(theirs.lines().last(), Some("the end"));
    let different = theirs.lines().zip(ours.lines()).filter(|(theirs, ours)| theirs != ours);
    let different: Vec<_> = different.map(|(them, us)| format!("AMD: {them}\n us: {us}")).collect();
    assert!(different.is_empty() && ours.len() == theirs.len(), "\n{}", different.join("\n"));
}

fn module() -> PathBuf {
    hipcc(&["gfx906", "gfx90a"])
        .args(["--genco"])
        .input(source("module_kernels.hip"))
        .output("kernels.hipfb")
}

/// `fatal` are the calls on which AMD's crashes, corrupts memory or does nothing. Here they fail.
fn assert_codes_alike(rocr: Rocr, program: &Path, fatal: &[&str]) {
    let module = module();
    assert_answers_alike(rocr, "gfx90a", program, &[&[module.to_str().unwrap()], fatal].concat());
    let all = On::Soft.run(&["gfx90a"; 2], program, &[module.as_ref()]).succeeded().stdout;
    for call in fatal {
        let line = all.lines().find(|line| line.starts_with(call)).expect(call);
        assert!(line.contains(": hipError"), "{line}");
    }
}

const FATAL_TO_BOTH: [&str; 3] = [
    "hipMemcpyParam2D(NONE)",
    "hipMemset2D(device, 1024L, 0, 8L, 5L)",
    "hipMemsetAsync(device, 0, 8L, dead)",
];

#[test]
fn bad_arguments_get_the_codes_of_5_2() {
    let fatal = [
        "hipMemGetInfo(NONE, NONE)",
        "hipMemPoolCreate(&pointer, NONE)",
        "hipStreamUpdateCaptureDependencies(stream, NONE, 0L, 2)",
        "hipEventRecord(event, dead)",
        "hipMemcpyAsync(device, host, 8L, 1, dead)",
        "hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, dead",
    ];
    let program = linked("codes.c", &amds(Rocr::V5)).output("codes");
    assert_codes_alike(Rocr::V5, &program, &[&FATAL_TO_BOTH[..], &fatal].concat());
    let fatal = [
        "hipMemcpyToSymbol(HIP_SYMBOL(word), host, 4, 0, hipMemcpyDeviceToHost)",
        "hipMemcpyFromSymbol(host, HIP_SYMBOL(word), 4, 0, hipMemcpyHostToDevice)",
    ];
    assert_codes_alike(Rocr::V5, &build("launch_codes").output("launch_codes"), &fatal);
}

/// A program of Debian's hipcc, linked against 6.3.3.
fn relinked(build: Build) -> PathBuf {
    let object = build.args(["-c", "-fPIC"]).output("program.o");
    let rpath = format!("-Wl,--disable-new-dtags,-rpath,{}", rocm6().display());
    let link = Build::new("c++").input(object).input(amds(Rocr::V6));
    link.args([&rpath, "-Wl,--allow-shlib-undefined"]).output("program")
}

#[test]
#[ignore = "full tier"]
fn bad_arguments_get_the_codes_of_6_3() {
    let fatal = [
        "hipModuleLoad(&module, text_file)",
        "hipModuleLaunchKernel(function, 1, 1, 1, 64, 1, 1, 0, NONE, NONE, odd)",
    ];
    let program = linked("codes.c", &amds(Rocr::V6)).output("codes");
    assert_codes_alike(Rocr::V6, &program, &[&FATAL_TO_BOTH[..], &fatal].concat());
    assert_codes_alike(Rocr::V6, &relinked(build("launch_codes")), &[]);
}

/// Its `DT_RPATH` names AMD's library, and the loader would warn of a missing symbol version.
#[test]
#[ignore = "full tier"]
fn a_program_linked_against_6_3_runs() {
    let program = relinked(hipcc(&["gfx90a"]).input("tests/programs/streams.hip"));
    assert_eq!(On::Soft.run(&["gfx90a"], program, &[]).passed().stderr, "");
}

#[test]
fn a_workgroup_processor_holds_what_its_four_simds_do() {
    let program = hipcc(&["gfx1030"]).input(source("occupancy.hip")).output("occupancy");
    for on in On::BOTH {
        let printed = on.run(&["gfx1030"], &program, &[]).succeeded().stdout;
        // 1,024 registers a lane hold 9 waves of 112, and 4 SIMDs then 36.
        let hungry =
            "64 with 0: 18\n64 with 20000: 3\n200 with 0: 5\n200 with 20000: 3\n1024 with 0: 1\n";
        assert!(printed.contains(hungry) && printed.contains("units of 2048"), "{printed}");
    }
}

/// 6.3 takes a kernel for one of `-mcumode` unless its metadata says otherwise, as hipcc's does not.
#[test]
#[ignore = "full tier"]
fn occupancy_is_that_of_6_3() {
    for (gpu, flags) in [("gfx906", &[][..]), ("gfx90a", &[]), ("gfx1030", &["-mcumode"])] {
        let program = relinked(hipcc(&[gpu]).args(flags).input(source("occupancy.hip")));
        assert_answers_alike(Rocr::V6, gpu, &program, &[]);
    }
}

fn properties(rocr: Rocr) {
    assert_answers_alike(
        rocr,
        "gfx90a",
        &linked("properties.c", &amds(rocr)).args(["-ldl"]).output("properties"),
        &[],
    );
}

#[test]
fn device_properties_lie_where_5_2_puts_them() {
    properties(Rocr::V5);
}

#[test]
#[ignore = "full tier"]
fn device_properties_lie_where_6_3_puts_them() {
    properties(Rocr::V6);
}

#[test]
fn each_soname_keeps_its_own_rules_in_one_process() {
    let program = cc().input(source("sonames.c")).args(["-ldl"]).output("sonames");
    let said = ["hipGLGetDevices is not supported", "only versions 5, 6 and 7"];
    On::Soft.run(&["gfx90a"], program, &[]).passed().said(&said);
}
