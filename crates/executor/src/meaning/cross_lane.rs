//! Moves between lanes, and between registers chosen at run time.

use std::array::from_fn;
use std::ptr;

use amdgcn::decode::{Dpp, Generation};

use crate::FaultKind;
use crate::op::context::Context;
use crate::op::{Flow, Handlers, Kind, NEXT, Op, Payload, Step, Transposition, step};
use crate::state::wave::{Reg, Source, Wave, lanes_of};
use crate::value::lanes::{Host, Lanes, Row};

/// Each lane reads `src[0]` from the lane that the operation's table names, or else the lane
/// `(src[1] + offset) / 4 & src[3]`, within the lanes that those bits reach. The mask is of the active
/// lanes in `src[2]` that read something.
pub(crate) const SHUFFLE: Handlers = Handlers::tuned::<Shuffle>().of(Kind::Shuffle);

struct Shuffle;

/// The lanes of a register that `index` names. Most shuffles keep each group of lanes within one row
/// of sixteen, which spares narrow hosts most of the work.
#[inline(always)]
fn permute<L: Host>(wave: &Wave, source: &Source, index: L, halves: usize) -> L {
    let strays = (index ^ index.leaders()).masked(48);
    if L::GROUP == 8 && source.reg.is_vector() && strays.eq(L::splat(0)).bits() == !0 {
        let far = index.shl(L::splat(26)).sar(L::splat(31));
        let rows = index.masked(16).shl(L::splat(2))
            + far.masked((halves as u32 - 1) * Wave::HALF_BYTES as u32);
        let host = ptr::from_ref(wave).cast::<u8>().wrapping_add(Wave::row_offset(source.reg));
        // SAFETY: each row of sixteen lies in the register.
        let [low, high] =
            unsafe { [rows.pick(host, index.masked(7)), rows.pick(host.add(32), index.masked(7))] };
        return index.shl(L::splat(28)).sar(L::splat(31)).select(high, low);
    }
    let [low, high] = [wave.read::<L>(source, 0), wave.read(source, halves - 1)];
    match halves {
        1 => low.permute(index),
        _ => index
            .shl(L::splat(26))
            .sar(L::splat(31))
            .select(high.permute(index), low.permute(index)),
    }
}

/// The lane that each `lane` reads by its byte address, as far as the bits of `reach` let it.
#[inline(always)]
pub(crate) fn addressed_lane<L: Lanes>(address: L, reach: L, lane: L) -> L {
    address.shr(L::splat(2)) & reach | lane & (reach.not().masked(32))
}

/// Whether the lanes that `index` names are active, given the two words of EXEC.
#[inline(always)]
pub(crate) fn is_readable<L: Lanes>(index: L, [low, high]: [L; 2]) -> L {
    (low.shr(index) | high.shr(index - L::splat(32))).shl(L::splat(31)).sar(L::splat(31))
}

/// Whether the active lanes of each `group` read only from the groups that its first and last do.
#[cold]
pub(crate) fn reads_two_vectors(indices: &[u32], group: usize, exec: u64) -> bool {
    let source = |lane: usize| indices[lane] as usize % 64 / group;
    let mut lanes = lanes_of(exec).take_while(|&lane| lane < indices.len());
    lanes.all(|lane| [lane & !(group - 1), lane | (group - 1)].map(source).contains(&source(lane)))
}

impl Step for Shuffle {
    #[inline(always)]
    fn run<L: Host>(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
        let (exec, halves) = (wave.exec(), wave.halves);
        let (table, offset, fetch) = match op.payload {
            Payload::Table(ref table, fetch) => (Some(table), 0, fetch),
            Payload::Offset(offset, fetch) => (None, offset.into(), fetch),
            _ => return NEXT,
        };
        let all_readable = fetch.inactive || exec.count_ones() as usize == wave.size();
        let mut mask = 0;
        for half in wave.each_half() {
            let index = match table {
                Some(table) => L::load(&table[half]),
                None => addressed_lane(
                    wave.read::<L>(&op.src[1], half) + L::splat(offset),
                    L::splat(wave.scalar32(&op.src[3])),
                    L::splat(32 * half as u32),
                ),
            };
            if context.samples != 0 {
                context.results[2] = index.row();
                if !reads_two_vectors(&context.results[2].0, L::GROUP, exec >> (32 * half)) {
                    op.profile.note_unusual();
                }
            }
            let mut found = index.lt_unsigned(L::splat(wave.size() as u32));
            if !all_readable {
                found = found
                    & is_readable(index, [L::splat(exec as u32), L::splat((exec >> 32) as u32)]);
            }
            context.results[half] = (permute(wave, &op.src[0], index, halves) & found).row();
            mask |= u64::from(if fetch.bound_control { !0 } else { found.bits() }) << (32 * half);
        }
        for half in wave.each_half() {
            let active = wave.exec_of(half);
            L::load(&context.results[half]).store(&mut wave.rows_mut(op.dst, half)[0], active);
        }
        wave.set_mask(op.mask, mask & exec & wave.scalar64(&op.src[2]));
        NEXT
    }
}

