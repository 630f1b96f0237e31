//! The shadows, with all that they defer, against a comparison of every two accesses.

use executor::Run;
use proptest::collection::vec;

use super::deferred::Part;
use super::global::GlobalShadow;
use super::happens_before::HappensBefore;
use super::lds::LdsShadow;
use super::races::{Race, WriteConflicts};
use super::shadow::{AccessInfo, AccessKind, Context};
use crate::launch::WaveId;

const KINDS: [AccessKind; 3] = [AccessKind::Load, AccessKind::Store, AccessKind::Atomic];
const GROUPS: usize = 3;
/// Global runs lie about the edge of a page.
const START: u64 = 4096 - 200;

/// A wave, what it does, and how many barriers its workgroup has passed.
#[derive(Clone, Copy)]
struct Step {
    group: usize,
    wave: usize,
    kind: AccessKind,
    run: Run,
    barriers: u32,
}

impl Step {
    fn races_with(&self, other: &Self) -> bool {
        let end = |run: Run| run.address + u64::from(run.bytes);
        let is_ordered = self.group == other.group
            && (self.wave == other.wave || self.barriers != other.barriers);
        let are_compatible = self.kind == other.kind && self.kind != AccessKind::Store;
        !is_ordered
            && !are_compatible
            && self.run.address < end(other.run)
            && other.run.address < end(self.run)
    }
}

/// The index of the first step that races, and its race. In LDS all steps are of the first workgroup.
fn first_race(steps: &[Step], is_local: bool) -> Option<(usize, Race)> {
    let (mut order, mut barriers) = (HappensBefore::new(false, false, GROUPS as u64), [0; GROUPS]);
    let (mut global, mut lds) = (GlobalShadow::default(), LdsShadow::default());
    (0..GROUPS).for_each(|slot| order.start_group(slot, 3));
    lds.start(128);
    steps.iter().enumerate().find_map(
        |(index, &Step { group, wave, kind, run, barriers: count })| {
            if std::mem::replace(&mut barriers[group], count) != count {
                order.barrier(group);
                lds.restart();
            }
            let wave_clock = &order.wave_clock(WaveId { group: group as u32, slot: group, wave });
            let context =
                Context { wave_clock, write_clocks: None, is_local, can_synchronise: false };
            let (epoch, mut found, (spelling, site)) = (wave_clock.epoch, None, Default::default());
            let (group, wave) = (epoch.group, epoch.wave);
            let info = AccessInfo {
                kind,
                spelling,
                site,
                group,
                wave,
                size: 1,
                step: 1,
                lane: 0,
                origin: 0,
            };
            let report = &mut |race, _, _, _: &mut WriteConflicts| found = Some((index, race));
            let runs = [run];
            if !is_local {
                let rest = global.defer_in(info, &runs, &context);
                global.add(info, rest, &context, report);
            } else if !lds.defer(info, &runs, epoch.time, None) {
                lds.flush(epoch, false);
                lds.add(info, runs.iter().map(Part::whole), &context, report);
            }
            found
        },
    )
}

proptest::proptest! {
    /// All steps but the last are free of races, so that long lists are tried.
    #[test]
    fn the_first_race_is_found(
        choices in vec((0..GROUPS, 0..3usize, 0..20usize, 0..600u64, 1..40u32, 0..8u32), 1..60),
        is_local: bool,
    ) {
        let (mut steps, mut barriers) = (Vec::<Step>::new(), [0; GROUPS]);
        for (group, wave, kind, offset, bytes, barrier) in choices {
            let (group, run) = (if is_local { 0 } else { group }, Run { address: START + offset, bytes, lanes: 1 });
            barriers[group] += u32::from(barrier == 0);
            let kind = KINDS[if kind == 0 { 2 } else { kind % 2 }];
            let step = Step { group, wave, kind, run, barriers: barriers[group] };
            let races = steps.iter().any(|it| it.races_with(&step));
            steps.push(step);
            assert_eq!(first_race(&steps, is_local).map(|it| it.0), races.then(|| steps.len() - 1));
            steps.pop_if(|_| races);
        }
    }
}

#[test]
fn a_crowded_page_keeps_a_reader_of_another_workgroup() {
    let step = |group, kind, barriers| Step {
        group,
        wave: 0,
        kind,
        run: Run { address: START, bytes: 4, lanes: 1 },
        barriers,
    };
    for count in [600, 5000] {
        let mut steps = vec![step(0, AccessKind::Load, 0); count];
        steps.extend([step(1, AccessKind::Load, 0), step(0, AccessKind::Store, 1)]);
        assert_eq!(
            first_race(&steps, false).map(|it| (it.0, it.1.earlier.group)),
            Some((count + 1, 1))
        );
    }
}

#[test]
fn a_run_across_two_pages_keeps_its_lanes() {
    let run = Run { address: 4096 - 8, bytes: 40, lanes: !0 << 6 };
    let load = Step { group: 0, wave: 2, kind: AccessKind::Load, run, barriers: 0 };
    for (address, lane) in [(4096 - 1, 13), (4096 + 2, 16)] {
        let run = Run { address, bytes: 1, lanes: 1 };
        let store = Step { group: 1, kind: AccessKind::Store, run, ..load };
        let (_, Race { earlier, .. }) = first_race(&[load, store], false).unwrap();
        assert_eq!((earlier.wave, earlier.lane_at(address as u32 % 64)), (2, lane));
    }
}
