//! Memory that is mapped by hand, or shared between processes.

use test_support::run;

use crate::{On, build};

#[test]
fn storage_is_mapped_at_reserved_addresses() {
    On::Soft.run(&["gfx90a"], build("mapping").output("mapping"), &[]).passed();
}

#[test]
fn a_kernel_faults_where_it_has_no_access() {
    let program = build("mapping").output("mapping");
    for (mistake, cause) in
        [("ungranted", "hipMemSetAccess"), ("read-only", "write"), ("unmapped", "write")]
    {
        let mut command = On::Soft.command(&["gfx90a"], &program);
        run(command.arg(mistake).env("HIPSTATE_EXPECT_FAULTS", "1")).passed().said(&[cause]);
    }
}

fn share(on: On, case: &str) -> test_support::Finished {
    on.run(&["gfx90a"], build("sharing").output("sharing"), &[case.as_ref()]).passed()
}

#[test]
fn processes_share_memory_events_and_pools() {
    share(On::Soft, "memory");
    share(On::Soft, "descriptors");
}

#[test]
fn a_dead_exporter_gives_errors() {
    share(On::Soft, "dead").said(&["ended before reaching it", "it has ended, or has freed"]);
}

#[test]
#[ignore = "full tier: it needs root"]
fn another_user_cannot_open_a_handle() {
    share(On::Soft, "stranger").said(&["it is another user's"]);
}
