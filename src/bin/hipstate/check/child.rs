//! Runs a program as a child, in such a way that signals and the exit status seem to be its own.

use std::mem::MaybeUninit;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::ptr;

use anyhow::{Context, Result};
use libc::{SIG_BLOCK, SIG_DFL, SIG_SETMASK, SIGCHLD, sigset_t};

use crate::run::cannot_run;

const FORWARDED: [i32; 7] = [
    libc::SIGHUP,
    libc::SIGINT,
    libc::SIGQUIT,
    libc::SIGTERM,
    libc::SIGUSR1,
    libc::SIGUSR2,
    libc::SIGALRM,
];

/// While it lives, those signals wait for the child instead of ending this process.
pub(crate) struct Supervisor {
    blocked: sigset_t,
    before: sigset_t,
}

impl Supervisor {
    pub(crate) fn new() -> Self {
        let (mut blocked, mut before) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        // SAFETY: the sets are valid. If SIGCHLD were ignored, there would be no status to wait for.
        unsafe {
            for signal in FORWARDED.into_iter().chain([SIGCHLD]) {
                libc::sigaddset(blocked.as_mut_ptr(), signal);
            }
            libc::signal(SIGCHLD, SIG_DFL);
            libc::sigprocmask(SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
            Self { blocked: blocked.assume_init(), before: before.assume_init() }
        }
    }

    pub(crate) fn run(&self, command: &mut Command) -> Result<ExitStatus> {
        let before = self.before;
        // SAFETY: both calls are safe between `fork` and `exec`.
        unsafe {
            command.pre_exec(move || {
                libc::sigprocmask(SIG_SETMASK, &before, ptr::null_mut());
                libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
                Ok(())
            })
        };
        let mut child = command.spawn().with_context(|| cannot_run(command.get_program()))?;
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            let mut details = MaybeUninit::<libc::siginfo_t>::zeroed();
            // SAFETY: the pointers are valid, and the child's id is its own until it is waited for.
            unsafe {
                let signal = libc::sigwaitinfo(&self.blocked, details.as_mut_ptr());
                // A terminal sends its signals to the child too.
                if FORWARDED.contains(&signal) && details.assume_init().si_code != libc::SI_KERNEL {
                    libc::kill(child.id() as i32, signal);
                }
            }
        }
    }

    /// Returns the child's exit code, or else dies of its signal.
    pub(crate) fn pass_on(self, status: ExitStatus) -> u8 {
        let Some(signal) = status.signal() else { return status.code().unwrap_or(0) as u8 };
        // SAFETY: these change only how this process ends. Its core must not replace the child's.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            libc::signal(signal, SIG_DFL);
            libc::raise(signal);
            libc::sigprocmask(SIG_SETMASK, &self.before, ptr::null_mut());
        }
        128 + signal as u8
    }
}
