//! Our own mapping of a loaded object's file. Section headers and `.symtab` are never loaded, and
//! what is loaded can vanish unannounced, so GPU code and host symbols are read from here.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use memmap2::Mmap;
use object::LittleEndian as LE;
use object::elf::{self, FileHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};

use super::loaded::{LoadedObject, Segment};
use super::maps::Maps;
use crate::error::{Result, error};
use hipstate_format::dynamic::Dynamic;

type Header = FileHeader64<LE>;
type Symbol = elf::Sym64<LE>;

pub(crate) struct ObjectFile {
    object: Arc<LoadedObject>,
    bytes: Bytes,
}

/// A function or a variable of the host, at its address in this process.
#[derive(Clone, Debug)]
pub(crate) struct HostSymbol {
    pub name: Bytes,
    pub address: usize,
    pub size: usize,
    pub is_function: bool,
    /// Whether other objects can refer to it, or could before it was linked.
    pub is_global: bool,
    /// Whether the dynamic loader sees it.
    pub is_dynamic: bool,
    /// Whether it is only the PLT entry that stands for another object's function.
    pub is_import: bool,
    /// For a local symbol, a number for the object file that it was linked from.
    pub unit: Option<u32>,
}

impl ObjectFile {
    pub(crate) fn open(object: &Arc<LoadedObject>) -> Result<Self> {
        let current = || {
            let maps = Maps::read();
            maps.at(object.start()).filter(|mapping| !mapping.deleted).map(|it| it.path.clone())
        };
        // These still lead to a deleted executable, or to a library opened from a descriptor.
        let alias = if object.is_executable() { Path::new("/proc/self/exe") } else { &object.name };
        let is_same_inode = |inode| alias.metadata().is_ok_and(|alias| alias.ino() == inode);
        let path = object.inode.is_none_or(is_same_inode).then(|| alias.into()).or_else(current);
        let path =
            path.ok_or_else(|| error!(Unreadable, "the file was deleted after it was loaded"))?;

        // SAFETY: whoever rewrites a loaded library in place has already broken the process. The bytes
        // are read only while it is loaded: what must outlast that is copied.
        let bytes = File::open(path).and_then(|file| unsafe { Mmap::map(&file) });
        let bytes = bytes.map_err(|cause| error!(Unreadable, "cannot read the file: {cause}"))?;
        let file = Self { object: object.clone(), bytes: Bytes::from_owner(bytes) };
        if file.matches_what_is_loaded() != Some(true) {
            return Err(error!(Unreadable, "the file has changed since it was loaded"));
        }
        Ok(file)
    }

    fn matches_what_is_loaded(&self) -> Option<bool> {
        let data = &*self.bytes;
        let headers = Header::parse(data).ok()?.program_headers(LE, data).ok()?;
        let segments = headers.iter().map(|it| {
            let memory = [it.p_vaddr(LE).wrapping_add(self.object.bias as u64), it.p_memsz(LE)];
            Segment::new(
                it.p_type(LE).0,
                it.p_flags(LE).0,
                memory,
                [it.p_offset(LE), it.p_filesz(LE)],
            )
        });
        let notes = self.object.loaded_notes().filter_map(|note| data.get(note.file.clone()));
        Some(
            segments.eq(self.object.segments.iter().cloned())
                && notes.flatten().eq(&self.object.notes),
        )
    }

    /// The file's bytes for `address` and the rest of its segment.
    pub(crate) fn bytes_from(&self, address: usize) -> Option<Bytes> {
        let segment = self.object.segment_at(libc::PT_LOAD, address)?;
        let range = segment.file.start + (address - segment.memory.start)..segment.file.end;
        self.bytes.get(range).map(|bytes| self.bytes.slice_ref(bytes))
    }

    fn sections(&self) -> SectionTable<'_, Header> {
        let data = &*self.bytes;
        Header::parse(data).and_then(|header| header.sections(LE, data)).unwrap_or_default()
    }

    /// The address and the contents of each section that has one of these names.
    pub(crate) fn sections_named(&self, names: &[&str]) -> Vec<(usize, Bytes)> {
        let sections = self.sections();
        let wanted = |section: &&_| {
            let name = sections.section_name(LE, section).unwrap_or_default();
            names.iter().any(|wanted| wanted.as_bytes() == name)
        };
        let contents = |section: &elf::SectionHeader64<LE>| {
            let address = self.object.bias.wrapping_add(section.sh_addr(LE) as usize);
            Some((address, self.bytes.slice_ref(section.data(LE, &*self.bytes).ok()?)))
        };
        sections.iter().filter(wanted).filter_map(contents).collect()
    }

    /// Where in the file some of its bytes are.
    pub(crate) fn offset_of(&self, bytes: &[u8]) -> usize {
        bytes.as_ptr() as usize - self.bytes.as_ptr() as usize
    }

    pub(crate) fn dynamic(&self) -> Option<Dynamic> {
        Dynamic::parse(&self.bytes).ok()
    }

    pub(crate) fn is_stripped(&self) -> bool {
        !self.sections().iter().any(|section| section.sh_type(LE) == elf::SHT_SYMTAB)
    }

    /// The unit and the address of each local symbol of this name, whatever its type.
    pub(crate) fn local_labels(&self, name: &str) -> Vec<(u32, usize)> {
        let table = self.sections().symbols(LE, &*self.bytes, elf::SHT_SYMTAB).unwrap_or_default();
        let labels = with_units(table.symbols()).filter(|(_, symbol)| {
            symbol.is_local() && symbol.name(LE, table.strings()) == Ok(name.as_bytes())
        });
        let address = |symbol: &Symbol| self.object.bias.wrapping_add(symbol.st_value(LE) as usize);
        labels.map(|(unit, symbol)| (unit, address(symbol))).collect()
    }

    /// The dynamic symbols, then all the others. Most of the first come twice.
    pub(crate) fn symbols(&self) -> impl Iterator<Item = HostSymbol> {
        [elf::SHT_DYNSYM, elf::SHT_SYMTAB].into_iter().flat_map(move |kind| {
            let table = self.sections().symbols(LE, &*self.bytes, kind).unwrap_or_default();
            with_units(table.symbols()).filter_map(move |(unit, symbol)| {
                let is_function = match symbol.st_type() {
                    elf::STT_FUNC => true,
                    elf::STT_OBJECT => false,
                    _ => return None,
                };
                // An import has a value only in a non-PIE executable, where the program takes its
                // PLT entry for the function's address.
                let value = symbol.st_value(LE) as usize;
                if value == 0 || symbol.st_shndx(LE) == elf::SHN_ABS {
                    return None;
                }
                let name = symbol.name(LE, table.strings()).ok()?;
                Some(HostSymbol {
                    // `.symtab` spells versions out.
                    name: self.bytes.slice_ref(name.split(|&byte| byte == b'@').next()?),
                    address: self.object.bias.wrapping_add(value),
                    size: symbol.st_size(LE) as usize,
                    is_function,
                    is_global: !symbol.is_local(),
                    is_dynamic: kind == elf::SHT_DYNSYM,
                    is_import: symbol.is_undefined(LE),
                    unit: symbol.is_local().then_some(unit),
                })
            })
        })
    }
}

/// Linkers keep each object file's local symbols together, after one that names its source.
fn with_units(symbols: &[Symbol]) -> impl Iterator<Item = (u32, &Symbol)> {
    symbols.iter().scan(0, |unit, symbol| {
        *unit += u32::from(symbol.st_type() == elf::STT_FILE);
        Some((*unit, symbol))
    })
}
