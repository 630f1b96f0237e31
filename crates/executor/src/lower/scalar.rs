//! Scalar ALU and program control instructions.

use amdgcn::decode::{Encoding, Generation, Operand, Scalar, Vector};

use super::{Lowering, names};
use crate::meaning::{control, cross_lane};
use crate::state::wave::{Reg, Source};
use crate::value::mode::Mode;
use crate::value::types::Type;
use crate::{PRIVATE_APERTURE, SHARED_APERTURE, meaning};

/// Hardware registers, by the numbers that `s_getreg_b32` takes.
const MODE: u32 = 1;
const STATUS: u32 = 2;
const STATE_PRIV: u32 = 4;
const SH_MEM_BASES: u32 = 15;
const SHADER_CYCLES: u32 = 29;
const SHADER_CYCLES_HI: u32 = 30;

/// The number that gfx12 gives the workgroup's barrier. The others are for traps, or do not exist.
const WORKGROUP_BARRIER: i32 = -1;

/// Hints and waits, which mean nothing where each instruction ends before the next begins.
const IDLE: &[&str] = &[
    "nop",
    "wait",
    "clause",
    "delay_alu",
    "setprio",
    "inst_prefetch",
    "set_inst_prefetch",
    "icache_inv",
    "version",
    "wakeup",
    "incperflevel",
    "decperflevel",
    "ttracedata",
    "cbranch_cdbg",
    "barrier_init",
    "barrier_join",
];

