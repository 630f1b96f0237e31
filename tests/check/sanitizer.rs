//! Planted bugs and their corrected twins, and programs that must stay silent.

use std::collections::BTreeSet;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;

use test_support::{
    Build, Finished, clang22, clang22_without_library, hipcc, rocsparse_flags, run,
};

use crate::{LINES, TARGETS, built, checked, hipstate, marked, place, program, reported};

const MEMORY: &[(&str, &str)] = &[
    ("write_past", "out-of-bounds write in global memory"),
    ("wild", "invalid write in global memory"),
    ("host_memory", "out-of-bounds write in global memory"),
    ("byte_past", "out-of-bounds read in global memory"),
    ("byte_before", "out-of-bounds read in global memory"),
    ("byte_written_past", "out-of-bounds write in global memory"),
    ("straddle", "out-of-bounds read in global memory"),
    ("page_past", "out-of-bounds read in global memory"),
    ("uniform_past", "out-of-bounds read in global memory"),
    ("atomic_past", "out-of-bounds write in global memory"),
    ("variable_past", "out-of-bounds write in global memory"),
    ("freed", "use after free in global memory"),
    ("unwritten", "uninitialised read in global memory"),
    ("short_fill", "uninitialised read in global memory"),
    ("copy_of_unwritten", "uninitialised read in global memory"),
    ("unwritten_counter", "uninitialised read in global memory"),
    ("unwritten_head", "uninitialised read in global memory"),
    ("fetched_copy", "uninitialised read in global memory"),
    ("unwritten_test", "uninitialised read in global memory"),
    ("through_tiles", "uninitialised read in LDS"),
    ("lds_write_past", "out-of-bounds write in LDS"),
    ("lds_write_far", "out-of-bounds write in LDS"),
    ("lds_read_past", "out-of-bounds read in LDS"),
    ("lds_unwritten", "uninitialised read in LDS"),
    ("lds_merged", "uninitialised read in LDS"),
    ("private_write_past", "out-of-bounds write in private memory"),
    ("private_read_past", "out-of-bounds read in private memory"),
];

const IN_LDS: &str = "data race in LDS";
const GLOBAL: &str = "data race in global memory";
pub(crate) const RACES: &[(&str, &str)] = &[
    ("missing_barrier", IN_LDS),
    ("reused_tile", IN_LDS),
    ("replicated_tile", IN_LDS),
    ("late_zero", IN_LDS),
    ("late_ticket", IN_LDS),
    ("early_total", IN_LDS),
    ("same_output", GLOBAL),
    ("last_wins", GLOBAL),
    ("lost_update", GLOBAL),
    ("in_place", GLOBAL),
    ("overlapping", GLOBAL),
    ("global_within_workgroup", GLOBAL),
    ("many_readers", GLOBAL),
    ("bytes", GLOBAL),
    ("no_fences", GLOBAL),
    ("no_release", GLOBAL),
    ("no_acquire", GLOBAL),
    ("consumer_first", GLOBAL),
    ("flag_before_data", GLOBAL),
    ("broken_chain", GLOBAL),
    ("last_workgroup", GLOBAL),
    ("wrong_lock", GLOBAL),
    ("reset_while_read", GLOBAL),
    ("fourth_reader", GLOBAL),
    ("hidden_in_order", GLOBAL),
    ("hidden_in_reverse", GLOBAL),
    ("volatile_update", GLOBAL),
    ("unlocked_first", GLOBAL),
    ("unlocked_last", GLOBAL),
    ("hasty_first", GLOBAL),
    ("hasty_last", GLOBAL),
];

