//! One GPU: its page table, its doorbells and its instruction cache.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, RwLock};

use amdgcn::Isa;
use executor::Code;
use test_driver::log::Memory;
use test_driver::settings::{self, FIRST_GPU_ID};

use crate::memory::Allocation;
use crate::os::{Errno, Pages, violation};

pub(crate) struct Gpu {
    pub(crate) index: usize,
    /// None if the executor does not know this processor.
    pub(crate) isa: Option<Isa>,
    pub(crate) major: u32,
    pub(crate) memory: u64,
    pub(crate) cache_line: u64,
    pub(crate) settings: settings::Gpu,
    pub(crate) doorbells: Pages,
    /// Each mapping has a count of its own, which says whether a dispatch is using it.
    page_table: RwLock<BTreeMap<u64, Mapping>>,
    /// Ranges of shared virtual memory. They may overlap, and the thunk never takes one back.
    shared: RwLock<Vec<Mapping>>,
    code: Mutex<BTreeMap<u64, Arc<Code>>>,
    halted: AtomicBool,
}

pub(crate) type Mapping = Arc<Arc<Allocation>>;

impl Gpu {
    pub(crate) const DOORBELLS: u32 = 1024;

    pub(crate) fn new((index, gpu): (usize, &settings::Gpu)) -> Self {
        Self {
            index,
            isa: Isa::from_name(&gpu.processor),
            major: gpu.version()[0],
            memory: gpu.memory,
            cache_line: gpu.cache_line(),
            settings: gpu.clone(),
            doorbells: Pages::new(8 * Self::DOORBELLS as usize, true).expect("doorbells"),
            page_table: RwLock::default(),
            shared: RwLock::default(),
            code: Mutex::default(),
            halted: AtomicBool::new(false),
        }
    }

    pub(crate) fn id(&self) -> u32 {
        FIRST_GPU_ID + self.index as u32
    }

    pub(crate) fn doorbell_offset(&self, queue: u32) -> usize {
        queue as usize * if self.major >= 9 { 8 } else { 4 }
    }

    pub(crate) fn map(&self, allocation: &Arc<Allocation>, large_bar: bool) -> Result<(), Errno> {
        if allocation.kind == Memory::Device && allocation.owner != self.index && !large_bar {
            return Err(libc::EINVAL);
        }
        let mut table = self.page_table.write().unwrap();
        table.entry(allocation.start).or_insert_with(|| Arc::new(allocation.clone()));
        Ok(())
    }

    pub(crate) fn share(&self, range: Allocation) {
        let mut shared = self.shared.write().unwrap();
        shared.retain(|older| range.locate(older.start, older.len).is_none());
        shared.push(Arc::new(Arc::new(range)));
    }

    pub(crate) fn maps(&self, allocation: &Arc<Allocation>) -> bool {
        let table = self.page_table.read().unwrap();
        table.get(&allocation.start).is_some_and(|mapping| Arc::ptr_eq(&**mapping, allocation))
    }

    pub(crate) fn unmap(&self, allocation: &Allocation) -> Result<(), Errno> {
        let mapping = self.page_table.write().unwrap().remove(&allocation.start);
        if Arc::strong_count(&mapping.ok_or(libc::EINVAL)?) > 1 {
            let Allocation { kind, start, .. } = allocation;
            violation(format!("{kind:?} memory at {start:#x} was unmapped while a kernel used it"));
        }
        self.code.lock().unwrap().remove(&allocation.start);
        Ok(())
    }

    /// Visits the mapping that holds `address`, which cannot be unmapped meanwhile.
    pub(crate) fn with<T>(
        &self,
        address: u64,
        visit: impl FnOnce(&Mapping) -> Option<T>,
    ) -> Option<T> {
        let table = self.page_table.read().unwrap();
        let holds = |mapping: &&Mapping| mapping.locate(address, 1).is_some();
        match table.range(..=address).next_back().map(|(_, mapping)| mapping).filter(holds) {
            Some(mapping) => visit(mapping),
            None => visit(self.shared.read().unwrap().iter().rfind(holds)?),
        }
    }

    /// Visits the host address of `len` bytes, if this GPU can reach them all.
    pub(crate) fn access<T>(
        &self,
        address: u64,
        len: u64,
        visit: impl FnOnce(*mut u8) -> T,
    ) -> Option<T> {
        self.with(address, |mapping| mapping.locate(address, len).map(visit))
    }

    pub(crate) fn read_bytes(&self, address: u64, len: u64) -> Option<Vec<u8>> {
        self.access(address, len, |host| {
            // SAFETY: the bytes are mapped.
            unsafe { std::slice::from_raw_parts(host, len as usize) }.to_vec()
        })
    }

    pub(crate) fn read<T: Integer>(&self, address: u64) -> Option<T> {
        // SAFETY: the bytes are mapped, and any bytes are an integer.
        self.access(address, size_of::<T>() as u64, |host| unsafe {
            host.cast::<T>().read_unaligned()
        })
    }

    /// The decoded instructions of an allocation, stale until the cache is invalidated.
    pub(crate) fn code(&self, isa: Isa, image: &Allocation) -> Arc<Code> {
        let new = || Arc::new(Code::new(isa, image.start..image.start + image.len));
        self.code.lock().unwrap().entry(image.start).or_insert_with(new).clone()
    }

    pub(crate) fn invalidate_code(&self) {
        self.code.lock().unwrap().clear();
    }

    /// After a memory fault or a reset, KFD never runs this process's queues again.
    pub(crate) fn halt(&self) {
        self.halted.store(true, Ordering::Release);
    }

    pub(crate) fn is_halted(&self) -> bool {
        self.halted.load(Ordering::Acquire)
    }
}

/// Types that any bytes are a value of.
pub(crate) trait Integer {}
impl Integer for u16 {}
impl Integer for u32 {}
impl Integer for u64 {}
impl<T: Integer, const N: usize> Integer for [T; N] {}
