//! A stable sort that is compiled once, for lists where little time is spent.
//!
//! The standard library's are compiled anew for each type and closure, and that adds up to seconds
//! of a build.

use std::cmp::Ordering;

/// As [`slice::sort_by_key`].
pub fn by_key<T, K: Ord>(items: &mut [T], key: impl Fn(&T) -> K) {
    by(items, |a, b| key(a).cmp(&key(b)));
}

/// As [`slice::sort_by`].
pub fn by<T>(items: &mut [T], compare: impl Fn(&T, &T) -> Ordering) {
    let swaps = swaps(items.len(), &|a, b| compare(&items[a], &items[b]));
    for (place, other) in swaps.into_iter().enumerate() {
        items.swap(place, other);
    }
}

/// The place with which each in turn must be swapped.
fn swaps(count: usize, compare: &dyn Fn(usize, usize) -> Ordering) -> Vec<usize> {
    if (1..count).all(|place| compare(place - 1, place).is_le()) {
        return Vec::new();
    }
    let mut sources: Vec<_> = (0..count).collect();
    sources.sort_by(|&a, &b| compare(a, b));
    for place in 0..count {
        // An earlier swap has moved what lay before this place.
        while sources[place] < place {
            sources[place] = sources[sources[place]];
        }
    }
    sources
}

#[cfg(test)]
mod tests {
    #[test]
    fn it_orders_as_the_standard_sort_does() {
        for count in [0, 1, 2, 3, 7, 64, 1000, 100_000] {
            for step in [0, 1, 2, 37, 7919, count.max(1) - 1] {
                let mut ours: Vec<_> =
                    (0..count).map(|it: usize| ((it * step + 1) % count / 3, it)).collect();
                let mut theirs = ours.clone();
                super::by_key(&mut ours, |it| it.0);
                theirs.sort_by_key(|it| it.0);
                assert_eq!(ours, theirs);
            }
        }
    }
}
