//! Follows undefined values, as MemorySanitizer does: what nothing wrote, and what was shuffled from
//! an inactive lane. A program may copy one, compute with it, and throw the result away. It is a
//! finding once it decides a branch or an address, or is stored as a result.
//!
//! Most waves never hold one. One that does is stepped through its instructions until it holds none.

mod step;

use amdgcn::Instruction;
use amdgcn::decode::{Form, Generation, Operand};
use executor::{Access, Run, Space, WaveState};

pub(super) use self::step::Operands;
use super::{Area, At, Sanitizer, lanes_of, value};
use crate::cache_line::pieces;
use crate::code::after;
use crate::finding::{Finding, Kind};
use crate::launch::{Launch, WaveId};
use crate::site::{Site, Sites};

/// Where an undefined value came from.
#[derive(Clone, Copy)]
pub(super) struct Origin {
    wave_id: WaveId,
    site: Site,
    lane: u32,
    /// The memory, the address and the size of a load. A shuffle has none.
    load: Option<(Space, u64, u32)>,
    form: Shape,
}

#[derive(Clone, Copy, PartialEq)]
enum Shape {
    /// A word of a wider load, as a struct's padding is.
    Padding,
    Copied,
    Computed,
}

#[derive(Clone, Copy, PartialEq)]
enum Holder {
    Register(Operand),
    /// A scalar register with a bit for each lane.
    Mask(Operand),
    /// A word of the lanes' stacks.
    Private(u64),
}

#[derive(Clone, Copy)]
struct Value {
    lanes: u64,
    origin: Origin,
}

/// The undefined values of one wave.
#[derive(Default)]
pub(super) struct Undefined {
    values: Vec<(Holder, Value)>,
    pub is_stepping: bool,
    /// The instruction that it begins again, having just started to be stepped.
    pub repeated: Option<u32>,
    /// The data registers of the store that it is at.
    data: [Option<Operand>; 2],
}

impl Undefined {
    fn get(&self, holder: Holder) -> Option<Value> {
        self.values.iter().find(|it| it.0 == holder).map(|it| it.1)
    }

    /// Those of `lanes` become what `value` says of them.
    fn set(&mut self, holder: Holder, lanes: u64, value: Option<Value>) {
        let kept = self.get(holder).map(|it| Value { lanes: it.lanes & !lanes, ..it });
        self.values.retain(|it| it.0 != holder);
        self.values.extend(either(only(value, lanes), kept).map(|it| (holder, it)));
    }

    fn start_stepping(&mut self, pc: u32, state: &dyn WaveState) {
        if !std::mem::replace(&mut self.is_stepping, true) {
            self.repeated = Some(pc);
            state.set_stepping(true);
        }
    }
}

fn only(value: Option<Value>, lanes: u64) -> Option<Value> {
    value.map(|it| Value { lanes: it.lanes & lanes, ..it }).filter(|it| it.lanes != 0)
}

/// The lanes of both, with the origin of the first.
fn either(first: Option<Value>, second: Option<Value>) -> Option<Value> {
    let (first, second) = (only(first, !0), only(second, !0));
    first.or(second).map(|it| Value { lanes: it.lanes | second.map_or(0, |it| it.lanes), ..it })
}

impl Origin {
    fn kind(&self) -> Kind {
        if self.load.is_some() { Kind::UninitialisedRead } else { Kind::InactiveShuffle }
    }

    fn finding(&self, launch: &Launch, sites: &Sites) -> Finding {
        let at = At { wave_id: self.wave_id, site: self.site, sites };
        match self.load {
            Some((space, address, size)) => {
                let action = at.action(
                    launch,
                    format!("read of {}", crate::finding::counted(size.into(), "byte")),
                    self.lane,
                );
                let title = super::report::named("uninitialised read", space);
                launch.located(launch.finding(self.kind(), title, vec![action]), space, address)
            }
            None => {
                let actions = vec![at.action(launch, "shuffle", self.lane)];
                launch.finding(self.kind(), "use of a value from an inactive lane", actions)
            }
        }
    }
}

