//! The sanitizer, the profile, the trace and fence advice, on programs built by Debian's hipcc.

mod advice;
mod costs;
mod endings;
mod profile;
mod reports;
mod sanitizer;
mod sources;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::NamedTempFile;
use test_support::{Build, Finished, hipcc, repository, run};

const TARGETS: [&str; 2] = ["gfx90a", "gfx1030"];
const LINES: &str = "-gline-tables-only";

fn source(name: &str) -> PathBuf {
    repository(format!("tests/check/programs/{name}.hip"))
}

fn built(compiler: Build, name: &str) -> PathBuf {
    compiler.input(source(name)).depends_on("tests/check/programs/cases.h").output(name)
}

fn program(name: &str) -> PathBuf {
    built(hipcc(&TARGETS).args([LINES]), name)
}

/// The lines that are marked `@mark`.
fn marked(name: &str, mark: &str) -> BTreeSet<usize> {
    let text = fs::read_to_string(source(name)).unwrap();
    let has_mark = |line: &str| line.split(' ').any(|word| word.strip_prefix('@') == Some(mark));
    text.lines().zip(1..).filter(|(line, _)| has_mark(line)).map(|(_, number)| number).collect()
}

/// `FILE:LINE` of a mark, without the file's folder.
fn place(name: &str, mark: &str) -> String {
    format!("{name}.hip:{}", marked(name, mark).first().expect(mark))
}

fn hipstate() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hipstate"));
    command.env_remove("HIPSTATE_AGENTS");
    command
}

fn checked(options: &[&str], target: &str, program: impl AsRef<Path>) -> Command {
    let mut command = hipstate();
    command.arg("run").args(options).args(["--agents", &format!("soft:{target}")]);
    command.arg(program.as_ref());
    command
}

/// A sanitized run, and its report in JSON.
fn reported(
    options: &[&str],
    program: &Path,
    target: &str,
    arguments: &[&str],
) -> (Finished, Value) {
    let file = NamedTempFile::new().unwrap();
    let options = [&["--sanitize", "--json", file.path().to_str().unwrap()], options].concat();
    let finished = run(checked(&options, target, program).args(arguments));
    let report = serde_json::from_slice(&fs::read(&file).unwrap());
    let report = report.unwrap_or_else(|error| panic!("{error}: {finished:#?}"));
    (finished, report)
}
