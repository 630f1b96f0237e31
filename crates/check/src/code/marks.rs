//! What kind of access an instruction is, beyond what it touches.
//!
//! A relaxed atomic store, an atomic load of LDS and a volatile access mostly leave no mark of their
//! own in the code. Such an access may be atomic until something shows that it is not: its width, the
//! target, or the source at the line and the column that the line tables give. So what is missing of
//! sources and line tables can hide a race, and cannot make one up.

use amdgcn::decode::{Form, Generation};
use amdgcn::{Dialect, Instruction, Order, Statement};
use executor::Access;
use hipstate_format::Frame;

use super::values::{Uses, earlier, updated_load};
use crate::program::Program;

/// How far an atomic may lie after the line that it is counted to.
const ATOMIC_LINES: usize = 8;
/// So many lanes in a row go through an array.
const SWEEP: usize = 4;

#[derive(Clone, Copy, Default)]
pub(crate) struct Marks {
    pub spelling: Spelling,
    pub is_atomic_load: bool,
    /// Whether it would have a mark if it were atomic, unless its kernel runs in CU mode.
    pub shows_scope: bool,
    /// Whether it is a store that may be volatile, and so bypass the cache.
    pub may_be_volatile: bool,
    /// Whether it is an atomic whose scope is a workgroup.
    pub is_narrow: bool,
    pub is_compare_and_swap: bool,
    /// Whether it is an atomic whose old value is only its result.
    pub is_exchange: bool,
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
    /// The instruction says all that is known.
    #[default]
    Evident,
    /// A store that is an atomic one, or an exchange that has no result.
    Atomic,
    /// A store that the source shows not to be, or that is volatile.
    Assignment,
    /// A volatile load whose value is stored and never tested, and so is no flag.
    VolatileData,
    /// What the race detector makes of an access that is narrow.
    Narrow,
    /// A load or a store that may be plain or atomic. So may all that follow.
    Unmarked,
    /// The load or the store of an update. Two of those lose a value either way.
    Update,
    /// A load whose value is tested, as a flag's is.
    Tested,
    /// Its lanes go through an array, which atomics seldom do.
    Sweep,
    /// A store to bytes that nothing has written. Whoever reads them must wait for it either way.
    First,
    FirstSweep,
}

impl Spelling {
    #[inline(always)]
    pub(crate) fn is_unmarked(self) -> bool {
        matches!(
            self,
            Self::Unmarked
                | Self::Update
                | Self::Tested
                | Self::Sweep
                | Self::First
                | Self::FirstSweep
        )
    }

