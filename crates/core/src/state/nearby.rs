//! The targets of code that the process has not opened, but may: a plain `soft` has to say what it
//! is before a plugin or a module is loaded.

use std::collections::BTreeSet;
use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use memmap2::Mmap;
use object::LittleEndian as LE;
use object::elf::{EM_AMDGPU, FileHeader64};
use object::read::elf::{FileHeader, SectionHeader};

use super::library::{Library, SECTIONS};
use super::module::Module;
use super::split::Split;
use hipstate_format::{Bundle, Target, kpack};

/// How many entries of folders are looked at in all.
const MOST_ENTRIES: usize = 4096;
/// How far below a library's folder its package's other libraries may lie.
const PACKAGE_DEPTH: usize = 2;
const CODE_ENDINGS: [&str; 4] = [".co", ".hsaco", ".hipfb", ".so"];
/// What lies here belongs to other programs.
const SHARED_FOLDERS: [&str; 8] = [
    "/",
    "/tmp",
    "/usr/bin",
    "/usr/lib",
    "/usr/lib64",
    "/usr/lib/x86_64-linux-gnu",
    "/usr/local/bin",
    "/usr/local/lib",
];

/// Those of each file that the command line names. Then, all together, those of the files beside
/// these, beside the program, and around each library that links HIP.
pub(super) fn targets(libraries: &[Arc<Library>]) -> impl Iterator<Item = Vec<Target>> {
    let named = std::env::args_os().skip(1).filter_map(|it| fs::canonicalize(it).ok());
    let named: Vec<_> = named.collect();
    let folder_of = |path: &Path| {
        if path.is_dir() { Some(path.to_owned()) } else { path.parent().map(Path::to_owned) }
    };
    let flat = named.iter().map(PathBuf::as_path).chain(libraries.first().map(|it| it.path()));
    let flat: Vec<_> = flat.filter_map(folder_of).map(|folder| (folder, 0)).collect();
    let around = std::iter::once_with(move || {
        let clients = libraries.iter().filter(|library| library.links_hip());
        let deep = clients.filter_map(|it| folder_of(it.path())).map(|it| (it, PACKAGE_DEPTH));
        let (mut found, mut budget) = (BTreeSet::new(), MOST_ENTRIES);
        deep.chain(flat).for_each(|(folder, depth)| list(&folder, depth, &mut budget, &mut found));
        let mut targets = Vec::new();
        found.iter().for_each(|path| targets.extend(targets_in(path).unwrap_or_default()));
        targets
    });
    named.into_iter().filter_map(|path| targets_in(&path)).chain(around)
}

fn list(folder: &Path, depth: usize, budget: &mut usize, found: &mut BTreeSet<PathBuf>) {
    if SHARED_FOLDERS.iter().any(|shared| folder == Path::new(shared)) {
        return;
    }
    let Ok(entries) = fs::read_dir(folder) else { return };
    let entries: Vec<_> = entries.filter_map(Result::ok).take(*budget).collect();
    *budget -= entries.len();
    for entry in entries {
        let name = entry.file_name().to_string_lossy().into_owned();
        if name.contains(".so.") || CODE_ENDINGS.iter().any(|ending| name.ends_with(ending)) {
            found.insert(entry.path());
        } else if depth > 0 && entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            list(&entry.path(), depth - 1, budget, found);
        }
    }
}

fn targets_in(path: &Path) -> Option<Vec<Target>> {
    let file = File::open(Some(path).filter(|it| it.is_file())?).ok()?;
    // SAFETY: only headers are read, and at once. Libraries and code are replaced, not cut short.
    let bytes = Bytes::from_owner(unsafe { Mmap::map(&file) }.ok()?);
    let header = FileHeader64::<LE>::parse(&*bytes).ok();
    if Bundle::starts(&bytes) || header?.e_machine(LE) == EM_AMDGPU {
        return Module::new(path, bytes).targets().ok();
    }
    let sections = header?.sections(LE, &*bytes).ok()?;
    let section =
        |name: &str| sections.section_by_name(LE, name.as_bytes())?.1.data(LE, &*bytes).ok();
    if let Some(reference) = section(kpack::REFERENCE_SECTION) {
        return Some(Split::new(path, reference).ok()?.targets(0));
    }
    Module::new(path, bytes.slice_ref(SECTIONS.into_iter().find_map(section)?)).targets().ok()
}
