//! In which order, and for how long, resident workgroups take their turns.

use fastrand::Rng;

/// One of the orders in which a GPU might run a job's waves.
///
/// Workgroups always start in order, and each resident wave gets a turn in every round, so a program
/// that finishes under one schedule finishes under all. On one thread a schedule repeats its run,
/// unless the kernel reads a clock.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Schedule {
    /// Each workgroup runs to its end before the next starts, unless it keeps polling memory. This is
    /// the fastest.
    #[default]
    InOrder,
    /// Many workgroups are resident, and the last wave of the last one runs first. Those that wait
    /// go on in order.
    Reversed,
    /// Many workgroups are resident, and the last runs first. A new wave gives way at its second atomic,
    /// volatile load or fence, so each looks at a flag before any other has both fenced and set it.
    Staggered,
    /// Many workgroups are resident, and their waves give way at atomics, volatile loads and fences.
    /// Only [observed](crate::Code::observed) code has those switch points.
    Interleaved {
        /// Chooses who runs next, and for how long.
        seed: u64,
    },
}

/// What a workgroup's waves do next.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    /// Whether its last wave goes first.
    pub(crate) backwards: bool,
    /// Each wave gives way when it comes to this many switch points.
    pub(crate) quantum: u32,
}

impl Turn {
    pub(crate) const FORWARDS: Self = Self { backwards: false, quantum: u32::MAX };
    const BACKWARDS: Self = Self { backwards: true, ..Self::FORWARDS };

    pub(crate) fn interleaves(self) -> bool {
        self.quantum != Self::FORWARDS.quantum
    }
}

pub(crate) enum Turns {
    InOrder,
    Reversed,
    Staggered,
    /// New workgroups pass this many switch points in order, and then go on reversed. So they come
    /// to later atomics in another order than to earlier ones, which chance may never bring about
    /// in a small launch.
    Overtaking(u32),
    Random(Rng),
}

impl Turns {
    /// `dispatch` gives each launch of a run its own random turns.
    pub(crate) fn new(schedule: Schedule, dispatch: u64) -> Self {
        match schedule {
            Schedule::InOrder => Self::InOrder,
            Schedule::Reversed => Self::Reversed,
            Schedule::Staggered => Self::Staggered,
            Schedule::Interleaved { seed } if seed % 3 == 0 => {
                Self::Overtaking(1 + (seed / 3 % 4) as u32)
            }
            Schedule::Interleaved { seed } => {
                Self::Random(Rng::with_seed(seed ^ dispatch.rotate_left(32)))
            }
        }
    }

    /// Orders a round. `state` gives a workgroup's id, and in how many turns it has polled or given way.
    ///
    /// Those that wait go on in order, since they mostly wait for earlier ones: reversed, a look-back
    /// would take a round for each workgroup.
    pub(crate) fn arrange<T>(&mut self, groups: &mut [T], state: impl Fn(&T) -> ([u32; 3], u32)) {
        let reversed_after = match self {
            Self::InOrder => return,
            Self::Reversed | Self::Staggered => 0,
            Self::Overtaking(_) => 1,
            Self::Random(random) => return random.shuffle(groups),
        };
        groups.sort_by_key(|group| {
            let ([x, y, z], waits) = state(group);
            let place = [z, y, x].map(|it| if waits == reversed_after { !it } else { it });
            (waits.cmp(&reversed_after).reverse(), place)
        });
    }

    #[inline]
    pub(crate) fn next(&mut self, started: bool) -> Turn {
        match self {
            Self::InOrder => Turn::FORWARDS,
            Self::Overtaking(points) if !started => Turn { quantum: *points + 1, ..Turn::FORWARDS },
            Self::Staggered if !started => Turn { quantum: 2, ..Turn::FORWARDS },
            Self::Staggered => Turn::FORWARDS,
            Self::Reversed | Self::Overtaking(_) => Turn::BACKWARDS,
            Self::Random(random) => {
                let longest = 1 << random.u32(0..5);
                Turn { backwards: random.bool(), quantum: random.u32(1..=longest) }
            }
        }
    }
}
