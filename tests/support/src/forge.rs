//! Writes the formats by hand, for input that no compiler makes. The fuzz targets use it too.

use std::io::Write;

use md5::{Digest, Md5};
use serde_json::{Value, json};

pub const GFX90A: &str = "hipv4-amdgcn-amd-amdhsa--gfx90a";
pub const ZLIB: u16 = 0;
pub const ZSTD: u16 = 1;

// A fat binary entry's kinds and flags.
pub const PTX: u16 = 1;
pub const CUBIN: u16 = 2;
pub const LZ4_FLAG: u64 = 0x2000;
pub const ZSTD_FLAG: u64 = 0x8000;

const PROGBITS: u32 = 1;
const STRTAB: u32 = 3;
pub const NOTE: u32 = 7;

/// Overwrites the 64-bit field at `offset`.
pub fn patched(mut bytes: Vec<u8>, offset: usize, value: u64) -> Vec<u8> {
    bytes[offset..][..8].copy_from_slice(&value.to_le_bytes());
    bytes
}

/// A plain bundle with no padding. Its count is at 24, and its first entry's fields at 32.
pub fn bundle(entries: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = b"__CLANG_OFFLOAD_BUNDLE__".to_vec();
    bytes.extend(entries.len().to_le_bytes());
    let mut offset = 32 + entries.iter().map(|(id, _)| 24 + id.len()).sum::<usize>();
    for (id, data) in entries {
        bytes.extend([offset, data.len(), id.len()].map(usize::to_le_bytes).as_flattened());
        bytes.extend(id.as_bytes());
        offset += data.len();
    }
    entries.iter().for_each(|(_, data)| bytes.extend(*data));
    bytes
}

/// A compressed bundle. In version 3, its total size is at 8 and its unpacked size at 16.
pub fn compressed(version: u16, method: u16, plain: &[u8]) -> Vec<u8> {
    let stream = if method == ZLIB {
        let mut zlib = flate2::write::ZlibEncoder::new(Vec::new(), flate2::Compression::fast());
        zlib.write_all(plain).unwrap();
        zlib.finish().unwrap()
    } else {
        zstd::bulk::compress(plain, 1).unwrap()
    };
    let sizes = match version {
        1 => (plain.len() as u32).to_le_bytes().to_vec(),
        2 => [24 + stream.len(), plain.len()].map(|size| (size as u32).to_le_bytes()).concat(),
        _ => [32 + stream.len(), plain.len()].map(usize::to_le_bytes).concat(),
    };
    let (version, method, hash) = (version.to_le_bytes(), method.to_le_bytes(), Md5::digest(plain));
    [b"CCOB", &version[..], &method, &sizes, &hash[..8], &stream].concat()
}

/// A section's name, type and contents.
pub type Section<'a> = (&'a str, u32, &'a [u8]);

/// A kpack archive of code objects, each after its key and its target.
pub fn kpack(code: &[(&str, &str, &[u8])], is_zstd: bool) -> Vec<u8> {
    let mut data = if is_zstd { (code.len() as u32).to_le_bytes().into() } else { Vec::new() };
    let (mut toc, mut blobs) = (json!({}), Vec::new());
    for (ordinal, &(key, target, plain)) in code.iter().enumerate() {
        toc[key][target] =
            json!({"type": "hsaco", "ordinal": ordinal, "original_size": plain.len()});
        blobs.push(json!({"offset": 64 + data.len(), "size": plain.len()}));
        let frame = is_zstd.then(|| zstd::bulk::compress(plain, 1).unwrap());
        data.extend(frame.iter().flat_map(|frame| (frame.len() as u32).to_le_bytes()));
        data.extend(frame.as_deref().unwrap_or(plain));
    }
    let mut table = match is_zstd {
        true => {
            json!({"compression_scheme": "zstd-per-kernel", "zstd_offset": 64, "zstd_size": data.len()})
        }
        false => json!({"compression_scheme": "none", "blobs": blobs}),
    };
    (table["toc"], table["gfx_arches"]) = (toc, code.iter().map(|it| it.1).collect());
    kpack_of(&data, &table)
}

/// The same of any data, which starts at 64, and any table of contents.
pub fn kpack_of(data: &[u8], table: &Value) -> Vec<u8> {
    let (start, table) = ((64 + data.len()).to_le_bytes(), rmp_serde::to_vec(table).unwrap());
    [&b"KPAK\x01\0\0\0"[..], &start, &[0; 48], data, &table].concat()
}

