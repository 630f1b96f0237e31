//! Fence advice, and the files that say what to run.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;
use test_support::{Finished, clang22, hipcc, run};

use crate::{LINES, TARGETS, built, hipstate, marked, place, program};

const NO_TRAFFIC: &str = "no traffic between workgroups on one side";
const ADJACENT: &str = "next to a barrier or another fence";
const ATOMIC: &str = "traffic is all atomic or volatile (depends on cache behaviour)";

/// A folder with the program and two files.
struct Project(TempDir);

impl Project {
    fn with(program: &Path, conf: impl AsRef<[u8]>, inputs: impl AsRef<[u8]>) -> Self {
        let project = Self(TempDir::with_prefix("my project ").unwrap());
        symlink(program, project.0.path().join("fences")).unwrap();
        project.file("conf.yaml", conf).file("inputs.txt", inputs)
    }

    fn new(conf: impl AsRef<[u8]>, inputs: impl AsRef<[u8]>) -> Self {
        Self::with(&program("fences"), conf, inputs)
    }

    fn file(self, name: &str, contents: impl AsRef<[u8]>) -> Self {
        fs::write(self.0.path().join(name), contents).unwrap();
        self
    }

    fn advise(&self, options: &[&str]) -> Finished {
        run(hipstate().arg("advise").arg(self.0.path().join("conf.yaml")).args(options))
    }

    fn take_log(&self) -> String {
        let path = self.0.path().join("log");
        let log = fs::read_to_string(&path).unwrap();
        fs::remove_file(path).unwrap();
        log
    }

    #[track_caller]
    fn assert_fails(&self, parts: &[&str]) {
        let failed = self.advise(&[]).said(parts);
        assert_eq!((failed.status.code(), &*failed.stdout), (Some(2), ""));
    }
}

fn conf(case: &str, kernels: &str, tests: usize) -> String {
    format!(
        "cmd: ./fences\nargs: {case}\ninput_file: inputs.txt\ntests: {tests}\nkernels: [{kernels}]\n"
    )
}

/// The epoch, place and kind in each line of advice.
fn suggestions(printed: &str) -> Vec<[String; 3]> {
    let parse = |line: &str| {
        let (address, rest) = line.strip_prefix("Fence@: 0x")?.split_once(" | Epoch: ")?;
        u32::from_str_radix(address, 16).unwrap();
        let (epoch, rest) = rest.split_once(" | Info: ")?;
        let (place, kind) = rest.split_once(" | Type: ")?;
        Some([epoch, place.rsplit('/').next()?, kind].map(String::from))
    };
    printed.lines().filter_map(parse).collect()
}

fn assert_advice(program: &Path, targets: &[&str]) {
    let own = [(0, "own_data", NO_TRAFFIC), (1, "after_barrier", ADJACENT), (2, "atomics", ATOMIC)];
    let alone = [(0, "release", NO_TRAFFIC), (1, "acquire", NO_TRAFFIC)];
    let cases: &[(&str, &str, &[_])] = &[
        ("kinds", "2\n3", &own),
        ("gather", "4", &[]),
        ("gather", "1", &alone),
        ("gather", "1\n4\n1", &[]),
        ("alternate", "2", &[(1, "second", NO_TRAFFIC)]),
        ("alternate", "3\n1", &[(0, "first", NO_TRAFFIC)]),
        // Nothing is left after two inputs, and the third must not bring it back.
        ("alternate", "2\n3\n1", &[]),
        ("delegate", "2", &[]),
        ("unrolled", "2", &[]),
        ("relay", "2", &[]),
        ("steal", "2", &[]),
        ("tally", "3", &[]),
    ];
    for &(case, inputs, expected) in cases {
        let project = Project::with(program, conf(case, case, inputs.lines().count()), inputs);
        let line = |&(epoch, mark, kind): &(u32, &str, &str)| {
            [epoch.to_string(), place("fences", mark), kind.into()]
        };
        for target in targets {
            let printed =
                project.advise(&["--agents", &format!("soft:{target}")]).succeeded().stdout;
            assert!(printed.starts_with(&format!(
                "Suggestions after iterating over inputs for {case} kernel\n"
            )));
            assert_eq!(
                suggestions(&printed),
                Vec::from_iter(expected.iter().map(line)),
                "{case} {inputs:?} on {target}:\n{printed}"
            );
        }
    }
}

#[test]
fn only_fences_that_no_input_needs_are_advised_on() {
    assert_advice(&program("fences"), &TARGETS);
}

