//! Gathers the bundles of files that must run together, and works out the verdict on them by the
//! runtime's own matching.

mod trial;

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::binary::Binary;
use super::compatibility::{Compatibility, Verdict};
use super::kpack::Kpack;
use super::report::Bundle;
use hipstate_format::{Container, Content, Entry, Escaped, FormatError, Gpu, Target};
use hipstate_format::{demangle, kernel_names, select};
use trial::{Held, Loading, Trial, Weight};

/// nvcc's fat binaries without kernels and variables take about a kilobyte for each target.
const BLANK_BYTES: usize = 64 << 10;
/// How many kernels or files a sentence names.
const NAMED: usize = 3;

/// All that the verdicts on some GPUs need, so that no file has to stay open.
pub(super) struct Survey<'a> {
    gpus: &'a [Gpu],
    held: Vec<Held>,
    kpack: Vec<Kpack>,
    remarks: Vec<String>,
    notes: Vec<String>,
    /// Sentences on code that may be needed, and was not read.
    pub(super) doubts: Vec<String>,
    /// Libraries that are for the user's machine to supply, each after the file that links it.
    pub(super) outside: Vec<(Option<String>, String)>,
}

impl<'a> Survey<'a> {
    pub(super) fn new(gpus: &'a [Gpu]) -> Self {
        let (held, kpack, remarks, notes, doubts, outside) = Default::default();
        Self { gpus, held, kpack, remarks, notes, doubts, outside }
    }

    /// Adds the file that was asked about, or the one called `file` that belongs to it.
    pub(super) fn add(
        &mut self,
        binary: &Binary<'_>,
        file: Option<&str>,
        is_member: bool,
    ) -> Result<(), FormatError> {
        let held = binary.visit_all(|index, entries| {
            let container = &binary.code.containers[index];
            let loading = match container {
                Container { embedded: Some(_), .. } => Loading::Embedded,
                _ if container.is_bare() && is_member => Loading::Loose,
                _ => Loading::Registered,
            };
            let Some(first) = entries.first() else { return Ok(None) };
            let names =
                || Some(kernel_names(&entries.iter().find(|it| is_loadable(it))?.unpack().ok()?));
            Ok(Some(Held {
                file: file.map(Into::into),
                bundle: Bundle::of(container),
                entries: entries.iter().map(Entry::header).collect(),
                weight: match self.is_selected_for_all(entries)? {
                    _ if container.is_prelink() => Weight::Prelink,
                    _ if loading != Loading::Registered && !entries.iter().any(is_loadable) => {
                        Weight::Prelink
                    }
                    // Reading all the code that is selected would be slow, and change no verdict.
                    true if container.unpacked_len() > BLANK_BYTES => Weight::Needed,
                    _ if first.is_blank() => Weight::Blank,
                    _ => Weight::Needed,
                },
                loading,
                kernels: (loading != Loading::Registered).then(names).flatten().unwrap_or_default(),
            }))
        })?;
        self.held.extend(held.into_iter().flatten());
        self.kpack.extend(binary.kpack());
        self.remarks.extend(binary.remarks());
        for (sentence, hides_code) in binary.omissions() {
            let list = if hides_code { &mut self.doubts } else { &mut self.notes };
            list.push(
                file.map_or(sentence.clone(), |file| format!("{}: {sentence}", Escaped(file))),
            );
        }
        Ok(())
    }

