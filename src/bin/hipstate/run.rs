//! `hipstate run`: becomes the program, with hipstate's libraries in place of AMD's.

use std::ffi::{OsStr, OsString};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, ExitCode};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::agents::Choice;
use crate::check::Checks;
use crate::libraries::AUDITOR;
use crate::output::shown;
use crate::{inherited, libraries};

/// Where the auditor shows a `libamdhip64.so` to programs that look for one before they open it.
const RUNTIME_FOLDER: &str = "/hipstate/lib";

/// Run a HIP program, and every program that it starts, on hipstate
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hipstate run ./saxpy
  hipstate run --agents soft:gfx1030 -- ./train --epochs 3
  hipstate run --sanitize ctest
  hipstate run --sanitize --suppressions known.supp --sarif findings.sarif pytest
  hipstate run --coverage device.info ctest
  hipstate run --profile --trace trace.json ./saxpy")]
pub(crate) struct Args {
    #[command(flatten)]
    choice: Choice,
    #[command(flatten)]
    checks: Checks,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_names = ["PROGRAM", "ARG"], num_args = 1..)]
    command: Vec<OsString>,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let (program, arguments) = args.command.split_first().context("no program was given")?;
    let mut command = command(program, &args.choice)?;
    inherited::pass_on(command.args(arguments));
    if args.checks.any() {
        return args.checks.run(command, &args.choice);
    }
    Err(command.exec()).with_context(|| cannot_run(program))
}

pub(crate) fn cannot_run(program: &OsStr) -> String {
    format!("cannot run {}", shown(Path::new(program)))
}

/// A command that runs `program` on hipstate.
pub(crate) fn command(program: &OsStr, choice: &Choice) -> Result<Command> {
    let state = choice.state()?;
    check_not_privileged(program.as_ref()).with_context(|| cannot_run(program))?;

    let folder = libraries::cached()?;
    let inherited = env::var_os("LD_AUDIT").unwrap_or_default();
    let others = env::split_paths(&inherited).filter(|it| it != "" && !it.ends_with(AUDITOR));

    // AMD's asks ROCr. The auditor does the same for the program's children.
    let is_rocminfo = Path::new(program).ends_with("rocminfo")
        && state.software_agents().is_ok_and(|agents| !agents.is_empty());
    let mut command =
        if is_rocminfo { Command::new(folder.join("bin/rocminfo")) } else { Command::new(program) };
    command.env("LD_AUDIT", env::join_paths(others.chain([folder.join(AUDITOR)]))?);
    command.env("LD_LIBRARY_PATH", appended("LD_LIBRARY_PATH", RUNTIME_FOLDER.as_ref()));
    // With no `PATH` a program searches the default folders, which a list would replace.
    if env::var_os("PATH").is_some_and(|list| !list.is_empty()) {
        command.env("PATH", appended("PATH", &folder.join("bin")));
    }
    command.envs(choice.agents.iter().map(|list| ("HIPSTATE_AGENTS", list)));
    Ok(command)
}

/// The list of folders in `variable`, with `folder` last unless it is there.
fn appended(variable: &str, folder: &Path) -> OsString {
    let mut list = env::var_os(variable).unwrap_or_default();
    if !env::split_paths(&list).any(|it| it == folder) {
        list.push(if list.is_empty() { "" } else { ":" });
        list.push(folder);
    }
    list
}

/// The loader ignores `LD_AUDIT` for a program that changes its user or its group.
fn check_not_privileged(program: &Path) -> Result<()> {
    let Some(file) = which::which(program).ok().and_then(|path| fs::metadata(path).ok()) else {
        return Ok(());
    };
    // SAFETY: these calls only return a number.
    let (user, group) = unsafe { (libc::getuid(), libc::getgid()) };
    let changes = |bit, owner, own| file.mode() & bit != 0 && owner != own;
    ensure!(
        !changes(libc::S_ISUID, file.uid(), user) && !changes(libc::S_ISGID, file.gid(), group),
        "it is set-user-ID or set-group-ID, so the loader would not give it hipstate's libraries"
    );
    Ok(())
}
