//! Launches whose workgroups wait for each other.

use std::process::Command;
use std::time::Duration;

use test_driver::{Driver, Log, Rocr};
use test_support::{clang22, run};

use crate::{build, on_each_rocr, on_hsa, one_gpu, program};

on_each_rocr!(
    the_barrier_is_opened_as_amd_hip_does_it,
    a_dead_stream_does_not_block_later_launches,
    a_gpu_without_the_barrier_refuses_them,
);

/// What ran on the cooperative queue: a count that the barrier was given, or else a grid's size.
fn cooperative_work(log: &Log) -> Vec<Result<u32, u32>> {
    let dispatches = log.dispatches_of("").into_iter().filter(|it| it.cooperative);
    let work = dispatches.filter_map(|it| match &*it.kernel {
        "open_barrier" | "__amd_rocclr_gwsInit" => {
            Some(Ok(u32::from_le_bytes(*it.kernargs.first_chunk().unwrap())))
        }
        // AMD's HIP copies on that queue too.
        name if name.starts_with("__amd_rocclr") => None,
        _ => Some(Err(it.grid[0])),
    });
    work.collect()
}

fn the_barrier_is_opened_as_amd_hip_does_it(rocr: Rocr) {
    for target in ["gfx906", "gfx90a", "gfx1030"] {
        let program = build("cooperative", &[target]).output("cooperative");
        // With a lag, a launch that did not wait for the other queue would overtake it.
        let driver = Driver::new().gpu(target).rocr(rocr).lag(Duration::from_millis(2));
        let observe = |driver: Driver, mut command| {
            let (finished, log) = driver.run(&mut command);
            finished.passed();
            cooperative_work(&log)
        };
        let ours = observe(driver.clone(), on_hsa(&program));
        assert_eq!(ours, [[Ok(4), Err(320)].repeat(3), [Ok(7), Err(512)].repeat(3)].concat());
        assert_eq!(ours, observe(driver.amd_hip(), Command::new(program)), "{target}");
    }
}

#[test]
#[ignore = "full tier"]
fn newer_gpus_count_arrivals_in_memory() {
    let targets = ["gfx942", "gfx1100", "gfx1201"];
    let program = clang22(&targets).input("tests/hsa/programs/cooperative.hip");
    let program = program.output("cooperative");
    for target in targets {
        let (finished, log) = Driver::new().gpu(target).rocr(Rocr::V6).run(&mut on_hsa(&program));
        finished.passed();
        assert_eq!(cooperative_work(&log), [[Err(320); 3], [Err(512); 3]].concat());
    }
}

fn a_dead_stream_does_not_block_later_launches(rocr: Rocr) {
    let mut command = on_hsa(&program("cooperative"));
    run(one_gpu(rocr).apply(command.arg("trap").env("HIPSTATE_EXPECT_FAULTS", "1"))).passed();
}

fn a_gpu_without_the_barrier_refuses_them(rocr: Rocr) {
    let program = build("cooperative", &["gfx803"]).output("cooperative");
    let finished = run(Driver::new().gpu("gfx803").rocr(rocr).apply(&mut on_hsa(&program)));
    assert_eq!(finished.said(&["no cooperative launch"]).status.code(), Some(1));
}
