//! Global memory and LDS, 32 lanes at a time, with one bounds check for all of them.
//!
//! Gathers are slow, so two patterns are looked for first: lanes that follow one another, and
//! groups of lanes that each stay within one vector's length of their first.

use super::lane::lane_by_lane;
use super::sample::sample;
use crate::op::access::{Access, Addressing, Direction, Location, flat_space};
use crate::op::context::Context;
use crate::op::{Flow, Handlers, Kind, NEXT, Op, Payload, Step};
use crate::state::wave::{Wave, lanes_of};
use crate::value::lanes::{Host, Row, wide_add};
use crate::{SHARED_APERTURE, Space};

/// Checked offsets from `host`. An inactive lane has the offset of an active one.
struct Located<L> {
    host: *mut u8,
    offsets: L,
    /// How many bytes can be read from `host`.
    room: u32,
}

impl<L: Host> Located<L> {
    /// Whether `size` bytes from each of `offsets` can be read.
    #[inline(always)]
    fn reaches(&self, offsets: L, size: u32) -> bool {
        size <= self.room && offsets.le_unsigned(L::splat(self.room - size)).bits() == !0
    }

    /// The first lane's place, if each lane follows the last by `WORDS` words.
    #[inline(always)]
    fn contiguous<const WORDS: usize>(&self) -> Option<*mut u8> {
        let first = self.offsets.first();
        let wanted = L::splat(first) + L::load(&const { Row::ramp(4 * WORDS as u32, 32) });
        (WORDS != 3 && self.offsets.eq(wanted).bits() == !0)
            .then(|| self.host.wrapping_add(first as usize))
    }

    /// Each lane's distance from its leader, if all are short and multiples of `alignment`.
    #[inline(always)]
    fn near<const LDS: bool>(&self, alignment: u32, extent: u32) -> Option<L> {
        let span = 4 * L::GROUP as u32;
        let distance = self.offsets - self.offsets.leaders();
        let near = distance.masked(!(span - alignment)).eq(L::splat(0)).bits() == !0;
        (near && (LDS || self.reaches(self.offsets.leaders(), extent + span - extent.min(4))))
            .then_some(distance)
    }
}

/// What is done with the lanes of half a wave once they are located.
trait Transfer {
    const WRITES: bool;

    /// Returns whether it could.
    fn run<L: Host, const LDS: bool>(
        op: &Op,
        wave: &mut Wave,
        context: &mut Context,
        half: usize,
        located: Located<L>,
    ) -> bool;
}

struct Checked<T, const LDS: bool>(T);

impl<T: Transfer, const LDS: bool> Checked<T, LDS> {
    #[inline(always)]
    fn locate<L: Host>(
        op: &Op,
        wave: &Wave,
        context: &mut Context,
        half: usize,
        exec: u32,
    ) -> Option<Located<L>> {
        let (memory, rows) = (&context.memory, wave.rows(op.src[0].reg, half));
        let (window, [offsets, high]) = if LDS {
            (memory.lds(), [L::load(&rows[0]) + L::splat(op.access.offset as u32), L::splat(0)])
        } else {
            let (addressing, mut window) = (op.access.addressing, memory.window(op.access.site));
            let mut start = window.start;
            let high = if addressing.is_wide() { L::load(&rows[1]) } else { L::splat(0) };
            if addressing == Addressing::Flat
                && flat_space(rows[1].0[exec.trailing_zeros() as usize % 32]) == Space::Lds
            {
                (start, window) = (SHARED_APERTURE, memory.lds());
            }
            let base = op.global_base(wave).wrapping_sub(start);
            let base = [L::splat(base as u32), L::splat((base >> 32) as u32)];
            (window, wide_add([L::load(&rows[0]), high], base))
        };
        let (host, room) = (window.host, window.room[usize::from(T::WRITES)] as u32);
        let last = window.last(op.access.extent(), T::WRITES)?;
        let valid = (offsets.le_unsigned(L::splat(last)) & high.eq(L::splat(0))).bits();
        if valid & exec == !0 {
            return Some(Located { host, offsets, room });
        } else if valid & exec != exec {
            return None;
        }
        let active = offsets.permute(L::splat(exec.trailing_zeros()));
        Some(Located { host, offsets: L::from_bits(exec).select(offsets, active), room })
    }
}

/// Moves the instruction's window to the first of these lanes, and returns whether that is news.
#[cold]
#[inline(never)]
fn aim(op: &Op, wave: &Wave, context: &mut Context, lanes: u64) -> bool {
    let Location { space, address, .. } = op.locate(wave, lanes.trailing_zeros() as usize);
    space == Space::Global && context.memory.aim(op.access.site, address)
}

