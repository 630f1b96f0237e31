//! Finds the GPU code in a file of any kind: an executable, a library, an object, an archive, a
//! bare bundle or fat binary, or bare code.

use std::ops::Range;
use std::sync::Arc;

use object::LittleEndian as LE;
use object::elf::{ELFMAG, EM_AMDGPU, EM_CUDA, SHF_EXECINSTR, SHT_NOBITS, SHT_PROGBITS};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader as _, SectionHeader as _};

use super::bundle::{self, Bundle, bundles};
use super::code_object::CodeObject;
use super::container::{Container, Embedded, Form, Packed};
use super::elf::{self, Elf, Section};
use super::embedded::{Search, name_symbols};
use super::entry::{Content, Entry, is_host};
use super::error::{ErrorKind, Result};
use super::nvidia::{Cubin, Ptx, fatbin};
use super::reader::slice;
use super::{kpack, limits, offload_binary};
use crate::sort;

const FATBIN: &str = ".hip_fatbin";
const BUNDLE_SECTIONS: [&str; 2] = [FATBIN, ".kernel"];
const OFFLOADING: &str = ".llvm.offloading";
/// How a wrapper starts while its bundle is still in the file.
const FATBIN_WRAPPER: &[u8] = &0x4849_5046_u32.to_le_bytes();
const NVIDIA_SECTIONS: [&str; 2] = [fatbin::SECTION, fatbin::PRELINK_SECTION];
/// The sections in which code is commonly embedded, by how their names start.
const DATA_SECTIONS: [&str; 6] =
    [".rodata", ".data.rel.ro", ".data", ".lrodata", ".ldata", ".text"];
/// Large sections that hold nothing of the program's own.
const TABLE_SECTIONS: [&str; 3] = [".debug_", ".eh_frame", ".gcc_except_table"];
const ARCHIVES: [&[u8]; 2] = [b"!<arch>\n", b"!<thin>\n"];
const WINDOWS: &[u8] = b"MZ";

/// A sign of GPU code that is not among the containers, so that the file must not pass for empty.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Gap {
    /// The section is there without its bytes, as in a file of debug information.
    NoContents(&'static str),
    /// Host code for link-time optimisation, which holds its bundle as a constant.
    BitcodeMember,
}

/// A library whose code is in kpack archives.
#[derive(Clone, Debug)]
pub struct Split {
    pub reference: kpack::Reference,
    /// With their offsets in the file.
    pub wrappers: Vec<(usize, kpack::Wrapper)>,
}

/// The GPU code of one file. Only headers have been read.
#[derive(Clone, Debug, Default)]
pub struct GpuCode<'data> {
    pub containers: Vec<Container<'data>>,
    pub kpack: Vec<Split>,
    pub gaps: std::collections::BTreeSet<Gap>,
}

impl<'data> GpuCode<'data> {
    pub fn parse(file: &'data [u8]) -> Result<Self> {
        let (found, search) = (Self::default(), Search::new(file));
        let mut walk = Walk { file, found, search, member: None, depth: 0, unpacked: 0 };
        if !walk.any(file)? {
            return Err(match file {
                [] => ErrorKind::malformed("file", "it is empty"),
                [b'P', b'K', 3, 4, ..] => ErrorKind::NotRead(
                    "a wheel or another zip archive (`inspect`, `compat` and `unsupported` read those)",
                ),
                _ => {
                    ErrorKind::magic("an ELF file, an archive, a bundle, a fat binary or PTX", file)
                }
            }
            .at(0));
        }
        Ok(walk.found)
    }

    /// Whether a file that starts with `head` may hold code that a GPU loads. Bare bitcode and
    /// SPIR-V are a compiler's input, and a 32-bit program can use no GPU runtime.
    pub fn may_be_in(head: &[u8]) -> bool {
        let magics =
            [offload_binary::MAGIC, kpack::MAGIC, fatbin::MAGIC, WINDOWS, b"\x7fELF\x02\x01"];
        magics.iter().chain(&ARCHIVES).any(|magic| head.starts_with(magic))
            || Bundle::starts(head)
            || (Ptx::starts(head) && Ptx::parse(head).is_ok())
    }
}

/// Each method takes a slice of `file`, and its errors have offsets in that slice.
struct Walk<'data> {
    file: &'data [u8],
    found: GpuCode<'data>,
    search: Search,
    member: Option<Arc<str>>,
    depth: u64,
    unpacked: u64,
}

