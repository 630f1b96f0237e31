//! Every engine leaves the same registers and memory as the plainest, on random machine code.
//!
//! Compilers' output is too regular for this: here registers overlap, EXEC changes at any point, and
//! addresses follow every pattern that has a fast path, and some that just miss one.

use amdgcn::Isa;

use crate::device::{Device, Random, assemble, engines, launch_one_wave, on_every_engine};

/// `v`, `s` and `x` stand for a vector register, a scalar one and any source, and in capitals for a
/// pair. `m` is a lane mask, `w` its width, `n` a small number and `q` four vector registers.
const ARITHMETIC: &str = "v_mov_b32 #v, #x|v_xor_b32 #v, #x, #v|v_and_or_b32 #v, #x, #v, #v\
    |v_lshl_add_u32 #v, #v, #x, #v|v_mul_hi_i32 #v, #x, #v|v_mul_lo_u32 #v, #x, #v|v_bfe_i32 #v, #v, #x, #n\
    |v_perm_b32 #v, #v, #v, #x|v_med3_u32 #v, #v, #x, #v|v_bcnt_u32_b32 #v, #x, #v|v_ffbh_i32 #v, #x\
    |v_ashrrev_i64 #V, #x, #V|v_mad_i64_i32 #V, #m, #x, #v, #V|v_add_co_u32 #v, #m, #x, #v\
    |v_cndmask_b32 #v, #v, -#v, #m|v_cmp_lt_i32 #m, #x, #v|v_cmp_ge_u64 #m, #V, #V|v_cmp_ne_u16 #m, #v, #x\
    |v_cmp_nlt_f32 #m, #x, #v|v_cmp_le_f64 #m, -#V, #X|v_cmp_class_f64 #m, #V, #v|v_cmp_eq_u32 #m, #n, #n\
    |v_min_f32 #v, #x, #v|v_max_f64 #V, -#V, #V|v_cvt_f32_u32 #v, #x|v_cvt_u32_f32 #v, #v|v_cvt_f64_i32 #V, #x\
    |v_cvt_i32_f64 #v, #V|v_cvt_f32_f64 #v, -#V|v_cvt_f64_f32 #V, #x|v_cvt_f32_f16 #v, #x|v_cvt_f16_f32 #v, #v\
    |v_floor_f64 #V, #X|v_rndne_f32 #v, #v|v_ldexp_f32 #v, #v, #x|v_frexp_mant_f64 #V, #V|v_rcp_f32 #v, #x\
    |v_mul_f64 #V, -#V, 0.5|v_add_f32 #v, #x, 4.0|v_div_fixup_f32 #v, #v, #v, #v|v_exp_f32 #v, #v\
    |v_add_f32 #v, #x, #v|v_mul_f32 #v, #x, -#v|v_fma_f32 #v, #v, #x, #v|v_fmac_f32 #v, #x, #v|v_add_f64 #V, #X, #V\
    |v_mul_f64 #V, #V, #X|v_fma_f64 #V, #V, -#V, #X|v_pk_fma_f16 #v, #v, #v, #v\
    |v_pk_mul_f16 v20, #v, #v\nv_pk_add_f16 #v, v20, #v op_sel:[1,0]|v_mul_f16 v20, #v, #v\nv_cvt_f32_f16 #v, v20\
    |v_pk_sub_i16 #v, #v, #v|v_mov_b32_dpp #v, #v row_shr:3|v_add_u32_dpp #v, #v, #v row_ror:5 bank_mask:0xd\
    |v_xor_b32_dpp #v, #v, #v row_shl:1 bound_ctrl:1|ds_bpermute_b32 #v, #v, #v\
    |v_readlane_b32 #s, #v, #n|v_readlane_b32 #s, #v, #s|v_readfirstlane_b32 #s, #v|v_writelane_b32 #v, #s, #n\
    |s_mov_b64 #S, #S|s_add_u32 #s, #s, #s|s_addc_u32 #s, #s, #n|s_sub_i32 #s, #s, #s|s_subb_u32 #s, #s, #s\
    |s_min_i32 #s, #s, #s|s_max_u32 #s, #s, #n|s_mul_i32 #s, #s, #s|s_ashr_i64 #S, #S, #s|s_lshl_b32 #s, #s, #n\
    |s_xnor_b64 #S, #S, #S|s_cselect_b64 #S, #S, -1|s_cmp_ge_u32 #s, #s|s_cmp_lg_u64 #S, #S|s_brev_b32 #s, #s\
    |s_add_u32 s4, s4, #s\ns_addc_u32 s5, s5, #s\ns_cmp_eq_u32 #s, #n|s_bcnt1_i32_b64 #s, #S|s_andn2_#w #m, #m, #m\
    |s_add_i32 #s, #s, #s|s_lshr_b32 #s, #s, #s|s_lshl_b64 #S, #S, #n|s_xor_#w #m, #m, #m|s_and_#w #m, #m, #e\
    |v_writelane_b32 v4, #s, #n\nv_readlane_b32 #s, v4, #n|v_mbcnt_lo_u32_b32 #v, #s, #v|v_dot4_i32_i8 #v, #v, #x, #v\
    |v_dot4_u32_u8 #v, #v, #v, #x|v_add_u32_dpp #v, #v, #v row_mirror|ds_swizzle_b32 #v, #v offset:0x041f\
    |v_xor_b32 v20, #n, v0\nv_lshlrev_b32 v20, 2, v20\nds_bpermute_b32 #v, v20, #v offset:4*#n\
    |s_mul_hi_u32 #s, #s, #s|s_mul_hi_i32 #s, #s, #s|s_sext_i32_i16 #s, #s|s_not_b64 #S, #S\
    |s_load_dwordx2 #S, s[0:1], 4*#n|s_orn2_#w #m, #m, #m|s_and_saveexec_#w #m, #m|s_or_#w #e, #e, #m\
    |s_mov_#w #e, -1|s_mov_#w #e, -1|s_mov_#w #e, #m|s_cbranch_scc1 1f\nv_not_b32 #v, #v\ns_not_b32 #s, #s\n1:\
    |s_cbranch_vccz 1f\nv_mov_b32 #v, #x\n1:";

