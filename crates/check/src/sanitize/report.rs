//! Turns what was found into findings.

use std::collections::hash_map::Entry;
use std::mem::take;

use executor::{Access, Run, Space};

use super::{At, Sanitizer};
use crate::allocation::relate;
use crate::cache_line::LINE;
use crate::finding::{Action, Finding, Kind, Lane, counted};
use crate::launch::{Launch, WaveId};
use crate::race::{AccessInfo, AccessKind, Race};
use crate::site::{Site, Sites};
use hipstate_format::sort;

impl Sanitizer<'_> {
    /// The first at a site is reported at once, in case the kernel never ends. The rest are counted.
    pub(super) fn report(
        &mut self,
        kind: Kind,
        site: Site,
        describe: impl FnOnce(&Launch) -> Finding,
    ) {
        match self.findings.entry((site, kind)) {
            Entry::Occupied(known) => known.into_mut().count += 1,
            Entry::Vacant(vacant) => {
                let finding = describe(self.launch);
                self.launch.checks.report(finding.clone());
                vacant.insert(Finding { count: 0, ..finding });
            }
        }
    }

    pub(super) fn report_access(
        &mut self,
        kind: Kind,
        title: &str,
        at: At<'_>,
        access: &Access<'_>,
        lane: Run,
    ) {
        self.report(kind, at.site, |launch| {
            let actions = vec![at.access(launch, access, lane.lanes.trailing_zeros())];
            launch.located(launch.finding(kind, title, actions), access.space, lane.address)
        });
    }

    /// Brings the journal up to date before the access is made.
    #[cold]
    pub(super) fn report_races(&mut self, sites: &Sites) {
        let checks = &self.launch.checks;
        for pair in take(&mut self.detector.races.changed) {
            let race = self
                .detector
                .races
                .current(pair)
                .filter(|it| !self.cas_loads.is_benign(it) && !it.is_undecided());
            match (race, self.provisional.entry(pair)) {
                (Some(race), Entry::Vacant(vacant)) => {
                    vacant.insert(checks.report_provisionally(self.launch.race(race, sites)));
                }
                (None, Entry::Occupied(told)) => checks.withdraw(told.remove()),
                _ => {}
            }
        }
    }

    pub(crate) fn finish(mut self, sites: &Sites) {
        self.note_progress();
        let (launch, mut races) = (self.launch, self.detector.finish());
        races.retain(|it| !self.cas_loads.is_benign(it));
        sort::by_key(&mut races, Race::pair);
        for race in races.extract_if(.., |it| it.is_undecided()) {
            launch.checks.report_undecided(launch.race(race, sites));
        }
        let races = races.into_iter().map(|race| launch.race(race, sites));
        let repeated = self.findings.into_values().filter(|it| it.count != 0);
        repeated.chain(races).for_each(|finding| _ = launch.checks.report(finding));
        self.provisional.into_values().for_each(|id| launch.checks.withdraw(id));
        launch.end(self.footprint, sites, self.polls_host);
    }
}

pub(super) fn named(what: &str, space: Space) -> String {
    format!("{what} in {space}{}", if space == Space::Lds { "" } else { " memory" })
}

fn sized(kind: AccessKind, size: u32) -> String {
    let verb = match kind {
        AccessKind::Load => "read",
        AccessKind::Store => "write",
        AccessKind::Atomic => "atomic",
    };
    format!("{verb} of {}", counted(size.into(), "byte"))
}

impl At<'_> {
    pub(super) fn pc(&self) -> u32 {
        self.sites.walk(self.site).next().unwrap_or_default()
    }

    pub(super) fn action(&self, launch: &Launch, what: impl Into<String>, lane: u32) -> Action {
        launch.action(what, &self.sites.chain(self.site), self.wave_id, lane)
    }

    pub(super) fn access(&self, launch: &Launch, access: &Access<'_>, lane: u32) -> Action {
        self.action(launch, sized(AccessKind::of(access), access.size), lane)
    }
}

impl Launch {
    pub(super) fn finding(
        &self,
        kind: Kind,
        title: impl Into<String>,
        actions: Vec<Action>,
    ) -> Finding {
        let launched =
            self.running.iter().map(|it| self.checks.host_action("launched", &it.0.stack));
        Finding {
            kernel: Some(self.kernel.clone()),
            causes: launched.collect(),
            seed: self.seed(),
            ..Finding::new(kind, title, actions)
        }
    }

    pub(super) fn action(
        &self,
        what: impl Into<String>,
        chain: &[u32],
        wave_id: WaveId,
        lane: u32,
    ) -> Action {
        let coordinates =
            |index: u32, [x, y, _]: [u32; 3]| [index % x, index / x % y, index / x / y];
        let (geometry, wave) = (self.geometry, wave_id.wave as u32);
        let workgroup = coordinates(wave_id.group, geometry.groups());
        let work_item = coordinates(wave * geometry.wave_size + lane, geometry.shape(workgroup));
        let lane = Some(Lane { workgroup, work_item, wave, lane });
        Action { lane, ..self.program.action(what.into(), chain) }
    }

    pub(super) fn located(&self, finding: Finding, space: Space, address: u64) -> Finding {
        let (size, name) = match space {
            Space::Lds => (self.geometry.lds_size, "the workgroup's LDS"),
            Space::Private => (self.geometry.private_size, "the lane's private segment"),
            _ => return self.checks.located(finding, address),
        };
        Finding { address: Some(relate((address as i32).into(), size.into(), name)), ..finding }
    }

    pub(super) fn race(&self, race: Race, sites: &Sites) -> Finding {
        let Race { space, address, earlier, later, count } = race;
        let action = |info: AccessInfo| {
            let wave_id = WaveId { group: info.group, slot: 0, wave: info.wave.into() };
            let lane = info.lane_at((address % LINE) as u32);
            self.action(sized(info.kind, info.size.into()), &sites.chain(info.site), wave_id, lane)
        };
        let (kind, title) = match () {
            _ if race.is_narrow() => (Kind::NarrowScope, "too narrow a scope"),
            _ if race.is_within_wave() => (Kind::LaneRace, "data race within a wave"),
            _ => (Kind::DataRace, "data race"),
        };
        let finding = self.finding(kind, named(title, space), [earlier, later].map(action).into());
        self.located(Finding { count, ..finding }, space, address)
    }
}
