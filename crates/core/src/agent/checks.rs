//! The sanitizer, the profile and fence advice, as the observer that the environment asks for.

use std::ops::Range;
use std::sync::{Arc, LazyLock};

use amdgcn::Isa;
use executor::{Dispatch, Event, Region, Schedule};
use hipstate_check::record::{self, Track};
use hipstate_check::{Checks, Geometry, Launch, Loaded, Origin, Watcher};

use super::soft::Pages;
use super::soft::observer::{CodeObserver, LaunchObserver, SoftObserver, Watch, WaveObserver};
use super::{HostRange, KernelRun, Observer, Place, Work};
use crate::error::{Result, contain, error, say};
use crate::process;
use hipstate_format::KernelMetadata;

/// All program states of a process report to the same command, and number their allocations as one.
static CHECKS: LazyLock<Option<Arc<Checks>>> =
    LazyLock::new(|| Checks::from_environment(|it| say(it)));

/// Unlike a handler for `atexit`, this runs after the host's destructors, which may launch.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn at_exit() {
        if let Some(Some(checks)) = LazyLock::get(&CHECKS).filter(|_| !process::is_forked()) {
            let _: Result<()> = contain(|| {
                checks.report_hot_lines();
                Ok(())
            });
        }
    }
    at_exit
};

pub(super) fn from_environment() -> Option<Arc<dyn Observer>> {
    Some(Arc::new(Checking(CHECKS.clone()?)))
}

struct Checking(Arc<Checks>);

fn kernel(
    KernelRun { name, agent, grid, workgroup }: KernelRun,
    launch: Option<&Launch>,
) -> record::Work {
    record::Work::Kernel(record::Launch {
        name,
        agent,
        grid,
        workgroup,
        counts: launch.and_then(Launch::counts),
    })
}

impl Observer for Checking {
    fn started(&self, is_all_software: bool) -> Result<()> {
        self.0.start(is_all_software).map_err(|cause| error!(Runtime, "{cause}"))
    }

    fn wants_times(&self) -> bool {
        self.0.settings().time
    }

    fn performed(&self, work: Work<'_>, interval: [u64; 2]) {
        let side = |place| if place == Place::Device { "device" } else { "host" };
        let copy = |direction, bytes: usize| record::Work::Copy { direction, bytes: bytes as u64 };
        let work = match work {
            Work::Copy { to, from, bytes } => {
                copy(format!("{} to {}", side(from), side(to)), bytes)
            }
            Work::Fill { bytes, .. } => copy("fill".into(), bytes),
            Work::Load { file, bytes } => {
                record::Work::Load { file: file.to_string_lossy().into(), bytes: bytes as u64 }
            }
            _ => return,
        };
        // SAFETY: the call only returns a number.
        self.0.record_spans(Track::Thread(unsafe { libc::gettid() } as u32), [(work, interval)]);
    }

    fn ran(&self, queue: u32, kernels: Vec<(KernelRun, [u64; 2])>) {
        let spans = kernels.into_iter().map(|(run, interval)| (kernel(run, None), interval));
        self.0.record_spans(Track::Queue(queue), spans);
    }

    fn inside(&self) -> Option<&dyn SoftObserver> {
        Some(self)
    }
}

impl Checking {
    fn track(&self, address: u64, size: usize, origin: Origin) -> Option<Watch> {
        self.0.settings().sanitize.then(|| Box::new(self.0.track(address, size, origin)) as _)
    }
}

impl SoftObserver for Checking {
    fn margin(&self) -> usize {
        if self.0.settings().sanitize { hipstate_check::MARGIN } else { 0 }
    }

    fn allocated(
        &self,
        address: u64,
        size: usize,
        place: Place,
        pages: Arc<Pages>,
    ) -> Option<Watch> {
        self.track(
            address,
            size,
            if place == Place::Device { Origin::Device(pages) } else { Origin::Host(pages) },
        )
    }

    fn pinned(&self, range: HostRange) -> Option<Watch> {
        range.writable.then(|| self.track(range.address as u64, range.size, Origin::Pinned))?
    }

    fn written(&self, to: u64, from: Option<u64>, size: usize) {
        match from {
            _ if !self.0.settings().sanitize => {}
            Some(from) => self.0.copied(to, from, size),
            None => self.0.filled(to, size),
        }
    }

    fn loaded(
        &self,
        file: &[u8],
        isa: Isa,
        base: u64,
        writable: &[Range<u64>],
    ) -> Option<Box<dyn CodeObserver>> {
        let loaded = self.0.load(file, isa, base)?;
        let track = |it: &Range<u64>| {
            self.track(it.start, (it.end - it.start) as usize, loaded.variables())
        };
        let _variables = writable.iter().filter_map(track).collect();
        Some(Box::new(CheckedCode { counts: self.0.settings().count, loaded, _variables }))
    }
}

struct CheckedCode {
    counts: bool,
    loaded: Loaded,
    _variables: Vec<Watch>,
}

impl CodeObserver for CheckedCode {
    fn counts_instructions(&self) -> bool {
        self.counts
    }

    fn probes(&self) -> Box<dyn Fn(u32, u32) -> bool + Send + Sync> {
        Box::new(|_, _| false)
    }

    fn launched(
        &self,
        kernel: &KernelMetadata<'_>,
        dispatch: &Dispatch,
    ) -> Option<Box<dyn LaunchObserver>> {
        let geometry = Geometry {
            grid: dispatch.grid,
            workgroup: dispatch.workgroup.map(u32::from),
            wave_size: kernel.wavefront_size,
            lds_size: dispatch.group_segment_size,
            private_size: dispatch.private_segment_size,
            dynamic_stack: kernel.uses_dynamic_stack,
        };
        Some(Box::new(self.loaded.launch(&kernel.name, dispatch.kernel_object, geometry)?))
    }
}

impl LaunchObserver for Launch {
    fn schedule(&self) -> Schedule {
        self.schedule()
    }

    fn is_serial(&self) -> bool {
        self.is_serial()
    }

    fn watch(&self) -> Box<dyn WaveObserver + '_> {
        Box::new(self.watch())
    }

    fn ran(&self, queue: u32, run: KernelRun, interval: [u64; 2]) {
        self.checks().record_spans(Track::Queue(queue), [(kernel(run, Some(self)), interval)]);
    }
}

impl WaveObserver for Watcher<'_> {
    #[inline]
    fn observe(&mut self, event: &Event<'_>, regions: &dyn Fn(u64) -> Option<Region>) -> bool {
        Watcher::observe(self, event, regions)
    }

    fn is_endless(&self) -> bool {
        false
    }

    fn finish(self: Box<Self>) {
        Watcher::finish(*self);
    }
}
