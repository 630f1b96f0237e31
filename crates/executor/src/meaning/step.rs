//! The macros that define meanings, and the steps that run them.

use super::Meaning;
use crate::ir::trace::Traced;
use crate::op::context::Context;
use crate::op::{Flow, Handlers, Kind, Loops, NEXT, Op, Payload, Step, Trace};
use crate::state::wave::{Reg, Wave, join, lanes_of};
use crate::value::alu::Alu;
use crate::value::lanes::{Host, Lanes, Row};
use crate::value::simd::for_each_simd;
use crate::value::types::{Operands, Output, Shape, Type};

pub(super) trait Signature {
    const SOURCES: &[Type];
    const SHAPE: &Shape = &Shape {
        sources: Self::SOURCES,
        result: Self::Result::TYPE,
        flag: Self::Result::FLAG,
        guarded: Self::Result::GUARDED,
    };
    type Result: Output;
}

pub(super) trait OnLanes: Signature {
    /// See [`Output::spread`].
    fn apply<L: Lanes>(operands: &impl Operands<L>) -> [L; 4];
}

pub(super) trait OnValues: Signature {
    const ALU: Option<Alu> = None;

    fn apply(sources: [u64; 4]) -> (u64, bool);
}

macro_rules! signature {
    ($($type:ty),* => $result:ty) => {
        use $crate::{meaning::step, value::types::{Input, Type}};
        struct This;
        impl step::Signature for This {
            const SOURCES: &[Type] = &[$(<$type as Input>::TYPE),*];
            type Result = $result;
        }
    };
}

/// In the body, `L` is the implementation of lanes, and each value is that of 32 lanes.
macro_rules! on_lanes {
    ($form:ident |$($name:ident: $type:ty),*| -> $result:ty $body:block) => {{
        $crate::meaning::step::signature!($($type),* => $result);
        use $crate::value::{lanes::Lanes, types::{Operands, Output}};
        impl step::OnLanes for This {
            #[inline(always)]
            fn apply<L: Lanes>(operands: &impl Operands<L>) -> [L; 4] {
                let [$($name,)* ..] = [0, 1, 2, 3];
                $(let $name = <$type as Input>::read::<L>(operands, $name);)*
                <$result as Output>::spread::<L>($body)
            }
        }
        const { step::$form::<This>() }
    }};
}

macro_rules! lanes {
    ($($closure:tt)*) => { $crate::meaning::step::on_lanes!(in_handler $($closure)*) };
}

macro_rules! general {
    ($($closure:tt)*) => { $crate::meaning::step::on_lanes!(on_rows $($closure)*) };
}

macro_rules! on_values {
    ($form:ident |$($name:ident: $type:ty),*| -> $result:ty $body:block) => {{
        $crate::meaning::step::signature!($($type),* => $result);
        impl step::OnValues for This {
            #[inline(always)]
            fn apply([$($name,)* ..]: [u64; 4]) -> (u64, bool) {
                $(let $name = <$type as Input>::from_bits($name);)*
                <$result as $crate::value::types::Output>::into_bits($body)
            }
        }
        const { step::$form::<This>() }
    }};
}

macro_rules! mapped {
    ($($closure:tt)*) => { $crate::meaning::step::on_values!(in_vectorised_loop $($closure)*) };
}

macro_rules! each {
    ($($closure:tt)*) => { $crate::meaning::step::on_values!(in_plain_loop $($closure)*) };
}

macro_rules! scalar {
    ($($closure:tt)*) => { $crate::meaning::step::on_values!(on_scalars $($closure)*) };
}

/// A scalar meaning that is one of [`Alu`]'s, on these types.
macro_rules! alu {
    ($alu:ident($($type:ty),*) -> $result:ty) => {{
        $crate::meaning::step::signature!($($type),* => $result);
        use $crate::value::alu::Alu;
        impl step::OnValues for This {
            const ALU: Option<Alu> = Some(Alu::$alu);

            #[inline(always)]
            fn apply([a, b, scc, _]: [u64; 4]) -> (u64, bool) {
                Alu::$alu.apply(<Self as step::Signature>::SOURCES[0].is_wide(), a, b, scc != 0)
            }
        }
        const { step::on_scalars::<This>() }
    }};
}