impl<T: Transfer, const LDS: bool> Step for Checked<T, LDS> {
    #[inline(always)]
    fn run<L: Host>(op: &Op, wave: &mut Wave, context: &mut Context) -> Flow {
        if context.samples != 0 {
            sample(op, wave, L::GROUP);
        }
        for half in wave.each_half() {
            let exec = wave.exec_of(half);
            let lanes = u64::from(exec) << (32 * half);
            let done = exec == 0
                || loop {
                    match Self::locate::<L>(op, wave, context, half, exec) {
                        Some(located) => break T::run::<L, LDS>(op, wave, context, half, located),
                        None if !LDS && aim(op, wave, context, lanes) => {}
                        None => break false,
                    }
                };
            if !done {
                op.profile.note_unusual();
                lane_by_lane(op, wave, context, lanes)?;
            }
        }
        NEXT
    }
}

struct Load<const WORDS: usize>;

impl<const WORDS: usize> Load<WORDS> {
    #[inline(always)]
    fn contiguous<L: Host>(op: &Op, located: &Located<L>, rows: &mut [Row], exec: u32) -> bool {
        let Some(host) = located.contiguous::<WORDS>().filter(|_| op.access.gap == 0) else {
            return false;
        };
        // SAFETY: the lanes' bytes were checked, and together they are these.
        unsafe {
            let first = L::read(host);
            let mut words = [first; 4];
            if WORDS > 1 {
                [words[0], words[1]] = first.unzip(L::read(host.add(128)));
            }
            if WORDS > 2 {
                let [even, odd] = L::read(host.add(256)).unzip(L::read(host.add(384)));
                ([words[0], words[2]], [words[1], words[3]]) =
                    (words[0].unzip(even), words[1].unzip(odd));
            }
            for word in 0..WORDS {
                words[word].store(&mut rows[word], exec);
            }
        }
        true
    }
}

impl<const WORDS: usize> Transfer for Load<WORDS> {
    const WRITES: bool = false;

    #[inline(always)]
    fn run<L: Host, const LDS: bool>(
        op: &Op,
        wave: &mut Wave,
        _: &mut Context,
        half: usize,
        located: Located<L>,
    ) -> bool {
        let exec = wave.exec_of(half);
        let rows = wave.rows_mut(op.dst, half);
        let host =
            |word: usize| located.host.wrapping_add(4 * word + op.access.gap_before(word, WORDS));
        if !LDS && Self::contiguous(op, &located, rows, exec) {
        } else if let Some(distance) = located.near::<LDS>(4, op.access.extent()) {
            for (word, row) in rows[..WORDS].iter_mut().enumerate() {
                // SAFETY: `near` checked a whole vector from each leader.
                unsafe { located.offsets.pick(host(word), distance.shr(L::splat(2))) }
                    .store(row, exec);
            }
        } else if !(LDS && Self::contiguous(op, &located, rows, exec)) {
            for (word, row) in rows[..WORDS].iter_mut().enumerate() {
                // SAFETY: each lane's bytes were checked.
                unsafe { located.offsets.gather(host(word)) }.store(row, exec);
            }
        }
        true
    }
}

struct LoadNarrow;

impl Transfer for LoadNarrow {
    const WRITES: bool = false;

    #[inline(always)]
    fn run<L: Host, const LDS: bool>(
        op: &Op,
        wave: &mut Wave,
        _: &mut Context,
        half: usize,
        located: Located<L>,
    ) -> bool {
        let (exec, size) = (wave.exec_of(half), u32::from(op.access.size));
        let value = if let Some(distance) = located.near::<LDS>(size, size) {
            // SAFETY: `near` checked a whole vector from each leader.
            let words = unsafe { located.offsets.pick(located.host, distance.shr(L::splat(2))) };
            words.shr(distance.masked(3).shl(L::splat(3)))
        } else if let Some(last) = located.room.checked_sub(4) {
            let words = located.offsets.min_unsigned(L::splat(last));
            // SAFETY: a word that would run past the end is read from further back.
            unsafe { words.gather(located.host) }.shr((located.offsets - words).shl(L::splat(3)))
        } else {
            return false;
        };
        op.access.extend(value).store(&mut wave.rows_mut(op.dst, half)[0], exec);
        true
    }
}

/// Writes `SIZE` bytes of each lane, the highest lane last.
#[inline(always)]
unsafe fn scatter<const SIZE: usize>(host: *mut u8, offsets: &Row, rows: &[Row], exec: u32) {
    let one = |lane: usize| {
        let words = [rows[0].0[lane], rows[1].0[lane], rows[2].0[lane], rows[3].0[lane]];
        // SAFETY: the caller has checked each lane's bytes.
        unsafe {
            host.add(offsets.0[lane] as usize).copy_from_nonoverlapping(words.as_ptr().cast(), SIZE)
        }
    };
    lanes_of(exec.into()).for_each(|lane| one(lane % 32));
}

