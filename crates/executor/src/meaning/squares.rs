//! The usual matrix products in AVX2, with the bits that `matrix.rs` gives.
//!
//! The factors are converted first, since the result may overwrite them. The addend is then put in
//! the result's registers, and the products are added there, in the order of the depth.

use std::arch::x86_64::*;
use std::mem::MaybeUninit;

use crate::op::{Handlers, NEXT, Op, Payload, step};
use crate::state::wave::{Reg, Wave};
use crate::value::float::power_of_two;
use crate::value::lanes::Row;
use crate::value::matrix::{Element, Place, Product};
use crate::value::nan::{fma_f32x8, fma_f64x4};
use crate::value::squares::{Factor, MOST_RUNS, Square, Squares, Widening};

/// For a product that has `squares`, whose factors are in vector registers, on a CPU with AVX2.
pub(crate) const BY_SQUARES: Handlers = step!(|op, wave, _| {
    if let Payload::Product(product) = &op.payload
        && let Some(squares) = &product.squares
    {
        let multiply = match (product.elements, product.depth) {
            ([Element::F32, ..], 1) => singles::<1>,
            ([Element::F32, ..], 2) => singles::<2>,
            ([Element::F32, ..], _) => singles::<4>,
            ([.., Element::F32], _) => doubles::<F32>,
            ([.., Element::F64], _) => doubles::<F64>,
            ([.., Element::F16], _) => doubles::<F16>,
            ([.., Element::Bf16], _) => doubles::<BF16>,
            _ if product.clamp => doubles::<CLAMPED>,
            _ => doubles::<I32>,
        };
        // SAFETY: lowering has checked the CPU, and that the operands' registers are the wave's.
        unsafe { multiply(product, squares, op, wave) };
    }
    NEXT
});

/// From a register to the next.
const ROW_BYTES: usize = size_of::<Row>();

/// The bytes from an operand's first register to the word that holds an element.
pub(crate) fn offset(Place { lane, bit }: Place) -> u32 {
    let (lane, word) = (usize::from(lane), usize::from(bit / 32));
    (lane / 32 * Wave::HALF_BYTES + word * ROW_BYTES + lane % 32 * 4) as u32
}

#[inline(always)]
fn start(wave: &mut Wave, reg: Reg) -> *mut u8 {
    std::ptr::from_mut(wave).cast::<u8>().wrapping_add(Wave::row_offset(reg))
}

/// Makes the addend the result, and returns where that starts.
#[inline(always)]
fn addend(product: &Product, squares: &Squares, op: &Op, wave: &mut Wave) -> *mut u8 {
    let (source, count) = (&op.src[2], squares.registers);
    if source.reg != op.dst {
        for half in wave.each_half() {
            for step in 0..count {
                // The two may overlap.
                let word = if source.reg < op.dst { count - 1 - step } else { step };
                let given = match source.reg.is_vector() {
                    true => wave.rows(source.reg.plus(word), half)[0],
                    false => {
                        Row([wave.scalar_word(source, word & usize::from(product.is_double())); 32])
                    }
                };
                let row = &mut wave.rows_mut(op.dst.plus(word), half)[0];
                for (word, given) in row.0.iter_mut().zip(given.0) {
                    *word = *word & !squares.bits | given & squares.bits;
                }
            }
        }
    }
    start(wave, op.dst)
}

/// Zero of the same sign in place of each denormal.
#[target_feature(enable = "avx2")]
fn flushed(singles: __m256i) -> __m256i {
    let exponents = _mm256_and_si256(singles, _mm256_set1_epi32(0x7f80_0000));
    let is_small = _mm256_cmpeq_epi32(exponents, _mm256_setzero_si256());
    _mm256_andnot_si256(_mm256_srli_epi32::<1>(is_small), singles)
}

