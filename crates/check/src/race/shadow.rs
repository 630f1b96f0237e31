//! Shadow memory: the accesses that a later one may race with, as a list for each cache line.
//!
//! A store replaces all before it, and a load those loads that happen before it. A byte with concurrent
//! loads is read-shared. It keeps at most three, and at most two of one workgroup, so that a later
//! access always finds one of another wave, and one of another workgroup if there was any. That is
//! enough where only barriers order waves. In a kernel that can synchronise, the others go to a second
//! list, which only a conflicting access reads. Atomics are kept as loads are.

use std::sync::Arc;

use executor::Access;

use super::deferred::Part;
use super::happens_before::{WaveClock, WriteClocks};
use super::vector_clock::Query;
use crate::cache_line::LINE;
use crate::code::Spelling;
use crate::launch::WaveId;
use crate::site::Site;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum AccessKind {
    Load,
    Store,
    Atomic,
}

impl AccessKind {
    #[inline]
    pub(crate) fn of(access: &Access<'_>) -> Self {
        match (access.reads, access.writes) {
            (_, false) => Self::Load,
            (false, true) => Self::Store,
            (true, true) => Self::Atomic,
        }
    }
}

/// How many accesses the second lists of one shadow hold, and how many steps are spent on reading them.
pub(super) const MAX_SURPLUS: usize = 1 << 20;
const MAX_SURPLUS_STEPS: usize = 1 << 23;
/// What a comparison counts for whose answer takes a search.
const QUERY_STEPS: usize = 512;

/// Each mask has a bit for each byte.
#[derive(Clone, Copy, Default)]
pub(super) struct ShadowLine {
    /// What each kind has ever touched.
    touched: [u64; 3],
    /// Where concurrent loads or atomics are kept already, so that one more would add nothing.
    shared: u64,
    /// The time and kind of the last access, and what that kind has touched in the same epoch.
    last: u64,
    same_epoch: u64,
    /// What has been touched in that epoch only, and so by one wave.
    exclusive: u64,
    /// The index of its newest [`Entry`], from 1.
    head: u32,
    /// The same in the second list.
    surplus: u32,
}

impl ShadowLine {
    #[inline(always)]
    pub(super) fn touched(&self, kind: AccessKind) -> u64 {
        self.touched[kind as usize]
    }

    #[inline(always)]
    pub(super) fn is_new(&self) -> bool {
        self.last == 0
    }

    /// The fast path: whether such an access can neither race nor change the shadow.
    #[inline(always)]
    pub(super) fn ignores(&self, kind: AccessKind, time: u64, mask: u64) -> bool {
        let other = if kind == AccessKind::Load { AccessKind::Atomic } else { AccessKind::Load };
        let redundant = self.shared & !self.touched(AccessKind::Store) & !self.touched(other);
        let redundant = if kind == AccessKind::Store { 0 } else { redundant };
        mask & !(redundant | self.repeated(kind, time)) == 0
    }

    #[inline(always)]
    fn repeated(&self, kind: AccessKind, time: u64) -> u64 {
        if self.last == time << 2 | kind as u64 { self.same_epoch } else { 0 }
    }
}

/// What a report needs of one wave's access to one cache line.
#[derive(Clone, Copy)]
pub(crate) struct AccessInfo {
    pub kind: AccessKind,
    pub spelling: Spelling,
    pub site: Site,
    pub group: u32,
    pub wave: u8,
    /// As in [`Access`].
    pub size: u8,
    pub step: u8,
    /// Its run's first lane, and where that starts, from the line's start.
    pub lane: u8,
    pub origin: i16,
}

impl AccessInfo {
    #[inline(always)]
    pub(crate) fn of(wave_id: WaveId, site: Site, access: &Access<'_>, spelling: Spelling) -> Self {
        let kind = AccessKind::of(access);
        let (wave, size, step) = (wave_id.wave as u8, access.size as u8, access.step as u8);
        Self { kind, spelling, site, group: wave_id.group, wave, size, step, lane: 0, origin: 0 }
    }

    /// For the piece of `part` that lies in a line.
    #[inline(always)]
    pub(super) fn placed(self, part: Part, line: u64) -> Self {
        Self { lane: part.lane, origin: part.origin.wrapping_sub(line * LINE) as i16, ..self }
    }

