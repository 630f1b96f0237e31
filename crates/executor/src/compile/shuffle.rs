//! Shuffles as nodes. It is taken for granted that a host vector reads from no more than two, as in
//! every usual reduction and scan.

use std::array::from_fn;

use super::segment::Segment;
use crate::ir::graph::{Class, Work};
use crate::ir::trace::Traced;
use crate::meaning::cross_lane::{addressed_lane, is_readable, reads_two_vectors};
use crate::op::{Op, Payload};
use crate::value::alu::Alu;
use crate::value::lanes::{Host, Lanes, Portable, Row};
use crate::x86::opcodes::{BROADCAST, PERMUTE};

/// Where each lane reads.
struct Sources<'a> {
    index: Traced<'a>,
    /// Whether that is in the same host vector as for the first lane, unless it is for all.
    is_near: Option<Traced<'a>>,
    /// A bit for each lane that has a source.
    found: u64,
}

fn flattened(halves: &[Row; 2]) -> [u32; 64] {
    from_fn(|lane| halves[lane / 32].0[lane % 32])
}

impl<'a> Segment<'a> {
    pub(super) fn shuffle(&mut self, op: &Op, is_mask_live: bool) {
        let (Sources { index, is_near, found }, fetch) = match op.payload {
            Payload::Table(ref table, fetch) => (self.tabled(flattened(table)), fetch),
            Payload::Offset(offset, fetch) => (self.addressed(op, offset), fetch),
            _ => unreachable!("a shuffle says what it reads"),
        };
        let (tracer, wide, source) =
            (self.tracer, self.waves.halves == 2, self.vector(&op.src[0], 0));
        let inputs = [self.in_row(source), self.in_row(index)];
        let [near, far] = [0, self.group() as u8 - 1].map(|lane| {
            let id = self.graph().value(Work::Pick(lane), &inputs, Class::Vector);
            tracer.value(id)
        });
        let mut has_source = self.table(|lane| u32::from(found >> lane & 1 != 0).wrapping_neg());
        if !self.waves.are_whole {
            let exec = self.graph().split(self.exec_bits);
            let high = if wide { tracer.uniform(exec[1]) } else { Traced::splat(0) };
            has_source = has_source & is_readable(index, [tracer.uniform(exec[0]), high]);
        }
        self.set_vectors(op.dst, &[is_near.map_or(near, |it| it.select(near, far)) & has_source]);
        if is_mask_live {
            let flags = match self.waves.are_whole {
                _ if fetch.bound_control => self.exec_bits,
                true => self.graph().number(found),
                false => self.flags(has_source),
            };
            let lanes = self.mask(&op.src[2]);
            let mask = self.graph().alu(Alu::And, wide, flags, lanes);
            self.set_scalar(op.mask, mask, wide);
        }
    }

    fn group(&self) -> usize {
        if self.tracer.avx512() { 16 } else { 8 }
    }

    fn tabled(&mut self, lanes: [u32; 64]) -> Sources<'a> {
        let (size, group) = (32 * self.waves.halves, self.group());
        if !reads_two_vectors(&lanes[..size], group, !0) {
            self.expect(Traced::splat(1));
        }
        let vector = |lane: usize| lanes[lane] as usize % size / group;
        let is_near = self
            .table(|lane| u32::from(vector(lane) == vector(lane & !(group - 1))).wrapping_neg());
        Sources {
            index: self.table(|lane| lanes[lane]),
            is_near: matches!(is_near, Traced::Node(..)).then_some(is_near),
            found: (0..size).map(|lane| u64::from((lanes[lane] as usize) < size) << lane).sum(),
        }
    }

    /// The lanes that some addresses name, if those are known and would pass the check.
    fn known_sources(&self, operands: [Traced<'a>; 2], offset: u16) -> Option<[u32; 64]> {
        let (addresses, reach) = (self.known_lanes(operands[0])?, self.known_lanes(operands[1])?);
        let lanes = flattened(&from_fn(|half| {
            let address = Portable::load(&addresses[half]) + Portable::splat(offset.into());
            let first = Portable::splat(32 * half as u32);
            addressed_lane(address, Portable::load(&reach[half]), first).row()
        }));
        reads_two_vectors(&lanes[..32 * self.waves.halves], self.group(), !0).then_some(lanes)
    }

    fn addressed(&mut self, op: &Op, offset: u16) -> Sources<'a> {
        let (tracer, size, last) =
            (self.tracer, 32 * self.waves.halves as u32, self.group() as u32 - 1);
        let (address, reach) = (self.vector(&op.src[1], 0), self.vector(&op.src[3], 0));
        if let Some(lanes) = self.known_sources([address, reach], offset) {
            return self.tabled(lanes);
        }
        let lane = if size == 64 { tracer.leaf(Work::Ramp(1)) } else { Traced::splat(0) };
        let index = addressed_lane(address + Traced::splat(offset.into()), reach, lane);
        let leaders = [
            tracer.with(BROADCAST, None, [index]),
            tracer.with(PERMUTE, None, [Traced::splat(last), index]),
        ];
        let [from_first, from_last] = leaders.map(|it| (index ^ it).masked(!last));
        self.expect(from_first.min_unsigned(from_last));
        Sources { index, is_near: Some(from_first.eq(Traced::splat(0))), found: !0 >> (64 - size) }
    }
}
