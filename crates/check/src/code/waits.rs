//! Which loads are in flight at each instruction, by the counters that `s_waitcnt` waits for.
//!
//! The rules are those of LLVM's `SIInsertWaitcnts`. A counter of vector loads or of LDS counts down in
//! order, so a wait for N completes all but the newest N. Scalar loads complete in any order, and only
//! a wait for 0 proves anything of them. Where a card may be kinder than LLVM assumes, so is this.
//!
//! All paths through a function are tried first. Only if one lacks a wait are its waves followed, since
//! assembly that is written by hand has paths that no wave takes.

use std::collections::BTreeSet;

use amdgcn::decode::{Form, Generation, Operand};
use amdgcn::{Control, Instruction, Registers};

use crate::program::Flow;

pub(crate) const VECTOR: usize = 0;
const LDS: usize = 1;
const SCALAR: usize = 2;
const SAMPLE: usize = 3;
/// In a wait, a counter that it leaves alone. In a load, one that it is not on.
const NONE: u8 = u8::MAX;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Effect {
    Nothing,
    /// With a bit for each counter that it raises.
    Issues(u8),
    /// With how many may be left on each counter.
    Waits([u8; 4]),
}

impl Effect {
    pub(crate) fn raises(self, counter: usize) -> bool {
        matches!(self, Self::Issues(counters) if counters >> counter & 1 != 0)
    }
}

/// What the rules need of an instruction.
struct Facts {
    effect: Effect,
    /// Whether it may use only half of a register.
    is_half: bool,
    is_half_load: bool,
    starts_stretch: bool,
}

pub(crate) struct Waits {
    facts: Vec<Facts>,
    generation: Generation,
    /// Whether it loads straight into LDS. Each wait and each vector access then begins a stretch.
    pub has_direct_loads: bool,
}

/// In the order of the instructions.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct InFlight(Vec<Load>);

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Load {
    index: usize,
    /// How many later instructions each of its counters has.
    newer: [u8; 4],
}

/// An instruction that touches the destination of a load in flight.
#[derive(Clone, Copy)]
pub(crate) struct Hazard {
    pub load: usize,
    pub user: usize,
    pub is_read: bool,
}

impl Waits {
    pub(super) fn needed(flow: &Flow, code: &[Option<Instruction>]) -> Option<Self> {
        let (function, liveness) = flow;
        let generation = code.iter().flatten().next()?.isa.family().generation();
        let has_direct_loads = code.iter().flatten().any(is_direct);
        let facts = code.iter().zip(liveness).map(|(instruction, live)| {
            let returns = live.writes != Registers::default();
            let effect = instruction.as_ref().map_or(Effect::Nothing, |it| effect(it, returns));
            let name = instruction.as_ref().map_or("", Instruction::mnemonic);
            let counts = matches!(effect, Effect::Waits(_)) || effect.raises(VECTOR);
            Facts {
                effect,
                is_half: name.contains("16") && !name.contains("x16") || name.contains("_mix"),
                is_half_load: name.contains("_d16"),
                starts_stretch: has_direct_loads && counts,
            }
        });
        let mut this = Self { facts: facts.collect(), generation, has_direct_loads };
        this.facts[0].starts_stretch = true;
        for (index, _) in
            function.steps().iter().enumerate().filter(|it| it.1.control != Control::Next)
        {
            let next = function.successors(index).chain([index + 1]).filter(|&it| it < code.len());
            next.for_each(|it| this.facts[it].starts_stretch = true);
        }
        (has_direct_loads || this.has_hazard(flow)).then_some(this)
    }

    /// Where each begins. Control enters a stretch only there, and leaves it only at its end.
    pub(super) fn stretches(&self) -> impl Iterator<Item = usize> {
        (0..self.facts.len()).filter(|&index| self.facts[index].starts_stretch)
    }

    pub(crate) fn effect(&self, index: usize) -> Effect {
        self.facts[index].effect
    }