/// `l` sets `v20` to the lane's number, so that the compiler knows what comes of it.
const KNOWN: &str = "#l\nv_mul_u32_u24 #v, #n, v20|#l\nv_cmp_gt_u32 #m, #n, v20|#l\nv_mad_u64_u32 #V, #m, v20, -1, -2\
    |#l\nv_readlane_b32 #s, v20, #s|#l\nv_not_b32 v20, v20\nv_readfirstlane_b32 #s, v20\
    |#l\nv_cvt_f32_u32 v20, v20\nv_log_f32 #v, v20|#l\nv_lshlrev_b32 v20, #n, v20\nds_bpermute_b32 #v, v20, #v\
    |#l\nv_xor_b32 v21, #n, v20\nv_cmp_gt_u32 #c, #n, v21\nv_cndmask_b32 v20, v20, v21, #c\
     \nv_lshlrev_b32 v20, 2, v20\nds_bpermute_b32 v21, v20, v20\nds_bpermute_b32 #v, v20, v21 offset:4*#n\
    |#l\nv_add_u32 v20, #n, v20\nv_lshlrev_b32 v20, 2, v20\nds_bpermute_b32 #v, v20, #v\
    |#l\nv_xor_b32 v20, #n, v20\nv_mov_b32_dpp #v, v20 row_shr:1|#l\nv_lshlrev_b32 v20, 2, v20\nds_write_b32 v20, v20\
    |#l\nv_xor_b32 v20, #n, v20\nv_lshlrev_b32 v20, 3, v20\nds_read_b64 #V, v20\nglobal_store_dword v20, v20, s[0:1]\
    |#l\nv_and_b32 v20, 60, v20\nds_add_u32 v20, v20|#l\nv_cmp_le_u32 #c, #n, v20\ns_and_saveexec_#w #m, #c\
    |s_brev_b32 #s, #n|v_div_scale_f32 #v, #c, #v, #v, #v|v_div_scale_f64 #V, #c, #V, #V, #V|v_mov_b32 #v, #x";

