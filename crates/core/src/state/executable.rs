//! A code object loaded on one agent, and the kernels and globals in it.

use std::any::Any;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use bytes::Bytes;
use once_cell::sync::OnceCell;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::agent::{
    Agent, Bindings, DeviceAddress, Dispatch, HostGlobals, Image, LoadedKernel, Memory, Place,
    Priority, Shape, Work,
};
use crate::error::{Result, error, say};
use crate::process;
use hipstate_format::{
    Interface, KernelDescriptor, KernelKind, KernelMetadata, Layout, demangle, sort,
};

/// A code object loaded on one agent. It stays loaded while a clone or one of its kernels lives.
#[derive(Clone)]
pub struct Executable(Arc<Loaded>);

struct Loaded {
    agent: Agent,
    path: PathBuf,
    image: Arc<dyn Image>,
    /// Sorted by name. The image is asked for a descriptor's address when it is first needed.
    kernels: Vec<(KernelMetadata<'static>, OnceCell<Arc<LoadedKernel>>)>,
    /// The size of each variable, and the address of those that the image does not hold.
    globals: FxHashMap<String, (usize, Option<DeviceAddress>)>,
    host_globals: Option<Arc<dyn HostGlobals>>,
    /// Set once the constructors have run.
    initialized: OnceCell<()>,
    needs_fini: AtomicBool,
    /// The memory of each `__managed__` variable, by its address.
    managed: FxHashMap<DeviceAddress, Arc<Memory>>,
}

/// A variable as kernels see it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Global {
    /// Its first byte.
    pub address: DeviceAddress,
    /// Its length in bytes.
    pub size: usize,
}

impl Executable {
    pub(super) fn load(
        agent: &Agent,
        path: &Path,
        code: Bytes,
        mut managed: Vec<(String, Arc<Memory>)>,
        bind: impl FnOnce(&[&str]) -> Result<Bindings>,
    ) -> Result<Self> {
        let Interface { kernels, variables, undefined } = Interface::of(&code)?;
        let kernels = kernels.into_iter().map(|it| (it.into_owned(), OnceCell::new()));
        let mut kernels: Vec<_> = kernels.collect();
        sort::by(&mut kernels, |(a, _), (b, _)| a.name.cmp(&b.name));

        let variables = variables.into_iter().map(|(name, size)| (name.into(), (size as _, None)));
        let mut globals: FxHashMap<String, (usize, _)> = variables.collect();

        let bindings = bind(&undefined)?;
        let bound =
            bindings.globals.iter().map(|it| (it.name.clone(), (it.size, Some(it.address))));
        globals.extend(bound);
        let host_globals = bindings.owner.clone();
        let load = || agent.backend().load(code.clone(), bindings);
        let image = agent.timed(Work::Load { file: path, bytes: code.len() }, load)?;
        managed.extend(unregistered_managed(agent, &*image, &globals, &managed)?);
        for (name, memory) in &managed {
            // The symbol holds the variable's address. The compiler drops it if no kernel uses it.
            if let Some((size, _)) = globals.get_mut(name) {
                let (pointer, value) = (image.variable(name)?, memory.address.get());
                // SAFETY: from a local, to no more than the symbol's bytes.
                unsafe {
                    agent.backend().copy(pointer.get(), &raw const value as u64, 8.min(*size))?
                };
            }
            globals.insert(name.clone(), (memory.size, Some(memory.address)));
        }

        let (agent, path, needs_fini) = (agent.clone(), path.into(), false.into());
        let loaded = Loaded {
            agent,
            path,
            image,
            kernels,
            globals,
            host_globals,
            initialized: OnceCell::new(),
            needs_fini,
            managed: managed.into_iter().map(|(_, memory)| (memory.address, memory)).collect(),
        };
        Ok(Self(Arc::new(loaded)))
    }

    /// Runs the constructors of its globals, unless they have run. [`Stream::launch`](crate::Stream::launch)
    /// does this, so it is for those who dispatch a kernel's descriptor by other means.
    ///
    /// # Safety
    ///
    /// The constructors are kernels, and so are the destructors that dropping the last handle will
    /// then run. They must be safe to launch.
    #[inline]
    pub unsafe fn initialize(&self) -> Result<()> {
        let run = || {
            process::check_not_forked()?;
            self.0.run_all(KernelKind::Init)?;
            let has_destructors = self.0.of_kind(KernelKind::Fini).next().is_some();
            self.0.needs_fini.store(has_destructors, Ordering::Relaxed);
            Ok(())
        };
        self.0.initialized.get_or_try_init(run).copied()
    }

