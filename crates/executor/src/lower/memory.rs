//! Memory instructions. Their names say what they move.

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use amdgcn::Family;
use amdgcn::decode::{
    Buffer, Encoding, Flat, Generation, MemoryFlags, Operand, ScalarMemory, Scope,
};

use super::Lowering;
use crate::meaning::{control, cross_lane, memory};
use crate::op::access::{Access, Addressing, Direction, Flush, Update};
use crate::op::{Payload, Transposition};
use crate::state::wave::{Reg, Source};
use crate::value::alu::Alu;
use crate::value::mode::Precision;
use crate::value::types::Type;

/// What an instruction does with each lane's bytes.
#[derive(Clone, Copy)]
pub(super) struct Transfer {
    pub(super) direction: Direction,
    pub(super) size: u8,
    pub(super) signed: bool,
    /// The offset of the register's half, if only a half takes part.
    pub(super) half: Option<u32>,
    /// Whether it is two elements, each with an address of its own.
    pub(super) paired: bool,
    pub(super) update: Option<Update>,
    /// Whether the update is a sum of floats.
    pub(super) sums: bool,
    pub(super) alu: Option<Alu>,
}

/// The operands of an access: see `op::access`.
#[derive(Clone, Copy)]
pub(super) struct Address {
    pub(super) addressing: Addressing,
    pub(super) vector: Source,
    pub(super) scalar: Source,
    pub(super) offset: u32,
    /// Between the two halves of a load.
    pub(super) gap: u32,
    pub(super) index: Source,
}

impl Address {
    pub(super) fn new(addressing: Addressing, vector: Source, scalar: Source, offset: u32) -> Self {
        Self { addressing, vector, scalar, offset, gap: 0, index: Source::ZERO }
    }
}

/// Numbers global accesses in turn, so that those which run together seldom share a window.
fn site(addressing: Addressing) -> u8 {
    static NEXT: AtomicU8 = AtomicU8::new(0);
    NEXT.fetch_add((!matches!(addressing, Addressing::Lds | Addressing::Scratch)).into(), Relaxed)
}

/// The size in a part of a name, and whether it is signed.
fn sized(part: &str) -> Option<(u8, bool)> {
    Some(match part {
        "byte" | "ubyte" => (1, false),
        "sbyte" => (1, true),
        "short" | "ushort" => (2, false),
        "sshort" => (2, true),
        "dword" => (4, false),
        _ => match part.strip_prefix("dwordx") {
            Some(count) => (4 * count.parse::<u8>().ok()?, false),
            None => {
                let size = part.strip_prefix(['b', 'u', 'i', 'f'])?.parse::<u16>().ok()? / 8;
                (size as u8, size < 4 && part.starts_with('i'))
            }
        },
    })
}

impl Transfer {
    /// From a name without its prefix, such as `load_sbyte_d16_hi` or `atomic_smax_x2`.
    pub(super) fn named(name: &str) -> Option<Self> {
        let parts: Vec<_> = name.split('_').filter(|&part| part != "atomic").collect();
        let has = |part| parts.contains(&part);
        let size = parts.iter().find_map(|part| sized(part));
        let half = has("d16").then_some(if has("hi") { 16 } else { 0 });
        let moved = |direction| {
            size.map(|(size, signed)| Self {
                direction,
                size,
                signed,
                half,
                paired: false,
                update: None,
                sums: false,
                alu: None,
            })
        };
        let stem = match parts[0] {
            "load" | "read" | "read2" | "read2st64" => return moved(Direction::Load),
            "store" | "write" | "write2" | "write2st64" => return moved(Direction::Store),
            "wrxchg" | "storexchg" | "wrxchg2" | "wrxchg2st64" => "swap",
            "cmpst" | "cmpstore" => "cmpswap",
            "sub" if has("clamp") => "csub",
            "cond" => "cond_sub",
            "ordered" => "ordered_add",
            "min" if has("num") => "min_num",
            "max" if has("num") => "max_num",
            stem => stem,
        };
        let kind = parts.last()?;
        let (name, size) = match (stem, &kind[..1], size) {
            ("pk", ..) => (format!("pk_add_{kind}"), 4),
            (_, _, None) => (stem.into(), if has("x2") { 8 } else { 4 }),
            (_, "f", Some((size, _))) => (format!("f{stem}"), size),
            ("min" | "max", sign, Some((size, _))) => {
                (format!("{}{stem}", sign.replace('i', "s")), size)
            }
            (_, _, Some((size, _))) => (stem.into(), size),
        };
        let update = Some(memory::update(&name, size).filter(|_| !has("gs"))?);
        let (direction, sums) = (Direction::Atomic, name == "fadd");
        let plain = [
            ("add", Alu::Add),
            ("sub", Alu::Sub),
            ("and", Alu::And),
            ("or", Alu::Or),
            ("xor", Alu::Xor),
        ];
        let alu = plain.iter().find(|it| it.0 == name && size == 4).map(|it| it.1);
        Some(Self { direction, size, signed: false, half: None, paired: false, update, sums, alu })
    }
}

