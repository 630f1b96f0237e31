//! Anonymous mappings, in numbers that the kernel's limit of some 65,000 would not allow.
//!
//! The kernel merges neighbouring mappings into one, so it is the holes between them that count.
//! While many are alive, one that is dropped is emptied and kept for reuse, and leaves no hole.

use std::collections::BTreeMap;
use std::io;
use std::mem::{self, ManuallyDrop};
use std::ops::Deref;

use memmap2::{MmapOptions, MmapRaw, UncheckedAdvice};

use crate::sync::Lock;
use hipstate_format::sort;

/// From this many live mappings on, none is unmapped. At half as many, the spare ones go.
const MANY: usize = 8192;
/// Memory runs out before mappings of more than this size become too many.
const LARGE: usize = 16 << 20;

static POOL: Lock<Pool> = Lock::new(Pool { live: 0, spare: BTreeMap::new() });

struct Pool {
    live: usize,
    /// By length.
    spare: BTreeMap<usize, Vec<MmapRaw>>,
}

/// Zeroed pages that the host can read and write.
pub struct Pages(ManuallyDrop<MmapRaw>);

impl Pages {
    /// At least `size` bytes, and fewer than twice as many.
    pub(crate) fn new(size: usize) -> io::Result<Self> {
        let mut pool = POOL.lock();
        let mut fitting = pool.spare.range_mut(size..size.saturating_mul(2));
        let mapping = match fitting.find_map(|(_, spare)| spare.pop()) {
            Some(mapping) => mapping,
            None => MmapOptions::new().len(size).map_anon()?.into(),
        };
        if pool.spare.get(&mapping.len()).is_some_and(Vec::is_empty) {
            pool.spare.remove(&mapping.len());
        }
        pool.live += 1;
        Ok(Self(ManuallyDrop::new(mapping)))
    }
}

impl Deref for Pages {
    type Target = MmapRaw;

    fn deref(&self) -> &MmapRaw {
        &self.0
    }
}

impl Drop for Pages {
    fn drop(&mut self) {
        // SAFETY: it is not used again.
        let mapping = unsafe { ManuallyDrop::take(&mut self.0) };
        let mut pool = POOL.lock();
        pool.live -= 1;
        if pool.live >= MANY && mapping.len() <= LARGE {
            // SAFETY: nothing refers to the bytes, which become zeros.
            if unsafe { mapping.unchecked_advise(UncheckedAdvice::DontNeed) }.is_ok() {
                pool.spare.entry(mapping.len()).or_default().push(mapping);
            }
        } else if pool.live <= MANY / 2 {
            let mut spare = Vec::new();
            mem::take(&mut pool.spare).values_mut().for_each(|some| spare.append(some));
            drop(pool);
            // In any other order, the holes would be many for a moment.
            sort::by_key(&mut spare, |mapping| mapping.as_ptr().addr());
        }
    }
}
