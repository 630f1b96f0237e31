//! The source files that line tables name, where they can still be read.

use std::collections::HashMap;
use std::fs;

use hipstate_format::Frame;

use hipstate_lock::Lock;

const MAX_BYTES: u64 = 16 << 20;

#[derive(Default)]
pub(crate) struct SourceTexts(Lock<HashMap<String, Vec<String>>>);

impl SourceTexts {
    /// So many lines from the frame's on, or as many as there are.
    pub(crate) fn lines(&self, frame: &Frame, count: usize) -> String {
        let read = || {
            // Opening a pipe could wait for ever.
            let is_fit =
                fs::metadata(&frame.file).is_ok_and(|it| it.is_file() && it.len() <= MAX_BYTES);
            let bytes = is_fit.then(|| fs::read(&frame.file).ok()).flatten().unwrap_or_default();
            String::from_utf8_lossy(&bytes).lines().map(String::from).collect()
        };
        let mut files = self.0.lock();
        let lines = files.entry(frame.file.clone()).or_insert_with(read);
        let rest = lines.get((frame.line as usize).wrapping_sub(1)..).unwrap_or_default();
        rest[..count.min(rest.len())].join("\n")
    }

    /// The rest of the frame's line, from its column on.
    pub(crate) fn at(&self, frame: &Frame) -> String {
        self.lines(frame, 1)
            .get((frame.column as usize).wrapping_sub(1)..)
            .unwrap_or_default()
            .into()
    }
}
