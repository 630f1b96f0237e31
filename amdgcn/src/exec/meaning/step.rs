//! The macros that define meanings, and the steps that run them.

use super::value::Output;
use super::{Meaning, Type};
use crate::exec::context::Context;
use crate::exec::lanes::{Lanes, Row};
use crate::exec::op::{Flow, Handlers, Loop, NEXT, Op, Payload, Step, for_each_simd};
use crate::exec::wave::{Reg, Wave, join, lanes_of};

pub(super) trait Signature {
    const SOURCES: &[Type];
    type Result: Output;
}

pub(super) trait OnLanes: Signature {
    fn apply<L: Lanes>(op: &Op, wave: &Wave, half: usize) -> [L; 3];
}

pub(super) trait OnValues: Signature {
    fn apply(sources: [u64; 4]) -> (u64, bool);
}

macro_rules! signature {
    ($($type:ty),* => $result:ty) => {
        use $crate::exec::meaning::{Type, step, value::{Input, Output}};
        struct This;
        impl step::Signature for This {
            const SOURCES: &[Type] = &[$(<$type as Input>::TYPE),*];
            type Result = $result;
        }
    };
}

/// In the body, `L` is the implementation of lanes, and each value is that of 32 lanes.
macro_rules! lanes {
    (|$($name:ident: $type:ty),*| -> $result:ty $body:block) => {{
        $crate::exec::meaning::step::signature!($($type),* => $result);
        use $crate::exec::{lanes::Lanes, op::Op, wave::Wave};
        impl step::OnLanes for This {
            #[inline(always)]
            fn apply<L: Lanes>(op: &Op, wave: &Wave, half: usize) -> [L; 3] {
                let [$($name,)* ..] = &op.src;
                $(let $name = <$type as Input>::read::<L>(wave, $name, half);)*
                <$result as Output>::spread::<L>($body)
            }
        }
        const { step::on_lanes::<This>() }
    }};
}

macro_rules! on_values {
    ($form:ident |$($name:ident: $type:ty),*| -> $result:ty $body:block) => {{
        $crate::exec::meaning::step::signature!($($type),* => $result);
        impl step::OnValues for This {
            #[inline(always)]
            fn apply([$($name,)* ..]: [u64; 4]) -> (u64, bool) {
                $(let $name = <$type as Input>::from_bits($name);)*
                <$result as Output>::into_bits($body)
            }
        }
        const { step::$form::<This>() }
    }};
}

macro_rules! mapped {
    ($($closure:tt)*) => { $crate::exec::meaning::step::on_values!(in_vectorised_loop $($closure)*) };
}

macro_rules! each {
    ($($closure:tt)*) => { $crate::exec::meaning::step::on_values!(in_plain_loop $($closure)*) };
}

macro_rules! scalar {
    ($($closure:tt)*) => { $crate::exec::meaning::step::on_values!(on_scalars $($closure)*) };
}

pub(super) use {each, lanes, mapped, on_values, scalar, signature};

const fn meaning<M: Signature>(handlers: Handlers, loops: Option<[Loop; 3]>) -> Meaning {
    let (result, flag) = (M::Result::TYPE, M::Result::FLAG);
    Meaning { handlers, loops, sources: M::SOURCES, result, flag, swapped: false, inverted: false }
}

pub(super) const fn on_lanes<M: OnLanes>() -> Meaning {
    meaning::<M>(Handlers::tuned::<Vector<M>>(), None)
}

pub(super) const fn in_vectorised_loop<M: OnValues>() -> Meaning {
    meaning::<M>(Handlers::tuned::<Looped>(), Some([baseline::<M>, avx2::<M>, avx512::<M>]))
}

pub(super) const fn in_plain_loop<M: OnValues>() -> Meaning {
    meaning::<M>(Handlers::tuned::<Looped>(), Some([active_lanes::<M>; 3]))
}

pub(super) const fn on_scalars<M: OnValues>() -> Meaning {
    meaning::<M>(Handlers::plain::<Scalar<M>>(), None)
}

/// `op.imm` is all ones to invert the flags.
struct Vector<M>(M);

impl<M: OnLanes> Vector<M> {
    #[inline(always)]
    fn half<L: Lanes>(op: &Op, wave: &mut Wave, half: usize) -> u32 {
        let exec = wave.exec_of(half);
        if exec == 0 {
            return 0;
        }
        let [low, high, flags] = M::apply::<L>(op, wave, half);
        let rows = wave.rows_mut(op.dst, half);
        if M::Result::TYPE != Type::Nothing {
            low.store(&mut rows[0], exec);
        }
        if M::Result::TYPE.is_wide() {
            high.store(&mut rows[1], exec);
        }
        if M::Result::FLAG { (flags.bits() ^ op.imm) & exec } else { 0 }
    }
}

