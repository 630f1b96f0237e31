//! Memory that runs out, and allocations, streams and devices in large numbers.

use std::process::Command;

use test_support::run;

use crate::{On, build, machine};

fn case(on: On, gpus: &[&str], name: &str) -> Command {
    let mut command = on.command(gpus, build("resources").args(["-pthread"]).output("resources"));
    command.arg(name);
    command
}

#[test]
fn every_kind_of_device_memory_counts_against_the_total() {
    run(&mut case(On::Soft, &["gfx90a"], "memory")).passed();
    for size in ["64M", " 64 MiB ", "64mb", "67108864"] {
        let finished = run(case(On::Soft, &["gfx90a"], "memory").env("HIPSTATE_MEMORY", size));
        assert_eq!(finished.succeeded().stdout, "67108864\nPASS\n");
    }
}

#[test]
fn memory_on_the_host_takes_none_of_the_device_s() {
    run(case(On::Soft, &["gfx90a"], "host").env("HIPSTATE_MEMORY", "16M")).passed();
}

#[test]
fn a_range_that_is_not_managed_has_no_advice() {
    run(&mut case(On::Soft, &["gfx90a"], "ranges")).passed();
}

#[test]
fn blocks_with_holes_between_them_leave_mappings_and_keep_their_guards() {
    run(case(On::Soft, &["gfx90a"], "blocks").env("HIPSTATE_EXPECT_FAULTS", "1")).passed();
}

#[test]
fn thousands_of_registered_mappings_are_told_apart() {
    run(&mut case(On::Soft, &["gfx90a"], "registrations")).passed();
}

#[test]
fn a_wait_finds_the_busy_among_thousands_of_streams() {
    for on in On::BOTH {
        run(&mut case(on, &["gfx90a"], "streams")).passed();
    }
}

#[test]
fn waits_and_copies_cover_the_streams_that_amds_do() {
    for on in On::BOTH {
        run(&mut case(on, &["gfx90a"; 2], "waits")).passed();
    }
    let mut on_amd = Command::new(build("resources").args(["-pthread"]).output("resources"));
    run(machine(&["gfx90a"; 2]).amd_hip().apply(on_amd.arg("waits"))).passed();
}

#[test]
fn software_agents_are_chosen_and_addressed_as_gpus_are() {
    let listed = |variables: &[(&str, &str)]| {
        let mut command = case(On::Soft, &["gfx1030", "gfx1100", "gfx1030"], "devices");
        run(command.envs(variables.iter().copied())).passed().stdout.replace("PASS\n", "")
    };
    let [first, second, third] =
        ["gfx1030 0000:01:00.0\n", "gfx1100 0000:02:00.0\n", "gfx1030 0000:03:00.0\n"];
    assert_eq!(listed(&[]), [first, second, third].concat());
    assert_eq!(listed(&[("HIP_VISIBLE_DEVICES", "2, 1,7,0")]), [third, second].concat());
    assert_eq!(listed(&[("CUDA_VISIBLE_DEVICES", "GPU-4")]), second);
    assert_eq!(listed(&[("ROCR_VISIBLE_DEVICES", "2,0"), ("HIP_VISIBLE_DEVICES", "1")]), first);
    for nothing in ["", "-1", "3"] {
        assert_eq!(listed(&[("HIP_VISIBLE_DEVICES", nothing)]), "none\n");
    }
}
