//! The loaded objects, kept in step with `dlopen` and `dlclose`, and the modules in each.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use bytes::Bytes;
use once_cell::sync::OnceCell;
use rustc_hash::FxHashMap;

use super::image;
use super::module::Module;
use super::pins::Pins;
use super::split::{self, Split};
use crate::error::{Error, Result};
use crate::process::{self, Counters, HostSymbol, LoadedObject, ObjectFile};
use crate::sync::Lock;
use hipstate_format::kpack::{self, Wrapper};
use hipstate_format::nvidia::fatbin;
use hipstate_format::{FormatError, bundles, sort};

pub(super) const SECTIONS: [&str; 2] = [".hip_fatbin", ".kernel"];
/// The local symbol that nvcc puts on each source file's fat binary.
const FATBIN_LABEL: &str = "fatbinData";
/// Sorting a library's symbols costs about as much as going through them this many times.
const SCANS_BEFORE_INDEX: usize = 8;

#[derive(Default)]
pub(super) struct Libraries {
    known: Lock<(Counters, Arc<[Arc<Library>]>)>,
    departures: AtomicUsize,
}

impl Libraries {
    /// The executable, then the libraries in the order of loading.
    pub(super) fn current(&self) -> Arc<[Arc<Library>]> {
        let now = Counters::read();
        let mut known = self.known.lock();
        if known.0 == now {
            return known.1.clone();
        }
        let (counters, objects) = LoadedObject::all();
        let mut gone = known.1.to_vec();
        let library = |object| match gone.iter().position(|it| it.is(&object)) {
            Some(index) => gone.remove(index),
            None => Library::new(object),
        };
        let current: Arc<[_]> = objects.into_iter().map(library).collect();
        *known = (counters, current.clone());
        for library in &gone {
            library.is_gone.store(true, Ordering::Relaxed);
            library.pins.clear();
        }
        self.departures.fetch_add(gone.len(), Ordering::Release);
        drop(known);
        gone.iter().for_each(|library| library.forget_modules());
        current
    }

    /// How many have been seen to be gone.
    pub(super) fn departures(&self) -> usize {
        self.departures.load(Ordering::Acquire)
    }

    pub(super) fn containing(&self, address: usize) -> Option<Arc<Library>> {
        self.current().iter().find(|library| library.object.contains(address)).cloned()
    }

    pub(super) fn forget_modules(&self) {
        let known = self.known.lock().1.clone();
        known.iter().for_each(|library| library.forget_modules());
    }
}

/// The executable or a shared library. Each part is read when it is first needed.
pub(super) struct Library {
    pub(super) object: Arc<LoadedObject>,
    pub(super) pins: Pins,
    is_gone: AtomicBool,
    /// Whether its closing will be announced, and whether it has been.
    is_guarded: AtomicBool,
    is_closed: AtomicBool,
    file: OnceCell<ObjectFile>,
    /// The address of each bundle in its sections, or what is wrong there.
    bundles: OnceCell<Vec<Result<(usize, Bytes)>>>,
    /// By the address of the bundle, so that one found both ways is one module.
    modules: Lock<FxHashMap<usize, Arc<Module>>>,
    split: OnceCell<Arc<Split>>,
    /// Sorted by address.
    symbols: OnceCell<Vec<HostSymbol>>,
    /// Sorted by name, once `lookups` has reached `SCANS_BEFORE_INDEX`.
    definitions: OnceCell<Vec<HostSymbol>>,
    lookups: AtomicUsize,
    fatbin_labels: OnceCell<Vec<(u32, usize)>>,
}

