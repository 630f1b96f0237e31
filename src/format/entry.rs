//! One piece of device code in a container, identified by its ID and its first bytes.

use std::borrow::Cow;
use std::ops::Range;

use super::code_object::Header;
use super::elf;
use super::error::Result;
use super::target::Target;
use super::text::Escaped;

/// Device code for one target.
#[derive(Clone, Debug)]
pub(crate) struct Entry<'data> {
    /// As the container spells it, such as `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`.
    pub(crate) id: Cow<'data, str>,
    /// What the code's ELF header says, since that is what a loader checks, or else the ID.
    /// `None` for a triple that is not AMD's.
    pub(crate) target: Option<Target>,
    pub(crate) content: Content,
    /// Where `data` lies in the plain bundle.
    pub(crate) range: Range<usize>,
    pub(crate) data: &'data [u8],
}

/// What an entry's bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Content {
    CodeObject(Header),
    Bitcode,
    Spirv,
    Empty,
    Unknown,
}

impl Content {
    pub(crate) fn of(data: &[u8]) -> Self {
        match data {
            [] => Self::Empty,
            [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..] => Self::Bitcode,
            [0x03, 0x02, 0x23, 0x07, ..] => Self::Spirv,
            _ => Header::parse(data).map_or(Self::Unknown, Self::CodeObject),
        }
    }
}

impl<'data> Entry<'data> {
    /// Reads no more of `data`, which lies at `start` in its container, than an ELF header.
    pub(crate) fn new(id: Cow<'data, str>, start: usize, data: &'data [u8]) -> Self {
        let content = Content::of(data);
        let named = id.contains("amdhsa").then(|| Target::lenient(&id));
        let named = named.filter(|target| !target.processor().is_empty());
        let target = match content {
            Content::CodeObject(header) => header.target(named.as_ref().map(Target::processor)),
            _ => named,
        };
        Self { id, target, content, range: start..start + data.len(), data }
    }

    /// Whether it is an ELF file for an AMD target, so that failing to parse it is an error.
    pub(crate) fn claims_code_object(&self) -> bool {
        matches!(self.content, Content::CodeObject(_))
            || (self.target.is_some() && self.data.starts_with(&object::elf::ELFMAG))
    }

    /// Checks by the ELF header alone that a code object has not been cut short.
    pub(crate) fn check_length(&self) -> Result<()> {
        elf::check_section_table(self.data)
    }

    /// The target, or the ID where there is none. Safe to print.
    pub(crate) fn label(&self) -> String {
        self.target.as_ref().map_or_else(|| Escaped(&self.id).to_string(), Target::to_string)
    }
}

/// Whether an ID names the host's part of a bundle.
pub(super) fn is_host(id: &[u8]) -> bool {
    id.starts_with(b"host-")
}
