//! The file through which the command asks for checks and gets their results.

use std::env;
use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::PathBuf;
use std::sync::{LazyLock, Once};

use super::record::{Record, Settings, VARIABLE};
use crate::error::say;

static JOURNAL: LazyLock<(PathBuf, Settings)> = LazyLock::new(|| {
    let Some(path) = env::var_os(VARIABLE).map(PathBuf::from) else { return Default::default() };
    let read = |file| rmp_serde::from_read(BufReader::new(file)).map_err(io::Error::other);
    let settings = File::open(&path).and_then(read).unwrap_or_else(|cause| {
        say(format_args!("nothing is checked, since {} cannot be read: {cause}", path.display()));
        Settings::default()
    });
    (path, settings)
});

pub(crate) fn settings() -> Settings {
    JOURNAL.1
}

/// Appends in one call, since other processes do too. The file is not kept open: the host may
/// close any descriptor.
pub(super) fn write(records: impl IntoIterator<Item = Record>) {
    static COMPLAINT: Once = Once::new();
    let mut bytes = Vec::new();
    for record in records {
        rmp_serde::encode::write(&mut bytes, &record).expect("a record is plain data");
    }
    let append = || File::options().append(true).open(&JOURNAL.0)?.write_all(&bytes);
    if !bytes.is_empty()
        && let Err(cause) = append()
    {
        let path = JOURNAL.0.display();
        COMPLAINT.call_once(|| say(format_args!("the report is incomplete: {path}: {cause}")));
    }
}
