//! Wheels and other zip archives. One member at a time is unpacked, into memory, so a member's
//! name is never a path.

use std::collections::HashSet;
use std::io::Read;
use std::path::Path;

use super::zip::{self, Directory};
use super::{Error, Part, Role, Walk, head, libraries, text};
use crate::kpack::without_dots;
use crate::{Archives, Binary};
use hipstate_format::dynamic::Dynamic;
use hipstate_format::{ErrorKind, GpuCode, buffer, limits};

pub(super) fn starts(head: &[u8]) -> bool {
    head.starts_with(b"PK\x03\x04") || head.starts_with(b"PK\x05\x06")
}

/// Checkpoints, documents and much else are zip archives too.
pub(super) fn is_named_as_one(name: &str) -> bool {
    name.ends_with(".whl") || name.ends_with(".zip")
}

/// A wheel so far, with any that it holds.
#[derive(Default)]
struct Tally {
    unpacked: u64,
    limit: u64,
    depth: u64,
    held: HashSet<Vec<u8>>,
    /// With the members that link them.
    needed: Vec<(String, Vec<u8>)>,
}

impl Tally {
    fn charge(&mut self, bytes: u64) -> Result<(), Error> {
        self.unpacked = self.unpacked.saturating_add(bytes);
        check("the unpacked size of the wheel", self.unpacked, self.limit)
    }
}

struct Wheel<'a> {
    zip: Directory<'a>,
    /// The members that are some library's kpack archives.
    followed: HashSet<usize>,
}

impl Wheel<'_> {
    /// A member's bytes, if `is_wanted` says so of the first of them.
    fn unpack(
        &self,
        index: usize,
        is_wanted: &dyn Fn(&[u8]) -> bool,
        tally: &mut Tally,
    ) -> Result<Option<Vec<u8>>, Error> {
        let mut member = self.zip.open(index)?;
        let (stored, size) = (member.stored_size, member.size);
        let head = head(&mut member.bytes)?;
        if !is_wanted(&head) {
            return Ok(None);
        }
        let limit = limits::unpacked_bytes(stored).min(limits::UNPACKED_BYTES);
        check("the member's unpacked size", size, limit)?;
        tally.charge(size)?;
        let mut bytes = buffer(size as usize)?;
        head.as_slice().chain(&mut member.bytes).take(size + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 != size {
            return Err(ErrorKind::UnpackedSize { claimed: size as usize }.in_text().into());
        }
        member.verify(&bytes)?;
        Ok(Some(bytes))
    }
}

impl Walk<'_> {
    pub(super) fn wheel(&mut self, path: &str, bytes: &[u8]) -> Result<(), Error> {
        let mut tally = Tally { limit: limits::unpacked_bytes(bytes.len()), ..Tally::default() };
        self.archive(path, bytes, &mut tally)?;
        if self.walker.libraries {
            let outside = tally.needed.into_iter().filter(|(_, name)| !tally.held.contains(name));
            self.unread.outside.extend(outside.map(|(path, name)| (path, text(&name))));
        }
        Ok(())
    }

    fn archive(&mut self, path: &str, bytes: &[u8], tally: &mut Tally) -> Result<(), Error> {
        let archive = zip::parse(bytes)?;
        let mut wheel = Wheel { zip: Directory::of(&archive)?, followed: HashSet::new() };
        // The kpack archives that a library has led to are not read again.
        let (archives, others): (Vec<_>, Vec<_>) =
            wheel.zip.names().partition(|(_, name)| name.ends_with(b".kpack"));
        for (index, name) in others.into_iter().chain(archives) {
            check("the length of a member's name", name.len() as u64, limits::MEMBER_NAME_BYTES)?;
            tally.held.extend(name.rsplit(|&byte| byte == b'/').next().map(Vec::from));
            if wheel.followed.contains(&index) {
                continue;
            }
            let name = String::from_utf8_lossy(name);
            let path = format!("{path}/{name}");
            match self.member([&path, &name], &mut wheel, index, tally) {
                Err(error) if tally.unpacked > tally.limit => return Err(error),
                result => self.unread.note(&path, result),
            };
        }
        Ok(())
    }

    fn member(
        &mut self,
        [path, name]: [&str; 2],
        wheel: &mut Wheel<'_>,
        index: usize,
        tally: &mut Tally,
    ) -> Result<(), Error> {
        let is_wheel = |head: &[u8]| starts(head) && is_named_as_one(path);
        let is_wanted = |head: &[u8]| is_wheel(head) || GpuCode::may_be_in(head);
        let Some(bytes) = wheel.unpack(index, &is_wanted, tally)? else { return Ok(()) };

        if is_wheel(&bytes) {
            check("the nesting of archives", tally.depth + 2, limits::ARCHIVE_NESTING)?;
            tally.depth += 1;
            let result = self.archive(path, &bytes, tally);
            tally.depth -= 1;
            return result;
        }
        let (binary, dynamic) = (Binary::parse(&bytes)?, Dynamic::parse(&bytes)?);
        let folder = Path::new(name).parent().unwrap_or(Path::new(""));
        let archives = Archives::find(
            &binary,
            folder,
            |_| None,
            |path| {
                let Some(index) = wheel.zip.find(&without_dots(path)) else {
                    return Ok(None);
                };
                // Many libraries may share one, which counts against the limit once.
                let mut again = Tally { limit: u64::MAX, ..Tally::default() };
                let tally = if wheel.followed.insert(index) { &mut *tally } else { &mut again };
                Ok::<_, Error>(wheel.unpack(index, &|_| true, tally)?.map(|it| Box::new(it) as _))
            },
        )?;
        let binary = binary.with_archives(&archives);
        let grown = binary
            .code
            .containers
            .iter()
            .map(|it| it.unpacked_len().saturating_sub(it.stored_len()));
        tally.charge(grown.sum::<usize>() as u64)?;
        tally.needed.extend(libraries::needed(&dynamic).map(|name| (path.into(), name.into())));
        tally.held.extend(dynamic.soname);
        Ok(self.read(Part { path, role: Role::Member, map: None }, binary)?)
    }
}

fn check(what: &'static str, value: u64, limit: u64) -> Result<(), Error> {
    Ok(ErrorKind::check_limit(what, value, limit).map_err(ErrorKind::in_text)?)
}
