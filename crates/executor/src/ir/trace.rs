//! Lanes that compute nothing, and record the host's instructions that would. Running a meaning on
//! them compiles it.

use std::array::from_fn;
use std::cell::RefCell;
use std::ops::{Add, BitAnd, BitOr, BitXor, Sub};

use super::graph::{Class, Graph, Id, Work};
use crate::value::float::Rounding;
use crate::value::lanes::{Host, Lanes, Portable, Wide, without_denormals};
use crate::x86::opcodes::*;

#[derive(Clone, Copy)]
pub(crate) enum Traced<'a> {
    Constant(u32),
    Node(Tracer<'a>, Id),
}

use Traced::{Constant, Node};

#[derive(Clone, Copy)]
pub(crate) struct Tracer<'a>(pub(crate) &'a RefCell<Graph>);

impl<'a> Tracer<'a> {
    pub(crate) fn avx512(self) -> bool {
        self.0.borrow().avx512
    }

    /// A node as a value, which knows if it is a constant.
    pub(crate) fn value(self, id: Id) -> Traced<'a> {
        self.0.borrow().splat(id).map_or(Node(self, id), Constant)
    }

    pub(crate) fn leaf(self, work: Work) -> Traced<'a> {
        Node(self, self.0.borrow_mut().value(work, &[], Class::Vector))
    }

    /// A scalar in every lane.
    pub(crate) fn uniform(self, word: Id) -> Traced<'a> {
        let id = self.0.borrow_mut().uniform(word);
        self.value(id)
    }

    /// A constant, by the lane's place in its host vector.
    pub(crate) fn row(self, word: impl Fn(u32) -> u32) -> Traced<'a> {
        Node(self, self.0.borrow_mut().pattern(from_fn(|lane| word(lane as u32))))
    }

    fn node(self, opcode: Opcode, immediate: Option<u8>, inputs: &[Id], mask: bool) -> Id {
        let class = if mask { Class::Mask } else { Class::Vector };
        let graph = &mut *self.0.borrow_mut();
        let scalar = graph.on_scalars(opcode, immediate, inputs);
        scalar.unwrap_or_else(|| graph.value(Work::Compute(opcode, immediate), inputs, class))
    }

    /// The value in a vector register.
    pub(crate) fn vector(self, value: Traced<'a>) -> Id {
        match value {
            Constant(word) => self.0.borrow_mut().value(Work::Splat(word), &[], Class::Vector),
            Node(_, id) if value.is_mask() => self.node(EXPAND, None, &[id], false),
            Node(_, id) => id,
        }
    }

    /// A comparison's result, where the host keeps those.
    pub(crate) fn mask(self, value: Traced<'a>) -> Id {
        match value {
            Node(_, id) if value.is_mask() => id,
            _ if self.avx512() => self.node(SIGNS, None, &[self.vector(value)], true),
            _ => self.vector(value),
        }
    }

    pub(crate) fn with<const N: usize>(
        self,
        opcode: Opcode,
        immediate: Option<u8>,
        inputs: [Traced<'a>; N],
    ) -> Traced<'a> {
        let compares = [EQUAL, GREATER, FCOMPARE, DCOMPARE, COMPARE_UNSIGNED].contains(&opcode);
        let inputs = inputs.map(|input| self.vector(input));
        Node(self, self.node(opcode, immediate, &inputs, compares && self.avx512()))
    }

    /// Two vectors of f64, whose lanes are permuted. Values that `split` made are used as they were.
    pub(crate) fn join(self, words: Wide<Traced<'a>>) -> [Traced<'a>; 2] {
        let [low, high] = words.map(|word| self.vector(word));
        let graph = self.0.borrow();
        let whole = |high| {
            let parts = graph.made_by(low, SHUFFLE_TWO, Some(EVEN))?;
            (graph.made_by(high, SHUFFLE_TWO, Some(ODD))? == parts).then(|| [parts[0], parts[1]])
        };
        let signed = graph
            .made_by(high, XOR, None)
            .and_then(|inputs| Some((whole(inputs[0])?, graph.splat(inputs[1])?)));
        let parts = whole(high).map(|parts| (parts, 0)).or(signed);
        let last = if graph[low].varies || graph[high].varies { UNPACK_HIGH } else { UNPACK_LOW };
        drop(graph);
        match (parts, words) {
            (_, [Constant(low), Constant(high)]) => [self.row(|n| [low, high][n as usize % 2]); 2],
            (Some((parts, 0)), _) => parts.map(|part| Node(self, part)),
            (Some((parts, sign)), _) => parts.map(|it| Node(self, it) ^ self.row(|n| n % 2 * sign)),
            _ => [UNPACK_LOW, last].map(|opcode| self.with(opcode, None, words)),
        }
    }

    pub(crate) fn split(self, parts: [Traced<'a>; 2]) -> Wide<Traced<'a>> {
        [EVEN, ODD].map(|words| self.with(SHUFFLE_TWO, Some(words), parts))
    }

    /// Exchanges the four words in each 128 bits with the four vectors.
    pub(crate) fn transposed(self, [a, b, c, d]: [Traced<'a>; 4]) -> [Traced<'a>; 4] {
        let pairs = |words| [UNPACK_LOW, UNPACK_HIGH].map(|opcode| self.with(opcode, None, words));
        let (first, second) = (pairs([a, b]), pairs([c, d]));
        from_fn(|n| {
            self.with(SHUFFLE_TWO, Some([0x44, 0xee][n % 2]), [first[n / 2], second[n / 2]])
        })
    }
}

/// Selectors of `vshufps`.
const EVEN: u8 = 0x88;
const ODD: u8 = 0xdd;

/// The tracer of any of these values, or else all of them as constants.
fn tracer<'a, const N: usize>(values: [Traced<'a>; N]) -> Result<Tracer<'a>, [Portable; N]> {
    let mut words = [0; N];
    for (word, value) in words.iter_mut().zip(values) {
        match value {
            Constant(constant) => *word = constant,
            Node(tracer, _) => return Ok(tracer),
        }
    }
    Err(words.map(Portable::splat))
}

