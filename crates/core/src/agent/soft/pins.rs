//! Ranges that may overlap, found by an address inside one.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::agent::HostRange;

/// Ranges are kept by the power of two that covers their size. One that holds an address then
/// starts less than that power before it.
pub(super) struct Pins<T>(Vec<BTreeMap<Key, Arc<T>>>);

/// The range's start and end, and the value's address to tell equal ones apart.
type Key = (usize, usize, usize);

fn place<T>(HostRange { address, size, .. }: HostRange, value: &Arc<T>) -> (usize, Key) {
    (
        (usize::BITS - size.leading_zeros()) as usize,
        (address, address + size, Arc::as_ptr(value).addr()),
    )
}

impl<T> Default for Pins<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Pins<T> {
    pub(super) fn insert(&mut self, range: HostRange, value: Arc<T>) {
        let (power, key) = place(range, &value);
        self.0.resize_with(self.0.len().max(power + 1), BTreeMap::new);
        self.0[power].insert(key, value);
    }

    pub(super) fn remove(&mut self, range: HostRange, value: &Arc<T>) {
        let (power, key) = place(range, value);
        self.0.get_mut(power).and_then(|ranges| ranges.remove(&key));
    }

    /// Of those that hold `address`, the one that reaches furthest.
    pub(super) fn find(&self, address: usize) -> Option<&Arc<T>> {
        let (mut reach, mut found) = (address.checked_add(1)?, None);
        for (power, ranges) in (0..).zip(&self.0).filter(|(_, ranges)| !ranges.is_empty()) {
            let first = address.saturating_sub(1 << u32::min(power, usize::BITS - 1));
            for (&(_, end, _), value) in
                ranges.range((first, 0, 0)..=(address, usize::MAX, usize::MAX))
            {
                if end >= reach {
                    (reach, found) = (end, Some(value));
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #[test]
        fn it_finds_what_a_scan_finds(
            ranges in prop::collection::vec((0..2000usize, 1..300usize, any::<bool>()), 0..60),
            address in 0..2400usize,
        ) {
            let (mut pins, mut ends) = (Pins::default(), Vec::new());
            for (start, size, stays) in ranges {
                let range = HostRange { address: start, size, writable: true };
                let end = Arc::new(start + size);
                pins.insert(range, end.clone());
                if !stays {
                    pins.remove(range, &end);
                } else if (start..*end).contains(&address) {
                    ends.push(*end);
                }
            }
            prop_assert_eq!(pins.find(address).map(|end| **end), ends.into_iter().max());
        }
    }
}
