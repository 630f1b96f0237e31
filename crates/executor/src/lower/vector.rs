//! Vector ALU instructions, with their modifiers and extensions.

use amdgcn::decode::Generation::{Gfx8, Gfx9, Gfx10, Gfx11};
use amdgcn::decode::{Encoding, Extension, Operand, Sdwa, Vector};

use super::operand::{DESTINATION, Modifiers};
use super::{Lowering, names};
use crate::meaning;
use crate::meaning::conversion::CONVERT;
use crate::meaning::cross_lane::SHUFFLE;
use crate::meaning::{Meaning, cross_lane};
use crate::op::{Fetch, Payload};
use crate::state::wave::{Reg, Source};
use crate::value::conversion::Conversion;
use crate::value::types::Type;

/// The offset and width of an SDWA selector.
fn selected(selector: u8) -> Option<(u32, u32)> {
    match u32::from(selector) {
        byte @ 0..4 => Some((8 * byte, 8)),
        half @ 4..6 => Some((16 * (half - 4), 16)),
        _ => None,
    }
}

fn disables_lanes(extension: Extension) -> bool {
    matches!(extension, Extension::Dpp(dpp) if !dpp.bound_control || cross_lane::dpp_lanes(dpp) != !0)
}

impl Lowering {
    pub(super) fn vector(&mut self, vector: &Vector, encoding: Encoding) -> Option<()> {
        self.test_masks(&vector.src)?;
        let name = names::vector(vector.operation(), self.generation());
        let dst = self.register(vector.dst)?;
        let [a, b, c] = vector.src.map(|operand| self.source(operand, Type::B32));
        match name.as_str() {
            "nop" | "pipeflush" | "clrexcp" => {}
            "readlane_b32" => {
                let a = self.in_all_lanes(|this| this.indexed(a?, 0, 1))?;
                self.emit(cross_lane::READ_LANE, self.register(vector.scalar_dst)?, &[a, b?]);
            }
            "readfirstlane_b32" => {
                let a = self.in_all_lanes(|this| this.indexed(a?, 0, 1))?;
                self.emit(cross_lane::READ_FIRST_LANE, self.register(vector.scalar_dst)?, &[a]);
            }
            "writelane_b32" => self.in_all_lanes(|this| {
                let copy = this.indexed(dst.into(), DESTINATION, 1)?;
                this.emit(cross_lane::WRITE_LANE, copy.reg, &[a?, b?]);
                if copy.reg == dst { Some(()) } else { this.deliver(dst, copy, 1) }
            })?,
            "swap_b32" => {
                let old = self.compute("mov_b32", &[dst.into()])?;
                self.assign(dst, a?, 1)?;
                self.assign(self.register(vector.src[0])?, old, 1)?;
            }
            "swap_b16" => {
                let (first, second) =
                    (self.half_register(vector.dst)?, self.half_register(vector.src[0])?);
                let values =
                    [second, first].map(|(reg, offset)| self.field(reg.into(), offset, 16, false));
                for ((reg, offset), value) in [first, second].into_iter().zip(values) {
                    let value = self.insert(reg.into(), value?, offset, 16)?;
                    self.assign(reg, value, 1)?;
                }
            }
            // The destination overlaps no source.
            "mqsad_u32_u8" => {
                let bytes = self.source(vector.src[0], Type::U64)?;
                for word in 0..4 {
                    let window = self.compute("lshrrev_b64", &[(8 * word as u32).into(), bytes])?;
                    let sum = self.clamped_meaning("msad_u8", vector.clamp)?;
                    self.apply(sum, dst.plus(word), &[window, b?, c?.reg.plus(word).into()]);
                }
            }
            "movrels_b32" | "movreld_b32" | "movrelsd_b32" | "movrelsd_2_b32" => {
                let offset = |used| if used { Reg::M0.into() } else { Source::ZERO };
                let offsets = match name.as_str() {
                    "movrelsd_2_b32" => self.two_offsets()?,
                    _ => [offset(name != "movreld_b32"), offset(name != "movrels_b32")],
                };
                matches!(vector.extension, Extension::None).then_some(())?;
                self.emit(cross_lane::MOVE_INDEXED, dst, &[a?, offsets[0], offsets[1], 1.into()]);
            }
            "swaprel_b32" => {
                let ([from, to], held) = (self.two_offsets()?, self.temporary(1));
                let (first, second) = (self.register(vector.src[0])?, dst);
                let moves = [
                    (held, first, from, Source::ZERO),
                    (first, second, to, from),
                    (second, held, Source::ZERO, to),
                ];
                for (dst, source, from, to) in moves {
                    self.emit(cross_lane::MOVE_INDEXED, dst, &[source.into(), from, to, 1.into()]);
                }
            }
            "permlane16_b32" | "permlanex16_b32" | "permlane16_var_b32" | "permlanex16_var_b32" => {
                let crossing = if name.contains('x') { 16 } else { 0 };
                let addresses = if name.contains("var") {
                    let row = self.compute("xor_b32", &[Reg::LANE.into(), crossing.into()])?;
                    let lane = self.compute("bfi_b32", &[15.into(), b?, row])?;
                    self.compute("lshlrev_b32", &[2.into(), lane])?
                } else {
                    let addresses = self.temporary(1);
                    self.emit(cross_lane::ROW_SELECTORS, addresses, &[b?, c?, crossing.into()]);
                    addresses.into()
                };
                let value = self.permuted(vector, dst.into(), a?, addresses, !0)?;
                self.assign(dst, value, 1)?;
            }
            // The destination's upper rows change places with the source's lower ones.
            "permlane16_swap_b32" | "permlane32_swap_b32" => {
                let (distance, lower) =
                    if name.contains("16") { (16, 0xffff_0000_ffff) } else { (32, 0xffff_ffff) };
                let lane = self.compute("xor_b32", &[Reg::LANE.into(), distance.into()])?;
                let addresses = self.compute("lshlrev_b32", &[2.into(), lane])?;
                let first = self.permuted(vector, dst.into(), a?, addresses, !lower)?;
                let second = self.permuted(vector, a?, dst.into(), addresses, lower)?;
                self.assign(self.register(vector.src[0])?, second, 1)?;
                self.assign(dst, first, 1)?;
            }
            "permlane64_b32" if self.mode.wave64() => {
                let (table, fetch) = (
                    cross_lane::table(|lane| Some(lane ^ 32)),
                    Fetch { inactive: true, bound_control: false },
                );
                self.emit(SHUFFLE, dst, &[a?]).payload = Payload::Table(table, fetch);
            }
            "permlane64_b32" => {}
            "bitop3_b32" | "bitop3_b16" => self.bit_operation(vector, dst)?,
            _ if vector.name.contains("wmma") => self.wave_matrix(vector, dst)?,
            _ if name.starts_with("cvt_scalef32_") => {
                self.scaled_conversion(&name[13..], vector, dst)?
            }
            // gfx12's transcendental functions of scalar registers.
            _ if name.starts_with("s_") => {
                self.in_first_lane(&name[2..], vector, vector.scalar_dst)?
            }
            _ if name.starts_with("pk_") => self.packed(&name[3..], vector)?,
            _ if name.contains("_mix") => self.mixed(&name, vector)?,
            _ => self.arithmetic(&name, vector, encoding, dst)?,
        }
        Some(())
    }