    /// The agent that it is loaded on.
    pub fn agent(&self) -> &Agent {
        &self.0.agent
    }

    /// The file that it came from.
    pub(super) fn path(&self) -> &Path {
        &self.0.path
    }

    /// The mangled names of its kernels, sorted.
    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.0.kernels.iter().map(|(metadata, _)| &*metadata.name)
    }

    /// The kernel of this mangled name.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        process::check_not_forked()?;
        let index = self.0.kernels.binary_search_by(|(metadata, _)| (*metadata.name).cmp(name));
        let index = index.map_err(|_| self.lacks("kernel", name))?;
        Ok(Kernel { loaded: self.0.kernel(index)?, executable: self.clone() })
    }

    /// The variable of this mangled name.
    pub fn global(&self, name: &str) -> Result<Global> {
        process::check_not_forked()?;
        let &(size, bound) =
            self.0.globals.get(name).ok_or_else(|| self.lacks("variable", name))?;
        Ok(Global { address: bound.map_or_else(|| self.0.image.variable(name), Ok)?, size })
    }

    /// Whether the host shares one of its variables.
    pub(crate) fn is_managed(&self, global: Global) -> bool {
        self.0.managed.contains_key(&global.address)
    }

    /// Each `__managed__` variable's name and memory.
    pub(super) fn managed_variables(&self) -> Vec<(String, Arc<Memory>)> {
        let memory = |address: Option<_>| self.0.managed.get(&address?).cloned();
        let globals = self.0.globals.iter();
        globals.filter_map(|(name, (_, address))| Some((name.clone(), memory(*address)?))).collect()
    }

    fn lacks(&self, what: &str, name: &str) -> crate::Error {
        let (path, target) = (self.0.path.display(), self.0.agent.target());
        error!(NotFound, "{path} has no {what} {} in its code for {target}", demangle(name))
    }

    /// Tells whether it is still loaded, and does not keep it so.
    pub(crate) fn watch(&self) -> Weak<dyn Any + Send + Sync> {
        Arc::downgrade(&self.0) as _
    }

    #[inline]
    pub(super) fn needs_fini(&self) -> bool {
        self.0.needs_fini.load(Ordering::Relaxed)
    }

    /// Whether dropping it takes more from a running kernel than its image.
    #[inline]
    pub(crate) fn has_more_than_code(&self) -> bool {
        self.needs_fini() || !self.0.managed.is_empty()
    }

    /// Runs the destructors of its globals, once.
    pub(super) fn finish(&self) {
        self.0.finish();
    }
}

/// Gives memory to the `__managed__` variables that no constructor has announced, as in a module.
/// The code holds the initial value of `NAME` under `NAME.managed`.
fn unregistered_managed(
    agent: &Agent,
    image: &dyn Image,
    globals: &FxHashMap<String, (usize, Option<DeviceAddress>)>,
    registered: &[(String, Arc<Memory>)],
) -> Result<Vec<(String, Arc<Memory>)>> {
    let registered: FxHashSet<_> = registered.iter().map(|(name, _)| name.as_str()).collect();
    let mut managed = Vec::new();
    for (symbol, &(size, _)) in globals {
        let Some(name) = symbol.strip_suffix(".managed").filter(|it| !registered.contains(it))
        else {
            continue;
        };
        let memory = agent.backend().allocate(size.max(1), Place::Host)?;
        let initial = image.variable(symbol)?;
        // SAFETY: from the symbol's bytes, to new memory of their size.
        unsafe { agent.backend().copy(memory.address.get(), initial.get(), size)? };
        managed.push((name.into(), Arc::new(memory)));
    }
    Ok(managed)
}

impl Loaded {
    fn kernel(&self, index: usize) -> Result<Arc<LoadedKernel>> {
        let (metadata, loaded) = &self.kernels[index];
        let find = || {
            let descriptor = self.image.kernel(&metadata.symbol)?;
            let mut metadata = metadata.clone();
            self.image.complete(descriptor, &mut metadata)?;
            Ok(Arc::new(LoadedKernel::new(self.image.clone(), descriptor, metadata)))
        };
        loaded.get_or_try_init(find).cloned()
    }

