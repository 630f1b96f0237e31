//! What instructions do, each written once for all processors and encodings. Arithmetic is looked
//! up here by name; `memory`, `control`, `conversion`, `cross_lane` and `matrix` have the other
//! operations.
//!
//! An arithmetic meaning is a typed closure in one of four forms. `lanes!` works on 32 lanes at a
//! time and is the fastest. `general!` is the same with a shared handler, which is quicker to build:
//! it is for what is long, seldom used or behind a shortcut. Only these two vector forms are
//! compiled. `mapped!` works on one lane, in a loop that the compiler
//! vectorises. `each!` runs one active lane after another, for what is rare. `scalar!` is for the
//! scalar unit, as is `alu!`, which names a computation that is compiled. Modifiers and 16-bit
//! operands are not their concern: the lowering adds steps for those, guided by the types.

mod compare;
pub(crate) mod control;
pub(crate) mod conversion;
pub(crate) mod cross_lane;
mod division;
mod float;
mod integer;
pub(crate) mod matrix;
pub(crate) mod memory;
pub(crate) mod observe;
mod scalar;
mod special;
pub(crate) mod squares;
mod step;
pub(crate) mod texel;
pub(crate) mod view;

pub(crate) use scalar::scalar;
pub(crate) use special::directed;

use crate::op::{Handlers, Loops};
use crate::value::types::Type;

#[derive(Clone, Copy)]
pub(crate) struct Meaning {
    pub(crate) handlers: Handlers,
    /// What the handlers call, unless they do the work themselves.
    pub(crate) loops: Option<&'static Loops>,
    /// The types of the instruction's sources.
    pub(crate) sources: &'static [Type],
    pub(crate) result: Type,
    /// Whether it also gives a bit for each lane, or SCC.
    pub(crate) flag: bool,
    /// Whether the closure takes the first two sources the other way round.
    pub(crate) swapped: bool,
    /// Whether the flag is the opposite of the closure's.
    pub(crate) inverted: bool,
}

impl Meaning {
    /// The same computation between other types, which the lowering converts from and to.
    fn typed(self, sources: &'static [Type], result: Type) -> Self {
        Self { sources, result, ..self }
    }

    /// For a shortcut: the meaning that serves when a lane is unusual.
    fn otherwise(self, general: Self) -> Self {
        Self { loops: general.loops, ..self }
    }

    fn swapped(self) -> Self {
        Self { swapped: !self.swapped, ..self }
    }

    fn inverted(self) -> Self {
        Self { inverted: !self.inverted, ..self }
    }

    /// The same computation with every source and any result of one type.
    fn narrowed(self, to: &'static [Type; 3]) -> Self {
        let result = if self.result == Type::Nothing { self.result } else { to[0] };
        self.typed(&to[..self.sources.len()], result)
    }
}

/// The meaning of a vector instruction, by its canonical name, when it rounds to nearest.
pub(crate) fn vector(name: &str) -> Option<Meaning> {
    if let Some(name) = name.strip_prefix("cmp_") {
        return compare::vector(name);
    }
    integer::meaning(name)
        .or_else(|| float::meaning(name))
        .or_else(|| special::meaning(name))
        .or_else(|| division::meaning(name))
        .or_else(|| integer::narrow(name))
        .or_else(|| float::half(name))
}

/// The meaning of an integer instruction whose clamp bit is set.
pub(crate) use integer::saturating;