    /// `old`, but where these `lanes` find something of `source` at their byte addresses.
    fn permuted(
        &mut self,
        vector: &Vector,
        old: Source,
        source: Source,
        addresses: Source,
        lanes: u64,
    ) -> Option<Source> {
        let (value, found) = (self.temporary(1), Reg::SCALAR_TEMPORARY);
        let reach = if self.mode.wave64() { 63 } else { 31 };
        let op =
            self.emit(SHUFFLE, value, &[source, addresses, Source::constant(lanes), reach.into()]);
        let fetch =
            Fetch { inactive: vector.op_sel & 1 != 0, bound_control: vector.op_sel & 2 != 0 };
        (op.payload, op.mask) = (Payload::Offset(0, fetch), found);
        self.compute("cndmask_b32", &[old, value.into(), found.into()])
    }

    /// `v_bitop3`, which has a truth table in place of modifiers.
    fn bit_operation(&mut self, vector: &Vector, dst: Reg) -> Option<()> {
        let kind = if vector.name.ends_with("16") { Type::Low16 } else { Type::B32 };
        let mut sources = [Source::ZERO; 3];
        for (index, source) in sources.iter_mut().enumerate() {
            let operand = self.indexed(self.source(vector.src[index], kind)?, index, 1)?;
            let modifiers =
                Modifiers { high: vector.op_sel >> index & 1 != 0, ..Modifiers::default() };
            *source = self.prepare(operand, kind, modifiers)?;
        }
        let mut value =
            self.by_truth_table(vector.omod << 6 | vector.abs << 3 | vector.neg, &sources)?;
        if kind.is_narrow() {
            let old = self.indexed(dst.into(), DESTINATION, 1)?;
            value = self.insert(old, value, 16 * u32::from(vector.op_sel >> 3), 16)?;
        }
        self.deliver(dst, value, 1)
    }

