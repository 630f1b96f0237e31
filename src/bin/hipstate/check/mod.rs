//! `hipstate run` with `--sanitize`, `--profile`, `--trace` or `--coverage`: waits for the program,
//! and reports what all its processes wrote to the journal.

mod child;
mod destination;
mod export;
mod findings;
mod journal;
mod lcov;
mod profile;
mod suppressions;
mod trace;

use std::collections::BTreeSet;
use std::env;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Result, ensure};
use hipstate::inspect::{Escaped, demangle};

use self::child::Supervisor;
use self::export::{JSON, SARIF};
use self::findings::Findings;
pub(crate) use self::journal::Journal;
use self::lcov::{LCOV, Lcov};
use self::profile::Profile;
use self::trace::{TRACE, Trace};
use crate::agents::Choice;
use crate::output::{self, FINDING};
use hipstate_check::filter::{Filter, Pattern};
use hipstate_check::record::Settings;

pub(crate) const LINES_HINT: &str = "For source lines, build with -gline-tables-only.";
/// The status of a run that succeeded, but whose report cannot be trusted or written.
const INCOMPLETE: u8 = 2;

#[derive(clap::Args)]
pub(crate) struct Checks {
    /// Find bad addresses, undefined values, races and other mistakes, on the software agent
    #[arg(long)]
    sanitize: bool,
    /// Print the time of kernels, copies and loads, and the software agent's counts
    #[arg(long)]
    profile: bool,
    /// Write a Chrome trace, which Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// Write which lines of device code ran, as an lcov file, on the software agent
    #[arg(long, value_name = "FILE")]
    coverage: Option<PathBuf>,
    /// Sanitize only the kernels with this name, in which * stands for anything; may be repeated
    #[arg(long, value_name = "PATTERN", requires = "sanitize")]
    kernel: Vec<String>,
    /// Leave out the findings that this file lists; may be repeated
    #[arg(long, value_name = "FILE", requires = "sanitize")]
    suppressions: Vec<PathBuf>,
    /// After the report, print lines that would suppress its findings
    #[arg(long, requires = "sanitize")]
    print_suppressions: bool,
    /// Choose the order of waves: 0 is staggered, 1 in order, 2 reversed, and the rest interleaved
    #[arg(long, value_name = "NUMBER", requires = "sanitize")]
    seed: Option<u32>,
    /// Write the findings as JSON too
    #[arg(long, value_name = "FILE", requires = "sanitize")]
    json: Option<PathBuf>,
    /// Write the findings as SARIF too, which code scanning reads
    #[arg(long, value_name = "FILE", requires = "sanitize")]
    sarif: Option<PathBuf>,
    /// Let --sanitize succeed although no HIP call reached hipstate
    #[arg(long, requires = "sanitize")]
    allow_no_hip: bool,
    /// How long a report waits for processes that outlive the program; 0 leaves them out
    #[arg(long, value_name = "SECONDS", default_value_t = 10)]
    background_wait: u64,
}

impl Checks {
    pub(crate) fn any(&self) -> bool {
        self.sanitize || self.profile || self.trace.is_some() || self.coverage.is_some()
    }