/// A library for x86-64 with one section.
pub fn library(section: &str, contents: &[u8]) -> Vec<u8> {
    elf([0, 0], 62, 0, &[(section, PROGBITS, contents)])
}

/// A code object for gfx90a in any mode. It has no symbols, and room for a few descriptors.
pub fn code_object(version: u8, sections: &[Section<'_>]) -> Vec<u8> {
    let sections = [sections, &[(".rodata", PROGBITS, &[0; 256])]].concat();
    elf([64, version - 2], 224, if version >= 4 { 0x53f } else { 0x3f }, &sections)
}

pub fn msgpack_note(metadata: &[u8]) -> Vec<u8> {
    note("AMDGPU\0", 32, metadata)
}

pub fn with_msgpack(metadata: &[u8]) -> Vec<u8> {
    code_object(4, &[(".note", NOTE, &msgpack_note(metadata))])
}

pub fn with_yaml(metadata: &[u8]) -> Vec<u8> {
    code_object(2, &[(".note", NOTE, &note("AMD\0", 10, metadata))])
}

/// A fat binary of entries for sm_90, each given by its kind, its flags and its unpacked bytes.
/// The first entry's header starts at 16, and its payload at 80.
pub fn fatbin(entries: &[(u16, u64, &[u8])]) -> Vec<u8> {
    let mut body = Vec::new();
    for &(kind, flags, plain) in entries {
        let (mut payload, unpacked) = match flags {
            LZ4_FLAG => (lz4_flex::block::compress(plain), plain.len()),
            ZSTD_FLAG => (zstd::bulk::compress(plain, 1).unwrap(), plain.len()),
            _ => (plain.to_vec(), 0),
        };
        let compressed = if unpacked == 0 { 0 } else { payload.len() };
        payload.resize(payload.len().next_multiple_of(8), 0);
        let start = usize::from(kind) | 0x0101 << 16 | 64 << 32;
        let header = [start, payload.len(), compressed, 90 << 32, 0, flags as usize, 0, unpacked];
        body.extend(header.map(usize::to_le_bytes).as_flattened());
        body.extend(payload);
    }
    [&[0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0][..], &body.len().to_le_bytes(), &body].concat()
}

pub fn archive(members: &[(&str, &[u8])]) -> Vec<u8> {
    let mut bytes = b"!<arch>\n".to_vec();
    for (name, data) in members {
        writeln!(bytes, "{:16}{:<32}{:<10}`", format!("{name}/"), 0, data.len()).unwrap();
        bytes.extend(*data);
        bytes.resize(bytes.len().next_multiple_of(2), b'\n');
    }
    bytes
}

fn note(owner: &str, kind: u32, contents: &[u8]) -> Vec<u8> {
    let mut bytes =
        [owner.len() as u32, contents.len() as u32, kind].map(u32::to_le_bytes).concat();
    for part in [owner.as_bytes(), contents] {
        bytes.extend(part);
        bytes.resize(bytes.len().next_multiple_of(4), 0);
    }
    bytes
}

/// The first section's contents start at 64.
fn elf(abi: [u8; 2], machine: u16, flags: u32, sections: &[Section<'_>]) -> Vec<u8> {
    let names: String = sections.iter().map(|(name, ..)| format!("{name}\0")).collect();
    let names = format!("\0{names}.shstrtab\0");
    let (mut bytes, mut table, mut name_at) = (vec![0; 64], vec![0; 64], 1);
    for (name, kind, data) in [sections, &[("", STRTAB, names.as_bytes())]].concat() {
        table.extend([name_at, kind].map(u32::to_le_bytes).as_flattened());
        let fields = [0, 0, bytes.len(), data.len(), 0, 4, 0];
        table.extend(fields.map(usize::to_le_bytes).as_flattened());
        name_at += name.len() as u32 + 1;
        bytes.extend(data);
        bytes.resize(bytes.len().next_multiple_of(8), 0);
    }
    let count = sections.len() as u16 + 2;
    let header = [
        &b"\x7fELF\x02\x01\x01"[..],
        &abi,
        &[0; 7],
        [3, machine, 1, 0].map(u16::to_le_bytes).as_flattened(),
        [0, 0, bytes.len()].map(usize::to_le_bytes).as_flattened(),
        &flags.to_le_bytes(),
        [64, 56, 0, 64, count, count - 1].map(u16::to_le_bytes).as_flattened(),
    ]
    .concat();
    bytes[..64].copy_from_slice(&header);
    [bytes, table].concat()
}
