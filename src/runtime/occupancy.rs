//! How many workgroups of a kernel one compute unit holds at once.

use crate::agent::LoadedKernel;
use crate::state::Kernel;

pub(crate) fn workgroups(
    kernel: &Kernel,
    workgroup_size: u32,
    dynamic_shared_memory: usize,
) -> u32 {
    let (properties, metadata) =
        (kernel.executable().agent().properties(), &kernel.loaded().metadata);
    if workgroup_size == 0 || workgroup_size > properties.max_workgroup_size {
        return 0;
    }
    let LoadedKernel { image, descriptor, .. } = kernel.loaded();
    if let Some(count) = image.occupancy(*descriptor, workgroup_size, dynamic_shared_memory) {
        return count;
    }
    // From gfx10 on, a compute unit has two SIMDs.
    let simds = if properties.wave_size == 32 { 2 } else { 4 };
    let by_registers =
        properties.target.resources().and_then(|it| it.waves(metadata).into_iter().min());
    let by_registers = by_registers.map(|waves| waves * simds);
    let waves = by_registers.unwrap_or(u32::MAX).min(properties.waves_per_compute_unit);
    let shared_memory = dynamic_shared_memory.saturating_add(metadata.group_segment_size as usize);
    let by_shared_memory = (properties.shared_memory_size as usize).checked_div(shared_memory);
    let by_waves = waves / workgroup_size.div_ceil(metadata.wavefront_size);
    by_shared_memory.map_or(by_waves, |count| by_waves.min(count as u32))
}
