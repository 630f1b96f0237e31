//! Lanes in four 256-bit registers.
//!
//! These methods are sound only on a CPU with AVX2, FMA and F16C. The type is named in one place,
//! the handlers of `Simd::Avx2`, which is chosen only after detection.

use std::arch::x86_64::*;
use std::mem::transmute;
use std::ops::{Add, BitAnd, BitOr, BitXor, Sub};

use super::{Host, Lanes, Row, Wide};
use crate::value::float::Rounding;
use crate::value::nan::{add_f32x8, add_f64x4, fma_f32x8, fma_f64x4, mul_f32x8, mul_f64x4};

#[derive(Clone, Copy)]
pub(crate) struct Avx2([__m256i; 4]);

/// An array of the expression for each of the four registers. A closure would not inherit the
/// caller's CPU features, so its intrinsics would not be inlined.
macro_rules! each {
    (|$index:ident| $body:expr) => {
        // SAFETY: the CPU has these features; see the module's comment.
        unsafe {
            [
                each!($index = 0, $body),
                each!($index = 1, $body),
                each!($index = 2, $body),
                each!($index = 3, $body),
            ]
        }
    };
    ($index:ident = $value:literal, $body:expr) => {{
        let $index: usize = $value;
        $body
    }};
}

/// Applies an f32 intrinsic to integer registers.
macro_rules! singles {
    ($intrinsic:expr, $($operand:expr),*) => {
        _mm256_castps_si256($intrinsic($(_mm256_castsi256_ps($operand)),*))
    };
}

/// Methods on f64. Interleaving the words permutes the lanes, and separating them undoes that.
macro_rules! doubles {
    ($($name:ident($($operand:ident),*) => $intrinsic:ident;)*) => {$(
        #[inline(always)]
        fn $name($($operand: Wide<Self>),*) -> Wide<Self> {
            split(each!(|i| {
                let x = _mm256_castpd_ps($intrinsic(
                    $(_mm256_castsi256_pd(_mm256_unpacklo_epi32($operand[0].0[i], $operand[1].0[i]))),*
                ));
                let y = _mm256_castpd_ps($intrinsic(
                    $(_mm256_castsi256_pd(_mm256_unpackhi_epi32($operand[0].0[i], $operand[1].0[i]))),*
                ));
                [
                    _mm256_castps_si256(_mm256_shuffle_ps::<0x88>(x, y)),
                    _mm256_castps_si256(_mm256_shuffle_ps::<0xdd>(x, y)),
                ]
            }))
        }
    )*};
}

#[inline(always)]
fn split([a, b, c, d]: [[__m256i; 2]; 4]) -> Wide<Avx2> {
    [Avx2([a[0], b[0], c[0], d[0]]), Avx2([a[1], b[1], c[1], d[1]])]
}

operators! {
    Avx2;
    Add add _mm256_add_epi32;
    Sub sub _mm256_sub_epi32;
    BitAnd bitand _mm256_and_si256;
    BitOr bitor _mm256_or_si256;
    BitXor bitxor _mm256_xor_si256;
}

impl Lanes for Avx2 {
    looped_methods!();

    #[inline(always)]
    fn splat(value: u32) -> Self {
        // SAFETY: see the module's comment.
        Self([unsafe { _mm256_set1_epi32(value as i32) }; 4])
    }

    #[inline(always)]
    fn mul_wide(self, other: Self) -> Wide<Self> {
        split(each!(|i| {
            let (a, b) = (self.0[i], other.0[i]);
            let even = _mm256_mul_epu32(a, b);
            let odd = _mm256_mul_epu32(_mm256_srli_epi64::<32>(a), _mm256_srli_epi64::<32>(b));
            [
                _mm256_blend_epi32::<0xaa>(even, _mm256_slli_epi64::<32>(odd)),
                _mm256_blend_epi32::<0xaa>(_mm256_srli_epi64::<32>(even), odd),
            ]
        }))
    }

    registerwise! {
        select(mask, yes, no) => singles!(_mm256_blendv_ps, no, yes, mask);
        mul(a, b) => _mm256_mullo_epi32(a, b);
        shl(a, b) => _mm256_sllv_epi32(a, b);
        shr(a, b) => _mm256_srlv_epi32(a, b);
        sar(a, b) => _mm256_srav_epi32(a, b);
        dot_shorts(a, b) => _mm256_madd_epi16(a, b);
        odd_bytes(a) => _mm256_srai_epi16::<8>(a);
        min_signed(a, b) => _mm256_min_epi32(a, b);
        max_signed(a, b) => _mm256_max_epi32(a, b);
        min_unsigned(a, b) => _mm256_min_epu32(a, b);
        max_unsigned(a, b) => _mm256_max_epu32(a, b);
        eq(a, b) => _mm256_cmpeq_epi32(a, b);
        gt_signed(a, b) => _mm256_cmpgt_epi32(a, b);
        fadd(a, b) => singles!(add_f32x8, a, b);
        fsub(a, b) => singles!(_mm256_sub_ps, a, b);
        fmul(a, b) => singles!(mul_f32x8, a, b);
        fma(a, b, c) => singles!(fma_f32x8, a, b, c);
        feq(a, b) => singles!(_mm256_cmp_ps::<_CMP_EQ_OQ>, a, b);
        flt(a, b) => singles!(_mm256_cmp_ps::<_CMP_LT_OQ>, a, b);
        fle(a, b) => singles!(_mm256_cmp_ps::<_CMP_LE_OQ>, a, b);
        funordered(a, b) => singles!(_mm256_cmp_ps::<_CMP_UNORD_Q>, a, b);
        widen_f16(a) => {
            let halves = _mm256_and_si256(a, _mm256_set1_epi32(0xffff));
            let (low, high) = (_mm256_castsi256_si128(halves), _mm256_extracti128_si256::<1>(halves));
            _mm256_castps_si256(_mm256_cvtph_ps(_mm_packus_epi32(low, high)))
        };
        narrow_f16(a) => {
            _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(_mm256_castsi256_ps(a)))
        };
    }

    doubles! {
        dadd(a, b) => add_f64x4;
        dmul(a, b) => mul_f64x4;
        dfma(a, b, c) => fma_f64x4;
    }
}

