//! Where a process's findings go: to the journal, to its own standard error if that is not the
//! command's, and into its status.

use std::collections::{BTreeMap, HashSet};
use std::mem::take;
use std::process;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};

use crate::checks::Checks;
use crate::finding::{Finding, Key};
use crate::record::{ProvisionalId, Record, standard_error};
use hipstate_lock::Lock;

#[derive(Default)]
pub(crate) struct Reporter {
    has_confirmed: AtomicBool,
    /// The length of `Untaken::provisional`.
    provisional: AtomicUsize,
    untaken: Lock<Untaken>,
}

/// What has been found since [`Checks::take_findings`].
#[derive(Default)]
struct Untaken {
    keys: HashSet<Key>,
    confirmed: Vec<Finding>,
    provisional: BTreeMap<ProvisionalId, Finding>,
}

impl Checks {
    /// Whether the process must not end with status 0. It takes no lock.
    pub fn has_findings(&self) -> bool {
        let Reporter { has_confirmed, provisional, .. } = &self.reporter;
        // Fence advice would take that for a program that fails under some schedule.
        !self.settings().advise && (has_confirmed.load(Relaxed) || provisional.load(Relaxed) != 0)
    }

    /// Returns whether the finding counts, which a suppressed one does not.
    pub(crate) fn report(&self, finding: Finding) -> bool {
        if self.journals.filter.suppresses(&finding) {
            self.journals.write([Record::Suppressed(finding.key())]);
            return false;
        }
        self.journals.write([Record::Finding(finding.clone())]);
        self.confirm(finding);
        true
    }

    /// For what is a finding unless its accesses are atomic, which nothing shows. It is only a note.
    pub(crate) fn report_undecided(&self, finding: Finding) {
        if !self.journals.filter.suppresses(&finding) {
            self.journals.write([Record::Undecided(finding)]);
        }
    }

    fn confirm(&self, finding: Finding) {
        self.reporter.has_confirmed.store(true, Relaxed);
        let mut untaken = self.reporter.untaken.lock();
        if untaken.keys.insert(finding.key()) {
            if standard_error() != self.journals.standard_error {
                (self.journals.say)(&finding.to_string());
            }
            untaken.confirmed.push(finding);
        }
    }

    /// For what counts unless it is withdrawn. The host may leave at any moment.
    pub(crate) fn report_provisionally(&self, finding: Finding) -> ProvisionalId {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let time = std::time::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos() as u64;
        let id =
            ProvisionalId { time, process: process::id(), number: COUNT.fetch_add(1, Relaxed) };
        if !self.journals.filter.suppresses(&finding) {
            self.journals.write([Record::Provisional(id, finding.clone())]);
            self.change_provisional(|all| all.insert(id, finding));
        }
        id
    }

    pub(crate) fn withdraw(&self, id: ProvisionalId) {
        if self.change_provisional(|all| all.remove(&id)).is_some() {
            self.journals.write([Record::Withdrawn(id)]);
        }
    }

    fn change_provisional<T>(
        &self,
        change: impl FnOnce(&mut BTreeMap<ProvisionalId, Finding>) -> T,
    ) -> T {
        let all = &mut self.reporter.untaken.lock().provisional;
        let result = change(all);
        self.reporter.provisional.store(all.len(), Relaxed);
        result
    }

    /// For the end of the process or of a test: what has not been withdrawn stands.
    pub fn conclude(&self) {
        self.change_provisional(take).into_values().for_each(|finding| self.confirm(finding));
    }

    /// A report of what has been found since the last call.
    pub fn take_findings(&self) -> String {
        self.conclude();
        let mut untaken = self.reporter.untaken.lock();
        untaken.keys.clear();
        untaken.confirmed.drain(..).map(|finding| format!("hipstate: {finding}\n")).collect()
    }
}