#[test]
#[ignore = "full tier"]
fn with_other_compilers_and_targets() {
    const NEWER: &[&str] = &["gfx90a", "gfx942", "gfx1100"];
    assert_advice(&built(clang22(NEWER).args([LINES]), "fences"), NEWER);
    assert_advice(&built(hipcc(&["gfx803"]).args([LINES]), "fences"), &["gfx803"]);
    assert_advice(&built(hipcc(&TARGETS).args(["-O0", "-g"]), "fences"), &TARGETS);
}

#[test]
#[ignore = "full tier"]
fn on_cdna4_rdna1_and_rdna4() {
    const FAMILIES: &[&str] = &["gfx950", "gfx1010", "gfx1201"];
    assert_advice(&built(clang22(FAMILIES).args([LINES]), "fences"), FAMILIES);
}

#[test]
fn one_schedule_hides_that_workgroups_take_each_others_items() {
    for case in ["relay", "steal"] {
        let printed = Project::new(conf(case, case, 1), "2").advise(&["--schedules", "1"]);
        let printed = printed.succeeded().stdout;
        assert_eq!(suggestions(&printed).len(), 1, "{printed}");
        assert!(printed.contains("1 input tried, under 1 schedule."), "{printed}");
    }
}

#[test]
fn an_unused_exchange_is_an_atomic_that_may_be_overtaken() {
    let cases =
        [("locked", "locked"), ("locked_atomics", "locked"), ("wave_locked", "wave_locked")];
    for (case, kernel) in cases {
        for target in TARGETS {
            let project = Project::new(conf(case, kernel, 1), "40");
            let printed = project.advise(&["--agents", &format!("soft:{target}")]).succeeded();
            let expected = ["0".into(), place("fences", kernel), ATOMIC.into()];
            assert_eq!(suggestions(&printed.stdout), [expected], "{case} on {target}");
        }
    }
}

#[test]
fn schedules_differ_and_repeat_and_let_a_look_back_finish() {
    let project = Project::new(conf("chain", "chain", 2), "3\n300");
    let [first, second] = [(); 2].map(|()| {
        project.advise(&[]).succeeded();
        project.take_log()
    });
    assert_eq!(first, second);
    let runs = Vec::from_iter(first.lines());
    assert_eq!(runs[..3], ["0 1 2 3 4 5 ", "4 5 2 3 0 1 ", "0 5 1 4 2 3 "]);
    // Three seeds hold workgroups back only after both atomics, and so give the first log.
    assert!(BTreeSet::from_iter(&runs[12..]).len() >= 9);
}

#[test]
fn words_stay_as_they_were_written() {
    let words = "1e6 0x100 1.10 yes True ~ null 007 0o17 +1 .inf 1_000 99999999999999999999999";
    let list = format!("[{}]", words.replace(' ', ", "));
    let lines = format!("\r\n- {}", words.replace(' ', "\r\n- "));
    let cases = [(&*list, words), (&lines, words), (words, words), ("1.10", "1.10"), ("~", "")];
    for (args, expected) in cases {
        let conf = format!(
            "\u{feff}cmd: sh 1e3\nargs: {args}\ninput_file: 0x10\ntests: 01\nkernels: gather"
        );
        let project = Project::new(conf, "").file("0x10", "1.50");
        let project = project.file("1e3", "echo \"$*\" > log; ./fences gather 1");
        project.advise(&["--schedules", "1"]).succeeded();
        assert_eq!(project.take_log(), format!("{expected} 1.50\n").trim_start());
    }
    Project::new(conf("gather", "1.10", 1), "1").assert_fails(&["the kernel 1.10 never ran"]);
}

#[test]
fn notes_say_what_to_write_and_which_inputs_ruled_a_fence_out() {
    let printed = Project::new(conf("all", "gather, kinds, fenceless, chatty", 2), "1\n4\n")
        .advise(&[])
        .succeeded()
        .stdout;
    for part in [
        &format!("{} is needed: ruled out by input 2 (4).", place("fences", "release")),
        &format!("{} was reached by no input", place("fences", "unreached")),
        "__threadfence_block()",
        "holds only for the 2 inputs tried, under 12 schedules",
        "for fenceless kernel\n  None: the kernel has no device-scope fence",
        "for chatty kernel\n  None: the kernel has no device-scope fence",
    ] {
        assert!(printed.contains(part), "{part:?} is not in:\n{printed}");
    }
}

#[test]
fn json_has_every_fence() {
    let printed = Project::new(conf("alternate", "_Z9alternatePiS_", 2), "1\n3\n2\n")
        .advise(&["--json"])
        .succeeded();
    let report: Value = serde_json::from_str(&printed.stdout).unwrap();
    let fences = report["kernels"][0]["fences"].as_array().unwrap().iter();
    let fences = fences.map(|it| json!([it["line"], it["excessive"], it["kind"], it["needed_by"]]));
    let [first, second] = ["first", "second"].map(|mark| marked("fences", mark).pop_first());
    assert_eq!(
        Value::from_iter(fences),
        json!([[first, true, "no_traffic", []], [second, false, "needed", [1]]])
    );
    assert_eq!(report["inputs"], json!(["1", "3"]));
    assert_eq!(report["schedules"], 12);
}