impl Lowering {
    pub(super) fn scalar_memory(&mut self, name: &str, memory: &ScalarMemory) -> Option<()> {
        // These hints and cache operations change no result, and some have no register in that field.
        if ["dcache", "gl1_inv", "atc_probe", "prefetch"].iter().any(|it| name.contains(it)) {
            return Some(());
        }
        let (name, data) = (&name[2..], self.register(memory.data)?);
        match name {
            "memtime" | "memrealtime" => {
                let time = self.clock(if name == "memtime" { 1 } else { 10 });
                return self.compute_scalar("mov_b64", data, &[time]);
            }
            "get_waveid_in_workgroup" => {
                return self.compute_scalar("mov_b32", data, &[Reg::WAVE.into()]);
            }
            _ => {}
        }
        let (is_buffer, name) = (name.starts_with("buffer_"), name.trim_start_matches("buffer_"));
        let transfer @ Transfer { direction, size, signed, .. } =
            Transfer::named(name.trim_start_matches("scratch_"))?;
        let base = self.source(memory.base, Type::U64)?;
        let mut scalar_offset = self.source(memory.scalar_offset, Type::B32)?;
        let mut offset = memory.offset as u32;
        if name.starts_with("scratch_") {
            self.compute_scalar("mul_i32", Reg::SCALAR_TEMPORARY, &[scalar_offset, 64.into()])?;
            scalar_offset = Reg::SCALAR_TEMPORARY.into();
        }
        // Here each term of the address loses its low bits, and elsewhere only their sum does.
        if is_buffer || self.generation() >= Generation::Gfx11 {
            let mask = u32::from(size.min(4)).wrapping_neg();
            offset &= mask;
            if scalar_offset != Source::ZERO {
                self.compute_scalar("mask", Reg::SCALAR_TEMPORARY, &[scalar_offset, mask.into()])?;
                scalar_offset = Reg::SCALAR_TEMPORARY.into();
            }
        }
        let address @ Address { addressing, .. } = match is_buffer {
            true => Address::new(
                Addressing::ScalarBuffer(base.reg),
                Source::ZERO,
                scalar_offset,
                offset,
            ),
            false => Address::new(Addressing::Based, scalar_offset, base, offset),
        };
        let handlers = match direction {
            Direction::Atomic => return self.scalar_atomic(transfer, address, data, memory.glc),
            Direction::Load if !is_buffer => memory::scalar_load(size),
            _ => memory::scalar_access(),
        };
        let (offset, site) = (offset as i32, site(addressing));
        self.emit(handlers, data, &[address.vector, address.scalar]).access =
            Access { addressing, direction, offset, size, signed, site, ..Access::default() };
        self.observe_access(1, true, memory.glc);
        if memory.glc {
            self.emit(control::POLL, Reg::SINK, &[]);
        }
        Some(())
    }

