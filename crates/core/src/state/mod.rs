//! The program state: from a host address or a name to a kernel or a global, loaded on an agent.
//!
//! A [`Library`](library::Library) owns its [`Module`]s, a module its [`Executable`]s, and a
//! [`Kernel`] keeps its executable alive. Everything is made when it is first needed.

mod binding;
mod builder;
mod cache;
mod discovery;
mod executable;
pub mod image;
mod library;
mod module;
mod nearby;
mod opened;
mod pins;
mod registration;
mod registry;
mod split;
mod suited;

use std::ffi::c_void;
use std::fmt;
use std::path::Path;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use bytes::Bytes;
use once_cell::sync::OnceCell;

use self::binding::Host;
pub use self::builder::Builder;
pub use self::cache::{KernelCache, Resolved};
use self::discovery::Definition;
pub use self::executable::{Executable, Global, Kernel};
use self::library::Library;
pub use self::module::CodeBlob;
use self::module::Module;
pub use self::opened::OpenedCode;
use self::registry::Registry;
use crate::agent::{Agent, HostRange, Observer};
use crate::error::{ErrorKind, Result, error};
use crate::process;
use hipstate_format::{CodeObject, demangle};

/// The GPU code of this process, and the agents that can run it.
///
/// Making one does no work. Each has its own agents, executables and device globals, and shares
/// none with a `libamdhip64` in the same process.
#[derive(Default)]
pub struct ProgramState {
    settings: Builder,
    agents: OnceCell<Vec<Agent>>,
    settled: suited::Settled,
    host: Arc<Host>,
    /// Entered only with no other lock held: see [`crate::sync`].
    registry: parking_lot::Mutex<Registry>,
    /// Counts the times that a registered address may have lost its meaning.
    generation: AtomicU64,
    /// Whether finding a kernel or a global runs its code's constructors. If not, launching does.
    runs_constructors: bool,
    observer: Option<Arc<dyn Observer>>,
}

impl ProgramState {
    /// A state whose agents are those of `HIPSTATE_AGENTS`, or else the default.
    pub fn new() -> Self {
        Self::default()
    }

    /// As `new`, but code is initialized as soon as it is loaded.
    ///
    /// # Safety
    ///
    /// As for [`Executable::initialize`], for all the code of the process.
    #[doc(hidden)]
    pub unsafe fn running_constructors() -> Self {
        let mut state = Self::new();
        state.runs_constructors = true;
        state
    }

    /// Has `observer` watch the agents, in place of the checks that the environment asks for.
    #[doc(hidden)]
    pub fn observed_by(mut self, observer: Arc<dyn Observer>) -> Self {
        self.observer = Some(observer);
        self
    }

    /// Chooses the agents in code.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// The agents, of which there is at least one. The first call starts them.
    pub fn agents(&self) -> Result<&[Agent]> {
        process::check_not_forked()?;
        if let Some(agents) = self.agents.get() {
            return Ok(agents);
        }
        process::watch_for_fork();
        let (choice, limits) = self.settings.resolve()?;
        let prepared =
            choice.prepare(|| self.host.libraries.current().iter().any(|it| it.has_nvidia_code()));
        let start = || prepared.start(&limits, self.observer.clone(), || self.suited());
        Ok(self.agents.get_or_try_init(start)?)
    }

    /// Every code object in the process, in the order of loading, and an error for each file or
    /// bundle that cannot be read. It unpacks all compressed bundles, but starts no agent.
    pub fn code_objects(&self) -> Vec<Result<CodeBlob>> {
        let mut all = Vec::new();
        for found in self.modules() {
            match found.and_then(|(_, module)| module.blobs()) {
                Ok(blobs) => all.extend(blobs.into_iter().map(Ok)),
                Err(error) => all.push(Err(error)),
            }
        }
        all
    }