/// Products of f32, each added with a rounding of its own.
#[target_feature(enable = "avx2,fma")]
unsafe fn singles<const DEPTH: usize>(
    product: &Product,
    squares: &Squares,
    op: &Op,
    wave: &mut Wave,
) {
    // Each factor has four runs, whatever the shape.
    let mut runs = [[MaybeUninit::<__m256i>::uninit(); 2]; 8];
    // SAFETY: the offsets stay in the operands' registers, and a square's runs have been written.
    unsafe {
        for (index, runs) in runs.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            let first = start(wave, op.src[index].reg);
            for (run, &offset) in runs.iter_mut().zip(&squares.factors[index].words[..4]) {
                for (part, run) in run.iter_mut().enumerate() {
                    let words = *first.add(offset as usize).cast::<__m256i>().add(part);
                    run.write(if product.flushes { flushed(words) } else { words });
                }
            }
        }
        let (runs, result) = (runs.as_ptr(), addend(product, squares, op, wave));
        for Square { firsts: [a, b], rows } in &squares.squares {
            let (a, b) =
                (runs.add(*a).cast::<[f32; 16]>(), *runs.add(*b).cast::<[[__m256; 2]; DEPTH]>());
            for (row, &offset) in rows.iter().enumerate() {
                let place = result.add(offset as usize).cast::<[__m256; 2]>();
                let [mut left, mut right] = *place;
                for (k, b) in b.iter().enumerate() {
                    let a = _mm256_set1_ps((*a.add(k))[row]);
                    (left, right) = (fma_f32x8(a, b[0], left), fma_f32x8(a, b[1], right));
                }
                *place = [left, right];
            }
        }
    }
}

/// Eight lanes as f64.
type Eight = [__m256d; 2];

/// The kinds of sums that are kept as f64 while products are added.
const F32: u8 = 0;
const F64: u8 = 1;
const I32: u8 = 2;
/// An i32 that saturates.
const CLAMPED: u8 = 3;
const F16: u8 = 4;
const BF16: u8 = 5;

#[target_feature(enable = "avx2")]
fn doubled(singles: __m256) -> Eight {
    [
        _mm256_cvtps_pd(_mm256_castps256_ps128(singles)),
        _mm256_cvtps_pd(_mm256_extractf128_ps::<1>(singles)),
    ]
}

/// The words that hold 16-bit sums from this byte on, and how many bits up in each those lie.
#[target_feature(enable = "avx2")]
fn halves(first: *const u8) -> (*mut __m256i, __m256i) {
    let skipped = first.addr() % 4;
    (first.wrapping_sub(skipped).cast_mut().cast(), _mm256_set1_epi32(8 * skipped as i32))
}

/// The nearest number that a format with these digits after the point and this least exponent has, if
/// it had no greatest. Adding a number whose last place is the format's does the rounding.
#[target_feature(enable = "avx2")]
fn rounded(value: __m256d, digits: i32, least: i32) -> __m256d {
    let power = |exponent| _mm256_set1_pd(power_of_two(exponent));
    let scale = _mm256_and_pd(value, _mm256_set1_pd(f64::INFINITY));
    let scale = _mm256_min_pd(_mm256_max_pd(scale, power(least)), power(256));
    let large = _mm256_mul_pd(scale, _mm256_set1_pd(1.5 * power_of_two(52 - digits)));
    let sign = _mm256_and_pd(value, _mm256_set1_pd(-0.0));
    _mm256_or_pd(_mm256_sub_pd(_mm256_add_pd(value, large), large), sign)
}

#[target_feature(enable = "avx2,f16c")]
#[inline]
unsafe fn load<const KIND: u8>(words: *const u8) -> Eight {
    // SAFETY: the caller promises eight words, aligned but for half a word, and for f64 eight in the next register.
    unsafe {
        match KIND {
            F32 => [_mm256_cvtps_pd(*words.cast()), _mm256_cvtps_pd(*words.add(16).cast())],
            I32 | CLAMPED => {
                [_mm256_cvtepi32_pd(*words.cast()), _mm256_cvtepi32_pd(*words.add(16).cast())]
            }
            F16 | BF16 => {
                let (words, shift) = halves(words);
                let high = _mm256_slli_epi32::<16>(_mm256_srlv_epi32(*words, shift));
                let low = _mm256_srli_epi32::<16>(high);
                let (x, y) = (_mm256_castsi256_si128(low), _mm256_extracti128_si256::<1>(low));
                doubled(match KIND {
                    F16 => _mm256_cvtph_ps(_mm_packus_epi32(x, y)),
                    _ => _mm256_castsi256_ps(high),
                })
            }
            _ => {
                let (low, high) = (*words.cast(), *words.add(ROW_BYTES).cast());
                let x = _mm256_castps_pd(_mm256_unpacklo_ps(low, high));
                let y = _mm256_castps_pd(_mm256_unpackhi_ps(low, high));
                [_mm256_permute2f128_pd::<0x20>(x, y), _mm256_permute2f128_pd::<0x31>(x, y)]
            }
        }
    }
}

