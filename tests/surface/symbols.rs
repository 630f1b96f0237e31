//! What the installed libraries export, and the declarations of the header.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use test_support::{repository, run};

use crate::{compare, hipstate};

#[test]
fn the_symbols_are_as_recorded() {
    let prefix = tempfile::tempdir().unwrap();
    run(hipstate().args(["install", "--prefix"]).arg(prefix.path())).succeeded();
    let versions = ["libamdhip64.so.5", "libamdhip64.so.6", "libamdhip64.so.7"];
    for name in versions.into_iter().chain(["libhip_hcc.so", "libhipstate.so.0"]) {
        let library = prefix.path().join("lib/hipstate").join(name);
        let listing = run(Command::new("nm").args(["-Dj", "--defined-only"]).arg(library));
        let listing = listing.succeeded().stdout;
        let public = listing.lines().filter(|it| !it.starts_with("hipstate_private_"));
        compare(&format!("{name}.txt"), &public.map(Into::into).collect());
    }
}

#[test]
fn the_header_is_as_recorded() {
    let header = fs::read_to_string(repository("include/hipstate.h")).unwrap();
    let (_, code) = header.split_once("*/").unwrap();
    let code = code.lines().map(str::trim).filter(|line| !line.starts_with("//"));
    let (mut lines, mut open) = (BTreeSet::new(), String::new());
    for line in code.filter(|line| !line.starts_with("extern") && !line.contains("extern \"C\"")) {
        if line.starts_with("#define") {
            lines.insert(line.to_owned());
        } else if !line.starts_with('#') && !line.is_empty() {
            open = open + line + " ";
            // A struct is one line, since no field may move. An enum may grow.
            let in_struct = open.contains("struct {") && !open.contains('}');
            if line.ends_with(';') && !in_struct || line.contains(" = ") || line.contains("enum") {
                lines.insert(std::mem::take(&mut open).trim_end().to_owned());
            }
        }
    }
    compare("header.txt", &lines);
}
