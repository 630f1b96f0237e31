//! Values that depend on the lane's number alone, as the addresses of most shuffles do. They are
//! worked out while compiling.

use std::array::from_fn;

use super::segment::Segment;
use crate::ir::graph::Work;
use crate::ir::trace::Traced;
use crate::op::{Op, Payload};
use crate::value::lanes::{Lanes, Row, Wide};
use crate::value::simd::Simd;

impl<'a> Segment<'a> {
    /// A constant with a word for each lane.
    pub(super) fn table(&self, word: impl Fn(usize) -> u32) -> Traced<'a> {
        let words: [u32; 64] = from_fn(|lane| word(lane % (32 * self.waves.halves)));
        if words == [words[0]; 64] {
            return Traced::splat(words[0]);
        } else if (0..32 * self.waves.halves).all(|n| words[n] == words[1].wrapping_mul(n as u32)) {
            return self.tracer.leaf(Work::Ramp(words[1]));
        }
        Traced::Node(self.tracer, self.graph().table(words))
    }

    /// The reverse, for each half.
    pub(super) fn known_lanes(&self, value: Traced<'a>) -> Option<[Row; 2]> {
        let rows =
            |word: &dyn Fn(usize) -> u32| from_fn(|half| Row(from_fn(|n| word(32 * half + n))));
        let graph = self.graph();
        match value {
            Traced::Constant(word) => Some([Row([word; 32]); 2]),
            Traced::Node(_, id) => match graph[id].work {
                Work::Ramp(step) => Some(rows(&|lane| step.wrapping_mul(lane as u32))),
                Work::Table(index) => Some(rows(&|lane| graph.tables[index][lane])),
                _ => None,
            },
        }
    }

    /// What an operation's trace would give, if all its sources are known and some vary.
    pub(super) fn tabulated(
        &self,
        op: &Op,
        sources: &[Wide<Traced<'a>>; 4],
    ) -> Option<[Traced<'a>; 4]> {
        let Payload::Loop(loops, _) = op.payload else { return None };
        let sources = sources.as_flattened();
        sources.iter().any(|it| matches!(it, Traced::Node(..))).then_some(())?;
        let known: Vec<_> =
            sources.iter().map(|&it| self.known_lanes(it)).collect::<Option<_>>()?;
        let halves = [0, 1].map(|half| {
            let [a, b, c, d] = from_fn(|source| from_fn(|word| known[2 * source + word][half]));
            let mut results = Default::default();
            // SAFETY: every CPU can run this one.
            unsafe { loops.each[Simd::Baseline as usize](&a, &b, &c, &d, !0, &mut results) };
            results
        });
        let [low, high, flags] =
            from_fn(|row| self.table(|lane| halves[lane / 32][row].0[lane % 32]));
        Some([low, high, flags, Traced::splat(0)])
    }
}
