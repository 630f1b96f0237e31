//! AMD HSA code objects, versions 2 to 6 (`AMDGPUUsage`, "ELF Code Object").

use object::LittleEndian as LE;
use object::elf::{EM_AMDGPU, ET_REL, PF_W, PT_LOAD, SHF_ALLOC, SHT_NOTE, SHT_RELA};
use object::read::elf::{FileHeader as _, ProgramHeader as _, Rela as _, SectionHeader as _};
use object::{SectionIndex, SymbolIndex};

use processors::Processor;

use super::descriptor::KernelDescriptor;
use super::elf::{self, Elf, bad_elf};
use super::error::{ErrorKind, Result};
use super::limits;
use super::metadata::{self, KernelMetadata};
use super::reader::{Reader, slice};
use super::symbol::{self, Symbol, SymbolKind, SymbolTable};
use super::target::Target;
use crate::sort;

const ELFOSABI_AMDGPU_HSA: u8 = 64;

/// A note's owner and type.
type NoteKind = (&'static [u8], u32);
const ISA_VERSION: NoteKind = (b"AMD", 3);
const YAML_METADATA: NoteKind = (b"AMD", 10);
const MSGPACK_METADATA: NoteKind = (b"AMDGPU", 32);

/// What a code object's ELF header says, which is all that matching needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Header {
    pub(crate) version: u8,
    /// Whether a loader takes it, unlike the output of `-c`.
    pub linked: bool,
    flags: u32,
}

impl Header {
    pub(super) fn parse(data: &[u8]) -> Result<Self> {
        let header = elf::file_header(data)?;
        let (machine, ident) = (header.e_machine(LE), header.e_ident());
        if machine != EM_AMDGPU {
            let what = "a code object's ELF machine";
            return Err(ErrorKind::Invalid { what, value: machine.0.into() }.at(18));
        }
        if ident.os_abi.0 != ELFOSABI_AMDGPU_HSA {
            let what = "code for the OS ABI";
            return Err(ErrorKind::Unsupported { what, value: ident.os_abi.0.into() }.at(7));
        }
        Ok(Self {
            version: ident.abi_version.saturating_add(2),
            linked: header.e_type(LE) != ET_REL,
            flags: header.e_flags(LE).0,
        })
    }

    /// The target, with `fallback` as the processor if the flags name none that we know.
    pub(super) fn target(&self, fallback: Option<&str>) -> Option<Target> {
        let processor = Processor::numbered(self.mach()).map(|known| known.name).or(fallback)?;
        let (sramecc, xnack) = if self.version >= 4 {
            // Two bits each: unsupported, any, off, on.
            let mode = |bits: u32| (bits & 2 != 0).then_some(bits & 1 != 0);
            (mode(self.flags >> 10), mode(self.flags >> 8))
        } else {
            // Before the flags held a processor, their lowest bit was xnack.
            let xnack = self.flags & 0x100 != 0 || (self.version == 2 && self.flags & !2 == 1);
            (Some(self.flags & 0x200 != 0), Some(xnack))
        };
        Some(Target::new(processor, sramecc, xnack))
    }

    pub(super) fn generic_version(&self) -> u8 {
        if self.version >= 6 { (self.flags >> 24) as u8 } else { 0 }
    }

    fn mach(&self) -> u8 {
        self.flags as u8
    }
}

/// A `PT_LOAD` segment.
#[derive(Clone, Copy, Debug)]
pub struct Segment<'data> {
    pub address: u64,
    /// No less than `data.len()`, and `address + memory_size` does not overflow.
    pub memory_size: u64,
    pub data: &'data [u8],
    pub writable: bool,
}

/// A dynamic relocation.
#[derive(Clone, Copy, Debug)]
pub struct Relocation<'data> {
    /// The address to patch, which the loader must check against the segments.
    pub offset: u64,
    /// An `R_AMDGPU_*` number.
    pub kind: u32,
    pub addend: i64,
    pub symbol: Option<Symbol<'data>>,
}

/// A code object whose header and section table have been checked. The rest is read on demand.
#[derive(Clone, Copy, Debug)]
pub struct CodeObject<'data> {
    elf: Elf<'data>,
    header: Header,
}

