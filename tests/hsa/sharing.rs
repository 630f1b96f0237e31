//! Virtual memory, memory between processes, and masks of compute units, by the programs that the
//! software agent runs too.

use std::path::PathBuf;

use test_driver::log::Record;
use test_driver::{Driver, Rocr};
use test_support::{hipcc, run};

use crate::{on_each_rocr, on_hsa, one_gpu};

on_each_rocr!(processes_share_memory_and_events);

fn program(name: &str) -> PathBuf {
    hipcc(&["gfx90a"]).input(format!("tests/hip/programs/{name}.hip")).output(name)
}

fn processes_share_memory_and_events(rocr: Rocr) {
    for driver in [one_gpu(rocr), one_gpu(rocr).large_bar()] {
        run(driver.apply(on_hsa(&program("sharing")).arg("memory"))).passed();
    }
    let dead = run(one_gpu(rocr).apply(on_hsa(&program("sharing")).arg("dead")));
    dead.passed().said(&["it has ended, or has freed"]);
}

#[test]
#[ignore = "full tier"]
fn they_share_descriptors_and_work_without_amds_own_driver() {
    for (case, legacy) in [("descriptors", "1"), ("descriptors", "0"), ("memory", "0")] {
        let mut command = on_hsa(&program("sharing"));
        command.arg(case).env("HSA_ENABLE_IPC_MODE_LEGACY", legacy);
        run(one_gpu(Rocr::V6).apply(&mut command)).passed();
    }
}

#[test]
#[ignore = "full tier: it needs root"]
fn another_user_cannot_open_a_handle() {
    let finished = run(one_gpu(Rocr::V5).apply(on_hsa(&program("sharing")).arg("stranger")));
    finished.passed().said(&["it is another user's"]);
}

#[test]
#[ignore = "full tier"]
fn storage_is_mapped_at_reserved_addresses() {
    // This ROCr puts host memory behind a reservation.
    let mapping =
        hipcc(&["gfx90a"]).input("tests/hip/programs/mapping.hip").args(["-DRESERVED_GIB=1"]);
    let (driver, mapping) = (one_gpu(Rocr::V6), mapping.output("mapping"));
    run(driver.apply(&mut on_hsa(&mapping))).passed();
    for mistake in ["ungranted", "read-only", "unmapped"] {
        let mut command = on_hsa(&mapping);
        run(driver.apply(command.arg(mistake).env("HIPSTATE_EXPECT_FAULTS", "1"))).passed();
    }
}

#[test]
fn a_rocr_without_virtual_memory_is_named() {
    let finished = run(one_gpu(Rocr::V5).apply(&mut on_hsa(&program("mapping"))));
    assert!(finished.said(&["has no hsa_amd_vmem_map"]).stdout.contains("hipErrorNotSupported"));
}

#[test]
fn masks_and_links_are_those_of_amds_hip() {
    let program = crate::build("masks", &["gfx90a", "gfx1030"]).output("masks");
    let driver = Driver::new().gpu("gfx90a").gpu("gfx1030").large_bar();
    let [theirs, ours] = crate::on_both(&driver, &program, &[]).map(|(finished, log)| {
        let mask_of = |wanted| {
            log.0.iter().rev().find_map(|record| match record {
                Record::Mask { queue, words } if *queue == wanted => Some(words[0]),
                _ => None,
            })
        };
        let masks: Vec<_> =
            log.dispatches_of("masked").iter().map(|it| mask_of(it.queue)).collect();
        (finished.stdout, masks)
    });
    assert_eq!(ours.1, [Some(0b101), Some(0b11_0011)]);
    assert_eq!(ours.0, theirs.0);
    assert_eq!(ours.1[0], theirs.1[0]);
}
