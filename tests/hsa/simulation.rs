//! The simulated driver catches what it claims to, in a client that is not ours.

use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

use test_driver::{Driver, Rocr, VIOLATION};
use test_support::{Build, Finished, cc, run};

use crate::{on_each_rocr, one_gpu};

on_each_rocr!(
    a_correct_client_gets_its_result,
    malformed_packets_are_queue_errors,
    memory_that_this_gpu_lacks_is_a_fault,
    the_host_cannot_read_device_memory,
    silent_corruption_ends_the_process,
);

fn misuse(driver: Driver, mistake: &str) -> Finished {
    let code = Build::new("clang-15")
        .args(["-target", "amdgcn-amd-amdhsa", "-mcpu=gfx90a", "-nogpulib", "-O2"])
        .input("tests/hsa/programs/misuse.cl")
        .output("misuse.co");
    let client =
        cc().input("tests/hsa/programs/misuse.c").args(["-lhsa-runtime64"]).output("misuse");
    run(driver.gpu("gfx90a").apply(Command::new(client).arg(code).arg(mistake)))
}

#[track_caller]
fn expect(rocr: Rocr, mistake: &str, outcome: &str) {
    assert_eq!(misuse(one_gpu(rocr), mistake).succeeded().stdout.trim(), outcome, "{mistake}");
}

fn a_correct_client_gets_its_result(rocr: Rocr) {
    for variant in ["none", "barrier-or", "barrier-value"] {
        expect(rocr, variant, "stored 0x2a");
    }
}

/// The numbers are those of `hsa_status_t`.
fn malformed_packets_are_queue_errors(rocr: Rocr) {
    expect(rocr, "workgroup", "queue error 0x1001");
    expect(rocr, "huge-lds", "queue error 0x1003");
    expect(rocr, "type", "queue error 0x1009");
    expect(rocr, "dimensions", "queue error 0x100d");
}

fn memory_that_this_gpu_lacks_is_a_fault(rocr: Rocr) {
    expect(rocr, "host-address", "memory fault 0x1");
    expect(rocr, "other-gpu", "memory fault 0x1");
}

#[test]
#[ignore = "full tier"]
fn kernargs_can_be_made_to_need_executable_memory() {
    let outcome = |mistake| misuse(one_gpu(Rocr::V6).executable_kernargs(), mistake).stdout;
    assert_eq!([outcome("executable"), outcome("none")], ["stored 0x2a\n", "memory fault 0x4\n"]);
}

fn the_host_cannot_read_device_memory(rocr: Rocr) {
    assert_eq!(misuse(one_gpu(rocr), "host-reads-device").status.signal(), Some(libc::SIGSEGV));
}

fn silent_corruption_ends_the_process(rocr: Rocr) {
    for (mistake, message) in [
        ("misaligned", "store was dispatched with misaligned kernargs"),
        ("no-lds", "store was dispatched with less LDS"),
        ("reuse", "the kernargs of store were reused"),
        ("slot", "the packet of store was overwritten"),
        ("doorbell", "packet 1, which was never reserved"),
    ] {
        let finished = misuse(one_gpu(rocr).lag(Duration::from_secs(2)), mistake).said(&[message]);
        assert_eq!(finished.status.code(), Some(VIOLATION));
    }
}
