//! Lanes in two 512-bit registers.
//!
//! These methods are sound only on a CPU with AVX-512. The type is named in one place, the handlers
//! of `Simd::Avx512`, which is chosen only after detection. The optimiser keeps comparisons in mask
//! registers wherever their expansion to lanes is not needed.

use std::arch::x86_64::*;
use std::mem::transmute;
use std::ops::{Add, BitAnd, BitOr, BitXor, Sub};

use super::{Host, Lanes, Row, Wide};
use crate::value::float::Rounding;
use crate::value::nan::{add_f32x16, add_f64x8, fma_f32x16, fma_f64x8, mul_f32x16, mul_f64x8};

#[derive(Clone, Copy)]
pub(crate) struct Avx512([__m512i; 2]);

/// An array of the expression for each of the two registers.
macro_rules! each {
    (|$index:ident| $body:expr) => {
        // SAFETY: the CPU has these features; see the module's comment.
        unsafe { [each!($index = 0, $body), each!($index = 1, $body)] }
    };
    ($index:ident = $value:literal, $body:expr) => {{
        let $index: usize = $value;
        $body
    }};
}

/// Applies an f32 intrinsic to integer registers.
macro_rules! singles {
    ($intrinsic:expr, $($operand:expr),*) => {
        _mm512_castps_si512($intrinsic($(_mm512_castsi512_ps($operand)),*))
    };
}

macro_rules! compare {
    ($predicate:ident, $a:ident, $b:ident) => {
        _mm512_movm_epi32(_mm512_cmp_ps_mask::<$predicate>(
            _mm512_castsi512_ps($a),
            _mm512_castsi512_ps($b),
        ))
    };
}

/// Methods on f64. Interleaving the words permutes the lanes, and separating them undoes that.
macro_rules! doubles {
    ($($name:ident($($operand:ident),*) => $intrinsic:ident;)*) => {$(
        #[inline(always)]
        fn $name($($operand: Wide<Self>),*) -> Wide<Self> {
            split(each!(|i| {
                let x = _mm512_castpd_ps($intrinsic(
                    $(_mm512_castsi512_pd(_mm512_unpacklo_epi32($operand[0].0[i], $operand[1].0[i]))),*
                ));
                let y = _mm512_castpd_ps($intrinsic(
                    $(_mm512_castsi512_pd(_mm512_unpackhi_epi32($operand[0].0[i], $operand[1].0[i]))),*
                ));
                [
                    _mm512_castps_si512(_mm512_shuffle_ps::<0x88>(x, y)),
                    _mm512_castps_si512(_mm512_shuffle_ps::<0xdd>(x, y)),
                ]
            }))
        }
    )*};
}

#[inline(always)]
fn split([a, b]: [[__m512i; 2]; 2]) -> Wide<Avx512> {
    [Avx512([a[0], b[0]]), Avx512([a[1], b[1]])]
}

operators! {
    Avx512;
    Add add _mm512_add_epi32;
    Sub sub _mm512_sub_epi32;
    BitAnd bitand _mm512_and_si512;
    BitOr bitor _mm512_or_si512;
    BitXor bitxor _mm512_xor_si512;
}

impl Lanes for Avx512 {
    looped_methods!();

    #[inline(always)]
    fn splat(value: u32) -> Self {
        // SAFETY: see the module's comment.
        Self([unsafe { _mm512_set1_epi32(value as i32) }; 2])
    }

    #[inline(always)]
    fn mul_wide(self, other: Self) -> Wide<Self> {
        split(each!(|i| {
            let (a, b) = (self.0[i], other.0[i]);
            let even = _mm512_mul_epu32(a, b);
            let odd = _mm512_mul_epu32(_mm512_srli_epi64::<32>(a), _mm512_srli_epi64::<32>(b));
            [
                _mm512_mask_shuffle_epi32::<0xa0>(even, 0xaaaa, odd),
                _mm512_mask_shuffle_epi32::<0xf5>(odd, 0x5555, even),
            ]
        }))
    }

