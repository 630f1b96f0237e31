//! Rules of real cards that the simulated driver enforces, and what a device says of itself.

use std::collections::BTreeMap;
use std::time::Duration;

use test_driver::{Driver, Rocr};
use test_support::{Build, Finished, clang22_without_library, hipcc, run};

use crate::{build, on_agents, on_both, on_each_rocr, on_hsa, one_gpu, program};

on_each_rocr!(
    calling_the_host_is_refused_without_atomics,
    the_null_stream_gets_over_a_trap,
    what_the_report_tries_on_caches_passes,
);

fn calling_the_host_is_refused_without_atomics(rocr: Rocr) {
    let driver = one_gpu(rocr).without_atomics();
    let printing = hipcc(&["gfx90a"]).input("tests/programs/printf.hip").output("printf");
    let finished = run(driver.apply(&mut on_hsa(&printing))).said(&["atomic operations over PCIe"]);
    assert_eq!(finished.status.code(), Some(1), "{finished:#?}");
    run(driver.apply(&mut on_hsa(&program("fences")))).passed();
}

fn the_null_stream_gets_over_a_trap(rocr: Rocr) {
    let mut command = on_hsa(&program("recovery"));
    run(one_gpu(rocr).apply(command.env("HIPSTATE_EXPECT_FAULTS", "1"))).passed();
}

fn what_the_report_tries_on_caches_passes(rocr: Rocr) {
    let driver = one_gpu(rocr).lag(Duration::from_micros(1));
    run(driver.apply(on_hsa(&program("caches")).arg("5"))).passed();
}

/// The driver holds each packet to a system-scope acquire and to the cache line.
#[test]
#[ignore = "full tier"]
fn gfx12_gets_its_fences_and_its_alignment() {
    let targets = ["gfx1200", "gfx1201"];
    let program = clang22_without_library(&targets).input("tests/hsa/programs/launches.hip");
    let program = program.output("launches");
    for target in targets {
        let driver = Driver::new().gpu(target).rocr(Rocr::V6).count_only();
        let (finished, log) = driver.run(&mut on_hsa(&program));
        finished.passed();
        assert_eq!(log.summary().dispatches, 1000);
    }
}

#[test]
fn a_partial_workgroup_is_refused_if_the_kernel_has_uniform_ones() {
    let program = program("partial");
    for (standard, last) in [("1.2", "100 hipErrorInvalidValue 0"), ("2.0", "100 hipSuccess 100")] {
        let code = Build::new("clang-22")
            .args(["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-O2"])
            .args(["-mcode-object-version=5", &format!("-cl-std=CL{standard}")])
            .input("tests/hsa/programs/partial.cl")
            .output("partial.co");
        for agent in ["hsa", "soft:gfx90a"] {
            let finished = run(one_gpu(Rocr::V5).apply(on_agents(agent, &program).arg(&code)));
            let expected = format!("128 hipSuccess 128\n40 hipSuccess 40\n{last}\n");
            assert_eq!(finished.succeeded().stdout, expected, "{agent}");
        }
    }
}

fn answers(finished: &Finished) -> BTreeMap<&str, &str> {
    finished.stdout.lines().filter_map(|line| line.split_once(": ")).collect()
}

/// HIP 5.2.3 divides by zero when it is asked for an occupancy here.
#[test]
#[ignore = "full tier"]
fn a_device_says_what_it_does_under_amds_hip() {
    // HIP 6.3.3 misreads the metadata, and takes every kernel to be built so.
    let program = build("device", &["gfx90a", "gfx1030"]).args(["-mcumode"]).output("device");
    let machine = Driver::new().rocr(Rocr::V6);
    for driver in [
        machine.clone().gpu("gfx90a").large_bar(),
        machine.gpu("gfx1030").on_second_cpu().without_atomics(),
    ] {
        let [(theirs, _), (ours, _)] = on_both(&driver, &program, &[]);
        let (theirs, ours) = (answers(&theirs), answers(&ours));
        assert!(theirs.len() > 20);
        for (question, answer) in theirs {
            assert_eq!(ours[question], answer, "{question}");
        }
    }
}

/// Free memory is the driver's figure, so it counts what ROCr itself has taken.
#[test]
#[ignore = "full tier"]
fn what_only_current_hip_asks_is_answered_too() {
    let program = build("device", &["gfx90a", "gfx1030"]).output("device");
    for agent in ["hsa", "soft:gfx1030"] {
        let driver = Driver::new().gpu("gfx1030").rocr(Rocr::V6);
        let finished = run(driver.apply(&mut on_agents(agent, &program))).passed();
        // Four SIMDs of 16 waves, or of the four that 201 registers leave.
        let counts = ["light of 64", "many_vgprs of 200"].map(|it| answers(&finished)[it]);
        assert_eq!(counts, ["32", "2"], "{agent}");
    }
    for (rocr, clock) in [(Rocr::V5, "25000"), (Rocr::V6, "100000")] {
        let finished =
            run(one_gpu(rocr).on_second_cpu().apply(on_hsa(&program).arg("all"))).passed();
        let answers = answers(&finished);
        let attributes =
            [92, 10017, 10018, 10019, 10020].map(|it| answers[&*format!("attribute {it}")]);
        assert_eq!(attributes, ["1", clock, "1", "512", &0x7777.to_string()]);
        assert_eq!(answers["free after loading"] != answers["total"], rocr == Rocr::V6);
    }
}
