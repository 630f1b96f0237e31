//! AMD code, which forms every address as `s_getpc_b64` plus a literal. Those words are matched
//! without decoding the rest, which is hashed at the speed of memory.

use memchr::memmem;
use object::LittleEndian as LE;
use object::elf::{SHF_ALLOC, SHF_EXECINSTR};
use object::read::elf::SectionHeader as _;

use super::{Node, stable_name};
use crate::code_object::CodeObject;
use crate::descriptor::KernelDescriptor;
use crate::elf::{Elf, until_nul};
use crate::error::Result;
use crate::sort;
use crate::symbol::{Symbol, SymbolKind};
use crate::target::Target;

const S_ADD_U32: u32 = 0x8000_0000;
const S_ADDC_U32: u32 = 0x8200_0000;
const LITERAL: u32 = 0xff;
/// How many words a compiler may put between the parts of an address.
const SLACK: usize = 4;
/// How much of a function or a string without a symbol is looked at.
const UNNAMED_BYTES: usize = 4096;

/// A function's or a variable's place.
struct Extent<'data> {
    symbol: Symbol<'data>,
    start: u64,
    end: u64,
}

struct Object<'data> {
    elf: Elf<'data>,
    /// In order of section and address, and disjoint. Each has the node of the same index.
    extents: Vec<Extent<'data>>,
    /// Their indexes by address, which is ambiguous before the link.
    by_address: Vec<(u64, usize)>,
    /// What the loader writes where, in order: an address in the object, or else an undefined symbol's.
    pointers: Vec<(u64, Result<u64, &'data str>)>,
    /// The opcodes of `s_getpc_b64` and `s_setpc_b64`.
    getpc: u8,
    setpc: u8,
}

pub(super) fn nodes(code: &[u8]) -> Result<Vec<Node<'_>>> {
    let object = Object::parse(code)?;
    let mut nodes = Vec::with_capacity(object.extents.len());
    for extent in &object.extents {
        nodes.push(object.node(extent)?);
    }
    Ok(nodes)
}

impl<'data> Object<'data> {
    fn parse(code: &'data [u8]) -> Result<Self> {
        let (elf, object) = (Elf::parse(code)?, CodeObject::parse(code)?);
        let target = object.target();
        let processor = target.members().next().unwrap_or(target.processor());
        let (getpc, setpc) = match Target::lenient(processor).version() {
            Some((8 | 9, ..)) => (0x1c, 0x1d),
            Some((11.., ..)) => (0x47, 0x48),
            _ => (0x1f, 0x20),
        };

        let mut symbols = object.symbols()?;
        symbols.retain(|it| match it.kind {
            SymbolKind::KernelDescriptor => !it.name.ends_with(".kd"),
            kind => matches!(kind, SymbolKind::Function | SymbolKind::Variable),
        });
        // Of several names for one place, a kernel's is global.
        sort::by_key(&mut symbols, |symbol| (symbol.section, symbol.address, symbol.local));
        symbols.dedup_by_key(|symbol| (symbol.section, symbol.address));
        let extents = symbols.iter().enumerate().map(|(index, &symbol)| {
            let next = symbols.get(index + 1).filter(|next| next.section == symbol.section);
            let next = next.map_or(u64::MAX, |next| next.address);
            // Hand-written assembly often leaves the size out.
            let size = if symbol.size == 0 { u64::MAX } else { symbol.size };
            let is_v2 = symbol.kind == SymbolKind::KernelDescriptor;
            let header = if is_v2 { KernelDescriptor::len_in(2) as u64 } else { 0 };
            let end = next.min(symbol.address.saturating_add(size));
            Extent { symbol, start: symbol.address.saturating_add(header).min(end), end }
        });
        let extents: Vec<_> = extents.collect();
        let linked = (0..).zip(&extents).filter(|_| object.is_linked());
        let mut by_address = Vec::from_iter(linked.map(|(index, extent)| (extent.start, index)));
        sort::by_key(&mut by_address, |it| it.0);

        let pointers = object.relocations()?.into_iter().map(|relocation| {
            let to = match relocation.symbol {
                Some(Symbol { name, kind: SymbolKind::Undefined { .. }, .. }) => Err(name),
                to => Ok(to.map_or(0, |it| it.address).wrapping_add_signed(relocation.addend)),
            };
            (relocation.offset, to)
        });
        let mut pointers: Vec<_> = pointers.collect();
        sort::by_key(&mut pointers, |it| it.0);
        // No byte may be hashed twice.
        elf.disjoint(&|section| section.sh_flags(LE).0 & SHF_ALLOC.0 != 0)?;
        Ok(Self { elf, extents, by_address, pointers, getpc, setpc })
    }