impl Lowering {
    pub(super) fn scalar(&mut self, name: &str, scalar: &Scalar) -> Option<()> {
        self.test_masks(&scalar.src)?;
        let immediate = u32::from(scalar.immediate);
        let signed = scalar.immediate as i16 as u32;
        let target = self.next.wrapping_add_signed(4 * i64::from(scalar.immediate as i16));
        let (dst, next) = (self.register(scalar.dst), Source::constant(self.next));
        let (a, wide) =
            (self.source(scalar.src[0], Type::B32), self.source(scalar.src[0], Type::U64));
        match name {
            _ if IDLE.iter().any(|prefix| name.starts_with(prefix)) => {}
            "endpgm" | "endpgm_saved" | "endpgm_ordered_ps_done" => {
                _ = self.leave(control::END, &[])
            }
            "barrier" => _ = self.emit(control::BARRIER, Reg::SINK, &[]),
            "barrier_signal" | "barrier_signal_isfirst" | "get_barrier_state" => {
                self.split_barrier(name, scalar)?
            }
            "barrier_wait" if signed as i32 == WORKGROUP_BARRIER => {
                self.emit(control::WAIT, Reg::SINK, &[]);
            }
            // No wave of a kernel has joined a named barrier, or can change its count of registers.
            "barrier_leave" | "alloc_vgpr" => self.compute_scalar("mov_b32", Reg::SCC, &[])?,
            "sleep" | "sleep_var" => _ = self.emit(control::SLEEP, Reg::SINK, &[]),
            // Without a debugger, `llvm.debugtrap` does nothing.
            "trap" if immediate == 3 => {}
            "trap" => _ = self.leave(control::TRAP, &[immediate.into()]),
            "sendmsg" => match (immediate, self.generation()) {
                (1, _) => _ = self.emit(control::INTERRUPT, Reg::SINK, &[]),
                // MSG_DEALLOC_VGPRS.
                (3, Generation::Gfx11 | Generation::Gfx12) => {}
                _ => return None,
            },
            // A wave halts only to be ended, in the sequence that stands in for a trap on gfx11.
            "sethalt" => _ = self.leave(control::TRAP, &[2.into()]),
            "sendmsg_rtn_b32" | "sendmsg_rtn_b64" => {
                // MSG_RTN_GET_REALTIME. The others ask for the doorbell and the like.
                let time = (immediate & 0xff == 0x83).then(|| self.clock(10));
                self.compute_scalar(
                    &name.replace("sendmsg_rtn", "mov"),
                    dst?,
                    &[time.unwrap_or(Source::ZERO)],
                )?;
            }

            "branch" => self.branch(control::BRANCH, &[], target),
            _ if name.starts_with("cbranch_") => {
                let (reg, handlers) = match &name[8..] {
                    "scc0" => (Reg::SCC, control::BRANCH_IF_ZERO),
                    "scc1" => (Reg::SCC, control::BRANCH_UNLESS_ZERO),
                    "vccz" => (Reg::VCC, control::BRANCH_IF_ZERO),
                    "vccnz" => (Reg::VCC, control::BRANCH_UNLESS_ZERO),
                    "execz" => (Reg::EXEC, control::BRANCH_IF_ZERO),
                    "execnz" => (Reg::EXEC, control::BRANCH_UNLESS_ZERO),
                    _ => return None,
                };
                let last = reg.plus((self.mode.wave64() && reg != Reg::SCC).into());
                self.branch(handlers, &[reg.into(), last.into()], target);
            }
            "subvector_loop_begin" | "subvector_loop_end" => {
                let (is_end, taken) = (u32::from(name.ends_with("end")), Reg::SCALAR_TEMPORARY);
                self.emit(control::SUBVECTOR_LOOP, dst?, &[is_end.into()]).mask = taken;
                self.branch(control::BRANCH_UNLESS_ZERO, &[taken.into(); 2], target);
            }
            "getpc_b64" => self.compute_scalar("mov_b64", dst?, &[next])?,
            "setpc_b64" => _ = self.leave(control::JUMP, &[wide?]),
            "swappc_b64" => self.leave(control::JUMP, &[wide?, next]).dst = dst?,
            "call_b64" => {
                self.compute_scalar("mov_b64", dst?, &[next])?;
                self.branch(control::BRANCH, &[], target);
            }

            "getreg_b32" => self.get_register(dst?, immediate)?,
            "setreg_b32" => self.set_register(dst?.into(), immediate),
            "setreg_imm32_b32" => self.set_register(a?, immediate),
            "round_mode" => self.mode = self.mode.with_register(0x0f, immediate),
            "denorm_mode" => self.mode = self.mode.with_register(0xf0, immediate << 4),
            "set_gpr_idx_on" | "set_gpr_idx_idx" => {
                self.compute_scalar("insert", Reg::M0, &[a?, Reg::M0.into(), 0xff.into()])?;
                if name.ends_with("on") {
                    self.index_operands(immediate >> 8)?;
                }
            }
            "set_gpr_idx_mode" => self.index_operands(immediate)?,
            "set_gpr_idx_off" => self.mode = self.mode.with_indexed(0),
            "movrels_b32" | "movrels_b64" | "movreld_b32" | "movreld_b64" => {
                let (words, source) = if name.ends_with("64") { (2, wide?) } else { (1, a?) };
                let mut sources = [source, Source::ZERO, Source::ZERO, words.into()];
                sources[if name.starts_with("movrels") { 1 } else { 2 }] = Reg::M0.into();
                self.emit(cross_lane::MOVE_INDEXED, dst?, &sources);
            }
            "movrelsd_2_b32" => {
                let [from, to] = self.two_offsets()?;
                self.emit(cross_lane::MOVE_INDEXED, dst?, &[a?, from, to, 1.into()]);
            }

            // How compilers spell a sign bit.
            "brev_b32" if let Some(bits) = a?.as_constant() => {
                self.compute_scalar("mov_b32", dst?, &[(bits as u32).reverse_bits().into()])?
            }
            "movk_i32" => self.compute_scalar("mov_b32", dst?, &[signed.into()])?,
            "addk_i32" | "mulk_i32" => {
                self.compute_scalar(&name.replace('k', ""), dst?, &[dst?.into(), signed.into()])?
            }
            "cmovk_i32" => self.compute_scalar(
                "cselect_b32",
                dst?,
                &[signed.into(), dst?.into(), Reg::SCC.into()],
            )?,
            "cmov_b32" => {
                self.compute_scalar("cselect_b32", dst?, &[a?, dst?.into(), Reg::SCC.into()])?
            }
            "cmov_b64" => {
                self.compute_scalar("cselect_b64", dst?, &[wide?, dst?.into(), Reg::SCC.into()])?
            }
            // In the newer manuals, equal sources set SCC.
            "max_i32" | "max_u32"
                if self.family.extends_gfx940() || self.generation() >= Generation::Gfx11 =>
            {
                let b = self.source(scalar.src[1], Type::B32)?;
                self.compute_scalar(&format!("{name}_or_equal"), dst?, &[a?, b])?
            }
            _ if name.starts_with("bitset") => {
                self.compute_scalar(name, dst?, &[a?, dst?.into()])?
            }
            _ if name.starts_with("cmpk") => {
                let constant = if name.ends_with("i32") { signed } else { immediate };
                self.compute_scalar(
                    &name.replace('k', ""),
                    Reg::SINK,
                    &[dst?.into(), constant.into()],
                )?;
            }
            _ if name.contains("exec_") => {
                let (stem, kind) = (name.split('_').next()?, name.rsplit('_').next()?);
                let (mov, mut source) =
                    (format!("mov_{kind}"), if kind == "b64" { wide? } else { a? });
                let saves = name.contains("saveexec");
                if saves && source.reg.overlaps(2, dst?, 2) {
                    self.compute_scalar(&mov, Reg::SCALAR_TEMPORARY, &[source])?;
                    source = Reg::SCALAR_TEMPORARY.into();
                }
                if saves {
                    self.compute_scalar(&mov, dst?, &[Reg::EXEC.into()])?;
                }
                self.compute_scalar(
                    &format!("{stem}_{kind}"),
                    Reg::EXEC,
                    &[source, Reg::EXEC.into()],
                )?;
                if !saves {
                    self.compute_scalar(&mov, dst?, &[Reg::EXEC.into()])?;
                }
            }
            _ if name.contains("f32") || name.contains("f16") => self.scalar_float(name, scalar)?,
            _ => {
                let (meaning, mut sources) = (meaning::scalar(name)?, [Source::ZERO; 3]);
                for ((source, &kind), operand) in
                    sources.iter_mut().zip(meaning.sources).zip(scalar.src)
                {
                    *source =
                        self.source(if kind == Type::Bit { Operand::Scc } else { operand }, kind)?;
                }
                self.apply(
                    meaning,
                    if meaning.result == Type::Nothing { Reg::SINK } else { dst? },
                    &sources,
                );
            }
        }
        Some(())
    }