    /// The first lane that touches a byte of the line.
    pub(crate) fn lane_at(&self, byte: u32) -> u32 {
        let end = (byte as i32 - i32::from(self.origin)) as u32 + 1;
        u32::from(self.lane) + end.saturating_sub(self.size.into()).div_ceil(self.step.into())
    }
}

/// An access, and the bytes of its line for which it is still kept.
struct Entry {
    mask: u64,
    time: u64,
    write_clocks: Option<Arc<WriteClocks>>,
    info: AccessInfo,
    next: u32,
}

/// The entries of all lines, in linked lists.
#[derive(Default)]
pub(super) struct History {
    all: Vec<Entry>,
    vacant: u32,
    surplus: Vec<Surplus>,
    surplus_steps: usize,
}

/// A load or an atomic of bytes that are shared already.
struct Surplus {
    mask: u64,
    time: u64,
    info: AccessInfo,
    next: u32,
}

/// The clocks with which an access is made.
pub(super) struct Context<'a> {
    pub wave_clock: &'a WaveClock<'a>,
    pub write_clocks: Option<&'a Arc<WriteClocks>>,
    /// Whether the memory belongs to one workgroup.
    pub is_local: bool,
    pub can_synchronise: bool,
}

impl History {
    pub(super) fn clear(&mut self) {
        self.all.clear();
        self.surplus.clear();
        (self.vacant, self.surplus_steps) = (0, 0);
    }

    /// Calls `conflict` with each earlier access that races with it, and their common bytes. If
    /// there is a query too, they race only if its answer is no.
    #[inline(always)]
    pub(super) fn add(
        &mut self,
        line: &mut ShadowLine,
        mask: u64,
        info: AccessInfo,
        context: &Context<'_>,
        mut conflict: impl FnMut(AccessInfo, u64, Option<Query>),
    ) {
        let time = context.wave_clock.epoch.time;
        if line.ignores(info.kind, time, mask) {
            if context.can_synchronise {
                self.keep_surplus(line, mask & !line.repeated(info.kind, time), time, info);
            }
            return;
        }
        if line.surplus != 0 {
            self.compare_surplus(line, mask, info.kind, context, &mut conflict);
        }
        let untouched = mask & !(line.touched[0] | line.touched[1] | line.touched[2]);
        line.exclusive = untouched | if line.last >> 2 == time { line.exclusive } else { 0 };
        let kept = match mask & !line.exclusive {
            0 => mask & !line.touched(info.kind),
            _ => {
                let kept = self.compare(line, mask, info.kind, context, conflict);
                if context.can_synchronise {
                    self.keep_surplus(line, mask & !kept, time, info);
                }
                kept
            }
        };
        let last = time << 2 | info.kind as u64;
        line.same_epoch = mask | if line.last == last { line.same_epoch } else { 0 };
        line.last = last;
        line.touched[info.kind as usize] |= mask;
        if kept == 0 {
            return;
        }
        let entry = Entry {
            mask: kept,
            time,
            write_clocks: context.write_clocks.cloned(),
            info,
            next: line.head,
        };
        match self.all.get_mut((self.vacant as usize).wrapping_sub(1)) {
            Some(vacant) => {
                line.head = std::mem::replace(&mut self.vacant, vacant.next);
                *vacant = entry;
            }
            None => {
                self.all.push(entry);
                line.head = self.all.len() as u32;
            }
        }
    }

    #[inline]
    fn keep_surplus(&mut self, line: &mut ShadowLine, mask: u64, time: u64, info: AccessInfo) {
        match self.surplus.get_mut((line.surplus as usize).wrapping_sub(1)) {
            _ if mask == 0 => {}
            Some(last)
                if (last.time, last.info.kind) == (time, info.kind) && mask & !last.mask == 0 => {}
            _ if self.surplus_steps >= MAX_SURPLUS_STEPS => {}
            _ => {
                if self.surplus.len() < MAX_SURPLUS {
                    self.surplus.push(Surplus { mask, time, info, next: line.surplus });
                    line.surplus = self.surplus.len() as u32;
                }
            }
        }
    }

