//! The checks of one process, and what they share.

use std::collections::BTreeSet;
use std::process;
use std::sync::{Arc, Once};

use amdgcn::Isa;

use crate::allocation::Table;
use crate::host::{RefusedLaunches, Symbols};
use crate::journal::Journals;
use crate::profile::{ExecutionsByProgram, Loaded};
use crate::program::Program;
use crate::record::{Record, Settings, Span, Track, Work};
use crate::reporter::Reporter;
use crate::streams::Order;
use hipstate_lock::Lock;

pub struct Checks {
    pub(crate) journals: Journals,
    pub(crate) allocations: Lock<Table>,
    pub(crate) executions: Lock<ExecutionsByProgram>,
    pub(crate) first_sanitized: Once,
    pub(crate) reporter: Reporter,
    pub(crate) order: Lock<Order>,
    pub(crate) symbols: Lock<Symbols>,
    pub(crate) refused_launches: Lock<RefusedLaunches>,
    /// The threads whose kernels go round and round with nothing changing.
    pub(crate) stalled: Lock<BTreeSet<i32>>,
    pub(crate) targets: Lock<Vec<String>>,
}

impl Checks {
    /// Those that the commands around this process ask for, if there are any. `say` writes a line to
    /// standard error.
    pub fn from_environment(say: fn(&str)) -> Option<Arc<Self>> {
        let journals = Journals::from_environment(say)?;
        Some(Arc::new(Self {
            journals,
            allocations: Lock::default(),
            executions: Lock::default(),
            first_sanitized: Once::new(),
            reporter: Reporter::default(),
            order: Lock::default(),
            symbols: Lock::default(),
            refused_launches: Lock::default(),
            stalled: Lock::default(),
            targets: Lock::default(),
        }))
    }

    #[inline]
    pub fn settings(&self) -> Settings {
        self.journals.settings
    }

    /// Notes that the process is starting its agents. It must not, if it has lost its journal.
    pub fn start(&self, is_all_software: bool) -> Result<(), String> {
        self.journals.check()?;
        self.journals.write([Record::Started { is_all_software }]);
        Ok(())
    }

    /// Takes each piece of work with its start and its end, in nanoseconds on `CLOCK_MONOTONIC`.
    pub fn record_spans(&self, track: Track, spans: impl IntoIterator<Item = (Work, [u64; 2])>) {
        let process = process::id();
        self.journals.write(spans.into_iter().map(|(work, [start, end])| {
            Record::Span(Span { work, process, track, start, duration: end.saturating_sub(start) })
        }));
    }

    /// A code object that lies at `base`, unless no check looks at instructions.
    pub fn load(self: &Arc<Self>, file: &[u8], isa: Isa, base: u64) -> Option<Loaded> {
        let Settings { sanitize, advise, count, cover, .. } = self.settings();
        (sanitize || advise || count || cover)
            .then(|| Loaded::new(self, Program::new(file, isa, base)))
    }
}
