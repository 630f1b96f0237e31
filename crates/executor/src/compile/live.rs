//! Which registers may be read again after each operation. Results that none reads are not stored.

use std::collections::BTreeMap;

use smallvec::{SmallVec, smallvec};

use crate::op::access::Direction;
use crate::op::{Kind, Op, Payload};
use crate::state::wave::Reg;
use crate::value::alu::Alu;
use crate::value::types::Type;

/// How many other blocks are looked at to learn which registers matter after a branch.
const HORIZON: usize = 12;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Registers([u64; 16]);

impl Registers {
    pub(super) const ALL: Self = Self([!0; 16]);

    pub(super) fn contains(&self, reg: Reg) -> bool {
        self.0[reg.index() / 64] >> (reg.index() % 64) & 1 != 0
    }

    pub(super) fn any(&self, first: Reg, count: usize) -> bool {
        (0..count).any(|word| self.contains(first.plus(word)))
    }

    pub(super) fn set(&mut self, first: Reg, count: usize, present: bool) {
        for index in (0..count).map(|word| first.plus(word).index()) {
            self.0[index / 64] =
                self.0[index / 64] & !(1 << (index % 64)) | u64::from(present) << (index % 64);
        }
    }

    fn add(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(word, other)| *word |= other);
    }
}

/// Runs of registers, as the first and how many.
pub(super) type Runs = SmallVec<[(Reg, usize); 5]>;

/// What an operation reads and what it replaces, EXEC's use aside. `None` if that is not known.
pub(super) fn touched(op: &Op, halves: usize) -> Option<(Runs, Runs)> {
    let each =
        |words: &[usize]| op.src.iter().map(|it| it.reg).zip(words.iter().copied()).collect();
    let words = op.access.words();
    Some(match op.kind {
        Kind::Lanes(&(shape, _)) | Kind::Looped(shape) | Kind::Scalar(shape, _) => {
            let scalar = matches!(op.kind, Kind::Scalar(..));
            let size = |&kind: &Type| {
                if kind == Type::Bit && !scalar { halves } else { kind.words().into() }
            };
            let sources: SmallVec<[_; 4]> = shape.sources.iter().map(size).collect();
            let flag = if scalar { (Reg::SCC, 1) } else { (op.mask, halves) };
            let written = [(op.dst, shape.result.words().into())].into_iter();
            (each(&sources), written.chain(shape.flag.then_some(flag)).collect())
        }
        Kind::Access | Kind::Private | Kind::LaneByLane => {
            let wide = op.access.addressing.is_wide();
            let (data, result) = match op.access.direction {
                Direction::Load => (0, words),
                Direction::Store => (words, 0),
                Direction::Atomic => (2 * words, words),
            };
            let mut read: Runs = each(&[1 + usize::from(wide), 2, data, 1]);
            read.extend(op.access.addressing.resource().map(|first| (first, 4)));
            (read, smallvec![(op.dst, result)])
        }
        Kind::Product => {
            let Payload::Product(product) = &op.payload else { return None };
            let [a, b, c] = [0, 1, 2].map(|operand| product.words(operand).into());
            // Some keep a half of each register of their result.
            let mut read: Runs = each(&[a, b, c, 2]);
            read.push((op.dst, c));
            (read, smallvec![(op.dst, c)])
        }
        Kind::ScalarLoad => (each(&[1, 2]), smallvec![(op.dst, words)]),
        Kind::Shuffle => (each(&[1, 1, 2, 1]), smallvec![(op.dst, 1), (op.mask, halves)]),
        Kind::ReadLane | Kind::ReadFirstLane => (each(&[1, 1]), smallvec![(op.dst, 1)]),
        Kind::WriteLane | Kind::Branch(_) => (each(&[1, 1]), smallvec![]),
        Kind::Barrier | Kind::SplitBarrier => Default::default(),
        Kind::Idle | Kind::Fence | Kind::Poll | Kind::End => Default::default(),
        Kind::Opaque => return None,
    })
}

/// Whether an operation that writes EXEC can only take lanes out of it.
fn narrows_exec(op: &Op) -> bool {
    let [first, second, ..] = op.src.map(|source| source == op.dst.into());
    match op.kind {
        Kind::Scalar(_, Some(Alu::And)) => first || second,
        Kind::Scalar(_, Some(Alu::AndNot)) => first,
        _ => false,
    }
}

