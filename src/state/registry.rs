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
use rustc_hash::FxHashMap;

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
            // SAFETY: whoever registered it promised that it is there while it is in use.
            let module = unsafe {
                match &library {
                    Some(library) => library.module_at(self.address)?,
                    None => {
                        let path = Path::new("a bundle in memory");
                        Module::new(path, 0, image::copy(path, self.address)?)
                    }
                }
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
pub(super) type Forgotten = Option<(Arc<Registered>, Option<Arc<Module>>)>;

impl Registry {
    pub(super) fn add_bundle(&mut self, address: usize) -> Forgotten {
        let forgotten =
            if self.released.contains_key(&address) { self.forget(address) } else { None };
        let bundle = || Arc::new(Registered { address, found: OnceCell::new() });
        let new = || Registration { bundle: bundle(), holders: 0, keys: Vec::new() };
        self.bundles.entry(address).or_insert_with(new).holders += 1;
        forgotten
    }

    pub(super) fn add_symbol(&mut self, bundle: usize, key: usize, name: *const c_char) {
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
            None => drop(self.forget(address)),
        }
        Some(bundle)
    }

    pub(super) fn has_released(&self) -> bool {
        !self.released.is_empty()
    }

    /// Forgets the bundles of libraries that have been seen to be gone.
    pub(super) fn sweep(&mut self) -> Vec<Forgotten> {
        let gone = self.released.iter().filter(|(_, library)| library.is_gone());
        let gone: Vec<_> = gone.map(|(&address, _)| address).collect();
        gone.into_iter().map(|address| self.forget(address)).collect()
    }

    fn forget(&mut self, address: usize) -> Forgotten {
        let Registration { bundle, keys, .. } = self.bundles.remove(&address)?;
        for key in keys {
            let mut owners = self
                .first
                .remove(&key)
                .into_iter()
                .chain(self.others.remove(&key).unwrap_or_default());
            if let Some(first) = owners.find(|owner| owner.bundle != address) {
                self.first.insert(key, first);
                let others: Vec<_> = owners.filter(|owner| owner.bundle != address).collect();
                self.others.extend((!others.is_empty()).then_some((key, others)));
            }
        }
        let library = self.released.remove(&address);
        Some((bundle, library.and_then(|library| library.forget_module(address))))
    }

    /// The bundles that claim `key`, each with its name for it, and whether they are still held.
    /// The registry must have been swept.
    pub(super) fn owners(&self, key: usize) -> (Vec<(Arc<Registered>, String)>, bool) {
        let all =
            || self.first.get(&key).into_iter().chain(self.others.get(&key).into_iter().flatten());
        let is_held = |owner: &Owner| !self.released.contains_key(&owner.bundle);
        let any_held = all().any(is_held);
        let describe = |owner: &Owner| {
            // SAFETY: the name lies in the bundle's library, which has not been seen to go.
            let name = unsafe { CStr::from_ptr(owner.name as *const c_char) };
            (self.bundles[&owner.bundle].bundle.clone(), name.to_string_lossy().into_owned())
        };
        (all().filter(|owner| is_held(owner) == any_held).map(describe).collect(), any_held)
    }
}
