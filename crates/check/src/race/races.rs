//! The races that a dispatch has shown so far.

use executor::{Run, Space};
use rustc_hash::FxHashMap;

use super::deferred::Part;
use super::shadow::{AccessInfo, AccessKind};
use super::vector_clock::Query;
use crate::cache_line::LINE;
use crate::code::Spelling;
use crate::site::Site;
use hipstate_format::sort;

/// The earlier site of a race, and the later.
pub(crate) type SitePair = (Site, Site);

/// The first of all races between two sites.
#[derive(Clone, Copy)]
pub(crate) struct Race {
    pub space: Space,
    pub address: u64,
    pub earlier: AccessInfo,
    pub later: AccessInfo,
    pub count: u64,
}

impl Race {
    /// Of two accesses, each with one of its runs, which overlap.
    pub(crate) fn between(space: Space, sides: [(AccessInfo, Run); 2]) -> Self {
        let address = sides[0].1.address.max(sides[1].1.address);
        let [earlier, later] =
            sides.map(|(info, run)| info.placed(Part::whole(&run), address / LINE));
        Self { space, address, earlier, later, count: 1 }
    }

    pub(crate) fn pair(&self) -> SitePair {
        (self.earlier.site, self.later.site)
    }

    pub(crate) fn is_within_wave(&self) -> bool {
        (self.earlier.group, self.earlier.wave) == (self.later.group, self.later.wave)
    }

    pub(crate) fn is_narrow(&self) -> bool {
        self.earlier.spelling == Spelling::Narrow || self.later.spelling == Spelling::Narrow
    }

    /// Whether each may be atomic. Those that go through an array count only `if_sweeps_are`.
    fn may_be_atomics(&self, if_sweeps_are: bool) -> bool {
        let only_writes =
            |it: &AccessInfo| it.kind == AccessKind::Store || it.spelling == Spelling::Atomic;
        let may_be = |it: &AccessInfo, other: &AccessInfo| match it.spelling {
            Spelling::Atomic => true,
            spelling if !spelling.is_unmarked() => it.kind == AccessKind::Atomic,
            // A load without a mark has the scope of a workgroup at most.
            _ if it.kind == AccessKind::Load && it.group != other.group => false,
            Spelling::Update => other.spelling != Spelling::Update,
            Spelling::Sweep => if_sweeps_are,
            Spelling::First => only_writes(other),
            Spelling::FirstSweep => if_sweeps_are && only_writes(other),
            _ => true,
        };
        may_be(&self.earlier, &self.later) && may_be(&self.later, &self.earlier)
    }

    /// Whether the two may meet.
    pub(crate) fn is_allowed(&self) -> bool {
        let watches = |load: &AccessInfo, store: &AccessInfo| {
            load.spelling == Spelling::VolatileData && store.spelling != Spelling::Assignment
        };
        let (earlier, later) = (&self.earlier, &self.later);
        self.may_be_atomics(false) || watches(earlier, later) || watches(later, earlier)
    }

    /// Whether it is in an array, and only the source could show that the two are not atomics. A store
    /// and a load of mere data are taken not to be: that is what a missing barrier looks like.
    pub(crate) fn is_undecided(&self) -> bool {
        let is_exchange_of_data = |load: &AccessInfo, store: &AccessInfo| {
            (load.kind, store.kind) == (AccessKind::Load, AccessKind::Store)
                && load.spelling != Spelling::Tested
                && store.spelling != Spelling::Atomic
        };
        let (earlier, later) = (&self.earlier, &self.later);
        self.may_be_atomics(true)
            && !is_exchange_of_data(earlier, later)
            && !is_exchange_of_data(later, earlier)
    }
}

/// The conflicts on one line of a store with a store or an atomic. A relaxed atomic store looks like
/// a plain one, so they race unless only synchronising reads and atomics read their bytes. That may
/// change until the dispatch ends.
pub(super) struct WriteConflict {
    mask: u64,
    race: Race,
    is_race: bool,
    unresolved: Option<Box<Unresolved>>,
}

/// Conflicts whose queries have no answer yet. A lock's word has many, whose answers never matter.
#[derive(Default)]
struct Unresolved {
    mask: u64,
    conflicts: Vec<(Race, u64, Query)>,
}

impl WriteConflict {
    fn add(&mut self, race: Race, common: u64) {
        match self.mask {
            0 => self.race = race,
            _ => self.race.count += race.count,
        }
        self.mask |= common;
    }

    /// Answers the queries, once their bytes count as plain data.
    fn resolve(&mut self, plain: u64) {
        let Some(unresolved) = self.unresolved.take_if(|it| it.mask & plain != 0) else { return };
        for (race, common, _) in unresolved.conflicts.into_iter().filter(|it| !it.2.answer()) {
            self.add(race, common);
        }
    }
}

