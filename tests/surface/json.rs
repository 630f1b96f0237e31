//! The keys that the command prints for the fixtures, each with its path and the type of its value.

use std::collections::BTreeSet;

use serde_json::Value;
use test_support::run;

use crate::{compare, hipstate};

const COMMANDS: [&str; 12] = [
    "agents --agents soft",
    "inspect --kernels fixtures/saxpy fixtures/hcc_program fixtures/libkernel_v3.so",
    "inspect --kernels fixtures/inputs/libsplit.so fixtures/inputs/libtwins.a fixtures/inputs/rdc.o",
    "inspect --kernels fixtures/inputs/libcompressed_v3.so fixtures/examples/tour.fatbin",
    "compat --target gfx90a fixtures/saxpy fixtures/inputs/libsplit.so fixtures/inputs/libtwins.a",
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
    compare("json.txt", &found);
}
