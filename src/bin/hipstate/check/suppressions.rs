//! The file of findings that the sanitizer is to keep to itself.
//!
//! Each line is a kind, and then conditions, as shell words: `data-race kernel=scan at=scan.hip:12`.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use hipstate::inspect::Escaped;
use hipstate_check::filter::{Pattern, Suppression, plain_name};
use hipstate_check::finding::{Finding, Kind};

use crate::output::shown;
use crate::typed::text;

const MAX_BYTES: u64 = 1 << 20;
/// A file without this line has the same version.
pub(super) const VERSION: &str = "version 1";

pub(super) fn read(path: &Path) -> Result<Vec<Suppression>> {
    let text = text(path, MAX_BYTES).with_context(|| shown(path))?;
    let lines = text.replace("\r\n", "\n");
    let each = lines
        .split(['\n', '\r'])
        .zip(1..)
        .map(|(line, number)| parse(line).with_context(|| format!("{}:{number}", shown(path))));
    each.filter_map(Result::transpose).collect()
}

fn parse(line: &str) -> Result<Option<Suppression>> {
    // A word processor's spaces part words too.
    let line = line.replace(char::is_whitespace, " ");
    let words = shlex::split(&line).context("a quotation is not closed")?;
    let Some((first, conditions)) = words.split_first() else { return Ok(None) };
    let first = first.to_ascii_lowercase();
    if first == "version" {
        ensure!(conditions == ["1"], "this hipstate reads only `{VERSION}`");
        return Ok(None);
    }
    let nearest = Kind::ALL.iter().min_by_key(|it| strsim::damerau_levenshtein(it.1, &first));
    let kind = match nearest {
        _ if first == "*" => None,
        Some(&(kind, name, _)) if name == first => Some(kind),
        _ => bail!(
            "`{}` is not a kind of finding; the nearest is `{}`",
            Escaped(&first),
            nearest.map_or("", |it| it.1)
        ),
    };
    let mut suppression = Suppression { kind, ..Suppression::default() };
    for condition in conditions {
        let (key, pattern) = condition.split_once('=').unwrap_or_default();
        ensure!(
            !pattern.contains(['\u{2018}', '\u{2019}', '\u{201c}', '\u{201d}']),
            "`{}` has a curly quotation mark; use a straight one",
            Escaped(condition)
        );
        match &*key.to_ascii_lowercase() {
            "kernel" if !pattern.is_empty() => suppression.kernels.push(Pattern(pattern.into())),
            "at" if !pattern.is_empty() => suppression.places.push(Pattern(pattern.into())),
            _ => bail!("`{}` is neither kernel=PATTERN nor at=PATTERN", Escaped(condition)),
        }
    }
    Ok(Some(suppression))
}

/// A line that suppresses `finding`, wherever the sources lie.
pub(super) fn line_for(finding: &Finding) -> String {
    let file_name = |path: &str| path.rsplit('/').next().unwrap_or_default().to_owned();
    let kernel = finding.kernel.iter().map(|it| ("kernel", plain_name(it)));
    let places = finding.actions.iter().map(|it| it.place()).map(|frame| match &frame.source {
        Some(source) => ("at", format!("{}:{}", file_name(&source.file), source.line)),
        None => ("at", file_name(&plain_name(&frame.function))),
    });
    let word = |(key, pattern): (&str, String)| {
        // What cannot be printed or typed is left to a wildcard.
        let pattern = pattern.replace(|it: char| !it.is_ascii_graphic() && it != ' ', "*");
        format!("{key}={}", shlex::try_quote(&pattern).unwrap_or_default())
    };
    let mut words = vec![finding.kind.name().to_owned()];
    words.extend(kernel.chain(places).filter(|it| !it.1.is_empty()).map(word));
    words.dedup();
    words.join(" ")
}
