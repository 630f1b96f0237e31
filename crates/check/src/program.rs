//! What the checks learn from a code object without running it. Places count from its load base.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use amdgcn::decode::{Form, Scope};
use amdgcn::{Dialect, Function, Instruction, Isa, Liveness, Order};
use rustc_hash::{FxHashMap, FxHashSet};

use super::advice::Role;
use super::code::{Analysis, Marks, SourceTexts, Spelling, argument_loads, place_in_clause, polls};
use super::finding::{self, Action};
use super::lines::Lines;
use super::record::{Place, Source};
use hipstate_format::{CodeObject, Frame, Local, SymbolKind, demangle, locals, sort};
use hipstate_lock::Lock;

/// The header that a kernel's symbol takes in, in code object v2.
const V2_HEADER: u64 = 256;
/// In a descriptor's `COMPUTE_PGM_RSRC1`. Before gfx10 it is 0.
const WGP_MODE: u32 = 1 << 29;

pub struct Program {
    /// Each chain's place, and whether fence advice leaves it out.
    places: Lock<FxHashMap<Vec<u32>, (Place, bool)>>,
    /// Parsed for the first place that is asked for.
    lines: Lock<Option<Lines>>,
    /// A copy, since reports are made after the library may have been closed.
    file: Arc<Vec<u8>>,
    pub(super) isa: Isa,
    base: u64,
    tables: OnceLock<Tables>,
    kernels: Lock<FxHashMap<u32, Arc<KernelInfo>>>,
    /// By where the function starts, and the size of its waves.
    flows: Lock<FxHashMap<(u32, u32), Arc<Flow>>>,
    analyses: Lock<FxHashMap<u32, Arc<Analysis>>>,
    marks: Lock<FxHashMap<u32, Marks>>,
    locals: OnceLock<HashMap<u64, Vec<Local>>>,
    pub(super) texts: SourceTexts,
}

#[derive(Default)]
struct Tables {
    /// Each segment's address, and its bytes in the file.
    segments: Vec<(u64, Range<usize>)>,
    functions: Vec<Named>,
    variables: Vec<Named>,
}

/// A symbol's addresses, and its name.
type Named = (Range<u64>, String);
/// A function's control flow, and the live registers at each instruction.
pub(super) type Flow = (Function, Vec<Liveness>);

/// How a kernel can synchronise, barriers aside, and what fence advice keeps between its launches.
pub(super) struct KernelInfo {
    /// The bytes of its code. One that calls functions may have any number.
    pub size: u32,
    /// Whether it may load past the cache, poll, or use an atomic's result.
    pub has_sync_reads: bool,
    pub acquires: bool,
    /// Whether the waves of a workgroup may have different caches, as RDNA's do by default.
    pub is_wgp_mode: bool,
    /// Whether it has atomics whose scope is a workgroup, and volatile accesses of mere data.
    pub has_narrow_scope: bool,
    pub has_volatile_data: bool,
    /// Whether it may have barriers, and compare-and-swap.
    pub has_barriers: bool,
    pub has_swaps: bool,
    /// The acquiring instructions in the kernel's own function.
    pub fences: Vec<u32>,
    /// Loads that look plain, and are atomic or volatile.
    pub polls: Vec<u32>,
    /// Loads of its arguments, and releases that no wave can acquire.
    harmless: FxHashSet<u32>,
    /// What the journal has been told of each fence, by its chain.
    pub evidence: Lock<Option<BTreeMap<Vec<u32>, u8>>>,
    /// Of the accesses that fence advice has met, by their place.
    pub roles: Lock<FxHashMap<u32, Role>>,
}

impl Program {
    pub(crate) fn new(file: &[u8], isa: Isa, base: u64) -> Self {
        let (tables, kernels, flows, places, lines, analyses, marks, locals, texts) =
            Default::default();
        let file = Arc::new(file.to_vec());
        Self {
            file,
            isa,
            base,
            tables,
            kernels,
            flows,
            places,
            lines,
            analyses,
            marks,
            locals,
            texts,
        }
    }

    pub(super) fn file(&self) -> &[u8] {
        &self.file
    }

    fn tables(&self) -> &Tables {
        self.tables.get_or_init(|| self.read_tables().unwrap_or_default())
    }