impl<'data> Walk<'data> {
    /// Returns whether `data` is of a kind that we know.
    fn any(&mut self, data: &'data [u8]) -> Result<bool> {
        if data.starts_with(&ELFMAG) {
            self.elf(data)?;
        } else if Bundle::starts(data) {
            self.bundles(data, None)?;
        } else if data.starts_with(offload_binary::MAGIC) {
            self.add(data, None, Form::Loose(offload_binary::entries(data)?))?;
        } else if ARCHIVES.iter().any(|magic| data.starts_with(magic)) {
            self.archive(data)?;
        } else if data.starts_with(kpack::MAGIC) {
            self.kpack_archive(data)?;
        } else if data.starts_with(WINDOWS) {
            self.embedded(data, None)?;
        } else if data.starts_with(fatbin::MAGIC) {
            self.fatbins(data, None)?;
        } else {
            match Content::of(data) {
                Content::Bitcode if self.member.is_some() => {
                    self.found.gaps.insert(Gap::BitcodeMember);
                }
                Content::Bitcode => self.bare(data, "bitcode".into())?,
                Content::Spirv => self.bare(data, "spirv".into())?,
                Content::Ptx { .. } => self.bare(data, Ptx::parse(data)?.arch.to_string())?,
                _ => return Ok(false),
            }
        }
        Ok(true)
    }

    fn archive(&mut self, data: &'data [u8]) -> Result<()> {
        let bad = |offset| move |cause| ErrorKind::malformed("archive", cause).at(offset);
        self.depth += 1;
        ErrorKind::check_limit("the nesting of archives", self.depth, limits::ARCHIVE_NESTING)
            .map_err(|kind| kind.at(0))?;
        let archive = ArchiveFile::parse(data).map_err(bad(0))?;
        if archive.is_thin() {
            return Err(ErrorKind::NotRead("a thin archive, whose members are other files").at(0));
        }
        let outer = self.member.take();
        let mut end = 0;
        for member in archive.members() {
            let member = member.map_err(bad(end))?;
            let (name, (start, size)) = (member.name(), member.file_range());
            let what = "the length of a member's name";
            ErrorKind::check_limit(what, name.len() as u64, limits::MEMBER_NAME_BYTES)
                .map_err(|kind| kind.at(end))?;
            let bytes = slice(data, start, size, "an archive member")?;
            self.member = Some(String::from_utf8_lossy(name).into());
            self.any(bytes).map_err(|error| error.rebase(start as usize))?;
            end = start as usize + bytes.len();
        }
        (self.member, self.depth) = (outer, self.depth - 1);
        Ok(())
    }

    fn elf(&mut self, data: &'data [u8]) -> Result<()> {
        match elf::file_header(data)?.e_machine(LE) {
            EM_AMDGPU => {
                self.bare(data, format!("amdgcn-amd-amdhsa--{}", CodeObject::parse(data)?.target()))
            }
            EM_CUDA => self.bare(data, Cubin::parse(data)?.arch().to_string()),
            _ => self.host(&Elf::parse(data)?),
        }
    }

    fn bare(&mut self, data: &'data [u8], id: String) -> Result<()> {
        self.add(data, None, Form::Loose(vec![Entry::new(id.into(), 0, data)]))
    }

    fn host(&mut self, elf: &Elf<'data>) -> Result<()> {
        let among = |section: &Section, names: &[&'static str]| {
            names.iter().copied().find(|name| name.as_bytes() == elf.name(section))
        };
        let split = self.kpack(elf)?;
        // A split library keeps the section, with its whole pages taken out.
        let bundle_section =
            |section: &Section| among(section, &BUNDLE_SECTIONS).filter(|&n| !split || n != FATBIN);
        let unlinked_id = |section: &Section| elf.name(section).strip_prefix(bundle::MAGIC);

        if elf.sections.is_empty() {
            return self.embedded(elf.data, None);
        }
        for section in elf.sections.iter() {
            // `patchelf` puts sections after their table, where a cut would go unnoticed.
            if !split {
                elf.contents(section)?;
            }
            let name = bundle_section(section).or(among(section, &NVIDIA_SECTIONS));
            let hollow = name.filter(|_| section.sh_type(LE) == SHT_NOBITS);
            self.found.gaps.extend(hollow.map(Gap::NoContents));
        }

        let (mut unlinked, before) = (Vec::new(), self.found.containers.len());
        for (section, bytes) in elf.disjoint(&|section| {
            bundle_section(section).or(among(section, &[OFFLOADING])).is_some()
                || among(section, &NVIDIA_SECTIONS).is_some()
                || unlinked_id(section).is_some_and(|id| !is_host(id))
        })? {
            let start = elf::start(section);
            match (unlinked_id(section), bundle_section(section), among(section, &NVIDIA_SECTIONS))
            {
                (Some(id), ..) => {
                    unlinked.push(Entry::new(String::from_utf8_lossy(id), start, bytes));
                    Ok(())
                }
                (_, Some(name), _) => self.bundles(bytes, Some(name)),
                (.., Some(name)) => self.fatbins(bytes, Some(name)),
                _ => offload_binary::entries(bytes)
                    .and_then(|entries| self.add(bytes, Some(OFFLOADING), Form::Loose(entries))),
            }
            .map_err(|error| error.rebase(start))?;
        }
        self.unlinked(elf.data, unlinked)?;

        // A bare `.incbin` lands among the host's instructions. Those are most of a library, so
        // they are searched only where nothing else has shown it to have GPU code.
        let (has_bundles, before) =
            (before < self.found.containers.len(), self.found.containers.len());
        let sections = elf.sections.iter().filter(|section| {
            section.sh_type(LE) == SHT_PROGBITS
                && !(has_bundles && section.sh_flags(LE).0 & SHF_EXECINSTR.0 != 0)
                && !TABLE_SECTIONS.iter().any(|name| elf.is_named_as(section, name))
                && among(section, &[&BUNDLE_SECTIONS[..], &NVIDIA_SECTIONS, &[OFFLOADING]].concat())
                    .is_none()
                && unlinked_id(section).is_none()
        });
        let mut sections: Vec<_> = sections.collect();
        sort::by_key(&mut sections, |section| elf::start(section));
        let mut searched = 0;
        for section in sections {
            let (start, bytes) = (elf::start(section), elf.contents(section)?);
            if start >= searched {
                searched = start + bytes.len();
                self.embedded(bytes, Some(elf.name(section)))
                    .map_err(|error| error.rebase(start))?;
            }
        }
        name_symbols(
            elf,
            elf::offset_in(self.file, elf.data),
            &mut self.found.containers[before..],
        );
        Ok(())
    }

