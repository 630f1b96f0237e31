//! What kind of access an instruction is, beyond what it touches.
//!
//! A relaxed atomic store, an atomic load of LDS and a volatile access mostly leave no mark of their
//! own in the code. There the source decides, at the line and the column that the line tables give.

use amdgcn::decode::{Form, Generation};
use amdgcn::{Control, Dialect, Order, Registers, Statement};
use hipstate_format::Frame;

use crate::program::Program;

/// How far an `atomicExch` may lie after the line that its store is counted to.
const EXCHANGE_LINES: usize = 8;
/// How many instructions may lie between a volatile load and the end of its value's life.
const DATA_REACH: usize = 64;

#[derive(Clone, Copy, Default)]
pub(crate) struct Marks {
    pub spelling: Spelling,
    pub is_atomic_load: bool,
    /// Whether it is an atomic whose scope is a workgroup.
    pub is_narrow: bool,
    pub is_compare_and_swap: bool,
    /// Whether it is a float atomic that the target drops on fine-grained memory.
    pub is_unsafe_atomic: bool,
    /// Whether it loads straight into LDS.
    pub is_direct: bool,
    pub is_flat: bool,
    /// Whether its registers do not simply hold the words that it loads or stores.
    pub is_converted: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Spelling {
    #[default]
    Unknown,
    /// A store that is an atomic one.
    Atomic,
    /// A store that is not.
    Assignment,
    /// One that is volatile, and so bypasses the cache.
    VolatileStore,
    /// A volatile load whose value is stored and never tested, and so is no flag.
    VolatileData,
    /// What the race detector makes of an access that is narrow.
    Narrow,
}

impl Spelling {
    pub(crate) fn is_assignment(self) -> bool {
        matches!(self, Self::Assignment | Self::VolatileStore)
    }
}

impl Marks {
    pub(crate) fn of(program: &Program, pc: u32) -> Self {
        let (mut text, isa) = (String::new(), program.isa);
        let statement = Dialect::from_name(isa.name())
            .and_then(|it| Statement::decode(it, program.bytes(pc.into())));
        statement.inspect(|it| it.write(&mut text, None));
        let (name, family) = (text.split(' ').next().unwrap_or_default(), isa.family());
        let has = |modifier| text.split(' ').any(|word| word == modifier);
        let is = |parts: &[&str]| parts.iter().any(|part| name.contains(part));
        let (loads, stores) = (is(&["_load", "_read"]), is(&["_store", "_write"]));
        let is_narrow = is(&["global_", "flat_"])
            && match family.generation() {
                Generation::Gfx10 => loads && has("glc") && !has("dlc") && !has("slc"),
                _ => {
                    (loads || stores) && has("sc0") && !has("sc1") && !has("nt")
                        || has("scope:SCOPE_SE")
                }
            };
        let is_sync_read =
            || program.instruction(pc).is_some_and(|it| it.order() == Some(Order::SyncRead));
        let frame = program.frames(pc).into_iter().next();
        let frame = frame.filter(|_| {
            family.generation() < Generation::Gfx10 || !is_later_in_clause(program, pc)
        });
        let spelling = match &frame {
            _ if stores && (is_narrow || has("sc1") && !has("sc0") || has("scope:SCOPE_DEV")) => {
                Spelling::Atomic
            }
            Some(frame) if stores => {
                of_store(program, pc, frame, has("sc1") || has("scope:SCOPE_SYS"))
            }
            Some(frame)
                if loads
                    && is_sync_read()
                    && is_expression(&program.texts.at(frame))
                    && is_data(program, pc) =>
            {
                Spelling::VolatileData
            }
            _ => Spelling::Unknown,
        };
        // These have LLVM's `agent-scope-fine-grained-remote-memory-atomics`.
        let keeps_float_atomics =
            family.extends_gfx940() || family.generation() >= Generation::Gfx12;
        Self {
            spelling,
            is_atomic_load: loads && frame.is_some_and(|it| is_atomic(program, &it, "load")),
            is_narrow,
            is_compare_and_swap: is(&["cmpswap", "cmpst"]),
            is_unsafe_atomic: !keeps_float_atomics
                && is(&["_atomic_"])
                && is(&["_f16", "_f32", "_f64", "_fmin", "_fmax"])
                && !is(&["cmpswap"]),
            is_direct: loads && (has("lds") || is(&["_lds"])),
            is_converted: is(&["_tr_", "_block", "format", "image_"]),
            is_flat: is(&["flat_"]),
        }
    }
}

/// The identifier that `text` starts with, and the rest.
fn identifier(text: &str) -> (&str, &str) {
    text.split_at(text.find(|it: char| !it.is_alphanumeric() && it != '_').unwrap_or(text.len()))
}

/// Whether the frame is an atomic builtin, or a library's atomic function, with `verb` in its name.
fn is_atomic(program: &Program, frame: &Frame, verb: &str) -> bool {
    let says = |name: &str| name.contains("atomic") && name.contains(verb);
    if frame.is_users() {
        return says(identifier(&program.texts.at(frame)).0);
    }
    frame.line != 0
        && says(&format!(
            "{} {}",
            frame.function,
            frame.file.rsplit('/').next().unwrap_or_default()
        ))
}

/// clang 15 turns an `atomicExch` whose result is unused into a store with no place of its own, which
/// the line tables count to whatever precedes it.
fn of_store(program: &Program, pc: u32, frame: &Frame, is_system_scope: bool) -> Spelling {
    let assigns = assigns(&program.texts.at(frame));
    let is_near_exchange = || {
        let own = program.nearest_frames(pc).into_iter().find(Frame::is_users);
        own.is_some_and(|it| program.texts.lines(&it, EXCHANGE_LINES).contains("atomicExch"))
    };
    match () {
        _ if is_awaited(program, pc) && !is_atomic(program, frame, "") => Spelling::VolatileStore,
        _ if assigns && is_system_scope => Spelling::VolatileStore,
        _ if assigns && frame.is_users() => Spelling::Assignment,
        _ if is_atomic(program, frame, "") || !assigns && is_near_exchange() => Spelling::Atomic,
        _ => Spelling::Unknown,
    }
}

/// Whether a wait for stores follows at once, from the same place. A fence's has a place of its own.
fn is_awaited(program: &Program, pc: u32) -> bool {
    let Some((next, wait)) = program.instructions(pc..u32::MAX).nth(1) else { return false };
    let waits = match &wait.form {
        // There a release is more than a wait.
        Form::Scalar(it) if program.isa.family().extends_gfx940() => {
            wait.mnemonic() == "s_waitcnt" && it.immediate & 0xc00f == 0
        }
        _ => wait.order() == Some(Order::Release),
    };
    let place = |pc| program.frames(pc).into_iter().map(|it| (it.line, it.column));
    waits && place(pc).eq(place(next))
}

/// Whether `text` starts with an operator that writes its operand.
fn assigns(text: &str) -> bool {
    let operator = text.trim_start_matches(['+', '-', '*', '/', '%', '&', '|', '^']);
    operator.starts_with('=') && !text.starts_with("==")
        || ["++", "--", "<<=", ">>="].iter().any(|it| text.starts_with(it))
}

/// RDNA runs neighbouring accesses as a clause, which has one place in the line tables: the first's.
fn is_later_in_clause(program: &Program, pc: u32) -> bool {
    let Some((start, flow)) = program.flow(pc, program.isa.wave_size()) else { return false };
    let before = &flow.0.steps()[..flow.0.step_at((pc - start).into()).unwrap_or(0)];
    let earlier = before.iter().rev().map_while(|it| program.instruction(start + it.offset as u32));
    let scalar = earlier.zip(0..).find_map(|(it, between)| match &it.form {
        Form::Scalar(clause) => {
            Some(it.mnemonic() == "s_clause" && (1..=clause.immediate & 63).contains(&between))
        }
        Form::Vector(_) | Form::Dual(_) | Form::Lds(_) => Some(false),
        _ => None,
    });
    scalar == Some(true)
}

/// Whether `text` starts with a variable or a dereference, rather than a call or a macro.
fn is_expression(text: &str) -> bool {
    match identifier(text) {
        ("", rest) => rest.starts_with(['*', '(']) || assigns(rest),
        ("asm" | "__asm" | "__asm__", _) => false,
        (_, rest) => !rest.trim_start().starts_with(['(', '<', ':']),
    }
}

/// Whether the load's value, or what is computed from it, is stored and dead before any branch.
fn is_data(program: &Program, pc: u32) -> bool {
    let Some((start, flow)) = program.flow(pc, program.isa.wave_size()) else { return false };
    let ((function, liveness), none) = (&*flow, Registers::default());
    let Some(load) = function.step_at((pc - start).into()) else { return false };
    let (mut holders, mut is_stored) = (liveness[load].writes, false);
    for (step, live) in function.steps().iter().zip(liveness).skip(load + 1).take(DATA_REACH) {
        if holders & live.before == none {
            return is_stored;
        }
        let name = program.instruction(start + step.offset as u32).map_or("", |it| it.mnemonic());
        let is_read = holders & live.reads != none;
        if step.control != Control::Next
            || is_read && (name.contains("cmp") || name.contains("lane"))
        {
            return false;
        }
        is_stored |= is_read && ["store", "ds_write", "atomic"].iter().any(|it| name.contains(it));
        holders = if is_read { holders | live.writes } else { holders - live.writes };
    }
    false
}
