//! Where the loaded objects came from, and where they would look for others.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;
use std::sync::Arc;

use super::maps::Maps;
use super::{LoadedObject, ObjectFile};

/// The file that is mapped at `address`.
pub fn path_at(address: usize) -> Option<PathBuf> {
    Maps::read().at(address).map(|mapping| mapping.path.clone())
}

/// The executable, then the libraries in the order of loading.
pub fn loaded_paths() -> Vec<PathBuf> {
    LoadedObject::all().1.into_iter().map(|object| object.path).collect()
}

/// The folders in the run paths of all of them.
pub fn run_paths() -> Vec<PathBuf> {
    let of = |object: LoadedObject| {
        let origin = object.path.parent()?.to_string_lossy().into_owned();
        let dynamic = ObjectFile::open(&Arc::new(object)).ok()?.dynamic()?;
        let list = OsStr::from_bytes(&dynamic.runpath.or(dynamic.rpath)?).to_str()?.to_owned();
        let list = list.replace("${ORIGIN}", &origin).replace("$ORIGIN", &origin);
        Some(Vec::from_iter(list.split(':').map(PathBuf::from)))
    };
    let mut paths = Vec::new();
    for object in LoadedObject::all().1 {
        paths.extend(of(object).unwrap_or_default());
    }
    paths
}