impl<M: OnLanes> Step for Vector<M> {
    #[inline(always)]
    fn run<L: Lanes>(op: &Op, wave: &mut Wave, _: &mut Context) -> Flow {
        let mut flags = 0;
        for half in wave.each_half() {
            flags |= u64::from(Self::half::<L>(op, wave, half)) << (32 * half);
        }
        if M::Result::FLAG {
            wave.set_mask(op.mask, flags);
        }
        NEXT
    }
}

/// Calls the operation's loop. `op.aux` holds the numbers of sources and of result words, a byte each.
struct Looped;

impl Step for Looped {
    #[inline(always)]
    fn run<L: Lanes>(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
        let Payload::Loop(function) = op.payload else { return NEXT };
        let [count, words, ..] = op.aux.to_le_bytes().map(usize::from);
        let mut flags = 0;
        for half in wave.each_half() {
            let exec = wave.exec_of(half);
            if exec == 0 {
                continue;
            }
            let operand = |index: usize, spare: &mut [Row; 2]| -> *const [Row; 2] {
                let source = &op.src[index];
                if source.is_plain_vector() {
                    wave.rows(source.reg, half).as_ptr().cast()
                } else {
                    spare
                }
            };
            for (source, spare) in op.src.iter().zip(&mut context.operands).take(count) {
                if !source.is_plain_vector() {
                    spare[0] = wave.read_signed::<L>(source, 0, half).row();
                    spare[1] = wave.read_signed::<L>(source, 1, half).row();
                }
            }
            let [a, b, c, d] = &mut context.operands;
            let (a, b, c, d) = (operand(0, a), operand(1, b), operand(2, c), operand(3, d));
            // SAFETY: each points to two rows, and the loop is for the same `Simd` as this handler.
            unsafe { function(&*a, &*b, &*c, &*d, exec, &mut context.results) };
            let rows = wave.rows_mut(op.dst, half);
            for (result, row) in context.results[..2].iter().zip(rows).take(words) {
                L::load(result).store(row, exec);
            }
            if op.mask != Reg::SINK {
                flags |=
                    u64::from((L::load(&context.results[2]).bits() ^ op.imm) & exec) << (32 * half);
            }
        }
        wave.set_mask(op.mask, flags);
        NEXT
    }
}

#[inline(always)]
fn one_lane<M: OnValues>([a, b, c, d]: [&[Row; 2]; 4], lane: usize, results: &mut [Row; 3]) {
    let (value, flag) = M::apply([
        join([a[0].0[lane], a[1].0[lane]]),
        join([b[0].0[lane], b[1].0[lane]]),
        join([c[0].0[lane], c[1].0[lane]]),
        join([d[0].0[lane], d[1].0[lane]]),
    ]);
    results[0].0[lane] = value as u32;
    if M::Result::TYPE.is_wide() {
        results[1].0[lane] = (value >> 32) as u32;
    }
    if M::Result::FLAG {
        results[2].0[lane] = u32::from(flag).wrapping_neg();
    }
}

macro_rules! every_lane {
    ($(#[$attribute:meta])* $name:ident, $lanes:ty) => {
        $(#[$attribute])*
        unsafe fn $name<M: OnValues>(a: &[Row; 2], b: &[Row; 2], c: &[Row; 2], d: &[Row; 2], _: u32, results: &mut [Row; 3]) {
            for lane in 0..32 {
                one_lane::<M>([a, b, c, d], lane, results);
            }
        }
    };
}

for_each_simd!(every_lane);

fn active_lanes<M: OnValues>(
    a: &[Row; 2],
    b: &[Row; 2],
    c: &[Row; 2],
    d: &[Row; 2],
    exec: u32,
    results: &mut [Row; 3],
) {
    for lane in lanes_of(exec.into()) {
        one_lane::<M>([a, b, c, d], lane % 32, results);
    }
}

/// `op.imm` is all ones to invert SCC.
struct Scalar<M>(M);

impl<M: OnValues> Step for Scalar<M> {
    #[inline(always)]
    fn run<L: Lanes>(op: &Op, wave: &mut Wave, _: &mut Context) -> Flow {
        let read = |index: usize| match M::SOURCES.get(index) {
            Some(kind) if kind.is_wide() => wave.scalar64(&op.src[index]),
            Some(_) => wave.scalar32(&op.src[index]).into(),
            None => 0,
        };
        let (value, flag) = M::apply([read(0), read(1), read(2), 0]);
        match M::Result::TYPE {
            Type::Nothing => {}
            kind if kind.is_wide() => wave.set64(op.dst, value),
            _ => wave.set32(op.dst, value as u32),
        }
        if M::Result::FLAG {
            wave.set32(Reg::SCC, (u32::from(flag) ^ op.imm) & 1);
        }
        NEXT
    }
}