const SHUFFLE: &str = "use of a value from an inactive lane";
const WAIT: &str = "missing or short s_waitcnt";
pub(crate) const WAVES: &[(&str, &str)] = &[
    ("barrier_in_test", "divergent barrier"),
    ("lanes_skip_barrier", "divergent barrier"),
    ("waves_skip_barrier", "divergent barrier"),
    ("different_barriers", "waves meet at different barriers"),
    ("lanes_share_bin", "data race within a wave in global memory"),
    ("lanes_share_lds", "data race within a wave in LDS"),
    ("inactive_neighbour", SHUFFLE),
    ("inactive_in_sum", SHUFFLE),
    ("no_wait", WAIT),
    ("short_wait", WAIT),
    ("wrong_counter", WAIT),
    ("scalar_order", WAIT),
    ("untaken_path", WAIT),
    ("lock_in_wave", "endless loop"),
    ("flag_never_set", "endless loop"),
];

/// What only some targets have, or show.
const LOAD_TO_LDS: (&str, &str) = ("load_to_lds", WAIT);
const NARROW_SCOPE: (&str, &str) = ("narrow_scope", "too narrow a scope in global memory");
const UNSAFE_ATOMIC: (&str, &str) =
    ("unsafe_atomic", "float atomic that is dropped on fine-grained memory");

const BETWEEN_STREAMS: &str = "data race between streams";
const OUTSIDE: &str = "copy or fill outside its allocation";
const STREAMS: &[(&str, &str)] = &[
    ("no_event", BETWEEN_STREAMS),
    ("other_order", BETWEEN_STREAMS),
    ("stale_event", BETWEEN_STREAMS),
    ("wrong_wait", BETWEEN_STREAMS),
    ("long_ago", BETWEEN_STREAMS),
    ("non_blocking", BETWEEN_STREAMS),
    ("copy_too_early", BETWEEN_STREAMS),
    ("fill_too_late", BETWEEN_STREAMS),
    ("rows", BETWEEN_STREAMS),
    ("free_too_early", BETWEEN_STREAMS),
    ("graph", BETWEEN_STREAMS),
    ("double_free", "double free"),
    ("interior_free", "interior free"),
    ("long_copy", OUTSIDE),
    ("long_fill", OUTSIDE),
    ("long_copy_to_symbol", OUTSIDE),
    ("copy_of_freed", "copy or fill of freed memory"),
    ("refused_launch", "refused launch that nothing checked"),
];

const LOCALS: &[(&str, &str)] = &[
    ("past_kernels", "out-of-bounds write in private memory"),
    ("past_callers", "out-of-bounds write in private memory"),
    ("past_own", "out-of-bounds read in private memory"),
];

pub(crate) const CORRECT: &[(&str, &str)] = &[
    ("waves", "waits_for_host"),
    ("waves", "early_returns"),
    ("waves", "specialised_waves"),
    ("waves", "spare_word"),
    ("waves", "unused_shuffles"),
    ("waves", "unused_half"),
    ("races", "two_guesses"),
    ("streams", "host_waits"),
    ("streams", "flags"),
    ("streams", "pipeline"),
    ("races", "copy_of_lock"),
    ("races", "turnstile"),
    ("races", "unused_exchange"),
    ("races", "volatile_message"),
    ("races", "atomic_load_of_lds"),
    ("memory", "long_padding"),
    ("memory", "zeros_in_lds"),
    ("memory", "padding"),
    ("memory", "widening"),
    ("memory", "long_loop"),
    ("races", "relaxed_atomics"),
    ("races", "same_flag"),
    ("races", "one_wave"),
    ("races", "compare_and_swap"),
    ("races", "float_atomics"),
    ("races", "flag_in_lds"),
    ("races", "polled_in_lds"),
    ("races", "lock_in_lds"),
    ("races", "two_launches"),
];

fn sanitized(program: &Path, target: &str, case: &str, is_planted: bool) -> Finished {
    run(checked(&["--sanitize"], target, program).args([case, if is_planted { "1" } else { "0" }]))
}

/// The runtime itself explains a call that fails.
fn is_silent(finished: &Finished) -> bool {
    let is_remark =
        |it: &str| it.starts_with("hipstate: hipLaunchKernel: ") || it.contains("no kernel ran");
    finished.stderr.lines().all(is_remark)
}

