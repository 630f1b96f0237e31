//! The keys that the command prints for the fixtures, each with its path and the type of its value.

use std::collections::BTreeSet;
use std::fs;

use serde_json::{Value, json};
use test_support::{hipcc, run};

use crate::{compare, hipstate};

const COMMANDS: [&str; 13] = [
    "agents --agents soft",
    "inspect --kernels fixtures/saxpy fixtures/hcc_program fixtures/libkernel_v3.so",
    "inspect --kernels fixtures/inputs/libsplit.so fixtures/inputs/libtwins.a fixtures/inputs/rdc.o",
    "inspect --kernels fixtures/inputs/libcompressed_v3.so fixtures/examples/tour.fatbin",
    "compat --target gfx90a fixtures/saxpy fixtures/inputs/libsplit.so fixtures/inputs/libtwins.a",
    "compat --target MI50 fixtures/libkernel_v2.so fixtures/inputs",
    "compat --target gfx1201 fixtures/saxpy",
    "compat --target sm_90 fixtures/examples/tour.fatbin",
    "diff fixtures/inputs/old.hipfb fixtures/inputs/new.hipfb",
    "diff fixtures/nvidia/old.fatbin fixtures/nvidia/new.fatbin",
    "disasm --encoding --lines --live fixtures/examples/tour.hipfb",
    "unsupported fixtures/saxpy",
    "unsupported fixtures/inputs/v6.co",
];

fn paths(path: String, value: &Value, found: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Null => return,
        Value::Bool(_) => "boolean",
        Value::Number(_) => "number",
        Value::String(_) => "string",
        Value::Array(items) => {
            items.iter().for_each(|item| paths(format!("{path}[]"), item, found));
            "array"
        }
        Value::Object(fields) => {
            fields.iter().for_each(|(key, field)| paths(format!("{path}.{key}"), field, found));
            "object"
        }
    };
    found.insert(format!("{path}: {kind}"));
}

fn advice() -> Value {
    let build = hipcc(&["gfx90a"]).args(["-gline-tables-only"]);
    let build = build.input("tests/check/programs/fences.hip");
    let program = build.depends_on("tests/check/programs/cases.h").output("fences");
    let folder = tempfile::tempdir().unwrap();
    let conf = json!({
        "cmd": program, "args": "alternate", "input_file": "inputs", "tests": 2,
        "kernels": ["alternate"],
    });
    fs::write(folder.path().join("conf.yaml"), conf.to_string()).unwrap();
    fs::write(folder.path().join("inputs"), "1\n3\n").unwrap();
    let finished = run(hipstate().args(["advise", "--json"]).current_dir(&folder)).succeeded();
    serde_json::from_str(&finished.stdout).unwrap()
}

fn trace() -> Value {
    let file = tempfile::NamedTempFile::new().unwrap();
    let options = ["run", "--agents", "soft", "--profile", "--trace"];
    run(hipstate().args(options).arg(file.path()).arg("fixtures/saxpy")).succeeded();
    serde_json::from_reader(file.reopen().unwrap()).unwrap()
}

fn findings() -> Value {
    let build = hipcc(&["gfx90a", "gfx1030"]).args(["-gline-tables-only"]);
    let build = build.input("tests/check/programs/races.hip");
    let program = build.depends_on("tests/check/programs/cases.h").output("races");
    let file = tempfile::NamedTempFile::new().unwrap();
    let options = ["run", "--agents", "soft", "--sanitize", "--json"];
    run(hipstate().args(options).arg(file.path()).arg(program).args(["no_fences", "1"]));
    serde_json::from_reader(file.reopen().unwrap()).unwrap()
}

#[test]
fn the_keys_are_as_recorded() {
    let mut found = BTreeSet::new();
    for line in COMMANDS {
        let finished = run(hipstate().args(line.split(' ')).arg("--json"));
        assert!(matches!(finished.status.code(), Some(0 | 1)), "{finished:#?}");
        let (command, _) = line.split_once(' ').unwrap();
        for object in finished.stdout.lines() {
            paths(command.into(), &serde_json::from_str(object).unwrap(), &mut found);
        }
    }
    paths("advise".into(), &advice(), &mut found);
    paths("sanitize".into(), &findings(), &mut found);
    paths("trace".into(), &trace(), &mut found);
    compare("json.txt", &found);
}