    /// The vector instruction, in the first lane alone.
    fn scalar_atomic(
        &mut self,
        transfer: Transfer,
        address: Address,
        data: Reg,
        returns: bool,
    ) -> Option<()> {
        self.move_mask(Reg::SAVED_EXEC, Reg::EXEC)?;
        self.move_mask(Reg::EXEC, 1)?;
        let (operands, words) = (self.temporary(4), usize::from(transfer.size / 4));
        for word in 0..2 * words {
            self.apply(
                self.vector_meaning("mov_b32")?,
                operands.plus(word),
                &[data.plus(word).into()],
            );
        }
        self.access(transfer, address, operands, operands.into(), returns)?;
        for word in (0..words).filter(|_| returns) {
            self.emit(cross_lane::READ_LANE, data.plus(word), &[operands.plus(word).into()]);
        }
        self.move_mask(Reg::EXEC, Reg::SAVED_EXEC)
    }

    /// `coherent` loads may be atomic ones, which must not be torn into words.
    pub(super) fn access(
        &mut self,
        transfer: Transfer,
        address: Address,
        dst: Reg,
        mut data: Source,
        coherent: bool,
    ) -> Option<()> {
        let Transfer { direction, size, signed, half, paired, mut update, sums, alu } = transfer;
        let Address { addressing, mut vector, gap, .. } = address;
        let mut result = dst;
        match (direction, half) {
            (Direction::Load, Some(_)) => result = self.temporary(1),
            (Direction::Store, Some(16)) => data = self.field(data, 16, 16, false)?,
            _ => {}
        }
        let all_or_nothing =
            self.generation() >= Generation::Gfx11 && direction == Direction::Load && !paired;
        let flush = self.flush(transfer, addressing);
        if sums && (flush.inputs || flush.outputs) {
            update = memory::update("flushing_fadd", size);
        }
        let (offset, site) = (address.offset as i32, site(addressing));
        let access = Access {
            addressing,
            direction,
            offset,
            size,
            gap,
            signed,
            site,
            all_or_nothing,
            flush,
            alu,
        };
        if direction == Direction::Load {
            self.writes(dst, access.words() as u16);
        }
        let (moves, torn) =
            (update.is_none(), coherent && size > 4 && direction == Direction::Load);
        // A wait is all that keeps a sequentially consistent load behind an earlier store.
        if coherent && direction == Direction::Load && addressing != Addressing::Scratch {
            self.emit(control::FENCE, Reg::SINK, &[]);
        }
        let handlers = match addressing {
            Addressing::Scratch if moves => [Some(memory::PRIVATE), None],
            Addressing::Scratch | Addressing::ScalarBuffer(_) => [None, Some(memory::LANE_BY_LANE)],
            Addressing::Buffer(..) if moves && !torn && !address.index.reg.is_vector() => {
                [Some(memory::PRIVATE), Some(memory::BUFFER)]
            }
            Addressing::Buffer(..) => {
                [moves.then_some(memory::PRIVATE), Some(memory::LANE_BY_LANE)]
            }
            _ => {
                if !vector.reg.is_vector() {
                    vector = self.compute("mov_b32", &[vector])?;
                }
                let general =
                    if torn { memory::LANE_BY_LANE } else { memory::vector_access(access) };
                [
                    (moves && addressing == Addressing::Flat).then_some(memory::PRIVATE),
                    Some(general),
                ]
            }
        };
        for handlers in handlers.into_iter().flatten() {
            let op = self.emit(handlers, result, &[vector, address.scalar, data, address.index]);
            op.access = access;
            op.payload = update.map_or(Payload::None, Payload::Update);
        }
        self.observe_access(handlers.iter().flatten().count(), false, coherent);
        if let (Direction::Load, Some(offset)) = (direction, half) {
            // Error correction covers whole registers, so the load writes all of one.
            let old = if self.mode.sramecc() { Source::ZERO } else { dst.into() };
            let value = self.insert(old, result.into(), offset, 16)?;
            self.assign(dst, value, 1)?;
        }
        if coherent && direction != Direction::Store {
            self.emit(control::POLL, Reg::SINK, &[]);
        }
        Some(())
    }

