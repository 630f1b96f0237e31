//! The steps that bring an operand to a meaning, and its result to a register.

use amdgcn::decode::{Generation, Operand};

use super::Lowering;
use crate::meaning::cross_lane::MOVE_INDEXED;
use crate::state::wave::{Reg, Source};
use crate::value::float::widen_f16;
use crate::value::mode::Precision;
use crate::value::types::Type;
use crate::{PRIVATE_APERTURE, SHARED_APERTURE};

/// The destination's place among the operands of VGPR indexing.
pub(super) const DESTINATION: usize = 3;

/// What an instruction asks to have done to a source.
#[derive(Clone, Copy, Default)]
pub(super) struct Modifiers {
    pub(super) high: bool,
    pub(super) abs: bool,
    pub(super) neg: bool,
}

impl Lowering {
    pub(super) fn register(&self, operand: Operand) -> Option<Reg> {
        match operand {
            Operand::Sgpr(index) => Some(Reg::sgpr(index)),
            Operand::Vgpr(index) => Some(Reg::vgpr(self.mode.allocation().resolve(index))),
            Operand::Null => Some(Reg::SINK),
            _ => None,
        }
    }

    /// An operand as it is read. A constant's bits depend on the type.
    pub(super) fn source(&self, operand: Operand, kind: Type) -> Option<Source> {
        let aperture = |address: u64| if kind.is_wide() { address } else { address >> 32 };
        Some(Source::constant(match (operand, kind) {
            (Operand::Sgpr(_) | Operand::Vgpr(_), _) => {
                return Some(self.allocated(self.register(operand)?.into(), kind.words()));
            }
            (Operand::Scc, _) => return Some(Reg::SCC.into()),
            (Operand::Vccz, _) => return Some(Reg::VCCZ.into()),
            (Operand::Execz, _) => return Some(Reg::EXECZ.into()),
            (Operand::Other, _) => return None,
            (Operand::Null, _) => 0,
            (Operand::Integer(value), _) => value as u64,
            (Operand::Float(bits), Type::F16 | Type::Raw16 | Type::Pair16) => bits.0.into(),
            (Operand::Float(bits), _) if kind.is_wide() => bits.2,
            (Operand::Float(bits), _) => bits.1.into(),
            (Operand::Literal(bits), Type::F64 | Type::Raw64) => u64::from(bits) << 32,
            (Operand::Literal(bits), Type::I64) => bits as i32 as u64,
            (Operand::Literal(bits), _) => bits.into(),
            (Operand::SharedBase, _) => aperture(SHARED_APERTURE),
            (Operand::SharedLimit, _) => aperture(SHARED_APERTURE | 0xffff_ffff),
            (Operand::PrivateBase, _) => aperture(PRIVATE_APERTURE),
            (Operand::PrivateLimit, _) => aperture(PRIVATE_APERTURE | 0xffff_ffff),
        }))
    }

    /// Works out those of an instruction's sources that no register holds.
    pub(super) fn test_masks(&mut self, sources: &[Operand]) -> Option<()> {
        let all = [(Operand::Vccz, Reg::VCCZ, Reg::VCC), (Operand::Execz, Reg::EXECZ, Reg::EXEC)];
        for (_, flag, mask) in all.into_iter().filter(|it| sources.contains(&it.0)) {
            self.compute_scalar(&format!("is_zero_{}", self.mask_type()), flag, &[mask.into()])?;
        }
        Some(())
    }

    /// `width` bits of a word, extended.
    pub(super) fn field(
        &mut self,
        source: Source,
        offset: u32,
        width: u32,
        signed: bool,
    ) -> Option<Source> {
        if let Some(bits) = source.as_constant() {
            let top = (bits as u32) << (32 - offset - width);
            return Some(
                if signed { (top as i32 >> (32 - width)) as u32 } else { top >> (32 - width) }
                    .into(),
            );
        }
        self.compute(
            if signed { "bfe_i32" } else { "bfe_u32" },
            &[source, offset.into(), width.into()],
        )
    }

    /// `old` with `width` bits replaced by the low ones of `value`.
    pub(super) fn insert(
        &mut self,
        old: Source,
        value: Source,
        offset: u32,
        width: u32,
    ) -> Option<Source> {
        self.compute(
            "insert_b32",
            &[value, old, offset.into(), (!(!0u32 << width) << offset).into()],
        )
    }

    /// `abs` and `neg` treat an integer's top bit as a float's sign, as a gfx1200 shows.
    pub(super) fn with_sign(
        &mut self,
        mut source: Source,
        kind: Type,
        modifiers: Modifiers,
    ) -> Option<Source> {
        let signs: u32 = match kind {
            Type::B32 => 1 << 31,
            Type::U16 | Type::I16 | Type::Low16 => 0x8000_8000,
            _ => return Some(source),
        };
        if modifiers.abs {
            source = self.compute("and_b32", &[source, (!signs).into()])?;
        }
        if modifiers.neg { self.compute("xor_b32", &[source, signs.into()]) } else { Some(source) }
    }