    /// Loads all of the process's code that suits `agent`, with an error for each part that fails.
    pub fn executables(&self, agent: &Agent) -> Vec<Result<Executable>> {
        if let Err(error) = self.check(agent) {
            return vec![Err(error)];
        }
        let load = |found: Result<(_, Arc<Module>)>| {
            found.and_then(|(library, module)| self.executable(&module, Some(&library), agent))
        };
        let suits =
            |it: &Result<_>| !it.as_ref().is_err_and(|it| it.kind() == ErrorKind::NoCodeForTarget);
        self.modules().into_iter().map(load).filter(suits).collect()
    }

    /// The address and size of the host's function or variable of this mangled name.
    pub fn host_symbol(&self, name: &str) -> Result<NonNull<[u8]>> {
        process::check_not_forked()?;
        let (_, symbol) = self.host.symbol(name, None)?;
        let address = NonNull::new(symbol.address as *mut u8);
        let address =
            address.ok_or_else(|| error!(NotFound, "{} has no address", demangle(name)))?;
        Ok(NonNull::slice_from_raw_parts(address, symbol.size))
    }

    /// The mangled name of the host function at an address. A launch stub gives its kernel's name.
    pub fn function_name(&self, function: *const c_void) -> Result<String> {
        process::check_not_forked()?;
        match self.owners(function as usize).0.into_iter().next() {
            Some((_, name)) => Ok(name),
            None => {
                Ok(discovery::names_at(&self.host.libraries, function as usize)?.1.swap_remove(0))
            }
        }
    }

    /// The kernel that a `__global__` function's address stands for.
    pub fn kernel(&self, function: *const c_void, agent: &Agent) -> Result<Kernel> {
        Ok(self.resolve(function as usize, agent, Executable::kernel)?.0)
    }

    /// The kernel of this mangled name, in whichever library has it.
    pub fn kernel_by_name(&self, name: &str, agent: &Agent) -> Result<Kernel> {
        self.resolve_name(name, agent, Executable::kernel)
    }

    /// The device variable that the address of its host shadow stands for.
    pub fn global(&self, shadow: *const c_void, agent: &Agent) -> Result<Global> {
        Ok(self.resolve(shadow as usize, agent, Executable::global)?.0)
    }

    /// The device variable of this mangled name, in whichever library has it.
    pub fn global_by_name(&self, name: &str, agent: &Agent) -> Result<Global> {
        self.resolve_name(name, agent, Executable::global)
    }

    /// Loads a code object, or the part of a bundle that suits `agent`. Its undefined globals are
    /// bound as those of the process's own code are.
    ///
    /// # Safety
    ///
    /// Loading runs the constructors of device globals, and dropping the last handle runs their
    /// destructors. They are kernels, and must be safe to launch.
    pub unsafe fn load(&self, code: impl Into<Vec<u8>>, agent: &Agent) -> Result<Executable> {
        // SAFETY: the same promise.
        unsafe { self.load_named(Path::new("the given code"), code.into().into(), agent) }
    }

    /// Makes `name`, wherever code that is loaded later leaves it undefined, mean `memory`.
    ///
    /// # Safety
    ///
    /// Kernels will read and write the memory. It must stay valid while this state or anything
    /// loaded by it lives, and the host must leave it alone while such a kernel runs.
    pub unsafe fn define_global(&self, name: &str, memory: NonNull<[u8]>) -> Result<()> {
        process::check_not_forked()?;
        if memory.is_empty() {
            return Err(error!(InvalidArgument, "the memory for {} is empty", demangle(name)));
        }
        let range = HostRange { address: memory.addr().get(), size: memory.len(), writable: true };
        self.host.defined.lock().insert(name.into(), range);
        Ok(())
    }

    /// # Safety
    ///
    /// As for `load`.
    #[doc(hidden)]
    pub unsafe fn load_named(&self, path: &Path, code: Bytes, agent: &Agent) -> Result<Executable> {
        self.check(agent)?;
        let module = Module::new(path, code);
        self.suit(&module, agent);
        let executable = self.executable(&module, None, agent)?;
        // SAFETY: the same promise.
        unsafe { executable.initialize() }.map_err(|error| error.in_file(path))?;
        Ok(executable)
    }

