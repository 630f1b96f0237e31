//! Has a loop work on two host vectors at once, where its instructions wait for one another.

use rustc_hash::FxHashMap;

use super::graph::{Class, Graph, Id};
use super::stages::Schedule;

/// A longer loop would crowd the host's cache of instructions.
const LONGEST: usize = 100;
/// The host overlaps the turns of a loop by itself if each takes fewer cycles.
const SHORTEST: usize = 24;

/// The most vectors that vary and are needed at once, and at least as many as any step takes.
pub(crate) fn pressure(graph: &Graph, steps: &[Id]) -> usize {
    let (mut live, mut most) = (Vec::new(), 3);
    for &id in steps.iter().rev() {
        for &input in &graph[id].inputs {
            let counts = graph[input].varies && graph[input].class == Class::Vector;
            live.extend((counts && !live.contains(&input)).then_some(input));
        }
        live.retain(|&it| it != id);
        most = most.max(live.len());
        if most > 32 {
            break;
        }
    }
    most
}

/// Gives each step of the loops that gain by it a twin, for the next vector.
pub(crate) fn interleave(graph: &mut Graph, schedule: &mut Schedule) {
    let registers = if graph.avx512 { 32 } else { 16 };
    for stage in &mut schedule.stages {
        let steps = &stage.each;
        let latency = steps.iter().map(|&id| graph[id].latency).max().unwrap_or(0);
        if steps.len() > LONGEST || latency < SHORTEST || 2 * pressure(graph, steps) + 2 > registers
        {
            continue;
        }
        let mut twins = FxHashMap::default();
        let mut twin = |graph: &mut Graph, id: Id, inputs: &[Id]| {
            *twins.entry(id).or_insert_with(|| {
                let mut node = graph[id].clone();
                (node.inputs, node.twin_of) = (inputs.into(), Some(id));
                graph.nodes.push(node);
                schedule.is_saved.push(schedule.is_saved[id]);
                schedule.last_use.push(0);
                graph.nodes.len() - 1
            })
        };
        for id in std::mem::take(&mut stage.each) {
            stage.each.push(id);
            let mut inputs = graph[id].inputs.clone();
            for input in &mut inputs {
                if graph[*input].varies && !graph[*input].gathers() {
                    *input = twin(graph, *input, &[]);
                }
            }
            stage.each.push(twin(graph, id, &inputs));
        }
    }
}
