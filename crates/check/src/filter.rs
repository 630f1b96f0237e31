//! Which kernels the sanitizer watches, and which findings it keeps to itself.

use hipstate_format::demangle;
use serde::{Deserialize, Serialize};

use crate::finding::{Finding, Frame, Kind};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Filter {
    /// With none, all kernels are watched.
    pub kernels: Vec<Pattern>,
    pub suppressions: Vec<Suppression>,
}

/// A finding that meets all of its conditions is suppressed.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Suppression {
    pub kind: Option<Kind>,
    pub kernels: Vec<Pattern>,
    /// Each must fit some frame.
    pub places: Vec<Pattern>,
}

/// A whole text, in which `*` stands for any characters.
#[derive(Clone, Serialize, Deserialize)]
pub struct Pattern(pub String);

impl Filter {
    pub(crate) fn watches(&self, kernel: &str) -> bool {
        self.kernels.is_empty() || self.kernels.iter().any(|it| it.fits_function(kernel))
    }

    pub(crate) fn suppresses(&self, finding: &Finding) -> bool {
        let frames = || finding.actions.iter().chain(&finding.causes).flat_map(|it| &it.stack);
        self.suppressions.iter().any(|Suppression { kind, kernels, places }| {
            kind.is_none_or(|kind| kind == finding.kind)
                && kernels.iter().all(|it| finding.kernel.iter().any(|name| it.fits_function(name)))
                && places.iter().all(|it| frames().any(|frame| it.fits_frame(frame)))
        })
    }
}

impl Pattern {
    fn fits(&self, text: &str) -> bool {
        let mut parts = self.0.split('*');
        let Some(rest) = parts.next().and_then(|first| text.strip_prefix(first)) else {
            return false;
        };
        let Some(last) = parts.next_back() else { return rest.is_empty() };
        let rest = parts.try_fold(rest, |rest, part| Some(rest.split_once(part)?.1));
        rest.is_some_and(|rest| rest.ends_with(last))
    }

    /// By its mangled name, its signature, or its name with or without its namespaces.
    fn fits_function(&self, mangled: &str) -> bool {
        let name = plain_name(mangled);
        let last = name.rsplit("::").next().unwrap_or_default();
        [mangled, &demangle(mangled), &name, last].iter().any(|it| self.fits(it))
    }

    /// By its function, or by `FILE` or `FILE:LINE` with as many folders as wanted.
    fn fits_frame(&self, frame: &Frame) -> bool {
        let fits_path = |path: &str| {
            self.fits(path) || path.match_indices('/').any(|(at, _)| self.fits(&path[at + 1..]))
        };
        self.fits_function(&frame.function)
            || fits_path(&frame.function)
            || frame.source.as_ref().is_some_and(|it| {
                fits_path(&it.file) || fits_path(&format!("{}:{}", it.file, it.line))
            })
    }
}

/// A function's name without its result, its template arguments and its parameters.
pub fn plain_name(mangled: &str) -> String {
    let (mut name, mut depth) = (String::new(), 0);
    for character in demangle(mangled).replace("(anonymous namespace)::", "").chars() {
        match character {
            '(' if depth == 0 => break,
            '<' => depth += 1,
            '>' => depth -= 1,
            ' ' if depth == 0 => name.clear(),
            _ if depth == 0 => name.push(character),
            _ => {}
        }
    }
    name
}

#[test]
fn a_pattern_fits_whole_names() {
    let fits = |pattern: &str| Pattern(pattern.into()).fits_function("_ZN2ns6reduceIiEEvPT_");
    for pattern in ["reduce", "ns::reduce", "red*", "*", "*<int>(int*)", "_ZN2ns*", "r*d*e"] {
        assert!(fits(pattern), "{pattern}");
    }
    for pattern in ["", "red", "duce", "reduce*e", "ns", "void"] {
        assert!(!fits(pattern), "{pattern}");
    }
}
