//! The file that tells a program's processes what to check, and takes their results.

use std::ffi::{OsString, c_void};
use std::io::Write;
use std::mem::MaybeUninit;
use std::os::unix::ffi::OsStringExt;
use std::process::{self, Command};
use std::sync::atomic::{AtomicBool, Ordering};
use std::{env, path, ptr};

use anyhow::{Context, Result, ensure};
use tempfile::NamedTempFile;

use crate::output::shown;
use hipstate_check::filter::Filter;
use hipstate_check::record::{ALARM, Header, Reader, Record, Settings, VARIABLE, standard_error};

static IS_INCOMPLETE: AtomicBool = AtomicBool::new(false);

pub(crate) struct Journal(NamedTempFile);

impl Journal {
    pub(crate) fn new(settings: Settings, filter: Filter, command: &mut Command) -> Result<Self> {
        let outer = env::var_os(VARIABLE).unwrap_or_default().into_vec();
        let header = Header { settings, filter, standard_error: standard_error(), outer };
        let create = || -> Result<_> {
            let mut file = NamedTempFile::with_prefix("hipstate-")?;
            file.write_all(&header.encoded())?;
            Ok(file)
        };
        let file = create().context("cannot make a temporary file; set TMPDIR")?;
        let mut value = OsString::from(format!("{}:", process::id()));
        value.push(path::absolute(file.path())?);
        command.env(VARIABLE, value);
        listen_for_alarms();
        Ok(Self(file))
    }

    /// Gives all that can be read, and then fails if that is not all there was.
    pub(crate) fn read(self, mut take: impl FnMut(Record)) -> Result<()> {
        let mut read = || -> Result<()> {
            let (_, mut reader) = Reader::open(self.0.reopen()?)?;
            while let Some(record) = reader.record()? {
                take(record);
            }
            Ok(())
        };
        let path = shown(self.0.path());
        read().with_context(|| format!("cannot read the results in {path}"))?;
        let is_whole = !IS_INCOMPLETE.load(Ordering::Relaxed);
        ensure!(is_whole, "the results are incomplete, since a process could not use {path}");
        Ok(())
    }
}

fn listen_for_alarms() {
    extern "C" fn hear(_: i32, details: &libc::siginfo_t, _: *mut c_void) {
        IS_INCOMPLETE.fetch_or(details.si_code == libc::SI_QUEUE, Ordering::Relaxed);
    }

    // SAFETY: zeros are a valid action and an empty set, and the handler only sets a flag.
    unsafe {
        let mut action = MaybeUninit::<libc::sigaction>::zeroed().assume_init();
        action.sa_sigaction = hear as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO | libc::SA_RESTART;
        libc::sigaddset(&mut action.sa_mask, ALARM);
        libc::sigaction(ALARM, &action, ptr::null_mut());
        libc::sigprocmask(libc::SIG_UNBLOCK, &action.sa_mask, ptr::null_mut());
    }
}
