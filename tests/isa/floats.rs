//! Division, scaling and the transcendental functions against the host's, on numbers of every size.
//!
//! A wave loops over them, so the compiler first takes its shortcuts and then has to give them up.

use std::f64::consts::TAU;

use amdgcn::Isa;

use crate::device::{Random, assemble, on_every_engine};

unsafe extern "C" {
    safe fn ldexp(value: f64, exponent: i32) -> f64;
    safe fn frexp(value: f64, exponent: &mut i32) -> f64;
}

const TURNS: usize = 256;

/// Each pair of operands with its result. The code gets `v[4:5]` and `v[6:7]`, and may set both.
fn results(code: &str, mut operands: impl FnMut(&mut Random) -> [u64; 2]) -> Vec<[[u64; 2]; 2]> {
    let (isa, mut random) = (Isa::from_name("gfx90a").unwrap(), Random(3));
    let given: Vec<_> = (0..64 * TURNS).map(|_| operands(&mut random)).collect();
    let source = format!(
        "v_lshlrev_b32 v1, 4, v0\ns_movk_i32 s2, {TURNS} - 1\n1:\nglobal_load_dwordx4 v[4:7], v1, s[0:1]\n\
         {code}\nglobal_store_dwordx4 v1, v[4:7], s[0:1]\nv_add_u32 v1, 1024, v1\ns_sub_u32 s2, s2, 1\n\
         s_cbranch_scc0 1b\ns_endpgm"
    );
    let words = &assemble(isa, true, &[source])[0];
    let got = on_every_engine(isa, true, words, bytemuck::cast_slice(&given), code).unwrap();
    let got = got.chunks(4).map(|it| bytemuck::pod_read_unaligned(bytemuck::cast_slice(it)));
    given.into_iter().zip(got).map(Into::into).collect()
}

/// The bits of a float whose fields have these widths. Many are zeros, denormals or infinities.
fn any(random: &mut Random, exponent: u32, mantissa: u32) -> u64 {
    let (top, bits) = ((1 << exponent) - 1, random.bits());
    let exponents = [0, 1, top - 1, top, top / 2, top / 2 + 3, bits >> 52 & top, bits >> 52 & top];
    let fraction = random.pick(&[0, !0, bits, bits]) & ((1 << mantissa) - 1);
    (bits >> 63 << exponent | random.pick(&exponents)) << mantissa | fraction
}

fn single(bits: u64) -> f64 {
    f32::from_bits(bits as u32).into()
}

#[track_caller]
fn assert_same(got: f64, wanted: f64, operands: [u64; 2]) {
    let is_same = got.to_bits() == wanted.to_bits() || got.is_nan() && wanted.is_nan();
    assert!(is_same, "{got:e} for {wanted:e}, of {operands:x?}");
}

#[test]
fn the_compilers_division_is_exact() {
    let code = "v_div_scale_f32 v8, s[4:5], v6, v6, v4\nv_rcp_f32 v9, v8\nv_div_scale_f32 v10, vcc, v4, v6, v4\n\
        v_fma_f32 v11, -v8, v9, 1.0\nv_fmac_f32 v9, v11, v9\nv_mul_f32 v11, v10, v9\nv_fma_f32 v12, -v8, v11, v10\n\
        v_fmac_f32 v11, v12, v9\nv_fma_f32 v8, -v8, v11, v10\nv_div_fmas_f32 v8, v8, v9, v11\n\
        v_div_fixup_f32 v4, v8, v6, v4";
    for [operands @ [a, b], [got, _]] in results(code, |it| [any(it, 8, 23), any(it, 8, 23)]) {
        assert_same(single(got), (single(a) as f32 / single(b) as f32).into(), operands);
    }
    let step =
        "v_fma_f64 v[12:13], -v[8:9], v[10:11], 1.0\nv_fmac_f64 v[10:11], v[10:11], v[12:13]";
    let code = format!(
        "v_div_scale_f64 v[8:9], s[4:5], v[6:7], v[6:7], v[4:5]\nv_rcp_f64 v[10:11], v[8:9]\n{step}\n{step}\n\
         v_div_scale_f64 v[12:13], vcc, v[4:5], v[6:7], v[4:5]\nv_mul_f64 v[14:15], v[12:13], v[10:11]\n\
         v_fma_f64 v[8:9], -v[8:9], v[14:15], v[12:13]\nv_div_fmas_f64 v[8:9], v[8:9], v[10:11], v[14:15]\n\
         v_div_fixup_f64 v[4:5], v[8:9], v[6:7], v[4:5]"
    );
    for [operands @ [a, b], [got, _]] in results(&code, |it| [any(it, 11, 52), any(it, 11, 52)]) {
        assert_same(f64::from_bits(got), f64::from_bits(a) / f64::from_bits(b), operands);
    }
}

