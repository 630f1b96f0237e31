//! Finds the libraries that a file links, where glibc's loader would (`ld.so(8)`).

use std::collections::{HashMap, HashSet};
use std::ffi::OsStr;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::{env, fs};

use memchr::memmem;

use super::{Error, Mapper, Unread, open, text};
use hipstate_format::dynamic::{Dynamic, cached_libraries};

/// Libraries that come with the machine and the GPU's driver. The user's copies suit the user's
/// card, whatever code this machine's hold, or whether it has them at all.
#[rustfmt::skip]
const PLATFORM: &[&str] = &[
    "libc", "libm", "libmvec", "libdl", "librt", "libpthread", "libutil", "libresolv", "libnsl", "libgcc_s",
    "libstdc++", "libatomic", "libgomp", "libz", "libnuma", "libelf", "libdrm", "libdrm_amdgpu",
    "libamdhip64", "libhiprtc", "libhsa-runtime64", "libhsakmt", "libamd_comgr", "libamdocl64", "libOpenCL",
    "libhip_hcc", "libhc_am", "libmcwamp", "libhipstate", "libroctx64", "libroctracer64", "librocm_smi64",
    "librocprofiler-register", "librocprofiler-sdk", "librocprofiler-sdk-roctx",
    "libcuda", "libcudart", "libnvrtc", "libnvJitLink", "libnvidia-ml", "libnvToolsExt", "libcupti",
];
const CACHE: &str = "/etc/ld.so.cache";
const DEFAULT_FOLDERS: [&str; 6] = [
    "/lib/x86_64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib64",
    "/usr/lib64",
    "/lib",
    "/usr/lib",
];

/// The libraries that `dynamic` names, other than the platform's.
pub(super) fn needed(dynamic: &Dynamic) -> impl Iterator<Item = &[u8]> {
    dynamic.needed.iter().map(Vec::as_slice).filter(|name| {
        let stem = &name[..memmem::find(name, b".so").unwrap_or(name.len())];
        !PLATFORM.iter().any(|it| it.as_bytes() == stem)
            && ![&b"ld-linux"[..], b"libpython"].iter().any(|start| stem.starts_with(start))
    })
}

#[derive(Default)]
pub(super) struct Loader {
    /// The files of the folder that was asked about, by name and by soname. A program may well
    /// load those itself, or be started by a script that says where they are.
    shipped: HashMap<Vec<u8>, Vec<PathBuf>>,
    cache: Option<HashMap<Vec<u8>, Vec<Vec<u8>>>>,
    /// `None` for a file that is absent or no library.
    read: HashMap<PathBuf, Option<Dynamic>>,
    reported: HashSet<Vec<u8>>,
}

/// A file that would be loaded.
struct Object {
    path: PathBuf,
    dynamic: Dynamic,
    /// The `DT_RPATH` of the files that led to it, the nearest first.
    inherited: Vec<PathBuf>,
}

impl Loader {
    pub(super) fn add_shipped(&mut self, path: &Path, dynamic: Option<&Dynamic>) {
        let soname = dynamic.and_then(|dynamic| dynamic.soname.clone());
        for name in path.file_name().map(|name| name.as_bytes().into()).into_iter().chain(soname) {
            self.shipped.entry(name).or_default().push(path.into());
        }
    }

