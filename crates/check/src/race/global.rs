//! The shadow of global memory.

use executor::{Run, Space};

use super::deferred::{Clocks, Deferred, Lister, Part};
use super::happens_before::{Epoch, WaveClock};
use super::races::{Race, Report, WriteConflicts};
use super::shadow::{AccessInfo, Context, History, ShadowLine};
use crate::cache_line::{LINE, LineMap, pieces};

#[derive(Default)]
pub(super) struct GlobalShadow {
    pub lines: LineMap<ShadowLine>,
    /// A bit for each byte that a synchronising read has read.
    pub sync_read: LineMap<u64>,
    pub history: History,
    pub write_conflicts: WriteConflicts,
    pub deferred: Deferred,
}

impl GlobalShadow {
    /// Lists what it can of the first runs, and returns the rest.
    #[inline(always)]
    pub(super) fn defer<'a>(
        &mut self,
        info: AccessInfo,
        runs: &'a [Run],
        epoch: Epoch,
        write_clocks: Clocks<'_>,
        can_synchronise: bool,
    ) -> &'a [Run] {
        let lister = self.deferred.begin(info, epoch, write_clocks, can_synchronise);
        let Some(mut lister) = lister else { return runs };
        for (index, run) in runs.iter().enumerate() {
            let whole = Part::whole(run);
            let is_listed = match whole.is_in_one_page() {
                true => lister.list(whole),
                false => list_parts(lister.reborrow(), run),
            };
            if !is_listed {
                return &runs[index..];
            }
        }
        &[]
    }

    #[inline(never)]
    pub(super) fn defer_in<'a>(
        &mut self,
        info: AccessInfo,
        runs: &'a [Run],
        context: &Context<'_>,
    ) -> &'a [Run] {
        let Context { wave_clock, write_clocks, can_synchronise, .. } = *context;
        self.defer(info, runs, wave_clock.epoch, write_clocks, can_synchronise)
    }

    /// For runs of which the first could not be deferred.
    #[inline(never)]
    pub(super) fn add(
        &mut self,
        info: AccessInfo,
        mut runs: &[Run],
        context: &Context<'_>,
        report: Report<'_>,
    ) {
        while let Some((first, others)) = runs.split_first() {
            let mut rest = Part::whole(first);
            while let Some(part) = rest.take_page() {
                self.flush(part.address, context.can_synchronise);
                for (number, mask) in pieces(part.address, part.bytes) {
                    let (line, later) = (self.lines.get(number), info.placed(part, number));
                    self.history.add(line, mask, later, context, |earlier, common, query| {
                        let (space, address) = (Space::Global, number * LINE);
                        let race = Race { space, address, earlier, later, count: 0 };
                        report(race, common, query, &mut self.write_conflicts)
                    });
                }
            }
            let is_flushed = others.first().is_none_or(|it| self.deferred.is_flushed(it.address));
            runs = if is_flushed { others } else { self.defer_in(info, others, context) };
        }
    }

    /// Moves a page's deferred accesses into shadow memory. None of them races with another.
    #[inline(always)]
    pub(super) fn flush(&mut self, address: u64, can_synchronise: bool) {
        self.deferred.flush(address, |part, info, epoch, write_clocks| {
            let wave_clock = &WaveClock::at(epoch);
            let context = Context { wave_clock, write_clocks, is_local: false, can_synchronise };
            for (number, mask) in pieces(part.address, part.bytes) {
                let info = info.placed(part, number);
                self.history.add(self.lines.get(number), mask, info, &context, |_, _, _| {});
            }
        });
    }

    pub(super) fn clear(&mut self) {
        self.lines.clear();
        self.sync_read.clear();
        self.history.clear();
        self.deferred.clear();
    }
}

#[cold]
fn list_parts(mut lister: Lister<'_>, run: &Run) -> bool {
    let mut rest = Part::whole(run);
    std::iter::from_fn(|| rest.take_page()).all(|part| lister.list(part))
}
