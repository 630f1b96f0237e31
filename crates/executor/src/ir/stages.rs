//! Puts a graph's nodes in order.
//!
//! A stage is some work for the whole wave, and then a loop over its lanes. Whatever needs all lanes
//! of one loop, such as a lane mask or a check, is ready in the next stage. Checks come as early as
//! they can, and all else is put off until the *main* stage. Stores come last, each in a loop of its
//! own, so that lanes see each other's in the order of the instructions.

use super::graph::{Class, Graph, Id, Work};
use crate::Space;
use crate::state::wave::Reg;

#[derive(Clone, Default)]
pub(crate) struct Stage {
    pub(crate) once: Vec<Id>,
    pub(crate) each: Vec<Id>,
}

pub(crate) struct Schedule {
    /// The last has no loop.
    pub(crate) stages: Vec<Stage>,
    /// Whether each node's lanes must wait in a row of memory.
    pub(crate) is_saved: Vec<bool>,
    /// The last step that reads each node, as twice its stage, and one more in a loop.
    pub(crate) last_use: Vec<usize>,
}

const NEVER: usize = usize::MAX;

/// `is_input` says whether a register must keep its value as long as a check may fail.
pub(crate) fn schedule(graph: &Graph, is_input: impl Fn(Reg) -> bool) -> Schedule {
    let nodes = &graph.nodes;
    let mut is_needed: Vec<_> =
        nodes.iter().map(|node| node.class == Class::Effect || node.is_check()).collect();
    for id in (0..nodes.len()).rev() {
        if is_needed[id] {
            nodes[id].inputs.iter().for_each(|&input| is_needed[input] = true);
        }
    }
    let needed: Vec<_> = (0..nodes.len()).filter(|&id| is_needed[id]).collect();
    let replaces_input = |id: Id| match nodes[id].work {
        Work::Keep(reg) | Work::Commit(reg, false) => is_input(reg),
        Work::Commit(reg, true) => is_input(reg) || is_input(reg.plus(1)),
        work => matches!(work, Work::WriteLane(_)),
    };

    let (mut main, mut safe) = (0, 0);
    for &id in &needed {
        let node = &nodes[id];
        safe = safe.max(if node.is_check() { graph.ready(id) } else { 0 });
        if node.varies || matches!(node.work, Work::ReadLane | Work::Fetch { .. }) {
            main = main.max(node.stage);
        }
    }
    if needed.iter().any(|&id| nodes[id].varies && replaces_input(id)) {
        main = main.max(safe);
    }
    let mut at = vec![NEVER; nodes.len()];
    place_stores(graph, &needed, [main, safe], &mut at);
    place_rest(graph, &needed, main, &mut at);
    for &id in &needed {
        // A result that replaces no input need not wait.
        if let (Work::Keep(_), &[value]) = (nodes[id].work, &nodes[id].inputs[..])
            && nodes[value].varies
            && !replaces_input(id)
        {
            at[id] = at[value];
        }
    }
    let ends = |&id: &Id| at[id] + usize::from(nodes[id].varies);
    let last = needed.iter().map(ends).max().unwrap_or(0);
    needed
        .iter()
        .filter(|&&id| !nodes[id].varies && replaces_input(id))
        .for_each(|&id| at[id] = last);

    let (is_saved, last_use) = lifetimes(graph, &needed, main, &at);
    let mut stages = vec![Stage::default(); last + 1];
    // Inputs are replaced only after the last check, and lanes only after they were read.
    let is_barrier = |id: &&Id| nodes[**id].is_check() || nodes[**id].work == Work::ReadLane;
    let barrier = needed.iter().rfind(is_barrier).copied().unwrap_or(0);
    let mut order = needed.clone();
    order.sort_by_cached_key(|&id| match (nodes[id].work, nodes[id].inputs.iter().max()) {
        (Work::Home(_) | Work::Sgpr(_), _) => 0,
        (Work::Scatter(..), _) => id.max(barrier + 1),
        (Work::Commit(..), Some(&value)) if replaces_input(id) => value.max(barrier),
        (Work::Keep(_) | Work::Flags | Work::Commit(..), Some(&value)) => value,
        _ => id,
    });
    let mut is_placed = vec![false; nodes.len()];
    for (position, &id) in order.iter().enumerate() {
        let (node, stage) = (&nodes[id], &mut stages[at[id]]);
        let is_due = |id: Id| nodes[id].is_lazy && nodes[id].varies;
        if !node.varies {
            stage.once.push(id);
            continue;
        } else if let Work::Store(_) = node.work {
            let earlier = order[..position].iter().filter(|&&it| is_due(it) && at[it] == at[id]);
            earlier.for_each(|&it| append(graph, it, &at, &mut is_placed, &mut stage.each));
        }
        if !is_due(id) || is_saved[id] {
            append(graph, id, &at, &mut is_placed, &mut stage.each);
        }
    }
    for stage in &mut stages {
        stage.each.retain(|&id| is_saved[id] || !matches!(nodes[id].work, Work::Home(_)));
    }
    Schedule { stages, is_saved, last_use }
}

