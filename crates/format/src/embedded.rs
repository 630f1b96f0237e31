//! Finds code that a program keeps as data, to hand to `hipModuleLoadData` or `cuModuleLoadData`.
//!
//! A magic number only makes a candidate. It counts once it has been read as a loader would read it.

use std::collections::HashMap;

use memchr::memmem;
use object::LittleEndian as LE;
use object::elf::{ELFMAG, EM_AMDGPU, EM_CUDA, SHT_DYNSYM, SHT_SYMTAB};
use object::read::elf::{FileHeader as _, SectionHeader as _, Sym as _};

use super::bundle::{self, Bundle};
use super::code_object::CodeObject;
use super::container::{Container, Form};
use super::elf::{self, Elf};
use super::entry::{Content, Entry};
use super::error::{ErrorKind, Result};
use super::nvidia::{Contents, Cubin, Ptx, fatbin};
use super::reader::Reader;
use super::{compressed, limits};

const PTX: &[u8] = b".version ";
const MAGICS: [&[u8]; 5] = [&ELFMAG, bundle::MAGIC, compressed::MAGIC, fatbin::MAGIC, PTX];
/// So many bytes are searched for all magics in turn, while they are in the cache.
const BLOCK: usize = 16 << 10;
/// How far before its first directive the comments of a PTX text may start.
const PTX_COMMENT_BYTES: usize = 4096;

/// Code, and the bytes that it occupies.
type Found<'data> = (&'data [u8], Form<'data>);

/// A search of one file, which bounds the work that its candidates can cause.
pub(super) struct Search {
    misses: u64,
    unpacked: u64,
    unpacked_limit: u64,
}

impl Search {
    pub(super) fn new(file: &[u8]) -> Self {
        Self { misses: 0, unpacked: 0, unpacked_limit: limits::unpacked_bytes(file.len()) }
    }

    /// The code in `data`, in order. What lies inside other code is not found again.
    pub(super) fn run<'data>(&mut self, data: &'data [u8]) -> Result<Vec<Found<'data>>> {
        let finders = MAGICS.map(memmem::Finder::new);
        // A PTX text starts before its magic, perhaps in the block before, but not before `taken`.
        let (mut all, mut searched, mut taken) = (Vec::new(), 0, 0);
        while searched < data.len() {
            let end = searched + BLOCK;
            let find = |finder: &memmem::Finder<'_>, from: usize| {
                let block = data.get(from..data.len().min(end + finder.needle().len() - 1))?;
                finder.find(block).map(|distance| from + distance)
            };
            let mut next = finders.each_ref().map(|finder| find(finder, searched));
            while let Some(at) = next.iter().flatten().copied().min() {
                let found = match data[at..].starts_with(PTX) {
                    true => ptx(&data[taken..], at - taken),
                    false => self.binary(&data[at..]).map_err(|kind| kind.at(at))?,
                };
                taken = found
                    .as_ref()
                    .map_or(at + 1, |(code, _)| elf::offset_in(data, code) + code.len());
                all.extend(found);
                for (finder, next) in finders.iter().zip(&mut next) {
                    if next.is_some_and(|next| next < taken) {
                        *next = find(finder, taken);
                    }
                }
            }
            searched = end.max(taken);
        }
        Ok(all)
    }

    /// The code that starts `data`, if any does.
    fn binary<'data>(&mut self, data: &'data [u8]) -> Result<Option<Found<'data>>, ErrorKind> {
        let found = if data.starts_with(&ELFMAG) {
            let machine = elf::file_header(data).map(|header| header.e_machine(LE));
            if !matches!(machine, Ok(EM_AMDGPU | EM_CUDA))
                || elf::check_section_table(data).is_err()
            {
                return Ok(None);
            }
            bare(data)
        } else if data.starts_with(fatbin::MAGIC) {
            let Ok(length) = fatbin::len(data) else { return Ok(None) };
            self.fatbin(&data[..length])?
        } else {
            let Some(unpacked) = claimed_len(data) else { return Ok(None) };
            self.charge(unpacked)?;
            bundle(data)
        };
        self.misses += u64::from(found.is_none());
        let what = "the number of damaged pieces of embedded code";
        ErrorKind::check_limit(what, self.misses, limits::EMBEDDED_MISSES).map(|()| found)
    }

    /// Unpacking every entry would be slow, so the first stands for all.
    fn fatbin<'data>(&mut self, data: &'data [u8]) -> Result<Option<Found<'data>>, ErrorKind> {
        let entries = fatbin::entries(data, true).unwrap_or_default();
        let Some(first) = entries.iter().find(|entry| entry.content.is_nvidia()) else {
            return Ok(None);
        };
        self.charge(first.packing.map_or(0, |packing| packing.unpacked_len as u64))?;
        let is_sound = first.unpack().is_ok_and(|code| Contents::of(&code).is_ok());
        Ok(is_sound.then_some((data, Form::Loose(entries))))
    }

    fn charge(&mut self, unpacked: u64) -> Result<(), ErrorKind> {
        self.unpacked += unpacked;
        let what = "the unpacked size of the file's embedded code";
        ErrorKind::check_limit(what, self.unpacked, self.unpacked_limit)
    }
}

