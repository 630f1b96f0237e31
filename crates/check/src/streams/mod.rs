//! Races between the commands of different streams.
//!
//! A command gets a vector clock when it is submitted, from events, the null stream and the host's
//! waits. When it ends, what it touched is compared with each earlier one that the clocks leave
//! unordered. So a race is found whichever of the two ran first.
//!
//! Programs also order work by flags in memory. A command with an atomic or volatile read of what
//! another wrote counts as following it, and so does the host once a word of its memory is written.

mod footprint;
mod order;

use std::sync::Arc;

use rustc_hash::FxHashSet;

use self::footprint::{Footprint, Range, overlaps};
pub(crate) use self::footprint::{Recorder, Touch};
pub(crate) use self::order::{Command, Order};
use crate::checks::Checks;
use crate::code::Spelling;
use crate::finding::{Action, Finding, Kind};
use crate::host::HostStack;
use crate::launch::Launch;
use crate::program::Program;
use crate::site::{Site, Sites};

/// The most bytes that the host may be polling.
pub(crate) const FLAG_BYTES: u64 = 8;

pub const FREE: &str = "free";

/// A command that has begun.
pub struct Running(pub(crate) Arc<Command>);

/// A command that has ended.
struct Done {
    command: Arc<Command>,
    footprint: Footprint,
    actor: Actor,
    /// The serial number of the newest allocation that it can have touched.
    newest: u64,
}

enum Actor {
    Kernel {
        name: String,
        program: Arc<Program>,
        sites: Sites,
    },
    /// Such as `copy`.
    Transfer(&'static str),
}

impl Checks {
    /// A stream was given work that is no record and no wait.
    pub fn submitted(&self, stream: u64) {
        let stack = HostStack::here();
        self.order.lock().submit(stream, stack);
    }

    pub fn recorded(&self, stream: u64, record: usize) {
        self.order.lock().record(stream, record);
    }

    pub fn stream_waits(&self, stream: u64, record: usize) {
        self.order.lock().wait(stream, record);
    }

    pub fn host_waited_for_stream(&self, stream: u64) {
        self.order.lock().host_waited_for_stream(stream);
    }

    pub fn host_waited_for_record(&self, record: usize) {
        self.order.lock().host_waited_for_record(record);
    }

    /// The oldest command of the stream if it `was_queued`, or else this thread's newest.
    pub fn begin(&self, stream: u64, was_queued: bool) -> Option<Running> {
        self.order.lock().begin(stream, was_queued).map(Running)
    }

    /// The host can tell that a command has got so far, as by a callback or a flag.
    pub fn host_may_know(&self, Running(command): &Running) {
        self.order.lock().host.join(&command.clock);
    }

    /// The command waits for the word at `address`, or else for another process.
    pub fn waits_for_value(&self, Running(command): Running, address: Option<u64>) {
        self.order.lock().value_waits.push((command, address));
    }

    /// The command writes the word at `address`, as an atomic does.
    pub fn writes_value(&self, running: Running, address: u64) {
        if self.allocation_at(address).is_some_and(|it| it.is_on_host()) {
            self.host_may_know(&running);
        }
        let mut ranges: [Vec<Range>; 4] = Default::default();
        ranges[Touch::Atomic as usize].push(Range {
            start: address,
            end: address + 4,
            site: Site::default(),
        });
        let (footprint, actor) = (Footprint::new(ranges), Actor::Transfer("stream"));
        self.end(running.0, footprint, actor, false);
    }

    /// Checks a copy, a fill or a free, by the start and the length of its rows, and whether it writes them.
    pub fn transfer(
        &self,
        running: Running,
        what: &'static str,
        sides: impl Iterator<Item = (Vec<(u64, u64)>, bool)>,
    ) {
        let mut ranges: [Vec<Range>; 4] = Default::default();
        for (rows, writes) in sides {
            // Pageable memory is reused unseen.
            let Some(allocation) = rows.first().and_then(|it| self.allocation_at(it.0)) else {
                continue;
            };
            if writes && allocation.is_on_host() && matches!(rows[..], [(_, ..=FLAG_BYTES)]) {
                self.host_may_know(&running);
            }
            if what == FREE {
                *allocation.freed_at.lock() = Some(running.0.stack.clone());
            }
            let range = |(start, bytes)| Range { start, end: start + bytes, site: Site::default() };
            let touch = if writes { Touch::Write } else { Touch::Read };
            ranges[touch as usize].extend(rows.into_iter().map(range));
        }
        let (footprint, actor) = (Footprint::new(ranges), Actor::Transfer(what));
        self.end(running.0, footprint, actor, false);
    }