impl Host for Avx2 {
    const GROUP: usize = 8;

    #[inline(always)]
    fn first(self) -> u32 {
        // SAFETY: see the module's comment.
        unsafe { _mm256_cvtsi256_si32(self.0[0]) as u32 }
    }

    #[inline(always)]
    fn permute(self, index: Self) -> Self {
        Self(each!(|i| {
            let index = index.0[i];
            let (odd, high) = (_mm256_slli_epi32::<28>(index), _mm256_slli_epi32::<27>(index));
            let (a, b) = (
                _mm256_permutevar8x32_epi32(self.0[0], index),
                _mm256_permutevar8x32_epi32(self.0[1], index),
            );
            let (c, d) = (
                _mm256_permutevar8x32_epi32(self.0[2], index),
                _mm256_permutevar8x32_epi32(self.0[3], index),
            );
            singles!(
                _mm256_blendv_ps,
                singles!(_mm256_blendv_ps, a, b, odd),
                singles!(_mm256_blendv_ps, c, d, odd),
                high
            )
        }))
    }

    #[inline(always)]
    fn unzip(self, next: Self) -> [Self; 2] {
        split(each!(|i| {
            let (a, b) = ([self, next][i / 2].0[i % 2 * 2], [self, next][i / 2].0[i % 2 * 2 + 1]);
            [
                _mm256_permute4x64_epi64::<0xd8>(singles!(_mm256_shuffle_ps::<0x88>, a, b)),
                _mm256_permute4x64_epi64::<0xd8>(singles!(_mm256_shuffle_ps::<0xdd>, a, b)),
            ]
        }))
    }

    #[inline(always)]
    fn zip(self, odd: Self) -> [Self; 2] {
        let [a, b, c, d] = each!(|i| {
            let (x, y) = (
                _mm256_unpacklo_epi32(self.0[i], odd.0[i]),
                _mm256_unpackhi_epi32(self.0[i], odd.0[i]),
            );
            [_mm256_permute2x128_si256::<0x20>(x, y), _mm256_permute2x128_si256::<0x31>(x, y)]
        });
        [Self([a[0], a[1], b[0], b[1]]), Self([c[0], c[1], d[0], d[1]])]
    }

    #[inline(always)]
    unsafe fn gather(self, host: *const u8) -> Self {
        Self(each!(|i| _mm256_i32gather_epi32::<1>(host.cast(), self.0[i])))
    }

    #[inline(always)]
    unsafe fn pick(self, host: *const u8, index: Self) -> Self {
        Self(each!(|i| {
            let words = host.add(_mm256_cvtsi256_si32(self.0[i]) as u32 as usize);
            _mm256_permutevar8x32_epi32(_mm256_loadu_si256(words.cast()), index.0[i])
        }))
    }

    #[inline(always)]
    unsafe fn place(self, host: *mut u8, offsets: Self) {
        each!(|i| {
            let words = host.add(_mm256_cvtsi256_si32(offsets.0[i]) as u32 as usize);
            _mm256_storeu_si256(words.cast(), self.0[i]);
        });
    }

    #[inline(always)]
    fn load(row: &Row) -> Self {
        Self(each!(|i| _mm256_load_si256(row.0.as_ptr().add(8 * i).cast())))
    }

    #[inline(always)]
    fn row(self) -> Row {
        // SAFETY: both are 128 bytes of plain integers.
        unsafe { transmute(self.0) }
    }

    #[inline(always)]
    fn from_bits(bits: u32) -> Self {
        let shifts = Self::splat(31) - Self::load(&const { Row::ramp(1, 32) });
        Self::splat(bits).shl(shifts).sar(Self::splat(31))
    }

    #[inline(always)]
    fn bits(self) -> u32 {
        let [a, b, c, d] = self.0;
        // SAFETY: see the module's comment.
        unsafe {
            let bytes = _mm256_packs_epi16(_mm256_packs_epi32(a, b), _mm256_packs_epi32(c, d));
            let order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
            _mm256_movemask_epi8(_mm256_permutevar8x32_epi32(bytes, order)) as u32
        }
    }

    registerwise! {
        leaders(a) => _mm256_broadcastd_epi32(_mm256_castsi256_si128(a));
    }
}
