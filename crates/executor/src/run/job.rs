//! A dispatch in progress: what its threads share.

use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};

use super::code::Code;
use super::launch::Launch;
use super::schedule::{Claims, Room, Workspace};
use super::turns::{Schedule, Turn, Turns};
use crate::lower::Observed;
use crate::op::context::{Context, FUEL, GridBarrier, Stop};
use crate::state::memory::Memory;
use crate::x86::mxcsr::DefaultFloatEnvironment;
use crate::{Dispatch, Fault, Machine};

/// About what a card holds, so that programs which count on that finish on one thread.
const RESIDENT_WAVES: usize = 2048;

/// A dispatch in progress.
pub struct Job {
    code: Arc<Code>,
    launch: Launch,
    id: u64,
    cooperative: bool,
    schedule: Schedule,
    wave_limit: usize,
    unclaimed: AtomicU64,
    threads: AtomicU32,
    grid_barrier: Mutex<GridBarrier>,
    fault: OnceLock<Fault>,
}

impl Job {
    /// Reads the kernel's descriptor and checks the dispatch.
    pub fn new(
        code: Arc<Code>,
        dispatch: &Dispatch,
        machine: &mut dyn Machine,
    ) -> Result<Self, Fault> {
        let launch = Launch::new(&code, dispatch, &mut Memory::new(machine))
            .map_err(|kind| Fault::new(kind, dispatch.kernel_object))?;
        Ok(Self {
            code,
            launch,
            id: dispatch.dispatch_id,
            cooperative: dispatch.cooperative,
            schedule: Schedule::default(),
            wave_limit: RESIDENT_WAVES,
            unclaimed: AtomicU64::new(0),
            threads: AtomicU32::new(0),
            grid_barrier: Mutex::default(),
            fault: OnceLock::new(),
        })
    }

    /// Has the waves take turns by `schedule`, and not in order.
    pub fn scheduled(self, schedule: Schedule) -> Self {
        Self { schedule, ..self }
    }

    /// Has a thread hold at most this many waves, and not 2,048. It still holds one workgroup, and
    /// all of a cooperative launch.
    pub fn limited_to(self, waves: usize) -> Self {
        Self { wave_limit: waves, ..self }
    }

    /// The most waves that one call of [`Job::run`] has started and not finished.
    pub fn resident_waves(&self) -> usize {
        let each = self.group_waves();
        let all = each.saturating_mul(self.workgroups() as usize);
        if self.cooperative { all } else { all.min(self.wave_limit.max(each)) }
    }

    fn group_waves(&self) -> usize {
        let work_items: u32 = self.launch.shape([0; 3]).iter().product();
        work_items.div_ceil(self.launch.wave_size()) as usize
    }

    /// The number of workgroups in the grid.
    pub fn workgroups(&self) -> u64 {
        self.launch.groups.map(u64::from).iter().product()
    }

    /// Claims workgroups in order and runs them. Returns when none is left to claim and this
    /// caller's are finished, or when the job has faulted.
    ///
    /// Any number of threads may call this at once, or join late; one alone can finish any job.
    /// The job is complete when every call has returned.
    pub fn run(&self, workspace: &mut Workspace, machine: &mut dyn Machine) {
        let _environment = DefaultFloatEnvironment::enter();
        let mut context = Context {
            memory: Memory::new(machine),
            image: &*self.code,
            is_observed: self.code.observed != Observed::Nothing,
            samples: 0,
            grid_barrier: &self.grid_barrier,
            barrier: Default::default(),
            fuel: FUEL,
            polled: false,
            quantum: Turn::FORWARDS.quantum,
            switch_points: 0,
            stop: Stop::End,
            operands: Default::default(),
            results: Default::default(),
            spare: MaybeUninit::uninit(),
        };

        self.threads.fetch_add(1, Relaxed);
        let outcome = workspace.run(&self.launch, self, &mut context);
        self.threads.fetch_sub(1, Relaxed);
        if let Err(fault) = outcome {
            let _ = self.fault.set(fault);
        }
    }

    /// The first fault.
    pub fn fault(&self) -> Option<Fault> {
        self.fault.get().cloned()
    }
}

impl Claims for Job {
    fn claim(&self) -> Range<u64> {
        let total = self.workgroups();
        // Batches spare the shared counter, and shrink so that the threads finish together.
        let left = total.saturating_sub(self.unclaimed.load(Relaxed));
        let batch = (left / 128).clamp(1, 32);
        let first = if left == 0 { total } else { self.unclaimed.fetch_add(batch, Relaxed) };
        first..total.min(first + batch)
    }

    fn room(&self) -> Room {
        Room { waves: self.resident_waves(), group_waves: self.group_waves().max(1) }
    }

    fn turns(&self) -> Turns {
        Turns::new(self.schedule, self.id)
    }

    fn cooperative(&self) -> bool {
        self.cooperative
    }

    fn shared(&self) -> bool {
        self.threads.load(Relaxed) > 1
    }

    fn faulted(&self) -> bool {
        self.fault.get().is_some()
    }
}
