//! Where compiled code finds things, and how it calls back into Rust.
//!
//! It is entered as a handler, and keeps the wave and the context where they arrive. It has no
//! stack frame and uses no register that a callee must preserve.

use std::collections::BTreeMap;
use std::mem::offset_of;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::live::Registers;
use super::opcodes::*;
use super::x86::{Assembler, Binary, Condition, Label, Place, Section};
use super::x86::{R8, R9, RAX, RCX, RDI, RDX, RSI, RSP};
use crate::exec::context::{Context, Stop};
use crate::exec::op::{Flow, Op};
use crate::exec::wave::{Reg, Wave};

pub(super) const WAVE: u8 = RSI;
pub(super) const CONTEXT: u8 = RDX;
/// In a loop over lanes: where this vector's part of `v0` lies.
pub(super) const ROWS: u8 = R8;
/// And how many bytes of a lane mask come before this vector's.
pub(super) const PART: u8 = R9;

/// Vector registers and a mask register that hold nothing from one node to the next.
pub(super) const SPARE: [u8; 3] = [0, 1, 2];
pub(super) const SPARE_MASK: u8 = 7;

pub(super) const FUEL: Place = in_context(offset_of!(Context, fuel));
pub(super) const POLLED: Place = in_context(offset_of!(Context, polled));

pub(super) const fn in_context(offset: usize) -> Place {
    Place::At(CONTEXT, offset as i32)
}

pub(super) fn sgpr(reg: Reg) -> Place {
    Place::At(WAVE, Wave::sgpr_offset(reg) as i32)
}

/// This vector's part of a register.
pub(super) fn vgpr(reg: Reg) -> Place {
    Place::At(ROWS, Wave::row_offset(reg) as i32 - Wave::row_offset(Reg::vgpr(0)) as i32)
}

/// What compiled code leaves to Rust: it gets the operation, and the first lane of the vector.
pub(super) trait Callback {
    fn run(op: &Op, wave: &mut Wave, context: &mut Context, first_lane: usize) -> Flow;
}

/// Returns whether the wave goes on. Nothing can unwind through compiled code, so a panic waits.
extern "sysv64" fn callback<C: Callback>(
    op: &Op,
    wave: &mut Wave,
    context: &mut Context,
    part: usize,
) -> usize {
    let flow = catch_unwind(AssertUnwindSafe(|| C::run(op, wave, context, part % 8 * 8)));
    let flow = flow.unwrap_or_else(|panic| {
        context.panic = Some(panic);
        context.halt(Stop::Panic)
    });
    flow.is_continue().into()
}

/// An assembler that knows these conventions.
pub(super) struct Frame {
    pub(super) asm: Assembler,
    /// Calls `rax` with every register preserved, or returns from the handler if the wave stopped.
    gate: Label,
    /// How many bytes of the context's spare room are taken.
    pub(super) taken: usize,
    pub(super) overflowed: bool,
    /// The first registers of scalar pairs that were not just written word by word.
    pub(super) pairs: Registers,
    /// The routines that scatter so many bytes, with a distance between words.
    pub(super) scatters: BTreeMap<(u8, usize), Label>,
}

