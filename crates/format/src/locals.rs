//! Where functions keep their variables, from a code object's DWARF.

use std::collections::HashMap;

use gimli::{AttributeValue, EndianSlice, LittleEndian, Operation, UnitOffset};

use super::elf::Elf;
use super::lines::dwarf;

type Unit<'a, 'data> = gimli::UnitRef<'a, EndianSlice<'data, LittleEndian>>;

/// How many types lead to one another at most, since a cycle must end.
const MAX_TYPE_DEPTH: u32 = 32;

/// A variable that has one place in its function's frame.
pub struct Local {
    pub name: String,
    pub offset: u32,
    pub size: u32,
}

/// The variables of each unoptimised function, by its first address. An optimised one shares its
/// frame's room among them, and is known by a variable that lies elsewhere or moves.
pub fn locals(code_object: &[u8]) -> HashMap<u64, Vec<Local>> {
    let mut functions = HashMap::new();
    if let Some(dwarf) = Elf::parse(code_object).ok().as_ref().and_then(dwarf) {
        let mut headers = dwarf.units();
        while let Some(unit) = headers.next().ok().flatten().and_then(|it| dwarf.unit(it).ok()) {
            read_unit(unit.unit_ref(&dwarf), &mut functions);
        }
    }
    functions.into_iter().filter_map(|(start, all)| Some((start, all?))).collect()
}

fn read_unit(unit: Unit<'_, '_>, functions: &mut HashMap<u64, Option<Vec<Local>>>) -> Option<()> {
    let (mut entries, mut function) = (unit.entries(), None);
    while let Some(entry) = entries.next_dfs().ok()? {
        function = function.filter(|&(_, depth)| entry.depth() > depth);
        match (entry.tag(), function) {
            (gimli::DW_TAG_subprogram, None) => {
                let start = entry.attr_value(gimli::DW_AT_low_pc);
                let start = start.and_then(|it| unit.attr_address(it).ok()?);
                function = start.map(|start| (start, entry.depth()));
            }
            (gimli::DW_TAG_variable | gimli::DW_TAG_formal_parameter, Some((start, _))) => {
                let all = functions.entry(start).or_insert(Some(Vec::new()));
                let Some(location) = entry.attr_value(gimli::DW_AT_location) else { continue };
                let first =
                    location.exprloc_value().map(|it| it.operations(unit.encoding()).next());
                match first {
                    Some(Ok(Some(Operation::FrameOffset { offset }))) => {
                        all.iter_mut().for_each(|it| it.extend(local(unit, entry.offset(), offset)))
                    }
                    Some(Ok(Some(Operation::Address { .. } | Operation::AddressIndex { .. }))) => {}
                    _ => *all = None,
                }
            }
            _ => {}
        }
    }
    Some(())
}

fn local(unit: Unit<'_, '_>, at: UnitOffset, offset: i64) -> Option<Local> {
    let mut entry = unit.entry(at).ok()?;
    if let Some(AttributeValue::UnitRef(origin)) = entry.attr_value(gimli::DW_AT_abstract_origin) {
        entry = unit.entry(origin).ok()?;
    }
    let name = unit.attr_string(entry.attr_value(gimli::DW_AT_name)?).ok()?;
    let size = size_of_type(unit, entry.attr_value(gimli::DW_AT_type)?, MAX_TYPE_DEPTH)?;
    let (offset, size) = (offset.try_into().ok()?, size.try_into().ok()?);
    Some(Local { name: name.to_string_lossy().into(), offset, size })
}

fn size_of_type(
    unit: Unit<'_, '_>,
    reference: AttributeValue<EndianSlice<'_, LittleEndian>>,
    depth: u32,
) -> Option<u64> {
    let AttributeValue::UnitRef(at) = reference else { return None };
    let entry = unit.entry(at).ok()?;
    if let Some(size) = entry.attr_value(gimli::DW_AT_byte_size) {
        return size.udata_value();
    }
    let inner = || size_of_type(unit, entry.attr_value(gimli::DW_AT_type)?, depth.checked_sub(1)?);
    match entry.tag() {
        gimli::DW_TAG_typedef | gimli::DW_TAG_const_type | gimli::DW_TAG_volatile_type => inner(),
        gimli::DW_TAG_array_type => {
            let (mut size, mut tree) = (inner()?, unit.entries_tree(Some(at)).ok()?);
            let mut dimensions = tree.root().ok()?.children();
            while let Some(dimension) = dimensions.next().ok()? {
                let count = dimension.entry().attr_value(gimli::DW_AT_count)?.udata_value()?;
                size = size.checked_mul(count)?;
            }
            Some(size)
        }
        _ => None,
    }
}
