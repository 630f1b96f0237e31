//! Rewrites the committed files that follow from the source. Its test requires them to be current.

mod calls;
mod header;

use std::fs;

use test_support::repository;

fn files() -> [(&'static str, String); 2] {
    [("include/hipstate.h", header::generate()), ("docs/hip-calls.md", calls::generate())]
}

fn main() {
    for (path, text) in files() {
        fs::write(repository(path), text).unwrap();
    }
}

#[test]
fn the_committed_files_are_current() {
    for (path, text) in files() {
        let committed = fs::read_to_string(repository(path)).unwrap();
        assert!(committed == text, "{path} is out of date: run `cargo run -p generated`");
    }
}
