//! The source files that line tables name, where they are still what was compiled.
//!
//! They may be missing, so their text can only ever be evidence for a finding, or make one more exact.

use std::collections::HashMap;
use std::fs;
use std::sync::OnceLock;

use hipstate_format::{Frame, SourceChecksums};
use hipstate_lock::Lock;

use crate::program::Program;

const MAX_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub(crate) struct SourceTexts {
    checksums: OnceLock<SourceChecksums>,
    files: Lock<HashMap<String, Vec<String>>>,
}

impl Program {
    /// So many lines from the frame's on, or as many as there are.
    pub(crate) fn source_lines(&self, frame: &Frame, count: usize) -> Option<String> {
        let read = || {
            // Opening a pipe could wait for ever.
            fs::metadata(&frame.file).ok().filter(|it| it.is_file() && it.len() <= MAX_BYTES)?;
            let checksums = self.texts.checksums.get_or_init(|| SourceChecksums::of(self.file()));
            let bytes = fs::read(&frame.file).ok().filter(|it| checksums.contains(it))?;
            Some(String::from_utf8_lossy(&bytes).lines().map(String::from).collect())
        };
        let mut files = self.texts.files.lock();
        let lines = files.entry(frame.file.clone()).or_insert_with(|| read().unwrap_or_default());
        let rest =
            lines.get((frame.line as usize).wrapping_sub(1)..).filter(|it| !it.is_empty())?;
        Some(rest[..count.min(rest.len())].join("\n"))
    }

    /// The rest of the frame's line, from its column on. Empty if that is not known.
    pub(crate) fn source_at(&self, frame: &Frame) -> String {
        let line = self.source_lines(frame, 1).unwrap_or_default();
        line.get((frame.column as usize).wrapping_sub(1)..).unwrap_or_default().into()
    }
}