    /// See "Float Memory Atomics" in the manuals.
    fn flush(&self, Transfer { size, sums, .. }: Transfer, addressing: Addressing) -> Flush {
        let precision = if size == 4 { Precision::Single } else { Precision::Other };
        let (inputs, outputs) = match (addressing, sums, size) {
            (_, true, 8) => (false, false),
            (Addressing::Lds, ..) => {
                (self.mode.flushes_inputs(precision), self.mode.flushes_outputs(precision))
            }
            // These lack LLVM's `memory-atomic-fadd-f32-denormal-support`.
            (_, true, _) if matches!(self.family, Family::Gfx908 | Family::Gfx90a) => (true, true),
            (_, false, _) if self.generation() >= Generation::Gfx10 => {
                (self.mode.flushes_inputs(precision), false)
            }
            _ => (false, false),
        };
        Flush { inputs, outputs }
    }

    /// An access of the flat or buffer kind, whose flags say whether it returns or goes to LDS.
    fn flagged(
        &mut self,
        name: &str,
        address: Address,
        dst: Operand,
        data: Operand,
        flags: MemoryFlags,
    ) -> Option<()> {
        let transfer = Transfer::named(name).filter(|_| !name.starts_with("store_lds"))?;
        let (dst, data) = (self.register(dst)?, self.register(data)?.into());
        match transfer.direction {
            Direction::Atomic => self.access(
                transfer,
                address,
                if flags.glc { dst } else { Reg::SINK },
                data,
                flags.glc,
            ),
            Direction::Load if flags.lds || name.contains("_lds") => {
                let (value, size) = (self.temporary(4), transfer.size.max(4));
                self.access(transfer, address, value, data, false)?;
                let place = self.lane_addresses(Reg::M0.into(), size.next_power_of_two())?;
                let store =
                    Transfer { direction: Direction::Store, size, signed: false, ..transfer };
                self.access(
                    store,
                    Address::new(Addressing::Lds, place, Source::ZERO, address.offset),
                    Reg::SINK,
                    value.into(),
                    false,
                )
            }
            _ => self.access(transfer, address, dst, data, flags.glc || flags.sc1),
        }
    }

    /// The bits of `base` that can address LDS.
    pub(super) fn lds_base(&mut self, base: Source) -> Option<Source> {
        self.field(base, 0, if self.family == Family::Gfx950 { 18 } else { 16 }, false)
    }

    /// Those, plus `size` bytes for each lane before this one.
    pub(super) fn lane_addresses(&mut self, base: Source, size: u8) -> Option<Source> {
        let base = self.lds_base(base)?;
        self.compute("mad_u32_u24", &[Reg::LANE.into(), u32::from(size).into(), base])
    }

    pub(super) fn flat(&mut self, name: &str, encoding: Encoding, flat: &Flat) -> Option<()> {
        let name = name.split_once('_')?.1;
        if matches!(name, "inv" | "wb" | "wbinv") {
            if name != "wb" && flat.flags.scope >= Some(Scope::Device) {
                self.emit(control::FENCE, Reg::SINK, &[]);
            }
            return Some(());
        }
        let (mut vector, scalar) =
            (self.source(flat.address, Type::B32)?, self.source(flat.base, Type::B32)?);
        let mut addressing = match (encoding, flat.base) {
            (Encoding::Flat, _) => Addressing::Flat,
            (Encoding::Scratch, _) => Addressing::Scratch,
            (_, Operand::Null) => Addressing::Global,
            _ => Addressing::Based,
        };
        if name.contains("addtid") {
            (addressing, vector) = (Addressing::Based, self.lane_addresses(Source::ZERO, 4)?);
        }
        let address = Address::new(addressing, vector, scalar, flat.offset as u32);
        match name {
            "load_block" | "store_block" => self.block_access(name, address, flat),
            "load_tr_b128" | "load_tr_b64" => self.transposing_load(name, address, flat.dst),
            _ => self.flagged(name, address, flat.dst, flat.data, flat.flags),
        }
    }

