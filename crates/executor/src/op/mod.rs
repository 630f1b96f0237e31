//! Operations: the compact form that instructions are lowered to, and how they run.
//!
//! An instruction becomes one operation, or a few when it has modifiers. Each holds a handler,
//! which does its work and then calls the next operation's. The optimiser makes those calls jumps;
//! a debug build returns instead.

pub(crate) mod access;
pub(crate) mod context;
pub(crate) mod profile;
pub(crate) mod texel;

use std::ops::ControlFlow;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Release};
use std::sync::atomic::{AtomicPtr, AtomicU32};

use crate::ir::trace::Traced;
use crate::op::access::{Access, Notes, Update};
use crate::op::context::Context;
use crate::op::profile::Profile;
use crate::state::wave::{Reg, Source, Wave};
use crate::value::alu::Alu;
use crate::value::conversion::Conversion;
use crate::value::lanes::{Host, Row};
use crate::value::matrix::Product;
use crate::value::mode::Mode;
use crate::value::simd::{Simd, for_each_simd};
use crate::value::types::Shape;

/// Runs operations from the given one until one leaves its block, and returns where to go on.
/// Null means that the wave has stopped, for the reason in the context.
///
/// The operation must lie in a block, and its handler must be for a [`Simd`] that the CPU has.
pub(crate) type Handler =
    unsafe extern "sysv64-unwind" fn(*const Op, &mut Wave, &mut Context) -> *const Op;

/// Whether to go on to the next operation, or to leave the block.
pub(crate) type Flow = ControlFlow<*const Op>;

pub(crate) const NEXT: Flow = Flow::Continue(());
pub(crate) const STOP: Flow = Flow::Break(ptr::null());

/// A loop over the 32 lanes of four operands, given the active ones. It gives two words and a
/// comparison's result for each. Like a handler, it is compiled for one [`Simd`].
pub(crate) type Loop = unsafe fn(&[Row; 2], &[Row; 2], &[Row; 2], &[Row; 2], u32, &mut [Row; 3]);

/// A meaning's loop for each [`Simd`], and what the compiler knows of it.
pub(crate) struct Loops {
    pub(crate) each: [Loop; 3],
    pub(crate) kind: Kind,
}

pub(crate) struct Op {
    /// A [`Handler`], which compiling may replace.
    run: AtomicPtr<()>,
    pub(crate) kind: Kind,
    pub(crate) src: [Source; 4],
    pub(crate) dst: Reg,
    /// Where a lane mask goes.
    pub(crate) mask: Reg,
    /// All ones if the lane mask or SCC is the opposite of what the meaning gives, or else zero.
    pub(crate) inversion: u32,
    /// The instruction's offset in the image.
    pub(crate) pc: u32,
    pub(crate) access: Access,
    pub(crate) profile: Profile,
    pub(crate) payload: Payload,
}

// Two cache lines.
const _: () = assert!(size_of::<Op>() <= 128);

/// Runs a meaning on lanes that record it: see `meaning::step::OnLanes`.
pub(crate) type Trace = for<'a> fn(&[[Traced<'a>; 2]; 4]) -> [Traced<'a>; 4];

/// What the compiler knows of an operation.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    /// Nothing: it may read and write any register, and leave the block.
    Opaque,
    Lanes(&'static (&'static Shape, Trace)),
    Looped(&'static Shape),
    Scalar(&'static Shape, Option<Alu>),
    /// To global memory or LDS.
    Access,
    /// See `memory::PRIVATE`.
    Private,
    LaneByLane,
    Fence,
    ScalarLoad,
    Shuffle,
    /// Of matrices, whatever EXEC is.
    Product,
    ReadLane,
    ReadFirstLane,
    WriteLane,
    Branch(Taken),
    Barrier,
    /// Either half of one.
    SplitBarrier,
    Poll,
    Idle,
    End,
}

/// When a branch is taken, by the value of `src[0] | src[1]`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Taken {
    Always,
    IfZero,
    UnlessZero,
}

/// What only some operations have.
pub(crate) enum Payload {
    None,
    /// How often the block of this mode has been entered, and at which count it is compiled. From
    /// there on it counts the failed checks of its compiled code.
    Count {
        entries: AtomicU32,
        limit: u32,
        mode: Mode,
    },
    /// The mode in which control goes on.
    Leave(Mode),
    /// The same for a branch, with the operation that it leads to once that is known.
    Target {
        block: AtomicPtr<Op>,
        mode: Mode,
    },
    Update(Update),
    Texels(Box<texel::TexelAccess>),
    /// For the operation that tells of an access, and performs it if lanes must not fault.
    Observed(Box<Notes>),
    /// With the handler's instruction set.
    Loop(&'static Loops, Simd),
    /// For a shuffle: the lane that each lane reads. Numbers past the wave mean none.
    Table(Box<[Row; 2]>, Fetch),
    /// For a shuffle: what is added to each lane's byte address.
    Offset(u16, Fetch),
    Product(std::sync::Arc<Product>),
    Conversion(Box<Conversion>),
    Transposition(Transposition),
}

/// A matrix of which a `group` of lanes holds `each` elements apiece, row by row.
#[derive(Clone, Copy)]
pub(crate) struct Transposition {
    pub(crate) bits: u8,
    pub(crate) each: u8,
    pub(crate) group: u8,
    /// Of a lane's result. If they cannot hold its column, the rest goes 32 lanes up.
    pub(crate) words: u8,
}

/// What a shuffle makes of lanes that have nothing to read, by the names of DPP's bits.
#[derive(Clone, Copy, Default)]
pub(crate) struct Fetch {
    /// Inactive lanes can be read too.
    pub(crate) inactive: bool,
    /// A lane with nothing to read gets zero, and stays in the mask.
    pub(crate) bound_control: bool,
}

/// The work of an operation, for any implementation of lanes.
pub(crate) trait Step {
    fn run<L: Host>(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow;
}

/// Keeps a step's stack frame out of its handler, which can then end in a jump.
struct Outlined<S>(S);

impl<S: Step> Step for Outlined<S> {
    #[inline(never)]
    fn run<L: Host>(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
        S::run::<L>(op, wave, context)
    }
}

/// A step's handler for each [`Simd`].
#[derive(Clone, Copy)]
pub(crate) struct Handlers {
    each: [Handler; 3],
    pub(crate) kind: Kind,
}

impl Handlers {
    /// Compiles the step once for each instruction set.
    pub(crate) const fn tuned<S: Step>() -> Self {
        Self::split::<S, S>()
    }

