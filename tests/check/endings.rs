//! A run succeeds only if all of it was checked and nothing was found, however its processes end.

use std::fs;

use tempfile::TempDir;
use test_support::{Finished, hipcc, run};

use crate::{LINES, built, checked, place};

/// Runs a script, in which `$0` is the program and `$1` is hipstate.
fn script(options: &[&str], text: &str) -> Finished {
    let (folder, program) =
        (TempDir::new().unwrap(), built(hipcc(&["gfx90a"]).args([LINES]), "endings"));
    let mut command = checked(options, "gfx90a", "bash");
    command.args(["-c", text]).arg(program).arg(env!("CARGO_BIN_EXE_hipstate"));
    run(command.current_dir(&folder).env("TMPDIR", folder.path()))
}

#[track_caller]
fn assert_ends(text: &str, status: i32, said: &str) {
    let finished = script(&["--sanitize"], text).said(&[said]);
    assert_eq!(finished.status.code(), Some(status), "{finished:#?}");
}

#[test]
fn a_race_is_reported_while_its_kernel_runs() {
    for ending in ["_exit", "kill", "exec", "closed", "clearenv", "return"] {
        for kernel in ["lds", "stores", "late_load"] {
            assert_ends(&format!("$0 {kernel} {ending}; true"), 1, &place("endings", kernel));
        }
        let correct = script(&["--sanitize"], &format!("$0 correct {ending}; true")).succeeded();
        assert!(!correct.stderr.contains("race"), "{correct:#?}");
    }
}

#[test]
fn a_fault_fails_an_exit_that_runs_no_handlers() {
    for ending in ["_exit", "_Exit", "quick_exit"] {
        let finished = script(&[], &format!("$0 fault {ending}"));
        assert_eq!(finished.said(&["status 1 in place of 0"]).status.code(), Some(1));
        script(&[], &format!("HIPSTATE_EXPECT_FAULTS=1 $0 fault {ending}")).succeeded();
    }
}

#[test]
fn a_process_is_checked_wherever_it_strays() {
    for text in [
        "env -i $0 lds _exit",
        "env -u HIPSTATE_JOURNAL $0 lds _exit",
        "HIPSTATE_JOURNAL= LD_AUDIT= $0 lds _exit",
        "(sleep 0.3; $0 lds _exit) &",
        "setsid --fork sh -c 'sleep 0.3; $0 lds _exit &' $0 <&- >&- 2>&-",
    ] {
        assert_ends(&format!("$0 correct _exit; {text}"), 1, &place("endings", "lds"));
    }
}

#[test]
fn a_process_that_outlasts_the_wait_is_no_success() {
    let text = "$0 correct _exit; tail --pid=$PPID -s 0.1 -f /dev/null &>/dev/null &";
    let late = script(&["--sanitize", "--background-wait=1"], text);
    assert_eq!(late.said(&["still runs: tail", "not checked to its end"]).status.code(), Some(2));
    script(&["--sanitize", "--background-wait=0"], text).succeeded();
    // The shell's own child, which waits for hipstate, is none of the program's.
    script(&[], "exec $1 run --sanitize $0 correct _exit 2> >(cat)").succeeded();
}

#[test]
fn nested_runs_each_get_what_they_ask_for() {
    let at = place("endings", "lds");
    let inner = "$1 run --profile --trace inner $0 lds return 2>&1; cat inner";
    let outer = script(&["--sanitize"], inner).said(&[&at]);
    assert_eq!(outer.status.code(), Some(1));
    assert!(outer.stdout.contains("HOTTEST") && outer.stdout.contains(r#""cat":"kernel""#));
    assert!(
        !outer.stdout.contains("sanitizer has") && !outer.stderr.contains("HOTTEST"),
        "{outer:#?}"
    );

    let outer =
        script(&["--profile"], "env -i $1 run --sanitize $0 lds return 2>&1; echo status $?");
    let inner = outer.succeeded().said(&["HOTTEST"]).stdout;
    assert!(inner.contains(&at) && inner.ends_with("status 1\n"), "{inner}");

    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("in"), "lds return").unwrap();
    let conf = "cmd: $0\ninput_file: in\ntests: 1\nkernels: [lds]";
    let advise = format!(
        "cd {}; echo \"{conf}\" >conf.yaml; $1 advise --schedules 1",
        folder.path().display()
    );
    let outer = script(&["--sanitize"], &advise).said(&[&at]);
    assert!(outer.status.code() == Some(1) && outer.stdout.contains("no device-scope fence"));
}

#[test]
fn a_run_without_hip_fails_unless_that_is_allowed() {
    assert_ends("true", 2, "no HIP call reached hipstate");
    assert_ends("exit 7", 7, "no kernel ran");
    script(&["--sanitize", "--allow-no-hip"], "true").succeeded();
}

#[test]
fn a_lost_journal_is_no_success() {
    let before = "$0 correct _exit; journal=${HIPSTATE_JOURNAL#*:}";
    for (text, said) in [
        ("rm $journal; $0 lds _exit", "cannot read the results"),
        (": >$journal", "cannot read the results"),
        ("truncate -s -1 $journal", "cannot read the results"),
        ("mv $journal away; $0 lds _exit; mv away $journal", "results are incomplete"),
        ("$0 lds no_descriptors", "results are incomplete"),
    ] {
        assert_ends(&format!("{before}; {text}; true"), 2, said);
    }
}
