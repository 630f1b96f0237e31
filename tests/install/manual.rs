//! The manual's commands, typed as they are printed.

use std::os::unix::fs::symlink;
use std::path::Path;
use std::{env, fs};

use tempfile::{TempDir, tempdir};
use test_support::{Finished, repository, run};

use crate::{HIPSTATE, user};

/// The text of each block in `page` that is marked as `language`.
fn blocks(page: &str, language: &str) -> Vec<String> {
    let text = fs::read_to_string(repository("docs").join(page)).unwrap();
    let opening = format!("```{language}\n");
    text.split(&opening).skip(1).map(|rest| rest.split("```").next().unwrap().to_owned()).collect()
}

/// A folder that looks like the checkout, and takes what the commands write.
fn checkout() -> TempDir {
    let home = tempdir().unwrap();
    for folder in ["examples", "fixtures", "tests"] {
        symlink(repository(folder), home.path().join(folder)).unwrap();
    }
    home
}

fn shell(home: &Path, script: &str) -> Finished {
    let ours = Path::new(HIPSTATE).parent().unwrap().display();
    let path = format!("{ours}:{}", env::var("PATH").unwrap());
    run(user(home, "bash").args(["-ec", script]).env("PATH", path))
}

#[test]
fn the_ci_guide_builds_and_runs_its_programs() {
    let script = blocks("ci.md", "sh").concat().replace("sudo apt-get install hipcc\n", "");
    let finished = shell(checkout().path(), &script).succeeded();
    let passes = finished.stdout.lines().filter(|line| *line == "PASS");
    assert_eq!(passes.count(), 3, "{}", finished.stdout);
}

#[test]
fn the_c_guide_builds_and_runs_its_example() {
    let finished = shell(checkout().path(), &blocks("c-api.md", "sh").concat()).succeeded();
    assert_eq!(finished.stdout.lines().last(), Some("[1, 2, 3] became [8, 9, 10]"));
}

/// A line of three dots stands for any lines.
#[test]
fn transcripts_on_fixtures_show_what_is_printed() {
    let home = checkout();
    for page in ["inspection.md", "disassembly.md"] {
        let mut transcripts = blocks(page, "console");
        transcripts.retain(|transcript| transcript.contains(" fixtures/"));
        assert!(!transcripts.is_empty(), "{page}");
        for transcript in transcripts {
            let (command, shown) = transcript.split_once('\n').unwrap();
            let printed = shell(home.path(), command.strip_prefix("$ ").unwrap()).stdout;
            let mut rest = printed.as_str();
            for part in shown.split("...\n") {
                let found = rest.split_once(part);
                rest = found.unwrap_or_else(|| panic!("{command} lacks\n{part}in\n{printed}")).1;
            }
        }
    }
}
