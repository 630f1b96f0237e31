//! Scratch, 32 lanes at a time. Lanes nearly always use one address, which is then a row.

use super::lane::lane_by_lane;
use super::sample::sample;
use crate::op::access::{Addressing, Direction};
use crate::op::context::Context;
use crate::op::{Flow, Handlers, Kind, NEXT, Op, Step};
use crate::state::wave::{Wave, lanes_of};
use crate::value::lanes::{Host, Row};
use crate::{PRIVATE_APERTURE, Space};

/// A load or store that may be to scratch. If a flat or buffer access is not, the next operation
/// does it; if it is, that operation is skipped.
pub(crate) const PRIVATE: Handlers = Handlers::tuned::<Private>().of(Kind::Private);

const APERTURE: u32 = (PRIVATE_APERTURE >> 32) as u32;

struct Private;

impl Step for Private {
    #[inline(always)]
    fn run<L: Host>(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
        let exec = wave.exec();
        if exec == 0 && op.access.addressing != Addressing::Scratch {
            return NEXT;
        }
        let space = op.space(wave, exec.trailing_zeros() as usize);
        op.profile.note_space(space);
        if space != Space::Private {
            return NEXT;
        } else if context.samples != 0 {
            sample(op, wave, L::GROUP);
        }
        let base = op.local_base(wave);
        for half in wave.each_half() {
            let exec = wave.exec_of(half);
            if exec != 0 && !access::<L>(op, wave, context, half, base) {
                op.profile.note_unusual();
                lane_by_lane(op, wave, context, u64::from(exec) << (32 * half))?;
            }
        }
        if op.access.addressing == Addressing::Scratch { NEXT } else { Flow::Break(op.after(2)) }
    }
}

/// Returns whether it could.
#[inline(always)]
fn access<L: Host>(
    op: &Op,
    wave: &mut Wave,
    context: &mut Context,
    half: usize,
    base: u32,
) -> bool {
    let (exec, size) = (wave.exec_of(half), u32::from(op.access.size));
    let [addresses, apertures] = wave.read_wide::<L>(&op.src[0], half);
    let addresses = addresses + L::splat(base);
    let Some(last) = context.memory.scratch().last(size, false) else {
        return false;
    };
    let mut valid =
        addresses.le_unsigned(L::splat(last)) & addresses.masked(size.min(4) - 1).eq(L::splat(0));
    if op.access.addressing == Addressing::Flat {
        valid = valid & apertures.eq(L::splat(APERTURE));
    }
    if valid.bits() & exec != exec {
        return false;
    }
    let first =
        wave.lane32(&op.src[0], 32 * half + exec.trailing_zeros() as usize).wrapping_add(base);
    let uniform = addresses.eq(L::splat(first)).bits() & exec == exec;
    let offsets =
        valid & (addresses.masked(!3).shl(L::splat(5)) + L::load(&const { Row::ramp(4, 32) }));
    let shift = addresses.masked(3).shl(L::splat(3));
    for word in 0..op.access.words().min(4) {
        let host = context.memory.scratch_of(half).wrapping_add(128 * word);
        // SAFETY: every active lane's word lies in the scratch, whose rows are aligned and are this
        // wave's alone. A lane whose address is invalid has the offset zero.
        unsafe {
            let row = host.add(first as usize / 4 * 128).cast::<Row>();
            let old = if uniform { L::load(&*row) } else { offsets.gather(host) };
            if op.access.direction == Direction::Load {
                let value = if size < 4 { op.access.extend(old.shr(shift)) } else { old };
                value.store(&mut wave.rows_mut(op.dst, half)[word], exec);
                continue;
            }
            let mut value = L::load(&wave.rows(op.src[2].reg, half)[word]);
            if size < 4 {
                value = old ^ (old ^ value.shl(shift)) & L::splat(!(!0 << (8 * size))).shl(shift);
            }
            if uniform {
                value.store(&mut *row, exec);
            } else {
                (context.results[0], context.results[1]) = (offsets.row(), value.row());
                let [offsets, values, _] = &context.results;
                for lane in lanes_of(exec.into()).map(|lane| lane % 32) {
                    host.add(offsets.0[lane] as usize).cast::<u32>().write(values.0[lane]);
                }
            }
        }
    }
    true
}