#[target_feature(enable = "avx2,f16c")]
#[inline]
unsafe fn store<const KIND: u8>(words: *mut u8, [mut x, mut y]: Eight) {
    if let F16 | BF16 = KIND {
        let (digits, least) = if KIND == F16 { (10, -14) } else { (7, -126) };
        let single = |value| _mm256_cvtpd_ps(rounded(value, digits, least));
        let singles = _mm256_set_m128(single(y), single(x));
        let sums = match KIND {
            F16 => _mm256_cvtepu16_epi32(_mm256_cvtps_ph::<_MM_FROUND_TO_NEAREST_INT>(singles)),
            _ => _mm256_srli_epi32::<16>(_mm256_castps_si256(singles)),
        };
        let (words, shift) = halves(words);
        let mask = _mm256_sllv_epi32(_mm256_set1_epi32(0xffff), shift);
        // SAFETY: as for `load`.
        unsafe {
            *words =
                _mm256_or_si256(_mm256_andnot_si256(mask, *words), _mm256_sllv_epi32(sums, shift));
        }
        return;
    }
    if KIND == CLAMPED {
        let [least, most] = [i32::MIN, i32::MAX].map(|it| _mm256_set1_pd(it.into()));
        let clamped = |value| _mm256_min_pd(_mm256_max_pd(value, least), most);
        (x, y) = (clamped(x), clamped(y));
    }
    if let I32 | CLAMPED = KIND {
        // Adding this leaves a whole number in the low bits.
        let shift = _mm256_set1_pd((3u64 << 51) as f64);
        (x, y) = (_mm256_add_pd(x, shift), _mm256_add_pd(y, shift));
    }
    let outer = _mm256_castpd_ps(_mm256_permute2f128_pd::<0x20>(x, y));
    let inner = _mm256_castpd_ps(_mm256_permute2f128_pd::<0x31>(x, y));
    // SAFETY: as for `load`.
    unsafe {
        match KIND {
            F32 => {
                *words.cast() = _mm256_cvtpd_ps(x);
                *words.add(16).cast() = _mm256_cvtpd_ps(y);
            }
            _ => *words.cast() = _mm256_shuffle_ps::<0x88>(outer, inner),
        }
        if KIND == F64 {
            *words.add(ROW_BYTES).cast() = _mm256_shuffle_ps::<0xdd>(outer, inner);
        }
    }
}

/// Writes the runs of a factor whose registers start at `first`. Every element is exact as an f64.
#[target_feature(enable = "avx2,f16c")]
#[inline]
unsafe fn widen(factor: &Factor, flushes: bool, first: *const u8, runs: *mut [Eight; 2]) {
    let floats = |bits| doubled(_mm256_castsi256_ps(if flushes { flushed(bits) } else { bits }));
    let whole = |integers| doubled(_mm256_cvtepi32_ps(integers));
    let masked = |words, mask: u32| _mm256_and_si256(words, _mm256_set1_epi32(mask as i32));
    let byte = |words, n: i32| masked(_mm256_srlv_epi32(words, _mm256_set1_epi32(8 * n)), 0xff);
    // Gives the `$n`th of `$count` elements in each of eight words.
    macro_rules! each {
        ($count:literal, |$words:ident, $n:pat_param| $values:expr) => {
            for (index, &offset) in factor.words.iter().enumerate() {
                for part in 0..2 {
                    // SAFETY: the offsets stay in the factor's registers, the caller has room for
                    // its runs, and a byte stays in a table.
                    unsafe {
                        let $words = first.add(offset as usize).cast::<__m256i>().add(part);
                        for n in 0..$count {
                            let $n = n as i32;
                            (&raw mut (*runs.add($count * index + n))[part]).write($values);
                        }
                    }
                }
            }
        };
    }
    match &factor.widening {
        Widening::F64 => each!(1, |words, _| load::<F64>(words.cast())),
        Widening::F32(kept) => each!(1, |words, _| floats(masked(*words, *kept))),
        Widening::Bf16 => each!(2, |words, n| {
            floats(if n == 0 { _mm256_slli_epi32::<16>(*words) } else { masked(*words, !0xffff) })
        }),
        Widening::F16 => each!(2, |words, n| {
            let is_normal = _mm256_cmpgt_epi16(masked(*words, 0x7c00_7c00), _mm256_setzero_si256());
            let words = if flushes { _mm256_and_si256(*words, is_normal) } else { *words };
            let order = _mm_setr_epi8(0, 1, 4, 5, 8, 9, 12, 13, 2, 3, 6, 7, 10, 11, 14, 15);
            let sorted = _mm256_shuffle_epi8(words, _mm256_broadcastsi128_si256(order));
            let (x, y) = (_mm256_castsi256_si128(sorted), _mm256_extracti128_si256::<1>(sorted));
            let (x, y) = (doubled(_mm256_cvtph_ps(x)), doubled(_mm256_cvtph_ps(y)));
            [x[n as usize], y[n as usize]]
        }),
        Widening::Signed8 => each!(4, |words, n| {
            whole(_mm256_srai_epi32::<24>(_mm256_sllv_epi32(*words, _mm256_set1_epi32(24 - 8 * n))))
        }),
        Widening::Unsigned8 => each!(4, |words, n| whole(byte(*words, n))),
        Widening::Table(values) => {
            each!(4, |words, n| doubled(_mm256_i32gather_ps::<4>(
                values.as_ptr().cast(),
                byte(*words, n)
            )))
        }
    }
}