    /// The function that a table gives, in plain operations. The first source picks its half.
    fn by_truth_table(&mut self, table: u8, sources: &[Source]) -> Option<Source> {
        let Some((&first, rest)) = sources.split_first() else {
            return Some(u32::from(table).wrapping_neg().into());
        };
        let (width, all) = (1 << rest.len(), !(!0 << (1 << rest.len())));
        let (unset, set) = (table & all, table >> width);
        let (name, other) = match () {
            _ if unset == set => return self.by_truth_table(set, rest),
            _ if (unset, set) == (0, all) => return Some(first),
            _ if unset ^ set == all => ("xor_b32", unset),
            _ if unset == 0 => ("and_b32", set),
            _ if set == all => ("or_b32", unset),
            _ => {
                let [set, unset] = [set, unset].map(|half| self.by_truth_table(half, rest));
                return self.compute("bfi_b32", &[first, set?, unset?]);
            }
        };
        let other = self.by_truth_table(other, rest)?;
        self.compute(name, &[first, other])
    }

    fn scaled_conversion(&mut self, name: &str, vector: &Vector, dst: Reg) -> Option<()> {
        let conversion = Conversion::new(name, vector, self.mode)?;
        let ([words, result], scale) = (conversion.words(), conversion.scale_index());
        let kind = if name.ends_with("_f16") { Type::Pair16 } else { Type::B32 };
        let first = self.packed_source(vector, 0, kind)?;
        let second = self.source(vector.src[1], Type::B32)?;
        let sources = [
            self.allocated(first, words),
            self.allocated(second, if conversion.alternates { words } else { 1 }),
            self.source(vector.src[scale], Type::F32)?,
        ];
        self.writes(dst, result);
        self.emit(CONVERT, dst, &sources).payload = Payload::Conversion(conversion.into());
        Some(())
    }

    /// Under VGPR indexing, instructions that ignore EXEC need whole copies of their registers.
    fn in_all_lanes<T>(&mut self, steps: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        if self.mode.indexed() == 0 { steps(self) } else { self.ignoring_exec(steps) }
    }

    pub(super) fn ignoring_exec<T>(
        &mut self,
        steps: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        self.move_mask(Reg::SAVED_EXEC, Reg::EXEC)?;
        self.move_mask(Reg::EXEC, Source::constant(!0))?;
        let result = steps(self)?;
        self.move_mask(Reg::EXEC, Reg::SAVED_EXEC)?;
        Some(result)
    }

    /// Both operations read their sources before either writes.
    pub(super) fn dual(&mut self, [first, second]: &[Vector; 2]) -> Option<()> {
        let reads = |reader: &Vector, writer: &Vector| reader.src.contains(&writer.dst);
        let (first, second) = if reads(second, first) { (second, first) } else { (first, second) };
        let dst = self.register(first.dst)?;
        let held = if reads(second, first) { self.temporary(1) } else { dst };
        for (vector, dst) in [(first, held), (second, self.register(second.dst)?)] {
            self.arithmetic(
                &names::vector(vector.operation(), Gfx11),
                vector,
                Encoding::Vopd,
                dst,
            )?;
        }
        if held == dst { Some(()) } else { self.assign(dst, held.into(), 1) }
    }

    /// A register of gfx11's short encodings and the offset of its half, which the top bit chooses.
    fn half_register(&self, operand: Operand) -> Option<(Reg, u32)> {
        let Operand::Vgpr(index) = operand else { return None };
        Some((Reg::vgpr(index % 128), u32::from(index / 128 * 16)))
    }

    /// With clamping, integer instructions that can overflow saturate. The others ignore it.
    pub(super) fn clamped_meaning(&self, name: &str, clamp: bool) -> Option<Meaning> {
        clamp.then(|| meaning::saturating(name)).flatten().or_else(|| self.vector_meaning(name))
    }