/// Runs every case before it fails, so that one failure does not hide the others.
fn assert_found(name: &str, program: &Path, targets: &[&str], cases: &[(&str, &str)]) {
    let mut failures = Vec::new();
    for (target, &(case, kind)) in
        targets.iter().flat_map(|it| cases.iter().map(move |case| (it, case)))
    {
        let (bug, report) = reported(&[], program, target, &[case, "1"]);
        let findings = || report["findings"].as_array().unwrap().iter();
        let places = findings().flat_map(|it| it["actions"].as_array().unwrap()).map(|it| {
            let file = it["place"]["file"].as_str().unwrap_or_default();
            format!("{}:{}", file.rsplit('/').next().unwrap(), it["place"]["line"])
        });
        let expected = BTreeSet::from_iter(
            marked(name, case).into_iter().map(|line| format!("{name}.hip:{line}")),
        );
        if BTreeSet::from_iter(places) != expected
            || BTreeSet::from_iter(findings().map(|it| it["title"].as_str().unwrap()))
                != [kind].into()
            || !expected.iter().map(|it| &it[..]).chain([kind]).all(|it| bug.stderr.contains(it))
            || bug.status.code() != Some(1)
        {
            failures.push(format!("{case} on {target}: {}\n{}", bug.status, bug.stderr));
        }
        let twin = sanitized(program, target, case, false);
        if !twin.status.success() || !is_silent(&twin) {
            failures.push(format!(
                "the twin of {case} on {target}: {}\n{}{}",
                twin.status, twin.stdout, twin.stderr
            ));
        }
    }
    assert!(failures.is_empty(), "{}", failures.join("\n"));
}

fn assert_silent(program: impl Fn(&str) -> std::path::PathBuf, targets: &[&str], except: &[&str]) {
    for &(name, case) in
        CORRECT.iter().filter(|it| !except.contains(&it.0) && !except.contains(&it.1))
    {
        for target in targets {
            assert_eq!(
                sanitized(&program(name), target, case, false).passed().stderr,
                "",
                "{case} on {target}"
            );
        }
    }
}

#[test]
fn memory_errors_are_found_at_their_lines() {
    assert_found("memory", &program("memory"), &TARGETS, MEMORY);
}

#[test]
fn races_are_found_at_their_lines() {
    assert_found("races", &program("races"), &TARGETS, RACES);
}

/// Only there does a workgroup's acquire leave an instruction.
#[test]
fn a_lock_needs_its_fence_within_a_workgroup_on_rdna() {
    let cases = [("hasty_first_wave", GLOBAL), ("hasty_last_wave", GLOBAL)];
    assert_found("races", &program("races"), &["gfx1030"], &cases);
    assert_eq!(sanitized(&program("races"), "gfx90a", cases[0].0, true).passed().stderr, "");
}

#[test]
fn a_program_that_uses_waits_for_values_and_pools_is_silent() {
    let program = hipcc(&["gfx90a"]).input("tests/hip/programs/streaming.hip").output("streaming");
    let finished = run(checked(&["--sanitize"], "gfx90a,soft:gfx90a", program).arg("quarantined"));
    assert!(!finished.passed().stderr.contains("race"));
}

#[test]
fn mistakes_inside_a_workgroup_are_found_at_their_lines() {
    let program = program("waves");
    assert_found("waves", &program, &TARGETS, &[WAVES, &[LOAD_TO_LDS, UNSAFE_ATOMIC]].concat());
    assert_found("waves", &program, &["gfx1030"], &[NARROW_SCOPE]);
}

