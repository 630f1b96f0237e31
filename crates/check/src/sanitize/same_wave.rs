//! Finds lanes of one store that leave different values in one place. Which of them stays is undefined.

use executor::{Access, Run};

use super::{At, Sanitizer};
use crate::code::{Marks, Spelling};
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

impl Sanitizer<'_> {
    #[inline(never)]
    pub(super) fn compare_lanes(&mut self, at: At<'_>, access: &Access<'_>, marks: Marks) {
        if marks.spelling == Spelling::Atomic || marks.is_converted {
            return;
        }
        let (mut room, mut count) = ([(0, 0); 64], 0);
        let each = access.runs.iter().flat_map(|run| run.each_lane(access.size, access.step));
        for (place, Run { address, lanes, .. }) in room.iter_mut().zip(each) {
            (*place, count) = ((address, lanes.trailing_zeros()), count + 1);
        }
        let lanes = &mut room[..count];
        lanes.sort_unstable();
        let word = |lane, word| access.state.data(word, lane);
        let byte = |lane, index: u32| word(lane, index / 4).to_le_bytes()[index as usize % 4];
        for &[(start, first), (address, second)] in lanes.array_windows() {
            let skip = (address - start).min(access.size.into()) as u32;
            let differs = match skip == 0 && access.size >= 4 {
                true => (0..access.size / 4).any(|it| word(first, it) != word(second, it)),
                false => (skip..access.size).any(|it| byte(first, it) != byte(second, it - skip)),
            };
            if differs {
                let info = AccessInfo::of(at.wave_id, at.site, access, marks);
                let place = (access.space, address, access.size - skip);
                self.detector.lanes_conflict(at.wave_id.slot, info, [first, second], place);
            }
        }
    }
}