/// A table from a function that names each lane's source. A lane with none stays in its row.
pub(crate) fn table(source: impl Fn(u32) -> Option<u32>) -> Box<[Row; 2]> {
    let entry = |lane| source(lane).unwrap_or(64 + lane);
    Box::new(from_fn(|half| Row(from_fn(|lane| entry((32 * half + lane) as u32)))))
}

/// The table of a DPP control, if the generation has it.
pub(crate) fn dpp_table(control: u32, generation: Generation) -> Option<Box<[Row; 2]>> {
    let (amount, rdna) = (control & 15, generation >= Generation::Gfx10);
    let in_row = |place: &dyn Fn(u32) -> u32| {
        table(|lane| Some(place(lane % 16)).filter(|&it| it < 16).map(|it| lane & !15 | it))
    };
    Some(match control {
        0..=0xff => table(|lane| Some(lane & !3 | control >> (lane % 4 * 2) & 3)),
        0x101..=0x10f => in_row(&|place| place + amount),
        0x111..=0x11f => in_row(&|place| place.wrapping_sub(amount)),
        0x121..0x130 => in_row(&|place| place.wrapping_sub(amount) % 16),
        0x130 if !rdna => table(|lane| Some(lane + 1)),
        0x134 if !rdna => table(|lane| Some((lane + 1) % 64)),
        0x138 if !rdna => table(|lane| lane.checked_sub(1)),
        0x13c if !rdna => table(|lane| Some((lane + 63) % 64)),
        0x140 => in_row(&|place| place ^ 15),
        0x141 => in_row(&|place| place ^ 7),
        0x142 if !rdna => table(|lane| (lane & !15).checked_sub(1)),
        0x143 if !rdna => table(|lane| (lane >= 32).then_some(31)),
        0x150..0x160 => in_row(&|_| amount),
        0x160..0x170 if rdna => in_row(&|place| place ^ amount),
        _ => return None,
    })
}

/// The lanes that DPP's row and bank masks let through.
pub(crate) fn dpp_lanes(dpp: Dpp) -> u64 {
    (0..64)
        .map(|lane| {
            u64::from(dpp.row_mask >> (lane / 16) & dpp.bank_mask >> (lane / 4 % 4) & 1) << lane
        })
        .sum()
}

/// The table of `ds_swizzle_b32`.
pub(crate) fn swizzle_table(pattern: u32) -> Box<[Row; 2]> {
    let field = |index: u32| pattern >> (5 * index) & 31;
    table(|lane| {
        let (place, mask) = (lane % 32, field(0));
        let source = match pattern {
            0xe000.. => place.reverse_bits() >> 27 >> mask.count_ones() | place & mask,
            0xc000.. if pattern & 0x400 != 0 => place & mask | place.wrapping_sub(field(1)) & !mask,
            0xc000.. => place & mask | (place + field(1)) & !mask,
            0x8000.. => place & !3 | pattern >> (place % 4 * 2) & 3,
            _ => (place & mask | field(1)) ^ field(2),
        };
        Some(lane & 32 | (source % 32))
    })
}

/// The byte addresses for `v_permlane16_b32`, from its selectors. `src[2]` is 16 to cross rows.
pub(crate) const ROW_SELECTORS: Handlers = step!(|op, wave| {
    let selectors =
        u64::from(wave.scalar32(&op.src[1])) << 32 | u64::from(wave.scalar32(&op.src[0]));
    let crossing = wave.scalar32(&op.src[2]);
    for lane in 0..wave.size() {
        let source = (lane as u32 & !15 ^ crossing) | (selectors >> (lane % 16 * 4)) as u32 & 15;
        wave.set_lane(op.dst, lane, 4 * source);
    }
});

