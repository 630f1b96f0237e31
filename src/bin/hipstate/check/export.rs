//! The sanitizer's findings for other programs: as JSON, and as SARIF 2.1.0.

use std::env;
use std::path::Path;

use hipstate::inspect::demangle;
use hipstate_check::finding::{Action, Finding, Frame, Kind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_encode};
use serde_json::{Value, json};

use super::destination::Format;
use super::suppressions::line_for;

pub(super) const JSON: Format = Format {
    flag: "--json",
    name: "a report in JSON",
    opening: "{\n  \"format\": \"hipstate-sanitize\"",
};
pub(super) const SARIF: Format = Format {
    flag: "--sarif",
    name: "a report in SARIF",
    opening: "{\n  \"$schema\": \"https://json.schemastore.org/sarif-2.1.0.json\"",
};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'.').remove(b'_');

/// An object that starts as its format says, and goes on with the members of `rest`.
fn document(format: &Format, rest: &Value) -> String {
    format!("{},{}\n", format.opening, &format!("{rest:#}")[1..])
}

/// `is_complete` says whether all of the run was checked.
pub(super) fn json(findings: &[Finding], suppressed: usize, is_complete: bool) -> String {
    let frame = |Frame { function, offset, source }: &Frame| {
        let source = source.as_ref();
        json!({
            "function": demangle(function), "offset": offset,
            "file": source.map(|it| &it.file), "line": source.map(|it| it.line), "column": source.map(|it| it.column),
        })
    };
    let action = |it: &Action| json!({"what": it.what, "place": frame(it.place()), "stack": Vec::from_iter(it.stack.iter().map(frame)), "by": it.lane});
    let finding = |it: &Finding| {
        json!({
            "kind": it.kind.name(), "title": it.title, "kernel": it.kernel.as_deref().map(demangle),
            "count": it.count, "address": it.address, "note": it.note, "seed": it.seed,
            "actions": Vec::from_iter(it.actions.iter().map(action)),
            "causes": Vec::from_iter(it.causes.iter().map(action)),
            "suppression": line_for(it),
        })
    };
    let findings = Vec::from_iter(findings.iter().map(finding));
    document(
        &JSON,
        &json!({"version": 1, "complete": is_complete, "suppressed": suppressed, "findings": findings}),
    )
}

pub(super) fn sarif(findings: &[Finding], is_complete: bool) -> String {
    let root = env::current_dir().unwrap_or_default();
    let location = |frame: &Frame, text: &str| {
        let mut location = json!({"message": {"text": text}, "logicalLocations": [{"fullyQualifiedName": demangle(&frame.function)}]});
        if let Some(source) = &frame.source {
            let region = json!({"startLine": source.line, "startColumn": source.column.max(1)});
            location["physicalLocation"] =
                json!({"artifactLocation": {"uri": uri(&source.file, &root)}, "region": region});
        }
        location
    };
    let result = |finding: &Finding| {
        let all = || finding.actions.iter().chain(&finding.causes);
        let stack = |it: &Action| {
            let frames = it
                .stack
                .iter()
                .map(|frame| json!({"location": location(frame, &demangle(&frame.function))}));
            json!({"message": {"text": it.what}, "frames": Vec::from_iter(frames)})
        };
        let mut related = Vec::from_iter(all().map(|it| location(it.place(), &it.what)));
        related.iter_mut().zip(0..).for_each(|(it, id)| it["id"] = json!(id));
        let own = related.remove(finding.actions.len() - 1);
        let text = finding.to_string();
        json!({
            "ruleId": finding.kind.name(), "ruleIndex": finding.kind as usize, "level": "error",
            "message": {"text": text.lines().next()}, "occurrenceCount": finding.count,
            "locations": [own], "relatedLocations": related, "stacks": Vec::from_iter(all().map(stack)),
        })
    };
    let rules =
        Kind::ALL.map(|(_, id, text)| json!({"id": id, "shortDescription": {"text": text}}));
    let run = json!({
        "tool": {"driver": {"name": "hipstate", "version": env!("CARGO_PKG_VERSION"), "rules": rules}},
        "invocations": [{"executionSuccessful": is_complete}],
        "results": Vec::from_iter(findings.iter().map(result)),
    });
    document(&SARIF, &json!({"version": "2.1.0", "runs": [run]}))
}

/// Code scanning wants a path from the checkout, which the command mostly runs in.
fn uri(file: &str, root: &Path) -> String {
    let path = Path::new(file).strip_prefix(root).unwrap_or(file.as_ref());
    let encoded = percent_encode(path.as_os_str().as_encoded_bytes(), RESERVED);
    format!("{}{encoded}", if path.is_absolute() { "file://" } else { "" })
}
