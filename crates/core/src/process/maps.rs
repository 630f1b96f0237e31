//! The kernel's list of our mappings. Unlike the loader's names, its paths are absolute and
//! current, whatever `chdir` or `rename` has done since.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

pub(super) struct Mapping {
    range: Range<usize>,
    readable: bool,
    writable: bool,
    pub(super) inode: u64,
    pub(super) path: PathBuf,
    pub(super) deleted: bool,
}

pub(super) struct Maps(Vec<Mapping>);

impl Maps {
    /// Empty where `/proc` is not mounted.
    pub(super) fn read() -> Self {
        // The file has no size, so `fs::read` would start with 32 bytes at a time.
        let mut text = Vec::with_capacity(16 << 10);
        let _ = File::open("/proc/self/maps").and_then(|mut file| file.read_to_end(&mut text));
        Self(text.split(|&byte| byte == b'\n').filter_map(parse).collect())
    }

    pub(super) fn at(&self, address: usize) -> Option<&Mapping> {
        let next = self.0.get(self.0.partition_point(|mapping| mapping.range.end <= address));
        next.filter(|mapping| mapping.range.contains(&address))
    }
}

/// How many bytes from `address` on allow `access`. It reads no more of the list than it must.
pub(super) fn extent(address: usize, access: Access) -> usize {
    let lines = File::open("/proc/self/maps").map(|file| BufReader::new(file).split(b'\n'));
    let mappings = lines.into_iter().flatten().map_while(Result::ok).filter_map(|it| parse(&it));
    let mut end = address;
    for mapping in mappings.skip_while(|mapping| mapping.range.end <= address) {
        let allows = if access == Access::Read { mapping.readable } else { mapping.writable };
        if !allows || mapping.range.start > end {
            break;
        }
        end = mapping.range.end;
    }
    end - address
}

/// `START-END PERMISSIONS OFFSET DEVICE INODE   PATH`
fn parse(line: &[u8]) -> Option<Mapping> {
    let mut fields = line.splitn(6, |&byte| byte == b' ');
    let mut word = |skip| str::from_utf8(fields.nth(skip)?).ok();
    let (start, end) = word(0)?.split_once('-')?;
    let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
    let rights = word(0)?;
    let (readable, writable) = (rights.contains('r'), rights.contains('w'));
    let inode = word(2)?.parse().ok()?;
    let path = fields.next().unwrap_or_default().trim_ascii_start();
    let (path, deleted) = path.strip_suffix(b" (deleted)").map_or((path, false), |it| (it, true));
    Some(Mapping {
        range,
        readable,
        writable,
        inode,
        path: OsStr::from_bytes(path).into(),
        deleted,
    })
}
