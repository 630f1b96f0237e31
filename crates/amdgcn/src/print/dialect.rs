//! The targets whose code can be printed, and each one's opcodes in a table for direct look-up.

use std::sync::OnceLock;

use processors::{Family, Processor};

use super::shapes::{FAMILIES, VARIANTS};
use crate::decode::{Encoding, Generation, MNEMONICS, OPCODES};

/// All that the text of an instruction depends on: the target and the wave size.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dialect {
    pub(crate) family: Family,
    pub(crate) wave32: bool,
}

/// A mnemonic, and indexes into `SHAPES`.
pub(super) type Opcode = (&'static str, &'static [u16]);

impl Dialect {
    /// Looks up a processor or a generic target, with its usual wave size.
    pub fn from_name(target: &str) -> Option<Self> {
        let family = Processor::named(target)?.family?;
        Some(Self { family, wave32: family.wave_size() == 32 })
    }

    /// The same for waves of 32 or 64 lanes, on targets that have both.
    pub fn with_wave_size(self, lanes: u32) -> Self {
        Self { wave32: lanes == 32 && self.family.generation() >= Generation::Gfx10, ..self }
    }

    pub(super) fn opcode(self, encoding: Encoding, opcode: u32) -> Option<Opcode> {
        type Table = [Vec<Option<Opcode>>; Encoding::ALL.len()];
        static TABLES: [OnceLock<Table>; Family::ALL.len()] = [const { OnceLock::new() }; _];
        let family = self.family as usize;
        let table = TABLES[family].get_or_init(|| {
            let mut table = Table::default();
            let rows = OPCODES.iter().enumerate().filter(|(_, row)| row.2 >> family & 1 != 0);
            for ((row, &(encoding, opcode, _)), &variants) in rows.zip(FAMILIES[family]) {
                let opcodes = &mut table[encoding as usize];
                opcodes.resize(opcode.into(), None);
                opcodes.push(Some((MNEMONICS.get(row), VARIANTS[usize::from(variants)])));
            }
            table
        });
        *table[encoding as usize].get(opcode as usize)?
    }
}