/// Products of f64, and of narrow elements. Those are exact, and their sum is rounded at the end.
#[target_feature(enable = "avx2,fma,f16c")]
unsafe fn doubles<const KIND: u8>(product: &Product, squares: &Squares, op: &Op, wave: &mut Wave) {
    let mut runs = MaybeUninit::<[[Eight; 2]; MOST_RUNS]>::uninit();
    let runs = runs.as_mut_ptr().cast::<[Eight; 2]>();
    // SAFETY: the offsets stay in the operands' registers, and a square's runs have been written.
    unsafe {
        for (index, factor) in squares.factors.iter().enumerate() {
            let first = start(wave, op.src[index].reg);
            widen(factor, product.flushes, first, runs.add(index * squares.runs));
        }
        let result = addend(product, squares, op, wave);
        for Square { firsts: [a, b], rows } in &squares.squares {
            let (a, b) = (runs.add(*a).cast::<f64>(), runs.add(*b).cast());
            // Three rows of sums and their factors fill the host's registers.
            for row in [0, 3, 6, 9] {
                add_rows::<KIND, 3>(result, &rows[row..], a.add(row), b, product.depth);
            }
            for row in [12, 14] {
                add_rows::<KIND, 2>(result, &rows[row..], a.add(row), b, product.depth);
            }
        }
    }
}

/// Adds the products of the first few `rows` of a square. `a` points into a run, at the first's.
#[target_feature(enable = "avx2,fma,f16c")]
#[inline]
unsafe fn add_rows<const KIND: u8, const ROWS: usize>(
    result: *mut u8,
    rows: &[u32],
    a: *const f64,
    b: *const [__m256d; 4],
    depth: usize,
) {
    let mut sums = [[[_mm256_setzero_pd(); 2]; 2]; ROWS];
    // SAFETY: the caller promises those rows, and `depth` runs of each factor, at least one.
    unsafe {
        std::hint::assert_unchecked(depth > 0);
        for (sums, &row) in sums.iter_mut().zip(&rows[..ROWS]) {
            *sums = [
                load::<KIND>(result.add(row as usize)),
                load::<KIND>(result.add(row as usize + 32)),
            ];
        }
        for k in 0..depth {
            for quarter in 0..4 {
                for (row, sums) in sums.iter_mut().enumerate() {
                    let (a, sum) =
                        (_mm256_set1_pd(*a.add(16 * k + row)), &mut sums[quarter / 2][quarter % 2]);
                    *sum = fma_f64x4(a, (*b.add(k))[quarter], *sum);
                }
            }
        }
        for (&[left, right], &row) in sums.iter().zip(&rows[..ROWS]) {
            store::<KIND>(result.add(row as usize), left);
            store::<KIND>(result.add(row as usize + 32), right);
        }
    }
}