impl<'data> CodeObject<'data> {
    /// `data` need not be aligned.
    pub fn parse(data: &'data [u8]) -> Result<Self> {
        Ok(Self { header: Header::parse(data)?, elf: Elf::parse(data)? })
    }

    pub fn version(&self) -> u8 {
        self.header.version
    }

    /// The target in the ELF header. For a processor older or newer than our table, the notes
    /// have the name.
    pub fn target(&self) -> Target {
        let header = self.header;
        header
            .target(None)
            .or_else(|| header.target(self.processor_in_notes().as_deref()))
            .unwrap_or_else(|| Target::new(&format!("unknown-{:#x}", header.mach()), None, None))
    }

    /// The kernels of every metadata note, in order.
    pub fn kernels(&self) -> Result<Vec<KernelMetadata<'data>>> {
        let mut kernels = Vec::new();
        for (kind, note) in self.notes()? {
            match kind {
                YAML_METADATA => metadata::read_yaml(note, &mut kernels),
                MSGPACK_METADATA => metadata::read_msgpack(note, &mut kernels),
                _ => Ok(()),
            }
            .and_then(|()| {
                let limit = limits::kernels(self.elf.data.len());
                ErrorKind::check_limit("the number of kernels", kernels.len() as u64, limit)
                    .map_err(|kind| kind.at(0))
            })
            .map_err(|error| error.rebase(self.elf.offset_of(note)))?;
        }
        Ok(kernels)
    }

    /// The descriptor that a symbol of the kind [`SymbolKind::KernelDescriptor`] points at.
    pub fn descriptor_at(&self, symbol: &Symbol<'_>) -> Result<KernelDescriptor> {
        debug_assert_eq!(symbol.kind, SymbolKind::KernelDescriptor);
        let section = self.elf.sections.section(SectionIndex(symbol.section.into()));
        let section = section.map_err(bad_elf(self.elf.header.e_shoff(LE)))?;
        let start = symbol.address.wrapping_sub(section.sh_addr(LE)) as usize;
        let bytes = self.elf.contents(section)?.get(start..).unwrap_or_default();
        // The first compilers of v3 still wrote the ABI version of v2.
        let version = if symbol.name.ends_with(".kd") { 3 } else { 2 };
        KernelDescriptor::parse(bytes, version)
            .map_err(|error| error.rebase(elf::start(section)).rebase(start))
    }

    /// The variables, functions, kernels and undefined globals of `.dynsym` and `.symtab`, each
    /// once, sorted by name.
    pub fn symbols(&self) -> Result<Vec<Symbol<'data>>> {
        symbol::all(&self.elf)
    }

    /// Those of them that have a `key`, sorted by that first. Mangled names are slow to compare.
    pub fn symbols_by<K: Ord + Copy>(
        &self,
        key: impl Fn(&Symbol<'data>) -> Option<K>,
    ) -> Result<Vec<(K, Symbol<'data>)>> {
        symbol::sorted_by(&self.elf, key)
    }

    /// The machine code of every function and kernel, with no byte given twice.
    pub fn functions(&self) -> Result<Vec<&'data [u8]>> {
        let mut ranges = Vec::new();
        for symbol in self.symbols()? {
            let header = match symbol.kind {
                SymbolKind::Function => 0,
                SymbolKind::KernelDescriptor if !symbol.name.ends_with(".kd") => 256,
                _ => continue,
            };
            let end = symbol.address.saturating_add(symbol.size);
            ranges.push((symbol.section, symbol.address.saturating_add(header), end));
        }
        sort::by(&mut ranges, Ord::cmp);
        let (mut functions, mut covered) = (Vec::new(), (0, 0));
        for (index, start, end) in ranges {
            if start < end && covered <= (index, start) {
                covered = (index, end);
                let section = self.elf.sections.section(SectionIndex(index.into()));
                let section = section.map_err(bad_elf(self.elf.header.e_shoff(LE)))?;
                let offset = start.wrapping_sub(section.sh_addr(LE));
                let code = slice(self.elf.contents(section)?, offset, end - start, "a function");
                functions.push(code.map_err(|error| error.rebase(elf::start(section)))?);
            }
        }
        Ok(functions)
    }

    pub fn is_linked(&self) -> bool {
        self.elf.header.e_type(LE) != ET_REL
    }

    /// The undefined symbols that it refers to, in order. clang 15 also leaves one behind for each
    /// variable in LDS, which nothing defines or needs.
    pub fn imports(&self) -> Result<Vec<&'data str>> {
        let used = self.relocations()?.into_iter().filter_map(|relocation| relocation.symbol);
        let undefined = used.filter(|it| matches!(it.kind, SymbolKind::Undefined { .. }));
        let mut names: Vec<_> = undefined.map(|symbol| symbol.name).collect();
        sort::by(&mut names, Ord::cmp);
        names.dedup();
        Ok(names)
    }

    pub fn segments(&self) -> Result<Vec<Segment<'data>>> {
        let table = self.elf.header.e_phoff(LE);
        let headers = self.elf.header.program_headers(LE, self.elf.data).map_err(bad_elf(table))?;
        let mut segments = Vec::new();
        let mut end = 0;
        for header in headers.iter().filter(|header| header.p_type(LE) == PT_LOAD) {
            let (start, size) = header.file_range(LE);
            let (address, memory_size) = (header.p_vaddr(LE), header.p_memsz(LE));
            let invalid = |what, value| ErrorKind::Invalid { what, value }.at(table as usize);
            if address < end {
                return Err(invalid("the address of the next segment", address));
            }
            end = (address.checked_add(memory_size).filter(|_| memory_size >= size))
                .ok_or_else(|| invalid("a segment's size in memory", memory_size))?;
            segments.push(Segment {
                address,
                memory_size,
                data: slice(self.elf.data, start, size, "a segment")?,
                writable: header.p_flags(LE).0 & PF_W.0 != 0,
            });
        }
        Ok(segments)
    }

    pub fn relocations(&self) -> Result<Vec<Relocation<'data>>> {
        let Elf { data, .. } = self.elf;
        let mut symbols = SymbolTable::dynamic(&self.elf)?;
        let mut relocations = Vec::new();
        for (section, _) in self.elf.disjoint(&|section| {
            section.sh_type(LE) == SHT_RELA && section.sh_flags(LE).0 & SHF_ALLOC.0 != 0
        })? {
            let table = section.rela(LE, data).map_err(bad_elf(section.sh_offset(LE)))?;
            for rela in table.map_or(&[][..], |(table, _)| table) {
                let symbol: Option<SymbolIndex> = rela.symbol(LE, false);
                relocations.push(Relocation {
                    offset: rela.r_offset(LE),
                    kind: rela.r_type(LE, false).0,
                    addend: rela.r_addend(LE),
                    symbol: symbol.map(|index| symbols.get(index)).transpose()?,
                });
            }
        }
        Ok(relocations)
    }

    /// The notes that we know, from every note section.
    fn notes(&self) -> Result<Vec<(NoteKind, &'data [u8])>> {
        let mut found = Vec::new();
        for (section, _) in self.elf.disjoint(&|section| section.sh_type(LE) == SHT_NOTE)? {
            let bad = bad_elf(section.sh_offset(LE));
            for note in section.notes(LE, self.elf.data).map_err(&bad)?.into_iter().flatten() {
                let note = note.map_err(&bad)?;
                let kind = [ISA_VERSION, YAML_METADATA, MSGPACK_METADATA]
                    .into_iter()
                    .find(|&kind| kind == (note.name(), note.n_type(LE).0));
                found.extend(kind.map(|kind| (kind, note.desc())));
            }
        }
        Ok(found)
    }

    fn processor_in_notes(&self) -> Option<String> {
        self.notes().ok()?.into_iter().find_map(|(kind, note)| match kind {
            ISA_VERSION => processor_in_isa_version(note).ok(),
            MSGPACK_METADATA => Some(metadata::msgpack_target(note)?.processor().into()),
            _ => None,
        })
    }
}

fn processor_in_isa_version(note: &[u8]) -> Result<String> {
    let mut reader = Reader::new(note, "the ISA version");
    let _name_sizes = reader.u32()?;
    let (major, minor, stepping) = match (reader.u32()?, reader.u32()?, reader.u32()?) {
        (8, 0, 0) => (8, 0, 2),
        (8, 0, 4) => (8, 0, 3),
        // An odd stepping was the even one with xnack.
        (9, 0, stepping @ 0..8) => (9, 0, stepping & !1),
        version => version,
    };
    Ok(format!("gfx{major}{minor:x}{stepping:x}"))
}
