//! What one instruction makes of the undefined values in a wave's registers.
//!
//! Where that cannot be told for each lane, its result counts as defined.

use std::rc::Rc;

use amdgcn::Instruction;
use amdgcn::decode::{Extension, Form, Operand, Scalar, Vector};
use executor::WaveState;

use super::super::{At, Sanitizer, lanes_of, value};
use super::{Holder, Origin, Shape, Undefined, Value, either, only};
use crate::code::{after, operands};
use crate::launch::Launch;

const EXEC: Operand = Operand::Sgpr(126);

/// An instruction, and the numbered registers that it reads and writes.
pub(crate) struct Operands {
    instruction: Instruction,
    reads: Vec<Operand>,
    writes: Vec<Operand>,
    /// Those that hold something that may still be read.
    live: Vec<Operand>,
}

impl Operands {
    fn at(launch: &Launch, pc: u32) -> Option<Rc<Self>> {
        let analysis = launch.program.analysis(pc, launch.geometry.wave_size)?;
        let liveness = analysis.liveness(analysis.index(pc)?);
        let [reads, writes, live] =
            [liveness.reads, liveness.writes, liveness.before].map(|it| operands(&it).collect());
        Some(Rc::new(Self { instruction: launch.program.instruction(pc)?, reads, writes, live }))
    }
}

/// What an instruction does, before any of it takes effect.
struct Step<'a> {
    undefined: &'a Undefined,
    state: &'a dyn WaveState,
    exec: u64,
    wave_size: u32,
    results: Vec<(Holder, Option<Value>)>,
    used: Option<Value>,
}

impl Sanitizer<'_> {
    pub(crate) fn step(&mut self, at: At<'_>, state: &dyn WaveState) {
        let undefined = &mut self.groups[at.wave_id.slot].waves[at.wave_id.wave].undefined;
        undefined.repeated = undefined.repeated.filter(|&pc| pc == at.pc());
        if undefined.repeated.is_some() {
            return;
        }
        let known = self
            .operands
            .entry(at.pc())
            .or_insert_with(|| Operands::at(self.launch, at.pc()))
            .clone();
        // A function that is called keeps its caller's registers too.
        let is_in_kernel = at.sites.walk(at.site).count() == 1;
        undefined.values.retain(|(holder, _)| match (holder, &known) {
            (_, None) => false,
            (Holder::Register(it) | Holder::Mask(it), Some(known))
                if is_in_kernel && *it != Operand::VCC =>
            {
                known.live.contains(it)
            }
            _ => true,
        });
        let Some(known) = known.filter(|_| !undefined.values.is_empty()) else {
            undefined.is_stepping = false;
            return state.set_stepping(false);
        };
        if known.instruction.mnemonic() == "ds_bpermute_b32" {
            return self.shuffle(at, &known.instruction, state);
        }
        let (exec, wave_size) = (state.exec(), self.launch.geometry.wave_size);
        let mut step = Step { undefined, state, exec, wave_size, results: Vec::new(), used: None };
        let data = step.run(&known);
        let Step { results, used, .. } = step;
        undefined.data = data;
        let cleared = known.writes.iter().map(|&it| (Holder::Register(it), None));
        for (holder, value) in cleared.chain(results) {
            match holder {
                Holder::Register(Operand::Vgpr(_)) => undefined.set(holder, exec, value),
                Holder::Register(it) | Holder::Mask(it) => {
                    undefined
                        .values
                        .retain(|old| old.0 != Holder::Register(it) && old.0 != Holder::Mask(it));
                    undefined.set(holder, !0, value);
                }
                Holder::Private(_) => {}
            }
        }
        if let Some(used) = used {
            // All that follows from it would say the same again.
            undefined.values.retain(|it| it.1.origin.site != used.origin.site);
            self.report_use(used, at.sites);
        }
    }
}

fn computed(value: Option<Value>) -> Option<Value> {
    value.map(|it| Value { origin: Origin { form: Shape::Computed, ..it.origin }, ..it })
}

/// The two operands that an instruction puts side by side in one register, if it does.
fn packed_parts(
    &Vector { name, src: [first, second, third], .. }: &Vector,
) -> Option<[Operand; 2]> {
    match name {
        "v_and_or_b32" | "v_lshl_or_b32" => Some([first, third]),
        "v_perm_b32" | "v_pack_b32_f16" => Some([first, second]),
        _ if name.starts_with("v_cvt_pk") && name.ends_with("_f32") => Some([first, second]),
        _ => None,
    }
}

