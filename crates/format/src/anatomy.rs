//! An ELF file laid open for reading: its sections, symbols, functions, metadata and source places.

use object::LittleEndian as LE;
use object::elf::{SHF_EXECINSTR, SHT_DYNSYM, SHT_NOTE, SHT_SYMTAB};
use object::read::elf::{FileHeader as _, SectionHeader as _, Sym as _};
use serde::Serialize;

use super::descriptor::KernelDescriptor;
use super::elf::{self, Elf, bad_elf};
use super::error::{ErrorKind, Result};
use super::limits;
use super::msgpack::Cursor;
use super::symbol::{self, SymbolKind};
use crate::sort;

/// A code object or a cubin.
#[derive(Clone, Copy)]
pub struct Anatomy<'data>(Elf<'data>);

#[derive(Serialize)]
pub struct SectionRow {
    name: String,
    kind: String,
    flags: String,
    address: u64,
    offset: u64,
    bytes: u64,
}

#[derive(Serialize)]
pub struct SymbolRow {
    pub name: String,
    pub kind: &'static str,
    binding: &'static str,
    pub section: u16,
    pub address: u64,
    bytes: u64,
}

/// A stretch of machine code.
pub struct Routine<'data> {
    /// `None` where no symbol covers it.
    pub name: Option<&'data str>,
    pub address: u64,
    pub code: &'data [u8],
    /// The wave size in its descriptor, if it is a kernel.
    pub wave_size: Option<u32>,
}

impl<'data> Anatomy<'data> {
    pub fn parse(data: &'data [u8]) -> Result<Self> {
        Elf::parse(data).map(Self)
    }

    pub fn sections(&self) -> Vec<SectionRow> {
        const KINDS: [&str; 12] = [
            "NULL", "PROGBITS", "SYMTAB", "STRTAB", "RELA", "HASH", "DYNAMIC", "NOTE", "NOBITS",
            "REL", "SHLIB", "DYNSYM",
        ];
        let rows = self.0.sections.iter().map(|section| {
            let (kind, flags) = (section.sh_type(LE).0, section.sh_flags(LE).0);
            let flags = "WAX MSI".chars().enumerate().filter(|(bit, _)| flags >> bit & 1 != 0);
            SectionRow {
                name: String::from_utf8_lossy(self.0.name(section)).into(),
                kind: match kind {
                    0x6fff_fff6 => "GNU_HASH".into(),
                    _ => KINDS.get(kind as usize).map_or(format!("{kind:#x}"), |&it| it.into()),
                },
                flags: flags.map(|(_, letter)| letter).collect(),
                address: section.sh_addr(LE),
                offset: section.sh_offset(LE),
                bytes: section.sh_size(LE),
            }
        });
        rows.collect()
    }

