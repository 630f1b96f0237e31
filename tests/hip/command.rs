//! `hipstate run` and `hipstate agents` themselves.

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;

use test_support::{cc, repository, run};

use crate::{hipstate, machine, source, under};

#[test]
fn the_fixture_runs_on_a_machine_with_no_gpu() {
    let finished = run(hipstate().arg("run").arg(repository("fixtures/saxpy"))).passed();
    assert_eq!(finished.said(&["running on the CPU as gfx90a"]).stderr.lines().count(), 1);
}

#[test]
fn streams_arguments_status_and_signals_pass_through() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("in"), "typed").unwrap();
    let mut command = hipstate();
    command.args(["run", "sh", "-c", "cat; echo \" $0 $1 $MINE\"; exit 42", "--agents", "a b"]);
    let finished =
        run(command.env("MINE", "kept").stdin(File::open(folder.path().join("in")).unwrap()));
    assert_eq!(
        (finished.status.code(), &*finished.stdout),
        (Some(42), "typed --agents a b kept\n")
    );
    assert_eq!(run(under("soft", "sh").args(["-c", "kill -PIPE $$"])).status.signal(), Some(13));
}

#[test]
fn children_run_on_hipstate_too() {
    let mut command = under("soft:gfx906", "sh");
    let finished = run(command.args(["-c", "\"$0\""]).arg(repository("fixtures/saxpy"))).passed();
    assert!(finished.stdout.contains("hipstate software agent (gfx906"));
}

#[test]
fn a_run_path_or_a_preload_does_not_put_another_runtime_first() {
    let decoy = cc().args(["-shared", "-fPIC", "-DDECOY", "-Wl,-soname,libamdhip64.so.5"]);
    let decoy = decoy.input(source("decoy.c")).output("libamdhip64.so.5");
    let rpath = format!("-Wl,--disable-new-dtags,-rpath,{}", decoy.parent().unwrap().display());
    let program = cc().input(source("decoy.c")).input(&decoy).args([rpath]).output("program");
    assert_eq!(run(&mut std::process::Command::new(&program)).succeeded().stdout, "-1\n");
    assert_eq!(run(&mut under("soft,soft", &program)).succeeded().stdout, "2\n");
    assert_eq!(run(under("soft", &program).env("LD_PRELOAD", decoy)).succeeded().stdout, "1\n");
}

#[test]
fn mistakes_are_named_with_status_2() {
    let refused = |arguments: &[&str], variables: &[(&str, &str)], said: &str| {
        let finished = run(hipstate().args(arguments).envs(variables.iter().copied()));
        assert_eq!(finished.said(&[said]).status.code(), Some(2));
    };
    refused(&["run", "./absent"], &[], "cannot run ./absent");
    refused(&["run", "--agents", "sfot", "true"], &[], "`sfot` is not an agent");
    refused(&["run", "--agents", "soft:gfx600", "true"], &[], "it can be gfx803");
    refused(&["run", "true"], &[("HIPSTATE_THREADS", "0")], "HIPSTATE_THREADS");
    refused(&["run", "true"], &[("HIPSTATE_SIMD", "neon")], "`neon` is not baseline, avx2");
    refused(&["run", "true"], &[("XDG_CACHE_HOME", "/dev/null")], "XDG_CACHE_HOME");
    let on_no_gpu = run(machine(&[]).apply(hipstate().args(["agents", "--agents", "hsa"])));
    assert_eq!(on_no_gpu.said(&["no GPU"]).status.code(), Some(2));
}

#[test]
fn agents_are_listed_in_the_order_asked_for() {
    let mut command = hipstate();
    command.args(["agents", "--json"]).env("HIPSTATE_AGENTS", " Soft:gfx1030 , hsa");
    let finished =
        run(machine(&["gfx906"]).apply(command.env("HIPSTATE_THREADS", "3"))).succeeded();
    let agents = &serde_json::from_str::<serde_json::Value>(&finished.stdout).unwrap()["agents"];
    assert_eq!(
        [&agents[0]["kind"], &agents[0]["target"], &agents[1]["kind"]],
        ["soft", "gfx1030", "hsa"]
    );
    assert_eq!(
        [&agents[0]["compute_units"], &agents[0]["wave_size"], &agents[1]["device"]],
        [3, 32, 1]
    );
}
