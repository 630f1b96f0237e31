//! Completions in real shells, and the examples in `--help`.

use std::process::Command;

use tempfile::tempdir;
use test_support::run;

use crate::{HIPSTATE, user};

#[test]
fn shells_complete_with_the_installed_scripts() {
    let home = tempdir().unwrap();
    run(user(home.path(), HIPSTATE).args(["install", "--prefix", "."])).succeeded();
    let shell = |name, script| {
        let mut shell = user(home.path(), name);
        run(shell.args(["-c", script]).env("HOME", home.path())).succeeded().stdout
    };

    let bash = "source share/bash-completion/completions/hipstate
        COMP_WORDS=(hipstate run --ag) COMP_CWORD=2; _hipstate hipstate --ag run; echo $COMPREPLY";
    assert_eq!(shell("bash", bash), "--agents\n");
    let fish = "source share/fish/vendor_completions.d/hipstate.fish; complete -C 'hipstate insp'";
    assert!(shell("fish", fish).starts_with("inspect\t"));
    let zsh = "fpath+=$PWD/share/zsh/site-functions; autoload compinit; compinit -u -D
        autoload +X $_comps[hipstate] && functions _hipstate";
    assert!(shell("zsh", zsh).contains("--agents"));
    assert_eq!(
        shell("bash", "bin/hipstate completions bash"),
        shell("bash", "cat share/bash-completion/completions/hipstate")
    );
}

#[test]
fn each_subcommand_has_examples_with_its_own_flags() {
    let help = |words: &[&str]| run(Command::new(HIPSTATE).args(words).arg("--help")).succeeded();
    let overview = help(&[]).stdout;
    let list = overview.lines().skip_while(|line| *line != "Commands:").skip(1);
    let names = list.map_while(|line| line.split_whitespace().next()).filter(|it| *it != "help");
    let names: Vec<_> = names.collect();
    assert!(names.contains(&"run"), "{overview}");
    for name in names {
        let page = help(&[name]).stdout;
        let (usage, examples) = page.split_once("\nExample").expect(name);
        let calls: Vec<_> = examples.split(&format!("hipstate {name}")).skip(1).collect();
        assert!(!calls.is_empty(), "{page}");
        for call in calls {
            let own = call.lines().next().unwrap_or("").split_whitespace();
            for flag in own.take_while(|it| *it != "--").filter(|it| it.starts_with("--")) {
                assert!(usage.split_whitespace().any(|word| word == flag), "{name} {flag}");
            }
        }
    }
}
