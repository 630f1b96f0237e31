//! Where observed code gets the operations of `meaning::observe`.

use std::sync::Arc;

use amdgcn::decode::Form;
use amdgcn::{Instruction, Order};

use super::Lowering;
use crate::Interest;
use crate::meaning::{control, observe};
use crate::op::access::{Addressing, Direction, Notes};
use crate::op::{Kind, Payload};
use crate::state::wave::Reg;
use crate::value::types::Type;

/// What code tells the machine.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Observed {
    #[default]
    Nothing,
    Events,
    EventsAndInstructions,
}

/// What is wanted of the instruction at a place, in waves of some size.
pub(crate) type Probes = Arc<dyn Fn(u32, u32) -> Interest + Send + Sync>;

impl Lowering {
    pub(crate) fn observed(self, observed: Observed, probes: Option<Probes>) -> Self {
        Self { observed, probes, ..self }
    }

    fn interest(&self) -> Interest {
        let (pc, wave_size) =
            (self.pc.wrapping_sub(self.image) as u32, 32 << u32::from(self.mode.wave64()));
        self.probes.as_ref().map_or(Interest::Events, |it| it(pc, wave_size))
    }

    /// Either may begin the instruction again in another mode, so each starts a count of its own.
    fn probe(&mut self) {
        let (mode, is_probed) = (self.mode, self.interest() == Interest::Arrivals);
        for (is_wanted, handlers) in
            [(mode.is_stepping(), observe::STEP), (is_probed, observe::PROBE)]
        {
            if is_wanted {
                self.emit(handlers, Reg::SINK, &[]).payload = Payload::Leave(mode);
                self.counter = None;
            }
        }
    }

    /// Lowers an instruction after what tells of it. Accesses do that themselves.
    pub(super) fn observed_instruction(&mut self, instruction: &Instruction) -> Option<()> {
        if self.observed == Observed::Nothing {
            return self.instruction(instruction);
        }
        self.probe();
        if matches!(instruction.order(), Some(Order::Acquire | Order::SyncRead))
            || instruction.mnemonic().contains("atomic")
        {
            self.emit(control::SWITCH, Reg::SINK, &[]);
        }
        let mut counter = self.counter.take();
        if self.observed == Observed::EventsAndInstructions && counter.is_none() {
            counter = Some(self.ops.len());
            self.emit(observe::RUN, Reg::SINK, &[]);
        }
        match (instruction.order(), instruction.mnemonic(), &instruction.form) {
            _ if self.interest() == Interest::Nothing => {}
            (Some(Order::Release), ..) => _ = self.emit(observe::RELEASE, Reg::SINK, &[]),
            (Some(Order::Acquire), ..) => _ = self.emit(observe::ACQUIRE, Reg::SINK, &[]),
            (_, "s_barrier" | "s_barrier_wait", _) => {
                _ = self.emit(observe::BARRIER, Reg::SINK, &[])
            }
            (_, "ds_gws_barrier", _) => _ = self.emit(observe::GRID_BARRIER, Reg::SINK, &[]),
            (_, "s_swappc_b64" | "s_call_b64", _) => _ = self.emit(observe::CALL, Reg::SINK, &[]),
            (_, "s_setpc_b64", Form::Scalar(jump)) => {
                let target = self.source(jump.src[0], Type::U64)?;
                self.emit(observe::JUMP, Reg::SINK, &[target]);
            }
            (_, "s_endpgm", _) => _ = self.emit(observe::END, Reg::SINK, &[]),
            _ => {}
        }
        let first = self.ops.len();
        self.instruction(instruction)?;

        if let Some(index) = counter {
            self.ops[index].src[0] = (self.next.wrapping_sub(self.image) as u32).into();
            let may_change_lanes = self.ops[first..].iter().any(|op| {
                matches!(op.kind, Kind::Branch(_))
                    || [op.dst, op.mask].iter().any(|reg| reg.overlaps(2, Reg::EXEC, 2))
            });
            self.counter = counter.filter(|_| !may_change_lanes);
        }
        Some(())
    }

    /// Puts an observer before the last `operations`, which perform one access.
    pub(super) fn observe_access(&mut self, operations: usize, scalar: bool, bypasses: bool) {
        let place = self.ops.len() - operations;
        let model = self.ops[place].without_payload();
        if self.observed == Observed::Nothing
            || scalar && model.access.addressing != Addressing::Based
            || self.interest() == Interest::Nothing
        {
            return;
        }
        let is_atomic = model.access.direction == Direction::Atomic;
        let is_second = self.ops[..place].iter().any(|op| op.pc == model.pc && op.access.size != 0);
        let notes = Notes {
            is_sync_read: if is_atomic {
                model.dst != Reg::SINK
            } else {
                bypasses && model.access.direction == Direction::Load
            },
            operations: operations as u8,
            first_word: if is_second { model.access.size / 4 } else { 0 },
            update: self.ops[place].update(),
            mode: self.mode,
        };
        let payload = Payload::Observed(notes.into());
        let handlers = if scalar { observe::SCALAR_ACCESS } else { observe::VECTOR_ACCESS };
        let op = self.emit(handlers, model.dst, &model.src);
        (op.access, op.payload) = (model.access, payload);
        self.ops[place..].rotate_right(1);
    }
}
