//! AMD's variables for finding the call that fails.

use test_support::run;

use crate::{On, build};

/// The program launches a kernel that faults, and asks nothing.
fn standard_error(variables: &[(&str, &str)]) -> String {
    let mut command = On::Soft.command(&["gfx90a"], build("sticky").output("sticky"));
    run(command.arg("unasked").envs(variables.iter().copied())).stderr
}

#[test]
fn a_blocking_launch_returns_its_own_fault() {
    assert!(!standard_error(&[("HIP_LAUNCH_BLOCKING", "0")]).contains("hipLaunchKernel"));
    for setting in [("HIP_LAUNCH_BLOCKING", "1"), ("AMD_SERIALIZE_KERNEL", "3")] {
        let said = standard_error(&[setting]);
        assert!(said.contains("hipLaunchKernel: kernel store(int*)"), "{said}");
    }
}

#[test]
fn the_log_has_failures_and_then_every_call() {
    let logged = |level| standard_error(&[("AMD_LOG_LEVEL", level), ("HIP_LAUNCH_BLOCKING", "1")]);
    let failure = |log: &str| {
        let is_launch =
            |line: &&str| line.contains(" hipLaunchKernel(0x") && line.contains(", {1, 1, 1}, ");
        log.lines()
            .filter(is_launch)
            .any(|line| line.ends_with(") returned hipErrorIllegalAddress"))
    };
    let [none, failures, all] = ["0", "1", "3"].map(logged);
    assert!(!none.contains(" returned "), "{none}");
    assert!(failure(&failures) && !failures.contains("hipSuccess"), "{failures}");
    assert!(failure(&all) && all.contains("hipstate: kernel store(int*)\n"), "{all}");
    assert!(
        all.contains(
            "__hipPushCallConfiguration({1, 1, 1}, {1, 1, 1}, 0, 0x0) returned hipSuccess"
        ),
        "{all}"
    );
}