    /// Loads a code object into a caller's HSA executable, with its undefined globals bound.
    ///
    /// # Safety
    ///
    /// `executable` must be an `hsa_executable_t`.
    #[doc(hidden)]
    pub unsafe fn load_into(&self, executable: u64, code: &[u8], agent: &Agent) -> Result<()> {
        self.check(agent)?;
        let object = CodeObject::parse(code)?;
        // Vendors' loaders trust their input.
        object.segments()?;
        object.relocations()?;
        let bindings =
            self.host.bind(&object.imports()?, None, Path::new("the given code"), agent)?;
        // SAFETY: the same promise.
        unsafe { agent.backend().load_into(executable, Bytes::copy_from_slice(code), bindings) }
    }

    /// Finds what `key` stands for, and says whether its library will announce its own unloading.
    #[doc(hidden)]
    pub fn resolve<T>(
        &self,
        key: usize,
        agent: &Agent,
        take: impl Fn(&Executable, &str) -> Result<T>,
    ) -> Result<(T, bool)> {
        self.check(agent)?;
        let libraries = &self.host.libraries;
        let take = |found: Result<Definition>| {
            found.and_then(|found| take(&self.open(&found, agent)?, &found.name))
        };
        let (owners, is_held) = self.owners(key);
        let mut attempts = owners.iter().map(|(bundle, name)| take(bundle.define(name, libraries)));
        let found = match attempts.next() {
            None => take(discovery::by_address(libraries, key, agent)),
            // Another owner of a template may have been built for more targets.
            Some(first) => first.or_else(|error| attempts.find_map(Result::ok).ok_or(error)),
        };
        Ok((found?, is_held))
    }

    #[doc(hidden)]
    pub fn resolve_name<T>(
        &self,
        name: &str,
        agent: &Agent,
        take: impl Fn(&Executable, &str) -> Result<T>,
    ) -> Result<T> {
        self.check(agent)?;
        take(&self.open(&discovery::by_name(&self.host.libraries, name, agent)?, agent)?, name)
    }

    fn open(&self, found: &Definition, agent: &Agent) -> Result<Executable> {
        let executable = self.executable(&found.module, found.library.as_ref(), agent);
        executable
            .map_err(|error| error.context(format_args!("cannot load {}", demangle(&found.name))))
    }

    fn executable(
        &self,
        module: &Module,
        own: Option<&Arc<Library>>,
        agent: &Agent,
    ) -> Result<Executable> {
        let bind = |names: &[&str]| self.host.bind(names, own, &module.path, agent);
        let executable = module.executable(agent, bind)?;
        if self.runs_constructors {
            // SAFETY: the promise made to `running_constructors`.
            unsafe { executable.initialize() }.map_err(|error| error.in_file(&module.path))?;
        }
        Ok(executable)
    }

    fn modules(&self) -> Vec<Result<(Arc<Library>, Arc<Module>)>> {
        if let Err(error) = process::check_not_forked() {
            return vec![Err(error)];
        }
        let of = |library: &Arc<Library>| {
            let library = library.clone();
            library.modules().into_iter().map(move |module| Ok((library.clone(), module?)))
        };
        self.host.libraries.current().iter().flat_map(of).collect()
    }

    fn check(&self, agent: &Agent) -> Result<()> {
        if self.agents()?.get(agent.index()) != Some(agent) {
            return Err(error!(InvalidArgument, "the agent belongs to another program state"));
        }
        Ok(())
    }
}

impl Drop for ProgramState {
    fn drop(&mut self) {
        if process::is_forked() {
            std::mem::forget((self.host.clone(), self.agents.take()));
        } else {
            // An executable holds the host, whose libraries hold the executable.
            self.host.libraries.forget_modules();
        }
    }
}

impl fmt::Debug for ProgramState {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter
            .debug_struct("ProgramState")
            .field("agents", &self.agents.get())
            .finish_non_exhaustive()
    }
}
