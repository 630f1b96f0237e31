//! Follows a split library to its kpack archives.

use std::collections::HashSet;
use std::ffi::OsString;
use std::fmt;
use std::path::{Component, Path, PathBuf};

use serde::Serialize;

use super::binary::Binary;
use hipstate_format::kpack::{self, Archive};
use hipstate_format::{Container, Escaped, FormatError, Packed, Split};

/// Where a library whose code was split out into kpack archives looks for them.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Kpack {
    /// The library's key in the archives.
    pub name: String,
    /// Paths from the library's folder, in which `@GFXARCH@` stands for the target.
    pub search_paths: Vec<String>,
    /// The archives in which its code was found.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub archives: Vec<String>,
    /// The paths that were tried, if the library has a place to start from.
    #[serde(skip)]
    tried: Option<Vec<String>>,
    /// How many of its bundles were not found.
    #[serde(skip)]
    lost: usize,
}

type Bytes = Box<dyn AsRef<[u8]> + Send + Sync>;

/// The archives of one library.
#[derive(Default)]
pub struct Archives {
    found: Vec<(String, Bytes, Archive)>,
    tried: Option<Vec<String>>,
}

impl Archives {
    /// Looks where a runtime would for a library in `folder`, for every target. `variable` reads the
    /// environment, and `open` gives the file at a path, if there is one.
    pub fn find<E: From<FormatError>>(
        binary: &Binary<'_>,
        folder: &Path,
        variable: impl Fn(&str) -> Option<OsString>,
        mut open: impl FnMut(&Path) -> Result<Option<Bytes>, E>,
    ) -> Result<Self, E> {
        let [Split { reference, .. }] = &binary.code.kpack[..] else { return Ok(Self::default()) };
        let paths = |targets: &[String]| reference.paths(folder, targets, &variable);
        let shown = |path: &PathBuf| without_dots(path).to_string_lossy().into_owned();
        let tried = paths(&[kpack::PLACEHOLDER.into()]).iter().map(shown).collect();
        let (mut found, mut seen) = (Vec::new(), HashSet::new());
        for path in paths(&kpack::spellings(None)) {
            let Some(bytes) = open(&path)?.filter(|_| seen.insert(shown(&path))) else { continue };
            let archive = Archive::parse((*bytes).as_ref());
            found.push((shown(&path), bytes, archive.map_err(|it| it.in_archive(&shown(&path)))?));
        }
        Ok(Self { found, tried: Some(tried) })
    }
}

/// Without `.`, and with each `..` taken at its word.
pub(crate) fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if plain.file_name().is_some() => _ = plain.pop(),
            other => plain.push(other),
        }
    }
    plain
}

impl Kpack {
    pub(super) fn of(split: &Split) -> Self {
        let (name, paths) = (&split.reference.kernel_name, &split.reference.kpack_search_paths);
        let (archives, tried, lost) = (Vec::new(), None, split.wrappers.len().max(1));
        Self { name: name.clone(), search_paths: paths.clone(), archives, tried, lost }
    }

    pub(super) fn hides_code(&self) -> bool {
        self.lost != 0
    }
}

impl<'data> Binary<'data> {
    /// Adds a bundle for each wrapper, with its code from all of `archives`.
    #[doc(hidden)]
    pub fn with_archives(mut self, archives: &'data Archives) -> Self {
        let ([split], [kpack]) = (&self.code.kpack[..], &mut self.kpack[..]) else { return self };
        kpack.tried.clone_from(&archives.tried);
        let mut indexes = HashSet::new();
        for &(offset, wrapper) in &split.wrappers {
            if !indexes.insert(wrapper.index) {
                kpack.lost -= 1;
                continue;
            }
            let (key, mut targets) = (split.reference.key(wrapper.index), HashSet::new());
            let mut code = Vec::new();
            for (path, bytes, archive) in &archives.found {
                let items = archive.modules.get(&key).into_iter().flatten();
                for item in items.filter(|item| targets.insert(&item.target)) {
                    let (item, archive) = (item.clone(), (**bytes).as_ref());
                    code.push(Packed { item, archive, path: Some(path) });
                    kpack.archives.extend((!kpack.archives.contains(path)).then(|| path.clone()));
                }
            }
            if !code.is_empty() {
                let (section, range) =
                    (Some(kpack::WRAPPER_SECTION), offset..offset + kpack::WRAPPER_BYTES);
                self.code.containers.push(Container::of_kpack(&key, section, range, code));
                kpack.lost -= 1;
            }
        }
        self
    }
}

/// A sentence that is safe to print.
impl fmt::Display for Kpack {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |paths: &[String]| Escaped(&paths.join(", ")).to_string();
        write!(
            f,
            "its code was split out into kpack archives, under the name {}; ",
            Escaped(&self.name)
        )?;
        write!(f, "from its own folder it looks in {}", list(&self.search_paths))?;
        match (&self.tried, &self.archives[..], self.lost) {
            (None, ..) => Ok(()),
            (Some(tried), [], _) if tried.is_empty() => {
                write!(f, ", unless ROCM_KPACK_DISABLE is set, as it is")
            }
            (Some(tried), [], _) => write!(f, "; no archive with its code is at {}", list(tried)),
            (_, found, 0) => write!(f, ", and finds {}", list(found)),
            (_, found, lost) => {
                write!(f, ", and finds {}, without {lost} of its bundles", list(found))
            }
        }
    }
}
