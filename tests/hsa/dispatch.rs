//! What reaches the GPU: packets, kernargs, scratch and copies.

use std::time::Duration;

use test_driver::log::{Record, Scope};
use test_driver::{Driver, Rocr};
use test_support::{Build, clang22, hipcc, run};

use crate::{build, on_each_rocr, on_hsa, one_gpu, program};

on_each_rocr!(
    kernargs_and_slots_outlive_their_dispatches,
    scratch_grows_and_the_stack_follows_its_limit,
    copies_and_fills_reach_every_kind_of_memory,
    printf_reaches_the_host,
    fences_make_results_visible,
    a_warm_launch_allocates_nothing,
);

fn kernargs_and_slots_outlive_their_dispatches(rocr: Rocr) {
    let driver = one_gpu(rocr).lag(Duration::from_micros(20));
    run(driver.apply(&mut on_hsa(&program("flood")))).passed();
}

fn scratch_grows_and_the_stack_follows_its_limit(rocr: Rocr) {
    let program = build("stacks", &["gfx90a"]).args(["-mcode-object-version=5"]).output("stacks");
    let (finished, log) = one_gpu(rocr).run(&mut on_hsa(&program));
    finished.passed();
    let requests = log.0.iter().filter_map(|record| match record {
        Record::Scratch(bytes) => Some(*bytes / 256 * 256),
        _ => None,
    });
    assert_eq!(requests.collect::<Vec<_>>(), [256, 4096, 65536, 65536, 256, 39936]);
    assert_eq!(log.dispatches_of("dynamic")[0].private_segment_size, 40000);
}

fn copies_and_fills_reach_every_kind_of_memory(rocr: Rocr) {
    run(one_gpu(rocr).apply(&mut on_hsa(&program("copies")))).passed();
}

/// HIP 5.2.3 gets `%.*s` wrong, so this program is not among those that are compared.
fn printf_reaches_the_host(rocr: Rocr) {
    let program = hipcc(&["gfx90a"]).input("tests/programs/printf.hip").output("printf");
    run(one_gpu(rocr).apply(&mut on_hsa(&program))).passed();
}

/// The simulated GPU has no caches, so the packets are held to what a real one needs.
fn fences_make_results_visible(rocr: Rocr) {
    let (finished, log) = one_gpu(rocr).run(&mut on_hsa(&program("fences")));
    finished.passed();
    let dispatches = log.dispatches_of("step");
    assert!(dispatches.iter().all(|it| it.header.barrier && it.header.release >= Scope::Agent));
    let acquired: Vec<_> = dispatches.iter().map(|it| it.header.acquire).collect();
    assert_eq!(acquired, [Scope::System, Scope::Agent, Scope::System, Scope::System]);
    let last =
        log.0.iter().rfind(|record| matches!(record, Record::Dispatch(_) | Record::Barrier { .. }));
    assert!(
        matches!(last, Some(Record::Barrier { header, .. }) if header.release == Scope::System)
    );
}

fn a_warm_launch_allocates_nothing(rocr: Rocr) {
    run(one_gpu(rocr).apply(&mut on_hsa(&program("allocations")))).passed();
}

/// The tests' ROCr knows all of the software agent's families but gfx950.
#[test]
#[ignore = "full tier"]
fn programs_run_on_gfx940_rdna1_and_rdna4() {
    for name in ["calls", "printf"] {
        let built = |build: Build| build.input(format!("tests/programs/{name}.hip")).output(name);
        let older = built(hipcc(&["gfx940", "gfx1010"]));
        let newer = built(clang22(&["gfx1201"]));
        for (target, program) in [("gfx940", &older), ("gfx1010", &older), ("gfx1201", &newer)] {
            run(Driver::new().gpu(target).rocr(Rocr::V6).apply(&mut on_hsa(program))).passed();
        }
    }
}
