//! Counts instructions, active lanes and bytes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use amdgcn::{Access, Space};
use rustc_hash::FxHashMap;

use super::journal;
use super::launch::Launch;
use super::program::Program;
use super::record::{Counts, Record};
use super::site::{Site, Sites};
use crate::error::contain;
use crate::process;
use crate::sync::Lock;

/// How often each instruction has run, by its chain of calls.
type Heat = FxHashMap<Vec<u32>, u64>;

/// Lines are looked up once, when the process ends.
static HEAT: Lock<Vec<(Arc<Program>, Heat)>> = Lock::new(Vec::new());

/// Unlike a handler for `atexit`, this runs after the host's destructors, which may launch.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = report_lines;

#[derive(Default)]
pub(super) struct Counter {
    /// For each stretch of code, how often a wave ran it, and with how many lanes in all.
    stretches: FxHashMap<(u32, u32, Option<Site>), (u64, u64)>,
    counts: Counts,
}

impl Counter {
    pub(super) fn run(&mut self, code: &Range<u32>, lanes: u32, caller: Option<Site>) {
        let totals = self.stretches.entry((code.start, code.end, caller)).or_default();
        *totals = (totals.0 + 1, totals.1 + u64::from(lanes));
    }

    pub(super) fn access(&mut self, access: &Access<'_>) {
        for run in access.runs {
            let bytes =
                u64::from(access.size * if access.scalar { 1 } else { run.lanes.count_ones() });
            let [read, written] = match access.space {
                Space::Lds => &mut self.counts.lds_bytes,
                Space::Private => &mut self.counts.private_bytes,
                _ => &mut self.counts.global_bytes,
            };
            *read += bytes * u64::from(access.reads);
            *written += bytes * u64::from(access.writes);
        }
    }

    pub(super) fn finish(self, launch: &Launch, sites: &Sites) -> Counts {
        let (mut counts, program) = (self.counts, &launch.program);
        let mut all = HEAT.lock();
        let index = all.iter().position(|it| Arc::ptr_eq(&it.0, program)).unwrap_or_else(|| {
            all.push((program.clone(), Heat::default()));
            all.len() - 1
        });
        for ((start, end, caller), (times, lanes)) in self.stretches {
            for (pc, instruction) in program.instructions(start..end) {
                counts.instructions += times;
                if !instruction.mnemonic().starts_with("s_") {
                    counts.vector_instructions += times;
                    counts.active_lanes += lanes;
                    counts.lanes += times * u64::from(launch.geometry.wave_size);
                }
                let chain =
                    [pc].into_iter().chain(caller.into_iter().flat_map(|it| sites.walk(it)));
                *all[index].1.entry(chain.collect()).or_default() += times;
            }
        }
        counts
    }
}

extern "C" fn report_lines() {
    if process::is_forked() {
        return;
    }
    let _: crate::Result<()> = contain(|| {
        for (program, heat) in std::mem::take(&mut *HEAT.lock()) {
            let mut lines = BTreeMap::new();
            let places = program.places(heat.keys().map(Vec::as_slice));
            for ((place, _), &times) in places.into_iter().zip(heat.values()) {
                let line = place.source.as_ref().map(|it| (it.file.clone(), it.line));
                let key = line.ok_or_else(|| place.function.clone());
                lines.entry(key).or_insert((place, 0)).1 += times;
            }
            journal::write(
                lines
                    .into_values()
                    .map(|(place, instructions)| Record::Hot { place, instructions }),
            );
        }
        Ok(())
    });
}
