//! One bundle of code objects, and what has been loaded from it for each agent.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use once_cell::sync::OnceCell;
use rustc_hash::FxHashSet;

use super::executable::Executable;
use crate::agent::{Agent, Bindings, Memory};
use crate::error::{Error, Result, error};
use crate::format::{
    self, Bundle, CodeObject, Content, Entry, FormatError, Rejection, SymbolKind, Target,
};
use crate::sync::Lock;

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

    /// The code object, an ELF file.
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

pub(super) struct Module {
    /// The file that it came from, and where in it.
    pub(super) path: PathBuf,
    offset: usize,
    /// A bundle, perhaps compressed, or a bare code object.
    stored: Bytes,
    /// Each `__managed__` variable's name and memory.
    pub(super) managed: Lock<Vec<(String, Arc<Memory>)>>,
    /// By agent.
    slots: Lock<Vec<Arc<Slot>>>,
    plain: OnceCell<Bytes>,
}

#[derive(Default)]
struct Slot {
    names: OnceCell<FxHashSet<Box<str>>>,
    executable: OnceCell<Executable>,
}

impl Module {
    pub(super) fn new(path: &Path, offset: usize, stored: Bytes) -> Arc<Self> {
        let (managed, slots, plain) = Default::default();
        Arc::new(Self { path: path.into(), offset, stored, managed, slots, plain })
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
        if plain.starts_with(&object::elf::ELFMAG) {
            return Ok(vec![Entry::new("code object".into(), 0, plain)]);
        }
        format::entries(plain).map_err(|error| self.corrupt(error))
    }

    pub(super) fn blobs(&self) -> Result<Vec<CodeBlob>> {
        let plain = self.plain()?;
        let blob = |entry: Entry<'_>| {
            let target =
                entry.target.filter(|_| matches!(entry.content, Content::CodeObject(_)))?;
            Some(CodeBlob { library: self.path.clone(), target, bytes: plain.slice(entry.range) })
        };
        Ok(self.entries()?.into_iter().filter_map(blob).collect())
    }

    /// Whether it has a kernel or a variable of this name. With no code for `agent` it answers for
    /// another target, so that loading it then says what is missing.
    pub(super) fn defines(&self, name: &str, agent: &Agent) -> Result<bool> {
        let slot = self.slot(agent);
        let names = slot.names.get_or_try_init(|| {
            let entries = self.entries()?;
            let any = || entries.iter().find(|entry| entry.claims_code_object());
            let Some(entry) = format::select(&entries, agent.target()).ok().or_else(any) else {
                return Ok::<_, Error>(FxHashSet::default());
            };
            let symbols = CodeObject::parse(entry.data).and_then(|object| object.symbols());
            let symbols = symbols.map_err(|error| self.corrupt(error.rebase(entry.range.start)))?;
            let names = symbols.iter().filter_map(|symbol| match symbol.kind {
                SymbolKind::Variable => Some(symbol.name),
                _ => symbol.kernel_name(),
            });
            Ok(names.map(Box::from).collect())
        })?;
        Ok(names.contains(name))
    }

    /// Loads the code that suits `agent`, the first time. `bind` places its undefined globals.
    pub(super) fn executable(
        &self,
        agent: &Agent,
        bind: impl FnOnce(&[&str]) -> Result<Bindings>,
    ) -> Result<Executable> {
        let load = || {
            let entries = self.entries()?;
            let entry = format::select(&entries, agent.target())
                .map_err(|rejected| self.explain(&entries, &rejected, agent.target()))?;
            let code = self.plain()?.slice(entry.range.clone());
            let managed = self.managed.lock().clone();
            Executable::load(agent, &self.path, code, managed, bind).map_err(|error| {
                match error.format_error() {
                    Some(cause) => self.corrupt(cause.clone().rebase(entry.range.start)),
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
        if let Some(entry) = damaged.next()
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
