//! Whether a file's code runs on a target, by the runtime's own matching.

use serde::Serialize;

use super::binary::{Binary, Kpack};
use super::report::Bundle;
use crate::format::{Entry, FormatError, Target, select};

/// Whether a file has code for a target.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Compatibility {
    /// The target that was asked about.
    pub target: String,
    /// Whether the file has GPU code, and every bundle has some that runs on the target.
    pub compatible: bool,
    /// The bundles that matter, in the order of the file. Beside others, those for another vendor,
    /// those without kernels and variables, and the input of nvcc's device link do not.
    pub bundles: Vec<Choice>,
    /// See [`Binary::kpack`].
    pub kpack: Vec<Kpack>,
    /// See [`Binary::remarks`].
    pub remarks: Vec<String>,
}

/// What the runtime would load from one bundle.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// Which bundle it is.
    #[serde(flatten)]
    pub bundle: Bundle,
    /// The target of the code that suits best, if any runs.
    pub selected: Option<String>,
    /// If none does, all that the bundle has.
    pub rejected: Vec<Candidate>,
    /// If none does, the compiler flag that would add some, unless linking is all that is missing.
    pub flag: Option<String>,
}

/// Code that does not run on the target.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// What it was compiled for.
    pub target: String,
    /// Why it was rejected.
    pub reason: String,
}

/// nvcc's fat binaries without kernels and variables take about a kilobyte for each target.
const BLANK_BYTES: usize = 64 << 10;

/// Only the bundles of the highest weight in a file count.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    /// No runtime ever asks for it.
    Blank,
    OtherVendor,
    /// nvcc keeps the input of its device link beside the output.
    Prelink,
    Needed,
}

impl Binary<'_> {
    /// Matches each bundle against `target`. It reads ELF headers, and no metadata.
    ///
    /// A target that leaves `xnack` open has it off, as the driver does by default. One that leaves
    /// `sramecc` open takes code for either mode.
    pub fn compatibility(&self, target: &Target) -> Result<Compatibility, FormatError> {
        let choices = self.visit_all(|index, entries| {
            let container = &self.code.containers[index];
            let choice = choose(Bundle::of(container), entries, target)?;
            let is_own = |code: &Target| code.nvidia().is_some() == target.nvidia().is_some();
            let weight = match choice.selected {
                _ if entries.is_empty() => return Ok(None),
                _ if !entries.iter().any(|entry| entry.target.as_ref().is_none_or(is_own)) => {
                    Weight::OtherVendor
                }
                _ if container.is_prelink() => Weight::Prelink,
                // Reading all the code that is selected would be slow, and change no verdict.
                Some(_) if container.unpacked_len() > BLANK_BYTES => Weight::Needed,
                _ if entries[0].is_blank() => Weight::Blank,
                _ => Weight::Needed,
            };
            Ok(Some((weight, choice)))
        })?;
        let heaviest = choices.iter().flatten().map(|&(weight, _)| weight).max();
        let counted = choices.into_iter().flatten().filter(|&(weight, _)| Some(weight) == heaviest);
        let bundles: Vec<_> = counted.map(|(_, choice)| choice).collect();
        Ok(Compatibility {
            target: target.to_string(),
            compatible: !bundles.is_empty() && bundles.iter().all(|b| b.selected.is_some()),
            bundles,
            kpack: self.kpack(),
            remarks: self.remarks(),
        })
    }
}

fn choose(bundle: Bundle, entries: &[Entry<'_>], target: &Target) -> Result<Choice, FormatError> {
    let mut choice = Choice { bundle, selected: None, rejected: Vec::new(), flag: None };
    match select(entries, target) {
        Ok(entry) => {
            entry.check_length().map_err(|error| error.rebase(entry.range.start))?;
            choice.selected = Some(entry.label());
        }
        Err(rejected) => {
            let reasons = rejected.iter().map(|(_, reason)| reason);
            if !reasons.clone().any(|reason| reason.is_mended_by_linking()) {
                choice.flag = Some(target.compiler_flag(reasons));
            }
            choice.rejected = (rejected.into_iter())
                .map(|(target, reason)| Candidate { target, reason: reason.to_string() })
                .collect();
        }
    }
    Ok(choice)
}