pub(super) use {alu, each, general, lanes, mapped, on_lanes, on_values, scalar, signature};

const fn meaning<M: Signature>(handlers: Handlers, loops: Option<&'static Loops>) -> Meaning {
    let (result, flag) = (M::Result::TYPE, M::Result::FLAG);
    Meaning { handlers, loops, sources: M::SOURCES, result, flag, swapped: false, inverted: false }
}

const fn looped<M: Signature>(loops: &'static Loops) -> Meaning {
    meaning::<M>(Handlers::tuned::<Looped>().of(loops.kind), Some(loops))
}

const fn traced<M: OnLanes>() -> Kind {
    Kind::Lanes(&const { (M::SHAPE, trace::<M> as Trace) })
}

/// The baseline goes by a loop, as the compiler does for values that it knows. A shortcut leaves
/// both to the meaning behind it.
pub(super) const fn in_handler<M: OnLanes>() -> Meaning {
    let handlers = Handlers::split::<Looped, Vector<M>>().of(traced::<M>());
    let loops = const { &Loops { each: [rows::baseline::<M>; 3], kind: traced::<M>() } };
    meaning::<M>(handlers, if M::Result::GUARDED { None } else { Some(loops) })
}

pub(super) const fn on_rows<M: OnLanes>() -> Meaning {
    use rows::{avx2, avx512, baseline};
    looped::<M>(
        &const { Loops { each: [baseline::<M>, avx2::<M>, avx512::<M>], kind: traced::<M>() } },
    )
}

fn trace<'a, M: OnLanes>(sources: &[[Traced<'a>; 2]; 4]) -> [Traced<'a>; 4] {
    M::apply(sources)
}

impl<'a> Operands<Traced<'a>> for [[Traced<'a>; 2]; 4] {
    fn word(&self, index: usize, word: usize, _: bool) -> Traced<'a> {
        self[index][word]
    }

    fn bits(&self, index: usize) -> Traced<'a> {
        self[index][0]
    }
}

/// An operation's sources in one half of a wave.
impl<L: Host> Operands<L> for (&Op, &Wave, usize) {
    #[inline(always)]
    fn word(&self, index: usize, word: usize, signed: bool) -> L {
        let (source, wave, half) = (&self.0.src[index], self.1, self.2);
        match signed || !source.reg.is_vector() {
            true => wave.read_signed(source, word, half),
            false => L::load(&wave.rows(source.reg, half)[word]),
        }
    }

    #[inline(always)]
    fn bits(&self, index: usize) -> L {
        L::from_bits(self.1.scalar_word(&self.0.src[index], self.2))
    }
}

/// The sources of a loop.
impl<L: Host> Operands<L> for [&[Row; 2]; 4] {
    #[inline(always)]
    fn word(&self, index: usize, word: usize, _: bool) -> L {
        L::load(&self[index][word])
    }

    #[inline(always)]
    fn bits(&self, index: usize) -> L {
        L::load(&self[index][0])
    }
}

mod rows {
    use super::{Host, OnLanes, Row, for_each_simd};

