//! Writes spans in Chrome's Trace Event Format.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use hipstate::inspect::demangle;
use serde_json::{Value, json};

use super::destination::{Format, cannot_write};
use hipstate_check::record::{Launch, Record, Span, Track, Work};

pub(super) const TRACE: Format = Format {
    flag: "--trace",
    name: "a trace",
    opening: r#"{"displayTimeUnit":"ns","traceEvents":["#,
};

pub(super) struct Trace<'a> {
    path: &'a Path,
    out: BufWriter<File>,
    /// The first failure to write.
    outcome: io::Result<()>,
    /// The number of each track, by its process.
    tracks: BTreeMap<(u32, Track), usize>,
    is_empty: bool,
}

impl<'a> Trace<'a> {
    pub(super) fn create(path: &'a Path) -> Result<Self> {
        let mut out = TRACE.create(path)?;
        let outcome = out.write_all(TRACE.opening.as_bytes());
        Ok(Self { path, out, outcome, tracks: BTreeMap::new(), is_empty: true })
    }

    pub(super) fn add(&mut self, record: &Record) {
        let &Record::Span(Span { ref work, process, track, start, duration }) = record else {
            return;
        };
        let next = self.tracks.len() + 1;
        let number = *self.tracks.entry((process, track)).or_insert(next);
        if number == next {
            let name = match (track, work) {
                (Track::Queue(queue), Work::Kernel(launch)) => {
                    format!("queue {queue} on {}", launch.agent)
                }
                (Track::Queue(id) | Track::Thread(id), _) => format!("thread {id}"),
            };
            self.write(json!({"ph": "M", "name": "thread_name", "pid": process, "tid": number, "args": {"name": name}}));
        }
        let (category, name, args) = match work {
            Work::Kernel(launch) => ("kernel", demangle(&launch.name), details(launch)),
            Work::Copy { direction, bytes } => ("copy", direction.into(), json!({"bytes": bytes})),
            Work::Load { file, bytes } => ("load", file.into(), json!({"bytes": bytes})),
        };
        let [ts, dur] = [start, duration].map(|nanoseconds| nanoseconds as f64 / 1e3);
        self.write(json!({
            "ph": "X", "cat": category, "name": name, "pid": process, "tid": number, "ts": ts, "dur": dur, "args": args,
        }));
    }

    fn write(&mut self, event: Value) {
        let comma = if std::mem::take(&mut self.is_empty) { "" } else { "," };
        if self.outcome.is_ok() {
            self.outcome = write!(self.out, "{comma}\n{event}");
        }
    }

    pub(super) fn finish(mut self) -> Result<()> {
        let ended = self.outcome.and_then(|()| self.out.write_all(b"\n]}\n"));
        ended.and_then(|()| self.out.flush()).with_context(|| cannot_write(self.path))
    }
}

fn details(Launch { agent, grid, workgroup, counts, .. }: &Launch) -> Value {
    let mut details = json!({"agent": agent, "grid": grid, "workgroup": workgroup});
    if let Some(counts) = counts {
        details["instructions"] = counts.instructions.into();
        details["vector_instructions"] = counts.vector_instructions.into();
        details["lane_utilisation"] = (counts.active_lanes as f64 / counts.lanes as f64).into();
        let spaces = [
            ("global", counts.global_bytes),
            ("lds", counts.lds_bytes),
            ("private", counts.private_bytes),
        ];
        for (space, [read, written]) in spaces {
            details[format!("{space}_bytes_read")] = read.into();
            details[format!("{space}_bytes_written")] = written.into();
        }
    }
    details
}