    /// All that the file at `path` links, directly or not, in the loader's order.
    pub(super) fn closure(
        &mut self,
        path: PathBuf,
        dynamic: Dynamic,
        map: Mapper,
        unread: &mut Unread,
    ) -> Vec<PathBuf> {
        // Only for the program itself is `$ORIGIN` taken after symbolic links.
        let real = dynamic.is_program.then(|| fs::canonicalize(&path).ok()).flatten();
        let variable = env::var_os("LD_LIBRARY_PATH").unwrap_or_default().into_vec();
        let from_variable = folders(&variable, b":;", real.as_ref().unwrap_or(&path));
        let mut loaded: HashSet<_> = dynamic.soname.iter().cloned().collect();
        let mut objects =
            vec![Object { path: real.unwrap_or(path), dynamic, inherited: Vec::new() }];
        let mut next = 0;
        while let Some(Object { path, dynamic, inherited }) = objects.get(next) {
            let own =
                |list: &Option<Vec<u8>>| folders(list.as_deref().unwrap_or_default(), b":", path);
            let (rpath, first) = match dynamic.runpath {
                None => {
                    let rpath = [own(&dynamic.rpath), inherited.clone()].concat();
                    (rpath.clone(), [rpath, from_variable.clone()].concat())
                }
                Some(_) => {
                    (inherited.clone(), [from_variable.clone(), own(&dynamic.runpath)].concat())
                }
            };
            let mut found = Vec::new();
            for name in
                needed(dynamic).filter(|name| loaded.insert(name.to_vec())).collect::<Vec<_>>()
            {
                let candidates = match name.contains(&b'/') {
                    true => vec![expanded(name, path)],
                    false => self.candidates(name, &first),
                };
                let library = candidates.into_iter().find_map(|path| {
                    let library = self
                        .library(&path, map, unread)
                        .filter(|it| it.machine == dynamic.machine)?;
                    Some(Object { path, dynamic: library, inherited: rpath.clone() })
                });
                match library {
                    Some(library) => {
                        loaded.extend(library.dynamic.soname.clone());
                        found.push(library);
                    }
                    None if self.reported.insert(name.into()) => unread.missing.push(format!(
                        "{} links {}, which was not found; add its folder to LD_LIBRARY_PATH, or pass --no-libraries",
                        text(path.file_name().unwrap_or_default().as_bytes()),
                        text(name),
                    )),
                    None => {}
                }
            }
            objects.extend(found);
            next += 1;
        }
        objects.into_iter().skip(1).map(|object| object.path).collect()
    }

    fn candidates(&mut self, name: &[u8], first: &[PathBuf]) -> Vec<PathBuf> {
        let cache = self
            .cache
            .get_or_insert_with(|| cached_libraries(&fs::read(CACHE).unwrap_or_default()));
        let file = OsStr::from_bytes(name);
        let mut paths: Vec<_> = first.iter().map(|folder| folder.join(file)).collect();
        paths.extend_from_slice(self.shipped.get(name).map_or(&[], Vec::as_slice));
        let cached = cache.get(name).map_or(&[][..], Vec::as_slice);
        paths.extend(cached.iter().map(|path| OsStr::from_bytes(path).into()));
        paths.extend(DEFAULT_FOLDERS.iter().map(|folder| Path::new(folder).join(file)));
        paths
    }

    fn library(&mut self, path: &Path, map: Mapper, unread: &mut Unread) -> Option<Dynamic> {
        if !path.is_file() {
            return None;
        }
        let read = || -> Result<_, Error> { Ok(Dynamic::parse(&map(&open(path)?)?)?) };
        let known = self.read.entry(path.into());
        known.or_insert_with(|| unread.note(&path.to_string_lossy(), read())).clone()
    }
}

/// The folders in a search path of the file at `holder` that exist. An empty part is the current one.
fn folders(list: &[u8], separators: &[u8], holder: &Path) -> Vec<PathBuf> {
    let (mut folders, mut seen) = (Vec::new(), HashSet::<Vec<u8>>::new());
    for part in list.split(|byte| separators.contains(byte)).filter(|_| !list.is_empty()) {
        // The real paths read better in a report, and show which are the same.
        if let Ok(real) =
            fs::canonicalize(expanded(if part.is_empty() { b"." } else { part }, holder))
            && seen.insert(real.as_os_str().as_bytes().into())
        {
            folders.push(real);
        }
    }
    folders
}

fn expanded(text: &[u8], holder: &Path) -> PathBuf {
    let origin = holder.parent().filter(|it| !it.as_os_str().is_empty()).unwrap_or(Path::new("."));
    let (mut path, mut rest) = (Vec::new(), text);
    while let Some((&first, after)) = rest.split_first() {
        match rest.strip_prefix(b"$ORIGIN").or(rest.strip_prefix(b"${ORIGIN}")) {
            Some(after) => {
                path.extend(origin.as_os_str().as_bytes());
                rest = after;
            }
            None => {
                path.push(first);
                rest = after;
            }
        }
    }
    OsStr::from_bytes(&path).into()
}