    macro_rules! all_lanes {
        ($(#[$attribute:meta])* $name:ident, $lanes:ty) => {
            $(#[$attribute])*
            pub(super) unsafe fn $name<M: OnLanes>(a: &[Row; 2], b: &[Row; 2], c: &[Row; 2], d: &[Row; 2], _: u32, results: &mut [Row; 3]) {
                let [low, high, flags, _] = M::apply::<$lanes>(&[a, b, c, d]);
                *results = [low.row(), high.row(), flags.row()];
            }
        };
    }

    for_each_simd!(all_lanes);
}

pub(super) const fn in_vectorised_loop<M: OnValues>() -> Meaning {
    looped::<M>(
        &const { Loops { each: [baseline::<M>, avx2::<M>, avx512::<M>], kind: Kind::Looped(M::SHAPE) } },
    )
}

pub(super) const fn in_plain_loop<M: OnValues>() -> Meaning {
    looped::<M>(&const { Loops { each: [active_lanes::<M>; 3], kind: Kind::Looped(M::SHAPE) } })
}

pub(super) const fn on_scalars<M: OnValues>() -> Meaning {
    meaning::<M>(Handlers::plain::<Scalar<M>>().of(Kind::Scalar(M::SHAPE, M::ALU)), None)
}

struct Vector<M>(M);

impl<M: OnLanes> Vector<M> {
    #[inline(always)]
    fn half<L: Host>(op: &Op, wave: &mut Wave, context: &mut Context, half: usize) -> u32 {
        let exec = wave.exec_of(half);
        if exec == 0 {
            return 0;
        }
        let [low, high, flags, unusual] = M::apply::<L>(&(op, &*wave, half));
        if M::Result::GUARDED && unusual.bits() & exec != 0 {
            op.profile.note_unusual();
            return Looped::half::<L>(op, M::SHAPE, wave, context, half);
        }
        let rows = wave.rows_mut(op.dst, half);
        if M::Result::TYPE != Type::Nothing {
            low.store(&mut rows[0], exec);
        }
        if M::Result::TYPE.is_wide() {
            high.store(&mut rows[1], exec);
        }
        if M::Result::FLAG { (flags.bits() ^ op.inversion) & exec } else { 0 }
    }
}

impl<M: OnLanes> Step for Vector<M> {
    #[inline(always)]
    fn run<L: Host>(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
        let mut flags = 0;
        for half in wave.each_half() {
            flags |= u64::from(Self::half::<L>(op, wave, context, half)) << (32 * half);
        }
        if M::Result::FLAG {
            wave.set_mask(op.mask, flags);
        }
        NEXT
    }
}

/// Calls the operation's loop.
struct Looped;

impl Looped {
    #[inline(always)]
    fn half<L: Host>(
        op: &Op,
        shape: &Shape,
        wave: &mut Wave,
        context: &mut Context,
        half: usize,
    ) -> u32 {
        let Payload::Loop(loops, simd) = op.payload else { return 0 };
        let (function, exec) = (loops.each[simd as usize], wave.exec_of(half));
        let operand = |index: usize, spare: &mut [Row; 2]| -> *const [Row; 2] {
            let source = &op.src[index];
            if source.is_plain_vector() {
                wave.rows(source.reg, half).as_ptr().cast()
            } else {
                spare
            }
        };
        for ((source, spare), &kind) in op.src.iter().zip(&mut context.operands).zip(shape.sources)
        {
            if kind == Type::Bit {
                spare[0] = L::from_bits(wave.scalar_word(source, half)).row();
            } else if !source.is_plain_vector() {
                spare[0] = wave.read_signed::<L>(source, 0, half).row();
                spare[1] = wave.read_signed::<L>(source, 1, half).row();
            }
        }
        let [a, b, c, d] = &mut context.operands;
        let (a, b, c, d) = (operand(0, a), operand(1, b), operand(2, c), operand(3, d));
        // SAFETY: each points to two rows, and the loop is for the same `Simd` as this handler.
        unsafe { function(&*a, &*b, &*c, &*d, exec, &mut context.results) };
        let rows = wave.rows_mut(op.dst, half);
        for (result, row) in context.results[..2].iter().zip(rows).take(shape.result.words().into())
        {
            L::load(result).store(row, exec);
        }
        if shape.flag { (L::load(&context.results[2]).bits() ^ op.inversion) & exec } else { 0 }
    }
}

impl Step for Looped {
    #[inline(always)]
    fn run<L: Host>(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
        let (Kind::Looped(shape) | Kind::Lanes(&(shape, _))) = op.kind else { return NEXT };
        let mut flags = 0;
        for half in wave.each_half() {
            if wave.exec_of(half) != 0 {
                flags |= u64::from(Self::half::<L>(op, shape, wave, context, half)) << (32 * half);
            }
        }
        if shape.flag {
            wave.set_mask(op.mask, flags);
        }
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

struct Scalar<M>(M);

impl<M: OnValues> Step for Scalar<M> {
    #[inline(always)]
    fn run<L: Host>(op: &Op, wave: &mut Wave, _: &mut Context) -> Flow {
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
            wave.set32(Reg::SCC, (u32::from(flag) ^ op.inversion) & 1);
        }
        NEXT
    }
}