    fn split_barrier(&mut self, name: &str, scalar: &Scalar) -> Option<()> {
        let (exists, state) =
            (scalar.src[0] == Operand::Integer(WORKGROUP_BARRIER), Reg::SCALAR_TEMPORARY);
        match (name, exists) {
            ("get_barrier_state", true) => {
                self.emit(control::BARRIER_STATE, self.register(scalar.dst)?, &[]);
            }
            ("get_barrier_state", false) => {
                self.compute_scalar("mov_b32", self.register(scalar.dst)?, &[])?
            }
            ("barrier_signal_isfirst", true) => {
                self.emit(control::BARRIER_STATE, state, &[]);
                self.compute_scalar("cmp_lt_u32", Reg::SINK, &[state.into(), (1 << 16).into()])?;
            }
            ("barrier_signal_isfirst", false) => self.compute_scalar("mov_b32", Reg::SCC, &[])?,
            _ => {}
        }
        if exists && name.starts_with("barrier_signal") {
            self.emit(control::SIGNAL, Reg::SINK, &[]);
        }
        Some(())
    }

    /// The offsets of a source and of a destination, which M0 holds in its halves.
    pub(super) fn two_offsets(&mut self) -> Option<[Source; 2]> {
        let fields = [0, 1].map(|half| Reg::SCALAR_TEMPORARY.plus(half));
        for (field, shift) in fields.into_iter().zip([0, 16]) {
            let sources = [Reg::M0.into(), (0x3ff << shift).into(), shift.into()];
            self.compute_scalar("extract", field, &sources)?;
        }
        Some(fields.map(Source::from))
    }

    /// Chooses the operands that VGPR indexing applies to, which M0 shows too.
    fn index_operands(&mut self, operands: u32) -> Option<()> {
        self.mode = self.mode.with_indexed(operands);
        self.compute_scalar(
            "insert",
            Reg::M0,
            &[(operands << 12).into(), Reg::M0.into(), 0xf000.into()],
        )
    }

    /// Reads a clock that ticks every so many nanoseconds.
    pub(super) fn clock(&mut self, period: u32) -> Source {
        self.emit(control::CLOCK, Reg::SCALAR_TEMPORARY, &[period.into()]);
        Reg::SCALAR_TEMPORARY.into()
    }

