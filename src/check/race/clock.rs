//! A vector clock over all workgroups of a grid.
//!
//! It is a persistent trie. Clocks that descend from one another share their nodes, so a counter
//! that every workgroup passes costs a path for each, and not a copy of the whole.

use std::sync::Arc;

const DIGIT: u32 = 3;
const WIDTH: usize = 1 << DIGIT;

#[derive(Clone, Default)]
pub(super) struct Clock(Option<Arc<Node>>);

enum Node {
    /// For each wave, the time before which its accesses are known.
    Leaf { group: u32, waves: Box<[u64]> },
    /// By a digit of the workgroup's index, from the lowest.
    Branch([Clock; WIDTH]),
}

impl Clock {
    pub(super) const EMPTY: Self = Self(None);

    pub(super) fn of(group: u32, waves: Box<[u64]>) -> Self {
        Self(Some(Arc::new(Node::Leaf { group, waves })))
    }

    /// Whether both are one node. Equal clocks need not be.
    pub(super) fn is(&self, other: &Self) -> bool {
        self.0.as_ref().map(Arc::as_ptr) == other.0.as_ref().map(Arc::as_ptr)
    }

    #[inline]
    pub(super) fn get(&self, wanted: u32, wave: usize) -> u64 {
        let (mut clock, mut rest) = (self, wanted as usize);
        loop {
            match clock.0.as_deref() {
                Some(Node::Branch(children)) => {
                    (clock, rest) = (&children[rest % WIDTH], rest / WIDTH)
                }
                Some(Node::Leaf { group, waves }) if *group == wanted => return waves[wave],
                _ => return 0,
            }
        }
    }

    #[inline]
    pub(super) fn join(&mut self, other: &Self) {
        if other.0.is_some() && !self.is(other) {
            *self = self.joined(other, 0);
        }
    }

    fn joined(&self, other: &Self, shift: u32) -> Self {
        match (self.0.as_deref(), other.0.as_deref()) {
            (None, _) => other.clone(),
            (_, None) => self.clone(),
            _ if self.is(other) => self.clone(),
            (
                Some(Node::Leaf { group, waves }),
                Some(Node::Leaf { group: same, waves: others }),
            ) if group == same => {
                let later: Box<[u64]> = waves.iter().zip(others).map(|(a, b)| *a.max(b)).collect();
                match later {
                    _ if later == *others => other.clone(),
                    _ if later == *waves => self.clone(),
                    _ => Self::of(*group, later),
                }
            }
            _ => {
                let join = |digit| {
                    self.child(digit, shift).joined(other.child(digit, shift), shift + DIGIT)
                };
                let children: [Self; WIDTH] = std::array::from_fn(join);
                let has_them = |clock: &&Self| matches!(clock.0.as_deref(), Some(Node::Branch(own)) if own.iter().zip(&children).all(|(a, b)| a.is(b)));
                let same = [other, self].into_iter().find(has_them).cloned();
                same.unwrap_or_else(|| Self(Some(Arc::new(Node::Branch(children)))))
            }
        }
    }

    fn child(&self, digit: usize, shift: u32) -> &Self {
        match self.0.as_deref() {
            Some(Node::Branch(children)) => &children[digit],
            Some(Node::Leaf { group, .. }) if (group >> shift) as usize % WIDTH == digit => self,
            _ => &Self::EMPTY,
        }
    }
}

#[cfg(test)]
proptest::proptest! {
    #[test]
    fn joins_equal_those_of_plain_maps(
        steps in proptest::collection::vec((0..4usize, 0..4usize, 0..40u32, 0..28u32, 0..9u64), 0..80),
    ) {
        let mut clocks: [(Clock, std::collections::BTreeMap<u32, u64>); 4] = Default::default();
        for (to, from, low, shift, time) in steps {
            let (mut clock, mut map) = clocks[from].clone();
            clock.join(&Clock::of(low << shift, [time].into()));
            clock.join(&clocks[to].0);
            for (group, time) in clocks[to].1.clone().into_iter().chain([(low << shift, time)]) {
                map.insert(group, time.max(*map.get(&group).unwrap_or(&0)));
            }
            assert!(map.iter().all(|(&group, &time)| clock.get(group, 0) == time));
            assert_eq!(clock.get(u32::MAX, 0), 0);
            clocks[to] = (clock, map);
        }
    }
}