/// Takes a race, the bytes that its accesses share, and a query if it is a race only unless that is answered.
pub(super) type Report<'a> = &'a mut dyn FnMut(Race, u64, Option<Query>, &mut WriteConflicts);

/// By cache line.
pub(super) type WriteConflicts = FxHashMap<u64, Vec<WriteConflict>>;

#[derive(Default)]
pub(crate) struct Races {
    confirmed: FxHashMap<SitePair, Race>,
    /// With the number of write conflicts that count as races for now, which is not 0.
    provisional: FxHashMap<SitePair, (Race, usize)>,
    /// Pairs for which [`Self::current`] may have changed.
    pub changed: Vec<SitePair>,
}

impl Races {
    /// What would be reported if the dispatch ended now.
    pub(crate) fn current(&self, pair: SitePair) -> Option<Race> {
        self.confirmed.get(&pair).or_else(|| Some(&self.provisional.get(&pair)?.0)).copied()
    }

    /// The race's address is that of its line, and `common` has the bytes.
    #[cold]
    pub(super) fn add(
        &mut self,
        mut race: Race,
        common: u64,
        query: Option<Query>,
        write_conflicts: &mut WriteConflicts,
    ) {
        if race.is_allowed() {
            return;
        }
        race.count = u64::from(common.count_ones().div_ceil(race.later.size.into()));
        race.address += u64::from(common.trailing_zeros());
        if race.earlier.kind == AccessKind::Load || race.later.kind == AccessKind::Load {
            if !query.is_some_and(|it| it.answer()) {
                self.confirm(race);
            }
            return;
        }
        // Most lines have one.
        let line =
            write_conflicts.entry(race.address / LINE).or_insert_with(|| Vec::with_capacity(1));
        let key = |race: &Race| (race.pair(), race.is_within_wave(), race.is_undecided());
        let index = line.iter().position(|it| key(&it.race) == key(&race)).unwrap_or_else(|| {
            line.push(WriteConflict { mask: 0, race, is_race: false, unresolved: None });
            line.len() - 1
        });
        match query {
            None => line[index].add(race, common),
            Some(query) => {
                let unresolved = line[index].unresolved.get_or_insert_default();
                unresolved.mask |= common;
                unresolved.conflicts.push((race, common, query));
            }
        }
    }

    fn confirm(&mut self, race: Race) {
        let first = self.confirmed.entry(race.pair()).or_insert_with(|| {
            self.changed.push(race.pair());
            Race { count: 0, ..race }
        });
        if first.is_undecided() && !race.is_undecided() {
            *first = Race { count: 0, ..race };
            self.changed.push(race.pair());
        }
        first.count += race.count;
    }

    /// Takes the line's bytes that plain loads, synchronising reads and any atomics have read.
    pub(super) fn reclassify(
        &mut self,
        line: &mut [WriteConflict],
        [loaded, sync_read, atomic]: [u64; 3],
    ) {
        let plain = loaded | !(sync_read | atomic);
        let is_no_flag = |it: AccessInfo| {
            matches!(it.spelling, Spelling::Assignment | Spelling::First | Spelling::FirstSweep)
        };
        let counted = |race: &Race| match [race.earlier, race.later].map(is_no_flag) {
            // Lanes with nothing to store are often sent to a spare word of LDS.
            _ if race.space == Space::Lds && race.is_within_wave() => loaded,
            [false, false] => plain,
            _ => loaded | !sync_read,
        };
        line.iter_mut().for_each(|conflict| conflict.resolve(counted(&conflict.race)));
        for conflict in
            line.iter_mut().filter(|it| it.is_race != (it.mask & counted(&it.race) != 0))
        {
            conflict.is_race = !conflict.is_race;
            let pair = conflict.race.pair();
            let (_, count) = self.provisional.entry(pair).or_insert((conflict.race, 0));
            *count = if conflict.is_race { *count + 1 } else { *count - 1 };
            if *count == usize::from(conflict.is_race) {
                self.changed.push(pair);
            }
            if *count == 0 {
                self.provisional.remove(&pair);
            }
        }
    }

    /// Confirms those that count as races, once nothing more can read their memory.
    pub(super) fn conclude(&mut self, write_conflicts: &mut WriteConflicts) {
        if write_conflicts.is_empty() {
            return;
        }
        let mut races = Vec::new();
        for conflicts in std::mem::take(write_conflicts).into_values() {
            races.extend(conflicts.into_iter().filter(|it| it.is_race).map(|it| it.race));
        }
        sort::by_key(&mut races, |race| race.address);
        races.into_iter().for_each(|race| self.confirm(race));
    }

    pub(super) fn into_races(self) -> Vec<Race> {
        self.confirmed.into_values().collect()
    }
}
