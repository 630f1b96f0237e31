//! Imports run one way: see the crate's documentation.

use std::fs;
use std::path::Path;

/// From the bottom up.
const FLOORS: [&str; 12] = [
    "fault", "event", "machine", "value", "state", "x86", "ir", "op", "meaning", "lower",
    "compile", "run",
];

/// What the crate's root exports from above `machine`, which would be a way round.
const EXPORTS: [&str; 6] = ["Code", "Job", "Schedule", "Simd", "Workspace", "is_executable"];

fn check(path: &Path, floor: usize) {
    if path.is_dir() {
        return fs::read_dir(path).unwrap().for_each(|it| check(&it.unwrap().path(), floor));
    }
    let text = fs::read_to_string(path).unwrap();
    let code: String = text.lines().filter(|line| !line.trim_start().starts_with("//")).collect();
    let is_top = path.ends_with(Path::new(FLOORS[floor]).join("mod.rs"))
        || path.parent().unwrap().ends_with("src");
    let way_round = if is_top { "super::" } else { "super::super::" };
    assert!(!code.contains(way_round), "{} may leave its floor by `super`", path.display());

    for rest in code.split("crate::").skip(1) {
        let group = rest.strip_prefix('{').map(|group| group.split(';').next().unwrap());
        for item in group.map_or(vec![rest], |group| group.split(',').collect()) {
            let name =
                item.trim().split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap();
            let goes_up = FLOORS[floor + 1..].contains(&name) || EXPORTS.contains(&name);
            assert!(!goes_up, "{} imports `{name}`", path.display());
        }
    }
}

#[test]
fn no_import_goes_up() {
    for entry in fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/src")).unwrap() {
        let path = entry.unwrap().path();
        match FLOORS.iter().position(|floor| path.file_stem().unwrap() == *floor) {
            Some(floor) => check(&path, floor),
            None => assert!(path.ends_with("lib.rs"), "{} is on no floor", path.display()),
        }
    }
}
