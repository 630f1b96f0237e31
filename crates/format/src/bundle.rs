//! Clang offload bundles, as in `.hip_fatbin` and `.kernel` (clang's `ClangOffloadBundler`).

use std::borrow::Cow;
use std::ops::Range;

use super::compressed::{self, Compressed};
use super::entry::{Entry, is_host};
use super::error::{ErrorKind, FormatError, Result};
use super::limits;
use super::reader::{Reader, padded_records};
use crate::sort;

pub(super) const MAGIC: &[u8] = b"__CLANG_OFFLOAD_BUNDLE__";

/// One bundle, plain or compressed, whose header has been checked.
#[derive(Clone, Copy, Debug)]
pub struct Bundle<'data> {
    stored: &'data [u8],
    compressed: Option<Compressed<'data>>,
}

impl<'data> Bundle<'data> {
    /// Whether `data` begins as a bundle does.
    pub fn starts(data: &[u8]) -> bool {
        data.starts_with(MAGIC) || data.starts_with(compressed::MAGIC)
    }

    /// Reads the header of the bundle that starts `data`, which may run on past it. Only version 1
    /// of the compressed form records no length, and has its stream walked to find the end.
    pub fn parse(data: &'data [u8]) -> Result<Self> {
        if data.starts_with(compressed::MAGIC) {
            let (compressed, length) = Compressed::parse(data)?;
            Ok(Self { stored: &data[..length], compressed: Some(compressed) })
        } else {
            Ok(Self { stored: &data[..Table::parse(data)?.length], compressed: None })
        }
    }

    /// The bytes that it occupies, without the padding that follows.
    pub fn size(&self) -> usize {
        self.stored.len()
    }

    pub fn as_bytes(&self) -> &'data [u8] {
        self.stored
    }

    pub(crate) fn unpacked_len(&self) -> usize {
        self.compressed.map_or(self.size(), |compressed| compressed.unpacked_len())
    }

    /// `zlib` or `zstd`, if it is compressed.
    pub(crate) fn compression(&self) -> Option<&'static str> {
        self.compressed.map(|compressed| compressed.method())
    }

    /// The plain bundle, for [`entries`].
    pub fn unpack(&self) -> Result<Cow<'data, [u8]>> {
        match self.compressed {
            Some(compressed) => compressed.unpack().map(Cow::Owned),
            None => Ok(Cow::Borrowed(self.stored)),
        }
    }

    /// Turns an error's offset in the plain bundle into one from the start of the stored bundle.
    pub fn locate(&self, error: FormatError) -> FormatError {
        if self.compressed.is_some() { error.in_unpacked() } else { error }
    }
}

/// The bundles of a section with their offsets. It ends after an error.
pub fn bundles(section: &[u8]) -> impl Iterator<Item = Result<(usize, Bundle<'_>)>> {
    padded_records(section, |data| Bundle::parse(data).map(|bundle| (bundle, bundle.size())))
}

/// The device entries of a plain bundle, in the order of its header.
pub fn entries(plain: &[u8]) -> Result<Vec<Entry<'_>>> {
    let rows = Table::parse(plain)?.rows.into_iter().filter(|row| !is_host(row.id));
    Ok(rows.map(|row| Entry::new(row.id(), row.range.start, &plain[row.range])).collect())
}

/// A plain bundle's header.
struct Table<'data> {
    rows: Vec<Row<'data>>,
    length: usize,
}

struct Row<'data> {
    position: usize,
    id: &'data [u8],
    range: Range<usize>,
}

impl<'data> Table<'data> {
    fn parse(data: &'data [u8]) -> Result<Self> {
        if !MAGIC.starts_with(&data[..data.len().min(MAGIC.len())]) {
            return Err(ErrorKind::magic("an offload bundle", data).at(0));
        }
        let mut reader = Reader::new(data, "the bundle's header");
        reader.bytes(MAGIC.len() as u64)?;
        let count = reader.u64_up_to(limits::ENTRIES, "the bundle's number of entries")?;
        let rows = (0..count).map(|_| Row::parse(&mut reader, data)).collect::<Result<Vec<_>>>()?;

        let mut by_start: Vec<_> = rows.iter().filter(|row| !row.range.is_empty()).collect();
        sort::by_key(&mut by_start, |row| row.range.start);
        let (mut length, mut previous) = (reader.position(), None);
        for row in by_start {
            if row.range.start < length {
                let name = |row: &Row<'_>| format!("entry {}", row.id());
                let second = previous.map_or_else(|| "the bundle's header".into(), name);
                return Err(ErrorKind::Overlap { first: name(row), second }.at(row.position));
            }
            (length, previous) = (row.range.end, Some(row));
        }
        Ok(Self { rows, length })
    }
}

impl<'data> Row<'data> {
    fn parse(reader: &mut Reader<'data>, bundle: &[u8]) -> Result<Self> {
        let position = reader.position();
        let (start, size) = (reader.u64()?, reader.u64()?);
        let id_length = reader.u64_up_to(limits::ID_BYTES, "the length of an entry's ID")?;
        let mut row = Self { position, id: reader.bytes(id_length)?, range: 0..0 };
        // An empty entry's offset means nothing, and may point into the padding.
        if size != 0 {
            let available = bundle.len();
            let end = start.checked_add(size).filter(|&end| end <= available as u64);
            let outside =
                || ErrorKind::EntryOutside { id: row.id().into(), start, size, available };
            row.range = start as usize..end.ok_or_else(|| outside().at(position))? as usize;
        }
        Ok(row)
    }

    fn id(&self) -> Cow<'data, str> {
        String::from_utf8_lossy(self.id)
    }
}
