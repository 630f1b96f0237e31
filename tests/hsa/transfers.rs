//! Copies and fills: their results, and the packets that they take.

use test_driver::log::{Record, Scope};
use test_driver::{Driver, Log, Rocr};
use test_support::run;

use crate::{build, on_both, on_each_rocr, on_hsa, one_gpu, program};

on_each_rocr!(
    every_alignment_and_shape_is_right,
    one_between_two_kernels_takes_no_more_packets_than_under_amds_hip,
);

fn every_alignment_and_shape_is_right(rocr: Rocr) {
    run(one_gpu(rocr).gpu("gfx1030").apply(&mut on_hsa(&program("blits")))).passed();
}

#[test]
#[ignore = "full tier"]
fn the_kernels_of_each_generation_are_right() {
    for target in [
        "gfx803", "gfx900", "gfx908", "gfx942", "gfx1030", "gfx1010", "gfx1100", "gfx1151",
        "gfx1201",
    ] {
        let rocr = if target == "gfx803" { Rocr::V5 } else { Rocr::V6 };
        let driver = Driver::new().gpu(target).rocr(rocr).large_bar();
        let (finished, log) = driver.run(&mut on_hsa(&program("blits")));
        finished.passed();
        assert!(log.dispatches_of("hipstate_copy").len() > 1280, "{target}");
    }
}

#[test]
#[ignore = "full tier"]
fn more_than_4_gib_are_one_dispatch() {
    let (finished, log) = one_gpu(Rocr::V6).run(on_hsa(&program("blits")).arg("huge"));
    assert_eq!(finished.passed().stdout, "PASS\n");
    // The other one brings the last bytes to the host.
    assert_eq!(log.dispatches_of("hipstate_copy").len(), 2);
}

/// For each case of between.hip, what was sent from its first kernel to the wait behind its second.
fn cases(log: &Log) -> Vec<Vec<&Record>> {
    let is =
        |record: &Record, name| matches!(record, Record::Dispatch(it) if it.kernel.contains(name));
    let is_work =
        |it: &&Record| matches!(it, Record::Dispatch(_) | Record::Barrier { .. } | Record::Copy(_));
    let work: Vec<_> = log.0.iter().filter(is_work).collect();
    let places = |name| (0..work.len()).filter(|&at| is(work[at], name)).collect::<Vec<_>>();
    let spans = places("before").into_iter().zip(places("after"));
    spans.map(|(first, last)| work[first..last + 2].to_vec()).collect()
}

fn one_between_two_kernels_takes_no_more_packets_than_under_amds_hip(rocr: Rocr) {
    let program = build("between", &["gfx90a"]).output("between");
    let [(_, theirs), (_, ours)] = on_both(&one_gpu(rocr), &program, &[]);
    let (theirs, ours) = (cases(&theirs), cases(&ours));
    assert_eq!((theirs.len(), ours.len()), (10, 10));
    for (case, (theirs, ours)) in theirs.iter().zip(&ours).enumerate() {
        assert!(ours.len() <= theirs.len(), "{case}: {ours:#?} {theirs:#?}");
        let [Record::Dispatch(first), Record::Dispatch(blit), Record::Dispatch(_), _] = ours[..]
        else {
            panic!("{case}: {ours:#?}");
        };
        assert_eq!(blit.queue, first.queue);
        // The last one reads the host's memory, and the host waits for three others.
        assert_eq!(blit.header.acquire == Scope::System, case == 9, "{case}");
        assert_eq!(blit.header.release == Scope::System, [2, 3, 5].contains(&case), "{case}");
    }
}

#[test]
#[ignore = "full tier"]
fn registered_memory_is_not_staged_where_the_driver_has_svm() {
    let driver = one_gpu(Rocr::V6).svm();
    let (finished, log) = driver.run(&mut on_hsa(&program("copies")));
    finished.passed();
    // Pinned memory and two registered kinds, to the device and from it.
    let whole = log.0.iter().filter(|it| matches!(it, Record::Copy(size) if *size == 5 << 20));
    assert_eq!(whole.count(), 6);
    run(driver.apply(&mut on_hsa(&program("blits")))).passed();
}
