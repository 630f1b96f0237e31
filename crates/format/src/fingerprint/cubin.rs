//! Cubins, where each function has a section. A variable is reached through a relocation, through
//! its address in constant bank 4 or, if it is `__constant__`, by its place in bank 3.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;

use object::LittleEndian as LE;
use object::elf::{SHF_EXECINSTR, SHT_REL, SHT_RELA, SHT_SYMTAB};
use object::read::elf::{FileHeader as _, SectionHeader as _, Sym as _};
use object::{SectionIndex, SymbolIndex};
use rustc_hash::FxBuildHasher;

use super::{Node, stable_name};
use crate::elf::{Elf, Section, bad_elf, until_nul};
use crate::error::Result;
use crate::limits;
use crate::nvidia::Cubin;
use crate::sort;

/// From sm_70 on an instruction has 128 bits. Those of these operand forms read a constant, whose
/// offset and bank lie in these bits. NVIDIA documents none of it; it is what nvdisasm shows.
const CONSTANT_FORMS: [u128; 2] = [3, 5];
const OFFSET_SHIFT: u32 = 38;
const BANK_SHIFT: u32 = 54;
/// From sm_100 on, this load to a uniform register has its offset one bit lower.
const LDCU: u128 = 0x7ac;

pub(super) fn nodes(code: &[u8]) -> Result<Vec<Node<'_>>> {
    let (elf, is_wide) = (Elf::parse(code)?, Cubin::parse(code)?.arch().number >= 70);
    let bad = bad_elf(elf.header.e_shoff(LE));
    let symbols = elf.sections.symbols(LE, code, SHT_SYMTAB).map_err(&bad)?;
    let strings = elf.sections.section(symbols.string_section());
    let strings = strings.ok().map(|it| elf.contents(it)).transpose()?.unwrap_or_default();
    let texts = elf.disjoint(&|section| section.sh_flags(LE).0 & SHF_EXECINSTR.0 != 0)?;
    let by_start: HashMap<_, _> =
        (0..).zip(&texts).map(|(i, it)| (it.0.sh_offset(LE), i)).collect();
    let section = |index: u32| elf.sections.section(SectionIndex(index as usize)).ok();
    let node_of = |section: &Section| {
        let is_code = section.sh_flags(LE).0 & SHF_EXECINSTR.0 != 0;
        by_start.get(&section.sh_offset(LE)).copied().filter(|_| is_code)
    };
    let text = |at: u32, limit| until_nul(strings.get(at as usize..).unwrap_or_default(), limit);
    let home = |index: usize| {
        let symbol = symbols.symbol(SymbolIndex(index)).ok()?;
        Some((symbol, section(symbol.st_shndx(LE).0.into())?))
    };
    // Of each symbol, its name and its initial value. No more is hashed than the file holds.
    let mut unhashed = code.len();
    let mut identify = |index: usize| {
        let (symbol, home) = home(index)?;
        let name = String::from_utf8_lossy(text(symbol.st_name(LE), limits::ID_BYTES));
        let data = elf.contents(home).ok().filter(|_| node_of(home).is_none());
        let rest = data.and_then(|it| it.get(symbol.st_value(LE) as usize..)).unwrap_or_default();
        let value = &rest[..rest.len().min(symbol.st_size(LE) as usize).min(unhashed)];
        unhashed -= value.len();
        // The compiler numbers its strings.
        let is_numbered = name.starts_with("$str") || name.starts_with("__unnamed");
        Some(FxBuildHasher.hash_one(((!is_numbered).then(|| stable_name(&name)), value)))
    };
    let identities: Vec<_> = (0..symbols.len()).map(&mut identify).collect();
    let identity = |index: usize| identities.get(index).copied();

    let mut nodes: Vec<_> = texts.iter().map(|_| Node::new("")).collect();
    // By bank and offset: where the constant ends, and its symbol.
    let mut constants = BTreeMap::new();
    for (index, symbol) in symbols.enumerate() {
        let Some((_, home)) = home(index.0) else { continue };
        let (start, size) = (symbol.st_value(LE), symbol.st_size(LE));
        if let Some(node) = node_of(home).filter(|_| start == 0 && size != 0) {
            let node: &mut Node<'_> = &mut nodes[node];
            if node.name.is_empty() {
                node.name = str::from_utf8(text(symbol.st_name(LE), u64::MAX)).unwrap_or_default();
            }
        } else if size != 0 && elf.is_named_as(home, ".nv.constant3") {
            constants.insert((3, start), (start.saturating_add(size), index.0));
        }
    }
    for (table, bytes) in elf.disjoint(&|it| matches!(it.sh_type(LE), SHT_REL | SHT_RELA))? {
        let Some(patched) = section(table.sh_info(LE)) else { continue };
        let words = bytes.as_chunks().0.iter().map(|&word| u64::from_le_bytes(word));
        let words: Vec<_> = words.collect();
        let mut rows: Vec<_> =
            words.chunks_exact(if table.sh_type(LE) == SHT_RELA { 3 } else { 2 }).collect();
        sort::by_key(&mut rows, |row| row[0]);
        for row in rows {
            let (offset, symbol) = (row[0], (row[1] >> 32) as usize);
            if let Some(node) = node_of(patched) {
                match home(symbol).and_then(|(_, home)| node_of(home)) {
                    Some(callee) => nodes[node].references.push(callee),
                    None => nodes[node].add(identity(symbol)),
                }
                nodes[node].add((offset, row.get(2)));
            } else if elf.is_named_as(patched, ".nv.constant4") {
                constants.insert((4, offset), (offset.saturating_add(8), symbol));
            }
        }
    }

    for (node, (_, code)) in nodes.iter_mut().zip(texts) {
        if !is_wide || constants.is_empty() {
            node.add(code);
            continue;
        }
        let mut code = code.to_vec();
        for bytes in code.as_chunks_mut().0 {
            let bits = u128::from_le_bytes(*bytes);
            let shift = OFFSET_SHIFT - u32::from(bits & 0xfff == LDCU);
            let (bank, offset) = (bits >> BANK_SHIFT & 31, (bits >> shift) as u64 & 0xffff);
            if CONSTANT_FORMS.contains(&(bits >> 9 & 7))
                && let Some((&(_, start), &(end, symbol))) =
                    constants.range((bank, 0)..=(bank, offset)).next_back()
                && offset < end
            {
                node.add(identity(symbol));
                *bytes = (bits - (u128::from(start) << shift)).to_le_bytes();
            }
        }
        node.add(&code[..]);
    }
    Ok(nodes)
}