    fn read_tables(&self) -> Option<Tables> {
        let (object, mut tables) = (CodeObject::parse(&self.file).ok()?, Tables::default());
        for segment in object.segments().ok()?.iter().filter(|it| !it.data.is_empty()) {
            let start = segment.data.as_ptr().addr() - self.file.as_ptr().addr();
            tables.segments.push((segment.address, start..start + segment.data.len()));
        }
        for symbol in object.symbols().ok()? {
            let (list, skip) = match symbol.kind {
                SymbolKind::Function => (&mut tables.functions, 0),
                SymbolKind::KernelDescriptor if !symbol.name.ends_with(".kd") => {
                    (&mut tables.functions, V2_HEADER)
                }
                SymbolKind::Variable => (&mut tables.variables, 0),
                _ => continue,
            };
            let [start, end] = [skip, symbol.size].map(|it| symbol.address.saturating_add(it));
            list.push((start..end, symbol.name.into()));
        }
        sort::by_key(&mut tables.functions, |it| it.0.start);
        // Assembly that is written by hand often gives its functions no size.
        let mut next = u64::MAX;
        for (range, _) in tables.functions.iter_mut().rev() {
            let segment = tables.segments.iter().rfind(|it| it.0 <= range.start);
            if let Some((address, bytes)) = segment.filter(|_| range.start == range.end) {
                range.end = next.min(address + bytes.len() as u64).max(range.start);
            }
            next = range.start;
        }
        sort::by_key(&mut tables.variables, |it| it.0.start);
        Some(tables)
    }

    /// The rest of the segment, from `address` on.
    pub(super) fn bytes(&self, address: u64) -> &[u8] {
        let segment = self.tables().segments.iter().rfind(|it| it.0 <= address);
        let rest = segment.and_then(|it| self.file[it.1.clone()].get((address - it.0) as usize..));
        rest.unwrap_or_default()
    }

    fn function(&self, pc: u32) -> Option<&Named> {
        last_before(&self.tables().functions, pc.into()).filter(|it| it.0.contains(&pc.into()))
    }

    /// The device address, size and name of the last variable that starts at or before `address`.
    pub(super) fn variable_before(&self, address: u64) -> Option<(u64, u64, String)> {
        let (range, name) = last_before(&self.tables().variables, address - self.base)?;
        Some((self.base + range.start, range.end - range.start, demangle(name).into()))
    }

    pub(super) fn instruction(&self, pc: u32) -> Option<Instruction> {
        Instruction::decode(self.isa, self.bytes(pc.into()))
    }

    /// It ends early at what cannot be decoded.
    pub(super) fn instructions(
        &self,
        code: Range<u32>,
    ) -> impl Iterator<Item = (u32, Instruction)> {
        let at = move |pc: u32| Some((pc, self.instruction(pc).filter(|_| pc < code.end)?));
        std::iter::successors(at(code.start), move |(pc, it)| at(pc + it.size() as u32))
    }

    /// Of the kernel whose descriptor has this device address.
    pub(super) fn kernel_info(&self, descriptor: u64) -> Arc<KernelInfo> {
        let descriptor = descriptor.wrapping_sub(self.base);
        let distance = self.bytes(descriptor.wrapping_add(16)).first_chunk().copied();
        let entry = descriptor.wrapping_add(distance.map_or(0, u64::from_le_bytes)) as u32;
        let read = || self.read_kernel_info(entry, descriptor).into();
        self.kernels.lock().entry(entry).or_insert_with(read).clone()
    }

    /// Whether `pc` lies in the kernel that starts at `entry`, and does nothing that a check must see.
    pub(super) fn is_harmless(&self, entry: u32, pc: u32) -> bool {
        self.kernels.lock().get(&entry).is_some_and(|it| it.harmless.contains(&pc))
    }

