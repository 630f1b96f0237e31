//! The simulated driver itself, under clients that are not ours.

use std::process::Command;

use test_driver::Driver;
use test_support::hipcc;

#[test]
fn every_launch_of_amds_hip_is_counted() {
    let program = hipcc(&["gfx90a"]).input("benches/launch.hip").output("launch");
    let (finished, log) =
        Driver::new().gpu("gfx90a").count_only().run(Command::new(program).arg("bench"));
    finished.succeeded();
    assert_eq!(log.summary().dispatches, 1 + 2 * 301 * 200);
}