    /// On any path.
    fn has_hazard(&self, flow: &Flow) -> bool {
        let mut before = vec![InFlight::default(); self.facts.len()];
        let (mut pending, mut hazards) = (BTreeSet::new(), Vec::new());
        pending.extend(self.stretches());
        while let Some(first) = pending.pop_first().filter(|_| hazards.is_empty()) {
            let mut state = before[first].clone();
            let last = self.run(flow, first, &mut state, &mut hazards);
            pending.extend(flow.0.successors(last).filter(|&next| before[next].join(&state)));
        }
        !hazards.is_empty()
    }

    /// Follows the stretch that begins at `first`, and returns where it ends.
    pub(crate) fn run(
        &self,
        (function, liveness): &Flow,
        first: usize,
        InFlight(loads): &mut InFlight,
        hazards: &mut Vec<Hazard>,
    ) -> usize {
        let rest = self.facts[first + 1..].iter().take_while(|it| !it.starts_stretch);
        let (last, none) = (first + rest.count(), Registers::default());
        // At least the destinations of `loads`.
        let mut awaited = loads.iter().fold(none, |all, it| all | liveness[it.index].writes);
        for index in first..=last {
            if matches!(function.steps()[index].control, Control::Call(_) | Control::Return) {
                // The function that takes over waits.
                loads.clear();
                continue;
            }
            let (live, facts) = (&liveness[index], &self.facts[index]);
            if awaited & (live.reads | live.writes) != none {
                loads.retain(|load| {
                    let hazard = self.hazard(liveness, load.index, index);
                    hazards.extend(hazard);
                    hazard.is_none()
                });
                awaited = loads.iter().fold(none, |all, it| all | liveness[it.index].writes);
            }
            match facts.effect {
                Effect::Nothing => {}
                Effect::Waits(left) => loads.retain(|load| !load.is_complete(left)),
                Effect::Issues(_) => {
                    let is_on = |counter| facts.effect.raises(counter);
                    for counter in [VECTOR, LDS, SAMPLE].into_iter().filter(|&it| is_on(it)) {
                        loads
                            .iter_mut()
                            .for_each(|it| it.newer[counter] = it.newer[counter].saturating_add(1));
                    }
                    loads.retain(|load| {
                        load.index != index && !load.is_complete(self.largest_counts())
                    });
                    if live.writes != none {
                        let newer =
                            std::array::from_fn(|counter| if is_on(counter) { 0 } else { NONE });
                        loads.insert(
                            loads.partition_point(|it| it.index < index),
                            Load { index, newer },
                        );
                        awaited = awaited | live.writes;
                    }
                }
            }
        }
        last
    }

    /// A wave stalls rather than let a counter pass these.
    fn largest_counts(&self) -> [u8; 4] {
        match self.generation {
            Generation::Gfx8 => [15, 15, NONE, NONE],
            Generation::Gfx9 => [63, 15, NONE, NONE],
            _ => [63, 63, NONE, 63],
        }
    }

    fn hazard(&self, liveness: &[amdgcn::Liveness], load: usize, user: usize) -> Option<Hazard> {
        let (destination, live, none) =
            (liveness[load].writes, &liveness[user], Registers::default());
        let (first, second) = (&self.facts[load], &self.facts[user]);
        let reads = if second.is_half_load { live.reads - live.writes } else { live.reads };
        let is_read = destination & reads != none;
        // The later of two loads on one counter arrives later, but for gfx12's vector loads.
        let is_in_order = first.effect == second.effect
            && (self.generation < Generation::Gfx12 || first.effect != Effect::Issues(1 << VECTOR));
        let is_hazard = is_read || destination & live.writes != none && !is_in_order;
        (is_hazard && !(first.is_half_load && second.is_half)).then_some(Hazard {
            load,
            user,
            is_read,
        })
    }
}

