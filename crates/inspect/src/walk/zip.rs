//! The members of a zip archive that is in memory.

use std::collections::HashMap;
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use flate2::Crc;
use flate2::bufread::DeflateDecoder;
use rawzip::{CompressionMethod, ZipArchive, ZipArchiveEntryWayfinder, ZipSliceArchive};

use super::Error;

pub(super) type Archive<'a> = ZipSliceArchive<&'a [u8]>;

pub(super) fn parse(bytes: &[u8]) -> Result<Archive<'_>, Error> {
    ZipArchive::from_slice(bytes).map_err(bad)
}

/// An archive's central directory.
pub(super) struct Directory<'a> {
    archive: &'a Archive<'a>,
    records: Vec<Record<'a>>,
    /// Of two members with one name, this has the later, as unpacking them would leave it.
    indices: HashMap<&'a [u8], usize>,
}

struct Record<'a> {
    name: &'a [u8],
    place: ZipArchiveEntryWayfinder,
    method: CompressionMethod,
    is_encrypted: bool,
}

pub(super) struct Member<'a> {
    /// Unpacked as they are read.
    pub bytes: Box<dyn Read + 'a>,
    pub stored_size: usize,
    /// What the archive claims.
    pub size: u64,
    checksum: u32,
}

impl<'a> Directory<'a> {
    pub(super) fn of(archive: &'a Archive<'a>) -> Result<Self, Error> {
        let (mut records, mut indices) = (Vec::new(), HashMap::new());
        for header in archive.entries() {
            let header = header.map_err(bad)?;
            let name = header.file_path().as_bytes();
            indices.insert(name, records.len());
            records.push(Record {
                name,
                place: header.wayfinder(),
                method: header.compression_method(),
                is_encrypted: header.flags().is_encrypted(),
            });
        }
        // Without Zip64, the count has only 16 bits.
        if (records.len() as u64) < archive.entries_hint() {
            return Err(Error::Zip("its directory lacks members".into()));
        }
        Ok(Self { archive, records, indices })
    }

    /// Each with its member's index.
    pub(super) fn names(&self) -> impl Iterator<Item = (usize, &'a [u8])> {
        let all = self.records.iter().map(|it| it.name).enumerate();
        all.filter(|&(index, name)| self.indices[name] == index)
    }

    pub(super) fn find(&self, path: &Path) -> Option<usize> {
        self.indices.get(path.as_os_str().as_bytes()).copied()
    }

    pub(super) fn open(&self, index: usize) -> Result<Member<'a>, Error> {
        let Record { place, method, is_encrypted, .. } = self.records[index];
        let entry = self.archive.get_entry(place).map_err(bad)?;
        let (stored, claim) = (entry.data(), entry.claim_verifier());
        let bytes: Box<dyn Read> = match method {
            _ if is_encrypted => return Err(Error::Zip("the member is encrypted".into())),
            CompressionMethod::STORE => Box::new(stored),
            CompressionMethod::DEFLATE => Box::new(DeflateDecoder::new(stored)),
            _ => return Err(Error::Zip(format!("compression method {method} is not read"))),
        };
        Ok(Member {
            bytes,
            stored_size: stored.len(),
            size: claim.uncompressed_size,
            checksum: claim.crc,
        })
    }
}

impl Member<'_> {
    /// Checks all of its bytes.
    pub(super) fn verify(&self, bytes: &[u8]) -> Result<(), Error> {
        let mut crc = Crc::new();
        crc.update(bytes);
        if crc.sum() != self.checksum {
            return Err(Error::Zip("the member's checksum is wrong".into()));
        }
        Ok(())
    }
}

fn bad(cause: rawzip::Error) -> Error {
    Error::Zip(cause.to_string())
}
