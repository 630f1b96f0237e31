//! Living with the sanitizer: stacks, suppressions, filters, seeds, test runners and other formats.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;
use test_support::{Finished, hipcc, run};

use crate::{LINES, built, checked, marked, place, program, reported};

/// Runs a planted bug in `folder`.
fn planted(folder: &TempDir, options: &[&str], name: &str, case: &str) -> Finished {
    let options = [&["--sanitize"], options].concat();
    run(checked(&options, "gfx90a", program(name)).args([case, "1"]).current_dir(folder))
}

fn functions(action: &Value) -> Vec<&str> {
    action["stack"].as_array().unwrap().iter().map(|it| it["function"].as_str().unwrap()).collect()
}

#[test]
fn a_report_has_the_stacks_of_the_device_and_the_host() {
    let (finished, report) = reported(&[], &program("memory"), "gfx90a", &["atomic_past", "1"]);
    let finding = &report["findings"][0];
    assert_eq!(functions(&finding["actions"][0]), ["atomicAdd", "count(int*, int)"]);
    let [launch, allocation] = [0, 1].map(|index| &finding["causes"][index]);
    assert_eq!(functions(launch), ["case_atomic_past(int)", "main"]);
    assert!(functions(allocation).ends_with(&["case_atomic_past(int)", "main"]), "{allocation}");
    finished.said(&["#0 atomicAdd /", "\n  launched at /", "\n  allocated at /", "check.h:"]);

    let folder = TempDir::new().unwrap();
    let said = planted(&folder, &[], "streams", "double_free").stderr;
    for what in ["allocated", "freed"] {
        let line = said.lines().find(|it| it.starts_with(&format!("  {what} at /"))).expect(&said);
        let place = format!("/streams.hip:{}", marked("streams", what).first().unwrap());
        assert!(line.ends_with(&place), "{said}");
    }
}

#[test]
fn printed_suppressions_suppress_their_findings_and_no_others() {
    let folder = TempDir::new().unwrap();
    for (name, case) in [
        ("races", "in_place"),
        ("streams", "no_event"),
        ("streams", "refused_launch"),
        ("waves", "no_wait"),
    ] {
        let printed = planted(&folder, &["--print-suppressions"], name, case).stderr;
        fs::write(folder.path().join("known"), printed.split_once("suppresses them:\n").unwrap().1)
            .unwrap();
        let quiet = planted(&folder, &["--suppressions=known"], name, case).passed();
        assert!(!quiet.stderr.contains(".hip:"), "{quiet:#?}");
        assert_eq!(
            planted(&folder, &["--suppressions=known"], "races", "overlapping").status.code(),
            Some(1)
        );
    }
}

#[test]
fn suppressions_go_by_kind_kernel_and_place() {
    let folder = TempDir::new().unwrap();
    let with = |text: &[u8]| {
        fs::write(folder.path().join("known"), text).unwrap();
        planted(&folder, &["--suppressions=known"], "memory", "atomic_past")
    };
    let line = format!("* at={}", place("memory", "atomic_past"));
    let wide = Vec::from_iter(
        "\u{feff}# Ours\r\nout-of-bounds\r\n".encode_utf16().flat_map(u16::to_le_bytes),
    );
    for text in [
        "out-of-bounds",
        "* kernel=count # known",
        "* kernel='count(int*, int)'",
        "* at=atomicAdd",
        "* at=programs/mem*.hip",
        "* at=case_atomic_past",
        &line,
    ] {
        with(text.as_bytes()).passed().said(&["1 finding suppressed"]);
    }
    with(&wide).passed();
    for text in [
        "",
        "data-race",
        "* kernel=coun",
        "* at=emory.hip",
        "* at=memory.hip:1",
        "* kernel=count at=races.hip",
    ] {
        assert_eq!(with(text.as_bytes()).status.code(), Some(1), "{text}");
    }
    for (text, said) in [
        (
            "\nout-of-bound",
            "known:2: `out-of-bound` is not a kind of finding; the nearest is `out-of-bounds`",
        ),
        ("* file=a.hip", "neither kernel=PATTERN nor at=PATTERN"),
        ("* kernel='a", "quotation is not closed"),
        ("version 2", "reads only `version 1`"),
    ] {
        let refused = with(text.as_bytes()).said(&[said]);
        assert_eq!((refused.status.code(), &*refused.stdout), (Some(2), ""));
    }
}

#[test]
fn only_the_kernels_that_are_named_are_checked() {
    let folder = TempDir::new().unwrap();
    assert_eq!(planted(&folder, &["--kernel=f*"], "memory", "write_past").status.code(), Some(1));
    let none = planted(&folder, &["--kernel=other"], "memory", "write_past");
    assert_eq!(none.said(&["no kernel that ran fits --kernel"]).status.code(), Some(2));
    // What an unwatched kernel wrote counts as written.
    assert_eq!(
        planted(&folder, &["--kernel=reverse"], "memory", "long_padding").passed().stderr,
        ""
    );
    planted(&folder, &["--kernel=consume"], "streams", "no_event").passed();
}