/// Each lane sends `src[0]` to the lane that `SHUFFLE` would read at the offset `src[2]`. `dst` is
/// neither source.
pub(crate) const SEND: Handlers = step!(|op, wave| {
    let (offset, reach) = (wave.scalar32(&op.src[2]), wave.scalar32(&op.src[3]) as usize);
    (0..wave.size()).for_each(|lane| wave.set_lane(op.dst, lane, 0));
    for lane in lanes_of(wave.exec()) {
        let target = (wave.lane32(&op.src[1], lane).wrapping_add(offset) / 4) as usize;
        wave.set_lane(op.dst, target & reach | lane & !reach, wave.lane32(&op.src[0], lane));
    }
});

/// Gives each lane a column of its group's matrix in `src[0]`, which `dst` does not overlap.
pub(crate) const TRANSPOSE: Handlers = step!(|op, wave| transpose(op, wave));

#[inline(never)]
fn transpose(op: &Op, wave: &mut Wave) {
    let Payload::Transposition(Transposition { bits, each, group, words }) = op.payload else {
        return;
    };
    let [bits, each, group, words] = [bits, each, group, words].map(usize::from);
    let rows: [u128; 64] = from_fn(|lane| {
        (0..4).map(|word| u128::from(wave.lane_word(&op.src[0], word, lane)) << (32 * word)).sum()
    });
    let (count, across) = (32 * words / bits, group / each);
    for lane in lanes_of(wave.exec()) {
        let (own, first) = if count < each { (lane % 32, lane / 32 * count) } else { (lane, 0) };
        let (source, shift) = (own - own % group + own % group / each, own % each * bits);
        let element =
            |index| rows[(source + across * (first + index)) % 64] >> shift & !(!0 << bits);
        let column: u128 = (0..count).map(|index| element(index) << (index * bits)).sum();
        for word in 0..words {
            wave.set_lane(op.dst.plus(word), lane, (column >> (32 * word)) as u32);
        }
    }
}

pub(crate) const READ_LANE: Handlers = step!(|op, wave| {
    let lane = wave.scalar32(&op.src[1]) as usize & (wave.size() - 1);
    wave.set32(op.dst, wave.lane32(&op.src[0], lane));
})
.of(Kind::ReadLane);

pub(crate) const READ_FIRST_LANE: Handlers = step!(|op, wave| wave
    .set32(op.dst, wave.lane32(&op.src[0], wave.exec().trailing_zeros() as usize % 64)))
.of(Kind::ReadFirstLane);

pub(crate) const WRITE_LANE: Handlers = step!(|op, wave| {
    let lane = wave.scalar32(&op.src[1]) as usize & (wave.size() - 1);
    wave.set_lane(op.dst, lane, wave.scalar32(&op.src[0]));
})
.of(Kind::WriteLane);

/// Moves `src[3]` registers from `src[0] + src[1]` to `dst + src[2]`. As in the hardware, a source
/// out of range reads the first register, and a destination out of range is not written.
pub(crate) const MOVE_INDEXED: Handlers = step!(|op, wave, context| {
    let (source, words) = (op.src[0], wave.scalar32(&op.src[3]));
    let first = if source.reg.is_vector() { Reg::vgpr(0) } else { Reg::sgpr(0) };
    let source = match wave.scalar32(&op.src[1]) {
        0 => source,
        _ if source.as_constant().is_some() => {
            return context.fault(op, None, FaultKind::UnknownInstruction);
        }
        offset => wave.indexed(source.reg, offset, words).unwrap_or(first).into(),
    };
    match wave.scalar32(&op.src[2]) {
        0 => Some(op.dst),
        offset => wave.indexed(op.dst, offset, words),
    }
    .inspect(|&dst| match (dst.is_vector(), words) {
        (false, 1) => wave.set32(dst, wave.scalar32(&source)),
        (false, _) => wave.set64(dst, wave.scalar64(&source)),
        (true, _) => lanes_of(wave.exec()).for_each(|lane| {
            (0..words as usize).for_each(|word| {
                wave.set_lane(dst.plus(word), lane, wave.lane_word(&source, word, lane))
            });
        }),
    });
    NEXT
});