    fn read_kernel_info(&self, entry: u32, descriptor: u64) -> KernelInfo {
        let field = |offset| {
            let bytes = self.bytes(descriptor.wrapping_add(offset)).first_chunk().copied();
            bytes.map_or(0, u32::from_le_bytes)
        };
        let [argument_size, resources, properties] = [8, 48, 56].map(field);
        let end = self.function(entry).map_or(entry, |it| it.0.end as u32);
        let code = Vec::from_iter(self.instructions(entry..end));
        let with = |order| code.iter().filter(move |it| it.1.order() == Some(order)).map(|it| it.0);
        let (fences, polls) =
            (Vec::from_iter(with(Order::Acquire)), polls(&code, |pc| self.bytes(pc.into())));
        let is_unknown = code.last().is_none_or(|(pc, last)| pc + (last.size() as u32) < end)
            || code.iter().any(|it| matches!(it.1.mnemonic(), "s_swappc_b64" | "s_call_b64"));
        let is_access = |it: &&(u32, Instruction)| !it.1.mnemonic().starts_with(['s', 'v']);
        let marks = Vec::from_iter(code.iter().filter(is_access).map(|it| self.marks(it.0)));
        let has_sync_reads = is_unknown
            || with(Order::SyncRead).next().is_some()
            || marks.iter().any(|it| it.is_atomic_load)
            || !polls.is_empty();
        let arguments = argument_loads(self, entry, properties as u8, argument_size);
        KernelInfo {
            size: if is_unknown { u32::MAX } else { end - entry },
            harmless: with(Order::Release).filter(|_| !has_sync_reads).chain(arguments).collect(),
            has_narrow_scope: marks.iter().any(|it| it.is_narrow),
            is_wgp_mode: resources & WGP_MODE != 0,
            has_volatile_data: marks
                .iter()
                .any(|it| it.spelling == Spelling::VolatileData || it.may_be_volatile),
            has_swaps: is_unknown || marks.iter().any(|it| it.is_compare_and_swap),
            has_barriers: is_unknown
                || code.iter().any(|it| it.1.mnemonic().starts_with("s_barrier")),
            has_sync_reads,
            acquires: is_unknown || !fences.is_empty(),
            fences,
            polls,
            evidence: Lock::default(),
            roles: Lock::default(),
        }
    }

    /// Of the function that holds `pc`, with where that starts.
    pub(super) fn flow(&self, pc: u32, wave_size: u32) -> Option<(u32, Arc<Flow>)> {
        let ((range, _), dialect) = (self.function(pc)?, Dialect::from_name(self.isa.name())?);
        let start = range.start as u32;
        let analyse = || {
            let code = self.bytes(range.start);
            let code = code.get(..(range.end - range.start) as usize).unwrap_or(code);
            let function = Function::decode(dialect.with_wave_size(wave_size), code);
            let liveness = function.liveness(false);
            Arc::new((function, liveness))
        };
        Some((start, self.flows.lock().entry((start, wave_size)).or_insert_with(analyse).clone()))
    }

    /// Where the function starts that holds `pc`.
    pub(super) fn function_start(&self, pc: u32) -> Option<u32> {
        self.function(pc).map(|it| it.0.start as u32)
    }

    /// Of the function that holds `pc`.
    pub(super) fn analysis(&self, pc: u32, wave_size: u32) -> Option<Arc<Analysis>> {
        let (start, flow) = self.flow(pc, wave_size)?;
        let analyse = || Analysis::new(self, start, flow).into();
        Some(self.analyses.lock().entry(start).or_insert_with(analyse).clone())
    }

    /// Whether the function that holds `pc` may read a clock, itself or through a call of one.
    pub(super) fn reads_clock(&self, pc: u32) -> bool {
        let has_clock = |(range, _): &Named| {
            let clocks = ["s_memtime", "s_memrealtime", "s_getreg", "s_sendmsg_rtn"];
            self.instructions(range.start as u32..range.end as u32)
                .any(|it| clocks.iter().any(|name| it.1.mnemonic().starts_with(name)))
        };
        let calls = |(range, _): &Named| {
            self.instructions(range.start as u32..range.end as u32)
                .any(|it| it.1.mnemonic() == "s_swappc_b64")
        };
        self.function(pc).is_none_or(|own| {
            has_clock(own) || calls(own) && self.tables().functions.iter().any(has_clock)
        })
    }

    /// Of the access at `pc`.
    pub(super) fn marks(&self, pc: u32) -> Marks {
        *self.marks.lock().entry(pc).or_insert_with(|| Marks::of(self, pc))
    }

    /// Of the function that starts there.
    pub(super) fn locals(&self, start: u32) -> &[Local] {
        self.locals.get_or_init(|| locals(&self.file)).get(&start.into()).map_or(&[], Vec::as_slice)
    }

