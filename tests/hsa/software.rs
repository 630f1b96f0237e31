//! The programs of the HSA agent's tests give the same results on the software agent.

use test_support::run;

use crate::{build, on_agents, program};

#[test]
fn launches_copies_and_fences() {
    for name in ["flood", "copies", "fences", "cooperative", "late"] {
        run(&mut on_agents("soft:gfx90a", &program(name))).passed();
    }
}

#[test]
fn scratch_grows_and_the_stack_follows_its_limit() {
    let program = build("stacks", &["gfx90a"]).args(["-mcode-object-version=5"]).output("stacks");
    run(&mut on_agents("soft:gfx90a", &program)).passed();
}

#[test]
fn each_agent_gets_its_own_code_and_one_without_code_does_no_harm() {
    let program = build("gpus", &["gfx906", "gfx90a"]).output("gpus");
    let finished = run(&mut on_agents("soft:gfx90a,soft:gfx1030,soft:gfx906", &program)).passed();
    let outcomes = finished.stdout.lines().filter(|line| line.starts_with("gfx"));
    let outcomes: Vec<_> = outcomes.filter_map(|line| line.split(' ').nth(1)).collect();
    assert_eq!(outcomes, ["hipSuccess", "hipErrorNoBinaryForGpu", "hipSuccess"]);
}

#[test]
fn a_warm_launch_allocates_nothing() {
    run(&mut on_agents("soft:gfx90a", &program("allocations"))).passed();
}
