//! The coverage of device code, as an lcov tracefile.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fmt::Write;
use std::os::unix::ffi::OsStringExt;
use std::path::PathBuf;

use hipstate::inspect::{Binary, Escaped};
use hipstate_check::coverage::{Coverage, FileCoverage};
use hipstate_check::record::Record;
use hipstate_format::{FormatError, Target};

use super::destination::Format;
use crate::input::map;

pub(super) const LCOV: Format =
    Format { flag: "--coverage", name: "an lcov file of hipstate's", opening: "TN:hipstate\n" };

#[derive(Default)]
pub(super) struct Lcov {
    coverage: Coverage,
    /// The processes' files, each with a target that ran there.
    files: BTreeSet<(PathBuf, String)>,
}

impl Lcov {
    /// Gives back a record that is not for it.
    pub(super) fn add(&mut self, record: Record) -> Option<Record> {
        match record {
            Record::Covered(coverage) => self.coverage.add(coverage),
            Record::Files { paths, targets } => {
                for path in paths.into_iter().map(|it| PathBuf::from(OsString::from_vec(it))) {
                    self.files.extend(targets.iter().map(|target| (path.clone(), target.clone())));
                }
            }
            other => return Some(other),
        }
        None
    }

    /// Code is loaded when it is first needed, so what no test needed is only in the files. One that
    /// has gone since, or cannot be read, has given all that it loaded.
    fn add_unloaded(&mut self) {
        for (path, target) in std::mem::take(&mut self.files) {
            let Ok(bytes) = std::fs::File::open(path).and_then(|it| map(&it)) else { continue };
            let (Ok(binary), Ok(target)) = (Binary::parse(&bytes), target.parse::<Target>()) else {
                continue;
            };
            let _ = binary.extract(Some(&target), |code| {
                self.coverage.add(Coverage::of(code.bytes, &BTreeMap::new()));
                Ok::<_, FormatError>(())
            });
        }
    }

    /// The file, and a line that sums it up.
    pub(super) fn finish(mut self) -> (String, String) {
        self.add_unloaded();
        let (mut text, mut totals) = (String::from(LCOV.opening), [0; 2]);
        for (file, FileCoverage { lines, functions }) in &self.coverage.0 {
            let _ = writeln!(text, "SF:{}", Escaped(file));
            for (name, (line, count)) in functions {
                let _ = writeln!(text, "FN:{line},{0}\nFNDA:{count},{0}", Escaped(name));
            }
            let called = functions.values().filter(|it| it.1 != 0).count();
            let _ = writeln!(text, "FNF:{}\nFNH:{called}", functions.len());
            lines.iter().for_each(|(line, count)| _ = writeln!(text, "DA:{line},{count}"));
            let hit = lines.values().filter(|&&count| count != 0).count();
            let _ = writeln!(text, "LF:{}\nLH:{hit}\nend_of_record", lines.len());
            totals = [totals[0] + hit, totals[1] + lines.len()];
        }
        let summary = match totals {
            [_, 0] => format!("no device code had line tables. {}", super::LINES_HINT),
            [hit, all] => format!("{hit} of {all} lines of device code ran"),
        };
        (text, summary)
    }
}
