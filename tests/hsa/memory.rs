//! Which of ROCr's pools each kind of memory comes from, and with which flags.

use std::collections::BTreeMap;

use test_driver::log::{Pool, Request};
use test_driver::{Driver, Log, Rocr};
use test_support::{Finished, clang22_without_library};

use crate::{build, on_both, on_each_rocr, on_hsa};

on_each_rocr!(each_kind_gets_the_pool_that_amds_hip_gives_it, the_nearest_cpu_gives_host_memory);

/// `hsa_amd_memory_pool_global_flag_t`.
const FINE: u32 = 2;
const COARSE: u32 = 4;
const EXTENDED: u32 = 8;
/// `hsa_amd_memory_pool_flag_t`.
const CONTIGUOUS: u32 = 2;
const EXECUTABLE: u32 = 4;
const UNCACHED: u32 = 8;

/// The pool and the flags of each kind that kinds.hip has printed.
fn kinds((finished, log): &(Finished, Log)) -> BTreeMap<String, (Pool, u32)> {
    let kind = |(name, size): (&str, &str)| {
        let request = log.requests().find(|it| it.size.to_string() == size).expect(name);
        (name.into(), (request.pool, request.flags))
    };
    finished.stdout.lines().filter_map(|line| line.split_once(' ')).map(kind).collect()
}

fn kernargs(log: &Log) -> &Request {
    let address = log.dispatches_of("twice")[0].kernarg_address;
    let holds =
        |it: &&Request| it.address.is_some_and(|start| (start..start + it.size).contains(&address));
    log.requests().rfind(holds).unwrap()
}

fn program() -> std::path::PathBuf {
    build("kinds", &["gfx90a", "gfx1030"]).output("kinds")
}

fn each_kind_gets_the_pool_that_amds_hip_gives_it(rocr: Rocr) {
    for target in ["gfx90a", "gfx1030"] {
        let release = if rocr == Rocr::V5 { "5" } else { "6" };
        let [theirs, ours] = on_both(&Driver::new().gpu(target).rocr(rocr), &program(), &[release]);
        let mut expected = kinds(&theirs);
        // HIP 6.3.3 does not yet pass this flag on.
        expected.entry("device-contiguous".into()).and_modify(|(_, flags)| *flags = CONTIGUOUS);
        assert!(expected.len() >= 10);
        assert_eq!(kinds(&ours), expected, "{target}");
        assert_eq!(kernargs(&ours.1).pool, kernargs(&theirs.1).pool, "{target}");
    }
}

fn the_nearest_cpu_gives_host_memory(rocr: Rocr) {
    let driver = Driver::new().rocr(rocr).gpu("gfx90a").gpu("gfx1030").on_second_cpu();
    let (finished, log) = driver.run(on_hsa(&program()).arg("7"));
    let outcome = (finished.passed(), log);
    for (name, (pool, _)) in kinds(&outcome) {
        assert_eq!(pool.node, if name.starts_with("device") { 3 } else { 1 }, "{name}");
    }
    assert_eq!(kernargs(&outcome.1).pool, Pool { node: 1, flags: COARSE });
}

/// No HIP that runs here has these, so the expectations are from the source of HIP 7.15.
#[test]
#[ignore = "full tier"]
fn newer_kinds_and_gpus_get_what_current_hip_gives_them() {
    let program = clang22_without_library(&["gfx942", "gfx1100"]);
    let program = program.input("tests/hsa/programs/kinds.hip").output("kinds");
    let observe = |driver: Driver| {
        let mut command = on_hsa(&program);
        command.arg("7").env("HSA_FORCE_FINE_GRAIN_PCIE", "1");
        let (finished, log) = driver.rocr(Rocr::V6).executable_kernargs().run(&mut command);
        (finished.passed(), log)
    };
    let pool = |node, flags| Pool { node, flags };
    for (driver, kernarg_node) in [
        (Driver::new().gpu("gfx942").large_bar(), 1),
        (Driver::new().gpu("gfx942"), 0),
        (Driver::new().gpu("gfx1100").large_bar(), 0),
    ] {
        let outcome = observe(driver);
        let Request { pool: found, flags, .. } = *kernargs(&outcome.1);
        assert_eq!((found, flags), (pool(kernarg_node, COARSE), EXECUTABLE));
        let kinds = kinds(&outcome);
        assert_eq!(kinds["device-fine"], (pool(1, FINE), 0));
        assert_eq!(kinds["device-uncached"], (pool(1, EXTENDED), 0));
        assert_eq!(kinds["device-contiguous"], (pool(1, EXTENDED), CONTIGUOUS));
        assert_eq!(kinds["host-uncached"], (pool(0, EXTENDED), 0));
        assert_eq!(kinds["registered-uncached"], (pool(0, EXTENDED), 0));
        assert_eq!(kinds["registered-coarse"], (pool(0, COARSE), 0));
    }
}

#[test]
#[ignore = "full tier"]
fn uncached_memory_of_gfx12_is_asked_for_by_a_flag() {
    let program = clang22_without_library(&["gfx1201"]);
    let program = program.input("tests/hsa/programs/kinds.hip").output("kinds");
    let driver = Driver::new().gpu("gfx1201").rocr(Rocr::V6);
    let (finished, log) = driver.run(on_hsa(&program).arg("7"));
    let kinds = kinds(&(finished.passed(), log));
    assert_eq!(kinds["device-uncached"], (Pool { node: 1, flags: COARSE }, UNCACHED));
}
