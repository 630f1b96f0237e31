//! Writes spans in Chrome's Trace Event Format.

use std::collections::BTreeMap;
use std::fmt;
use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use hipstate::inspect::demangle;
use serde_json::Value;

use super::destination::{Format, cannot_write};
use hipstate_check::record::{Counts, Launch, Record, Span, Track, Work};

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
            let name = Value::from(name);
            self.write(format_args!(
                r#""ph":"M","name":"thread_name","pid":{process},"tid":{number},"args":{{"name":{name}}}"#
            ));
        }
        let (category, name, args) = match work {
            Work::Kernel(launch) => ("kernel", demangle(&launch.name), details(launch)),
            Work::Copy { direction, bytes } => {
                ("copy", direction.into(), format!(r#""bytes":{bytes}"#))
            }
            Work::Load { file, bytes } => ("load", file.into(), format!(r#""bytes":{bytes}"#)),
        };
        let name = Value::from(name);
        let (start, duration) = (start as f64 / 1e3, duration as f64 / 1e3);
        self.write(format_args!(
            r#""ph":"X","cat":"{category}","name":{name},"pid":{process},"tid":{number},"ts":{start:?},"dur":{duration:?},"args":{{{args}}}"#
        ));
    }

    /// An event with these members. A trace can have millions, so they are not built as values.
    fn write(&mut self, members: fmt::Arguments<'_>) {
        let comma = if std::mem::take(&mut self.is_empty) { "" } else { "," };
        if self.outcome.is_ok() {
            self.outcome = self.out.write_all(format!("{comma}\n{{{members}}}").as_bytes());
        }
    }

    pub(super) fn finish(mut self) -> Result<()> {
        let ended = self.outcome.and_then(|()| self.out.write_all(b"\n]}\n"));
        ended.and_then(|()| self.out.flush()).with_context(|| cannot_write(self.path))
    }
}

fn details(Launch { agent, grid, workgroup, counts, .. }: &Launch) -> String {
    let agent = Value::from(agent.as_str());
    let mut details = format!(r#""agent":{agent},"grid":{grid:?},"workgroup":{workgroup:?}"#);
    if let Some(counts) = counts {
        let Counts { instructions, vector_instructions, .. } = counts;
        let share = Value::from(counts.active_lanes as f64 / counts.lanes as f64);
        details += &format!(
            r#","instructions":{instructions},"vector_instructions":{vector_instructions},"lane_utilisation":{share}"#
        );
        let spaces = [
            ("global", counts.global_bytes),
            ("lds", counts.lds_bytes),
            ("private", counts.private_bytes),
        ];
        for (space, [read, written]) in spaces {
            details +=
                &format!(r#","{space}_bytes_read":{read},"{space}_bytes_written":{written}"#);
        }
    }
    details
}
