//! A cursor over MessagePack, with limits on nesting and length, and errors that carry an offset.
//!
//! Most of a metadata note is keys, and a library has millions. They are compared as bytes here,
//! which takes a third of the time that serde does.

use std::collections::BTreeMap;

use serde_yaml::Value;

use crate::error::{ErrorKind, FormatError, Result};
use crate::limits;

/// Reads a map that lies `$depth` levels down, and binds each name to its key's value, if it has one.
macro_rules! fields {
    ($cursor:ident, $depth:literal; $($key:literal => $name:ident = $value:expr,)*) => {
        $(let mut $name = None;)*
        for _ in 0..$cursor.map()? {
            match $cursor.bytes()? {
                $($key => if $name.replace($value?).is_some() {
                    return Err($cursor.error(format_args!("duplicate field `{}`", $key.escape_ascii())));
                })*
                _ => $cursor.skip($depth)?,
            }
        }
    };
}
pub(crate) use fields;

/// A value, or the start of one that holds so many others.
#[derive(Clone, Copy)]
enum Token<'data> {
    Nil,
    Bool(bool),
    Unsigned(u64),
    Negative(i64),
    Float(f64),
    /// A string or a binary.
    Bytes(&'data [u8]),
    Array(usize),
    Map(usize),
    Extension,
}

pub(super) struct Cursor<'data> {
    rest: &'data [u8],
    length: usize,
    what: &'static str,
}

impl<'data> Cursor<'data> {
    /// Errors call the data `what`.
    pub(super) fn new(data: &'data [u8], what: &'static str) -> Self {
        Self { rest: data, length: data.len(), what }
    }

    #[cold]
    pub(super) fn error(&self, cause: impl std::fmt::Display) -> FormatError {
        ErrorKind::malformed(self.what, cause).at(self.length - self.rest.len())
    }

