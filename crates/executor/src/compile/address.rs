//! Finds the form of an address in the nodes that compute it.
//!
//! Kernels work out `array + i` in each lane, with a carry. Kept apart, the lanes need only their
//! indices, and scalar arithmetic does the rest.

use crate::ir::graph::{Graph, Id, Work};
use crate::ir::trace::{Traced, Tracer};
use crate::value::alu::Alu;
use crate::value::lanes::{Lanes, Wide, carrying_add};
use crate::x86::opcodes::*;

/// The address `base + (index << shift)`, with the index extended to 64 bits first.
#[derive(Clone, Copy)]
pub(super) struct Indexed<'a> {
    pub(super) base: Id,
    pub(super) index: Traced<'a>,
    pub(super) signed: bool,
    pub(super) shift: u32,
}

impl Indexed<'_> {
    /// The least index that there can be, and the greatest, both extended.
    pub(super) fn limits(&self) -> [u64; 2] {
        if self.signed { [i32::MIN as u64, i32::MAX as u64] } else { [0, u32::MAX.into()] }
    }
}

/// How many additions and shifts deep the search goes.
const DEPTH: usize = 6;

pub(super) fn indexed<'a>(tracer: Tracer<'a>, address: Wide<Traced<'a>>) -> Option<Indexed<'a>> {
    find(tracer, address.map(|word| tracer.vector(word)), DEPTH).filter(|it| it.shift < 24)
}

/// The pair of two vectors that do not vary.
fn scalar(graph: &mut Graph, words: [Id; 2]) -> Id {
    let lane = graph.number(0);
    let words = words.map(|word| graph.lane_value(word, lane));
    graph.join(words)
}

fn find(tracer: Tracer<'_>, words: [Id; 2], depth: usize) -> Option<Indexed<'_>> {
    let depth = depth.checked_sub(1)?;
    extended(tracer, words)
        .or_else(|| {
            let (addend, rest) = sum(tracer, words)?;
            let (found, mut graph) = (find(tracer, rest, depth)?, tracer.0.borrow_mut());
            Some(Indexed { base: graph.alu(Alu::Add, true, found.base, addend), ..found })
        })
        .or_else(|| {
            let (rest, amount) = shifted(&tracer.0.borrow(), words)?;
            let (found, mut graph) = (find(tracer, rest, depth)?, tracer.0.borrow_mut());
            let base = graph.with(Alu::ShiftLeft, true, found.base, amount.into());
            Some(Indexed { base, shift: found.shift + amount, ..found })
        })
}

/// If the words are just an index, perhaps scaled or under a high word that does not vary.
fn extended(tracer: Tracer<'_>, [low, high]: [Id; 2]) -> Option<Indexed<'_>> {
    let (zero, mut graph) = (tracer.vector(Traced::splat(0)), tracer.0.borrow_mut());
    let (index, shift) = graph.shifted(low, SHL_BY).unwrap_or((low, 0));
    let (base, index, signed, shift) = match () {
        _ if !graph[high].varies && !graph[low].varies => ([low, high], zero, false, 0),
        _ if !graph[high].varies => ([zero, high], low, false, 0),
        _ if graph.shifted(high, SAR_BY) == Some((low, 31)) => ([zero; 2], low, true, 0),
        _ if graph.shifted(high, SAR_BY) == Some((index, 32 - shift)) => {
            ([zero; 2], index, true, shift)
        }
        _ if graph.shifted(high, SHR_BY) == Some((index, 32 - shift)) => {
            ([zero; 2], index, false, shift)
        }
        _ => return None,
    };
    let base = scalar(&mut graph, base);
    drop(graph);
    Some(Indexed { base, index: tracer.value(index), signed, shift })
}

/// If the words are a sum with a carry, of which one term does not vary: that, and the other.
fn sum(tracer: Tracer<'_>, [low, high]: [Id; 2]) -> Option<(Id, [Id; 2])> {
    let (zero, graph) = (tracer.vector(Traced::splat(0)), tracer.0.borrow());
    let lows: [Id; 2] = graph.made_by(low, ADD, None)?.try_into().ok()?;
    let [upper, carry] = graph.made_by(high, SUB, None)?.try_into().ok()?;
    let highs = match graph.made_by(upper, ADD, None) {
        Some(&[a, b]) if !graph[a].varies || !graph[b].varies => [a, b],
        _ => [upper, zero],
    };
    let fixed_first = |[a, b]: [Id; 2]| if graph[a].varies { [b, a] } else { [a, b] };
    let ([fixed_low, low], [fixed_high, high]) = (fixed_first(lows), fixed_first(highs));
    (!graph[fixed_low].varies).then_some(())?;
    drop(graph);
    // Each value is made once, so the same carry is the same node.
    let [a, b] = lows.map(|id| tracer.value(id));
    let is_carry = |(_, wanted)| tracer.vector(wanted) == carry;
    (is_carry(carrying_add(a, b)) || is_carry(carrying_add(b, a)))
        .then(|| (scalar(&mut tracer.0.borrow_mut(), [fixed_low, fixed_high]), [low, high]))
}

/// If the words are those of a shift to the left: what was shifted, and how far.
fn shifted(graph: &Graph, [low, high]: [Id; 2]) -> Option<([Id; 2], u32)> {
    let (low, amount) = graph.shifted(low, SHL_BY)?;
    let [upper, lower] = graph.made_by(high, OR, None)?.try_into().ok()?;
    let (high, other) = graph.shifted(upper, SHL_BY)?;
    (other == amount && graph.shifted(lower, SHR_BY)? == (low, 32 - amount))
        .then_some(([low, high], amount))
}

/// A vector that goes up evenly from lane to lane if `index` does, and by how much. Indices that
/// differ only by scalars have the same, so that one check serves them all.
pub(super) fn root(graph: &Graph, mut index: Id, mut stride: i32) -> (Id, i32) {
    loop {
        let varies = |id: Id| graph[id].varies;
        let factor =
            |factor: i32| stride.checked_rem(factor).is_some_and(|it| it == 0).then_some(factor);
        let step = match (graph[index].work, &graph[index].inputs[..]) {
            (Work::Compute(ADD | SUB, _), &[a, b]) if !varies(b) => Some((a, 1)),
            (Work::Compute(ADD, _), &[a, b]) if !varies(a) => Some((b, 1)),
            (Work::Compute(SUB, _), &[a, b]) if !varies(a) => Some((b, -1)),
            (Work::Compute(SHL_BY, Some(amount @ ..12)), &[a]) => {
                factor(1 << amount).map(|it| (a, it))
            }
            (Work::Compute(MUL, _), &[a, b]) => {
                graph.splat(b).and_then(|it| factor(it as i32)).map(|it| (a, it))
            }
            _ => None,
        };
        let Some((inner, factor)) = step else { return (index, stride) };
        (index, stride) = (inner, stride / factor);
    }
}
