//! Machines with several GPUs.

use std::process::Command;

use test_driver::{Driver, Rocr};
use test_support::Finished;

use crate::{build, on_each_rocr, on_hsa, one_gpu};

on_each_rocr!(
    each_gpu_gets_its_own_code_and_globals,
    peers_reach_each_other_through_a_large_bar,
    a_gpu_without_code_does_not_affect_the_others,
    a_gpu_that_rocr_does_not_know_is_left_out,
    the_visible_gpus_are_those_of_amds_hip,
    a_list_that_names_no_gpu_is_an_error,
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

fn the_visible_gpus_are_those_of_amds_hip(rocr: Rocr) {
    let program = build("gpus", &["gfx906", "gfx90a"]).output("gpus");
    let driver = Driver::new().rocr(rocr).gpu("gfx90a").gpu("gfx906").gpu("gfx90a");
    let mut cases: Vec<(_, _, &[usize])> = vec![
        (Some("2,1"), Some("0"), &[2, 1]),
        (Some("1,1,0"), None, &[1, 0]),
        (Some("1,3,0"), None, &[1]),
        (None, Some("2"), &[2]),
    ];
    if rocr == Rocr::V6 {
        cases.push((Some("GPU-0000000000000002,0"), None, &[1, 0]));
    }
    for (hip, cuda, expected) in cases {
        let theirs = (driver.clone().amd_hip(), Command::new(&program));
        for (driver, mut command) in [theirs, (driver.clone(), on_hsa(&program))] {
            command.envs(hip.map(|list| ("HIP_VISIBLE_DEVICES", list)));
            command.envs(cuda.map(|list| ("CUDA_VISIBLE_DEVICES", list)));
            let (finished, log) = driver.run(&mut command);
            finished.passed();
            let ran_on: Vec<_> = log.dispatches_of("add").iter().map(|it| it.gpu).collect();
            assert_eq!(ran_on, expected, "{command:?}");
        }
    }
}

fn a_list_that_names_no_gpu_is_an_error(rocr: Rocr) {
    let program = build("gpus", &["gfx906", "gfx90a"]).output("gpus");
    for list in ["-1", ""] {
        let mut command = on_hsa(&program);
        let (finished, _) = one_gpu(rocr).run(command.env("HIP_VISIBLE_DEVICES", list));
        let finished = finished.said(&[&format!("HIP_VISIBLE_DEVICES={list} names none")]);
        assert!(finished.stdout.contains("hipErrorNoDevice"), "{finished:#?}");
    }
}