    pub(super) fn arithmetic(
        &mut self,
        name: &str,
        vector: &Vector,
        encoding: Encoding,
        mut dst: Reg,
    ) -> Option<()> {
        let meaning = self.clamped_meaning(name, vector.clamp)?;
        let omod = self.output_modifier(vector.omod, meaning.result);
        // From gfx11 on, dot products of floats ignore the bit.
        let clamp = vector.clamp && !(self.generation() >= Gfx11 && name.starts_with("dot"));
        self.overrule_mode(name);
        let shuffled = self.shuffled_source(name, vector.extension);
        let halves = self.generation() >= Gfx11
            && matches!(encoding, Encoding::Vop1 | Encoding::Vop2 | Encoding::Vopc);
        let mut high = vector.op_sel & 8 != 0;
        if halves && meaning.result.is_narrow() {
            let (reg, offset) = self.half_register(vector.dst)?;
            (dst, high) = (reg, offset != 0);
        }
        let mut sources = [Source::ZERO; 4];
        for (index, (&kind, &operand)) in meaning.sources.iter().zip(&vector.src).enumerate() {
            let bit = |bits: u8| bits >> index & 1 != 0;
            let mut modifiers =
                Modifiers { high: bit(vector.op_sel), abs: bit(vector.abs), neg: bit(vector.neg) };
            let mut source = match (kind, self.half_register(operand)) {
                (Type::Mode, _) => continue,
                // No vector register is a lane mask.
                (Type::Bit, Some(_)) => return None,
                (_, Some((reg, offset))) if halves && kind.is_narrow() => {
                    modifiers.high = offset != 0;
                    reg.into()
                }
                _ if index < 2 => self.packed_source(vector, index, kind)?,
                _ => self.source(operand, kind)?,
            };
            let is_destination = index == 2 && vector.accumulates();
            modifiers.high |= is_destination && high;
            let place = if is_destination { DESTINATION } else { index };
            source = self.indexed(source, place, kind.words())?;
            let role = if index < 2 { index ^ shuffled } else { index };
            source = self.extend(source, kind, role, vector.extension)?;
            source = self.flush_packed_source(name, index, source)?;
            if encoding == Encoding::Vop3p {
                (source, modifiers) = self.dot_source(source, kind, index, vector)?;
            } else {
                source = self.with_sign(source, kind, modifiers)?;
            }
            sources[index] = self.prepare(source, kind, modifiers)?;
        }
        match name.split('_').next() {
            Some("mbcnt") => sources[2] = Reg::LANE.into(),
            Some("div") if name.starts_with("div_fmas") => sources[3] = Reg::VCC.into(),
            Some("sin" | "cos") if self.generation() == Gfx8 => {
                sources[0] = self.compute("limit_turns", &sources[..1])?
            }
            // The two bits that choose the byte are the other way round.
            _ if matches!(name, "cvt_f32_fp8" | "cvt_f32_bf8") && vector.op_sel & 3 != 0 => {
                let offset = vector.op_sel << 4 & 16 | vector.op_sel << 2 & 8;
                sources[0] = self.field(sources[0], offset.into(), 8, false)?
            }
            _ if clamp && matches!(name, "cvt_pk_f16_f32" | "cvt_pk_bf16_f32") => {
                for source in &mut sources[..2] {
                    *source = self.compute("clamp_f32", &[*source])?;
                }
            }
            Some("dot4" | "dot8") => sources[3] = u32::from(vector.neg).into(),
            _ => {}
        }

        let mut value = match name {
            "cvt_f32_f16" | "cvt_f16_f32" if sources[0].is_plain_vector() => sources[0],
            _ => {
                let value = self.temporary(meaning.result.words());
                let mask = if meaning.flag { self.flags(vector)? } else { Reg::SINK };
                self.apply(meaning, value, &sources).mask = mask;
                value.into()
            }
        };
        if meaning.result != Type::Nothing {
            value = self.finish(value, meaning.result, omod, clamp)?;
            value = self.flush_packed_result(name, value)?;
            let old = self.indexed(dst.into(), DESTINATION, 1)?;
            value = match vector.extension {
                Extension::Sdwa(sdwa) => self.place_sub_dword(value, meaning.result, old, sdwa)?,
                _ if matches!(name, "cvt_sr_fp8_f32" | "cvt_sr_bf8_f32") => {
                    self.insert(old, value, u32::from(vector.op_sel >> 2) * 8, 8)?
                }
                _ if !meaning.result.is_narrow() => value,
                _ if self.keeps_other_half(vector) => {
                    self.insert(old, value, 16 * u32::from(high), 16)?
                }
                _ if meaning.result == Type::F16 => value,
                _ => self.compute("and_b32", &[value, 0xffff.into()])?,
            };
            self.deliver(dst, value, meaning.result.words())?;
        }
        self.restore_exec(vector)?;
        if vector.name.starts_with("v_cmpx") {
            self.move_mask(Reg::EXEC, self.flags(vector)?)?;
        }
        Some(())
    }

