//! What the lanes of one store leave. Where they leave different values in one place, which of them stays
//! is undefined.

use executor::{Access, Run, Space};

use super::Sanitizer;
use crate::code::{Marks, Spelling};
use crate::launch::WaveId;
use crate::race::AccessInfo;

/// Whether the lanes do not plainly follow one another.
#[inline(always)]
pub(super) fn may_overlap(access: &Access<'_>) -> bool {
    let mut end = 0;
    !access.scalar
        && access.runs.iter().any(|run| {
            let goes_back =
                std::mem::replace(&mut end, run.address + u64::from(run.bytes)) > run.address;
            goes_back || run.bytes != access.size * run.lanes.count_ones()
        })
}

/// Whether it stores what is there already: at one address, or else in LDS, where Triton has several waves
/// store one tile.
pub(super) fn rewrites(access: &Access<'_>, marks: &Marks) -> bool {
    if access.rewrites || access.reads || access.space != Space::Lds {
        return access.rewrites;
    }
    let lds = access.state.lds();
    let is_there = |Run { address, lanes, .. }| {
        let lane = lanes.trailing_zeros();
        let place = lds.get(address as usize..).and_then(|it| it.get(..access.size as usize));
        place.is_some_and(|bytes| {
            let stored = |word| access.state.data(word, lane).to_le_bytes();
            bytes.chunks(4).zip(0..).all(|(old, word)| stored(word).starts_with(old))
        })
    };
    !marks.is_converted && !marks.is_direct && access.each_lane().all(is_there)
}

impl Sanitizer<'_> {
    #[inline(never)]
    pub(super) fn compare_lanes(&mut self, wave_id: WaveId, access: &Access<'_>, info: AccessInfo) {
        if matches!(info.spelling, Spelling::Atomic | Spelling::Unmarked | Spelling::First) {
            return;
        }
        let word = |lane, word| access.state.data(word, lane);
        let byte = |lane, index: u32| word(lane, index / 4).to_le_bytes()[index as usize % 4];
        // A hash table of the first lane at each address, from 1.
        let (mut table, mut addresses, mut previous) = ([0u8; 256], [0; 64], None);
        for Run { address, lanes, .. } in access.each_lane() {
            let second = lanes.trailing_zeros();
            let mut slot = (address.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 56) as u8;
            let entry = |slot: u8| u32::from(table[usize::from(slot)]).checked_sub(1);
            while entry(slot).is_some_and(|lane| addresses[lane as usize] != address) {
                slot = slot.wrapping_add(1);
            }
            let (same, before) = (entry(slot), previous.replace(second));
            table[usize::from(slot)] = same.unwrap_or(second) as u8 + 1;
            addresses[second as usize] = address;
            // Lanes that share only some bytes are neighbours.
            let Some(first) = same.or(before) else { continue };
            let skip =
                address.wrapping_sub(addresses[first as usize]).min(access.size.into()) as u32;
            let differs = match skip == 0 && access.size >= 4 {
                true => (0..access.size / 4).any(|it| word(first, it) != word(second, it)),
                false => (skip..access.size).any(|it| byte(first, it) != byte(second, it - skip)),
            };
            if differs {
                let place = (access.space, address, access.size - skip);
                self.detector.lanes_conflict(wave_id, info, [first, second], place);
            }
        }
    }
}