impl Library {
    fn new(object: LoadedObject) -> Arc<Self> {
        let (pins, is_gone, file, bundles, modules, symbols, fatbin_labels) = Default::default();
        Arc::new(Self {
            object: Arc::new(object),
            pins,
            is_gone,
            is_guarded: false.into(),
            is_closed: false.into(),
            file,
            bundles,
            modules,
            symbols,
            split: OnceCell::new(),
            definitions: OnceCell::new(),
            lookups: 0.into(),
            fatbin_labels,
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.object.path
    }

    pub(super) fn is_gone(&self) -> bool {
        self.is_gone.load(Ordering::Relaxed)
    }

    pub(super) fn file(&self) -> Result<&ObjectFile> {
        let open = || ObjectFile::open(&self.object).map_err(|error| error.in_file(self.path()));
        self.file.get_or_try_init(open)
    }

    /// The modules in its sections, and an error for each section that is damaged.
    pub(super) fn modules(&self) -> Vec<Result<Arc<Module>>> {
        let file = match self.file() {
            Ok(file) => file,
            Err(error) => return vec![Err(error)],
        };
        let module = |(address, stored): (usize, Bytes)| {
            let new = || self.module_in(file, stored);
            self.modules.lock().entry(address).or_insert_with(new).clone()
        };
        let mut split = Vec::new();
        for (start, section) in file.sections_named(&[kpack::WRAPPER_SECTION]) {
            split.extend(Wrapper::all(&section).map(|(at, _)| self.module_at(start + at)));
        }
        if !split.is_empty() {
            return split;
        }
        let bundles = self.bundles.get_or_init(|| self.find_bundles(file));
        bundles.iter().map(|bundle| bundle.clone().map(module)).collect()
    }

    fn module_in(&self, file: &ObjectFile, stored: Bytes) -> Arc<Module> {
        Module::in_file(self.path(), file.offset_of(&stored), stored, self.object.is_permanent)
    }

    /// Keeps its pinned variables mapped for the kernels that `wait` waits for, if it is closed.
    pub(super) fn guard_pins(self: &Arc<Self>, wait: impl Fn() + Send + Sync + 'static) {
        if self.object.is_permanent || self.is_guarded.swap(true, Ordering::Relaxed) {
            return;
        }
        let library = Arc::downgrade(self);
        let close = move |run_destructors: &dyn Fn()| {
            wait();
            run_destructors();
            if let Some(library) = library.upgrade() {
                library.is_closed.store(true, Ordering::Relaxed);
                library.pins.clear();
            }
            // Another thread may have launched meanwhile. From here on, its kernels fault.
            wait();
        };
        process::on_close(&self.object, Box::new(close));
    }

    /// One that was closed and opened again is another, wherever it lies.
    fn is(&self, object: &LoadedObject) -> bool {
        self.object.is_same(object) && !self.is_closed.load(Ordering::Relaxed)
    }

    fn find_bundles(&self, file: &ObjectFile) -> Vec<Result<(usize, Bytes)>> {
        let damaged = |error: FormatError, section: &[u8]| {
            Error::from(error.rebase(file.offset_of(section))).in_file(self.path())
        };
        let mut found = Vec::new();
        for (address, section) in file.sections_named(&SECTIONS) {
            found.extend(bundles(&section).map(|bundle| match bundle {
                Ok((at, bundle)) => Ok((address + at, section.slice_ref(bundle.as_bytes()))),
                Err(error) => Err(damaged(error, &section)),
            }));
        }
        for (address, section) in file.sections_named(&[fatbin::SECTION]) {
            found.extend(fatbin::all(&section).map(|fatbin| match fatbin {
                Ok((at, fatbin)) => Ok((address + at, section.slice_ref(fatbin))),
                Err(error) => Err(damaged(error, &section)),
            }));
        }
        found
    }

    pub(super) fn links_hip(&self) -> bool {
        let needed = self.file().ok().and_then(ObjectFile::dynamic).unwrap_or_default().needed;
        needed.iter().any(|name| name.starts_with(b"libamdhip64"))
    }

    pub(super) fn has_nvidia_code(&self) -> bool {
        self.file().is_ok_and(|file| !file.sections_named(&[fatbin::SECTION]).is_empty())
    }

    /// The fat binary that nvcc built from the same source file as a local symbol.
    pub(super) fn module_beside(&self, symbol: &HostSymbol) -> Option<Arc<Module>> {
        let labels = self.fatbin_labels.get_or_init(|| {
            self.file().map(|file| file.local_labels(FATBIN_LABEL)).unwrap_or_default()
        });
        let mut own = labels.iter().filter(|(unit, _)| Some(*unit) == symbol.unit);
        let (&(_, address), None) = (own.next()?, own.next()) else { return None };
        self.modules();
        self.modules.lock().get(&address).cloned()
    }

    /// The module of a bundle, or of a split library's wrapper, that the library has registered.
    pub(super) fn module_at(&self, address: usize) -> Result<Arc<Module>> {
        if let Some(module) = self.modules.lock().get(&address) {
            return Ok(module.clone());
        }
        let file = self.file().ok().filter(|_| !self.object.may_differ_from_file(address));
        let module = match file.and_then(|file| Some((file, file.bytes_from(address)?))) {
            Some((file, stored)) => self.module_in(file, stored),
            // A wrapper is relocated, and so always differs from the file.
            None if let Some(wrapper) = split::wrapper_at(address) => {
                let split = self.split.get_or_try_init(|| Split::of(self.path(), wrapper))?;
                Module::in_archives(self.path(), split.clone(), wrapper.index)
            }
            None => Module::new(self.path(), image::copy(self.path(), address)?),
        };
        Ok(self.modules.lock().entry(address).or_insert(module).clone())
    }

    pub(super) fn forget_module(&self, address: usize) -> Option<Arc<Module>> {
        self.modules.lock().remove(&address)
    }

    fn forget_modules(&self) {
        // Unloading may run kernels, so it happens after the lock is let go.
        let _modules = std::mem::take(&mut *self.modules.lock());
    }

    pub(super) fn symbols_at(&self, address: usize) -> Result<&[HostSymbol]> {
        let symbols = self.symbols.get_or_try_init(|| {
            let mut symbols: Vec<_> = self.file()?.symbols().collect();
            symbols.sort_by_cached_key(|symbol| symbol.address);
            Ok::<_, Error>(symbols)
        })?;
        let rest = &symbols[symbols.partition_point(|symbol| symbol.address < address)..];
        Ok(&rest[..rest.partition_point(|symbol| symbol.address == address)])
    }

    /// What it defines under `name`. A file that cannot be read defines nothing.
    pub(super) fn symbols_named(&self, name: &str) -> Vec<HostSymbol> {
        let defined = |is_wanted: &dyn Fn(&HostSymbol) -> bool| {
            let Ok(file) = self.file() else { return Vec::new() };
            file.symbols().filter(|it| !it.is_import && is_wanted(it)).collect()
        };
        if self.lookups.fetch_add(1, Ordering::Relaxed) < SCANS_BEFORE_INDEX {
            return defined(&|symbol| symbol.name == name);
        }
        let sorted = self.definitions.get_or_init(|| {
            let mut symbols = defined(&|_| true);
            sort::by(&mut symbols, |a, b| a.name.cmp(&b.name));
            symbols
        });
        let rest = &sorted[sorted.partition_point(|symbol| symbol.name < name.as_bytes())..];
        rest.iter().take_while(|symbol| symbol.name == name).cloned().collect()
    }
}