    pub(crate) fn run(&self, mut command: Command, choice: &Choice) -> Result<ExitCode> {
        if self.sanitize || self.coverage.is_some() {
            on_software_agent(
                &mut command,
                choice,
                if self.sanitize { "--sanitize" } else { "--coverage" },
            )?;
        }
        self.check_destinations()?;
        let settings = Settings {
            sanitize: self.sanitize,
            count: self.profile,
            time: self.profile || self.trace.is_some(),
            cover: self.coverage.is_some(),
            seed: self.seed,
            advise: false,
        };
        let suppressions = self.suppressions.iter().map(|path| suppressions::read(path));
        let filter = Filter {
            kernels: self.kernel.iter().cloned().map(Pattern).collect(),
            suppressions: suppressions.collect::<Result<Vec<_>>>()?.concat(),
        };

        let supervisor = Supervisor::new();
        let journal = Journal::new(settings, filter, &mut command)?;
        let status = supervisor.run(&mut command)?;
        let patience = Duration::from_secs(if status.success() { self.background_wait } else { 0 });
        let background = supervisor.wait_for_background(patience);

        let mut trace = self.trace.as_deref().map(Trace::create);
        let (mut findings, mut profile, mut lcov): (Findings, Profile, Lcov) = Default::default();
        let read = journal.read(|record| {
            trace.iter_mut().flatten().for_each(|trace| trace.add(&record));
            profile.add(&record);
            lcov.add(record).into_iter().for_each(|record| findings.add(record));
        });
        // What is missing may have withdrawn one.
        if read.is_ok() {
            findings.close();
        }

        let mut report = Vec::new();
        if self.profile {
            profile.write(&mut report)?;
        }
        if self.sanitize {
            findings.write(&mut report, status.code().is_some() && background.is_none())?;
        }
        if self.print_suppressions && findings.any() {
            writeln!(
                report,
                "hipstate: a file of these lines suppresses them:\n{}",
                suppressions::VERSION
            )?;
            let lines = BTreeSet::from_iter(findings.all.iter().map(suppressions::line_for));
            lines.iter().try_for_each(|line| writeln!(report, "{line}"))?;
        }
        let _ = io::stderr().write_all(&report);
        if let Some(names) = &background {
            output::warn(format_args!("note: the report leaves out what still runs: {names}"));
        }
        let checked = match read {
            Ok(()) if self.sanitize && status.success() => {
                self.check_completeness(&findings, background.is_some())
            }
            read => read,
        };
        let traced = trace.map_or(Ok(()), |trace| trace?.finish());
        let (all, is_complete) = (&findings.all, checked.is_ok() && status.code().is_some());
        let json = self.json.iter().map(|path| {
            JSON.write(path, &export::json(all, findings.suppressed.len(), is_complete))
        });
        let sarif =
            self.sarif.iter().map(|path| SARIF.write(path, &export::sarif(all, is_complete)));
        let covered = self.coverage.as_ref().map(|path| {
            let (text, summary) = lcov.finish();
            LCOV.write(path, &text).map(|()| output::warn(summary))
        });
        let outcomes = [checked, traced].into_iter().chain(json).chain(sarif).chain(covered);
        let errors = Vec::from_iter(outcomes.filter_map(Result::err));
        errors.iter().for_each(|error| output::warn(format_args!("{error:#}")));
        Ok(match supervisor.pass_on(status) {
            0 if self.sanitize && findings.any() => FINDING.into(),
            0 if !errors.is_empty() => INCOMPLETE.into(),
            status => status.into(),
        })
    }

    fn check_destinations(&self) -> Result<()> {
        let mut taken = BTreeSet::new();
        for (path, format) in
            [(&self.trace, TRACE), (&self.json, JSON), (&self.sarif, SARIF), (&self.coverage, LCOV)]
        {
            let Some(path) = path else { continue };
            format.check(path)?;
            let is_own = taken.insert(path) || path.starts_with("/dev");
            ensure!(is_own, "{} needs a file of its own", format.flag);
        }
        Ok(())
    }

    /// A run with no finding is a success only if the sanitizer saw it all.
    fn check_completeness(&self, findings: &Findings, has_background: bool) -> Result<()> {
        ensure!(
            !has_background || self.background_wait == 0,
            "the run was not checked to its end; raise --background-wait, or set it to 0 to leave \
             background processes out"
        );
        ensure!(
            !findings.has_used_gpu,
            "a process ran unchecked, since it chose an agent other than the software agent"
        );
        ensure!(
            findings.has_started || self.allow_no_hip,
            "no HIP call reached hipstate, so nothing was checked; --allow-no-hip accepts that"
        );
        ensure!(
            self.kernel.is_empty() || findings.has_run,
            "no kernel that ran fits --kernel, so none was checked"
        );
        Ok(())
    }
}

/// Makes `soft` the default, and refuses a list with any other kind of agent.
pub(crate) fn on_software_agent(command: &mut Command, choice: &Choice, what: &str) -> Result<()> {
    let list =
        choice.agents.clone().or_else(|| env::var("HIPSTATE_AGENTS").ok()).unwrap_or_default();
    let agents = Vec::from_iter(list.split(',').map(str::trim).filter(|it| !it.is_empty()));
    for agent in &agents {
        let is_soft = agent.to_ascii_lowercase().starts_with("soft");
        ensure!(is_soft, "{what} needs the software agent, and not {agent}; use --agents soft");
    }
    if agents.is_empty() {
        command.env("HIPSTATE_AGENTS", "soft");
    }
    Ok(())
}

/// A function as its source spells it, safe to print.
pub(crate) fn name(mangled: &str) -> String {
    Escaped(&demangle(mangled)).to_string()
}
