//! The device code of one translation unit, for all its targets, however it is stored.

use std::borrow::Cow;
use std::ops::Range;
use std::sync::Arc;

use super::bundle::{self, Bundle};
use super::entry::Entry;
use super::error::{FormatError, Result};
use super::kpack::Item;
use super::nvidia::fatbin;

/// A bundle, a fat binary, or what stands in for one: a runtime picks one entry of each container.
#[derive(Clone, Debug)]
pub struct Container<'data> {
    /// The archive member that holds it.
    pub member: Option<Arc<str>>,
    pub section: Option<&'static str>,
    /// Set if the program keeps it as data, so that no runtime loads it unasked.
    pub embedded: Option<Embedded>,
    /// Where it lies in the file.
    pub range: Range<usize>,
    pub(super) form: Form<'data>,
}

/// Where embedded code was found.
#[derive(Clone, Debug, Default)]
pub struct Embedded {
    /// In full, where [`Container::section`] has only the usual names.
    pub section: Option<String>,
    pub symbol: Option<String>,
}

#[derive(Clone, Debug)]
pub(super) enum Form<'data> {
    Bundle(Bundle<'data>),
    /// Entries with no bundle header, whose ranges count from the container's start.
    Loose(Vec<Entry<'data>>),
    Kpack(Vec<Packed<'data>>),
}

/// A code object in a kpack archive.
#[derive(Clone, Debug)]
pub struct Packed<'data> {
    pub item: Item,
    pub archive: &'data [u8],
    /// The archive's, if it is another file.
    pub path: Option<&'data str>,
}

impl<'data> Packed<'data> {
    fn unpack(&self) -> Result<Cow<'data, [u8]>> {
        self.item.unpack(&self.archive[self.item.range.clone()]).map_err(|error| match self.path {
            Some(path) => error.in_archive(path),
            None => error,
        })
    }
}

impl<'data> Container<'data> {
    /// The code that kpack archives hold under `key`. `range` is that of its wrapper, or its first part.
    pub fn of_kpack(
        key: &str,
        section: Option<&'static str>,
        range: Range<usize>,
        code: Vec<Packed<'data>>,
    ) -> Self {
        Self { member: Some(key.into()), section, embedded: None, range, form: Form::Kpack(code) }
    }

    /// Its size in the file, or in the archives that it was followed to.
    pub fn stored_len(&self) -> usize {
        match &self.form {
            Form::Kpack(code) => code.iter().map(|it| it.item.range.len()).sum(),
            _ => self.range.len(),
        }
    }

    /// Whether it is in a file that holds only code.
    pub fn is_bare(&self) -> bool {
        self.section.is_none() && (self.member.is_none() || matches!(self.form, Form::Kpack(_)))
    }

    /// `zlib`, `zstd` or `lz4`, if it is compressed, or else if one of its entries is.
    pub fn compression(&self) -> Option<&'static str> {
        match &self.form {
            Form::Bundle(bundle) => bundle.compression(),
            Form::Loose(entries) => entries.iter().find_map(|it| Some(it.packing?.method())),
            Form::Kpack(code) => code.iter().find_map(|it| it.item.unpacked_len).map(|_| "zstd"),
        }
    }

    pub fn unpacked_len(&self) -> usize {
        match &self.form {
            Form::Bundle(bundle) => bundle.unpacked_len(),
            Form::Loose(entries) => entries.iter().fold(self.range.len(), |length, entry| {
                entry.packing.map_or(length, |it| length - entry.data.len() + it.unpacked_len)
            }),
            Form::Kpack(code) => code.iter().map(|it| it.item.size()).sum(),
        }
    }

    /// Whether it must be unpacked as a whole before its entries can be seen.
    pub fn is_packed_whole(&self) -> bool {
        matches!(&self.form, Form::Bundle(bundle) if bundle.compression().is_some())
            || matches!(self.form, Form::Kpack(_))
    }

    /// Whether it holds NVIDIA code from before the device link.
    pub fn is_prelink(&self) -> bool {
        self.section == Some(fatbin::PRELINK_SECTION)
    }

    /// Unpacks it for as long as `visit` runs. Errors have offsets in the file.
    pub fn with_entries<T>(&self, visit: impl FnOnce(&[Entry<'_>]) -> T) -> Result<T> {
        match &self.form {
            Form::Bundle(bundle) => {
                let plain = bundle.unpack().map_err(|error| error.rebase(self.range.start))?;
                Ok(visit(&bundle::entries(&plain).map_err(|error| self.locate(error))?))
            }
            Form::Loose(entries) => Ok(visit(entries)),
            Form::Kpack(code) => {
                let plain = code.iter().map(Packed::unpack).collect::<Result<Vec<_>>>()?;
                let id = |packed: &Packed<'_>| format!("amdgcn-amd-amdhsa--{}", packed.item.target);
                let entries =
                    code.iter().zip(&plain).map(|(it, code)| Entry::new(id(it).into(), 0, code));
                Ok(visit(&entries.collect::<Vec<_>>()))
            }
        }
    }

    /// Turns an error's offset in the unpacked container into one in the file.
    pub fn locate(&self, error: FormatError) -> FormatError {
        match &self.form {
            Form::Bundle(bundle) => bundle.locate(error),
            Form::Loose(_) => error,
            Form::Kpack(_) => error.in_unpacked(),
        }
        .rebase(self.range.start)
    }
}
