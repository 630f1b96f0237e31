//! One name for each meaning. Generations rename instructions, and a few reuse a name.

use amdgcn::decode::Generation;

/// Applies the first replacement that fits.
fn renamed(name: &str, replacements: &[(&str, &str)]) -> String {
    let fitting = replacements.iter().find(|(from, _)| name.contains(from));
    fitting.map_or_else(|| name.into(), |(from, to)| name.replacen(from, to, 1))
}

/// gfx9's name for a scalar instruction, without its prefix.
pub(super) fn scalar(name: &str) -> String {
    const RENAMED: &[(&str, &str)] = &[
        ("add_co_ci", "addc"),
        ("sub_co_ci", "subb"),
        ("_co_", "_"),
        ("_nc_", "_"),
        ("_not0", "n1"),
        ("_not1", "n2"),
        ("ctz_i32", "ff1_i32"),
        ("clz_i32_u", "flbit_i32_b"),
        ("cls_i32", "flbit_i32"),
    ];
    renamed(&name[2..], RENAMED)
}

/// gfx9's name for a vector operation. Those that differ only in where a source comes from, such as
/// `mac` and `madak`, get the general one's name.
pub(super) fn vector(operation: &str, generation: Generation) -> String {
    const GFX8: &[(&str, &str)] = &[
        ("add_u32", "add_co_u32"),
        ("sub_u32", "sub_co_u32"),
        ("subrev_u32", "subrev_co_u32"),
        ("addc_u32", "addc_co_u32"),
        ("subb_u32", "subb_co_u32"),
        ("subbrev_u32", "subbrev_co_u32"),
    ];
    const RENAMED: &[(&str, &str)] = &[
        ("_nc_", "_"),
        ("add_co_ci", "addc_co"),
        ("sub_co_ci", "subb_co"),
        ("subrev_co_ci", "subbrev_co"),
        ("mad_co_", "mad_"),
        ("mul_lo_i32", "mul_lo_u32"),
        ("fmac_dx9_zero", "fma_legacy"),
        ("dx9_zero", "legacy"),
        ("legacy_f16", "f16"),
        ("legacy_u16", "u16"),
        ("legacy_i16", "i16"),
        ("fmac", "fma"),
        ("fmaak", "fma"),
        ("fmamk", "fma"),
        ("mac_", "mad_"),
        ("madak", "mad"),
        ("madmk", "mad"),
        ("dot2acc", "dot2"),
        ("dot2c", "dot2"),
        ("dot4c", "dot4"),
        ("dot8c", "dot8"),
        ("cmpx", "cmp"),
        ("ctz_i32_b32", "ffbl_b32"),
        ("clz_i32_u32", "ffbh_u32"),
        ("cls_i32", "ffbh_i32"),
        ("cvt_floor", "cvt_flr"),
        ("cvt_nearest", "cvt_rpi"),
        ("pk_norm", "pknorm"),
        ("pk_rtz", "pkrtz"),
        ("accvgpr_read", "mov"),
        ("accvgpr_write", "mov"),
        ("accvgpr_mov", "mov"),
    ];
    let name = renamed(operation, RENAMED);
    if generation == Generation::Gfx8 { renamed(&name, GFX8) } else { name }
}
