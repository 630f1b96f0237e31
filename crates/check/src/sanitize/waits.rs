//! Follows the wait counters of waves, in functions where some path may lack a wait.

use executor::{Access, Run, Space};
use rustc_hash::FxHashMap;

use super::{At, Sanitizer};
use crate::code::{Analysis, Effect, Hazard, InFlight, VECTOR, Waits};
use crate::finding::Kind;
use crate::site::Site;

/// The states that waves have been in, and what each stretch of code makes of one. Waves mostly take
/// the same few paths, so a stretch is followed once and then looked up.
pub(super) struct Automaton {
    states: Vec<InFlight>,
    numbers: FxHashMap<InFlight, usize>,
    /// By a state's number and a stretch's place.
    transitions: FxHashMap<(usize, u32), (usize, Vec<Hazard>)>,
}

impl Default for Automaton {
    fn default() -> Self {
        let numbers = [(InFlight::default(), 0)].into_iter().collect();
        Self { states: vec![InFlight::default()], numbers, transitions: FxHashMap::default() }
    }
}

#[derive(Default)]
pub(super) struct WaveCounters {
    /// The number of its state, and where the function starts that it is a state of.
    state: (usize, u32),
    /// How many vector accesses it has issued.
    issued: u32,
    direct_loads: Vec<DirectLoad>,
}

/// A load into LDS that has not been waited for.
struct DirectLoad {
    number: u32,
    site: Site,
    runs: Vec<Run>,
}

impl Sanitizer<'_> {
    pub(super) fn begin_stretch(
        &mut self,
        at: At<'_>,
        analysis: &Analysis,
        waits: &Waits,
        index: usize,
    ) {
        let counters = &mut self.groups[at.wave_id.slot].waves[at.wave_id.wave].counters;
        match waits.effect(index) {
            _ if !waits.has_direct_loads => {}
            Effect::Waits(left) => {
                counters.direct_loads.retain(|it| counters.issued - it.number < left[VECTOR].into())
            }
            effect => counters.issued += u32::from(effect.raises(VECTOR)),
        }
        let Automaton { states, numbers, transitions } = &mut self.automaton;
        let before = if counters.state.1 == analysis.start { counters.state.0 } else { 0 };
        let (after, hazards) =
            transitions.entry((before, analysis.pc(index))).or_insert_with(|| {
                let (mut state, mut hazards) = (states[before].clone(), Vec::new());
                waits.run(analysis.flow(), index, &mut state, &mut hazards);
                let number = numbers.entry(state).or_insert_with_key(|state| {
                    states.push(state.clone());
                    states.len() - 1
                });
                (*number, hazards)
            });
        counters.state = (*after, analysis.start);
        for Hazard { load, user, is_read } in hazards.clone() {
            let chain = |index| [&[analysis.pc(index)], &at.sites.chain(at.site)[1..]].concat();
            let key = crate::site::Sites::default().at(analysis.pc(user), None);
            self.report(Kind::MissingWait, key, |launch| {
                let what =
                    if is_read { "its destination is read" } else { "its destination is written" };
                let actions = vec![
                    launch.program.action("load".into(), &chain(load)),
                    launch.action(what, &chain(user), at.wave_id, 0),
                ];
                launch.finding(Kind::MissingWait, "missing or short s_waitcnt", actions)
            });
        }
    }

    /// For an access to LDS, once any wave has loaded straight into it.
    #[cold]
    pub(super) fn follow_direct_loads(&mut self, at: At<'_>, access: &Access<'_>, is_direct: bool) {
        let waves = &mut self.groups[at.wave_id.slot].waves;
        if is_direct {
            let counters = &mut waves[at.wave_id.wave].counters;
            let load =
                DirectLoad { number: counters.issued, site: at.site, runs: access.runs.into() };
            // A counter holds no more than this.
            counters.direct_loads.retain(|it| load.number - it.number < 63);
            return counters.direct_loads.push(load);
        }
        let end = |run: &Run| run.address + u64::from(run.bytes);
        let mut pending =
            waves.iter().flat_map(|it| &it.counters.direct_loads).filter(|_| access.reads);
        let found = pending.find_map(|load| {
            let meets = |read: &&Run| {
                load.runs.iter().any(|it| it.address < end(read) && read.address < end(it))
            };
            Some((load.site, *access.runs.iter().find(meets)?))
        });
        if let Some((load, run)) = found {
            self.report(Kind::MissingWait, at.site, |launch| {
                let actions = vec![
                    launch.program.action("load into LDS".into(), &at.sites.chain(load)),
                    at.access(launch, access, run.lanes.trailing_zeros()),
                ];
                let finding =
                    launch.finding(Kind::MissingWait, "missing or short s_waitcnt", actions);
                launch.located(finding, Space::Lds, run.address)
            });
        }
    }
}