fn folded<'a>(lanes: Portable) -> Traced<'a> {
    Constant(lanes.first())
}

/// Gives the tracer, or returns what the method makes of constants.
macro_rules! unless_constant {
    ($method:ident($($value:ident),*) $(, $extra:expr)?) => {
        match tracer([$($value),*]) {
            Ok(tracer) => tracer,
            Err([$($value),*]) => return folded(Portable::$method($($value,)* $($extra)?)),
        }
    };
}

/// Methods that are one instruction, unless a pattern of operands makes even that needless.
macro_rules! methods {
    ($($name:ident($first:ident $(, $other:ident)*) => $opcode:ident $($immediate:ident)? $({ $($rules:tt)* })?;)*) => {$(
        fn $name(self $(, $other: Self)*) -> Self {
            let $first = self;
            let tracer = unless_constant!($name($first $(, $other)*));
            match ($first, $($other),*) {
                $($($rules)*)?
                _ => tracer.with($opcode, None$(.or(Some($immediate)))?, [$first $(, $other)*]),
            }
        }
    )*};
}

macro_rules! operators {
    ($($trait:ident $name:ident($a:ident, $b:ident) => $opcode:ident { $($rules:tt)* })*) => {$(
        impl $trait for Traced<'_> {
            type Output = Self;
            methods! { $name($a, $b) => $opcode { $($rules)* }; }
        }
    )*};
}