struct Store<const WORDS: usize, const SIZE: usize>;

impl<const WORDS: usize, const SIZE: usize> Transfer for Store<WORDS, SIZE> {
    const WRITES: bool = true;

    #[inline(always)]
    fn run<L: Host, const LDS: bool>(
        op: &Op,
        wave: &mut Wave,
        context: &mut Context,
        half: usize,
        located: Located<L>,
    ) -> bool {
        let (exec, rows) = (wave.exec_of(half), wave.rows(op.src[2].reg, half));
        let (Located { host, offsets, .. }, first) = (located, L::load(&rows[0]));
        let located = Located { host, offsets, room: 0 };
        let in_groups = offsets.leaders() + L::load(&const { Row::ramp(4, L::GROUP as u32) });
        // SAFETY: each lane's bytes were checked. An inactive lane repeats an active lane's offset,
        // so lanes that are contiguous are all active.
        unsafe {
            if SIZE == 4 && offsets.eq(in_groups).bits() & exec == !0 {
                first.place(host, offsets);
            } else if let Some(host) = located.contiguous::<WORDS>().filter(|_| WORDS > 1) {
                let second = L::load(&rows[1]);
                if WORDS == 2 {
                    let [low, high] = first.zip(second);
                    low.write(host);
                    high.write(host.add(128));
                } else {
                    let (even, odd) = (first.zip(L::load(&rows[2])), second.zip(L::load(&rows[3])));
                    for part in 0..2 {
                        let [low, high] = even[part].zip(odd[part]);
                        low.write(host.add(256 * part));
                        high.write(host.add(256 * part + 128));
                    }
                }
            } else {
                context.results[0] = offsets.row();
                scatter::<SIZE>(host, &context.results[0], rows, exec);
            }
        }
        true
    }
}

struct Atomic;

impl Transfer for Atomic {
    const WRITES: bool = true;

    #[inline(always)]
    fn run<L: Host, const LDS: bool>(
        op: &Op,
        wave: &mut Wave,
        context: &mut Context,
        half: usize,
        located: Located<L>,
    ) -> bool {
        let Payload::Update(update) = op.payload else { return false };
        let addresses = located.offsets + L::splat(located.host.addr() as u32);
        if addresses.masked(u32::from(op.access.size) - 1).eq(L::splat(0)).bits() != !0 {
            return false;
        }
        context.results[0] = located.offsets.row();
        let lanes = u64::from(wave.exec_of(half)) << (32 * half);
        // SAFETY: each lane's bytes were checked, and are aligned.
        unsafe { update(op, wave, located.host, &context.results[0], lanes, !LDS) };
        true
    }
}

/// The handlers of an access to global memory or LDS whose address is in vector registers.
pub(crate) fn vector_access(access: Access) -> Handlers {
    fn choose<const LDS: bool>(access: Access) -> Handlers {
        match (access.direction, access.size) {
            (Direction::Atomic, _) => Handlers::tuned::<Checked<Atomic, LDS>>(),
            (Direction::Load, 4) => Handlers::tuned::<Checked<Load<1>, LDS>>(),
            (Direction::Load, 8) => Handlers::tuned::<Checked<Load<2>, LDS>>(),
            (Direction::Load, 12) => Handlers::tuned::<Checked<Load<3>, LDS>>(),
            (Direction::Load, 16) => Handlers::tuned::<Checked<Load<4>, LDS>>(),
            (Direction::Load, _) => Handlers::tuned::<Checked<LoadNarrow, LDS>>(),
            (Direction::Store, 2) => Handlers::tuned::<Checked<Store<1, 2>, LDS>>(),
            (Direction::Store, 4) => Handlers::tuned::<Checked<Store<1, 4>, LDS>>(),
            (Direction::Store, 8) => Handlers::tuned::<Checked<Store<2, 8>, LDS>>(),
            (Direction::Store, 12) => Handlers::tuned::<Checked<Store<3, 12>, LDS>>(),
            (Direction::Store, 16) => Handlers::tuned::<Checked<Store<4, 16>, LDS>>(),
            (Direction::Store, _) => Handlers::tuned::<Checked<Store<1, 1>, LDS>>(),
        }
    }
    let lds = access.addressing == Addressing::Lds;
    if lds { choose::<true>(access) } else { choose::<false>(access) }.of(Kind::Access)
}
