//! The rows of `libraries.tsv`, and what a call's name says about it.

use std::fmt;

use hipstate_format::Escaped;

/// Words of calls that set a library up, take it down, or ask it something.
#[rustfmt::skip]
const QUERY_WORDS: &[&str] = &[
    "abort", "alloc", "buffersize", "cleanup", "count", "create", "deregister", "destroy", "finalize",
    "free", "get", "group", "init", "initialize", "is", "plan", "query", "register", "release", "set",
    "setup", "size", "version",
];
/// Runs of words that move or make data, although they hold one of the above.
const COMPUTE_PHRASES: [&str; 4] = ["vector", "matrix", "tensor", "identity permutation"];

pub(super) struct Library<'a> {
    /// As a client lists it, or else the name in the table.
    file: &'a str,
    product: &'static str,
    pub status: isize,
    pub computes: bool,
}

#[derive(Debug, PartialEq)]
pub(super) enum Role {
    Query,
    Compute,
    /// It explains a status.
    ReturnsText,
    /// The same, through its second argument.
    WritesText,
}

impl<'a> Library<'a> {
    pub(super) fn of(file: &'a str) -> Self {
        let stem = file.strip_prefix("lib").unwrap_or(file).split(".so").next().unwrap_or(file);
        let matching = |row: &'static str| {
            let [name, _, status, computes, product] = Vec::from_iter(row.split('\t'))[..] else {
                return None;
            };
            let (status, computes) = (status.parse().ok()?, computes != "-");
            let is_match = stem == name || name.ends_with('_') && stem.starts_with(name);
            is_match.then_some(Self { file, product, status, computes })
        };
        let found = include_str!("libraries.tsv").lines().rev().find_map(matching);
        found.unwrap_or(Self { file, product: "ROCm", status: 1, computes: true })
    }

    /// A call computes unless its name says otherwise.
    pub(super) fn role_of(&self, name: &str) -> Role {
        let words = words(name);
        let has = |word: &str| words.split(' ').any(|it| it == word);
        let explains = (has("error") || has("status")) && (has("string") || has("name"))
            || words.ends_with("last error");
        let bare = words.trim_end_matches(" async");
        if explains {
            let writes = ["hsa_", "rsmi_", "amdsmi_", "amd_comgr_"];
            let writes = writes.iter().any(|prefix| name.starts_with(prefix));
            if writes { Role::WritesText } else { Role::ReturnsText }
        } else if self.computes
            && (!QUERY_WORDS.iter().any(|word| has(word))
                || COMPUTE_PHRASES.iter().any(|phrase| bare.ends_with(phrase)))
        {
            Role::Compute
        } else {
            Role::Query
        }
    }
}

/// In lower case, with spaces between them and no digits.
fn words(name: &str) -> String {
    let mut text = String::new();
    for (before, letter) in " ".chars().chain(name.chars()).zip(name.chars()) {
        let is_start = before.is_lowercase() && letter.is_uppercase() || !before.is_alphabetic();
        if letter.is_alphabetic() {
            text.extend((is_start && !text.is_empty()).then_some(' '));
            text.extend(letter.to_lowercase());
        }
    }
    text
}

impl fmt::Display for Library<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.file.contains(".so") {
            true => write!(f, "{} ({})", self.product, Escaped(self.file)),
            false => f.write_str(self.product),
        }
    }
}