    /// `what` the instruction did that a chain begins with.
    pub(super) fn action(&self, what: String, chain: &[u32]) -> Action {
        let frames = |&pc: &u32| {
            let function = self.function(pc);
            let offset = u64::from(pc) - function.map_or(0, |it| it.0.start);
            let function = function.map_or_else(String::new, |it| it.1.clone());
            let mut lines = self.nearest_frames(pc);
            lines.iter_mut().take(1).for_each(|it| place_in_clause(self, pc, it));
            finding::Frame { function, offset, source: None }.with_lines(lines)
        };
        let mut action = Action::new(what, chain.iter().flat_map(frames).collect());
        if action.place().source.is_none() {
            // Without lines, the kernel's own instruction tells two calls of one function apart.
            action.own = action.stack.len() - 1;
        }
        action
    }

    /// Whether the line tables place an instruction, which they do not if it was merged from several.
    pub(super) fn has_own_line(&self, pc: u32) -> bool {
        let frames = self.frames(pc);
        !frames.is_empty() && frames.iter().all(|it| it.line != 0)
    }

    /// An instruction that stands for several lines has none. The last one before it serves.
    pub(super) fn nearest_frames(&self, pc: u32) -> Vec<Frame> {
        let start = self.function(pc).map_or(pc, |it| it.0.start as u32);
        let mut earlier = (start..=pc).rev().step_by(4).map(|pc| self.frames(pc));
        earlier.find(|frames| frames.first().is_none_or(|it| it.line != 0)).unwrap_or_default()
    }

    /// From the innermost inlined function.
    pub(super) fn frames(&self, pc: u32) -> Vec<Frame> {
        self.lines.lock().get_or_insert_with(|| Lines::parse(self.file.clone())).frames(pc.into())
    }

    /// A chain is an instruction, and then each call that led to it. Gives each chain's place, and whether the instruction is a library's own or a system-scope fence.
    pub(super) fn places<'a>(
        &self,
        chains: impl IntoIterator<Item = &'a [u32]>,
    ) -> Vec<(Place, bool)> {
        let (mut known, mut places) = (self.places.lock(), Vec::new());
        for chain in chains {
            places
                .push(known.entry(chain.into()).or_insert_with(|| self.find_place(chain)).clone());
        }
        places
    }

    fn find_place(&self, chain: &[u32]) -> (Place, bool) {
        let frames = |&pc: &u32| self.nearest_frames(pc).into_iter().map(move |frame| (pc, frame));
        let frames: Vec<_> = chain.iter().flat_map(frames).collect();
        let chosen = frames.iter().find(|it| it.1.is_users()).or(frames.first());
        // Without lines, the kernel's own instruction tells two calls of one function apart.
        let address = chosen.map_or(chain[chain.len() - 1], |it| it.0);
        let function = self.function(address);
        let place = Place {
            source: chosen.map(|(_, it)| Source {
                file: it.file.clone(),
                line: it.line,
                column: it.column,
            }),
            function: function.map_or_else(String::new, |it| it.1.clone()),
            offset: address - function.map_or(0, |it| it.0.start as u32),
            address,
        };
        let is_fixed = |name: &str| {
            ["__ockl_", "__threadfence_system", "cooperative_groups"]
                .iter()
                .any(|it| name.contains(it))
        };
        let by_frame =
            |(_, Frame { file, function, .. }): &(u32, Frame)| is_fixed(file) || is_fixed(function);
        let by_symbol = chain.iter().filter_map(|&pc| self.function(pc)).any(|it| is_fixed(&it.1));
        (place, by_symbol || frames.iter().any(by_frame) || self.is_system_fence(chain[0]))
    }

    /// gfx90a also invalidates L2, gfx942 sets a second bit of scope, and gfx12 names it. Others look
    /// the same.
    fn is_system_fence(&self, pc: u32) -> bool {
        let follows = |it: Instruction| it.mnemonic() == "buffer_invl2";
        self.instruction(pc.wrapping_sub(8)).is_some_and(follows)
            || self.instruction(pc).is_some_and(|it| match it.form {
                Form::Buffer(ref buffer) => it.mnemonic() == "buffer_inv" && buffer.flags.glc,
                Form::Flat(flat) => flat.flags.scope == Some(Scope::System),
                _ => false,
            })
    }
}

fn last_before(sorted: &[Named], address: u64) -> Option<&Named> {
    sorted[..sorted.partition_point(|it| it.0.start <= address)].last()
}
