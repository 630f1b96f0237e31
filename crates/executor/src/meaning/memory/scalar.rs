//! The scalar unit's accesses.

use crate::Space;
use crate::op::access::Direction;
use crate::op::context::Context;
use crate::op::{Flow, Handlers, Kind, NEXT, Op, Step, step};
use crate::state::wave::Wave;
use crate::value::lanes::Host;

struct Load<const WORDS: usize>;

impl<const WORDS: usize> Step for Load<WORDS> {
    #[inline(always)]
    fn run<L: Host>(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
        let window = context.memory.window(op.access.site);
        let Some(host) = window.find(op.scalar_address(wave), 4 * WORDS as u32, false) else {
            return word_by_word(op, wave, context);
        };
        // SAFETY: the window holds these bytes.
        *wave.sgprs_mut(op.dst) = unsafe { host.cast::<[u32; WORDS]>().read_unaligned() };
        NEXT
    }
}

pub(crate) fn scalar_load(size: u8) -> Handlers {
    match size / 4 {
        0 => scalar_access(),
        1 => Handlers::plain::<Load<1>>(),
        2 => Handlers::plain::<Load<2>>(),
        3 => Handlers::plain::<Load<3>>(),
        4 => Handlers::plain::<Load<4>>(),
        8 => Handlers::plain::<Load<8>>(),
        _ => Handlers::plain::<Load<16>>(),
    }
    .of(Kind::ScalarLoad)
}

/// Stores, loads of less than a word, and loads through a descriptor.
pub(crate) fn scalar_access() -> Handlers {
    step!(|op, wave, context| word_by_word(op, wave, context))
}

#[inline(never)]
pub(crate) fn word_by_word(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
    let location = op.locate(wave, 0);
    let address = location.address & op.access.scalar_mask();
    let whole = u32::from(op.access.size).min(64);
    let (size, count) = (location.in_range(whole) as usize, op.access.words().min(16));
    let write = op.access.direction == Direction::Store;
    let registers = wave.sgprs_mut::<16>(op.dst);
    let mut words = if write { registers.map(u32::to_le_bytes) } else { [[0; 4]; 16] };
    if size != 0 {
        context.memory.aim(op.access.site, address);
        let bytes = &mut words.as_flattened_mut()[..size];
        if let Err(kind) = context.memory.transfer(Space::Global, address, 0, bytes, write) {
            return context.fault(op, None, kind);
        }
    }
    registers[..count].copy_from_slice(&words.map(u32::from_le_bytes)[..count]);
    if op.access.signed {
        let spare = 32 - 8 * whole;
        registers[0] = ((registers[0] << spare) as i32 >> spare) as u32;
    }
    NEXT
}