#[test]
fn newer_targets_have_their_own_counters_and_scopes() {
    let compiler = clang22_without_library(&["gfx950", "gfx1201"]);
    let program = built(compiler.args([LINES]), "waves");
    let waits = WAVES.iter().copied().filter(|it| it.1 == WAIT);
    assert_found(
        "waves",
        &program,
        &["gfx950", "gfx1201"],
        &Vec::from_iter(waits.chain([NARROW_SCOPE])),
    );
    assert_found("waves", &program, &["gfx950"], &[LOAD_TO_LDS]);
    for target in ["gfx950", "gfx1201"] {
        assert_eq!(sanitized(&program, target, "unsafe_atomic", true).passed().stderr, "");
    }
}

#[test]
fn mistakes_of_the_host_are_found_at_their_lines() {
    assert_found("streams", &program("streams"), &TARGETS, STREAMS);
    assert!(is_silent(&sanitized(&program("streams"), "gfx90a", "probes", false).passed()));
}

#[test]
fn overruns_of_local_arrays_are_found_with_debug_information() {
    let program = built(hipcc(&TARGETS).args(["-O0", "-g"]), "locals");
    assert_found("locals", &program, &TARGETS, LOCALS);
    let said = ["offset 16 of the local variable first, which has 16 bytes", "#1 arrays("];
    sanitized(&program, "gfx90a", "past_callers", true).said(&said);
}

#[test]
fn correct_idioms_are_silent() {
    assert_silent(program, &TARGETS, &[]);
}

fn assert_all(compiler: impl Fn() -> Build, targets: &[&str], hidden: &[&str]) {
    let program = |name: &str| built(compiler().args([LINES]), name);
    for (name, cases) in [("memory", MEMORY), ("races", RACES), ("waves", WAVES)] {
        if hidden.contains(&name) {
            continue;
        }
        let cases = Vec::from_iter(cases.iter().copied().filter(|it| !hidden.contains(&it.0)));
        assert_found(name, &program(name), targets, &cases);
    }
    assert_silent(program, targets, hidden);
}

#[test]
#[ignore = "full tier"]
fn on_older_targets() {
    const OLDER: &[&str] = &["gfx803", "gfx906"];
    assert_all(|| hipcc(OLDER), OLDER, &["waves", "streams"]);
}

#[test]
#[ignore = "full tier"]
fn with_a_newer_compiler() {
    const NEWER: &[&str] = &["gfx90a", "gfx942", "gfx1030", "gfx1100", "gfx1201"];
    assert_all(|| clang22(NEWER), NEWER, &["streams"]);
    assert_found("locals", &built(clang22(NEWER).args(["-O0", "-g"]), "locals"), NEWER, LOCALS);
}

#[test]
#[ignore = "full tier"]
fn on_cdna4_rdna1_and_rdna4() {
    const FAMILIES: &[&str] = &["gfx950", "gfx1010", "gfx1201"];
    assert_all(|| clang22(FAMILIES), FAMILIES, &[]);
}

/// Atomics are calls into HIP's headers there. Every call waits for all stores, as a release does.
#[test]
#[ignore = "full tier"]
fn in_unoptimised_code() {
    assert_all(
        || hipcc(&TARGETS).args(["-O0"]),
        &TARGETS,
        &["waves", "streams", "no_release", "last_workgroup", "hasty_last"],
    );
}

#[test]
fn a_report_names_the_lane_and_the_allocation_and_counts() {
    let report = sanitized(&program("memory"), "gfx1030", "write_past", true).said(&[
        "in kernel fill(int*, int), 3 times\n",
        "offset 400 of device allocation #1, which has 400 bytes",
        "by workgroup (1, 0, 0), work-item (36, 0, 0): wave 1, lane 4\n",
    ]);
    assert_eq!((&*report.stdout, report.stderr.matches("write of").count()), ("PASS\n", 1));
    let said = |case, part| sanitized(&program("memory"), "gfx90a", case, true).said(&[part]);
    said("byte_before", "offset -1 of device allocation #1, which has 13 bytes");
    said("variable_past", "offset 40 of the variable table, which has 40 bytes");
    said("lds_read_past", "offset 101 of the workgroup's LDS, which has 101 bytes");
    said("freed", "offset 0 of freed allocation #1, which has 256 bytes");
}

