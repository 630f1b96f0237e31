//! One bundle of code objects, and what has been loaded from it for each agent.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use once_cell::sync::OnceCell;
use rustc_hash::{FxHashMap, FxHashSet};

use super::executable::Executable;
use super::split::Split;
use crate::agent::{Agent, Bindings, Memory};
use crate::error::{Error, Result, error};
use crate::sync::Lock;
use hipstate_format::nvidia::{Cubin, Ptx, fatbin, source_name};
use hipstate_format::{Bundle, CodeObject, Content, Entry, FormatError, Rejection, Target, kpack};

/// The machine code of one translation unit or library, for one target.
#[derive(Clone)]
pub struct CodeBlob {
    library: PathBuf,
    target: Target,
    bytes: Bytes,
}

impl CodeBlob {
    /// The executable or shared library that carries it.
    pub fn library(&self) -> &Path {
        &self.library
    }

    /// What it was built for.
    pub fn target(&self) -> &Target {
        &self.target
    }

    /// The code object or cubin, an ELF file, or the PTX text.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }
}

impl std::fmt::Debug for CodeBlob {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(
            formatter,
            "CodeBlob({:?}, {}, {} bytes)",
            self.library,
            self.target,
            self.bytes.len()
        )
    }
}

#[derive(Default)]
pub(super) struct Module {
    /// The file that it came from, and where in it.
    pub(super) path: PathBuf,
    offset: usize,
    /// A bundle, perhaps compressed, a fat binary, or a bare code object, cubin or PTX.
    stored: Bytes,
    /// In place of `stored`: the library's kpack archives, and the module's index in them.
    split: Option<(Arc<Split>, u64)>,
    /// If not, `stored` is a mapping of a file that may be rebuilt once its library is closed.
    is_lasting: bool,
    /// Each `__managed__` variable's name and memory.
    pub(super) managed: Lock<Vec<(String, Arc<Memory>)>>,
    /// By agent.
    slots: Lock<Vec<Arc<Slot>>>,
    plain: OnceCell<Bytes>,
}

#[derive(Default)]
struct Slot {
    part: OnceCell<Arc<Module>>,
    names: OnceCell<Arc<Names>>,
    executable: OnceCell<Executable>,
}

/// The kernels and variables of a module.
#[derive(Default)]
pub(super) struct Names {
    /// Each with whether it is static, where its name would not show that.
    pub(super) exact: FxHashMap<Box<str>, bool>,
    /// The host's globals that it uses.
    pub(super) imports: FxHashSet<Box<str>>,
    by_source: OnceCell<FxHashMap<String, Vec<Box<str>>>>,
}

impl Names {
    /// Those whose [`source_name`] this is.
    pub(super) fn spelled(&self, spelling: &str) -> &[Box<str>] {
        let by_source = self.by_source.get_or_init(|| {
            let mut by_source = FxHashMap::<_, Vec<_>>::default();
            for name in self.exact.keys() {
                by_source.entry(source_name(name)).or_default().push(name.clone());
            }
            by_source
        });
        by_source.get(spelling).map_or(&[], Vec::as_slice)
    }
}

fn target_of_code(entry: &Entry<'_>) -> Option<Target> {
    let is_code = matches!(entry.content, Content::CodeObject(_)) || entry.content.is_nvidia();
    entry.target.clone().filter(|_| is_code)
}

impl Module {
    pub(super) fn new(path: &Path, stored: Bytes) -> Arc<Self> {
        Self::in_file(path, 0, stored, true)
    }

    pub(super) fn in_file(
        path: &Path,
        offset: usize,
        stored: Bytes,
        is_lasting: bool,
    ) -> Arc<Self> {
        Arc::new(Self { path: path.into(), offset, stored, is_lasting, ..Self::default() })
    }

    pub(super) fn in_archives(path: &Path, split: Arc<Split>, index: u64) -> Arc<Self> {
        Arc::new(Self { path: path.into(), split: Some((split, index)), ..Self::default() })
    }

