//! The files that a path stands for: a file and the libraries that it links, or all that a folder or
//! a wheel holds. Nothing is run, and nothing is written.

mod libraries;
mod wheel;
mod zip;

use std::collections::HashSet;
use std::env;
use std::fs::{self, File, Metadata};
use std::io::{self, Read};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use walkdir::WalkDir;

use super::survey::Survey;
use super::{Archives, Binary, Compatibility};
use hipstate_format::dynamic::Dynamic;
use hipstate_format::{Escaped, FormatError, Gpu, GpuCode};
use libraries::Loader;

/// How much of a file tells its kind. PTX may start with a licence.
const HEAD_BYTES: u64 = 8 << 10;

/// Maps a file into memory, which takes the `unsafe` that this module has none of.
pub type Mapper = fn(&File) -> io::Result<Mmap>;

/// How to read files.
#[derive(Clone, Copy)]
pub struct Walker {
    /// Maps each file.
    pub map: Mapper,
    /// Sees each binary first, to ask for its progress.
    pub watch: for<'a> fn(Binary<'a>, Part<'a>) -> Binary<'a>,
    /// Whether the libraries that a file links belong to it.
    pub libraries: bool,
}

/// One of the files.
#[derive(Clone, Copy)]
pub struct Part<'a> {
    /// A wheel's member comes after the wheel's path and a slash.
    pub path: &'a str,
    /// How it was come by.
    pub role: Role,
    /// Its bytes, unless they were unpacked.
    pub map: Option<&'a Mmap>,
}

/// How a file was come by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It is the one that was asked about.
    Named,
    /// It is in a folder or a wheel.
    Member,
    /// Another file links it.
    Linked,
}

/// What a walk did not read. Sentences and the names of libraries are safe to print.
#[derive(Debug, Default)]
pub struct Unread {
    /// Members and libraries that are bad, each with the cause.
    pub errors: Vec<String>,
    /// A sentence for each library that is needed, and is not on this machine.
    pub missing: Vec<String>,
    /// Each member of a wheel with a library that it links, but that the wheel does not hold. That
    /// will be installed elsewhere, so this machine's copies say nothing.
    pub outside: Vec<(String, String)>,
}

/// Why a file cannot be read.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The system refuses.
    #[error(transparent)]
    Io(#[from] io::Error),
    /// It is corrupt, or past a limit.
    #[error(transparent)]
    Format(#[from] FormatError),
    /// It is a corrupt wheel.
    #[error("bad zip archive: {0}")]
    Zip(String),
}

type Visit<'a> = dyn FnMut(Part<'_>, Binary<'_>) -> Result<(), FormatError> + 'a;

struct Walk<'a> {
    walker: Walker,
    visit: &'a mut Visit<'a>,
    /// The files and folders so far, by device and inode.
    seen: HashSet<(u64, u64)>,
    loader: Loader,
    unread: Unread,
}

impl Walker {
    /// Visits each file that may hold GPU code, once. Only an error in `path` itself ends the walk.
    pub fn each(
        self,
        path: &Path,
        mut visit: impl FnMut(Part<'_>, Binary<'_>) -> Result<(), FormatError>,
    ) -> Result<Unread, Error> {
        let (seen, loader, unread) = Default::default();
        let mut walk = Walk { walker: self, visit: &mut visit, seen, loader, unread };
        let roots = if fs::metadata(path)?.is_dir() {
            walk.folder(path)?
        } else {
            Vec::from_iter(walk.file(path, Role::Named)?.map(|it| (path.to_owned(), it)))
        };
        for (path, dynamic) in roots {
            for library in walk.loader.closure(path, dynamic, self.map, &mut walk.unread) {
                let result = walk.file(&library, Role::Linked);
                walk.unread.note(&library.to_string_lossy(), result);
            }
        }
        Ok(walk.unread)
    }

    /// The verdict on all of them together, for each of `gpus`, and [`Unread::errors`].
    pub fn compatibility(
        self,
        path: &Path,
        gpus: &[Gpu],
    ) -> Result<(Vec<Compatibility>, Vec<String>), Error> {
        let mut survey = Survey::new(gpus);
        let root = path.to_string_lossy();
        let inner = |path: &str| {
            path.strip_prefix(&*root).unwrap_or(path).trim_start_matches('/').to_owned()
        };
        let Unread { errors, missing, outside } =
            self.each(path, |part, binary| match part.role {
                Role::Named => survey.add(&binary, None, false),
                Role::Member => survey.add(&binary, Some(&inner(part.path)), true),
                Role::Linked => survey.add(&binary, Some(part.path), false),
            })?;
        survey.doubts.extend(errors.iter().cloned().chain(missing));
        survey.outside =
            outside.into_iter().map(|(path, name)| (Some(inner(&path)), name)).collect();
        Ok((gpus.iter().map(|gpu| survey.judge(gpu)).collect(), errors))
    }
}

/// The verdict on a file that has no place on this machine, whose libraries are therefore unknown.
pub fn compatibility_of(bytes: &[u8], gpu: Gpu) -> Result<Compatibility, FormatError> {
    let gpus = [gpu];
    let mut survey = Survey::new(&gpus);
    survey.add(&Binary::parse(bytes)?, None, false)?;
    survey.outside =
        libraries::needed(&Dynamic::parse(bytes)?).map(|it| (None, text(it))).collect();
    Ok(survey.judge(&gpus[0]))
}

