//! The code of a library that keeps it in kpack archives. They are looked for when an agent first needs
//! one of its modules, and only that module's code is read.

use std::collections::HashMap;
use std::env;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use memmap2::Mmap;

use crate::error::{Error, Result, error};
use crate::process;
use crate::sync::Lock;
use hipstate_format::kpack::{self, Archive, Item, Reference, Wrapper};
use hipstate_format::{Escaped, Target};

/// What the modules of one library share.
pub(super) struct Split {
    library: PathBuf,
    reference: Reference,
    archives: Lock<HashMap<PathBuf, Result<Arc<Opened>>>>,
}

struct Opened {
    file: File,
    archive: Archive,
}

/// The wrapper at `address`, if it is a split library's.
pub(super) fn wrapper_at(address: usize) -> Option<Wrapper> {
    let mut bytes = Vec::new();
    process::read(address, kpack::WRAPPER_BYTES, &mut bytes).ok()?;
    Wrapper::parse(&bytes)
}

impl Split {
    pub(super) fn new(library: &Path, reference: &[u8]) -> Result<Arc<Self>> {
        let reference =
            Reference::parse(reference).map_err(|it| Error::from(it).in_file(library))?;
        Ok(Arc::new(Self { library: library.into(), reference, archives: Lock::default() }))
    }

    /// That of a loaded library.
    pub(super) fn of(library: &Path, wrapper: Wrapper) -> Result<Arc<Self>> {
        let mut bytes = Vec::new();
        process::read(wrapper.reference as usize, kpack::REFERENCE_BYTES, &mut bytes)
            .map_err(|cause| error!(Unreadable, "{cause}").in_file(library))?;
        Self::new(library, &bytes)
    }

    fn paths(&self, spellings: &[String]) -> Vec<PathBuf> {
        let folder = self.library.parent().unwrap_or(&self.library);
        self.reference.paths(folder, spellings, &|name| env::var_os(name))
    }

    /// `None` if there is no such file. It may yet be installed.
    fn open(&self, path: &Path) -> Option<Result<Arc<Opened>>> {
        let mut archives = self.archives.lock();
        if !archives.contains_key(path) && path.is_file() {
            archives.insert(path.into(), Opened::new(path).map_err(|error| error.in_file(path)));
        }
        archives.get(path).cloned()
    }

    /// Each code object of a module in the archives for `spellings`, with its archive.
    fn items(&self, index: u64, spellings: &[String]) -> Vec<(PathBuf, Arc<Opened>, Item)> {
        let (key, mut items) = (self.reference.key(index), Vec::new());
        for path in self.paths(spellings) {
            let Some(Ok(opened)) = self.open(&path) else { continue };
            let listed = opened.archive.modules.get(&key).into_iter().flatten();
            items.extend(listed.map(|item| (path.clone(), opened.clone(), item.clone())));
        }
        items
    }

    /// Those for which a module's code is installed.
    pub(super) fn targets(&self, index: u64) -> Vec<Target> {
        let mut targets = Vec::new();
        for (_, _, item) in self.items(index, &kpack::spellings(None)) {
            targets.extend(Some(Target::lenient(&item.target)).filter(|it| !targets.contains(it)));
        }
        targets
    }

    /// The code object of a module that suits `agent` best, and the path of its archive.
    pub(super) fn code(&self, index: u64, agent: &Target) -> Result<(PathBuf, Bytes)> {
        let spellings = kpack::spellings(Some(agent));
        let items = self.items(index, &spellings);
        let of = |spelling: &String| items.iter().find(|(.., item)| item.target == *spelling);
        let (path, opened, item) =
            spellings.iter().find_map(of).ok_or_else(|| self.explain(index, agent))?;
        Ok((path.clone(), opened.read(item).map_err(|error| error.in_file(path))?))
    }

    pub(super) fn explain(&self, index: u64, agent: &Target) -> Error {
        let describe = |path: PathBuf| match self.open(&path) {
            None => format!("{}: no such file", path.display()),
            Some(Ok(_)) => format!("{}: it does not hold that code", path.display()),
            Some(Err(error)) => error.to_string(),
        };
        let tried = self.paths(&kpack::spellings(Some(agent))).into_iter().map(describe);
        let mut message = format!(
            "{} keeps its code in kpack archives, and none has {} for {agent}. ",
            self.library.display(),
            Escaped(&self.reference.key(index))
        );
        let installed = Vec::from_iter(self.targets(index).iter().map(Target::to_string));
        if !installed.is_empty() {
            message += &format!("It is installed for {}. ", installed.join(", "));
        }
        message += "Install the library's device package for the target, or list archives in ROCM_KPACK_PATH. Tried:";
        let tried = Escaped(&Vec::from_iter(tried).join("; ")).to_string();
        let tried =
            if tried.is_empty() { "nothing, since ROCM_KPACK_DISABLE is set" } else { &tried };
        error!(InvalidCode, "{message} {tried}")
    }
}

impl Opened {
    fn new(path: &Path) -> Result<Arc<Self>> {
        let unreadable = |cause| error!(Unreadable, "{cause}");
        let file = File::open(path).map_err(unreadable)?;
        // SAFETY: the mapping lasts only while the table is read. An installer replaces an archive, and
        // does not cut it short.
        let archive = Archive::parse(&unsafe { Mmap::map(&file) }.map_err(unreadable)?)?;
        Ok(Arc::new(Self { file, archive }))
    }

    fn read(&self, item: &Item) -> Result<Bytes> {
        let mut stored = vec![0; item.range.len()];
        self.file
            .read_exact_at(&mut stored, item.range.start as u64)
            .map_err(|cause| error!(Unreadable, "{cause}"))?;
        Ok(item.unpack(&stored)?.into_owned().into())
    }
}