operators! {
    Add add(a, b) => ADD {
        (it, Constant(0)) | (Constant(0), it) => it,
        (Constant(_), _) => b + a,
    }
    Sub sub(a, b) => SUB {
        (_, Constant(0)) => a,
    }
    BitAnd bitand(a, b) => AND {
        (it, Constant(u32::MAX)) => it,
        (_, Constant(0)) => b,
        (Constant(_), _) => b & a,
        _ if a.is_mask() && b.is_mask() => a.combine(MASK_AND, b),
    }
    BitOr bitor(a, b) => OR {
        (it, Constant(0)) => it,
        (_, Constant(u32::MAX)) => b,
        (Constant(_), _) => b | a,
        _ if a.is_mask() && b.is_mask() => a.combine(MASK_OR, b),
        _ if let Some(word) = scaled_sign(a, b) => word,
    }
    BitXor bitxor(a, b) => XOR {
        (it, Constant(0)) => it,
        (Constant(_), _) => b ^ a,
        (_, Constant(word)) if let Some(it) = undone(a, word) => it,
        (Node(tracer, id), Constant(u32::MAX)) if a.is_mask() => invert(tracer, id),
        _ if a.is_mask() && b.is_mask() => a.combine(MASK_XOR, b),
    }
}

/// The high word of an index that is sign-extended and then scaled, as one shift.
fn scaled_sign<'a>(a: Traced<'a>, b: Traced<'a>) -> Option<Traced<'a>> {
    let (Node(tracer, a), Node(_, b)) = (a, b) else { return None };
    let graph = tracer.0.borrow();
    let ((signs, scale), (index, rest)) = (graph.shifted(a, SHL_BY)?, graph.shifted(b, SHR_BY)?);
    let matches =
        graph.shifted(signs, SAR_BY)? == (index, 31) && scale.checked_add(rest) == Some(32);
    drop(graph);
    matches.then(|| Node(tracer, index).sar(Constant(rest)))
}