    /// `.symtab`, or `.dynsym` if that was stripped.
    pub fn symbols(&self) -> Result<Vec<SymbolRow>> {
        let Elf { data, header, sections, .. } = self.0;
        let bad = bad_elf(header.e_shoff(LE));
        let mut table = sections.symbols(LE, data, SHT_SYMTAB).map_err(&bad)?;
        if table.is_empty() {
            table = sections.symbols(LE, data, SHT_DYNSYM).map_err(&bad)?;
        }
        let mut read = 0;
        let rows = table.iter().skip(1).map(|symbol| {
            let name = table.symbol_name(LE, symbol).map_err(&bad)?;
            read += name.len() as u64;
            ErrorKind::check_limit("the length of all names", read, limits::name_bytes(data.len()))
                .map_err(|kind| kind.at(header.e_shoff(LE) as usize))?;
            let named =
                |names: &[&'static str], at: u8| *names.get(usize::from(at)).unwrap_or(&"OTHER");
            Ok(SymbolRow {
                name: String::from_utf8_lossy(name).into(),
                kind: named(&["NOTYPE", "OBJECT", "FUNC", "SECTION", "FILE"], symbol.st_type().0),
                binding: named(&["LOCAL", "GLOBAL", "WEAK"], symbol.st_bind().0),
                section: symbol.st_shndx(LE).0,
                address: symbol.st_value(LE),
                bytes: symbol.st_size(LE),
            })
        });
        rows.collect()
    }

    /// AMD's metadata notes as YAML, which is how LLVM shows them.
    pub fn metadata(&self) -> Result<String> {
        let mut text = String::new();
        for (section, _) in self.0.disjoint(&|section| section.sh_type(LE) == SHT_NOTE)? {
            let (bad, start) = (bad_elf(section.sh_offset(LE)), elf::start(section));
            for note in section.notes(LE, self.0.data).map_err(&bad)?.into_iter().flatten() {
                let note = note.map_err(&bad)?;
                match (note.name(), note.n_type(LE).0) {
                    (b"AMD", 10) => text += &String::from_utf8_lossy(note.desc()),
                    (b"AMDGPU", 32) => {
                        let value = Cursor::new(note.desc(), "metadata")
                            .value(0)
                            .map_err(|error| error.rebase(self.0.offset_of(note.desc())))?;
                        text += "---\n";
                        text += &serde_yaml::to_string(&value)
                            .map_err(|cause| ErrorKind::malformed("metadata", cause).at(start))?;
                    }
                    _ => {}
                }
            }
        }
        Ok(text)
    }

    /// An AMD code object's executable sections, cut at their symbols. No byte is in two routines.
    pub fn routines(&self) -> Result<Vec<Routine<'data>>> {
        let symbols = symbol::all(&self.0)?;
        let object = super::CodeObject::parse(self.0.data)?;
        let mut starts = Vec::new();
        for symbol in &symbols {
            let descriptor = |name: &str| {
                let found = &symbols[symbols.binary_search_by_key(&name, |it| it.name).ok()?];
                found.kernel_name().and_then(|_| object.descriptor_at(found).ok())
            };
            let (descriptor, header) = match symbol.kind {
                SymbolKind::Function => (descriptor(&format!("{}.kd", symbol.name)), 0),
                // In v2 the descriptor comes first under the kernel's own symbol.
                SymbolKind::KernelDescriptor if !symbol.name.ends_with(".kd") => {
                    (descriptor(symbol.name), KernelDescriptor::len_in(2))
                }
                _ => continue,
            };
            let section = self.0.sections.section(object::SectionIndex(symbol.section.into()));
            let Ok(section) = section else { continue };
            let offset = symbol.address.wrapping_sub(section.sh_addr(LE)) as usize;
            let wave_size = descriptor.map(|it| it.wavefront_size());
            starts.push(((elf::start(section), offset), symbol, header, wave_size));
        }
        sort::by_key(&mut starts, |&(place, .., wave_size)| (place, wave_size.is_none()));
        starts.dedup_by_key(|start| start.0);

        let mut routines = Vec::new();
        let is_code = |section: &elf::Section| section.sh_flags(LE).0 & SHF_EXECINSTR.0 != 0;
        for (section, bytes) in self.0.disjoint(&is_code)? {
            let [first, last] = [0, bytes.len()]
                .map(|offset| starts.partition_point(|it| it.0 < (elf::start(section), offset)));
            let mut push = |name, range: std::ops::Range<usize>, wave_size| {
                let address = section.sh_addr(LE).wrapping_add(range.start as u64);
                if let Some(code) = bytes.get(range).filter(|code| !code.is_empty()) {
                    routines.push(Routine { name, address, code, wave_size });
                }
            };
            let mut done = 0;
            for (index, &((_, start), symbol, header, wave_size)) in
                starts[first..last].iter().enumerate()
            {
                let next = starts[first..last].get(index + 1).map_or(bytes.len(), |it| it.0.1);
                push(None, done..start, None);
                // Hand-written assembly often leaves the size out.
                done = if symbol.size == 0 {
                    next
                } else {
                    next.min(start.saturating_add(symbol.size as usize))
                };
                push(Some(symbol.name), start + header..done, wave_size);
            }
            push(None, done..bytes.len(), None);
        }
        Ok(routines)
    }
}