/// What may be read from some point on.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Future {
    /// Before it is written.
    pub(super) live: Registers,
    /// Vector registers in lanes that may be inactive now, which no write hides until EXEC changes.
    pub(super) inactive: Registers,
}

impl Future {
    const UNKNOWN: Self = Self { live: Registers::ALL, inactive: Registers::ALL };
}

/// The future before each operation and after the last, as far as the nearest blocks tell. `target`
/// gives the block where a branch leads.
pub(super) fn futures<'a>(
    ops: &'a [Op],
    halves: usize,
    mut target: impl FnMut(&Op) -> Option<&'a [Op]>,
) -> Vec<Future> {
    let (mut blocks, mut targets, mut next) = (vec![ops], BTreeMap::new(), 0);
    while let Some(&block) = blocks.get(next) {
        for op in block.iter().filter(|op| leaves(op, block)) {
            let Some(found) = (blocks.len() <= HORIZON).then(|| target(op)).flatten() else {
                continue;
            };
            let known = blocks.iter().position(|it| it.as_ptr() == found.as_ptr());
            targets.insert(op.after(0), known.unwrap_or(blocks.len()));
            blocks.extend(known.is_none().then_some(found));
        }
        next += 1;
    }
    let effects = |block: &&[Op]| block.iter().map(|op| touched(op, halves)).collect();
    let effects: Vec<Vec<_>> = blocks.iter().map(effects).collect();
    let (mut starts, mut each) = (vec![Future::default(); blocks.len()], Vec::new());
    loop {
        let mut settled = true;
        for (index, block) in blocks.iter().enumerate().rev() {
            let at = |op: &Op| targets.get(&op.after(0)).map_or(Future::UNKNOWN, |&it| starts[it]);
            analyse(block, &effects[index], at, &mut each);
            settled &= std::mem::replace(&mut starts[index], each[0]) == each[0];
        }
        if settled {
            return each;
        }
    }
}

/// Whether an operation is a branch to the start of a block.
fn leaves(op: &Op, block: &[Op]) -> bool {
    matches!(op.kind, Kind::Branch(_)) && op.target_in(block).unwrap_or(0) == 0
}

/// Goes through a block backwards, and gives `each` the future before each operation and after the
/// last. `at_target` gives the future where a branch leaves it.
fn analyse(
    ops: &[Op],
    effects: &[Option<(Runs, Runs)>],
    mut at_target: impl FnMut(&Op) -> Future,
    each: &mut Vec<Future>,
) {
    let mut future = Future::default();
    each.resize(ops.len() + 1, future);
    for (index, op) in ops.iter().enumerate().rev() {
        if ops.get(index + 1).is_none_or(|next| next.pc != op.pc) {
            for words in [&mut future.live.0, &mut future.inactive.0] {
                words[Reg::LANE.index() / 64..Reg::vgpr(0).index() / 64].fill(0);
            }
        }
        future.live.set(Reg::EXEC, 2, true);
        each[index + 1] = future;
        let Some((read, written)) = &effects[index] else {
            future = Future::UNKNOWN;
            continue;
        };
        if let Kind::Branch(_) = op.kind {
            let target =
                if leaves(op, ops) { at_target(op) } else { each[op.target_in(ops).unwrap_or(0)] };
            future.live.add(&target.live);
            future.inactive.add(&target.inactive);
        }
        if written.iter().any(|&(reg, count)| reg.overlaps(count as u16, Reg::EXEC, 2)) {
            if !narrows_exec(op) {
                future.inactive.add(&future.live);
            }
            future.inactive.0[..Reg::LANE.index() / 64].fill(0);
            future.live.add(&future.inactive);
        }
        written.iter().for_each(|&(reg, count)| future.live.set(reg, count, false));
        read.iter().for_each(|&(reg, count)| future.live.set(reg, count, true));
        let reads_inactive = match op.payload {
            Payload::Table(_, fetch) | Payload::Offset(_, fetch) => fetch.inactive,
            _ => matches!(op.kind, Kind::ReadLane | Kind::ReadFirstLane | Kind::Product),
        };
        for &(reg, count) in read.iter().filter(|it| reads_inactive && it.0.is_vector()) {
            future.inactive.set(reg, count, true);
        }
    }
    future.live.set(Reg::EXEC, 2, true);
    each[0] = future;
}
