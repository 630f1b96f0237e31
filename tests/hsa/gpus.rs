//! Machines with several GPUs.

use test_driver::{Driver, Rocr};
use test_support::Finished;

use crate::{build, on_each_rocr, on_hsa};

on_each_rocr!(
    each_gpu_gets_its_own_code_and_globals,
    peers_reach_each_other_through_a_large_bar,
    a_gpu_without_code_does_not_affect_the_others,
    a_gpu_that_rocr_does_not_know_is_left_out,
);

const GFX90A: &str = "gfx90a:sramecc+:xnack- hipSuccess";
const GFX906: &str = "gfx906:sramecc-:xnack- hipSuccess";

/// Checks what the program prints, and on which GPUs its kernels ran.
#[track_caller]
fn expect(driver: Driver, gpus: &[&str], lines: &[&str], ran_on: &[usize]) -> Finished {
    let program = build("gpus", &["gfx906", "gfx90a"]).output("gpus");
    let (finished, log) = gpus.iter().copied().fold(driver, Driver::gpu).run(&mut on_hsa(&program));
    let finished = finished.passed();
    assert_eq!(finished.stdout.lines().collect::<Vec<_>>(), [lines, &["PASS"]].concat());
    assert_eq!(log.dispatches_of("add").iter().map(|it| it.gpu).collect::<Vec<_>>(), ran_on);
    finished
}

fn each_gpu_gets_its_own_code_and_globals(rocr: Rocr) {
    let gpus = ["gfx90a", "gfx906", "gfx90a"];
    expect(Driver::new().rocr(rocr), &gpus, &[GFX90A, GFX906, GFX90A], &[0, 1, 2]);
}

fn peers_reach_each_other_through_a_large_bar(rocr: Rocr) {
    let driver = Driver::new().rocr(rocr).large_bar();
    expect(driver, &["gfx90a", "gfx906"], &[GFX90A, GFX906, "1 reached 0"], &[0, 1, 1]);
}

fn a_gpu_without_code_does_not_affect_the_others(rocr: Rocr) {
    let lines = ["gfx1035 hipErrorNoBinaryForGpu", GFX90A];
    expect(Driver::new().rocr(rocr), &["gfx1035", "gfx90a"], &lines, &[1]).said(&[
        "gfx906",
        "gfx90a",
        "--offload-arch=gfx1035",
    ]);
}

fn a_gpu_that_rocr_does_not_know_is_left_out(rocr: Rocr) {
    expect(Driver::new().rocr(rocr), &["gfx1039", "gfx90a"], &[GFX90A], &[1]);
}
