//! How many workgroups of a kernel one compute unit holds at once.

use crate::agent::LoadedKernel;
use crate::state::Kernel;

/// A compute unit's or, from gfx10 on, a workgroup processor's, which agents count as one unit.
const SIMDS: u32 = 4;

/// How many compute units the kernel's workgroups are spread over.
pub(crate) fn compute_units(kernel: &Kernel) -> u32 {
    kernel.executable().agent().compute_units() * halves(kernel)
}

/// A kernel built with `-mcumode` keeps each workgroup in one half of a workgroup processor.
fn halves(kernel: &Kernel) -> u32 {
    let is_rdna = kernel.executable().agent().target().has_workgroup_processors();
    if is_rdna && kernel.descriptor().is_ok_and(|it| !it.is_in_wgp_mode()) { 2 } else { 1 }
}

pub fn workgroups(kernel: &Kernel, workgroup_size: u32, dynamic_shared_memory: usize) -> u32 {
    let (properties, metadata) =
        (kernel.executable().agent().properties(), &kernel.loaded().metadata);
    if workgroup_size == 0 || workgroup_size > properties.max_workgroup_size {
        return 0;
    }
    let LoadedKernel { image, descriptor, .. } = kernel.loaded();
    if let Some(count) = image.occupancy(*descriptor, workgroup_size, dynamic_shared_memory) {
        return count;
    }
    let (vgprs, sgprs) = (metadata.vgpr_count, metadata.sgpr_count);
    let resources = properties.target.resources();
    let by_vgprs = resources.map(|it| it.waves(metadata.wavefront_size, vgprs, sgprs)[0]);
    // As AMD's HIP reckons: no more than eight waves of a GCN SIMD's ten, and SGPRs in sixteens.
    let by_sgprs = |file: u32| (file / sgprs.max(1).next_multiple_of(16)).min(8);
    let most = match properties.target.version() {
        Some((..8, ..)) => by_sgprs(512),
        Some((..10, ..)) => by_sgprs(800),
        _ => 16,
    };
    let by_registers = by_vgprs.unwrap_or(most).min(most) * SIMDS;
    let waves = by_registers.min(properties.waves_per_compute_unit) / halves(kernel);
    let shared_memory = dynamic_shared_memory.saturating_add(metadata.group_segment_size as usize);
    let by_shared_memory = (properties.shared_memory_size as usize).checked_div(shared_memory);
    let by_waves = waves / workgroup_size.div_ceil(metadata.wavefront_size);
    by_shared_memory.map_or(by_waves, |count| by_waves.min(count as u32))
}

/// The most work-items that a workgroup of `kernel` may have.
pub fn max_workgroup_size(kernel: &Kernel) -> u32 {
    let most = kernel.executable().agent().properties().max_workgroup_size;
    most.min(kernel.loaded().metadata.max_flat_workgroup_size)
}

/// The largest workgroup up to `limit` that keeps the most work-items resident, and how many of
/// them fill the device.
pub fn best_size(kernel: &Kernel, dynamic_shared_memory: usize, limit: u32) -> (u32, u32) {
    let most = max_workgroup_size(kernel).min(limit);
    let wave = kernel.loaded().metadata.wavefront_size.max(1);
    let sizes = (1..=most / wave).map(|waves| waves * wave).chain([most]);
    let resident = |size| workgroups(kernel, size, dynamic_shared_memory);
    let best = sizes.max_by_key(|&size| size * resident(size)).unwrap_or(most);
    (best, resident(best) * compute_units(kernel))
}