/// Meanings with a shortcut, which must give the general one's bits. Some operands are made usual, and
/// some NaNs that signal.
const SHORTCUTS: &str = "v_div_scale_f32 #v, #c, #v, #x, 2.0|v_div_scale_f64 #V, #c, #V, #V, 0.5\
    |v_div_fmas_f32 #v, #v, #v, #v|v_div_fmas_f64 #V, #V, #V, #V|v_div_fixup_f32 #v, #v, #x, 4.0\
    |v_div_fixup_f64 #V, #V, #V, -1.0|v_ldexp_f32 #v, #v, #x|v_ldexp_f64 #V, #V, #x|v_frexp_mant_f32 #v, #v\
    |v_frexp_exp_i32_f32 #v, #v|v_frexp_exp_i32_f64 #v, #V|v_med3_f32 #v, #v, #v, #v|v_max3_f32 #v, #v, #v, #v\
    |v_min_f64 #V, #V, #V|v_cvt_u32_f64 #v, #V|v_cvt_f32_u32 #v, #v|v_cvt_f64_u32 #V, #v|v_xor_b32 #v, #s, #v\
    |v_and_b32 v20, 0x8007ffff, #v\nv_or_b32 #v, 0x7ff00001, v20|v_and_b32 v20, 0x803fffff, #v\nv_or_b32 #v, 0x7f800001, v20\
    |v_cmp_lt_u32 #c, #v, #v|v_cmp_lt_u32 #c, #v, #v\ns_and_saveexec_#w #m, #c|s_mov_#w #e, -1";

/// `v1` holds an offset, and `v[2:3]` that added to the address of the memory.
const ACCESSES: &str = "global_load_sbyte #v, v1, s[0:1] offset:#n|global_load_ushort #v, v[2:3], off\
    |global_load_dword #v, v[2:3], off offset:-#n|global_load_dwordx2 #V, v1, s[0:1]\
    |global_load_dwordx3 v[8:10], v[2:3], off|global_load_dwordx4 #q, v[2:3], off offset:4*#n\
    |global_store_byte v[2:3], #v, off|global_store_short v1, #v, s[0:1] offset:#n|global_store_dword v[2:3], #v, off\
    |global_store_dwordx2 v[2:3], #V, off|global_store_dwordx3 v1, v[6:8], s[0:1]|global_store_dwordx4 v[2:3], #q, off\
    |flat_load_dword #v, v[2:3]|flat_store_dwordx2 v[2:3], #V\
    |ds_read_i16 #v, v1|ds_read_u8 #v, v1 offset:#n|ds_read_b32 #v, v1 offset:16*#n|ds_read_b128 #q, v1\
    |ds_read2_b32 #V, v1 offset1:#n|ds_read2_b64 #q, v1 offset0:2 offset1:#n|ds_write_b8 v1, #v|ds_write_b32 v1, #v\
    |ds_write_b64 v1, #V|ds_write2_b32 v1, #v, #v offset1:1|ds_write_b128 v1, #q\
    |#i\nglobal_load_dword #v, v[20:21], off\nglobal_load_dwordx2 #V, v[20:21], off offset:4*#n\
    |#i\nglobal_store_dword v[20:21], #v, off offset:-4\nglobal_store_short v[20:21], #v, off\
    |buffer_load_dwordx2 #V, v1, s[32:35], 8 offen offset:#n|buffer_store_dwordx4 #q, v1, s[32:35], 0 offen\
    |buffer_load_ubyte #v, v1, s[32:35], #n offen|buffer_store_dword #v, v1, s[32:35], 0 offen|s_movk_i32 s34, 64*#n\
    |ds_write_b16 v1, #v|ds_write_b96 v1, v[6:8]|ds_read_b64 #V, v1\nds_write_b32 v1, #v offset:4\
    |v_mov_b32 v20, v1\nv_mov_b32 v21, 0x10000\nflat_load_dword #v, v[20:21]\nflat_store_short v[20:21], #v\
    |v_and_b32 v20, 0xfc, v1\nds_xor_b32 v20, #v\nds_sub_u32 v20, #v offset:4\
    |global_load_dword #v, v[2:3], off glc|v_and_b32 v20, 0x3c, v1\nglobal_atomic_add #v, v20, #v, s[0:1] glc\
    |v_and_b32 v2, 0xfc, v1\nds_add_u32 v2, #v\nds_add_rtn_u32 #v, v2, #v\n#a";