    /// What one access shows of an instruction that is unmarked.
    #[inline(always)]
    pub(crate) fn refined(self, access: &Access<'_>, is_first: bool) -> Self {
        if self != Self::Unmarked {
            return self;
        }
        let is_row = |run: &executor::Run| run.bytes >= SWEEP as u32 * access.size;
        let is_sweep = is_row(&access.runs[0])
            || access.runs.first_chunk::<SWEEP>().is_some_and(|runs| {
                let [a, b, c, d] = runs.map(|it| it.address);
                let stride = b.wrapping_sub(a);
                is_row(&runs[1])
                    || stride != 0 && [c.wrapping_sub(b), d.wrapping_sub(c)] == [stride; 2]
            });
        match (is_first, is_sweep) {
            (false, false) => Self::Unmarked,
            (false, true) => Self::Sweep,
            (true, false) => Self::First,
            (true, true) => Self::FirstSweep,
        }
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
        let frame = program.frames(pc).into_iter().next();
        let frame = frame.filter(|_| !is_later_in_clause(program, pc));
        let source = frame.as_ref().map(|it| program.source_at(it)).unwrap_or_default();
        let is_system_scope = has("sc0") && has("sc1") || has("scope:SCOPE_SYS");
        let (is_lds, generation) = (name.starts_with("ds_"), family.generation());
        let fits_atomic = (is_lds || is(&["global_", "flat_"]))
            && !is(&[
                "x3", "x4", "b96", "b128", "read2", "write2", "2addr", "addtid", "_tr_", "_lds",
            ])
            && (is_lds || !family.extends_gfx940() || is_system_scope);
        let is_awaited = stores && is_awaited(program, pc);
        let says_atomic = |verb| frame.as_ref().is_some_and(|it| is_atomic(it, &source, verb));
        let is_exchange = is(&["atomic_swap", "xchg"]);
        let spelling = if is_exchange && !is_sync_read(program, pc) {
            Spelling::Atomic
        } else if stores {
            let assigns =
                assigns(&source) && !(shares_place(program, pc) && is_near_exchange(program, pc));
            match &frame {
                _ if is_narrow || has("sc1") && !has("sc0") || has("scope:SCOPE_DEV") => {
                    Spelling::Atomic
                }
                Some(it) if assigns && (it.is_users() || is_system_scope) => Spelling::Assignment,
                _ if says_atomic("") => Spelling::Atomic,
                Some(_) if is_awaited && !is_awaited_by_store(program, pc) => Spelling::Assignment,
                _ if is_volatile_update(program, pc) => Spelling::Assignment,
                _ if assigns || !fits_atomic => Spelling::Evident,
                _ if updated_load(program, pc).is_some() => Spelling::Update,
                Some(_) if is_near_exchange(program, pc) => Spelling::Atomic,
                _ => Spelling::Unmarked,
            }
        } else if !loads || says_atomic("load") {
            Spelling::Evident
        } else if is_sync_read(program, pc) {
            let uses = Uses::of(program, pc);
            let is_volatile = is_expression(&source)
                || uses.stores.iter().any(|&it| is_volatile_update(program, it));
            if uses.is_data && is_volatile { Spelling::VolatileData } else { Spelling::Evident }
        } else if is_expression(&source) || !fits_atomic {
            Spelling::Evident
        } else {
            match Uses::of(program, pc) {
                Uses { update: Some(_), .. } => Spelling::Update,
                Uses { is_tested: true, .. } => Spelling::Tested,
                _ => Spelling::Unmarked,
            }
        };
        // These have LLVM's `agent-scope-fine-grained-remote-memory-atomics`.
        let keeps_float_atomics =
            family.extends_gfx940() || family.generation() >= Generation::Gfx12;
        Self {
            spelling,
            is_atomic_load: loads && says_atomic("load"),
            shows_scope: !is_lds
                && !is_system_scope
                && generation >= if loads { Generation::Gfx10 } else { Generation::Gfx12 },
            may_be_volatile: is_awaited || stores && is_system_scope,
            is_narrow,
            is_exchange,
            is_compare_and_swap: super::is_compare_and_swap(name),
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
fn is_atomic(frame: &Frame, source: &str, verb: &str) -> bool {
    let says = |name: &str| name.contains("atomic") && name.contains(verb);
    if frame.is_users() {
        return says(identifier(source).0);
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
fn is_near_exchange(program: &Program, pc: u32) -> bool {
    let own = program.nearest_frames(pc).into_iter().find(Frame::is_users);
    let lines = own.and_then(|it| program.source_lines(&it, ATOMIC_LINES));
    lines.is_some_and(|it| it.contains("atomicExch"))
}

fn is_sync_read(program: &Program, pc: u32) -> bool {
    program.instruction(pc).is_some_and(|it| it.order() == Some(Order::SyncRead))
}

/// Whether a wait for stores follows at once, from the same place if there are places. A fence's has a
/// place of its own.
fn is_awaited(program: &Program, pc: u32) -> bool {
    let Some((next, wait)) = program.instructions(pc..u32::MAX).nth(1) else { return false };
    let waits = match &wait.form {
        // There a release is more than a wait.
        Form::Scalar(it) if program.isa.family().extends_gfx940() => {
            wait.mnemonic() == "s_waitcnt" && it.immediate & 0xc00f == 0
        }
        _ => wait.order() == Some(Order::Release),
    };
    waits && have_one_place(program, [pc, next])
}

/// Whether the wait after a store may belong to the next one, as in a row of releasing stores.
fn is_awaited_by_store(program: &Program, pc: u32) -> bool {
    let next = program.instructions(pc..u32::MAX).skip(1).find(|it| !is_wait(&it.1));
    next.is_some_and(|(next, it)| {
        it.mnemonic().contains("store") && have_one_place(program, [pc, next])
    })
}

/// Whether the line tables may only be counting an instruction to the one before it.
fn shares_place(program: &Program, pc: u32) -> bool {
    let before = earlier(program, pc).find(|it| !is_wait(&it.1));
    before.is_some_and(|it| have_one_place(program, [it.0, pc]))
}

fn have_one_place(program: &Program, instructions: [u32; 2]) -> bool {
    let [first, second] =
        instructions.map(|pc| program.frames(pc).into_iter().map(|it| (it.line, it.column)));
    first.eq(second)
}

fn is_wait(instruction: &Instruction) -> bool {
    instruction.mnemonic().starts_with("s_wait")
}

/// Whether a store updates what was loaded past the cache, and both are waited for at once.
fn is_volatile_update(program: &Program, pc: u32) -> bool {
    let is_volatile = |load| {
        let next = program.instructions(load..u32::MAX).nth(1);
        is_sync_read(program, load) && next.is_some_and(|it| is_wait(&it.1))
    };
    is_awaited(program, pc) && updated_load(program, pc).is_some_and(is_volatile)
}

/// Whether `text` starts with an operator that writes its operand.
fn assigns(text: &str) -> bool {
    let operator = text.trim_start_matches(['+', '-', '*', '/', '%', '&', '|', '^']);
    operator.starts_with('=') && !text.starts_with("==")
        || ["++", "--", "<<=", ">>="].iter().any(|it| text.starts_with(it))
}

/// RDNA runs neighbouring accesses as a clause, which has one place in the line tables: the first's.
fn is_later_in_clause(program: &Program, pc: u32) -> bool {
    if program.isa.family().generation() < Generation::Gfx10 {
        return false;
    }
    let scalar = earlier(program, pc).zip(0..).find_map(|((_, it), between)| match &it.form {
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

/// Moves a frame on from the start of a clause to the atomic load in it, if the source shows where that is.
pub(crate) fn place_in_clause(program: &Program, pc: u32, frame: &mut Frame) {
    if frame.is_users() && is_later_in_clause(program, pc) && is_sync_read(program, pc) {
        let lines = program.source_lines(frame, ATOMIC_LINES).unwrap_or_default();
        let mut loads = lines.lines().zip(frame.line..).filter(|it| it.0.contains("atomic_load"));
        if let (Some((_, line)), None, true) =
            (loads.next(), loads.next(), program.marks(pc).is_narrow)
        {
            (frame.line, frame.column) = (line, 0);
        }
    }
}