    fn embedded(&mut self, data: &'data [u8], section: Option<&[u8]>) -> Result<()> {
        for (code, form) in self.search.run(data)? {
            let section = section.map(|name| String::from_utf8_lossy(name).into_owned());
            let usual = |name: &String| DATA_SECTIONS.into_iter().find(|it| name.starts_with(it));
            self.add(code, section.as_ref().and_then(usual), form)
                .map_err(|error| error.rebase(elf::offset_in(data, code)))?;
            if let Some(container) = self.found.containers.last_mut() {
                container.embedded = Some(Embedded { section, symbol: None });
            }
        }
        Ok(())
    }

    /// The sections of a `-fgpu-rdc` object, one for each target, together stand for a bundle.
    fn unlinked(&mut self, object: &'data [u8], mut entries: Vec<Entry<'data>>) -> Result<()> {
        let (Some(first), Some(last)) = (entries.first(), entries.last()) else { return Ok(()) };
        let Range { start, end } = first.range.start..last.range.end;
        for entry in &mut entries {
            entry.range = entry.range.start - start..entry.range.end - start;
        }
        self.add(&object[start..end], Some("__CLANG_OFFLOAD_BUNDLE__*"), Form::Loose(entries))
            .map_err(|error| error.rebase(start))
    }

    /// Returns whether the bundles were moved out into kpack archives.
    fn kpack(&mut self, elf: &Elf<'data>) -> Result<bool> {
        let Some(reference) = elf.section(kpack::REFERENCE_SECTION)? else { return Ok(false) };
        if reference.is_empty() {
            return Ok(false);
        }
        let reference = kpack::Reference::parse(reference)
            .map_err(|error| error.rebase(elf.offset_of(reference)))?;
        let section = elf.section(kpack::WRAPPER_SECTION)?.unwrap_or_default();
        let start = elf::offset_in(self.file, section);
        let wrappers = kpack::Wrapper::all(section).map(|(at, it)| (start + at, it)).collect();
        self.found.kpack.push(Split { reference, wrappers });
        Ok(!section.starts_with(FATBIN_WRAPPER))
    }

    fn kpack_archive(&mut self, archive: &'data [u8]) -> Result<()> {
        let start = elf::offset_in(self.file, archive);
        for (key, items) in kpack::Archive::parse(archive)?.modules {
            let Some(first) = items.first().map(|it| it.range.clone()) else { continue };
            let code = items.into_iter().map(|item| Packed { item, archive, path: None }).collect();
            self.keep(Container::of_kpack(
                &key,
                None,
                start + first.start..start + first.end,
                code,
            ))?;
        }
        Ok(())
    }

    fn bundles(&mut self, data: &'data [u8], section: Option<&'static str>) -> Result<()> {
        for bundle in bundles(data) {
            let (start, bundle) = bundle?;
            self.add(bundle.as_bytes(), section, Form::Bundle(bundle))
                .map_err(|error| error.rebase(start))?;
        }
        Ok(())
    }

    fn fatbins(&mut self, data: &'data [u8], section: Option<&'static str>) -> Result<()> {
        for found in fatbin::all(data) {
            let (start, bytes) = found?;
            fatbin::entries(bytes, section != Some(fatbin::PRELINK_SECTION))
                .and_then(|entries| self.add(bytes, section, Form::Loose(entries)))
                .map_err(|error| error.rebase(start))?;
        }
        Ok(())
    }

    fn add(&mut self, data: &[u8], section: Option<&'static str>, form: Form<'data>) -> Result<()> {
        let start = elf::offset_in(self.file, data);
        let range = start..start + data.len();
        let member = self.member.clone();
        self.keep(Container { member, section, embedded: None, range, form })
    }

    fn keep(&mut self, container: Container<'data>) -> Result<()> {
        self.unpacked += container.unpacked_len() as u64;
        self.found.containers.push(container);
        let limit = limits::unpacked_bytes(self.file.len());
        ErrorKind::check_limit("the unpacked size of the file's bundles", self.unpacked, limit)
            .map_err(|kind| kind.at(0))
    }
}