#[test]
fn scaling_and_splitting_are_those_of_c() {
    let scale =
        |random: &mut Random| (random.bits() as i32 >> random.pick(&[0, 19, 22, 25])) as u64;
    for [operands @ [a, b], [got, _]] in
        results("v_ldexp_f32 v4, v4, v6", |it| [any(it, 8, 23), scale(it)])
    {
        assert_same(single(got), (ldexp(single(a), b as i32) as f32).into(), operands);
    }
    for [operands @ [a, b], [got, _]] in
        results("v_ldexp_f64 v[4:5], v[4:5], v6", |it| [any(it, 11, 52), scale(it)])
    {
        assert_same(f64::from_bits(got), ldexp(f64::from_bits(a), b as i32), operands);
    }
    let formats = [
        ("v_frexp_exp_i32_f32 v6, v4\nv_frexp_mant_f32 v4, v4", 8, 23, single as fn(u64) -> f64),
        ("v_frexp_exp_i32_f64 v6, v[4:5]\nv_frexp_mant_f64 v[4:5], v[4:5]", 11, 52, f64::from_bits),
    ];
    for (code, exponent, mantissa, value) in formats {
        for [operands, got] in results(code, |it| [any(it, exponent, mantissa), 0]) {
            let mut exponent = 0;
            assert_same(value(got[0]), frexp(value(operands[0]), &mut exponent), operands);
            assert_eq!(got[1] as i32, exponent, "{operands:x?}");
        }
    }
}

#[test]
fn transcendental_functions_are_within_half_a_unit_or_nearly() {
    fn flushed(value: f64) -> f64 {
        if value.abs() < f32::MIN_POSITIVE.into() { 0.0 } else { value }
    }
    let functions = [
        ("v_exp_f32", (|x| flushed(x.exp2())) as fn(f64) -> f64, 0.0),
        ("v_log_f32", |x| flushed(x).log2(), 0.0),
        // The host's angle is rounded, so it misses the zeros by this much.
        ("v_sin_f32", |x| (x.fract() * TAU).sin(), 1e-15),
        ("v_cos_f32", |x| (x.fract() * TAU).cos(), 1e-15),
    ];
    for (name, function, slack) in functions {
        let operands = |random: &mut Random| {
            let moderate = random.bits() as i32 as f32 / random.pick(&[1.6e7, 1e9]);
            let choices = [moderate.to_bits().into(), any(random, 8, 23)];
            [random.pick(&choices), 0]
        };
        for [[a, _], [got, _]] in results(&format!("{name} v4, v4"), operands) {
            let (got, wanted) = (single(got), function(single(a)));
            let rounded = wanted.abs() as f32;
            if rounded.is_finite() {
                let unit = f64::from(rounded.next_up() - rounded);
                assert!((got - wanted).abs() <= 0.51 * unit + slack, "{name} {a:x}: {got:e}");
            } else {
                assert_same(got, (wanted as f32).into(), [a, 0]);
            }
        }
    }
}