impl Step<'_> {
    fn register(&self, operand: Operand) -> Option<Value> {
        self.undefined.get(Holder::Register(operand))
    }

    fn any<'b>(&self, operands: impl IntoIterator<Item = &'b Operand>) -> Option<Value> {
        only(operands.into_iter().map(|&it| self.register(it)).fold(None, either), self.exec)
    }

    fn mask(&self, operand: Operand) -> Option<Value> {
        self.undefined.get(Holder::Mask(operand))
    }

    /// The bits of a mask, if they are known.
    fn bits(&self, operand: Operand) -> Option<u64> {
        let word = |index| value(self.state, after(operand, index), 0).map(u64::from);
        Some(word(0)? | if self.wave_size == 64 { word(1)? << 32 } else { 0 })
    }

    fn write(&mut self, registers: &[Operand], value: Option<Value>) {
        self.results.extend(registers.iter().map(|&it| (Holder::Register(it), value)));
    }

    fn copy(&mut self, to: Operand, from: Operand, words: usize) {
        for word in 0..words as u32 {
            self.write(&[after(to, word)], self.register(after(from, word)));
        }
    }

    /// Returns the data registers of a store.
    fn run(
        &mut self,
        Operands { instruction, reads, writes, .. }: &Operands,
    ) -> [Option<Operand>; 2] {
        let name = instruction.mnemonic();
        let (address, data) = match &instruction.form {
            Form::Lds(_) if name.contains("swizzle") || name.contains("permute") => {
                self.across_lanes(reads, writes);
                return [None; 2];
            }
            Form::Lds(it) => (vec![it.address], it.data),
            Form::Flat(it) => (vec![it.address, it.base], [it.data; 2]),
            // An offset that is out of range does no harm.
            Form::Buffer(it) => (vec![it.resource], [it.data; 2]),
            Form::ScalarMemory(it) => (vec![it.base, it.scalar_offset], [Operand::Null; 2]),
            form => {
                match form {
                    Form::Scalar(it) => self.scalar(name, it, reads, writes),
                    Form::Vector(it) => self.vector(it, reads, writes),
                    Form::Dual(pair) => pair.iter().for_each(|it| self.half_of_pair(it)),
                    _ => self.across_lanes(reads, writes),
                }
                return [None; 2];
            }
        };
        let is_plain = ["load", "store", "read", "write"].iter().any(|it| name.contains(it));
        self.used = self.any(reads.iter().filter(|it| !is_plain || address.contains(it)));
        data.map(|it| Some(it).filter(|it| reads.contains(it)))
    }

    fn across_lanes(&mut self, reads: &[Operand], writes: &[Operand]) {
        let whole = self.any(reads).filter(|it| it.lanes == self.exec);
        self.write(writes, computed(whole).map(|it| Value { lanes: !0, ..it }));
    }

    fn half_of_pair(&mut self, vector: &Vector) {
        let count = match vector.name {
            name if name.contains("mov") => 1,
            name if name.contains("fma") || name.contains("acc") => 3,
            _ => 2,
        };
        self.vector(vector, &vector.src[..count], &[vector.dst]);
    }

    fn vector(&mut self, vector: &Vector, reads: &[Operand], writes: &[Operand]) {
        let Vector { name, dst, scalar_dst, src: [first, second, third], extension, .. } = *vector;
        let has = |parts: &[&str]| parts.iter().any(|it| name.contains(it));
        if has(&["_cmp"]) {
            let value = computed(self.any(reads));
            match has(&["_cmpx"]) {
                true => self.used = value,
                false => self.results.push((Holder::Mask(scalar_dst), value)),
            }
        } else if has(&["lane", "wmma", "swap"])
            || matches!(extension, Extension::Dpp(_) | Extension::Dpp8(..))
        {
            self.across_lanes(reads, writes);
        } else if has(&["v_mov_b", "_dual_mov", "accvgpr"]) && reads.len() == writes.len() {
            let copies = Vec::from_iter(
                writes
                    .iter()
                    .zip(reads)
                    .map(|(&to, &from)| (Holder::Register(to), self.register(from))),
            );
            self.results.extend(copies);
        } else if has(&["cndmask"]) {
            let (chooser, bits) = (self.mask(third), self.bits(third).unwrap_or(0));
            let chosen =
                either(only(self.register(first), !bits), only(self.register(second), bits));
            self.write(&[dst], either(chosen, chooser));
        } else if let Some(parts) = packed_parts(vector) {
            // Only the defined part may be stored.
            let [one, other] = parts.map(|it| self.register(it));
            self.write(&[dst], computed(only(one, other.map_or(0, |it| it.lanes))));
        } else if has(&["v_pk_mov"]) {
            for (word, from) in [first, second].into_iter().enumerate() {
                self.copy(
                    after(dst, word as u32),
                    after(from, (vector.op_sel >> word & 1).into()),
                    1,
                );
            }
        } else {
            let mut value = self.any(reads);
            if value.is_some()
                && has(&["mul", "mad", "mac", "fma", "dot", "_and_b32"])
                && !has(&["64", "fmamk", "madmk"])
            {
                // Zero times anything is zero. That leaves what is added.
                let zeros = self.zeros(first) | self.zeros(second);
                let others =
                    reads.iter().filter(|&&it| it == third || ![first, second].contains(&it));
                value = either(only(value, !zeros), self.any(others));
            }
            // A 64-bit or packed instruction may name a register of which it needs nothing.
            if has(&["v_pk_"]) && writes.len() == 2 {
                for (word, &register) in writes.iter().enumerate() {
                    let select = if word == 0 { vector.op_sel } else { vector.op_sel_hi };
                    let sources =
                        [0, 1, 2].map(|at| after(vector.src[at], (select >> at & 1).into()));
                    let value = self.any(sources.iter().filter(|it| reads.contains(it)));
                    self.write(&[register], computed(value));
                }
            } else if has(&["v_mad_u64", "v_mad_i64", "v_mad_co_"]) {
                let low = either(self.any(&[first, second]), self.any(&[third]));
                self.write(&[dst, after(dst, 1)], computed(low));
            } else {
                self.write(
                    &Vec::from_iter(
                        writes.iter().copied().filter(|it| matches!(it, Operand::Vgpr(_))),
                    ),
                    computed(value),
                );
            }
            if has(&["_co_", "div_scale", "v_addc", "v_subb"]) {
                self.results.push((Holder::Mask(scalar_dst), None));
            }
        }
    }

    /// The lanes in which an operand is defined and zero.
    fn zeros(&self, operand: Operand) -> u64 {
        let defined = self.exec & !self.register(operand).map_or(0, |it| it.lanes);
        lanes_of(defined)
            .filter(|&lane| value(self.state, operand, lane) == Some(0))
            .fold(0, |all, lane| all | 1 << lane)
    }

    fn scalar(&mut self, name: &str, scalar: &Scalar, reads: &[Operand], writes: &[Operand]) {
        let Scalar { dst, src: [first, second, _], .. } = *scalar;
        let starts = |prefixes: &[&str]| prefixes.iter().any(|it| name.starts_with(it));
        let (left, right) = (self.mask(first), self.mask(second));
        // Where the other operand is defined, one of its two values decides the result.
        let unless = |own, other: Option<Value>, operand, deciding: u64| {
            let undecided = self.bits(operand).map_or(0, |bits| bits ^ deciding);
            only(own, undecided | other.map_or(0, |it| it.lanes))
        };
        let combined = |[left_decider, right_decider]: [u64; 2]| {
            either(
                unless(left, right, second, right_decider),
                unless(right, left, first, left_decider),
            )
        };
        let mask = match () {
            _ if starts(&["s_cbranch_vcc"]) => {
                return self.used = only(self.mask(Operand::VCC), self.exec);
            }
            _ if starts(&["s_cmp", "s_bitcmp"]) => return self.used = self.any(reads),
            _ if starts(&["s_and_saveexec"]) => {
                self.used = only(left, self.exec);
                None
            }
            _ if starts(&["s_mov_b"]) => {
                self.copy(dst, first, writes.len());
                left
            }
            _ if starts(&["s_and_b"]) => combined([0, 0]),
            _ if starts(&["s_or_b"]) => combined([!0, !0]),
            _ if starts(&["s_andn2_b", "s_and_not1_b"]) => combined([0, !0]),
            _ if starts(&["s_xor_b", "s_not_b"]) => either(left, right),
            _ => None,
        };
        if !starts(&["s_mov_b", "s_cselect", "s_swappc", "s_getpc"]) {
            self.write(writes, computed(self.any(reads)).map(|it| Value { lanes: !0, ..it }));
        }
        match dst {
            EXEC => self.used = self.used.or(only(mask, self.exec)),
            _ if mask.is_some() || dst == Operand::VCC => {
                self.results.push((Holder::Mask(dst), mask))
            }
            _ => {}
        }
    }
}
