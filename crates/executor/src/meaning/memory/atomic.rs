//! Read-modify-write operations. On global memory they are the host's atomics.

use std::cmp::Ordering::Equal;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicU32, AtomicU64};

use crate::op::Op;
use crate::op::access::{Flush, Update};
use crate::state::wave::{Reg, Wave, join, lanes_of};
use crate::value::float::{BF16, F16, Format, Rounding, widen_bf16, widen_f16};
use crate::value::lanes::Row;

/// An update from an expression for the new value. A second operand follows the first in registers.
/// Those marked `as Rare` share one loop over the lanes.
macro_rules! update {
    ($t:ident, $each:ident $(as $rare:ident)?, |$old:pat_param, $a:pat_param, $b:pat_param| $body:expr) => {
        update!($t, $each $(as $rare)?, |$old, $a, $b, _| $body)
    };
    ($t:ident, $each:ident $(as $rare:ident)?, |$old:pat_param, $a:pat_param, $b:pat_param, $flush:pat_param| $body:expr) => {{
        #[inline(always)]
        fn apply($old: $t, $a: $t, $b: $t, $flush: Flush) -> $t {
            $body
        }
        unsafe fn update(op: &Op, wave: &mut Wave, host: *mut u8, offsets: &Row, lanes: u64, shared: bool) {
            // SAFETY: the caller's promise.
            unsafe { $each(op, wave, host, offsets, lanes, shared, apply $(as $rare<$t>)?) }
        }
        update as Update
    }};
}

type Rare<T> = fn(T, T, T, Flush) -> T;

/// Defines the [`Update`] of one size, for any way to `apply` it.
macro_rules! each_lane {
    ($name:ident, $t:ty, $atomic:ident) => {
        unsafe fn $name(
            op: &Op,
            wave: &mut Wave,
            host: *mut u8,
            offsets: &Row,
            lanes: u64,
            shared: bool,
            apply: impl Fn($t, $t, $t, Flush) -> $t,
        ) {
            const WORDS: usize = size_of::<$t>() / 4;
            let half = usize::from(lanes as u32 == 0);
            let (lanes, rows) = ((lanes >> (32 * half)) as u32, wave.rows(op.src[2].reg, half));
            let updated = |old: $t, lane: usize| {
                let operand = |row: usize| join([rows[row].0[lane], rows[row + 1].0[lane]]) as $t;
                apply(old, operand(0), operand(WORDS), op.access.flush)
            };
            // SAFETY: the caller's promise.
            let place = |lane: usize| unsafe {
                $atomic::from_ptr(host.add(offsets.0[lane] as usize).cast())
            };
            if !shared && lanes == !0 && op.dst == Reg::SINK {
                for lane in 0..32 {
                    place(lane).store(updated(place(lane).load(Relaxed), lane), Relaxed);
                }
                return;
            }
            let mut found = [0; 32];
            let mut step = |old: $t, lane: usize| {
                found[lane] = old;
                updated(old, lane)
            };
            let each = || lanes_of(lanes.into()).map(|lane| lane % 32);
            let first = lanes.trailing_zeros() as usize % 32;
            if !shared {
                each().for_each(|lane| {
                    place(lane).store(step(place(lane).load(Relaxed), lane), Relaxed)
                });
            } else if each().all(|lane| offsets.0[lane] == offsets.0[first]) {
                place(first).update(SeqCst, SeqCst, |old| each().fold(old, &mut step));
            } else {
                each()
                    .for_each(|lane| _ = place(lane).update(SeqCst, SeqCst, |old| step(old, lane)));
            }
            if op.dst != Reg::SINK {
                for (word, row) in wave.rows_mut(op.dst, half)[..WORDS].iter_mut().enumerate() {
                    each().for_each(|lane| row.0[lane] = (found[lane] >> (32 * word)) as u32);
                }
            }
        }
    };
}

each_lane!(words, u32, AtomicU32);
each_lane!(pairs, u64, AtomicU64);

/// The bits of a float, with only the sign left of a denormal if it `flushes`.
macro_rules! flushed {
    ($f:ident, $bits:expr, $flushes:expr) => {
        match $bits {
            bits if $flushes && $f::from_bits(bits).is_subnormal() => bits & !(!0 >> 1),
            bits => bits,
        }
    };
}

/// A NaN loses, unless it signals and that `$counts`: then it wins, made quiet. Flushing affects only
/// the comparison.
macro_rules! extreme {
    ($f:ident, $old:ident, $new:ident, $flush:ident, $beats:tt, $counts:literal) => {{
        let [x, y] = [$old, $new].map(|it| $f::from_bits(flushed!($f, it, $flush.inputs)));
        let quiet = 1 << ($f::MANTISSA_DIGITS - 2);
        match () {
            _ if $counts && x.is_nan() && $old & quiet == 0 => $old | quiet,
            _ if y.is_nan() && (x.is_nan() || $counts && $new & quiet == 0) => $new | quiet,
            _ if x.is_nan() || !y.is_nan() && y.total_cmp(&x) $beats Equal => $new,
            _ => $old,
        }
    }};
}

