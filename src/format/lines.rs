//! Source places from a code object's DWARF line tables.

use gimli::{Dwarf, EndianSlice, LittleEndian, SectionId};

use super::elf::Elf;
use super::text::Escaped;

/// The line tables, and the tree of inlined calls.
pub(crate) type Places<'data> = addr2line::Context<EndianSlice<'data, LittleEndian>>;

/// The `FILE:LINE` of the instruction at `address`, counted from the code object's load base.
///
/// Of inlined calls, this is the innermost outside system and HIP headers, since that is the line
/// that the user wrote. It is safe to print.
pub(crate) fn source_line(code_object: &[u8], address: u64) -> Option<String> {
    let context = places(&Elf::parse(code_object).ok()?)?;
    let mut frames = context.find_frames(address).skip_all_loads().ok()?;
    let mut places = Vec::new();
    while let Ok(Some(frame)) = frames.next() {
        places.extend(frame.location.and_then(|place| place.file.zip(place.line)));
    }
    let (file, line) = places.iter().find(|(file, _)| !is_system_header(file)).or(places.first())?;
    Some(format!("{}:{line}", Escaped(file)))
}

pub(super) fn places<'data>(elf: &Elf<'data>) -> Option<Places<'data>> {
    let load = |id: SectionId| {
        elf.section(id.name()).map(|bytes| EndianSlice::new(bytes.unwrap_or(&[]), LittleEndian))
    };
    addr2line::Context::from_dwarf(Dwarf::load(load).ok()?).ok()
}

fn is_system_header(path: &str) -> bool {
    ["/usr/include/", "/opt/rocm", "/include/hip/", "/include/c++/", "/lib/clang/"]
        .iter()
        .any(|folder| path.contains(folder))
}
