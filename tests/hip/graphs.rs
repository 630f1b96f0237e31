//! Graphs, by a self-checking program on both agents.

use test_support::run;

use crate::{On, build, hipstate};

const TWO: [&str; 2] = ["gfx90a"; 2];

fn program() -> std::path::PathBuf {
    build("graphs").args(["-pthread"]).output("graphs")
}

#[test]
fn graphs_are_built_captured_updated_and_launched() {
    let said = [
        "hipGraphInstantiateWithFlags: the graph has a cycle",
        "is no instantiated graph, or has been destroyed",
        "hipStreamEndCapture: the capture's origin has not waited for all the work",
    ];
    for on in On::BOTH {
        on.run(&TWO, program(), &[]).passed().said(&said);
    }
}

#[test]
#[ignore = "full tier"]
fn a_graph_of_100_000_nodes_keeps_its_order() {
    On::Soft.run(&TWO, program(), &["100000".as_ref()]).passed();
}

#[test]
fn the_trace_has_a_graph_s_kernels() {
    let trace = tempfile::NamedTempFile::new().unwrap();
    let mut command = hipstate();
    command.args(["run", "--agents", "soft:gfx90a", "--trace"]).arg(trace.path());
    run(command.arg("--").arg(program()).arg("100")).passed();
    let trace: serde_json::Value = serde_json::from_reader(trace.reopen().unwrap()).unwrap();
    let events = trace["traceEvents"].as_array().unwrap().iter();
    let mixes = events.filter(|it| it["name"].as_str().is_some_and(|it| it.starts_with("mix")));
    assert_eq!(mixes.count(), 1 + 30 + 100);
}