    /// Of a module in archives, the code object for `agent`, as a module of its own.
    fn part(&self, agent: &Agent) -> Result<Option<Arc<Self>>> {
        let Some((split, index)) = &self.split else { return Ok(None) };
        let read = || split.code(*index, agent.target()).map(|(path, code)| Self::new(&path, code));
        self.slot(agent).part.get_or_try_init(read).cloned().map(Some)
    }

    fn slot(&self, agent: &Agent) -> Arc<Slot> {
        let mut slots = self.slots.lock();
        let count = slots.len().max(agent.index() + 1);
        slots.resize_with(count, Arc::default);
        slots[agent.index()].clone()
    }

    /// Names the file, and counts the offset from its start. `error` counts in the plain bundle.
    fn corrupt(&self, error: FormatError) -> Error {
        let error = match Bundle::parse(&self.stored) {
            Ok(bundle) => bundle.locate(error),
            Err(_) => error,
        };
        Error::from(error.rebase(self.offset)).in_file(&self.path)
    }

    fn plain(&self) -> Result<&Bytes> {
        self.plain.get_or_try_init(|| {
            if !Bundle::starts(&self.stored) {
                return Ok(self.stored.clone());
            }
            match Bundle::parse(&self.stored).and_then(|bundle| bundle.unpack()) {
                Ok(Cow::Borrowed(plain)) => Ok(self.stored.slice_ref(plain)),
                Ok(Cow::Owned(plain)) => Ok(plain.into()),
                Err(error) => Err(Error::from(error.rebase(self.offset)).in_file(&self.path)),
            }
        })
    }