    /// A source as the closure of a meaning expects it.
    pub(super) fn prepare(
        &mut self,
        source: Source,
        kind: Type,
        modifiers: Modifiers,
    ) -> Option<Source> {
        let (mode, offset) = (self.mode, if modifiers.high { 16 } else { 0 });
        let mut source = match kind {
            Type::U16 => self.field(source, offset, 16, false)?,
            Type::I16 => self.field(source, offset, 16, true)?,
            Type::Shift16 => self.field(source, offset, 4, false)?,
            Type::Low16 | Type::Raw16 if modifiers.high => self.field(source, offset, 16, false)?,
            Type::F16 if mode.flushes_inputs(Precision::Other) => {
                let half = self.field(source, offset, 16, false)?;
                let half = self.compute("flush_f16", &[half])?;
                self.compute("widen_f16", &[half])?
            }
            Type::F16 => match source.as_constant() {
                Some(bits) => widen_f16(bits as u32 >> offset).to_bits().into(),
                None => self.compute("widen_f16", &[source, offset.into()])?,
            },
            Type::F32 if mode.flushes_inputs(Precision::Single) => match source.as_constant() {
                Some(bits) if !f32::from_bits(bits as u32).is_subnormal() => source,
                _ => self.compute("flush_f32", &[source])?,
            },
            Type::F64 if mode.flushes_inputs(Precision::Other) => {
                self.compute("flush_f64", &[source])?
            }
            _ => source,
        };
        let sign: u64 = match kind {
            Type::F16 | Type::F32 | Type::Raw32 => 1 << 31,
            Type::F64 | Type::Raw64 => 1 << 63,
            Type::Raw16 => 1 << 15,
            _ => return Some(source),
        };
        if modifiers.abs {
            source = match kind.is_wide() {
                true => self.compute("abs_f64", &[source])?,
                false => self.compute("and_b32", &[source, Source::constant(!sign)])?,
            };
        }
        match (modifiers.neg, kind) {
            (false, _) => Some(source),
            (true, Type::Raw16) => self.compute("xor_b32", &[source, Source::constant(sign)]),
            (true, _) => Some(source.xor(sign)),
        }
    }

    /// What is left of an output modifier. Before gfx12, IEEE mode and denormal results each turn it
    /// off. There it always applies, and the rest of the instruction flushes its result.
    pub(super) fn output_modifier(&mut self, omod: u8, kind: Type) -> u8 {
        let precision = if kind == Type::F32 { Precision::Single } else { Precision::Other };
        if omod != 0 && self.generation() == Generation::Gfx12 {
            self.mode = self.mode.flushing(precision, self.mode.flushes_inputs(precision), true);
        }
        if self.mode.flushes_outputs(precision) && !self.mode.ieee() { omod } else { 0 }
    }

    /// A source under VGPR indexing, given its place among the operands.
    pub(super) fn indexed(&mut self, source: Source, place: usize, words: u16) -> Option<Source> {
        if self.mode.indexed() >> place & 1 == 0 || !source.reg.is_vector() {
            return Some(source);
        }
        let (copy, offset) = (self.temporary(2), self.register_index()?);
        self.emit(MOVE_INDEXED, copy, &[source, offset, Source::ZERO, u32::from(words).into()]);
        Some(copy.into())
    }

    /// Puts a result in its destination, which VGPR indexing may move.
    pub(super) fn deliver(&mut self, dst: Reg, value: Source, words: u16) -> Option<()> {
        if self.mode.indexed() >> DESTINATION == 0 {
            return self.assign(dst, value, words);
        }
        let offset = self.register_index()?;
        self.emit(MOVE_INDEXED, dst, &[value, Source::ZERO, offset, u32::from(words).into()]);
        Some(())
    }

    /// The offset under VGPR indexing, which is the low byte of M0.
    fn register_index(&mut self) -> Option<Source> {
        self.compute_scalar("mask", Reg::SCALAR_TEMPORARY, &[Reg::M0.into(), 0xff.into()])?;
        Some(Reg::SCALAR_TEMPORARY.into())
    }

    /// The result of a meaning as the instruction gives it. A 16-bit one lies in the low half.
    pub(super) fn finish(
        &mut self,
        mut value: Source,
        kind: Type,
        omod: u8,
        clamp: bool,
    ) -> Option<Source> {
        let (suffix, precision) = match kind {
            Type::U16 if clamp => return self.compute("min_u32", &[value, 0xffff.into()]),
            Type::I16 if clamp => {
                return self.compute("med3_i32", &[value, 0x7fff.into(), 0xffff_8000.into()]);
            }
            Type::F16 => ("f32", Precision::Other),
            Type::F32 => ("f32", Precision::Single),
            Type::F64 => ("f64", Precision::Other),
            _ => return Some(value),
        };
        if omod != 0 {
            let factor: f32 = [1.0, 2.0, 4.0, 0.5][usize::from(omod & 3)];
            let factor =
                if kind.is_wide() { f64::from(factor).to_bits() } else { factor.to_bits().into() };
            value = self.compute(&format!("mul_{suffix}"), &[value, Source::constant(factor)])?;
        }
        if clamp {
            value = self.compute(&format!("clamp_{suffix}"), &[value])?;
        }
        if kind == Type::F16 {
            value = self.compute("narrow_f16", &[value])?;
        }
        if self.mode.flushes_outputs(precision) {
            value = self.compute(
                &format!("flush_{}", if kind == Type::F16 { "f16" } else { suffix }),
                &[value],
            )?;
        }
        match kind {
            _ if omod == 0 => Some(value),
            Type::F64 => self.compute("positive_zero_f64", &[value]),
            Type::F32 => self.compute("positive_zero", &[value, (1 << 31).into()]),
            _ => self.compute("positive_zero", &[value, (1 << 15).into()]),
        }
    }
}
