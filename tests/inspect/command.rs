//! Runs the `hipstate` command from the folder of fixtures.

use std::fs;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::Value;
use tempfile::NamedTempFile;
use test_support::{Finished, repository, run};

pub(crate) const HIPSTATE: &str = env!("CARGO_BIN_EXE_hipstate");

pub(crate) fn fixture(name: &str) -> PathBuf {
    repository("fixtures").join(name)
}

pub(crate) fn bytes(fixture_name: &str) -> Vec<u8> {
    fs::read(fixture(fixture_name)).unwrap()
}

/// The files in a folder, sorted.
pub(crate) fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let mut files: Vec<_> = paths.filter(|path| path.is_file()).collect();
    files.sort();
    files
}

/// Every fixture of AMD code.
pub(crate) fn fixtures() -> Vec<PathBuf> {
    let programs = ["saxpy", "hcc_program", "libkernel_v2.so", "libkernel_v3.so"].map(fixture);
    [&programs[..], &files_in(&fixture("inputs"))].concat()
}

pub(crate) fn nvidia_fixtures() -> Vec<PathBuf> {
    files_in(&fixture("nvidia"))
}

pub(crate) fn saved(bytes: &[u8]) -> NamedTempFile {
    let mut file = NamedTempFile::new().unwrap();
    file.write_all(bytes).unwrap();
    file
}

pub(crate) fn text(path: &impl AsRef<Path>) -> &str {
    path.as_ref().to_str().unwrap()
}

/// Requires the exit status `status`.
#[track_caller]
pub(crate) fn hipstate(arguments: &[&str], status: i32) -> Finished {
    let finished = run(Command::new(HIPSTATE).args(arguments).current_dir(fixture("")));
    assert_eq!(finished.status.code(), Some(status), "{finished:#?}");
    finished
}

#[track_caller]
pub(crate) fn json(arguments: &[&str], status: i32) -> Value {
    serde_json::from_str(&hipstate(&[arguments, &["--json"]].concat(), status).stdout).unwrap()
}

/// One key of each object in an array.
pub(crate) fn column(rows: &Value, key: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[key].clone()).collect()
}

#[track_caller]
pub(crate) fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}