    /// Also checks that what would be loaded is whole.
    fn is_selected_for_all(&self, entries: &[Entry<'_>]) -> Result<bool, FormatError> {
        let mut all = true;
        for agent in self.gpus.iter().flat_map(|gpu| modes(&gpu.target)) {
            match select(entries, &agent) {
                Ok(entry) => entry.check_length().map_err(|it| it.rebase(entry.range.start))?,
                Err(_) => all &= !has_vendor_of(entries, &agent),
            }
        }
        Ok(all)
    }

    /// `gpu` is one of those that the survey was made for.
    pub(super) fn judge(&self, gpu: &Gpu) -> Compatibility {
        let target = &gpu.target;
        let weight = |held: &Held| match has_vendor_of(&held.entries, target) {
            true => held.weight,
            false => Weight::OtherVendor,
        };
        let heaviest = self.held.iter().map(weight).max();
        let (counted, others): (Vec<_>, Vec<_>) =
            self.held.iter().partition(|held| Some(weight(held)) == heaviest);

        let mut trials: Vec<_> = modes(target).iter().map(|it| Trial::of(&counted, it)).collect();
        let passes: Vec<_> = trials.iter().map(|trial| trial.failures.is_empty()).collect();
        let (mut conditions, mut is_split) = (Vec::new(), false);
        if let [on, off] = passes[..] {
            if on != off {
                trials.retain(|trial| trial.failures.is_empty());
                conditions
                    .push(format!("the card is in the mode sramecc{}", if on { '+' } else { '-' }));
            } else if !on {
                let open = Trial::of(&counted, target);
                is_split = open.failures.is_empty();
                if !is_split {
                    trials = vec![open];
                }
            }
        }
        let mut loads = BTreeMap::new();
        for trial in trials.iter().filter(|_| !is_split) {
            let mut counts = BTreeMap::new();
            for code in trial.choices.iter().filter_map(|choice| choice.selected.clone()) {
                *counts.entry(code).or_default() += 1;
            }
            loads.extend(counts);
        }
        let mut lacking = BTreeSet::<&str>::new();
        for trial in &trials {
            lacking.extend(trial.lacking.iter().map(String::as_str));
        }
        if !lacking.is_empty() {
            let names = listed(&mut lacking.into_iter().map(|name| demangle(name)));
            conditions.push(format!(
                "it can do without kernels that it has only for other targets: {names}"
            ));
        }
        let foreign = foreign_files(&counted, &others, target);
        let mut outside = BTreeSet::<&str>::new();
        for (_, name) in self.outside.iter().filter(|(file, _)| !foreign.contains(&file.as_deref()))
        {
            outside.insert(name);
        }
        let outside = listed(&mut outside.into_iter().map(Cow::from));
        if !outside.is_empty() {
            conditions
                .push(format!("the libraries that it links but does not hold are too: {outside}"));
        }
        let foreign =
            listed(&mut foreign.iter().map(|file| file.unwrap_or("the file itself").into()));
        if !foreign.is_empty() {
            conditions.push(format!("it can do without the code for other vendors in {foreign}"));
        }
        let mut failures = Vec::new();
        trials.iter_mut().for_each(|trial| failures.append(&mut trial.failures));
        let bundles = trials.swap_remove(0).choices;

        let (verdict, summary) = if is_split {
            let cause =
                "some bundles need sramecc+ and others sramecc-, and no card is in both modes";
            (Verdict::No, format!("no code for {gpu} as a whole: {cause}"))
        } else if !failures.is_empty() {
            let failed = bundles.iter().filter(|choice| choice.selected.is_none()).count();
            let (all, plural) = (bundles.len(), if bundles.len() == 1 { "" } else { "s" });
            (Verdict::No, format!("no code for {gpu} in {failed} of {all} bundle{plural}"))
        } else if let Some(doubt) = self.doubts.first() {
            (Verdict::Unknown, format!("cannot tell whether it runs on {gpu}: {doubt}"))
        } else if bundles.is_empty() {
            (Verdict::NoCode, format!("nothing to match against {gpu}: no GPU code"))
        } else if conditions.is_empty() {
            (Verdict::Yes, format!("compatible with {gpu}"))
        } else {
            (
                Verdict::Conditional,
                format!("compatible with {gpu}, if {}", conditions.join(", and if ")),
            )
        };

        let mut notes = self.doubts[usize::from(verdict == Verdict::Unknown)..].to_vec();
        notes.extend(self.notes.iter().cloned());
        if verdict != Verdict::Conditional {
            conditions.clear();
            if !foreign.is_empty() {
                notes.push(format!("code for other vendors' GPUs is not counted: {foreign}"));
            }
            if !outside.is_empty() {
                notes.push(format!("it links libraries that it does not hold: {outside}"));
            }
        }
        Compatibility {
            target: target.to_string(),
            card: gpu.card.clone(),
            compatible: matches!(verdict, Verdict::Yes | Verdict::Conditional),
            verdict,
            summary,
            conditions,
            loads,
            failures,
            notes,
            bundles,
            kpack: self.kpack.clone(),
            remarks: self.remarks.clone(),
        }
    }
}

/// The cards that `target` may be: with SRAM ECC on and off, if it leaves that open.
fn modes(target: &Target) -> Vec<Target> {
    match target.has_sramecc() && target.sramecc().is_none() {
        true => vec![target.with_sramecc(true), target.with_sramecc(false)],
        false => vec![target.clone()],
    }
}

fn has_vendor_of(entries: &[Entry<'_>], target: &Target) -> bool {
    let is_nvidia = target.nvidia().is_some();
    entries.iter().any(|entry| match &entry.target {
        Some(code) => code.nvidia().is_some() == is_nvidia,
        // Such as `sycl-spir64`, which is Intel's.
        None if ["sycl-", "openmp-"].iter().any(|kind| entry.id.starts_with(kind)) => {
            entry.id.contains(if is_nvidia { "nvptx" } else { "amdgcn" })
        }
        None => true,
    })
}

fn is_loadable(entry: &Entry<'_>) -> bool {
    match entry.content {
        Content::CodeObject(header) => header.linked,
        Content::Cubin { linked } | Content::Ptx { linked, .. } => linked,
        _ => false,
    }
}

/// The files that do not count, since all their code is for other vendors.
fn foreign_files<'a>(
    counted: &[&Held],
    others: &[&'a Held],
    target: &Target,
) -> BTreeSet<Option<&'a str>> {
    let mut kept: HashSet<_> = counted.iter().map(|held| &held.file).collect();
    for held in others.iter().filter(|it| has_vendor_of(&it.entries, target)) {
        kept.insert(&held.file);
    }
    let mut foreign = BTreeSet::new();
    for held in others.iter().filter(|held| !kept.contains(&held.file)) {
        foreign.insert(held.file.as_deref());
    }
    foreign
}

/// The first few names, and how many more there are.
fn listed(names: &mut dyn ExactSizeIterator<Item = Cow<'_, str>>) -> String {
    let more = names.len().saturating_sub(NAMED);
    let names: Vec<_> = names.take(NAMED).map(|name| Escaped(&name).to_string()).collect();
    names.join(", ") + &if more == 0 { String::new() } else { format!(" and {more} more") }
}
