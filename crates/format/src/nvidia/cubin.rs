//! Cubins: ELF files of machine code for one NVIDIA GPU, in both dialects of their header.

use std::collections::HashMap;

use object::LittleEndian as LE;
use object::elf::{EM_CUDA, ET_REL, SHT_SYMTAB, STT_FUNC, STT_OBJECT};
use object::read::elf::{FileHeader as _, SectionHeader as _, Sym as _};

use super::arch::{Arch, Scope};
use super::attributes::{self, KernelAttributes, MIN_STACK_SIZE, REGCOUNT};
use super::{Contents, Kernel, Variable};
use crate::elf::{self, Elf, Section, bad_elf};
use crate::error::{ErrorKind, Result};
use crate::limits;
use crate::metadata::in_kernel;

/// The OS ABI of the dialect that CUDA 12 writes from sm_100 on, and CUDA 13 always.
const NEW_DIALECT: u8 = 0x41;
/// In `.nv.compat`: whether the target has the suffix `a`.
const ACCELERATOR_TARGET: u8 = 9;
/// The type of a variable before the device link.
const STT_CUDA_OBJECT: u8 = 13;
// Bits of a symbol's `st_other`.
const ENTRY: u8 = 0x10;
const SHARED: u8 = 0x40;
/// From sm_90 on, a linked kernel's shared memory starts with this much for the driver.
const RESERVED_SHARED_BYTES: u32 = 1024;
const UNKNOWN_STACK_SIZE: u32 = u32::MAX;

/// A cubin whose header and section table have been checked. The rest is read on demand.
#[derive(Clone, Copy, Debug)]
pub struct Cubin<'data> {
    elf: Elf<'data>,
}

/// Values by attribute and symbol index.
type BySymbol = HashMap<(u8, u32), u32>;

/// What the sections that belong to one function say.
#[derive(Default)]
struct Function {
    attributes: KernelAttributes,
    shared_bytes: u64,
    constant_bytes: u64,
    is_taken: bool,
}

impl<'data> Cubin<'data> {
    /// `data` need not be aligned.
    pub fn parse(data: &'data [u8]) -> Result<Self> {
        let machine = elf::file_header(data)?.e_machine(LE);
        if machine != EM_CUDA {
            let what = "a cubin's ELF machine";
            return Err(ErrorKind::Invalid { what, value: machine.0.into() }.at(18));
        }
        Ok(Self { elf: Elf::parse(data)? })
    }

    /// Whether `data` has the ELF header of a cubin.
    pub fn starts(data: &[u8]) -> bool {
        elf::file_header(data).is_ok_and(|header| header.e_machine(LE) == EM_CUDA)
    }

    /// Whether `data` has the ELF header of what `-dc` writes, which no driver loads.
    pub(crate) fn starts_unlinked(data: &[u8]) -> bool {
        elf::file_header(data).is_ok_and(|header| header.e_type(LE) == ET_REL)
    }

    /// Only a fat binary's entry records the suffix `f`.
    pub fn arch(&self) -> Arch {
        let flags = self.elf.header.e_flags(LE).0;
        let (number, mut exact) = match self.elf.header.e_ident().os_abi.0 {
            NEW_DIALECT => (flags >> 8 & 0xff, flags & 0x8 != 0),
            _ => (flags & 0xff, flags & 0x800 != 0),
        };
        if let Ok(Some(compat)) = self.elf.section(".nv.compat") {
            let _ = attributes::each(compat, |record| {
                exact |= record.attribute == ACCELERATOR_TARGET && record.value & 0xff == 1;
                Ok(())
            });
        }
        let scope = if exact && number >= 90 { Scope::Exact } else { Scope::Portable };
        Arch { real: true, number, scope }
    }

    /// Where its last table or section ends. A fat binary pads it beyond that.
    pub fn size(&self) -> u64 {
        let header = self.elf.header;
        let programs = u64::from(header.e_phnum(LE)) * u64::from(header.e_phentsize(LE));
        let sections = (self.elf.sections.len() * size_of::<Section>()) as u64;
        let parts = self.elf.sections.iter().filter_map(|section| section.file_range(LE));
        let parts = parts.chain([(header.e_phoff(LE), programs), (header.e_shoff(LE), sections)]);
        parts.map(|(start, size)| start.saturating_add(size)).fold(0, u64::max)
    }

    /// Checks that nothing lies past its end, since the driver is not told its length.
    pub fn check_whole(&self) -> Result<()> {
        let (needed, available) = (self.size(), self.elf.data.len());
        if needed > available as u64 {
            return Err(ErrorKind::Truncated { what: "the cubin", needed, available }.at(0));
        }
        Ok(())
    }

    /// The kernels and variables, in the order of the symbol table.
    pub(crate) fn contents(&self) -> Result<Contents<'data>> {
        let Elf { data, header, sections, .. } = self.elf;
        let table = sections.symbols(LE, data, SHT_SYMTAB).map_err(bad_elf(header.e_shoff(LE)))?;
        let offset = self.elf.offset_of(object::bytes_of_slice(table.symbols()));
        let bad = bad_elf(offset as u64);
        let (mut functions, by_symbol) = self.attributes()?;
        let reserves = !Self::starts_unlinked(data) && self.arch().number >= 90;

