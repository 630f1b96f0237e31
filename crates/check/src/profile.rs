//! Counts instructions, active lanes and bytes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use executor::{Access, Interest, Space};
use rustc_hash::FxHashMap;

use super::allocation::Origin;
use super::checks::Checks;
use super::coverage::Coverage;
use super::launch::{Geometry, Launch};
use super::program::Program;
use super::record::{Counts, Record};
use super::site::{Site, Sites};
use super::streams::Running;

/// How often each instruction has run, by its chain of calls.
type Executions = FxHashMap<Vec<u32>, u64>;

/// For each program that has run and is still loaded, by its address. Lines are looked up once: when
/// it is unloaded, or when the process ends.
pub(crate) type ExecutionsByProgram = BTreeMap<usize, (Arc<Program>, Executions)>;

/// Stands for a program's being loaded.
pub struct Loaded {
    checks: Arc<Checks>,
    program: Arc<Program>,
    /// A forked child has nothing of its own to report, and may have inherited the lock held.
    process: u32,
}

impl Loaded {
    pub(crate) fn new(checks: &Arc<Checks>, program: Program) -> Self {
        let program = Arc::new(program);
        if checks.settings().cover {
            checks
                .journals
                .write([Record::Covered(Coverage::of(program.file(), &BTreeMap::new()))]);
        }
        Self { checks: checks.clone(), program, process: std::process::id() }
    }

    /// What its writable segments are tracked as.
    pub fn variables(&self) -> Origin {
        Origin::Variables(self.program.clone())
    }

    /// Says of a place and a size of waves what the checks must see there.
    pub fn probes(&self) -> Box<dyn Fn(u32, u32) -> Interest + Send + Sync> {
        let (program, settings) = (self.program.clone(), self.checks.settings());
        Box::new(move |pc, wave_size| {
            let analysis = settings.sanitize.then(|| program.analysis(pc, wave_size)).flatten();
            match analysis {
                Some(it) if it.probes.contains_key(&pc) => Interest::Arrivals,
                Some(it) if !settings.count && program.is_harmless(it.start, pc) => {
                    Interest::Nothing
                }
                _ => Interest::Events,
            }
        })
    }

    /// `None` if nothing that is wanted needs to watch it.
    pub fn launch(
        &self,
        kernel: &str,
        descriptor: u64,
        geometry: Geometry,
        running: Option<Running>,
    ) -> Option<Launch> {
        Launch::new(&self.checks, &self.program, kernel, descriptor, geometry, running)
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        if self.process == std::process::id() {
            let executions =
                self.checks.executions.lock().remove(&Arc::as_ptr(&self.program).addr());
            self.checks.report_lines(executions);
        }
    }
}

#[derive(Default)]
pub(super) struct Counter {
    /// For each stretch of code, how often a wave ran it, and with how many lanes in all.
    stretches: FxHashMap<(u32, u32, Option<Site>), (u64, u64)>,
    last: (Range<u32>, u32),
    counts: Counts,
}

impl Counter {
    pub(super) fn run(&mut self, code: &Range<u32>, lanes: u32, caller: Option<Site>) {
        let totals = self.stretches.entry((code.start, code.end, caller)).or_default();
        *totals = (totals.0 + 1, totals.1 + u64::from(lanes));
        self.last = (code.clone(), lanes);
    }

    /// The wave leaves its latest stretch at `pc`, and will tell of the rest again.
    pub(super) fn leave(&mut self, pc: u32, caller: Option<Site>) {
        let (code, lanes) = self.last.clone();
        if let Some(totals) =
            self.stretches.get_mut(&(code.start, code.end, caller)).filter(|_| code.contains(&pc))
        {
            *totals = (totals.0 - 1, totals.1 - u64::from(lanes));
            self.run(&(code.start..pc), lanes, caller);
        }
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
        let mut all = launch.checks.executions.lock();
        let new = || (program.clone(), Executions::default());
        let (_, executions) = all.entry(Arc::as_ptr(program).addr()).or_insert_with(new);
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
                *executions.entry(chain.collect()).or_default() += times;
            }
        }
        counts
    }
}

impl Checks {
    /// For the end of the process: reports on the programs that are still loaded.
    pub fn report_hot_lines(&self) {
        let all = std::mem::take(&mut *self.executions.lock());
        self.report_lines(all.into_values());
        self.report_files();
    }

    fn report_lines(&self, programs: impl IntoIterator<Item = (Arc<Program>, Executions)>) {
        for (program, executions) in programs {
            if self.settings().cover {
                let mut by_address = BTreeMap::new();
                for (chain, times) in &executions {
                    *by_address.entry(chain[0].into()).or_default() += times;
                }
                self.journals.write([Record::Covered(Coverage::of(program.file(), &by_address))]);
            }
            let mut lines = BTreeMap::new();
            let places = program.places(executions.keys().map(Vec::as_slice));
            for ((place, _), &times) in places.into_iter().zip(executions.values()) {
                let line = place.source.as_ref().map(|it| (it.file.clone(), it.line));
                let key = line.ok_or_else(|| place.function.clone());
                lines.entry(key).or_insert((place, 0)).1 += times;
            }
            let hot = |(place, instructions)| Record::Hot { place, instructions };
            self.journals.write(lines.into_values().map(hot));
        }
    }
}