    /// Where LLVM has made a kernel that runs all the others of the kind, only that one.
    fn of_kind(&self, kind: KernelKind) -> impl Iterator<Item = usize> {
        let all = (0..self.kernels.len()).filter(move |&index| self.kernels[index].0.kind == kind);
        let chief =
            all.clone().find(|&index| self.kernels[index].0.name.starts_with("amdgcn.device."));
        all.filter(move |&index| chief.is_none_or(|chief| chief == index))
    }

    /// Runs the constructors or the destructors of device globals, and waits for them.
    fn run_all(&self, kind: KernelKind) -> Result<()> {
        for index in self.of_kind(kind) {
            let (kernel, queue) =
                (self.kernel(index)?, self.agent.backend().queue(Priority::Normal)?);
            queue.dispatch(&Dispatch {
                kernel: &kernel,
                shape: Shape::ONE_WORK_ITEM,
                arguments: &[],
            })?;
            queue.fence(false)?.wait()?;
        }
        Ok(())
    }

    fn finish(&self) {
        if self.needs_fini.swap(false, Ordering::Relaxed)
            && !process::is_forked()
            && let Err(error) = self.run_all(KernelKind::Fini)
        {
            say(error.in_file(&self.path));
        }
    }
}

impl Drop for Loaded {
    fn drop(&mut self) {
        self.finish();
    }
}

impl PartialEq for Executable {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Executable {}

impl fmt::Debug for Executable {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Executable({:?}, {:?})", self.0.path, self.0.agent)
    }
}

/// A kernel that is ready to launch on one agent. It keeps its code loaded, even past `dlclose`.
#[derive(Clone)]
pub struct Kernel {
    executable: Executable,
    loaded: Arc<LoadedKernel>,
}

impl Kernel {
    /// Its mangled name.
    pub fn name(&self) -> &str {
        &self.loaded.metadata.name
    }

    /// The code object that holds it.
    pub fn executable(&self) -> &Executable {
        &self.executable
    }

    /// The sizes, alignments and offsets of its arguments.
    #[inline]
    pub fn layout(&self) -> &Layout {
        &self.loaded.metadata.layout
    }

    /// Where its descriptor is: the `kernel_object` of a dispatch packet.
    pub fn descriptor_address(&self) -> DeviceAddress {
        self.loaded.descriptor
    }

    /// Its descriptor as loaded, read through the host's view of the code.
    pub fn descriptor(&self) -> Result<KernelDescriptor> {
        Ok(KernelDescriptor::parse(&self.descriptor_bytes()?, self.descriptor_version())?)
    }

    #[doc(hidden)]
    pub fn descriptor_bytes(&self) -> Result<Vec<u8>> {
        process::check_not_forked()?;
        let length = KernelDescriptor::len_in(self.descriptor_version());
        self.loaded.image.read(self.loaded.descriptor, length)
    }

    fn descriptor_version(&self) -> u8 {
        if self.loaded.metadata.symbol.ends_with(".kd") { 3 } else { 2 }
    }

    #[doc(hidden)]
    #[inline]
    pub fn loaded(&self) -> &LoadedKernel {
        &self.loaded
    }

    /// Makes `watcher` point to it, at no cost if it does already.
    #[inline(always)]
    pub(crate) fn watch(&self, watcher: &mut Weak<LoadedKernel>) {
        if watcher.as_ptr() != Arc::as_ptr(&self.loaded) {
            *watcher = Arc::downgrade(&self.loaded);
        }
    }

    #[inline]
    pub(crate) fn has_host_globals(&self) -> bool {
        self.executable.0.host_globals.is_some()
    }

    /// Has `wait` called before a library goes whose globals it may use, and returns whether it may.
    pub(crate) fn guard_host_globals(&self, wait: fn()) -> bool {
        self.executable.0.host_globals.as_ref().inspect(|it| it.set_waiter(wait)).is_some()
    }

    /// Unpins the globals of libraries that are gone, so that touching one is a fault and no crash.
    #[inline]
    pub(crate) fn check_host_globals(&self) {
        if let Some(globals) = &self.executable.0.host_globals {
            globals.check();
        }
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "Kernel({:?}, {:?})", demangle(self.name()), self.executable)
    }
}