#[test]
fn a_race_names_both_lanes() {
    sanitized(&program("races"), "gfx90a", "in_place", true).said(&[
        "offset 256 of device allocation",
        "by workgroup (0, 0, 0), work-item (63, 0, 0): wave 0, lane 63\n",
        "by workgroup (1, 0, 0), work-item (0, 0, 0): wave 0, lane 0\n",
    ]);
}

#[test]
fn without_line_tables_it_gives_the_offset_and_the_flag() {
    let program = built(hipcc(&["gfx90a"]), "memory");
    sanitized(&program, "gfx90a", "write_past", true).said(&["at fill(int*, int)+0x", LINES]);
}

#[test]
fn a_seed_gives_the_same_findings_on_any_number_of_threads() {
    for (case, seed) in [("broken_chain", "0"), ("broken_chain", "2"), ("many_readers", "1")] {
        let [one, many] = ["1", "8"].map(|threads| {
            let mut command = checked(&["--sanitize", "--seed", seed], "gfx1030", program("races"));
            run(command.env("HIPSTATE_THREADS", threads).args([case, "1"]))
                .said(&["data race"])
                .stderr
        });
        assert_eq!(one, many);
    }
}

#[test]
fn a_leak_is_a_note() {
    sanitized(&program("memory"), "gfx90a", "leak", false)
        .passed()
        .said(&["1 allocation leaked", "1234 bytes"]);
}

#[test]
fn the_processes_of_a_script_share_one_report_and_keep_its_status() {
    let script = |text: &str| {
        run(checked(&["--sanitize"], "gfx90a", "sh").args(["-c", text]).arg(program("memory")))
    };
    let twice =
        script("$0 write_past 1; $0 write_past 1; true").said(&["6 times", "has 1 finding"]);
    assert_eq!(twice.status.code(), Some(1));
    let at = place("memory", "write_past");
    assert_eq!(script("$0 write_past 1; exit 7").said(&[&at]).status.code(), Some(7));
    assert_eq!(script("$0 write_past 1; kill -TERM $$").said(&[&at]).status.signal(), Some(15));
    let forwarded = script("trap 'exit 9' USR1; kill -USR1 $PPID; while :; do sleep 0.1; done");
    assert_eq!(forwarded.said(&["no kernel ran"]).status.code(), Some(9));
}

#[test]
fn it_needs_the_software_agent() {
    let refused = run(hipstate().args(["run", "--sanitize", "--agents", "soft,hsa", "true"]));
    assert_eq!(refused.said(&["--sanitize needs the software agent"]).status.code(), Some(2));
    let default =
        run(hipstate().args(["run", "--sanitize"]).arg(program("memory")).args(["freed", "0"]));
    assert_eq!(default.passed().stderr, "");
}

fn assert_programs_are_silent(names: &[&str], libraries: &[String]) {
    for name in names {
        let program = hipcc(&TARGETS)
            .input(format!("tests/programs/{name}.hip"))
            .args(libraries)
            .output(name);
        for target in TARGETS {
            assert_eq!(
                run(&mut checked(&["--sanitize"], target, &program)).passed().stderr,
                "",
                "{name} on {target}"
            );
        }
    }
}

#[test]
fn small_programs_are_silent() {
    assert_programs_are_silent(&["saxpy", "globals", "calls", "printf"], &[]);
}

#[test]
#[ignore = "full tier"]
fn larger_programs_are_silent() {
    assert_programs_are_silent(
        &["kernargs", "matmul", "reduce", "math", "streams", "rocprim"],
        &[],
    );
    assert_programs_are_silent(&["rocrand"], &["-lrocrand".into()]);
    assert_programs_are_silent(&["rocsparse"], &rocsparse_flags());
}