    /// Moves those of 32 registers that M0 has a bit for.
    fn block_access(&mut self, name: &str, mut address: Address, flat: &Flat) -> Option<()> {
        let transfer = Transfer::named(&name.replace("block", "b32"))?;
        let loads = transfer.direction == Direction::Load;
        let first = self.register(if loads { flat.dst } else { flat.data })?;
        // A load may replace its own address.
        let mov = if address.addressing.is_wide() { "mov_b64" } else { "mov_b32" };
        address.vector = self.compute(mov, &[address.vector])?;
        self.move_mask(Reg::SAVED_EXEC, Reg::EXEC)?;
        for word in 0..32 {
            let reg = first.plus(word as usize);
            if !self.is_allocated(reg, 1) {
                break;
            }
            let sources = [Reg::SAVED_EXEC.into(), Reg::M0.into(), word.into()];
            self.compute_scalar(&format!("if_bit_{}", self.mask_type()), Reg::EXEC, &sources)?;
            let offset = address.offset.wrapping_add(4 * word);
            let address = Address { offset, ..address };
            self.access(transfer, address, reg, reg.into(), flat.flags.glc)?;
        }
        self.move_mask(Reg::EXEC, Reg::SAVED_EXEC)
    }

    /// A plain load, after which groups of lanes exchange its elements.
    pub(super) fn transposing_load(
        &mut self,
        name: &str,
        address: Address,
        dst: Operand,
    ) -> Option<()> {
        let (transfer, dst) = (Transfer::named(name)?, self.register(dst)?);
        let (bits, group): (u8, u8) = match name.rsplit_once("_b")?.1.parse().ok()? {
            bits if address.addressing == Addressing::Lds => (bits, 16),
            bits => (bits / 8, 8),
        };
        // In wave64 gfx12 loads as in wave32, and gives half of each result to the upper lanes.
        let is_spread = group == 8 && self.mode.wave64();
        if is_spread {
            self.move_mask(Reg::SAVED_EXEC, Reg::EXEC)?;
            self.compute_scalar("mov_b32", Reg::EXEC.plus(1), &[])?;
        }
        let (loaded, words) = (self.temporary(4), transfer.size / 4);
        self.access(transfer, address, loaded, Source::ZERO, false)?;
        if is_spread {
            self.move_mask(Reg::EXEC, Reg::SAVED_EXEC)?;
        }
        let (each, words) = (8 * transfer.size / bits, words >> u8::from(is_spread));
        self.writes(dst, words.into());
        let shape = Transposition { bits, each, group, words };
        self.emit(cross_lane::TRANSPOSE, dst, &[loaded.into()]).payload =
            Payload::Transposition(shape);
        Some(())
    }

    pub(super) fn buffer(&mut self, name: &str, buffer: &Buffer) -> Option<()> {
        let name = name.strip_prefix("buffer_")?;
        if name.contains("inv") || name == "wbl2" {
            // The nearest cache is the workgroup's, whose waves all run on one thread.
            if name != "gl0_inv" {
                self.emit(control::FENCE, Reg::SINK, &[]);
            }
            return Some(());
        }
        let addressing = Addressing::Buffer(self.register(buffer.resource)?, self.generation());
        let [vector, scalar, index] = [buffer.vector_offset, buffer.scalar_offset, buffer.index]
            .map(|it| self.source(it, Type::B32));
        let address = Address::new(addressing, vector?, scalar?, buffer.offset as u32);
        let address = Address { index: index?, ..address };
        self.flagged(name, address, buffer.data, buffer.data, buffer.flags)
    }
}