impl Walk<'_> {
    /// Returns the files that may link others.
    fn folder(&mut self, folder: &Path) -> io::Result<Vec<(PathBuf, Dynamic)>> {
        fs::read_dir(folder)?;
        let (mut roots, mut archives) = (Vec::new(), Vec::new());
        let mut entries = WalkDir::new(folder).follow_links(true).sort_by_file_name().into_iter();
        while let Some(entry) = entries.next() {
            match entry {
                Ok(entry) if entry.file_type().is_dir() => {
                    if !self.is_new(&entry.metadata()?) {
                        entries.skip_current_dir();
                    }
                }
                Ok(entry) if entry.file_type().is_file() && is_named_as_kpack(entry.path()) => {
                    archives.push(entry.into_path());
                }
                Ok(entry) if entry.file_type().is_file() => {
                    let result = self.file(entry.path(), Role::Member);
                    let dynamic = self.unread.note(&entry.path().to_string_lossy(), result);
                    self.loader
                        .add_shipped(entry.path(), dynamic.as_ref().and_then(Option::as_ref));
                    roots.extend(dynamic.flatten().map(|it| (entry.into_path(), it)));
                }
                Ok(_) => {}
                Err(error) => {
                    let path = error.path().unwrap_or(folder).to_owned();
                    // A link that leads nowhere, or in a circle, hides nothing.
                    let cause = error.into_io_error().filter(|cause| {
                        !matches!(cause.raw_os_error(), Some(libc::ENOENT | libc::ELOOP))
                    });
                    self.unread
                        .note(&path.to_string_lossy(), cause.map_or(Ok(()), |it| Err(it.into())));
                }
            }
        }
        // Those that a library has led to are not read again.
        for path in archives {
            let result = self.file(&path, Role::Member);
            self.unread.note(&path.to_string_lossy(), result);
        }
        Ok(roots)
    }

    fn is_new(&mut self, metadata: &Metadata) -> bool {
        self.seen.insert((metadata.dev(), metadata.ino()))
    }

    /// Returns what it asks of the loader, if that is to be followed.
    fn file(&mut self, path: &Path, role: Role) -> Result<Option<Dynamic>, Error> {
        let file = open(path)?;
        if !self.is_new(&file.metadata()?) {
            return Ok(None);
        }
        let (head, name) = (head(&file)?, path.to_string_lossy());
        if wheel::starts(&head) && (role == Role::Named || wheel::is_named_as_one(&name)) {
            self.wheel(&name, &(self.walker.map)(&file)?)?;
            return Ok(None);
        }
        if role != Role::Named && !GpuCode::may_be_in(&head) {
            return Ok(None);
        }
        let map = (self.walker.map)(&file)?;
        let binary = Binary::parse(&map)?;
        let archives = archives_of(&binary, path, |file| {
            self.is_new(&file.metadata()?);
            (self.walker.map)(file)
        })?;
        self.read(Part { path: &name, role, map: Some(&map) }, binary.with_archives(&archives))?;
        Ok(self.walker.libraries.then(|| Dynamic::parse(&map)).transpose()?)
    }

    fn read<'a>(&mut self, part: Part<'a>, binary: Binary<'a>) -> Result<(), FormatError> {
        (self.visit)(part, (self.walker.watch)(binary, part))
    }
}

impl Unread {
    fn note<T>(&mut self, path: &str, result: Result<T, Error>) -> Option<T> {
        let sentence = |cause| Escaped(&format!("{path}: {cause}")).to_string();
        result.map_err(|cause| self.errors.push(sentence(cause))).ok()
    }
}

/// The kpack archives of the file at `path`, if it is a split library.
pub fn archives_of(
    binary: &Binary<'_>,
    path: &Path,
    mut map: impl FnMut(&File) -> io::Result<Mmap>,
) -> Result<Archives, Error> {
    if binary.code.kpack.is_empty() {
        return Ok(Archives::default());
    }
    let real = fs::canonicalize(path)?;
    Archives::find(
        binary,
        real.parent().unwrap_or(&real),
        |name| env::var_os(name),
        |path| {
            let named = |cause: io::Error| {
                io::Error::other(format!("{}: {cause}", Escaped(&path.to_string_lossy())))
            };
            let mapped = path.is_file().then(|| map(&open(path)?)).transpose().map_err(named)?;
            Ok(mapped.map(|it| Box::new(it) as _))
        },
    )
}

fn is_named_as_kpack(path: &Path) -> bool {
    path.extension().is_some_and(|it| it == "kpack")
}

/// Opens a regular file. Opening a pipe could wait for ever, so that is ruled out first.
pub fn open(path: &Path) -> io::Result<File> {
    if !fs::metadata(path)?.is_file() {
        return Err(io::Error::other("not a regular file"));
    }
    File::open(path)
}

fn head(file: impl Read) -> io::Result<Vec<u8>> {
    let mut head = Vec::new();
    file.take(HEAD_BYTES).read_to_end(&mut head).map(|_| head)
}

fn text(name: &[u8]) -> String {
    Escaped(&String::from_utf8_lossy(name)).to_string()
}