    #[inline(always)]
    fn take(&mut self, length: usize) -> Result<&'data [u8]> {
        self.rest.split_off(..length).ok_or_else(|| self.error("it ends inside a value"))
    }

    /// A big-endian number of `1 << power` bytes.
    fn number(&mut self, power: u8) -> Result<u64> {
        Ok(self.take(1 << power)?.iter().fold(0, |high, &byte| high << 8 | u64::from(byte)))
    }

    #[inline(always)]
    fn token(&mut self) -> Result<Token<'data>> {
        Ok(match self.take(1)?[0] {
            marker @ 0xa0..0xc0 => Token::Bytes(self.take(usize::from(marker & 31))?),
            marker @ ..0x80 => Token::Unsigned(marker.into()),
            marker @ 0x80..0x90 => Token::Map(usize::from(marker & 15)),
            marker => self.rarer(marker)?,
        })
    }

    fn rarer(&mut self, marker: u8) -> Result<Token<'data>> {
        let mut length = |power| self.number(power).map(|length| length as usize);
        Ok(match marker {
            0x90..0xa0 => Token::Array(usize::from(marker & 15)),
            0xc2 | 0xc3 => Token::Bool(marker == 0xc3),
            0xc4..=0xc6 => Token::Bytes(length(marker - 0xc4).and_then(|it| self.take(it))?),
            0xc7..=0xc9 => {
                length(marker - 0xc7).and_then(|it| self.take(1 + it)).and(Ok(Token::Extension))?
            }
            0xca => Token::Float(f32::from_bits(self.number(2)? as u32).into()),
            0xcb => Token::Float(f64::from_bits(self.number(3)?)),
            0xcc..=0xcf => Token::Unsigned(self.number(marker - 0xcc)?),
            0xd0..=0xd3 => {
                let unused = 64 - (8 << (marker - 0xd0));
                let value = (self.number(marker - 0xd0)? << unused).cast_signed() >> unused;
                u64::try_from(value).map_or(Token::Negative(value), Token::Unsigned)
            }
            0xd4..=0xd8 => self.take(1 + (1 << (marker - 0xd4))).and(Ok(Token::Extension))?,
            0xd9..=0xdb => Token::Bytes(length(marker - 0xd9).and_then(|it| self.take(it))?),
            0xdc | 0xdd => Token::Array(length(marker - 0xdb)?),
            0xde | 0xdf => Token::Map(length(marker - 0xdd)?),
            0xc0 => Token::Nil,
            0xe0.. => Token::Negative(marker.cast_signed().into()),
            _ => return Err(self.error(format_args!("no value starts with {marker:#x}"))),
        })
    }

    /// Passes over a value that lies `depth` levels down.
    #[inline(always)]
    pub(super) fn skip(&mut self, depth: usize) -> Result<()> {
        match self.token()? {
            Token::Array(length) => self.skip_many(length, depth + 1),
            Token::Map(length) => self.skip_many(2 * length, depth + 1),
            _ => Ok(()),
        }
    }

    fn skip_many(&mut self, count: usize, depth: usize) -> Result<()> {
        self.check_depth(depth)?;
        (0..count).try_for_each(|_| self.skip(depth))
    }

    fn check_depth(&self, depth: usize) -> Result<()> {
        if depth > limits::NESTING { Err(self.error("depth limit exceeded")) } else { Ok(()) }
    }

    /// Any value that lies `depth` levels down.
    pub(super) fn value(&mut self, depth: usize) -> Result<Value> {
        self.check_depth(depth)?;
        Ok(match self.token()? {
            Token::Nil => Value::Null,
            Token::Bool(value) => value.into(),
            Token::Unsigned(value) => value.into(),
            Token::Negative(value) => value.into(),
            Token::Float(value) => value.into(),
            Token::Bytes(bytes) => String::from_utf8_lossy(bytes).into(),
            Token::Array(length) => {
                Value::Sequence((0..length).map(|_| self.value(depth + 1)).collect::<Result<_>>()?)
            }
            Token::Map(length) => {
                let pair = |_| Ok((self.value(depth + 1)?, self.value(depth + 1)?));
                Value::Mapping((0..length).map(pair).collect::<Result<_>>()?)
            }
            Token::Extension => return Err(self.error("an extension cannot be shown")),
        })
    }

    /// The value of a field that `fields!` has looked for.
    #[inline(always)]
    pub(super) fn required<T>(&self, value: Option<T>, key: &str) -> Result<T> {
        value.ok_or_else(|| self.error(format_args!("missing field `{key}`")))
    }

    /// How many pairs follow.
    #[inline(always)]
    pub(super) fn map(&mut self) -> Result<usize> {
        match self.token()? {
            Token::Map(length) => Ok(length),
            _ => Err(self.error("expected a map")),
        }
    }

    /// An array of up to `limit` items. An item may take far more room in memory than in the file.
    pub(super) fn list<T>(
        &mut self,
        limit: usize,
        mut item: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<Vec<T>> {
        let Token::Array(length) = self.token()? else {
            return Err(self.error("expected an array"));
        };
        ErrorKind::check_limit("an array's length", length as u64, limit as u64)
            .map_err(|cause| self.error(cause))?;
        let mut items = Vec::with_capacity(length.min(1024));
        for _ in 0..length {
            items.push(item(self)?);
        }
        Ok(items)
    }

    /// A map whose keys are text.
    pub(super) fn pairs<T>(
        &mut self,
        mut value: impl FnMut(&mut Self) -> Result<T>,
    ) -> Result<BTreeMap<&'data str, T>> {
        let mut pairs = BTreeMap::new();
        for _ in 0..self.map()? {
            pairs.insert(self.text()?, value(self)?);
        }
        Ok(pairs)
    }

    /// What `read` gives, unless the bytes are those that it read for the `last` value.
    pub(super) fn repeated<T: Clone>(
        &mut self,
        last: &mut Option<(&'data [u8], T)>,
        read: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<T> {
        let start = self.rest;
        if let Some((bytes, value)) = last
            && let Some(rest) = start.strip_prefix(*bytes)
        {
            self.rest = rest;
            return Ok(value.clone());
        }
        let value = read(self)?;
        *last = Some((&start[..start.len() - self.rest.len()], value.clone()));
        Ok(value)
    }

    #[inline(always)]
    pub(super) fn bytes(&mut self) -> Result<&'data [u8]> {
        match self.token()? {
            Token::Bytes(bytes) => Ok(bytes),
            _ => Err(self.error("expected a string")),
        }
    }

    pub(super) fn text(&mut self) -> Result<&'data str> {
        str::from_utf8(self.bytes()?).map_err(|cause| self.error(cause))
    }

    pub(super) fn bool(&mut self) -> Result<bool> {
        match self.token()? {
            Token::Bool(value) => Ok(value),
            _ => Err(self.error("expected a boolean")),
        }
    }

    #[inline(always)]
    pub(super) fn u32(&mut self) -> Result<u32> {
        match self.token()? {
            Token::Unsigned(value @ ..=0xffff_ffff) => Ok(value as u32),
            _ => Err(self.error("expected a number from 0 to 4294967295")),
        }
    }

    pub(super) fn u64(&mut self) -> Result<u64> {
        match self.token()? {
            Token::Unsigned(value) => Ok(value),
            _ => Err(self.error("expected a whole number, 0 or more")),
        }
    }

    pub(super) fn u32_or_nil(&mut self) -> Result<Option<u32>> {
        match self.rest {
            [0xc0, ..] => self.take(1).map(|_| None),
            _ => self.u32().map(Some),
        }
    }
}
