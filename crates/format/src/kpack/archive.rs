//! An archive: a header, the code objects, and a table of contents in MessagePack.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashSet};
use std::ops::Range;

use crate::compressed::buffer;
use crate::error::{ErrorKind, FormatError, Result};
use crate::limits;
use crate::msgpack::{Cursor, fields};
use crate::reader::{Reader, slice};

const WHAT: &str = "kpack table of contents";

/// What an archive holds. It has read only the table, and the lengths of the code objects.
#[derive(Debug, Default)]
pub struct Archive {
    /// By a library's name, `#` and a wrapper's index.
    pub modules: BTreeMap<String, Vec<Item>>,
}

/// One code object.
#[derive(Clone, Debug)]
pub struct Item {
    /// A target ID, with no triple.
    pub target: String,
    /// Where it lies in the archive.
    pub range: Range<usize>,
    /// Set if it is a zstd frame.
    pub unpacked_len: Option<usize>,
}

/// The table of contents.
struct Table<'data> {
    /// By module, and then by target.
    toc: BTreeMap<&'data str, BTreeMap<&'data str, Listed>>,
    gfx_arches: HashSet<&'data str>,
    compression_scheme: &'data str,
    blobs: Vec<Blob>,
    zstd: Blob,
}

struct Listed {
    ordinal: usize,
    original_size: usize,
}

struct Blob {
    offset: u64,
    size: u64,
}

impl<'data> Table<'data> {
    fn parse(data: &'data [u8]) -> Result<Self> {
        let listed = |map: &mut Cursor<'_>| {
            fields! { map, 4; b"ordinal" => ordinal = map.u64(), b"original_size" => size = map.u64(), }
            let ordinal = map.required(ordinal, "ordinal")? as usize;
            Ok(Listed { ordinal, original_size: size.unwrap_or(0) as usize })
        };
        let blob = |map: &mut Cursor<'_>| {
            fields! { map, 3; b"offset" => offset = map.u64(), b"size" => size = map.u64(), }
            Ok(Blob { offset: map.required(offset, "offset")?, size: map.required(size, "size")? })
        };
        let mut map = Cursor::new(data, WHAT);
        fields! {
            map, 1;
            b"toc" => toc = map.pairs(|module| module.pairs(listed)),
            b"gfx_arches" => targets = map.list(data.len(), Cursor::text),
            b"compression_scheme" => scheme = map.text(),
            b"blobs" => blobs = map.list(data.len(), blob),
            b"zstd_offset" => offset = map.u64(),
            b"zstd_size" => size = map.u64(),
        }
        Ok(Self {
            toc: map.required(toc, "toc")?,
            gfx_arches: map.required(targets, "gfx_arches")?.into_iter().collect(),
            compression_scheme: map.required(scheme, "compression_scheme")?,
            blobs: blobs.unwrap_or_default(),
            zstd: Blob { offset: offset.unwrap_or(0), size: size.unwrap_or(0) },
        })
    }
}

impl Archive {
    pub fn parse(data: &[u8]) -> Result<Self> {
        if !data.starts_with(super::MAGIC) {
            return Err(ErrorKind::magic("a kpack archive", data).at(0));
        }
        let mut reader = Reader::new(data, "the kpack header");
        let (_magic, version, start) = (reader.u32()?, reader.u32()?, reader.u64()?);
        if version != 1 {
            return Err(
                ErrorKind::Unsupported { what: "kpack version", value: version.into() }.at(4)
            );
        }
        let length = (data.len() as u64).saturating_sub(start).max(1);
        let (table, start) = (slice(data, start, length, "the table of contents")?, start as usize);
        let check = |what, value: usize, limit| {
            ErrorKind::check_limit(what, value as u64, limit).map_err(|kind| kind.at(start))
        };
        check("the size of the table of contents", table.len(), limits::KPACK_TABLE_BYTES)?;
        let table = Table::parse(table).map_err(|error| error.rebase(start))?;
        let bad = |cause: String| ErrorKind::malformed(WHAT, cause).at(start);
        let (ranges, is_zstd) = match table.compression_scheme {
            "none" => (blobs(data, &table.blobs)?, false),
            "zstd-per-kernel" => (frames(data, table.zstd)?, true),
            other => return Err(bad(format!("the compression scheme \"{other}\" is unknown"))),
        };

        let (mut archive, mut total) = (Self::default(), 0usize);
        for (key, targets) in table.toc {
            check("the length of a module's name", key.len(), limits::MEMBER_NAME_BYTES)?;
            check("the number of a module's targets", targets.len(), limits::ENTRIES)?;
            let mut items = Vec::new();
            // AMD's runtime sees no other code.
            for (target, listed) in
                targets.into_iter().filter(|it| table.gfx_arches.contains(&it.0))
            {
                check("the length of a target", target.len(), limits::ID_BYTES)?;
                let absent =
                    || bad(format!("{key} is code object {}, of {}", listed.ordinal, ranges.len()));
                let range = ranges.get(listed.ordinal).ok_or_else(absent)?.clone();
                let item = Item {
                    target: target.into(),
                    range,
                    unpacked_len: is_zstd.then_some(listed.original_size),
                };
                total = total.saturating_add(item.size());
                items.push(item);
            }
            archive.modules.insert(key.into(), items);
        }
        check("the unpacked size of the archive", total, limits::unpacked_bytes(data.len()))?;
        Ok(archive)
    }
}

fn blobs(data: &[u8], blobs: &[Blob]) -> Result<Vec<Range<usize>>> {
    let range = |&Blob { offset, size }| {
        slice(data, offset, size, "a code object")
            .map(|it| offset as usize..offset as usize + it.len())
    };
    blobs.iter().map(range).collect()
}

/// A count, and then each frame after its length.
fn frames(data: &[u8], Blob { offset, size }: Blob) -> Result<Vec<Range<usize>>> {
    let mut reader = Reader::new(slice(data, offset, size, "the compressed code")?, "a zstd frame");
    let mut read = || {
        let frame = |reader: &mut Reader<'_>| {
            let length = reader.u32()?;
            let start = offset as usize + reader.position();
            Ok(start..start + reader.bytes(length.into())?.len())
        };
        (0..reader.u32()?).map(|_| frame(&mut reader)).collect::<Result<_>>()
    };
    read().map_err(|error: FormatError| error.rebase(offset as usize))
}

impl Item {
    /// Once it is unpacked.
    pub fn size(&self) -> usize {
        self.unpacked_len.unwrap_or(self.range.len())
    }

    /// `stored` is the bytes in its range. Errors have offsets in the archive.
    pub fn unpack<'data>(&self, stored: &'data [u8]) -> Result<Cow<'data, [u8]>> {
        let Some(claimed) = self.unpacked_len else { return Ok(stored.into()) };
        let (mut code, at) = (buffer(claimed)?, self.range.start);
        zstd::bulk::Decompressor::new()
            .and_then(|mut zstd| zstd.decompress_to_buffer(stored, &mut code))
            .map_err(|cause| {
                ErrorKind::Compression { method: "zstd", cause: cause.to_string() }.at(at)
            })?;
        if code.len() != claimed {
            return Err(ErrorKind::UnpackedSize { claimed }.at(at));
        }
        Ok(code.into())
    }
}