impl InFlight {
    /// Adds what another path has in flight, and returns whether that changed anything.
    fn join(&mut self, other: &Self) -> bool {
        let before = self.clone();
        for load in &other.0 {
            match self.0.binary_search_by_key(&load.index, |it| it.index) {
                Ok(at) => {
                    self.0[at].newer =
                        std::array::from_fn(|it| load.newer[it].min(self.0[at].newer[it]))
                }
                Err(at) => self.0.insert(at, *load),
            }
        }
        *self != before
    }
}

impl Load {
    /// A flat load is on two counters, and needs only that of the memory which it reaches.
    fn is_complete(&self, left: [u8; 4]) -> bool {
        self.newer.into_iter().zip(left).any(|(newer, left)| newer != NONE && newer >= left)
    }
}

fn is_direct(instruction: &Instruction) -> bool {
    let has_flag = match &instruction.form {
        Form::Buffer(it) => it.flags.lds,
        Form::Flat(it) => it.flags.lds,
        _ => return false,
    };
    instruction.mnemonic().contains("load") && (has_flag || instruction.mnemonic().contains("_lds"))
}

/// `returns` says whether it writes registers.
fn effect(instruction: &Instruction, returns: bool) -> Effect {
    let (name, generation) = (instruction.mnemonic(), instruction.isa.family().generation());
    let starts = |prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it));
    let counter = match &instruction.form {
        Form::Scalar(wait) if starts(&["s_wait"]) => {
            // Where a register adds to the count, that cannot be known here.
            let is_constant = !starts(&["s_waitcnt_"]) || wait.dst == Operand::Null;
            return waits(name, if is_constant { wait.immediate } else { 0 }, generation);
        }
        Form::ScalarMemory(_) => SCALAR,
        Form::Lds(_) => LDS,
        _ if starts(&["s_sendmsg_rtn"]) => SCALAR,
        _ if starts(&["image_sample", "image_gather", "image_msaa"])
            && generation >= Generation::Gfx12 =>
        {
            SAMPLE
        }
        _ if starts(&["global_", "flat_", "scratch_", "buffer_", "tbuffer_", "image_"]) => {
            let is_counted = generation < Generation::Gfx10
                || returns
                || is_direct(instruction)
                || name == "global_inv";
            return Effect::Issues(
                u8::from(is_counted) << VECTOR | u8::from(starts(&["flat_"])) << LDS,
            );
        }
        _ => return Effect::Nothing,
    };
    Effect::Issues(1 << counter)
}

fn waits(name: &str, immediate: u16, generation: Generation) -> Effect {
    let field = |low: u16, width: u16| (immediate >> low & ((1 << width) - 1)) as u8;
    let shared = |vector, other| [vector, other, other, NONE];
    Effect::Waits(match (name, generation) {
        ("s_waitcnt", Generation::Gfx8) => shared(field(0, 4), field(8, 4)),
        ("s_waitcnt", Generation::Gfx9) => shared(field(0, 4) | field(14, 2) << 4, field(8, 4)),
        ("s_waitcnt", Generation::Gfx10) => shared(field(0, 4) | field(14, 2) << 4, field(8, 6)),
        ("s_waitcnt", Generation::Gfx11) => shared(field(10, 6), field(4, 6)),
        ("s_waitcnt" | "s_wait_idle", _) => [0; 4],
        ("s_waitcnt_vmcnt" | "s_wait_loadcnt", _) => shared(field(0, 6), NONE),
        ("s_waitcnt_lgkmcnt", _) => shared(NONE, field(0, 6)),
        ("s_wait_dscnt" | "s_wait_storecnt_dscnt", _) => [NONE, field(0, 6), NONE, NONE],
        ("s_wait_loadcnt_dscnt", _) => [field(8, 6), field(0, 6), NONE, NONE],
        ("s_wait_kmcnt", _) => [NONE, NONE, field(0, 5), NONE],
        ("s_wait_samplecnt", _) => [NONE, NONE, NONE, field(0, 6)],
        _ => return Effect::Nothing,
    })
}
