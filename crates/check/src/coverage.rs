//! How often each source line of device code has run.

use std::collections::BTreeMap;
use std::os::unix::ffi::OsStringExt;

use hipstate_format::{CodeObject, LineTables, SymbolKind};
use serde::{Deserialize, Serialize};

use crate::checks::Checks;
use crate::host::loaded_objects;
use crate::record::Record;

/// By file. The system's and HIP's headers are left out.
#[derive(Default, Serialize, Deserialize)]
pub struct Coverage(pub BTreeMap<String, FileCoverage>);

/// A count is of waves.
#[derive(Default, Serialize, Deserialize)]
pub struct FileCoverage {
    pub lines: BTreeMap<u32, u64>,
    /// By mangled name, with the first line.
    pub functions: BTreeMap<String, (u32, u64)>,
}

impl Coverage {
    /// Of a code object whose instructions ran so often, by their addresses. A line counts as often
    /// as its most frequent instruction, with those of the functions that were inlined there.
    pub fn of(code_object: &[u8], executions: &BTreeMap<u64, u64>) -> Self {
        let (mut files, Some(tables)) = (BTreeMap::new(), LineTables::of(code_object)) else {
            return Self::default();
        };
        let count = |address| executions.get(&address).copied().unwrap_or(0);
        for address in tables.rows().into_iter().chain(executions.keys().copied()) {
            for frame in tables.frames(address).into_iter().filter(|it| it.is_users()) {
                let file: &mut FileCoverage = files.entry(frame.file).or_default();
                let line = file.lines.entry(frame.line).or_default();
                *line = count(address).max(*line);
            }
        }
        let symbols =
            CodeObject::parse(code_object).and_then(|it| it.symbols()).unwrap_or_default();
        for symbol in symbols.iter().filter(|it| it.kind == SymbolKind::Function) {
            // Waves that are given their arguments in registers skip a kernel's first instructions.
            let first =
                executions.range(symbol.address..symbol.address.saturating_add(symbol.size)).next();
            if let Some(frame) = tables.frames(symbol.address).pop().filter(|it| it.is_users()) {
                let functions = &mut files.entry(frame.file).or_default().functions;
                functions.insert(symbol.name.into(), (frame.line, first.map_or(0, |it| *it.1)));
            }
        }
        Self(files)
    }

    pub fn add(&mut self, other: Self) {
        for (name, FileCoverage { lines, functions }) in other.0 {
            let file = self.0.entry(name).or_default();
            lines
                .into_iter()
                .for_each(|(line, count)| *file.lines.entry(line).or_default() += count);
            for (name, (line, count)) in functions {
                file.functions.entry(name).or_insert((line, 0)).1 += count;
            }
        }
    }
}

impl Checks {
    /// Notes the target of an agent, whose code is wanted in the coverage even if it is never loaded.
    pub fn add_target(&self, target: String) {
        self.targets.lock().push(target);
        self.report_files();
    }

    pub(crate) fn report_files(&self) {
        if self.settings().cover {
            let absolute =
                loaded_objects().into_iter().filter_map(|it| it.path.canonicalize().ok());
            let paths = absolute.map(|it| it.into_os_string().into_vec()).collect();
            self.journals.write([Record::Files { paths, targets: self.targets.lock().clone() }]);
        }
    }
}