    fn node(&self, &Extent { symbol, start, end }: &Extent<'data>) -> Result<Node<'data>> {
        let mut node = Node::new(symbol.name);
        let section = self.elf.sections.section(object::SectionIndex(symbol.section.into()));
        let Ok(section) = section else { return Ok(node) };
        let code = self.elf.contents(section)?;
        let code = code.get(start.wrapping_sub(section.sh_addr(LE)) as usize..).unwrap_or_default();
        let code = &code[..code.len().min((end - start) as usize)];
        if symbol.kind == SymbolKind::Variable {
            // The compiler numbers its own constants, as in `.str.1`.
            node.add(Some(stable_name(symbol.name)).filter(|name| !name.contains('.')));
            node.add(code);
            // Such as a table of virtual functions.
            self.pointers_in(start, end).iter().for_each(|&(_, to)| self.refer(&mut node, to));
            return Ok(node);
        }

        let mut done = 0;
        for at in memmem::find_iter(code, &[0, self.getpc]) {
            let Some((literals, distance)) = address_at(code, at).filter(|_| at >= done) else {
                continue;
            };
            let to = start.wrapping_add(at as u64 + 4).wrapping_add_signed(distance);
            if (start..end).contains(&to) {
                continue;
            }
            for literal in literals.into_iter().flatten() {
                node.add(&code[done..literal]);
                done = literal + 4;
            }
            // A slot of the global offset table stands for what it holds.
            let slot = self.pointers_in(to, to.saturating_add(1)).last();
            let slot = slot.filter(|_| self.holder(to).is_none());
            self.refer(&mut node, slot.map_or(Ok(to), |it| it.1));
        }
        node.add(&code[done..]);
        Ok(node)
    }

    fn holder(&self, address: u64) -> Option<usize> {
        let after = self.by_address.partition_point(|it| it.0 <= address);
        let &(_, index) = self.by_address[..after].last()?;
        (address < self.extents[index].end).then_some(index)
    }

    fn pointers_in(&self, start: u64, end: u64) -> &[(u64, Result<u64, &'data str>)] {
        let rest = &self.pointers[self.pointers.partition_point(|it| it.0 < start)..];
        &rest[..rest.partition_point(|it| it.0 < end)]
    }

    fn refer(&self, node: &mut Node<'_>, to: Result<u64, &str>) {
        match to.map(|address| (address, self.holder(address))) {
            Err(undefined) => node.add(undefined),
            Ok((address, Some(index))) => {
                node.add(address - self.extents[index].start);
                node.references.push(index);
            }
            Ok((address, None)) => node.add(self.unnamed(address)),
        }
    }

    /// What tells apart things without a symbol: a stripped function up to its first return or
    /// address, a string, or the first word of a table.
    fn unnamed(&self, address: u64) -> Option<&'data [u8]> {
        let (section, rest) = self.elf.sections.iter().take(64).find_map(|section| {
            let offset = address.checked_sub(section.sh_addr(LE)).filter(|&it| it != address)?;
            let rest = self.elf.contents(section).ok()?.get(offset as usize..)?;
            (!rest.is_empty()).then(|| (section, &rest[..rest.len().min(UNNAMED_BYTES)]))
        })?;
        if section.sh_flags(LE).0 & SHF_EXECINSTR.0 != 0 {
            let ends = |word: &[u8]| matches!(*word, [_, op, 0x80..=0xff, 0xbe] if op == self.getpc || op == self.setpc);
            return Some(&rest[..rest.chunks(4).position(ends).map_or(rest.len(), |it| 4 * it)]);
        }
        let text = until_nul(rest, u64::MAX);
        let is_text = !text.is_empty() && text.iter().all(|byte| matches!(byte, 9..=13 | 32..=126));
        Some(if is_text { text } else { &rest[..rest.len().min(4)] })
    }
}

/// If `s_getpc_b64` is at `at` and a literal is added to its result, where the literals of both
/// halves are, and the distance that is added.
fn address_at(code: &[u8], at: usize) -> Option<([Option<usize>; 2], i64)> {
    let word = |at: usize| Some(u32::from_le_bytes(*code.get(at..)?.first_chunk()?));
    let getpc = word(at).filter(|word| at.is_multiple_of(4) && word >> 23 == 0x17d)?;
    let literal = |after: usize, opcode: u32, register: u32| {
        let add = opcode | register << 16 | LITERAL << 8 | register;
        let found = (1..=SLACK).map(|step| after + 4 * step).find(|&at| word(at) == Some(add));
        found.map(|at| at + 4).filter(|&at| word(at).is_some())
    };
    let register = getpc >> 16 & 0x7f;
    let low = literal(at, S_ADD_U32, register)?;
    Some(([Some(low), literal(low, S_ADDC_U32, register + 1)], i64::from(word(low)? as i32)))
}
