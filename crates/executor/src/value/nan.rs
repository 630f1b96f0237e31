//! Arithmetic in which the first NaN among the operands is the one that survives, made quiet.
//!
//! x86 has that rule. But the optimiser exchanges the operands of a sum or a product, and differently
//! for each instruction set. So vectors use instructions that it cannot see into, and single values
//! spell the rule out.

use std::arch::asm;
use std::arch::x86_64::{__m256, __m256d, __m512, __m512d};

pub(crate) trait FirstNan: Sized {
    /// This result, or the first NaN among the operands that it came from.
    fn or_first_nan<const N: usize>(self, operands: [Self; N]) -> Self;
}

macro_rules! first_nan {
    ($($t:ident)*) => {$(
        impl FirstNan for $t {
            #[inline(always)]
            fn or_first_nan<const N: usize>(mut self, operands: [Self; N]) -> Self {
                for index in 0..N {
                    let operand = operands[N - 1 - index];
                    if operand.is_nan() {
                        self = $t::from_bits(operand.to_bits() | 1 << ($t::MANTISSA_DIGITS - 2));
                    }
                }
                self
            }
        }
    )*};
}

first_nan!(f32 f64);

macro_rules! instructions {
    ($($feature:literal $class:ident $vector:ident $prefix:literal $suffix:literal: $add:ident $mul:ident $fma:ident;)*) => {$(
        instructions!(@two $feature $class $vector $add concat!($prefix, " vadd", $suffix));
        instructions!(@two $feature $class $vector $mul concat!($prefix, " vmul", $suffix));

        #[target_feature(enable = $feature)]
        #[inline]
        pub(crate) fn $fma(a: $vector, b: $vector, mut sum: $vector) -> $vector {
            // SAFETY: the CPU has it, and it touches only these registers.
            unsafe {
                asm!(
                    concat!("vfmadd231", $suffix, " {}, {}, {}"),
                    inout($class) sum, in($class) a, in($class) b,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            sum
        }
    )*};
    (@two $feature:literal $class:ident $vector:ident $name:ident $mnemonic:expr) => {
        #[target_feature(enable = $feature)]
        #[inline]
        pub(crate) fn $name(a: $vector, b: $vector) -> $vector {
            let result;
            // SAFETY: the CPU has it, and it touches only these registers.
            unsafe {
                asm!(
                    concat!($mnemonic, " {}, {}, {}"),
                    lateout($class) result, in($class) a, in($class) b,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            result
        }
    };
}

// Unless it is told the prefix, the assembler too exchanges operands, where that saves a byte.
instructions! {
    "fma" ymm_reg __m256 "{{vex3}}" "ps": add_f32x8 mul_f32x8 fma_f32x8;
    "fma" ymm_reg __m256d "{{vex3}}" "pd": add_f64x4 mul_f64x4 fma_f64x4;
    "avx512f" zmm_reg __m512 "" "ps": add_f32x16 mul_f32x16 fma_f32x16;
    "avx512f" zmm_reg __m512d "" "pd": add_f64x8 mul_f64x8 fma_f64x8;
}