    /// Which source DPP takes from another lane. The manuals say the first, but LLVM and Mesa both
    /// found that reversed integer instructions swap their sources beforehand.
    fn shuffled_source(&self, name: &str, extension: Extension) -> usize {
        let swaps = match name.split_once('_') {
            Some(("subrev" | "subbrev", kind)) => !kind.starts_with('f'),
            Some(("lshlrev" | "lshrrev" | "ashrrev", _)) => self.generation() < Gfx11,
            _ => false,
        };
        usize::from(swaps && matches!(extension, Extension::Dpp(_) | Extension::Dpp8(..)))
    }

    /// Where the instruction's flags go.
    fn flags(&self, vector: &Vector) -> Option<Reg> {
        let only_exec = self.generation() >= Gfx10 && vector.name.starts_with("v_cmpx");
        if only_exec { Some(Reg::SCALAR_TEMPORARY) } else { self.register(vector.scalar_dst) }
    }

    /// Applies SDWA or DPP to a source. DPP also takes the lanes that it disables out of EXEC.
    pub(super) fn extend(
        &mut self,
        source: Source,
        kind: Type,
        index: usize,
        extension: Extension,
    ) -> Option<Source> {
        let (lanes, fetch) = match extension {
            Extension::Sdwa(sdwa) if index < 2 => {
                return match selected(sdwa.src_sel[index]) {
                    Some((0, 16)) if kind.is_narrow() => Some(source),
                    Some((offset, width)) => {
                        self.field(source, offset, width, sdwa.sign_extend[index])
                    }
                    None => Some(source),
                };
            }
            Extension::Dpp(dpp) if index == 0 => (
                cross_lane::dpp_lanes(dpp),
                Fetch { inactive: dpp.fetch_inactive, bound_control: dpp.bound_control },
            ),
            Extension::Dpp8(_, fetch_inactive) if index == 0 => {
                (!0, Fetch { inactive: fetch_inactive, bound_control: true })
            }
            _ => return Some(source),
        };
        let (words, copy) = (usize::from(kind.words()), self.temporary(2));
        if disables_lanes(extension) {
            self.move_mask(Reg::SAVED_EXEC, Reg::EXEC)?;
        }
        for word in 0..words {
            let table = match extension {
                Extension::Dpp(dpp) => cross_lane::dpp_table(dpp.control, self.generation())?,
                Extension::Dpp8(selectors, _) => {
                    cross_lane::table(|lane| Some(lane & !7 | selectors >> (lane % 8 * 3) & 7))
                }
                _ => return None,
            };
            let op = self.emit(
                SHUFFLE,
                copy.plus(word),
                &[source.word(word), Source::ZERO, Source::constant(lanes)],
            );
            op.payload = Payload::Table(table, fetch);
            op.mask =
                if word + 1 == words && disables_lanes(extension) { Reg::EXEC } else { Reg::SINK };
        }
        Some(copy.into())
    }

    pub(super) fn restore_exec(&mut self, vector: &Vector) -> Option<()> {
        match disables_lanes(vector.extension) {
            true => self.move_mask(Reg::EXEC, Reg::SAVED_EXEC),
            false => Some(()),
        }
    }

    fn place_sub_dword(
        &mut self,
        value: Source,
        kind: Type,
        old: Source,
        sdwa: Sdwa,
    ) -> Option<Source> {
        match (selected(sdwa.dst_sel), sdwa.dst_unused) {
            (None, _) if kind.is_narrow() && kind != Type::F16 => self.field(value, 0, 16, false),
            (None, _) => Some(value),
            (Some((offset, width)), 0) => self.insert(Source::ZERO, value, offset, width),
            (Some((offset, width)), 1) => {
                let extended = self.field(value, 0, width, true)?;
                self.compute("lshlrev_b32", &[offset.into(), extended])
            }
            (Some((offset, width)), _) => self.insert(old, value, offset, width),
        }
    }

    /// Whether a 16-bit result leaves the rest of its register alone, or zeroes it.
    fn keeps_other_half(&self, vector: &Vector) -> bool {
        let operation = vector.operation();
        let kept = [
            "mad",
            "mac",
            "fma",
            "div_fixup",
            "min3",
            "max3",
            "med3",
            "add_i16",
            "sub_i16",
            "cvt_pk",
            "cvt_sr",
            "ashr_pk",
        ];
        match self.generation() {
            Gfx8 => false,
            Gfx9 => {
                !operation.contains("legacy") && kept.iter().any(|stem| operation.starts_with(stem))
            }
            _ => true,
        }
    }
}