#[test]
fn without_line_tables_it_gives_offsets_and_the_flag() {
    let project =
        Project::with(&built(hipcc(&["gfx90a"]), "fences"), conf("gather", "gather", 1), "1");
    let printed = project.advise(&[]).succeeded().stdout;
    assert_eq!(printed.matches("Info: gather(int*, int*)+0x").count(), 2);
    assert!(printed.contains(LINES));
}

#[test]
fn an_input_can_be_standard_input_or_go_to_a_prolog() {
    let redirected = |tests| conf("[from_input, 0]", "gather", tests) + "redirect: true\n";
    let count = |project: Project| suggestions(&project.advise(&[]).succeeded().stdout).len();
    let files = |tests| {
        Project::new(redirected(tests), "one group\nfour\n")
            .file("one group", "1")
            .file("four", "4")
    };
    assert_eq!([count(files(1)), count(files(2))], [2, 0]);

    // Each run serves both kernels.
    let conf = "{cmd: sh go.sh, args: , input_file: inputs.txt, tests: 2, kernels: [gather, kinds], prolog: yes, redirect: true}";
    let project =
        Project::new(conf, "1 x\n4 y").file("prolog.sh", "echo $1 > groups; echo $2 >> log");
    let project = project.file("go.sh", "echo run$# >> log; ./fences all $(cat groups)");
    assert_eq!(suggestions(&project.advise(&["--schedules", "2"]).succeeded().stdout).len(), 3);
    assert_eq!(project.take_log(), "x\nrun0\n".repeat(2) + &"y\nrun0\n".repeat(2));
}

#[test]
fn files_as_people_save_them_give_the_same_advice() {
    let (conf, inputs) = (conf("'\"alternate\"'", "alternate", 2), "1\n3\n");
    let plain = run(hipstate().arg("advise").current_dir(&Project::new(&conf, inputs).0))
        .succeeded()
        .stdout;
    assert_eq!(suggestions(&plain).len(), 1);
    let variants: [fn(&str) -> Vec<u8>; 4] = [
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("\u{feff}{text}").into(),
        |text| format!("\n{}", text.replace('\n', "  \n\n")).into(),
        |text| {
            format!("\u{feff}{}", text.trim()).encode_utf16().flat_map(u16::to_le_bytes).collect()
        },
    ];
    for saved in variants {
        assert_eq!(Project::new(saved(&conf), saved(inputs)).advise(&[]).succeeded().stdout, plain);
    }
}

#[test]
fn a_failed_run_or_a_kernel_that_never_ran_is_an_error() {
    Project::new(conf("gather", "gather", 2), "1\n2 3").assert_fails(&[
        "input 2 (2 3)",
        "exit status: 1",
        "no such case",
    ]);
    Project::new(conf("gather", "gather, gahter", 1), "1")
        .assert_fails(&["gahter never ran", "gather(int*, int*)"]);
    let with = |extra| Project::new(conf("gather", "gather", 1) + extra, "1");
    with("prolog: true")
        .file("prolog.sh", "exit 3")
        .assert_fails(&["prolog.sh failed", "status: 3"]);
    Project::new(conf("gather", "gather", 1).replace("./fences", "mkdir"), "1")
        .assert_fails(&["input 1 (1) ran with workgroups in order, but not under schedule 2"]);
    with("redirect: true").assert_fails(&["input 1 (1)", "No such file"]);
}

#[test]
fn a_bad_key_is_named() {
    let good = conf("gather", "gather", 1);
    for (old, new, part) in [
        ("kernels", "kernals", "`kernals` is not a key; the nearest is `kernels`"),
        ("cmd: ./fences\n", "", "`cmd`: it is missing"),
        ("tests: 1\n", "", "`tests`: it is missing"),
        ("tests: 1", "tests: many", "`tests`: it must be a number"),
        ("tests: 1", "tests: 5", "`tests` is 5, but"),
        ("inputs.txt", "none.txt", "none.txt"),
        ("[gather]", "[]", "`kernels` names none"),
        ("args: gather", "args: a 'b", "`args`: a quotation"),
        ("args: gather", "prolog: maybe", "`prolog`: it must be true or false"),
        ("args: gather", "args: [[gather]]", "`args`: a word or a list of words"),
        ("args: gather", "tests: 1", "`tests`: it is given more than once"),
        ("./fences", "./absent", "cannot run"),
    ] {
        Project::new(good.replace(old, new), "1").assert_fails(&[part]);
    }
}
