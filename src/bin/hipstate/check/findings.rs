//! The sanitizer's report.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::io::{self, Write};

use super::LINES_HINT;
use crate::output::counted;
use hipstate_check::finding::{Finding, Key};
use hipstate_check::record::{ProvisionalId, Record};

const UNDECIDED: &str = "It is none if both are atomic. Only line tables, with the sources \
    as they were built, can show that they are not.";

#[derive(Default)]
pub(super) struct Findings {
    /// Whether any process started its agents, and whether any had one that cannot be watched.
    pub has_started: bool,
    pub has_used_gpu: bool,
    pub has_run: bool,
    provisional: BTreeMap<ProvisionalId, Finding>,
    /// In the order in which they were first seen.
    pub all: Vec<Finding>,
    pub suppressed: HashSet<Key>,
    undecided: BTreeMap<Key, Finding>,
    indices: HashMap<Key, usize>,
    /// The size of what is allocated, by process and address.
    allocated: HashMap<(u32, u64), u64>,
}

impl Findings {
    pub(super) fn add(&mut self, record: Record) {
        match record {
            Record::Started { is_all_software } => {
                self.has_started = true;
                self.has_used_gpu |= !is_all_software;
            }
            Record::Sanitized => self.has_run = true,
            Record::Allocated { process, address, size } => {
                _ = self.allocated.insert((process, address), size)
            }
            Record::Freed { process, address } => _ = self.allocated.remove(&(process, address)),
            Record::Finding(finding) => self.count(finding),
            Record::Suppressed(key) => _ = self.suppressed.insert(key),
            Record::Undecided(finding) => {
                let first = Finding { count: 0, ..finding.clone() };
                self.undecided.entry(finding.key()).or_insert(first).count += finding.count;
            }
            Record::Provisional(id, finding) => _ = self.provisional.insert(id, finding),
            Record::Withdrawn(id) => _ = self.provisional.remove(&id),
            _ => {}
        }
    }

    /// After the last record. What a kernel that never ended had shown so far stands.
    pub(super) fn close(&mut self) {
        std::mem::take(&mut self.provisional).into_values().for_each(|finding| self.count(finding));
    }

    fn count(&mut self, finding: Finding) {
        let index = *self.indices.entry(finding.key()).or_insert(self.all.len());
        match self.all.get_mut(index) {
            Some(first) => first.count += finding.count,
            None => self.all.push(finding),
        }
    }

    pub(super) fn any(&self) -> bool {
        !self.all.is_empty()
    }

    /// A program that was killed had no chance to free anything.
    pub(super) fn write(&self, out: &mut impl Write, has_exited: bool) -> io::Result<()> {
        self.all.iter().try_for_each(|finding| writeln!(out, "hipstate: {finding}"))?;
        for (_, finding) in self.undecided.iter().filter(|it| !self.indices.contains_key(it.0)) {
            writeln!(out, "hipstate: note: possible {finding}\n  {UNDECIDED}")?;
        }
        if has_exited && !self.allocated.is_empty() {
            let mut sizes = Vec::from_iter(self.allocated.values().copied());
            sizes.sort_unstable_by(|a, b| b.cmp(a));
            let (count, bytes) = (counted(sizes.len(), "allocation"), sizes.iter().sum::<u64>());
            write!(out, "hipstate: note: {count} leaked, never freed before exit: {bytes} bytes")?;
            match sizes[..] {
                [largest, _, ..] => writeln!(out, ", of which the largest has {largest}")?,
                _ => writeln!(out)?,
            }
        }
        if !self.suppressed.is_empty() {
            writeln!(
                out,
                "hipstate: note: {} suppressed",
                counted(self.suppressed.len(), "finding")
            )?;
        }
        if self.any() {
            let lacks_lines =
                self.all.iter().flat_map(|it| &it.actions).any(|it| it.place().source.is_none());
            let hint = if lacks_lines { format!(" {LINES_HINT}") } else { String::new() };
            writeln!(
                out,
                "hipstate: the sanitizer has {}.{hint}",
                counted(self.all.len(), "finding")
            )?;
        } else if !self.has_run {
            writeln!(out, "hipstate: note: no kernel ran, so none was checked")?;
        }
        Ok(())
    }
}
