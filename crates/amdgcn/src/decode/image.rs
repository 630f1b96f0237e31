//! The fields of image instructions.

use super::Generation::{Gfx8, Gfx9, Gfx10, Gfx11, Gfx12};
use super::{Encoding, Operand, Words};

#[derive(Clone, Debug)]
pub struct Image {
    pub data: Operand,
    /// The registers that are named. Further words of the address follow the last of them.
    pub address: Vec<u8>,
    pub resource: Operand,
    pub sampler: Operand,
    pub dmask: u8,
    /// Before RDNA the descriptor gives the dimensions, and `da` says whether there is a layer.
    pub dim: Option<u8>,
    pub da: bool,
    pub unorm: bool,
    pub r128: bool,
    pub a16: bool,
    pub d16: bool,
    /// `tfe` or `lwe`, which ask for one more result.
    pub has_status: bool,
    /// gfx10's eighth bit of the opcode, which the mnemonic does not go by.
    pub is_upper: bool,
}

impl Image {
    pub(super) fn decode(encoding: Encoding, words: &mut Words) -> Option<Self> {
        const NO: u32 = 64;
        let (generation, bits) = (words.generation(), words.pair()?);
        let (samples, is_cdna) =
            (encoding == Encoding::Vsample, words.family.has_unified_registers());
        let [da, unorm, r128, a16, d16, tfe, lwe] = match generation {
            Gfx8 => [14, 12, 15, NO, 63, 16, 17],
            Gfx9 => [14, 12, NO, 15, 63, if is_cdna { NO } else { 16 }, 17],
            Gfx10 => [NO, 12, 15, 62, 63, 16, 17],
            Gfx11 => [NO, 7, 15, 16, 17, 53, 54],
            Gfx12 if samples => [NO, 13, 4, 6, 5, 3, 40],
            Gfx12 => [NO, NO, 4, 6, 5, 55, NO],
        }
        .map(|bit| bit != NO && bits.bit(bit));
        let (dim, more) = match generation {
            Gfx8 | Gfx9 => (None, 0),
            Gfx10 => (Some(bits.field(3, 3)), bits.field(1, 2)),
            Gfx11 => (Some(bits.field(2, 3)), bits.field(0, 1)),
            Gfx12 => (Some(bits.field(0, 3)), 1),
        };
        let mut address = Vec::from_iter((generation != Gfx12).then(|| bits.field(32, 8) as u8));
        for index in 0..more as usize {
            address.extend((words.get(2 + index)?.0 as u32).to_le_bytes());
        }
        address.extend((generation == Gfx12 && !samples).then(|| bits.field(56, 8) as u8));
        let (data, dmask, resource, sampler) = match generation {
            Gfx12 => (32, 22, bits.field(41, 9), bits.field(55, 9)),
            Gfx11 => (40, 8, 4 * bits.field(48, 5), 4 * bits.field(58, 5)),
            _ => (40, 8, 4 * bits.field(48, 5), 4 * bits.field(53, 5)),
        };
        Some(Self {
            data: bits.register(data, is_cdna && bits.bit(16)),
            address,
            resource: words.operand(resource),
            sampler: words.operand(sampler),
            dmask: bits.field(dmask, 4) as u8,
            dim: dim.map(|dim| dim as u8),
            da,
            unorm,
            r128,
            a16,
            d16,
            has_status: tfe || lwe,
            is_upper: generation == Gfx10 && bits.bit(0),
        })
    }

    /// The register that holds a word of the address.
    pub fn address_word(&self, index: usize) -> Operand {
        let named = index.min(self.address.len() - 1);
        Operand::Vgpr(u16::from(self.address[named]) + (index - named) as u16)
    }
}