#[test]
fn a_seed_chooses_the_schedule_and_a_report_gives_it() {
    let folder = TempDir::new().unwrap();
    let seeded = |seed: &str| planted(&folder, &[seed], "races", "hidden_in_order");
    let default = planted(&folder, &[], "races", "hidden_in_order").said(&["--seed 0 repeats"]);
    assert_eq!(seeded("--seed=0").stderr, default.stderr);
    seeded("--seed=1").passed();
    let interleaved = seeded("--seed=3").said(&["--seed 3 repeats"]);
    assert_eq!(seeded("--seed=3").stderr, interleaved.stderr);
}

#[test]
fn ctest_fails_the_test_that_has_the_bug() {
    let folder = TempDir::new().unwrap();
    let (races, streams) = (program("races"), program("streams"));
    let tests = [
        ("racy", &races, "in_place 1"),
        ("sound", &races, "in_place 0"),
        ("refused", &streams, "refused_launch 1"),
    ];
    let lines =
        tests.map(|(name, program, words)| format!("add_test({name} {program:?} {words})\n"));
    fs::write(folder.path().join("CTestTestfile.cmake"), lines.concat()).unwrap();
    let finished = run(checked(&["--sanitize"], "gfx90a", "ctest")
        .arg("--output-on-failure")
        .current_dir(&folder));
    let outputs = Vec::from_iter(finished.stdout.split("Start ").skip(1));
    assert!(
        outputs[0].contains("Failed") && outputs[0].contains(&place("races", "in_place")),
        "{finished:#?}"
    );
    assert!(outputs[1].contains("Passed") && !outputs[1].contains("hipstate"), "{finished:#?}");
    assert!(
        outputs[2].contains("Failed") && outputs[2].contains(&place("streams", "refused_launch")),
        "{finished:#?}"
    );
    finished.said(&["has 2 findings"]);
}

#[test]
fn sarif_places_a_finding_from_the_working_folder() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("found.sarif");
    let mut command =
        checked(&["--sanitize", "--sarif", file.to_str().unwrap()], "gfx90a", program("races"));
    let (_, report) = reported(&[], &program("races"), "gfx90a", &["in_place", "1"]);
    // A cached program may have been built in another checkout.
    let built_in = std::path::Path::new(
        report["findings"][0]["actions"][0]["place"]["file"].as_str().unwrap(),
    );
    run(command.args(["in_place", "1"]).current_dir(built_in.ancestors().nth(2).unwrap()));
    let log: Value = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let (run, result) = (&log["runs"][0], &log["runs"][0]["results"][0]);
    assert_eq!((&log["version"], &result["ruleId"]), (&"2.1.0".into(), &"data-race".into()));
    assert_eq!(
        run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"],
        "data-race"
    );
    let places =
        [&result["locations"][0], &result["relatedLocations"][0]].map(|it| &it["physicalLocation"]);
    assert_eq!(places[0]["artifactLocation"]["uri"], "programs/races.hip");
    let lines = places.map(|it| it["region"]["startLine"].as_u64().unwrap() as usize);
    assert_eq!(marked("races", "in_place"), lines.into());
}

#[test]
fn no_report_replaces_another_kind_of_file() {
    let folder = TempDir::new().unwrap();
    fs::write(folder.path().join("mine"), "{}").unwrap();
    for flag in ["--json", "--sarif", "--coverage"] {
        let refused = planted(&folder, &[flag, "mine"], "memory", "write_past");
        assert_eq!(refused.said(&["would be lost"]).status.code(), Some(2));
        for _ in 0..2 {
            assert_eq!(
                planted(&folder, &[flag, &flag[2..]], "memory", "write_past").status.code(),
                Some(1)
            );
        }
    }
    assert_eq!(fs::read(folder.path().join("mine")).unwrap(), b"{}");
}

#[test]
fn coverage_counts_waves_for_each_line_also_of_code_that_was_never_loaded() {
    let unused = built(hipcc(&["gfx90a"]).args([LINES, "-DUNUSED", "-c", "-fPIC"]), "covered");
    let folder = TempDir::new().unwrap();
    let object = folder.path().join("unused.o");
    fs::copy(unused, &object).unwrap();
    let main = built(hipcc(&["gfx90a"]).args([LINES, "-c", "-fPIC"]), "covered");
    run(Command::new("c++")
        .args([&main, &object])
        .args(["-lamdhip64", "-o", "both"])
        .current_dir(&folder))
    .succeeded();
    let mut command = checked(&["--coverage=device.info"], "gfx90a", "sh");
    run(command.args(["-c", "./both; ./both"]).current_dir(&folder))
        .succeeded()
        .said(&["lines of device code ran"]);
    let text = fs::read_to_string(folder.path().join("device.info")).unwrap();
    // Two runs of four waves, of which one takes the first branch.
    for (mark, count) in
        [("always", 8), ("first_wave", 2), ("inlined", 2), ("never", 0), ("unloaded", 0)]
    {
        let line = marked("covered", mark).pop_first().unwrap();
        assert!(text.contains(&format!("\nDA:{line},{count}\n")), "{mark}\n{text}");
    }
    assert_eq!(text.matches("SF:").count(), 1, "{text}");
    assert!(
        text.contains("\nFNDA:8,_Z8branchesPii\n") && text.contains("\nFNF:2\nFNH:1\n"),
        "{text}"
    );
}
