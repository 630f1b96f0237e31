//! A kernel's hidden arguments, sorted once so that a launch visits only those that are not 0.

use hipstate_format::ArgumentKind::{self, *};
use hipstate_format::{Argument, Layout};

/// How code object v5 lays out the grid, with each member's size.
const GEOMETRY: [(ArgumentKind, usize); 9] = [
    (HiddenBlockCountX, 4),
    (HiddenBlockCountY, 4),
    (HiddenBlockCountZ, 4),
    (HiddenGroupSizeX, 2),
    (HiddenGroupSizeY, 2),
    (HiddenGroupSizeZ, 2),
    (HiddenRemainderX, 2),
    (HiddenRemainderY, 2),
    (HiddenRemainderZ, 2),
];

#[cfg_attr(not(any(feature = "hsa", feature = "soft")), expect(dead_code))]
pub(super) struct HiddenArguments {
    /// Where the members of `GEOMETRY` lie back to back, if they do.
    pub geometry: Option<usize>,
    pub others: Box<[Argument]>,
}

impl HiddenArguments {
    pub(super) fn of(layout: &Layout) -> Self {
        let (geometry, others) = match layout.hidden().split_first_chunk() {
            Some((first, rest)) if is_geometry(first) => (Some(first[0].offset()), rest),
            _ => (None, layout.hidden()),
        };
        let is_zero = |kind| {
            matches!(
                kind,
                HiddenNone | HiddenGlobalOffsetX | HiddenGlobalOffsetY | HiddenGlobalOffsetZ
            )
        };
        Self { geometry, others: others.iter().filter(|it| !is_zero(it.kind())).copied().collect() }
    }
}

fn is_geometry(arguments: &[Argument; GEOMETRY.len()]) -> bool {
    arguments.iter().map(|it| (it.kind(), it.size())).eq(GEOMETRY)
        && arguments.windows(2).all(|pair| pair[0].offset() + pair[0].size() == pair[1].offset())
}
