//! A code object's symbols, from `.dynsym` and `.symtab`.

use object::LittleEndian as LE;
use object::SymbolIndex;
use object::elf::{SHT_DYNSYM, SHT_SYMTAB, STT_COMMON, STT_FUNC, STT_OBJECT, SectionType};
use object::read::elf::Sym as _;

use super::elf::{Elf, FileHeader, bad_elf};
use super::error::{ErrorKind, Result};
use super::limits;

/// The type of a kernel's symbol in code object v2.
const STT_AMDGPU_HSA_KERNEL: u8 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Variable,
    /// A global that the loader must supply. A weak one may stay null.
    Undefined {
        weak: bool,
    },
    /// A device function or, from v3 on, a kernel's machine code.
    Function,
    /// `NAME.kd` or, in v2, `NAME`, whose size takes in the machine code too.
    KernelDescriptor,
    /// A label, a section or a constant. Only relocations give these.
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'data> {
    pub name: &'data str,
    /// From the code object's load base, unless `absolute`. Zero if undefined.
    pub address: u64,
    pub size: u64,
    pub kind: SymbolKind,
    /// Whether it is hidden from the HSA loader.
    pub(crate) local: bool,
    pub absolute: bool,
    pub(super) section: u16,
}

impl<'data> Symbol<'data> {
    /// The name of the kernel whose descriptor this is.
    pub(crate) fn kernel_name(&self) -> Option<&'data str> {
        (self.kind == SymbolKind::KernelDescriptor)
            .then(|| self.name.strip_suffix(".kd").unwrap_or(self.name))
    }
}

pub(super) struct SymbolTable<'data> {
    table: object::read::elf::SymbolTable<'data, FileHeader>,
    /// The start of the table, for errors.
    offset: usize,
    names_read: u64,
    names_limit: u64,
}

impl<'data> SymbolTable<'data> {
    pub(super) fn dynamic(elf: &Elf<'data>) -> Result<Self> {
        Self::new(elf, SHT_DYNSYM)
    }

    fn new(elf: &Elf<'data>, kind: SectionType) -> Result<Self> {
        let table = elf.sections.symbols(LE, elf.data, kind);
        let table = table.map_err(bad_elf(elf.header.e_shoff.get(LE)))?;
        let offset = elf.offset_of(object::bytes_of_slice(table.symbols()));
        Ok(Self { table, offset, names_read: 0, names_limit: limits::name_bytes(elf.data.len()) })
    }

    pub(super) fn get(&mut self, index: SymbolIndex) -> Result<Symbol<'data>> {
        let bad = bad_elf(self.offset as u64);
        let raw = self.table.symbol(index).map_err(&bad)?;
        let name = self.table.symbol_name(LE, raw).map_err(&bad)?;
        self.names_read += name.len() as u64;
        ErrorKind::check_limit("the length of all symbol names", self.names_read, self.names_limit)
            .map_err(|kind| kind.at(self.offset))?;
        let name = str::from_utf8(name)
            .map_err(|cause| ErrorKind::malformed("symbol name", cause).at(self.offset))?;
        let (size, absolute) = (raw.st_size(LE), raw.is_absolute(LE));
        let kind = match raw.st_type() {
            _ if raw.is_undefined(LE) => SymbolKind::Undefined { weak: raw.is_weak() },
            _ if absolute => SymbolKind::Other,
            STT_OBJECT if name.ends_with(".kd") => SymbolKind::KernelDescriptor,
            STT_OBJECT | STT_COMMON => SymbolKind::Variable,
            STT_FUNC => SymbolKind::Function,
            other if other.0 == STT_AMDGPU_HSA_KERNEL => SymbolKind::KernelDescriptor,
            _ => SymbolKind::Other,
        };
        let (address, section) = (raw.st_value(LE), raw.st_shndx(LE).0);
        Ok(Symbol { name, address, size, kind, local: raw.is_local(), absolute, section })
    }

    /// All but the null symbol and, unless `with_globals`, the global ones.
    fn symbols(mut self, with_globals: bool) -> impl Iterator<Item = Result<Symbol<'data>>> {
        let raw = self.table.symbols().iter().enumerate().skip(1);
        let wanted = raw.filter(move |(_, raw)| with_globals || raw.is_local());
        wanted.map(move |(index, _)| self.get(SymbolIndex(index)))
    }
}

fn both_tables<'data>(elf: &Elf<'data>) -> Result<impl Iterator<Item = Result<Symbol<'data>>>> {
    let (dynamic, full) = (SymbolTable::dynamic(elf)?, SymbolTable::new(elf, SHT_SYMTAB)?);
    // A linker lists the globals in both, and their names are most of what there is to read.
    let globals = |it: &SymbolTable<'_>| it.table.iter().filter(|raw| !raw.is_local()).count();
    let has_more = globals(&full) != globals(&dynamic);
    Ok(dynamic.symbols(true).chain(full.symbols(has_more)))
}

pub(super) fn all<'data>(elf: &Elf<'data>) -> Result<Vec<Symbol<'data>>> {
    Ok(sorted_by(elf, |_| Some(()))?.into_iter().map(|((), symbol)| symbol).collect())
}

/// The symbols that have a `key`, each once, in the order of that and then of their names.
pub(super) fn sorted_by<'data, K: Ord + Copy>(
    elf: &Elf<'data>,
    key: impl Fn(&Symbol<'data>) -> Option<K>,
) -> Result<Vec<(K, Symbol<'data>)>> {
    let mut symbols = Vec::new();
    for symbol in both_tables(elf)? {
        let symbol = symbol?;
        if symbol.kind != SymbolKind::Other && !symbol.name.is_empty() {
            symbols.extend(key(&symbol).map(|key| (key, symbol)));
        }
    }
    symbols.sort_unstable_by_key(|&(key, symbol)| (key, symbol.name, symbol.address, symbol.local));
    symbols.dedup_by_key(|&mut (_, symbol)| (symbol.name, symbol.address));
    Ok(symbols)
}
