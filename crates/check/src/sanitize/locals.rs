//! Finds indexing that leaves a local variable and stays within the stack.
//!
//! Unoptimised code adds the index to a pointer just before the access, so the variable that the
//! pointer lies in is the one that was meant.

use amdgcn::decode::Generation;
use executor::{Access, PRIVATE_APERTURE, WaveState};

use super::{At, Sanitizer, lanes_of, value};
use crate::allocation::relate;
use crate::code::{Analysis, Indexing};
use crate::finding::Kind;

/// The register that LLVM keeps a function's frame in. A kernel's is at 0.
const FRAME_POINTER: u8 = 33;

#[derive(Default)]
pub(super) struct WaveFrames {
    /// Where each function starts, and where its frame was last seen.
    frames: Vec<(u32, u32)>,
    /// What the latest indexing gave outside its variable: a lane, its address, and that in words.
    pub strays: Vec<(u32, u32, String)>,
}

impl Sanitizer<'_> {
    pub(super) fn note_frame(&mut self, at: At<'_>, analysis: &Analysis, state: &dyn WaveState) {
        let family = self.launch.program.isa.family();
        // Without instructions for scratch, it counts the bytes of all lanes.
        let is_per_lane = family.extends_gfx940() || family.generation() >= Generation::Gfx11;
        let base = match at.sites.walk(at.site).count() {
            1 => 0,
            _ => {
                state.sgpr(FRAME_POINTER)
                    / if is_per_lane { 1 } else { self.launch.geometry.wave_size }
            }
        };
        let frames = &mut self.wave(at.wave_id).frames.frames;
        frames.retain(|it| it.0 != analysis.start);
        frames.push((analysis.start, base));
    }

    pub(super) fn index(&mut self, at: At<'_>, indexing: &Indexing, state: &dyn WaveState) {
        let program = &self.launch.program;
        let own = &mut self.groups[at.wave_id.slot].waves[at.wave_id.wave].frames;
        let frames = at.sites.walk(at.site).filter_map(|pc| {
            let start = program.function_start(pc)?;
            own.frames.iter().find(|it| it.0 == start)
        });
        let variables = frames.flat_map(|&(start, base)| {
            program.locals(start).iter().map(move |it| (base.saturating_add(it.offset), it))
        });
        let variables = Vec::from_iter(variables);
        let stray = |lane| {
            let [pointer, high] = indexing.pointer.map(|it| value(state, it, lane));
            let pointer = pointer.filter(|_| high == Some((PRIVATE_APERTURE >> 32) as u32))?;
            let [index, shift] = [indexing.offset, indexing.shift].map(|it| value(state, it, lane));
            let address = pointer.wrapping_add(index?.wrapping_shl(shift?));
            let &(start, variable) =
                variables.iter().find(|it| pointer.wrapping_sub(it.0) < it.1.size)?;
            // A pointer to the start of one variable may be one to the end of another.
            let may_be_end = variables.iter().any(|it| it.0.saturating_add(it.1.size) == pointer);
            let offset = i64::from(address.wrapping_sub(start) as i32);
            (offset >= variable.size.into() || offset < 0 && !may_be_end).then(|| {
                let name = format!("the local variable {}", variable.name);
                (lane, address, relate(offset, variable.size.into(), &name))
            })
        };
        own.strays = lanes_of(state.exec()).filter_map(stray).collect();
    }

    /// For the first flat access to the stack since.
    #[cold]
    pub(super) fn check_strays(&mut self, at: At<'_>, access: &Access<'_>) {
        for (lane, address, words) in std::mem::take(&mut self.wave(at.wave_id).frames.strays) {
            let mut lanes = access.each_lane();
            // The check of the whole stack reports what lies outside it.
            let fits = address.saturating_add(access.size) <= self.launch.geometry.private_size;
            if fits && lanes.any(|it| (it.lanes, it.address) == (1 << lane, address.into())) {
                self.report(Kind::OutOfBounds, at.site, |launch| {
                    let title = format!(
                        "out-of-bounds {} in private memory",
                        if access.writes { "write" } else { "read" }
                    );
                    let mut finding = launch.finding(
                        Kind::OutOfBounds,
                        title,
                        vec![at.access(launch, access, lane)],
                    );
                    finding.address = Some(words);
                    finding
                });
            }
        }
    }
}