    #[inline(never)]
    fn compare_surplus(
        &mut self,
        line: &mut ShadowLine,
        mask: u64,
        kind: AccessKind,
        context: &Context<'_>,
        conflict: &mut dyn FnMut(AccessInfo, u64, Option<Query>),
    ) {
        let others = [AccessKind::Load, AccessKind::Atomic].into_iter().filter(|&it| it != kind);
        let (mut index, mut left) = (line.surplus, 0);
        if others.fold(0, |all, it| all | line.touched(it)) & mask == 0 {
            return;
        }
        while let Some(entry) = self.surplus.get_mut((index as usize).wrapping_sub(1)) {
            if self.surplus_steps >= MAX_SURPLUS_STEPS {
                line.surplus = 0;
                return;
            }
            self.surplus_steps += 1;
            let AccessInfo { group, wave, .. } = entry.info;
            if entry.mask & mask != 0 && entry.info.kind != kind {
                let answer = context.wave_clock.happens_after(group, wave.into(), entry.time);
                self.surplus_steps += if answer.is_err() { QUERY_STEPS } else { 0 };
                if !matches!(answer, Ok(true)) {
                    conflict(entry.info, entry.mask & mask, answer.err());
                }
                entry.mask &= if kind == AccessKind::Store { !mask } else { !0 };
            }
            (index, left) = (entry.next, left | entry.mask);
        }
        if left == 0 {
            line.surplus = 0;
        }
    }

    /// Drops what the new access replaces, and returns the bytes for which it must be kept.
    #[inline]
    fn compare(
        &mut self,
        line: &mut ShadowLine,
        mask: u64,
        kind: AccessKind,
        Context { wave_clock, is_local, .. }: &Context<'_>,
        mut conflict: impl FnMut(AccessInfo, u64, Option<Query>),
    ) -> u64 {
        // The bytes that have one, two or three concurrent accesses of this kind; one or two in this
        // workgroup; and any in another.
        let (mut concurrent, mut same_group, mut other_group) = ([0; 3], [0; 2], 0);
        let (mut previous, mut index) = (0, line.head);
        while let Some(entry) = self.all.get_mut((index as usize).wrapping_sub(1)) {
            let (common, AccessInfo { group, wave, .. }, next) =
                (entry.mask & mask, entry.info, entry.next);
            if common != 0 {
                let is_compatible = entry.info.kind == kind && kind != AccessKind::Store;
                // Compatible accesses do not race. Their order only decides which are kept, and is
                // worth no search.
                let answer = wave_clock.happens_after(group, wave.into(), entry.time);
                let is_ordered = matches!(answer, Ok(true));
                if !is_ordered && !is_compatible {
                    conflict(entry.info, common, answer.err());
                } else if !is_ordered {
                    concurrent = [
                        concurrent[0] | common,
                        concurrent[1] | concurrent[0] & common,
                        concurrent[2] | concurrent[1] & common,
                    ];
                    match group == wave_clock.epoch.group {
                        true => {
                            same_group =
                                [same_group[0] | common, same_group[1] | same_group[0] & common]
                        }
                        false => other_group |= common,
                    }
                }
                if kind == AccessKind::Store || is_compatible && is_ordered {
                    entry.mask &= !common;
                }
            }
            if entry.mask == 0 {
                (entry.next, self.vacant) = (self.vacant, index);
                match previous {
                    0 => line.head = next,
                    _ => self.all[previous as usize - 1].next = next,
                }
            } else {
                previous = index;
            }
            index = next;
        }
        line.shared |= if *is_local { same_group[0] } else { other_group };
        mask & !concurrent[2] & !same_group[1]
    }

    /// The last stores to these bytes, with their times and any clocks.
    pub(super) fn stores(
        &self,
        line: &ShadowLine,
        mask: u64,
    ) -> impl Iterator<Item = (AccessInfo, u64, Option<&Arc<WriteClocks>>)> {
        let at = |index: u32| self.all.get((index as usize).wrapping_sub(1));
        let history = std::iter::successors(at(line.head), move |entry| at(entry.next));
        history
            .filter(move |it| it.mask & mask != 0 && it.info.kind == AccessKind::Store)
            .map(|it| (it.info, it.time, it.write_clocks.as_ref()))
    }
}
