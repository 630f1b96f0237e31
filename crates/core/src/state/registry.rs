//! What the compiler's constructors announce: bundles, and the host addresses that stand for
//! their kernels and variables.
//!
//! A bundle is released by an exit handler, and destructors that run later may still launch its
//! kernels. So it is forgotten only once its library is gone, or is loaded afresh.

use std::collections::hash_map::Entry;
use std::ffi::{CStr, c_char};
use std::path::Path;
use std::sync::Arc;

use once_cell::sync::OnceCell;
use rustc_hash::{FxHashMap, FxHashSet};

use super::discovery::Definition;
use super::image;
use super::library::{Libraries, Library};
use super::module::Module;
use crate::error::Result;

#[derive(Default)]
pub(super) struct Registry {
    /// By the bundle's address.
    bundles: FxHashMap<usize, Registration>,
    /// The first owner of each host address, and the others: a template has one for each user.
    first: FxHashMap<usize, Owner>,
    others: FxHashMap<usize, Vec<Owner>>,
    /// The bundles that nobody holds, with their libraries.
    released: FxHashMap<usize, Arc<Library>>,
    /// How many libraries had gone at the last sweep.
    departures: usize,
}

struct Registration {
    bundle: Arc<Registered>,
    holders: usize,
    keys: Vec<usize>,
}

#[derive(Clone, Copy)]
struct Owner {
    bundle: usize,
    /// A C string in the bundle's library.
    name: usize,
}

pub(super) struct Registered {
    address: usize,
    found: OnceCell<(Option<Arc<Library>>, Arc<Module>)>,
}

impl Registered {
    pub(super) fn find(
        &self,
        libraries: &Libraries,
    ) -> Result<&(Option<Arc<Library>>, Arc<Module>)> {
        self.found.get_or_try_init(|| {
            let library = libraries.containing(self.address);
            let path = Path::new("a bundle in memory");
            let module = match &library {
                Some(library) => library.module_at(self.address)?,
                None => Module::new(path, image::copy(path, self.address)?),
            };
            Ok((library, module))
        })
    }

    pub(super) fn module(&self) -> Option<&Module> {
        self.found.get().map(|(_, module)| &**module)
    }

    pub(super) fn define(&self, name: &str, libraries: &Libraries) -> Result<Definition> {
        let (library, module) = self.find(libraries)?.clone();
        Ok(Definition { library, module, name: name.into() })
    }
}

/// What was forgotten. Dropping it unloads code, so that is left until the registry is unlocked.
pub(super) type Forgotten = Vec<(Arc<Registered>, Option<Arc<Module>>)>;

impl Registry {
    pub(super) fn add_bundle(&mut self, address: usize) -> Forgotten {
        // The library has been loaded afresh, so all that it released is of its last life.
        let forgotten = match self.released.get(&address).cloned() {
            Some(library) => self.forget_released(|other| Arc::ptr_eq(other, &library)),
            None => Vec::new(),
        };
        let bundle = || Arc::new(Registered { address, found: OnceCell::new() });
        let new = || Registration { bundle: bundle(), holders: 0, keys: Vec::new() };
        self.bundles.entry(address).or_insert_with(new).holders += 1;
        forgotten
    }

    /// # Safety
    ///
    /// `name` must be a C string that lasts as long as the bundle.
    pub(super) unsafe fn add_symbol(&mut self, bundle: usize, key: usize, name: *const c_char) {
        let Some(registration) = self.bundles.get_mut(&bundle) else { return };
        registration.keys.push(key);
        let owner = Owner { bundle, name: name as usize };
        match self.first.entry(key) {
            Entry::Vacant(slot) => _ = slot.insert(owner),
            Entry::Occupied(_) => self.others.entry(key).or_default().push(owner),
        }
    }

    pub(super) fn bundle(&self, address: usize) -> Option<Arc<Registered>> {
        self.bundles.get(&address).map(|registration| registration.bundle.clone())
    }

    /// Returns the bundle if this was its last holder.
    pub(super) fn release(
        &mut self,
        address: usize,
        library: Option<Arc<Library>>,
    ) -> Option<Arc<Registered>> {
        let registration = self.bundles.get_mut(&address)?;
        registration.holders = registration.holders.checked_sub(1)?;
        let bundle = (registration.holders == 0).then(|| registration.bundle.clone())?;
        match library {
            Some(library) => drop(self.released.insert(address, library)),
            None => drop(self.forget(&[address])),
        }
        Some(bundle)
    }

    pub(super) fn has_released(&self) -> bool {
        !self.released.is_empty()
    }

    /// Forgets the bundles of libraries that have been seen to be gone.
    pub(super) fn sweep(&mut self, libraries: &Libraries) -> Forgotten {
        let departures = libraries.departures();
        if std::mem::replace(&mut self.departures, departures) == departures {
            return Vec::new();
        }
        self.forget_released(|library| library.is_gone())
    }

    fn forget_released(&mut self, is_chosen: impl Fn(&Arc<Library>) -> bool) -> Forgotten {
        let chosen = self.released.iter().filter(|(_, library)| is_chosen(library));
        self.forget(&chosen.map(|(&address, _)| address).collect::<Vec<_>>())
    }

    /// All at once, since each of them may be an owner of one template.
    fn forget(&mut self, addresses: &[usize]) -> Forgotten {
        let (mut forgotten, mut keys) = (Vec::new(), FxHashSet::default());
        for &address in addresses {
            let Some(registration) = self.bundles.remove(&address) else { continue };
            keys.extend(registration.keys);
            let module = self.released.remove(&address).and_then(|it| it.forget_module(address));
            forgotten.push((registration.bundle, module));
        }
        for key in keys {
            let others = self.others.remove(&key).unwrap_or_default();
            let owners = self.first.remove(&key).into_iter().chain(others);
            let mut owners = owners.filter(|owner| self.bundles.contains_key(&owner.bundle));
            if let Some(first) = owners.next() {
                let others: Vec<_> = owners.collect();
                self.first.insert(key, first);
                self.others.extend((!others.is_empty()).then_some((key, others)));
            }
        }
        forgotten
    }

    /// The bundles that claim `key`, each with its name for it, and whether they are still held.
    /// The registry must have been swept.
    pub(super) fn owners(&self, key: usize) -> (Vec<(Arc<Registered>, String)>, bool) {
        let mut all = Vec::from_iter(self.first.get(&key));
        all.extend(self.others.get(&key).map_or(&[][..], Vec::as_slice));
        let is_held = |owner: &Owner| !self.released.contains_key(&owner.bundle);
        let any_held = all.iter().any(|owner| is_held(owner));
        all.retain(|owner| is_held(owner) == any_held);
        let describe = |owner: &Owner| {
            // SAFETY: the name lies in the bundle's library, which has not been seen to go.
            let name = unsafe { CStr::from_ptr(owner.name as *const c_char) };
            (self.bundles[&owner.bundle].bundle.clone(), name.to_string_lossy().into_owned())
        };
        (all.into_iter().map(describe).collect(), any_held)
    }
}
