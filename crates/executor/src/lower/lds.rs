//! The instructions of the LDS unit, some of which only move values between lanes.

use amdgcn::decode::{Generation, Lds};

use super::Lowering;
use super::memory::{Address, Transfer};
use crate::meaning::{control, cross_lane};
use crate::op::access::{Addressing, Direction};
use crate::op::{Fetch, Payload};
use crate::state::wave::{Reg, Source};

impl Lowering {
    pub(super) fn lds(&mut self, name: &str, lds: &Lds) -> Option<()> {
        let (name, offset) = (name.strip_prefix("ds_")?, u32::from(lds.offset));
        let [dst, vector, first, second] =
            [lds.dst, lds.address, lds.data[0], lds.data[1]].map(|it| self.register(it));
        let (dst, vector, data) =
            (dst?, Source::from(vector?), [first?, second?].map(Source::from));
        // RDNA permutes within 32 lanes, until gfx12.
        let is_split = matches!(self.generation(), Generation::Gfx10 | Generation::Gfx11);
        let reach = if is_split || !self.mode.wave64() { 31 } else { 63 };
        match name {
            // The barrier needs no setting up, since every arrival says how many are expected.
            "nop" | "gws_init" => {}
            "gws_barrier" => {
                let held = Reg::SCALAR_TEMPORARY;
                self.emit(cross_lane::READ_FIRST_LANE, held, &[vector]);
                self.emit(control::ARRIVE, held, &[held.into()]);
                self.emit(control::AWAIT, Reg::SINK, &[held.into()]);
            }
            _ if lds.gds => return None,
            "swizzle_b32" => {
                self.emit(cross_lane::SHUFFLE, dst, &[vector]).payload =
                    Payload::Table(cross_lane::swizzle_table(offset), Fetch::default())
            }
            "bpermute_b32" | "bpermute_fi_b32" => {
                let fetch = Fetch { inactive: name.contains("_fi"), bound_control: false };
                self.emit(
                    cross_lane::SHUFFLE,
                    dst,
                    &[data[0], vector, Source::ZERO, reach.into()],
                )
                .payload = Payload::Offset(lds.offset, fetch)
            }
            "permute_b32" => {
                let received = self.temporary(1);
                self.emit(
                    cross_lane::SEND,
                    received,
                    &[data[0], vector, offset.into(), reach.into()],
                );
                self.apply(self.vector_meaning("mov_b32")?, dst, &[received.into()]);
            }
            "append" | "consume" => {
                // Each lane counts by one, and all get what the first found.
                let (place, one) =
                    (self.lds_base(Reg::M0.into())?, self.compute("mov_b32", &[1.into()])?);
                let transfer = Transfer::named(if name == "append" { "add" } else { "sub" })?;
                self.access(
                    transfer,
                    Address::new(Addressing::Lds, place, Source::ZERO, offset),
                    dst,
                    one,
                    false,
                )?;
                self.emit(cross_lane::READ_FIRST_LANE, Reg::SCALAR_TEMPORARY, &[dst.into()]);
                self.assign(dst, Reg::SCALAR_TEMPORARY.into(), 1)?;
            }
            _ if name.contains("_tr_") => {
                let address = Address::new(Addressing::Lds, vector, Source::ZERO, offset);
                self.transposing_load(name, address, lds.dst)?
            }
            _ if name.contains("_src2_") => {
                // The operand lies in LDS too.
                let transfer = Transfer::named(name)?;
                let operand = self.temporary(2);
                let [first, second] = ["src2_destination", "src2_source"].map(|it| {
                    let place = self.compute(it, &[vector, offset.into()])?;
                    Some(Address::new(Addressing::Lds, place, Source::ZERO, 0))
                });
                let load = Transfer {
                    direction: Direction::Load,
                    update: None,
                    sums: false,
                    alu: None,
                    ..transfer
                };
                self.access(load, second?, operand, Source::ZERO, false)?;
                self.access(transfer, first?, Reg::SINK, operand.into(), false)?
            }
            _ => self.lds_access(name, vector, offset, dst, data)?,
        }
        Some(())
    }

    fn lds_access(
        &mut self,
        name: &str,
        mut vector: Source,
        offset: u32,
        dst: Reg,
        mut data: [Source; 2],
    ) -> Option<()> {
        let transfer = Transfer::named(name)?;
        let (size, words) = (u32::from(transfer.size), u16::from(transfer.size / 4));
        let dst = if transfer.direction == Direction::Load || name.contains("rtn") {
            dst
        } else {
            Reg::SINK
        };
        if name.contains("addtid") {
            vector = self.lane_addresses(Reg::M0.into(), 4)?;
        }
        if name.contains("2addr")
            || ["read2", "write2", "wrxchg2"].iter().any(|it| name.starts_with(it))
        {
            let unit =
                if name.contains("st64") || name.contains("stride64") { 64 * size } else { size };
            let offsets = [offset % 256 * unit, offset / 256 * unit];
            let first = self.lds_address(transfer, vector, offsets[0])?;
            match transfer.direction {
                Direction::Load if offsets[0] < offsets[1] && !self.mode.limits_lds() => {
                    let both = Transfer { size: 2 * transfer.size, paired: true, ..transfer };
                    let address = Address { gap: offsets[1] - offsets[0] - size, ..first };
                    return self.access(both, address, dst, data[0], false);
                }
                Direction::Store if offsets[0] == offsets[1] => {
                    return self.access(transfer, first, dst, data[0], false);
                }
                _ => {}
            }
            let second = self.lds_address(transfer, vector, offsets[1])?;
            // The first result waits, since it may replace an operand of the second.
            let held = if dst == Reg::SINK { dst } else { self.temporary(words) };
            self.access(transfer, first, held, data[0], false)?;
            self.access(transfer, second, dst.plus(words.into()), data[1], false)?;
            return if dst == Reg::SINK { Some(()) } else { self.assign(dst, held.into(), words) };
        }
        if ["cmpst", "mskor", "wrap"].iter().any(|stem| name.starts_with(stem)) {
            // Before gfx11 the value to compare with came first.
            if name.starts_with("cmpst_") {
                data.reverse();
            }
            let (pair, mov) = (
                self.temporary(2 * words),
                self.vector_meaning(if words == 2 { "mov_b64" } else { "mov_b32" })?,
            );
            self.apply(mov, pair, &data[..1]);
            self.apply(mov, pair.plus(words.into()), &data[1..]);
            data[0] = pair.into();
        }
        let address = self.lds_address(transfer, vector, offset)?;
        self.access(transfer, address, dst, data[0], false)
    }

    /// gfx8 ignores the low bits of a misaligned address, and takes M0 for the end of the LDS.
    fn lds_address(
        &mut self,
        transfer: Transfer,
        mut vector: Source,
        mut offset: u32,
    ) -> Option<Address> {
        let alignment = u32::from(transfer.size).next_power_of_two();
        if self.generation() == Generation::Gfx8 && transfer.update.is_none() && alignment > 1 {
            let rest = offset % alignment;
            vector = self.compute("align_down", &[vector, rest.into(), alignment.into()])?;
            offset -= rest;
        }
        if self.mode.limits_lds() {
            vector = self.compute("limit_address", &[vector, offset.into(), Reg::M0.into()])?;
            offset = 0;
        }
        Some(Address::new(Addressing::Lds, vector, Source::ZERO, offset))
    }
}