impl Sanitizer<'_> {
    fn report_use(&mut self, Value { lanes, origin }: Value, sites: &Sites) {
        for _ in lanes_of(lanes) {
            self.report(origin.kind(), origin.site, |launch| origin.finding(launch, sites));
        }
    }

    /// One lane's load gives `register` a word that nothing wrote.
    pub(super) fn load_undefined(
        &mut self,
        at: At<'_>,
        access: &Access<'_>,
        lane: Run,
        register: Operand,
        is_padding: bool,
    ) {
        let own = Origin {
            wave_id: at.wave_id,
            site: at.site,
            lane: lane.lanes.trailing_zeros(),
            load: Some((access.space, lane.address, access.size)),
            form: if is_padding { Shape::Padding } else { Shape::Copied },
        };
        let stored =
            self.groups[at.wave_id.slot].undefined_in_lds.filter(|_| access.space == Space::Lds);
        let (lanes, undefined) =
            (if access.scalar { !0 } else { lane.lanes }, &mut self.wave(at.wave_id).undefined);
        let (holder, value) =
            (Holder::Register(register), Value { lanes, origin: stored.unwrap_or(own) });
        undefined.set(holder, !0, either(undefined.get(holder), Some(value)));
        undefined.start_stepping(access.pc, access.state);
        self.has_undefined = true;
    }

    /// For `ds_bpermute_b32`, in which each lane names the lane that it reads.
    pub(super) fn shuffle(&mut self, at: At<'_>, instruction: &Instruction, state: &dyn WaveState) {
        let (exec, wave_size) = (state.exec(), self.launch.geometry.wave_size);
        let undefined = &mut self.groups[at.wave_id.slot].waves[at.wave_id.wave].undefined;
        let Form::Lds(lds) = &instruction.form else { return };
        if exec.count_ones() == wave_size && !undefined.is_stepping {
            return;
        }
        let within_halves =
            matches!(instruction.isa.family().generation(), Generation::Gfx10 | Generation::Gfx11);
        let reach = if within_halves { 31 } else { wave_size - 1 };
        let reading = |sources: u64| {
            let address =
                |lane| value(state, lds.address, lane).unwrap_or(0).wrapping_add(lds.offset.into());
            let source = |lane| (address(lane) >> 2) & reach | lane & !reach;
            lanes_of(exec)
                .filter(|&lane| sources >> source(lane) & 1 != 0)
                .fold(0u64, |all, lane| all | 1 << lane)
        };
        let lanes = reading(!exec);
        let origin = Origin {
            wave_id: at.wave_id,
            site: at.site,
            lane: lanes.trailing_zeros(),
            load: None,
            form: Shape::Computed,
        };
        let moved = undefined
            .get(Holder::Register(lds.data[0]))
            .map(|it| Value { lanes: reading(it.lanes & exec), ..it });
        undefined.set(
            Holder::Register(lds.dst),
            exec,
            either(moved, Some(Value { lanes, origin })),
        );
        if lanes != 0 {
            undefined.start_stepping(at.pc(), state);
            self.has_undefined = true;
        }
    }

    /// For an access of a wave that is stepped, once it has been checked.
    #[cold]
    pub(super) fn move_undefined(&mut self, at: At<'_>, access: &Access<'_>) {
        let data = self.wave(at.wave_id).undefined.data[usize::from(access.first_word != 0)];
        let results = if access.writes { Vec::new() } else { self.results(access) };
        for word in 0..access.size.div_ceil(4) {
            let undefined = &mut self.wave(at.wave_id).undefined;
            let stored = data
                .filter(|_| !access.reads)
                .and_then(|it| undefined.get(Holder::Register(after(it, word))));
            if access.space != Space::Private && stored.is_none() {
                continue;
            }
            for lane in access.each_lane() {
                let (address, undefined) =
                    (lane.address + 4 * u64::from(word), &mut self.wave(at.wave_id).undefined);
                let slot = Holder::Private(address & !3);
                match (access.space, results.get(word as usize), only(stored, lane.lanes)) {
                    (Space::Private, Some(&(register, _)), _) => {
                        undefined.set(Holder::Register(register), lane.lanes, undefined.get(slot))
                    }
                    (Space::Private, None, stored) => undefined.set(slot, lane.lanes, stored),
                    (_, _, Some(stored)) => self.store_undefined(at, access, address, stored),
                    _ => {}
                }
            }
        }
    }

    /// One lane's word.
    fn store_undefined(
        &mut self,
        at: At<'_>,
        access: &Access<'_>,
        address: u64,
        value @ Value { origin, .. }: Value,
    ) {
        let (bytes, group) = (access.size.min(4).into(), &mut self.groups[at.wave_id.slot]);
        if access.space == Space::Lds {
            if address + bytes <= self.launch.geometry.lds_size.into() {
                pieces(address, bytes).for_each(|(line, mask)| group.written.unmark(line, mask));
                group.undefined_in_lds = Some(origin);
            }
            return;
        }
        // The runtime's own memory, such as that of `printf`, takes whole registers.
        let Area::Allocation(allocation) = &self.recent[access].area else { return };
        let is_copy_of_global =
            origin.form == Shape::Copied && matches!(origin.load, Some((Space::Global, ..)));
        if origin.form != Shape::Padding && (!is_copy_of_global || allocation.is_on_host()) {
            self.report_use(value, at.sites);
        } else if allocation.holds(address, bytes) {
            allocation.mark_unwritten(address, bytes);
            if is_copy_of_global {
                allocation.report_when_fetched(address, || origin.finding(self.launch, at.sites));
            }
        }
    }
}
