//! The shadow of one workgroup's LDS. A barrier orders all that came before, and so empties it.
//!
//! Between two barriers of a correct kernel, mostly no wave touches what another stores. So accesses are
//! only listed, and the next barrier drops the list. A few bits for each byte tell when one may conflict,
//! and only then does the list enter shadow memory. While all are loads, or all atomics, not even the bits
//! are kept.

use std::hint::select_unpredictable;
use std::mem::take;
use std::ops::Range;
use std::sync::Arc;

use executor::{Run, Space};

use super::deferred::{Clocks, Part, push};
use super::happens_before::{Epoch, WaveClock, WriteClocks};
use super::races::{Race, Report, WriteConflicts};
use super::shadow::{AccessInfo, AccessKind, Context, History, ShadowLine};
use crate::cache_line::{LINE, pieces};

const MAX_LISTED_RUNS: usize = 1 << 15;

/// Each mask has a bit for each byte of a line.
#[derive(Clone, Copy, Default)]
struct Summary {
    touched: u64,
    written: u64,
    /// What only the wave has touched that came last.
    exclusive: u64,
    wave: u8,
}

/// A [`Run`], packed.
#[derive(Clone, Copy)]
struct ListedRun {
    address: u32,
    bytes: u16,
    lane: u8,
}

struct Listed {
    info: AccessInfo,
    time: u64,
    write_clocks: Option<Arc<WriteClocks>>,
    runs: Range<u32>,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Stage {
    #[default]
    Empty,
    /// All are of this kind, which is not that of stores.
    Alike(AccessKind),
    Summarised,
    /// It is about to be flushed.
    Conflicting,
    Flushed,
}

#[derive(Default)]
pub(super) struct LdsShadow {
    stage: Stage,
    listed: Vec<Listed>,
    runs: Vec<ListedRun>,
    summaries: Vec<Summary>,
    /// The first line that has a summary, and the last.
    summarised: (usize, usize),
    pub lines: Vec<ShadowLine>,
    pub history: History,
    /// The lines in use since the barrier.
    used: Vec<u16>,
    /// The bytes of each line that plain loads have read before the barrier, and those that
    /// synchronising reads or atomics have. It is empty until a list is flushed.
    pub earlier_reads: Vec<[u64; 2]>,
    pub write_conflicts: WriteConflicts,
}

impl LdsShadow {
    pub(super) fn start(&mut self, lines: usize) {
        self.summaries.resize(lines, Summary::default());
        self.earlier_reads.clear();
    }

    /// Returns whether shadow memory can do without the access for now.
    #[inline(always)]
    pub(super) fn defer(
        &mut self,
        info: AccessInfo,
        runs: &[Run],
        time: u64,
        clocks: Clocks<'_>,
    ) -> bool {
        let start = self.runs.len();
        if matches!(self.stage, Stage::Conflicting | Stage::Flushed) || start >= MAX_LISTED_RUNS {
            return false;
        }
        let pack = |run: &Run| ListedRun {
            address: run.address as u32,
            bytes: run.bytes as u16,
            lane: run.lanes.trailing_zeros() as u8,
        };
        self.runs.reserve(runs.len());
        for (room, run) in self.runs.spare_capacity_mut().iter_mut().zip(runs) {
            room.write(pack(run));
        }
        // SAFETY: those were reserved and written.
        unsafe { self.runs.set_len(start + runs.len()) };
        let runs = start as u32..self.runs.len() as u32;
        push(&mut self.listed, Listed { info, time, write_clocks: clocks.cloned(), runs });
        self.stage == Stage::Alike(info.kind) || self.summarise(info.kind)
    }

