//! `.llvm.offloading`, where clang's new offload driver leaves one binary for each target
//! (clang's `OffloadingDesign`, "Binary Format").

use super::elf::until_nul;
use super::entry::Entry;
use super::error::{ErrorKind, Result};
use super::limits;
use super::reader::{Reader, padded_records, slice};

pub(super) const MAGIC: &[u8] = b"\x10\xff\x10\xad";

const HEADER_BYTES: u64 = 32;
const ENTRY_BYTES: u64 = 40;
const STRING_BYTES: u64 = 16;

/// The image of each binary in a section, with its range in that section.
pub(super) fn entries(section: &[u8]) -> Result<Vec<Entry<'_>>> {
    let mut entries = Vec::new();
    for record in padded_records(section, parse) {
        let (at, (id, start, data)) = record?;
        entries.push(Entry::new(id.into(), at + start, data));
    }
    Ok(entries)
}

/// An ID spelt as in a bundle, the image's offset, and the image.
type Image<'data> = (String, usize, &'data [u8]);

fn parse(data: &[u8]) -> Result<(Image<'_>, usize)> {
    if !data.starts_with(MAGIC) {
        return Err(ErrorKind::magic("an offload binary", data).at(0));
    }
    let mut header = Reader::new(data, "the offload binary's header");
    header.bytes(MAGIC.len() as u64)?;
    let (version, size, entry_start) = (header.u32()?, header.u64()?, header.u64()?);
    if version != 1 {
        let what = "offload binary version";
        return Err(ErrorKind::Unsupported { what, value: version.into() }.at(4));
    }
    if size < HEADER_BYTES + ENTRY_BYTES {
        return Err(ErrorKind::Invalid { what: "an offload binary's size", value: size }.at(8));
    }
    let data = slice(data, 0, size, "the offload binary")?;

    let what = "the offload binary's entry";
    let mut entry = Reader::new(slice(data, entry_start, ENTRY_BYTES, what)?, what);
    let _kinds_and_flags = entry.u64()?;
    let (strings_start, string_count) = (entry.u64()?, entry.u64()?);
    let (image_start, image_size) = (entry.u64()?, entry.u64()?);

    let what = "the offload binary's strings";
    let table = slice(data, strings_start, string_count.saturating_mul(STRING_BYTES), what)?;
    let mut table = Reader::new(table, what);
    let text = |start: u64| {
        let rest = &data[start.min(size) as usize..];
        slice(data, start, 1, what).map(|_| until_nul(rest, limits::ID_BYTES))
    };
    let (mut triple, mut arch) = (&b""[..], &b""[..]);
    for _ in 0..string_count {
        match (text(table.u64()?)?, table.u64()?) {
            (b"triple", value) => triple = text(value)?,
            (b"arch", value) => arch = text(value)?,
            _ => {}
        }
    }
    let id = String::from_utf8_lossy(&[triple, b"--", arch].concat()).into_owned();
    let image = slice(data, image_start, image_size, "the offload binary's image")?;
    Ok(((id, image_start as usize, image), data.len()))
}
