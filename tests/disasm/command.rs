//! Runs `hipstate disasm`, and assembles code for it.

use std::fs;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::NamedTempFile;
use test_support::{Finished, repository, run};

pub(crate) const HIPSTATE: &str = env!("CARGO_BIN_EXE_hipstate");

pub(crate) fn fixture(name: &str) -> PathBuf {
    repository("fixtures").join(name)
}

/// The command, which finds none of NVIDIA's tools until it is told where they are.
pub(crate) fn command(file: impl AsRef<Path>, arguments: &[&str]) -> Command {
    let mut command = Command::new(HIPSTATE);
    command.arg("disasm").arg(file.as_ref()).args(arguments).env_clear().env("PATH", "");
    command
}

#[track_caller]
pub(crate) fn exits(command: &mut Command, status: i32) -> Finished {
    let finished = run(command);
    assert_eq!(finished.status.code(), Some(status), "{finished:#?}");
    finished
}

#[track_caller]
pub(crate) fn disasm(file: impl AsRef<Path>, arguments: &[&str]) -> String {
    exits(&mut command(file, arguments), 0).stdout
}

/// Each function's JSON.
#[track_caller]
pub(crate) fn functions(command: &mut Command) -> Vec<Value> {
    let lines = exits(command.arg("--json"), 0).stdout;
    lines.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// One key of each object in an array.
pub(crate) fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

/// An unlinked code object with `body` as the function `f`.
pub(crate) fn assembled(processor: &str, body: &str) -> PathBuf {
    let name = BuildHasherDefault::<DefaultHasher>::new().hash_one((processor, body));
    let object = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name:x}.o"));
    let source = NamedTempFile::new().unwrap();
    fs::write(&source, format!(".text\n.type f,@function\nf:\n{body}\n")).unwrap();
    let mut assembler = Command::new("llvm-mc-22");
    assembler.args(["--triple=amdgcn-amd-amdhsa", "--filetype=obj", "--mcpu", processor, "-o"]);
    run(assembler.args([&object, source.path()])).succeeded();
    object
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