macro_rules! sized {
    ($name:expr, $t:ident, $each:ident, $f:ident) => {
        match $name {
            "swap" => update!($t, $each, |_, a, _| a),
            "cmpswap" => update!($t, $each, |old, a, b| if old == b { a } else { old }),
            "add" => update!($t, $each, |old, a, _| old.wrapping_add(a)),
            "sub" => update!($t, $each as Rare, |old, a, _| old.wrapping_sub(a)),
            "rsub" => update!($t, $each as Rare, |old, a, _| a.wrapping_sub(old)),
            "csub" => update!($t, $each as Rare, |old, a, _| old.saturating_sub(a)),
            "wrap" => {
                update!($t, $each as Rare, |old, a, b| old.checked_sub(a).unwrap_or(old.wrapping_add(b)))
            }
            "inc" => update!($t, $each, |old, a, _| if old >= a { 0 } else { old + 1 }),
            "dec" => update!($t, $each as Rare, |old, a, _| old.wrapping_sub(1).min(a)),
            "and" => update!($t, $each, |old, a, _| old & a),
            "or" => update!($t, $each, |old, a, _| old | a),
            "xor" => update!($t, $each as Rare, |old, a, _| old ^ a),
            "mskor" => update!($t, $each as Rare, |old, a, b| old & !a | b),
            "umin" => update!($t, $each, |old, a, _| old.min(a)),
            "umax" => update!($t, $each, |old, a, _| old.max(a)),
            "smin" => {
                update!($t, $each, |old, a, _| old.cast_signed().min(a.cast_signed()) as $t)
            }
            "smax" => {
                update!($t, $each, |old, a, _| old.cast_signed().max(a.cast_signed()) as $t)
            }
            "fadd" => {
                update!($t, $each, |old, a, _| ($f::from_bits(old) + $f::from_bits(a)).to_bits())
            }
            "flushing_fadd" => update!($t, $each, |old, a, _, flush| {
                let [x, y] = [old, a].map(|it| $f::from_bits(flushed!($f, it, flush.inputs)));
                flushed!($f, (x + y).to_bits(), flush.outputs)
            }),
            "fmin" => update!($t, $each, |old, a, _, flush| extreme!($f, old, a, flush, <, true)),
            "fmax" => update!($t, $each, |old, a, _, flush| extreme!($f, old, a, flush, >, true)),
            "fmin_num" => update!($t, $each, |old, a, _, flush| extreme!($f, old, a, flush, <, false)),
            "fmax_num" => update!($t, $each, |old, a, _, flush| extreme!($f, old, a, flush, >, false)),
            "fcmpswap" => update!($t, $each as Rare, |old, a, b, flush| {
                let [old, a, b] = [old, a, b].map(|it| flushed!($f, it, flush.inputs));
                if $f::from_bits(old) == $f::from_bits(b) { a } else { old }
            }),
            _ => return None,
        }
    };
}

fn add_pairs(a: u32, b: u32, format: Format, widen: fn(u32) -> f32) -> u32 {
    let sum = |shift: u32| {
        format.narrow((widen(a >> shift) + widen(b >> shift)).into(), Rounding::Nearest)
    };
    (sum(0) | sum(16) << 16) as u32
}

/// The update with this name, on 4 or 8 bytes. `cmpswap` takes the new value first.
pub(crate) fn update(name: &str, size: u8) -> Option<Update> {
    Some(match (name, size) {
        ("pk_add_f16", 4) => {
            update!(u32, words as Rare, |old, a, _| add_pairs(old, a, F16, widen_f16))
        }
        ("pk_add_bf16", 4) => {
            update!(u32, words as Rare, |old, a, _| add_pairs(old, a, BF16, widen_bf16))
        }
        ("cond_sub", 4) => {
            update!(u32, words as Rare, |old, a, _| old.checked_sub(a).unwrap_or(old))
        }
        // Each word is stored, without its top bit, if it has that bit.
        ("condxchg32", 8) => update!(u64, pairs as Rare, |old, a, _| {
            let stored = (a >> 31 & 0x1_0000_0001) * 0xffff_ffff;
            old & !stored | a & stored & 0x7fff_ffff_7fff_ffff
        }),
        // The low word counts turns in twelve bits, and only the lane whose turn it is adds.
        ("ordered_add", 8) => {
            update!(u64, pairs as Rare, |old, a, _| match old as u32 == a as u32 {
                true => (old >> 32).wrapping_add(a >> 32) << 32 | old.wrapping_add(1) & 0xfff,
                false => old,
            })
        }
        (_, 4) => sized!(name, u32, words, f32),
        _ => sized!(name, u64, pairs, f64),
    })
}