    registerwise! {
        select(mask, yes, no) => _mm512_mask_blend_epi32(_mm512_movepi32_mask(mask), no, yes);
        mul(a, b) => _mm512_mullo_epi32(a, b);
        shl(a, b) => _mm512_sllv_epi32(a, b);
        shr(a, b) => _mm512_srlv_epi32(a, b);
        sar(a, b) => _mm512_srav_epi32(a, b);
        dot_shorts(a, b) => _mm512_madd_epi16(a, b);
        odd_bytes(a) => _mm512_srai_epi16::<8>(a);
        min_signed(a, b) => _mm512_min_epi32(a, b);
        max_signed(a, b) => _mm512_max_epi32(a, b);
        min_unsigned(a, b) => _mm512_min_epu32(a, b);
        max_unsigned(a, b) => _mm512_max_epu32(a, b);
        eq(a, b) => _mm512_movm_epi32(_mm512_cmpeq_epi32_mask(a, b));
        gt_signed(a, b) => _mm512_movm_epi32(_mm512_cmpgt_epi32_mask(a, b));
        le_unsigned(a, b) => _mm512_movm_epi32(_mm512_cmple_epu32_mask(a, b));
        lt_unsigned(a, b) => _mm512_movm_epi32(_mm512_cmplt_epu32_mask(a, b));
        fadd(a, b) => singles!(add_f32x16, a, b);
        fsub(a, b) => singles!(_mm512_sub_ps, a, b);
        fmul(a, b) => singles!(mul_f32x16, a, b);
        fma(a, b, c) => singles!(fma_f32x16, a, b, c);
        feq(a, b) => compare!(_CMP_EQ_OQ, a, b);
        flt(a, b) => compare!(_CMP_LT_OQ, a, b);
        fle(a, b) => compare!(_CMP_LE_OQ, a, b);
        funordered(a, b) => compare!(_CMP_UNORD_Q, a, b);
        widen_f16(a) => _mm512_castps_si512(_mm512_cvtph_ps(_mm512_cvtepi32_epi16(a)));
        narrow_f16(a) => {
            _mm512_cvtepu16_epi32(_mm512_cvtps_ph::<{ _MM_FROUND_NO_EXC }>(_mm512_castsi512_ps(a)))
        };
    }

    doubles! {
        dadd(a, b) => add_f64x8;
        dmul(a, b) => mul_f64x8;
        dfma(a, b, c) => fma_f64x8;
    }
}

impl Host for Avx512 {
    const GROUP: usize = 16;

    #[inline(always)]
    fn first(self) -> u32 {
        // SAFETY: see the module's comment.
        unsafe { _mm512_cvtsi512_si32(self.0[0]) as u32 }
    }

    #[inline(always)]
    fn permute(self, index: Self) -> Self {
        Self(each!(|i| _mm512_permutex2var_epi32(self.0[0], index.0[i], self.0[1])))
    }

    #[inline(always)]
    fn unzip(self, next: Self) -> [Self; 2] {
        let even = Self::load(&const { Row::ramp(2, 16) });
        let odd = even + Self::splat(1);
        [
            Self([self.permute(even).0[0], next.permute(even).0[0]]),
            Self([self.permute(odd).0[0], next.permute(odd).0[0]]),
        ]
    }

    #[inline(always)]
    fn zip(self, odd: Self) -> [Self; 2] {
        let lanes = Self::load(&const { Row::ramp(1, 32) });
        let index = lanes.shr(Self::splat(1)) | lanes.shl(Self::splat(4));
        [Self([self.0[0], odd.0[0]]).permute(index), Self([self.0[1], odd.0[1]]).permute(index)]
    }

    #[inline(always)]
    unsafe fn gather(self, host: *const u8) -> Self {
        Self(each!(|i| _mm512_i32gather_epi32::<1>(self.0[i], host.cast())))
    }

    #[inline(always)]
    unsafe fn pick(self, host: *const u8, index: Self) -> Self {
        Self(each!(|i| {
            let words = host.add(_mm512_cvtsi512_si32(self.0[i]) as u32 as usize);
            _mm512_permutexvar_epi32(index.0[i], _mm512_loadu_si512(words.cast()))
        }))
    }

    #[inline(always)]
    unsafe fn place(self, host: *mut u8, offsets: Self) {
        each!(|i| {
            let words = host.add(_mm512_cvtsi512_si32(offsets.0[i]) as u32 as usize);
            _mm512_storeu_si512(words.cast(), self.0[i]);
        });
    }

    #[inline(always)]
    fn load(row: &Row) -> Self {
        Self(each!(|i| _mm512_load_si512(row.0.as_ptr().add(16 * i).cast())))
    }

    #[inline(always)]
    fn row(self) -> Row {
        // SAFETY: both are 128 bytes of plain integers.
        unsafe { transmute(self.0) }
    }

    #[inline(always)]
    fn from_bits(bits: u32) -> Self {
        Self(each!(|i| _mm512_movm_epi32((bits >> (16 * i)) as u16)))
    }

    #[inline(always)]
    fn bits(self) -> u32 {
        let [low, high] = each!(|i| u32::from(_mm512_movepi32_mask(self.0[i])));
        high << 16 | low
    }

    registerwise! {
        leaders(a) => _mm512_broadcastd_epi32(_mm512_castsi512_si128(a));
    }
}
