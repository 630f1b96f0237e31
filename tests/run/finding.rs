//! The ways in which programs look for a GPU, and the target that a plain `soft` takes.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;
use test_support::{hipcc, run};

use crate::{c_program, on};

const AGENTS: &str = "soft:gfx90a,soft:gfx1030";
const TARGETS: &str = "gfx90a\ngfx1030\n";

fn printed(agents: &str, script: &str) -> String {
    let finished = run(on(agents, "sh").args(["-c", script])).succeeded();
    assert_eq!(finished.stderr, "", "{script}");
    finished.stdout
}

#[test]
fn rocms_and_llvms_own_tools_list_the_agents() {
    assert_eq!(printed(AGENTS, "/usr/bin/rocm_agent_enumerator"), format!("gfx000\n{TARGETS}"));
    for tool in ["amdgpu-arch-19", "offload-arch-22"] {
        assert_eq!(printed(AGENTS, tool), TARGETS);
    }
}

#[test]
fn tools_that_are_not_installed_list_them_too() {
    for tool in ["rocm_agent_enumerator", "amdgpu-arch", "offload-arch"] {
        let finished = run(on(AGENTS, tool).env("PATH", "/nowhere"));
        assert_eq!(finished.succeeded().stdout, TARGETS);
    }
    let names = "rocminfo | sed -n 's/^  Name: *//p'";
    assert_eq!(printed(AGENTS, names), TARGETS);
    assert_eq!(run(&mut on(AGENTS, "rocminfo")).stdout, printed(AGENTS, "rocminfo"));
}

#[test]
fn sysfs_follows_each_process_and_stays_inside_the_run() {
    let versions = "cd /sys/class/kfd/kfd/topology/nodes && grep -h ^gfx_target */properties";
    let expected = |numbers: &[u32]| -> String {
        numbers.iter().map(|it| format!("gfx_target_version {it}\n")).collect()
    };
    assert_eq!(printed(AGENTS, versions), expected(&[0, 90010, 100300]));
    let child = format!("HIPSTATE_AGENTS=soft:gfx942 sh -c '{versions}'");
    assert_eq!(printed(AGENTS, &child), expected(&[0, 90402]));

    let exists = |prefix| format!("{prefix} sh -c 'test -e /sys/class/kfd; echo $?'");
    let outside = run(Command::new("sh").args(["-c", &exists("")])).stdout;
    for prefix in ["LD_AUDIT=", "HIPSTATE_AGENTS=hsa"] {
        assert_eq!(printed(AGENTS, &exists(prefix)), outside);
    }
}

#[test]
fn the_runtime_is_on_disk_and_rocm_smi_agrees_with_it() {
    run(on(AGENTS, c_program("looking", &[])).env("HIPSTATE_MEMORY", "3G")).passed();
}

fn plugin() -> PathBuf {
    let build = hipcc(&["gfx1030"]).args(["-shared", "-fPIC"]);
    build.input("tests/run/programs/plugin.hip").output("libplugin.so")
}

/// The target on which `late` has run `code`, having asked for it before or only after.
fn late_target(program: &Path, when: &str, code: &Path, is_named: bool) -> String {
    let mut command = on("soft", program);
    command.arg(when).env("CODE", code).args(is_named.then_some(code));
    run(&mut command).passed().stdout.lines().next().unwrap().into()
}

#[test]
fn a_plain_soft_suits_code_that_is_opened_later() {
    let program = c_program("late", &["-lamdhip64"]);
    let module = hipcc(&["gfx906"]).args(["--genco"]).input("tests/run/programs/increment.hip");
    assert_eq!(late_target(&program, "after", &plugin(), false), "gfx1030");
    assert_eq!(late_target(&program, "after", &module.output("increment.co"), false), "gfx906");
    assert_eq!(late_target(&program, "before", &plugin(), true), "gfx1030");

    let folder = TempDir::new().unwrap();
    let (moved, beside) = (folder.path().join("late"), folder.path().join("plugins/libplugin.so"));
    fs::create_dir(folder.path().join("plugins")).unwrap();
    // A copy by this process could be open for writing in another test's child, and so be busy.
    run(Command::new("cp").args([&program, &moved])).succeeded();
    fs::copy(plugin(), &beside).unwrap();
    assert_eq!(late_target(&moved, "before", &beside, false), "gfx1030");
}
