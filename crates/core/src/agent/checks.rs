//! The sanitizer, the profile and fence advice, as the observer that the environment asks for.

use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use amdgcn::Isa;
use executor::{Dispatch, Event, Interest, Region, Schedule};
use hipstate_check::record::{self, Track};
use hipstate_check::{Checks, FREE, Geometry, Launch, Loaded, Origin, Running, Watcher};

use super::soft::Pages;
use super::soft::observer::{CodeObserver, LaunchObserver, SoftObserver, Watch, WaveObserver};
use super::{Awaited, Coherence, HostRange, KernelRun, Observer, Place, Refusal, Touched, Work};
use crate::error::{Result, contain, error, say};
use crate::process;
use hipstate_format::{KernelMetadata, Target};

/// All program states of a process report to the same command, and number their allocations as one.
static CHECKS: LazyLock<Option<Arc<Checks>>> =
    LazyLock::new(|| Checks::from_environment(|it| say(it)).inspect(|_| watch_status()));

thread_local! {
    /// The launch that this thread is about to run. See `sync` for why it has no destructor.
    static LAUNCH: ManuallyDrop<Cell<Option<Running>>> = const { ManuallyDrop::new(Cell::new(None)) };
}

/// Has a Rust program with a finding fail. The shared library does that for all others.
fn watch_status() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }

    extern "C" fn at_exit(status: c_int, _: *mut c_void) {
        let checks =
            LazyLock::get(&CHECKS).and_then(Option::as_ref).filter(|_| !process::is_forked());
        if status as u8 == 0 && checks.is_some_and(|it| it.has_findings()) {
            // SAFETY: glibc goes on with the handlers that are left, and takes the later status.
            unsafe { libc::exit(1) };
        }
    }

    if hipstate_check::is_in_executable() {
        // SAFETY: the executable is never unloaded.
        unsafe { on_exit(at_exit, std::ptr::null_mut()) };
    }
}

/// Unlike a handler for `atexit`, this runs after the host's destructors, which may launch.
#[used]
#[unsafe(link_section = ".fini_array")]
static AT_EXIT: extern "C" fn() = {
    extern "C" fn at_exit() {
        if let Some(Some(checks)) = LazyLock::get(&CHECKS).filter(|_| !process::is_forked()) {
            let _: Result<()> = contain(|| {
                checks.conclude();
                checks.report_hot_lines();
                Ok(())
            });
        }
    }
    at_exit
};

pub(super) fn from_environment() -> Option<Arc<dyn Observer>> {
    Some(Arc::new(Checking(CHECKS.clone()?, false.into())))
}

/// With whether its agents are sanitized, which they are only if all are software.
struct Checking(Arc<Checks>, AtomicBool);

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
        self.1.store(is_all_software && self.0.settings().sanitize, Relaxed);
        self.0.start(is_all_software).map_err(|cause| error!(Runtime, "{cause}"))
    }

    fn wants_times(&self) -> bool {
        self.0.settings().time
    }

    fn wants_order(&self) -> bool {
        self.1.load(Relaxed)
    }

    fn submitted(&self, stream: u64, work: Work<'_>) {
        match work {
            _ if !self.wants_order() => {}
            Work::Record(record) => self.0.recorded(stream, record),
            Work::Wait(record) => self.0.stream_waits(stream, record),
            _ => self.0.submitted(stream),
        }
    }

    fn running(&self, stream: u64, work: Work<'_>, was_queued: bool, ranges: &[Touched]) {
        if matches!(work, Work::Record(_) | Work::Wait(_)) {
            return;
        }
        let Some(running) = self.0.begin(stream, was_queued) else { return };
        let what = match work {
            Work::Launch(_) => return LAUNCH.with(|it| it.set(Some(running))),
            Work::HostCall => return self.0.host_may_know(&running),
            Work::WaitValue(address) => {
                return self.0.waits_for_value(running, Some(address).filter(|&it| it != 0));
            }
            Work::WriteValue(address) => return self.0.writes_value(running, address),
            Work::Fill { .. } => "fill",
            Work::Free => FREE,
            _ => "copy",
        };
        let side = |&Touched { span, extent, writes }: &Touched| {
            (extent.rows([span]).map(|[row]| (row, extent.width as u64)).collect(), writes)
        };
        self.0.transfer(running, what, ranges.iter().map(side));
    }

    fn waited(&self, awaited: Awaited) {
        match awaited {
            Awaited::Stream(stream) => self.0.host_waited_for_stream(stream),
            Awaited::Record(record) => self.0.host_waited_for_record(record),
        }
    }

    fn refused(&self, refusal: Refusal<'_>) {
        match refusal {
            _ if !self.wants_order() => {}
            Refusal::Free(address) => self.0.refused_free(address),
            Refusal::Range { address, bytes, writes } => {
                self.0.refused_range(address, bytes as u64, writes)
            }
            Refusal::Launch(cause) => self.0.refused_launch(cause.to_string()),
        }
    }

    fn fetched_error(&self) {
        self.0.fetched_error();
    }

    fn coherence_set(&self, address: u64, coherence: Coherence) {
        self.0.set_fine_grained(address, coherence != Coherence::Coarse);
    }

    fn has_findings(&self) -> bool {
        self.0.has_findings()
    }

    fn take_findings(&self) -> String {
        self.0.take_findings()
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
    fn added(&self, target: &Target) {
        self.0.add_target(target.to_string());
    }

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
        Some(Box::new(CheckedCode {
            counts: self.0.settings().counts_instructions(),
            loaded,
            _variables,
        }))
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

    fn probes(&self) -> Box<dyn Fn(u32, u32) -> Interest + Send + Sync> {
        self.loaded.probes()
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
        let running = LAUNCH.with(|it| it.take());
        Some(Box::new(self.loaded.launch(
            &kernel.name,
            dispatch.kernel_object,
            geometry,
            running,
        )?))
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
        Watcher::is_endless(self)
    }

    fn finish(self: Box<Self>) {
        Watcher::finish(*self);
    }
}
