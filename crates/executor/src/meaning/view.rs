//! A wave as an observer sees it.

use std::cell::Cell;
use std::hash::{DefaultHasher, Hasher};

use super::control;
use crate::WaveState;
use crate::op::context::Context;
use crate::op::{Flow, Op};
use crate::state::wave::{Reg, Source, Wave};
use crate::value::mode::Mode;

pub(crate) struct View<'a> {
    wave: &'a Wave,
    data: &'a Source,
    lds: *const [u8],
    scratch: *const [u8],
    stepping: Cell<Option<bool>>,
}

impl<'a> View<'a> {
    /// Of the running wave, which is at `op`. No access may be made while an event holds it.
    #[inline(always)]
    pub(crate) fn new(op: &'a Op, wave: &'a Wave, context: &Context) -> Self {
        let [lds, scratch] = context.memory.local();
        Self { wave, data: &op.src[2], lds, scratch, stepping: Cell::new(None) }
    }

    /// Begins the instruction again, if the observer has asked for another mode than `mode`.
    #[inline(always)]
    pub(super) fn restart(&self, op: &Op, context: &mut Context, mode: Mode) -> Option<Flow> {
        let wanted = self.stepping.get().filter(|&wanted| wanted != mode.is_stepping())?;
        let address = context.image.address(op.pc);
        Some(control::enter(op, context, address, mode.with_stepping(wanted)))
    }
}

impl WaveState for View<'_> {
    fn exec(&self) -> u64 {
        self.wave.exec()
    }

    fn sgpr(&self, number: u8) -> u32 {
        self.wave.sgpr(Reg::sgpr(number), 0)
    }

    fn vgpr(&self, number: u16, lane: u32) -> u32 {
        let reg = Reg::vgpr(self.wave.allocation.resolve(number % 512));
        self.wave.lane32(&reg.into(), lane as usize)
    }

    fn data(&self, word: u32, lane: u32) -> u32 {
        self.wave.lane_word(self.data, word as usize, lane as usize)
    }

    fn lds(&self) -> &[u8] {
        // SAFETY: the running wave's LDS was reserved, zeroed, and nothing writes it during an event.
        unsafe { &*self.lds }
    }

    fn fingerprint(&self) -> u64 {
        let (wave, mut hasher) = (self.wave, DefaultHasher::new());
        let scalars = (0..128).map(Reg::sgpr).chain([Reg::SCC]);
        scalars.for_each(|reg| hasher.write_u32(wave.sgpr(reg, 0)));
        let (end, last) = (wave.allocation.end(0), wave.allocation.end(256));
        for number in (0..end).chain(end.max(256)..last) {
            for half in wave.each_half() {
                std::hash::Hash::hash(&wave.rows(Reg::vgpr(number), half)[0].0, &mut hasher);
            }
        }
        // SAFETY: as for the LDS.
        hasher.write(unsafe { &*self.scratch });
        hasher.finish()
    }

    fn set_stepping(&self, is_on: bool) {
        self.stepping.set(Some(is_on));
    }
}
