//! Source places from a code object's DWARF line tables.

use addr2line::Location;
use gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};
use object::elf::{SHT_DYNSYM, SHT_SYMTAB, STT_FUNC};
use object::read::elf::Sym as _;

use super::elf::Elf;
use super::text::Escaped;

/// The `FILE:LINE` of the instruction at `address`, counted from the code object's load base.
///
/// Of inlined calls, this is the innermost outside system and HIP headers, since that is the line
/// that the user wrote. It is safe to print.
pub fn source_line(code_object: &[u8], address: u64) -> Option<String> {
    let mut frames = LineTables::of(code_object)?.frames(address);
    frames.retain(|frame| frame.line != 0);
    let frame = frames.iter().find(|frame| frame.is_users()).or(frames.first())?;
    Some(format!("{}:{}", Escaped(&frame.file), frame.line))
}

/// The start and the mangled name of the function that holds `address` in any ELF file, by its symbols.
pub fn function_at(file: &[u8], address: u64) -> Option<(u64, String)> {
    let (elf, order) = (Elf::parse(file).ok()?, object::LittleEndian);
    [SHT_SYMTAB, SHT_DYNSYM].into_iter().find_map(|kind| {
        let table = elf.sections.symbols(order, file, kind).ok()?;
        let symbol = table.iter().find(|it| {
            it.st_type() == STT_FUNC && address.wrapping_sub(it.st_value(order)) < it.st_size(order)
        })?;
        let name = String::from_utf8_lossy(table.symbol_name(order, symbol).ok()?);
        Some((symbol.st_value(order), name.into()))
    })
}

/// The line tables, and the tree of inlined calls.
pub struct LineTables<'data>(addr2line::Context<EndianSlice<'data, LittleEndian>>);

/// A [`Frame`] that borrows from the tables.
#[derive(Clone, Copy, PartialEq)]
pub struct FrameRef<'a> {
    pub file: &'a str,
    pub line: u32,
    pub column: u32,
    pub function: Option<&'a [u8]>,
}

/// A place in a function that may have been inlined. The line is 0 if the compiler gave none.
pub struct Frame {
    pub file: String,
    pub line: u32,
    pub column: u32,
    pub function: String,
}

impl Frame {
    pub fn is_users(&self) -> bool {
        self.line != 0 && !is_system_header(&self.file)
    }
}

impl<'data> LineTables<'data> {
    pub fn of(code_object: &'data [u8]) -> Option<Self> {
        addr2line::Context::from_dwarf(dwarf(&Elf::parse(code_object).ok()?)?).ok().map(Self)
    }

    /// Where each stretch of instructions starts that has one place.
    pub fn rows(&self) -> Vec<u64> {
        self.0.find_location_range(0, u64::MAX).into_iter().flatten().map(|row| row.0).collect()
    }

    /// From the innermost. Empty if the tables do not cover `address`.
    pub fn frames(&self, address: u64) -> Vec<Frame> {
        let mut frames = Vec::new();
        self.visit(address, usize::MAX, &mut |FrameRef { file, line, column, function }| {
            let function = String::from_utf8_lossy(function.unwrap_or_default()).into();
            frames.push(Frame { file: file.into(), line, column, function });
        });
        frames
    }

    /// Shows `visit` the first `count` of those.
    pub fn visit<'a>(
        &'a self,
        address: u64,
        mut count: usize,
        visit: &mut dyn FnMut(FrameRef<'a>),
    ) {
        let Ok(mut frames) = self.0.find_frames(address).skip_all_loads() else { return };
        while count > 0
            && let Ok(Some(frame)) = frames.next()
        {
            if let Some(Location { file: Some(file), line, column }) = frame.location {
                let function = frame.function.map(|it| it.name.slice());
                visit(FrameRef {
                    file,
                    line: line.unwrap_or(0),
                    column: column.unwrap_or(0),
                    function,
                });
                count -= 1;
            }
        }
    }
}

pub(super) fn dwarf<'data>(elf: &Elf<'data>) -> Option<Dwarf<EndianSlice<'data, LittleEndian>>> {
    let load = |id: SectionId| {
        elf.section(id.name()).map(|bytes| EndianSlice::new(bytes.unwrap_or(&[]), LittleEndian))
    };
    Dwarf::load(load).ok()
}

fn is_system_header(path: &str) -> bool {
    ["/usr/include/", "/opt/rocm", "/include/hip/", "/include/c++/", "/lib/clang/"]
        .iter()
        .any(|folder| path.contains(folder))
}
