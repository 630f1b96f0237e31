//! Finds accesses by different waves that conflict, and that nothing orders.

mod clock;
mod history;
mod order;

use std::sync::Arc;

use amdgcn::{Access, Run, Space};
use rustc_hash::FxHashMap;

use self::history::{Entry, Line, Records};
pub(super) use self::history::{Kind, Touch};
use self::order::{Message, Order};
use super::launch::{Launch, Who};
use super::lines::{LINE, Lines, pieces};
use super::site::Site;
use crate::sync::Lock;

/// The memory of an earlier dispatch's history, for the next.
static SPARE: Lock<Option<Box<Global>>> = Lock::new(None);

/// The first of all races between two sites.
#[derive(Clone, Copy)]
pub(super) struct Race {
    pub space: Space,
    pub address: u64,
    pub earlier: Touch,
    pub later: Touch,
    pub count: u64,
}

#[derive(Default)]
struct Global {
    lines: Lines<Line>,
    records: Records,
    suspects: Suspects,
}

/// One workgroup's. A barrier orders all that came before, so its history starts again there.
#[derive(Default)]
struct Lds {
    lines: Vec<Line>,
    records: Records,
    /// The lines in use since the barrier.
    used: Vec<u16>,
    /// What plain loads and what watchers had read of each line before it.
    past: Vec<[u64; 2]>,
    suspects: Suspects,
}

/// Conflicts of a store with a store or an atomic, by line and sites. A relaxed atomic store looks
/// like a plain one, so they are judged at the end, by how their bytes were read.
type Suspects = FxHashMap<(u64, Site, Site), (u64, Race)>;

pub(super) struct Races {
    order: Order,
    global: Box<Global>,
    lds: Vec<Lds>,
    lds_lines: usize,
    /// What the current store tells.
    message: Option<Arc<Message>>,
    found: FxHashMap<(Site, Site), Race>,
}

impl Races {
    pub(super) fn new(launch: &Launch) -> Self {
        let workgroups = launch.geometry.groups().map(u64::from).iter().product();
        Self {
            order: Order::new(launch.outline.listens, launch.outline.acquires, workgroups),
            global: SPARE.lock().take().unwrap_or_default(),
            lds: Vec::new(),
            lds_lines: u64::from(launch.geometry.lds_size).div_ceil(LINE) as usize,
            message: None,
            found: FxHashMap::default(),
        }
    }

    pub(super) fn start_group(&mut self, slot: usize, waves: usize) {
        self.order.start_group(slot, waves);
        self.lds.resize_with(self.lds.len().max(slot + 1), Lds::default);
        let lds = &mut self.lds[slot];
        lds.lines.resize(self.lds_lines, Line::default());
        lds.past.clear();
        lds.past.resize(self.lds_lines, [0; 2]);
    }

    pub(super) fn barrier(&mut self, who: Who) {
        self.order.barrier(who.slot);
        self.lds[who.slot].restart();
    }

    pub(super) fn end_group(&mut self, slot: usize) {
        let Lds { suspects, past, .. } = self.lds[slot].restart();
        judge(suspects, &mut self.found, |line| past[line as usize]);
    }

    #[inline]
    pub(super) fn release(&mut self, who: Who) {
        self.order.release(who);
    }

    pub(super) fn acquire(&mut self, who: Who) {
        self.order.acquire(who);
    }

    pub(super) fn grid_barrier(&mut self, who: Who) {
        self.order.grid_barrier(who);
    }

    /// `runs` lie within LDS or valid global memory. Unless `is_judged` they only order others.
    #[inline]
    pub(super) fn access(
        &mut self,
        who: Who,
        site: Site,
        access: &Access<'_>,
        runs: &[Run],
        is_judged: bool,
    ) {
        if access.listens {
            self.listen(who, runs);
        }
        let is_judged = is_judged && !access.rewrites;
        let touch = |kind| Touch {
            kind,
            site,
            group: who.group,
            wave: who.wave as u8,
            size: access.size as u8,
            origin: 0,
        };
        match (access.reads, access.writes) {
            (_, false) if access.listens => {}
            (_, false) => self.add(who, touch(Kind::Load), runs, is_judged),
            (false, true) => {
                self.message = self.order.listens.then(|| self.order.message(who).into());
                self.add(who, touch(Kind::Store), runs, is_judged);
                self.message = None;
            }
            (true, true) => {
                self.add(who, touch(Kind::Atomic), runs, is_judged);
                if self.order.listens {
                    let each =
                        |run: &Run| words(run).zip(std::iter::repeat(run.space == Space::Global));
                    self.order.update(
                        &self.order.message(who),
                        who.slot,
                        runs.iter().flat_map(each),
                    );
                }
            }
        }
        if access.writes && self.order.listens {
            self.order.sent(who, !access.listens && runs[0].space == Space::Global);
        }
    }

