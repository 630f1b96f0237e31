//! The files through which commands ask for checks and get their results: one for each
//! `hipstate run` or `hipstate advise` that this process runs under.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::sync::Once;
use std::{env, ptr};

use super::filter::Filter;
use super::record::{ALARM, Header, Reader, Record, Settings, VARIABLE};

struct Journal {
    /// The id of the process that reads it.
    reader: i32,
    path: PathBuf,
}

pub(crate) struct Journals {
    all: Vec<Journal>,
    /// What any of them asks for.
    pub settings: Settings,
    /// Those of the innermost that sanitizes.
    pub filter: Filter,
    pub standard_error: Option<(u64, u64)>,
    failure: Option<String>,
    pub say: fn(&str),
    complaint: Once,
}

/// The program may have cleared its environment since it started.
fn variable() -> Vec<u8> {
    let at_start = || {
        let entries = fs::read("/proc/self/environ").ok()?;
        let mut entries = entries.split(|&byte| byte == 0);
        entries
            .find_map(|it| Some(it.strip_prefix(VARIABLE.as_bytes())?.strip_prefix(b"=")?.into()))
    };
    let now = env::var_os(VARIABLE).filter(|it| !it.is_empty());
    now.map(OsStringExt::into_vec).or_else(at_start).unwrap_or_default()
}

impl Journals {
    pub(crate) fn from_environment(say: fn(&str)) -> Option<Self> {
        let name = Some(variable()).filter(|name| !name.is_empty())?;
        let (all, settings, filter, standard_error, failure) = Default::default();
        let mut journals =
            Self { all, settings, filter, standard_error, failure, say, complaint: Once::new() };
        journals.failure = journals.open(name).err();
        Some(journals)
    }

    /// Fails if one could not be opened.
    pub(crate) fn check(&self) -> Result<(), String> {
        self.failure.clone().inspect(|_| _ = self.raise_alarm()).map_or(Ok(()), Err)
    }

    /// Appends in one call, since other processes do too. No file is kept open: the host may close any
    /// descriptor.
    pub(crate) fn write(&self, records: impl IntoIterator<Item = Record>) {
        let mut bytes = Vec::new();
        for record in records {
            bytes.append(&mut record.encoded());
        }
        for Journal { path, .. } in self.all.iter().filter(|_| !bytes.is_empty()) {
            let appended =
                File::options().append(true).open(path).and_then(|mut it| it.write_all(&bytes));
            let Err(cause) = appended else { continue };
            self.complaint.call_once(|| {
                (self.say)(&format!("the report is incomplete: {}: {cause}", path.display()));
                if !self.raise_alarm() && self.settings.sanitize {
                    // SAFETY: it only ends the process, whose status is the last way to tell anyone.
                    unsafe { libc::_exit(2) };
                }
            });
        }
    }

    fn open(&mut self, mut name: Vec<u8>) -> Result<(), String> {
        while !name.is_empty() {
            let journal = Journal::named(&name)
                .ok_or_else(|| format!("{VARIABLE} is not from this hipstate"))?;
            let header = File::open(&journal.path).and_then(Reader::open).map(|it| it.0);
            let path = journal.path.display().to_string();
            self.all.push(journal);
            let Header { settings, filter, standard_error, outer } = header.map_err(|cause| {
                format!("nothing may run unchecked, and {path} cannot be read: {cause}")
            })?;
            if !self.settings.sanitize {
                (self.filter, self.standard_error) = (filter, standard_error);
            }
            (self.settings, name) = (self.settings.with(settings), outer);
        }
        Ok(())
    }

    /// Tells the readers that results are missing. Returns whether they have all heard.
    fn raise_alarm(&self) -> bool {
        let value = libc::sigval { sival_ptr: ptr::null_mut() };
        // SAFETY: the call reads no memory. If another process has that id by now, it is only continued.
        let is_unreachable =
            |it: &&Journal| unsafe { libc::sigqueue(it.reader, ALARM, value) } != 0;
        self.all.iter().filter(is_unreachable).count() == 0
    }
}

impl Journal {
    fn named(name: &[u8]) -> Option<Self> {
        let colon = name.iter().position(|&byte| byte == b':')?;
        let reader = str::from_utf8(&name[..colon]).ok()?.parse().ok()?;
        Some(Self { reader, path: OsStr::from_bytes(&name[colon + 1..]).into() })
    }
}
