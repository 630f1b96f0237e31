//! The vector instructions that treat denormals otherwise than the mode and their types say.

use amdgcn::decode::Generation;

use super::Lowering;
use crate::state::wave::Source;
use crate::value::mode::Precision::{Other, Single};

impl Lowering {
    /// Sets the mode in which the rest of an instruction is lowered.
    pub(super) fn overrule_mode(&mut self, name: &str) {
        let (mode, stem) = (self.mode, name.split('_').next());
        self.mode = match (name, stem) {
            // See `supportsMinMaxDenormModes` in LLVM.
            (_, Some("min" | "max" | "min3" | "max3" | "med3"))
                if self.generation() == Generation::Gfx8 =>
            {
                mode.flushing(Single, false, false).flushing(Other, false, false)
            }
            ("div_fmas_f32", _) => mode.flushing(Single, false, mode.flushes_outputs(Single)),
            ("div_fmas_f64", _) => mode.flushing(Other, false, mode.flushes_outputs(Other)),
            ("dot2_f32_f16", _) if self.family.flushes_products() => {
                mode.flushing(Single, true, true)
            }
            ("dot2_f16_f16", _) => mode.flushing(Other, false, false),
            _ if name.starts_with("mad_mix") => mode.flushing(Other, true, true),
            _ => mode,
        };
    }

    /// Flushes a source that holds two 16-bit floats, or the bits of one.
    pub(super) fn flush_packed_source(
        &mut self,
        name: &str,
        index: usize,
        source: Source,
    ) -> Option<Source> {
        match name {
            "dot2_f32_f16" if index < 2 && self.family.flushes_products() => {
                self.compute("flush_f16", &[source])
            }
            "dot2_bf16_bf16" => self.compute("flush_bf16", &[source]),
            "pack_b32_f16" if self.mode.flushes_inputs(Other) => {
                self.compute("flush_f16", &[source])
            }
            _ => Some(source),
        }
    }

    /// Likewise for a result.
    pub(super) fn flush_packed_result(&mut self, name: &str, value: Source) -> Option<Source> {
        match name {
            "cvt_pkrtz_f16_f32" | "cvt_pk_f16_f32" if self.mode.flushes_outputs(Other) => {
                self.compute("flush_f16", &[value])
            }
            "dot2_bf16_bf16" => self.compute("flush_bf16", &[value]),
            _ => Some(value),
        }
    }
}