/// `v18` is set to a place in scratch, which `v19` makes a flat address. `s[24:27]` describes scratch,
/// and `s[28:31]` the start of the memory, as `s[32:35]` does more of it.
const PRIVATE: &str = "scratch_load_dword #v, v18, off|scratch_load_sbyte #v, v18, off offset:3\
    |scratch_load_dwordx4 #q, v18, off|scratch_store_short v18, #v, off offset:2|scratch_store_dwordx2 v18, #V, off\
    |scratch_store_dword off, #v, s20 offset:8|scratch_load_dwordx2 #V, off, s20 offset:4\
    |buffer_store_dword #v, v18, s[24:27], 0 offen|buffer_load_dword #v, off, s[24:27], 64 offset:16\
    |buffer_store_byte #v, v18, s[24:27], 64 offen|buffer_load_ushort #v, v18, s[24:27], 0 offen\
    |buffer_load_dword #v, v18, s[28:31], 0 offen|buffer_store_dword #v, v18, s[28:31], 0 offen\
    |flat_load_dwordx2 #V, v[18:19]|flat_store_dword v[18:19], #v|flat_store_dwordx3 v[18:19], v[6:8]\
    |v_cndmask_b32 v20, v2, v18, #c\nv_cndmask_b32 v21, v3, v19, #c\nflat_load_dword #v, v[20:21]";

const ADDRESS: &str =
    "v_mov_b32 v3, s1\nv_add_co_u32 v2, #c, s0, v1\nv_addc_co_u32 v3, #c, 0, v3, #c";

const DESCRIPTORS: &str = "s_mov_b64 s[24:25], 0\ns_mov_b32 s27, 0x800000\ns_mov_b64 s[28:29], s[0:1]\n\
    s_mov_b32 s30, 40\ns_mov_b32 s31, 0x30024000\ns_mov_b64 s[32:33], s[0:1]\ns_movk_i32 s34, 2000\n\
    s_mov_b32 s35, s31\nv_mov_b32 v19, 0x20000";

/// Sets `v[20:21]` to about the same address, by an index that may be negative.
const INDEXED: &str = "s_add_u32 s2, s0, 512\ns_addc_u32 s3, s1, 0\nv_lshrrev_b32 v20, 2, v1\n\
    v_add_u32 v20, -128, v20\nv_ashrrev_i32 v21, 31, v20\nv_lshlrev_b64 v[20:21], 2, v[20:21]\nv_mov_b32 v22, s3\n\
    v_add_co_u32 v20, #c, s2, v20\nv_addc_co_u32 v21, #c, v22, v21, #c";

/// Words of memory. The last part takes the registers, and lies across a multiple of 4 GiB.
const WORDS: usize = 4096;

struct Writer {
    random: Random,
    wave64: bool,
    rdna: bool,
    arithmetic: &'static str,
}

impl Writer {
    fn operand(&mut self, code: char) -> String {
        let (n, pair) = (self.random.below(12), self.random.below(6) * 2);
        match code {
            'v' => format!("v{}", 4 + n),
            's' => format!("s{}", 4 + n),
            'V' => format!("v[{}:{}]", 4 + pair, 5 + pair),
            'S' => format!("s[{}:{}]", 4 + pair, 5 + pair),
            'q' => format!("v[{}:{}]", 4 + n / 3 * 2, 7 + n / 3 * 2),
            'n' => self.random.below(32).to_string(),
            'w' => if self.wave64 { "b64" } else { "b32" }.into(),
            'e' => if self.wave64 { "exec" } else { "exec_lo" }.into(),
            'c' => if self.wave64 { "vcc" } else { "vcc_lo" }.into(),
            'a' => self.expand(ADDRESS),
            'l' => "v_mbcnt_lo_u32_b32 v20, -1, 0\nv_mbcnt_hi_u32_b32 v20, -1, v20".into(),
            'i' => self.expand(INDEXED),
            _ => {
                let mask = if self.wave64 { 'S' } else { 's' };
                let choices =
                    [('x', ['v', 's', 'n']), ('X', ['V', 'V', 'S']), ('m', ['c', mask, mask])];
                let code = self.random.pick(&choices.iter().find(|it| it.0 == code).unwrap().1);
                self.operand(code)
            }
        }
    }

    fn expand(&mut self, template: &str) -> String {
        let mut parts = template.split('#');
        let first = parts.next().unwrap().to_string();
        let text =
            parts.fold(first, |text, it| text + &self.operand(it.as_bytes()[0].into()) + &it[1..]);
        if self.rdna {
            text.replace("v_addc_co", "v_add_co_ci").replace("v_add_u32", "v_add_nc_u32")
        } else {
            text
        }
    }

