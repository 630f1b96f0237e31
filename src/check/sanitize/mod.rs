//! Checks each access against bounds and against what has been written, and passes it on to `race`.
//!
//! A whole run of lanes is tried first. If that fails, `lane` finds out which are to blame.

mod lane;
mod report;

use std::sync::{Arc, Once};

use amdgcn::{Access, Region, Run, Space};
use rustc_hash::{FxHashMap, FxHashSet};

use super::allocation::{self, Allocation};
use super::journal;
use super::launch::{Launch, Regions, Who};
use super::lines::{LINE, pieces};
use super::program::Fate;
use super::race::Races;
use super::record::{Finding, Record};
use super::site::{Site, Sites};

/// What an instruction reached last.
#[derive(Clone, Default)]
enum Area {
    #[default]
    Nothing,
    Allocation(Arc<Allocation>),
    /// Constants, kernargs, and what the device library shares with the runtime.
    Runtime(Region),
}

impl Area {
    fn at(address: u64, regions: Regions<'_>) -> Self {
        let allocation = allocation::find(address).map(Self::Allocation);
        allocation.or_else(|| regions(address).map(Self::Runtime)).unwrap_or_default()
    }

    #[inline(always)]
    fn allows(&self, run: &Run, writes: bool) -> bool {
        match self {
            Self::Nothing => false,
            Self::Allocation(it) => it.holds(run.address, run.bytes.into()) && !it.is_freed(),
            Self::Runtime(it) => {
                let end = run.address.wrapping_sub(it.start).saturating_add(run.bytes.into());
                end <= it.len && (it.writable || !writes)
            }
        }
    }
}

pub(super) struct Sanitizer<'a> {
    launch: &'a Launch,
    pub races: Races,
    areas: Box<[Area; 128]>,
    /// For each slot, a bit for each byte of LDS that has been written.
    written: Vec<Vec<u64>>,
    /// The current access's runs in the program's memory, and in the runtime's.
    judged: Vec<Run>,
    unjudged: Vec<Run>,
    fates: FxHashMap<u32, Vec<Fate>>,
    /// Each has been reported once. Its count is of the times since.
    findings: FxHashMap<(Site, &'static str), Finding>,
    /// The last access, if it was a plain load.
    last_load: Option<(Site, u64)>,
    /// Plain loads that an atomic of the same address has followed, with that atomic's place.
    guesses: FxHashSet<(Site, u32)>,
}

impl<'a> Sanitizer<'a> {
    pub(super) fn new(launch: &'a Launch) -> Self {
        static FIRST: Once = Once::new();
        FIRST.call_once(|| journal::write([Record::Sanitized]));
        let (written, judged, unjudged, fates, findings, last_load, guesses) = Default::default();
        let (races, areas) = (Races::new(launch), Box::new([const { Area::Nothing }; _]));
        Self {
            launch,
            races,
            areas,
            written,
            judged,
            unjudged,
            fates,
            findings,
            last_load,
            guesses,
        }
    }

    pub(super) fn start_group(&mut self, slot: usize, waves: usize) {
        self.races.start_group(slot, waves);
        self.written.resize_with(self.written.len().max(slot + 1), Vec::new);
        self.written[slot].clear();
        self.written[slot]
            .resize(u64::from(self.launch.geometry.lds_size).div_ceil(LINE) as usize, 0);
    }

    pub(super) fn barrier(&mut self, who: Who) {
        self.races.barrier(who);
    }

    pub(super) fn end_group(&mut self, slot: usize) {
        self.races.end_group(slot);
    }

    /// Returns whether lanes with a bad address may end the dispatch.
    pub(super) fn access(
        &mut self,
        who: Who,
        site: Site,
        access: &Access<'_>,
        sites: &Sites,
        regions: Regions<'_>,
    ) -> bool {
        self.judged.clear();
        self.unjudged.clear();
        let mut verdict = lane::Verdict::Fine;
        let mut last = None;
        for run in access.runs {
            // Rows of a workgroup often read the same addresses.
            let key = Some((run.space, run.address, run.bytes));
            if key == last || self.passes(who, access, run, regions) {
                last = key;
                continue;
            }
            for lane in run.each_lane(access.size).take(if access.scalar { 1 } else { 64 }) {
                if !self.passes(who, access, &lane, regions) {
                    verdict = verdict.max(self.examine(who, site, access, lane, sites));
                }
            }
        }
        if !self.unjudged.is_empty() {
            self.races.access(who, site, access, &self.unjudged, false);
        }
        if let Some(&Run { address, .. }) = self.judged.first() {
            self.races.access(who, site, access, &self.judged, true);
            let load =
                std::mem::replace(&mut self.last_load, (!access.writes).then_some((site, address)));
            if let Some((load, _)) =
                load.filter(|it| access.writes && access.listens && it.1 == address)
            {
                self.guesses.insert((load, access.pc));
            }
        }
        verdict != lane::Verdict::Stray
    }

    /// Whether the run is within bounds and reads only what was written. If so, it is noted.
    #[inline(always)]
    fn passes(&mut self, who: Who, access: &Access<'_>, run: &Run, regions: Regions<'_>) -> bool {
        let (address, bytes, geometry) = (run.address, u64::from(run.bytes), &self.launch.geometry);
        match run.space {
            Space::Private => return address + bytes <= geometry.private_size.into(),
            Space::Lds => {
                if address + bytes > geometry.lds_size.into() {
                    return false;
                }
                let written = &mut self.written[who.slot];
                if !access.reads {
                    pieces(address, bytes).for_each(|(line, mask)| written[line as usize] |= mask);
                } else if pieces(address, bytes)
                    .any(|(line, mask)| mask & !written[line as usize] != 0)
                {
                    return false;
                }
            }
            _ => {
                let area = &mut self.areas[area_index(access)];
                if !area.allows(run, access.writes) {
                    *area = Area::at(address, regions);
                    if !area.allows(run, access.writes) {
                        return false;
                    }
                }
                match area {
                    Area::Allocation(it) if !access.reads => it.mark_written(address, bytes),
                    Area::Allocation(it) if !it.is_written(address, bytes) => return false,
                    Area::Allocation(_) => {}
                    _ => {
                        self.unjudged.extend((access.writes || access.listens).then_some(run));
                        return true;
                    }
                }
            }
        }
        self.judged.push(*run);
        true
    }
}

#[inline(always)]
fn area_index(access: &Access<'_>) -> usize {
    access.pc as usize / 8 % 128
}
