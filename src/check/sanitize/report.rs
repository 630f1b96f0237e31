//! Turns what was found into words and source lines.

use std::collections::hash_map::Entry;

use amdgcn::{Run, Space};

use super::{Sanitizer, Suspect};
use crate::check::allocation::{self, relate};
use crate::check::journal;
use crate::check::launch::Launch;
use crate::check::lines::LINE;
use crate::check::race::{Kind, Race, Touch};
use crate::check::record::{Culprit, Finding, Record};
use crate::check::site::Sites;

impl Sanitizer<'_> {
    /// The first is written at once, in case the kernel never ends.
    pub(super) fn report(&mut self, what: &'static str, suspect: Suspect<'_>, lane: Run) {
        let Suspect { who, site, access, sites } = suspect;
        let vacant = match self.findings.entry((site, what)) {
            Entry::Occupied(known) => return known.into_mut().count += 1,
            Entry::Vacant(vacant) => vacant,
        };
        let touch = Touch::of(who, site, access);
        let finding = Finding {
            kind: named(what, access.space),
            kernel: self.launch.kernel.clone(),
            address: address(self.launch, access.space, lane.address),
            accesses: vec![culprit(self.launch, touch, lane.lanes.trailing_zeros(), sites)],
            count: 1,
        };
        journal::write([Record::Finding(finding.clone())]);
        vacant.insert(Finding { count: 0, ..finding });
    }

    pub(in crate::check) fn finish(self, sites: &Sites) {
        let launch = self.launch;
        let guesses = self.guesses.sites(&launch.program);
        let is_guess =
            |load: Touch, other: Touch| other.kind == Kind::Atomic && guesses.contains(&load.site);

        let mut races = self.races.finish();
        races.retain(|it| !is_guess(it.earlier, it.later) && !is_guess(it.later, it.earlier));
        races.sort_unstable_by_key(|it| (it.earlier.site, it.later.site));
        let race = |Race { space, address: place, earlier, later, count }| Finding {
            kind: named("data race", space),
            kernel: launch.kernel.clone(),
            address: address(launch, space, place),
            accesses: [earlier, later]
                .map(|it| culprit(launch, it, it.lane_at((place % LINE) as u32), sites))
                .into(),
            count,
        };
        let repeated = self.findings.into_values().filter(|it| it.count != 0);
        journal::write(repeated.chain(races.into_iter().map(race)).map(Record::Finding));
    }
}

fn named(what: &str, space: Space) -> String {
    format!("{what} in {space}{}", if space == Space::Lds { "" } else { " memory" })
}

fn address(launch: &Launch, space: Space, address: u64) -> String {
    let (offset, geometry) = (address as i32 as i64, launch.geometry);
    match space {
        Space::Lds => relate(offset, geometry.lds_size.into(), "the workgroup's LDS"),
        Space::Private => {
            relate(offset, geometry.private_size.into(), "the lane's private segment")
        }
        _ => allocation::describe(address),
    }
}

fn culprit(launch: &Launch, touch: Touch, lane: u32, sites: &Sites) -> Culprit {
    let coordinates = |index: u32, [x, y, _]: [u32; 3]| [index % x, index / x % y, index / x / y];
    let (geometry, wave) = (launch.geometry, u32::from(touch.wave));
    let workgroup = coordinates(touch.group, geometry.groups());
    let verb = match touch.kind {
        Kind::Load => "read",
        Kind::Store => "write",
        Kind::Atomic => "atomic",
    };
    Culprit {
        verb: verb.into(),
        size: touch.size.into(),
        workgroup,
        work_item: coordinates(wave * geometry.wave_size + lane, geometry.shape(workgroup)),
        wave,
        lane,
        place: launch.program.place(&sites.chain(touch.site)),
    }
}