    fn entries(&self) -> Result<Vec<Entry<'_>>> {
        let plain = self.plain()?;
        if self.is_nvidia() {
            return fatbin::entries(plain, true).map_err(|error| self.corrupt(error));
        } else if Ptx::starts(plain) {
            Ptx::parse(plain).map_err(|error| self.corrupt(error))?;
            return Ok(vec![Entry::new("PTX".into(), 0, plain)]);
        } else if plain.starts_with(&object::elf::ELFMAG) {
            let entry = Entry::new("code object".into(), 0, plain);
            let checked = match entry.content {
                Content::Unknown => CodeObject::parse(plain).map(drop),
                Content::Cubin { .. } => Cubin::parse(plain).map(drop),
                _ => Ok(()),
            };
            checked.map_err(|error| self.corrupt(error))?;
            return Ok(vec![entry]);
        }
        hipstate_format::entries(plain).map_err(|error| self.corrupt(error))
    }

    /// An entry's code. A fat binary compresses each by itself.
    fn code(&self, entry: &Entry<'_>) -> Result<Bytes> {
        match entry.unpack().map_err(|error| self.corrupt(error))? {
            Cow::Borrowed(code) => Ok(self.plain()?.slice_ref(code)),
            Cow::Owned(code) => Ok(code.into()),
        }
    }

    /// The same, for what may outlive the library.
    fn lasting_code(&self, entry: &Entry<'_>) -> Result<Bytes> {
        let code = self.code(entry)?;
        let is_mapped = !self.is_lasting && self.stored.as_ptr_range().contains(&code.as_ptr());
        Ok(if is_mapped { Bytes::copy_from_slice(&code) } else { code })
    }

    pub(super) fn targets(&self) -> Result<Vec<Target>> {
        if let Some((split, index)) = &self.split {
            return Ok(split.targets(*index));
        }
        Ok(self.entries()?.iter().filter_map(target_of_code).collect())
    }

    pub(super) fn blobs(&self) -> Result<Vec<CodeBlob>> {
        let mut blobs = Vec::new();
        if let Some((split, index)) = &self.split {
            let (targets, library) = (split.targets(*index), &self.path);
            if targets.is_empty() {
                return Err(split.explain(*index, &Target::lenient(kpack::PLACEHOLDER)));
            }
            for target in targets {
                let bytes = split.code(*index, &target)?.1;
                blobs.push(CodeBlob { library: library.clone(), target, bytes });
            }
            return Ok(blobs);
        }
        for entry in self.entries()?.iter() {
            if let Some(target) = target_of_code(entry) {
                let bytes = self.lasting_code(entry)?;
                blobs.push(CodeBlob { library: self.path.clone(), target, bytes });
            }
        }
        Ok(blobs)
    }

    pub(super) fn is_nvidia(&self) -> bool {
        self.stored.starts_with(fatbin::MAGIC)
    }

    /// With no code for `agent` it answers for another target, so that loading it then says what
    /// is missing.
    pub(super) fn names(&self, agent: &Agent) -> Result<Arc<Names>> {
        if let Some(part) = self.part(agent)? {
            return part.names(agent);
        }
        let read = || {
            let entries = self.entries()?;
            let any =
                || entries.iter().find(|it| it.claims_code_object() || it.content.is_nvidia());
            let Some(entry) = hipstate_format::select(&entries, agent.target()).ok().or_else(any)
            else {
                return Ok(Arc::default());
            };
            let code = self.code(entry)?;
            let imports = CodeObject::parse(&code).and_then(|object| object.imports());
            let imports = imports.unwrap_or_default().into_iter().map(Box::from).collect();
            let names = hipstate_format::defined_names(&code);
            let names = names.map_err(|error| self.corrupt(entry.locate(error)))?;
            Ok(Arc::new(Names {
                exact: names.into_iter().collect(),
                imports,
                by_source: OnceCell::new(),
            }))
        };
        self.slot(agent).names.get_or_try_init(read).cloned()
    }

    /// Loads the code that suits `agent`, the first time. `bind` places its undefined globals.
    pub(super) fn executable(
        &self,
        agent: &Agent,
        bind: impl FnOnce(&[&str]) -> Result<Bindings>,
    ) -> Result<Executable> {
        let load = || {
            let part = self.part(agent)?;
            let source = part.as_deref().unwrap_or(self);
            let entries = source.entries()?;
            let entry = hipstate_format::select(&entries, agent.target())
                .map_err(|rejected| source.explain(&entries, &rejected, agent.target()))?;
            let code = source.lasting_code(entry)?;
            let managed = self.managed.lock().clone();
            Executable::load(agent, &self.path, code, managed, bind).map_err(|error| {
                match error.format_error() {
                    Some(cause) => source.corrupt(entry.locate(cause.clone())),
                    None => error.in_file(&self.path),
                }
            })
        };
        self.slot(agent).executable.get_or_try_init(load).cloned()
    }

    pub(super) fn loaded(&self) -> Vec<Executable> {
        self.slots.lock().iter().filter_map(|slot| slot.executable.get().cloned()).collect()
    }

    fn explain(
        &self,
        entries: &[Entry<'_>],
        rejected: &[(String, Rejection)],
        agent: &Target,
    ) -> Error {
        // An entry that is labelled for this agent, but is no code object, is damaged.
        let is_for_agent = |entry: &&Entry<'_>| {
            entry.target.as_ref().is_some_and(|target| agent.accepts(target).is_ok())
        };
        let mut damaged =
            entries.iter().filter(is_for_agent).filter(|it| it.content == Content::Unknown);
        if let Some(entry) = damaged.next().filter(|_| !self.is_nvidia())
            && let Err(error) = CodeObject::parse(entry.data)
        {
            return self.corrupt(error.rebase(entry.range.start));
        }
        let carried: Vec<_> =
            rejected.iter().map(|(label, why)| format!("{label} ({why})")).collect();
        let carried = if carried.is_empty() { "no GPU code".into() } else { carried.join(", ") };
        let flag = agent.compiler_flag(rejected.iter().map(|(_, why)| why));
        let path = self.path.display();
        error!(
            NoCodeForTarget,
            "{path} has no code for {agent}. It carries {carried}. Build it with {flag}"
        )
    }
}
