//! Which operands an instruction reads, and which it writes.

use crate::Statement;
use crate::decode::{Encoding, Generation};
use crate::print::{Operand, Value};

/// What an instruction does with an operand. A write that keeps part of the old value also reads.
#[derive(Clone, Copy)]
pub(super) struct Access {
    pub(super) reads: bool,
    pub(super) writes: bool,
}

const READ: Access = Access { reads: true, writes: false };
const WRITE: Access = Access { reads: false, writes: true };
const UPDATE: Access = Access { reads: true, writes: true };

/// Parts of the mnemonics whose result depends on what the destination held.
#[rustfmt::skip]
const UPDATING: &[&str] = &[
    "s_cmov", "s_addk", "s_mulk", "s_bitset", "movreld", "mac_", "dot2c", "dot4c", "dot8c", "dot2acc",
    "writelane", "permlane16", "permlanex16", "pkaccum", "_mixlo", "_mixhi", "interp_p2_f32", "_d16",
    "v_cvt_pk_fp8", "v_cvt_pk_bf8", "v_cvt_sr_", "smfmac", "swmmac", "ashr_pk", "bitop3_b16", "load_block",
    "scalef32_f16", "scalef32_pk_fp8", "scalef32_pk_bf8", "scalef32_pk_fp4", "scalef32_sr_fp8", "scalef32_sr_bf8", "sr_pk_fp4",
];

/// Visits the operands that the text names.
pub(super) fn visit(statement: &Statement, mut visit: impl FnMut(Value, Access)) {
    statement.operands(|operand| visit(operand.value, access(statement, &operand)));
}

fn access(statement: &Statement, operand: &Operand) -> Access {
    use Encoding::*;
    let Operand { name, position, low, .. } = *operand;
    let has = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
    let modified = |prefixes: &[&str]| prefixes.iter().any(|it| statement.has_modifier(it));
    let gfx12 = statement.dialect.family.generation() == Generation::Gfx12;
    let is_result = match statement.encoding {
        Vop1 | Vop3 if has(&["_swap"]) && position < 2 => return UPDATE,
        Sopk if has(&["s_cmpk", "s_setreg", "s_waitcnt", "fork"]) => false,
        Sop1 | Sop2 | Sopk => low == Some(16),
        Sopc | Sopp | Export => false,
        // One field holds the data, whichever way it goes.
        Smem | Mubuf | Mtbuf | Mimg | Vsample => {
            let is_data = match statement.encoding {
                Smem => low == Some(6),
                _ => position == 0 && !modified(&["lds"]) && !has(&["_lds"]),
            };
            if is_data && has(&["atomic"]) {
                let returns = ["glc", "sc0", "th:TH_ATOMIC_RETURN", "th:TH_ATOMIC_NT_RETURN"];
                return if modified(&returns) { UPDATE } else { READ };
            }
            is_data && !has(&["store"])
        }
        Flat | Scratch | Global if gfx12 => low == Some(32),
        Ds | Flat | Scratch | Global => low == Some(56),
        // From gfx10 on, `v_cmpx` names no destination.
        Vopc => position == 0 && matches!(low, None | Some(40)),
        Vop2 => position == 0 || (position == 1 && low.is_none()),
        Vop3 => low < Some(32),
        Vop1 | Vop3p | Vopd | Vintrp | Vinterp | Ldsdir => position == 0,
    };
    if !is_result {
        return READ;
    }
    let is_vector = matches!(operand.value, Value::Registers { file: 'v', .. });
    let is_partial = is_vector && (operand.is_half || statement.keeps_part_of_destination());
    if is_partial || has(UPDATING) { UPDATE } else { WRITE }
}

impl Statement {
    /// Whether SDWA preserves some bytes, or DPP leaves some lanes alone.
    fn keeps_part_of_destination(&self) -> bool {
        let has = |prefix| self.has_modifier(prefix);
        let may_lack_source = ["row_sh", "wave_sh", "row_bcast"].into_iter().any(has);
        (has("dst_unused:UNUSED_PRESERVE") && !has("dst_sel:DWORD"))
            || (has("row_mask") && !(has("row_mask:0xf") && has("bank_mask:0xf")))
            || (may_lack_source && !has("bound_ctrl"))
    }
}