impl Frame {
    pub(super) fn new(avx512: bool) -> Self {
        let mut asm = Assembler::new(avx512);
        asm.section = Section::Cold;
        let (gate, stopped) = (asm.here(), asm.label());
        // With two return addresses, this keeps the stack aligned.
        const SIZE: i32 = 32 * 64 + 64 + 32;
        let each_register = |asm: &mut Assembler, [vector, mask]: [Opcode; 2], general: u8| {
            for register in 0..2 * asm.lanes() as u8 {
                asm.vector(vector, register, 0, Place::At(RSP, 64 * i32::from(register)));
            }
            for register in (1..7).filter(|_| avx512) {
                asm.vector(mask, register, 0, Place::At(RSP, 2048 + 8 * i32::from(register)));
            }
            for (register, index) in [WAVE, CONTEXT, ROWS, PART].into_iter().zip(1..) {
                asm.general(true, &[general], register, Place::At(RSP, SIZE - 8 * index));
            }
        };
        asm.immediate(true, Binary::Sub, RSP, SIZE);
        each_register(&mut asm, [STORE, MASK_STORE], 0x89);
        asm.load(true, RCX, PART);
        asm.end_vectors();
        asm.general(false, &[0xff], 2, RAX.into());
        asm.test(false, RAX);
        asm.jump_if(Condition::Equal, stopped);
        each_register(&mut asm, [LOAD, MASK_LOAD], 0x8b);
        asm.immediate(true, Binary::Add, RSP, SIZE);
        asm.ret();
        asm.bind(stopped);
        asm.immediate(true, Binary::Add, RSP, SIZE + 8);
        asm.ret();
        asm.section = Section::Hot;
        let (pairs, scatters) = Default::default();
        Self { asm, gate, taken: 0, overflowed: false, pairs, scatters }
    }

    pub(super) fn call<C: Callback>(&mut self, op: &Op) {
        self.asm.set(RDI, op.after(0).addr() as u64);
        self.asm.set(RAX, callback::<C> as *const () as u64);
        self.asm.call(self.gate);
    }

    /// Room that lasts to the end of the next loop over lanes.
    pub(super) fn reserve(&mut self, size: usize) -> Place {
        let offset = self.taken.next_multiple_of(size);
        self.taken = offset + size;
        self.overflowed |= self.taken > Context::SPARE_BYTES;
        in_context(offset_of!(Context, spare) + offset)
    }

    /// Loads the bits of EXEC for this vector.
    pub(super) fn load_exec(&mut self, register: u8) {
        let code = if self.asm.avx512 { 0xb7 } else { 0xb6 };
        self.asm.general(false, &[0x0f, code], register, sgpr(Reg::EXEC).indexed(PART, 0));
    }

    /// Writes some lanes of a vector to memory that is this thread's alone.
    pub(super) fn store_lanes(&mut self, place: Place, value: u8, lanes: u8) {
        let (asm, spare) = (&mut self.asm, SPARE[0]);
        if asm.avx512 {
            asm.masked(STORE, [value, 0, lanes], place, &[]);
        } else {
            asm.vector(LOAD, spare, 0, place);
            asm.masked(BLEND_BY_SIGN, [spare, spare, 0], value.into(), &[lanes << 4]);
            asm.vector(STORE, spare, 0, place);
        }
    }

    /// Jumps if a comparison's result holds in any lane.
    pub(super) fn jump_if_any(&mut self, mask: u8, label: Label) {
        self.asm.vector(if self.asm.avx512 { MASK_TEST } else { TEST_SIGNS }, mask, 0, mask);
        self.asm.jump_if(Condition::NotEqual, label);
    }

    /// Jumps if two vectors differ in one of these lanes. `spare` may be one of them.
    pub(super) fn jump_if_differ(&mut self, [a, b, lanes, spare]: [u8; 4], label: Label) {
        if self.asm.avx512 {
            self.asm.masked(COMPARE_UNSIGNED, [SPARE_MASK, a, lanes], b.into(), &[EQ ^ INVERSE]);
            self.jump_if_any(SPARE_MASK, label);
        } else {
            self.asm.vector(EQUAL, spare, a, b);
            self.asm.vector(TEST_SIGNS, spare, 0, lanes);
            self.asm.jump_if(Condition::NotBelow, label);
        }
    }

    /// Emits code out of the way, which is entered at `label` and then comes back to here.
    pub(super) fn aside(&mut self, label: Label, code: impl FnOnce(&mut Self, Label)) {
        let back = self.asm.here();
        self.asm.section = Section::Cold;
        self.asm.bind(label);
        code(self, back);
        self.asm.jump(back);
        self.asm.section = Section::Hot;
    }
}