        let (mut contents, mut name_bytes) = (Contents::default(), 0);
        for (index, symbol) in table.enumerate() {
            let (kind, other) = (symbol.st_type(), symbol.st_other().0);
            let is_kernel = kind == STT_FUNC && other & ENTRY != 0;
            if !is_kernel && kind != STT_OBJECT && kind.0 != STT_CUDA_OBJECT {
                continue;
            }
            let name = table.symbol_name(LE, symbol).map_err(&bad)?;
            name_bytes += name.len() as u64;
            let (what, limit) = ("the length of all symbol names", limits::name_bytes(data.len()));
            ErrorKind::check_limit(what, name_bytes, limit).map_err(|kind| kind.at(offset))?;
            let name = str::from_utf8(name)
                .map_err(|cause| ErrorKind::malformed("symbol name", cause).at(offset))?;

            let Some(home) = table.symbol_section(LE, symbol, index).map_err(&bad)? else {
                // The weak ones are the linker's own, and the shared ones are sized by a launch.
                if !is_kernel && symbol.is_undefined(LE) && !symbol.is_weak() && other & SHARED == 0
                {
                    contents.variables.push(Variable { name, size: None });
                }
                continue;
            };
            let section = sections.section(home).map_err(&bad)?;
            if !is_kernel {
                if self.holds_variables(section) && !name.starts_with(['$', '.']) {
                    contents.variables.push(Variable { name, size: Some(symbol.st_size(LE)) });
                }
                continue;
            }

            let function = functions.entry(home.0 as u32).or_default();
            let mut kernel =
                function.kernel(name).map_err(|cause| in_kernel(name, cause).rebase(offset))?;
            let recorded = |attribute| by_symbol.get(&(attribute, index.0 as u32)).copied();
            let (metadata, stack) = (&mut kernel.metadata, recorded(MIN_STACK_SIZE).unwrap_or(0));
            metadata.vgpr_count = recorded(REGCOUNT).unwrap_or(section.sh_info(LE) >> 24);
            metadata.uses_dynamic_stack = stack == UNKNOWN_STACK_SIZE;
            metadata.private_segment_size = if metadata.uses_dynamic_stack { 0 } else { stack };
            if reserves {
                kernel.reserved_shared_bytes =
                    metadata.group_segment_size.min(RESERVED_SHARED_BYTES);
            }
            kernel.is_static = symbol.is_local();
            kernel.code_bytes = Some(section.sh_size(LE));
            contents.kernels.push(kernel);
        }
        Ok(contents)
    }

    /// Each function by the index of its code's section, which its other sections link to, and
    /// the common section's values.
    fn attributes(&self) -> Result<(HashMap<u32, Function>, BySymbol)> {
        let elf = &self.elf;
        let (mut functions, mut by_symbol) = (HashMap::<_, Function>::new(), HashMap::new());
        for (section, bytes) in elf.disjoint(&|section| elf.is_named_as(section, ".nv.info"))? {
            if elf.is_named_as(section, ".nv.info.") {
                let function = functions.entry(section.sh_info(LE)).or_default();
                KernelAttributes::parse(bytes).map(|found| function.attributes = found)
            } else {
                attributes::each(bytes, |record| {
                    if let REGCOUNT | MIN_STACK_SIZE = record.attribute {
                        let [symbol, value] = record.words()?;
                        by_symbol.insert((record.attribute, symbol), value);
                    }
                    Ok(())
                })
            }
            .map_err(|error| error.rebase(elf::start(section)))?;
        }
        for section in elf.sections.iter() {
            let (owner, size) = (section.sh_info(LE), section.sh_size(LE));
            if elf.is_named_as(section, ".nv.shared.") {
                functions.entry(owner).or_default().shared_bytes = size;
            } else if elf.is_named_as(section, ".nv.constant0.") {
                functions.entry(owner).or_default().constant_bytes = size;
            }
        }
        Ok((functions, by_symbol))
    }

    /// The other constant banks hold arguments, literals and addresses.
    fn holds_variables(&self, section: &Section) -> bool {
        [".nv.global", ".nv.constant3"].iter().any(|name| self.elf.is_named_as(section, name))
    }
}

impl Function {
    fn kernel<'data>(&mut self, name: &'data str) -> Result<Kernel<'data>, ErrorKind> {
        if std::mem::replace(&mut self.is_taken, true) {
            let [first, second] = ["its code", "another kernel's"].map(String::from);
            return Err(ErrorKind::Overlap { first, second });
        }
        let mut kernel = Kernel::new(name, self.attributes.layout()?, self.attributes.bounds);
        kernel.metadata.group_segment_size = self.shared_bytes.try_into().map_err(|_| {
            ErrorKind::Invalid { what: "the size of shared memory", value: self.shared_bytes }
        })?;
        kernel.metadata.vgpr_spill_count = self.attributes.spills;
        kernel.constant_bytes = Some(self.constant_bytes);
        Ok(kernel)
    }
}