    /// Sets `v1` in every lane. It stays within the LDS.
    fn pattern(&mut self) -> String {
        let lanes = self.random.pick(&["v0", "v0", "v0", "0", "#v"]);
        let (mask, stride) = (
            self.random.pick(&[63, 63, 63, 15, 62, 5]),
            self.random.pick(&[1, 2, 4, 4, 8, 12, 16]),
        );
        let start = if stride == 16 { 0 } else { self.random.pick(&[0, 4, 33, 64]) };
        let (stride, start) =
            if self.random.below(8) == 0 { (-stride, 1008) } else { (stride, start) };
        self.expand(&format!(
            "s_or_saveexec_#w {saved}, -1\nv_and_b32 v1, {mask}, v0\nv_and_b32 v1, {lanes}, v1\n\
             v_mul_i32_i24 v1, {stride}, v1\nv_add_u32 v1, {start}, v1\nv_min_u32 v1, 1008, v1\n#a\ns_mov_#w #e, {saved}",
            saved = if self.wave64 { "s[2:3]" } else { "s2" }
        ))
    }

    fn program(&mut self) -> String {
        let every =
            |line: &dyn Fn(usize) -> String| (0..3).map(line).collect::<Vec<_>>().join("\n");
        let mut lines = vec![
            "s_add_u32 s0, s0, 64\ns_mov_b32 m0, -1\ns_mov_b64 vcc, 0\nv_lshlrev_b32 v1, 4, v0"
                .into(),
            every(&|n| {
                format!(
                    "global_load_dwordx4 v[{}:{}], v1, s[0:1] offset:{}",
                    4 + 4 * n,
                    7 + 4 * n,
                    1000 * n
                )
            }),
            every(&|n| {
                format!("s_load_dwordx4 s[{}:{}], s[0:1], {}", 4 + 4 * n, 7 + 4 * n, 16 * n)
            }),
            "ds_write_b128 v1, v[4:7]\ns_movk_i32 s20, 5".into(),
            DESCRIPTORS.into(),
            self.pattern(),
            "2:".into(),
        ];
        // Some programs have mostly whole waves, for which the compiler makes other code.
        let is_whole = self.random.below(2) == 0;
        for _ in 0..60 {
            let kind = self.random.below(14);
            let templates = match kind {
                0..4 => ACCESSES,
                4..6 => {
                    let (mask, lanes) = (
                        self.random.pick(&[44, 44, 12, 47]),
                        self.random.pick(&["#n", "#s", "#v"]),
                    );
                    lines.push(
                        self.expand(&format!("v_mov_b32 v18, {lanes}\nv_and_b32 v18, {mask}, v18")),
                    );
                    PRIVATE
                }
                _ => self.arithmetic,
            };
            let templates: Vec<_> = templates.split('|').collect();
            let template = self.random.pick(&templates);
            lines.push(if kind == 0 { self.pattern() } else { self.expand(template) });
            if is_whole && (template.contains("#e") || template.contains("saveexec")) {
                lines.push(self.expand("v_not_b32 #v, #v\ns_mov_#w #e, -1"));
            }
        }
        lines.push("s_cselect_b32 s21, 1, 0\ns_sub_u32 s20, s20, 1\ns_cbranch_scc0 2b".into());
        lines.push(self.expand(
            "s_mov_b32 s22, exec_lo\ns_mov_b32 s23, vcc_lo\ns_mov_#w #e, -1\nv_mov_b32 v16, 0",
        ));
        lines.extend((4..16).chain(21..24).map(|n| format!("v_writelane_b32 v16, s{n}, {n}")));
        lines.push("v_lshlrev_b32 v1, 4, v0\nds_read_b128 v[20:23], v1".into());
        for n in 0..5 {
            let store = format!("global_store_dwordx4 v1, v[{}:{}], s[0:1]", 4 + 4 * n, 7 + 4 * n);
            lines.push(self.expand(&format!("v_add_u32 v1, 2048, v1\n{store}")));
        }
        lines.join("\n") + "\ns_endpgm"
    }