/// The bytes that the bundle at the start of `data` would take to unpack, if its first fields are
/// those of a bundle.
fn claimed_len(data: &[u8]) -> Option<u64> {
    if let Some(rest) = data.strip_prefix(bundle::MAGIC) {
        let count = Reader::new(rest, "").u64().ok()?;
        return (1..=limits::ENTRIES).contains(&count).then_some(0);
    }
    compressed::claimed_len(data)
}

fn bundle(data: &[u8]) -> Option<Found<'_>> {
    let bundle = Bundle::parse(data).ok()?;
    let plain = bundle.unpack().ok()?;
    let entries = bundle::entries(&plain).ok()?;
    let is_code = |entry: &Entry<'_>| !matches!(entry.content, Content::Empty | Content::Unknown);
    let is_sound = |entry: &Entry<'_>| {
        !entry.claims_code_object()
            || CodeObject::parse(entry.data).and_then(|object| object.kernels()).is_ok()
    };
    (entries.iter().any(is_code) && entries.iter().all(is_sound))
        .then_some((bundle.as_bytes(), Form::Bundle(bundle)))
}

/// A code object or a cubin with kernels.
fn bare(data: &[u8]) -> Option<Found<'_>> {
    let (code, id, kernels) = if let Ok(cubin) = Cubin::parse(data) {
        let code = data.get(..cubin.size() as usize)?;
        (code, cubin.arch().to_string(), Contents::of(code).ok()?.kernels.len())
    } else {
        let code = &data[..elf::elf_length(data).ok()?];
        let object = CodeObject::parse(code).ok()?;
        (code, format!("amdgcn-amd-amdhsa--{}", object.target()), object.kernels().ok()?.len())
    };
    (kernels != 0).then(|| (code, Form::Loose(vec![Entry::new(id.into(), 0, code)])))
}

/// The PTX with kernels whose first directive is at `at`. A string of C ends at a NUL. One of Rust
/// or Go runs on into the next, and is taken to end with its last function.
fn ptx(data: &[u8], at: usize) -> Option<Found<'_>> {
    let is_binary = |byte: &u8| byte.is_ascii_control() && !byte.is_ascii_whitespace();
    let rest = &data[at..];
    let rest = &rest[..memmem::find(&rest[1..], PTX).map_or(rest.len(), |next| next + 1)];
    let text = &rest[..rest.iter().position(is_binary).unwrap_or(rest.len())];
    let is_whole = rest[text.len()..].starts_with(&[0]) && text.ends_with(b"\n");
    let end = at + if is_whole { text.len() } else { last_brace(text)? };

    let earliest = at.saturating_sub(PTX_COMMENT_BYTES);
    let start = earliest + data[earliest..at].iter().rposition(is_binary).map_or(0, |it| it + 1);
    let code = &data[if Ptx::starts(&data[start..end]) { start } else { at }..end];
    let ptx = Ptx::parse(code).ok()?;
    (!ptx.contents().ok()?.kernels.is_empty())
        .then(|| (code, Form::Loose(vec![Entry::new(ptx.arch.to_string().into(), 0, code)])))
}

/// Where the last brace that starts a line ends, or else the last of any.
fn last_brace(text: &[u8]) -> Option<usize> {
    let at = memmem::rfind(text, b"\n}").map(|at| at + 1);
    at.or_else(|| memchr::memrchr(b'}', text)).map(|at| at + 1)
}

/// Gives embedded code the name of the symbol at which it starts. `elf` lies at `base` in the file.
pub(super) fn name_symbols(elf: &Elf<'_>, base: usize, containers: &mut [Container<'_>]) {
    let mut unnamed: HashMap<_, _> = (containers.iter_mut())
        .filter_map(|container| Some((container.range.start - base, container.embedded.as_mut()?)))
        .collect();
    for kind in [SHT_SYMTAB, SHT_DYNSYM] {
        let table = elf.sections.symbols(LE, elf.data, kind).ok().filter(|_| !unnamed.is_empty());
        let Some(table) = table else { continue };
        for symbol in table.iter().filter(|symbol| symbol.st_name(LE) != 0) {
            let home = elf.sections.section(object::SectionIndex(symbol.st_shndx(LE).0.into()));
            let Ok(home) = home else { continue };
            let offset = symbol.st_value(LE).wrapping_sub(home.sh_addr(LE));
            // A symbol for the end of one piece is also at the start of the next.
            if offset < home.sh_size(LE)
                && let start = elf::start(home).wrapping_add(offset as usize)
                && unnamed.contains_key(&start)
                && let Ok(name) = table.symbol_name(LE, symbol)
                && !name.ends_with(b"_end")
                && let Some(embedded) = unnamed.remove(&start)
            {
                let name = elf::until_nul(name, limits::ID_BYTES);
                embedded.symbol = Some(String::from_utf8_lossy(name).into());
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{BLOCK, Search};

    #[test]
    fn code_is_found_whole_wherever_a_block_ends() {
        let ptx = b"// A comment\n.version 8.0\n.target sm_80\n.address_size 64\n\
                    .visible .entry k()\n{\nret;\n}\n";
        for start in BLOCK - 2 * ptx.len()..=BLOCK {
            let data = [&vec![0; start][..], ptx, &[0], ptx, &[0]].concat();
            let found = Search::new(&data).run(&data).unwrap();
            assert_eq!(Vec::from_iter(found.iter().map(|it| it.0)), [ptx, ptx], "at {start}");
        }
    }
}
