//! Who may touch the memory that was mapped by hand or imported. ROCr does not say, or says that it
//! is the host's.

use std::collections::BTreeMap;
use std::ptr;

use super::gpu::Gpu;
use crate::process::Access;
use crate::sync::Lock;

#[derive(Default)]
pub(super) struct Views(Lock<BTreeMap<u64, View>>);

struct View {
    size: usize,
    /// The first is the one whose memory it is.
    grants: Vec<(&'static Gpu, Option<Access>)>,
}

/// One view. It is forgotten before its addresses are given up, since another may then get them.
pub(super) struct Listing {
    views: &'static Views,
    address: u64,
}

impl Views {
    /// Nobody may touch it yet.
    pub(super) fn list(&'static self, address: u64, size: usize, owner: &'static Gpu) -> Listing {
        self.0.lock().insert(address, View { size, grants: vec![(owner, None)] });
        Listing { views: self, address }
    }

    pub(super) fn has(&self, address: u64) -> bool {
        self.0.lock().contains_key(&address)
    }

    /// The GPUs that have `access` to all of a range, its owner first. None if it starts in no view.
    pub(super) fn users(
        &self,
        address: u64,
        size: usize,
        access: Access,
    ) -> Option<Vec<&'static Gpu>> {
        let views = self.0.lock();
        let (&start, first) = views.range(..=address).next_back()?;
        if address - start >= first.size as u64 {
            return None;
        }
        let covered =
            || views.range(start..address.saturating_add(size as u64)).map(|(_, view)| view);
        let may = |gpu: &&Gpu| covered().all(|view| view.allows(gpu, access));
        Some(first.grants.iter().map(|(gpu, _)| *gpu).filter(may).collect())
    }
}

impl View {
    fn allows(&self, gpu: &Gpu, wanted: Access) -> bool {
        let granted =
            self.grants.iter().find(|(other, _)| ptr::eq(*other, gpu)).and_then(|it| it.1);
        granted.is_some_and(|granted| granted == Access::Write || granted == wanted)
    }
}

impl Listing {
    pub(super) fn grant(&self, gpu: &'static Gpu, access: Option<Access>) {
        let mut views = self.views.0.lock();
        let Some(View { grants, .. }) = views.get_mut(&self.address) else { return };
        match grants.iter_mut().find(|(other, _)| ptr::eq(*other, gpu)) {
            Some((_, granted)) => *granted = access,
            None => grants.push((gpu, access)),
        }
    }

    pub(super) fn forget(&self) {
        self.views.0.lock().remove(&self.address);
    }
}
