//! The kernels that copy and fill, from `blit/blit.cl`, and how a transfer is spread over a GPU.

use super::executable;
use super::gpu::Gpu;
use super::runtime::Runtime;
use crate::agent::{LoadedKernel, Place, Shape, Source, Span, Transfer};
use crate::error::Result;
use hipstate_format::{Bundle, Entry, Target, entries};

const BUNDLE: &[u8] = include_bytes!("blit/blit.hipfb");

/// What a work-item moves at a time.
const CELL: usize = 16;
const WORKGROUP: usize = 256;
const WORKGROUPS_PER_COMPUTE_UNIT: usize = 8;
/// So many keep the link to the host busy, and leave the rest of the GPU to other streams.
const WORKGROUPS_FOR_THE_HOST: usize = 64;

pub(super) struct Blit {
    copy: LoadedKernel,
    fill: LoadedKernel,
}

/// The one argument of both kernels.
#[derive(Clone, Copy)]
#[repr(C)]
pub(super) struct Job {
    to: u64,
    from: u64,
    to_pitch: [usize; 2],
    from_pitch: [usize; 2],
    extent: [usize; 3],
    grid: [u32; 3],
    workgroup: [u32; 2],
    pattern: [u8; 4],
}

fn code_for(target: &Target) -> Result<Option<Vec<u8>>> {
    let plain = Bundle::parse(BUNDLE)?.unpack()?;
    let suits = |entry: &Entry<'_>| {
        entry.target.as_ref().is_some_and(|it| it.processor() == target.processor())
    };
    Ok(entries(&plain)?.into_iter().find(suits).map(|entry| entry.data.into()))
}

impl Blit {
    /// None for a processor that is newer than the kernels.
    pub(super) fn load(runtime: &'static Runtime, gpu: &Gpu) -> Result<Option<Self>> {
        let Some(code) = code_for(&gpu.properties.target)? else { return Ok(None) };
        let [copy, fill] = executable::own(runtime, gpu, code, ["hipstate_copy", "hipstate_fill"])?;
        Ok(Some(Self { copy, fill }))
    }

    /// `bytes` is where those of a `Source::Bytes` have been put.
    pub(super) fn plan(
        &self,
        gpu: &Gpu,
        transfer: &Transfer<'_>,
        bytes: u64,
    ) -> (&LoadedKernel, Shape, Job) {
        let Transfer { to: (to, place), extent, .. } = *transfer;
        let (kernel, from, pattern) = match transfer.from {
            Source::Memory(span, _) => (&self.copy, span, [0; 4]),
            Source::Bytes(_) => (&self.copy, Span::linear(bytes), [0; 4]),
            Source::Pattern(pattern) => (&self.fill, Span::linear(0), pattern),
        };
        let most = if place == Place::Host || reads_host(transfer) {
            WORKGROUPS_FOR_THE_HOST
        } else {
            gpu.properties.compute_units as usize * WORKGROUPS_PER_COMPUTE_UNIT
        };
        // Narrow rows share a workgroup. The kernel loops over whatever the grid does not cover.
        let cells = extent.width.div_ceil(CELL);
        let across = cells.min(WORKGROUP).next_power_of_two();
        let down = (WORKGROUP / across).min(extent.height);
        let x = cells.div_ceil(across).min(most);
        let y = extent.height.div_ceil(down).min(most / x);
        let z = extent.depth.min(most / (x * y));
        let grid = [x * across, y * down, z].map(|along| along as u32);
        let job = Job {
            to: to.address,
            from: from.address,
            to_pitch: to.pitches(),
            from_pitch: from.pitches(),
            extent: [extent.width, extent.height, extent.depth],
            grid,
            workgroup: [across as u32, down as u32],
            pattern,
        };
        let workgroup = [across as u16, down as u16, 1];
        (kernel, Shape { grid, workgroup, ..Shape::ONE_WORK_ITEM }, job)
    }
}

pub(super) fn reads_host(transfer: &Transfer<'_>) -> bool {
    matches!(transfer.from, Source::Memory(_, Place::Host))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use hipstate_format::Interface;
    use test_support::{repository, run};

    use super::*;

    #[test]
    fn every_processor_of_rocr_has_both_kernels() {
        let processors = processors::PROCESSORS.iter().map(|it| Target::lenient(it.name));
        let driven: Vec<_> = processors.filter(|it| it.version() >= Some((7, 0, 0))).collect();
        assert!(driven.len() > 40);
        for target in driven {
            let code = code_for(&target).unwrap().unwrap_or_else(|| panic!("none for {target}"));
            let kernels = Interface::of(&code).unwrap().kernels;
            let sizes = kernels.iter().map(|it| (it.layout.size(), it.private_segment_size));
            assert_eq!(sizes.collect::<Vec<_>>(), [(size_of::<Job>(), 0); 2], "{target}");
        }
    }

    #[test]
    #[ignore = "full tier"]
    fn the_bundle_is_what_the_script_makes() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let script = repository("crates/core/src/agent/hsa/blit/generate");
        run(Command::new(script).arg(file.path())).succeeded();
        assert!(std::fs::read(file).unwrap() == BUNDLE, "run blit/generate");
    }
}
