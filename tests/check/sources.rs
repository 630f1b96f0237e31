//! The sanitizer without a program's sources, with sources that were edited since, and without line tables.

use std::fs;
use std::path::{Path, PathBuf};

use tempfile::TempDir;
use test_support::{Finished, hipcc, repository, run};

use crate::sanitizer::{CORRECT, RACES, WAVES};
use crate::{LINES, TARGETS, built, checked, source};

const PROGRAMS: [&str; 3] = ["races", "waves", "unmarked"];

const UNMARKED: [&str; 11] = [
    "exchange_after_assignment",
    "releasing_stores",
    "exchange_in_lds",
    "scattered_exchange",
    "unread_stores",
    "stores_of_two_streams",
    "load_of_workgroup_scope",
    "busy_wait",
    "busy_wait_in_lds",
    "queue_in_lds",
    "volatile_stores",
];

/// Bugs whose machine code is that of a correct program with atomics or returns, and those that also
/// take line tables.
const HIDDEN: [&str; 3] = ["last_wins", "early_total", "lanes_share_lds"];
const HIDDEN_WITHOUT_LINES: [&str; 3] =
    ["lanes_skip_barrier", "waves_skip_barrier", "different_barriers"];
/// The same, where such a program would be a strange one.
const NOTED: [&str; 2] = ["same_output", "bytes"];

/// Its line tables lead to sources below the folder that it runs in.
fn relocatable(name: &str) -> PathBuf {
    let map = format!("-fdebug-prefix-map={}=./", repository("").display());
    built(hipcc(&TARGETS).args([LINES, &map, "-fdebug-compilation-dir=."]), name)
}

fn without_lines(name: &str) -> PathBuf {
    built(hipcc(&TARGETS), name)
}

fn sanitized(program: &Path, folder: &Path, target: &str, arguments: [&str; 2]) -> Finished {
    run(checked(&["--sanitize"], target, program).current_dir(folder).args(arguments))
}

/// Runs every case before it fails.
fn assert_right(program: fn(&str) -> PathBuf, folder: &Path, hidden: &[&str], noted: &[&str]) {
    let bugs = RACES.iter().map(|it| ("races", it.0));
    let in_waves = WAVES.iter().filter(|it| it.1.contains("barrier") || it.1.contains("race"));
    let bugs = Vec::from_iter(bugs.chain(in_waves.map(|it| ("waves", it.0))));
    let correct = CORRECT.iter().copied().filter(|it| PROGRAMS.contains(&it.0));
    let correct = correct.filter(|it| it.1 != "waits_for_host").chain(bugs.clone());
    let correct = correct.chain(UNMARKED.map(|it| ("unmarked", it))).map(|it| (it, "0"));
    let bugs =
        bugs.into_iter().chain(["early_broadcast", "update_in_lds"].map(|it| ("unmarked", it)));
    let bugs = bugs.filter(|it| !hidden.contains(&it.1)).map(|it| (it, "1"));
    let mut failures = Vec::new();
    for ((name, case), planted) in correct.chain(bugs) {
        for target in TARGETS {
            let finished = sanitized(&program(name), folder, target, [case, planted]);
            let (status, said) = (finished.status.code(), &finished.stderr);
            let is_right = match planted {
                "0" => status == Some(0) && said.is_empty(),
                _ if noted.contains(&case) => said.contains("data race"),
                _ => status == Some(1) && said.contains("the sanitizer has"),
            };
            failures.extend((!is_right).then(|| format!("{case} {planted} on {target}: {said}")));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

#[test]
fn missing_sources_add_no_finding() {
    assert_right(relocatable, TempDir::new().unwrap().path(), &HIDDEN, &NOTED);
}

#[test]
fn missing_line_tables_add_no_finding() {
    let hidden = [HIDDEN, HIDDEN_WITHOUT_LINES].concat();
    assert_right(without_lines, TempDir::new().unwrap().path(), &hidden, &NOTED);
}

#[test]
fn only_the_sources_that_were_compiled_count() {
    let (folder, original) =
        (TempDir::new().unwrap(), fs::read_to_string(source("races")).unwrap());
    let copy = folder.path().join("tests/check/programs/races.hip");
    fs::create_dir_all(copy.parent().unwrap()).unwrap();
    let status = |case| {
        sanitized(&relocatable("races"), folder.path(), "gfx90a", [case, "1"])
            .status
            .code()
            .unwrap()
    };
    fs::write(&copy, &original).unwrap();
    assert_eq!(["last_wins", "unused_exchange"].map(status), [1, 0]);
    // Every place now reads as an assignment.
    fs::write(&copy, format!("{}=\n", "+".repeat(100)).repeat(original.lines().count())).unwrap();
    assert_eq!(["last_wins", "unused_exchange"].map(status), [0, 0]);
}

#[test]
fn unmarked_atomics_are_silent_with_their_sources() {
    for case in UNMARKED.into_iter().chain(["exchange_of_array"]) {
        for target in TARGETS {
            let finished =
                sanitized(&relocatable("unmarked"), &repository(""), target, [case, "0"]);
            assert_eq!(finished.passed().stderr, "", "{case} on {target}");
        }
    }
}

#[test]
fn a_conflict_in_an_array_that_only_the_source_could_judge_is_a_note() {
    let program = without_lines("unmarked");
    sanitized(&program, &repository(""), "gfx90a", ["exchange_of_array", "0"]).passed().said(&[
        "note: possible data race in global memory",
        "claim(int*)+0x",
        "line tables",
    ]);
}
