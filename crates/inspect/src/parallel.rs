//! Loops on rayon's current pool. Its parallel iterators are compiled anew for each use, and these
//! share one body.

use std::ops::Range;
use std::sync::Mutex;

/// A loop is cut into at most about twice this many tasks.
const TASKS: usize = 1024;

/// The results for all items, in their order.
pub(crate) fn map<T: Send, U: Send>(
    items: impl IntoIterator<Item = T>,
    f: impl Fn(T) -> U + Sync,
) -> Vec<U> {
    let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
    for_each(0..slots.len(), slots.len().div_ceil(TASKS), &|index| {
        let (item, result) = &mut *slots[index].lock().expect("it has one turn");
        *result = item.take().map(&f);
    });
    let mut results = Vec::with_capacity(slots.len());
    for slot in slots {
        results.extend(slot.into_inner().expect("a panic has been passed on").1);
    }
    results
}

fn for_each(indexes: Range<usize>, task: usize, f: &(dyn Fn(usize) + Sync)) {
    if indexes.len() <= task {
        return indexes.for_each(f);
    }
    let Range { start, end } = indexes;
    let middle = start.midpoint(end);
    rayon_core::join(|| for_each(start..middle, task, f), || for_each(middle..end, task, f));
}