    /// Likewise, with another step for the baseline.
    pub(crate) const fn split<B: Step, S: Step>() -> Self {
        Self { each: [baseline::<Outlined<B>>, avx2::<S>, avx512::<S>], kind: Kind::Opaque }
    }

    /// Compiles the step once for all.
    pub(crate) const fn plain<S: Step>() -> Self {
        Self { each: [baseline::<S>; 3], kind: Kind::Opaque }
    }

    pub(crate) const fn of(self, kind: Kind) -> Self {
        Self { kind, ..self }
    }
}

macro_rules! handler {
    ($(#[$attribute:meta])* $name:ident, $lanes:ty) => {
        $(#[$attribute])*
        unsafe extern "sysv64-unwind" fn $name<S: Step>(op: *const Op, wave: &mut Wave, context: &mut Context) -> *const Op {
            // SAFETY: the operation lies in a block, whose last operation never continues.
            unsafe {
                if <$lanes>::IS_TUNED && context.samples != 0 {
                    context.samples -= 1;
                    (*op).profile.note_lanes(wave);
                }
                match S::run::<$lanes>(&*op, wave, context) {
                    Flow::Continue(()) if cfg!(debug_assertions) => op.add(1),
                    Flow::Continue(()) => (*op.add(1)).handler()(op.add(1), wave, context),
                    Flow::Break(next) => next,
                }
            }
        }
    };
}

for_each_simd!(handler);

impl Op {
    pub(crate) const HANDLER_OFFSET: usize = std::mem::offset_of!(Self, run);

    /// An operation of the instruction at `pc`. Sources that are not given are zero.
    pub(crate) fn new(
        handlers: Handlers,
        simd: Simd,
        pc: u32,
        dst: Reg,
        sources: &[Source],
    ) -> Self {
        let mut src = [Source::ZERO; 4];
        src[..sources.len()].copy_from_slice(sources);
        let (run, kind) = (AtomicPtr::new(handlers.each[simd as usize] as *mut ()), handlers.kind);
        let (access, profile, payload) = (Access::default(), Profile::default(), Payload::None);
        Self { run, kind, src, dst, mask: Reg::SINK, inversion: 0, pc, access, profile, payload }
    }

    /// The mode in which control goes on, if the operation can leave its block.
    pub(crate) fn next_mode(&self) -> Option<Mode> {
        match self.payload {
            Payload::Leave(mode) | Payload::Target { mode, .. } => Some(mode),
            _ => None,
        }
    }

    /// Whether it does something in each active lane.
    pub(crate) fn has_lanes(&self) -> bool {
        matches!(self.kind, Kind::Lanes(..) | Kind::Access | Kind::Private | Kind::Shuffle)
    }

    /// Where in `block` a branch leads, if it has been linked to there.
    pub(crate) fn target_in(&self, block: &[Self]) -> Option<usize> {
        let Payload::Target { block: target, .. } = &self.payload else { return None };
        let offset = target.load(Acquire).addr().checked_sub(block.as_ptr().addr())?;
        Some(offset / size_of::<Self>()).filter(|&index| index < block.len())
    }

    /// The address that a branch leads to.
    pub(crate) fn target(&self) -> Option<u64> {
        self.src[3].as_constant().filter(|_| matches!(self.kind, Kind::Branch(_)))
    }

    #[inline(always)]
    pub(crate) fn handler(&self) -> Handler {
        // SAFETY: the field is private, and only handlers are stored there.
        unsafe { std::mem::transmute::<*mut (), Handler>(self.run.load(Acquire)) }
    }

    pub(crate) fn replace_handler(&self, handler: Handler) {
        self.run.store(handler as *mut (), Release);
    }

    pub(crate) fn without_payload(&self) -> Self {
        let run = (self.handler() as *mut ()).into();
        Self { run, profile: Profile::default(), payload: Payload::None, ..*self }
    }

    /// The operation `count` further on in the block.
    #[inline(always)]
    pub(crate) fn after(&self, count: usize) -> *const Self {
        // A reference to one operation gives no right to its neighbours.
        ptr::with_exposed_provenance(ptr::from_ref(self).wrapping_add(count).addr())
    }
}

/// The handlers of a step that is written in place and uses no vectors.
macro_rules! step {
    (|$op:pat_param, $wave:pat_param, $context:pat_param| $body:expr) => {{
        struct This;
        impl $crate::op::Step for This {
            #[inline(always)]
            fn run<L: $crate::value::lanes::Host>(
                $op: &$crate::op::Op,
                $wave: &mut $crate::state::wave::Wave,
                $context: &mut $crate::op::context::Context,
            ) -> $crate::op::Flow {
                $body
            }
        }
        $crate::op::Handlers::plain::<This>()
    }};
    (|$op:pat_param, $wave:pat_param| $body:expr) => {
        step!(|$op, $wave, _| {
            $body;
            $crate::op::NEXT
        })
    };
}
pub(crate) use step;
