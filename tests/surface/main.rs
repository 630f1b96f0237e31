//! The public surface beside its record in `recorded/`, one line for each thing that a program may
//! rely on. `HIPSTATE_RECORD=1 cargo test --test surface` records additions, and never a removal.

mod command;
mod json;
mod rust;
mod symbols;

use std::collections::BTreeSet;
use std::process::Command;
use std::{env, fs};

use test_support::repository;

fn hipstate() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_hipstate"));
    command.current_dir(repository(""));
    command
}

#[track_caller]
fn compare(name: &str, current: &BTreeSet<String>) {
    let path = repository("tests/surface/recorded").join(name);
    let recorded: BTreeSet<_> =
        fs::read_to_string(&path).unwrap().lines().map(Into::into).collect();
    let lost: Vec<_> = recorded.difference(current).collect();
    assert!(lost.is_empty(), "programs may rely on these, which are gone: {lost:#?}");
    if env::var_os("HIPSTATE_RECORD").is_some() {
        let text: String = current.iter().flat_map(|line| [line, "\n"]).collect();
        return fs::write(path, text).unwrap();
    }
    let added: Vec<_> = current.difference(&recorded).collect();
    assert!(added.is_empty(), "to keep these for good, run with HIPSTATE_RECORD=1: {added:#?}");
}