    /// `polls_host` says whether it has an atomic or volatile read of memory that the host writes.
    fn end(&self, command: Arc<Command>, footprint: Footprint, actor: Actor, polls_host: bool) {
        let newest = self.allocations.lock().serial;
        let done = Arc::new(Done { command, footprint, actor, newest });
        let mut order = self.order.lock();
        if done.footprint.has_sync_reads {
            let mut clock = order.before_running();
            if polls_host {
                clock.join(&order.host);
            }
            order.teach(&done.command, &clock);
        }
        let others = order.end(done.clone());
        drop(order);

        for other in &others {
            for (reader, writer) in [(&done, other), (other, &done)] {
                if reader.waits_for(writer) {
                    self.order.lock().teach(&reader.command, &writer.command.clock);
                }
            }
        }
        let mut reported = FxHashSet::default();
        for other in &others {
            let mut conflicts = other.conflicts(&done).peekable();
            let follows = |later: &Done, earlier: &Done| {
                self.order.lock().with_lessons(&later.command.clock).covers(&earlier.command)
            };
            if conflicts.peek().is_none() || follows(&done, other) || follows(other, &done) {
                continue;
            }
            for [earlier, later] in conflicts {
                if reported.insert((other.name(), earlier.1.site, later.1.site)) {
                    self.report_stream_race([(other, earlier), (&done, later)]);
                }
            }
        }
    }

    fn report_stream_race(&self, sides: [(&Done, (Touch, Range)); 2]) {
        if sides.iter().all(|(done, (touch, range))| done.may_be_atomic(*touch, range)) {
            return;
        }
        let address = sides[0].1.1.start.max(sides[1].1.1.start);
        if self.allocation_at(address).is_some_and(|it| it.serial > sides[0].0.newest) {
            return;
        }
        let mut finding = Finding::new(Kind::StreamRace, "data race between streams", Vec::new());
        for (done, (touch, range)) in sides {
            let (stack, verb) = (&done.command.stack, ["read", "write", "atomic"][touch as usize]);
            let action: Action = match &done.actor {
                Actor::Transfer(FREE) => self.host_action(FREE, stack),
                Actor::Transfer(what) => self.host_action(format!("{verb} by a {what}"), stack),
                Actor::Kernel { name, program, sites } => {
                    let plain = crate::filter::plain_name(name);
                    finding.kernel = finding.kernel.max(Some(name.clone()));
                    finding.causes.push(self.host_action(format!("{plain} launched"), stack));
                    program.action(format!("{verb} by kernel {plain}"), &sites.chain(range.site))
                }
            };
            finding.actions.push(action);
        }
        self.report(self.located(finding, address));
    }
}

impl Launch {
    /// Compares what the kernel has touched with the work of other streams.
    pub(crate) fn end(&self, recorder: Recorder, sites: &Sites, polls_host: bool) {
        let Some(Running(command)) = &self.running else { return };
        let (name, program, sites) = (self.kernel.clone(), self.program.clone(), sites.clone());
        let (footprint, actor) = (recorder.finish(), Actor::Kernel { name, program, sites });
        self.checks.end(command.clone(), footprint, actor, polls_host);
    }
}

impl Done {
    fn name(&self) -> &str {
        match &self.actor {
            Actor::Kernel { name, .. } => name,
            Actor::Transfer(what) => what,
        }
    }

    fn writes(&self, address: u64) -> bool {
        let byte = [Range { start: address, end: address + 1, site: Site::default() }];
        [Touch::Write, Touch::Atomic]
            .iter()
            .any(|&it| overlaps(&byte, self.footprint.of(it)).next().is_some())
    }

    fn waits_for(&self, writer: &Self) -> bool {
        let reads =
            |touch| overlaps(self.footprint.of(Touch::SyncRead), writer.footprint.of(touch)).next();
        self.footprint.has_sync_reads
            && !matches!(writer.actor, Actor::Transfer(FREE))
            && reads(Touch::Write).or_else(|| reads(Touch::Atomic)).is_some()
    }

    fn conflicts<'a>(&'a self, other: &'a Self) -> impl Iterator<Item = [(Touch, Range); 2]> {
        use Touch::{Atomic, Read, Write};
        let pairs = [
            (Write, Read),
            (Read, Write),
            (Write, Write),
            (Write, Atomic),
            (Atomic, Write),
            (Atomic, Read),
            (Read, Atomic),
        ];
        pairs.into_iter().flat_map(|(own, others)| {
            let found = overlaps(self.footprint.of(own), other.footprint.of(others));
            found.map(move |[first, second]| [(own, first), (others, second)])
        })
    }

    fn may_be_atomic(&self, touch: Touch, range: &Range) -> bool {
        let Actor::Kernel { program, sites, .. } = &self.actor else {
            return touch == Touch::Atomic;
        };
        match (touch, program.marks(sites.chain(range.site)[0]).spelling) {
            (Touch::Atomic, _) | (_, Spelling::Atomic) => true,
            (Touch::Write, Spelling::Unmarked) => range.end - range.start <= FLAG_BYTES,
            _ => false,
        }
    }
}