/// What `value` was before an exclusive or with `word`.
fn undone(value: Traced<'_>, word: u32) -> Option<Traced<'_>> {
    let Node(tracer, id) = value else { return None };
    let graph = tracer.0.borrow();
    let inputs = graph.made_by(id, XOR, None)?;
    (graph.splat(inputs[1]) == Some(word)).then_some(Node(tracer, inputs[0]))
}

fn invert(tracer: Tracer<'_>, mask: Id) -> Traced<'_> {
    let node = tracer.0.borrow().nodes[mask].clone();
    let id = match node.work {
        Work::Compute(opcode @ (FCOMPARE | COMPARE_UNSIGNED), Some(predicate)) => {
            tracer.node(opcode, Some(predicate ^ INVERSE), &node.inputs, true)
        }
        _ => tracer.node(MASK_NOT, None, &[mask], true),
    };
    Node(tracer, id)
}

impl<'a> Traced<'a> {
    fn is_mask(self) -> bool {
        matches!(self, Node(tracer, id) if tracer.0.borrow()[id].class == Class::Mask)
    }

    fn combine(self, opcode: Opcode, other: Self) -> Self {
        let (Node(tracer, a), Node(_, b)) = (self, other) else { unreachable!("both are masks") };
        Node(tracer, tracer.node(opcode, None, &[a, b], true))
    }

    /// An instruction on f64, or `fold` if all operands are constant.
    fn doubles<const N: usize>(
        opcode: Opcode,
        immediate: Option<u8>,
        operands: [Wide<Self>; N],
        fold: &dyn Fn([Wide<Portable>; N]) -> Wide<Portable>,
    ) -> Wide<Self> {
        let found = operands.map(tracer);
        let Some(tracer) = found.iter().find_map(|it| it.ok()) else {
            return fold(found.map(|it| it.err().expect("constants"))).map(folded);
        };
        let operands = operands.map(|operand| tracer.join(operand));
        tracer.split([0, 1].map(|part| {
            match tracer.with(opcode, immediate, operands.map(|parts| parts[part])) {
                mask @ Node(_, id) if mask.is_mask() => {
                    Node(tracer, tracer.node(EXPAND_WIDE, None, &[id], false))
                }
                result => result,
            }
        }))
    }
}

/// The immediate of `vroundps`, which raises nothing.
fn direction(rounding: Rounding) -> Option<u8> {
    Some(8 | [0, 2, 1, 3][rounding as usize])
}

impl Lanes for Traced<'_> {
    fn splat(value: u32) -> Self {
        Constant(value)
    }

    fn select(self, yes: Self, no: Self) -> Self {
        let Node(tracer, _) = self else { return if let Constant(0) = self { no } else { yes } };
        let inputs = [tracer.mask(self), tracer.vector(no), tracer.vector(yes)];
        let opcode = if tracer.avx512() { BLEND } else { BLEND_BY_SIGN };
        Node(tracer, tracer.node(opcode, None, &inputs, false))
    }

    fn mul_wide(self, other: Self) -> Wide<Self> {
        let tracer = match tracer([self, other]) {
            Ok(tracer) => tracer,
            Err([a, b]) => return a.mul_wide(b).map(folded),
        };
        let odd = [self, other].map(|value| match value {
            Constant(_) => value,
            _ => tracer.with(SHUFFLE, Some(0xf5), [value]),
        });
        let products = [[self, other], odd].map(|factors| tracer.with(MUL_EVEN, None, factors));
        [self.mul(other), tracer.with(SHUFFLE, Some(0xd8), [tracer.split(products)[1]])]
    }

    methods! {
        mul(a, b) => MUL {
            (Constant(_), _) => b.mul(a),
            (_, Constant(0)) => b,
            (_, Constant(factor)) if factor.is_power_of_two() => a.shl(Constant(factor.ilog2())),
        };
        shl(a, b) => SHL {
            (_, Constant(0)) => a,
            (_, Constant(32..)) => Constant(0),
            (Node(tracer, _), Constant(amount)) => tracer.with(SHL_BY, Some(amount as u8), [a]),
        };
        shr(a, b) => SHR {
            (_, Constant(0)) => a,
            (_, Constant(32..)) => Constant(0),
            (Node(tracer, _), Constant(amount)) => tracer.with(SHR_BY, Some(amount as u8), [a]),
        };
        sar(a, b) => SAR {
            (_, Constant(0)) => a,
            (Node(tracer, _), Constant(amount)) => tracer.with(SAR_BY, Some(amount.min(31) as u8), [a]),
        };
        dot_shorts(a, b) => DOT_SHORTS;
        min_signed(a, b) => MIN_SIGNED;
        max_signed(a, b) => MAX_SIGNED;
        min_unsigned(a, b) => MIN_UNSIGNED;
        max_unsigned(a, b) => MAX_UNSIGNED;
        gt_signed(a, b) => GREATER;
        eq(a, b) => EQUAL {
            (Node(tracer, _), _) if tracer.avx512() => tracer.with(COMPARE_UNSIGNED, Some(EQ), [a, b]),
            (Constant(_), _) => b.eq(a),
        };
        fadd(a, b) => FADD;
        fsub(a, b) => FSUB;
        fmul(a, b) => FMUL;
        fdiv(a, b) => FDIV;
        fsqrt(a) => FSQRT;
        fma(a, b, c) => FMA;
        feq(a, b) => FCOMPARE EQ;
        flt(a, b) => FCOMPARE LT;
        fle(a, b) => FCOMPARE LE;
        funordered(a, b) => FCOMPARE UNORDERED;
        signed_to_f32(a) => FROM_SIGNED;
        f32_to_signed(a) => TO_SIGNED;
    }

    fn odd_bytes(self) -> Self {
        let value = self;
        unless_constant!(odd_bytes(value)).with(SAR_SHORTS_BY, Some(8), [value])
    }

    fn flushed(self) -> Self {
        if matches!(self, Node(tracer, id) if tracer.0.borrow().flushed.contains(&id)) {
            return self;
        }
        let result = without_denormals(self);
        if let Node(tracer, id) = result {
            tracer.0.borrow_mut().flushed.insert(id);
        }
        result
    }

    fn le_unsigned(self, other: Self) -> Self {
        match tracer([self, other]) {
            Ok(tracer) if tracer.avx512() => tracer.with(COMPARE_UNSIGNED, Some(LE), [self, other]),
            _ => self.min_unsigned(other).eq(self),
        }
    }

    fn fround(self, rounding: Rounding) -> Self {
        let value = self;
        unless_constant!(fround(value), rounding).with(FROUND, direction(rounding), [value])
    }

    fn widen_f16(self) -> Self {
        let value = self;
        let tracer = unless_constant!(widen_f16(value));
        let pairs = tracer.row(|n| 0x0504_0100 + n % 2 * 0x0808_0808);
        let pairs = tracer.with(SHUFFLE_BYTES, None, [value, pairs]);
        let packed = tracer.with(PERMUTE, None, [tracer.row(|n| n / 2 * 4 + n % 2), pairs]);
        tracer.with(WIDEN_F16, None, [packed])
    }

    fn narrow_f16(self) -> Self {
        let value = self;
        let tracer = unless_constant!(narrow_f16(value));
        tracer.with(WIDEN_SHORTS, None, [tracer.with(NARROW_F16, Some(0), [value])])
    }

    fn widen_f32(self) -> Wide<Self> {
        let tracer = match tracer([self]) {
            Ok(tracer) => tracer,
            Err([value]) => return value.widen_f32().map(folded),
        };
        tracer.split([0, 2].map(|first| {
            let lanes = tracer.row(|n| n / 2 * 4 + n % 2 + first);
            tracer.with(WIDEN_F32, None, [tracer.with(PERMUTE, None, [lanes, self])])
        }))
    }

    fn narrow_f64(value: Wide<Self>) -> Self {
        let tracer = match tracer(value) {
            Ok(tracer) => tracer,
            Err(value) => return folded(Portable::narrow_f64(value)),
        };
        tracer.split(tracer.join(value).map(|part| {
            let packed = tracer.with(NARROW_F64, None, [part]);
            tracer.with(PERMUTE, None, [tracer.row(|n| n / 2), packed])
        }))[0]
    }

    fn dadd(a: Wide<Self>, b: Wide<Self>) -> Wide<Self> {
        Self::doubles(DADD, None, [a, b], &|[a, b]| Portable::dadd(a, b))
    }

    fn dmul(a: Wide<Self>, b: Wide<Self>) -> Wide<Self> {
        Self::doubles(DMUL, None, [a, b], &|[a, b]| Portable::dmul(a, b))
    }

    fn ddiv(a: Wide<Self>, b: Wide<Self>) -> Wide<Self> {
        Self::doubles(DDIV, None, [a, b], &|[a, b]| Portable::ddiv(a, b))
    }

    fn dsqrt(a: Wide<Self>) -> Wide<Self> {
        Self::doubles(DSQRT, None, [a], &|[a]| Portable::dsqrt(a))
    }

    fn dfma(a: Wide<Self>, b: Wide<Self>, c: Wide<Self>) -> Wide<Self> {
        Self::doubles(DFMA, None, [a, b, c], &|[a, b, c]| Portable::dfma(a, b, c))
    }

    fn dround(a: Wide<Self>, rounding: Rounding) -> Wide<Self> {
        Self::doubles(DROUND, direction(rounding), [a], &|[a]| Portable::dround(a, rounding))
    }

    fn deq(a: Wide<Self>, b: Wide<Self>) -> Self {
        Self::doubles(DCOMPARE, Some(EQ), [a, b], &|[a, b]| [Portable::deq(a, b); 2])[0]
    }

    fn dlt(a: Wide<Self>, b: Wide<Self>) -> Self {
        Self::doubles(DCOMPARE, Some(LT), [a, b], &|[a, b]| [Portable::dlt(a, b); 2])[0]
    }

    fn dle(a: Wide<Self>, b: Wide<Self>) -> Self {
        Self::doubles(DCOMPARE, Some(LE), [a, b], &|[a, b]| [Portable::dle(a, b); 2])[0]
    }
}
