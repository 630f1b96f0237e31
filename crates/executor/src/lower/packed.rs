//! Instructions on pairs of values, and on mixed precisions.

use amdgcn::Family;
use amdgcn::decode::{Generation, Operand, Vector};

use super::Lowering;
use super::operand::{DESTINATION, Modifiers};
use crate::state::wave::Source;
use crate::value::types::Type;

/// The modifiers of a packed source's low or high part.
fn modifiers(vector: &Vector, index: usize, part: usize) -> Modifiers {
    let bit = |fields: [u8; 2]| fields[part] >> index & 1 != 0;
    Modifiers {
        high: bit([vector.op_sel, vector.op_sel_hi]),
        abs: false,
        neg: bit([vector.neg, vector.abs]),
    }
}

impl Lowering {
    /// A source that may hold two 16-bit floats. An inline constant is the low one, except that
    /// from gfx11 on some instructions repeat it: see "Inline Constants with Packed Math" in the manuals.
    pub(super) fn packed_source(
        &self,
        vector: &Vector,
        index: usize,
        kind: Type,
    ) -> Option<Source> {
        let operand = vector.src[index];
        let Operand::Float(&(half, single, _)) = operand else { return self.source(operand, kind) };
        if self.family == Family::Gfx950 && vector.name.ends_with("_bf16") {
            return Some((single >> 16).into());
        } else if self.generation() < Generation::Gfx11 {
            return self.source(operand, kind);
        }
        let half = match vector.operation() {
            "pk_fmac_f16" | "dot2acc_f32_f16" | "wmma_f16_16x16x16_f16" => half.into(),
            "dot2_f32_bf16" | "dot2acc_f32_bf16" | "wmma_bf16_16x16x16_bf16" => single >> 16,
            _ => return self.source(operand, kind),
        };
        Some((half * 0x1_0001).into())
    }

    /// Runs the plain instruction `name` on each part.
    pub(super) fn packed(&mut self, name: &str, vector: &Vector) -> Option<()> {
        let (meaning, dst) =
            (self.clamped_meaning(name, vector.clamp)?, self.register(vector.dst)?);
        let mut parts = [Source::ZERO; 2];
        let mut operands = [Source::ZERO; 3];
        for (index, operand) in operands.iter_mut().enumerate() {
            let kind = *meaning.sources.get(index).unwrap_or(&Type::B32);
            let place = if index == 2 && vector.accumulates() { DESTINATION } else { index };
            let source = self.packed_source(vector, index, kind)?;
            let source = self.indexed(source, place, if kind.is_narrow() { 1 } else { 2 })?;
            *operand = self.extend(source, Type::B32, index, vector.extension)?;
        }
        if name == "mov_b32" {
            parts = [0, 1].map(|part| operands[part].word(usize::from(vector.op_sel >> part & 1)));
        }
        for (part, value) in parts.iter_mut().enumerate().filter(|_| name != "mov_b32") {
            let mut sources = [Source::ZERO; 3];
            for (index, &kind) in
                meaning.sources.iter().enumerate().filter(|(_, kind)| **kind != Type::Mode)
            {
                let modifiers = modifiers(vector, index, part);
                let source = if kind.is_narrow() {
                    operands[index]
                } else {
                    operands[index].word(modifiers.high.into())
                };
                let source = self.with_sign(source, kind, modifiers)?;
                sources[index] = self.prepare(source, kind, modifiers)?;
            }
            let result = self.temporary(1);
            self.apply(meaning, result, &sources);
            *value = self.finish(result.into(), meaning.result, 0, vector.clamp)?;
        }
        if meaning.result.is_narrow() {
            let value = self.compute("pack_b32_f16", &parts)?;
            self.deliver(dst, value, 1)?;
        } else if parts[1].reg == dst {
            let value = self.compute("mov_b32", &[parts[0]])?;
            self.deliver(dst.plus(1), parts[1], 1)?;
            self.deliver(dst, value, 1)?;
        } else if name == "mov_b32" {
            self.deliver(dst, parts[0], 1)?;
            self.deliver(dst.plus(1), parts[1], 1)?;
        } else {
            self.deliver(dst.plus(1), parts[1], 1)?;
            self.deliver(dst, parts[0], 1)?;
        }
        self.restore_exec(vector)
    }

    /// A source of a dot product, whose selectors and signs are those of a packed instruction.
    pub(super) fn dot_source(
        &mut self,
        source: Source,
        kind: Type,
        index: usize,
        vector: &Vector,
    ) -> Option<(Source, Modifiers)> {
        let [low, high] = [0, 1].map(|part| modifiers(vector, index, part));
        let mut source = source;
        // Only gfx12 is known to select halves for products of narrower parts.
        if index == 2 || !vector.name.starts_with("v_dot2") && self.generation() < Generation::Gfx12
        {
            let abs = high.neg && self.generation() == Generation::Gfx12;
            return Some((source, Modifiers { high: false, abs, ..low }));
        }
        if low.high || !high.high {
            let halves =
                [low, high].map(|part| self.field(source, 16 * u32::from(part.high), 16, false));
            source = self.compute("pack_b32_f16", &[halves[0]?, halves[1]?])?;
        }
        if (low.neg || high.neg) && (kind == Type::Pair16 || vector.name.ends_with("bf16")) {
            source = self.compute(
                "xor_b32",
                &[source, (u32::from(low.neg) << 15 | u32::from(high.neg) << 31).into()],
            )?;
        }
        Some((source, Modifiers::default()))
    }

    /// `v_fma_mix*` and `v_mad_mix*`: each source is an f32, or either half's f16.
    pub(super) fn mixed(&mut self, name: &str, vector: &Vector) -> Option<()> {
        let (dst, mut sources) = (self.register(vector.dst)?, [Source::ZERO; 3]);
        self.overrule_mode(name);
        for (index, source) in sources.iter_mut().enumerate() {
            let bit = |bits: u8| bits >> index & 1 != 0;
            let kind = if bit(vector.op_sel_hi) { Type::F16 } else { Type::F32 };
            let operand = self.indexed(self.source(vector.src[index], kind)?, index, 1)?;
            let operand = self.extend(operand, kind, index, vector.extension)?;
            *source = self.prepare(
                operand,
                kind,
                Modifiers { high: bit(vector.op_sel), abs: bit(vector.abs), neg: bit(vector.neg) },
            )?;
        }
        let narrow = name.ends_with("f16");
        // With f16 factors the sum is rounded only once, which is how compilers use it for `fma`.
        let exact = narrow && vector.op_sel_hi & 3 == 3 && name.starts_with("fma");
        let value =
            self.compute(&format!("{}_f{}", &name[..3], if exact { 16 } else { 32 }), &sources)?;
        let mut value =
            self.finish(value, if narrow { Type::F16 } else { Type::F32 }, 0, vector.clamp)?;
        if narrow {
            let old = self.indexed(dst.into(), DESTINATION, 1)?;
            value = self.insert(old, value, if name.contains("hi") { 16 } else { 0 }, 16)?;
        }
        self.deliver(dst, value, 1)?;
        self.restore_exec(vector)
    }
}
