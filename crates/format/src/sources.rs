//! Which source files a code object was built from, by the checksums in its line tables.

use md5::{Digest, Md5};
use rustc_hash::FxHashSet;

use super::elf::Elf;
use super::lines::dwarf;

/// Only DWARF 5 has them, and only if the compiler had one for each file.
pub struct SourceChecksums(FxHashSet<[u8; 16]>);

impl SourceChecksums {
    pub fn of(code_object: &[u8]) -> Self {
        let mut all = FxHashSet::default();
        if let Some(dwarf) = Elf::parse(code_object).ok().as_ref().and_then(dwarf) {
            let mut headers = dwarf.units();
            while let Some(unit) = headers.next().ok().flatten().and_then(|it| dwarf.unit(it).ok())
            {
                let header = unit.line_program.as_ref().map(|it| it.header());
                let files = header.filter(|it| it.file_has_md5()).map(|it| it.file_names());
                all.extend(files.unwrap_or_default().iter().map(|it| *it.md5()));
            }
        }
        Self(all)
    }

    /// Whether these are the very bytes of one of the files.
    pub fn contains(&self, source: &[u8]) -> bool {
        self.0.contains(&<[u8; 16]>::from(Md5::digest(source)))
    }
}
