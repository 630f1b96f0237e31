//! Runs a program to its end, so that a hang fails one test instead of stalling them all.

use std::io::Read;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

/// What a program left behind.
#[derive(Debug)]
pub struct Finished {
    command: String,
    /// How it ended.
    pub status: ExitStatus,
    /// Its standard output.
    pub stdout: String,
    /// Its standard error.
    pub stderr: String,
}

impl Finished {
    /// Requires status 0.
    #[track_caller]
    pub fn succeeded(self) -> Self {
        let Self { command, status, stdout, stderr } = &self;
        assert!(status.success(), "{command}: {status}\n{stdout}\n{stderr}");
        self
    }

    /// Requires status 0 and `PASS` as the last line, which is how the test programs report.
    #[track_caller]
    pub fn passed(self) -> Self {
        let finished = self.succeeded();
        assert_eq!(finished.stdout.lines().last(), Some("PASS"), "{finished:#?}");
        finished
    }

    /// Requires each of `parts` on standard error.
    #[track_caller]
    pub fn said(self, parts: &[&str]) -> Self {
        for part in parts {
            assert!(self.stderr.contains(part), "{part:?} is not in:\n{}", self.stderr);
        }
        self
    }
}

/// Runs `command` with a limit that only a hang reaches.
#[track_caller]
pub fn run(command: &mut Command) -> Finished {
    run_within(command, Duration::from_secs(600))
}

/// Runs `command`, and kills it and its children after `limit`.
#[track_caller]
pub fn run_within(command: &mut Command, limit: Duration) -> Finished {
    command.stdout(Stdio::piped()).stderr(Stdio::piped()).process_group(0);
    let mut child = match command.spawn() {
        Ok(child) => child,
        Err(error) => panic!("cannot start {command:?}: {error}; has scripts/setup run?"),
    };
    let (stdout, stderr) = (child.stdout.take().unwrap(), child.stderr.take().unwrap());
    let group = format!("-{}", child.id());
    let (alive, ended) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            if ended.recv_timeout(limit) == Err(mpsc::RecvTimeoutError::Timeout) {
                let _ = Command::new("sh").args(["-c", "kill -KILL \"$0\"", &group]).status();
            }
        });
        let stderr = scope.spawn(|| text(stderr));
        let (stdout, stderr) = (text(stdout), stderr.join().unwrap());
        let status = child.wait().unwrap();
        drop(alive);
        Finished { command: format!("{command:?}"), status, stdout, stderr }
    })
}

fn text(mut stream: impl Read) -> String {
    let mut bytes = Vec::new();
    stream.read_to_end(&mut bytes).unwrap();
    String::from_utf8_lossy(&bytes).into_owned()
}