    /// Returns whether the newest access surely conflicts with none. If not, it leaves the list.
    #[inline(never)]
    fn summarise(&mut self, kind: AccessKind) -> bool {
        let first = match self.stage {
            Stage::Empty if kind != AccessKind::Store => {
                self.stage = Stage::Alike(kind);
                return true;
            }
            Stage::Summarised => self.listed.len() - 1,
            _ => {
                (self.stage, self.summarised) = (Stage::Summarised, (usize::MAX, 0));
                0
            }
        };
        let (summaries, (mut low, mut high), mut conflicts) =
            (&mut self.summaries[..], self.summarised, 0);
        for Listed { info, runs, .. } in &self.listed[first..] {
            let writes = if info.kind == AccessKind::Load { 0 } else { u64::MAX };
            conflicts = 0;
            let mut note = |number: usize, mask: u64| {
                let line = &mut summaries[number];
                let own = select_unpredictable(line.wave == info.wave, line.exclusive, 0);
                conflicts |= mask & !own & (line.written | line.touched & writes);
                *line = Summary {
                    touched: line.touched | mask,
                    written: line.written | mask & writes,
                    exclusive: own | mask & !line.touched,
                    wave: info.wave,
                };
                (low, high) = (low.min(number), high.max(number));
            };
            for run in &self.runs[runs.start as usize..runs.end as usize] {
                let (address, bytes) = (u64::from(run.address), u64::from(run.bytes));
                match address % LINE + bytes <= LINE {
                    true => {
                        note((address / LINE) as usize, !0 >> (LINE - bytes) << (address % LINE))
                    }
                    false => pieces(address, bytes).for_each(|it| note(it.0 as usize, it.1)),
                }
            }
        }
        self.summarised = (low, high);
        if self.listed.pop_if(|_| conflicts != 0).is_some() {
            self.forget_summaries();
            self.stage = Stage::Conflicting;
        }
        conflicts == 0
    }

    /// Moves the list into shadow memory. `epoch` is a present one of the workgroup.
    #[inline]
    pub(super) fn flush(&mut self, epoch: Epoch, can_synchronise: bool) {
        if self.stage != Stage::Flushed {
            self.replay(epoch, can_synchronise);
        }
    }

    #[inline(never)]
    fn replay(&mut self, epoch: Epoch, can_synchronise: bool) {
        self.forget_summaries();
        self.stage = Stage::Flushed;
        self.lines.resize(self.summaries.len(), ShadowLine::default());
        self.earlier_reads.resize(self.summaries.len(), [0; 2]);
        let (mut listed, all) = (take(&mut self.listed), take(&mut self.runs));
        for Listed { info, time, write_clocks, runs } in listed.drain(..) {
            let wave_clock = &WaveClock::at(epoch.of(info.wave, time));
            let write_clocks = write_clocks.as_ref();
            let context = Context { wave_clock, write_clocks, is_local: true, can_synchronise };
            let parts = all[runs.start as usize..runs.end as usize].iter().map(|run| {
                let address = run.address.into();
                Part { address, bytes: run.bytes.into(), origin: address, lane: run.lane }
            });
            self.add(info, parts, &context, &mut |_, _, _, _| {});
        }
        (self.listed, self.runs) = (listed, all);
    }

    /// Once it is flushed.
    #[inline(never)]
    pub(super) fn add(
        &mut self,
        info: AccessInfo,
        runs: impl Iterator<Item = Part>,
        context: &Context<'_>,
        report: Report<'_>,
    ) {
        for run in runs {
            for (number, mask) in pieces(run.address, run.bytes) {
                let (line, later) = (&mut self.lines[number as usize], info.placed(run, number));
                if line.is_new() {
                    self.used.push(number as u16);
                }
                self.history.add(line, mask, later, context, |earlier, common, query| {
                    let (space, address) = (Space::Lds, number * LINE);
                    let race = Race { space, address, earlier, later, count: 0 };
                    report(race, common, query, &mut self.write_conflicts)
                });
            }
        }
    }

    /// For a barrier, or the workgroup's end.
    pub(super) fn restart(&mut self) {
        self.forget_summaries();
        for number in self.used.drain(..).map(usize::from) {
            let (line, [loaded, sync_read]) =
                (take(&mut self.lines[number]), self.earlier_reads[number]);
            self.earlier_reads[number] = [
                loaded | line.touched(AccessKind::Load),
                sync_read | line.touched(AccessKind::Atomic),
            ];
        }
        self.history.clear();
        self.listed.clear();
        self.runs.clear();
        // How their bytes are read decides whether conflicts of writes are races.
        self.stage = if self.write_conflicts.is_empty() { Stage::Empty } else { Stage::Flushed };
    }

    fn forget_summaries(&mut self) {
        if self.stage == Stage::Summarised {
            self.summaries[self.summarised.0..=self.summarised.1].fill(Summary::default());
        }
    }
}
