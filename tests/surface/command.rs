//! The subcommands and their flags, as `--help` lists them.

use std::collections::BTreeSet;

use test_support::run;

use crate::{compare, hipstate};

/// The first column of each entry under one heading.
fn entries<'a>(help: &'a str, heading: &str) -> impl Iterator<Item = &'a str> {
    let lines = help.lines().skip_while(move |line| *line != heading).skip(1);
    lines.take_while(|line| !line.is_empty()).filter_map(|line| line.trim().split("  ").next())
}

fn help(words: &[&str]) -> String {
    run(hipstate().args(words).arg("-h")).succeeded().stdout
}

#[test]
fn the_flags_are_as_recorded() {
    let mut lines = BTreeSet::new();
    for command in entries(&help(&[]), "Commands:").filter(|name| *name != "help") {
        let help = help(&[command]);
        let arguments: Vec<_> = entries(&help, "Arguments:").collect();
        lines.insert([&[command], &*arguments].concat().join(" "));
        let flags = entries(&help, "Options:").flat_map(|spellings| spellings.split(", "));
        lines.extend(flags.map(|flag| format!("{command} {flag}")));
    }
    compare("command.txt", &lines);
}