    /// One access in a loop, whose addresses creep out of the memory at one end or the other.
    fn overrun(&mut self) -> String {
        let templates: Vec<_> = ACCESSES.split('|').chain(PRIVATE.split('|')).collect();
        let (access, step) =
            (self.random.pick(&templates), self.random.pick(&[1, 4, 4, 16, -4, -16]));
        let exec = self.random.pick(&[-1, -1, -1, 0x7fff_fff0, 0x0ff0_0f00, 0x5555_5555, 1]);
        let (pattern, first) = (self.pattern(), self.random.pick(&["0", "0", "v0"]));
        let exec_high =
            if self.wave64 { format!("s_mov_b32 exec_hi, {exec}") } else { String::new() };
        let vectors: String = (4..16).map(|n| format!("v_add_u32 v{n}, {n}, v0\n")).collect();
        self.expand(&format!(
            "{DESCRIPTORS}\n{vectors}{pattern}\nv_and_b32 v18, {first}, v0\nv_and_b32 v18, 12, v18\n\
             s_mov_b64 vcc, 0\ns_mov_b32 m0, -1\ns_mov_b32 s20, 0\ns_movk_i32 s21, 400\nv_mov_b32 v23, 0\n\
             s_mov_b32 exec_lo, {exec}\n{exec_high}\n2:\n{access}\nv_add_u32 v1, {step}, v1\n#a\n\
             v_add_u32 v18, {step}, v18\nv_add3_u32 v23, v23, v4, v8\ns_sub_u32 s21, s21, 1\n\
             s_cbranch_scc0 2b\nv_lshlrev_b32 v1, 2, v0\nglobal_store_dword v1, v23, s[0:1]\ns_endpgm"
        ))
    }
}

const TARGETS: [(&str, bool); 3] = [("gfx90a", true), ("gfx1030", false), ("gfx1030", true)];

fn agree(arithmetic: &'static str, seeds: impl Iterator<Item = u64> + Clone) {
    for (processor, wave64) in TARGETS {
        let (isa, rdna) = (Isa::from_name(processor).unwrap(), processor == "gfx1030");
        let write = |seed| Writer { random: Random(seed), wave64, rdna, arithmetic }.program();
        let sources: Vec<_> = seeds.clone().map(write).collect();
        for ((seed, source), code) in
            seeds.clone().zip(&sources).zip(assemble(isa, wave64, &sources))
        {
            let memory = crate::random::input(seed).repeat(WORDS / 1024);
            let name = format!("{source}\nseed {seed}");
            let outcome = on_every_engine(isa, wave64, &code, &memory, &name);
            outcome.unwrap_or_else(|fault| panic!("{name} on {isa}: {fault}"));
        }
    }
}

#[test]
fn engines_agree_on_random_machine_code() {
    // The last two once differed.
    agree(ARITHMETIC, (0..300).chain([2439, 2447]));
}

#[test]
fn engines_agree_on_what_comes_of_a_lanes_number() {
    // The last once differed.
    agree(KNOWN, (0..150).chain([333]));
}

#[test]
fn engines_agree_on_meanings_with_shortcuts() {
    agree(SHORTCUTS, 0..200);
}

#[test]
fn engines_stop_at_the_same_overrun() {
    for (processor, wave64) in TARGETS {
        let (isa, rdna) = (Isa::from_name(processor).unwrap(), processor == "gfx1030");
        let write = |seed| Writer { random: Random(seed), wave64, rdna, arithmetic: "" }.overrun();
        let (sources, mut faults): (Vec<_>, _) = ((0..600).map(write).collect(), 0);
        for (source, code) in sources.iter().zip(assemble(isa, wave64, &sources)) {
            let mut outcomes = engines().map(|engine| {
                let (mut device, memory) =
                    (Device::default(), crate::random::input(1)[..333].into());
                let fault = launch_one_wave(&mut device, isa, wave64, engine, &code, memory).err();
                (
                    engine,
                    (fault.map(|it| it.to_string()), device.words(Device::address(1)).to_vec()),
                )
            });
            let (_, wanted) = outcomes.next().unwrap();
            outcomes.for_each(|(engine, got)| assert_eq!(got, wanted, "{source}\n{engine:?}"));
            faults += usize::from(wanted.0.is_some());
        }
        assert!(faults > 250, "only {faults} went out of bounds");
    }
}

#[test]
#[ignore = "full tier"]
fn engines_agree_on_much_more() {
    agree(ARITHMETIC, 300..5000);
}

#[test]
#[ignore = "full tier"]
fn engines_agree_on_much_more_of_a_lanes_number() {
    agree(KNOWN, 150..1500);
}
