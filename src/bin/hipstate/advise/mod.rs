//! `hipstate advise`: runs a program on several inputs, each under several schedules, and finds the
//! fences that no run needed.

mod conf;
mod verdict;
mod yaml;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, bail, ensure};
use hipstate::inspect::Escaped;
use hipstate_inspect::json;
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use serde_json::{Value, json};

use self::conf::{Conf, Feed};
use self::verdict::{Kind, Runs, Verdict, verdicts};
use crate::agents::Choice;
use crate::check::{self, Journal, LINES_HINT};
use crate::output::{self, Out, counted, shown};
use hipstate_check::filter::Filter;
use hipstate_check::record::{IN_ORDER_SEED, Record, Settings};

/// How much of a failed run's output is shown.
const TAIL_BYTES: u64 = 2000;
/// A run seems stuck after this long, and that many times as long as the same input took in order.
const PATIENCE: (Duration, u32) = (Duration::from_secs(10), 50);

/// Find the device-scope fences that a narrower one would replace
#[derive(clap::Args)]
#[command(after_help = "Examples:
  hipstate advise
  hipstate advise bench/conf.yaml --json

An example of CONF. Paths start at its folder:
  cmd: ./reduce           # the program
  args: --verify          # for every run: a list, or shell words
  input_file: inputs.txt  # one input a line
  tests: 3                # how many of them to use
  kernels: [reduce]       # plain or mangled names
  prolog: false           # true: run `bash ./prolog.sh LINE` before each run
  redirect: false         # true: LINE names a file for standard input, and is not arguments")]
