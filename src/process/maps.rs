//! The kernel's list of our mappings. Unlike the loader's names, its paths are absolute and
//! current, whatever `chdir` or `rename` has done since.

use std::ffi::OsStr;
use std::fs;
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

pub(super) struct Mapping {
    range: Range<usize>,
    readable: bool,
    pub(super) inode: u64,
    pub(super) path: PathBuf,
    pub(super) deleted: bool,
}

pub(super) struct Maps(Vec<Mapping>);

impl Maps {
    /// Empty where `/proc` is not mounted.
    pub(super) fn read() -> Self {
        let text = fs::read("/proc/self/maps").unwrap_or_default();
        Self(text.split(|&byte| byte == b'\n').filter_map(parse).collect())
    }

    fn from(&self, address: usize) -> &[Mapping] {
        let rest = &self.0[self.0.partition_point(|mapping| mapping.range.end <= address)..];
        if rest.first().is_some_and(|first| first.range.contains(&address)) { rest } else { &[] }
    }

    pub(super) fn at(&self, address: usize) -> Option<&Mapping> {
        self.from(address).first()
    }
}

/// How many bytes can be read from `address` on, for data that comes with no length.
pub(crate) fn readable_from(address: usize) -> usize {
    let mut end = address;
    for mapping in Maps::read().from(address) {
        if !mapping.readable || mapping.range.start > end {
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
    let readable = word(0)?.starts_with('r');
    let inode = word(2)?.parse().ok()?;
    let path = fields.next().unwrap_or_default().trim_ascii_start();
    let (path, deleted) = path.strip_suffix(b" (deleted)").map_or((path, false), |it| (it, true));
    Some(Mapping { range, readable, inode, path: OsStr::from_bytes(path).into(), deleted })
}
