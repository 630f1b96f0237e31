//! How much of a kernel to run, checked against the kernel's and the agent's limits.

use crate::agent::{Agent, NEEDS_HOST_ATOMICS, Room, Shape};
use crate::error::{Error, error};
use crate::state::Kernel;
use hipstate_format::{Argument, ArgumentKind};

/// The size of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Grid {
    #[doc(hidden)]
    pub work_items: [u64; 3],
    #[doc(hidden)]
    pub workgroup: [u32; 3],
    #[doc(hidden)]
    pub shared_memory: usize,
    #[doc(hidden)]
    pub cooperative: bool,
    /// Whether the kernel's `__launch_bounds__` hold. HCC recorded 256 for all, and meant nothing.
    #[doc(hidden)]
    pub is_bounded: bool,
    /// Whether the work-items were given as such. Otherwise a launch is spared three divisions.
    #[doc(hidden)]
    pub may_be_partial: bool,
}

/// The limit that a grid is past. HIP has a code for each.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Limit {
    Empty,
    Grid,
    Workgroup,
    LaunchBounds,
    SharedMemory,
    PartialWorkgroup,
    NoHostcall,
    NoCooperation,
    Residency,
}

#[cold]
fn calls_the_host(kernel: &Kernel) -> bool {
    let is_buffer = |it: &Argument| it.kind() == ArgumentKind::HiddenHostcallBuffer;
    kernel.layout().hidden().iter().any(is_buffer)
}

/// The kernel's limits, unless `Grid::check` refuses its every launch.
pub(super) fn room(kernel: &Kernel) -> Option<Room> {
    let (properties, metadata) =
        (kernel.executable().agent().properties(), &kernel.loaded().metadata);
    if properties.card.lacks_host_atomics && calls_the_host(kernel) {
        return None;
    }
    let work_items = properties.max_workgroup_size.min(metadata.max_flat_workgroup_size);
    let shared_memory = properties.shared_memory_size.checked_sub(metadata.group_segment_size)?;
    Some(Room { work_items: work_items.try_into().ok()?, dynamic_shared_memory: shared_memory })
}

/// What `<<<...>>>` says of a launch's size.
#[derive(Clone, Copy)]
pub struct Chevrons {
    pub workgroups: [u32; 3],
    pub workgroup_size: [u32; 3],
    pub shared_memory: usize,
}

impl Chevrons {
    #[inline]
    pub fn grid(self) -> Grid {
        Grid::new(self.workgroups, self.workgroup_size).shared_memory(self.shared_memory)
    }

    /// What `Grid::check` would give, if it plainly fits. None says nothing.
    #[inline(always)]
    pub(super) fn shape(self, room: Room, agent: &Agent) -> Option<Shape> {
        let Grid { work_items: [x, y, z], workgroup: [width, height, depth], .. } = self.grid();
        // One less than 0 is past every limit.
        let fits = x.wrapping_sub(1) | y.wrapping_sub(1) | z.wrapping_sub(1) < u32::MAX.into()
            && width | height | depth <= u16::MAX.into()
            && u64::from(width) * u64::from(height) * u64::from(depth) <= room.work_items.into()
            && self.shared_memory <= room.dynamic_shared_memory as usize;
        fits.then(|| Shape {
            grid: [x as u32, y as u32, z as u32],
            workgroup: [width as u16, height as u16, depth as u16],
            dynamic_shared_memory: self.shared_memory as u32,
            stack_size: agent.stack_size(),
            cooperative: false,
            multi_grid: 0,
        })
    }
}

impl Grid {
    /// `workgroups` of `workgroup_size` work-items each: HIP's `gridDim` and `blockDim`.
    #[inline]
    pub fn new(workgroups: [u32; 3], workgroup_size: [u32; 3]) -> Self {
        let along = |axis: usize| u64::from(workgroups[axis]) * u64::from(workgroup_size[axis]);
        Self {
            work_items: [along(0), along(1), along(2)],
            workgroup: workgroup_size,
            shared_memory: 0,
            cooperative: false,
            is_bounded: true,
            may_be_partial: false,
        }
    }

    /// One dimension, with enough whole workgroups for `work_items`.
    pub fn covering(work_items: u32, workgroup_size: u32) -> Self {
        Self::new([work_items.div_ceil(workgroup_size.max(1)), 1, 1], [workgroup_size, 1, 1])
    }

    /// Gives each workgroup this many bytes of `extern __shared__` memory.
    #[inline]
    pub fn shared_memory(self, bytes: usize) -> Self {
        Self { shared_memory: bytes, ..self }
    }

