//! What code objects and host files share: a 64-bit little-endian ELF file's sections, with
//! errors that carry an offset.

use object::LittleEndian as LE;
use object::elf::{ELFMAG, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader as _, SectionHeader as _, SectionTable};

use super::error::{ErrorKind, FormatError, Result};
use super::limits;
use super::reader::slice;
use crate::sort;

pub(super) type FileHeader = FileHeader64<LE>;
pub(super) type Section = SectionHeader64<LE>;

#[derive(Clone, Copy, Debug)]
pub(super) struct Elf<'data> {
    pub(super) data: &'data [u8],
    pub(super) header: &'data FileHeader,
    pub(super) sections: SectionTable<'data, FileHeader>,
    section_names: &'data [u8],
}

pub(super) fn file_header(data: &[u8]) -> Result<&FileHeader> {
    if !data.starts_with(&ELFMAG) {
        return Err(ErrorKind::magic("an ELF file", data).at(0));
    }
    slice(data, 0, size_of::<FileHeader>() as u64, "the ELF header")?;
    let header = FileHeader::parse(data).ok().filter(|header| header.is_little_endian());
    header.ok_or_else(|| ErrorKind::malformed("ELF header", "not 64-bit little-endian").at(4))
}

/// Checks that the table of sections, which linkers put last, lies inside the file.
pub(super) fn check_section_table(data: &[u8]) -> Result<()> {
    let header = file_header(data)?;
    let size = u64::from(header.e_shnum(LE)) * size_of::<Section>() as u64;
    slice(data, header.e_shoff(LE), size, "the table of ELF sections").map(drop)
}

/// The length of the ELF file that starts `data`: to the end of its tables and its sections.
pub fn elf_length(data: &[u8]) -> Result<usize> {
    let elf = Elf::parse(data)?;
    let table = elf.header.e_shoff(LE) as usize + elf.sections.len() * size_of::<Section>();
    let segments = elf.header.program_headers(LE, data).map_err(bad_elf(elf.header.e_phoff(LE)))?;
    let headers = elf.header.e_phoff(LE) as usize + size_of_val(segments);
    let length = elf.sections.iter().try_fold(table.max(headers), |length, section| {
        let contents = elf.contents(section)?;
        Ok(if contents.is_empty() { length } else { length.max(start(section) + contents.len()) })
    });
    length.map(|length| length.min(data.len()))
}

/// For `map_err`: an error of the `object` crate about the structure at `offset`.
pub(super) fn bad_elf(offset: u64) -> impl Fn(object::Error) -> FormatError {
    move |cause| ErrorKind::malformed("ELF file", cause).at(offset as usize)
}

impl<'data> Elf<'data> {
    pub(super) fn parse(data: &'data [u8]) -> Result<Self> {
        let header = file_header(data)?;
        let table = header.e_shoff(LE);
        check_section_table(data)?;
        let sections = header.sections(LE, data).map_err(bad_elf(table))?;
        let mut elf = Self { data, header, sections, section_names: &[] };
        if !sections.is_empty() {
            let names = header.section_strings_index(LE, data).and_then(|i| sections.section(i));
            elf.section_names = elf.contents(names.map_err(bad_elf(table))?)?;
        }
        Ok(elf)
    }

    /// A section's bytes, which are none for `SHT_NOBITS`.
    pub(super) fn contents(&self, section: &Section) -> Result<&'data [u8]> {
        let (start, size) = section.file_range(LE).unwrap_or_default();
        slice(self.data, start, size, "an ELF section")
    }

    /// A section's name, cut off where it is longer than any that we look for.
    pub(super) fn name(&self, section: &Section) -> &'data [u8] {
        let rest = self.section_names.get(section.sh_name(LE) as usize..).unwrap_or_default();
        until_nul(rest, limits::ID_BYTES)
    }

    /// Whether a section's name starts with `prefix`.
    pub(super) fn is_named_as(&self, section: &Section, prefix: &str) -> bool {
        let rest = self.section_names.get(section.sh_name(LE) as usize..);
        rest.is_some_and(|rest| rest.starts_with(prefix.as_bytes()))
    }

    /// The bytes of the first section called `name`.
    pub(super) fn section(&self, name: &str) -> Result<Option<&'data [u8]>> {
        let mut candidates = self.sections.iter().filter(|it| self.is_named_as(it, name));
        let section = candidates.find(|section| self.name(section) == name.as_bytes());
        section.map(|section| self.contents(section)).transpose()
    }

    /// The sections that `wanted` picks, in file order, with their bytes. They may not overlap:
    /// a small file could otherwise have the same bytes read any number of times.
    pub(super) fn disjoint(
        &self,
        wanted: &dyn Fn(&Section) -> bool,
    ) -> Result<Vec<(&'data Section, &'data [u8])>> {
        let mut found = Vec::new();
        for section in self.sections.iter().filter(|section| wanted(section)) {
            let bytes = self.contents(section)?;
            if !bytes.is_empty() {
                found.push((section, bytes));
            }
        }
        sort::by_key(&mut found, |(section, _)| start(section));
        for [(earlier, bytes), (later, _)] in found.array_windows() {
            if start(later) < start(earlier) + bytes.len() {
                let [first, second] = [later, earlier]
                    .map(|section| format!("section {}", self.name(section).escape_ascii()));
                return Err(ErrorKind::Overlap { first, second }.at(start(later)));
            }
        }
        Ok(found)
    }

    /// Where `part`, a slice of this file, starts in it.
    pub(super) fn offset_of(&self, part: &[u8]) -> usize {
        offset_in(self.data, part)
    }
}

pub(super) fn start(section: &Section) -> usize {
    section.sh_offset(LE) as usize
}

/// Where `part`, a slice of `whole`, starts in it.
pub(super) fn offset_in(whole: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr().saturating_sub(whole.as_ptr().addr())
}

/// The text that starts `bytes`, cut off at `limit`.
pub(super) fn until_nul(bytes: &[u8], limit: u64) -> &[u8] {
    let bytes = &bytes[..bytes.len().min(limit as usize)];
    &bytes[..memchr::memchr(0, bytes).unwrap_or(bytes.len())]
}
