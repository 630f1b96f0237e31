//! Whether code runs on a target. The command's text, its JSON and the page all show this one answer.

use std::collections::BTreeMap;

use serde::Serialize;

use super::binary::Binary;
use super::kpack::Kpack;
use super::report::Bundle;
use super::survey::Survey;
use hipstate_format::{FormatError, Target};

/// Whether a file, with all that belongs to it, has code for a target.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Compatibility {
    /// The target that was asked about.
    pub target: String,
    /// The card by whose name it was asked for.
    pub card: Option<String>,
    /// Whether the verdict is [`Verdict::Yes`] or [`Verdict::Conditional`].
    pub compatible: bool,
    /// The answer in a word.
    pub verdict: Verdict,
    /// The answer in a line, with its conditions. Like the other sentences here, it is safe to print.
    pub summary: String,
    /// What must hold for the code to run, each a clause to follow "if".
    pub conditions: Vec<String>,
    /// How many bundles would load the code of each target.
    pub loads: BTreeMap<String, usize>,
    /// The bundles without code that runs, grouped by their file and their fault.
    pub failures: Vec<Failure>,
    /// Sentences on what was not read, or did not count.
    pub notes: Vec<String>,
    /// The bundles that matter, in the order of the file. Beside others, those for another vendor,
    /// those without kernels and variables, the input of a device link, and embedded code that has
    /// a counterpart for the target do not.
    pub bundles: Vec<Choice>,
    /// See [`Binary::kpack`].
    pub kpack: Vec<Kpack>,
    /// See [`Binary::remarks`].
    pub remarks: Vec<String>,
}

/// Whether code runs on a target.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Verdict {
    /// Every bundle has code that runs.
    Yes,
    /// The same, if the [`Compatibility::conditions`] hold.
    Conditional,
    /// Some bundle has none, in whichever mode the card is.
    No,
    /// Nothing that was read fails, but not all could be read.
    Unknown,
    /// There is no GPU code at all.
    NoCode,
}

/// What the runtime would load from one bundle.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Choice {
    /// The library or the member that holds it, unless the file itself does.
    pub file: Option<String>,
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
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[non_exhaustive]
pub struct Candidate {
    /// What it was compiled for.
    pub target: String,
    /// Why it was rejected.
    pub reason: String,
}

/// Bundles that fail together, or for the same reasons.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Failure {
    /// Each bundle, such as `the bundle at offset 0x2000 (.hip_fatbin) in lib/libblas.so`.
    pub places: Vec<String>,
    /// As in [`Choice::rejected`].
    pub rejected: Vec<Candidate>,
    /// As in [`Choice::flag`].
    pub flag: Option<String>,
}

impl Binary<'_> {
    /// Matches each bundle against `target`. It reads ELF headers, and no metadata.
    ///
    /// A target that leaves `xnack` open has it off, as the driver does by default. One that leaves
    /// `sramecc` open is tried in both modes, and code for one alone makes that mode a condition.
    pub fn compatibility(&self, target: &Target) -> Result<Compatibility, FormatError> {
        let gpus = [target.clone().into()];
        let mut survey = Survey::new(&gpus);
        survey.add(self, None, false)?;
        Ok(survey.judge(&gpus[0]))
    }
}