    #[inline(always)]
    #[doc(hidden)]
    pub fn check(&self, kernel: &Kernel) -> Result<Shape, Limit> {
        let (agent, metadata) = (kernel.executable().agent(), &kernel.loaded().metadata);
        let properties = agent.properties();
        let size = self.workgroup_size();
        let shared_memory = self.shared_memory.saturating_add(metadata.group_segment_size as usize);
        if self.work_items.iter().any(|&count| count > u32::MAX.into()) {
            return Err(Limit::Grid);
        } else if size == 0 || self.work_items.contains(&0) {
            return Err(Limit::Empty);
        } else if shared_memory > properties.shared_memory_size as usize {
            return Err(Limit::SharedMemory);
        } else if size > properties.max_workgroup_size.into() {
            return Err(Limit::Workgroup);
        } else if self.is_bounded && size > metadata.max_flat_workgroup_size.into() {
            return Err(Limit::LaunchBounds);
        }
        let ([x, y, z], workgroup) = (self.work_items, self.workgroup);
        let along = |count: u64, axis: usize| count.min(workgroup[axis].into()) as u16;
        let shape = Shape {
            grid: [x as u32, y as u32, z as u32],
            workgroup: [along(x, 0), along(y, 1), along(z, 2)],
            dynamic_shared_memory: self.shared_memory as u32,
            stack_size: agent.stack_size(),
            cooperative: self.cooperative,
            multi_grid: 0,
        };
        let is_whole = |axis: usize| shape.grid[axis].is_multiple_of(shape.workgroup[axis].into());
        if self.may_be_partial && metadata.has_uniform_workgroups && !(0..3).all(is_whole) {
            return Err(Limit::PartialWorkgroup);
        } else if properties.card.lacks_host_atomics && calls_the_host(kernel) {
            return Err(Limit::NoHostcall);
        } else if self.cooperative && !properties.cooperative {
            return Err(Limit::NoCooperation);
        } else if self.cooperative && shape.workgroups() > self.resident_workgroups(kernel) {
            return Err(Limit::Residency);
        }
        Ok(shape)
    }

    #[inline]
    fn workgroup_size(&self) -> u64 {
        self.workgroup.iter().fold(1u64, |size, &along| size.saturating_mul(along.into()))
    }

    fn resident_workgroups(&self, kernel: &Kernel) -> u64 {
        let each =
            super::occupancy::workgroups(kernel, self.workgroup_size() as u32, self.shared_memory);
        u64::from(each) * u64::from(super::occupancy::compute_units(kernel))
    }

    #[cold]
    #[doc(hidden)]
    pub fn explain(&self, limit: Limit, kernel: &Kernel) -> Error {
        let (properties, metadata) =
            (kernel.executable().agent().properties(), &kernel.loaded().metadata);
        let Self { work_items, workgroup, shared_memory, .. } = self;
        let too_wide = |most, whose| {
            error!(
                InvalidLaunch,
                "a workgroup of {workgroup:?} is more than the {most} work-items that {whose}"
            )
        };
        match limit {
            Limit::Empty => error!(InvalidLaunch, "a grid of {work_items:?} work-items in workgroups of {workgroup:?} is empty"),
            Limit::Grid => error!(InvalidLaunch, "a grid of {work_items:?} work-items is more than {} along one axis", u32::MAX),
            Limit::Workgroup => too_wide(properties.max_workgroup_size, "the agent allows"),
            Limit::LaunchBounds => too_wide(metadata.max_flat_workgroup_size, "it was compiled for (see __launch_bounds__)"),
            Limit::SharedMemory => error!(
                InvalidLaunch,
                "{} static and {shared_memory} dynamic bytes of shared memory are more than the agent's {}",
                metadata.group_segment_size, properties.shared_memory_size
            ),
            Limit::PartialWorkgroup => error!(InvalidLaunch, "a grid of {work_items:?} work-items is no whole number of workgroups of {workgroup:?}, which it was compiled for (see -fno-offload-uniform-block)"),
            Limit::NoHostcall => error!(Unsupported, "{NEEDS_HOST_ATOMICS}"),
            Limit::NoCooperation => error!(Unsupported, "the agent has no cooperative launch"),
            Limit::Residency => error!(InvalidLaunch, "a cooperative launch has room for {} such workgroups", self.resident_workgroups(kernel)),
        }
        .in_kernel(kernel.name())
    }
}
