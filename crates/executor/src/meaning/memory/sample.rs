//! Notes how the lanes of an access lie, for the compiler.

use super::lane::lane_by_lane;
use crate::Space;
use crate::op::access::{Addressing, Direction};
use crate::op::context::Context;
use crate::op::profile::Seen;
use crate::op::{Handlers, Kind, Op, step};
use crate::state::resource::Resource;
use crate::state::wave::{Wave, lanes_of};

/// A load or a store through a descriptor, with no index. Only compiled code is quick at it.
pub(crate) const BUFFER: Handlers = step!(|op, wave, context| {
    if context.samples != 0 {
        sample_buffer(op, wave, context);
    }
    lane_by_lane(op, wave, context, wave.exec())
})
.of(Kind::Access);

/// `group` lanes make a host vector.
#[cold]
#[inline(never)]
pub(super) fn sample(op: &Op, wave: &Wave, group: usize) {
    let (exec, profile) = (wave.exec(), &op.profile);
    let is_whole = exec.count_ones() as usize == wave.size();
    if exec == 0 || profile.has(if is_whole { Seen::Scattered } else { Seen::UnevenInPart }) {
        return;
    }
    let mut addresses = [wave.lane32(&op.src[0], 0); 64];
    for half in wave.each_half().filter(|_| op.src[0].reg.is_vector()) {
        addresses[32 * half..][..32].copy_from_slice(&wave.rows(op.src[0].reg, half)[0].0);
    }
    let distance = |from: usize, to: usize| addresses[to].wrapping_sub(addresses[from]);
    let first = exec.trailing_zeros() as usize;
    let Some(second) = lanes_of(exec).nth(1) else { return };
    profile.note_stride((distance(first, second) as i32 / (second - first) as i32) as u32);
    let stride = profile.stride().unwrap_or(0) as u32;
    let follows = |from, to| distance(from, to) == stride.wrapping_mul((to - from) as u32);
    if lanes_of(exec).all(|lane| follows(first, lane)) {
        return;
    }
    profile.note(if is_whole { Seen::Uneven } else { Seen::UnevenInPart });
    if is_whole && !lanes_of(exec).all(|lane| follows(lane & !(group - 1), lane)) {
        profile.note(Seen::Scattered);
    }
}

/// It also moves the window, which `lane_by_lane` has no use for.
#[cold]
#[inline(never)]
fn sample_buffer(op: &Op, wave: &Wave, context: &mut Context) {
    op.profile.note_lanes(wave);
    sample(op, wave, context.image.host_lanes());
    let Addressing::Buffer(first, generation) = op.access.addressing else { return };
    let Some((base, records)) = Resource::at(wave, first).as_raw(generation) else {
        return op.profile.note_unusual();
    };
    let (site, size) = (op.access.site, op.access.size.into());
    let (scalar, write) =
        (u64::from(wave.scalar32(&op.src[1])), op.access.direction != Direction::Load);
    let mut is_aimed = false;
    for lane in lanes_of(wave.exec()) {
        let own = wave.lane32(&op.src[0], lane).wrapping_add_signed(op.access.offset);
        let offset = scalar + u64::from(own);
        if offset >= records {
            op.profile.note(Seen::Clipped);
            continue;
        } else if !std::mem::replace(&mut is_aimed, true) {
            context.memory.aim(site, base + offset);
        }
        let window = context.memory.window(site);
        if offset + u64::from(size) > records || window.find(base + offset, size, write).is_none() {
            return op.profile.note_unusual();
        }
    }
    if !is_aimed {
        context.memory.aim(site, base);
    }
}

/// Where a flat or buffer access has gone so far, if always to the same kind of memory. A buffer
/// access that has not run is taken for one to scratch, as nearly all are.
pub(crate) fn usual_space(op: &Op) -> Option<Space> {
    let mut spaces = op.profile.spaces();
    match (spaces.next(), spaces.next()) {
        (None, _) if op.access.addressing != Addressing::Flat => Some(Space::Private),
        (space, None) => space,
        _ => None,
    }
}