    fn get_register(&mut self, dst: Reg, selector: u32) -> Option<()> {
        let (offset, mask) = register_field(selector);
        let gfx12 = self.generation() == Generation::Gfx12;
        let value = match selector & 63 {
            MODE => (self.mode.register() & self.mode_bits()).into(),
            // gfx12 has moved SCC here.
            STATE_PRIV if gfx12 => {
                let sources = [(1 << 9).into(), Source::ZERO, Reg::SCC.into()];
                self.compute_scalar("cselect_b32", Reg::SCALAR_TEMPORARY, &sources)?;
                Reg::SCALAR_TEMPORARY.into()
            }
            SHADER_CYCLES if gfx12 => self.clock(1),
            SHADER_CYCLES_HI if gfx12 => self.clock(1).word(1),
            STATUS => {
                let name = format!("status_{}", self.mask_type());
                let scc = if gfx12 { Reg::ZERO } else { Reg::SCC };
                let sources = [scc, Reg::EXEC, Reg::VCC].map(Source::from);
                self.compute_scalar(&name, Reg::SCALAR_TEMPORARY, &sources)?;
                Reg::SCALAR_TEMPORARY.into()
            }
            SH_MEM_BASES => (((SHARED_APERTURE >> 32) | (PRIVATE_APERTURE >> 48)) as u32).into(),
            SHADER_CYCLES => {
                let time = self.clock(1);
                self.compute_scalar("insert", time.reg, &[time, Source::ZERO, 0xf_ffff.into()])?;
                time
            }
            // Every wave is the first of the first compute unit, and has raised no exception.
            _ => Source::ZERO,
        };
        self.compute_scalar("extract", dst, &[value, mask.into(), offset.into()])
    }

    /// The bits that this processor's MODE has.
    fn mode_bits(&self) -> u32 {
        if self.generation() == Generation::Gfx12 { !Mode::DX10_CLAMP_AND_IEEE } else { !0 }
    }

    /// Only MODE has an effect. The others say where scratch lies, or concern traps.
    fn set_register(&mut self, value: Source, selector: u32) {
        let (offset, mask) = register_field(selector);
        let mask = mask & self.mode_bits();
        match (selector & 63, value.as_constant()) {
            (MODE, Some(value)) => {
                self.mode = self.mode.with_register(mask, (value as u32) << offset)
            }
            (MODE, None) => {
                let sources = [value, mask.into(), offset.into(), Source::constant(self.next)];
                self.leave(control::SET_MODE, &sources);
            }
            _ => {}
        }
    }

    /// Scalar floating point, from gfx1150 on.
    fn scalar_float(&mut self, name: &str, scalar: &Scalar) -> Option<()> {
        let high = name == "cvt_hi_f32_f16";
        let operation =
            if high { "cvt_f32_f16".into() } else { names::vector(name, Generation::Gfx11) };
        let addend = if name.starts_with("fmac") { scalar.dst } else { scalar.src[2] };
        let mut vector = Vector::new(
            "",
            0,
            Operand::Sgpr(Reg::SCALAR_TEMPORARY.number()),
            [scalar.src[0], scalar.src[1], addend],
        );
        vector.op_sel = high.into();
        self.in_first_lane(&operation, &vector, scalar.dst)
    }

    /// A vector instruction in the first lane alone, whose result goes to a scalar register or SCC.
    pub(super) fn in_first_lane(
        &mut self,
        name: &str,
        vector: &Vector,
        dst: Operand,
    ) -> Option<()> {
        self.move_mask(Reg::SAVED_EXEC, Reg::EXEC)?;
        self.move_mask(Reg::EXEC, 1)?;
        let value = self.compute("mov_b32", &[Source::ZERO])?;
        self.arithmetic(name, vector, Encoding::Vop3, value.reg)?;
        self.move_mask(Reg::EXEC, Reg::SAVED_EXEC)?;
        match name.starts_with("cmp") {
            true => self.compute_scalar("mov_b32", Reg::SCC, &[Reg::SCALAR_TEMPORARY.into()])?,
            false => _ = self.emit(cross_lane::READ_LANE, self.register(dst)?, &[value]),
        }
        Some(())
    }
}

/// The offset and the bits of the field that `s_getreg_b32` or `s_setreg_b32` selects.
fn register_field(selector: u32) -> (u32, u32) {
    let offset = selector >> 6 & 31;
    (offset, u32::MAX >> (31 - (selector >> 11)) << offset)
}