/// Adds a node to its loop, after the parts of loads that it needs.
fn append(graph: &Graph, id: Id, at: &[usize], is_placed: &mut [bool], steps: &mut Vec<Id>) {
    if std::mem::replace(&mut is_placed[id], true) {
        return;
    }
    for &input in &graph[id].inputs {
        if graph[input].is_lazy && graph[input].varies && at[input] == at[id] {
            append(graph, input, at, is_placed, steps);
        }
    }
    steps.push(id);
}

fn place_stores(graph: &Graph, needed: &[Id], [main, safe]: [usize; 2], at: &mut [usize]) {
    let (mut next, mut after_loops) = ([main.max(safe); 3], [main + 1; 3]);
    for &id in needed {
        match graph[id].work {
            // A lane's scratch is its own.
            Work::Load(load, _) if load.space != Space::Private => {
                next[load.space as usize] = safe.max(main + 1)
            }
            _ => {}
        }
    }
    for &id in needed {
        let (Work::Store(store) | Work::Scatter(store, _)) = graph[id].work else { continue };
        let (space, is_loop) = (store.space as usize, graph[id].varies);
        at[id] = graph[id].stage.max(next[space]).max(if is_loop { 0 } else { after_loops[space] });
        next[space] = at[id] + usize::from(is_loop && store.space != Space::Private);
        after_loops[space] = after_loops[space].max(at[id] + usize::from(is_loop));
    }
}

/// Loops do their work as late as they may, and the rest is done as early.
fn place_rest(graph: &Graph, needed: &[Id], main: usize, at: &mut [usize]) {
    for &id in needed.iter().rev() {
        let node = &graph[id];
        at[id] = match node.work {
            Work::Store(_) | Work::Scatter(..) => at[id],
            Work::ReadLane | Work::Fetch { .. } => node.stage,
            _ if node.is_check() => node.stage,
            Work::Flags => main.min(at[id].saturating_sub(1)),
            _ if node.varies => main.min(at[id]),
            _ => at[id],
        };
        for (index, &input) in node.inputs.iter().enumerate() {
            let needs_all = !node.varies || index == 0 && matches!(node.work, Work::Pick(_));
            let is_before = graph[input].varies && !graph[input].gathers() && needs_all;
            at[input] = at[input].min(at[id].saturating_sub(is_before.into()));
        }
    }
    for &id in needed.iter().filter(|&&id| !graph[id].varies) {
        let ready = |&input: &Id| match graph[input].work {
            Work::Home(_) => 0,
            _ => at[input] + usize::from(graph[input].varies),
        };
        let earliest = graph[id].inputs.iter().map(ready).fold(graph[id].stage, usize::max);
        at[id] = if let Work::Scatter(..) = graph[id].work { at[id] } else { earliest };
    }
}

/// See the fields of [`Schedule`].
fn lifetimes(graph: &Graph, needed: &[Id], main: usize, at: &[usize]) -> (Vec<bool>, Vec<usize>) {
    let (mut is_saved, mut last_use) = (vec![false; at.len()], vec![0; at.len()]);
    let kept = |&id: &Id| if let Work::Keep(reg) = graph[id].work { Some(reg) } else { None };
    let kept: Vec<_> = needed.iter().filter_map(kept).collect();
    for &id in needed {
        let node = &graph[id];
        for (index, &input) in node.inputs.iter().enumerate() {
            last_use[input] = last_use[input].max(2 * at[id] + usize::from(node.varies));
            is_saved[input] |= match (graph[input].work, node.work) {
                _ if !graph[input].varies || graph[input].gathers() => false,
                (Work::Home(_), Work::ReadLane) => false,
                // Only a row in the context has all lanes together, as a mask's loop needs them.
                (Work::Home(reg), Work::Scatter(..)) => {
                    kept.contains(&reg)
                        || graph.constant(node.inputs[2], false) != Some(u32::MAX.into())
                }
                (_, Work::Scatter(..)) => true,
                (_, Work::Pick(_)) if index == 0 => true,
                (Work::Table(_), Work::Pick(_)) => at[input] < at[id],
                (Work::Home(reg), _) => {
                    at[id] + usize::from(node.reads_row(index)) > main && kept.contains(&reg)
                }
                _ => node.reads_row(index) || at[input] < at[id],
            };
        }
    }
    (is_saved, last_use)
}