    fn listen(&mut self, who: Who, runs: &[Run]) {
        let (lds, global) = (&mut self.lds[who.slot], &mut *self.global);
        for run in runs {
            let mut has_updates = false;
            for (number, mask) in pieces(run.address, run.bytes.into()) {
                let (line, records) = match run.space {
                    Space::Lds => {
                        lds.past[number as usize][1] |= mask;
                        (&mut lds.lines[number as usize], &lds.records)
                    }
                    _ => (global.lines.get(number), &global.records),
                };
                line.watched |= if run.space == Space::Lds { 0 } else { mask };
                has_updates |= line.touched(Kind::Atomic) & mask != 0;
                if line.touched(Kind::Store) & mask != 0 {
                    records.messages(line, mask).for_each(|it| self.order.hear_store(who, it));
                }
            }
            if has_updates {
                self.order.hear_updates(who, words(run));
            }
        }
    }

    #[inline(always)]
    fn add(&mut self, who: Who, touch: Touch, runs: &[Run], is_judged: bool) {
        let (knowledge, found) = (&self.order.knowledge(who), &mut self.found);
        let (lds, global) = (&mut self.lds[who.slot], &mut *self.global);
        for run in runs {
            let is_local = run.space == Space::Lds;
            let entry = Entry { knowledge, message: self.message.as_ref(), is_local };
            for (number, mask) in pieces(run.address, run.bytes.into()) {
                let (line, records, suspects) = match is_local {
                    true => (&mut lds.lines[number as usize], &mut lds.records, &mut lds.suspects),
                    false => (global.lines.get(number), &mut global.records, &mut global.suspects),
                };
                if line.ignores(touch.kind, knowledge.time, mask) {
                    continue;
                }
                if is_local && line.is_new() {
                    lds.used.push(number as u16);
                }
                let before = u64::from(run.lanes.trailing_zeros() * u32::from(touch.size));
                let later = Touch {
                    origin: run.address.wrapping_sub(number * LINE + before) as i16,
                    ..touch
                };
                records.add(line, mask, later, &entry, |earlier, common| {
                    if is_judged {
                        let race = Race {
                            space: run.space,
                            address: number * LINE,
                            earlier,
                            later,
                            count: 0,
                        };
                        conflict(race, common, suspects, found);
                    }
                });
            }
        }
    }

    pub(super) fn finish(mut self) -> Vec<Race> {
        let Global { lines, records, suspects } = &mut *self.global;
        judge(suspects, &mut self.found, |line| readers(lines.get(line)));
        lines.clear();
        records.clear();
        *SPARE.lock() = Some(self.global);
        self.found.into_values().collect()
    }
}

impl Lds {
    fn restart(&mut self) -> &mut Self {
        for number in self.used.drain(..).map(usize::from) {
            let [loaded, watched] = readers(&std::mem::take(&mut self.lines[number]));
            self.past[number] = [self.past[number][0] | loaded, self.past[number][1] | watched];
        }
        self.records.clear();
        self
    }
}

/// What plain loads have read, and what atomics and cache-bypassing loads have.
fn readers(line: &Line) -> [u64; 2] {
    [line.touched(Kind::Load), line.watched | line.touched(Kind::Atomic)]
}

fn words(run: &Run) -> impl Iterator<Item = u64> + use<> {
    run.address / 4..(run.address + u64::from(run.bytes)).div_ceil(4)
}

/// The race's address is that of its line.
#[cold]
fn conflict(
    mut race: Race,
    common: u64,
    suspects: &mut Suspects,
    found: &mut FxHashMap<(Site, Site), Race>,
) {
    let count = u64::from(common.count_ones().div_ceil(race.later.size.into()));
    let (line, sites) = (race.address / LINE, (race.earlier.site, race.later.site));
    race.address += u64::from(common.trailing_zeros());
    if race.earlier.kind == Kind::Load || race.later.kind == Kind::Load {
        found.entry(sites).or_insert(race).count += count;
    } else {
        let (mask, race) = suspects.entry((line, sites.0, sites.1)).or_insert((0, race));
        (*mask, race.count) = (*mask | common, race.count + count);
    }
}

fn judge(
    suspects: &mut Suspects,
    found: &mut FxHashMap<(Site, Site), Race>,
    mut readers: impl FnMut(u64) -> [u64; 2],
) {
    if suspects.is_empty() {
        return;
    }
    let mut suspects = Vec::from_iter(suspects.drain());
    suspects.sort_unstable_by_key(|suspect| suspect.0);
    for ((line, earlier, later), (mask, race)) in suspects {
        let [loaded, watched] = readers(line);
        if mask & (loaded | !watched) != 0 {
            found.entry((earlier, later)).or_insert(Race { count: 0, ..race }).count += race.count;
        }
    }
}
