//! What the compiler makes of each operation of a block.

use super::live::{self, Runs};
use crate::Space;
use crate::meaning::memory::usual_space;
use crate::op::access::{Addressing, Direction};
use crate::op::profile::Seen;
use crate::op::{Kind, Loops, Op, Payload};
use crate::state::wave::Reg;

/// An operation, or the two of a flat or buffer access.
pub(super) struct Step<'a> {
    /// The one that has done the work so far, if a segment can have it.
    pub(super) op: Option<&'a Op>,
    /// The operation's, or that of its general meaning if its shortcut has often failed.
    pub(super) kind: Kind,
    pub(super) count: usize,
    pub(super) space: Space,
    /// Whether a branch leads here.
    pub(super) is_join: bool,
    /// Whether all lanes have always been active after it.
    pub(super) leaves_whole: bool,
    pub(super) read: Runs,
    pub(super) written: Runs,
}

impl<'a> Step<'a> {
    /// One for each operation. If it `guesses`, a branch that has never been taken is no branch, and
    /// EXEC stays whole where it always has.
    pub(super) fn all(ops: &'a [Op], halves: usize, guesses: bool) -> Vec<Self> {
        let mut steps: Vec<_> = (0..ops.len()).map(|index| Self::at(ops, index, halves)).collect();
        let mut is_whole_next = false;
        for (index, op) in ops.iter().enumerate().rev() {
            let (step, has) = (&mut steps[index], |seen| op.profile.has(seen));
            step.leaves_whole = guesses && is_whole_next;
            if let Kind::Branch(_) = op.kind {
                step.op = (guesses && has(Seen::Passed) && !has(Seen::Taken)).then_some(op);
            }
            is_whole_next = match step.op {
                _ if op.has_lanes() => has(Seen::Whole) && !has(Seen::Part) && !has(Seen::Empty),
                Some(_) => is_whole_next && !step.writes_exec(),
                None => false,
            };
            if let (None, Some(target)) = (step.op, op.target_in(ops)) {
                steps[target].is_join = true;
            }
        }
        steps
    }

    fn at(ops: &'a [Op], index: usize, halves: usize) -> Self {
        let op = &ops[index];
        let (op, count, space) = match (op.kind, op.access.addressing) {
            (Kind::Private, Addressing::Scratch) => (op, 1, Some(Space::Private)),
            (Kind::Private, _) => match usual_space(op) {
                space @ Some(Space::Private) => (op, 2, space),
                space => (&ops[index + 1], 2, space),
            },
            (_, Addressing::Lds) => (op, 1, Some(Space::Lds)),
            _ => (op, 1, Some(Space::Global)),
        };
        let (read, written) = live::touched(op, halves).unwrap_or_default();
        let (kind, is_known) = match (op.profile.is_unusual(), &op.payload) {
            (true, Payload::Loop(Loops { kind: general @ Kind::Lanes(_), .. }, _)) => {
                (*general, true)
            }
            (is_unusual, _) => (op.kind, !is_unusual),
        };
        let op = (is_known && space.is_some() && is_compiled(op)).then_some(op);
        Self {
            op,
            kind,
            count,
            space: space.unwrap_or(Space::Global),
            is_join: false,
            leaves_whole: false,
            read,
            written,
        }
    }

    pub(super) fn has_lanes(&self) -> bool {
        self.op.is_some_and(Op::has_lanes)
    }

    fn writes(&self, first: Reg, count: u16) -> bool {
        self.written.iter().any(|&(reg, words)| reg.overlaps(words as u16, first, count))
    }

    pub(super) fn writes_exec(&self) -> bool {
        self.writes(Reg::EXEC, 2)
    }

    /// Whether it changes a register of an access's address.
    pub(super) fn moves_address(&self, access: &Op) -> bool {
        let (addressing, [own, scalar, ..]) = (access.access.addressing, access.src);
        self.writes(own.reg, 1 + u16::from(addressing.is_wide()))
            || self.writes(scalar.reg, 1 + u16::from(addressing == Addressing::Based))
    }
}

fn is_compiled(op: &Op) -> bool {
    let [first, second, ..] = op.src.map(|source| source.reg.is_vector());
    match op.kind {
        Kind::Access if op.access.direction == Direction::Atomic => {
            op.access.addressing == Addressing::Lds
                && op.dst == Reg::SINK
                && op.access.alu.is_some()
        }
        Kind::Shuffle => {
            matches!(op.payload, Payload::Table(_, it) | Payload::Offset(_, it) if !it.inactive)
        }
        Kind::Scalar(_, alu) => alu.is_some(),
        Kind::ReadLane | Kind::ReadFirstLane => first && !second,
        Kind::WriteLane => !first && !second,
        Kind::Lanes(_) | Kind::Idle | Kind::ScalarLoad | Kind::Access | Kind::Private => true,
        _ => false,
    }
}
