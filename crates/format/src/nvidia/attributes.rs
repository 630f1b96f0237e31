//! The records of a cubin's `.nv.info`, `.nv.info.NAME` and `.nv.compat` sections.

use crate::error::{ErrorKind, Result};
use crate::layout::{Argument, ArgumentKind, Layout};
use crate::limits;
use crate::reader::Reader;
use crate::sort;

/// The format of a record whose value is the length of the data that follows.
const SIZED: u8 = 4;

// The names are those that `cuobjdump --dump-elf` prints after `EIATTR_`.
pub(super) const REGCOUNT: u8 = 0x2f;
pub(super) const MIN_STACK_SIZE: u8 = 0x12;
const MAX_THREADS: u8 = 0x05;
const REQNTID: u8 = 0x10;
const KPARAM_INFO: u8 = 0x17;
const KPARAM_INFO_V2: u8 = 0x45;
const CBANK_PARAM_SIZE: u8 = 0x19;
const ANNOTATIONS: u8 = 0x55;
/// The annotation of an instruction that spills a register, or refills one.
const SPILL_REFILL: u32 = 1;

pub(super) struct Record<'data> {
    pub(super) attribute: u8,
    pub(super) value: u16,
    data: &'data [u8],
}

impl Record<'_> {
    /// The first `N` words of its data.
    pub(super) fn words<const N: usize>(&self) -> Result<[u32; N], ErrorKind> {
        let words = self.data.as_chunks().0.first_chunk().ok_or(ErrorKind::Truncated {
            what: "an attribute's data",
            needed: 4 * N as u64,
            available: self.data.len(),
        })?;
        Ok(words.map(u32::from_le_bytes))
    }
}

/// Hands over each record of a section. New releases add attributes, so `visit` must skip those
/// that it does not know.
pub(super) fn each<'data>(
    section: &'data [u8],
    mut visit: impl FnMut(Record<'data>) -> Result<(), ErrorKind>,
) -> Result<()> {
    let mut reader = Reader::new(section, "an attribute");
    while reader.position() < section.len() {
        let position = reader.position();
        let ([format, attribute], value) = (reader.u16()?.to_le_bytes(), reader.u16()?);
        let data = reader.bytes(if format == SIZED { value.into() } else { 0 })?;
        visit(Record { attribute, value, data }).map_err(|kind| kind.at(position))?;
    }
    Ok(())
}

/// What one kernel's own section says.
#[derive(Default)]
pub(super) struct KernelAttributes {
    /// With their ordinals.
    arguments: Vec<(u32, Argument)>,
    size: Option<u32>,
    pub(super) bounds: Option<[u32; 3]>,
    pub(super) spills: u32,
}

impl KernelAttributes {
    pub(super) fn parse(section: &[u8]) -> Result<Self> {
        let mut found = Self::default();
        each(section, |record| {
            match record.attribute {
                KPARAM_INFO | KPARAM_INFO_V2 => {
                    let [_, place, flags] = record.words()?;
                    let is_v2 = record.attribute == KPARAM_INFO_V2;
                    let size = if is_v2 { flags & 0xffff } else { flags >> 18 };
                    let argument = Argument::at(place >> 16, size, ArgumentKind::ByValue);
                    found.arguments.push((place & 0xffff, argument));
                    let (count, limit) = (found.arguments.len(), limits::ARGUMENTS);
                    ErrorKind::check_limit("the number of arguments", count as _, limit as _)?;
                }
                CBANK_PARAM_SIZE => found.size = Some(record.value.into()),
                MAX_THREADS | REQNTID => found.bounds = Some(record.words()?),
                ANNOTATIONS => {
                    // Other kinds have other lengths, so nothing after one can be told apart.
                    let pairs = record.data.as_chunks::<8>().0.iter();
                    let spills = pairs.take_while(|it| it.starts_with(&SPILL_REFILL.to_le_bytes()));
                    found.spills = found.spills.saturating_add(spills.count() as u32);
                }
                _ => {}
            }
            Ok(())
        })?;
        Ok(found)
    }

    /// The offsets are the recorded ones. They follow from no rule that holds for all GPUs, since
    /// alignment applies to the address in the constant bank.
    pub(super) fn layout(&mut self) -> Result<Layout, ErrorKind> {
        sort::by_key(&mut self.arguments, |&(ordinal, _)| ordinal);
        let in_place = |(index, &(ordinal, argument)): (u32, &(u32, Argument))| match ordinal {
            _ if ordinal == index => Ok(argument),
            _ => {
                Err(ErrorKind::Invalid { what: "the next argument's ordinal", value: ordinal as _ })
            }
        };
        let arguments = (0..).zip(&self.arguments).map(in_place).collect::<Result<_, _>>()?;
        Layout::new(arguments, self.size, None)
    }
}
