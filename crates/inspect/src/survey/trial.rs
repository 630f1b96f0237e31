//! What a card in one mode would load from each bundle, and which bundles fail.

use std::collections::{HashMap, HashSet};

use crate::{Bundle, Candidate, Choice, Failure};
use hipstate_format::{Entry, Escaped, Target, select};

/// One bundle.
pub(super) struct Held {
    pub(super) file: Option<String>,
    pub(super) bundle: Bundle,
    pub(super) entries: Vec<Entry<'static>>,
    /// The most that it can weigh.
    pub(super) weight: Weight,
    pub(super) loading: Loading,
    /// Unless the runtime loads it.
    pub(super) kernels: Vec<String>,
}

/// Who loads a bundle. The runtime needs code in each of its own. A program picks among its
/// pieces, commonly by target, so those are judged together.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Loading {
    Registered,
    Embedded,
    /// A file of bare code in a wheel or a folder.
    Loose,
}

/// Only the bundles of the highest weight count.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Weight {
    /// No runtime ever asks for it.
    Blank,
    OtherVendor,
    /// nvcc keeps the input of its device link beside the output, and programs keep input for a
    /// link at run time.
    Prelink,
    Needed,
}

/// What a card in one mode makes of the bundles that count.
#[derive(Default)]
pub(super) struct Trial {
    pub(super) choices: Vec<Choice>,
    pub(super) failures: Vec<Failure>,
    /// Kernels that a program's pieces have for some other target, beside ones that this has too.
    pub(super) lacking: Vec<String>,
}

impl Trial {
    pub(super) fn of(counted: &[&Held], agent: &Target) -> Self {
        let choices: Vec<_> = counted.iter().map(|held| held.choose(agent)).collect();
        let mut sets = HashMap::<_, Vec<_>>::new();
        for (held, choice) in counted.iter().zip(&choices) {
            sets.entry(held.set()).or_default().push((*held, choice.selected.is_some()));
        }
        let mut trial = Self::default();
        // The kernels that run, of each set in which any code does.
        let mut running = HashMap::new();
        for (set, members) in sets.iter().filter(|(set, _)| set.is_some()) {
            let runs = members.iter().filter(|(_, runs)| *runs).map(|(held, _)| held);
            if runs.clone().next().is_none() {
                continue;
            }
            let (mut have, mut alike) = (HashSet::new(), HashSet::new());
            runs.for_each(|held| have.extend(&held.kernels));
            // A target whose kernels all have names of their own says nothing of what is missing.
            for (held, _) in members.iter().filter(|(held, _)| held.shares_any(&have)) {
                alike.extend(held.entries.iter().map(|entry| &entry.target));
            }
            for (held, _) in members {
                if held.entries.iter().any(|entry| alike.contains(&entry.target)) {
                    trial
                        .lacking
                        .extend(held.kernels.iter().filter(|it| !have.contains(it)).cloned());
                }
            }
            running.insert(*set, have);
        }

        let (mut groups, mut given) = (HashMap::new(), HashSet::new());
        for (held, choice) in counted.iter().zip(choices) {
            if choice.selected.is_none() {
                // Files that merely lie side by side are no counterparts.
                let has_counterpart = running.get(&held.set()).is_some_and(|have| {
                    held.loading == Loading::Embedded
                        || held.shares_any(have)
                        || held.names_its_target()
                });
                if has_counterpart {
                    continue;
                }
                let key = held.set().ok_or_else(|| (&held.file, choice.rejected.clone()));
                let index = *groups.entry(key).or_insert(trial.failures.len());
                if index == trial.failures.len() {
                    let (places, rejected) = Default::default();
                    trial.failures.push(Failure { places, rejected, flag: choice.flag.clone() });
                }
                let failure = &mut trial.failures[index];
                failure.places.push(held.place());
                let rejected = choice.rejected.iter().cloned();
                failure.rejected.extend(rejected.filter(|it| given.insert((index, it.clone()))));
            }
            trial.choices.push(choice);
        }
        trial
    }
}

impl Held {
    /// The set that it is judged with, if any: its file's embedded code, or all loose files.
    fn set(&self) -> Option<(bool, Option<&str>)> {
        match self.loading {
            Loading::Registered => None,
            Loading::Embedded => Some((true, self.file.as_deref())),
            Loading::Loose => Some((false, None)),
        }
    }

    fn shares_any(&self, kernels: &HashSet<&String>) -> bool {
        self.kernels.iter().any(|name| kernels.contains(name))
    }

    /// Whether its path is like `kernels/gfx942/gemm.co` or `gemm_sm90.cubin`.
    fn names_its_target(&self) -> bool {
        let plain = |text: &str| text.to_ascii_lowercase().replace(['_', '-'], "");
        let path = plain(self.file.as_deref().unwrap_or_default());
        let mut targets = self.entries.iter().filter_map(|entry| entry.target.as_ref());
        targets.any(|target| match target.nvidia() {
            Some(arch) => {
                ["sm", "compute"].iter().any(|it| path.contains(&format!("{it}{}", arch.number)))
            }
            None => path.contains(&plain(target.processor())),
        })
    }

    fn place(&self) -> String {
        let what = if self.loading == Loading::Embedded { "embedded code" } else { "bundle" };
        let file = self.file.as_deref().map(|file| format!(" in {}", Escaped(file)));
        format!("the {what} at {}{}", self.bundle.place, file.unwrap_or_default())
    }

    fn choose(&self, agent: &Target) -> Choice {
        let (file, bundle) = (self.file.clone(), self.bundle.clone());
        let mut choice = Choice { file, bundle, selected: None, rejected: Vec::new(), flag: None };
        match select(&self.entries, agent) {
            Ok(entry) => choice.selected = Some(entry.label()),
            Err(rejected) => {
                let reasons = rejected.iter().map(|(_, reason)| reason);
                if !reasons.clone().any(|reason| reason.is_mended_by_linking()) {
                    choice.flag = Some(agent.compiler_flag(reasons));
                }
                choice.rejected = (rejected.into_iter())
                    .map(|(target, reason)| Candidate { target, reason: reason.to_string() })
                    .collect();
            }
        }
        choice
    }
}