pub(crate) struct Args {
    /// What to run
    #[arg(default_value = "conf.yaml")]
    conf: PathBuf,
    #[command(flatten)]
    choice: Choice,
    /// Run each input under this many schedules: in order, reversed, and then interleaved
    #[arg(long, value_name = "N", default_value_t = 12, value_parser = clap::value_parser!(u32).range(1..))]
    schedules: u32,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

pub(crate) fn run(args: Args) -> Result<ExitCode> {
    let conf = Conf::read(&args.conf).with_context(|| shown(&args.conf))?;
    let runs = run_all(&conf, &args)?;
    let kernels = Vec::from_iter(conf.kernels.iter().map(|it| (it, verdicts(&runs, it))));
    let missing = Vec::from_iter(
        kernels.iter().filter(|it| it.1.is_none()).map(|it| Escaped(it.0).to_string()),
    );
    if !missing.is_empty() {
        let ran =
            BTreeSet::from_iter(runs.iter().flat_map(BTreeMap::keys).map(|it| check::name(it)));
        let ran = if ran.is_empty() { "none".into() } else { Vec::from_iter(ran).join("; ") };
        bail!("the kernel {} never ran, on any input. Kernels that did: {ran}", missing.join(", "));
    }
    let kernels = Vec::from_iter(kernels.into_iter().filter_map(|(name, it)| Some((name, it?))));

    output::print(|out| {
        if args.json {
            let kernel = |(name, fences): &(&String, Vec<Verdict<'_>>)| json!({"name": name, "fences": Vec::from_iter(fences.iter().enumerate().map(to_json))});
            let body = json!({"inputs": conf.inputs, "schedules": args.schedules, "kernels": Vec::from_iter(kernels.iter().map(kernel))});
            return output::json(out, &[("file", output::path(&args.conf))], &json::of(&body)?);
        }
        kernels
            .iter()
            .try_for_each(|(name, fences)| print(out, name, fences, &conf.inputs, args.schedules))
    })?;
    Ok(ExitCode::SUCCESS)
}

fn run_all(conf: &Conf, Args { choice, schedules, .. }: &Args) -> Result<Runs> {
    let style = ProgressStyle::with_template("{wide_bar} run {pos} of {len} done")?;
    let bar = ProgressBar::new(conf.inputs.len() as u64 * u64::from(*schedules))
        .with_style(style)
        .with_finish(ProgressFinish::AndClear);
    let run = |(index, line): (usize, &String)| {
        let mut kernels = BTreeMap::<_, Vec<_>>::new();
        let (start, mut limit) = (Instant::now(), Duration::MAX);
        for schedule in 0..*schedules {
            let warn = || {
                let (input, number) = (input(index, line), schedule + 1);
                let text = format!(
                    "hipstate: {input} takes far longer under schedule {number} than in order. \
                     Its waves may be deadlocked, as they could be on a GPU; Ctrl-C stops it."
                );
                bar.suspend(|| _ = writeln!(io::stderr(), "{text}"));
            };
            let ran = warning_after(limit, warn, || run_one(conf, choice, line, schedule));
            limit = limit.min(PATIENCE.0 + PATIENCE.1 * start.elapsed());
            let ran = ran.and_then(|journal| {
                journal.read(|record| {
                    if let Record::Fences { kernel, fences } = record {
                        kernels.entry(kernel).or_default().extend(fences);
                    }
                })
            });
            ran.with_context(|| match schedule {
                0 => input(index, line),
                _ => format!(
                    "{} ran with workgroups in order, but not under schedule {}",
                    input(index, line),
                    schedule + 1
                ),
            })?;
            bar.inc(1);
        }
        Ok(kernels)
    };
    conf.inputs.iter().enumerate().map(run).collect()
}

fn warning_after<T>(limit: Duration, warn: impl FnOnce() + Send, work: impl FnOnce() -> T) -> T {
    thread::scope(|scope| {
        let (_working, done) = mpsc::channel::<()>();
        scope
            .spawn(move || (done.recv_timeout(limit) == Err(RecvTimeoutError::Timeout)).then(warn));
        work()
    })
}

fn run_one(conf: &Conf, choice: &Choice, line: &str, schedule: u32) -> Result<Journal> {
    let mut command = crate::run::command(&conf.program, choice)?;
    check::on_software_agent(&mut command, choice, "advise")?;
    command.args(&conf.arguments).stdin(Stdio::null());
    match conf.feed {
        Feed::Prolog => {
            let mut prolog = Command::new("bash");
            prolog.arg("./prolog.sh").args(line.split_whitespace()).stdin(Stdio::null());
            succeed(&mut prolog, conf).context("prolog.sh failed")?;
        }
        Feed::Redirect => {
            let path = conf.folder.join(line);
            command.stdin(File::open(&path).with_context(|| shown(&path))?);
        }
        Feed::Arguments => _ = command.args(line.split_whitespace()),
    }
    let settings =
        Settings { advise: true, seed: Some(IN_ORDER_SEED + schedule), ..Settings::default() };
    let journal = Journal::new(settings, Filter::default(), &mut command)?;
    succeed(&mut command, conf).map(|()| journal)
}

/// The program's output is shown only if it fails.
fn succeed(command: &mut Command, conf: &Conf) -> Result<()> {
    let mut printed = tempfile::tempfile().context("cannot make a temporary file")?;
    command.current_dir(&conf.folder).stdout(printed.try_clone()?).stderr(printed.try_clone()?);
    let program = shown(Path::new(command.get_program()));
    let status = command.status().with_context(|| format!("cannot run {program}"))?;
    let mut tail = Vec::new();
    printed.seek(SeekFrom::Start(printed.metadata()?.len().saturating_sub(TAIL_BYTES)))?;
    printed.read_to_end(&mut tail)?;
    let tail = String::from_iter(
        String::from_utf8_lossy(&tail).lines().map(|line| format!("\n  {}", Escaped(line))),
    );
    ensure!(status.success(), "{program} failed with {status}{tail}");
    Ok(())
}

fn input(index: usize, line: &str) -> String {
    format!("input {} ({})", index + 1, Escaped(line))
}

fn print(
    out: &mut Out,
    kernel: &str,
    fences: &[Verdict<'_>],
    inputs: &[String],
    schedules: u32,
) -> io::Result<()> {
    writeln!(out, "Suggestions after iterating over inputs for {} kernel", Escaped(kernel))?;
    for (epoch, Verdict { place, kind, .. }) in fences.iter().enumerate() {
        if let Some(kind) = kind.excess() {
            writeln!(
                out,
                "Fence@: {:#x} | Epoch: {epoch} | Info: {place} | Type: {kind}",
                place.address
            )?;
        }
    }
    let tried = format!(
        "{} tried, under {}",
        counted(inputs.len(), "input"),
        counted(schedules as usize, "schedule")
    );
    if fences.iter().any(|it| it.kind.excess().is_some()) {
        writeln!(
            out,
            "  Write __threadfence_block() there in place of __threadfence(), or give the atomic workgroup scope."
        )?;
        writeln!(out, "  This advice holds only for the {tried}.")?;
    } else if fences.is_empty() {
        writeln!(out, "  None: the kernel has no device-scope fence.")?;
    } else {
        writeln!(
            out,
            "  None: no fence was excessive on every input that reached it, of the {tried}."
        )?;
    }
    for (epoch, Verdict { place, kind, needed_by, .. }) in fences.iter().enumerate() {
        let list = || Vec::from_iter(needed_by.iter().map(|&it| input(it, &inputs[it]))).join(", ");
        let note = match kind {
            Kind::Needed if needed_by.len() > 3 && needed_by.len() == inputs.len() => {
                "is needed: every input ruled it out".into()
            }
            Kind::Needed => format!("is needed: ruled out by {}", list()),
            Kind::NotReached => "was reached by no input".into(),
            _ => continue,
        };
        writeln!(out, "  Note: fence {epoch} at {place} {note}.")?;
    }
    if fences.iter().any(|it| it.place.source.is_none()) {
        writeln!(out, "  {LINES_HINT}")?;
    }
    Ok(())
}

fn to_json((epoch, fence): (usize, &Verdict<'_>)) -> Value {
    let Verdict { place, kind, reached_by, needed_by, .. } = fence;
    let source = place.source.as_ref();
    json!({
        "epoch": epoch,
        "address": place.address,
        "file": source.map(|it| &it.file),
        "line": source.map(|it| it.line),
        "excessive": kind.excess().is_some(),
        "kind": kind,
        "reached_by": reached_by,
        "needed_by": needed_by,
    })
}
